//! A model's rules and evidence, in words.

use serde::Serialize;

use super::{Engine, Model, Rule, Trail};

/// A rule with its pages' names.
#[derive(Serialize)]
pub struct NamedRule<'a> {
    pub antecedent: Vec<&'a str>,
    pub consequent: Vec<&'a str>,
    pub count: u32,
    pub support: f64,
    pub confidence: f64,
}

impl Model {
    pub fn describe(&self, rule: &Rule) -> NamedRule<'_> {
        let names = |pages: &[u32]| {
            let mut names: Vec<_> = pages.iter().map(|&page| self.name(page)).collect();
            names.sort_unstable();
            names
        };
        let support = f64::from(rule.count) / f64::from(self.provenance.sessions);
        NamedRule {
            antecedent: names(rule.antecedent),
            consequent: names(rule.consequent),
            count: rule.count,
            support,
            confidence: rule.confidence(),
        }
    }

    /// Like [`Self::evidence`], but only the weightiest part of it.
    pub fn main_evidence(&self, engine: Engine, trail: &Trail, page: u32) -> String {
        match (engine, self.rules(engine), &self.blend) {
            (Engine::Blend, Some(rules), Some(blend)) => {
                blend.explain(rules, trail, page).into_iter().next().map(|(kind, _)| kind).unwrap_or_default()
            }
            _ => self.evidence(engine, trail, page),
        }
    }

    /// What makes `engine` recommend `page` after `trail`.
    pub fn evidence(&self, engine: Engine, trail: &Trail, page: u32) -> String {
        match (engine, self.rules(engine), &self.blend) {
            (Engine::Blend, Some(rules), Some(blend)) => {
                let parts = blend.explain(rules, trail, page).into_iter().filter(|(_, share)| *share >= 0.05);
                parts
                    .zip([" of its score", "", ""])
                    .map(|((kind, share), unit)| format!("{kind} ({:.0}%{unit})", share * 100.0))
                    .collect::<Vec<_>>()
                    .join(", ")
            }
            (_, Some(rules), _) => {
                let applying = rules.within(trail.pages).filter(|rule| rule.consequent.contains(&page));
                let best = applying
                    .max_by(|a, b| a.confidence().total_cmp(&b.confidence()).then(a.count.cmp(&b.count)));
                let words = |rule: Rule| {
                    format!(
                        "in {} of the {} visits with {}",
                        rule.count,
                        rule.antecedent_count,
                        self.describe(&rule).antecedent.join(" ")
                    )
                };
                best.map(words).unwrap_or_default()
            }
            _ => "similar in time spent to the last two pages, and read together with them".into(),
        }
    }
}
