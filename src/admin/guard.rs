//! Who may use the admin listener.

use base64::Engine;
use bytes::Bytes;
use http::header::{AUTHORIZATION, HOST, ORIGIN, WWW_AUTHENTICATE};
use http::{HeaderValue, Method, Request, Response, StatusCode};

use crate::identity::hosts::{host_name, is_loopback};
use crate::identity::page::split_absolute;
use crate::message::fields::value;
use crate::proxy;

/// `None` if the request may go on.
pub fn refusal<B>(request: &Request<B>, token: Option<&str>) -> Option<Response<Bytes>> {
    let headers = request.headers();
    let forbidden = |why| Some(proxy::refusal(StatusCode::FORBIDDEN, why));
    let host = value(headers, HOST);
    match token {
        Some(token)
            if !offered_token(value(headers, AUTHORIZATION))
                .is_some_and(|offered| is_equal(&offered, token.as_bytes())) =>
        {
            let mut response = proxy::refusal(
                StatusCode::UNAUTHORIZED,
                "Give the admin token, as a bearer token or as the password.",
            );
            response
                .headers_mut()
                .insert(WWW_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"awars\""));
            return Some(response);
        }
        Some(_) => {}
        // A web page can point a name of its own at loopback, and a proxy can pass a loopback name on.
        None if !is_loopback(host_name(&String::from_utf8_lossy(host)))
            || headers.contains_key(crate::message::client::X_FORWARDED_FOR) =>
        {
            return forbidden(
                "Without admin_token, the admin listener answers only directly, and only to a loopback host.",
            );
        }
        None => {}
    }
    let is_own_origin = !headers.contains_key(ORIGIN)
        || split_absolute(value(headers, ORIGIN)).is_some_and(|(origin, _)| origin == host);
    let is_cross_site =
        !is_own_origin || !matches!(value(headers, "sec-fetch-site"), b"" | b"same-origin" | b"none");
    match *request.method() {
        Method::GET | Method::HEAD => None,
        Method::POST if is_cross_site => forbidden("Another site cannot act here."),
        Method::POST => None,
        _ => Some(proxy::refusal(StatusCode::METHOD_NOT_ALLOWED, "Use GET or POST.")),
    }
}

fn offered_token(authorization: &[u8]) -> Option<Vec<u8>> {
    let (scheme, credentials) = str::from_utf8(authorization).ok()?.split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") {
        return Some(credentials.into());
    }
    let pair = base64::prelude::BASE64_STANDARD.decode(credentials).ok()?;
    Some(pair[memchr::memchr(b':', &pair)? + 1..].to_vec())
}

/// Takes as long wherever the two differ.
fn is_equal(one: &[u8], other: &[u8]) -> bool {
    one.len() == other.len()
        && one.iter().zip(other).fold(0, |difference, (a, b)| std::hint::black_box(difference | (a ^ b))) == 0
}
