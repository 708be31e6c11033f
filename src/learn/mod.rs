//! From a site's history to its model.

mod settings;

pub use settings::Settings;
