//! Real origins, started by `tools/sites.sh` in the shared folder.

use std::net::SocketAddr;
use std::process::Command;

use super::process::{Process, free_address, wait_for_port};
use super::{Folder, Proxy, shared};

pub struct RealSite {
    pub address: SocketAddr,
    _server: Process,
    _settings: Folder,
}

impl RealSite {
    /// The site, and a proxy before it whose catalog is complete.
    pub fn behind_proxy(name: &str, config: &str) -> (Self, Proxy) {
        let public = free_address();
        let site = Self::start(name, Some(&format!("http://{public}")));
        let folder = Folder::new();
        folder.write("proxy.toml", config);
        let proxy = folder
            .serve(&format!(
                "--origin http://{} --listen {public} --public-url http://{public}",
                site.address
            ))
            .ready();
        (site, proxy)
    }

    /// `public_url` is the address that the site believes it has.
    pub fn start(name: &str, public_url: Option<&str>) -> Self {
        let (address, mut script) = (free_address(), Command::new("bash"));
        script
            .args([&shared("tools/sites.sh"), name, &address.port().to_string()])
            .envs(public_url.map(|url| ("PUBLIC", url)));
        // Django ignores X-Forwarded-Proto, behind any proxy, unless its settings say otherwise.
        let settings = Folder::new();
        settings.write(
            "proxied.py",
            "from acme.settings import *\nSECURE_PROXY_SSL_HEADER = ('HTTP_X_FORWARDED_PROTO', 'https')\n",
        );
        script.env("PYTHONPATH", settings.path("")).env("DJANGO_SETTINGS_MODULE", "proxied");
        // A MariaDB that starts deletes the temporary tables of any other in the same folder.
        script.envs(name.starts_with("wordpress").then(|| ("TMPDIR", settings.path(""))));
        let server = Process::start(&mut script);
        wait_for_port(address);
        Self { address, _server: server, _settings: settings }
    }
}
