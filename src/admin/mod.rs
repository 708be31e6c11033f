//! The admin listener: the dashboard, the JSON API behind it, metrics and health checks.

mod actions;
mod control;
mod guard;
mod metrics;
mod overview;
mod pages;
mod parameters;
mod rules;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Result, ensure};
use arc_swap::ArcSwap;
use bytes::Bytes;
use http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body_util::Full;
use hyper::body::Incoming;
use minijinja::{Environment, context};
use serde_json::{Value, json};

use crate::augment::{Activity, Published, Settings};
use crate::config::{ConfigFile, SiteConfig};
use crate::proxy::{Listeners, Origin, Peer, refusal};
use actions::Action;
pub use control::Control;
use parameters::Parameters;

const DEFAULT_PORT: u16 = 8081;
const POLICY: &str = "default-src 'none'; style-src 'unsafe-inline'; img-src 'self' data:; form-action 'self'; frame-ancestors 'none'";

type ScreenData = fn(&SiteHandle, &Parameters) -> Result<Value, Refused>;
/// Each is a dashboard page at `/NAME` and the same data at `/api/NAME`.
const SCREENS: [(&str, ScreenData, &str); 5] = [
    ("overview", overview::overview, include_str!("templates/overview.html")),
    ("pages", pages::list, include_str!("templates/pages.html")),
    ("page", pages::one, include_str!("templates/page.html")),
    ("recommend", pages::recommend, include_str!("templates/recommend.html")),
    ("rules", rules::list, include_str!("templates/rules.html")),
];

struct Refused(StatusCode, String);

/// What the admin listener is told of one site.
pub struct SiteHandle {
    pub config: Arc<SiteConfig>,
    pub settings: Arc<Settings>,
    pub origin: Arc<Origin>,
    pub published: Arc<Published>,
    pub activity: Arc<Activity>,
    pub control: Arc<Control>,
}

/// What the admin listener is told of the running proxy.
#[derive(Default)]
pub struct ProxyHandle {
    pub sites: ArcSwap<Vec<SiteHandle>>,
    /// Requests are accepted, and the proxy is not shutting down.
    pub is_ready: AtomicBool,
}

struct Admin {
    proxy: Arc<ProxyHandle>,
    token: Option<String>,
    templates: Environment<'static>,
}

/// Serves for as long as the result is kept.
pub fn start(config: &ConfigFile, proxy: Arc<ProxyHandle>) -> Result<Listeners> {
    let address = address(config)?;
    let mut templates = Environment::new();
    templates.add_template("layout.html", include_str!("templates/layout.html"))?;
    templates.add_template("parts.html", include_str!("templates/parts.html"))?;
    for (name, _, source) in SCREENS {
        templates.add_template_owned(format!("{name}.html"), source)?;
    }
    let admin = Admin { proxy, token: config.admin_token.clone(), templates };
    let listeners = Listeners::internal()?;
    match listeners.bind(address) {
        Ok(listener) => {
            tracing::info!("admin on http://{}/", listener.address);
            listeners.serve(listener, None, move |request: Request<Incoming>, _: &Arc<Peer>| {
                std::future::ready(Ok(admin.answer(&request).map(Full::new)))
            });
        }
        Err(fault) if config.admin.is_none() => {
            tracing::warn!("no admin listener: {fault:#}. Choose another address with --admin")
        }
        Err(fault) => return Err(fault),
    }
    Ok(listeners)
}

/// Where to listen, if that is safe.
pub fn address(config: &ConfigFile) -> Result<SocketAddr> {
    let address = config.admin.map_or(SocketAddr::from(([127, 0, 0, 1], DEFAULT_PORT)), |admin| admin.0);
    ensure!(
        config.admin_token.as_ref().is_none_or(|token| token.len() >= 16),
        "admin_token must have at least 16 characters"
    );
    ensure!(
        address.ip().is_loopback() || config.admin_token.is_some(),
        "the admin address {address} is not on loopback, so it needs admin_token or AWARS_ADMIN_TOKEN"
    );
    Ok(address)
}

fn respond(media_type: &'static str, body: String) -> Response<Bytes> {
    let mut response = Response::new(body.into());
    let fields = [
        (CONTENT_TYPE, media_type),
        (CACHE_CONTROL, "no-store"),
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "same-origin"),
    ];
    response.headers_mut().extend(fields.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

impl Admin {
    fn answer<B>(&self, request: &Request<B>) -> Response<Bytes> {
        let path = request.uri().path();
        match path {
            "/readyz" if !self.proxy.is_ready.load(Relaxed) => {
                return refusal(StatusCode::SERVICE_UNAVAILABLE, "awars is starting or stopping.");
            }
            "/healthz" | "/readyz" => return respond("text/plain", "ok\n".into()),
            _ => {}
        }
        guard::refusal(request, self.token.as_deref()).unwrap_or_else(|| {
            self.route(request.method(), path, &Parameters::of(request.uri())).unwrap_or_else(
                |Refused(status, why)| {
                    let mut response = if path.starts_with("/api/") {
                        respond("application/json", json!({"error": why}).to_string())
                    } else {
                        refusal(status, &why)
                    };
                    *response.status_mut() = status;
                    response
                },
            )
        })
    }

    fn route(
        &self,
        method: &Method,
        path: &str,
        parameters: &Parameters,
    ) -> Result<Response<Bytes>, Refused> {
        let sites = self.proxy.sites.load();
        let missing = |what: &str| Refused(StatusCode::NOT_FOUND, format!("There is no such {what}."));
        let site = sites
            .iter()
            .find(|site| parameters.get("site").is_none_or(|name| name == site.name()))
            .ok_or_else(|| missing("site"))?;
        let (is_api, name) =
            path.strip_prefix("/api/").map_or((false, path.trim_start_matches('/')), |name| (true, name));
        if method == Method::POST {
            let action: Action = name.parse().map_err(|_| missing("action"))?;
            let page = action.perform(site, parameters)?;
            return Ok(if is_api {
                respond("application/json", json!({"done": action.message()}).to_string())
            } else {
                action.redirect(site, page)
            });
        }
        let name = match name {
            "metrics" => {
                return Ok(respond("text/plain; version=0.0.4; charset=utf-8", metrics::text(&sites)));
            }
            "lattice.svg" => return Ok(respond("image/svg+xml", rules::lattice(site, parameters)?)),
            "" => "overview",
            name => name,
        };
        let (_, view, _) =
            SCREENS.iter().find(|(known, ..)| *known == name).ok_or_else(|| missing("page"))?;
        let data = view(site, parameters)?;
        if is_api {
            return Ok(respond("application/json", data.to_string()));
        }
        let names: Vec<&str> = sites.iter().map(SiteHandle::name).collect();
        let done = parameters.get("done").and_then(|action| action.parse().ok()).map(Action::message);
        let context = context! { data, view => name, site => site.name(), sites => names, done };
        let page = self
            .templates
            .get_template(&format!("{name}.html"))
            .and_then(|template| template.render(context));
        page.map(|page| respond("text/html; charset=utf-8", page))
            .map_err(|fault| Refused(StatusCode::INTERNAL_SERVER_ERROR, fault.to_string()))
    }
}

impl SiteHandle {
    fn name(&self) -> &str {
        self.config.name()
    }
}
