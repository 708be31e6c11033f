//! Puts running sites and a running proxy together, reloads them, and takes them apart again.

mod catalog_thread;
#[cfg(feature = "cli")]
pub mod check;
#[cfg(feature = "cli")]
pub mod dry_run;
#[cfg(feature = "cli")]
mod front;
#[cfg(feature = "cli")]
mod https;
mod learner;
mod member;
mod persistence;
mod plan;
#[cfg(feature = "cli")]
pub mod process;
mod relating;
mod site;
#[cfg(feature = "cli")]
mod sites;
mod status;
mod ticker;

pub use plan::SitePlan;
pub use site::RunningSite;
