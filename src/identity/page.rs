//! Page identity: which request targets name the same page. Used online and offline alike.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher13;

/// Longer targets are proxied and logged, but are not tracked as pages.
const MAX_TARGET_BYTES: usize = 2048;

/// A path and query, with percent-encoding normalised and tracking parameters dropped.
/// Always printable ASCII, and always starts with `/`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Page(String);

/// A page's 64-bit digest, the same in every process and release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct PageKey(u64);

impl Page {
    /// Reads an origin-form or absolute-form request target.
    pub fn parse(target: impl AsRef<[u8]>) -> Option<Self> {
        let mut name = String::with_capacity(target.as_ref().len());
        normalise(target.as_ref(), &mut name).then_some(Self(name))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn key(&self) -> PageKey {
        PageKey::of(&self.0)
    }

    pub fn path(&self) -> &str {
        self.0.split_once('?').map_or(&self.0, |(path, _)| path)
    }

    /// The `name=value` parts of the query.
    pub fn parameters(&self) -> impl Iterator<Item = &str> {
        self.0.split_once('?').into_iter().flat_map(|(_, query)| query.split('&'))
    }
}

impl FromStr for Page {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Self::parse(text).ok_or_else(|| format!("`{text}` is not a page, like /docs/"))
    }
}

impl fmt::Display for Page {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl PageKey {
    /// The key of a name that is already normalised.
    pub fn of(name: &str) -> Self {
        Self(SipHasher13::new().hash(name.as_bytes()))
    }

    pub fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    pub fn bits(self) -> u64 {
        self.0
    }
}

/// Writes the identity of `target` over `name`. False if the target cannot name a page.
pub fn normalise(target: &[u8], name: &mut String) -> bool {
    name.clear();
    let target = split_absolute(target).map_or(target, |(_, rest)| rest);
    let target = &target[..memchr::memchr(b'#', target).unwrap_or(target.len())];
    if !target.starts_with(b"/") || target.len() > MAX_TARGET_BYTES {
        return false;
    }
    let (path, query) = target.split_at(memchr::memchr(b'?', target).unwrap_or(target.len()));
    push_normalised(path, name);
    if let Some(session_id) = name.find(';').filter(|&at| name[at..].starts_with(";jsessionid=")) {
        name.truncate(session_id);
    }
    let mut separator = '?';
    for parameter in query.get(1..).unwrap_or_default().split(|&byte| byte == b'&') {
        let before = name.len();
        name.push(separator);
        push_normalised(parameter, name);
        if parameter.is_empty() || is_tracking(&name[before + 1..]) {
            name.truncate(before);
        } else {
            separator = '&';
        }
    }
    name.len() <= MAX_TARGET_BYTES
}

/// Spells a part of an address as it would be in a page's name.
pub fn respell(text: &[u8]) -> String {
    let mut spelled = String::with_capacity(text.len());
    push_normalised(text, &mut spelled);
    spelled
}

/// Splits `http://host/path` into its authority and its path.
pub fn split_absolute(url: &[u8]) -> Option<(&[u8], &[u8])> {
    let rest = url.strip_prefix(b"http://").or_else(|| url.strip_prefix(b"https://"))?;
    Some(memchr::memchr(b'/', rest).map_or((rest, b"/"), |slash| rest.split_at(slash)))
}

/// Whether a path ends like an image, script or download. For use where no media type is known.
pub fn looks_like_asset(target: &[u8]) -> bool {
    let path = &target[..memchr::memchr(b'?', target).unwrap_or(target.len())];
    let Some(dot) = memchr::memrchr(b'.', path) else { return false };
    let mut buffer = [0; 11];
    let Some(extension) = buffer.get_mut(..path.len() - dot - 1) else { return false };
    extension.copy_from_slice(&path[dot + 1..]);
    extension.make_ascii_lowercase();
    #[rustfmt::skip]
    let known = matches!(&*extension,
        b"gif" | b"jpg" | b"jpeg" | b"png" | b"webp" | b"avif" | b"svg" | b"ico" | b"bmp" | b"xbm"
        | b"tif" | b"tiff" | b"css" | b"js" | b"mjs" | b"map" | b"wasm" | b"json" | b"xml" | b"rss"
        | b"atom" | b"txt" | b"csv" | b"webmanifest" | b"woff" | b"woff2" | b"ttf" | b"otf" | b"eot"
        | b"mp3" | b"mp4" | b"m4a" | b"m3u8" | b"mpg" | b"mpeg" | b"mov" | b"avi" | b"webm" | b"ogg"
        | b"wav" | b"swf" | b"pdf" | b"ps" | b"doc" | b"docx" | b"xls" | b"xlsx" | b"ppt" | b"pptx"
        | b"epub" | b"zip" | b"gz" | b"tgz" | b"bz2" | b"xz" | b"zst" | b"tar" | b"7z" | b"rar"
        | b"jar" | b"exe" | b"msi" | b"dmg" | b"deb" | b"rpm" | b"apk" | b"iso" | b"bin");
    known
}

/// The byte that two leading hexadecimal digits spell.
pub fn hex_byte(digits: &[u8]) -> Option<u8> {
    let digit = |at: usize| char::from(*digits.get(at)?).to_digit(16);
    Some((digit(0)? * 16 + digit(1)?) as u8)
}

#[derive(Clone, Copy, PartialEq)]
enum Spelling {
    Literal,
    AsWritten,
    Escaped,
}

/// How each byte is spelled in a page's name.
const SPELLING: [Spelling; 256] = {
    let mut table = [Spelling::Escaped; 256];
    let mut byte = 0u8;
    while byte < 128 {
        table[byte as usize] = match byte {
            b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'-' | b'.' | b'_' | b'~' => Spelling::Literal,
            // Reserved, but sites and browsers write these both ways for one page.
            b':' | b'@' | b'!' | b'\'' | b'(' | b')' | b'*' => Spelling::Literal,
            // Delimiters mean something else once escaped.
            b'/' | b'?' | b'&' | b'=' | b'+' | b',' | b';' | b'$' => Spelling::AsWritten,
            _ => Spelling::Escaped,
        };
        byte += 1;
    }
    table
};

fn push_normalised(mut text: &[u8], name: &mut String) {
    const HEX: &[u8; 16] = b"0123456789ABCDEF";
    loop {
        let (plain, rest) = text.split_at(
            text.iter()
                .position(|&byte| SPELLING[usize::from(byte)] == Spelling::Escaped)
                .unwrap_or(text.len()),
        );
        name.push_str(str::from_utf8(plain).unwrap_or_default());
        let Some((&first, rest)) = rest.split_first() else { return };
        let escaped = (first == b'%').then(|| hex_byte(rest)).flatten();
        let byte = escaped.unwrap_or(first);
        text = if escaped.is_some() { &rest[2..] } else { rest };
        if SPELLING[usize::from(byte)] == Spelling::Literal {
            name.push(char::from(byte));
        } else {
            name.extend([b'%', HEX[usize::from(byte >> 4)], HEX[usize::from(byte & 15)]].map(char::from));
        }
    }
}

fn is_tracking(parameter: &str) -> bool {
    let name = parameter.split_once('=').map_or(parameter, |(name, _)| name);
    #[rustfmt::skip]
    let known = matches!(name,
        "fbclid" | "gclid" | "gclsrc" | "dclid" | "gbraid" | "wbraid" | "gad_source" | "srsltid"
        | "msclkid" | "yclid" | "twclid" | "ttclid" | "igshid" | "li_fat_id" | "mc_cid" | "mc_eid"
        | "mkt_tok" | "_ga" | "_gl" | "_hsenc" | "_hsmi" | "highlight" | "PHPSESSID" | "jsessionid");
    known || ["utm_", "mtm_", "pk_"].iter().any(|prefix| name.starts_with(prefix))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn spellings_of_one_page_share_an_identity() {
        for (target, identity) in [
            ("/th\u{e9}", "/th%C3%A9"),
            ("/th%c3%a9#top", "/th%C3%A9"),
            ("/%7Eann/a%2fb", "/~ann/a%2Fb"),
            ("/doku.php?id=wiki%3Asyntax", "/doku.php?id=wiki:syntax"),
            ("/tea?utm_source=n&p=2&&fbclid=x", "/tea?p=2"),
            ("/tea?utm_medium=mail", "/tea"),
            ("/shop;jsessionid=A1?item=2", "/shop?item=2"),
            ("http://example.com:80/pots?p=2", "/pots?p=2"),
            ("/a b\"<\\100%", "/a%20b%22%3C%5C100%25"),
        ] {
            assert_eq!(Page::parse(target).unwrap().as_str(), identity);
        }
        assert_eq!(Page::parse("*"), None);
        assert_eq!(Page::parse([b"/", &[0xab; 700][..]].concat()), None, "too long once it is escaped");
    }

    #[test]
    fn assets_are_known_by_the_end_of_their_path() {
        assert!(looks_like_asset(b"/logo.PNG?v=2"));
        assert!(!looks_like_asset(b"/view.php?file=logo.png"));
        assert!(!looks_like_asset(b"/v1.2/guide"));
    }

    proptest! {
        #![proptest_config(crate::base::seeded(512))]

        #[test]
        fn an_identity_is_printable_and_its_own_identity(target in "/(%[0-9a-f]{0,2}|[?&=#;/]|utm_|.){0,12}") {
            let page = Page::parse(&target).unwrap();
            prop_assert!(page.as_str().bytes().all(|byte| byte.is_ascii_graphic()));
            prop_assert_eq!(Page::parse(page.as_str()), Some(page));
        }
    }
}
