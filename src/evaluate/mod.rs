//! Compares engines on visits that they were not trained on.

mod measures;
mod protocols;
mod report;

use serde::Serialize;

pub use measures::next_page_hit_rate;
pub use protocols::{Experiment, Protocol};
pub use report::{html, table};

/// The results of one protocol.
#[derive(Serialize)]
pub struct Section {
    protocol: Protocol,
    description: String,
    training_sessions: usize,
    test_sessions: usize,
    rows: Vec<Row>,
}

/// One engine at one setting.
#[derive(Serialize)]
struct Row {
    engine: String,
    #[serde(flatten)]
    values: indexmap::IndexMap<&'static str, serde_json::Number>,
}
