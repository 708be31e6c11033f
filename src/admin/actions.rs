//! What the owner can have done at once.

use bytes::Bytes;
use http::header::LOCATION;
use http::{Response, StatusCode};
use strum::{EnumString, IntoStaticStr};

use super::parameters::Parameters;
use super::{Refused, SiteHandle};
use crate::base::store;
use crate::catalog::{Hint, Message};
use crate::identity::page::Page;
use crate::proxy::refusal;

/// Each is a POST to its name.
#[derive(Clone, Copy, PartialEq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub(super) enum Action {
    Mine,
    Recheck,
    PanelOff,
    PanelOn,
}

impl Action {
    pub fn message(self) -> &'static str {
        match self {
            Self::Mine => "Mining has been started.",
            Self::Recheck => "The page will be fetched again in a moment, if anyone could find it.",
            Self::PanelOff => "The panel is off, and stays off across restarts.",
            Self::PanelOn => "The panel is on.",
        }
    }

    /// Returns the page that it was about, if any.
    pub fn perform(self, site: &SiteHandle, parameters: &Parameters) -> Result<Option<Page>, Refused> {
        let unavailable = |why: String| Refused(StatusCode::SERVICE_UNAVAILABLE, why);
        match self {
            Self::Mine => site.control.ask_for_mining(),
            Self::Recheck => {
                let page = parameters.page()?;
                if !site.control.tell_catalog(Message::Hint(Hint::Recheck(page.clone()))) {
                    return Err(unavailable("The catalog is busy. Try again shortly.".into()));
                }
                return Ok(Some(page));
            }
            Self::PanelOff | Self::PanelOn => {
                // The switch works even if it cannot be stored.
                site.published.switch.set_off(self == Self::PanelOff);
                store::save(&site.config.data_dir.switch(), &site.published.switch).map_err(|cause| {
                    unavailable(format!("The panel is switched, but only until a restart: {cause}"))
                })?;
            }
        }
        Ok(None)
    }

    /// Leads back to the dashboard page that the action was on.
    pub fn redirect(self, site: &SiteHandle, page: Option<Page>) -> Response<Bytes> {
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        query.append_pair("site", site.name()).append_pair("done", self.into());
        if let Some(page) = &page {
            query.append_pair("page", page.as_str());
        }
        let screen = if page.is_some() { "page" } else { "overview" };
        let mut response = refusal(StatusCode::SEE_OTHER, self.message());
        if let Ok(location) = format!("{screen}?{}", query.finish()).try_into() {
            response.headers_mut().insert(LOCATION, location);
        }
        response
    }
}
