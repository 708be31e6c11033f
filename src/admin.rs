//! The admin listener: health checks and counters, on loopback and apart from the site.

use std::fmt::Write;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Result, ensure};
use arc_swap::ArcSwap;
use bytes::Bytes;
use http::header::HOST;
use http::{Request, Response, StatusCode};
use http_body_util::Full;
use hyper::body::Incoming;

use crate::augment::SiteState;
use crate::catalog::Progress;
use crate::config::Config;
use crate::fields::value;
use crate::proxy::{Listeners, Peer, refusal};
use crate::site_url::{host_name, is_loopback};

const DEFAULT_PORT: u16 = 8081;

/// Each site's name and state.
pub type SiteList = Arc<ArcSwap<Vec<(String, Arc<SiteState>)>>>;

/// Serves for as long as the result is kept.
pub fn start(config: &Config, sites: SiteList) -> Result<Listeners> {
    let address = config.admin.map_or(SocketAddr::from(([127, 0, 0, 1], DEFAULT_PORT)), |admin| admin.0);
    ensure!(address.ip().is_loopback(), "the admin address {address} is not on loopback");
    let listeners = Listeners::internal()?;
    match listeners.bind(address) {
        Ok(listener) => {
            tracing::info!("admin on http://{}/metrics", listener.address);
            listeners.serve(listener, None, move |request: Request<Incoming>, _: &Arc<Peer>| {
                std::future::ready(Ok(answer(&request, &sites).map(Full::new)))
            });
        }
        Err(fault) if config.admin.is_none() => {
            tracing::warn!("no admin listener: {fault:#}. Choose another address with --admin")
        }
        Err(fault) => return Err(fault),
    }
    Ok(listeners)
}

fn answer<B>(request: &Request<B>, sites: &SiteList) -> Response<Bytes> {
    // A web page can point a name of its own at loopback.
    if !is_loopback(host_name(&String::from_utf8_lossy(value(request.headers(), HOST)))) {
        return refusal(StatusCode::FORBIDDEN, "The admin listener answers only to a loopback host.");
    }
    let mut response = refusal(StatusCode::OK, "");
    match request.uri().path() {
        "/healthz" | "/readyz" => *response.body_mut() = "ok\n".into(),
        "/" | "/metrics" => *response.body_mut() = metrics(&sites.load()).into(),
        _ => return refusal(StatusCode::NOT_FOUND, "There are /metrics, /healthz and /readyz."),
    }
    response
}

type Reading = fn(&SiteState) -> u64;

const METRICS: [(&str, &str, Reading); 8] = [
    ("panels_total", "Pages sent with a panel.", |site| site.outcomes.panels()),
    ("page_views_total", "Page views by people.", SiteState::views),
    ("log_lines_dropped_total", "Access log lines that could not be written.", |site| {
        site.log.dropped_lines()
    }),
    ("live_visits", "Visits held in memory.", |site| site.sessions.count() as u64),
    ("model_visits", "Visits that the model was mined from.", |site| {
        site.advisor().model.provenance.sessions.into()
    }),
    ("model_rules", "Rules in the model.", |site| site.advisor().model.rule_count() as u64),
    ("catalog_listed_pages", "Pages that may be recommended.", |site| {
        site.advisor().catalog.listings().iter().filter(|listing| listing.withheld.is_none()).count() as u64
    }),
    ("catalog_complete", "1 once every page due a first fetch has had it.", |site| {
        (site.advisor().catalog.progress == Progress::Complete).into()
    }),
];

/// In Prometheus' text format.
fn metrics(sites: &[(String, Arc<SiteState>)]) -> String {
    let mut text = String::new();
    for (metric, help, read) in METRICS {
        let kind = if metric.ends_with("_total") { "counter" } else { "gauge" };
        let _ = writeln!(text, "# HELP awars_{metric} {help}\n# TYPE awars_{metric} {kind}");
        for (name, site) in sites {
            let _ = writeln!(text, "awars_{metric}{{site=\"{name}\"}} {}", read(site));
        }
    }
    text.push_str(
        "# HELP awars_no_panel_total HTML responses without a panel.\n# TYPE awars_no_panel_total counter\n",
    );
    for (name, site) in sites {
        for (reason, count) in site.outcomes.reasons() {
            let _ = writeln!(
                text,
                "awars_no_panel_total{{reason=\"{}\",site=\"{name}\"}} {count}",
                <&str>::from(reason)
            );
        }
    }
    text
}
