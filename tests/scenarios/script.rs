//! Which pages get the script, and what its endpoint counts and tells.

use serde_json::Value;

use crate::placement::{articles, serve_articles};
use crate::support::{Message, Proxy, Reply, document, wait_until};

const PLAIN: &str = "<main>@</main>";
const HYDRATING: &str = "<div id=__nuxt><main>@</main></div>";
const TURBO: &str = "<meta name=turbo-cache-control content=no-preview><main>@</main>";

fn has_script(response: &Message) -> bool {
    response.panel().is_some_and(|panel| panel.contains("<script"))
}

/// As the script would ask. `from` is the page before, if there is one.
fn report(proxy: &Proxy, person: usize, from: Option<&str>, page: &str, fields: &[&str]) -> Message {
    let target = format!("/awars/view/r{page}.json");
    match from {
        Some(from) => proxy.click(person, from, &target, fields),
        None => proxy.visit(person, &target, fields),
    }
}

/// `None` if the answer says nothing of the page.
fn links(answer: &Message) -> Option<Vec<String>> {
    let answer: Value = serde_json::from_slice(&answer.body).unwrap();
    let addresses = answer["html"].as_str()?.split("<a href=\"").skip(1);
    Some(addresses.map(|rest| rest.split('"').next().unwrap().into()).collect())
}

fn visits(proxy: Proxy) -> String {
    proxy.stop().run("sessions awars-data/access.log")
}

#[test]
fn only_pages_that_need_the_script_get_it() {
    for (config, layout, expected) in [
        ("", PLAIN, false),
        ("", HYDRATING, true),
        ("", TURBO, true),
        ("panel.script = true", PLAIN, true),
        ("panel.script = false", HYDRATING, false),
    ] {
        let (_origin, proxy) = serve_articles(config, layout);
        for page in ["/a", "/new"] {
            let response = proxy.visit(1, page, &[]);
            assert_eq!(has_script(&response), expected, "{config} {layout} {page}");
            assert!(!response.links().is_empty() && response.header("set-cookie").is_none());
        }
    }
}

#[test]
fn the_script_is_small_and_cached_for_good() {
    let (origin, proxy) = serve_articles("", HYDRATING);
    let panel = proxy.visit(1, "/a", &[]).panel().unwrap();
    let address = panel.split('"').find(|part| part.starts_with("/awars/panel.js")).unwrap();
    let script = proxy.get(address, &["Accept-Encoding: gzip"]);
    assert!(script.body.len() < 2000 && script.header("cache-control").unwrap().contains("immutable"));
    assert_eq!(script.decoded(), proxy.get(address, &[]).body);
    origin.set("/awars/about", Reply::file("text/plain", "The site's own"));
    assert_eq!(proxy.get("/awars/about", &[]).text(), "The site's own");
}

#[test]
fn nothing_goes_inside_a_root_that_hydrates_even_if_the_owner_says_so() {
    for config in ["", "panel.selector = 'main'", "panel.selector = 'main'\npanel.script = false"] {
        let (_origin, proxy) = serve_articles(config, HYDRATING);
        assert!(proxy.visit(1, "/a", &[]).text().ends_with("</nav></body></html>\n"), "{config}");
    }
}

#[test]
fn a_first_page_with_no_links_still_carries_the_script_for_the_next() {
    for config in ["panel.hide_on = ['/a']", "panel.never_list = ['*']", "holdout = '100%'"] {
        let (_origin, proxy) = serve_articles(config, HYDRATING);
        let response = proxy.visit(1, "/a", &[]);
        assert!(has_script(&response) && response.links().is_empty(), "{config}");
        assert_eq!(proxy.metric("panels_total"), 0);
    }
    let (_origin, proxy) = serve_articles("panel.hide_on = ['/a']\npanel.script = true", PLAIN);
    proxy.assert_no_panel("excluded", || proxy.visit(1, "/a", &[]));
}

#[test]
fn a_policy_that_forbids_the_script_costs_the_panel_only_where_it_is_needed() {
    let meta = "<meta http-equiv=content-security-policy content=\"script-src &#39;none&#39;\">";
    for (layout, has_panel) in [(HYDRATING, false), (TURBO, true)] {
        let (origin, proxy) = serve_articles("", layout);
        let body = layout.replace('@', "text");
        for reply in [
            Reply::page("A", &body)
                .with("Content-Security-Policy: script-src 'nonce-1' 'strict-dynamic' 'self'"),
            Reply::html(document("A", &body).replace("<head>", &format!("<head>{meta}"))),
        ] {
            origin.set("/a", reply);
            let response = proxy.visit(1, "/a", &[]);
            assert_eq!((response.panel().is_some(), has_script(&response)), (has_panel, false), "{layout}");
        }
    }
}

#[test]
fn a_reported_view_is_logged_and_gets_the_visits_own_panel() {
    let (origin, proxy) = serve_articles("session.cookie = true", HYDRATING);
    let answer = report(&proxy, 1, None, "/a", &[]);
    assert_eq!(links(&answer).unwrap(), ["/b", "/c"]);
    assert_eq!(
        [answer.header("cache-control"), answer.header("set-cookie")],
        [Some("private, no-store"), None]
    );
    assert_eq!(links(&report(&proxy, 1, Some("/a"), "/b", &[])).unwrap(), ["/c"]);
    assert_eq!(links(&report(&proxy, 1, Some("/b"), "/b", &[])).unwrap(), ["/c"]);
    assert!(origin.requests().iter().all(|(_, request)| request.is_from_catalog()));
    assert_eq!(visits(proxy), "/a /b\n");
}

#[test]
fn a_cached_pages_view_is_counted_once_whether_or_not_the_cache_had_it() {
    let (origin, folder) = articles("panel.script = true", PLAIN);
    for page in ["/a", "/b", "/c"] {
        origin.set(page, Reply::page(page, "text").with("Cache-Control: s-maxage=60"));
    }
    let proxy = folder.serve_in_public(&origin);
    let missed = proxy.visit(1, "/a", &[]);
    assert!(missed.panel().unwrap().contains("data-reports") && !missed.head.contains("private"));
    report(&proxy, 1, None, "/a", &[]);
    report(&proxy, 1, Some("/a"), "/b", &[]);
    assert_eq!(proxy.click(1, "/b", "/c", &[]).sorted_links(), ["/a", "/b"]);
    assert_eq!(links(&report(&proxy, 1, Some("/b"), "/c", &[])).unwrap(), [""; 0]);
    assert_eq!(proxy.metric("page_views_total"), 3);
    assert_eq!(visits(proxy), "/a /b /c\n");
}

#[test]
fn the_endpoint_tells_nothing_of_other_pages_and_logs_none_that_is_made_up() {
    let (origin, folder) = articles("panel.hide_on = ['/c']", HYDRATING);
    origin.add_pages(&["/private", "/a", "/b", "/c"]);
    origin.set("/private", Reply::status(403));
    folder.learn(&["/private /a /b /c"]);
    let proxy = folder.serve_in_public(&origin);
    for page in ["/private", "/new", "/made-up"] {
        assert_eq!(report(&proxy, 1, Some("/a"), page, &[]).text(), "{}", "{page}");
    }
    assert_eq!(report(&proxy, 1, None, "/a", &["Sec-Fetch-Site: cross-site"]).status(), 403);
    assert_eq!(links(&report(&proxy, 2, None, "/c", &[])).unwrap(), [""; 0]);
    proxy.act("panel-off");
    assert_eq!(links(&report(&proxy, 3, None, "/a", &[])).unwrap(), [""; 0]);
    let mut logged: Vec<String> = visits(proxy).lines().map(String::from).collect();
    logged.sort();
    assert_eq!(logged, ["/a", "/c"]);
}

#[test]
fn reports_are_no_evidence_that_outsiders_may_have_a_page() {
    let (origin, folder) = articles("", HYDRATING);
    let proxy = folder.serve_ready(&origin);
    let networks = ["X-Forwarded-For: 8.8.8.8", "X-Forwarded-For: 9.9.9.9"];
    let links_for_outsiders = || proxy.visit(9, "/a", &networks[..1]).links();
    wait_until("the page that outsiders have really had is listed", || {
        for (person, network) in networks.into_iter().enumerate() {
            assert_eq!(report(&proxy, person, None, "/b", &[network]).text(), "{}");
            proxy.visit(person, "/c", &[network]);
        }
        !links_for_outsiders().is_empty()
    });
    assert_eq!(links_for_outsiders(), ["/c"]);
}
