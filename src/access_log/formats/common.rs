//! Common and Combined Log Format, with what servers and log collectors put around them.

use std::borrow::Cow;
use std::net::IpAddr;

use memchr::{memchr, memchr2, memrchr};

use super::time::{Clock, number};
use super::{Malformed, Record};
use crate::access_log::Ident;
use crate::identity::page::hex_byte;

const TIME_BYTES: usize = "10/Mar/2026:09:00:00 +0000".len();

pub fn parse<'a>(line: &'a [u8], clock: &mut Clock) -> Result<Record<'a>, Malformed> {
    let lacks = |field| Malformed { format: "Common or Combined Log Format", field };
    // A syslog tag such as `nginx[71]:` has brackets too.
    let is_time =
        |&at: &usize| line.get(at + 3) == Some(&b'/') && line.get(at + TIME_BYTES + 1) == Some(&b']');
    let open = memchr::memchr_iter(b'[', line).find(is_time).ok_or(lacks("[time]"))?;
    let time = clock.common(&line[open + 1..][..TIME_BYTES]).ok_or(lacks("[time]"))?;
    let mut record = Record { time, ..Record::default() };
    read_client(line[..open].trim_ascii_end(), &mut record).ok_or(lacks("client"))?;

    let (request, rest) = quoted(&line[open + TIME_BYTES + 2..]).ok_or(lacks("\"request\""))?;
    read_request(request, &mut record);
    let (status, rest) = word(rest);
    let (bytes, rest) = word(rest);
    record.status = number(status).filter(|_| status.len() == 3).ok_or(lacks("status"))? as u16;
    record.bytes = if bytes == b"-" { 0 } else { number(bytes).ok_or(lacks("size"))? };
    if rest.trim_ascii_start().starts_with(b"\"") {
        let (_referrer, rest) = quoted(rest).ok_or(lacks("referrer"))?;
        if !rest.is_empty() {
            let (agent, rest) = quoted(rest).ok_or(lacks("user agent"))?;
            record.agent = unescape(if agent == b"-" { b"" } else { agent });
            // nginx-proxy puts the upstream's address and port in this column.
            let is_upstream = |hops: &[u8]| {
                str::from_utf8(hops).is_ok_and(|hops| hops.parse::<std::net::SocketAddr>().is_ok())
            };
            record.forwarded_for = quoted(rest)
                .map(|(hops, _)| hops)
                .filter(|&hops| hops != b"-" && !is_upstream(hops))
                .unwrap_or_default();
        }
    }
    Ok(record)
}

/// Reads `[prefix] [host] client[, hop...] ident user`.
fn read_client<'a>(mut text: &'a [u8], record: &mut Record<'a>) -> Option<()> {
    let is_address = |word: &[u8]| {
        str::from_utf8(word).is_ok_and(|word| word.trim_end_matches(',').parse::<IpAddr>().is_ok())
    };
    if memchr::memchr_iter(b' ', text).nth(2).is_some() {
        let mut rest = text;
        while let (first @ [.., last], after @ [_, ..]) = word(rest) {
            // Syslog's tag ends in a colon, and compose's name in a bar.
            if matches!(last, b':' | b'|') && !is_address(first) {
                text = after;
            }
            rest = after;
        }
        let (first, after) = word(text);
        let words_after = after.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).count();
        if words_after > 2 && !first.ends_with(b",") && word(after).0 != b"-" {
            record.host = first;
            text = after;
        }
    }
    let mut rest = text;
    let text = text.trim_ascii_start();
    while let ([.., b','], after) = word(rest) {
        rest = after;
    }
    let (_, rest) = word(rest);
    record.address = &text[..text.len() - rest.len()];
    let (ident, user) = word(rest);
    match Ident::parse(ident) {
        Some((ident, approach)) => {
            record.ident = Some(ident);
            record.approach = approach;
        }
        // OVH puts the host here.
        None if ident.contains(&b'.') => record.host = ident,
        None => {}
    }
    // The proxy's own log never names a user, and so says nothing by that.
    record.has_no_user = record.ident.is_none() && user.trim_ascii() == b"-";
    (!user.is_empty()).then_some(())
}

/// Reads `GET /target HTTP/1.1`. Noise gives a method that is not `GET`, and no error.
pub fn read_request<'a>(request: &'a [u8], record: &mut Record<'a>) {
    let (method, target) = word(request);
    let protocol = memrchr(b' ', target).filter(|&space| target[space..].starts_with(b" HTTP/"));
    record.method = method;
    record.lacks_protocol = protocol.is_none();
    record.target = unescape(target[..protocol.unwrap_or(target.len())].trim_ascii());
}

pub fn word(text: &[u8]) -> (&[u8], &[u8]) {
    let text = text.trim_ascii_start();
    text.split_at(text.iter().position(u8::is_ascii_whitespace).unwrap_or(text.len()))
}

/// Splits off a quoted field. Some servers do not escape quotes, so a quote closes the field only
/// where the line ends or another field could start.
fn quoted(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let text = text.trim_ascii_start().strip_prefix(b"\"")?;
    let mut from = 0;
    let mut first_candidate = None;
    let split = |at: usize| (&text[..at], &text[at + 1..]);
    while let Some(at) = text.get(from..).and_then(|rest| memchr2(b'"', b'\\', rest)).map(|at| from + at) {
        from = at + if text[at] == b'\\' { 2 } else { 1 };
        match (text[at], &text[at + 1..]) {
            (b'"', [] | [b' ' | b'\t', b'"' | b'-' | b'0'..=b'9', ..]) => return Some(split(at)),
            (b'"', [b' ' | b'\t', ..]) => first_candidate = first_candidate.or(Some(at)),
            // This opens a value, as in `rt=0.1 host="a"`, so the field ended before.
            (b'"', _) if first_candidate.is_some() => break,
            _ => {}
        }
    }
    first_candidate.map(split)
}

/// Undoes Apache's `\"` and `\\`, the `\xHH` that it shares with nginx, and JSON's `\/`.
pub fn unescape(mut text: &[u8]) -> Cow<'_, [u8]> {
    if memchr(b'\\', text).is_none() {
        return Cow::Borrowed(text);
    }
    let mut bytes = Vec::with_capacity(text.len());
    loop {
        let (byte, length) = match text {
            [] => return Cow::Owned(bytes),
            [b'\\', byte @ (b'"' | b'\\' | b'/'), ..] => (*byte, 2),
            [b'\\', b'x', digits @ ..] => hex_byte(digits).map_or((b'\\', 1), |byte| (byte, 4)),
            [byte, ..] => (*byte, 1),
        };
        bytes.push(byte);
        text = &text[length..];
    }
}
