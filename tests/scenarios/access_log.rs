//! The proxy's own log.

use std::process::Command;

use regex::Regex;
use rustix::process::Signal;

use crate::support::{Origin, Proxy, Reply, wait_until};

const LOG: &str = "awars-data/access.log";

/// Each line's ident, request, status and size, having checked that it is strict CLF.
pub fn entries(log: &str) -> Vec<String> {
    let strict = Regex::new(
        r#"^[\d.]+ (v1|[a-z-]+)(?:\.[0-9a-f]{16}(?:\.p)?)? - \[\d\d/\w{3}/\d{4}:\d\d:\d\d:\d\d \+0000\] "([^"]*) HTTP/1.1" (\d{3}) (\d+|-)$"#,
    );
    let strict = strict.unwrap();
    log.lines()
        .map(|line| strict.captures(line).unwrap_or_else(|| panic!("{line}")).extract::<4>().1.join(" "))
        .collect()
}

#[test]
fn each_successful_page_is_one_line_that_says_who_asked() {
    let (origin, proxy) = Proxy::with_panel("");
    origin.set("/style.css", Reply::file("text/css", "a{}"));
    origin.set("/cached", Reply::status(304));
    origin.set("/cached.css", Reply::status(304));
    origin.set("/broken", Reply { status: 500, ..Reply::html("sorry") });
    origin.set("/x", Reply::html("12345"));
    let sent = proxy.visit(1, "/a", &[]).body.len();
    for target in ["/style.css", "/missing", "/broken", "/cached.css", "/cached"] {
        proxy.visit(1, target, &[]);
    }
    for field in ["Sec-Purpose: prefetch", "Sec-Fetch-Dest: iframe", "HX-Request: true"] {
        proxy.visit(1, "/x", &[field]);
    }
    proxy.get("/x", &["User-Agent: Googlebot/2.1"]);
    proxy.get("/x", &["User-Agent: curl/8.5.0"]);
    proxy.get("/x", &["User-Agent: curl/8.5.0", "X-Forwarded-For: 192.0.2.7"]);
    let log = proxy.stop().read(LOG);
    let expected = ["prefetch", "frame", "fragment", "robot", "v1", "robot"]
        .map(|ident| format!("{ident} GET /x 200 5"));
    assert_eq!(
        entries(&log),
        [&[format!("v1 GET /a 200 {sent}"), "v1 GET /cached 304 -".into()][..], &expected].concat()
    );
    assert!(log.lines().last().unwrap().starts_with("192.0.2.7 "));
}

#[test]
fn the_log_gives_back_the_visits_that_were_made() {
    let origin = Origin::with_pages(&["/a", "/b", "/c"]);
    let proxy = Proxy::before(&origin, "");
    proxy.read(1, &["/a", "/b"], &[]);
    proxy.read(2, &["/c", "/a"], &[]);
    proxy.click(1, "/b", "/a", &[]);
    proxy.visit(1, "/c", &["Purpose: prefetch"]);
    assert_eq!(proxy.stop().run(&format!("sessions {LOG}")), "/a /b /a\n/c /a\n");
}

#[test]
fn sighup_reopens_a_log_that_was_moved_away() {
    let origin = Origin::with_pages(&["/a", "/b"]);
    let proxy = Proxy::before(&origin, "");
    proxy.visit(1, "/a", &[]);
    std::fs::rename(proxy.folder.path(LOG), proxy.folder.path("moved")).unwrap();
    proxy.process.signal(Signal::HUP);
    wait_until("the log is reopened", || proxy.folder.path(LOG).exists());
    proxy.visit(1, "/b", &[]);
    let folder = proxy.stop();
    assert_eq!(
        (folder.run("sessions moved"), folder.run(&format!("sessions {LOG}"))),
        ("/a\n".into(), "/b\n".into())
    );
}

/// Returns a proxy that has logged three lines which try to break the format.
fn log_hostile_requests(config: &str) -> Proxy {
    let origin = Origin::empty();
    origin.set("*", Reply::page("Any", "text"));
    let proxy = Proxy::before(&origin, config);
    let agent = format!("User-Agent: Mozilla/5.0 \" 200 1 \"\\\t\u{e9}{}", "a".repeat(5000));
    for target in ["/a\"%0A200\\", "/th\u{e9}", &format!("/{}", "\u{e9}".repeat(3000))] {
        assert_eq!(proxy.get(target, &[&agent, "Referer: http://a/\" \""]).status(), 200);
    }
    proxy
}

#[test]
fn a_request_cannot_forge_a_field() {
    let logged = entries(&log_hostile_requests("").stop().read(LOG));
    assert_eq!(logged.len(), 3);
    assert!(
        logged[0].starts_with(r"v1 GET /a\x22%0A200\x5c 200")
            && logged[1].starts_with(r"v1 GET /th\xc3\xa9 200"),
        "{logged:?}"
    );
}

#[test]
#[ignore = "needs GoAccess"]
fn goaccess_reads_every_line() {
    for (config, format) in [("", "COMMON"), ("log.format = 'combined'", "COMBINED")] {
        let proxy = log_hostile_requests(config);
        proxy.open("HEAD", "/", &["X-Forwarded-For: 2001:db8::7"]).read_head();
        let log = proxy.stop();
        let report = Command::new("goaccess")
            .arg(log.path(LOG))
            .args([&format!("--log-format={format}"), "-o", "json"])
            .output()
            .unwrap();
        let report: serde_json::Value = serde_json::from_slice(&report.stdout).unwrap();
        assert_eq!(
            [&report["general"]["valid_requests"], &report["general"]["failed_requests"]],
            [4, 0],
            "{format}"
        );
    }
}
