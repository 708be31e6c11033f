//! Latency, memory and scaling, for which nginx is no peer.

use std::net::SocketAddr;
use std::time::Duration;

use crate::load::{ROUNDS, cpu_time, load, median};
use crate::support::process::megabytes;
use crate::support::redis::Redis;
use crate::support::{Connection, Folder, Proxy, wait_until, wire};
use crate::workload::{Content, REPEATED, Workload};
use crate::{differing, nginx, serve, steady};

pub fn while_mining(awars: &Proxy, origin: SocketAddr) {
    let (_origin, targets) =
        (nginx::origin(&awars.folder, origin, Content::Repeated), awars.folder.read("both"));
    let full = load(&awars.folder, &REPEATED, &awars.process, awars.address, 3).requests / 3.0;
    let p99 = || steady::latencies(awars.address, &Vec::from_iter(targets.lines()), full / 2.0, 4)[1];
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        let quiet = p99();
        let before = cpu_time(&awars.process);
        let mining = std::thread::scope(|threads| {
            let load = threads.spawn(p99);
            while !load.is_finished() {
                awars.act("mine");
                std::thread::sleep(Duration::from_millis(100));
            }
            load.join().unwrap()
        });
        rounds.push([quiet, mining, mining / quiet]);
        let mut last = before;
        wait_until("mining has ended", || {
            std::thread::sleep(Duration::from_secs(1));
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

/// Another proxy for the same site and model.
fn sibling(awars: &Proxy, origin: SocketAddr, cores: &str, arguments: &str) -> Proxy {
    let folder = Folder::new();
    std::fs::create_dir(folder.path("awars-data")).unwrap();
    for file in
        ["awars-data/model.awars", "awars-data/catalog.awars", "proxy.toml", "site.pem", "site.key", "both"]
    {
        std::fs::copy(awars.folder.path(file), folder.path(file)).unwrap();
    }
    serve(folder, origin, cores, arguments)
}

pub fn redis(awars: &Proxy, origin: SocketAddr) {
    let (_origin, redis, targets) =
        (nginx::origin(&awars.folder, origin, Content::Repeated), Redis::start(), awars.folder.read("both"));
    let [alone, shared] =
        ["", &format!("--redis {}", redis.url())].map(|flag| sibling(awars, origin, "0", flag));
    let latency =
        |proxy: &Proxy| steady::latencies(proxy.address, &Vec::from_iter(targets.lines()), 1000.0, 3)[0];
    let rounds: Vec<[f64; 2]> = (0..=ROUNDS).map(|_| [&alone, &shared].map(latency)).skip(1).collect();
    let [without, with] = [0, 1].map(|side| median(rounds.iter().map(|round| round[side])));
    println!(
        "median latency at 1,000 a second: {without:.3} ms, with Redis {with:.3} ms, {} lookups missed",
        shared.metric("redis_lookups_missed")
    );

    let before = cpu_time(&redis.process);
    let cost = load(&shared.folder, &REPEATED, &shared.process, shared.address, 5);
    println!(
        "at full load: {:.1} µs in awars and {:.1} µs in Redis for a page view",
        cost.microseconds,
        (cpu_time(&redis.process) - before) / cost.requests / 1e3
    );
    let before = cpu_time(&redis.process);
    latency(&shared);
    println!("at 1,000 a second: {:.1} µs in Redis", (cpu_time(&redis.process) - before) / 3e6);
    let key = |name: &str| format!("awars1:http://site.test/:{name}");
    shared.visit(0, "/python/40.html", &["Host: site.test"]);
    let sizes = redis
        .ask::<Vec<String>>(&format!("KEYS {}", key("visit:*")))
        .into_iter()
        .map(|key| redis.ask::<u64>(&format!("MEMORY USAGE {key}")));
    let (least, most) = sizes.fold((u64::MAX, 0), |(least, most), size| (least.min(size), most.max(size)));
    let stream = redis.ask::<f64>(&format!("GET {}", key("views-size"))) / shared.metric("page_views") as f64;
    println!("a visit takes {least} to {most} bytes, and a page view in the stream {stream:.0}");
}

/// Differing pages in Brotli, so that the proxy needs far more of the two cores than the load does.
pub fn two_threads(awars: &Proxy, origin: SocketAddr) {
    let first_origin = nginx::origin(&awars.folder, origin, Content::Repeated);
    let proxies = [("0", "--threads 1"), ("0,1", "--threads 2")]
        .map(|(cores, flag)| sibling(awars, origin, cores, flag));
    drop(first_origin);
    let _origin = differing::start(&awars.folder, origin);
    let workload = Workload { codings: "br", ..REPEATED };
    let round =
        || proxies.each_ref().map(|proxy| load(&proxy.folder, &workload, &proxy.process, proxy.address, 3));
    let rounds: Vec<_> = (0..ROUNDS).map(|_| round()).collect();
    let speedup = median(rounds.iter().map(|[one, two]| two.requests / one.requests));
    let cost = median(rounds.iter().map(|[one, two]| two.microseconds / one.microseconds));
    println!("two threads: {speedup:.2} times the requests, at {cost:.2} times the CPU for each");
}

pub fn memory(awars: &Proxy, origin: SocketAddr) {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
    let _origin = nginx::origin(&awars.folder, origin, Content::Repeated);
    let request = |visitor: u32| {
        let [_, a, b, c] = visitor.to_be_bytes();
        let fields = [
            "User-Agent: Mozilla/5.0 Firefox/130.0",
            "Accept-Encoding: gzip",
            &format!("X-Forwarded-For: 11.{a}.{b}.{c}"),
        ];
        wire::head("GET", &format!("/postgres/{}.html", visitor % 200), "site.test", &fields)
    };

    let proxy = sibling(awars, origin, "0", "");
    let open = |visitor| {
        let mut connection = Connection::to(proxy.address);
        assert_eq!(connection.send(request(visitor)).read_response().status(), 200);
        connection
    };
    let idle: Vec<Connection> = (0..10_000).map(open).collect();
    println!("{} idle connections: {} MB", idle.len(), megabytes(proxy.process.id(), "VmRSS:").unwrap());
    drop(idle);

    let proxy = sibling(awars, origin, "0", "");
    let mut connections: Vec<Connection> = (0..20).map(|_| Connection::to(proxy.address)).collect();
    for first in (0..1_000_000).step_by(connections.len()) {
        connections.iter_mut().zip(first..).for_each(|(connection, visitor)| {
            connection.send(request(visitor));
        });
        assert!(connections.iter_mut().all(|connection| connection.read_response().status() == 200));
    }
    println!(
        "{} live visits, {} panels: {} MB at the peak",
        proxy.metric("live_visits"),
        proxy.metric("panels_total"),
        megabytes(proxy.process.id(), "VmHWM:").unwrap()
    );
}
