//! awars' own two cookies, both optional. The origin never sees them.

use http::header::{COOKIE, SET_COOKIE};
use http::response::Parts;
use http::{HeaderMap, HeaderValue, Method, StatusCode};

use super::{PageRequest, Settings, caching};
use crate::identity::visitor::VisitorKey;
use crate::message::purpose::Purpose;

const VISIT: &str = "awars_visit";
const PREVIEW: &str = "awars_preview";

/// Removes the visit cookie from a request, and returns its value.
pub fn take_visit(headers: &mut HeaderMap) -> Option<Vec<u8>> {
    take(headers, VISIT)
}

/// Gives a person without the visit cookie a new one. The page must be one that no shared cache will keep.
pub fn start_visit(settings: &Settings, request: &mut PageRequest, response: &mut Parts) {
    if !settings.visit_cookie || request.visit_cookie.is_some() || request.is_only_logged {
        return;
    }
    let is_page_view = response.status == StatusCode::OK
        && request.method == Method::GET
        && matches!(request.purpose, Purpose::Page | Purpose::Swap)
        && !request.is_robot();
    if is_page_view && let Ok(id) = getrandom::u64() {
        let id = format!("{id:016x}");
        set(&mut response.headers, VISIT, &id, request.client.https);
        caching::make_private(&mut response.headers);
        request.visit_cookie = Some(id.into_bytes());
    }
}

/// The secret that shows the panel to the owner alone.
pub fn preview_token(key: &VisitorKey) -> String {
    format!("{:016x}{:016x}", key.identify(b"\npreview", b"1").0, key.identify(b"\npreview", b"2").0)
}

/// With no token, it removes the cookie.
pub fn set_preview(headers: &mut HeaderMap, token: Option<&str>, https: bool) {
    set(headers, PREVIEW, token.unwrap_or("; Max-Age=0"), https);
}

/// Removes the preview cookie from a request, and returns whether it held the secret.
pub fn take_preview(headers: &mut HeaderMap, key: &VisitorKey) -> bool {
    take(headers, PREVIEW).is_some_and(|token| token == preview_token(key).as_bytes())
}

fn take(headers: &mut HeaderMap, name: &str) -> Option<Vec<u8>> {
    let pairs = headers.get_all(COOKIE).iter().flat_map(|line| line.as_bytes().split(|&byte| byte == b';'));
    let mut value = None;
    let mut others = Vec::new();
    for pair in pairs.map(<[u8]>::trim_ascii).filter(|pair| !pair.is_empty()) {
        match pair.strip_prefix(name.as_bytes()).and_then(|rest| rest.strip_prefix(b"=")) {
            Some(own) => value = Some(own.to_vec()),
            None => others.push(pair),
        }
    }
    let value = value?;
    match HeaderValue::try_from(others.join(&b"; "[..])) {
        Ok(others) if !others.is_empty() => headers.insert(COOKIE, others),
        _ => headers.remove(COOKIE),
    };
    Some(value)
}

/// Adds a host-only cookie that lasts until the browser closes.
fn set(headers: &mut HeaderMap, name: &str, value: &str, https: bool) {
    let secure = if https { "; Secure" } else { "" };
    if let Ok(cookie) = format!("{name}={value}; Path=/; HttpOnly; SameSite=Lax{secure}").try_into() {
        headers.append(SET_COOKIE, cookie);
    }
}
