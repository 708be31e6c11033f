//! Which way a shared file must go.
//!
//! A file's modification time is its version, and the newest wins. The catalog is the exception: that
//! of the replica with the lease wins.

/// Milliseconds since 1970.
pub type Stamp = u64;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Model,
    Catalog,
    /// Only this replica writes its counts and its imports.
    OwnCounts,
    OwnImport,
    /// Another replica's counts or import.
    Copy,
}

/// A file's versions on this disk and in Redis.
#[derive(Clone, Copy, PartialEq)]
pub struct Stamps {
    pub local: Option<Stamp>,
    pub remote: Option<Stamp>,
}

#[derive(Debug, PartialEq)]
pub enum Step {
    Nothing,
    /// It has not changed for so long that it leaves Redis.
    Expire,
    /// The owner has deleted this replica's import, so the others must drop their copies.
    Withdraw,
    Upload,
    Download,
    /// After an outage, the catalog in Redis may list a page that has since become private. So the
    /// replica with the lease gets time to replace it first.
    DownloadAfterGrace,
}

/// `seen` are the stamps when the file was last looked at. Counts and imports expire before `oldest`.
pub fn next_step(kind: Kind, stamps: Stamps, seen: Option<Stamps>, oldest: Stamp, holds_lease: bool) -> Step {
    let Stamps { local, remote } = stamps;
    let is_own = matches!(kind, Kind::OwnCounts | Kind::OwnImport);
    let is_changed_here = seen.is_some_and(|seen| seen.local != local);
    match kind {
        Kind::OwnCounts | Kind::OwnImport | Kind::Copy
            if local.max(remote).is_some_and(|newest| newest < oldest) =>
        {
            Step::Expire
        }
        _ if local == remote || seen == Some(stamps) => Step::Nothing,
        _ if remote.is_none() => Step::Upload,
        Kind::OwnImport if local.is_none() => Step::Withdraw,
        Kind::OwnCounts if local.is_none() => Step::Nothing,
        Kind::Catalog if !holds_lease && local > remote => Step::DownloadAfterGrace,
        Kind::Catalog if !holds_lease => Step::Download,
        _ if local.is_some() && (is_own || is_changed_here || local > remote) => Step::Upload,
        _ => Step::Download,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A stamp of 0 stands for no file, and those under 10 have expired.
    fn step(kind: Kind, now: [Stamp; 2], seen: Option<[Stamp; 2]>, holds_lease: bool) -> Step {
        let stamps = |pair: [Stamp; 2]| {
            let [local, remote] = pair.map(|stamp| (stamp > 0).then_some(stamp));
            Stamps { local, remote }
        };
        next_step(kind, stamps(now), seen.map(stamps), 10, holds_lease)
    }

    #[test]
    fn the_newest_model_wins_and_so_does_one_just_mined_by_a_slow_clock() {
        assert_eq!(step(Kind::Model, [30, 20], None, false), Step::Upload);
        assert_eq!(step(Kind::Model, [20, 30], None, true), Step::Download);
        assert_eq!(step(Kind::Model, [20, 30], Some([30, 30]), false), Step::Upload);
        assert_eq!(step(Kind::Model, [5, 5], None, false), Step::Nothing);
    }

    #[test]
    fn a_follower_shares_its_catalog_only_with_an_empty_redis() {
        assert_eq!(step(Kind::Catalog, [30, 20], None, true), Step::Upload);
        assert_eq!(step(Kind::Catalog, [30, 20], None, false), Step::DownloadAfterGrace);
        assert_eq!(step(Kind::Catalog, [30, 0], None, false), Step::Upload);
    }

    #[test]
    fn own_files_are_never_downloaded_and_old_ones_expire() {
        assert_eq!(step(Kind::OwnCounts, [20, 30], None, false), Step::Upload);
        assert_eq!(step(Kind::OwnCounts, [0, 30], None, false), Step::Nothing);
        assert_eq!(step(Kind::OwnImport, [0, 30], None, false), Step::Withdraw);
        assert_eq!(step(Kind::Copy, [5, 6], None, false), Step::Expire);
    }
}
