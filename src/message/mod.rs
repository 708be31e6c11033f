//! What HTTP requests and responses say: their fields, bodies and codings, and who sent them.

pub mod body;
pub mod client;
pub mod coding;
pub mod directives;
pub mod fields;
pub mod front;
pub mod host;
pub mod password;
pub mod purpose;
