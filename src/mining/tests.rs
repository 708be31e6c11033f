use std::collections::BTreeSet;

use proptest::prelude::*;

use super::*;
use crate::model::{Query, Rule, Share, Support, Trail};

/// Antecedent, consequent, count, and the antecedent's count. Sets of pages are bit masks.
type MaskRule = (u32, u32, u32, u32);

fn visits_of(sessions: &[u32]) -> Visits {
    let mut names = PageNames::default();
    let pages = |session: &u32| {
        (0..32)
            .filter(|page| session >> page & 1 == 1)
            .map(|page| names.number(&page.to_string()))
            .collect::<Vec<_>>()
    };
    let sessions = sessions.iter().map(pages).collect();
    Visits::untimed(names, &sessions)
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

fn mined(engine: Engine, sessions: &[u32], min_count: u32, percent: u32) -> Model {
    let (min_support, min_confidence) = (Some(Support::Count(min_count)), Some(Share::percent(percent)));
    mine(
        &visits_of(sessions),
        Recipe { engine: Some(engine), min_support, min_confidence, ..Recipe::default() },
        &|_| {},
    )
    .unwrap()
}

fn rules_of(model: &Model) -> Vec<MaskRule> {
    let as_masks = |rule: Rule| {
        (mask(model, rule.antecedent), mask(model, rule.consequent), rule.count, rule.antecedent_count)
    };
    let mut rules: Vec<MaskRule> = model.rules(model.engine()).unwrap().iter().map(as_masks).collect();
    rules.sort_unstable();
    rules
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
    #![proptest_config(crate::base::seeded(200))]

    #[test]
    fn the_miner_agrees_with_the_definitions(sessions in contexts(), share in 0u32..40, percent in 0u32..=100) {
        let min_count = 1 + sessions.len() as u32 * share / 100;
        let model = mined(Engine::Wul, &sessions, min_count, percent);
        let (concepts, edges, expected) = by_definition(&sessions, min_count, percent);
        prop_assert_eq!(rules_of(&model), Vec::from_iter(expected));
        prop_assert_eq!(lattice_of(&model).unwrap().concept_count(), concepts);
        prop_assert_eq!((model.provenance.concepts, model.provenance.edges), (concepts as u64, edges as u64));
    }

    #[test]
    fn a_page_scores_its_best_rule_within_the_visit(sessions in contexts(), visit in 1u32..256, top in 1usize..6) {
        let model = mined(Engine::Wul, &sessions, 1, 10);
        let rules = by_definition(&sessions, 1, 10).2;
        let score = |page: u32| {
            let matching = rules.iter().filter(|rule| rule.0 & visit == rule.0 && rule.1 & page & !visit != 0);
            matching.map(|rule| u64::from(rule.2) * 1_000_000 / u64::from(rule.3)).max()
        };
        let mut best: Vec<_> = (0..8).filter_map(|page| score(1 << page)).collect();
        best.sort_unstable_by(|a, b| b.cmp(a));
        best.truncate(top);
        let pages: Vec<u32> = (0..model.pages.len() as u32).filter(|&page| mask(&model, &[page]) & visit != 0).collect();
        let ranked = model.recommend(Query { engine: Engine::Wul, top, no_filler: false }, &Trail { pages: &pages, dwell: None }, |_| true);
        prop_assert_eq!(ranked.iter().filter_map(|found| score(mask(&model, &[found.page]))).collect::<Vec<_>>(), best);
    }

    #[test]
    fn apriori_gives_every_strong_rule(sessions in contexts(), share in 5u32..40, percent in 0u32..=100) {
        let min_count = 1 + sessions.len() as u32 * share / 100;
        let supports: Vec<u32> = (0..256).map(|set| sessions.iter().filter(|&&session| session & set == set).count() as u32).collect();
        let splits = (1..256u32).flat_map(|left| (1..256u32).filter(move |right| left & right == 0).map(move |right| (left, right)));
        let rules = splits.map(|(left, right)| (left, right, supports[(left | right) as usize], supports[left as usize]));
        let strong: Vec<MaskRule> = rules.filter(|rule| rule.2 >= min_count && rule.2 * 100 >= percent * rule.3).collect();
        prop_assert_eq!(rules_of(&mined(Engine::Apriori, &sessions, min_count, percent)), strong);
    }
}
