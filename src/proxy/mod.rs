//! Passes requests from visitors to the origin, and responses back. Knows nothing of pages or panels.

mod downstream;
mod forward;
mod headers;
mod limits;
mod upstream;

use tokio::io::{AsyncRead, AsyncWrite};

pub use downstream::connection::{Handler, Peer};
pub use downstream::listen::Listeners;
pub use downstream::workers::Workers;
pub use forward::{Forward, ForwardedBody};
#[cfg(any(test, fuzzing))]
pub use headers::map_location;
pub use headers::settle_host;
pub use limits::{Admission, Limits};
pub use upstream::endpoint::Endpoint;
pub use upstream::failure::{CertificateFault, Failure, refusal};
pub use upstream::origin::Origin;
pub use upstream::upload::{IntoUpload, Upload};

/// A connection to either side, over any transport.
pub trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}
