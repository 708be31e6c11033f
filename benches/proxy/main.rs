//! CPU time for each request, awars beside nginx, and then latency, memory and scaling.
//! docs/performance.md gives the method.
//!
//! `cargo bench --bench proxy [-- WORD...]` runs the parts whose names hold any of the words.

mod compare;
mod differing;
mod layer;
mod load;
mod nginx;
mod site;
mod situations;
mod steady;
#[allow(dead_code, unused_imports, reason = "shared with the tests, which use the rest")]
#[path = "../../tests/scenarios/support/mod.rs"]
mod support;
mod workload;

use std::net::SocketAddr;

use support::process::free_address;
use support::{Folder, Proxy, wait_until};

/// So that the layer is measured as the proxy is.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn serve(folder: Folder, origin: SocketAddr, cores: &str, arguments: &str) -> Proxy {
    let mut serve = load::pinned(cores, env!("CARGO_BIN_EXE_awars"));
    serve
        .args(format!("serve --listen 0 --admin 0 --origin http://{origin} {arguments}").split_whitespace())
        .current_dir(folder.path(""));
    Proxy::start(folder, &mut serve).ready()
}

fn main() {
    let words: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with("--")).collect();
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [differing::COMMAND, address] => return differing::serve(address),
        [layer::COMMAND, address, kind] => return layer::serve(address, kind == "layered"),
        _ => {}
    }
    let is_wanted = |name: &str| words.is_empty() || words.iter().any(|word| name.contains(word));
    let (folder, origin) = (Folder::new(), free_address());
    site::build(&folder);
    let pair = support::tls::Authority::new().install(&folder, "site", "site.test");
    let config = format!(
        "public_url = 'http://site.test'\nmining.automatic = false\ntls = {{ listen = '0', redirect = false, certificates = [{pair}] }}\n"
    );
    folder.write("proxy.toml", &config);
    eprint!("{}", folder.run("mine visits --input-format sessions"));
    eprintln!("Waiting for the catalog, which fetches up to 50 pages a second.");
    let first_origin = nginx::origin(&folder, origin, workload::Content::Repeated);
    let awars = serve(serve(folder, origin, "0", "").stop(), origin, "0", "");
    drop(first_origin);

    let mut reloads = 0;
    let mut configure = |more: &str| {
        awars.folder.write("proxy.toml", config.clone() + more);
        awars.process.signal(rustix::process::Signal::HUP);
        reloads += 1;
        wait_until("it has reloaded", || awars.process.output().matches("reloaded the").count() == reloads);
    };
    println!("| Workload | CPU µs, awars / nginx | Ratio | Bytes | p99 ms |\n|---|---|---|---|---|");
    for workload in workload::all()
        .iter()
        .filter(|workload| is_wanted(&format!("{}: {}", workload.name, workload.targets)))
    {
        configure(workload.config);
        compare::compare(&awars, origin, workload);
    }
    configure("");
    let parts = [
        ("layer", layer::compare as fn(&Proxy, SocketAddr)),
        ("redis", situations::redis),
        ("threads", situations::two_threads),
        ("memory", situations::memory),
        ("mining", situations::while_mining),
    ];
    parts.iter().filter(|(name, _)| is_wanted(name)).for_each(|(_, part)| part(&awars, origin));
}
