//! The panel in a real browser: among other layouts, policies and libraries.

use std::path::Path;

use serde_json::json;

use crate::support::browser::Browser;
use crate::support::origin::links_to;
use crate::support::{Folder, Origin, Proxy, Reply, document};

const PANELS: &str = "document.querySelectorAll('#awars-panel').length";
const IS_STYLED: &str =
    "getComputedStyle(document.querySelector('#awars-panel > div')).borderTopWidth == '1px'";
pub const LIBRARIES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/web/node_modules");

fn page(head: &str, body: &str) -> Reply {
    Reply::html(format!(
        "<!doctype html><html lang=en><head><title>Case</title>{head}</head><body>{body}</body></html>"
    ))
}

/// The contrast ratio of the links in a panel with a background of its own, as WCAG defines it.
pub const CONTRAST: &str = "(() => {
    const canvas = new OffscreenCanvas(1, 1).getContext('2d');
    const luminance = colour => {
        canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1);
        const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map(value => (value / 255) ** 2.2);
        return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
    };
    const text = luminance(getComputedStyle(document.querySelector('#awars-panel a')).color);
    const back = luminance(getComputedStyle(document.querySelector('#awars-panel > :last-child')).backgroundColor);
    return Math.max(text / back, back / text);
})()";

#[test]
#[ignore = "needs Chromium"]
fn a_panel_at_the_foot_leaves_any_layout_as_it_was() {
    let (origin, browser) = (Origin::with_pages(&["/a"]), Browser::start(1));
    origin.set("/a", Reply::page(&"Unbroken".repeat(14), ""));
    let proxy = Folder::trained("", &["/case /a"]).serve_ready(&origin);
    let boxes = "JSON.stringify([...document.querySelectorAll('aside, main')].map(box => box.getBoundingClientRect()))";
    let panel = "document.querySelector('#awars-panel > div').getBoundingClientRect()";
    for (name, rules) in [
        ("block", ""),
        ("floats", "aside { float: left; width: 20% } main { float: left; width: 80% }"),
        ("flex-row", "body { display: flex } main { flex: 1 }"),
        ("flex-wrap", "body { display: flex; flex-wrap: wrap } main { flex: 1 }"),
        ("flex-column", "body { display: flex; flex-direction: column; align-items: center }"),
        ("grid", "body { display: grid; grid-template-columns: auto 1fr }"),
        ("spread", "body { display: flex; gap: 20px; justify-content: space-between } main { width: 60% }"),
        (
            "app-shell",
            "body { display: flex; flex-direction: column; height: 100vh; margin: 0 } main { flex: 1 }",
        ),
        ("centred", "body { display: grid; place-items: center; min-height: 100vh; position: relative }"),
        ("overflowing", "html, body { height: 100% } main { height: 1500px }"),
        ("absolute", "main { position: absolute; inset: 0 0 auto; height: 1200px }"),
        (
            "hostile",
            "nav { position: fixed; display: none } li { float: left } a { color: #fff } h2::after { content: 'x' }",
        ),
        ("dark", "body { background: #111; color: #ddd }"),
        ("dark-without-colour", "body { background: #111 }"),
        ("right-to-left", "html { direction: rtl }"),
    ] {
        origin.set(
            "/case",
            page(
                &format!("<style>{rules}</style>"),
                &format!("<aside>Menu</aside><main>{}</main>", "Some text. ".repeat(60)),
            ),
        );
        for width in [375, 1280] {
            browser.resize(width, 800);
            browser.open(&format!("{}/case", origin.url()));
            let without = browser.eval(boxes);
            browser.open(&proxy.url("/case"));
            assert_eq!(browser.eval(boxes), without, "{name} at {width}");
            let fits = format!(
                "(box => box.top >= document.querySelector('main').getBoundingClientRect().bottom && box.width > 300)({panel})"
            );
            assert_eq!(
                browser.eval(&format!("[{fits}, document.documentElement.scrollWidth]")),
                json!([true, width]),
                "{name} at {width}"
            );
            assert!(browser.eval(CONTRAST).as_f64().unwrap() > 7.0, "{name}");
            browser.screenshot(&format!("layout-{name}-{width}"));
        }
    }
    browser.devtools("Emulation.setEmulatedMedia", json!({"media": "print"}));
    assert_eq!(browser.eval(&format!("{panel}.height")), 0);
}

#[test]
#[ignore = "needs Chromium"]
fn the_bar_stays_in_view_and_collapses_from_the_keyboard() {
    let ((origin, proxy), browser) = (Proxy::with_panel("panel.style = 'bar'"), Browser::start(1));
    origin.set("/case", page("", "<main style='height: 3000px'></main>"));
    browser.open(&proxy.url("/case"));
    let is_visible = "(link => link.checkVisibility() && link.getBoundingClientRect().bottom <= innerHeight)(document.querySelector('#awars-panel a'))";
    assert_eq!(browser.eval(is_visible), true);
    browser.type_into("#awars-panel summary", "\u{e007}");
    assert_eq!(browser.eval(is_visible), false);
}

#[test]
#[ignore = "needs Chromium"]
fn a_strict_policy_and_a_foreign_base_keep_working() {
    let ((origin, proxy), browser) = (Proxy::with_panel(""), Browser::start(1));
    for (policy, is_styled) in [("default-src 'self'", true), ("default-src 'none'", false)] {
        origin.set("/case", page("", "text").with(&format!("Content-Security-Policy: {policy}")));
        browser.open(&proxy.url("/case"));
        assert_eq!((browser.links().len(), browser.eval(IS_STYLED)), (2, is_styled.into()), "{policy}");
    }
    origin.set("/case", page("<base href='http://elsewhere.invalid/x/' target=_blank>", "text"));
    browser.open(&proxy.url("/case"));
    assert_eq!(browser.eval(IS_STYLED), true);
    browser.click("#awars-panel a");
    browser.wait_until(&format!("location.href == '{}'", proxy.url("/a")));
}

#[test]
#[ignore = "needs Chromium"]
fn a_service_worker_gets_exact_bytes_and_its_pages_keep_their_panel() {
    let ((origin, proxy), browser) = (Proxy::with_panel(""), Browser::start(1));
    let digest = browser_digest(&browser, &origin);
    let worker = format!(
        "oninstall = event => event.waitUntil(fetch('/a', {{integrity: 'sha256-{digest}'}}));
         onactivate = event => event.waitUntil(clients.claim());
         onfetch = event => event.respondWith(fetch(event.request));"
    );
    origin.set("/worker.js", Reply::file("text/javascript", worker));
    origin.set(
        "/case",
        page("<script>navigator.serviceWorker.register('/worker.js')</script>", "<iframe src=/b></iframe>"),
    );
    browser.open(&proxy.url("/case"));
    assert_eq!(browser.eval("frames[0].document.body.innerText"), "text");
    browser.wait_until("navigator.serviceWorker.controller");
    browser.open(&proxy.url("/a"));
    assert_eq!(browser.links(), ["Page /b"]);
}

#[test]
#[ignore = "needs Chromium"]
fn back_shows_the_old_panel_with_the_followed_link_as_visited() {
    let (origin, proxy) = Proxy::with_panel("");
    origin.set("/case", page("", "text"));
    let browser = Browser::start(1);
    let picture = || browser.devtools("Page.captureScreenshot", json!({}));
    browser.open(&proxy.url("/case"));
    let links = browser.links();
    let before = picture();
    // A real click would leave the pointer on the link, which also changes its look.
    browser.eval("document.querySelector('#awars-panel a').click()");
    browser.wait_until("location.pathname == '/a' && document.readyState == 'complete'");
    browser.eval("history.back()");
    browser.wait_until("location.pathname == '/case' && document.readyState == 'complete'");
    assert_eq!(browser.links(), links);
    crate::support::wait_until("the link looks visited", || picture() != before);
    browser.screenshot("visited");
}

/// The SHA-256 of the origin's own `/a`, as a build tool would record it.
fn browser_digest(browser: &Browser, origin: &Origin) -> String {
    browser.open(&origin.url());
    let digest =
        "fetch('/a').then(page => page.arrayBuffer()).then(bytes => crypto.subtle.digest('SHA-256', bytes))";
    browser.eval(&format!("{digest}.then(sum => new Uint8Array(sum).toBase64())")).as_str().unwrap().into()
}

#[test]
#[ignore = "needs Chromium and `npm ci` in tests/web"]
fn turbo_and_htmx_page_loads_keep_the_panel_and_their_partials_get_none() {
    let htmx = "<a id=next hx-boost=true href=/a>next</a><a id=load hx-get=/part hx-target=#part>load</a><div id=part></div>";
    let turbo =
        "<a id=next href=/a>next</a><turbo-frame id=part><a id=load href=/part>load</a></turbo-frame>";
    for (library, body) in [
        ("htmx2/dist/htmx.js", htmx),
        ("htmx4/dist/htmx.js", htmx),
        ("@hotwired/turbo/dist/turbo.es2017-umd.js", turbo),
    ] {
        // Browsers send fetch metadata to loopback, and not to other hosts over plain HTTP.
        for host in ["127.0.0.1", "site.test"] {
            let ((origin, proxy), browser) = (Proxy::with_panel(""), Browser::start(1));
            let head = "<script src=/library.js></script>";
            origin.set(
                "/library.js",
                Reply::file("text/javascript", std::fs::read(Path::new(LIBRARIES).join(library)).unwrap()),
            );
            origin.set("/case", page(head, body));
            origin.set("/part", page(head, "<turbo-frame id=part><b id=loaded></b></turbo-frame>"));
            origin.set("/a", page(head, "<b id=arrived></b>"));
            browser.open(&format!("http://{host}:{}/case", proxy.address.port()));
            browser.eval("window.notReloaded = true");
            browser.click("#load");
            browser.wait_until("document.querySelector('#loaded')");
            assert_eq!(browser.eval(PANELS), 1, "{library} on {host}");
            browser.click("#next");
            browser.wait_until("window.notReloaded && document.querySelector('#arrived')");
            assert_eq!(browser.links(), ["Page /b"], "{library} on {host}");
            drop(browser);
            // With no script, nothing shows that a page which Turbo fetched ahead was opened.
            let logged = proxy.stop().run("sessions awars-data/access.log");
            assert!(logged == "/case /a\n" || library.contains("turbo") && logged == "/case\n", "{logged}");
        }
    }
}

#[test]
#[ignore = "needs Firefox"]
fn pages_that_a_service_worker_passes_on_in_firefox_get_a_panel_and_are_views() {
    let (origin, proxy) = Proxy::with_panel("");
    let worker = "onactivate = event => event.waitUntil(clients.claim());
         onfetch = event => event.respondWith(fetch(event.request));";
    origin.set("/worker.js", Reply::file("text/javascript", worker));
    origin.set("/case", page("<script>navigator.serviceWorker.register('/worker.js')</script>", "text"));
    let browser = Browser::firefox();
    browser.open(&proxy.url("/case"));
    browser.wait_until("navigator.serviceWorker.controller");
    browser.follow(&proxy.url("/a"));
    assert_eq!(browser.links(), ["Page /b"]);
    assert_eq!(browser.eval("fetch('/b').then(page => page.text())"), document("Page /b", "text"));
    drop(browser);
    assert_eq!(proxy.stop().run("sessions awars-data/access.log"), "/case /a\n");
}

#[test]
#[ignore = "needs Chromium"]
fn the_bar_never_hides_what_has_the_focus() {
    let pages = ["/a", "/b", "/c", "/d", "/e"];
    let origin = Origin::with_pages(&pages);
    for address in pages {
        origin.set(address, Reply::page(&format!("A title of some length for {address}"), "text"));
    }
    origin.set("/case", page("", &"<p><a href=#here>A link</a></p>".repeat(60)));
    let proxy = Folder::trained("panel.style = 'bar'", &["/case /a /b /c /d /e"]).serve_ready(&origin);
    let browser = Browser::start(1);
    let is_focus_in_view = "(({left, right, top, bottom}) => [[left + 2, top + 2], [right - 2, bottom - 2]]
        .every(([x, y]) => document.elementFromPoint(x, y) == document.activeElement)
    )(document.activeElement.getBoundingClientRect())";
    for width in [375, 1280] {
        browser.resize(width, 600);
        browser.open(&proxy.url("/case"));
        for stop in 0..66 {
            browser.press("\u{e004}");
            assert_eq!(browser.eval(is_focus_in_view), true, "stop {stop} at {width}");
        }
        assert_eq!(browser.eval("document.activeElement.matches('#awars-panel li:last-child a')"), true);
    }
}

#[test]
#[ignore = "needs Chromium"]
fn the_preview_shows_at_once_on_pages_that_the_browser_has_kept_and_can_be_ended() {
    for host in ["127.0.0.1", "site.test"] {
        let origin = Origin::with_pages(&["/a", "/b"]);
        for address in ["/", "/a"] {
            origin.set(address, page("", &links_to(&["/a", "/b"])).with("Cache-Control: max-age=600"));
        }
        let proxy = Folder::trained("panel.log_only = true", &["/ /a /b"]).serve_ready(&origin);
        let url = |target: &str| format!("http://{host}:{}{target}", proxy.address.port());
        let browser = Browser::start(1);
        browser.open(&url("/a"));
        browser.open(&url("/"));
        browser.open(&url(&proxy.process.wait_for("in your own browser, open ")));
        assert!(browser.links().contains(&"Page /b".into()), "{host}");
        // Over plain HTTP, only loopback may tell a browser to forget what it has kept.
        browser.open(&url(if host == "site.test" { "/b" } else { "/a" }));
        browser.click("#awars-panel .awars-preview a");
        browser.wait_until("location.pathname == '/' && document.readyState == 'complete'");
        browser.open(&url("/b"));
        assert_eq!(browser.eval(PANELS), 0, "{host}");
    }
}
