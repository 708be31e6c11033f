//! What a proxy must change in a message's head.

use http::header::{CONNECTION, COOKIE, FORWARDED, HOST, LOCATION, TE, TRANSFER_ENCODING, UPGRADE};
use http::{HeaderMap, HeaderName, HeaderValue, Method, Request, StatusCode, Version};
use url::Url;

use super::downstream::connection::Peer;
use super::upstream::endpoint::Endpoint;
use crate::message::client::{Client, X_FORWARDED_FOR, X_FORWARDED_HOST, X_FORWARDED_PROTO, X_REAL_IP};
use crate::message::fields::{has_member, members, remove_where};
use crate::message::host::is_valid_host;

/// Leaves a request with at most one valid `Host` and one `Cookie`, whatever its HTTP version.
/// An error is the refusal to send.
pub fn settle_host<B>(request: &mut Request<B>) -> Result<(), (StatusCode, &'static str)> {
    let bad = |why| Err((StatusCode::BAD_REQUEST, why));
    if request.method() == Method::CONNECT {
        return Err((StatusCode::METHOD_NOT_ALLOWED, "This is not a forward proxy."));
    }
    let mut hosts = request.headers().get_all(HOST).iter().map(HeaderValue::as_bytes);
    let host = hosts.next();
    let authority = request.uri().authority().map(|authority| authority.as_str().as_bytes());
    // RFC 9112, section 3.2, and RFC 9113, section 8.3.1.
    match (host, authority) {
        _ if hosts.next().is_some() => return bad("The request has more than one Host."),
        (Some(host), Some(authority)) if !host.eq_ignore_ascii_case(authority) => {
            return bad("The request names two different hosts.");
        }
        (None, None) if request.version() != Version::HTTP_10 => return bad("The request has no Host."),
        _ if !host.or(authority).is_none_or(is_valid_host) => {
            return bad("The request's Host is not a host name.");
        }
        (None, Some(authority)) => {
            let host = HeaderValue::from_bytes(authority);
            request.headers_mut().extend(host.map(|host| (HOST, host)));
        }
        _ => {}
    }
    if members(request.headers(), TRANSFER_ENCODING).any(|coding| !coding.eq_ignore_ascii_case("chunked")) {
        return Err((StatusCode::NOT_IMPLEMENTED, "The only transfer coding supported is chunked."));
    }
    // RFC 9113, section 8.2.3.
    if request.version() == Version::HTTP_2 && request.headers().get_all(COOKIE).iter().nth(1).is_some() {
        join_lines(request.headers_mut(), COOKIE, "; ", None);
    }
    Ok(())
}

pub fn is_websocket(headers: &HeaderMap) -> bool {
    has_member(headers, UPGRADE, "websocket") && has_member(headers, CONNECTION, "upgrade")
}

/// RFC 9110, section 7.6.1. With `upgrade`, restores the fields that a WebSocket needs.
pub fn remove_hop_by_hop(headers: &mut HeaderMap, upgrade: bool) {
    const HOP_BY_HOP: [&str; 8] = [
        "connection",
        "keep-alive",
        "proxy-connection",
        "proxy-authenticate",
        "proxy-authorization",
        "te",
        "transfer-encoding",
        "upgrade",
    ];
    let named = members(headers, CONNECTION).filter(|name| !name.eq_ignore_ascii_case("keep-alive"));
    let mut names: Vec<HeaderName> = named.flat_map(str::parse).collect();
    names.extend(headers.keys().filter(|name| HOP_BY_HOP.contains(&name.as_str())).cloned());
    let wants_trailers = names.contains(&TE) && has_member(headers, TE, "trailers");
    for name in names {
        headers.remove(name);
    }
    let mut restore = |name, value| headers.insert(name, HeaderValue::from_static(value));
    if upgrade {
        restore(CONNECTION, "Upgrade");
        restore(UPGRADE, "websocket");
    } else if wants_trailers {
        restore(TE, "trailers");
    }
}

/// Tells the origin who is asking, and for which host and scheme.
pub fn add_forwarding(headers: &mut HeaderMap, peer: &Peer, peer_is_trusted: bool, client: &Client) {
    // CGI and its heirs read `X_Forwarded_For` as `X-Forwarded-For`.
    let is_claim = |name: &HeaderName| match name.as_str().as_bytes() {
        [b'x', b'-' | b'_', rest @ ..] => {
            matches!(rest, [b'r', b'e', b'a', b'l', _, b'i', b'p']) || rest.starts_with(b"forwarded")
        }
        name => name == b"forwarded",
    };
    remove_where(headers, |name| is_claim(name) && (!peer_is_trusted || name.as_str().contains('_')));
    if headers.contains_key(FORWARDED) {
        let ip = peer.address.ip;
        let hop = if ip.is_ipv6() { format!("for=\"[{ip}]\"") } else { format!("for={ip}") };
        join_lines(headers, FORWARDED, ", ", Some(hop.as_bytes()));
    }
    if headers.contains_key(X_FORWARDED_FOR) {
        join_lines(headers, X_FORWARDED_FOR, ", ", Some(peer.address.text.as_bytes()));
    } else {
        headers.insert(X_FORWARDED_FOR, client.address.text.clone());
    }
    headers.insert(X_REAL_IP, client.address.text.clone());
    headers.insert(X_FORWARDED_PROTO, HeaderValue::from_static(client.scheme()));
    headers.insert(X_FORWARDED_HOST, client.host.clone());
}

fn join_lines(headers: &mut HeaderMap, name: HeaderName, separator: &str, last: Option<&[u8]>) {
    let lines: Vec<&[u8]> = headers.get_all(&name).iter().map(HeaderValue::as_bytes).chain(last).collect();
    if let Ok(joined) = HeaderValue::try_from(lines.join(separator.as_bytes())) {
        headers.insert(name, joined);
    }
}

/// Maps a `Location` that names an origin server's own address or port back to the public one.
pub fn map_location<'a>(
    headers: &mut HeaderMap,
    mut origins: impl Iterator<Item = &'a Endpoint>,
    client: &Client,
) {
    let Some(location) = headers.get(LOCATION) else { return };
    // One character for each byte, so that the rest of the address goes back as it came.
    let text = encoding_rs::mem::decode_latin1(location.as_bytes());
    let host = client.host();
    let text = if text.starts_with("//") { format!("{}:{text}", client.scheme()).into() } else { text };
    let (Ok(url), Some((_, rest))) = (Url::parse(&text), text.split_once("://")) else { return };
    let (authority, rest) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    let names_origin = |origin: &Endpoint| origin.url.is_server_of(&url, Some(host));
    // The site's own redirect to HTTPS would loop if it were mapped back to HTTP.
    let is_public_https = url.scheme() == "https" && authority.eq_ignore_ascii_case(host);
    if !host.is_empty()
        && !is_public_https
        && origins.any(names_origin)
        && let Ok(mapped) = HeaderValue::from_bytes(&encoding_rs::mem::encode_latin1_lossy(&format!(
            "{}://{host}{rest}",
            client.scheme()
        )))
    {
        headers.insert(LOCATION, mapped);
    }
}
