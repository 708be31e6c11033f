//! Writing and reading access logs.

mod formats;
mod line;
mod writer;

pub use formats::{FIELDS_DIRECTIVE, Malformed, Parser, Record, Template};
pub use line::Line;
pub use writer::{AccessLog, log_files};
