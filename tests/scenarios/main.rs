//! Scenarios that run the real binary between a real origin and a real client.

mod access_log;
mod browser;
mod caching;
mod catalog;
mod commands;
mod forwarding;
mod learning;
mod panel;
mod real_sites;
mod support;
