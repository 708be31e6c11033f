//! The `[log]` table of `proxy.toml`.

use std::num::NonZeroU32;

use serde::Deserialize;

use crate::base::data_dir::PEERS_DAYS;

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub format: LogFormat,
    pub mask_addresses: bool,
    pub keep_days: Option<NonZeroU32>,
}

impl Settings {
    /// How long page views are kept in Redis, and how long those from other replicas are kept on disk.
    pub fn peers_keep_days(&self) -> u32 {
        self.keep_days.map_or(PEERS_DAYS, |days| days.get().min(PEERS_DAYS))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LogFormat {
    #[default]
    Common,
    Combined,
}
