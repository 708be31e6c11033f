//! The few addresses that awars answers itself. Any other under their path is the site's.

use bytes::Bytes;
use http::header::{CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE, VARY, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderValue, Request, Response, StatusCode};

use crate::message::coding::{Accepted, Coding};
use crate::panel::Asset;

pub(super) fn serve<B>(asset: &Asset, request: &mut Request<B>) -> Response<Bytes> {
    let is_current = request.uri().path_and_query().is_some_and(|target| *target == asset.url);
    let caching = if is_current { "public, max-age=31536000, immutable" } else { "no-cache" };
    let takes_gzip = Accepted::negotiate(request.headers_mut()).has(Coding::Gzip);
    let content = if takes_gzip { &asset.gzip } else { &asset.plain };
    let mut response = own_response(StatusCode::OK, asset.media_type, content.clone());
    let headers = response.headers_mut();
    headers.insert(CACHE_CONTROL, HeaderValue::from_static(caching));
    headers.insert(VARY, HeaderValue::from_static("Accept-Encoding"));
    headers.extend(takes_gzip.then_some((CONTENT_ENCODING, HeaderValue::from_static("gzip"))));
    response
}

/// A response that no cache keeps.
pub(super) fn own_response(status: StatusCode, media_type: &'static str, body: Bytes) -> Response<Bytes> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    let fields = [
        (CONTENT_TYPE, media_type),
        (CACHE_CONTROL, "private, no-store"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    response.headers_mut().extend(fields.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

pub(super) fn refusal(status: StatusCode) -> Response<Bytes> {
    own_response(status, "text/plain; charset=utf-8", format!("{status}\n").into())
}
