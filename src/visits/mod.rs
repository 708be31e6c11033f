//! What visitors do while the proxy runs: their live visits, and the counts of the panel's effect.

pub mod effect;
pub mod live;
mod settings;
mod version_1;

pub use settings::Settings;
