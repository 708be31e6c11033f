//! CPU time for each request, awars beside nginx. docs/performance.md gives the method.
//!
//! `cargo bench --bench proxy [-- WORD...]` runs the workloads whose names hold every word.

mod differing;
mod nginx;
mod site;
mod steady;
#[allow(dead_code, unused_imports, reason = "shared with the tests, which use the rest")]
#[path = "../../tests/scenarios/support/mod.rs"]
mod support;

use std::net::SocketAddr;
use std::process::Command;

use support::process::{Process, free_address};
use support::{Folder, Proxy, wire};

const ROUNDS: usize = 3;
const BROWSER: &str = "gzip, deflate, br, zstd";

#[derive(Clone, Copy, PartialEq)]
enum Content {
    Repeated,
    /// The origin compresses each response anew, so awars mostly waits for it.
    RepeatedSlowly,
    Differing,
    Uncompressed,
    Asset,
}

struct Workload {
    name: String,
    content: Content,
    codings: &'static str,
    /// The file that lists its targets.
    targets: &'static str,
    /// HTTP/2 over TLS.
    secure: bool,
}

#[derive(Clone, Copy)]
struct Cost {
    requests: f64,
    microseconds: f64,
    bytes: f64,
    p99_milliseconds: f64,
}

fn workloads() -> Vec<Workload> {
    let pages = [
        ("compressed, repeated", Content::Repeated, BROWSER),
        ("compressed, repeated, slow origin", Content::RepeatedSlowly, BROWSER),
        ("compressed, differing, browser", Content::Differing, BROWSER),
        ("compressed, differing, gzip only", Content::Differing, "gzip"),
        ("uncompressed", Content::Uncompressed, BROWSER),
    ];
    let pages =
        pages.into_iter().flat_map(|kind| ["both", "python", "postgres"].map(|targets| (kind, targets)));
    let assets = ["1KB", "1MB"].map(|targets| (("asset", Content::Asset, BROWSER), targets));
    let workload = |secure| {
        move |((name, content, codings), targets)| {
            let name = format!("{name}{}: {targets}", if secure { ", HTTP/2 over TLS" } else { "" });
            Workload { name, content, codings, targets, secure }
        }
    };
    pages.chain(assets).map(workload(false)).chain(assets.map(workload(true))).collect()
}

fn pinned(core: u8, program: &str) -> Command {
    let mut command = Command::new("taskset");
    command.args(["-c", &core.to_string(), program]);
    command
}

/// Nanoseconds that all of a process's threads have run.
fn cpu_time(process: &Process) -> f64 {
    let threads = std::fs::read_dir(format!("/proc/{}/task", process.id())).unwrap();
    let stats =
        threads.filter_map(|thread| std::fs::read_to_string(thread.ok()?.path().join("schedstat")).ok());
    stats.map(|stat| stat.split(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

fn load(folder: &Folder, workload: &Workload, process: &Process, address: SocketAddr, seconds: u32) -> Cost {
    let before = cpu_time(process);
    let [requests, bytes, p99] =
        if workload.secure { h2load } else { wrk }(folder, workload, address, seconds);
    let microseconds = (cpu_time(process) - before) / requests / 1e3;
    Cost { requests, microseconds, bytes: bytes / requests, p99_milliseconds: p99 / 1e3 }
}

/// Requests, bytes, and the p99 latency in microseconds.
fn wrk(folder: &Folder, workload: &Workload, address: SocketAddr, seconds: u32) -> [f64; 3] {
    let (mut wrk, script) =
        (pinned(1, "wrk"), concat!(env!("CARGO_MANIFEST_DIR"), "/benches/proxy/load.lua"));
    wrk.args(["-t1", "-c32", "--timeout", "10s", "-d", &seconds.to_string(), "-s", script]);
    wrk.arg(format!("http://{address}")).arg("--").arg(folder.path(workload.targets)).arg(workload.codings);
    let report = String::from_utf8(wrk.output().unwrap().stdout).unwrap();
    let figures = report.split_once("result ").expect("wrk did not run").1.split_whitespace();
    let [requests, bytes, p99, 0.0] = figures.flat_map(str::parse).collect::<Vec<f64>>()[..] else {
        panic!("requests failed:\n{report}")
    };
    [requests, bytes, p99]
}

/// As [`wrk`], with one stream on each connection.
fn h2load(folder: &Folder, workload: &Workload, address: SocketAddr, seconds: u32) -> [f64; 3] {
    let mut h2load = pinned(1, "h2load");
    folder.write("h2load.log", "");
    h2load
        .args(["-c32", "-D", &seconds.to_string(), "--tls13-ciphers", "TLS_AES_128_GCM_SHA256", "--log-file"])
        .arg(folder.path("h2load.log"));
    let output = h2load.arg(format!("https://{address}{}", folder.read(workload.targets))).output().unwrap();
    let (report, log) = (String::from_utf8(output.stdout).unwrap(), folder.read("h2load.log"));
    assert!(report.contains("protocol: h2") && report.contains(" 0 failed"), "{report}");
    let mut latencies: Vec<f64> =
        log.lines().flat_map(|line| line.rsplit('\t').next().unwrap().parse()).collect();
    latencies.sort_by(f64::total_cmp);
    let bytes = report.split_once("traffic: ").unwrap().1.split(['(', ')']).nth(1).unwrap().parse().unwrap();
    [latencies.len() as f64, bytes, latencies[latencies.len() * 99 / 100]]
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn compare(awars: &Proxy, origin: SocketAddr, workload: &Workload) {
    let (folder, is_page) = (&awars.folder, workload.content != Content::Asset);
    let _origin = match workload.content {
        Content::Differing => differing::start(folder, origin),
        content => nginx::origin(folder, origin, content),
    };
    let fields =
        ["Host: site.test", "User-Agent: Googlebot/2.1", &format!("Accept-Encoding: {}", workload.codings)];
    let panel = awars.get("/python/40.html", &fields).panel().expect("awars shows no panel");
    let (address, secure) = (free_address(), free_address());
    let peer = nginx::peer(folder, [address, secure], origin, workload.content, &panel);
    for target in folder.read(workload.targets).lines() {
        assert!(
            [awars.address, address]
                .iter()
                .all(|&proxy| wire::get(proxy, target, &fields).panel().is_some() == is_page),
            "{target}"
        );
    }
    let our_secure = support::proxy::address_after(&awars.process, "listening on https://");
    let (our_address, address) =
        if workload.secure { (our_secure, secure) } else { (awars.address, address) };
    let round = |seconds| {
        let panels = awars.metric("panels_total");
        let ours = load(folder, workload, &awars.process, our_address, seconds);
        assert!(
            !is_page || (awars.metric("panels_total") - panels) as f64 >= ours.requests * 0.999,
            "pages went without a panel"
        );
        [ours, load(folder, workload, &peer, address, seconds)]
    };
    round(1);
    let rounds: Vec<[Cost; 2]> = (0..ROUNDS).map(|_| round(3)).collect();
    let both =
        |figure: fn(&Cost) -> f64| [0, 1].map(|side| median(rounds.iter().map(|round| figure(&round[side]))));
    let ([cpu, peer_cpu], [bytes, peer_bytes]) = (both(|cost| cost.microseconds), both(|cost| cost.bytes));
    let [p99, peer_p99] = both(|cost| cost.p99_milliseconds);
    let ratio = median(rounds.iter().map(|[ours, theirs]| ours.microseconds / theirs.microseconds));
    println!(
        "| {} | {cpu:.1} / {peer_cpu:.1} | {ratio:.3} | {bytes:.0} / {peer_bytes:.0} | {p99:.1} / {peer_p99:.1} |",
        workload.name
    );
}

fn while_mining(awars: &Proxy, origin: SocketAddr) {
    let (_origin, targets) =
        (nginx::origin(&awars.folder, origin, Content::Repeated), awars.folder.read("both"));
    let full = load(&awars.folder, &workloads()[0], &awars.process, awars.address, 3).requests / 3.0;
    let p99 = || steady::latencies(awars.address, &Vec::from_iter(targets.lines()), full / 2.0, 4)[1];
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let quiet = p99();
        let before = cpu_time(&awars.process);
        let mining = std::thread::scope(|threads| {
            let load = threads.spawn(p99);
            while !load.is_finished() {
                awars.act("mine");
                std::thread::sleep(std::time::Duration::from_millis(100));
            }
            load.join().unwrap()
        });
        rounds.push([quiet, mining, mining / quiet]);
        let mut last = before;
        support::wait_until("mining has ended", || {
            std::thread::sleep(std::time::Duration::from_secs(1));
            let now = cpu_time(&awars.process);
            (now - std::mem::replace(&mut last, now)).abs() < 5e7
        });
    }
    let [quiet, mining, ratio] = [0, 1, 2].map(|figure| median(rounds.iter().map(|round| round[figure])));
    println!(
        "p99 at {:.0} requests a second: {quiet:.2} ms, {mining:.2} ms while mining on the same core, ratio {ratio:.2}",
        full / 2.0
    );
}

fn main() {
    let words: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with("--")).collect();
    if let [differing::COMMAND, address] = words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        return differing::serve(address);
    }
    let (folder, origin) = (Folder::new(), free_address());
    site::build(&folder);
    let pair = support::tls::Authority::new().install(&folder, "site", "site.test");
    let tls = format!("[tls]\nlisten = '127.0.0.1:0'\nredirect = false\ncertificates = [{pair}]");
    folder.write("proxy.toml", format!("public_url = 'http://site.test'\nmining.automatic = false\n{tls}"));
    eprint!("{}", folder.run("mine visits --input-format sessions"));
    let mut serve = pinned(0, env!("CARGO_BIN_EXE_awars"));
    serve.args([
        "serve",
        "--threads",
        "1",
        "--listen",
        "127.0.0.1:0",
        "--admin",
        "127.0.0.1:0",
        "--origin",
        &format!("http://{origin}"),
    ]);
    serve.current_dir(folder.path(""));
    eprintln!("Waiting for the catalog, which fetches ten pages a second.");
    let first_origin = nginx::origin(&folder, origin, Content::Repeated);
    let awars = Proxy::start(folder, &mut serve).ready();
    drop(first_origin);
    println!("| Workload | CPU µs, awars / nginx | Ratio | Bytes | p99 ms |\n|---|---|---|---|---|");
    for workload in
        workloads().iter().filter(|workload| words.iter().all(|word| workload.name.contains(word)))
    {
        compare(&awars, origin, workload);
    }
    if words.iter().all(|word| "while mining".contains(word)) {
        while_mining(&awars, origin);
    }
}
