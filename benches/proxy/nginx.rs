//! nginx, as the origin and as the peer.

use std::net::SocketAddr;

use crate::load::pinned;
use crate::support::Folder;
use crate::support::process::{Process, wait_for_port};
use crate::workload::Content;

fn start(folder: &Folder, name: &str, core: u8, address: SocketAddr, http: &str) -> Process {
    let base = folder.path(name).display().to_string();
    let temporary: String = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path {base}.tmp;"))
        .concat();
    let config = format!(
        "daemon off; master_process off; pid {base}.pid; events {{ worker_connections 4096; }}
         http {{ {temporary} types {{ text/html html; image/png png; }} keepalive_requests 100000000; {http} }}"
    );
    folder.write(&format!("{name}.conf"), config);
    let nginx = Process::start(pinned(core, "nginx").args(["-e", "stderr", "-c", &format!("{base}.conf")]));
    wait_for_port(address);
    nginx
}

pub fn origin(folder: &Folder, address: SocketAddr, content: Content) -> Process {
    let handling = match content {
        Content::Repeated => "gzip_static on;",
        Content::RepeatedSlowly => "gzip on;",
        Content::Differing | Content::Uncompressed | Content::Asset => "",
    };
    let root = folder.path("www");
    let http = format!(
        "access_log off; gzip_proxied any; server {{ listen {address}; root {}; {handling} }}",
        root.display()
    );
    start(folder, "origin", 1, address, &http)
}

/// In its best configuration for the job, inserting `panel`.
pub fn peer(
    folder: &Folder,
    [address, secure]: [SocketAddr; 2],
    origin: SocketAddr,
    content: Content,
    panel: &str,
) -> Process {
    let insert = format!(
        "proxy_set_header Accept-Encoding ''; sub_filter '</body>' '{}</body>';",
        panel.replace(['\'', '$'], "-")
    );
    let handling = match content {
        Content::Repeated | Content::RepeatedSlowly | Content::Differing => {
            format!("{insert} gzip on; gzip_comp_level 1;")
        }
        Content::Uncompressed => insert,
        Content::Asset => String::new(),
    };
    let http = format!(
        "access_log {} combined buffer=64k;
         upstream origin {{ server {origin}; keepalive 64; keepalive_requests 100000000; }}
         ssl_certificate site.pem; ssl_certificate_key site.key; ssl_protocols TLSv1.3;
         server {{ listen {address}; listen {secure} ssl http2; location / {{
           proxy_pass http://origin; proxy_http_version 1.1; proxy_set_header Connection '';
           proxy_buffer_size 64k; proxy_buffers 8 64k; proxy_busy_buffers_size 128k; proxy_max_temp_file_size 0;
           {handling} }} }}",
        folder.path("peer.log").display()
    );
    start(folder, "peer", 0, address, &http)
}
