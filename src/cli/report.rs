//! `awars report`.

use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use clap::{Args, ValueEnum};
use foldhash::HashSet;
use serde::Serialize;

use super::{Files, stdout};
use crate::base::clock::now;
use crate::base::store;
use crate::catalog::{Catalog, Survey};
use crate::recommend::{LinkQuery, Recommender, Relater};
use crate::visits::VisitSoFar;
use crate::visits::effect::{Comparison, Counts, Effect, MIN_VISITS};

#[derive(Args)]
pub struct Report {
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(Serialize)]
struct Findings {
    shown: Counts,
    holdout: f32,
    /// The visits with the panel, and those without.
    visits: [u64; 2],
    pages_per_visit: Option<Comparison>,
    follow_rate: Option<Comparison>,
    /// This and the rest describe the panels that a first page of a visit gets.
    public_pages: usize,
    recommended_pages: usize,
    links: usize,
    links_not_on_page: usize,
}

impl Report {
    pub fn run(self, files: &Files) -> Result<()> {
        let config = files.site()?;
        let data_dir = &config.data_dir;
        anyhow::ensure!(
            data_dir.path().is_dir(),
            "there is no data directory at {}: run `awars serve` first",
            data_dir.path().display()
        );
        let effect = store::load::<Effect>(&data_dir.effect())?.unwrap_or_default().of_fleet(data_dir)?;
        let mut survey: Survey = store::load(&data_dir.catalog())?.unwrap_or_default();
        let catalog = Catalog::from_survey(&mut survey, &config.catalog_policy(), now());
        let model = Arc::new(store::load(&data_dir.model())?.unwrap_or_default());
        let recommender = Recommender::new(model, Relater::load(&data_dir.related()).relate(catalog), now());
        let catalog = &recommender.catalog;
        let settings = config.link_settings();

        let mut recommended = HashSet::default();
        let mut links = 0;
        let mut links_not_on_page = 0;
        for listing in catalog.listings() {
            let on_page: HashSet<_> =
                listing.body.links.iter().filter_map(|link| catalog.listing_of(link.target)).collect();
            let visit = VisitSoFar::default();
            for link in recommender.links(LinkQuery {
                page: listing.key,
                visit: &visit,
                language: None,
                is_forwarded: false,
                settings: &settings,
            }) {
                recommended.insert(link);
                links += 1;
                links_not_on_page += usize::from(!on_page.contains(&link));
            }
        }
        let trial = effect.latest();
        let [pages_per_visit, follow_rate] =
            trial.and_then(|trial| trial.compare()).map_or([None, None], |both| both.map(Some));
        let findings = Findings {
            shown: effect.shown(),
            holdout: trial.map_or(config.holdout, |trial| trial.holdout).fraction(),
            visits: trial.map_or([0; 2], |trial| trial.visits()),
            pages_per_visit,
            follow_rate,
            public_pages: catalog.listings().len(),
            recommended_pages: recommended.len(),
            links,
            links_not_on_page,
        };
        let mut out = stdout();
        match self.format {
            Format::Text => findings.write(&mut out)?,
            Format::Json => writeln!(out, "{}", serde_json::to_string_pretty(&findings)?)?,
        }
        Ok(out.flush()?)
    }
}

impl Findings {
    fn write(&self, out: &mut impl Write) -> std::io::Result<()> {
        let percent = |part: u64, whole: u64| 100.0 * part as f64 / whole.max(1) as f64;
        let (Counts { offers, follows, .. }, [with, without]) = (self.shown, self.visits);
        writeln!(
            out,
            "People were shown {offers} panels. After {follows} of them ({:.1}%), the next page was one of the links.",
            percent(follows, offers)
        )?;
        let coverage = percent(self.recommended_pages as u64, self.public_pages as u64);
        let novelty = percent(self.links_not_on_page as u64, self.links as u64);
        writeln!(
            out,
            "{} of {} public pages ({coverage:.0}%) are recommended somewhere.",
            self.recommended_pages, self.public_pages
        )?;
        writeln!(out, "{novelty:.0}% of the links are not already on their page.\n")?;
        let (Some(pages), Some(follows)) = (&self.pages_per_visit, &self.follow_rate) else {
            if self.holdout == 0.0 {
                return writeln!(
                    out,
                    "Some of those readers would have gone there anyway. To measure the panel's effect, set holdout = \"10%\"."
                );
            }
            return writeln!(
                out,
                "There is too little data to tell the panel's effect: {with} visits with it and {without} without. Each group needs {MIN_VISITS}, from many visitors."
            );
        };
        writeln!(
            out,
            "{with} visits had the panel, and {without} in the {:.0}% holdout did not. The two intervals hold together at 95%.",
            self.holdout * 100.0
        )?;
        for (name, found, scale) in
            [("Pages per visit", pages, 1.0), ("Next page is one of the links, in %", follows, 100.0)]
        {
            let [with, without, low, high] =
                [found.with_panel, found.without_panel, found.interval[0], found.interval[1]]
                    .map(|value| value * scale);
            let verdict = if !found.is_clear() {
                "No clear effect."
            } else if low > 0.0 {
                "The panel raises it."
            } else {
                "The panel lowers it."
            };
            writeln!(
                out,
                "  {name}: {with:.2} with, {without:.2} without. Difference {:+.2}, from {low:+.2} to {high:+.2}. {verdict}",
                with - without
            )?;
        }
        Ok(())
    }
}
