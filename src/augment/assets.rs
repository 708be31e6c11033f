//! The few addresses that awars answers itself.

use bytes::Bytes;
use http::header::{CACHE_CONTROL, CONTENT_TYPE, LOCATION, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderValue, Request, Response, StatusCode};

use super::{Settings, Site, cookies};
use crate::identity::visitor::VisitorKey;
use crate::message::client::Client;

impl Settings {
    /// The path at which the owner turns on the preview of a site in log-only mode.
    pub fn preview_path(&self, key: &VisitorKey) -> String {
        format!("{}preview?{}", self.renderer.assets_path, cookies::preview_token(key))
    }
}

/// `None` if the request is for the origin.
pub fn serve<B>(Site { settings, published, .. }: &Site, request: &Request<B>) -> Option<Response<Bytes>> {
    let name = request.uri().path().strip_prefix(&settings.renderer.assets_path)?;
    let target = request.uri().path_and_query()?.as_str();
    let mut response = Response::new(Bytes::new());
    let mut media_type = "text/plain; charset=utf-8";
    let mut caching = "no-store";
    if name == "panel.css" {
        *response.body_mut() = settings.renderer.stylesheet.clone();
        media_type = "text/css; charset=utf-8";
        caching = if target == settings.renderer.stylesheet_url {
            "public, max-age=31536000, immutable"
        } else {
            "no-cache"
        };
    } else if settings.panel.log_only && target == settings.preview_path(&published.key()) {
        *response.status_mut() = StatusCode::SEE_OTHER;
        let https = request.extensions().get::<Client>().is_some_and(|client| client.https);
        cookies::set_preview(response.headers_mut(), &published.key(), https);
        response.headers_mut().insert(LOCATION, HeaderValue::from_static("../"));
    } else {
        *response.status_mut() = StatusCode::NOT_FOUND;
        *response.body_mut() = "404 Not Found\n".into();
    }
    let fields = [(CONTENT_TYPE, media_type), (CACHE_CONTROL, caching), (X_CONTENT_TYPE_OPTIONS, "nosniff")];
    response.headers_mut().extend(fields.map(|(name, value)| (name, HeaderValue::from_static(value))));
    Some(response)
}
