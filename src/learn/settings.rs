//! The `[mining]` table of `proxy.toml`.

use serde::Deserialize;

use crate::base::values::{TimeSpan, optional};
use crate::model::{Engine, Recipe, Share, Support, Weight};

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub automatic: bool,
    pub engine: Option<Engine>,
    #[serde(deserialize_with = "optional")]
    min_support: Option<Support>,
    #[serde(deserialize_with = "optional")]
    min_confidence: Option<Share>,
    #[serde(deserialize_with = "optional")]
    min_duration: Option<TimeSpan>,
    weight: Option<Weight>,
    #[serde(deserialize_with = "optional")]
    threshold: Option<Share>,
    prune: Option<bool>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            automatic: true,
            engine: None,
            min_support: None,
            min_confidence: None,
            min_duration: None,
            weight: None,
            threshold: None,
            prune: None,
        }
    }
}

impl Settings {
    pub fn recipe(&self) -> Recipe {
        let Self { engine, min_support, min_confidence, weight, threshold, prune, .. } = *self;
        let min_duration = self.min_duration.map(TimeSpan::whole_seconds);
        Recipe { engine, min_support, min_confidence, min_duration, weight, threshold, prune }
    }
}
