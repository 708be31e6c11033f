//! The small things that replicas agree on or ask of each other.

use redis::RedisResult;

use super::Connection;

const QUEUED_ERRANDS: isize = 100;

impl Connection {
    /// The highest version of the panel's switch that any replica has.
    pub fn highest_switch(&mut self, own: u64) -> RedisResult<u64> {
        let (key, mut pipeline) = (self.space.key("switch"), redis::pipe());
        pipeline.cmd("ZADD").arg((&key, "GT", own, "panel")).ignore().zscore(&key, "panel");
        pipeline.query(&mut self.redis).map(|(version,): (f64,)| version as u64)
    }

    /// The oldest visitor key that any replica has, and when it was made, in milliseconds.
    pub fn oldest_key(&mut self, own: &[u8], made: u64) -> RedisResult<(Vec<u8>, u64)> {
        let (key, mut pipeline) = (self.space.key("key"), redis::pipe());
        pipeline
            .atomic()
            .cmd("ZADD")
            .arg((&key, "LT", made, own))
            .ignore()
            .zremrangebyrank(&key, 1, -1)
            .ignore();
        pipeline.zrange_withscores(&key, 0, 0).query(&mut self.redis).map(|(oldest,)| oldest)
    }

    /// For the replica that holds the lease.
    pub fn push_errands(&mut self, errands: &[u8]) -> RedisResult<()> {
        let key = self.space.key("errands");
        redis::pipe().lpush(&key, errands).ltrim(&key, 0, QUEUED_ERRANDS - 1).exec(&mut self.redis)
    }

    pub fn pop_errands(&mut self) -> RedisResult<Vec<Vec<u8>>> {
        self.command("RPOP", "errands").arg(QUEUED_ERRANDS).query(&mut self.redis)
    }
}
