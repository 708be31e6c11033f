//! Small pieces shared by every body that passes through the proxy.

use bytes::Bytes;
use http_body::Body;

pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// A streamed body of bytes.
pub trait ByteBody: Body<Data = Bytes, Error: Into<BoxError>> + Send + Unpin + 'static {}

impl<B: Body<Data = Bytes, Error: Into<BoxError>> + Send + Unpin + 'static> ByteBody for B {}
