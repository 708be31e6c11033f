//! A "Recommended pages" panel for any website, learned from the site's own traffic.
//!
//! The `awars` program is a reverse proxy. This library has the same middleware for axum and hyper
//! applications, as a [`Layer`], and mining and recommending on their own, as a [`Model`].
//!
//! ```no_run
//! # use std::net::SocketAddr;
//! # use axum::extract::ConnectInfo;
//! # async fn serve(app: axum::Router, listener: tokio::net::TcpListener) -> Result<(), Box<dyn std::error::Error>> {
//! let awars = awars::Layer::start(awars::Config::default(), app.clone(), |extensions| {
//!     extensions.get::<ConnectInfo<SocketAddr>>().map(|peer| peer.ip())
//! })?;
//! let app = app.layer(awars).into_make_service_with_connect_info::<SocketAddr>();
//! axum::serve(listener, app).await?;
//! # Ok(()) }
//! ```
//!
//! ```
//! let model = awars::Model::from_visits([["/tea", "/pots"], ["/tea", "/pots"], ["/tea", "/cups"]])?;
//! assert_eq!(model.recommend(["/tea"], 5)[0].page, "/pots");
//! # Ok::<(), awars::Error>(())
//! ```

#![warn(missing_docs)]

mod access_log;
mod admin;
mod api;
mod augment;
mod body;
mod catalog;
mod check;
mod cli;
mod client;
mod clock;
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
mod values;
mod visitor;

pub use api::{Config, Error, Layer, Model, PeerAddress, Recommendation, Service};
pub use augment::AugmentedBody as Body;
pub use cli::run;

/// Property tests run the same cases every time.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    use proptest::test_runner::{Config, RngSeed};
    Config { cases, rng_seed: RngSeed::Fixed(2005), failure_persistence: None, ..Config::default() }
}
