//! Reads Common and Combined Log Format lines, as bytes.

use std::borrow::Cow;

use memchr::{memchr, memchr2, memrchr};

use super::MONTHS;
use super::line::parse_ident;
use crate::page::hex_byte;
use crate::visitor::{Ident, Seconds};

/// One logged request.
#[derive(Debug, PartialEq)]
pub struct Record<'a> {
    pub address: &'a [u8],
    /// Present if the proxy wrote the line.
    pub ident: Option<Ident>,
    pub time: Seconds,
    pub method: &'a [u8],
    pub target: Cow<'a, [u8]>,
    pub status: u16,
    pub bytes: u32,
    /// Empty if the log has none.
    pub agent: Cow<'a, [u8]>,
}

/// The field at which a line stopped making sense.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
pub enum Malformed {
    #[error("no client address and [time]")]
    Start,
    #[error("an unreadable time")]
    Time,
    #[error("no quoted request")]
    Request,
    #[error("no status and size")]
    Status,
    #[error("a cut referrer or user agent")]
    Agent,
}

#[derive(Default)]
pub struct Parser {
    /// The last date read and its midnight, since a log has few dates.
    date: Option<([u8; 11], i64)>,
}

impl Parser {
    pub fn parse<'a>(&mut self, line: &'a [u8]) -> Result<Record<'a>, Malformed> {
        let (who, rest) = split_at_byte(line, b'[').ok_or(Malformed::Start)?;
        let (address, who) = split_at_byte(who, b' ').ok_or(Malformed::Start)?;
        let (ident, _) = split_at_byte(who, b' ').ok_or(Malformed::Start)?;
        let (time, rest) = split_at_byte(rest, b']').ok_or(Malformed::Time)?;
        let time = self.time(time).ok_or(Malformed::Time)?;
        let (request, rest) = quoted(rest).ok_or(Malformed::Request)?;
        let (status, rest) = word(rest);
        let (bytes, rest) = word(rest);
        let status = number(status).filter(|_| status.len() == 3).ok_or(Malformed::Status)?;
        let bytes = if bytes == b"-" { 0 } else { number(bytes).ok_or(Malformed::Status)? };
        let agent = if rest.trim_ascii_start().starts_with(b"\"") {
            let (_referrer, rest) = quoted(rest).ok_or(Malformed::Agent)?;
            if rest.is_empty() { rest } else { quoted(rest).ok_or(Malformed::Agent)?.0 }
        } else {
            b""
        };
        let (method, target) = word(request);
        let protocol = memrchr(b' ', target).filter(|&space| target[space..].starts_with(b" HTTP/"));
        Ok(Record {
            address: address.strip_prefix(b"::ffff:").unwrap_or(address),
            ident: parse_ident(ident),
            time,
            method,
            target: unescape(target[..protocol.unwrap_or(target.len())].trim_ascii()),
            status: status as u16,
            bytes,
            agent: unescape(if agent == b"-" { b"" } else { agent }),
        })
    }

    /// Reads `10/Mar/2026:09:00:00 +0000`.
    fn time(&mut self, text: &[u8]) -> Option<Seconds> {
        let (date, clock) = text.split_first_chunk::<11>()?;
        let midnight = match self.date {
            Some((known, midnight)) if known == *date => midnight,
            _ => self.date.insert((*date, midnight(date)?)).1,
        };
        let &[b':', _, _, b':', _, _, b':', _, _, b' ', sign @ (b'+' | b'-'), _, _, _, _] = clock else {
            return None;
        };
        let field = |at: usize, max| number(&clock[at..at + 2]).filter(|&n| n <= max).map(i64::from);
        let local = midnight + field(1, 23)? * 3600 + field(4, 59)? * 60 + field(7, 60)?;
        let offset = field(11, 23)? * 3600 + field(13, 59)? * 60;
        (if sign == b'+' { local - offset } else { local + offset }).try_into().ok()
    }
}

fn midnight(date: &[u8; 11]) -> Option<i64> {
    let month = MONTHS.iter().position(|name| name.eq_ignore_ascii_case(&date[3..6]))? + 1;
    let date = jiff::civil::Date::new(number(&date[7..])? as i16, month as i8, number(&date[..2])? as i8);
    Some(date.ok()?.duration_since(jiff::civil::date(1970, 1, 1)).as_secs())
}

fn split_at_byte(text: &[u8], byte: u8) -> Option<(&[u8], &[u8])> {
    memchr(byte, text).map(|at| (&text[..at], &text[at + 1..]))
}

fn word(text: &[u8]) -> (&[u8], &[u8]) {
    let text = text.trim_ascii_start();
    text.split_at(text.iter().position(u8::is_ascii_whitespace).unwrap_or(text.len()))
}

fn number(digits: &[u8]) -> Option<u32> {
    let valid = !digits.is_empty() && digits.iter().all(u8::is_ascii_digit);
    valid.then(|| {
        digits.iter().fold(0u32, |sum, digit| sum.saturating_mul(10).saturating_add((digit - b'0').into()))
    })
}

/// Splits off a quoted field. Some servers do not escape quotes, so only one at the end of a word
/// closes the field.
fn quoted(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let text = text.trim_ascii_start().strip_prefix(b"\"")?;
    let mut from = 0;
    loop {
        let at = from + memchr2(b'"', b'\\', text.get(from..)?)?;
        if text[at] == b'"' && text.get(at + 1).is_none_or(u8::is_ascii_whitespace) {
            return Some((&text[..at], &text[at + 1..]));
        }
        from = at + if text[at] == b'\\' { 2 } else { 1 };
    }
}

/// Undoes Apache's `\"` and `\\`, and the `\xHH` that it shares with nginx.
fn unescape(mut text: &[u8]) -> Cow<'_, [u8]> {
    if memchr(b'\\', text).is_none() {
        return Cow::Borrowed(text);
    }
    let mut bytes = Vec::with_capacity(text.len());
    loop {
        let (byte, length) = match text {
            [] => return Cow::Owned(bytes),
            [b'\\', byte @ (b'"' | b'\\'), ..] => (*byte, 2),
            [b'\\', b'x', digits @ ..] => hex_byte(digits).map_or((b'\\', 1), |byte| (byte, 4)),
            [byte, ..] => (*byte, 1),
        };
        bytes.push(byte);
        text = &text[length..];
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::access_log::Line;
    use crate::visitor::VisitorId;

    #[test]
    fn reads_a_combined_line_with_escapes_and_an_offset() {
        let line = br#"::ffff:192.0.2.7 - ann [10/Mar/2026:10:30:00 +0130] "GET /th\xC3\xa9 HTTP/1.1" 304 - "-" "Slate 8\" Demo\\""#;
        let record = Parser::default().parse(line).unwrap();
        assert_eq!((record.address, record.time), (&b"192.0.2.7"[..], 1_773_133_200));
        assert_eq!((&*record.target, record.status, record.bytes), ("/th\u{e9}".as_bytes(), 304, 0));
        assert_eq!(&*record.agent, br#"Slate 8" Demo\"#);
    }

    #[test]
    fn names_the_field_that_is_wrong() {
        for (line, fault) in [
            ("hello", Malformed::Start),
            (r#"a - - [31/Feb/2026:09:00:00 +0000] "GET / HTTP/1.1" 200 1"#, Malformed::Time),
            (r#"a - - [10/Mar/2026:09:00:00 +0000] "GET / HT"#, Malformed::Request),
            (r#"a - - [10/Mar/2026:09:00:00 +0000] "GET / HTTP/1.1" 20"#, Malformed::Status),
            (r#"a - - [10/Mar/2026:09:00:00 +0000] "GET / HTTP/1.1" 200 1 "-" "Moz"#, Malformed::Agent),
        ] {
            assert_eq!(Parser::default().parse(line.as_bytes()), Err(fault), "{line}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(512))]

        #[test]
        fn any_written_line_is_one_line_and_reads_back(
            target in "/[^\\s]{0,30}", agent in "(?s)x.{0,30}", id: u64, time: u32, bytes: u32,
        ) {
            let (ident, mut text) = (Ident::Person(VisitorId(id)), Vec::new());
            let (target, agent) = (target.as_bytes(), agent.as_bytes());
            Line {
                address: "2001:db8::7", ident, time, method: "GET", target, protocol: "HTTP/1.1",
                status: 200, bytes: bytes.into(), combined: Some([agent, agent]),
            }.write(&mut text);
            prop_assert_eq!(text.pop(), Some(b'\n'));
            prop_assert!(text.iter().all(|byte| matches!(byte, b' '..=b'~')));
            let expected = Record {
                address: b"2001:db8::7", ident: Some(ident), time, method: b"GET",
                target: target.into(), status: 200, bytes, agent: agent.into(),
            };
            prop_assert_eq!(Parser::default().parse(&text), Ok(expected));
        }
    }
}
