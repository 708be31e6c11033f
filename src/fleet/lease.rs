//! The lease under which one replica at a time mines and keeps the catalog.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use redis::{RedisResult, Script};

use super::Connection;
use crate::sync::lock;

const RENEW: &str = "
    local holder = redis.call('GET', KEYS[1])
    if holder ~= ARGV[1] and (holder or ARGV[2] == '0') then return 0 end
    redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[3])
    return 1";
const RELEASE: &str = "if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end";

#[derive(Default)]
pub struct Lease {
    held_until: Mutex<Option<Instant>>,
}

impl Lease {
    pub const TERM: Duration = Duration::from_secs(8);

    pub fn is_held(&self) -> bool {
        lock(&self.held_until).is_some_and(|end| Instant::now() < end)
    }

    /// With `may_take`, also takes a lease that nobody holds.
    pub fn renew(&self, connection: &mut Connection, process: u64, may_take: bool) -> RedisResult<()> {
        // Counted from before the request, so that it ends here no later than in Redis.
        let end = Instant::now() + Self::TERM;
        let is_held: bool = Script::new(RENEW)
            .key(connection.space.key("lease"))
            .arg((process, may_take, Self::TERM.as_millis() as u64))
            .invoke(&mut connection.redis)?;
        *lock(&self.held_until) = is_held.then_some(end);
        Ok(())
    }

    pub fn release(&self, connection: &mut Connection, process: u64) -> RedisResult<()> {
        *lock(&self.held_until) = None;
        Script::new(RELEASE).key(connection.space.key("lease")).arg(process).invoke(&mut connection.redis)
    }
}
