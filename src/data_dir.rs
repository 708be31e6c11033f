//! The layout of a site's data directory.

use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::store;
use crate::visitor::VisitorKey;

const OWNER_ONLY: u32 = 0o700;
/// An empty file, whose presence is all that it says.
const SWITCHED_OFF: &str = "panel-off";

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
        self.0.join("model.awars")
    }

    pub fn catalog(&self) -> PathBuf {
        self.0.join("catalog.awars")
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

    pub fn is_switched_off(&self) -> bool {
        self.0.join(SWITCHED_OFF).exists()
    }

    pub fn set_switched_off(&self, is_off: bool) -> io::Result<()> {
        match (is_off, self.is_switched_off()) {
            (true, false) => fs::write(self.0.join(SWITCHED_OFF), ""),
            (false, true) => fs::remove_file(self.0.join(SWITCHED_OFF)),
            _ => Ok(()),
        }
    }

    /// Makes the directory if need be, and returns its key.
    pub fn prepare(&self) -> Result<VisitorKey> {
        create_private(&self.0)
            .with_context(|| format!("cannot create the data directory {}", self.0.display()))?;
        let path = self.0.join("visitor.key");
        loop {
            match store::load(&path)? {
                Some(key) => return Ok(key),
                None => store::Draft::new(&path, &VisitorKey::random()?)?.publish_if_absent()?,
            }
        }
    }

    /// Claims the directory for one `serve`, for as long as the returned file is open.
    pub fn lock(&self) -> Result<File> {
        let context = || format!("cannot lock the data directory {}", self.0.display());
        let folder = File::open(&self.0).with_context(context)?;
        match folder.try_lock() {
            Ok(()) => Ok(folder),
            Err(TryLockError::WouldBlock) => {
                bail!("another `awars serve` is using {}: give each its own --data-dir", self.0.display())
            }
            Err(TryLockError::Error(cause)) => Err(cause).with_context(context),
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
