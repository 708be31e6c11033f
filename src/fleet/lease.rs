//! The lease under which one replica at a time mines and keeps the catalog.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use redis::{RedisResult, Script};

use super::RedisConnection;
use crate::base::sync::lock;

/// A replica gives way to one that has half as much history again.
const RENEW: &str = "
    local process, may_take, term, history = ARGV[1], ARGV[2] == '1', ARGV[3], tonumber(ARGV[4])
    local holder, longest = redis.call('GET', KEYS[1]), tonumber(redis.call('GET', KEYS[2]) or 0)
    if may_take and history >= longest then redis.call('SET', KEYS[2], ARGV[4], 'PX', term) end
    if holder ~= process and (holder or not may_take) then return 0 end
    if longest > history * 1.5 + 1000 then
        redis.call('DEL', KEYS[1])
        return 0
    end
    redis.call('SET', KEYS[1], process, 'PX', term)
    return 1";
const RELEASE: &str = "if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1], KEYS[2]) end";
const KEYS: [&str; 2] = ["lease", "longest-history"];

#[derive(Default)]
pub struct Lease {
    held_until: Mutex<Option<Instant>>,
}

impl Lease {
    pub const TERM: Duration = Duration::from_secs(8);

    pub fn is_held(&self) -> bool {
        lock(&self.held_until).is_some_and(|end| Instant::now() < end)
    }

    /// With `may_take`, also takes a lease that nobody holds. `history` is the bytes of logs that it would mine.
    pub fn renew(
        &self,
        connection: &mut RedisConnection,
        process: u64,
        may_take: bool,
        history: u64,
    ) -> RedisResult<()> {
        // Counted from before the request, so that it ends here no later than in Redis.
        let end = Instant::now() + Self::TERM;
        let is_held: bool = Script::new(RENEW)
            .key(&KEYS.map(|key| connection.space.key(key)))
            .arg((process, may_take, Self::TERM.as_millis() as u64, history))
            .invoke(&mut connection.redis)?;
        *lock(&self.held_until) = is_held.then_some(end);
        Ok(())
    }

    pub fn release(&self, connection: &mut RedisConnection, process: u64) -> RedisResult<()> {
        *lock(&self.held_until) = None;
        Script::new(RELEASE)
            .key(&KEYS.map(|key| connection.space.key(key)))
            .arg(process)
            .invoke(&mut connection.redis)
    }
}
