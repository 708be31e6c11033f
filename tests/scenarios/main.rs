//! Scenarios that run the real binary between a real origin and a real client.

mod access_log;
mod browser;
mod caching;
mod catalog;
mod commands;
mod editing;
mod forwarding;
mod http2;
mod learning;
mod load;
mod operating;
mod panel;
mod real_sites;
mod several_sites;
mod support;
mod tls;
