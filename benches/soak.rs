//! Mixed traffic, reloads, mining and origin faults for 20 minutes, on loopback and at a bounded rate.
//!
//! `cargo bench --bench soak [-- MINUTES]` fails on a corrupt response, a missing or extra log line,
//! or memory or descriptors that keep growing. It needs Linux.

#[allow(dead_code, unused_imports, reason = "shared with the tests, which use the rest")]
#[path = "../tests/scenarios/support/mod.rs"]
mod support;

use std::time::{Duration, Instant};

use rustix::process::Signal;
use support::process::megabytes;
use support::{Connection, Message, Origin, Proxy, Reply, document, wire};

const PAGES: usize = 200;
const CLIENTS: u64 = 8;
/// After each request, so that there are under 400 a second.
const PAUSE: Duration = Duration::from_millis(20);
const CODINGS: [&str; 4] = ["identity", "gzip", "br", "zstd"];

/// Every third page differs for each `stamp`, and every fiftieth is too large to handle whole.
fn page(number: usize, stamp: &str) -> String {
    let paragraphs = if number.is_multiple_of(50) { 30_000 } else { number * 4 };
    let text: String = (0..paragraphs).map(|line| format!("<p>Line {line} of page {number}</p>")).collect();
    document(&format!("Page {number}"), &(text + if number.is_multiple_of(3) { stamp } else { "" }))
}

fn origin() -> Origin {
    let (origin, targets) = (Origin::empty(), Vec::from_iter((0..PAGES).map(|number| format!("/{number}"))));
    origin.set(
        "/sitemap.xml",
        Reply::file("text/plain", targets.iter().map(|page| origin.url() + page + "\n").collect::<String>()),
    );
    origin.set("/asset", Reply::file("image/png", vec![7; 100_000]));
    origin.answer("/echo", |request| Reply::file("text/plain", request.body.clone()));
    for (number, target) in targets.iter().enumerate() {
        origin.script(target, move |request, connection| {
            let reply = Reply::html(page(number, request.header("x-stamp").unwrap_or_default()));
            let reply =
                reply.compressed(if request.is_from_catalog() { "gzip" } else { CODINGS[number % 4] });
            let head = "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 99\r\n\r\n<html><body>";
            match request.header("x-fault") {
                None => reply.send(&request, connection),
                Some("error") => Reply::status(500).send(&request, connection),
                Some("stall") => return connection.is_closed() && connection.read_head().is_some(),
                Some("stall midway") => return !connection.send(head).is_closed(),
                Some(fault) => {
                    return !connection.send(if fault == "cut" { head } else { "" }).0.buffer().is_empty();
                }
            }
            true
        });
    }
    origin
}

/// Returns how many requests it made, and how many gave a whole page.
fn browse(proxy: std::net::SocketAddr, seed: u64, end: Instant) -> [usize; 2] {
    let (mut random, mut connection) = (fastrand::Rng::with_seed(seed), Connection::to(proxy));
    let (mut requests, mut pages, mut number, mut person) = (0, 0, 0, 0);
    while Instant::now() < end {
        if random.u8(..8) == 0 {
            (number, person, connection) = (random.usize(..PAGES), random.u16(..5000), Connection::to(proxy));
        }
        (number, requests) = ((number + random.usize(1..4)) % PAGES, requests + 1);
        let stamp = random.u64(..).to_string();
        let mut ask = |method: &str, target: &str, field: &str, body: &str| -> Option<Message> {
            let own = [
                format!("X-Forwarded-For: 11.{}.{}.1", person / 250, person % 250),
                format!("X-Stamp: {stamp}"),
            ];
            let fields = [
                &*own[0],
                &own[1],
                "User-Agent: Mozilla/5.0 Firefox/130.0",
                "Accept-Encoding: gzip, br, zstd",
                field,
            ];
            let head = connection.send(wire::head(method, target, proxy, &fields) + body).read_head()?;
            Some(connection.read_body(head))
        };
        match random.u16(..1000) {
            ..10 => {
                let fault = random.choice(["error", "stall", "stall midway", "cut", "hang up"]).unwrap();
                let response = ask("GET", &format!("/{number}"), &format!("X-Fault: {fault}"), "");
                assert!(
                    response.is_none_or(|response| response.status() >= 500 || !response.complete),
                    "{fault}"
                );
                connection = Connection::to(proxy);
            }
            10..50 => assert!(
                ask("POST", "/echo", &format!("Content-Length: {}", stamp.len()), &stamp).unwrap().text()
                    == stamp
            ),
            50..200 => assert!(ask("GET", "/asset", "Accept: image/*", "").unwrap().body == [7; 100_000]),
            _ => {
                let response = ask("GET", &format!("/{number}"), "Accept: text/html", "").unwrap();
                assert!(
                    response.complete && response.split().1 == page(number, &stamp).as_bytes(),
                    "{}",
                    response.head
                );
                pages += 1;
            }
        }
        std::thread::sleep(PAUSE);
    }
    [requests, pages]
}

fn main() {
    let minutes: u64 = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(20);
    let origin = origin();
    let proxy = Proxy::before(&origin, "limits.first_byte = '2s'\nlimits.idle = '2s'").ready();
    let (end, address, mut samples) =
        (Instant::now() + Duration::from_secs(minutes * 60), proxy.address, Vec::new());
    let counts: Vec<[usize; 2]> = std::thread::scope(|threads| {
        let clients: Vec<_> =
            (0..CLIENTS).map(|seed| threads.spawn(move || browse(address, seed, end))).collect();
        while Instant::now() < end && !clients.iter().any(|client| client.is_finished()) {
            std::thread::sleep(Duration::from_secs(2));
            let descriptors = std::fs::read_dir(format!("/proc/{}/fd", proxy.process.id())).unwrap().count();
            samples.push([megabytes(proxy.process.id(), "VmRSS:").unwrap(), descriptors as u64]);
            origin.forget_requests();
            match samples.len() % 15 {
                0 => proxy.act("mine"),
                5 | 10 => proxy.process.signal(Signal::HUP),
                _ => {}
            }
        }
        clients.into_iter().map(|client| client.join().unwrap()).collect()
    });

    let [requests, pages] = [0, 1].map(|figure| counts.iter().map(|count| count[figure]).sum::<usize>());
    let (panels, visits) = (proxy.metric("panels_total"), proxy.metric("model_visits"));
    let reloads = proxy.process.output().matches("reloaded the").count();
    let folder = proxy.stop();
    let files = std::fs::read_dir(folder.path("awars-data")).unwrap().map(|file| file.unwrap().path());
    let logs = files.filter(|file| file.to_string_lossy().contains("access.log"));
    let lines: usize = logs.map(|log| std::fs::read_to_string(log).unwrap().lines().count()).sum();
    println!(
        "{requests} requests, {pages} pages, {lines} log lines, {panels} panels, {reloads} reloads, {visits} visits mined"
    );
    assert!(lines == pages && visits > 0);
    for (figure, name) in ["MB of memory", "descriptors"].into_iter().enumerate() {
        let median = |quarter: &[[u64; 2]]| {
            let mut values: Vec<u64> = quarter.iter().map(|sample| sample[figure]).collect();
            values.sort_unstable();
            values[values.len() / 2]
        };
        let quarters: Vec<u64> = samples.chunks_exact(samples.len() / 4).map(median).collect();
        println!("{name}, median of each quarter: {quarters:?}");
        assert!(quarters[3] <= quarters[1] + quarters[1] / 5, "{name} keep growing");
    }
}
