//! Results as text, or as one HTML file with the charts of both papers' figures.

use minijinja::{Environment, Value, context};

use super::{Protocol, Row, Section};

/// For each protocol: what is swept, and each chart's title, measure and engines.
type Chart = (&'static str, &'static str, fn(&str) -> bool);
const AWARS_CHARTS: [Chart; 5] = [
    ("Rules (figure 5)", "rules", |_| true),
    ("Microseconds for a recommendation (figure 6)", "mean_us", |_| true),
    ("Precision (figure 7a)", "precision", |_| true),
    ("Satisfaction (figure 7b)", "satisfaction", |_| true),
    ("Applicability (figure 7c)", "applicability", |_| true),
];
const ARSIM_CHARTS: [Chart; 5] = [
    ("Precision by weighting (figure 1)", "precision", |engine| engine.starts_with("arsim")),
    ("Coverage by weighting (figure 1)", "coverage", |engine| engine.starts_with("arsim")),
    ("Precision beside plain rules (figure 2)", "precision", |engine| engine != "arsim, time"),
    ("Coverage beside plain rules (figure 2)", "coverage", |engine| engine != "arsim, time"),
    ("F1", "f1", |_| true),
];

impl Section {
    /// The heading and then each row, as text.
    fn cells(&self) -> Vec<Vec<String>> {
        let heading =
            ["engine"].into_iter().chain(self.rows.iter().take(1).flat_map(|row| row.values.keys().copied()));
        let format =
            |(name, value): (&&str, &serde_json::Number)| match value.as_f64().filter(|_| value.is_f64()) {
                Some(value) => format!("{value:.*}", if name.ends_with("_us") { 1 } else { 3 }),
                None => value.to_string(),
            };
        let rows = self
            .rows
            .iter()
            .map(|row| [row.engine.clone()].into_iter().chain(row.values.iter().map(format)).collect());
        [heading.map(String::from).collect()].into_iter().chain(rows).collect()
    }

    fn charts(&self) -> Vec<Value> {
        let (swept, charts) = match self.protocol {
            Protocol::Next => return Vec::new(),
            Protocol::Awars => ("min_confidence", AWARS_CHARTS),
            Protocol::Arsim => ("threshold", ARSIM_CHARTS),
        };
        let value = |row: &Row, name: &str| row.values[name].as_f64().unwrap_or(0.0);
        let chart = |(title, measure, shows): Chart| {
            let series = self
                .rows
                .chunk_by(|a, b| a.engine == b.engine)
                .enumerate()
                .filter(|(_, rows)| shows(&rows[0].engine));
            let highest = series
                .clone()
                .flat_map(|(_, rows)| rows)
                .fold(1e-3, |highest: f64, row| highest.max(value(row, measure)));
            let unit = 10f64.powf((highest / 4.0).log10().floor());
            let tick = [1.0, 2.0, 5.0, 10.0]
                .map(|times| times * unit)
                .into_iter()
                .find(|tick| tick * 4.0 >= highest)
                .unwrap_or(unit);
            let line = |(colour, rows): (usize, &[Row])| {
                let points: Vec<[f64; 2]> =
                    rows.iter().map(|row| [value(row, swept), value(row, measure) / (tick * 4.0)]).collect();
                context! { colour, points, engine => rows[0].engine }
            };
            let ticks: Vec<String> =
                (0..=4).map(|at| format!("{}", (tick * f64::from(at) * 1e4).round() / 1e4)).collect();
            context! { title, swept, ticks, lines => series.map(line).collect::<Vec<_>>() }
        };
        charts.into_iter().map(chart).collect()
    }
}

pub fn table(sections: &[Section]) -> String {
    let section = |section: &Section| {
        let cells = section.cells();
        let width = |column: usize| cells.iter().map(|row| row[column].len()).max().unwrap_or(0);
        let pad = |(column, cell): (usize, &String)| {
            if column == 0 {
                format!("{cell:<0$}", width(0))
            } else {
                format!("{cell:>0$}", width(column) + 2)
            }
        };
        let lines: String =
            cells.iter().map(|row| row.iter().enumerate().map(pad).collect::<String>() + "\n").collect();
        format!(
            "{}\n{} visits to train on, {} to test on.\n\n{lines}",
            section.description, section.training_sessions, section.test_sessions
        )
    };
    sections.iter().map(section).collect::<Vec<_>>().join("\n")
}

pub fn html(sections: &[Section]) -> Result<String, minijinja::Error> {
    let sections: Vec<Value> = sections
        .iter()
        .map(|section| context! { section, cells => section.cells(), charts => section.charts() })
        .collect();
    Environment::new().render_named_str("report.html", include_str!("report.html"), context! { sections })
}
