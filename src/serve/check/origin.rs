//! Asks one origin server for its front page and robots.txt, as the catalog would.

use std::sync::{Arc, LazyLock};

use http::header::CONTENT_SECURITY_POLICY;
use http::{HeaderMap, StatusCode};
use regex::bytes::Regex;

use super::Problem;
use crate::augment::{NoPanel, PageRequest, Published, ResponseHead, Snapshot, decide};
use crate::catalog::robots::{self, Robots};
use crate::catalog::{Answer, FetchError, Fetcher, Scope, Wanted, discover_public_url, read_head};
use crate::identity::hosts::is_loopback;
use crate::message::fields::members;
use crate::panel::{ContentPolicy, PageOrigin};
use crate::proxy::Origin;
use crate::serve::SitePlan;

pub async fn problems(plan: &SitePlan, server: Origin) -> Vec<Problem> {
    let endpoint = server.primary().clone();
    let mut fetcher = Fetcher::new(Arc::new(server), plan.config.host_override());
    try_site(plan, &mut fetcher).await.unwrap_or_else(|cause| vec![Problem::Origin { endpoint, cause }])
}

async fn try_site(plan: &SitePlan, fetcher: &mut Fetcher) -> Result<Vec<Problem>, FetchError> {
    let config = &plan.config;
    let learned = match &config.public_url {
        Some(site) => site.clone(),
        None => discover_public_url(fetcher).await?,
    };
    let site = config.visitors_address(&learned);
    let scope = Scope {
        site: site.clone(),
        hosts: config.hosts.clone(),
        origin: fetcher.origin.primary().url.clone(),
    };
    let mut problems = Vec::new();
    if config.public_url.is_none() && is_loopback(site.host()) && site.port() != config.listen.port() {
        problems.push(Problem::AddressBypassesProxy { site: site.clone(), proxy: config.listen });
    }
    match fetcher.follow(&scope, site.front_page(), Wanted::Html, None).await? {
        Answer::Found { headers, body: Some(body) } => {
            problems.extend(front_page(plan, &scope, &headers, &body))
        }
        Answer::Found { .. } | Answer::Unchanged(_) => problems.push(Problem::NotHtml),
        Answer::Redirect(Some(target)) if scope.redirect_target(&target).is_none() => {
            problems.push(Problem::RedirectBypassesProxy { site, target });
        }
        Answer::Redirect(_) => problems.push(Problem::RedirectLoop { site }),
        Answer::Refused(status) => problems.push(Problem::Refused { site, status }),
    }
    match robots::fetch(fetcher, &scope).await {
        Ok(text) if Robots::new(&text).allows(&scope.site.front_page()) => {}
        Ok(_) => problems.push(Problem::RobotsBan),
        Err(fault) => problems.push(Problem::RobotsUnreadable(fault)),
    }
    Ok(problems)
}

fn front_page(plan: &SitePlan, scope: &Scope, headers: &HeaderMap, body: &[u8]) -> Vec<Problem> {
    let (directives, meta_policies) = read_head(body, headers);
    let request = PageRequest::ordinary(&scope.site.front_page(), &plan.settings);
    let head = ResponseHead { status: StatusCode::OK, headers, directives };
    let decision = decide(&request, &head, &Snapshot::new(&plan.settings, &Published::default(), &request));
    let has_no_panel_for = |reason| decision.as_ref().is_err_and(|reasons| reasons.contains(reason));

    let mut problems = Vec::new();
    if links_to_origin(scope, body) {
        problems.push(Problem::LinkBypassesProxy { site: scope.site.clone(), origin: scope.origin.clone() });
    }
    if has_no_panel_for(NoPanel::NoTransform) {
        problems.push(Problem::NoTransform);
    }
    // Keeping only the panel off the front page is a common and harmless choice.
    if has_no_panel_for(NoPanel::OptedOut) && directives.no_list {
        problems.push(Problem::OptedOut);
    }
    if has_no_panel_for(NoPanel::Noindex) {
        problems.push(Problem::Noindex);
    }
    for reason in
        [NoPanel::Attachment, NoPanel::Signed].into_iter().filter(|&reason| has_no_panel_for(reason))
    {
        problems.push(Problem::NoPanel(reason));
    }
    let mut policies =
        members(headers, CONTENT_SECURITY_POLICY).chain(meta_policies.iter().map(String::as_str));
    let origin = PageOrigin { authority: scope.site.authority(), is_https: scope.site.is_https() };
    if policies.any(|policy| !ContentPolicy::new(policy).allows_stylesheet(origin)) {
        problems.push(Problem::StylesheetBlocked);
    }
    problems
}

/// Whether a link, picture or form names the origin server where visitors know the site by another address.
fn links_to_origin(scope: &Scope, page: &[u8]) -> bool {
    static ABSOLUTE_ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
        r#"(?i-u)(?:href|src|action)=["']?((?:https?:)?//[^/"'\s>?#]+)"#.parse().expect("a valid pattern")
    });
    let names_origin = |address: &[u8]| {
        let url = scope.origin.url().join(&String::from_utf8_lossy(address));
        url.is_ok_and(|url| scope.origin.is_server_of(&url, None))
    };
    scope.origin.authority() != scope.site.authority()
        && ABSOLUTE_ADDRESS.captures_iter(page).any(|found| names_origin(&found[1]))
}
