//! Carries page views to every replica's disk, as numbered batches of log lines in a stream.
//!
//! A sender keeps its batches for a while, and sends again those that Redis does not have. A
//! receiver passes over numbers that it has seen. Each run writes to files of its own, so what a
//! restart receives again is in two files, which mining counts once.

use std::collections::VecDeque;
use std::io::Read;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use redis::Script;

use super::{FleetError, RedisConnection};
use crate::access_log::{Line, LineBuffer, append_lines, count_lines, date};
use crate::base::clock::{DAY, now};
use crate::base::data_dir::{DataDir, create_private};
use crate::base::store::StoreError;
use crate::base::sync::lock;

/// About 2.5 million page views, as they are compressed.
const MAX_KEPT_BYTES: usize = 64 << 20;
const KEPT_AFTER_SENDING: Duration = Duration::from_secs(600);
const MAX_STREAM_BYTES: usize = 256 << 20;
const MAX_BATCH_BYTES: u64 = 32 << 20;
const READ_AT_ONCE: usize = 64;
/// For sending, and again for receiving, so that a backlog does not cost the lease.
const MAX_TURN: Duration = Duration::from_secs(1);
const REMEMBERED_SENDERS: usize = 10_000;
/// The id before that of any entry.
pub(super) const STREAM_START: &str = "0-0";

/// Streams trim by count, and batches vary in size. So their bytes are counted beside the stream.
const ADD: &str = "
    local stream, size, mark, seconds = KEYS[1], KEYS[2], KEYS[3], tonumber(ARGV[5])
    local newest = redis.call('XADD', stream, '*', 'from', ARGV[1], 'number', ARGV[2], 'lines', ARGV[3])
    if redis.call('XLEN', stream) == 1 then redis.call('DEL', size) end
    local bytes = redis.call('INCRBY', size, #ARGV[3] + 64)
    redis.call('SET', mark, ARGV[2], 'EX', 3600)
    redis.call('EXPIRE', stream, seconds)
    redis.call('EXPIRE', size, seconds)
    for _ = 1, 1000 do
        local oldest = redis.call('XRANGE', stream, '-', '+', 'COUNT', 1)[1]
        local age = (string.match(newest, '%d+') - string.match(oldest[1], '%d+')) / 1000
        if oldest[1] == newest or (bytes <= tonumber(ARGV[4]) and age <= seconds) then break end
        redis.call('XDEL', stream, oldest[1])
        bytes = redis.call('DECRBY', size, #oldest[2][6] + 64)
    end";

#[derive(Default)]
pub struct Outbox {
    lines: LineBuffer,
    batches: Mutex<Batches>,
    received: AtomicU64,
}

#[derive(Default)]
struct Batches {
    kept: VecDeque<Batch>,
    bytes: usize,
    sealed: u64,
    sent: u64,
}

struct Batch {
    number: u64,
    views: u64,
    sealed: Instant,
    compressed: Vec<u8>,
}

impl Outbox {
    pub fn push(&self, line: &Line) {
        self.lines.push(line);
    }

    /// Page views that Redis was away too long for.
    pub fn dropped(&self) -> u64 {
        self.lines.dropped()
    }

    /// Page views from other replicas since the start.
    pub fn received(&self) -> u64 {
        self.received.load(Relaxed)
    }

    /// Makes a batch of the lines so far.
    pub fn seal(&self) -> Result<(), FleetError> {
        let batches = &mut *lock(&self.batches);
        let mut lines = Vec::new();
        self.lines.swap(&mut lines);
        if !lines.is_empty() {
            let mut compressed = zstd::bulk::compress(&lines, 1).map_err(FleetError::Compression)?;
            compressed.shrink_to_fit();
            batches.bytes += compressed.len();
            batches.sealed += 1;
            batches.kept.push_back(Batch {
                number: batches.sealed,
                views: count_lines(&lines),
                sealed: Instant::now(),
                compressed,
            });
        }
        while let Some(oldest) = batches.kept.pop_front_if(|_| batches.bytes > MAX_KEPT_BYTES) {
            batches.bytes -= oldest.compressed.len();
            self.lines.count_dropped(if oldest.number > batches.sent { oldest.views } else { 0 });
        }
        Ok(())
    }
}

/// An entry's id, and its fields and values.
type StreamEntry = (String, (String, u64, String, u64, String, Vec<u8>));

pub struct ViewStream {
    process: u64,
    /// The id of the last entry read.
    pub cursor: String,
    /// The highest number seen from each process.
    marks: quick_cache::unsync::Cache<u64, u64>,
}

impl ViewStream {
    pub fn new(process: u64, cursor: String) -> Self {
        Self { process, cursor, marks: quick_cache::unsync::Cache::new(REMEMBERED_SENDERS) }
    }

    pub fn send(
        &self,
        connection: &mut RedisConnection,
        outbox: &Outbox,
        keep_days: u32,
    ) -> Result<(), FleetError> {
        let batches = &mut *lock(&outbox.batches);
        let started = Instant::now();
        let keys =
            ["views", "views-size", &format!("sent:{}", self.process)].map(|key| connection.space.key(key));
        batches.sent =
            redis::cmd("GET").arg(&keys[2]).query::<Option<u64>>(&mut connection.redis)?.unwrap_or(0);
        let script = Script::new(ADD);
        let unsent = batches.kept.partition_point(|batch| batch.number <= batches.sent);
        for batch in batches.kept.range(unsent..).take_while(|_| started.elapsed() < MAX_TURN) {
            let arguments =
                (self.process, batch.number, &batch.compressed, MAX_STREAM_BYTES, keep_days * DAY);
            script.key(&keys).arg(arguments).invoke::<()>(&mut connection.redis)?;
            batches.sent = batch.number;
        }
        let is_done =
            |batch: &mut Batch| batch.number <= batches.sent && batch.sealed.elapsed() > KEPT_AFTER_SENDING;
        while let Some(oldest) = batches.kept.pop_front_if(is_done) {
            batches.bytes -= oldest.compressed.len();
        }
        Ok(())
    }

    /// Returns whether it has caught up.
    pub fn receive(
        &mut self,
        connection: &mut RedisConnection,
        outbox: &Outbox,
        data_dir: &DataDir,
    ) -> Result<bool, FleetError> {
        let started = Instant::now();
        // Ids come from the server's clock, and a server that has lost the stream may be behind.
        let newest: Vec<StreamEntry> = connection
            .command("XREVRANGE", "views")
            .arg(("+", &self.cursor, "COUNT", 1))
            .query(&mut connection.redis)?;
        if newest.is_empty() {
            self.cursor = STREAM_START.into();
        }
        while started.elapsed() < MAX_TURN {
            let after = format!("({}", self.cursor);
            let entries: Vec<StreamEntry> = connection
                .command("XRANGE", "views")
                .arg((after, "+", "COUNT", READ_AT_ONCE))
                .query(&mut connection.redis)?;
            let is_last = entries.len() < READ_AT_ONCE;
            for (id, (_, sender, _, number, _, compressed)) in entries {
                if sender != self.process && self.marks.get(&sender).is_none_or(|&mark| mark < number) {
                    outbox.received.fetch_add(self.store(&compressed, data_dir)?, Relaxed);
                    self.marks.insert(sender, number);
                }
                self.cursor = id;
            }
            if is_last {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn store(&self, compressed: &[u8], data_dir: &DataDir) -> Result<u64, FleetError> {
        let path = data_dir.peers().join(format!("{}.{:016x}.log", date(now()), self.process));
        let decoder = zstd::Decoder::with_buffer(compressed).map_err(FleetError::Compression)?;
        let mut lines = Vec::new();
        // An entry that does not decode must not hold up those after it.
        let _ = decoder.take(MAX_BATCH_BYTES).read_to_end(&mut lines);
        create_private(&data_dir.peers())
            .and_then(|()| append_lines(&path, &lines))
            .map_err(StoreError::writing(&path))?;
        Ok(count_lines(&lines))
    }
}
