//! `proxy.toml`, which is made of each module's own settings. docs/configuration.md explains each key.

mod file;
mod load;
mod site;
mod site_table;

pub use file::{ConfigFile, Messages};
pub use site::SiteConfig;
