//! Scrapers and damaged files cost neither the model nor the proxy.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::process::Command;

use serde_json::Value;

use crate::catalog::recommended;
use crate::support::process::peak_megabytes;
use crate::support::wire::compress;
use crate::support::{Folder, Origin, Proxy, Reply, wait_until};

const DAY: i64 = 86_400;
const PAGES: u64 = 50;

/// Writes lines of the proxy's own log.
struct Log {
    file: BufWriter<File>,
    /// Now, from which times are counted back.
    end: i64,
}

impl Log {
    fn create(folder: &Folder, name: &str) -> Self {
        std::fs::create_dir_all(folder.path("awars-data")).unwrap();
        Self {
            file: BufWriter::new(File::create(folder.path(name)).unwrap()),
            end: jiff::Timestamp::now().as_second(),
        }
    }

    fn view(&mut self, visitor: u64, seconds_ago: i64, target: impl std::fmt::Display) {
        let time =
            jiff::Timestamp::from_second(self.end - seconds_ago).unwrap().strftime("%d/%b/%Y:%H:%M:%S +0000");
        let address = format!("11.{}.{}.1", visitor / 250 % 250, visitor % 250);
        writeln!(self.file, "{address} v1.{visitor:016x} - [{time}] \"GET {target} HTTP/1.1\" 200 90")
            .unwrap();
    }

    /// Readers, spread over `days`, who each go on from a page to its [`next_page`] three times.
    fn readers(&mut self, count: u64, days: i64) {
        for reader in 0..count {
            let start = (count - reader) as i64 * days * DAY / count as i64 + 600;
            let pages = std::iter::successors(Some(reader % PAGES), |&page| Some(next_page(page)));
            for (page, step) in pages.zip(0..4) {
                self.view(reader, start - step * (35 + reader as i64 % 60), format_args!("/page/{page}"));
            }
        }
    }
}

fn next_page(page: u64) -> u64 {
    (page * 7 + 3) % PAGES
}

fn pages_led_by_the_readers_choice(folder: &Folder) -> u64 {
    let is_right = |page: &u64| {
        folder.run(&format!("recommend /page/{page} --top 1")) == format!("/page/{}\n", next_page(*page))
    };
    (0..PAGES).filter(is_right).count() as u64
}

/// Has `serve` mine within 2 GB of address space. Returns the most memory that it and its children held together.
fn mine_while_serving(folder: Folder) -> (Folder, u64) {
    let origin = Origin::with_pages(&["/a"]);
    let mut command = Command::new("sh");
    command.args(["-c", "ulimit -v 2097152 && exec \"$@\"", "sh", env!("CARGO_BIN_EXE_awars"), "serve"]);
    command
        .args(["--listen", "127.0.0.1:0", "--admin", "127.0.0.1:0", "--origin", &origin.url()])
        .current_dir(folder.path(""));
    let proxy = Proxy::start(folder, &mut command);
    proxy.act("mine");
    let mut children = 0;
    wait_until("the history is mined", || {
        children = children.max(proxy.process.children().into_iter().filter_map(peak_megabytes).sum());
        assert_eq!(proxy.metric("mining_failures_total"), 0);
        proxy.metric("model_visits") > 0
    });
    assert_eq!(proxy.visit(1, "/a", &[]).status(), 200);
    let peak = children + peak_megabytes(proxy.process.id()).unwrap();
    println!("peak: {peak} MB");
    (proxy.stop(), peak)
}

#[test]
#[ignore = "writes a log of 400 MB"]
fn days_of_one_page_visits_to_filter_pages_leave_the_model_as_it_was() {
    let folder = Folder::new();
    let mut log = Log::create(&folder, "awars-data/access.log");
    log.readers(30_000, 86);
    for scraper in 0..4 * DAY * 12 {
        log.view(
            1_000_000 + scraper as u64,
            4 * DAY - scraper / 12,
            format_args!("/shop?colour={}&size={scraper}", scraper % 9),
        );
    }
    drop(log);
    let (folder, peak) = mine_while_serving(folder);
    assert!(peak < 500, "{peak} MB");
    assert_eq!(pages_led_by_the_readers_choice(&folder), PAGES);
}

#[test]
#[ignore = "writes a log of 1 GB"]
fn days_of_long_addresses_stay_within_bounds() {
    let folder = Folder::new();
    let mut log = Log::create(&folder, "awars-data/access.log");
    log.readers(3000, 80);
    let padding = "x".repeat(1990);
    for request in 0..3 * DAY * 2 {
        log.view(1_000_000 + request as u64 / 3, 3 * DAY - request / 2, format_args!("/{request}/{padding}"));
    }
    drop(log);
    let (folder, peak) = mine_while_serving(folder);
    assert!(peak < 500, "{peak} MB");
    assert_eq!(pages_led_by_the_readers_choice(&folder), PAGES);
}

#[test]
#[ignore = "imports 12 million lines"]
fn a_huge_import_has_the_same_bound_as_the_proxys_own_logs() {
    let folder = Folder::new();
    let mut log = Log::create(&folder, "log");
    log.readers(3_000_000, 80);
    drop(log);
    folder.run("mine log --engine apriori --min-support 50%");
    std::fs::remove_file(folder.path("awars-data/model.awars")).unwrap();
    let (folder, peak) = mine_while_serving(folder);
    assert!(peak < 500, "{peak} MB");
    let proxy = folder.serve_ready(&Origin::empty());
    assert!((600_000..=1_000_001).contains(&proxy.metric("model_visits")));
}

#[test]
fn long_addresses_that_visitors_ask_for_are_not_kept_in_the_catalog() {
    let (origin, proxy) = Proxy::with_panel("");
    origin.set("*", Reply::page("Anything", ""));
    for request in 0..1000 {
        proxy.visit(request, &format!("/{request}/{}?a&b", "x".repeat(1990)), &[]);
    }
    let size = proxy.stop().path("awars-data/catalog.awars").metadata().unwrap().len();
    assert!(size < 100_000, "{size} bytes");
}

#[test]
fn scrapers_with_a_browsers_name_do_not_outvote_the_readers() {
    for (pages, pauses) in [(8, 1..=1), (3, 1..=1), (5, 5..=5), (8, 2..=8), (8, 10..=10)] {
        let folder = Folder::new();
        let mut log = Log::create(&folder, "log");
        log.readers(500, 20);
        let mut random = fastrand::Rng::with_seed(1);
        for scraper in 0..6000 / pages {
            let mut seconds_ago = 9 * DAY - scraper as i64 * 200;
            for step in 0..pages {
                seconds_ago -= random.i64(pauses.clone());
                log.view(
                    1_000_000 + scraper,
                    seconds_ago,
                    format_args!("/page/{}", (scraper + step) % PAGES),
                );
            }
        }
        drop(log);
        folder.run("mine log");
        assert_eq!(
            pages_led_by_the_readers_choice(&folder),
            PAGES,
            "{pages} pages, {pauses:?} seconds apart"
        );
    }
}

#[test]
fn a_scrapers_pages_are_taken_out_of_the_live_counts() {
    let (origin, proxy) = Proxy::with_panel("");
    origin.set("*", Reply::page("Anything", ""));
    let views_today = || {
        let overview: Value =
            serde_json::from_slice(&proxy.ask_admin("GET", "/api/overview", &[]).body).unwrap();
        overview["traffic"]["days"]
            .as_array()
            .unwrap()
            .iter()
            .map(|day| day["views"].as_u64().unwrap())
            .sum::<u64>()
    };
    proxy.read(1, &["/a", "/b"], &[]);
    for page in 0..300 {
        proxy.visit(2, &format!("/mapped/{page}"), &[]);
    }
    assert_eq!(views_today(), 2);
}

#[test]
fn a_file_that_is_cut_short_is_set_aside_and_reported_and_the_rest_is_mined() {
    let origin = Origin::with_pages(&["/a", "/b", "/c"]);
    let folder = Folder::new();
    for (name, visit) in [("first", "/a /c\n"), ("second", "/a /b\n")] {
        folder.write(name, visit.repeat(5));
        folder.run(&format!("mine {name} --input-format sessions"));
        if name == "first" {
            let import =
                std::fs::read_dir(folder.path("awars-data/imports")).unwrap().next().unwrap().unwrap().path();
            File::options().write(true).open(&import).unwrap().set_len(30).unwrap();
        }
    }
    let daily =
        compress("gzip", crate::commands::line("192.0.2.1", 0, "/a", 200, "Firefox").repeat(99).as_bytes());
    folder.write("awars-data/access.log.2.gz", &daily[..daily.len() - 9]);
    let checked =
        String::from_utf8(folder.output(&format!("check --origin {}", origin.url()), b"").stdout).unwrap();
    assert!(checked.contains("imports/") && checked.contains("access.log.2.gz"), "{checked}");

    let proxy = folder.serve_ready(&origin);
    proxy.visit(1, "/a", &[]);
    proxy.act("mine");
    proxy.wait_for_metric("mining_damaged_files", 2);
    proxy.wait_for_metric("model_visits", 6);
    assert!(proxy.process.wait_for("a file is set aside").contains("import its log again"));
    assert!(proxy.ask_admin("GET", "/", &[]).text().contains("access.log.2.gz"));
    assert_eq!(proxy.folder.run("recommend /a --top 1"), "/b\n");
}

#[test]
fn a_mining_run_that_is_killed_ends_nothing_else() {
    let (_origin, proxy) = Proxy::with_panel("");
    // Mining waits for ever to read this.
    assert!(
        Command::new("mkfifo")
            .arg(proxy.folder.path("awars-data/imports/stuck.awars"))
            .status()
            .unwrap()
            .success()
    );
    proxy.act("mine");
    wait_until("mining has started", || !proxy.process.children().is_empty());
    let child = rustix::process::Pid::from_raw(proxy.process.children()[0] as i32).unwrap();
    rustix::process::kill_process(child, rustix::process::Signal::KILL).unwrap();
    proxy.wait_for_metric("mining_failures_total", 1);
    assert_eq!(recommended(&proxy), ["/b"]);
    assert!(proxy.ask_admin("GET", "/", &[]).text().contains("Mining failed"));
}
