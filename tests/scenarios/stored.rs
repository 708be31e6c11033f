//! Files written by the first release of each format still open, whole. They are never regenerated.

use std::process::Command;

use serde_json::Value;

use crate::support::proxy::address_after;
use crate::support::redis::Redis;
use crate::support::tls::connect;
use crate::support::{Folder, Origin, Proxy, Reply};

fn version_1(config: &str) -> Folder {
    let (folder, fixture) = (Folder::new(), concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/version-1"));
    assert!(
        Command::new("cp").args(["-R", fixture]).arg(folder.path("awars-data")).status().unwrap().success()
    );
    folder
        .write("proxy.toml", format!("public_url = 'http://site.test'\nmining.automatic = false\n{config}"));
    folder
}

/// Its origin gives no verdict on anything, so that the catalog stays as it was.
fn serve(folder: Folder) -> Proxy {
    let origin = Origin::empty();
    origin.answer(
        "*",
        |request| {
            if request.is_from_catalog() { Reply::status(503) } else { Reply::page("Any", "") }
        },
    );
    folder.serve(&format!("--origin {}", origin.url()))
}

#[test]
fn the_model_logs_imports_and_counts_open() {
    let folder = version_1("");
    assert_eq!(folder.run("recommend /pots --top 1"), "/cups\n");
    assert_eq!(folder.run("sessions awars-data/access.log"), "/tea /pots\n");
    let report: Value = serde_json::from_str(&folder.run("report --format json")).unwrap();
    assert_eq!(
        (&report["shown"]["pages"], &report["shown"]["follows"], &report["public_pages"]),
        (&4.into(), &2.into(), &4.into())
    );
    assert!(folder.run("mine --engine wul").starts_with("Mined 802 sessions"));
    for engine in ["wul", "apriori", "arsim"] {
        let model = format!("{}/tests/fixtures/version-1-engines/{engine}.awars", env!("CARGO_MANIFEST_DIR"));
        std::fs::copy(model, folder.path("awars-data/model.awars")).unwrap();
        assert_eq!(folder.run(&format!("recommend /tea --engine {engine}")), "/pots /cups\n");
    }
}

#[test]
fn the_catalog_key_switch_and_visits_open() {
    let proxy = serve(version_1(""));
    assert_eq!(proxy.metric("live_visits"), 2);
    proxy.assert_no_panel("switched_off", || proxy.get("/tea", &[]));
    proxy.act("panel-on");
    assert!(proxy.visit(3, "/tea", &[]).labelled_links().contains(&("/pots".into(), "Pots".into())));
    proxy.visit(1, "/tea", &[]);
    assert!(!proxy.process.output().contains("awars-data"), "a file was not read");
    let log = proxy.stop().read("awars-data/access.log");
    let ident = |line: &str| line.split(' ').nth(1).unwrap().to_owned();
    assert_eq!(
        log.lines().last().map(ident),
        version_1("").read("awars-data/access.log").lines().next().map(ident)
    );
}

#[test]
fn the_certificates_open() {
    let proxy = serve(version_1(
        "[tls]\nlisten = '0'\ndomains = ['site.test']\nacme_directory = 'https://localhost:18210/dir'",
    ));
    let root = include_str!("../fixtures/version-1-authority.pem");
    assert!(connect(address_after(&proxy.process, "listening on https://"), "site.test", root).is_some());
}

#[test]
#[ignore = "needs redis-server"]
fn a_replica_keeps_its_name() {
    let redis = Redis::start();
    let _proxy = serve(version_1(&format!("redis = '{}'", redis.url())));
    let names: Vec<String> = redis.ask("HKEYS awars1:http://site.test/:stamps");
    assert_eq!(names.iter().filter(|name| *name == "8a6b6670c26eb745.effect").count(), 1);
}
