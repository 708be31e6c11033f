//! Both papers' engines, the lattice diagram and `evaluate`.

use serde_json::{Value, json};

use crate::support::{Folder, Origin, shared};

fn json_of(folder: &Folder, arguments: &str) -> Value {
    serde_json::from_str(&folder.run(&format!("{arguments} --format json"))).unwrap()
}

fn table_one(options: &str) -> Folder {
    let folder = Folder::new();
    folder.write("table", include_str!("../../examples/table-1.sessions"));
    folder.run(&format!("mine table --input-format sessions {options}"));
    folder
}

#[test]
fn table_one_gives_32_apriori_rules_of_which_9_are_exact() {
    let folder = table_one("--engine apriori --min-support 40% --min-confidence 50%");
    let rules = json_of(&folder, "rules");
    let rules = rules.as_array().unwrap();
    assert_eq!((rules.len(), rules.iter().filter(|rule| rule["confidence"] == 1.0).count()), (32, 9));
    assert_eq!(folder.run("recommend P1 --top 1 --explain"), "P6  1.000  in 2 of the 2 visits with P1\n");
    assert!(folder.fail("recommend P1 --engine wul").contains("run `awars mine --engine wul` first"));
}

#[test]
fn the_lattice_is_drawn_whole_or_around_a_page() {
    let folder = table_one("--min-support 1");
    let lattice = json_of(&folder, "lattice");
    assert_eq!(
        [&lattice["concepts"], &lattice["edges"]].map(|list| list.as_array().unwrap().len()),
        [12, 17]
    );
    assert_eq!(folder.run("lattice --format dot").matches(" -> ").count(), 17);
    let svg = folder.run("lattice");
    assert_eq!((svg.matches("<g ").count(), svg.matches("<line ").count()), (12, 17));
    let around = json!({"concepts": [{"pages": ["P3", "P4"], "sessions": 3}, {"pages": ["P3", "P4", "P6"], "sessions": 2}], "edges": [[0, 1]]});
    assert_eq!(json_of(&folder, "lattice --around P4 --max-concepts 2"), around);
    assert!(!Folder::trained("", &["<script> \"b\\"]).run("lattice").contains("<script"));
}

/// Seconds on `/a`, `/b` and `/c`, whose sizes are 100, 200 and 400 bytes. A visit ends on `/end`.
const SECONDS: [[f64; 3]; 4] = [[10.0, 20.0, 30.0], [40.0, 0.0, 8.0], [0.0, 50.0, 10.0], [5.0, 60.0, 0.0]];

fn timed_log() -> String {
    let mut log = String::new();
    for (visitor, seconds) in SECONDS.iter().enumerate() {
        let stops = [("/a", 100), ("/b", 200), ("/c", 400)]
            .into_iter()
            .zip(*seconds)
            .filter(|&(_, seconds)| seconds > 0.0);
        let mut time = 0;
        for ((page, size), seconds) in stops.chain([(("/end", 1), 0.0)]) {
            log += &format!(
                "192.0.2.{visitor} - - [10/Mar/2026:09:{:02}:{:02} +0000] \"GET {page} HTTP/1.1\" 200 {size}\n",
                time / 60,
                time % 60
            );
            time += seconds as u32;
        }
    }
    log
}

#[test]
fn arsim_agrees_with_a_worked_example() {
    let column = |page: usize| SECONDS.map(|visit| visit[page]);
    let dot = |a: [f64; 4], b: [f64; 4]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    let cosine = |page| {
        dot(column(page), column(2)) / (dot(column(page), column(page)) * dot(column(2), column(2))).sqrt()
    };
    let (folder, confidence) = (Folder::new(), 2.0 / 3.0);
    folder.write("log", timed_log());
    // After 30 seconds on another page and 10 on `/a`, the current page `/b` takes their mean of 20.
    for (weight, [a, b]) in [("time", [10.0, 20.0_f64]), ("time-per-byte", [10.0 / 100.0, 20.0 / 200.0])] {
        folder.run(&format!("mine log --engine arsim --weight {weight}"));
        let expected = (cosine(0) * a + cosine(1) * b) / a.max(b) / (cosine(0) + cosine(1)) * confidence;
        let explained = folder.run("recommend /end@30 /a@10 /b --explain");
        assert!(explained.starts_with(&format!("/c  {expected:.3}")), "{expected} is not in {explained}");
    }
    folder.run("mine --engine arsim --threshold 0.7");
    assert_eq!(folder.run("recommend /a"), "/end\n");
    folder.run("mine --engine arsim --prune");
    assert_eq!(folder.run("recommend /a"), "/b /c\n");

    let origin = Origin::with_pages(&["/a", "/b", "/c"]);
    assert_eq!(folder.serve_ready(&origin).visit(1, "/a", &[]).links(), ["/b", "/c"]);
}

#[test]
fn arsim_refuses_visits_without_times_and_nothing_is_imported() {
    let folder = Folder::new();
    folder.write("visits", "a b\n");
    assert!(
        folder
            .fail("mine visits --input-format sessions --engine arsim")
            .contains("these visits have no times")
    );
    assert!(folder.fail("mine").contains("no visits to mine"));
}

#[test]
fn evaluate_measures_what_the_papers_define_and_trains_on_the_earlier_part_alone() {
    let folder = Folder::new();
    // `x` and `y` occur only in the last fifth, so no engine may know them.
    folder.write("visits", "a b c\na\n".repeat(8) + "a b z\na z c\nx y z\nx y z\n");
    let rows = json_of(
        &folder,
        "evaluate visits --input-format sessions --engine wul --protocol next,awars --min-confidence 50%",
    );
    for section in rows.as_array().unwrap() {
        let row = &section["rows"][0];
        assert_eq!(section["test_sessions"], 4);
        if section["protocol"] == "next" {
            let measures = ["cases", "hit_rate", "precision", "satisfaction", "applicability"]
                .map(|name| row[name].as_f64().unwrap());
            assert_eq!(measures, [8.0, 0.25, 0.5, 0.75, 0.5]);
        }
    }
    folder.write("log", timed_log());
    let arsim =
        json_of(&folder, "evaluate --train log --test log --protocol arsim --engine apriori --threshold 0.9");
    assert_eq!(
        ["precision", "coverage", "f1"].map(|name| arsim[0]["rows"][0][name].as_f64().unwrap()),
        [1.0, 0.875, 0.93333]
    );
    let report = folder.run("evaluate --train log --test log --format html");
    assert!(report.matches("<svg").count() == 10 && !report.contains("http") && !report.contains("<script"));
}

#[test]
#[ignore = "needs the msweb sessions in AWARS_SHARED"]
fn msweb_gives_both_rows_of_rule_counts_and_the_three_measures() {
    let [train, test] = ["train", "test"].map(|part| shared(&format!("data/sessions/msweb.{part}.txt")));
    let results = json_of(
        &Folder::new(),
        &format!(
            "evaluate --protocol awars --input-format sessions --min-support 10 --train {train} --test {test}"
        ),
    );
    let rows = results[0]["rows"].as_array().unwrap();
    let counts: Vec<u64> = rows.iter().map(|row| row["rules"].as_u64().unwrap()).collect();
    assert_eq!(counts[..9], [4605, 4119, 3386, 2616, 1931, 1320, 832, 482, 179]);
    assert_eq!(counts[9..], [12136, 8702, 6257, 4560, 3212, 2107, 1395, 854, 422]);
    let measures = |row: &Value| {
        ["precision", "satisfaction", "applicability"]
            .map(|name| (row[name].as_f64().unwrap() * 1000.0).round())
    };
    assert_eq!(
        (measures(&rows[4]), measures(&rows[13]), &rows[4]["cases"]),
        ([423.0, 707.0, 788.0], [428.0, 708.0, 788.0], &json!(57_510))
    );
}

#[test]
fn a_support_that_cannot_fit_is_refused_with_one_that_does() {
    // Each of 26 pages is missing from one visit, so every set of pages is frequent.
    let visit = |missing| {
        (0..26).filter(|&page| page != missing).map(|page| format!("{page} ")).collect::<String>() + "\n"
    };
    let folder = Folder::new();
    folder.write("visits", (0..26).map(visit).collect::<String>());
    let refusal = folder.fail("mine visits --input-format sessions --engine apriori --min-support 2");
    let fits = refusal.split_once("Use --min-support ").unwrap().1.split(',').next().unwrap();
    assert!(
        folder
            .run(&format!("mine visits --input-format sessions --engine apriori --min-support {fits}"))
            .contains("Wrote")
    );
}
