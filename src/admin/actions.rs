//! What the owner can have done at once.

use bytes::Bytes;
use http::header::LOCATION;
use http::{Response, StatusCode};

use super::parameters::Parameters;
use super::{Refused, SiteHandle};
use crate::base::store;
use crate::catalog::{Hint, Message};
use crate::identity::page::Page;
use crate::proxy::refusal;

pub struct Done {
    action: String,
    page: Option<Page>,
    pub message: &'static str,
}

pub fn message(action: &str) -> Option<&'static str> {
    Some(match action {
        "mine" => "Mining has been started.",
        "recheck" => "The page will be fetched again in a moment, if anyone could find it.",
        "panel-off" => "The panel is off, and stays off across restarts.",
        "panel-on" => "The panel is on.",
        _ => return None,
    })
}

/// `None` if there is no such action.
pub fn perform(site: &SiteHandle, action: &str, parameters: &Parameters) -> Option<Result<Done, Refused>> {
    let done = Done { action: action.into(), page: None, message: message(action)? };
    let failed = |fault: &dyn std::fmt::Display| Refused(StatusCode::SERVICE_UNAVAILABLE, fault.to_string());
    Some(match action {
        "mine" => {
            site.control.ask_for_mining();
            Ok(done)
        }
        "recheck" => parameters.page().and_then(|page| {
            if site.control.tell_catalog(Message::Hint(Hint::Recheck(page.clone()))) {
                Ok(Done { page: Some(page), ..done })
            } else {
                Err(failed(&"The catalog is busy. Try again shortly."))
            }
        }),
        _ => {
            // The switch works even if it cannot be stored.
            site.published.switch.set_off(action == "panel-off");
            let stored = store::save(&site.config.data_dir.switch(), &site.published.switch);
            stored.map(|()| done).map_err(|cause| {
                failed(&format_args!("The panel is switched, but only until a restart: {cause}"))
            })
        }
    })
}

impl Done {
    /// Back to the dashboard page that the action was on.
    pub fn redirect(&self, site: &SiteHandle) -> Response<Bytes> {
        let mut location = url::form_urlencoded::Serializer::new(String::new());
        location
            .extend_pairs([("site", site.name()), ("done", &self.action)])
            .extend_pairs(self.page.iter().map(|page| ("page", page.as_str())));
        let screen = if self.page.is_some() { "page" } else { "overview" };
        let mut response = refusal(StatusCode::SEE_OTHER, self.message);
        response.headers_mut().extend(
            format!("{screen}?{}", location.finish()).try_into().map(|location| (LOCATION, location)),
        );
        response
    }
}
