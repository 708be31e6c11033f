//! Recognises and reads a line of any supported access log. Each line is judged on its own, so
//! formats may be mixed in one file and no bad line decides about the others.

mod common;
mod fields;
mod json;
mod template;
mod time;
mod w3c;

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::bytes::Regex;

use crate::access_log::{Approach, Ident};
use crate::base::clock::Seconds;
pub use template::Template;
pub use w3c::FIELDS_DIRECTIVE;

/// Docker's JSON around a syslog line around a quoted line is as deep as real logs go.
const MAX_WRAPPERS: u8 = 4;

/// One logged request. What the log does not say is empty.
#[derive(Debug, Default, PartialEq)]
pub struct Record<'a> {
    /// One address or host name, or a list of hops.
    pub address: &'a [u8],
    pub forwarded_for: &'a [u8],
    pub host: &'a [u8],
    /// Present if the proxy wrote the line, or the log has the request's fetch metadata.
    pub ident: Option<Ident>,
    pub approach: Approach,
    /// The log has a field for the user, and it is empty.
    pub has_no_user: bool,
    pub time: Seconds,
    pub method: &'a [u8],
    pub target: Cow<'a, [u8]>,
    /// No browser leaves out the protocol.
    pub lacks_protocol: bool,
    pub status: u16,
    pub bytes: u32,
    pub agent: Cow<'a, [u8]>,
    pub content_type: &'a [u8],
}

/// The format that a line is nearest to, and what it lacks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[error("no readable {field} (the nearest format is {format})")]
pub struct Malformed {
    format: &'static str,
    field: &'static str,
}

/// `Ok(None)` is a line that is no request, such as a W3C directive.
type Parsed<T> = Result<Option<T>, Malformed>;

#[derive(Default)]
pub struct Parser<'t> {
    /// The owner's own format, which is tried first.
    template: Option<&'t Template>,
    columns: Option<w3c::Columns>,
    clock: time::Clock,
}

impl<'t> Parser<'t> {
    pub fn new(template: Option<&'t Template>) -> Self {
        Self { template, ..Self::default() }
    }

    /// The record may borrow from an unwrapped copy of the line, so it is lent to `read`.
    pub fn parse<T>(&mut self, line: &[u8], mut read: impl FnMut(&Record) -> T) -> Parsed<T> {
        self.unwrap(line, MAX_WRAPPERS, &mut read)
    }

    fn unwrap<T>(&mut self, line: &[u8], wrappers: u8, read: &mut dyn FnMut(&Record) -> T) -> Parsed<T> {
        static COLOURS: LazyLock<Regex> =
            LazyLock::new(|| r"\x1b\[[0-9;]*m".parse().expect("a valid pattern"));
        let own =
            self.template.map(|template| template.parse(line, &mut self.clock).map(|record| read(&record)));
        let inner: Cow<[u8]> = match (own, line) {
            (Some(Ok(result)), _) => return Ok(Some(result)),
            (_, [b'#', ..]) => {
                self.columns = w3c::Columns::parse(line).or(self.columns.take());
                return Ok(None);
            }
            (_, [b'{', ..]) => match json::parse(line, &mut self.clock, read)? {
                json::Line::Request(result) => return Ok(Some(result)),
                json::Line::Wrapped(inner) => inner.into_bytes().into(),
                json::Line::Other => return Ok(None),
            },
            (_, [b'"', inner @ .., b'"']) => unquote(inner).into(),
            _ if memchr::memchr(0x1b, line).is_some() && COLOURS.is_match(line) => {
                COLOURS.replace_all(line, b"")
            }
            (own, _) => match self.plain(line).map_err(|fault| (fault, memchr::memmem::find(line, b"{\""))) {
                Ok(record) => return Ok(Some(read(&record))),
                // JSON after a syslog or compose prefix.
                Err((_, Some(start))) if line.ends_with(b"}") => line[start..].into(),
                Err((fault, _)) => return Err(own.and_then(Result::err).unwrap_or(fault)),
            },
        };
        match (wrappers.checked_sub(1), inner.trim_ascii()) {
            (_, []) => Ok(None),
            (Some(wrappers), inner) => self.unwrap(inner, wrappers, read),
            (None, _) => Err(Malformed { format: json::NAME, field: "request" }),
        }
    }

    fn plain<'a>(&mut self, line: &'a [u8]) -> Result<Record<'a>, Malformed> {
        common::parse(line, &mut self.clock).or_else(|fault| {
            let known =
                template::well_known().iter().find_map(|template| template.parse(line, &mut self.clock).ok());
            match (known, &self.columns) {
                (Some(record), _) => Ok(record),
                (None, Some(columns)) => columns.read(line, &mut self.clock),
                (None, None) => Err(w3c::without_directive(line).unwrap_or(fault)),
            }
        })
    }
}

/// The inside of a line that was saved as one quoted cell or string.
fn unquote(inner: &[u8]) -> Vec<u8> {
    static QUOTE: LazyLock<Regex> = LazyLock::new(|| r#"""|\\""#.parse().expect("a valid pattern"));
    QUOTE.replace_all(inner, b"\"").into_owned()
}

#[cfg(test)]
mod tests;
