//! One line of Common Log Format, as the proxy writes it.

use std::cell::RefCell;
use std::io::Write;

use super::ident::{Approach, Ident};
use crate::base::clock::Seconds;

pub(super) const HEX: &[u8; 16] = b"0123456789abcdef";
/// GoAccess reads a line of over 4096 bytes as several broken ones.
const MAX_TARGET_BYTES: usize = 2500;
const MAX_HEADER_BYTES: usize = 600;

pub struct Line<'a> {
    pub address: &'a str,
    pub ident: Ident,
    pub approach: Approach,
    pub time: Seconds,
    pub method: &'a str,
    pub target: &'a [u8],
    pub protocol: &'a str,
    pub status: u16,
    pub bytes: u64,
    /// The referrer and user agent, for the Combined format.
    pub combined: Option<[&'a [u8]; 2]>,
}

impl Line<'_> {
    pub fn write(&self, out: &mut Vec<u8>) {
        out.extend_from_slice(self.address.as_bytes());
        out.push(b' ');
        self.ident.write(self.approach, out);
        out.extend_from_slice(b" - [");
        write_time(self.time, out);
        out.extend_from_slice(b"] \"");
        write_escaped(self.method.as_bytes(), 32, out);
        out.push(b' ');
        write_escaped(self.target, MAX_TARGET_BYTES, out);
        let mut status = itoa::Buffer::new();
        let mut bytes = itoa::Buffer::new();
        let bytes = if self.bytes == 0 { "-" } else { bytes.format(self.bytes) };
        for part in [" ", self.protocol, "\" ", status.format(self.status), " ", bytes] {
            out.extend_from_slice(part.as_bytes());
        }
        for field in self.combined.into_iter().flatten() {
            out.extend_from_slice(b" \"");
            write_escaped(if field.is_empty() { b"-" } else { field }, MAX_HEADER_BYTES, out);
            out.push(b'"');
        }
        out.push(b'\n');
    }
}

fn write_time(time: Seconds, out: &mut Vec<u8>) {
    thread_local! {
        static LAST: RefCell<(Seconds, Vec<u8>)> = RefCell::default();
    }
    LAST.with_borrow_mut(|(second, text)| {
        if *second != time || text.is_empty() {
            *second = time;
            text.clear();
            let _ = write!(text, "{}", timestamp(time).strftime("%d/%b/%Y:%H:%M:%S +0000"));
        }
        out.extend_from_slice(text);
    });
}

pub fn date(time: Seconds) -> String {
    timestamp(time).strftime("%Y-%m-%d").to_string()
}

fn timestamp(time: Seconds) -> jiff::Timestamp {
    jiff::Timestamp::from_second(time.into()).unwrap_or_default()
}

/// Escapes as nginx does, so that no field can end early or start a line.
fn write_escaped(field: &[u8], limit: usize, out: &mut Vec<u8>) {
    let is_plain = |byte: &u8| matches!(byte, b' '..=b'~') && !matches!(byte, b'"' | b'\\');
    if field.len() <= limit && field.iter().all(is_plain) {
        return out.extend_from_slice(field);
    }
    let end = out.len() + limit;
    for byte in field {
        if out.len() >= end {
            break;
        } else if is_plain(byte) {
            out.push(*byte);
        } else {
            out.extend([b'\\', b'x', HEX[usize::from(byte >> 4)], HEX[usize::from(byte & 15)]]);
        }
    }
}
