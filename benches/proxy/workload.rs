//! What is asked of the two proxies.

const BROWSER: &str = "gzip, deflate, br, zstd";

#[derive(Clone, Copy, PartialEq)]
pub enum Content {
    Repeated,
    /// The origin compresses each response anew, so awars mostly waits for it.
    RepeatedSlowly,
    Differing,
    Uncompressed,
    Asset,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Transport {
    Plain,
    Tls,
    Http2,
}

#[derive(Clone, Copy)]
pub struct Workload {
    pub name: &'static str,
    pub content: Content,
    pub codings: &'static str,
    /// The file that lists its targets.
    pub targets: &'static str,
    pub transport: Transport,
    /// More lines of `proxy.toml`.
    pub config: &'static str,
}

pub const REPEATED: Workload = Workload {
    name: "compressed, repeated",
    content: Content::Repeated,
    codings: BROWSER,
    targets: "both",
    transport: Transport::Plain,
    config: "",
};

pub fn all() -> Vec<Workload> {
    let differing =
        Workload { name: "compressed, differing, browser", content: Content::Differing, ..REPEATED };
    let asset = Workload { name: "asset", content: Content::Asset, ..REPEATED };
    let uncompressed = Workload { name: "uncompressed", content: Content::Uncompressed, ..REPEATED };
    let gzip_only = Workload { name: "compressed, differing, gzip only", codings: "gzip", ..differing };
    let pages = [REPEATED, differing, gzip_only, uncompressed]
        .map(|kind| ["both", "python", "postgres"].map(|targets| Workload { targets, ..kind }));
    let assets = [asset, Workload { name: "asset, HTTP/2", transport: Transport::Http2, ..asset }]
        .map(|kind| ["1KB", "1MB"].map(|targets| Workload { targets, ..kind }));
    let at_foot = "panel.selector = 'body'";
    let variants = [
        Workload { name: "repeated, slow origin", content: Content::RepeatedSlowly, ..REPEATED },
        Workload { name: "repeated, TLS", transport: Transport::Tls, ..REPEATED },
        Workload { name: "repeated, HTTP/2", transport: Transport::Http2, ..REPEATED },
        Workload { name: "repeated, template", config: "panel.template = 'template'", ..REPEATED },
        Workload { name: "repeated, with the script", config: "panel.script = true", ..REPEATED },
        Workload { name: "differing, at the foot", config: at_foot, ..differing },
        Workload { name: "differing, to brotli", codings: "br", ..differing },
    ];
    [pages.as_flattened(), assets.as_flattened(), &variants].concat()
}
