//! Writing and reading access logs.

mod buffer;
mod formats;
mod ident;
mod line;
mod settings;
mod writer;

pub use buffer::{LineBuffer, count_lines};
pub use formats::{FIELDS_DIRECTIVE, Malformed, Parser, Record, Template};
pub use ident::{Approach, Ident};
pub use line::{Line, date};
pub use settings::{LogFormat, Settings};
pub use writer::{AccessLog, append_lines, log_files};
