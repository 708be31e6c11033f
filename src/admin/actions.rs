//! What the owner can have done at once.

use std::sync::atomic::Ordering::Relaxed;

use bytes::Bytes;
use http::header::LOCATION;
use http::{Response, StatusCode};

use super::query::Query;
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
pub fn perform(site: &SiteHandle, action: &str, query: &Query) -> Option<Result<Done, Refused>> {
    let (done, state) = (Done { action: action.into(), page: None, message: message(action)? }, &site.state);
    let failed = |fault: &dyn std::fmt::Display| Refused(StatusCode::SERVICE_UNAVAILABLE, fault.to_string());
    Some(match action {
        "mine" => {
            state.mining_is_wanted.store(true, Relaxed);
            Ok(done)
        }
        "recheck" => query.page().and_then(|page| {
            state
                .notices
                .try_send(Message::Hint(Hint::Recheck(page.clone())))
                .map_err(|_| failed(&"The catalog is busy. Try again shortly."))?;
            Ok(Done { page: Some(page), ..done })
        }),
        _ => {
            // The switch works even if it cannot be stored.
            state.switch.set_off(action == "panel-off");
            let stored = store::save(&site.settings.config.data_dir().switch(), &state.switch);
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
        let (mut response, view) = (
            refusal(StatusCode::SEE_OTHER, self.message),
            if self.page.is_some() { "page" } else { "overview" },
        );
        response
            .headers_mut()
            .extend(format!("{view}?{}", location.finish()).try_into().map(|location| (LOCATION, location)));
        response
    }
}
