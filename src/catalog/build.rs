//! Makes a catalog from a survey.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::kinds::{self, Classed, Subject};
use super::reach::{Reach, findable_links, index_twin};
use super::survey::{Content, Survey, SurveyedPage};
use super::templates::{Template, Templates};
use super::verdicts::{Verdict, destination, judge_all, public_pages};
use super::{
    Catalog, Listing, ListingId, NotListed, Outside, PageStatus, Policy, Progress, SiteLinks, titles,
};
use crate::base::clock::{DAY, Seconds};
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
    let (verdicts, editions) = judge_all(survey, reach, policy, now);
    let mut statuses = statuses(survey, &verdicts);
    add_pages_with_few_readers(&mut statuses, survey, reach);
    let find = |target: PageKey| statuses.get(&target)?.listing();
    let subject = |(index, page, content)| Subject { page, content, edition: &editions[&index] };
    let subjects: Vec<Subject> = public_pages(survey, &verdicts).map(subject).collect();
    let classes = kinds::classify(&subjects, |target| Some(find(target)?.index()));
    let (templates, own_templates) = Templates::learn(&subjects);
    let listings = listings(survey, &subjects, &classes, &own_templates, policy, now);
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
        links: SiteLinks::new(&listings, &classes, find),
        listings,
        templates,
        statuses,
        outlines: survey.pages.iter().filter_map(outline).collect(),
    }
}

fn listings(
    survey: &Survey,
    subjects: &[Subject],
    classes: &[Classed],
    templates: &[Arc<Template>],
    policy: &Policy,
    now: Seconds,
) -> Vec<Listing> {
    let site_image = site_image(subjects);
    let listing = |(index, text): (usize, String)| {
        let Subject { page, content, edition } = subjects[index];
        let class = &classes[index];
        let key = page.key();
        let entry = &survey.pages[&key];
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
            is_addition: entry.is_addition,
            has_login_box: content.password_forms.is_some(),
            withheld: withheld(page, content, &text, policy).or(withheld_at_door),
            text,
            description: content.description.clone(),
            image: content.image.clone().filter(|image| Some(image) != site_image),
            kind: class.kind,
            edition: edition.clone(),
            // A later date is that of an event.
            published: content.published.filter(|&published| published <= now + DAY),
            price: content.price.clone(),
            is_sold_out: content.is_sold_out,
            is_site_wide: class.is_site_wide,
            is_always_at_hand: class.is_always_at_hand,
            is_timeline: class.is_timeline,
            body: content.body.clone(),
            template: templates[index].clone(),
            directives: content.directives,
            outside,
            wants_evidence: outside == Outside::Closed || sighting.wants_evidence(now),
        }
    };
    titles::link_texts(subjects).into_iter().enumerate().map(listing).collect()
}

/// The logo that a site gives for every page with no picture of its own, which would make all cards alike.
fn site_image<'a>(subjects: &[Subject<'a>]) -> Option<&'a String> {
    let mut pages: HashMap<&String, usize> = HashMap::default();
    for image in subjects.iter().filter_map(|subject| subject.content.image.as_ref()) {
        *pages.entry(image).or_default() += 1;
    }
    let (image, count) = pages.into_iter().max_by_key(|&(image, count)| (count, image))?;
    (count >= 5 && count * 4 >= subjects.len()).then_some(image)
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
