//! How much each clue counts. docs/recommendations.md says how the weights were fitted.

use super::clues::{CLUES, Clues};
use crate::catalog::Listing;
use crate::catalog::body::Kind;

/// For each clue: as a share of the strongest of its kind for this page, and as a square root.
const CLUE_WEIGHTS: [[f32; 2]; CLUES] = [
    [1.29, 0.04], // SimilarText
    [0.00, 2.09], // MutuallySimilar
    [0.38, 1.75], // UsesItsTitle
    [0.61, 1.56], // HasOwnTitleInIt
    [0.37, 0.57], // SimilarAddress
    [0.30, 0.00], // CallsItByName
    [0.62, 0.41], // CitedBySimilar
    [0.00, 1.40], // BesideInList
    [0.15, 0.22], // LinkedFromSamePages
    [0.37, 0.82], // LinksHere
];
const TRAIT_WEIGHTS: [f32; TRAITS] = [0.91, 2.02, 1.18, 0.31, -0.62];
pub(super) const TRAITS: usize = 5;

/// The manuals that gave the weights have no posts. A reader of one, or of a list of them, wants another.
const OTHER_KIND: f32 = -2.0;

/// What counts for a page apart from the clues. `citations` is how many pages link to it in a sentence.
pub(super) fn traits(own: &Listing, other: &Listing, clues: &Clues, citations: u32) -> [f32; TRAITS] {
    [
        clues.is_linked.into(),
        (other.body.terms.text.len() as f32).ln_1p() / 6.0,
        (citations as f32).ln_1p() / 5.0,
        (folder(own) == folder(other)).into(),
        (other.kind == Kind::Index).into(),
    ]
}

fn folder(listing: &Listing) -> Option<&str> {
    Some(listing.page.path().trim_end_matches('/').rsplit_once('/')?.0)
}

/// The logarithm of the odds that an author would choose the page.
pub(super) fn score(clues: &Clues, strongest: &[f32; CLUES], traits: [f32; TRAITS]) -> f32 {
    let by_clues = clues.strengths.iter().zip(strongest).zip(CLUE_WEIGHTS).map(
        |((strength, strongest), [relative, root])| {
            relative * strength / strongest.max(f32::MIN_POSITIVE) + root * strength.sqrt()
        },
    );
    by_clues.chain(traits.iter().zip(TRAIT_WEIGHTS).map(|(value, weight)| value * weight)).sum()
}

pub(super) fn for_kinds(own: &Listing, other: &Listing) -> f32 {
    let is_other_kind = match own.kind {
        Kind::Product => false,
        Kind::Archive => other.kind != Kind::Product && other.published.is_none(),
        _ => own.published.is_some() && other.published.is_none(),
    };
    if is_other_kind { OTHER_KIND } else { 0.0 }
}
