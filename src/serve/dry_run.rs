//! Sends one request through a private copy of a site, so that the code which would decide for a
//! visitor is what gives the answer. Nothing is logged or stored, and `serve` may be running.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use http::header::HOST;
use http::{HeaderMap, Request, StatusCode};
use http_body_util::BodyExt;

use super::SitePlan;
use super::front::{Front, Routes};
use crate::access_log::AccessLog;
use crate::augment::{Activity, Augment, Outcome, Published, Site, Switch};
use crate::base::store;
use crate::catalog::{Keeper, Message, MinedPages};
use crate::identity::page::Page;
use crate::model::Model;
use crate::proxy::Peer;
use crate::recommend::{Recommender, Relater};
use crate::visits::LiveVisits;

const CATALOG_PATIENCE: Duration = Duration::from_secs(15);

pub struct DryRun {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// `None` if the answer was not HTML.
    pub outcome: Option<Outcome>,
    pub recommender: Arc<Recommender>,
}

/// The request comes from this machine, and is for the address that visitors use unless it has a `Host`.
pub async fn send(plan: &SitePlan, mut request: Request<()>) -> Result<DryRun> {
    let published = load_and_recheck(plan, Page::parse(request.uri().to_string())).await?;
    let recommender = published.recommender();

    let learned = recommender.catalog.site.as_ref().unwrap_or(&plan.origin.primary().url);
    let address = plan.config.visitors_address(learned);
    request.headers_mut().entry(HOST).or_insert(address.authority().parse()?);
    let peer = Peer::new(Ipv4Addr::LOCALHOST.into(), address.is_https());

    let scratch = tempfile::tempdir()?;
    let (to_catalog, _unread) = tokio::sync::mpsc::channel(1);
    let activity =
        Activity::new(AccessLog::new(scratch.path().join("log")), LiveVisits::new(1), to_catalog, None);
    let site = Site::new(plan.settings.clone(), published, Arc::new(activity));
    let front = Front::default();
    let fallback = Some(Augment::new(plan.forward(), Arc::new(site)));
    front.routes.store(Arc::new(Routes { fallback, ..Routes::default() }));

    let Ok(response) = front.route(request, &Arc::new(peer)).await;
    let (head, mut body) = response.into_parts();
    while body.awaits_outcome() && matches!(body.frame().await, Some(Ok(_))) {}
    Ok(DryRun { status: head.status, headers: head.headers, outcome: body.outcome().cloned(), recommender })
}

/// Reads what the site has stored, and has its catalog take a fresh look at `page`.
async fn load_and_recheck(plan: &SitePlan, page: Option<Page>) -> Result<Arc<Published>> {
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
        keeper.look_into(&page, CATALOG_PATIENCE).await;
    }
    Ok(published)
}
