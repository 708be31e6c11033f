//! Puts running sites and a running proxy together, reloads them, and takes them apart again.

mod catalog_thread;
pub mod check;
pub mod dry_run;
mod front;
mod https;
mod learner;
mod member;
mod persistence;
mod plan;
pub mod process;
mod site;
mod sites;
mod status;
mod ticker;

pub use plan::SitePlan;
pub use site::RunningSite;
