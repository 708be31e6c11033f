//! Scenarios that run the real binary between a real origin and a real client.

mod access_log;
mod blend;
mod browser;
mod caching;
mod catalog;
mod check;
mod commands;
mod dashboard;
mod editing;
mod edits;
mod examples;
mod explain;
mod faults;
#[cfg(target_os = "linux")]
mod floods;
mod forwarding;
mod front_door;
mod guest;
mod http2;
mod learning;
mod library;
mod link_quality;
mod links;
mod load;
mod log_formats;
mod operating;
mod panel;
mod papers;
mod real_sites;
mod replicas;
mod several_sites;
mod stored;
mod support;
mod tls;
mod visits;
