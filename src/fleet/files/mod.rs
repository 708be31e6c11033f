//! Keeps the model, the catalog, the imports and each replica's counts the same on every disk.
//!
//! A file's modification time is its version, and the newest wins. The catalog is the exception: that
//! of the replica with the lease wins.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, UNIX_EPOCH};

use anyhow::{Context, Result, ensure};

use super::{Connection, Lease};
use crate::base::clock::DAY;
use crate::base::data_dir::{CATALOG, DataDir, MODEL, PEERS_DAYS, create_private, files_in};
use crate::base::store::{self, Draft};

/// Redis takes values of up to 512 MB.
const MAX_FILE_BYTES: u64 = 500 << 20;
/// After a failed write, so that a full disk does not keep Redis busy with downloads.
const REST: Duration = Duration::from_secs(10);

/// Milliseconds since 1970.
type Stamp = u64;

pub struct SharedFiles {
    data_dir: DataDir,
    /// Is in the names of this replica's own files.
    replica: String,
    /// Each file's stamps, here and in Redis, when it was last looked at.
    seen: HashMap<String, [Option<Stamp>; 2]>,
    /// Since when the catalog here has been newer than the one in Redis.
    ahead_since: Option<Instant>,
    failed: Option<Instant>,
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

    pub fn sync(&mut self, connection: &mut Connection, keeps_catalog: bool) -> Result<()> {
        ensure!(
            self.failed.is_none_or(|failed| failed.elapsed() > REST),
            "the data directory cannot be written"
        );
        let index: HashMap<String, Stamp> =
            connection.command("HGETALL", "stamps").query(&mut connection.redis)?;
        let (seconds, _): (u64, u64) = redis::cmd("TIME").query(&mut connection.redis)?;
        let oldest = seconds.saturating_sub((PEERS_DAYS * DAY).into()) * 1000;
        let names = self.names(&index)?;
        self.seen.retain(|name, _| names.contains(name));
        for name in names {
            let Some((path, is_own)) = self.place(&name) else { continue };
            let (mut local, remote) = (stamp(&path), index.get(&name).copied());
            let seen = self.seen.get(&name).copied();
            if ![MODEL, CATALOG].contains(&&*name) && local.max(remote).is_some_and(|newest| newest < oldest)
            {
                if remote.is_some() {
                    let [stamps, files] = ["stamps", "files"].map(|key| connection.space.key(key));
                    redis::pipe()
                        .atomic()
                        .hdel(stamps, &name)
                        .hdel(files, &name)
                        .exec(&mut connection.redis)?;
                }
                continue;
            } else if local == remote || seen == Some([local, remote]) {
                self.seen.insert(name, [local, remote]);
                continue;
            }
            // After an outage, the copy in Redis may list a page that has since become private.
            if name == CATALOG
                && remote.is_some()
                && local > remote
                && !keeps_catalog
                && self.ahead_since.get_or_insert_with(Instant::now).elapsed() < Lease::TERM * 2
            {
                continue;
            }
            self.ahead_since.take_if(|_| name == CATALOG);
            let is_changed = local.is_some() && seen.is_some_and(|[before, _]| before != local);
            let may_publish = name != CATALOG || keeps_catalog;
            let mut shared = remote;
            if is_own && local.is_none() && name.ends_with(".import") {
                // An empty file in its place withdraws a deleted import from the other replicas.
                if connection.command("HSTRLEN", "files").arg(&name).query::<u64>(&mut connection.redis)? > 0
                {
                    shared = remote.map(|remote| remote + 1);
                    publish(connection, &name, &[], shared)?;
                }
            } else if local.is_some()
                && (remote.is_none() || may_publish && (is_own || is_changed || local > remote))
            {
                let newest = local.max(remote.map(|remote| remote + 1));
                if let Some(bytes) = read(&path, newest)
                    .map_err(|fault| tracing::error!("{} is not shared: {fault:#}", path.display()))
                    .ok()
                    .flatten()
                {
                    publish(connection, &name, &bytes, newest)?;
                    (local, shared) = (newest, newest);
                }
            } else if !is_own && self.download(connection, &name, &path, remote.unwrap_or(0))? {
                local = remote;
            }
            self.seen.insert(name, [local, shared]);
        }
        Ok(())
    }

    fn names(&self, index: &HashMap<String, Stamp>) -> Result<BTreeSet<String>> {
        let stem = |path: &PathBuf| path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let mut names: BTreeSet<String> = index.keys().cloned().collect();
        names.extend([MODEL.into(), CATALOG.into(), format!("{}.effect", self.replica)]);
        let imports = files_in(&self.data_dir.imports(), |name| name.ends_with(".awars"))?;
        names.extend(imports.iter().map(|path| format!("{}.{}.import", stem(path), self.replica)));
        let copies = files_in(&self.data_dir.peers(), |name| !name.ends_with(".log"))?;
        names.extend(copies.iter().filter_map(|path| Some(path.file_name()?.to_str()?.to_owned())));
        Ok(names)
    }

    /// Where a file is kept, and whether only this replica writes it. `None` if the name is unknown.
    fn place(&self, name: &str) -> Option<(PathBuf, bool)> {
        let is_id = |id: &str| id.len() == 16 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        Some(match name.split('.').collect::<Vec<_>>()[..] {
            _ if name == MODEL => (self.data_dir.model(), false),
            _ if name == CATALOG => (self.data_dir.catalog(), false),
            [replica, "effect"] if replica == self.replica => (self.data_dir.effect(), true),
            [import, replica, "import"] if is_id(import) && replica == self.replica => {
                (self.data_dir.imports().join(import).with_extension("awars"), true)
            }
            [ref ids @ .., "effect" | "import"] if ids.iter().all(|id| is_id(id)) => {
                (self.data_dir.peers().join(name), false)
            }
            _ => return None,
        })
    }

    /// False if what Redis holds is of no use.
    fn download(
        &mut self,
        connection: &mut Connection,
        name: &str,
        path: &Path,
        stamp: Stamp,
    ) -> Result<bool> {
        let Some(bytes): Option<Vec<u8>> =
            connection.command("HGET", "files").arg(name).query(&mut connection.redis)?
        else {
            return Ok(false);
        };
        if !is_whole(&bytes, path) {
            tracing::error!("the {name} in Redis is damaged, and is not used");
            return Ok(false);
        }
        create_private(&self.data_dir.peers())
            .context("cannot create the folder for other replicas' files")
            .and_then(|()| {
                Ok(Draft::copy(path, &bytes, UNIX_EPOCH + Duration::from_millis(stamp))?.publish()?)
            })
            .inspect_err(|_| self.failed = Some(Instant::now()))?;
        Ok(true)
    }
}

fn is_whole(bytes: &[u8], path: &Path) -> bool {
    store::is_intact(bytes) || bytes.is_empty() && path.extension().is_some_and(|kind| kind == "import")
}

/// Also gives the file its new stamp. `None` if it was replaced meanwhile.
fn read(path: &Path, newest: Option<Stamp>) -> Result<Option<Vec<u8>>> {
    let mut file = fs::File::open(path)?;
    let (time, metadata) = (UNIX_EPOCH + Duration::from_millis(newest.unwrap_or(0)), file.metadata()?);
    ensure!(metadata.len() <= MAX_FILE_BYTES, "it is over 500 MB");
    let Err(behind) = metadata.modified()?.duration_since(time + Duration::from_millis(1)) else {
        return Ok(None);
    };
    let mut bytes = Vec::new();
    std::io::Read::read_to_end(&mut file, &mut bytes)?;
    ensure!(is_whole(&bytes, path), "it is damaged");
    if behind.duration() > Duration::from_millis(1) {
        file.set_modified(time)?;
    }
    Ok(Some(bytes))
}

fn publish(connection: &mut Connection, name: &str, bytes: &[u8], stamp: Option<Stamp>) -> Result<()> {
    let [stamps, files] = ["stamps", "files"].map(|key| connection.space.key(key));
    Ok(redis::pipe()
        .atomic()
        .hset(files, name, bytes)
        .hset(stamps, name, stamp.unwrap_or(0))
        .exec(&mut connection.redis)?)
}
