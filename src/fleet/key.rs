//! The one visitor key of a fleet, which is the oldest that any replica has.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use super::files::stamp;
use super::{FleetError, RedisConnection};
use crate::base::store::{self, StoreError};
use crate::identity::visitor::VisitorKey;

/// Offers the key that is stored at `path`, whose time says when it was made. If the fleet has an older
/// one, that goes to `adopt` and then into the file.
pub fn share_key(
    connection: &mut RedisConnection,
    own: VisitorKey,
    path: &Path,
    adopt: impl FnOnce(VisitorKey),
) -> Result<(), FleetError> {
    let made = stamp(path).ok_or(FleetError::KeyNotStored)?;
    let (oldest, made) = connection.oldest_key(&postcard::to_stdvec(&own).unwrap_or_default(), made)?;
    let oldest: VisitorKey = postcard::from_bytes(&oldest).map_err(|_| FleetError::KeyDamaged)?;
    if oldest != own {
        adopt(oldest);
        store::save(path, &oldest)?;
        let made = UNIX_EPOCH + Duration::from_millis(made);
        File::open(path).and_then(|file| file.set_modified(made)).map_err(StoreError::writing(path))?;
    }
    Ok(())
}
