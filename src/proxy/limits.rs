//! Whom the proxy admits, and how much it puts up with.

use std::time::Duration;

use serde::Deserialize;

use crate::base::values::{at_least, duration};
use crate::message::client::TrustedProxies;

/// What a listener needs to know for each new connection.
#[derive(Default)]
pub struct Admission {
    pub limits: Limits,
    pub proxy_protocol: bool,
    pub trusted_proxies: TrustedProxies,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    #[serde(deserialize_with = "at_least::<1, _>")]
    pub connections: usize,
    #[serde(deserialize_with = "at_least::<1024, _>")]
    pub header_bytes: usize,
    #[serde(deserialize_with = "at_least::<16, _>")]
    pub header_fields: usize,
    #[serde(deserialize_with = "duration")]
    pub handshake: Duration,
    #[serde(deserialize_with = "duration")]
    pub request_headers: Duration,
    #[serde(deserialize_with = "duration")]
    pub connect: Duration,
    #[serde(deserialize_with = "duration")]
    pub first_byte: Duration,
    #[serde(deserialize_with = "duration")]
    pub idle: Duration,
    #[serde(deserialize_with = "duration")]
    pub drain: Duration,
    #[serde(deserialize_with = "duration")]
    pub redis: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: 50_000,
            header_bytes: 128 << 10,
            header_fields: 256,
            handshake: Duration::from_secs(15),
            request_headers: Duration::from_secs(75),
            connect: Duration::from_secs(10),
            first_byte: Duration::from_secs(60),
            idle: Duration::from_secs(600),
            drain: Duration::from_secs(20),
            redis: Duration::from_millis(3),
        }
    }
}
