//! One replica's regular exchange with the fleet.

use std::fs::{File, Metadata};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant, UNIX_EPOCH};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use crate::augment::SiteState;
use crate::base::clock::{DAY, now, seconds};
use crate::base::data_dir::{DataDir, PEERS_DAYS};
use crate::base::store::{self, Stored};
use crate::catalog::Hint;
use crate::config::Config;
use crate::fleet::HintRelay;
use crate::fleet::{Connection, Lease, Replica, SharedFiles, Space, ViewStream, stamp};
use crate::history::logs_to_mine;
use crate::identity::visitor::VisitorKey;

/// What a replica remembers across restarts.
#[derive(Serialize, Deserialize)]
struct Membership {
    replica: u64,
    /// How far it has read the stream of page views.
    cursor: String,
}

impl Stored for Membership {
    const KIND: &str = "replica";
    const READERS: &[store::Reader<Self>] = &[store::read_as::<Self, _>];
}

/// What the other replicas ask of the one that holds the lease.
#[derive(Default, PartialEq, Serialize, Deserialize)]
struct Errands {
    hints: Vec<Hint>,
    mine: bool,
}

pub struct Member {
    state: Arc<SiteState>,
    replica: Arc<Replica>,
    relay: Arc<HintRelay>,
    space: Space,
    data_dir: DataDir,
    keep_days: u32,
    process: u64,
    saved: Membership,
    views: ViewStream,
    files: SharedFiles,
    connection: Option<Connection>,
    last_success: Instant,
    /// It has never been in step with this fleet.
    is_new: bool,
    /// When the connection was made, if that was after an outage.
    reconnected: Option<Instant>,
    /// `None` before the first attempt.
    was_leading: Option<Result<bool, ()>>,
}

fn describe(fault: &anyhow::Error) -> String {
    match fault.downcast_ref::<redis::RedisError>() {
        Some(cause) if cause.is_timeout() => "it does not answer".into(),
        Some(cause) => cause.to_string(),
        None => format!("{fault:#}"),
    }
}

impl Member {
    /// `None` on one machine. Has made its first exchange, or failed to, when it returns.
    pub fn join(config: &Config, state: &Arc<SiteState>, relay: &Arc<HintRelay>) -> Result<Option<Self>> {
        let Some((space, replica)) = config.fleet().zip(state.replica.clone()) else { return Ok(None) };
        let (data_dir, process) = (config.data_dir(), getrandom::u64()?);
        let saved = store::load(&data_dir.membership()).inspect_err(|fault| tracing::error!("{fault}"));
        let saved = saved.ok().flatten();
        let (is_new, saved) =
            (saved.is_none(), saved.unwrap_or(Membership { replica: process, cursor: "0-0".into() }));
        relay.open();
        let mut member = Self {
            views: ViewStream::new(process, saved.cursor.clone()),
            files: SharedFiles::new(data_dir.clone(), saved.replica),
            keep_days: config.log.peers_keep_days(),
            state: state.clone(),
            relay: relay.clone(),
            connection: None,
            reconnected: None,
            last_success: Instant::now(),
            was_leading: None,
            is_new,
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
                    "out of step with the fleet on {server:?}, and serving from local state: {}",
                    describe(fault)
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
        if is_leading || self.last_success.elapsed() > Lease::TERM {
            self.relay.close().into_iter().for_each(|hint| self.state.hint(hint));
        } else {
            self.relay.open();
        }
    }

    /// The connection is dropped after any fault, so that no late answer is taken for the next one.
    fn exchange(&mut self) -> Result<()> {
        self.replica.outbox.seal()?;
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => self
                .space
                .connect()
                .inspect(|_| self.reconnected = self.was_leading.map(|_| Instant::now()))?,
        };
        let switch = &self.state.switch;
        if switch.adopt(connection.highest_switch(switch.version())?) {
            store::save(&self.data_dir.switch(), switch)?;
        }
        self.views.send(&mut connection, &self.replica.outbox, self.keep_days)?;
        if self.is_new {
            // Redis may have come back empty, and the older replicas' model and catalog must go in first.
            if self.reconnected.is_some_and(|since| since.elapsed() < Lease::TERM) {
                self.connection = Some(connection);
                bail!("a new replica lets the others go first");
            }
            store::save(&self.data_dir.membership(), &self.saved)?;
            self.is_new = false;
        }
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
        self.replica.lease.renew(&mut connection, self.process, has_caught_up, self.history_bytes()?)?;
        self.share_errands(&mut connection)?;
        self.connection = Some(connection);
        Ok(())
    }

    /// The key file's time says when the key was made.
    fn share_key(&self, connection: &mut Connection) -> Result<()> {
        let (own, path) = (self.state.key(), self.data_dir.key());
        let made = stamp(&path).context("the visitor key is not stored")?;
        let (oldest, made) = connection.oldest_key(&postcard::to_stdvec(&own)?, made)?;
        let oldest: VisitorKey =
            postcard::from_bytes(&oldest).context("the visitor key in Redis is damaged")?;
        if oldest != own {
            self.state.set_key(oldest);
            store::save(&path, &oldest)?;
            File::open(path)?.set_modified(UNIX_EPOCH + Duration::from_millis(made))?;
        }
        Ok(())
    }

    fn history_bytes(&self) -> Result<u64> {
        let logs = logs_to_mine(&self.data_dir)?;
        let is_recent =
            |file: &Metadata| file.modified().is_ok_and(|time| seconds(time) + PEERS_DAYS * DAY > now());
        Ok(logs.iter().flat_map(|log| log.metadata()).filter(is_recent).map(|file| file.len()).sum())
    }

    fn share_errands(&self, connection: &mut Connection) -> Result<()> {
        let wanted = &self.state.mining_is_wanted;
        let take_on = |Errands { hints, mine }| {
            wanted.fetch_or(mine, Relaxed);
            hints.into_iter().for_each(|hint| self.state.hint(hint));
        };
        if self.replica.lease.is_held() {
            connection.pop_errands()?.iter().flat_map(|bytes| postcard::from_bytes(bytes)).for_each(take_on);
            return Ok(());
        }
        let errands = Errands { hints: self.relay.take_hints(), mine: wanted.swap(false, Relaxed) };
        if errands != Errands::default() {
            connection.push_errands(&postcard::to_stdvec(&errands)?).inspect_err(|_| take_on(errands))?;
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_released_replica_keeps_its_name() {
        let membership: Membership = store::fixtures::upgrade("version-1/replica.awars");
        assert_eq!(membership.replica, 0x8a6b_6670_c26e_b745);
    }
}
