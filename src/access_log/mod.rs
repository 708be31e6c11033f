//! Writing and reading access logs.

mod line;
mod parse;
mod writer;

pub use line::Line;
pub use parse::{Malformed, Parser, Record};
pub use writer::{AccessLog, log_files};

const MONTHS: [&[u8; 3]; 12] =
    [b"Jan", b"Feb", b"Mar", b"Apr", b"May", b"Jun", b"Jul", b"Aug", b"Sep", b"Oct", b"Nov", b"Dec"];
