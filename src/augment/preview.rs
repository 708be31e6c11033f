//! The owner's preview of a site in log-only mode.

use bytes::Bytes;
use http::header::LOCATION;
use http::{HeaderName, HeaderValue, Request, Response, StatusCode};

use super::{NoPanel, Settings, Site, assets, cookies};
use crate::identity::visitor::VisitorKey;
use crate::message::client::Client;

/// The query with which the preview opens the front page, so that no cache has a copy without the panel.
const FRESH_QUERY: &str = "awars-preview";

impl Settings {
    /// The path at which the owner turns the preview on.
    pub fn preview_path(&self, key: &VisitorKey) -> String {
        format!("{}preview?{}", self.renderer.assets_path, cookies::preview_token(key))
    }
}

/// Starts or ends the preview, and sends the browser to the front page.
pub(super) fn switch<B>(Site { settings, published, .. }: &Site, request: &Request<B>) -> Response<Bytes> {
    let token = cookies::preview_token(&published.key());
    let starts = settings.panel.log_only && request.uri().query() == Some(&token);
    if !starts && request.uri().query() != Some("end") {
        return assets::refusal(StatusCode::NOT_FOUND);
    }
    let mut response = assets::refusal(StatusCode::SEE_OTHER);
    let headers = response.headers_mut();
    let https = request.extensions().get::<Client>().is_some_and(|client| client.https);
    cookies::set_preview(headers, starts.then_some(&token), https);
    let front_page = if starts { format!("../?{FRESH_QUERY}") } else { "../".into() };
    headers.extend(HeaderValue::try_from(front_page).ok().map(|location| (LOCATION, location)));
    if starts {
        // The browser keeps the pages that it had before. Only HTTPS and loopback can tell it not to.
        headers.insert(HeaderName::from_static("clear-site-data"), HeaderValue::from_static("\"cache\""));
    }
    response
}

/// Takes the preview's query off a request, which is for the front page itself.
pub(super) fn restore_address<B>(request: &mut Request<B>) {
    if request.uri().query() == Some(FRESH_QUERY)
        && let Ok(front_page) = request.uri().path().parse()
    {
        *request.uri_mut() = front_page;
    }
}

pub(super) fn note(no_panel: Option<NoPanel>) -> String {
    match no_panel {
        None => "Preview: only you see the recommended pages, where this page's content ends.".into(),
        Some(reason) => format!("Preview: this page has no recommended pages, because {reason}."),
    }
}
