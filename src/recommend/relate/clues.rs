//! The kinds of evidence that two pages go together.

use serde::{Deserialize, Serialize};

/// What one page's text and links say of another.
#[derive(Clone, Copy)]
pub(super) enum Clue {
    /// The cosine of the two texts.
    SimilarText,
    /// That cosine as a share of the other page's best, which discounts pages that are similar to everything.
    MutuallySimilar,
    UsesItsTitle,
    HasOwnTitleInIt,
    SimilarAddress,
    CallsItByName,
    /// Similar pages link to it, or call it by name.
    CitedBySimilar,
    BesideInList,
    LinkedFromSamePages,
    LinksHere,
}

pub(super) const CLUES: usize = Clue::LinksHere as usize + 1;

/// The evidence for one other page.
#[derive(Clone, Copy, Default)]
pub(super) struct Clues {
    pub strengths: [f32; CLUES],
    pub is_linked: bool,
    /// It is the page's previous, next or parent page, or one of its tags.
    pub is_navigation: bool,
}

impl Clues {
    pub fn add(&mut self, clue: Clue, strength: f32) {
        self.strengths[clue as usize] += strength;
    }

    pub fn of(&self, clue: Clue) -> f32 {
        self.strengths[clue as usize]
    }
}

/// Each clue that is worth telling, the strength from which it is, and how it is told.
const TOLD: [(Clue, f32, &str); 9] = [
    (Clue::SimilarText, 0.08, "the two texts share rare words"),
    (Clue::CallsItByName, 0.05, "this page calls it by name"),
    (Clue::UsesItsTitle, 0.1, "this page uses the words of its title"),
    (Clue::HasOwnTitleInIt, 0.1, "it uses the words of this page's title"),
    (Clue::LinksHere, 0.001, "its text links to this page"),
    (Clue::BesideInList, 0.05, "the two stand together in a list"),
    (Clue::SimilarAddress, 0.3, "the two addresses are alike"),
    (Clue::CitedBySimilar, 0.05, "similar pages refer to it"),
    (Clue::LinkedFromSamePages, 0.03, "the same pages link to both"),
];
const NEARLY_BEST: f32 = 0.7;
const LINKED: u16 = 1 << TOLD.len();

/// The clues that are strong enough to tell an editor. A page with none is filler.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Reasons(u16);

impl Reasons {
    /// `strongest` has the strongest clue of each kind for any page.
    pub(super) fn of(clues: &Clues, strongest: &[f32; CLUES]) -> Option<Self> {
        // The best that a page has to offer needs only half the strength.
        let is_told = |clue: Clue, least: f32| {
            clues.of(clue) >= least.min(strongest[clue as usize] * NEARLY_BEST).max(least / 2.0)
        };
        let told = TOLD.iter().zip(0..).filter(|&(&(clue, least, _), _)| is_told(clue, least));
        let bits = told.fold(if clues.is_linked { LINKED } else { 0 }, |bits, (_, place)| bits | 1 << place);
        (bits != 0).then_some(Self(bits))
    }

    pub fn words(self) -> impl Iterator<Item = &'static str> {
        let told = TOLD.iter().zip(0..).filter(move |(_, place)| self.0 & 1 << place != 0);
        let linked = (self.0 & LINKED != 0).then_some("this page links to it");
        linked.into_iter().chain(told.map(|((.., words), _)| *words))
    }
}
