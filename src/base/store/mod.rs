//! Stored files: versioned, checksummed, and replaced atomically.
//!
//! A file is the line `awars KIND VERSION`, a little-endian CRC-32 of the payload, and the payload
//! in postcard. postcard names no fields, so any change to a stored type needs a new version.
//! docs/contributing.md has the steps.

mod draft;
#[cfg(test)]
pub mod fixtures;

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;

pub use draft::{DRAFT_PREFIX, Draft};

const WRONG_CHECKSUM: &str = "its checksum does not match";
const UNPARSABLE: &str = "its content does not parse";

pub trait Stored: Serialize + Sized + 'static {
    const KIND: &str;
    /// How to read each version that was ever released, starting with version 1. The last one reads
    /// what `Serialize` writes today.
    const READERS: &[Reader<Self>];
    /// The version that is written.
    const VERSION: u32 = Self::READERS.len() as u32;
}

/// Turns the payload of one version into today's type.
pub type Reader<T> = fn(&[u8]) -> postcard::Result<T>;

/// The [`Reader`] for a version whose payload is a `Layout`. Its migration is `From<Layout>`.
pub fn read_as<Layout: DeserializeOwned + Into<T>, T>(payload: &[u8]) -> postcard::Result<T> {
    postcard::from_bytes(payload).map(Layout::into)
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot read {path}: {cause}")]
    Read { path: PathBuf, cause: io::Error },
    #[error("cannot write {path}: {cause}")]
    Write { path: PathBuf, cause: io::Error },
    #[error("{path} is damaged or is not an awars {kind} file: {fault}")]
    Damaged { path: PathBuf, kind: &'static str, fault: &'static str },
    #[error("{path} has format version {found}, and this awars reads up to version {known}: upgrade awars")]
    TooNew { path: PathBuf, found: u32, known: u32 },
}

impl StoreError {
    /// For `map_err`, where reading a file or listing a folder has failed.
    pub fn reading(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Read { path: path.into(), cause }
    }

    /// For `map_err`, where writing a file or making a folder has failed.
    pub fn writing(path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Write { path: path.into(), cause }
    }
}

/// Reads a stored file of any released version, and leaves it as it is. `None` if there is no such file.
pub fn load<T: Stored>(path: &Path) -> Result<Option<T>, StoreError> {
    match fs::read(path) {
        Ok(bytes) => decode(&bytes, path).map(Some),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(StoreError::Read { path: path.into(), cause }),
    }
}

/// Reads the bytes of a stored file. `path` is only for the error.
pub fn decode<T: Stored>(bytes: &[u8], path: &Path) -> Result<T, StoreError> {
    let (version, rest) = read_header::<T>(bytes, path)?;
    let payload = checked(rest).ok_or_else(|| damaged::<T>(path, WRONG_CHECKSUM))?;
    T::READERS[version as usize - 1](payload).map_err(|_| damaged::<T>(path, UNPARSABLE))
}

/// Checks a stored file without holding it in memory, and then has `read` read its payload, which is in the given version.
pub fn stream<T: Stored>(
    path: &Path,
    read: impl FnOnce(BufReader<File>, u32) -> postcard::Result<()>,
) -> Result<(), StoreError> {
    let mut file = BufReader::with_capacity(1 << 16, File::open(path).map_err(StoreError::reading(path))?);
    let (version, _) = read_header::<T>(file.fill_buf().map_err(StoreError::reading(path))?, path)?;
    match rewind_if_intact(&mut file) {
        Ok(true) => read(file, version).map_err(|_| damaged::<T>(path, UNPARSABLE)),
        Ok(false) => Err(damaged::<T>(path, WRONG_CHECKSUM)),
        Err(cause) => Err(StoreError::Read { path: path.into(), cause }),
    }
}

/// Leaves the file at the start of its payload.
fn rewind_if_intact(file: &mut BufReader<File>) -> io::Result<bool> {
    let mut checksum = Vec::new();
    file.skip_until(b'\n')?;
    file.by_ref().take(4).read_to_end(&mut checksum)?;
    let start = file.stream_position()?;
    let mut payload = flate2::CrcReader::new(&mut *file);
    io::copy(&mut payload, &mut io::sink())?;
    let is_intact = checksum == payload.crc().sum().to_le_bytes();
    file.seek(SeekFrom::Start(start))?;
    Ok(is_intact)
}

/// Returns a version that can be read, and what follows the header.
fn read_header<'a, T: Stored>(bytes: &'a [u8], path: &Path) -> Result<(u32, &'a [u8]), StoreError> {
    match split_header(bytes).filter(|&(kind, version, _)| kind == T::KIND && version > 0) {
        Some((_, found, _)) if found > T::VERSION => {
            Err(StoreError::TooNew { path: path.into(), found, known: T::VERSION })
        }
        Some((_, version, rest)) => Ok((version, rest)),
        None => Err(damaged::<T>(path, "its header is wrong")),
    }
}

fn damaged<T: Stored>(path: &Path, fault: &'static str) -> StoreError {
    StoreError::Damaged { path: path.into(), kind: T::KIND, fault }
}

/// Whether the bytes are a whole stored file, of any kind and version.
pub fn is_intact(bytes: &[u8]) -> bool {
    split_header(bytes).and_then(|(.., rest)| checked(rest)).is_some()
}

/// Writes a stored file in the newest version, readable by its owner alone. Readers see the old file or the new one.
pub fn save<T: Stored>(path: &Path, value: &T) -> Result<(), StoreError> {
    Draft::new(path, value)?.publish()
}

/// Splits a file into its kind, its version, and the rest.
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
        const READERS: &[Reader<Self>] = &[read_as::<Self, _>];
    }

    /// The switch as a later release might store it, after two changes to its layout.
    #[derive(Debug, PartialEq, Serialize, serde::Deserialize)]
    struct LaterSwitch {
        is_off: bool,
        reason: String,
    }

    impl Stored for LaterSwitch {
        const KIND: &str = "switch";
        const READERS: &[Reader<Self>] = &[read_as::<u64, _>, read_as::<bool, _>, read_as::<Self, _>];
    }

    impl From<u64> for LaterSwitch {
        fn from(changes: u64) -> Self {
            Self::from(changes % 2 == 1)
        }
    }

    impl From<bool> for LaterSwitch {
        fn from(is_off: bool) -> Self {
            Self { is_off, reason: "unknown".into() }
        }
    }

    #[test]
    fn a_released_file_migrates_to_a_later_layout() {
        let migrated: LaterSwitch = fixtures::upgrade("version-1/switch.awars");
        assert_eq!(migrated, LaterSwitch { is_off: true, reason: "unknown".into() });
    }

    #[test]
    fn each_version_has_its_own_reader_and_a_newer_one_is_refused() {
        let open = |version: u32, payload: &[u8]| {
            let header = format!("awars switch {version}\n");
            let file = [header.as_bytes(), &crc32fast::hash(payload).to_le_bytes(), payload].concat();
            decode::<LaterSwitch>(&file, Path::new("switch.awars"))
        };
        assert!(!open(1, &[2]).unwrap().is_off);
        assert!(open(2, &[1]).unwrap().is_off);
        assert_eq!(open(3, b"\x01\x04sale").unwrap().reason, "sale");
        assert!(matches!(open(4, &[1]), Err(StoreError::TooNew { found: 4, known: 3, .. })));
        assert!(matches!(open(0, &[1]), Err(StoreError::Damaged { .. })));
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
