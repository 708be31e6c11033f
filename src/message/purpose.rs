//! Tells a request for a whole page from one for a frame, a partial or a script's data.

use http::HeaderMap;

use super::fields::contains;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Purpose {
    Page,
    /// A whole page that Turbo or htmx has fetched, to show its body.
    Swap,
    /// A whole page that may or may not be shown later.
    Prefetch,
    Frame,
    Fragment,
}

impl Purpose {
    pub fn of(headers: &HeaderMap) -> Self {
        Self::of_fields(headers.iter().map(|(name, value)| (name.as_str(), value.as_bytes())))
    }

    /// Judges by as many of a request's fields as are known, which in a log is few. Names are in lower case.
    pub fn of_fields<'a>(fields: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Self {
        let mut signs = Signs::default();
        for (name, value) in fields {
            signs.add(name, value);
        }
        if signs.frame {
            Self::Frame
        } else if !signs.wants_whole_page() {
            Self::Fragment
        } else if signs.prefetch {
            Self::Prefetch
        } else if signs.is_swap() {
            Self::Swap
        } else {
            Self::Page
        }
    }

    pub fn is_whole_page(self) -> bool {
        matches!(self, Self::Page | Self::Swap | Self::Prefetch)
    }
}

/// What the fields that matter say, gathered in one pass.
#[derive(Default)]
struct Signs<'a> {
    mode: Option<&'a [u8]>,
    accept: Option<&'a [u8]>,
    has_language: bool,
    has_browser_agent: bool,
    frame: bool,
    prefetch: bool,
    partial: bool,
    htmx: bool,
    htmx_target: bool,
    /// Turbo or htmx is fetching a whole page, to swap in its body.
    boosted: bool,
}

impl<'a> Signs<'a> {
    fn add(&mut self, name: &str, value: &'a [u8]) {
        match name {
            "accept" => self.accept = self.accept.or(Some(value)),
            "accept-language" => self.has_language = true,
            "user-agent" => self.has_browser_agent = value.starts_with(b"Mozilla/"),
            "sec-fetch-mode" => self.mode = Some(value),
            "sec-fetch-dest" => match value {
                // A service worker leaves even a navigation's destination empty.
                b"document" | b"empty" | b"" => {}
                b"iframe" | b"frame" | b"fencedframe" | b"embed" | b"object" => self.frame = true,
                _ => self.partial = true,
            },
            "sec-purpose" | "purpose" | "x-sec-purpose" | "x-purpose" | "x-moz" | "hx-preloaded" => {
                self.prefetch = true
            }
            "hx-request" => self.htmx = true,
            // htmx 2 sends the target's id, and htmx 4 its tag and id.
            "hx-target" => self.htmx_target = value != b"body" && !value.starts_with(b"body#"),
            "hx-boosted" | "hx-history-restore-request" | "x-turbo-request-id" | "turbolinks-referrer" => {
                self.boosted = true
            }
            "turbo-frame" | "x-pjax" | "x-up-target" | "x-inertia" => self.partial = true,
            // Android's web views put the app's name here, on navigations too.
            "x-requested-with" => self.partial |= value.eq_ignore_ascii_case(b"XMLHttpRequest"),
            _ => {}
        }
    }

    /// Turbo 7 has no header of its own, but this exact `Accept`.
    fn is_swap(&self) -> bool {
        self.boosted || self.accept == Some(b"text/html, application/xhtml+xml")
    }

    fn wants_whole_page(&self) -> bool {
        let accept = self.accept.unwrap_or_default();
        if self.partial || self.htmx && (!self.boosted || self.htmx_target) {
            return false;
        }
        if self.is_swap() {
            return true;
        }
        match self.mode {
            // A service worker that passes a navigation on keeps its mode in Chromium. In Firefox only
            // the `Accept` of a navigation is left to tell it by.
            Some(b"same-origin") if accept.starts_with(b"text/html,application/xhtml+xml,") => true,
            Some(mode) => mode == b"navigate" || self.prefetch && contains(accept, "text/html"),
            // Over plain HTTP there is no fetch metadata. A browser that navigates names HTML, and
            // one that does not is running a script. Anything else is a tool such as curl.
            None if matches!(accept, b"" | b"*/*") => !(self.has_language && self.has_browser_agent),
            None => contains(accept, "text/html"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_two_fields_in_a_log_give_the_same_purpose_as_the_whole_request() {
        for (destination, mode, is_prefetch, expected) in [
            ("document", "navigate", false, Purpose::Page),
            ("empty", "navigate", false, Purpose::Page),
            ("document", "navigate", true, Purpose::Prefetch),
            ("fencedframe", "navigate", false, Purpose::Frame),
            ("iframe", "navigate", true, Purpose::Frame),
            ("script", "no-cors", false, Purpose::Fragment),
            ("image", "no-cors", true, Purpose::Fragment),
        ] {
            let mut fields = vec![("sec-fetch-dest", destination.as_bytes())];
            fields.extend(is_prefetch.then_some(("sec-purpose", &b"prefetch"[..])));
            assert_eq!(Purpose::of_fields(fields.clone()), expected, "logged {destination}");
            fields.extend([("sec-fetch-mode", mode.as_bytes()), ("accept", b"text/html,*/*")]);
            assert_eq!(Purpose::of_fields(fields), expected, "live {destination}");
        }
    }
}
