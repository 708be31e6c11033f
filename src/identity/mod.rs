//! When two things are the same page, site or visitor. The proxy and the log reader both ask here,
//! so that they agree.

pub mod folders;
pub mod hosts;
pub mod language;
pub mod network;
pub mod page;
pub mod patterns;
pub mod site_url;
pub mod tempo;
pub mod visitor;
