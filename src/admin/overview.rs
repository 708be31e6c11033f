//! How a site is doing.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use http::StatusCode;
use serde_json::{Value, json};

use super::parameters::Parameters;
use super::{Refused, SiteHandle};
use crate::access_log::date;
use crate::base::clock::{DAY, now, seconds};
use crate::base::sync::lock;
use crate::catalog::Progress;
use crate::visits::effect::Counts;

const DAYS_SHOWN: u32 = 30;

pub fn overview(site: &SiteHandle, _: &Parameters) -> Result<Value, Refused> {
    let SiteHandle { config, published, activity, control, .. } = site;
    let now = now();
    let recommender = published.recommender();
    let effect = lock(&activity.effect).clone();
    let effect = effect
        .of_fleet(&config.data_dir)
        .map_err(|fault| Refused(StatusCode::INTERNAL_SERVER_ERROR, format!("{fault:#}")))?;
    let model = &recommender.model;
    let catalog = &recommender.catalog;

    let mut reasons: Vec<_> = activity.outcomes.reasons().filter(|&(_, count)| count > 0).collect();
    reasons.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let responses = activity.outcomes.panels() + reasons.iter().map(|(_, count)| count).sum::<u64>();
    let reason = |&(reason, count): &(crate::augment::NoPanel, u64)| json!({"reason": <&str>::from(reason), "count": count, "why": reason.to_string(), "remedy": reason.remedy()});
    let rate = |counts: Counts| (counts.offers > 0).then(|| counts.follows as f64 / counts.offers as f64);
    let day = |number: u32| {
        let day = effect.days.get(&number).copied().unwrap_or_default();
        json!({"date": date(number * DAY), "views": day.views, "follows": day.groups[0].follows, "follow_rate": rate(day.groups[0]), "holdout_follow_rate": rate(day.groups[1])})
    };
    let trial = effect.latest().filter(|trial| trial.holdout.fraction() > 0.0).map(|trial| {
        let [pages_per_visit, follow_rate] = trial.compare().map_or([None, None], |both| both.map(Some));
        json!({"share": trial.holdout.fraction(), "visits": trial.visits(), "pages_per_visit": pages_per_visit, "follow_rate": follow_rate})
    });
    let mut unlisted = BTreeMap::new();
    catalog.verdicts().flatten().for_each(|reason| *unlisted.entry(reason).or_insert(0) += 1);
    let mined = config.data_dir.model().metadata().and_then(|file| file.modified()).map(seconds).ok();
    Ok(json!({
        "public_url": catalog.site,
        "panel": {
            "switched_off": published.switch.is_off(), "log_only": config.panel.log_only,
            "responses": responses, "shown": activity.outcomes.panels(), "reasons": reasons.iter().map(reason).collect::<Vec<_>>(),
        },
        "traffic": {
            "views": activity.views(), "live_visits": activity.visits.count(), "follow_rate": rate(effect.shown()),
            "days": ((now / DAY + 1).saturating_sub(DAYS_SHOWN)..=now / DAY).map(day).collect::<Vec<_>>(),
        },
        "holdout": trial,
        "fleet": control.replica.as_ref().map(|replica| json!({"in_step": replica.is_in_step.load(Relaxed), "mines": control.may_mine()})),
        "origin": site.origin.health().collect::<Vec<_>>(),
        "model": mined.filter(|_| model.provenance.sessions > 0).map(|mined| json!({
            "engine": model.engine(), "age_seconds": now.saturating_sub(mined), "visits": model.provenance.sessions,
            "rules": model.rule_count(), "hit_rate": model.blend.as_ref().and_then(|blend| blend.hit_rate),
        })),
        "catalog": {
            "listed": catalog.listed_pages(),
            "to_fetch": if let Progress::Fetching(pages) = catalog.progress { pages } else { 0 },
            "complete": catalog.progress.is_complete(),
            "blocked": if let Progress::Blocked(fault) = &catalog.progress { Some(fault.to_string()) } else { None },
            "not_listed": unlisted.iter().map(|(reason, count)| json!({"why": reason.to_string(), "count": count})).collect::<Vec<_>>(),
        },
    }))
}
