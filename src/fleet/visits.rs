//! Live visits in Redis. A request waits for one only briefly, and not at all while Redis is slow.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use redis::aio::MultiplexedConnection;
use redis::{RedisResult, Value};
use thread_local::ThreadLocal;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, sleep, timeout};

use super::Space;
use crate::base::clock::Seconds;
use crate::identity::visitor::{SESSION_TIMEOUT, VisitorId};
use crate::visits::Visitor;

const QUEUED_COMMANDS: usize = 1024;
const RECONNECT_PAUSE: Duration = Duration::from_millis(250);

pub struct SharedVisits {
    link: Arc<Link>,
    /// Each thread has its own connection, so that a lookup wakes no other thread.
    connections: ThreadLocal<mpsc::Sender<Command>>,
    max_visits: usize,
    /// A period of one session timeout, and in the lower half how many visits were shared in it.
    quota: AtomicU64,
    missed: AtomicU64,
}

struct Link {
    space: Space,
    /// From a missed deadline until an answer comes in time.
    is_late: AtomicBool,
}

enum Command {
    Get { visitor: VisitorId, due: Instant, reply: oneshot::Sender<Option<Visitor>> },
    Set(VisitorId, Vec<u8>),
}

pub struct Lookup {
    pub visitor: VisitorId,
    reply: oneshot::Receiver<Option<Visitor>>,
    patience: Duration,
}

impl SharedVisits {
    pub(super) fn new(space: Space, max_visits: usize) -> Self {
        let link = Arc::new(Link { space, is_late: false.into() });
        Self { link, connections: ThreadLocal::new(), max_visits, quota: 0.into(), missed: 0.into() }
    }

    pub fn ask(&self, visitor: VisitorId, patience: Duration) -> Lookup {
        let (reply, answer) = oneshot::channel();
        self.send(Command::Get { visitor, due: Instant::now() + patience, reply });
        Lookup { visitor, reply: answer, patience }
    }

    pub async fn answer(&self, mut lookup: Lookup) -> Option<Visitor> {
        let mut answer = lookup.reply.try_recv().ok();
        if answer.is_none() && !lookup.reply.is_terminated() && !self.link.is_late.load(Relaxed) {
            answer = timeout(lookup.patience, lookup.reply).await.ok().and_then(Result::ok);
        }
        if answer.is_none() {
            self.link.is_late.store(true, Relaxed);
            self.missed.fetch_add(1, Relaxed);
        }
        answer?
    }

    /// Lookups that were not answered in time.
    pub fn missed(&self) -> u64 {
        self.missed.load(Relaxed)
    }

    /// At most `max_visits` visits are shared in each period, which bounds the keys in Redis.
    pub fn share(&self, visitor: VisitorId, visit: &mut Visitor, now: Seconds) {
        let period = now / SESSION_TIMEOUT;
        let admit = |quota: u64| match (quota >> 32 == u64::from(period), quota as u32 as usize) {
            (true, count) => (count < self.max_visits).then_some(quota + 1),
            (false, _) => Some(u64::from(period) << 32 | 1),
        };
        if visit.shared_in == period as u16 || self.quota.fetch_update(Relaxed, Relaxed, admit).is_ok() {
            visit.shared_in = period as u16;
            self.send(Command::Set(visitor, visit.to_bytes()));
        }
    }

    fn send(&self, command: Command) {
        let connection = self.connections.get_or(|| {
            let (sender, commands) = mpsc::channel(QUEUED_COMMANDS);
            tokio::spawn(self.link.clone().run(commands));
            sender
        });
        let _ = connection.try_send(command);
    }
}

impl Link {
    /// Faults are not reported here, since the fleet's own connection meets them too.
    async fn run(self: Arc<Self>, mut commands: mpsc::Receiver<Command>) {
        while !commands.is_closed() {
            if let Ok(connection) = self.space.server.client.get_multiplexed_async_connection().await {
                let _ = self.serve(connection, &mut commands).await;
            }
            sleep(RECONNECT_PAUSE).await;
            while commands.try_recv().is_ok() {}
        }
    }

    async fn serve(
        &self,
        mut connection: MultiplexedConnection,
        commands: &mut mpsc::Receiver<Command>,
    ) -> RedisResult<()> {
        let key = |visitor: &VisitorId| self.space.key(format_args!("visit:2:{:x}", visitor.0));
        let mut batch = Vec::new();
        while commands.recv_many(&mut batch, QUEUED_COMMANDS).await > 0 {
            let mut pipeline = redis::pipe();
            for command in &batch {
                match command {
                    Command::Get { visitor, .. } => pipeline.get(key(visitor)),
                    Command::Set(visitor, visit) => {
                        pipeline.set_ex(key(visitor), visit, SESSION_TIMEOUT.into())
                    }
                };
            }
            // A server that is out of memory refuses writes, and still answers reads.
            let values: Vec<Value> = pipeline.ignore_errors().query_async(&mut connection).await?;
            let now = Instant::now();
            for (command, value) in batch.drain(..).zip(values) {
                if let Command::Get { due, reply, .. } = command {
                    self.is_late.fetch_and(now > due, Relaxed);
                    let _ = reply.send(if let Value::BulkString(bytes) = value {
                        Visitor::from_bytes(&bytes)
                    } else {
                        None
                    });
                }
            }
        }
        Ok(())
    }
}
