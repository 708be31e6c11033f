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
mod explain;
mod faults;
mod forwarding;
mod http2;
mod learning;
mod load;
mod log_formats;
mod operating;
mod panel;
mod papers;
mod real_sites;
mod replicas;
mod several_sites;
mod support;
mod tls;
