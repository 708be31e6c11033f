//! Makes a catalog from a survey.

use foldhash::{HashMap, HashSet};

use super::reach::{Reach, findable_links, index_twin};
use super::survey::{Content, Survey, SurveyedPage};
use super::verdicts::{Verdict, destination, judge_all, public_pages};
use super::{Catalog, Listing, ListingId, NotListed, Outside, PageStatus, Policy, Progress, titles};
use crate::base::clock::Seconds;
use crate::identity::page::{Page, PageKey};

/// Parameters by which wikis and blogs show a page in another way, with no other sign of it.
const VIEW_SWITCHES: [&str; 6] =
    ["redirect=no", "useskin=", "uselang=", "printable=", "replytocom=", "mobileaction="];

/// `reach` has an item for each of the survey's pages.
pub(super) fn build(
    survey: &Survey,
    reach: &[Reach],
    policy: &Policy,
    progress: Progress,
    now: Seconds,
) -> Catalog {
    let verdicts = judge_all(survey, reach, policy, now);
    let mut statuses = statuses(survey, &verdicts);
    add_pages_with_few_readers(&mut statuses, survey, reach);
    let outline = |(&key, entry): (&PageKey, &SurveyedPage)| Some((key, entry.content()?.outline()));
    Catalog {
        site: survey.site.clone(),
        progress,
        door: survey.door.clone(),
        hosts: survey.hosts.clone(),
        turned_away: turned_away(survey, &verdicts),
        denied_pages: survey
            .sightings
            .denied_pages()
            .filter(|page| survey.pages.get(page).is_some_and(SurveyedPage::is_accepted))
            .count(),
        statuses,
        outlines: survey.pages.iter().filter_map(outline).collect(),
        listings: listings(survey, &verdicts, policy, now),
    }
}

fn listings(survey: &Survey, verdicts: &[Verdict], policy: &Policy, now: Seconds) -> Vec<Listing> {
    let contents: Vec<&Content> = public_pages(survey, verdicts).map(|(.., content)| content).collect();
    let listing = |((index, page, content), text): ((usize, &Page, &Content), String)| {
        let entry = &survey.pages[index];
        let key = page.key();
        let sighting = survey.sightings.get(key).copied().unwrap_or_default();
        let outside = survey.door.judge(entry.at_door, sighting.is_seen_open(now), now);
        let withheld_at_door = match outside {
            Outside::Closed => Some(NotListed::ClosedToOutsiders),
            Outside::Unknown if survey.door.has_server(now) => Some(NotListed::NotSeenFromOutside),
            Outside::Unknown | Outside::Open => None,
        };
        Listing {
            page: page.clone(),
            key,
            first_seen: entry.first_seen,
            has_login_box: content.password_forms.is_some(),
            withheld: withheld(page, content, &text, policy).or(withheld_at_door),
            text,
            description: content.description.clone(),
            image: content.image.clone(),
            language: content.language.clone(),
            directives: content.directives,
            outside,
            wants_evidence: outside == Outside::Closed || sighting.wants_evidence(now),
        }
    };
    public_pages(survey, verdicts).zip(titles::link_texts(&contents)).map(listing).collect()
}

/// Gives a status to the linked pages that someone has opened, and that the survey has no entry for yet.
fn add_pages_with_few_readers(statuses: &mut HashMap<PageKey, PageStatus>, survey: &Survey, reach: &[Reach]) {
    let opened: HashSet<PageKey> =
        survey.sightings.opened_pages().filter(|page| !statuses.contains_key(page)).collect();
    if !opened.is_empty() {
        let linked = findable_links(survey, reach).filter(|link| opened.contains(link));
        statuses.extend(linked.map(|page| (page, PageStatus::Not(NotListed::TooFewReaders))));
    }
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
        Verdict::Not(reason) => {
            entry.finding.is_some() || matches!(reason, NotListed::Disallowed | NotListed::LooksLikeAction)
        }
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
