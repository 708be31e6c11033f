//! What other programs may use. It wraps the crate's own types, so that those can change.

#[cfg(feature = "bench")]
pub mod bench;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod layer;
mod model;

use std::path::Path;
use std::str::FromStr;

use crate::config::ConfigFile;
pub use layer::{Layer, PeerAddress, Service};
pub use model::{Model, Recommendation};

/// Why something failed, in words for the site's owner.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct Error(anyhow::Error);

/// The settings of `proxy.toml`, read from a file or parsed from its text. The default needs no file.
#[derive(Clone, Debug, Default)]
pub struct Config(ConfigFile);

impl Config {
    /// Reads a file. The files that it names are relative to its folder.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        ConfigFile::load(Some(path.as_ref())).map(Self).map_err(Error)
    }
}

impl FromStr for Config {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        ConfigFile::parse(text, Path::new("the configuration")).map(Self).map_err(Error)
    }
}
