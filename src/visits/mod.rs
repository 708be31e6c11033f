//! What visitors do while the proxy runs: their live visits, and the counts of the panel's effect.

pub mod effect;
pub mod live;
mod settings;

pub use settings::Settings;
