//! Crashes, failing disks, jumping clocks, misbehaving origins and panics.

use std::fs::File;
use std::time::{Duration, Instant, SystemTime};

use rustix::process::Signal;

use crate::access_log::entries;
use crate::support::wire::compress;
use crate::support::{Connection, Folder, Origin, Proxy, Reply, document, wait_until, wire};

const LOG: &str = "awars-data/access.log";

fn all_logs(folder: &Folder) -> String {
    let files = std::fs::read_dir(folder.path("awars-data")).unwrap().map(|file| file.unwrap().path());
    let logs = files.filter(|file| file.to_string_lossy().contains("access.log"));
    logs.map(|log| std::fs::read_to_string(log).unwrap()).collect()
}

#[test]
fn a_kill_at_any_moment_costs_at_most_the_last_second_of_the_log() {
    let origin = Origin::with_pages(&["/a", "/b"]);
    let mut proxy = Folder::trained("", &["/a /b"]).serve_ready(&origin);
    let (mut random, mut owed, mut sent) = (fastrand::Rng::with_seed(1), 0, 0);
    for round in 0..8 {
        // The first line is written, and the log rotated, a tenth of a second after the start.
        let length =
            Duration::from_millis(if round % 2 == 0 { random.u64(..250) } else { random.u64(1100..1700) });
        let (started, address, mut times) = (Instant::now(), proxy.address, Vec::new());
        // It connects first, since a short round may be over before the thread has started.
        let mut connection = Connection::to(address);
        let killed = std::thread::scope(|threads| {
            threads.spawn(|| {
                for number in sent.. {
                    let agent = format!("User-Agent: Mozilla/5.0 Firefox/{}", number / 2);
                    connection.send(wire::head("GET", ["/a", "/b"][number % 2], address, &[&agent]));
                    match connection.read_head().map(|head| connection.read_body(head)) {
                        Some(response) if response.complete => times.push(Instant::now()),
                        _ => break,
                    }
                }
            });
            while started.elapsed() < length {
                proxy.act("mine");
                std::thread::sleep(Duration::from_millis(random.u64(1..20)));
            }
            proxy.process.signal(Signal::KILL);
            Instant::now()
        });
        proxy.process.stop();
        owed += times.iter().filter(|&&time| time + Duration::from_secs(1) < killed).count();
        sent += times.len() + 1;

        let log = File::options().append(true).open(proxy.folder.path(LOG));
        log.into_iter()
            .for_each(|log| log.set_modified(SystemTime::now() - Duration::from_secs(86_400)).unwrap());
        proxy = proxy.folder.serve(&format!("--origin {}", origin.url()));
        assert!((owed..=sent).contains(&entries(&all_logs(&proxy.folder)).len()), "round {round}");
        assert!(!proxy.process.output().contains("ERROR") && !proxy.process.output().contains("damaged"));
        proxy.folder.run("report");
    }
    assert!(owed > 0 && proxy.metric("model_visits") > 10, "the rounds were too short to mean anything");
}

#[test]
#[cfg(target_os = "linux")]
fn a_full_disk_drops_and_counts_lines_until_there_is_room() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    let (_origin, proxy) = Proxy::with_panel("");
    let allow = |bytes| {
        let limit = Rlimit { current: bytes, maximum: None };
        prlimit(Pid::from_raw(proxy.process.id() as i32), Resource::Fsize, limit).unwrap();
    };
    let model = std::fs::read(proxy.folder.path("awars-data/model.awars")).unwrap();
    allow(Some(50));
    (0..20).for_each(|person| assert_eq!(proxy.visit(person, "/a", &[]).links(), ["/b"]));
    proxy.wait_for_metric("log_lines_dropped", 20);
    proxy.process.wait_for("Pages are served, but not logged");
    proxy.act("mine");
    proxy.process.wait_for("mining failed, and the current model stays");
    assert!(std::fs::read(proxy.folder.path("awars-data/model.awars")).unwrap() == model);
    allow(None);
    proxy.visit(1, "/b", &[]);
    proxy.process.wait_for("logging again; 20 lines were dropped");
    assert_eq!(entries(&proxy.stop().read(LOG)).len(), 1);
}

#[test]
fn a_data_directory_that_cannot_be_made_does_not_stop_the_site() {
    let (origin, folder) = (Origin::with_pages(&["/a"]), Folder::new());
    folder.write("awars-data", "a file in the way");
    let proxy = folder.serve(&format!("--origin {}", origin.url()));
    proxy.process.wait_for("cannot create the data directory");
    assert_eq!(proxy.visit(1, "/a", &[]).status(), 200);
    proxy.wait_for_metric("log_lines_dropped", 1);
    for _ in 0..2 {
        std::fs::remove_file(proxy.folder.path("awars-data"))
            .or_else(|_| std::fs::remove_dir_all(proxy.folder.path("awars-data")))
            .unwrap();
        wait_until("the directory is made", || proxy.folder.path("awars-data/visitor.key").exists());
        proxy.visit(1, "/a", &[]);
        wait_until("logging resumes", || entries(&proxy.folder.read(LOG)).len() == 1);
    }
    assert!(
        proxy
            .folder
            .fail(&format!("serve --origin {} --listen 0", origin.url()))
            .contains("another `awars serve`")
    );
}

#[test]
fn no_fault_of_the_origin_passes_for_a_whole_page() {
    let (origin, proxy) = Proxy::with_panel("limits.first_byte = '1s'\nlimits.idle = '1s'");
    let page = document("Case", &(0..9000).map(|number| format!("<p>{number}")).collect::<String>());
    let (gzip, html) = (compress("gzip", page.as_bytes()), "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n");
    let message =
        |fields: String, body: &[u8]| [html.as_bytes(), fields.as_bytes(), b"\r\n\r\n", body].concat();
    let length = |length: usize| format!("Content-Length: {length}");
    let coded = |length: usize| format!("Content-Encoding: gzip\r\nContent-Length: {length}");
    for (fault, bytes, stalls) in [
        ("no answer", Vec::new(), true),
        ("hanging up", Vec::new(), false),
        ("half a head", html.into(), false),
        ("a stalled body", message(length(page.len()), &page.as_bytes()[..999]), true),
        ("a cut body", message(length(page.len()), &page.as_bytes()[..999]), false),
        ("too long a length", message(length(page.len() + 1), page.as_bytes()), false),
        ("two lengths", message(length(1) + "\r\n" + &length(2), b"<p"), false),
        ("a broken chunk", message("Transfer-Encoding: chunked".into(), b"6\r\n<html>\r\nzz\r\n"), false),
        ("a cut compressed body", message(coded(gzip.len()), &gzip[..5000]), false),
        ("a compressed body that stops early", message(coded(5000), &gzip[..5000]), false),
    ] {
        origin.script("/case", move |_, connection| {
            !connection.send(&bytes).0.buffer().is_empty() || stalls && !connection.is_closed()
        });
        let mut connection = proxy.open("GET", "/case", &["Accept-Encoding: gzip"]);
        let response = connection.read_head().map(|head| connection.read_body(head));
        assert!(response.is_none_or(|response| response.status() >= 502 || !response.complete), "{fault}");
    }
    assert_eq!(proxy.metric("page_views"), 0);

    // What follows too short a length is never taken for the next response.
    let bytes = message(length(6), format!("<html>{html}{}\r\n\r\nstray", length(5)).as_bytes());
    origin.script("/case", move |_, connection| !connection.send(&bytes).is_closed());
    assert_eq!(proxy.get("/case", &[]).split().1, b"<html>");
    assert_eq!(proxy.visit(1, "/a", &[]).links(), ["/b"]);
    for (coding, body) in [("gzip", page.as_bytes()), ("br", &gzip), ("zstd", &gzip), ("identity", &gzip)] {
        origin.set("/case", Reply::html(body).with(&format!("Content-Encoding: {coding}")));
        assert!(proxy.get("/case", &["Accept-Encoding: gzip, br, zstd"]).body == body, "{coding}");
    }
}

#[test]
fn a_small_body_that_inflates_to_gigabytes_is_passed_on_unread() {
    let (origin, proxy) = Proxy::with_panel("");
    let bomb =
        [compress("zstd", b"<html><body>"), compress("zstd", &vec![b' '; 16 << 20]).repeat(512)].concat();
    origin.set("/case", Reply::html(bomb.clone()).with("Content-Encoding: zstd"));
    // An origin that happens to pause is streamed instead, and the reader leaves.
    wait_until("the body has arrived at once", || {
        let mut connection = proxy.open("GET", "/case", &["Accept-Encoding: zstd"]);
        let head = connection.read_head().unwrap();
        head.header("content-length").is_some() && connection.read_body(head).body == bomb
    });
    assert_eq!(proxy.metric("no_panel_total{reason=\"too_complex"), 1);
}

#[test]
fn a_panic_while_choosing_links_costs_only_the_panel() {
    let (origin, proxy) = Proxy::with_panel("");
    let (folder, header) = (proxy.stop(), b"awars model 1\n");
    let sound = std::fs::read(folder.path("awars-data/model.awars")).unwrap().split_off(header.len() + 4);
    // A model with a valid checksum, in which some number is out of range.
    let panics = |at: usize| {
        let mut payload = sound.clone();
        payload[at] = 0x7f;
        folder.write(
            "awars-data/model.awars",
            [&header[..], &crc32fast::hash(&payload).to_le_bytes(), &payload].concat(),
        );
        folder.output("recommend /a", b"").status.code() == Some(101)
    };
    assert!((0..sound.len()).rev().any(panics));
    let proxy = folder.serve_ready(&origin);
    for field in ["Accept: text/html", "If-None-Match: \"1\""] {
        assert_eq!(
            proxy.assert_no_panel("failed", || proxy.get("/a", &[field])).text(),
            document("Page /a", "text")
        );
    }
    proxy.process.wait_for("panicked");
}

#[test]
#[ignore = "needs faketime"]
fn a_clock_that_jumps_deletes_no_log_and_puts_off_no_check() {
    let (origin, folder) =
        (Origin::with_pages(&["/a", "/b"]), Folder::trained("log.keep_days = 7", &["/a /b"]));
    folder.write("clock", "+0");
    let library = std::process::Command::new("faketime")
        .args(["-m", "now", "printenv", "LD_PRELOAD"])
        .output()
        .unwrap();
    let mut serve = folder.command(&format!("serve --origin {} --listen 0 --admin 0", origin.url()));
    serve
        .env("LD_PRELOAD", String::from_utf8(library.stdout).unwrap().trim())
        .env("FAKETIME_TIMESTAMP_FILE", folder.path("clock"));
    serve.envs([("FAKETIME_NO_CACHE", "1"), ("FAKETIME_DONT_FAKE_MONOTONIC", "1")]);
    let proxy = Proxy::start(folder, &mut serve).ready();
    let set_clock = |offset| {
        proxy.folder.write("next", offset);
        std::fs::rename(proxy.folder.path("next"), proxy.folder.path("clock")).unwrap();
    };
    let fetches = || origin.fetched().iter().filter(|page| *page == "/b").count();
    proxy.visit(1, "/a", &[]);
    wait_until("the line is written", || !proxy.folder.read(LOG).is_empty());

    set_clock("+400d");
    proxy.visit(2, "/b", &[]);
    wait_until("the page is checked again", || fetches() == 2);
    // Old logs are deleted in the same turn as ended visits.
    proxy.wait_for_metric("live_visits", 1);
    origin.set("/b", Reply::page("Renamed", ""));
    set_clock("+0");
    wait_until("the page is checked by the right clock", || {
        proxy.get("/a", &["User-Agent: Googlebot"]).text().contains("Renamed")
    });
    assert_eq!(proxy.visit(2, "/a", &[]).links(), ["/b"]);
    assert_eq!(entries(&all_logs(&proxy.stop())).iter().filter(|entry| entry.starts_with("v1")).count(), 3);
}

#[test]
fn a_data_directory_that_comes_back_keeps_its_counts_key_and_switch() {
    let (origin, proxy) = Proxy::with_panel("");
    proxy.visit(1, "/a", &[]);
    proxy.act("panel-off");
    let folder = proxy.stop();
    std::fs::rename(folder.path("awars-data"), folder.path("away")).unwrap();
    std::os::unix::fs::symlink("unmounted", folder.path("awars-data")).unwrap();
    let proxy = folder.serve(&format!("--origin {}", origin.url()));
    proxy.visit(2, "/a", &[]);
    std::fs::rename(proxy.folder.path("away"), proxy.folder.path("unmounted")).unwrap();
    wait_until("the switch is read", || proxy.ask_admin("GET", "/", &[]).text().contains("is switched off"));
    proxy.visit(1, "/a", &[]);
    let folder = proxy.stop();
    assert!(folder.run("report").starts_with("People were shown 1 panels"));
    assert!(folder.run(&format!("sessions {LOG}")).starts_with("/a /a\n"));
}
