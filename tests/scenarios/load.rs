//! Memory and lost requests under load, on loopback and bounded in count.

use std::io::{self, Read};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rustix::process::Signal;

use crate::forwarding::echo;
use crate::support::{Connection, Folder, Origin, Proxy, Reply, wait_until, wire};

/// Sends `count` GETs over eight connections, each of which must succeed.
fn get_many(proxy: &Proxy, target: &str, count: usize) {
    let (request, address) = (wire::head("GET", target, proxy.address, &[]), proxy.address);
    std::thread::scope(|threads| {
        for _ in 0..8 {
            threads.spawn(|| {
                let mut connection = Connection::to(address);
                for _ in 0..count / 8 {
                    let response = connection.send(&request).read_response();
                    assert!(response.status() == 200 && response.complete, "{}", response.head);
                }
            });
        }
    });
}

#[test]
fn reloads_under_load_lose_no_request_and_no_log_line() {
    let (_origin, proxy) = Proxy::with_panel("");
    std::thread::scope(|threads| {
        let load = threads.spawn(|| get_many(&proxy, "/a", 4000));
        for reloads in (1..).take_while(|&reloads| reloads < 5 || !load.is_finished()) {
            proxy.process.signal(Signal::HUP);
            wait_until("the reload is done", || {
                proxy.process.output().matches("reloaded the").count() == reloads
            });
        }
    });
    assert_eq!(proxy.metric("panels_total"), 4000);
    assert_eq!(proxy.stop().read("awars-data/access.log").lines().count(), 4000);
}

#[test]
#[ignore = "sends 100,000 requests"]
fn an_origin_that_closes_idle_connections_at_random_causes_no_502() {
    let (origin, proxy) = echo("");
    origin.script("/", |request, connection| {
        // Either straight after a response, or just as the next request arrives.
        Reply::status(200).send(&request, connection);
        match fastrand::u8(..40) {
            0 => false,
            1 => connection.is_closed() && connection.read_head().is_some(),
            _ => true,
        }
    });
    get_many(&proxy, "/", 100_000);
}

/// Has `target` send `length` bytes. The counter is the pieces sent so far, by all its requests.
#[cfg(target_os = "linux")]
fn large_body(
    origin: &Origin,
    target: &str,
    media_type: &'static str,
    length: usize,
) -> &'static AtomicUsize {
    let sent = &*Box::leak(Box::new(AtomicUsize::new(0)));
    let piece = format!("<b class=a>{}</b><", "text ".repeat(13_000)).into_bytes();
    origin.script(target, move |_, connection| {
        connection.send(format!(
            "HTTP/1.1 200 OK\r\nContent-Type: {media_type}\r\nContent-Length: {length}\r\n\r\n"
        ));
        connection.send("<html><body>");
        (12..length).step_by(piece.len()).all(|at| {
            sent.fetch_add(1, Relaxed);
            connection.0.get_mut().write_all(&piece[..piece.len().min(length - at)]).is_ok()
        })
    });
    sent
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "moves 4 GB"]
fn two_gigabytes_each_way_take_little_memory() {
    const LENGTH: u64 = 2 << 30;
    let (origin, proxy) = echo("");
    large_body(&origin, "/down", "application/octet-stream", LENGTH as usize);
    origin.script("/up", |request, connection| {
        let received = io::copy(&mut connection.0.by_ref().take(LENGTH), &mut io::sink()).unwrap();
        Reply::file("text/plain", received.to_string()).send(&request, connection);
        true
    });
    let mut download = proxy.open("GET", "/down", &[]);
    download.read_head();
    assert_eq!(io::copy(&mut download.0.take(LENGTH), &mut io::sink()).unwrap(), LENGTH);
    let mut upload = proxy.open("PUT", "/up", &[&format!("Content-Length: {LENGTH}")]);
    let piece = vec![0; 1 << 20];
    (0..LENGTH >> 20).for_each(|_| upload.0.get_mut().write_all(&piece).unwrap());
    assert_eq!(upload.read_response().text(), LENGTH.to_string());
    let peak = crate::support::process::peak_megabytes(proxy.process.id()).unwrap();
    println!("peak memory: {peak} MB");
    assert!(peak < 150);
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "opens 4,000 sockets"]
fn a_thousand_stalled_readers_take_little_memory() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    for media_type in ["video/mp4", "text/html"] {
        let (origin, proxy) = Proxy::with_panel("");
        let sent = large_body(&origin, "/case", media_type, 1 << 30);
        let stall = |_| {
            let mut reader = proxy.open("GET", "/case", &[]);
            assert_eq!(reader.read_head().unwrap().status(), 200);
            reader
        };
        let _readers: Vec<Connection> = (0..1000).map(stall).collect();
        let mut counts = Vec::new();
        wait_until("every buffer on the way is full", || {
            counts.push(sent.load(Relaxed));
            counts.iter().rev().nth(50) == counts.last()
        });
        assert_eq!(proxy.visit(1, "/a", &[]).links(), ["/b"]);
        let peak = crate::support::process::peak_megabytes(proxy.process.id()).unwrap();
        println!("peak memory for {media_type}: {peak} MB");
        assert!(peak < 150);
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "sends a million requests"]
fn a_million_visitors_to_a_million_addresses_take_bounded_memory() {
    const COUNT: usize = 1_000_000;
    const PIPELINED: usize = 50;
    let origin = Origin::with_pages(&["/a", "/b"]);
    let proxy = Folder::trained("", &["/a /b"]).serve_in_public(&origin);
    origin.set("*", Reply::page("Page", "text"));
    let next = AtomicUsize::new(0);
    let address = proxy.address;
    let request = |number: usize| {
        let [_, a, b, c] = (number as u32).to_be_bytes();
        let fields = ["User-Agent: Mozilla/5.0 Firefox/130.0", &format!("X-Forwarded-For: 11.{a}.{b}.{c}")];
        wire::head("GET", &format!("/page/{number}"), address, &fields)
    };
    std::thread::scope(|threads| {
        for _ in 0..32 {
            threads.spawn(|| {
                let mut connection = Connection::to(address);
                while let first @ ..COUNT = next.fetch_add(PIPELINED, Relaxed) {
                    origin.forget_requests();
                    connection.send((first..first + PIPELINED).map(request).collect::<String>());
                    (0..PIPELINED).for_each(|_| assert_eq!(connection.read_response().status(), 200));
                }
            });
        }
    });
    assert!(proxy.metric("live_visits") >= 900_000 && proxy.metric("log_lines_dropped") == 0);
    assert_eq!(proxy.get("/a", &[]).links(), ["/b"]);
    let peak = crate::support::process::peak_megabytes(proxy.process.id()).unwrap();
    println!("peak memory: {peak} MB");
    assert!(peak < 400);
    assert_eq!(proxy.stop().read("awars-data/access.log").lines().count(), COUNT + 1);
}
