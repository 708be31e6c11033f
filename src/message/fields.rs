//! Reading and removing header fields.

use http::header::AsHeaderName;
use http::{HeaderMap, HeaderName};

/// A field's first value, or nothing.
pub fn value(headers: &HeaderMap, name: impl AsHeaderName) -> &[u8] {
    headers.get(name).map_or(b"", |value| value.as_bytes())
}

/// The members of a comma-separated field, over all its lines (RFC 9110, section 5.6.1).
pub fn members(headers: &HeaderMap, name: impl AsHeaderName) -> impl DoubleEndedIterator<Item = &str> {
    let members =
        headers.get_all(name).into_iter().flat_map(|line| line.as_bytes().split(|&byte| byte == b','));
    members
        .map(|member| str::from_utf8(member.trim_ascii()).unwrap_or("?"))
        .filter(|member| !member.is_empty())
}

pub fn has_member(headers: &HeaderMap, name: impl AsHeaderName, wanted: &str) -> bool {
    members(headers, name).any(|member| member.eq_ignore_ascii_case(wanted))
}

pub fn remove_where(headers: &mut HeaderMap, unwanted: impl Fn(&HeaderName) -> bool) {
    for name in headers.keys().filter(|name| unwanted(name)).cloned().collect::<Vec<_>>() {
        headers.remove(name);
    }
}

/// The value of `name` in a list such as `text/html; charset=utf-8`.
pub fn parameter<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let mut pairs = text.split(';').filter_map(|pair| pair.split_once('='));
    let (_, value) = pairs.find(|(key, _)| key.trim().eq_ignore_ascii_case(name))?;
    Some(value.trim().trim_matches(['"', '\'']))
}

pub fn contains(text: &[u8], part: &str) -> bool {
    text.windows(part.len()).any(|window| window.eq_ignore_ascii_case(part.as_bytes()))
}

pub fn is_html(headers: &HeaderMap) -> bool {
    has_media_type(headers, "text/html")
}

pub fn has_media_type(headers: &HeaderMap, wanted: &str) -> bool {
    let media_type = value(headers, http::header::CONTENT_TYPE).split(|&byte| byte == b';').next();
    media_type.is_some_and(|name| name.trim_ascii().eq_ignore_ascii_case(wanted.as_bytes()))
}

pub fn is_attachment(headers: &HeaderMap) -> bool {
    // RFC 6266, section 4.2: an unknown disposition is an attachment too.
    let kind = value(headers, http::header::CONTENT_DISPOSITION).split(|&byte| byte == b';').next();
    kind.map(<[u8]>::trim_ascii).is_some_and(|kind| !kind.is_empty() && !kind.eq_ignore_ascii_case(b"inline"))
}

/// The encoding that a `Content-Type` value names.
pub fn charset(content_type: &[u8]) -> Option<&'static encoding_rs::Encoding> {
    encoding_rs::Encoding::for_label(parameter(str::from_utf8(content_type).ok()?, "charset")?.as_bytes())
}
