//! Requests at a steady rate, for latency below full load.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use rustix::thread::{CpuSet, sched_setaffinity};

use crate::support::{Connection, wire};

const CONNECTIONS: u64 = 32;

/// The median and p99 latency in milliseconds. Requests arrive at random, as 2,000 visitors.
pub fn latencies(address: SocketAddr, targets: &[&str], per_second: f64, seconds: u64) -> [f64; 2] {
    let client = |seed: u64| {
        let mut second_core = CpuSet::new();
        second_core.set(1);
        sched_setaffinity(None, &second_core).unwrap();
        let (mut random, mut connection) = (fastrand::Rng::with_seed(seed), Connection::to(address));
        let (start, mut due, mut latencies) = (Instant::now(), Duration::ZERO, Vec::new());
        while start.elapsed().as_secs() < seconds {
            due += Duration::from_secs_f64(-(1.0 - random.f64()).ln() * CONNECTIONS as f64 / per_second);
            std::thread::sleep(due.saturating_sub(start.elapsed()));
            let agent = format!("User-Agent: Mozilla/5.0 Firefox/130.{}", random.u16(..2000));
            let fields = [&*agent, "Accept: text/html", "Accept-Encoding: gzip"];
            let request = wire::head("GET", random.choice(targets).unwrap(), "site.test", &fields);
            let sent = Instant::now();
            assert_eq!(connection.send(request).read_response().status(), 200);
            latencies.push(sent.elapsed().as_secs_f64() * 1e3);
        }
        latencies
    };
    let mut all: Vec<f64> = std::thread::scope(|threads| {
        let clients: Vec<_> = (0..CONNECTIONS).map(|seed| threads.spawn(move || client(seed))).collect();
        clients.into_iter().flat_map(|client| client.join().unwrap()).collect()
    });
    all.sort_by(f64::total_cmp);
    [all[all.len() / 2], all[all.len() * 99 / 100]]
}
