//! Listeners, forwarding, pooling and upgrades. Knows nothing of pages or panels.

mod connection;
mod endpoint;
mod failure;
mod forward;
mod headers;
mod listen;
mod origin;
mod socket;
mod upload;
mod workers;

pub use endpoint::Endpoint;
pub use failure::refusal;
pub use forward::Forward;
pub use headers::settle_host;
pub use listen::{Listener, Peer, Shutdown};
pub use origin::Origin;
pub use upload::Upload;
pub use workers::Workers;
