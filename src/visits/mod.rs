//! What visitors do while the proxy runs: their live visits, and the counts of the panel's effect.

pub mod effect;
mod live;
mod settings;
#[cfg(test)]
mod tests;
mod trail;
mod version_1;
mod visitor;

pub use live::LiveVisits;
#[cfg(any(test, fuzzing))]
pub use live::SavedVisits;
pub use settings::Settings;
pub use trail::{StepKind, VisitSoFar};
pub use visitor::{Joined, Move, Source, Visitor};
