//! Keeps the model, the catalog, the imports and each replica's counts the same on every disk.

mod step;

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, UNIX_EPOCH};

use redis::RedisResult;

use super::{FleetError, Lease, RedisConnection};
use crate::base::clock::DAY;
use crate::base::data_dir::{CATALOG, DataDir, MODEL, PEERS_DAYS, create_private, files_in};
use crate::base::store::{self, Draft, StoreError};
use step::{Kind, Stamp, Stamps, Step, next_step};

/// Redis takes values of up to 512 MB.
const MAX_FILE_BYTES: u64 = 500 << 20;
/// The pause after a failed write, so that a full disk does not keep Redis busy with downloads.
const REST: Duration = Duration::from_secs(10);

pub struct SharedFiles {
    data_dir: DataDir,
    /// This replica's id, which is in the names of its own files.
    replica: String,
    /// Each file's stamps when it was last looked at.
    seen: HashMap<String, Stamps>,
    /// Since when the catalog here has been newer than the one in Redis.
    ahead_since: Option<Instant>,
    failed: Option<Instant>,
}

/// Why a file stays on this disk alone.
#[derive(Debug, thiserror::Error)]
enum Unshareable {
    #[error(transparent)]
    Unreadable(#[from] io::Error),
    #[error("it is over 500 MB")]
    TooLarge,
    #[error("it is damaged")]
    Damaged,
}

pub fn stamp(path: &Path) -> Option<Stamp> {
    Some(path.metadata().ok()?.modified().ok()?.duration_since(UNIX_EPOCH).ok()?.as_millis() as Stamp)
}

impl SharedFiles {
    pub fn new(data_dir: DataDir, replica: u64) -> Self {
        Self {
            data_dir,
            replica: format!("{replica:016x}"),
            seen: HashMap::new(),
            ahead_since: None,
            failed: None,
        }
    }

    pub fn sync(&mut self, connection: &mut RedisConnection, holds_lease: bool) -> Result<(), FleetError> {
        if self.failed.is_some_and(|failed| failed.elapsed() <= REST) {
            return Err(FleetError::DiskFailedLately);
        }
        let index: HashMap<String, Stamp> =
            connection.command("HGETALL", "stamps").query(&mut connection.redis)?;
        let (seconds, _): (u64, u64) = redis::cmd("TIME").query(&mut connection.redis)?;
        let oldest = seconds.saturating_sub((PEERS_DAYS * DAY).into()) * 1000;
        let names = self.names(&index)?;
        self.seen.retain(|name, _| names.contains(name));
        for name in names {
            let Some((kind, path)) = self.identify(&name) else { continue };
            let stamps = Stamps { local: stamp(&path), remote: index.get(&name).copied() };
            let step = next_step(kind, stamps, self.seen.get(&name).copied(), oldest, holds_lease);
            if step == Step::DownloadAfterGrace
                && self.ahead_since.get_or_insert_with(Instant::now).elapsed() < Lease::TERM * 2
            {
                continue;
            }
            if kind == Kind::Catalog && step != Step::Nothing {
                self.ahead_since = None;
            }
            let stamps = match step {
                Step::Nothing => stamps,
                Step::Expire => expire(connection, &name, stamps)?,
                Step::Withdraw => withdraw(connection, &name, stamps)?,
                Step::Upload => upload(connection, &name, &path, stamps)?,
                Step::Download | Step::DownloadAfterGrace => {
                    self.download(connection, &name, &path, stamps)?
                }
            };
            self.seen.insert(name, stamps);
        }
        Ok(())
    }

    /// The names of all files that are in Redis or should be.
    fn names(&self, index: &HashMap<String, Stamp>) -> Result<BTreeSet<String>, StoreError> {
        let list = |folder: PathBuf, wanted: fn(&str) -> bool| {
            files_in(&folder, wanted).map_err(StoreError::reading(&folder))
        };
        let mut names: BTreeSet<String> = index.keys().cloned().collect();
        names.extend([MODEL.into(), CATALOG.into(), format!("{}.effect", self.replica)]);
        for import in list(self.data_dir.imports(), |name| name.ends_with(".awars"))? {
            names.insert(format!(
                "{}.{}.import",
                import.file_stem().unwrap_or_default().display(),
                self.replica
            ));
        }
        for copy in list(self.data_dir.peers(), |name| !name.ends_with(".log"))? {
            names.insert(copy.file_name().unwrap_or_default().display().to_string());
        }
        Ok(names)
    }

    /// What a name in Redis stands for, and where that file is kept. `None` if the name is unknown.
    fn identify(&self, name: &str) -> Option<(Kind, PathBuf)> {
        let is_id = |id: &str| id.len() == 16 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        Some(match name.split('.').collect::<Vec<_>>()[..] {
            _ if name == MODEL => (Kind::Model, self.data_dir.model()),
            _ if name == CATALOG => (Kind::Catalog, self.data_dir.catalog()),
            [replica, "effect"] if replica == self.replica => (Kind::OwnCounts, self.data_dir.effect()),
            [import, replica, "import"] if is_id(import) && replica == self.replica => {
                (Kind::OwnImport, self.data_dir.imports().join(import).with_extension("awars"))
            }
            [ref ids @ .., "effect" | "import"] if ids.iter().all(|id| is_id(id)) => {
                (Kind::Copy, self.data_dir.peers().join(name))
            }
            _ => return None,
        })
    }

    /// This and the other steps return the file's stamps afterwards.
    fn download(
        &mut self,
        connection: &mut RedisConnection,
        name: &str,
        path: &Path,
        stamps: Stamps,
    ) -> Result<Stamps, FleetError> {
        let bytes: Option<Vec<u8>> =
            connection.command("HGET", "files").arg(name).query(&mut connection.redis)?;
        let Some(bytes) = bytes else { return Ok(stamps) };
        if !is_whole(&bytes, path) {
            tracing::error!("the {name} in Redis is damaged, and is not used");
            return Ok(stamps);
        }
        let peers = self.data_dir.peers();
        let modified = UNIX_EPOCH + Duration::from_millis(stamps.remote.unwrap_or(0));
        create_private(&peers)
            .map_err(StoreError::writing(&peers))
            .and_then(|()| Draft::copy(path, &bytes, modified)?.publish())
            .inspect_err(|_| self.failed = Some(Instant::now()))?;
        Ok(Stamps { local: stamps.remote, ..stamps })
    }
}

fn expire(connection: &mut RedisConnection, name: &str, stamps: Stamps) -> RedisResult<Stamps> {
    if stamps.remote.is_some() {
        let [index, files] = ["stamps", "files"].map(|key| connection.space.key(key));
        redis::pipe().atomic().hdel(index, name).hdel(files, name).exec(&mut connection.redis)?;
    }
    Ok(Stamps { remote: None, ..stamps })
}

/// An empty file in its place withdraws an import from the other replicas.
fn withdraw(connection: &mut RedisConnection, name: &str, stamps: Stamps) -> RedisResult<Stamps> {
    let length: u64 = connection.command("HSTRLEN", "files").arg(name).query(&mut connection.redis)?;
    if length == 0 {
        return Ok(stamps);
    }
    let stamp = stamps.remote.unwrap_or(0) + 1;
    publish(connection, name, &[], stamp)?;
    Ok(Stamps { remote: Some(stamp), ..stamps })
}

fn upload(connection: &mut RedisConnection, name: &str, path: &Path, stamps: Stamps) -> RedisResult<Stamps> {
    let stamp = stamps.local.max(stamps.remote.map(|remote| remote + 1)).unwrap_or(0);
    match read_and_stamp(path, stamp) {
        Ok(Some(bytes)) => {
            publish(connection, name, &bytes, stamp)?;
            return Ok(Stamps { local: Some(stamp), remote: Some(stamp) });
        }
        Ok(None) => {}
        Err(fault) => tracing::error!("{} is not shared: {fault}", path.display()),
    }
    Ok(stamps)
}

/// `None` if the file was replaced meanwhile.
fn read_and_stamp(path: &Path, stamp: Stamp) -> Result<Option<Vec<u8>>, Unshareable> {
    let mut file = fs::File::open(path)?;
    let metadata = file.metadata()?;
    if metadata.len() > MAX_FILE_BYTES {
        return Err(Unshareable::TooLarge);
    }
    let time = UNIX_EPOCH + Duration::from_millis(stamp);
    let modified = metadata.modified()?;
    if modified >= time + Duration::from_millis(1) {
        return Ok(None);
    }
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes)?;
    if !is_whole(&bytes, path) {
        return Err(Unshareable::Damaged);
    }
    if modified < time {
        file.set_modified(time)?;
    }
    Ok(Some(bytes))
}

fn is_whole(bytes: &[u8], path: &Path) -> bool {
    store::is_intact(bytes) || bytes.is_empty() && path.extension().is_some_and(|kind| kind == "import")
}

fn publish(connection: &mut RedisConnection, name: &str, bytes: &[u8], stamp: Stamp) -> RedisResult<()> {
    let [index, files] = ["stamps", "files"].map(|key| connection.space.key(key));
    redis::pipe().atomic().hset(files, name, bytes).hset(index, name, stamp).exec(&mut connection.redis)
}
