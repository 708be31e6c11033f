//! The files in `tests/fixtures`, which released versions wrote and which are never made anew.

use std::fs;
use std::path::{Path, PathBuf};

use super::{Stored, load, save, split_header};

pub fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

/// Opens a fixture as an upgraded awars would: read, saved, and read again.
///
/// It fails if the saving loses anything, or if the type has changed without a new version.
pub fn upgrade<T: Stored>(name: &str) -> T {
    let folder = tempfile::tempdir().unwrap();
    let save_and_reopen = |value: &T| {
        let file = folder.path().join("saved");
        save(&file, value).unwrap();
        (fs::read(&file).unwrap(), load::<T>(&file).unwrap().unwrap())
    };
    let released = fs::read(path(name)).unwrap();
    let (saved, reopened) = save_and_reopen(&load(&path(name)).unwrap().unwrap());
    assert!(save_and_reopen(&reopened).0 == saved, "{name} does not read back as it was saved");
    let (_, version, _) = split_header(&released).unwrap();
    assert!(
        version < T::VERSION || saved == released,
        "the layout of {name} has changed, and its version has not"
    );
    reopened
}
