//! Makes a catalog from a survey.

use foldhash::HashMap;

use super::reach::{Reach, index_twin};
use super::survey::{Content, Survey};
use super::verdicts::{Verdict, destination, judge_all, public_pages};
use super::{Catalog, Listing, ListingId, NotListed, PageStatus, Policy, Progress, titles};
use crate::identity::page::{Page, PageKey};

/// Parameters by which wikis and blogs show a page in another way, with no other sign of it.
const VIEW_SWITCHES: [&str; 6] =
    ["redirect=no", "useskin=", "uselang=", "printable=", "replytocom=", "mobileaction="];

/// `reach` has an item for each of the survey's pages.
pub(super) fn build(survey: &Survey, reach: &[Reach], policy: &Policy, progress: Progress) -> Catalog {
    let verdicts = judge_all(survey, reach);
    let listings = listings(survey, &verdicts, policy);
    Catalog {
        site: survey.site.clone(),
        progress,
        turned_away: turned_away(survey, &verdicts),
        statuses: statuses(survey, &verdicts),
        listings,
    }
}

fn listings(survey: &Survey, verdicts: &[Verdict], policy: &Policy) -> Vec<Listing> {
    let contents: Vec<&Content> = public_pages(survey, verdicts).map(|(.., content)| content).collect();
    let listing = |((index, page, content), text): ((usize, &Page, &Content), String)| Listing {
        page: page.clone(),
        key: page.key(),
        first_seen: survey.pages[index].first_seen,
        has_login_box: content.password_forms.is_some(),
        withheld: withheld(page, content, &text, policy),
        text,
        description: content.description.clone(),
        image: content.image.clone(),
        language: content.language.clone(),
    };
    public_pages(survey, verdicts).zip(titles::link_texts(&contents)).map(listing).collect()
}

fn statuses(survey: &Survey, verdicts: &[Verdict]) -> HashMap<PageKey, PageStatus> {
    let numbered = || public_pages(survey, verdicts).zip((0..).map(ListingId::at));
    let listing_at: HashMap<usize, ListingId> = numbered().map(|((index, ..), id)| (index, id)).collect();
    let status = |index: usize| match (verdicts[index], destination(verdicts, index)) {
        (Verdict::Not(reason), _) => PageStatus::Not(reason),
        (Verdict::RedirectsTo(_), Some(end)) => PageStatus::MovedTo(listing_at[&end]),
        (Verdict::RedirectsTo(_), None) => PageStatus::Not(NotListed::Redirects),
        (_, Some(end)) => PageStatus::Public(listing_at[&end]),
        (_, None) => PageStatus::Not(NotListed::Pending),
    };
    let mut statuses: HashMap<PageKey, PageStatus> =
        survey.pages.keys().copied().zip((0..).map(status)).collect();
    let was_fetched = |page: PageKey| survey.pages.get(&page).is_some_and(|entry| entry.finding.is_some());
    for ((_, page, _), id) in numbered() {
        if let Some(twin) = index_twin(page).map(|twin| twin.key())
            && !was_fetched(twin)
        {
            statuses.insert(twin, PageStatus::Public(id));
        }
    }
    statuses
}

fn turned_away(survey: &Survey, verdicts: &[Verdict]) -> Vec<Page> {
    let pages = survey.pages.values().zip(verdicts).filter(|(entry, verdict)| match verdict {
        Verdict::Not(reason) => entry.finding.is_some() || *reason == NotListed::Disallowed,
        _ => false,
    });
    pages.map(|(entry, _)| entry.page.clone()).collect()
}

/// Why a public page is not linked to.
fn withheld(page: &Page, content: &Content, text: &str, policy: &Policy) -> Option<NotListed> {
    let switches_view = |parameter: &str| VIEW_SWITCHES.iter().any(|switch| parameter.starts_with(switch));
    if content.directives.no_list {
        Some(NotListed::OptedOut)
    } else if policy.excludes(page) {
        Some(NotListed::Excluded)
    } else if page.parameters().any(switches_view) {
        Some(NotListed::View)
    } else if text.is_empty() {
        Some(NotListed::Untitled)
    } else {
        None
    }
}
