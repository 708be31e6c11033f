//! Sends requests through a private copy of a site, so that the code which would decide for a
//! visitor is what gives the answer. Nothing is logged or stored, and `serve` may be running.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use http::header::{ACCEPT, ACCEPT_ENCODING, HOST, USER_AGENT};
use http::{HeaderMap, Request, StatusCode};
use http_body_util::BodyExt;

use super::SitePlan;
use super::front::{Front, Routes};
use crate::access_log::AccessLog;
use crate::augment::{Activity, Augment, Delivery, NoPanel, Outcome, PageRequest, Published, Site, Switch};
use crate::base::store;
use crate::catalog::{Keeper, Message, MinedPages};
use crate::identity::page::Page;
use crate::message::coding::Coding;
use crate::message::coding::decode::decode_whole;
use crate::model::Model;
use crate::proxy::Peer;
use crate::recommend::{Recommender, Relater};
use crate::rewrite::{self, PlaceFound, Placement};
use crate::visits::LiveVisits;

const CATALOG_PATIENCE: Duration = Duration::from_secs(15);
const MAX_PAGE_BYTES: usize = 16 << 20;

pub struct SiteCopy<'a> {
    plan: &'a SitePlan,
    published: Arc<Published>,
}

pub struct DryRun {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// `None` if the answer was not HTML.
    pub outcome: Option<Outcome>,
    /// Where the page has a panel, or would if it had links. `None` if it is no page.
    pub place: Option<Result<PanelPlace, NoPanel>>,
}

pub struct PanelPlace {
    pub found: PlaceFound,
    /// Sentences that follow "it goes".
    pub words: String,
}

pub fn browsers_request(target: &str) -> Result<Request<()>> {
    Request::get(target)
        .header(USER_AGENT, "Mozilla/5.0 (awars explain)")
        .header(ACCEPT, "text/html")
        .header(ACCEPT_ENCODING, "gzip, br, zstd")
        .body(())
        .context("that is not a page's address")
}

impl<'a> SiteCopy<'a> {
    /// Reads what the site has stored, and has its catalog take a fresh look at `page`.
    pub async fn load(plan: &'a SitePlan, page: Option<&Page>) -> Result<Self> {
        let data_dir = &plan.config.data_dir;
        let published = Arc::new(Published::default());
        published.switch.adopt(store::load::<Switch>(&data_dir.switch())?.unwrap_or_default().version());
        let model: Arc<Model> = Arc::new(store::load(&data_dir.model())?.unwrap_or_default());
        published.set_model(model.clone());

        let publishing = published.clone();
        let mut relater = Relater::load(&data_dir.related());
        let publish = move |catalog| publishing.set_catalog(relater.relate(catalog));
        let mut keeper = Keeper::new(data_dir.catalog(), plan.catalog_setup(), publish);
        if let Some(page) = page {
            keeper.receive(Message::Mined(MinedPages::of(&model)));
            keeper.look_into(page, CATALOG_PATIENCE).await;
        }
        Ok(Self { plan, published })
    }

    pub fn recommender(&self) -> Arc<Recommender> {
        self.published.recommender()
    }

    /// The request comes from this machine, and is for the address that visitors use unless it has a `Host`.
    pub async fn send(&self, mut request: Request<()>) -> Result<DryRun> {
        let plan = self.plan;
        let page = Page::parse(request.uri().to_string());
        let recommender = self.recommender();
        let learned = recommender.catalog.site.as_ref().unwrap_or(&plan.origin.primary().url);
        let address = plan.config.visitors_address(learned);
        request.headers_mut().entry(HOST).or_insert(address.authority().parse()?);
        let peer = Peer::new(Ipv4Addr::LOCALHOST.into(), address.is_https());

        let scratch = tempfile::tempdir()?;
        let (to_catalog, _unread) = tokio::sync::mpsc::channel(1);
        let activity =
            Activity::new(AccessLog::new(scratch.path().join("log")), LiveVisits::new(1), to_catalog, None);
        let site = Site::new(plan.settings.clone(), self.published.clone(), Arc::new(activity));
        let front = Front::default();
        let fallback = Some(Augment::new(plan.forward(), Arc::new(site)));
        front.routes.store(Arc::new(Routes { fallback, ..Routes::default() }));

        let Ok(response) = front.route(request, &Arc::new(peer)).await;
        let (head, mut body) = response.into_parts();
        let mut sent = Vec::new();
        while (body.awaits_outcome() || body.outcome().is_some() && sent.len() < MAX_PAGE_BYTES)
            && let Some(Ok(frame)) = body.frame().await
        {
            sent.extend_from_slice(&frame.into_data().unwrap_or_default());
        }
        let outcome = body.outcome().cloned();
        let place = page.zip(outcome.as_ref()).filter(|_| head.status == StatusCode::OK);
        let place = place.map(|(page, outcome)| self.place(&page, outcome, &head.headers, &sent));
        Ok(DryRun { status: head.status, headers: head.headers, outcome, place })
    }

    fn place(
        &self,
        page: &Page,
        outcome: &Outcome,
        headers: &HeaderMap,
        sent: &[u8],
    ) -> Result<PanelPlace, NoPanel> {
        let settings = &*self.plan.settings;
        let request = PageRequest::ordinary(page, settings);
        let (delivery, placed) = match outcome {
            Outcome::Panel { delivery, place, .. } => (delivery.clone(), Some(*place)),
            Outcome::NoPanel(reason) if reason.lies_in_page() => return Err(*reason),
            Outcome::NoPanel(_) | Outcome::HeldOut { .. } => {
                let catalog = &self.recommender().catalog;
                let template = catalog.template(page, catalog.status(page.key()));
                (Delivery::new(template, &request, headers, settings, false)?, None)
            }
        };
        let placement = delivery.placement(settings);
        // The rewriter has not looked for the place of a panel that it left out, or left to the script.
        let (delivery, found) = match placed.filter(|_| !placement.is_foot_only) {
            Some(found) => (delivery, found),
            None => {
                let coding = Coding::of(headers).ok_or(NoPanel::Undecodable)?;
                let html =
                    decode_whole(coding, sent, MAX_PAGE_BYTES).map_err(|_| NoPanel::Undecodable)?.bytes;
                let facts =
                    rewrite::locate(&html, &Placement { is_foot_only: false, ..placement }, None)?.facts;
                let policies = facts.policies.iter().map(String::as_str);
                (delivery.under_policies(policies, &request, settings)?, facts.place)
            }
        };
        Ok(PanelPlace { found, words: delivery.describe(found, settings) })
    }
}
