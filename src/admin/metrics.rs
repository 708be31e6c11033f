//! Counters in Prometheus' text format. The only labels are the site and a fixed set of reasons.

use std::fmt::Write;
use std::sync::atomic::Ordering::Relaxed;

use super::SiteHandle;
use crate::base::sync::lock;
use crate::fleet::Replica;

type Reading = fn(&SiteHandle) -> u64;

const METRICS: [(&str, &str, Reading); 17] = [
    ("redis_in_step", "1 if the last exchange with the other replicas worked.", |site| {
        of_replica(site, |replica| replica.is_in_step.load(Relaxed).into())
    }),
    ("redis_lease_held", "1 on the replica that mines and keeps the catalog.", |site| {
        of_replica(site, |replica| replica.lease.is_held().into())
    }),
    ("redis_lookups_missed_total", "Visits that Redis did not give in time.", |site| {
        of_replica(site, |replica| replica.visits.missed())
    }),
    ("redis_views_received_total", "Page views from other replicas.", |site| {
        of_replica(site, |replica| replica.outbox.received())
    }),
    ("redis_views_dropped_total", "Page views that never reached Redis.", |site| {
        of_replica(site, |replica| replica.outbox.dropped())
    }),
    ("panels_total", "Pages sent with a panel.", |site| site.activity.outcomes.panels()),
    ("page_views_total", "Page views by people.", |site| site.activity.views()),
    ("followed_links_total", "Panels after which the next page was one of the links.", |site| {
        lock(&site.activity.effect).shown().follows
    }),
    ("origin_failures_total", "Failures of the origin since the last reload.", |site| {
        site.origin.health().map(|server| server.failures).sum()
    }),
    ("log_lines_dropped_total", "Access log lines that could not be written.", |site| {
        site.activity.log.dropped_lines()
    }),
    ("live_visits", "Visits held in memory.", |site| site.activity.visits.count() as u64),
    ("model_visits", "Visits that the model was mined from.", |site| {
        site.published.recommender().model.provenance.sessions.into()
    }),
    ("model_rules", "Rules in the model.", |site| site.published.recommender().model.rule_count() as u64),
    ("mining_failures_total", "Automatic mining runs that failed.", |site| {
        lock(&site.control.mining_health).failures
    }),
    ("mining_damaged_files", "Logs and imports that the last mining run set aside.", |site| {
        lock(&site.control.mining_health).damaged.len() as u64
    }),
    ("catalog_listed_pages", "Pages that may be recommended.", |site| {
        site.published.recommender().catalog.listed_pages() as u64
    }),
    ("catalog_complete", "1 once every page due a first fetch has had it.", |site| {
        site.published.recommender().catalog.progress.is_complete().into()
    }),
];

fn of_replica(site: &SiteHandle, read: fn(&Replica) -> u64) -> u64 {
    site.control.replica.as_deref().map_or(0, read)
}

pub fn text(sites: &[SiteHandle]) -> String {
    let mut text = String::new();
    let has_fleet = sites.iter().any(|site| site.control.replica.is_some());
    for (metric, help, read) in
        METRICS.iter().filter(|(metric, ..)| has_fleet || !metric.starts_with("redis"))
    {
        let kind = if metric.ends_with("_total") { "counter" } else { "gauge" };
        let _ = writeln!(text, "# HELP awars_{metric} {help}\n# TYPE awars_{metric} {kind}");
        text.extend(
            sites.iter().map(|site| format!("awars_{metric}{{site={:?}}} {}\n", site.name(), read(site))),
        );
    }
    text.push_str(
        "# HELP awars_no_panel_total HTML responses without a panel.\n# TYPE awars_no_panel_total counter\n",
    );
    for site in sites {
        let sample = |(reason, count)| {
            format!(
                "awars_no_panel_total{{reason={:?},site={:?}}} {count}\n",
                <&str>::from(reason),
                site.name()
            )
        };
        text.extend(site.activity.outcomes.reasons().map(sample));
    }
    text
}
