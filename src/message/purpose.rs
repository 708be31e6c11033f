//! Tells a request for a whole page from one for a frame, a partial or a script's data.

use http::HeaderMap;
use http::header::{ACCEPT, ACCEPT_LANGUAGE, USER_AGENT};

use crate::message::fields::{contains, value};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Page,
    /// A whole page that may or may not be shown later.
    Prefetch,
    Frame,
    Fragment,
}

/// What the headers that matter say, gathered in one pass.
#[derive(Default)]
struct Signs<'a> {
    mode: Option<&'a [u8]>,
    frame: bool,
    prefetch: bool,
    partial: bool,
    htmx: bool,
    htmx_target: bool,
    /// Turbo or htmx is fetching a whole page, to swap in its body.
    boosted: bool,
}

impl Purpose {
    pub fn of(headers: &HeaderMap) -> Self {
        let mut signs = Signs::default();
        for (name, value) in headers {
            let value = value.as_bytes();
            match name.as_str() {
                "sec-fetch-mode" => signs.mode = Some(value),
                "sec-fetch-dest" => {
                    signs.frame =
                        matches!(value, b"iframe" | b"frame" | b"fencedframe" | b"embed" | b"object")
                }
                "sec-purpose" | "purpose" | "x-sec-purpose" | "x-purpose" | "x-moz" | "hx-preloaded" => {
                    signs.prefetch = true
                }
                "hx-request" => signs.htmx = true,
                // htmx 2 sends the target's id, and htmx 4 its tag and id.
                "hx-target" => signs.htmx_target = value != b"body" && !value.starts_with(b"body#"),
                "hx-boosted"
                | "hx-history-restore-request"
                | "x-turbo-request-id"
                | "turbolinks-referrer" => signs.boosted = true,
                "turbo-frame" | "x-pjax" | "x-up-target" | "x-inertia" => signs.partial = true,
                // Android's web views put the app's name here, on navigations too.
                "x-requested-with" => signs.partial |= value.eq_ignore_ascii_case(b"XMLHttpRequest"),
                _ => {}
            }
        }
        if signs.frame {
            Self::Frame
        } else if !signs.wants_whole_page(headers) {
            Self::Fragment
        } else if signs.prefetch {
            Self::Prefetch
        } else {
            Self::Page
        }
    }

    pub fn is_whole_page(self) -> bool {
        matches!(self, Self::Page | Self::Prefetch)
    }
}

impl Signs<'_> {
    fn wants_whole_page(&self, headers: &HeaderMap) -> bool {
        let accept = value(headers, ACCEPT);
        if self.partial || self.htmx && (!self.boosted || self.htmx_target) {
            return false;
        }
        // Turbo 7 has no header of its own, but this exact `Accept`.
        if self.boosted || accept == b"text/html, application/xhtml+xml" {
            return true;
        }
        match self.mode {
            // A service worker that passes a navigation on keeps its mode, but not its destination.
            Some(mode) => mode == b"navigate" || self.prefetch && contains(accept, "text/html"),
            // Over plain HTTP there is no fetch metadata. A browser that navigates names HTML, and
            // one that does not is running a script. Anything else is a tool such as curl.
            None if matches!(accept, b"" | b"*/*") => {
                !(headers.contains_key(ACCEPT_LANGUAGE)
                    && value(headers, USER_AGENT).starts_with(b"Mozilla/"))
            }
            None => contains(accept, "text/html"),
        }
    }
}
