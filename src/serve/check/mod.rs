//! Tries a site as the proxy would, and names what would go wrong.

use std::sync::{Arc, LazyLock};

use http::HeaderMap;
use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY};
use regex::Regex;

use crate::augment::{NoPanel, Switch};
use crate::base::store;
use crate::catalog::robots::{self, Robots};
use crate::catalog::{Answer, FetchError, Fetcher, Scope, Wanted, discover_public_url, read_head};
use crate::config::Config;
use crate::fleet::Connection;
use crate::identity::hosts::is_loopback;
use crate::identity::site_url::SiteUrl;
use crate::message::fields::{has_member, members};
use crate::model::Model;
use crate::proxy::{Endpoint, Origin};

pub struct Finding {
    pub problem: String,
    pub fix: String,
}

fn finding(problem: impl Into<String>, fix: impl Into<String>) -> Finding {
    Finding { problem: problem.into(), fix: fix.into() }
}

/// Without creating it.
pub fn data_directory(config: &Config) -> Option<Finding> {
    let nearest = config.data_dir.ancestors().find(|path| path.exists()).unwrap_or(".".as_ref());
    let cause = tempfile::tempfile_in(nearest).err()?;
    let problem = format!("The data directory {} cannot be written: {cause}.", config.data_dir.display());
    Some(finding(problem, "Give this user write access, or choose another with --data-dir."))
}

pub fn stored_files(config: &Config) -> impl Iterator<Item = Finding> {
    let data_dir = config.data_dir();
    let model = store::load::<Model>(&data_dir.model())
        .err()
        .filter(|_| data_dir.path().is_dir())
        .map(|fault| finding(format!("{fault}."), "Run `awars mine`."));
    let is_off =
        store::load::<Switch>(&data_dir.switch()).ok().flatten().is_some_and(|switch| switch.is_off());
    model
        .into_iter()
        .chain(is_off.then(|| finding("The panel is switched off.", NoPanel::SwitchedOff.remedy())))
}

/// Nothing is found while `serve` is running, since it then has the addresses itself.
pub fn addresses(config: &Config) -> Vec<Finding> {
    let wanted = [
        Some(config.listen_address()),
        config.admin.map(|admin| admin.0),
        config.tls.is_on().then_some(config.tls.listen.0),
    ];
    let bound: Vec<_> =
        wanted.into_iter().flatten().map(|address| (address, std::net::TcpListener::bind(address))).collect();
    let taken = bound.iter().filter_map(|(address, bound)| Some((address, bound.as_ref().err()?)));
    let taken = taken.filter(|(_, cause)| cause.kind() != std::io::ErrorKind::PermissionDenied);
    let is_serving = || config.sites().iter().flatten().any(|site| site.data_dir().lock().is_err());
    let fix = "Stop what is using it, or change `listen`, `admin` or `tls.listen`.";
    taken
        .filter(|_| !is_serving())
        .map(|(address, cause)| finding(format!("awars cannot listen on {address}: {cause}."), fix))
        .collect()
}

pub fn redis(config: &Config) -> Option<Finding> {
    let space = config.fleet()?;
    // Changes nothing, but needs the right to write and a server of version 6.2.
    let write = |mut connection: Connection| {
        connection.command("ZADD", "switch").arg(("XX", "GT", 0, "panel")).exec(&mut connection.redis)
    };
    let cause = space.connect().and_then(write).err()?;
    Some(finding(
        format!("Redis at {:?} does not work: {cause}.", space.server),
        "Check its address and password. It must be Redis 6.2 or later, or Valkey, and not a cluster.",
    ))
}

pub async fn server(config: &Config, endpoint: &Endpoint) -> anyhow::Result<Vec<Finding>> {
    let origin =
        Arc::new(Origin::new(std::slice::from_ref(endpoint), config.origin_ca.as_deref(), config.limits)?);
    let mut fetcher = Fetcher::new(origin, config.host_override());
    Ok(try_site(config, endpoint, &mut fetcher).await.unwrap_or_else(|fault| {
        let fault = fault.to_string();
        let fix = if fault.contains("CaUsedAsEndEntity") { "Make its certificate anew with `-addext basicConstraints=critical,CA:FALSE`, and set origin_ca to it." } else if fault.contains("certificate") {
            "Use the name on the origin's certificate, or set origin_ca to the authority that issued it."
        } else {
            "Start the site, and check the scheme, host and port in `origin`."
        };
        vec![finding(format!("The origin {endpoint} does not work: {fault}."), fix)]
    }))
}

async fn try_site(
    config: &Config,
    endpoint: &Endpoint,
    fetcher: &mut Fetcher,
) -> Result<Vec<Finding>, FetchError> {
    let learned = match &config.public_url {
        Some(site) => site.clone(),
        None => discover_public_url(fetcher).await?,
    };
    let site = config.visitors_address(&learned);
    let scope = Scope { site: site.clone(), hosts: config.host_names(), origin: endpoint.url.clone() };
    let front = site.front_page();
    let set_address = format!(
        "Tell the application that its address is {site}, or set public_url to the address that visitors use."
    );
    let mut findings = Vec::new();
    if config.public_url.is_none()
        && is_loopback(site.host())
        && site.port() != config.listen_address().port()
    {
        let problem = format!(
            "The site takes its address to be {site}, which bypasses the proxy on {}.",
            config.listen_address()
        );
        findings.push(finding(
            problem,
            "Change the application's address, or set public_url to it if another proxy is there.",
        ));
    }
    match fetcher.follow(&scope, front.clone(), Wanted::Html).await? {
        Answer::Found { headers, body: Some(body) } => {
            let (own, page) = (endpoint.url.authority(), String::from_utf8_lossy(&body));
let alias = is_loopback(endpoint.url.host()).then(|| format!(r"|(localhost|127\.0\.0\.1):{}", endpoint.url.port()));
let names_origin = Regex::new(&format!(r#"(?i)(href|src|action)=["']?(https?:)?//({}{})[/"'\s>?#]"#, regex::escape(own), alias.unwrap_or_default()));
            if own != site.authority() && names_origin.is_ok_and(|link| link.is_match(&page)) {
                findings.push(finding(format!("The front page links to {own}, which bypasses the proxy."), set_address));
            }
            findings.extend(front_page(config, &site, &headers, &body));
        }
        Answer::Found { .. } => findings.push(finding("The front page is not HTML.", "If the site lives under a sub-path, add that path to `origin`.")),
        Answer::Redirect(Some(target)) if scope.redirect_target(&target).is_none() => {
            findings.push(finding(format!("The front page redirects to {target}, which bypasses the proxy."), set_address));
        }
        Answer::Redirect(_) => {
            findings.push(finding("The front page redirects in a loop.", format!("{set_address} If it insists on HTTPS, have it honour X-Forwarded-Proto.")));
        }
        Answer::Refused(status) => findings.push(finding(
            format!("The front page answers {status} when asked for as {site}."),
            "Set public_url to the site's own host name and sub-path. Only pages that are open to everyone are recommended.",
        )),
    }
    match robots::fetch(fetcher, &scope).await {
        Ok(text) if !Robots::new(&text).allows(&front) => {
            findings.push(finding(
                "robots.txt bans the site, so no page can be recommended.",
                "Add a group with `User-agent: awars` and `Allow: /`.",
            ));
        }
        Err(fault) => findings.push(finding(
            format!("robots.txt cannot be read, so no page can be recommended: {fault}."),
            "Have it answer 200 or 404.",
        )),
        Ok(_) => {}
    }
    Ok(findings)
}

fn front_page(
    config: &Config,
    site: &SiteUrl,
    headers: &HeaderMap,
    body: &[u8],
) -> impl Iterator<Item = Finding> {
    let (directives, in_meta) = read_head(body, headers);
    let mut policies = members(headers, CONTENT_SECURITY_POLICY).chain(in_meta.iter().map(String::as_str));
    let findings = [
        (has_member(headers, CACHE_CONTROL, "no-transform") && !config.ignore_no_transform).then(|| {
            finding(
                "Pages say `Cache-Control: no-transform`, so they get no panel.",
                "Remove that, or set ignore_no_transform = true.",
            )
        }),
        directives
            .no_list
            .then(|| {
                finding(
                    "The front page opts out of awars.",
                    "If every page does, remove the X-Awars header or the awars meta tag.",
                )
            })
            .filter(|_| directives.no_panel),
        directives.noindex.then(|| {
            finding(
                "The front page says noindex. Such pages get no panel and are never recommended.",
                "Remove noindex from X-Robots-Tag and the robots meta tag.",
            )
        }),
        policies.any(|policy| !allows_own_styles(policy, site)).then(|| {
            finding(
                "The Content-Security-Policy blocks the panel's stylesheet, so the panel is a bare list.",
                "Add 'self' to style-src.",
            )
        }),
    ];
    findings.into_iter().flatten()
}

/// The first of these directives that a policy has is the one that counts (CSP 3, section 6.8.3).
fn allows_own_styles(policy: &str, site: &SiteUrl) -> bool {
    static HOST: LazyLock<Regex> =
        LazyLock::new(|| r"^(?:https?://)?([^/]+)/?$".parse().expect("a valid pattern"));
    let policy = policy.to_ascii_lowercase();
    let sources = |name| {
        policy
            .split(';')
            .map(str::split_whitespace)
            .find_map(|mut words| (words.next() == Some(name)).then_some(words))
    };
    let is_site = |host: &str| {
        host == site.authority()
            || host.strip_prefix('*').is_some_and(|domain| site.authority().ends_with(domain))
    };
    let allows = |source: &str| {
        matches!(source, "'self'" | "http:")
            || source == "https:" && site.is_https()
            || HOST.captures(source).is_some_and(|found| is_site(&found[1]))
    };
    ["style-src-elem", "style-src", "default-src"]
        .into_iter()
        .find_map(sources)
        .is_none_or(|mut sources| sources.any(allows))
}
