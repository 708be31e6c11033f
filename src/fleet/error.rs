//! Why a replica is out of step with the others.

use std::io;

use redis::RedisError;

use crate::base::store::StoreError;

#[derive(Debug, thiserror::Error)]
pub enum FleetError {
    #[error("it does not answer")]
    Silent,
    #[error(transparent)]
    Redis(RedisError),
    #[error(transparent)]
    Disk(#[from] StoreError),
    #[error("the data directory cannot be written")]
    DiskFailedLately,
    #[error("cannot pack or unpack page views: {0}")]
    Compression(io::Error),
    #[error("the visitor key is not stored")]
    KeyNotStored,
    #[error("the visitor key in Redis is damaged")]
    KeyDamaged,
    #[error("a new replica lets the others go first")]
    Yielding,
}

impl From<RedisError> for FleetError {
    fn from(cause: RedisError) -> Self {
        if cause.is_timeout() { Self::Silent } else { Self::Redis(cause) }
    }
}
