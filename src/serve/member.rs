//! One replica's regular exchange with the fleet.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::augment::SiteState;
use crate::catalog::{Relay, Tip};
use crate::config::Config;
use crate::data_dir::{DataDir, PEERS_DAYS};
use crate::fleet::{Connection, Lease, Replica, SharedFiles, Space, ViewStream};
use crate::store::{self, Stored};
use crate::sync::lock;
use crate::visitor::VisitorKey;

const QUEUED_ERRANDS: isize = 100;

/// What a replica remembers across restarts.
#[derive(Serialize, Deserialize)]
struct Membership {
    replica: u64,
    /// How far it has read the stream of page views.
    cursor: String,
}

impl Stored for Membership {
    const KIND: &str = "replica";
    const VERSION: u32 = 1;
}

/// What the other replicas ask of the one that holds the lease.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Errands {
    tips: Vec<Tip>,
    mine: bool,
}

pub struct Member {
    state: Arc<SiteState>,
    replica: Arc<Replica>,
    relay: Relay,
    space: Space,
    data_dir: DataDir,
    keep_days: u32,
    process: u64,
    saved: Membership,
    views: ViewStream,
    files: SharedFiles,
    connection: Option<Connection>,
    last_success: Instant,
    /// `None` before the first attempt.
    was_leading: Option<Result<bool, ()>>,
}

impl Member {
    /// `None` on one machine. Has made its first exchange, or failed to, when it returns.
    pub fn join(config: &Config, state: &Arc<SiteState>, relay: &Relay) -> Result<Option<Self>> {
        let Some((space, replica)) = config.fleet().zip(state.replica.clone()) else { return Ok(None) };
        let (data_dir, process) = (config.data_dir(), getrandom::u64()?);
        let saved = store::load(&data_dir.membership()).inspect_err(|fault| tracing::error!("{fault}"));
        let saved = saved.ok().flatten().unwrap_or(Membership { replica: process, cursor: String::new() });
        *lock(relay) = Some(Vec::new());
        let mut member = Self {
            views: ViewStream::new(
                process,
                if saved.cursor.is_empty() { "0-0" } else { &saved.cursor }.into(),
            ),
            files: SharedFiles::new(data_dir.clone(), saved.replica),
            keep_days: config.log.keep_days.map_or(PEERS_DAYS, |days| days.get().min(PEERS_DAYS)),
            state: state.clone(),
            relay: relay.clone(),
            connection: None,
            last_success: Instant::now(),
            was_leading: None,
            replica,
            space,
            data_dir,
            process,
            saved,
        };
        member.tick();
        Ok(Some(member))
    }

    pub fn tick(&mut self) {
        let outcome = self.exchange();
        let (server, is_leading) = (&self.space.server, self.replica.lease.is_held());
        let status = outcome.as_ref().map(|()| is_leading).map_err(drop);
        if self.was_leading.replace(status) != Some(status) {
            match &outcome {
                Err(fault) => tracing::error!(
                    "out of step with the fleet on {server:?}, and serving from local state: {fault:#}"
                ),
                Ok(()) if is_leading => tracing::info!(
                    "this replica mines and keeps the catalog for {}* on {server:?}",
                    self.space.key("")
                ),
                Ok(()) => {
                    tracing::info!("this replica follows another for {}* on {server:?}", self.space.key(""))
                }
            }
        }
        self.state.is_in_step.store(outcome.is_ok(), Relaxed);
        if outcome.is_ok() {
            self.last_success = Instant::now();
        }
        // A page that stops being public must leave the panels even while Redis is away.
        let mut relay = lock(&self.relay);
        if is_leading || self.last_success.elapsed() > Lease::TERM {
            relay.take().into_iter().flatten().for_each(|tip| self.state.tip(tip));
        } else {
            relay.get_or_insert_default();
        }
    }

    /// The connection is dropped after any fault, so that no late answer is taken for the next one.
    fn exchange(&mut self) -> Result<()> {
        self.replica.outbox.seal()?;
        let mut connection = self.connection.take().map_or_else(|| self.space.connect(), Ok)?;
        self.share_switch(&mut connection)?;
        self.views.send(&mut connection, &self.replica.outbox, self.keep_days)?;
        self.share_key(&mut connection)?;
        self.files.sync(&mut connection, self.replica.lease.is_held())?;
        let has_caught_up = self.views.receive(&mut connection, &self.replica.outbox, &self.data_dir)?;
        if self.saved.cursor != self.views.cursor {
            store::save(
                &self.data_dir.membership(),
                &Membership { cursor: self.views.cursor.clone(), ..self.saved },
            )?;
            self.saved.cursor.clone_from(&self.views.cursor);
        }
        // Last, so that a replica whose disk fails gives the lease up.
        self.replica.lease.renew(&mut connection, self.process, has_caught_up)?;
        self.share_errands(&mut connection)?;
        self.connection = Some(connection);
        Ok(())
    }

    fn share_switch(&self, connection: &mut Connection) -> Result<()> {
        let (key, switch) = (self.space.key("switch"), &self.state.switch);
        let mut pipeline = redis::pipe();
        pipeline.cmd("ZADD").arg((&key, "GT", switch.version(), "panel")).ignore().zscore(&key, "panel");
        let (version,): (f64,) = pipeline.query(&mut connection.redis)?;
        if switch.adopt(version as u64) {
            store::save(&self.data_dir.switch(), switch)?;
        }
        Ok(())
    }

    /// The first replica's key becomes everyone's.
    fn share_key(&self, connection: &mut Connection) -> Result<()> {
        let (name, own) = (self.space.key("key"), self.state.key());
        let (shared,): (Vec<u8>,) = redis::pipe()
            .set_nx(&name, postcard::to_stdvec(&own)?)
            .ignore()
            .get(&name)
            .query(&mut connection.redis)?;
        let shared: VisitorKey =
            postcard::from_bytes(&shared).with_context(|| format!("{name} is no visitor key"))?;
        if shared != own {
            self.state.set_key(shared);
            store::save(&self.data_dir.key(), &shared)?;
        }
        Ok(())
    }

    fn share_errands(&self, connection: &mut Connection) -> Result<()> {
        let (key, wanted) = (self.space.key("errands"), &self.state.mining_is_wanted);
        if self.replica.lease.is_held() {
            let queued: Vec<Vec<u8>> =
                connection.command("RPOP", "errands").arg(QUEUED_ERRANDS).query(&mut connection.redis)?;
            for Errands { tips, mine } in queued.iter().flat_map(|bytes| postcard::from_bytes(bytes)) {
                wanted.fetch_or(mine, Relaxed);
                tips.into_iter().for_each(|tip| self.state.tip(tip));
            }
            return Ok(());
        }
        let errands = Errands {
            tips: lock(&self.relay).as_mut().map(std::mem::take).unwrap_or_default(),
            mine: wanted.swap(false, Relaxed),
        };
        if errands != Errands::default() {
            redis::pipe()
                .lpush(&key, postcard::to_stdvec(&errands)?)
                .ltrim(&key, 0, QUEUED_ERRANDS - 1)
                .exec(&mut connection.redis)?;
        }
        Ok(())
    }

    /// Sends what is left, and lets another replica take over at once.
    pub fn leave(&mut self) {
        self.tick();
        if let Some(mut connection) = self.connection.take() {
            let _ = self.replica.lease.release(&mut connection, self.process);
        }
    }
}
