//! The `[session]` table of `proxy.toml`.

use serde::Deserialize;

use crate::base::values::at_least;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub cookie: bool,
    #[serde(deserialize_with = "at_least::<1, _>")]
    pub max_visits: usize,
}

impl Default for Settings {
    fn default() -> Self {
        Self { cookie: false, max_visits: 1_000_000 }
    }
}
