//! What the origin's answer for a page changes in the survey.

use super::{Crawler, Review, Task};
use crate::base::clock::Seconds;
use crate::catalog::due::{Due, RECHECK_INTERVAL};
use crate::catalog::error_pages::made_up_sibling;
use crate::catalog::fetch::{Answer, FetchError, Validator};
use crate::catalog::reach::seeds;
use crate::catalog::scope::Scope;
use crate::catalog::survey::{Content, Finding, MAX_PAGES};
use crate::catalog::{NotListed, reading};
use crate::identity::page::{Page, PageKey};
use crate::message::directives::Directives;
use crate::message::fields::is_attachment;

/// Crawled links may fill this much, so that there is always room for pages that people visit.
const MAX_CRAWLED_PAGES: usize = MAX_PAGES / 2;
/// A page that fails is tried again after twice this time, which doubles up to ten times.
const FAILURE_PAUSE: Seconds = 5;

impl Crawler {
    pub fn take_page(
        &mut self,
        scope: &Scope,
        page: &Page,
        answer: Result<Answer, FetchError>,
        now: Seconds,
    ) {
        let key = page.key();
        let entry = &mut self.survey.pages[&key];
        let was_due = entry.due;
        if was_due == Due::Untried || entry.failures > 0 {
            self.note_change();
        }
        let entry = &mut self.survey.pages[&key];
        match answer {
            Err(fault) => return self.take_failure(key, &fault, now),
            Ok(Answer::Unchanged(headers)) if entry.validator.is_some() => {
                // A server can add a header to a file that is itself unchanged.
                let directives = Directives::from_headers(&headers);
                if entry.content().is_some_and(|content| directives.forbid_more_than(content.directives)) {
                    return self.make_urgent(key, now);
                }
            }
            Ok(answer) => {
                entry.validator = match &answer {
                    Answer::Found { headers, .. } => Validator::of(headers),
                    _ => None,
                };
                let (finding, links) = read_answer(answer, page, scope);
                self.enter_named_pages(&finding, &links, now);
                self.take_finding(key, finding);
            }
        }
        self.schedule_next_check(key, now);
        self.follow_up_at_door(key, was_due.is_urgent(), now);
    }

    pub(super) fn error_page_task(&mut self, scope: &Scope) -> Option<Task> {
        let page = self.survey.pages.get(&self.queue.retitled.take()?)?.page.clone();
        let made_up = made_up_sibling(&page).filter(|made_up| self.survey.robots().allows(made_up));
        if made_up.is_none() {
            self.note_edit();
        }
        Some(Task::ErrorPage { scope: scope.clone(), page, made_up: made_up? })
    }

    /// `title` is that of the made-up address, if it gave a page.
    pub fn take_error_page(&mut self, page: &Page, title: Option<&str>) {
        if let Some(Finding::Html(content)) = &mut self.survey.pages[&page.key()].finding {
            content.is_error_page |= title == Some(&content.title);
        }
        self.note_edit();
    }

    fn take_failure(&mut self, key: PageKey, fault: &FetchError, now: Seconds) {
        let entry = &mut self.survey.pages[&key];
        entry.failures = entry.failures.saturating_add(1);
        entry.failing_since.get_or_insert(now);
        let pause = FAILURE_PAUSE << entry.failures.min(10);
        let time = now + pause.max(fault.retry_after().as_secs() as Seconds);
        entry.due = Due::At(time);
        self.review_by(Review::At(time));
        self.note_detail();
    }

    fn take_finding(&mut self, key: PageKey, mut finding: Finding) {
        let entry = &mut self.survey.pages[&key];
        let mut is_retitled = false;
        if let (Some(old), Finding::Html(new)) = (entry.content(), &mut finding) {
            is_retitled = old.title != new.title;
            new.is_error_page |= old.is_error_page && !is_retitled && old.headings == new.headings;
        }
        let is_refusal = finding.is_refusal();
        let old = entry.finding.replace(finding);
        let was_refusal = old.as_ref().is_some_and(Finding::is_refusal);
        let attention = &mut entry.attention;
        attention.idle_doubts =
            if was_refusal && is_refusal { attention.idle_doubts.saturating_add(1) } else { 0 };

        let is_changed = old != entry.finding;
        let outline = |finding: &Option<Finding>| finding.as_ref()?.content().map(Content::outline);
        let is_edited =
            old.is_some() && (was_refusal != is_refusal || outline(&old) != outline(&entry.finding));
        if is_refusal {
            // The catalog now sees for itself what the visitor did, and so will see it end.
            self.survey.sightings.lift_denial(key);
        }
        if is_retitled && !is_refusal {
            self.queue.retitled = Some(key);
            self.note_detail();
        } else if is_edited {
            self.note_edit();
        } else if is_changed {
            self.note_change();
        }
    }

    fn schedule_next_check(&mut self, key: PageKey, now: Seconds) {
        let entry = &self.survey.pages[&key];
        let is_seed = || seeds(&self.survey, &self.policy).contains(&entry.page);
        let is_settled = entry.finding.as_ref().is_some_and(Finding::is_refusal) && !is_seed();
        let entry = &mut self.survey.pages[&key];
        entry.due = if is_settled { Due::OnNewEvidence } else { Due::At(now + RECHECK_INTERVAL) };
        entry.checked = now;
        entry.failures = 0;
        entry.failing_since = None;
        self.note_detail();
    }

    /// Enters the pages that a page declares and, with `crawl`, those that it links to.
    fn enter_named_pages(&mut self, finding: &Finding, links: &[Page], now: Seconds) {
        if self.queue.is_survey_full {
            return;
        }
        let known = self.survey.pages.len();
        let declared = match finding {
            Finding::Redirect(target) => target.iter().collect(),
            Finding::Html(content) => content.canonical.iter().chain(&content.next).collect(),
            Finding::Refused(_) => Vec::new(),
        };
        for page in declared {
            self.survey.enter(page, MAX_PAGES, now);
        }
        if self.policy.crawl {
            for page in links {
                self.survey.enter(page, MAX_CRAWLED_PAGES, now);
            }
        }
        if self.survey.pages.len() > known {
            self.note_change();
        }
    }
}

/// Returns the finding, and the pages that a crawl may go on to.
fn read_answer(answer: Answer, page: &Page, scope: &Scope) -> (Finding, Vec<Page>) {
    let finding = match (answer, scope.site.url_of(page)) {
        (Answer::Found { headers, body: Some(body) }, Some(url)) if !is_attachment(&headers) => {
            return reading::inspect(&body, &headers, page, &url, scope);
        }
        (Answer::Found { .. } | Answer::Unchanged(_), _) => Finding::Refused(NotListed::NotHtml),
        (Answer::Redirect(target), _) => Finding::Redirect(target.and_then(|url| scope.page_of(&url))),
        (Answer::Refused(status), _) => Finding::Refused(NotListed::Status(status.as_u16())),
    };
    (finding, Vec::new())
}
