//! The admin listener: health checks and counters, on loopback and apart from the site.

use std::fmt::Write;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Result, ensure};
use bytes::Bytes;
use http::header::HOST;
use http::{Request, Response, StatusCode};
use http_body_util::Full;

use crate::augment::SiteState;
use crate::catalog::Progress;
use crate::config::Config;
use crate::fields::value;
use crate::proxy::{Listener, Shutdown, Workers, refusal};
use crate::site_url::{host_name, is_loopback};

const DEFAULT_PORT: u16 = 8081;

pub fn start(config: &Config, workers: &Workers, shutdown: &Shutdown, state: Arc<SiteState>) -> Result<()> {
    let address = config.admin.map_or(SocketAddr::from(([127, 0, 0, 1], DEFAULT_PORT)), |admin| admin.0);
    ensure!(address.ip().is_loopback(), "the admin address {address} is not on loopback");
    let listener = match Listener::bind(address, workers) {
        Err(fault) if config.admin.is_none() => {
            tracing::warn!("no admin listener: {fault:#}. Choose another address with --admin");
            return Ok(());
        }
        listener => listener?,
    };
    tracing::info!("admin on http://{}/metrics", listener.address()?);
    listener.serve(config.limits, shutdown, move |request, _| {
        std::future::ready(Ok(answer(&request, &state).map(Full::new)))
    });
    Ok(())
}

fn answer<B>(request: &Request<B>, state: &SiteState) -> Response<Bytes> {
    // A web page can point a name of its own at loopback.
    if !is_loopback(host_name(&String::from_utf8_lossy(value(request.headers(), HOST)))) {
        return refusal(StatusCode::FORBIDDEN, "The admin listener answers only to a loopback host.");
    }
    let mut response = refusal(StatusCode::OK, "");
    match request.uri().path() {
        "/healthz" | "/readyz" => *response.body_mut() = "ok\n".into(),
        "/" | "/metrics" => *response.body_mut() = metrics(state).into(),
        _ => return refusal(StatusCode::NOT_FOUND, "There are /metrics, /healthz and /readyz."),
    }
    response
}

/// In Prometheus' text format.
fn metrics(state: &SiteState) -> String {
    let (advisor, mut text) = (state.advisor(), String::new());
    let listed = advisor.catalog.listings().iter().filter(|listing| listing.withheld.is_none()).count();
    for (name, help, value) in [
        ("panels_total", "Pages sent with a panel.", state.outcomes.panels()),
        ("page_views_total", "Page views by people.", state.views()),
        ("log_lines_dropped_total", "Access log lines that could not be written.", state.log.dropped_lines()),
        ("live_visits", "Visits held in memory.", state.sessions.count() as u64),
        ("model_visits", "Visits that the model was mined from.", advisor.model.provenance.sessions.into()),
        ("model_rules", "Rules in the model.", advisor.model.rules().len() as u64),
        ("catalog_listed_pages", "Pages that may be recommended.", listed as u64),
        (
            "catalog_complete",
            "1 once every page due a first fetch has had it.",
            (advisor.catalog.progress == Progress::Complete).into(),
        ),
    ] {
        let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
        let _ =
            writeln!(text, "# HELP awars_{name} {help}\n# TYPE awars_{name} {kind}\nawars_{name} {value}");
    }
    text.push_str(
        "# HELP awars_no_panel_total HTML responses without a panel.\n# TYPE awars_no_panel_total counter\n",
    );
    for (reason, count) in state.outcomes.reasons() {
        let _ = writeln!(text, "awars_no_panel_total{{reason=\"{}\"}} {count}", <&str>::from(reason));
    }
    text
}
