//! Markup in pure ASCII, which fits any page's encoding.

use std::fmt::Write;

pub(super) struct Html(pub String);

impl Html {
    pub fn markup(&mut self, markup: &'static str) -> &mut Self {
        self.0.push_str(markup);
        self
    }

    /// Safe as text and in a double-quoted attribute.
    pub fn text(&mut self, text: &str) -> &mut Self {
        self.escaping(text, |byte| matches!(byte, b'&' | b'<' | b'>' | b'"'))
    }

    /// Writes `special` bytes and everything outside ASCII as character references.
    pub fn escaping(&mut self, mut text: &str, special: impl Fn(u8) -> bool) -> &mut Self {
        let is_escaped = |byte: u8| !byte.is_ascii() | special(byte);
        // Most text needs nothing, and a check with no early exit is vectorised.
        let is_plain = !text.bytes().fold(false, |any, byte| any | is_escaped(byte));
        while !is_plain && let Some(at) = text.bytes().position(is_escaped) {
            self.0.push_str(&text[..at]);
            let mut rest = text[at..].chars();
            match rest.next().unwrap_or_default() {
                '&' => self.0.push_str("&amp;"),
                '<' => self.0.push_str("&lt;"),
                '>' => self.0.push_str("&gt;"),
                '"' => self.0.push_str("&quot;"),
                other => drop(write!(self.0, "&#{};", u32::from(other))),
            }
            text = rest.as_str();
        }
        self.0.push_str(text);
        self
    }
}
