//! The admin listener: its pages, its API, who may use it, and its actions.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::browser::Browser;
use crate::support::{Folder, Origin, Proxy, Reply, wait_until, wire};

const TOKEN: &str = "correct-horse-battery";

fn api(proxy: &Proxy, target: &str) -> Value {
    let answer = proxy.ask_admin("GET", &format!("/api/{target}"), &[]);
    assert_eq!(answer.headers("content-type"), ["application/json"]);
    serde_json::from_slice(&answer.body).unwrap()
}

#[test]
fn the_api_gives_only_public_links_with_their_evidence() {
    let (_origin, proxy) = Proxy::with_panel("");
    let links = &api(&proxy, "recommend?page=/a")["links"];
    assert_eq!((links.as_array().unwrap().len(), &links[0]["page"]), (1, &json!("/b")));
    assert_eq!(links[0]["evidence"], "in 6 of the 7 visits with /a");
    assert_eq!(api(&proxy, "recommend?page=/b&page=/a")["links"], json!([]));
    assert_eq!(api(&proxy, "page?page=/case")["why_not"], "no sitemap or fetched public page links to it");
    assert_eq!(api(&proxy, "pages?q=PAGE+/B")["pages"][0]["page"], "/b");
    assert_eq!(api(&proxy, "pages?offset=3")["pages"].as_array().unwrap().len(), 1);
    assert_eq!(api(&proxy, "rules?sort=count")["rules"][0]["count"], 6);
    assert_eq!(api(&proxy, "page?page=nonsense")["error"], "`nonsense` is not a page, like /docs/");
    proxy.read(1, &["/a", "/b"], &[]);
    let overview = api(&proxy, "overview");
    assert_eq!(overview["panel"]["reasons"][0]["reason"], "no_links");
    assert_eq!(
        (&overview["traffic"]["views"], &overview["traffic"]["follow_rate"]),
        (&json!(2), &json!(1.0))
    );
}

#[test]
fn the_dashboard_gives_the_proxys_own_reason_for_no_panel() {
    let origin = Origin::with_pages(&["/a", "/b", "/alone", "/hidden"]);
    let proxy =
        Folder::trained("panel.hide_on = ['/hidden']", &["/a /b", "/alone", "/hidden"]).serve_ready(&origin);
    for (page, reason, words) in [
        ("/alone", "no_links", "no public, unseen page goes with it"),
        ("/hidden", "excluded", "the configuration excludes it"),
    ] {
        proxy.assert_no_panel(reason, || proxy.visit(1, page, &[]));
        assert_eq!(api(&proxy, &format!("page?page={page}"))["no_panel"], words);
    }
    assert_eq!(api(&proxy, "recommend?page=/a")["no_panel"], Value::Null);
    assert_eq!(api(&proxy, "recommend?page=/b&page=/a")["no_panel"], "no public, unseen page goes with it");
}

#[test]
fn titles_and_addresses_stay_text() {
    let target = "/b?x='><i>";
    let origin = Origin::with_pages(&["/a", "/b?x='%3E%3Ci%3E"]);
    origin.set("/b?x='%3E%3Ci%3E", Reply::page("&lt;i&gt;\"&#27;[31m", ""));
    let proxy = Folder::trained("", &["/a /b?x='%3E%3Ci%3E <i>"]).serve_ready(&origin);
    let page: String = url::form_urlencoded::byte_serialize(target.as_bytes()).collect();
    for view in
        ["pages?q=", "page?page=/a&", "page?", "recommend?page=/a&", "rules?q=%3Ci%3E&", "lattice.svg?"]
    {
        let html = wire::get(proxy.admin(), &format!("/{view}&page={page}"), &[]).text();
        assert!(html.contains("&lt;i&gt;") && !html.contains("<i>"), "{view}: {html}");
    }
    let said = proxy.folder.run(&format!("explain /a --origin {}", origin.url()));
    assert!(said.contains("<i>\" [31m") && !said.contains('\x1b'), "{said}");
}

#[test]
fn foreign_hosts_other_sites_and_the_public_listener_get_nothing() {
    let (origin, proxy) = Proxy::with_panel("");
    for (method, field) in [
        ("GET", "Host: evil.test"),
        ("GET", "X-Forwarded-For: 192.0.2.1"),
        ("POST", "Origin: http://evil.test"),
        ("POST", "Origin: http://127.0.0.1:1"),
        ("POST", "Origin: null"),
        ("POST", "Sec-Fetch-Site: same-site"),
    ] {
        assert_eq!(proxy.ask_admin(method, "/api/panel-off", &[field]).status(), 403, "{field}");
    }
    assert_eq!(proxy.ask_admin("GET", "/api/panel-off", &[]).status(), 404);
    for target in ["/metrics", "/api/overview"] {
        assert_eq!((proxy.get(target, &[]).status(), origin.last().target()), (404, target));
    }
    assert_eq!(proxy.get("/awars/api/overview", &[]).status(), 404);
    assert!(proxy.get("/a", &[]).panel().is_some());
}

#[test]
fn listening_elsewhere_needs_a_token() {
    let origin = Origin::empty();
    let serve = format!("serve --origin {} --listen 0 --admin 0.0.0.0:0", origin.url());
    assert!(Folder::new().fail(&serve).contains("needs admin_token"));
    assert!(Folder::new().fail(&(serve + " --admin-token short")).contains("at least 16"));
    let proxy = Proxy::before(&origin, &format!("admin_token = '{TOKEN}'"));
    let status = |target, field: &str| proxy.ask_admin("GET", target, &["Host: admin.test", field]).status();
    assert_eq!(status("/metrics", "Accept: */*"), 401);
    assert_eq!(status("/", "Authorization: Bearer correct-horse-batterx"), 401);
    assert_eq!(status("/", &format!("Authorization: Bearer {TOKEN}")), 200);
    assert_eq!(status("/", "Authorization: Basic bWU6Y29ycmVjdC1ob3JzZS1iYXR0ZXJ5"), 200);
    assert_eq!([status("/healthz", "Accept: */*"), status("/readyz", "Accept: */*")], [200; 2]);
}

#[test]
fn a_proxy_that_is_stopping_is_healthy_but_not_ready() {
    let (origin, proxy) = Proxy::with_panel("");
    origin.script("/slow", |_, connection| connection.is_closed());
    let open = proxy.open("GET", "/slow", &[]);
    wait_until("the request is at the origin", || {
        origin.requests().iter().any(|(_, head)| head.target() == "/slow")
    });
    proxy.process.signal(rustix::process::Signal::TERM);
    wait_until("it is not ready", || proxy.ask_admin("GET", "/readyz", &[]).status() == 503);
    assert_eq!(proxy.ask_admin("GET", "/healthz", &[]).status(), 200);
    drop(open);
}

#[test]
fn the_switch_acts_at_once_and_outlasts_a_restart() {
    let (origin, proxy) = Proxy::with_panel("");
    proxy.act("panel-off");
    proxy.assert_no_panel("switched_off", || proxy.get("/a", &[]));
    let proxy = proxy.stop().serve_ready(&origin);
    proxy.assert_no_panel("switched_off", || proxy.get("/a", &[]));
    assert_eq!(api(&proxy, "recommend?page=/a")["links"], json!([]));
    proxy.act("panel-on");
    assert_eq!(proxy.visit(1, "/a", &[]).links(), ["/b"]);
}

#[test]
fn the_owner_can_have_a_page_rechecked_and_the_log_mined() {
    let (origin, proxy) = Proxy::with_panel("");
    origin.set("/b", Reply::page("Renamed", ""));
    proxy.act("recheck?page=/b");
    wait_until("the title is new", || api(&proxy, "page?page=/b")["title"] == "Renamed");
    let visits = proxy.metric("model_visits");
    proxy.visit(1, "/a", &[]);
    proxy.act("mine");
    proxy.wait_for_metric("model_visits", visits + 1);
}

#[test]
fn masked_addresses_leave_the_visits_as_they_are() {
    let (_origin, proxy) = Proxy::with_panel("log.mask_addresses = true");
    proxy.visit(1, "/a", &["X-Forwarded-For: 192.0.2.7"]);
    for address in ["192.0.2.8", "2001:db8:1:2::9", "192.0.2.7"] {
        proxy.click(1, "/a", "/b", &[&format!("X-Forwarded-For: {address}")]);
    }
    let folder = proxy.stop();
    let log = folder.read("awars-data/access.log");
    let addresses: Vec<&str> = log.lines().filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(addresses, ["192.0.2.0", "192.0.2.0", "2001:db8:1::", "192.0.2.0"]);
    assert_eq!(folder.run("sessions awars-data/access.log"), "/a /b\n/b\n/b\n");
}

#[test]
fn messages_can_be_json() {
    let folder = Folder::new();
    let process = crate::support::process::Process::start(
        &mut folder.command("serve --origin http://127.0.0.1:1 --listen 0 --admin 0 --messages json"),
    );
    process.wait_for("listening on");
    for line in process.output().lines() {
        let message: Value = serde_json::from_str(line).unwrap();
        assert!(["timestamp", "level", "message"].iter().all(|key| message[key].is_string()), "{line}");
    }
}

#[test]
#[ignore = "needs promtool"]
fn promtool_accepts_the_metrics() {
    let (_origin, proxy) = Proxy::with_panel("");
    let mut promtool =
        Command::new("promtool").args(["check", "metrics"]).stdin(Stdio::piped()).spawn().unwrap();
    let metrics = proxy.ask_admin("GET", "/metrics", &[]);
    assert!(metrics.text().contains("awars_panels_total{site=\"default\"} 0"));
    promtool.stdin.take().unwrap().write_all(&metrics.body).unwrap();
    assert!(promtool.wait().unwrap().success());
}

#[test]
#[ignore = "needs Chromium"]
fn an_owner_can_use_every_page_of_the_demos_dashboard() {
    let folder = Folder::new();
    folder.write("demo.toml", "holdout = '10%'");
    let mut command = folder.command("demo --listen 0 --admin 0 --config demo.toml");
    let demo = Proxy::start(folder, &mut command);
    demo.process.wait_for("Open http://");
    for person in 0..2500 {
        let links = demo.visit(person, "/herbs/basil", &[]).links();
        demo.visit(person, links.get(person % 12).map_or("/herbs/", String::as_str), &[]);
    }
    let (browser, home) = (Browser::start(1), format!("http://{}/", demo.admin()));
    let shows = |selector: &str, text: &str| {
        browser.wait_until(&format!("document.querySelector({selector:?}).innerText.includes({text:?})"));
    };
    let look = |name: &str| {
        for (width, scheme) in [(375, "dark"), (1100, "light")] {
            browser.resize(width, 900);
            let features = json!([{"name": "prefers-color-scheme", "value": scheme}]);
            browser.devtools("Emulation.setEmulatedMedia", json!({"features": features}));
            assert_eq!(browser.eval("document.documentElement.scrollWidth"), width, "{name}");
            let foreign = "performance.getEntriesByType('resource').filter(r => !r.name.startsWith(origin))";
            assert_eq!(browser.eval(foreign), json!([]));
            browser.capture(&format!("dashboard-{name}-{scheme}"));
        }
    };

    browser.open(&home);
    shows("#views", "5000");
    shows("#reasons", "holdout");
    shows("#model", "among its best five");
    look("overview");
    browser.click("#panel-off");
    shows("main", "The panel is switched off");
    demo.assert_no_panel("switched_off", || demo.visit(1, "/herbs/basil", &[]));
    browser.click("#panel-on");
    shows(".notice", "The panel is on");
    browser.click("#mine");
    shows(".notice", "Mining");

    browser.click("nav a[href^=pages]");
    shows("h1", "Pages");
    look("pages");
    browser.type_into("[name=q]", "basil\n");
    shows("main", "1 to 1 of 1");
    browser.click("td a");
    shows("#verdict", "It may be recommended");
    browser.wait_until("document.querySelector('img').naturalWidth > 100");
    look("page");
    browser.click("#recheck");
    shows(".notice", "fetched again");

    browser.click("nav a[href^=recommend]");
    browser.type_into("#next", "/vegetables/peas\n");
    shows("#links", "read next after this page");
    browser.click("#links a");
    browser.wait_until("document.querySelectorAll('#visit bdi').length == 2");
    look("visit");

    browser.click("nav a[href^=rules]");
    browser.click("#by-count");
    shows("[aria-sort]", "Visits");
    let counts = browser.eval("[...document.querySelectorAll('td:last-child')].map(cell => +cell.innerText)");
    let counts: Vec<u32> = serde_json::from_value(counts).unwrap();
    assert!(counts.len() == 50 && counts.iter().rev().is_sorted());
    look("rules");
    browser.click("[rel=next]");
    shows("main", "51 to 100");
}

#[test]
fn server_errors_hidden_panels_and_refused_pages_are_shown() {
    let origin = Origin::with_pages(&["/a", "/secret"]);
    origin.set("/secret", Reply::status(403));
    origin.set("/broken", Reply::status(500));
    let proxy = Proxy::before(&origin, "catalog.crawl = true\npanel.hide_on = ['/a']").ready();
    proxy.get("/broken", &[]);
    assert_eq!(
        api(&proxy, "overview")["origin"][0]["last_failure"][1],
        "it answered 500 Internal Server Error"
    );
    assert_eq!(api(&proxy, "page?page=/a")["no_panel"], "the configuration excludes it");
    assert_eq!(api(&proxy, "pages?q=secret")["pages"][0]["why_not"], "it answers 403 to an outside visitor");
}
