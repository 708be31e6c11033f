use proptest::prelude::*;

use super::*;
use crate::access_log::Line;
use crate::identity::visitor::VisitorId;

#[test]
fn a_bad_line_names_its_field_and_the_nearest_format() {
    for (line, field, format) in [
        ("hello", "[time]", "Common"),
        (r#"a - - [31/Feb/2026:09:00:00 +0000] "GET / HTTP/1.1" 200 1"#, "[time]", "Common"),
        (r#"a - - [10/Mar/2026:09:00:00 +0000] "GET / HT"#, "\"request\"", "Common"),
        (r#"a - - [10/Mar/2026:09:00:00 +0000] "GET / HTTP/1.1" 20"#, "status", "Common"),
        (r#"a - - [10/Mar/2026:09:00:00 +0000] "GET / HTTP/1.1" 200 1 "-" "Moz"#, "user agent", "Common"),
        (r#"{"when": 1, "status": 200}"#, "time", "JSON"),
        ("2026-03-10 09:00:00 GET /", "#Fields line before it", "W3C"),
    ] {
        let fault = Parser::default().parse(line.as_bytes(), |_| ()).unwrap_err();
        assert!(fault.field == field && fault.format.starts_with(format), "{line}: {fault}");
    }
}

#[test]
fn the_owners_own_format_is_read() {
    for (format, line) in [
        (
            "$msec|$status|$remote_addr|$uri$is_args$args|$http_user_agent",
            "1773133200.5|200|192.0.2.1|/a?b=1|Demo 1",
        ),
        (
            "log_format own escape=json '{\"at\":\"$time_iso8601\",\"who\":\"$remote_addr\",'\n '\"r\":\"$request\",\"s\":$status,\"ua\":\"$http_user_agent\"}';",
            r#"{"at":"2026-03-10T10:00:00+01:00","who":"192.0.2.1","r":"GET /a?b=1 HTTP/1.1","s":200,"ua":"Demo 1"}"#,
        ),
        (
            r#"LogFormat "%t %D %a \"%m %U%q\" %>s \"%{User-Agent}i\"" own"#,
            r#"[10/Mar/2026:09:00:00 +0000] 81 192.0.2.1 "GET /a?b=1" 200 "Demo 1""#,
        ),
        (
            r"%{%Y-%m-%d %H:%M:%S}t\t%h\t%r\t%s\t%{User-agent}i",
            "2026-03-10 09:00:00\t192.0.2.1\tGET /a?b=1 HTTP/1.1\t200\tDemo 1",
        ),
    ] {
        let template: Template = format.parse().unwrap();
        let read = Parser::new(Some(&template)).parse(line.as_bytes(), |record| {
            assert_eq!(
                (record.address, &*record.target, &*record.agent),
                (&b"192.0.2.1"[..], &b"/a?b=1"[..], &b"Demo 1"[..])
            );
            (record.time, record.status)
        });
        assert_eq!(read, Ok(Some((1_773_133_200, 200))), "{format}");
    }
    assert_eq!(
        "$remote_addr $request $status".parse::<Template>().err().unwrap(),
        "this log format has no time"
    );
}

proptest! {
    #![proptest_config(crate::base::seeded(512))]

    #[test]
    fn any_written_line_is_one_line_and_reads_back(
        target in "/[^\\s]{0,30}", agent in "(?s)x.{0,30}", id: u64, time: u32, bytes: u32, is_prompted: bool, branch: Option<u64>,
    ) {
        let ident = Ident::Person(VisitorId(id));
        let approach = crate::access_log::Approach { is_prompted, branched_from: branch.map(crate::identity::page::PageKey::from_bits) };
        let mut text = Vec::new();
        let target = target.as_bytes();
        let agent = agent.as_bytes();
        Line {
            address: "2001:db8::7", ident, approach, time, method: "GET", target, protocol: "HTTP/1.1",
            status: 200, bytes: bytes.into(), combined: Some([agent, agent]),
        }.write(&mut text);
        prop_assert_eq!(text.pop(), Some(b'\n'));
        prop_assert!(text.iter().all(|byte| matches!(byte, b' '..=b'~')));
        let expected = Record {
            address: b"2001:db8::7", ident: Some(ident), approach, time, method: b"GET",
            target: target.into(), status: 200, bytes, agent: agent.into(), ..Record::default()
        };
        prop_assert_eq!(Parser::default().parse(&text, |record| *record == expected), Ok(Some(true)));
    }

    #[test]
    fn a_damaged_line_never_spoils_the_next(
        pieces in prop::collection::vec(r#"\[10/Mar/2026:09:00:00 \+0000\]|\{"log":"|#Fields: date time|GET /|200|[\[\]{}"\\ ,:|\t\x1b-]|."#, 0..14),
    ) {
        let mut parser = Parser::default();
        let _ = parser.parse(pieces.concat().as_bytes(), |_| ());
        let good = br#"192.0.2.1 - - [10/Mar/2026:09:00:00 +0000] "GET / HTTP/1.1" 200 1"#;
        prop_assert_eq!(parser.parse(good, |record| record.time), Ok(Some(1_773_133_200)));
    }
}
