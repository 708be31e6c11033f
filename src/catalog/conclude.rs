//! From a survey to a catalog: the three rules for a public page, and the site's aliases.

use foldhash::HashMap;

use super::reach::{Reach, assess, index_twin};
use super::status::{NotListed, PageStatus};
use super::structure::Structure;
use super::survey::{Content, Finding, Survey, SurveyedPage};
use super::{Catalog, Listing, Policy, Progress, titles};
use crate::base::lists::Lists;
use crate::identity::page::{Page, PageKey};

const MAX_ALIAS_HOPS: usize = 8;
/// Parameters by which wikis and blogs show a page in another way, with no other sign of it.
const VIEW_SWITCHES: [&str; 6] =
    ["redirect=no", "useskin=", "uselang=", "printable=", "replytocom=", "mobileaction="];

/// A page's own verdict, by place in the survey.
#[derive(Clone, Copy, PartialEq)]
enum Own {
    Public,
    SameAs(usize),
    RedirectsTo(usize),
    Not(NotListed),
}

impl Catalog {
    pub fn from_survey(survey: &mut Survey, policy: &Policy) -> Self {
        let reach = assess(survey, policy);
        Self::conclude(survey, &reach, policy)
    }

    pub(super) fn conclude(survey: &Survey, reach: &[Reach], policy: &Policy) -> Self {
        let login_box = site_wide_password_forms(survey);
        let judge = |(entry, &reach)| judge(entry, reach, login_box, survey);
        let mut verdicts: Vec<Own> = survey.pages.values().zip(reach).map(judge).collect();
        apply_canonical_links(survey, &mut verdicts);
        merge_duplicates(survey, &mut verdicts);

        let public: Vec<_> = public_pages(survey, &verdicts).collect();
        let texts = titles::link_texts(&public.iter().map(|&(.., content)| content).collect::<Vec<_>>());
        let listing_at: HashMap<usize, u32> = public.iter().map(|&(index, ..)| index).zip(0..).collect();
        let listings = public.iter().zip(texts).map(|(&(index, page, content), text)| Listing {
            key: page.key(),
            first_seen: survey.pages[index].first_seen,
            has_login_box: content.password_forms.is_some(),
            withheld: withheld(page, content, &text, policy),
            page: page.clone(),
            text,
            description: content.description.clone(),
            image: content.image.clone(),
            language: content.language.clone(),
        });
        let listings: Vec<Listing> = listings.collect();

        let status =
            |index: usize| match (verdicts[index], destination(&verdicts, index).map(|end| listing_at[&end]))
            {
                (Own::Not(reason), _) => PageStatus::Not(reason),
                (Own::RedirectsTo(_), listing) => {
                    listing.map_or(PageStatus::Not(NotListed::Redirects), PageStatus::MovedTo)
                }
                (_, listing) => listing.map_or(PageStatus::Not(NotListed::Pending), PageStatus::Public),
            };
        let mut statuses: HashMap<PageKey, PageStatus> =
            survey.pages.keys().copied().zip((0..).map(status)).collect();
        for (listing, number) in listings.iter().zip(0..) {
            let never_fetched =
                |twin: &Page| survey.pages.get(&twin.key()).is_none_or(|entry| entry.finding.is_none());
            if let Some(twin) = index_twin(&listing.page).filter(never_fetched) {
                statuses.insert(twin.key(), PageStatus::Public(number));
            }
        }
        let listing_of = |page: PageKey| statuses.get(&page)?.listing();
        let mut last_linked_from = vec![u32::MAX; listings.len()];
        let mut links = Lists::default();
        for (listing, own) in listings.iter().zip(0..) {
            let is_new = |&other: &u32| {
                other != own && std::mem::replace(&mut last_linked_from[other as usize], own) != own
            };
            links.push(survey.links_on(listing.key).filter_map(listing_of).filter(is_new));
        }
        let next = public
            .iter()
            .map(|(.., content)| content.next.iter().filter_map(|page| listing_of(page.key())))
            .collect();
        let keywords: Vec<&[u32]> = public.iter().map(|(.., content)| &content.keywords[..]).collect();
        let structure = Structure::new(&listings, &links, &next, &keywords);
        let is_turned_away = |(entry, verdict): &(&SurveyedPage, &Own)| matches!(verdict, Own::Not(reason) if entry.finding.is_some() || *reason == NotListed::Disallowed);
        let turned_away = survey
            .pages
            .values()
            .zip(&verdicts)
            .filter(is_turned_away)
            .map(|(entry, _)| entry.page.clone())
            .collect();
        Self {
            turned_away,
            site: survey.site.clone(),
            progress: Progress::Starting,
            structure,
            statuses,
            listings,
        }
    }
}

fn judge(entry: &SurveyedPage, reach: Reach, login_box: Option<u64>, survey: &Survey) -> Own {
    Own::Not(match (&entry.finding, reach) {
        (Some(Finding::Refused(reason)), _) => *reason,
        (Some(Finding::Redirect(target)), _) => {
            let target = target.as_ref().and_then(|target| survey.pages.get_index_of(&target.key()));
            return target.map_or(Own::Not(NotListed::Redirects), Own::RedirectsTo);
        }
        (Some(Finding::Html(content)), _) if content.directives.noindex => NotListed::Noindex,
        (Some(Finding::Html(content)), _)
            if content.password_forms.is_some_and(|forms| Some(forms) != login_box) =>
        {
            NotListed::PasswordForm
        }
        (_, Reach::Unlinked) => NotListed::Unlinked,
        (_, Reach::Disallowed) if survey.robots.is_none() => NotListed::Pending,
        (_, Reach::Disallowed) => NotListed::Disallowed,
        (Some(Finding::Html(_)), _) => return Own::Public,
        (None, _) if entry.failures > 0 => NotListed::Unreachable,
        (None, _) => NotListed::Pending,
    })
}

/// The password forms of a theme that has a login box on every page: those of the front page, if
/// a page with another title has just the same.
fn site_wide_password_forms(survey: &Survey) -> Option<u64> {
    let front = front_page(survey)?;
    let mut contents = survey.pages.values().filter_map(SurveyedPage::content);
    front.password_forms.filter(|_| {
        contents.any(|other| other.password_forms == front.password_forms && other.title != front.title)
    })
}

fn front_page(survey: &Survey) -> Option<&Content> {
    let follow = |entry: &&SurveyedPage| match &entry.finding {
        Some(Finding::Redirect(Some(target))) => survey.pages.get(&target.key()),
        _ => None,
    };
    std::iter::successors(survey.pages.get(&survey.root()?.key()), follow)
        .take(MAX_ALIAS_HOPS)
        .find_map(SurveyedPage::content)
}

fn public_pages<'a>(
    survey: &'a Survey,
    verdicts: &[Own],
) -> impl Iterator<Item = (usize, &'a Page, &'a Content)> {
    let public = survey.pages.values().enumerate().filter(|&(index, _)| verdicts[index] == Own::Public);
    public.filter_map(|(index, entry)| Some((index, &entry.page, entry.content()?)))
}

/// The public page at the end of a chain of aliases.
fn destination(verdicts: &[Own], index: usize) -> Option<usize> {
    let follow = |&index: &usize| match verdicts[index] {
        Own::SameAs(next) | Own::RedirectsTo(next) => Some(next),
        _ => None,
    };
    std::iter::successors(Some(index), follow)
        .take(MAX_ALIAS_HOPS)
        .find(|&index| verdicts[index] == Own::Public)
}

/// A canonical link that leads nowhere, back to the page, or from every page to the front page is
/// the site's mistake, and is ignored.
fn apply_canonical_links(survey: &Survey, verdicts: &mut [Own]) {
    let front = front_page(survey);
    for (index, _, content) in public_pages(survey, verdicts).collect::<Vec<_>>() {
        let Some(named) = content.canonical.as_ref().and_then(|page| survey.pages.get_index_of(&page.key()))
        else {
            continue;
        };
        let is_mistake = |end: usize| {
            let is_front =
                survey.pages[end].content().zip(front).is_some_and(|(end, front)| std::ptr::eq(end, front));
            end == index || is_front && front.is_some_and(|front| front.title != content.title)
        };
        verdicts[index] = match (verdicts[named], destination(verdicts, named)) {
            (Own::Not(NotListed::Pending), _) => Own::Not(NotListed::Pending),
            (
                Own::Not(reason @ (NotListed::Noindex | NotListed::PasswordForm | NotListed::Disallowed)),
                _,
            ) => Own::Not(reason),
            (_, Some(end)) if !is_mistake(end) => Own::SameAs(end),
            _ => Own::Public,
        };
    }
}

/// Among pages with the same title and headings, `dir/index.html` is `dir/`, and a page with
/// extra parameters is the plainest one.
fn merge_duplicates(survey: &Survey, verdicts: &mut [Own]) {
    let mut pages: Vec<_> = public_pages(survey, verdicts).collect();
    pages.sort_by_key(|&(_, page, _)| (page.parameters().count(), page.as_str().len(), page));
    let mut plainest = HashMap::default();
    for (index, page, content) in pages {
        let same_text = |other: &Content| other.title == content.title && other.headings == content.headings;
        let twin =
            index_twin(page).filter(|twin| twin < page).and_then(|twin| survey.pages.get_full(&twin.key()));
        let twin = twin.filter(|&(twin, _, entry)| {
            !matches!(verdicts[twin], Own::Not(_)) && entry.content().is_some_and(same_text)
        });
        // Where every page has one title, only the path tells whether two are the same.
        let scope = if content.headings.is_empty() { page.path() } else { "" };
        let (first, plain): (usize, &Page) =
            *plainest.entry((&content.title, &content.headings, scope)).or_insert((index, page));
        let has_extra = page.parameters().count() > plain.parameters().count()
            && plain.parameters().all(|needed| page.parameters().any(|parameter| parameter == needed));
        let names_plain = || {
            let name = plain.path().rsplit('/').next().unwrap_or_default();
            page.path() == plain.path()
                || page.parameters().any(|pair| pair.split_once('=').is_some_and(|(_, value)| value == name))
        };
        if let Some((twin, ..)) = twin.filter(|&(twin, ..)| destination(verdicts, twin) != Some(index)) {
            verdicts[index] = Own::SameAs(twin);
        } else if has_extra && names_plain() {
            verdicts[index] = Own::SameAs(first);
        }
    }
}

fn withheld(page: &Page, content: &Content, text: &str, policy: &Policy) -> Option<NotListed> {
    let is_view =
        page.parameters().any(|parameter| VIEW_SWITCHES.iter().any(|switch| parameter.starts_with(switch)));
    let reasons = [
        (content.directives.no_list, NotListed::OptedOut),
        (policy.excludes(page), NotListed::Excluded),
        (is_view, NotListed::View),
        (text.is_empty(), NotListed::Untitled),
    ];
    reasons.into_iter().find_map(|(applies, reason)| applies.then_some(reason))
}
