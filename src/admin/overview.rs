//! How a site is doing.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use http::StatusCode;
use serde_json::{Value, json};

use super::parameters::Parameters;
use super::{Refused, SiteHandle};
use crate::access_log::date;
use crate::augment::NoPanel;
use crate::base::clock::{DAY, now, seconds};
use crate::base::sync::lock;
use crate::catalog::{Catalog, NotListed, Progress};
use crate::model::Model;
use crate::visits::effect::{Counts, Effect};

const DAYS_SHOWN: u32 = 30;

pub fn overview(site: &SiteHandle, _: &Parameters) -> Result<Value, Refused> {
    let recommender = site.published.recommender();
    let effect = lock(&site.activity.effect).clone();
    let effect = effect
        .of_fleet(&site.config.data_dir)
        .map_err(|fault| Refused(StatusCode::INTERNAL_SERVER_ERROR, format!("{fault:#}")))?;
    Ok(json!({
        "public_url": recommender.catalog.site,
        "warnings": warnings(site, &recommender.catalog),
        "panel": panel(site),
        "traffic": traffic(site, &effect),
        "holdout": holdout(&effect),
        "fleet": fleet(site),
        "origin": site.origin.health().collect::<Vec<_>>(),
        "model": model(site, &recommender.model),
        "catalog": catalog(&recommender.catalog),
    }))
}

fn warnings(site: &SiteHandle, catalog: &Catalog) -> Vec<String> {
    let holdups = catalog.holdups(site.config.public_url.is_some(), now());
    let mut warnings: Vec<String> =
        holdups.iter().map(|holdup| format!("{holdup} {}", holdup.remedy())).collect();
    let mining = lock(&site.control.mining_health);
    warnings.extend(
        mining.fault.iter().map(|fault| format!("Mining failed, and the current model stays: {fault}.")),
    );
    warnings.extend(mining.damaged.iter().map(|complaint| format!("Mining sets a file aside: {complaint}.")));
    warnings
}

fn panel(site: &SiteHandle) -> Value {
    let outcomes = &site.activity.outcomes;
    let mut reasons: Vec<_> = outcomes.reasons().filter(|&(_, count)| count > 0).collect();
    reasons.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let describe = |&(reason, count): &(NoPanel, u64)| json!({"reason": <&str>::from(reason), "count": count, "why": reason.to_string(), "remedy": reason.remedy()});
    json!({
        "switched_off": site.published.switch.is_off(),
        "log_only": site.config.panel.log_only,
        "responses": outcomes.panels() + reasons.iter().map(|(_, count)| count).sum::<u64>(),
        "shown": outcomes.panels(),
        "reasons": reasons.iter().map(describe).collect::<Vec<_>>(),
    })
}

fn traffic(site: &SiteHandle, effect: &Effect) -> Value {
    let rate = |counts: Counts| (counts.offers > 0).then(|| counts.follows as f64 / counts.offers as f64);
    let day = |number: u32| {
        let day = effect.days.get(&number).copied().unwrap_or_default();
        let [with_panel, held_out] = day.groups;
        json!({
            "date": date(number * DAY),
            "views": day.views,
            "follows": with_panel.follows,
            "follow_rate": rate(with_panel),
            "holdout_follow_rate": rate(held_out),
        })
    };
    let today = now() / DAY;
    json!({
        "views": site.activity.views(),
        "live_visits": site.activity.visits.count(),
        "follow_rate": rate(effect.shown()),
        "days": ((today + 1).saturating_sub(DAYS_SHOWN)..=today).map(day).collect::<Vec<_>>(),
    })
}

fn holdout(effect: &Effect) -> Option<Value> {
    let trial = effect.latest().filter(|trial| trial.holdout.fraction() > 0.0)?;
    let [pages_per_visit, follow_rate] = trial.compare().map_or([None, None], |both| both.map(Some));
    Some(json!({
        "share": trial.holdout.fraction(),
        "visits": trial.visits(),
        "pages_per_visit": pages_per_visit,
        "follow_rate": follow_rate,
    }))
}

fn fleet(site: &SiteHandle) -> Option<Value> {
    let replica = site.control.replica.as_ref()?;
    Some(json!({"in_step": replica.is_in_step.load(Relaxed), "mines": site.control.may_mine()}))
}

fn model(site: &SiteHandle, model: &Model) -> Option<Value> {
    let mined = site.config.data_dir.model().metadata().and_then(|file| file.modified()).ok()?;
    (model.provenance.sessions > 0).then(|| {
        json!({
            "engine": model.engine(),
            "age_seconds": now().saturating_sub(seconds(mined)),
            "visits": model.provenance.sessions,
            "rules": model.rule_count(),
            "hit_rate": model.blend.as_ref().and_then(|blend| blend.hit_rate),
        })
    })
}

fn catalog(catalog: &Catalog) -> Value {
    let mut unlisted = BTreeMap::new();
    for reason in catalog.verdicts().flatten() {
        *unlisted.entry(reason).or_insert(0) += 1;
    }
    let describe = |(reason, count): (NotListed, u32)| json!({"why": reason.to_string(), "count": count});
    json!({
        "listed": catalog.listed_pages(),
        "to_fetch": if let Progress::Fetching(pages) = catalog.progress { pages } else { 0 },
        "complete": catalog.progress.is_complete(),
        "blocked": if let Progress::Blocked(fault) = &catalog.progress { Some(fault.to_string()) } else { None },
        "not_listed": unlisted.into_iter().map(describe).collect::<Vec<_>>(),
    })
}
