//! Judges each surveyed page by the three rules for a public page, and finds the site's aliases.

use foldhash::HashMap;

use super::reach::{Reach, index_twin};
use super::status::NotListed;
use super::survey::{Content, Finding, Survey, SurveyedPage};
use crate::identity::page::Page;

const MAX_ALIAS_HOPS: usize = 8;

/// What one page is by itself. Other pages are named by their place in the survey.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    Public,
    SameAs(usize),
    RedirectsTo(usize),
    Not(NotListed),
}

/// The verdict on each of the survey's pages.
pub(super) fn judge_all(survey: &Survey, reach: &[Reach]) -> Vec<Verdict> {
    let login_box = site_wide_password_forms(survey);
    let judge = |(entry, &reach)| judge(entry, reach, login_box, survey);
    let mut verdicts: Vec<Verdict> = survey.pages.values().zip(reach).map(judge).collect();
    apply_canonical_links(survey, &mut verdicts);
    merge_duplicates(survey, &mut verdicts);
    verdicts
}

fn judge(entry: &SurveyedPage, reach: Reach, login_box: Option<u64>, survey: &Survey) -> Verdict {
    Verdict::Not(match (&entry.finding, reach) {
        (Some(Finding::Refused(reason)), _) => *reason,
        (Some(Finding::Redirect(target)), _) => {
            let target = target.as_ref().and_then(|target| survey.pages.get_index_of(&target.key()));
            return target.map_or(Verdict::Not(NotListed::Redirects), Verdict::RedirectsTo);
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
        (Some(Finding::Html(_)), _) => return Verdict::Public,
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
    std::iter::successors(survey.pages.get(&survey.front_page()?.key()), follow)
        .take(MAX_ALIAS_HOPS)
        .find_map(SurveyedPage::content)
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
/// the site's mistake, and is ignored.
fn apply_canonical_links(survey: &Survey, verdicts: &mut [Verdict]) {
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
            (_, Some(end)) if !is_mistake(end) => Verdict::SameAs(end),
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
        let same_text = |other: &Content| other.title == content.title && other.headings == content.headings;
        let twin =
            index_twin(page).filter(|twin| twin < page).and_then(|twin| survey.pages.get_full(&twin.key()));
        let twin = twin.filter(|&(twin, _, entry)| {
            !matches!(verdicts[twin], Verdict::Not(_)) && entry.content().is_some_and(same_text)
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
            verdicts[index] = Verdict::SameAs(twin);
        } else if has_extra && names_plain() {
            verdicts[index] = Verdict::SameAs(first);
        }
    }
}
