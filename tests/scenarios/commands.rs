//! `mine`, `sessions`, `rules` and `recommend`.

use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use crate::support::wire::compress;
use crate::support::{Folder, shared};

fn rules(folder: &Folder) -> Vec<Value> {
    serde_json::from_str(&folder.run("rules --engine wul --format json")).unwrap()
}

/// A Combined line, `minute` minutes into one day.
pub fn line(address: &str, minute: u32, target: &str, status: u16, agent: &str) -> String {
    let time = format!("10/Mar/2026:{:02}:{:02}:00 +0000", minute / 60, minute % 60);
    format!("{address} - - [{time}] \"GET {target} HTTP/1.1\" {status} 90 \"-\" \"{agent}\"\n")
}

fn sample_log() -> String {
    [
        line("192.0.2.1", 0, "/a?utm_source=mail", 200, "Firefox"),
        line("192.0.2.1", 0, "/logo.png", 200, "Firefox"),
        line("192.0.2.1", 1, "/c", 200, "Chrome"),
        line("192.0.2.1", 2, "/b", 304, "Firefox"),
        line("192.0.2.1", 3, "/gone", 404, "Firefox"),
        line("192.0.2.2", 4, "/a", 200, "Googlebot/2.1"),
        "half a li\n".into(),
        line("192.0.2.1", 40, "/a", 200, "Firefox"),
        line("192.0.2.1", 50, "/b", 200, "Firefox"),
    ]
    .concat()
}

#[test]
fn the_papers_table_one_gives_its_lattice_and_table_three() {
    let folder = Folder::new();
    folder.write("table", include_str!("../../examples/table-1.sessions"));
    let mine = "mine table --input-format sessions --engine wul";
    assert!(folder.run(&format!("{mine} --min-support 1")).contains("12 concepts and 17 edges"));
    folder.run(&format!("{mine} --min-support 40% --min-confidence 50%"));
    let side = |pages: &Value| {
        pages.as_array().unwrap().iter().map(|page| page.as_str().unwrap()).collect::<String>()
    };
    let percent = |share: &Value| (share.as_f64().unwrap() * 100.0).round();
    let describe = |rule: &Value| {
        format!(
            "{}>{} {} {}",
            side(&rule["antecedent"]),
            side(&rule["consequent"]),
            percent(&rule["support"]),
            percent(&rule["confidence"])
        )
    };
    let mut mined: Vec<String> = rules(&folder).iter().map(describe).collect();
    let mut table_three = [
        "P2>P6 60 100",
        "P4>P3 60 100",
        "P1>P2P6 40 100",
        "P6>P2 60 75",
        "P6>P3 60 75",
        "P3>P6 60 75",
        "P3>P4 60 75",
        "P2P6>P1 40 67",
        "P2P6>P3 40 67",
        "P3P6>P2 40 67",
        "P3P6>P4 40 67",
        "P3P4>P6 40 67",
    ];
    mined.sort();
    table_three.sort_unstable();
    assert_eq!(mined, table_three);
    assert_eq!(folder.run("recommend P2 P6"), "P3 P1\n");
    assert_eq!(folder.output("recommend --top 1", b"P4\r\nunknown\n\nP2").stdout, b"P3\n\n\nP6\n");
}

#[test]
#[ignore = "needs the msweb sessions in AWARS_SHARED"]
fn msweb_gives_the_reference_counts() {
    let folder = Folder::new();
    let mine = format!(
        "mine {} --input-format sessions --engine wul --min-support 10",
        shared("data/sessions/msweb.train.txt")
    );
    for (percent, expected) in (10..).step_by(10).zip([4605, 4119, 3386, 2616, 1931, 1320, 832, 482, 179]) {
        assert!(
            folder
                .run(&format!("{mine} --min-confidence {percent}%"))
                .contains("1935 concepts and 5618 edges")
        );
        assert_eq!(rules(&folder).len(), expected, "at {percent}%");
    }
}

#[test]
fn a_log_becomes_sessions_and_the_summary_accounts_for_every_line() {
    let folder = Folder::new();
    folder.write("log", sample_log());
    let output = folder.output("sessions log", b"");
    assert_eq!(output.stdout, b"/a /b\n/c\n/a /b\n");
    let summary = String::from_utf8(output.stderr).unwrap();
    for part in [
        "9 lines",
        "5 page views",
        "1: not a success",
        "1: not a page",
        "1: from robots",
        "1: malformed: no readable [time]",
    ] {
        assert!(summary.contains(part), "{part} is not in {summary}");
    }
    assert_eq!(folder.run("sessions log --min-duration 5m"), "/c\n/a /b\n");
}

#[test]
fn a_log_as_people_save_it_gives_the_same_sessions() {
    let (folder, log) = (Folder::new(), sample_log());
    let (first, second) = log.split_at(200);
    for saved in [
        format!("\u{feff}\r\n{}", log.replace('\n', "\r\n\r\n")).into_bytes(),
        log.trim_end().into(),
        format!("\u{feff}{log}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        [compress("gzip", first.as_bytes()), compress("gzip", second.as_bytes())].concat(),
        log.lines().rev().flat_map(|line| [line, "\n"]).collect::<String>().into_bytes(),
        compress("zstd", log.as_bytes()),
        compress("bzip2", log.as_bytes()),
        compress("xz", log.as_bytes()),
        log.replace('\n', "\r").into_bytes(),
        log.lines()
            .flat_map(|line| ["\"", &line.replace('"', "\"\""), "\"\n"].map(String::from))
            .collect::<String>()
            .into_bytes(),
        [&vec![0; 3 << 20], &b"\n\xff\xfe\n"[..], log.as_bytes()].concat(),
    ] {
        assert_eq!(folder.output("sessions -", &saved).stdout, b"/a /b\n/c\n/a /b\n");
    }
}

#[test]
fn imports_add_up_and_none_counts_twice() {
    let folder = Folder::new();
    folder.write("log", sample_log());
    assert!(folder.run("mine log log").contains("Mined 3 sessions"));
    folder.write("log", sample_log() + &line("192.0.2.9", 70, "/d", 200, "Firefox"));
    assert!(folder.run("mine log").contains("Mined 4 sessions"));
    std::fs::remove_file(folder.path("log")).unwrap();
    assert!(folder.run("mine").contains("Mined 4 sessions"));
    for private in ["awars-data", "awars-data/visitor.key", "awars-data/model.awars"] {
        assert_eq!(folder.path(private).metadata().unwrap().permissions().mode() & 0o077, 0, "{private}");
    }
}

#[test]
fn a_useless_file_is_an_error_and_the_model_stays() {
    let folder = Folder::trained("", &["/a /b", "/a"]);
    let before = folder.run("rules");
    folder.write("notes", "not a log\n");
    folder.write("images", line("192.0.2.1", 0, "/logo.png", 200, "Firefox"));
    assert!(folder.fail("mine notes").contains("not a log"));
    assert!(folder.fail("mine images").contains("skipped 1: not a page"));
    assert!(folder.fail("mine missing").contains("cannot read missing"));
    assert_eq!(folder.run("rules"), before);
    assert!(Folder::new().fail("recommend /a").contains("run `awars mine` first"));
}

#[test]
fn a_bad_configuration_is_named_by_file_line_and_key() {
    let folder = Folder::new();
    for (config, complaint) in [
        (
            "# note\norgin = \"http://a\"",
            "proxy.toml, line 2, key `orgin`: unknown key `orgin`. The nearest is `origin`.",
        ),
        ("[panel]\nlinks = \"five\"", "proxy.toml, line 2, key `links`: invalid type"),
        (
            "origin = \"example.com\"",
            "line 1, key `origin`: `example.com` is not a site's address: it must start with http://",
        ),
        (
            "trusted_proxies = [\n  \"10.0.0.0/33\",\n]",
            "key `trusted_proxies`: `10.0.0.0/33` is not an address",
        ),
        (
            "\u{feff}listen = 8080\r\n[limits]\r\nidle = \"soon\"\r\n",
            "line 3, key `idle`: `soon` is not a length of time",
        ),
        ("[panel]\nmax_age = \"6m\"", "`6m` is not an age of a day or more"),
        ("", "no origin"),
    ] {
        folder.write("proxy.toml", config);
        let said = folder.fail("serve --listen 127.0.0.1:0");
        assert!(said.contains(complaint), "{said}");
    }
}

#[test]
fn page_names_stay_text_in_a_spreadsheet() {
    let folder = Folder::new();
    folder.write("visits", "=cmd() a,\"b\n=cmd()\n".repeat(3));
    folder.run("mine visits --input-format sessions");
    let csv = folder.run("rules --format csv");
    assert_eq!(
        csv,
        "antecedent,consequent,count,support,confidence\n\"a,\"\"b\",'=cmd(),3,0.5,1\n'=cmd(),\"a,\"\"b\",3,0.5,0.5\n"
    );
}

#[test]
fn completions_and_man_pages_name_the_flags() {
    let folder = Folder::new();
    assert!(
        ["bash", "zsh", "fish"]
            .iter()
            .all(|shell| folder.run(&format!("completions {shell}")).contains("public-url"))
    );
    folder.run("man pages");
    assert!(
        folder.read("pages/awars.1").contains("serve")
            && folder.read("pages/awars-serve.1").contains("redis")
    );
}
