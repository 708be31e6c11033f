//! A "Recommended pages" panel for any website, learned from the site's own traffic.
//!
//! The `awars` program is a reverse proxy. This library has the same middleware for axum and hyper
//! applications, as a [`Layer`], and mining and recommending on their own, as a [`Model`].
//! With `default-features = false`, it leaves out the program and what only that needs.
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
#![cfg_attr(
    not(feature = "cli"),
    allow(
        dead_code,
        unused_imports,
        reason = "the lower layers also serve the commands, which are left out"
    )
)]

mod access_log;
mod admin;
mod api;
mod augment;
mod base;
mod catalog;
#[cfg(feature = "cli")]
mod cli;
mod config;
mod evaluate;
mod fleet;
mod history;
mod identity;
mod learn;
mod message;
mod mining;
mod model;
mod panel;
mod proxy;
mod recommend;
mod rewrite;
mod serve;
mod tls;
mod visits;

#[cfg(feature = "bench")]
#[doc(hidden)]
pub use api::bench;
#[cfg(fuzzing)]
#[doc(hidden)]
pub use api::fuzz;
pub use api::{Config, Error, Layer, Model, PeerAddress, Recommendation, Service};
pub use augment::AugmentedBody as Body;
#[cfg(feature = "cli")]
pub use cli::{main, run};
