//! One replica's regular exchange with the fleet.

use std::fs::Metadata;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use crate::admin::Control;
use crate::augment::Published;
use crate::base::clock::{DAY, now, seconds};
use crate::base::data_dir::{DataDir, PEERS_DAYS};
use crate::base::store::{self, StoreError};
use crate::catalog::Message;
use crate::config::SiteConfig;
use crate::fleet::{
    FleetError, FollowerRequest, HintRelay, Lease, Membership, RedisConnection, Replica, SharedFiles, Space,
    ViewStream, share_key,
};
use crate::history::logs_to_mine;

pub struct Member {
    published: Arc<Published>,
    control: Arc<Control>,
    replica: Arc<Replica>,
    relay: Arc<HintRelay>,
    space: Space,
    data_dir: DataDir,
    keep_days: u32,
    /// Tells this run of the replica from its others.
    process: u64,
    saved: Membership,
    views: ViewStream,
    files: SharedFiles,
    connection: Option<RedisConnection>,
    last_success: Instant,
    /// It has never been in step with this fleet.
    is_new: bool,
    /// When the connection was made, if that was after an outage.
    reconnected: Option<Instant>,
    /// `None` before the first attempt.
    role: Option<Role>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Leader,
    Follower,
    OutOfStep,
}

impl Member {
    /// `None` on one machine. Has made its first exchange, or failed to, when it returns.
    pub fn join(
        config: &SiteConfig,
        published: &Arc<Published>,
        control: &Arc<Control>,
        relay: &Arc<HintRelay>,
    ) -> Result<Option<Self>, getrandom::Error> {
        let Some((space, replica)) = config.fleet().zip(control.replica.clone()) else { return Ok(None) };
        let process = getrandom::u64()?;
        let stored =
            store::load(&config.data_dir.membership()).inspect_err(|fault| tracing::error!("{fault}"));
        let stored = stored.ok().flatten();
        let is_new = stored.is_none();
        let saved = stored.unwrap_or_else(|| Membership::new(process));
        relay.open();
        let mut member = Self {
            published: published.clone(),
            control: control.clone(),
            replica,
            relay: relay.clone(),
            space,
            data_dir: config.data_dir.clone(),
            keep_days: config.log.peers_keep_days(),
            process,
            views: ViewStream::new(process, saved.cursor.clone()),
            files: SharedFiles::new(config.data_dir.clone(), saved.replica),
            saved,
            connection: None,
            last_success: Instant::now(),
            is_new,
            reconnected: None,
            role: None,
        };
        member.tick();
        Ok(Some(member))
    }

    pub fn tick(&mut self) {
        let outcome = self.exchange();
        let holds_lease = self.replica.lease.is_held();
        self.report(&outcome, holds_lease);
        self.replica.is_in_step.store(outcome.is_ok(), Relaxed);
        if outcome.is_ok() {
            self.last_success = Instant::now();
        }
        // A page that stops being public must leave the panels even while Redis is away.
        if holds_lease || self.last_success.elapsed() > Lease::TERM {
            self.take_on(FollowerRequest { hints: self.relay.close(), mine: false });
        } else {
            self.relay.open();
        }
    }

    /// Sends what is left, and lets another replica take over at once.
    pub fn leave(mut self) {
        self.tick();
        if let Some(connection) = &mut self.connection {
            let _ = self.replica.lease.release(connection, self.process);
        }
    }

    /// Tells the owner when the replica's role changes.
    fn report(&mut self, outcome: &Result<(), FleetError>, holds_lease: bool) {
        let role = match outcome {
            Ok(()) if holds_lease => Role::Leader,
            Ok(()) => Role::Follower,
            Err(_) => Role::OutOfStep,
        };
        if self.role.replace(role) == Some(role) {
            return;
        }
        let server = &self.space.server;
        let keys = self.space.key("*");
        match outcome {
            Ok(()) if holds_lease => {
                tracing::info!("this replica mines and keeps the catalog for {keys} on {server:?}")
            }
            Ok(()) => tracing::info!("this replica follows another for {keys} on {server:?}"),
            Err(fault) => {
                tracing::error!(
                    "out of step with the fleet on {server:?}, and serving from local state: {fault}"
                )
            }
        }
    }

    /// The connection is dropped after any fault, so that no late answer is taken for the next one.
    fn exchange(&mut self) -> Result<(), FleetError> {
        self.replica.outbox.seal()?;
        let mut connection = match self.connection.take() {
            Some(connection) => connection,
            None => self.connect()?,
        };
        let switch = &self.published.switch;
        if switch.adopt(connection.highest_switch(switch.version())?) {
            store::save(&self.data_dir.switch(), switch)?;
        }
        self.views.send(&mut connection, &self.replica.outbox, self.keep_days)?;
        if self.is_new {
            // Redis may have come back empty, and the older replicas' model and catalog must go in first.
            if self.reconnected.is_some_and(|since| since.elapsed() < Lease::TERM) {
                self.connection = Some(connection);
                return Err(FleetError::Yielding);
            }
            store::save(&self.data_dir.membership(), &self.saved)?;
            self.is_new = false;
        }
        share_key(&mut connection, self.published.key(), &self.data_dir.key(), |key| {
            self.published.set_key(key)
        })?;
        self.files.sync(&mut connection, self.replica.lease.is_held())?;
        let has_caught_up = self.views.receive(&mut connection, &self.replica.outbox, &self.data_dir)?;
        if self.saved.cursor != self.views.cursor {
            let membership = Membership { cursor: self.views.cursor.clone(), ..self.saved };
            store::save(&self.data_dir.membership(), &membership)?;
            self.saved = membership;
        }
        // Last, so that a replica whose disk fails gives the lease up.
        self.replica.lease.renew(&mut connection, self.process, has_caught_up, self.history_bytes()?)?;
        self.share_requests(&mut connection)?;
        self.connection = Some(connection);
        Ok(())
    }

    fn connect(&mut self) -> Result<RedisConnection, FleetError> {
        let connection = self.space.connect()?;
        self.reconnected = self.role.map(|_| Instant::now());
        Ok(connection)
    }

    fn history_bytes(&self) -> Result<u64, StoreError> {
        let logs = logs_to_mine(&self.data_dir)?;
        let is_recent =
            |file: &Metadata| file.modified().is_ok_and(|time| seconds(time) + PEERS_DAYS * DAY > now());
        Ok(logs.iter().flat_map(|log| log.metadata()).filter(is_recent).map(|file| file.len()).sum())
    }

    fn share_requests(&self, connection: &mut RedisConnection) -> Result<(), FleetError> {
        if self.replica.lease.is_held() {
            for request in connection.pop_requests()? {
                self.take_on(request);
            }
            return Ok(());
        }
        let request =
            FollowerRequest { hints: self.relay.take_hints(), mine: self.control.take_mining_request() };
        if request != FollowerRequest::default()
            && let Err(fault) = connection.push_request(&request)
        {
            self.take_on(request);
            return Err(fault.into());
        }
        Ok(())
    }

    /// Hands a request to this replica's own background work.
    fn take_on(&self, request: FollowerRequest) {
        if request.mine {
            self.control.ask_for_mining();
        }
        for hint in request.hints {
            self.control.tell_catalog(Message::Hint(hint));
        }
    }
}
