//! Several proxies on one Redis act as one, and do without it when they must.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::UNIX_EPOCH;

use rustix::process::Signal;
use serde_json::Value;

use crate::support::process::free_address;
use crate::support::redis::{PASSWORD, Redis};
use crate::support::tls::Authority;
use crate::support::{Folder, Origin, Proxy, Reply, wait_until};

const PAGES: [&str; 5] = ["/a", "/b", "/c", "/d", "/hub"];
const VISITS: [&str; 7] =
    ["/a /hub /b", "/c /hub /d", "/c /hub /d", "/a /hub", "/c /hub", "/hub /b", "/hub /d"];
/// So that a busy machine does not make a lookup miss its deadline.
const PATIENT: &str = "limits.redis = '20s'";

/// The first has a model and takes the lease, and the others start empty.
fn fleet<const N: usize>(origin: &Origin, redis: &Redis, config: &str) -> [Proxy; N] {
    let config = format!("redis = '{}'\n{config}", redis.url());
    let fleet: [Proxy; N] = std::array::from_fn(|place| match place {
        0 => Folder::trained(&config, &VISITS).serve_ready(origin),
        _ => Proxy::before(origin, &format!("mining.automatic = false\n{config}")).ready(),
    });
    fleet.iter().for_each(|replica| replica.wait_for_metric("catalog_listed_pages", 6));
    fleet
}

fn total<'a>(fleet: impl IntoIterator<Item = &'a Proxy>, metric: &str) -> u64 {
    fleet.into_iter().map(|replica| replica.metric(metric)).sum()
}

#[test]
#[ignore = "needs redis-server"]
fn three_replicas_in_turn_give_the_same_panels_as_one_proxy() {
    let (origin, redis) = (Origin::with_pages(&PAGES), Redis::start());
    let fleet: [Proxy; 3] = fleet(&origin, &redis, PATIENT);
    assert_eq!(origin.fetched().iter().filter(|page| *page == "/hub").count(), 1);
    let single = Folder::trained("", &VISITS).serve_ready(&origin);
    let (mut random, mut distinct) = (fastrand::Rng::with_seed(1), std::collections::BTreeSet::new());
    let mut last_pages = std::collections::HashMap::new();
    for turn in 0..120 {
        let (person, page) = (random.usize(..30), random.choice(PAGES).unwrap());
        let from = last_pages.insert(person, page);
        let open = |proxy: &Proxy| {
            from.map_or_else(|| proxy.visit(person, page, &[]), |from| proxy.click(person, from, page, &[]))
        };
        let links = open(&fleet[turn % 3]).links();
        assert_eq!(links, open(&single).links(), "turn {turn}");
        distinct.insert((page, links));
        wait_until("the visit is in Redis", || redis.calls("setex") > turn as u64);
    }
    assert!(distinct.len() > 3 * PAGES.len(), "the panels hardly depend on the visit");

    let shown = |proxy: &Proxy| {
        serde_json::from_str::<Value>(&proxy.folder.run("report --format json")).unwrap()["shown"].take()
    };
    wait_until("every replica's report covers the fleet", || {
        shown(&single)["pages"] == 120 && fleet.iter().all(|replica| shown(replica) == shown(&single))
    });
    let keys = fleet.map(|replica| {
        let folder = replica.stop();
        assert_eq!(folder.read("awars-data/access.log").lines().count(), 40);
        std::fs::read(folder.path("awars-data/visitor.key")).unwrap()
    });
    assert!(keys[0] == keys[1] && keys[0] == keys[2]);
}

#[test]
#[ignore = "needs redis-server"]
fn what_is_done_on_one_replica_reaches_the_others() {
    let (origin, redis) = (Origin::with_pages(&PAGES), Redis::start());
    let [leader, follower] = fleet(&origin, &redis, "");
    let links = |replica: &Proxy| replica.get("/hub", &["User-Agent: Googlebot/2.1"]).sorted_links();
    follower.act("panel-off");
    wait_until("the panel is off everywhere", || links(&leader).is_empty());
    leader.act("panel-on");
    wait_until("the panel is on everywhere", || links(&follower) == ["/a", "/b", "/c", "/d"]);

    origin.set("/b", Reply::status(403));
    follower.get("/b", &[]);
    wait_until("the private page is gone", || {
        links(&leader) == ["/a", "/c", "/d"] && links(&follower) == ["/a", "/c", "/d"]
    });

    let visits = leader.metric("model_visits");
    follower.folder.learn(&["/a /d"]);
    leader.wait_for_metric("model_visits", visits + 5);
    follower.visit(1, "/a", &[]);
    leader.wait_for_metric("redis_views_received", 1);
    follower.act("mine");
    follower.wait_for_metric("model_visits", visits + 6);
    std::fs::remove_dir_all(follower.folder.path("awars-data/imports")).unwrap();
    wait_until("the import is withdrawn", || {
        follower.act("mine");
        follower.metric("model_visits") == visits + 1
    });
}

#[test]
#[ignore = "needs redis-server"]
fn losing_the_miner_and_then_redis_fails_no_request_and_loses_no_view() {
    let (origin, mut redis) = (Origin::with_pages(&PAGES), Redis::start());
    let [miner, others @ ..]: [Proxy; 3] = fleet(&origin, &redis, "");
    let (visits, sent, is_done) = (miner.metric("model_visits"), AtomicUsize::new(0), AtomicBool::new(false));
    let let_traffic_flow = || {
        let before = sent.load(Relaxed);
        wait_until("more pages are served", || sent.load(Relaxed) > before + 200);
    };
    std::thread::scope(|threads| {
        threads.spawn(|| {
            while !is_done.load(Relaxed) && sent.load(Relaxed) < 60_000 {
                let person = sent.load(Relaxed);
                let response = others[person % 2].visit(person, "/a", &[]);
                assert!(response.status() == 200 && response.panel().is_some(), "{}", response.head);
                sent.fetch_add(1, Relaxed);
                std::thread::sleep(std::time::Duration::from_millis(2));
            }
        });
        let_traffic_flow();
        miner.act("mine");
        miner.process.signal(Signal::KILL);
        wait_until("another replica has the lease", || total(&others, "redis_lease_held") == 1);
        for signal in [Signal::STOP, Signal::KILL] {
            redis.process.signal(signal);
            wait_until("the fault is noticed", || total(&others, "redis_in_step") == 0);
            let_traffic_flow();
            if signal == Signal::STOP {
                redis.process.signal(Signal::CONT)
            } else {
                redis.restart()
            }
            wait_until("the fleet has recovered", || total(&others, "redis_in_step") == 2);
            let_traffic_flow();
        }
        is_done.store(true, Relaxed);
    });

    let sent = sent.into_inner() as u64;
    wait_until("each has the other's views, once", || total(&others, "redis_views_received") == sent);
    others[0].act("mine");
    others.iter().for_each(|replica| replica.wait_for_metric("model_visits", visits + sent));
    assert_eq!([total(&others, "redis_views_received"), total(&others, "redis_lease_held")], [sent, 1]);
    assert!(total(&others, "redis_lookups_missed") >= 400);
}

#[test]
#[ignore = "needs redis-server"]
fn a_replica_that_starts_without_redis_serves_alone_and_joins_later() {
    let (origin, mut redis) = (Origin::with_pages(&PAGES), Redis::start());
    redis.process.stop();
    let [early] = fleet(&origin, &redis, "");
    early.visit(1, "/a", &[]);
    assert_eq!(early.click(1, "/a", "/hub", &[]).links()[0], "/b");
    assert!(
        early
            .folder
            .fail(&format!("check --listen 0 --origin {}", origin.url()))
            .contains("problems found: 1")
    );
    redis.restart();
    early.wait_for_metric("redis_lease_held", 1);
    early.folder.run(&format!("check --listen 0 --origin {}", origin.url()));
    let late = Proxy::before(&origin, &format!("redis = '{}'", redis.url()));
    late.wait_for_metric("redis_views_received", 2);
    early.stop();
    late.wait_for_metric("redis_lease_held", 1);
}

#[test]
#[ignore = "needs redis-server"]
fn redis_holds_a_bounded_number_of_visits_and_no_whole_address() {
    let (origin, redis) = (Origin::with_pages(&PAGES), Redis::start());
    let [first, second] = fleet(&origin, &redis, &format!("{PATIENT}\nsession.max_visits = 10"));
    (0..100).for_each(|person| drop(first.visit(person, "/a", &["X-Forwarded-For: 192.0.2.77"])));
    second.wait_for_metric("redis_views_received", 100);
    let keys: Vec<String> = redis.ask("KEYS awars1:*:visit:*");
    assert!(
        keys.len() == 10
            && keys.iter().all(|key| (1..=1800).contains(&redis.ask::<i64>(&format!("TTL {key}"))))
    );
    let copies =
        std::fs::read_dir(second.folder.path("awars-data/peers")).unwrap().map(|file| file.unwrap().path());
    let logs = copies.filter(|file| file.extension().is_some_and(|kind| kind == "log"));
    assert_eq!(
        logs.map(|log| std::fs::read_to_string(log).unwrap().matches("192.0.2.0 ").count()).sum::<usize>(),
        100
    );
}

#[test]
#[ignore = "needs redis-server"]
fn a_replica_with_room_for_more_visits_shares_none_past_its_quota() {
    let (origin, redis) = (Origin::with_pages(&PAGES), Redis::start());
    // The quota starts anew each half hour, which must not happen during the test.
    wait_until("a minute of the half hour is left", || UNIX_EPOCH.elapsed().unwrap().as_secs() % 1800 < 1740);
    let [replica] = fleet(&origin, &redis, &format!("{PATIENT}\nthreads = 1\nsession.max_visits = 10"));
    for person in 0..10 {
        replica.visit(person, "/a", &[]);
    }
    assert_eq!(replica.metric("live_visits"), 10);
    // A full store is swept, which makes room for one more visit.
    replica.wait_for_metric("live_visits", 9);
    replica.visit(10, "/a", &[]);
    assert_eq!(replica.metric("live_visits"), 10);
    // One thread asks Redis in order, so this page's lookup comes after any write for the page before.
    replica.visit(10, "/b", &[]);
    assert_eq!(redis.ask::<Vec<String>>("KEYS awars1:*:visit:*").len(), 10);
}

#[test]
#[ignore = "needs redis-server"]
fn redis_may_need_tls_and_its_password_is_never_printed() {
    let (origin, authority, files, address) =
        (Origin::with_pages(&[]), Authority::new(), Folder::new(), free_address());
    authority.install(&files, "redis", "localhost");
    files.write("ca.pem", authority.pem());
    let options = format!(
        "--port 0 --tls-port {} --tls-auth-clients no --tls-cert-file {1}.pem --tls-key-file {1}.key",
        address.port(),
        files.path("redis").display()
    );
    let _redis = Redis::on(address, &Vec::from_iter(options.split(' ')));
    for (password, is_trusted, works) in
        [(PASSWORD, true, true), ("wrong-secret", true, false), (PASSWORD, false, false)]
    {
        let folder = Folder::new();
        folder.write("proxy.toml", PATIENT);
        let url = format!("rediss://:{password}@localhost:{}", address.port());
        let mut serve =
            folder.command(&format!("serve --origin {} --listen 0 --admin 0 --redis {url}", origin.url()));
        let proxy =
            Proxy::start(folder, serve.envs(is_trusted.then(|| ("SSL_CERT_FILE", files.path("ca.pem")))));
        proxy.process.wait_for(if works { "this replica mines" } else { "out of step" });
        assert_eq!(proxy.visit(1, "/", &[]).status(), 200);
        assert_eq!(proxy.metric("redis_lookups_missed"), u64::from(!works));
        assert!(!proxy.process.output().contains(password));
    }
}

#[test]
#[ignore = "needs redis-server"]
fn an_outage_brings_back_no_private_page() {
    let (origin, redis) = (Origin::with_pages(&PAGES), Redis::start());
    let old: [Proxy; 2] = fleet(&origin, &redis, "");
    redis.process.signal(Signal::STOP);
    let newcomer = Proxy::before(&origin, &format!("redis = '{}'", redis.url()));
    origin.set("/b", Reply::status(403));
    let is_private = |replica: &Proxy| {
        replica.get("/b", &[]).status() == 403 && replica.metric("catalog_listed_pages") == 5
    };
    wait_until("each has found out alone", || old.iter().all(is_private));
    let [follower_saved, leader_saved] =
        [1, 0].map(|place| old[place].folder.path("awars-data/catalog.awars"));
    let lacks_it = |file| memchr::memmem::find(&std::fs::read(file).unwrap(), b"Page /b").is_none();
    wait_until("that is saved", || lacks_it(&follower_saved) && lacks_it(&leader_saved));
    redis.process.signal(Signal::CONT);
    wait_until("the newcomer has joined", || {
        assert!(lacks_it(&follower_saved) && lacks_it(&leader_saved));
        newcomer.metric("redis_in_step") == 1 && newcomer.metric("catalog_listed_pages") == 5
    });
}

#[test]
#[ignore = "needs redis-server"]
fn a_newcomer_that_reaches_redis_first_yields_to_the_replica_with_the_history() {
    let (origin, redis) = (Origin::with_pages(&PAGES), Redis::start());
    let old = Folder::trained("", &VISITS).serve_ready(&origin);
    (0..50).for_each(|person| drop(old.visit(person, "/a", &[])));
    let (folder, key) =
        (old.stop(), |folder: &Folder| std::fs::read(folder.path("awars-data/visitor.key")).unwrap());
    std::fs::File::open(folder.path("awars-data/visitor.key")).unwrap().set_modified(UNIX_EPOCH).unwrap();
    let first_key = key(&folder);
    let newcomer = Proxy::before(&origin, &format!("redis = '{}'", redis.url()));
    newcomer.wait_for_metric("redis_lease_held", 1);
    let old = folder.serve(&format!("--origin {} --redis {}", origin.url(), redis.url()));
    old.wait_for_metric("redis_lease_held", 1);
    assert!(key(&newcomer.folder) == first_key && key(&old.folder) == first_key);
}
