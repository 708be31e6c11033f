//! The W3C extended format of IIS and CloudFront, whose columns the latest `#Fields` line names.

use super::common::word;
use super::fields::{Fields, Name};
use super::time::Clock;
use super::{Malformed, Record};
use crate::identity::page::hex_byte;

pub const FIELDS_DIRECTIVE: &[u8] = b"#Fields:";
const NAME: &str = "W3C";

pub struct Columns(Vec<Option<Name>>);

impl Columns {
    pub fn parse(directive: &[u8]) -> Option<Self> {
        let names = String::from_utf8_lossy(directive.strip_prefix(FIELDS_DIRECTIVE)?);
        Some(Self(names.split_whitespace().map(Name::find).collect()))
    }

    pub fn read<'a>(&self, mut line: &'a [u8], clock: &mut Clock) -> Result<Record<'a>, Malformed> {
        let mut fields = Fields::default();
        let has_tabs = line.contains(&b'\t');
        for name in &self.0 {
            if line.is_empty() {
                return Err(Malformed { format: NAME, field: "last column" });
            }
            let value;
            (value, line) = match line.iter().position(|&byte| byte == b'\t') {
                Some(tab) => (&line[..tab], &line[tab + 1..]),
                None if has_tabs => (line, &b""[..]),
                None => first_value(line),
            };
            name.iter().for_each(|&name| fields.set(name, value));
        }
        let mut record = fields.into_record(NAME, clock)?;
        // Older CloudFront logs encode the agent twice.
        record.agent = decode(&decode(&record.agent)).into();
        Ok(record)
    }
}

/// IIS Advanced Logging quotes its values.
fn first_value(line: &[u8]) -> (&[u8], &[u8]) {
    let inside = line.trim_ascii_start().strip_prefix(b"\"");
    let closed = inside.and_then(|inside| {
        inside.iter().position(|&byte| byte == b'"').map(|end| (&inside[..end], &inside[end + 1..]))
    });
    closed.unwrap_or_else(|| word(line))
}

fn decode(mut text: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(text.len());
    while let [first, rest @ ..] = text {
        let escaped = hex_byte(rest).filter(|_| *first == b'%');
        bytes.push(escaped.unwrap_or(if *first == b'+' { b' ' } else { *first }));
        text = if escaped.is_some() { &rest[2..] } else { rest };
    }
    bytes
}

/// The fault of a line that starts with a date and time as W3C lines do.
pub fn without_directive(line: &[u8]) -> Option<Malformed> {
    let starts_with_date = matches!(line, [_, _, _, _, b'-', _, _, b'-', _, _, b' ' | b'\t', _, _, b':', ..]);
    starts_with_date.then_some(Malformed { format: NAME, field: "#Fields line before it" })
}
