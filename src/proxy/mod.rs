//! Listeners, forwarding, pooling and upgrades. Knows nothing of pages or panels.

mod connection;
mod converse;
mod download;
mod endpoint;
mod failure;
mod forward;
mod headers;
mod limits;
mod listen;
mod origin;
mod pace;
mod signed_in;
mod socket;
mod upload;
mod workers;

pub use converse::{Handler, Peer};
pub use endpoint::Endpoint;
pub use failure::refusal;
pub use forward::{Forward, ForwardedBody};
#[cfg(any(test, fuzzing))]
pub use headers::map_location;
pub use headers::settle_host;
pub use limits::{Admission, Limits};
pub use listen::Listeners;
pub use origin::Origin;
pub use upload::Upload;
pub use workers::Workers;
