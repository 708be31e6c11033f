//! The origin's side: its servers, pooled connections, retries and failures.

mod connection;
pub mod download;
pub mod endpoint;
pub mod failure;
pub mod origin;
mod read_to_end;
pub mod signed_in;
pub mod upload;
