//! The Redis server, and one site's keys on it.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use redis::{Client, RedisResult};

/// Starts every key, and is the version of everything that is kept in Redis.
const PREFIX: &str = "awars1";
const CONNECT_LIMIT: Duration = Duration::from_secs(1);
/// For each read or write to make progress, however large the value.
const SILENCE_LIMIT: Duration = Duration::from_secs(2);

/// Prints as its address alone, since its URL may hold a password.
#[derive(Clone)]
pub struct RedisServer {
    url: String,
    pub(super) client: Client,
}

impl FromStr for RedisServer {
    type Err = String;

    fn from_str(url: &str) -> Result<Self, String> {
        let fault =
            |cause| format!("this is not a URL like redis://:PASSWORD@HOST:6379 or rediss://HOST: {cause}");
        Ok(Self { client: Client::open(url).map_err(fault)?, url: url.into() })
    }
}

impl PartialEq for RedisServer {
    fn eq(&self, other: &Self) -> bool {
        self.url == other.url
    }
}

impl fmt::Debug for RedisServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.client.get_connection_info().addr())
    }
}

#[derive(Clone, PartialEq)]
pub struct Space {
    pub server: RedisServer,
    prefix: Arc<str>,
}

pub struct RedisConnection {
    pub redis: redis::Connection,
    pub space: Space,
}

impl Space {
    pub fn new(server: &RedisServer, site: &str) -> Self {
        Self { server: server.clone(), prefix: format!("{PREFIX}:{site}:").into() }
    }

    pub fn key(&self, name: impl fmt::Display) -> String {
        format!("{}{name}", self.prefix)
    }

    pub fn connect(&self) -> RedisResult<RedisConnection> {
        // The client asks for the process's provider, and an application may have linked several.
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        let redis = self.server.client.get_connection_with_timeout(CONNECT_LIMIT)?;
        redis.set_read_timeout(Some(SILENCE_LIMIT))?;
        redis.set_write_timeout(Some(SILENCE_LIMIT))?;
        Ok(RedisConnection { redis, space: self.clone() })
    }
}

impl RedisConnection {
    /// A command whose first argument is one of the site's keys.
    pub fn command(&self, name: &str, key: impl fmt::Display) -> redis::Cmd {
        let mut command = redis::cmd(name);
        command.arg(self.space.key(key));
        command
    }
}
