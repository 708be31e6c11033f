//! Mining beside GoAccess and pyfim, and its time and memory as logs grow. docs/performance.md
//! gives the method.
//!
//! `cargo bench --bench mining [-- WORD]` runs the parts whose names hold the word.

mod generate;
mod large_site;
#[allow(dead_code, unused_imports, reason = "shared with the tests, which use the rest")]
#[path = "../../tests/scenarios/support/mod.rs"]
mod support;

use std::fs::File;
use std::process::{Command, Stdio};
use std::time::Instant;

use support::{Folder, shared};

const ROUNDS: usize = 3;

struct Run {
    seconds: f64,
    megabytes: f64,
    succeeded: bool,
    /// Standard output, unless that is long, and standard error.
    said: String,
}

/// Runs a command under GNU time. `feed` writes its standard input.
fn timed(folder: &Folder, command: &Command, feed: impl FnOnce(std::process::ChildStdin)) -> Run {
    let mut time = Command::new("time");
    time.args(["-f", "%M", "-o", "memory"])
        .arg(command.get_program())
        .args(command.get_args())
        .current_dir(folder.path(""));
    let [out, errors] = ["out", "errors"].map(|name| File::create(folder.path(name)).unwrap());
    let (started, mut child) = (
        Instant::now(),
        time.stdin(Stdio::piped()).stdout(out).stderr(errors).spawn().expect("GNU time is missing"),
    );
    feed(child.stdin.take().unwrap());
    let (succeeded, seconds) = (child.wait().unwrap().success(), started.elapsed().as_secs_f64());
    let megabytes = folder.read("memory").lines().last().unwrap().parse::<f64>().unwrap() / 1024.0;
    let out = Some(folder.read("out")).filter(|out| out.len() < 10_000).unwrap_or_default();
    Run { seconds, megabytes, succeeded, said: out + &folder.read("errors") }
}

/// With an empty data directory.
fn awars(folder: &Folder, arguments: &str) -> Run {
    let _ = std::fs::remove_dir_all(folder.path("awars-data"));
    timed(folder, &folder.command(arguments), drop)
}

fn medians<const N: usize>(mut round: impl FnMut() -> [f64; N]) -> [f64; N] {
    let rounds = [(); ROUNDS].map(|()| round());
    std::array::from_fn(|figure| {
        let mut values = rounds.map(|round| round[figure]);
        values.sort_by(f64::total_cmp);
        values[ROUNDS / 2]
    })
}

fn sessions(folder: &Folder) {
    generate::log(1_000_000, File::create(folder.path("log")).unwrap());
    let mut goaccess = Command::new("goaccess");
    goaccess.args([
        "log",
        "--log-format=COMBINED",
        "--no-ip-validation",
        "--no-progress",
        "--process-and-exit",
    ]);
    let [ours, theirs, ratio] = medians(|| {
        let [ours, theirs] = [awars(folder, "sessions log"), timed(folder, &goaccess, drop)];
        assert!(ours.succeeded && theirs.succeeded, "{}{}", ours.said, theirs.said);
        [ours.seconds, theirs.seconds, theirs.seconds / ours.seconds]
    });
    println!(
        "1 million lines to sessions: {ours:.2} s, GoAccess {theirs:.2} s, {ratio:.1} times its lines a second"
    );
}

fn closed_sets(folder: &Folder) {
    let (file, mut pyfim) = (shared("data/sessions/bms2.sets.txt"), Command::new("python3"));
    pyfim.args([concat!(env!("CARGO_MANIFEST_DIR"), "/benches/mining/closed_sets.py"), &file, "10"]);
    let [lattice, whole, theirs] = medians(|| {
        let [ours, theirs] = [
            awars(folder, &format!("mine {file} --input-format sessions --engine wul --min-support 10")),
            timed(folder, &pyfim, drop),
        ];
        let [sets, seconds] = theirs.said.split_whitespace().flat_map(str::parse).collect::<Vec<f64>>()[..]
        else {
            panic!("{}", theirs.said)
        };
        // pyfim leaves out the empty set.
        assert!(ours.said.contains(&format!("{} concepts", sets + 1.0)), "{sets} sets, but {}", ours.said);
        let stage = |name: &str| {
            ours.said.rsplit_once(name).unwrap().1.split(',').next().unwrap().parse::<f64>().unwrap()
        };
        [stage("context ") + stage("lattice "), ours.seconds, seconds]
    });
    println!(
        "bms2 closed sets and edges: {lattice:.3} s, pyfim counting sets {theirs:.3} s, ratio {:.2}",
        lattice / theirs
    );
    println!("bms2 from file to written model: {whole:.3} s, ratio {:.2}", whole / theirs);
}

fn dense(folder: &Folder) {
    folder.write("dense", generate::dense_sessions());
    for (options, succeeds) in [("", true), ("--min-support 2", false)] {
        let run = awars(folder, &format!("mine dense --input-format sessions {options}"));
        assert_eq!(run.succeeded, succeeds, "{}", run.said);
        println!("dense sessions {options}: {:.1} s, {:.0} MB", run.seconds, run.megabytes);
    }
}

fn growth(folder: &Folder) {
    for millions in [1, 10, 100] {
        let _ = std::fs::remove_dir_all(folder.path("awars-data"));
        // The largest would take 22 GB of disk, so its time includes sharing the cores with the generator.
        let run = if millions == 100 {
            timed(folder, &folder.command("mine -"), |input| generate::log(millions * 1_000_000, input))
        } else {
            generate::log(millions * 1_000_000, File::create(folder.path("log")).unwrap());
            awars(folder, "mine log")
        };
        assert!(run.succeeded, "{}", run.said);
        println!(
            "{millions} million lines to a model: {:.1} s, {:.0} MB. {}",
            run.seconds,
            run.megabytes,
            run.said.lines().last().unwrap()
        );
    }
}

fn recommending(folder: &Folder) {
    folder.write("even", generate::even_sessions(500_000));
    let results: serde_json::Value = serde_json::from_str(
        &folder.run("evaluate even --input-format sessions --engine blend --format json"),
    )
    .unwrap();
    let row = &results[0]["rows"][0];
    println!(
        "one recommendation, {} pages: mean {} µs, p99 {} µs",
        generate::PAGES,
        row["mean_us"],
        row["p99_us"]
    );
}

fn main() {
    let word = std::env::args().skip(1).find(|word| !word.starts_with("--")).unwrap_or_default();
    let parts = [
        ("sessions", sessions as fn(&Folder)),
        ("closed-sets", closed_sets),
        ("dense", dense),
        ("recommending", recommending),
        ("large-site", large_site::run),
        ("growth", growth),
    ];
    parts.iter().filter(|(name, _)| name.contains(&word)).for_each(|(_, part)| part(&Folder::new()));
}
