//! Stored files: versioned, checksummed, and replaced atomically.
//!
//! A file is the line `awars KIND VERSION`, a little-endian CRC-32 of the payload, and the payload
//! in postcard.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

pub trait Stored: Serialize + DeserializeOwned {
    const KIND: &str;
    const VERSION: u32;
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot read {path}: {cause}")]
    Read { path: PathBuf, cause: io::Error },
    #[error("cannot write {path}: {cause}")]
    Write { path: PathBuf, cause: io::Error },
    #[error("{path} is damaged or is not an awars {kind} file: {fault}")]
    Damaged { path: PathBuf, kind: &'static str, fault: &'static str },
    #[error("{path} has format version {found}, and this awars reads version {known}: upgrade awars")]
    Version { path: PathBuf, found: u32, known: u32 },
}

/// Starts the name of a file that is still being written.
pub const DRAFT_PREFIX: &str = ".draft-";

/// Reads a stored file. `None` if there is no such file.
pub fn load<T: Stored>(path: &Path) -> Result<Option<T>, StoreError> {
    match fs::read(path) {
        Ok(bytes) => decode(&bytes, path).map(Some),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(StoreError::Read { path: path.into(), cause }),
    }
}

/// `path` is for the error.
pub fn decode<T: Stored>(bytes: &[u8], path: &Path) -> Result<T, StoreError> {
    let damaged = |fault| StoreError::Damaged { path: path.into(), kind: T::KIND, fault };
    let (_, found, rest) = split_header(bytes)
        .filter(|(kind, ..)| *kind == T::KIND)
        .ok_or_else(|| damaged("its header is wrong"))?;
    if found != T::VERSION {
        return Err(StoreError::Version { path: path.into(), found, known: T::VERSION });
    }
    let payload = checked(rest).ok_or_else(|| damaged("its checksum does not match"))?;
    postcard::from_bytes(payload).map_err(|_| damaged("its content does not parse"))
}

/// Whether the bytes are a whole stored file, of any kind and version.
pub fn is_intact(bytes: &[u8]) -> bool {
    split_header(bytes).and_then(|(.., rest)| checked(rest)).is_some()
}

/// Writes a stored file, readable by its owner alone. Readers see the old file or the new one.
pub fn save<T: Stored>(path: &Path, value: &T) -> Result<(), StoreError> {
    Draft::new(path, value)?.publish()
}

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

    /// Of a file that was stored elsewhere.
    pub fn copy(path: &Path, bytes: &[u8], modified: SystemTime) -> Result<Self, StoreError> {
        Self::write(path, |mut file| file.write_all(bytes).and_then(|()| file.set_modified(modified)))
    }

    fn write(path: &Path, fill: impl FnOnce(&fs::File) -> io::Result<()>) -> Result<Self, StoreError> {
        let write = || {
            let file = NamedTempFile::with_prefix_in(DRAFT_PREFIX, path.parent().unwrap_or(Path::new(".")))?;
            fill(file.as_file())?;
            file.as_file().sync_all()?;
            Ok(Self { path: path.into(), file })
        };
        write().map_err(|cause| StoreError::Write { path: path.into(), cause })
    }

    pub fn publish(self) -> Result<(), StoreError> {
        self.file
            .persist(&self.path)
            .map(drop)
            .map_err(|failure| StoreError::Write { path: self.path, cause: failure.error })
    }

    /// A file that another process wrote first stays.
    pub fn publish_if_absent(self) -> Result<(), StoreError> {
        match self.file.persist_noclobber(&self.path) {
            Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => {
                Err(StoreError::Write { path: self.path, cause: failure.error })
            }
            _ => Ok(()),
        }
    }
}

/// The kind, the version, and the rest.
fn split_header(bytes: &[u8]) -> Option<(&str, u32, &[u8])> {
    let (header, rest) = bytes.split_at(memchr::memchr(b'\n', bytes)?);
    let (kind, version) = str::from_utf8(header).ok()?.strip_prefix("awars ")?.split_once(' ')?;
    Some((kind, version.parse().ok()?, &rest[1..]))
}

fn checked(rest: &[u8]) -> Option<&[u8]> {
    let (checksum, payload) = rest.split_first_chunk()?;
    (crc32fast::hash(payload).to_le_bytes() == *checksum).then_some(payload)
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Stored for Vec<u32> {
        const KIND: &str = "numbers";
        const VERSION: u32 = 1;
    }

    #[test]
    fn every_flipped_byte_and_every_cut_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("numbers");
        assert!(load::<Vec<u32>>(&path).unwrap().is_none());
        save(&path, &vec![1, 200, 70_000]).unwrap();
        assert_eq!(load(&path).unwrap(), Some(vec![1, 200, 70_000]));
        let good = fs::read(&path).unwrap();
        for at in 0..good.len() {
            let mut flipped = good.clone();
            flipped[at] ^= 2;
            for bad in [&flipped, &good[..at]] {
                fs::write(&path, bad).unwrap();
                assert!(load::<Vec<u32>>(&path).is_err(), "byte {at}");
            }
        }
    }
}
