//! Replacing a file atomically.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use tempfile::NamedTempFile;

use super::{StoreError, Stored};

/// Starts the name of a file that is still being written.
pub const DRAFT_PREFIX: &str = ".draft-";

/// A stored file that is complete on disk, and is deleted unless it is published.
pub struct Draft {
    pub path: PathBuf,
    file: NamedTempFile,
}

impl Draft {
    pub fn new<T: Stored>(path: &Path, value: &T) -> Result<Self, StoreError> {
        Self::write(path, |mut file| {
            let payload = postcard::to_stdvec(value).map_err(io::Error::other)?;
            writeln!(file, "awars {} {}", T::KIND, T::VERSION)?;
            file.write_all(&crc32fast::hash(&payload).to_le_bytes())?;
            file.write_all(&payload)
        })
    }

    /// Drafts a copy of a file that was stored elsewhere.
    pub fn copy(path: &Path, bytes: &[u8], modified: SystemTime) -> Result<Self, StoreError> {
        Self::write(path, |mut file| file.write_all(bytes).and_then(|()| file.set_modified(modified)))
    }

    /// Makes an empty draft, for another process to put a stored file at [`Self::location`].
    pub fn reserve(path: &Path) -> Result<Self, StoreError> {
        Self::write(path, |_| Ok(()))
    }

    pub fn location(&self) -> &Path {
        self.file.path()
    }

    fn write(path: &Path, fill: impl FnOnce(&fs::File) -> io::Result<()>) -> Result<Self, StoreError> {
        let write = || {
            let file = NamedTempFile::with_prefix_in(DRAFT_PREFIX, path.parent().unwrap_or(Path::new(".")))?;
            fill(file.as_file())?;
            file.as_file().sync_all()?;
            Ok(Self { path: path.into(), file })
        };
        write().map_err(StoreError::writing(path))
    }

    pub fn publish(self) -> Result<(), StoreError> {
        self.file
            .persist(&self.path)
            .map(drop)
            .map_err(|failure| StoreError::Write { path: self.path, cause: failure.error })
    }

    /// Publishes the file, unless another process has written one first.
    pub fn publish_if_absent(self) -> Result<(), StoreError> {
        match self.file.persist_noclobber(&self.path) {
            Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => {
                Err(StoreError::Write { path: self.path, cause: failure.error })
            }
            _ => Ok(()),
        }
    }
}
