//! Trains ARsim: pair rules, and the cosine similarity of pages weighted by the time spent on them.

use rayon::prelude::*;

use super::MiningError;
use super::context::Context;
use super::visits::Visits;
use crate::base::lists::Lists;
use crate::model::{Arsim, Recipe, Similar, Weight};

/// The paper's `m`: how many of each page's most similar pages are kept.
const NEIGHBOURS: usize = 100;

/// The visits that have times. With `prune`, without the pages in under 0.5% or over 80% of them.
pub fn usable_visits(visits: &Visits, prune: bool) -> Result<Visits, MiningError> {
    let mut timed = visits.select(|&visit| visits.circumstances[visit].is_some());
    if timed.is_empty() {
        return Err(MiningError::Untimed);
    } else if prune {
        let context = Context::new(&timed);
        let share =
            |page| context.number(page).map_or(0, |page| u64::from(context.supports[page as usize]) * 1000);
        let kept = |page| {
            (5 * u64::from(context.sessions)..=800 * u64::from(context.sessions)).contains(&share(page))
        };
        timed.steps =
            timed.steps.iter().map(|steps| steps.iter().copied().filter(|step| kept(step.page))).collect();
    }
    Ok(timed.select(|&visit| !timed.steps[visit].is_empty()))
}

pub fn train(visits: &Visits, context: &Context, min_count: u32, recipe: &Recipe) -> Arsim {
    let pages = context.frequent_pages(min_count);
    let frequent = |page| context.number(page).filter(|&page| (page as usize) < pages);
    let scales = match recipe.weight.unwrap_or_default() {
        Weight::Time => vec![1.0; pages],
        Weight::TimePerByte => sizes(visits, pages, frequent).iter().map(|&size| 1.0 / size as f32).collect(),
    };
    let weigh = |steps: &[super::Step]| {
        let mut row: Vec<(u32, f32)> = steps
            .iter()
            .filter_map(|step| frequent(step.page).map(|page| (page, step.dwell * scales[page as usize])))
            .collect();
        row.sort_by_key(|&(page, _)| page);
        row.chunk_by(|a, b| a.0 == b.0)
            .map(|views| (views[0].0, views.iter().map(|view| view.1).sum()))
            .collect::<Vec<(u32, f32)>>()
    };
    let rows: Lists<(u32, f32)> = visits.steps.iter().map(weigh).collect();
    let columns = Lists::grouped(
        pages,
        rows.iter()
            .zip(0u32..)
            .flat_map(|(row, visit)| row.iter().map(move |&(page, weight)| (page, (visit, weight)))),
    );
    let norms: Vec<f64> = columns
        .iter()
        .map(|column| column.iter().map(|&(_, weight)| f64::from(weight).powi(2)).sum::<f64>().sqrt())
        .collect();

    let similar_to = |sums: &mut Vec<(u32, f64)>, page: usize| {
        let mut others = Vec::new();
        for &(visit, weight) in &columns[page] {
            for &(other, other_weight) in
                rows[visit as usize].iter().filter(|&&(other, _)| other as usize != page)
            {
                let (count, product) = &mut sums[other as usize];
                others.extend((*count == 0).then_some(other));
                (*count, *product) = (*count + 1, *product + f64::from(weight) * f64::from(other_weight));
            }
        }
        let needed = min_count.max(recipe.confidence().of(context.supports[page]));
        let rule = |other: u32| {
            let (count, product) = std::mem::take(&mut sums[other as usize]);
            let similarity = (product / (norms[page] * norms[other as usize])) as f32;
            (count >= needed && product > 0.0).then(|| Similar {
                page: other,
                similarity,
                confidence: count as f32 / context.supports[page] as f32,
            })
        };
        let mut similar: Vec<Similar> = others.into_iter().filter_map(rule).collect();
        // Equation 1.
        similar.sort_by(|a, b| {
            (b.similarity * b.confidence).total_cmp(&(a.similarity * a.confidence)).then(a.page.cmp(&b.page))
        });
        similar.truncate(NEIGHBOURS);
        similar
    };
    let similar: Vec<_> = (0..pages).into_par_iter().map_init(|| vec![(0, 0.0); pages], similar_to).collect();
    Arsim {
        similar: similar.into_iter().collect(),
        scales,
        threshold: recipe.threshold.map_or(0.0, |share| share.fraction()),
    }
}

/// Logged sizes vary with compression and the panel, so a page has one: the median of its 200s.
/// A page with none takes the median of all pages.
fn sizes(visits: &Visits, pages: usize, number: impl Fn(u32) -> Option<u32> + Copy) -> Vec<f64> {
    let median = |mut values: Vec<f64>| {
        values.sort_by(f64::total_cmp);
        Some(values.get(values.len().checked_sub(1)? / 2)?.midpoint(values[values.len() / 2]))
    };
    let logged = visits
        .steps
        .items()
        .iter()
        .filter(|step| step.bytes > 0)
        .filter_map(move |step| Some((number(step.page)?, step.bytes)));
    let own: Vec<_> = Lists::grouped(pages, logged)
        .iter()
        .map(|sizes| median(sizes.iter().map(|&size| size.into()).collect()))
        .collect();
    let typical = median(own.iter().flatten().copied().collect()).unwrap_or(1.0);
    own.into_iter().map(|size| size.unwrap_or(typical)).collect()
}
