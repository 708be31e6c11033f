//! What any part may use, and what knows nothing of websites: time, storage and small helpers.

pub mod allowance;
pub mod clock;
pub mod data_dir;
pub mod lists;
pub mod store;
pub mod sync;
pub mod text;
pub mod throttle;
pub mod values;

/// Makes a property test run the same cases every time.
#[cfg(test)]
pub fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(2005), failure_persistence: None, ..Config::default() }
}
