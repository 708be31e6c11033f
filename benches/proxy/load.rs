//! Puts a process under load from the second core, and measures its CPU time.

use std::net::SocketAddr;
use std::process::Command;

use crate::support::Folder;
use crate::support::process::Process;
use crate::workload::{Transport, Workload};

pub const ROUNDS: usize = 3;

#[derive(Clone, Copy)]
pub struct Cost {
    pub requests: f64,
    pub microseconds: f64,
    pub bytes: f64,
    pub p99_milliseconds: f64,
}

pub fn pinned(core: impl ToString, program: &str) -> Command {
    let mut command = Command::new("taskset");
    command.args(["-c", &core.to_string(), program]);
    command
}

/// Nanoseconds that all of a process's threads have run.
pub fn cpu_time(process: &Process) -> f64 {
    let threads = std::fs::read_dir(format!("/proc/{}/task", process.id())).unwrap();
    let stats =
        threads.filter_map(|thread| std::fs::read_to_string(thread.ok()?.path().join("schedstat")).ok());
    stats.map(|stat| stat.split(' ').next().unwrap().parse::<f64>().unwrap()).sum()
}

pub fn load(
    folder: &Folder,
    workload: &Workload,
    process: &Process,
    address: SocketAddr,
    seconds: u32,
) -> Cost {
    let before = cpu_time(process);
    let [requests, bytes, p99] =
        if workload.transport == Transport::Http2 { h2load } else { wrk }(folder, workload, address, seconds);
    let microseconds = (cpu_time(process) - before) / requests / 1e3;
    Cost { requests, microseconds, bytes: bytes / requests, p99_milliseconds: p99 / 1e3 }
}

/// Requests, bytes, and the p99 latency in microseconds.
fn wrk(folder: &Folder, workload: &Workload, address: SocketAddr, seconds: u32) -> [f64; 3] {
    let (mut wrk, script) =
        (pinned(1, "wrk"), concat!(env!("CARGO_MANIFEST_DIR"), "/benches/proxy/load.lua"));
    wrk.args(["-t1", "-c32", "--timeout", "10s", "-d", &seconds.to_string(), "-s", script]);
    let scheme = if workload.transport == Transport::Plain { "http" } else { "https" };
    wrk.arg(format!("{scheme}://{address}"))
        .arg("--")
        .arg(folder.path(workload.targets))
        .arg(workload.codings);
    let report = String::from_utf8(wrk.output().unwrap().stdout).unwrap();
    let figures = report.split_once("result ").expect("wrk did not run").1.split_whitespace();
    let [requests, bytes, p99, 0.0] = figures.flat_map(str::parse).collect::<Vec<f64>>()[..] else {
        panic!("requests failed:\n{report}")
    };
    [requests, bytes, p99]
}

/// As [`wrk`], with one stream on each connection, and as one robot.
fn h2load(folder: &Folder, workload: &Workload, address: SocketAddr, seconds: u32) -> [f64; 3] {
    let mut h2load = pinned(1, "h2load");
    folder.write("h2load.log", "");
    h2load
        .args(["-c32", "-D", &seconds.to_string(), "--tls13-ciphers", "TLS_AES_128_GCM_SHA256", "--log-file"])
        .arg(folder.path("h2load.log"));
    let fields = [
        ":authority: site.test",
        "User-Agent: Googlebot/2.1",
        &format!("Accept-Encoding: {}", workload.codings),
    ];
    h2load.args(fields.iter().flat_map(|field| ["-H", field]));
    let output = h2load
        .args(folder.read(workload.targets).lines().map(|target| format!("https://{address}{target}")))
        .output()
        .unwrap();
    let (report, log) = (String::from_utf8(output.stdout).unwrap(), folder.read("h2load.log"));
    assert!(report.contains("protocol: h2") && report.contains(" 0 failed"), "{report}");
    let mut latencies: Vec<f64> =
        log.lines().flat_map(|line| line.rsplit('\t').next().unwrap().parse()).collect();
    latencies.sort_by(f64::total_cmp);
    let bytes = report.split_once("traffic: ").unwrap().1.split(['(', ')']).nth(1).unwrap().parse().unwrap();
    [latencies.len() as f64, bytes, latencies[latencies.len() * 99 / 100]]
}

pub fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}
