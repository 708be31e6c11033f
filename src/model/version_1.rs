//! The model as version 1 stored it. The parts that it shares with today's are unchanged.

use serde::Deserialize;

use super::blend::Blend;
use super::{Arsim, OpenPages, Provenance, Rules};
use crate::base::lists::Lists;

#[derive(Deserialize)]
pub(super) struct Model {
    provenance: Provenance,
    pages: Vec<(Box<str>, u32)>,
    context: (Lists, Vec<u32>),
    wul: Option<Rules>,
    apriori: Option<Rules>,
    arsim: Option<Arsim>,
    blend: Option<Blend>,
}

impl From<Model> for super::Model {
    fn from(Model { provenance, pages, context, wul, apriori, arsim, blend }: Model) -> Self {
        // Who made the visits is not known until the next mining run.
        let has_several_readers = pages.iter().map(|(_, visits)| *visits > 1).collect();
        Self {
            provenance,
            pages,
            context,
            wul,
            apriori,
            arsim,
            blend,
            has_several_readers,
            open_pages: OpenPages::default(),
        }
    }
}
