//! awars' own two cookies, both optional. The origin never sees them.

use http::header::{COOKIE, SET_COOKIE};
use http::{HeaderMap, HeaderValue};

use crate::identity::visitor::VisitorKey;

pub const VISIT: &str = "awars_visit";
pub const PREVIEW: &str = "awars_preview";

/// Removes a cookie from a request, and returns its value.
pub fn take(headers: &mut HeaderMap, name: &str) -> Option<Vec<u8>> {
    let pairs = headers.get_all(COOKIE).iter().flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    let (mut others, mut value) = (Vec::new(), None);
    for pair in pairs.map(<[u8]>::trim_ascii).filter(|pair| !pair.is_empty()) {
        match pair.strip_prefix(name.as_bytes()).and_then(|rest| rest.strip_prefix(b"=")) {
            Some(own) => value = Some(own.to_vec()),
            None => others.push(pair),
        }
    }
    let (value, others) = (value?, HeaderValue::try_from(others.join(&b"; "[..])));
    headers.remove(COOKIE);
    headers.extend(others.ok().filter(|others| !others.is_empty()).map(|others| (COOKIE, others)));
    Some(value)
}

/// Adds a host-only cookie that lasts until the browser closes.
pub fn set(headers: &mut HeaderMap, name: &str, value: &str, https: bool) {
    let secure = if https { "; Secure" } else { "" };
    if let Ok(cookie) = format!("{name}={value}; Path=/; HttpOnly; SameSite=Lax{secure}").try_into() {
        headers.append(SET_COOKIE, cookie);
    }
}

/// The secret that shows the panel to the owner alone.
pub fn preview_token(key: &VisitorKey) -> String {
    format!("{:016x}{:016x}", key.identify(b"\npreview", b"1").0, key.identify(b"\npreview", b"2").0)
}
