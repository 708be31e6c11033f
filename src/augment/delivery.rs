//! How a panel gets to its place in a page: by the rewriter alone, or with the script.

use std::sync::Arc;

use http::HeaderMap;
use http::header::CONTENT_SECURITY_POLICY;

use super::{NoPanel, PageRequest, Settings};
use crate::base::values::When;
use crate::catalog::{Navigation, Template};
use crate::message::fields::members;
use crate::message::purpose::Purpose;
use crate::panel::{ContentPolicy, PageOrigin, Script};
use crate::rewrite::{Place, PlaceFound, Placement};

#[derive(Clone, Debug, Hash)]
pub struct Delivery {
    pub(super) template: Arc<Template>,
    pub(super) script: Option<Script>,
}

impl Delivery {
    /// `headers` are those of the origin's response.
    pub fn new(
        template: &Arc<Template>,
        request: &PageRequest,
        headers: &HeaderMap,
        settings: &Settings,
        stays_shared: bool,
    ) -> Result<Self, NoPanel> {
        let framework = match template.behaviour.navigation {
            Navigation::Hydrated(framework) => Some(framework),
            _ => None,
        };
        // A cache or the browser may show this copy later, or never.
        let reports = stays_shared || matches!(request.purpose, Purpose::Prefetch | Purpose::Swap);
        let is_wanted = match settings.panel.script {
            When::Auto => template.behaviour.navigation != Navigation::ByBrowser,
            When::Always => true,
            When::Never => false,
        };
        let delivery =
            Self { template: template.clone(), script: is_wanted.then_some(Script { framework, reports }) };
        if !is_wanted {
            return Ok(delivery);
        }
        // This header has a browser refuse every script whose tag gives no hash.
        if headers.contains_key("integrity-policy") {
            return delivery.without_script();
        }
        delivery.under_policies(members(headers, CONTENT_SECURITY_POLICY), request, settings)
    }

    /// Drops the script if any of the content security policies forbids it.
    pub fn under_policies<'a>(
        self,
        mut policies: impl Iterator<Item = &'a str>,
        request: &PageRequest,
        settings: &Settings,
    ) -> Result<Self, NoPanel> {
        let origin = match &settings.public_url {
            Some(site) => PageOrigin { authority: site.authority(), is_https: site.is_https() },
            None => PageOrigin {
                authority: request.client.host.to_str().unwrap_or_default(),
                is_https: request.client.https,
            },
        };
        if self.script.is_some() && policies.any(|policy| !ContentPolicy::new(policy).allows_script(origin)) {
            return self.without_script();
        }
        Ok(self)
    }

    /// A page that shows only a part of the next one would keep the first page's panel, or lose it.
    fn without_script(self) -> Result<Self, NoPanel> {
        if self.template.behaviour.navigation > Navigation::SwapsBody {
            return Err(NoPanel::ScriptForbidden);
        }
        Ok(Self { script: None, ..self })
    }

    /// Where the rewriter is to put the panel.
    pub fn placement(&self, settings: &Settings) -> Placement {
        let panel = &settings.panel;
        Placement {
            chosen: panel.chosen_place(),
            learned: if panel.follows_content() { self.template.places.clone() } else { Arc::default() },
            is_foot_only: matches!(self.template.behaviour.navigation, Navigation::Hydrated(_)),
        }
    }

    /// Whether the panel is among the page's own elements where the rewriter has put it.
    pub(super) fn is_placed(&self, found: PlaceFound, settings: &Settings) -> bool {
        found != PlaceFound::Foot || self.template.ends_with_body && settings.panel.follows_content()
    }

    /// Where the script is to put the panel. `found` is where the rewriter has, if that has seen the page.
    pub(super) fn script_places(&self, found: Option<PlaceFound>, settings: &Settings) -> Vec<Place> {
        if self.script.is_none() {
            return Vec::new();
        }
        let Placement { chosen, learned, is_foot_only } = self.placement(settings);
        let marker = Some(Place::marker());
        match found.filter(|_| !is_foot_only) {
            None => chosen.into_iter().chain(marker).chain(learned.iter().cloned()).collect(),
            Some(PlaceFound::Chosen) => chosen.into_iter().collect(),
            Some(PlaceFound::Marker) => marker.into_iter().collect(),
            Some(PlaceFound::Learned(index)) => vec![learned[index].clone()],
            Some(PlaceFound::Foot) => Vec::new(),
        }
    }

    /// Whether the page has changed since the catalog found its place.
    pub(super) fn has_lost_place(&self, found: PlaceFound, settings: &Settings) -> bool {
        let is_expected = !self.template.is_borrowed && !self.template.places.is_empty();
        found == PlaceFound::Foot && is_expected && {
            let placement = self.placement(settings);
            !placement.is_foot_only && !placement.learned.is_empty() && placement.chosen.is_none()
        }
    }

    /// Says where the panel goes and why, in sentences that follow "it goes". `found` is the page's own
    /// place, whether the rewriter or the script puts the panel there.
    pub fn describe(&self, found: PlaceFound, settings: &Settings) -> String {
        let Placement { chosen, learned, is_foot_only } = self.placement(settings);
        if is_foot_only && self.script.is_none() {
            return "at the foot of the page, because its framework would remove it from anywhere else, and \
                    panel.script is false. It stays the same when the page changes in the browser."
                .into();
        }
        let mut words = match (found, &chosen) {
            (PlaceFound::Chosen, Some(place)) => format!("{place}, as panel.selector says."),
            (PlaceFound::Marker, _) => "into the page's <awars-panel> marker.".into(),
            (PlaceFound::Learned(index), _) if self.template.is_borrowed => {
                format!("{}, where the content ends on pages like this one.", learned[index])
            }
            (PlaceFound::Learned(index), _) => {
                format!("{}, where the page's own content ends.", learned[index])
            }
            _ if !settings.panel.follows_content() => {
                "at the foot of the page, as the configuration says.".into()
            }
            _ if self.template.ends_with_body => {
                "at the end of the body, where the page's own content ends.".into()
            }
            _ => "at the foot of the page, because the end of its content has not been found.".into(),
        };
        if let Some(place) = chosen.filter(|_| !matches!(found, PlaceFound::Chosen | PlaceFound::Marker)) {
            words += &format!(" panel.selector `{}` matches nothing on the page.", place.selector.as_str());
        }
        words += match (self.script, self.template.behaviour.navigation) {
            (None, _) => " The page gets no script.",
            (Some(_), Navigation::ByBrowser) => " The page gets the script, because panel.script is true.",
            (Some(_), Navigation::Hydrated(_)) => " The script puts it there, because the page hydrates.",
            (Some(_), _) => " The script renews it, because the site changes pages in the browser.",
        };
        words
    }
}
