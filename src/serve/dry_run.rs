//! Sends one request through a private copy of a site, so that the code which would decide for a
//! visitor is what gives the answer. Nothing is logged or stored, and `serve` may be running.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use http::header::HOST;
use http::{HeaderMap, Method, Request, StatusCode};
use http_body_util::BodyExt;

use super::front::{Front, Routes};
use super::site::SitePlan;
use crate::access_log::AccessLog;
use crate::augment::{NoPanel, SiteState};
use crate::base::store;
use crate::catalog::{Keeper, Message};
use crate::config::Config;
use crate::identity::page::Page;
use crate::identity::visitor::VisitorKey;
use crate::message::fields::is_html;
use crate::proxy::{Listeners, Origin, Upload};
use crate::recommend::Recommender;
use crate::visits::live::LiveVisits;

const CATALOG_PATIENCE: Duration = Duration::from_secs(15);

pub struct Rehearsal {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// `None` if the answer was not HTML.
    pub outcome: Option<Result<(), NoPanel>>,
    pub recommender: Arc<Recommender>,
}

pub async fn rehearse(
    config: &Config,
    method: Method,
    target: &str,
    mut headers: HeaderMap,
) -> Result<Rehearsal> {
    let (plan, data_dir, scratch) = (SitePlan::new(config)?, config.data_dir(), tempfile::tempdir()?);
    let (log, (notices, _unheard)) =
        (AccessLog::new(scratch.path().join("log")), tokio::sync::mpsc::channel(1));
    let mut state = SiteState::new(VisitorKey::default(), log, LiveVisits::new(1), notices);
    state.switch = store::load(&data_dir.switch())?.unwrap_or_default();
    let state = Arc::new(state);
    let model: Arc<crate::model::Model> = Arc::new(store::load(&data_dir.model())?.unwrap_or_default());
    state.set_model(model.clone());
    let publishing = state.clone();
    let mut crawler = Keeper::new(data_dir.catalog(), plan.catalog_setup(), move |catalog, graph| {
        publishing.set_catalog(catalog, graph)
    });
    if let Some(page) = Page::parse(target) {
        crawler.receive(Message::Mined(model.names().filter_map(Page::parse).collect()));
        crawler.look_into(&page, CATALOG_PATIENCE).await;
    }

    let (listeners, front) = (Listeners::internal()?, Front::default());
    let listener = listeners.bind(([127, 0, 0, 1], 0).into())?;
    let proxy = Origin::new(
        &[format!("http://{}", listener.address).parse().map_err(anyhow::Error::msg)?],
        None,
        config.limits,
    )?;
    front.routes.store(Arc::new(Routes { fallback: Some(plan.service(&state)), ..Routes::default() }));
    listeners.serve(listener, None, front);

    let site = state.recommender().catalog.site.clone().unwrap_or_else(|| config.origin[0].url.clone());
    let site = config.visitors_address(&site);
    headers.entry(HOST).or_insert(site.authority().parse()?);
    if site.is_https() {
        headers.entry(crate::message::client::X_FORWARDED_PROTO).or_insert("https".parse()?);
    }
    let mut request = Request::builder()
        .method(method)
        .uri(target.as_bytes())
        .body(Upload::default())
        .context("that is not a page's address")?;
    *request.headers_mut() = headers;
    let (head, mut body) = proxy.send(request, None).await?.into_parts();
    let outcome = || {
        state.outcomes.reasons().find(|&(_, count)| count > 0).map(|(reason, _)| Err(reason)).or((state
            .outcomes
            .panels()
            > 0)
        .then_some(Ok(())))
    };
    while is_html(&head.headers) && outcome().is_none() && matches!(body.frame().await, Some(Ok(_))) {}

    Ok(Rehearsal {
        status: head.status,
        headers: head.headers,
        outcome: outcome(),
        recommender: state.recommender(),
    })
}
