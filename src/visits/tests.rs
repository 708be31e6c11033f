//! Trails, with the time given by the test.

use std::collections::BTreeSet;

use proptest::prelude::*;

use super::effect::{Change, Counts};
use super::*;
use crate::base::clock::Seconds;
use crate::identity::page::PageKey;
use crate::identity::visitor::VisitorId;

const OFFICE: VisitorId = VisitorId(1);

fn page(number: usize) -> PageKey {
    PageKey::of(&format!("/{number}"))
}

pub(super) fn view(page: PageKey, source: Source, time: Seconds) -> Move {
    Move {
        page,
        kind: StepKind::Read,
        source,
        shows_source_is_read: true,
        is_reported: false,
        is_shared: false,
        is_one_person: false,
        has_cookies: false,
        has_login: false,
        site_has_shared_pages: false,
        time,
    }
}

fn arrival(to: usize, time: Seconds) -> Move {
    view(page(to), Source::Outside, time)
}

fn click(from: usize, to: usize, time: Seconds) -> Move {
    view(page(to), Source::Page(page(from)), time)
}

/// The pages that the last of these requests is known to follow.
fn history_after(steps: &[Move]) -> Vec<usize> {
    let visits = LiveVisits::new(10);
    let histories: Vec<_> = steps.iter().map(|step| visits.enter(OFFICE, step).unwrap().1).collect();
    let number = |key: &PageKey| (0..200).find(|&number| page(number) == *key).unwrap();
    histories.last().unwrap().pages.iter().map(number).collect()
}

#[test]
fn a_click_continues_the_one_trail_that_has_its_source() {
    let two_people = [arrival(1, 0), arrival(5, 0), click(1, 2, 0), click(5, 6, 0)];
    assert_eq!(history_after(&[&two_people[..], &[click(2, 3, 0)]].concat()), [1, 2]);
    assert_eq!(history_after(&[&two_people[..], &[click(5, 7, 0)]].concat()), [5, 6]);
    assert_eq!(history_after(&[&two_people[..], &[arrival(3, 0)]].concat()), [0; 0]);
    assert_eq!(history_after(&[&two_people[..], &[click(6, 2, 0), click(2, 3, 0)]].concat()), [2]);
}

#[test]
fn a_trail_ends_after_thirty_idle_minutes() {
    assert_eq!(history_after(&[arrival(1, 0), click(1, 2, 1800), click(2, 3, 3600)]), [1, 2]);
    assert_eq!(history_after(&[arrival(1, 0), click(1, 2, 1800), click(2, 3, 3601)]), [0; 0]);
}

#[test]
fn a_tab_left_open_does_not_join_a_colleagues_trail_that_has_the_same_page() {
    let steps = [arrival(1, 0), arrival(8, 1000), click(8, 1, 2000), click(1, 9, 2010), click(1, 2, 2020)];
    assert_eq!(history_after(&steps), [1]);
}

#[test]
fn trimmed_and_dropped_referrers_continue_only_a_lone_trail() {
    for source in [Source::Root(page(0)), Source::Unnamed] {
        let onward = |to| view(page(to), source, 0);
        assert_eq!(history_after(&[arrival(1, 0), onward(2), onward(3)]), [1, 2]);
        assert_eq!(history_after(&[arrival(0, 0), onward(9), arrival(1, 0), onward(2)]), [0; 0]);
    }
    let from_front_page = view(page(3), Source::Root(page(0)), 0);
    assert_eq!(history_after(&[arrival(5, 0), arrival(1, 0), click(1, 0, 0), from_front_page]), [1, 0]);
}

#[test]
fn an_error_page_carries_a_trail_on_and_is_not_read() {
    let missing = Move { kind: StepKind::Passed, ..click(1, 4, 0) };
    assert_eq!(history_after(&[arrival(1, 0), missing, click(4, 2, 0)]), [1]);
}

#[test]
fn a_prefetched_page_is_read_once_a_click_comes_from_it() {
    let prefetch = |to| Move { kind: StepKind::Prefetched, ..click(1, to, 0) };
    let steps = [arrival(1, 0), prefetch(2), prefetch(3), click(2, 4, 0), click(4, 5, 0)];
    assert_eq!(history_after(&steps[..4]), [1, 2]);
    assert_eq!(history_after(&steps), [1, 2, 4]);
}

#[test]
fn a_cookie_alone_decides() {
    let by_cookie = |step| Move { is_one_person: true, ..step };
    assert_eq!(history_after(&[arrival(1, 0), arrival(2, 0), click(9, 3, 0)].map(by_cookie)), [1, 2]);
}

#[test]
fn a_trail_keeps_its_latest_pages() {
    let steps: Vec<Move> =
        [arrival(0, 0)].into_iter().chain((0..150).map(|from| click(from, from + 1, 0))).collect();
    assert_eq!(history_after(&steps), (50..150).collect::<Vec<_>>());
}

#[test]
fn two_replicas_join_one_trails_halves_and_keep_two_peoples_trails_apart() {
    let [here, there] = [LiveVisits::new(1), LiveVisits::new(1)];
    let share = |from: &LiveVisits, to: &LiveVisits| {
        let bytes = from.change(OFFICE, |visitor| visitor.to_bytes()).unwrap();
        to.adopt(OFFICE, Visitor::from_bytes(&bytes).unwrap());
    };
    here.enter(OFFICE, &arrival(1, 10));
    there.enter(OFFICE, &arrival(8, 10));
    share(&here, &there);
    here.enter(OFFICE, &click(1, 2, 20));
    there.enter(OFFICE, &click(1, 3, 30));
    share(&there, &here);
    assert_eq!(here.so_far(OFFICE, &click(3, 4, 40)).pages, [2, 1, 3].map(page));
    assert_eq!(here.so_far(OFFICE, &click(8, 4, 40)).pages, [page(8)]);
}

#[test]
fn a_flood_of_visitors_who_never_click_does_not_evict_a_reader() {
    let visits = LiveVisits::new(20);
    visits.enter(OFFICE, &arrival(1, 0));
    visits.enter(OFFICE, &click(1, 2, 0));
    for scraper in 2..1000 {
        visits.enter(VisitorId(scraper), &arrival(1, 1000));
        visits.enter(VisitorId(scraper), &arrival(2, 1000));
        assert!(visits.count() <= 20);
        if scraper % 50 == 0 {
            visits.sweep(1000);
            assert_eq!(visits.count(), 18);
        }
    }
    assert_eq!(visits.so_far(OFFICE, &click(2, 3, 1000)).pages.len(), 2);
    visits.sweep(6000);
    assert_eq!(visits.count(), 0);
}

#[test]
fn a_scrapers_counts_are_taken_back_once_the_site_has_readers() {
    let visits = LiveVisits::new(100);
    let read = |id: u64, pages: usize, gap: Seconds| -> Vec<Change> {
        let count = |to: usize| {
            let step = if to == 0 { arrival(0, 0) } else { click(to - 1, to, to as Seconds * gap) };
            let (joined, _) = visits.enter(VisitorId(id), &step).unwrap();
            visits.count_view(VisitorId(id), joined.trail, page(to), Some(&[page(to + 1)]))
        };
        (0..pages).map(count).collect()
    };
    assert!(read(0, 8, 1).iter().all(|change| matches!(change, Change::Add(_))), "it may be the owner");
    for reader in 1..=20 {
        read(reader, 2, 40);
    }
    let changes = read(21, 8, 1);
    let so_far = Counts { visits: 1, pages: 3, offers: 3, follows: 2 };
    assert_eq!(changes[3], Change::TakeBack { views: 3, counts: so_far });
    assert_eq!(changes[7], Change::TakeBack { views: 0, counts: Counts::default() });
}

/// One of several people behind one address and browser.
#[derive(Default)]
struct Person {
    opened: BTreeSet<PageKey>,
    /// The pages that Back can return to, each with where it was reached from.
    tabs: Vec<(PageKey, Source)>,
}

proptest! {
    #![proptest_config(crate::base::seeded(300))]

    /// Page 0 is the front page. With a cache, pages 0 to 2 are shared, and some requests for them never arrive.
    #[test]
    fn nobody_is_taken_to_have_read_a_page_that_they_did_not_open(
        people in 1usize..=8,
        pages in 4usize..60,
        site in prop::sample::select(&["plain", "trims", "drops", "cached"][..]),
        actions in prop::collection::vec((0usize..8, 0u8..10, any::<usize>(), any::<usize>(), 0u32..200), 0..400),
    ) {
        let visits = LiveVisits::new(1);
        let mut everyone: Vec<Person> = (0..people).map(|_| Person::default()).collect();
        let referrer = |from: PageKey| match site {
            "drops" => Source::Unnamed,
            _ if site == "trims" || from == page(0) => Source::Root(page(0)),
            _ => Source::Page(from),
        };
        let mut now = 0;
        for (who, action, target, tab, pause) in actions {
            let person = &mut everyone[who % people];
            let target = page(target % pages);
            let latest = person.tabs.last().copied();
            let (to, source) = match (action, latest) {
                (_, None) | (0, _) => (target, Source::Outside),
                (1, Some(reloaded)) => reloaded,
                (2, _) => (target, referrer(person.tabs[tab % person.tabs.len()].0)),
                (_, Some((current, _))) => (target, referrer(current)),
            };
            let is_shared = site == "cached" && [0, 1, 2].map(page).contains(&to);
            let is_unused_prefetch = action == 3 && latest.is_some();
            if !is_unused_prefetch {
                person.opened.insert(to);
                person.tabs.push((to, source));
            }
            if is_shared && tab % 2 == 0 {
                continue;
            }
            now += pause;
            let kind = match action {
                _ if is_unused_prefetch => StepKind::Prefetched,
                4 => StepKind::Passed,
                _ => StepKind::Read,
            };
            let (_, so_far) = visits.enter(OFFICE, &Move { kind, is_shared, site_has_shared_pages: site == "cached", ..view(to, source, now) }).unwrap();
            // A shared page's panel follows the page alone.
            prop_assert!(is_shared || so_far.pages.iter().all(|page| person.opened.contains(page)));
        }
    }
}
