//! Judges each surveyed page by the three rules for a public page, and finds the site's aliases.

use std::sync::Arc;

use foldhash::HashMap;

use super::Policy;
use super::editions::{Edition, editions};
use super::reach::{Reach, index_twin};
use super::status::NotListed;
use super::survey::{Content, Finding, MAX_ALIAS_HOPS, Survey, SurveyedPage};
use crate::base::clock::Seconds;
use crate::identity::page::Page;

/// A page that has given no verdict for this long is not listed. With the pause between tries, it is under a day.
const MAX_FAILING: Seconds = 22 * 3600;

/// What one page is by itself. Other pages are named by their place in the survey.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    Public,
    SameAs(usize),
    RedirectsTo(usize),
    Not(NotListed),
}

/// The verdict on each of the survey's pages, and the edition of each public one.
pub(super) fn judge_all(
    survey: &Survey,
    reach: &[Reach],
    policy: &Policy,
    now: Seconds,
) -> (Vec<Verdict>, Editions) {
    let judge = Judge { survey, policy, login_box: site_wide_password_forms(survey), now };
    let pages = survey.pages.values().zip(reach);
    let mut verdicts: Vec<Verdict> = pages.map(|(entry, &reach)| judge.verdict(entry, reach)).collect();
    let (places, public): (Vec<usize>, Vec<_>) =
        public_pages(survey, &verdicts).map(|(index, page, content)| (index, (page, content))).unzip();
    let editions = places.into_iter().zip(editions(&public)).collect();
    apply_canonical_links(survey, &editions, &mut verdicts);
    merge_duplicates(survey, &mut verdicts);
    (verdicts, editions)
}

/// By a page's place in the survey.
pub(super) type Editions = HashMap<usize, Arc<Edition>>;

struct Judge<'a> {
    survey: &'a Survey,
    policy: &'a Policy,
    login_box: Option<u64>,
    now: Seconds,
}

impl Judge<'_> {
    fn verdict(&self, entry: &SurveyedPage, reach: Reach) -> Verdict {
        match &entry.finding {
            Some(Finding::Refused(reason)) => Verdict::Not(*reason),
            Some(Finding::Redirect(target)) => {
                let target = target.as_ref().and_then(|target| self.survey.pages.get_index_of(&target.key()));
                target.map_or(Verdict::Not(NotListed::Redirects), Verdict::RedirectsTo)
            }
            Some(Finding::Html(content)) => {
                let reason = self.against_content(entry, content).or(self.against_reach(reach));
                reason.map_or(Verdict::Public, Verdict::Not)
            }
            None => Verdict::Not(self.against_reach(reach).unwrap_or_else(|| self.why_unfetched(entry))),
        }
    }

    fn against_content(&self, entry: &SurveyedPage, content: &Content) -> Option<NotListed> {
        let denial = self.survey.sightings.get(entry.page.key()).and_then(|sighting| sighting.denial);
        if content.directives.noindex {
            Some(NotListed::Noindex)
        } else if content.is_locked
            || content.password_forms.is_some_and(|forms| Some(forms) != self.login_box)
        {
            Some(NotListed::PasswordForm)
        } else if content.is_error_page {
            Some(NotListed::ErrorPage)
        } else if let Some(denial) = denial {
            Some(NotListed::Status(denial.status))
        } else {
            entry
                .failing_since
                .filter(|since| since + MAX_FAILING <= self.now)
                .map(|_| NotListed::Unreachable)
        }
    }

    fn against_reach(&self, reach: Reach) -> Option<NotListed> {
        match reach {
            Reach::Unlinked => Some(NotListed::Unlinked),
            Reach::Disallowed if self.survey.robots.is_none() => Some(NotListed::Pending),
            Reach::Disallowed => Some(NotListed::Disallowed),
            Reach::Avoided => Some(NotListed::LooksLikeAction),
            Reach::Findable { .. } => None,
        }
    }

    fn why_unfetched(&self, entry: &SurveyedPage) -> NotListed {
        if entry.failures > 0 {
            NotListed::Unreachable
        } else if self.policy.never_list.matches(&entry.page) {
            NotListed::Excluded
        } else {
            NotListed::Pending
        }
    }
}

/// The password forms of a theme that has a login box on every page: those of the front page, if most
/// pages have a password form and one with another title has just the same.
fn site_wide_password_forms(survey: &Survey) -> Option<u64> {
    let front = front_page(survey)?;
    let forms = front.password_forms?;
    let contents = || {
        survey.pages.values().filter_map(SurveyedPage::content).filter(|content| !content.directives.noindex)
    };
    let is_on_most_pages =
        contents().filter(|content| content.password_forms.is_some()).count() * 4 >= contents().count() * 3;
    let is_on_another =
        contents().any(|other| other.password_forms == Some(forms) && other.title != front.title);
    (is_on_most_pages && is_on_another).then_some(forms)
}

fn front_page(survey: &Survey) -> Option<&Content> {
    survey.landing_page()?.content()
}

/// Each public page, with its place in the survey.
pub(super) fn public_pages<'a>(
    survey: &'a Survey,
    verdicts: &[Verdict],
) -> impl Iterator<Item = (usize, &'a Page, &'a Content)> {
    let public = survey.pages.values().enumerate().filter(|&(index, _)| verdicts[index] == Verdict::Public);
    public.filter_map(|(index, entry)| Some((index, &entry.page, entry.content()?)))
}

/// The public page at the end of a chain of aliases.
pub(super) fn destination(verdicts: &[Verdict], index: usize) -> Option<usize> {
    let follow = |&index: &usize| match verdicts[index] {
        Verdict::SameAs(next) | Verdict::RedirectsTo(next) => Some(next),
        _ => None,
    };
    std::iter::successors(Some(index), follow)
        .take(MAX_ALIAS_HOPS)
        .find(|&index| verdicts[index] == Verdict::Public)
}

/// A canonical link that leads nowhere, back to the page, or from every page to the front page is
/// the site's mistake, and is ignored. So is one to another edition, since readers stay in theirs.
fn apply_canonical_links(survey: &Survey, editions: &Editions, verdicts: &mut [Verdict]) {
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
            (Verdict::Not(NotListed::Pending), _) => Verdict::Not(NotListed::Pending),
            (
                Verdict::Not(reason @ (NotListed::Noindex | NotListed::PasswordForm | NotListed::Disallowed)),
                _,
            ) => Verdict::Not(reason),
            (_, Some(end)) if !is_mistake(end) && !editions[&index].is_apart_from(&editions[&end]) => {
                Verdict::SameAs(end)
            }
            _ => Verdict::Public,
        };
    }
}

/// Among pages with the same title and headings, `dir/index.html` is `dir/`, and a page with
/// extra parameters is the plainest one.
fn merge_duplicates(survey: &Survey, verdicts: &mut [Verdict]) {
    let mut pages: Vec<_> = public_pages(survey, verdicts).collect();
    pages.sort_by_key(|&(_, page, _)| (page.parameters().count(), page.as_str().len(), page));
    let mut plainest = HashMap::default();
    for (index, page, content) in pages {
        // Where every page has one title, only the path tells whether two are the same.
        let scope = if content.headings.is_empty() { page.path() } else { "" };
        let (first, plain) =
            *plainest.entry((&content.title, &content.headings, scope)).or_insert((index, page));
        let twin = folder_with_same_text(survey, verdicts, page, content);
        if let Some(twin) = twin.filter(|&twin| destination(verdicts, twin) != Some(index)) {
            verdicts[index] = Verdict::SameAs(twin);
        } else if only_adds_parameters(page, plain) {
            verdicts[index] = Verdict::SameAs(first);
        }
    }
}

/// The place of `dir/`, if `page` is its `index.html` and reads the same.
fn folder_with_same_text(
    survey: &Survey,
    verdicts: &[Verdict],
    page: &Page,
    content: &Content,
) -> Option<usize> {
    let folder = index_twin(page).filter(|twin| twin < page)?;
    let (index, _, entry) = survey.pages.get_full(&folder.key())?;
    let other = entry.content()?;
    let is_same = other.title == content.title && other.headings == content.headings;
    (is_same && !matches!(verdicts[index], Verdict::Not(_))).then_some(index)
}

/// Whether `page` is `plain` with more parameters, or names it in one, as `index.php?title=Tea` does `/Tea`.
fn only_adds_parameters(page: &Page, plain: &Page) -> bool {
    let has_extra = page.parameters().count() > plain.parameters().count()
        && plain.parameters().all(|needed| page.parameters().any(|parameter| parameter == needed));
    let name = plain.path().rsplit('/').next().unwrap_or_default();
    let has_name = |parameter: &str| parameter.split_once('=').is_some_and(|(_, value)| value == name);
    has_extra && (page.path() == plain.path() || page.parameters().any(has_name))
}
