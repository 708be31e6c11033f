//! The layout of a site's data directory.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

pub const MODEL: &str = "model.awars";
pub const CATALOG: &str = "catalog.awars";
const OWNER_ONLY: u32 = 0o700;
/// How long other replicas' files are kept: a day more than is mined.
pub const PEERS_DAYS: u32 = 91;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DataDir(PathBuf);

impl DataDir {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn access_log(&self) -> PathBuf {
        self.0.join("access.log")
    }

    pub fn model(&self) -> PathBuf {
        self.0.join(MODEL)
    }

    pub fn catalog(&self) -> PathBuf {
        self.0.join(CATALOG)
    }

    pub fn related(&self) -> PathBuf {
        self.0.join("related.awars")
    }

    pub fn effect(&self) -> PathBuf {
        self.0.join("effect.awars")
    }

    pub fn sessions(&self) -> PathBuf {
        self.0.join("sessions.awars")
    }

    pub fn acme(&self) -> PathBuf {
        self.0.join("acme.awars")
    }

    pub fn imports(&self) -> PathBuf {
        self.0.join("imports")
    }

    pub fn key(&self) -> PathBuf {
        self.0.join("visitor.key")
    }

    pub fn switch(&self) -> PathBuf {
        self.0.join("switch.awars")
    }

    pub fn membership(&self) -> PathBuf {
        self.0.join("replica.awars")
    }

    /// Other replicas' page views, imports and counts.
    pub fn peers(&self) -> PathBuf {
        self.0.join("peers")
    }

    /// Makes the directory, if there is none.
    pub fn create(&self) -> Result<()> {
        create_private(&self.0)
            .with_context(|| format!("cannot create the data directory {}", self.0.display()))
    }

    /// Claims the directory for one `serve`, for as long as the returned file is open. `None` if there
    /// is no directory, or its file system has no locks.
    pub fn lock(&self) -> Result<Option<File>> {
        let Ok(folder) = File::open(&self.0) else { return Ok(None) };
        match folder.try_lock() {
            Ok(()) => Ok(Some(folder)),
            Err(TryLockError::WouldBlock) => {
                bail!("another `awars serve` is using {}: give each its own --data-dir", self.0.display())
            }
            Err(TryLockError::Error(_)) => Ok(None),
        }
    }
}

/// Makes a folder that other users cannot read. One that already holds files keeps its mode.
pub fn create_private(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(OWNER_ONLY).create(folder)?;
    if fs::read_dir(folder)?.next().is_none() {
        // A mounted volume may belong to someone else. Each file in it is private anyway.
        let _ = fs::set_permissions(folder, Permissions::from_mode(OWNER_ONLY));
    }
    Ok(())
}

/// The files in `folder` whose names pass `wanted`, in name order. None if there is no such folder.
pub fn files_in(folder: &Path, wanted: impl Fn(&str) -> bool) -> io::Result<Vec<PathBuf>> {
    let entries = match fs::read_dir(folder) {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries?,
    };
    let mut files = Vec::new();
    for entry in entries {
        let entry = entry?;
        if wanted(&entry.file_name().to_string_lossy()) {
            files.push(entry.path());
        }
    }
    files.sort();
    Ok(files)
}
