//! A reverse proxy that adds a "Recommended pages" panel to any website.
//!
//! docs/architecture.md shows how the modules fit together.

mod access_log;
mod admin;
mod augment;
mod body;
mod catalog;
mod check;
mod cli;
mod client;
mod config;
mod data_dir;
mod demo;
mod diagram;
mod directives;
mod effect;
mod evaluate;
mod fields;
mod fleet;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod fuzz;
mod history;
mod lists;
mod mining;
mod model;
mod page;
mod panel;
mod patterns;
mod proxy;
mod rewrite;
mod serve;
mod session;
mod site_url;
mod store;
mod sync;
mod text;
mod throttle;
mod tls;
mod visitor;

pub use cli::run;

/// Property tests run the same cases every time.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(2005), failure_persistence: None, ..Config::default() }
}
