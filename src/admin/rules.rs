//! The model's rules and its lattice.

use std::cmp::Reverse;

use http::StatusCode;
use regex::{Regex, RegexBuilder};
use serde_json::{Value, json};

use super::parameters::{Parameters, ROWS, window};
use super::{Refused, SiteHandle};
use crate::mining;
use crate::mining::diagram::{DRAWN_CONCEPTS, Diagram};
use crate::model::Rule;

/// Matches `text` anywhere, in any case.
pub fn search_for(text: &str) -> Result<Regex, Refused> {
    RegexBuilder::new(&regex::escape(text))
        .case_insensitive(true)
        .build()
        .map_err(|_| Refused(StatusCode::BAD_REQUEST, "The search is too long.".into()))
}

pub fn list(site: &SiteHandle, parameters: &Parameters) -> Result<Value, Refused> {
    let model = &site.published.recommender().model;
    let search = parameters.get("q").unwrap_or_default();
    let pattern = search_for(search)?;
    let sort = parameters.get("sort").filter(|&sort| sort == "count").unwrap_or("confidence");
    let matches: Vec<bool> = model.names().map(|name| pattern.is_match(name)).collect();
    let rules = model.rules(model.engine());
    let all = rules.iter().flat_map(|rules| rules.iter().zip(0u32..));
    let found = all.filter(|(rule, _)| {
        rule.antecedent.iter().chain(rule.consequent).any(|&page| matches[page as usize])
    });
    let rank = |(rule, number): (Rule, u32)| {
        let confidence = (rule.confidence() as f32).to_bits();
        (Reverse(if sort == "count" { [rule.count, confidence] } else { [confidence, rule.count] }), number)
    };
    let found: Vec<_> = found.map(rank).collect();
    let total = found.len();
    let rows = window(found, parameters, |&row| row)
        .into_iter()
        .filter_map(|(_, number)| Some(model.describe(&rules?.get(number))));
    Ok(
        json!({"q": search, "sort": sort, "total": total, "offset": parameters.offset(), "limit": ROWS, "rules": rows.collect::<Vec<_>>()}),
    )
}

pub fn lattice(site: &SiteHandle, parameters: &Parameters) -> Result<String, Refused> {
    let recommender = site.published.recommender();
    let failed = |fault: String| Refused(StatusCode::NOT_FOUND, fault);
    let &page = recommender
        .in_model(parameters.page()?.key())
        .first()
        .ok_or_else(|| failed("The model does not know that page.".into()))?;
    let (lattice, names) = mining::lattice_around(&recommender.model, page, DRAWN_CONCEPTS / 2)
        .map_err(|fault| failed(fault.to_string()))?;
    Diagram::new(&lattice, &names, None, DRAWN_CONCEPTS / 2).svg().map_err(|fault| failed(fault.to_string()))
}
