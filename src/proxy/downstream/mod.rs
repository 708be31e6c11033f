//! The visitors' side: listeners, the threads that serve them, and each connection.

pub mod connection;
pub mod listen;
mod pace;
mod socket;
pub mod workers;
