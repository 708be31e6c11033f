//! Real servers that stand before the proxy.

use std::net::SocketAddr;
use std::process::Command;

use super::process::{Process, free_address, wait_for_port};
use super::{Folder, Message, wire};

pub struct FrontServer {
    pub address: SocketAddr,
    _process: Process,
    _folder: Folder,
}

impl FrontServer {
    /// `server` is what is in its `server` block besides `listen`, and may use the cache `pages` and the limit `slow`.
    pub fn nginx(address: SocketAddr, server: &str) -> Self {
        let folder = Folder::new();
        let home = folder.path("").display().to_string();
        let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path {home};"));
        let config = format!(
            "daemon off; master_process off; pid {home}pid; events {{}}
             http {{ access_log off; {} proxy_cache_path {home}cache keys_zone=pages:1m;
                     limit_req_zone $binary_remote_addr zone=slow:1m rate=2r/s;
                     server {{ listen {address}; {server} }} }}",
            temporary.concat()
        );
        folder.write("nginx.conf", config);
        Self::start(
            address,
            Command::new("nginx").args(["-e", "stderr", "-c"]).arg(folder.path("nginx.conf")),
            folder,
        )
    }

    /// `rules` are added to Varnish's built-in ones.
    pub fn varnish(backend: SocketAddr, rules: &str) -> Self {
        let address = free_address();
        let folder = Folder::new();
        let backend =
            format!("backend default {{ .host = \"{}\"; .port = \"{}\"; }}", backend.ip(), backend.port());
        folder.write("default.vcl", format!("vcl 4.1;\n{backend}\n{rules}\n"));
        let mut command = Command::new("varnishd");
        command.args(["-F", "-j", "none", "-T", "none", "-a", &address.to_string()]);
        command.arg("-f").arg(folder.path("default.vcl")).arg("-n").arg(folder.path("state"));
        Self::start(address, &mut command, folder)
    }

    fn start(address: SocketAddr, command: &mut Command, folder: Folder) -> Self {
        let process = Process::start(command);
        wait_for_port(address);
        Self { address, _process: process, _folder: folder }
    }

    /// As the browser of the person with this number, which sends fetch metadata.
    pub fn visit(&self, person: usize, target: &str, fields: &[&str]) -> Message {
        wire::visit(self.address, person, target, &[&["Sec-Fetch-Mode: navigate"], fields].concat())
    }
}
