//! The logs that owners bring. Each line is checked beside a plain Combined line a minute later:
//! the two make one visit only if the time, address and user agent were all read right.

use crate::commands::line;
use crate::support::Folder;

const AT_NINE: &str = "[10/Mar/2026:09:00:00 +0000]";

/// A name, the text (`@` is the time), and the address, agent and page that it means.
const SHAPES: &[(&str, &str, &str, &str, &str)] = &[
    ("common", r#"192.0.2.1 - Ann Lee @ "GET /a HTTP/1.1" 304 -"#, "192.0.2.1", "-", "/a"),
    (
        "combined",
        r#"192.0.2.2 - - @ "GET /a?utm_source=x HTTP/2.0" 200 8 "https://example.com/" "Demo 1""#,
        "192.0.2.2",
        "Demo 1",
        "/a",
    ),
    (
        "virtual host",
        r#"example.com:443 192.0.2.3 - - @ "GET /a HTTP/1.1" 200 8 "-" "Demo 1""#,
        "192.0.2.3",
        "Demo 1",
        "/a",
    ),
    ("host second", r#"192.0.2.4 example.com - @ "GET /a HTTP/1.1" 200 8"#, "192.0.2.4", "-", "/a"),
    (
        "forwarded last",
        r#"198.51.100.1 - - @ "GET /a HTTP/1.1" 200 8 "-" "Demo 1" "10.1.1.1, 192.0.2.5, 198.51.100.2""#,
        "192.0.2.5",
        "Demo 1",
        "/a",
    ),
    (
        "upstream last",
        r#"10.0.0.6 - - @ "GET /a HTTP/1.1" 200 8 "-" "Demo 1" "203.0.113.9:80""#,
        "10.0.0.6",
        "Demo 1",
        "/a",
    ),
    (
        "forged forwarding",
        r#"192.0.2.7 - - @ "GET /a HTTP/1.1" 200 8 "-" "Demo 1" "203.0.113.9""#,
        "192.0.2.7",
        "Demo 1",
        "/a",
    ),
    ("forwarded first", r#"192.0.2.8, 198.51.100.2 - - @ "GET /a HTTP/1.1" 200 8"#, "192.0.2.8", "-", "/a"),
    ("host name", r#"line-9.example.net - - @ "GET /a HTTP/1.0" 200 8"#, "line-9.example.net", "-", "/a"),
    ("IPv6", r#"2001:db8:: - - @ "GET /a HTTP/1.1" 200 8"#, "2001:db8::", "-", "/a"),
    ("mapped IPv4", r#"::ffff:192.0.2.11 - - @ "GET /a HTTP/1.1" 200 8"#, "192.0.2.11", "-", "/a"),
    (
        "escaped quotes",
        r#"192.0.2.12 - - @ "GET /a HTTP/1.1" 200 8 "-" "Tab 7\" Demo\\""#,
        "192.0.2.12",
        r"Tab 7\x22 Demo\x5C",
        "/a",
    ),
    (
        "bare quotes",
        r#"192.0.2.13 - - @ "GET /a HTTP/1.1" 200 8 "-" "Tab 7" Demo""#,
        "192.0.2.13",
        r"Tab 7\x22 Demo",
        "/a",
    ),
    (
        "named values after",
        r#"192.0.2.14 - - @ "GET /a HTTP/1.1" 200 8 "-" "Demo 1" rt=0.1 uct="0.2""#,
        "192.0.2.14",
        "Demo 1",
        "/a",
    ),
    ("hex escapes", r#"192.0.2.15 - - @ "GET /caf\xC3\xa9 HTTP/1.1" 200 8"#, "192.0.2.15", "-", "/caf%C3%A9"),
    (
        "absolute target",
        r#"192.0.2.16 - - @ "GET http://example.com:80/a?p=2 HTTP/1.1" 200 8"#,
        "192.0.2.16",
        "-",
        "/a?p=2",
    ),
    (
        "offset",
        r#"192.0.2.17 - - [10/Mar/2026:03:30:00 -0530] "GET /a HTTP/1.1" 200 8"#,
        "192.0.2.17",
        "-",
        "/a",
    ),
    (
        "syslog",
        r#"Mar  9 23:00:01 box nginx[7]: 192.0.2.18 - - @ "GET /a HTTP/1.1" 200 8"#,
        "192.0.2.18",
        "-",
        "/a",
    ),
    (
        "docker",
        r#"{"log":"\u001b[36mweb-1  |\u001b[0m 192.0.2.19 - - @ \"GET /a?x=1\u0026y=2 HTTP/1.1\" 200 8\n","time":"2020-01-01T00:00:00Z"}"#,
        "192.0.2.19",
        "-",
        "/a?x=1&y=2",
    ),
    (
        "caddy",
        r#"{"ts":1773133200.5,"request":{"remote_ip":"10.0.0.1","client_ip":"192.0.2.20","method":"GET","host":"example.com","uri":"/a.js","headers":{"User-Agent":["Demo 1"],"Cookie":[]}},"status":200,"resp_headers":{"Content-Type":["text/html"]}}"#,
        "192.0.2.20",
        "Demo 1",
        "/a.js",
    ),
    (
        "old caddy",
        r#"box caddy[7]: {"ts":1773133200,"request":{"remote_addr":"[2001:db8::21]:4000","method":"GET","uri":"/a"},"status":200}"#,
        "2001:db8::21",
        "-",
        "/a",
    ),
    (
        "traefik",
        r#"192.0.2.22 - - @ "GET /a HTTP/2.0" 200 8 "-" "-" 7 "web" "http://10.0.0.9:80" 1ms"#,
        "192.0.2.22",
        "-",
        "/a",
    ),
    (
        "traefik JSON",
        r#"{"ClientHost":"192.0.2.23","RequestMethod":"GET","RequestPath":"/a?p=2","DownstreamStatus":"200","StartUTC":"2026-03-10T09:00:00.987654321Z"}"#,
        "192.0.2.23",
        "-",
        "/a?p=2",
    ),
    (
        "nginx JSON",
        r#"{"time_iso8601":"2026-03-10T11:00:00+02:00","remote_addr":"192.0.2.24","request":"GET /a HTTP/1.1","status":"200","http_user_agent":""}"#,
        "192.0.2.24",
        "-",
        "/a",
    ),
    (
        "IIS",
        "#Software: IIS\n#Fields: date time s-ip cs-method cs-uri-stem cs-uri-query c-ip cs(User-Agent) sc-status\n2026-03-10 09:00:00 10.0.0.3 GET /c++ p=2 192.0.2.25 Demo+1 200",
        "192.0.2.25",
        "Demo 1",
        "/c++?p=2",
    ),
    (
        "IIS advanced",
        "#Fields: date time-local c-ip cs-uri-stem cs(User-Agent) sc-status\n2026-03-10 09:00:00.123 192.0.2.26 /a \"Demo 1\" 200",
        "192.0.2.26",
        "Demo 1",
        "/a",
    ),
    (
        "cloudfront",
        "#Fields: date time c-ip cs-method cs(Host) cs-uri-stem sc-status cs(User-Agent) x-host-header\n2026-03-10\t09:00:00\t2001:db8::27\tGET\td1.cloudfront.net\t/a\t200\tDemo%25201\texample.com",
        "2001:db8::27",
        "Demo 1",
        "/a",
    ),
    (
        "ALB",
        r#"h2 2026-03-10T09:00:00.250000Z app/lb/1 2001:db8:1:2:3:4:5:28:4000 10.0.0.4:80 0.1 0.1 0.1 200 502 30 8 "GET https://example.com:443/a HTTP/2.0" "Demo 1" - -"#,
        "2001:db8:1:2:3:4:5:28",
        "Demo 1",
        "/a",
    ),
    (
        "classic ELB",
        r#"2026-03-10T09:00:00.250000Z lb 192.0.2.29:4000 10.0.0.4:80 0.1 0.1 0.1 200 200 0 8 "GET http://example.com:80/a HTTP/1.1" "Demo 1" - -"#,
        "192.0.2.29",
        "Demo 1",
        "/a",
    ),
    (
        "proxy manager",
        r#"@ - 200 200 - GET https example.com "/a" [Client 192.0.2.30] [Length 8] [Gzip 2.1] [Sent-to app] "Demo 1" "https://example.com/""#,
        "192.0.2.30",
        "Demo 1",
        "/a",
    ),
];

fn with_follower((_, text, address, agent, _): &(&str, &str, &str, &str, &str)) -> String {
    format!("{}\n{}", text.replace('@', AT_NINE), line(address, 9 * 60 + 1, "/next", 200, agent))
}

const OPTIONS: &str = "--host example.com --trusted-proxies 198.51.100.0/24";

#[test]
fn each_shape_is_recognised_alone_and_mixed_with_all_the_others() {
    let folder = Folder::new();
    for shape in SHAPES {
        let output = folder.output(&format!("sessions - {OPTIONS}"), with_follower(shape).as_bytes());
        assert_eq!(
            String::from_utf8_lossy(&output.stdout),
            format!("{} /next\n", shape.4),
            "{}: {output:?}",
            shape.0
        );
    }
    folder.write("mixed", SHAPES.iter().map(with_follower).collect::<String>());
    assert_eq!(
        folder.run(&format!("sessions mixed {OPTIONS}")),
        SHAPES.iter().map(|shape| format!("{} /next\n", shape.4)).collect::<String>()
    );
}

#[test]
fn valid_lines_that_are_no_page_views_are_skipped_with_their_reason() {
    for (text, reason) in [
        (r#"192.0.2.1 - - @ "-" 408 0 "-" "-""#, "not a GET"),
        (r#"192.0.2.1 - - @ "\x16\x03\x01 [\x02" 400 150 "-" "-""#, "not a GET"),
        (r#"192.0.2.1 - - @ "GET /" 200 8"#, "from robots"),
        (r#"192.0.2.1 - - @ "GET http://other.example/ HTTP/1.1" 200 8"#, "for other hosts"),
        (r#"other.example 192.0.2.1 - - @ "GET / HTTP/1.1" 200 8"#, "for other hosts"),
        (
            r#"{"ts":1773133200,"request":{"remote_ip":"192.0.2.1","uri":"/feed"},"status":200,"resp_headers":{"Content-Type":["application/json"]}}"#,
            "not a page",
        ),
        (
            r#"{"ts":1773133200,"request":{"remote_ip":"192.0.2.1","uri":"/","headers":{"Sec-Fetch-Dest":["iframe"]}},"status":200}"#,
            "prefetches",
        ),
        (
            "192.0.2.1 - - @ \"GET / HTTP/1.1\" 200 8\n192.0.2.1 - - @ \"GET /robots.txt HTTP/1.1\" 404 8",
            "from robots, by behaviour",
        ),
    ] {
        let output =
            Folder::new().output(&format!("sessions - {OPTIONS}"), text.replace('@', AT_NINE).as_bytes());
        let summary = String::from_utf8(output.stderr).unwrap();
        assert!(
            output.status.success()
                && output.stdout.is_empty()
                && summary.contains(&format!("skipped 1: {reason}")),
            "{text}: {summary}"
        );
    }
}

#[test]
fn a_folder_of_rotated_logs_gives_one_visit_whatever_their_order() {
    let folder = Folder::new();
    std::fs::create_dir_all(folder.path("logs/old")).unwrap();
    let earlier = b"192.0.2.1 - - [25/Oct/2026:02:55:00 +0200] \"GET /caf\xe9 HTTP/1.1\" 200 8\r\n";
    folder.write("logs/access.log", "192.0.2.1 - - [25/Oct/2026:02:05:00 +0100] \"GET /b HTTP/1.1\" 200 8");
    folder.write("logs/access.log.1", earlier);
    folder.write("logs/old/access.log.1.gz", crate::support::wire::compress("gzip", earlier));
    folder.write("logs/error.log", "2026/10/25 02:00:00 [error] 7#7: no such file\n");
    assert_eq!(folder.run("sessions logs"), "/caf%E9 /b\n");
    let complaint = folder.fail("sessions logs/access.log logs/error.log");
    assert!(
        complaint.contains("7#7: no such file") && complaint.contains("nearest format is Common"),
        "{complaint}"
    );
}

#[test]
fn a_fields_line_holds_for_the_whole_of_a_long_file() {
    let lines = (0..70_000).map(|number| format!("2026-03-10 09:00:00 visitor-{number} /a 200\n"));
    let log = format!("#Fields: date time c-ip cs-uri-stem sc-status\n{}", lines.collect::<String>());
    assert_eq!(Folder::new().output("sessions -", log.as_bytes()).stdout.len(), 70_000 * "/a\n".len());
}

#[test]
fn an_unknown_format_is_read_once_it_is_given() {
    let folder = Folder::new();
    folder.write("log", "200;1773133200;192.0.2.1;/a\n");
    assert!(folder.fail("sessions log").contains("--log-format"));
    assert_eq!(folder.run("sessions log --log-format $status;$msec;$remote_addr;$request_uri"), "/a\n");
}
