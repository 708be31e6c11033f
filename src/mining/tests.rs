use std::collections::BTreeSet;

use proptest::prelude::*;

use super::*;
use crate::model::{Share, Support};

/// Antecedent, consequent, count, and the antecedent's count. Sets of pages are bit masks.
type MaskRule = (u32, u32, u32, u32);

fn visits_of(sessions: &[u32]) -> Visits {
    let mut visits = Visits::default();
    for session in sessions {
        let pages = (0..32).filter(|page| session >> page & 1 == 1);
        visits.pages.push(pages.map(|page| visits.names.number(&page.to_string())));
    }
    visits
}

/// The paper's definitions and pseudo-code, applied to every subset of pages.
fn by_definition(sessions: &[u32], min_count: u32, percent: u32) -> (usize, usize, BTreeSet<MaskRule>) {
    let all = sessions.iter().fold(0, |all, session| all | session);
    let extent = |set: u32| sessions.iter().filter(move |&&session| session & set == set);
    let support = |set| extent(set).count() as u32;
    let closed = |&set: &u32| extent(set).fold(all, |common, session| common & session) == set;
    let concepts: Vec<u32> =
        (0..=all).filter(closed).filter(|&set| min_count == 1 || support(set) >= min_count).collect();
    let within = |inner: u32, outer: u32| inner != outer && inner & outer == inner;
    let (mut edges, mut rules) = (0, BTreeSet::new());
    for &concept in &concepts {
        let above: Vec<u32> = concepts.iter().copied().filter(|&other| within(other, concept)).collect();
        let parents: Vec<u32> =
            above.iter().copied().filter(|&p| !above.iter().any(|&q| within(p, q))).collect();
        edges += parents.len();
        let count = support(concept);
        for &parent in parents.iter().filter(|&&parent| parent != 0 && count >= min_count) {
            if parents.len() == 1 {
                rules.insert((concept & !parent, parent, count, count));
            }
            if count * 100 >= percent * support(parent) {
                rules.insert((parent, concept & !parent, count, support(parent)));
            }
        }
    }
    (concepts.len(), edges, rules)
}

fn thresholds(min_count: u32, percent: u32) -> Thresholds {
    let min_confidence = Some(format!("{percent}%").parse::<Share>().unwrap());
    Thresholds { min_support: Some(Support::Count(min_count)), min_confidence, min_duration: None }
}

fn mask(model: &Model, pages: &[u32]) -> u32 {
    pages.iter().map(|&page| 1 << model.name(page).parse::<u32>().unwrap()).sum()
}

/// Few sessions use bit masks throughout, and hundreds use rows first.
fn contexts() -> impl Strategy<Value = Vec<u32>> {
    let session = (1u32..256, 0u32..256).prop_map(|(some, more)| some | (more & more >> 1));
    let sessions =
        prop_oneof![prop::collection::vec(session.clone(), 1..12), prop::collection::vec(session, 200..500)];
    // Some pages are in every session, and page 0 brings others along.
    (sessions, prop_oneof![Just(0), 0u32..256], 0u32..256).prop_map(|(sessions, universal, implied)| {
        sessions.into_iter().map(|session| session | universal | ((session & 1) * implied)).collect()
    })
}

proptest! {
    #![proptest_config(crate::seeded(200))]

    #[test]
    fn the_miner_agrees_with_the_definitions(sessions in contexts(), share in 0u32..40, percent in 0u32..=100) {
        let min_count = 1 + sessions.len() as u32 * share / 100;
        let model = mine(&visits_of(&sessions), thresholds(min_count, percent)).unwrap();
        let (concepts, edges, expected) = by_definition(&sessions, min_count, percent);
        let mut mined: Vec<MaskRule> = model.rules().iter()
            .map(|rule| (mask(&model, rule.antecedent), mask(&model, rule.consequent), rule.count, rule.antecedent_count))
            .collect();
        mined.sort_unstable();
        prop_assert_eq!(mined, Vec::from_iter(expected));
        prop_assert_eq!((model.provenance.concepts, model.provenance.edges), (concepts as u64, edges as u64));
    }

    #[test]
    fn a_page_scores_its_best_rule_within_the_visit(sessions in contexts(), visit in 1u32..256, top in 1usize..6) {
        let model = mine(&visits_of(&sessions), thresholds(1, 10)).unwrap();
        let rules = by_definition(&sessions, 1, 10).2;
        let score = |page: u32| {
            let matching = rules.iter().filter(|rule| rule.0 & visit == rule.0 && rule.1 & page & !visit != 0);
            matching.map(|rule| u64::from(rule.2) * 1_000_000 / u64::from(rule.3)).max()
        };
        let mut best: Vec<_> = (0..8).filter_map(|page| score(1 << page)).collect();
        best.sort_unstable_by(|a, b| b.cmp(a));
        best.truncate(top);
        let pages: Vec<u32> = (0..model.pages().len() as u32).filter(|&page| mask(&model, &[page]) & visit != 0).collect();
        let ranked = model.recommend(&pages, top, |_| true);
        prop_assert_eq!(ranked.iter().filter_map(|&page| score(mask(&model, &[page]))).collect::<Vec<_>>(), best);
    }
}

#[test]
fn pages_only_ever_read_together_are_companions() {
    let model = mine(&visits_of(&[0b0011, 0b0011, 0b1100, 0b1100]), Thresholds::default()).unwrap();
    assert_eq!(model.rules().len(), 0);
    assert_eq!(model.companions(0).map(|page| model.name(page)).collect::<Vec<_>>(), ["1"]);
}
