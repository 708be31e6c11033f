//! Stored files: versioned, checksummed, and replaced atomically.
//!
//! A file is the line `awars KIND VERSION`, a little-endian CRC-32 of the payload, and the payload
//! in postcard.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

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

/// Reads a stored file. `None` if there is no such file.
pub fn load<T: Stored>(path: &Path) -> Result<Option<T>, StoreError> {
    let bytes = match fs::read(path) {
        Ok(bytes) => bytes,
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(cause) => return Err(StoreError::Read { path: path.into(), cause }),
    };
    let damaged = |fault| StoreError::Damaged { path: path.into(), kind: T::KIND, fault };
    let (found, rest) = split_header::<T>(&bytes).ok_or_else(|| damaged("its header is wrong"))?;
    if found != T::VERSION {
        return Err(StoreError::Version { path: path.into(), found, known: T::VERSION });
    }
    let (_, payload) = rest
        .split_first_chunk()
        .filter(|(checksum, payload)| crc32fast::hash(payload).to_le_bytes() == **checksum)
        .ok_or_else(|| damaged("its checksum does not match"))?;
    postcard::from_bytes(payload).map(Some).map_err(|_| damaged("its content does not parse"))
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
        let write = || {
            let payload = postcard::to_stdvec(value).map_err(io::Error::other)?;
            let mut file = NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
            writeln!(file, "awars {} {}", T::KIND, T::VERSION)?;
            file.write_all(&crc32fast::hash(&payload).to_le_bytes())?;
            file.write_all(&payload)?;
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

fn split_header<T: Stored>(bytes: &[u8]) -> Option<(u32, &[u8])> {
    let rest = bytes.strip_prefix(format!("awars {} ", T::KIND).as_bytes())?;
    let newline = memchr::memchr(b'\n', rest)?;
    Some((str::from_utf8(&rest[..newline]).ok()?.parse().ok()?, &rest[newline + 1..]))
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
