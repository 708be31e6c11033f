//! Real origins, started by `tools/sites.sh` in the shared folder.

use std::net::SocketAddr;
use std::process::Command;

use super::process::{Process, free_address, wait_for_port};
use super::shared;

pub struct RealSite {
    pub address: SocketAddr,
    _server: Process,
}

impl RealSite {
    /// `public_url` is the address that the site believes it has.
    pub fn start(name: &str, public_url: Option<&str>) -> Self {
        let (address, mut script) = (free_address(), Command::new("bash"));
        script
            .args([&shared("tools/sites.sh"), name, &address.port().to_string()])
            .envs(public_url.map(|url| ("PUBLIC", url)));
        let server = Process::start(&mut script);
        wait_for_port(address);
        Self { address, _server: server }
    }
}
