//! The small things that replicas agree on or ask of each other.

use redis::RedisResult;
use serde::{Deserialize, Serialize};

use super::RedisConnection;
use crate::catalog::Hint;

const QUEUED_REQUESTS: isize = 100;

/// What a replica asks of the one that holds the lease.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct FollowerRequest {
    pub hints: Vec<Hint>,
    pub mine: bool,
}

impl RedisConnection {
    /// The highest version of the panel's switch that any replica has.
    pub fn highest_switch(&mut self, own: u64) -> RedisResult<u64> {
        let key = self.space.key("switch");
        let mut pipeline = redis::pipe();
        pipeline.cmd("ZADD").arg((&key, "GT", own, "panel")).ignore().zscore(&key, "panel");
        pipeline.query(&mut self.redis).map(|(version,): (f64,)| version as u64)
    }

    /// The oldest visitor key that any replica has, and when it was made, in milliseconds.
    pub fn oldest_key(&mut self, own: &[u8], made: u64) -> RedisResult<(Vec<u8>, u64)> {
        let key = self.space.key("key");
        let mut pipeline = redis::pipe();
        pipeline
            .atomic()
            .cmd("ZADD")
            .arg((&key, "LT", made, own))
            .ignore()
            .zremrangebyrank(&key, 1, -1)
            .ignore();
        pipeline.zrange_withscores(&key, 0, 0).query(&mut self.redis).map(|(oldest,)| oldest)
    }

    pub fn push_request(&mut self, request: &FollowerRequest) -> RedisResult<()> {
        let key = self.space.key("errands");
        let bytes = postcard::to_stdvec(request).unwrap_or_default();
        redis::pipe().lpush(&key, bytes).ltrim(&key, 0, QUEUED_REQUESTS - 1).exec(&mut self.redis)
    }

    /// Passes over requests that cannot be read.
    pub fn pop_requests(&mut self) -> RedisResult<Vec<FollowerRequest>> {
        let requests: Vec<Vec<u8>> =
            self.command("RPOP", "errands").arg(QUEUED_REQUESTS).query(&mut self.redis)?;
        Ok(requests.iter().filter_map(|bytes| postcard::from_bytes(bytes).ok()).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_has_the_layout_of_version_1() {
        let page = |name: &str| name.parse().unwrap();
        let key = postcard::from_bytes(&[7]).unwrap();
        let hints = vec![
            Hint::Visited { page: page("/a"), referrer: Some(key) },
            Hint::Doubt(key),
            Hint::Recheck(page("/b")),
        ];
        let bytes = postcard::to_stdvec(&FollowerRequest { hints, mine: true }).unwrap();
        assert_eq!(bytes, b"\x03\x00\x02/a\x01\x07\x01\x07\x02\x02/b\x01");
    }
}
