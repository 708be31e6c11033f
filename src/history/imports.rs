//! The stored form of an imported log. It may be far larger than memory, so it is read piece by piece.

use std::hash::Hasher;
use std::io::Read;
use std::path::Path;

use serde::de::DeserializeOwned;

use super::{Aliases, Budget, Tally, Traffic};
use crate::base::lists::Lists;
use crate::base::store::{self, StoreError, Stored};
use crate::mining::{PageNames, View};

const VIEWS_AT_ONCE: usize = 1 << 18;
/// A line of a log is at most half as long.
const MAX_NAME_BYTES: usize = 4 << 20;
/// Once an import's names fill their budget, only shorter ones than this are added, up to as much again.
const ORDINARY_NAME_BYTES: usize = 200;

impl Stored for Traffic {
    const KIND: &str = "import";
    /// Version 2 adds the admissions at the end.
    const READERS: &[store::Reader<Self>] =
        &[|payload| read_whole(payload, 1), |payload| read_whole(payload, 2)];
}

fn read_whole(payload: &[u8], version: u32) -> postcard::Result<Traffic> {
    let mut traffic = Traffic::default();
    read_pieces(payload, version, Budget::NONE, |piece| traffic.extend(piece, &Aliases::default()))?;
    Ok(traffic)
}

impl Traffic {
    /// Adds a stored import. A damaged one adds nothing.
    pub(super) fn add_import(
        &mut self,
        path: &Path,
        aliases: &Aliases,
        budget: Budget,
        tally: &mut Tally,
    ) -> Result<(), StoreError> {
        self.start_file();
        store::stream::<Self>(path, |payload, version| {
            read_pieces(payload, version, budget, |piece| {
                tally.earlier_views += (piece.views.len() + piece.visits.items().len()) as u64;
                self.extend(piece, aliases);
                self.keep_within(budget, tally);
            })
        })
    }

    /// The name under which this traffic is imported. It depends on the views alone.
    pub(super) fn import_name(&self) -> String {
        let mut digest = siphasher::sip::SipHasher13::new();
        for name in self.names.iter() {
            digest.write(name.as_bytes());
        }
        for view in &self.views {
            digest.write_u64(view.visitor.0 ^ (u64::from(view.time) << 32 | u64::from(view.page)));
        }
        for page in self.visits.iter().flat_map(|visit| visit.iter().chain([&u32::MAX])) {
            digest.write_u32(*page);
        }
        format!("{:016x}.awars", digest.finish())
    }
}

struct Payload<R> {
    bytes: R,
    scratch: Vec<u8>,
}

impl<R: Read> Payload<R> {
    fn next<T: DeserializeOwned>(&mut self) -> postcard::Result<T> {
        postcard::from_io((&mut self.bytes, &mut self.scratch[..])).map(|(value, _)| value)
    }
}

fn read_pieces(
    bytes: impl Read,
    version: u32,
    budget: Budget,
    mut take: impl FnMut(Traffic),
) -> postcard::Result<()> {
    let mut payload = Payload { bytes, scratch: vec![0; MAX_NAME_BYTES] };
    let names = read_names(&mut payload, budget)?;
    let name = |page: u32| names.get(page as usize).and_then(Option::as_deref);
    let mut views_left: usize = payload.next()?;
    while views_left > 0 {
        let mut piece = Traffic::default();
        for _ in 0..views_left.min(VIEWS_AT_ONCE) {
            let view: View = payload.next()?;
            piece.views.extend(name(view.page).map(|name| View { page: piece.names.number(name), ..view }));
            views_left -= 1;
        }
        take(piece);
    }
    let mut rest = Traffic::default();
    for visit in payload.next::<Lists>()?.iter() {
        rest.visits.push(visit.iter().filter_map(|&page| Some(rest.names.number(name(page)?))));
    }
    rest.robots = payload.next()?;
    if version > 1 {
        rest.admissions = payload.next()?;
    }
    take(rest);
    Ok(())
}

/// An import that an earlier release made may hold any number of outsiders' addresses.
fn read_names(payload: &mut Payload<impl Read>, budget: Budget) -> postcard::Result<Vec<Option<Box<str>>>> {
    let mut bytes = 0;
    let count: usize = payload.next()?;
    let read_name = |_| {
        let name: Box<str> = payload.next()?;
        let limit = if name.len() > ORDINARY_NAME_BYTES {
            budget.name_bytes
        } else {
            budget.name_bytes.saturating_mul(2)
        };
        let has_room = bytes < limit;
        bytes += if has_room { PageNames::bytes_of(&name) } else { 0 };
        Ok(has_room.then_some(name))
    };
    (0..count).map(read_name).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_released_import_keeps_its_views_and_its_name() {
        let import: Traffic = store::fixtures::upgrade("version-1/imports/682ec7b3bda0ef7a.awars");
        assert_eq!(import.import_name(), "682ec7b3bda0ef7a.awars");
    }
}
