//! Sites that hydrate, prefetch or change pages in the browser, each with its real library.

use std::path::Path;
use std::process::Command;

use serde_json::json;

use crate::browser::LIBRARIES;
use crate::placement::assert_well_placed;
use crate::support::browser::Browser;
use crate::support::front::FrontServer;
use crate::support::process::{Process, free_address, wait_for_port};
use crate::support::real_site::RealSite;
use crate::support::{Folder, Origin, Proxy, Reply};

const PAGES: usize = 14;
const LINKS: &str = "[...document.querySelectorAll('#awars-panel a')].map(link => link.pathname)";
/// Counts the layout shifts that no click explains.
const WATCH_SHIFTS: &str = "window.shifts = 0; new PerformanceObserver(list => list.getEntries()
    .forEach(shift => shifts += !shift.hadRecentInput)).observe({type: 'layout-shift', buffered: true})";

fn path(number: usize) -> String {
    format!("/tea-{number}")
}

fn paths() -> Vec<String> {
    (0..PAGES).map(path).collect()
}

fn text(number: usize) -> String {
    format!(
        "Tea number {number} is steeped in water that has cooled for a minute, and then poured off at once."
    )
}

/// Every page is recommended on every other.
fn trained(config: &str) -> Folder {
    Folder::trained(
        &format!("catalog.start_pages = {:?}\npanel.site_wide_links = true\n{config}", paths()),
        &[&paths().join(" ")],
    )
}

/// Clicks through the site's own links, and expects each page to have a panel that follows the visit.
fn click_through(browser: &Browser, proxy: &Proxy, pages: &[String], content: &str) {
    browser.open(&proxy.url(&pages[0]));
    browser.eval("window.notReloaded = true");
    for (at, page) in pages.iter().enumerate() {
        if at > 0 {
            let heading = "document.querySelector('h1').textContent";
            let before = browser.eval(heading);
            let name = page.trim_matches('/');
            let link = format!(":is(nav, aside):not(#awars-panel) a:is([href$='{name}'], [href$='{name}/'])");
            browser.eval(&format!(
                "document.querySelector({link:?}).scrollIntoView({{block: 'center', behavior: 'instant'}})"
            ));
            browser.hover(&link);
            browser.click(&link);
            browser.wait_until(&format!("location.pathname == '{page}' && {heading} != {before}"));
        }
        let seen = json!(pages[..=at]);
        browser.wait_until(&format!("{LINKS}.length && {LINKS}.every(link => !{seen}.includes(link))"));
        assert_eq!(browser.panel_faults(content), [""; 0], "{page}");
        assert_eq!(browser.eval("document.querySelectorAll('#awars-panel').length"), 1);
    }
    assert_eq!((browser.eval("window.notReloaded"), browser.console_errors()), (true.into(), vec![]));
}

/// Six clicks give seven views, in one visit. Back then shows the old panel, and is no view.
fn assert_followed(proxy: Proxy, pages: &[String], content: &str) {
    let browser = Browser::start(1);
    click_through(&browser, &proxy, pages, content);
    proxy.wait_for_metric("page_views_total", 7);
    assert_eq!(browser.eval("[history.length, document.cookie]"), json!([8, ""]));
    browser.eval("history.back()");
    browser.wait_until(&format!("location.pathname == '{}' && {LINKS}.length", pages[5]));
    assert!(!browser.eval(LINKS).as_array().unwrap().contains(&json!(pages[5])));
    drop(browser);
    assert_eq!(proxy.metric("page_views_total"), 7);
    assert_eq!(proxy.stop().run("sessions awars-data/access.log"), format!("{}\n", pages.join(" ")));
}

fn manual(name: &str, ending: &str, content: &str) {
    let (_site, proxy) = RealSite::behind_proxy(name, "");
    let names = [
        "six-years-of-rust",
        "rust-1-0",
        "rust-at-one-year",
        "roadmap",
        "rust-roadmap-update",
        "crates-io-development-update",
        "wg-prio-call-for-contributors",
    ];
    let pages = names.map(|name| format!("/{name}{ending}"));
    assert_followed(proxy, &pages, content);
    let (_site, proxy) = RealSite::behind_proxy(name, "");
    assert_well_placed(&Browser::start(2), &proxy.url(&pages[0]), content, name);
}

#[test]
#[ignore = "needs Chromium and the sites in AWARS_SHARED"]
fn vitepress_pages_each_have_their_panel_and_are_logged_once() {
    manual("vitepress", ".html", ".vp-doc");
}

#[test]
#[ignore = "needs Chromium and the sites in AWARS_SHARED"]
fn mkdocs_pages_each_have_their_panel_and_are_logged_once() {
    manual("mkdocs", "/", "article");
}

/// Writes an application's files beside the libraries, and builds it with one of their programs.
fn build(
    program: &str,
    files: impl IntoIterator<Item = (String, String)>,
) -> (tempfile::TempDir, impl Fn() -> Command) {
    let app = tempfile::tempdir_in(Path::new(LIBRARIES).parent().unwrap()).unwrap();
    for (name, source) in files {
        let file = app.path().join(name);
        std::fs::create_dir_all(file.parent().unwrap()).unwrap();
        std::fs::write(file, source).unwrap();
    }
    let folder = app.path().to_owned();
    let program = Path::new(LIBRARIES).join(".bin").join(program);
    let command = move || {
        let mut command = Command::new(&program);
        command.current_dir(&folder).env("NEXT_TELEMETRY_DISABLED", "1").env("NO_UPDATE_NOTIFIER", "1");
        command
    };
    let built = command().arg("build").output().unwrap();
    assert!(built.status.success(), "{built:?}");
    (app, command)
}

#[test]
#[ignore = "needs Chromium, Node and `npm ci` in tests/web"]
fn next_pages_each_have_their_panel_and_hydrate_without_a_shift() {
    let menu: String = paths().iter().map(|path| format!("<Link href='{path}'>{path}</Link> ")).collect();
    let layout = format!(
        "import Link from 'next/link'; export default function Layout({{children}}) {{
            return <html lang='en'><body><nav>{menu}</nav><main>{{children}}</main><footer>End</footer></body></html>; }}"
    );
    let page = |number| {
        let article = format!("<title>Tea {number}</title><h1>Tea {number}</h1><p>{}</p>", text(number));
        (
            format!("app{}/page.js", path(number)),
            format!("export default function Page() {{ return <article>{article}</article>; }}"),
        )
    };
    let front = ("app/page.js".to_owned(), page(PAGES).1);
    let (_app, next) = build("next", (0..PAGES).map(page).chain([front, ("app/layout.js".into(), layout)]));
    let address = free_address();
    let _server =
        Process::start(next().args(["start", "-H", "127.0.0.1", "-p", &address.port().to_string()]));
    wait_for_port(address);
    let serve = || trained("").serve(&format!("--origin http://{address}")).ready();
    assert_followed(serve(), &paths()[..7], "article");

    // On a slow line the page is on show for long before it hydrates, with its footer in view.
    let proxy = serve();
    let browser = Browser::start(2);
    browser.devtools("Page.addScriptToEvaluateOnNewDocument", json!({"source": WATCH_SHIFTS}));
    browser.open(&proxy.url(&path(0)));
    let slow =
        json!({"offline": false, "latency": 700, "downloadThroughput": 200_000, "uploadThroughput": -1});
    browser.devtools("Network.enable", json!({}));
    browser.devtools("Network.emulateNetworkConditions", slow);
    browser.devtools("Network.clearBrowserCache", json!({}));
    browser.open(&proxy.url(&path(1)));
    browser.wait_until("document.querySelector('#awars-panel a')");
    assert_eq!((browser.eval("shifts"), browser.console_errors()), (0.into(), vec![]));
}

#[test]
#[ignore = "needs Chromium, nginx, Node and `npm ci` in tests/web"]
fn docusaurus_pages_each_have_their_panel_and_are_logged_once() {
    let config = json!({"title": "Tea", "url": "http://site.test", "baseUrl": "/", "trailingSlash": false,
        "presets": [["classic", {"blog": false, "docs": {"routeBasePath": "/"}}]]});
    let page = |number| (format!("docs{}.md", path(number)), format!("# Tea {number}\n\n{}", text(number)));
    let others = [
        ("docusaurus.config.js", format!("export default {config}")),
        ("package.json", "{}".into()),
        ("docs/index.md", "# Teas".into()),
    ];
    let (app, _) =
        build("docusaurus", (0..PAGES).map(page).chain(others.map(|(name, text)| (name.into(), text))));
    let files = format!(
        "include /etc/nginx/mime.types; root {}/build; try_files $uri $uri.html $uri/index.html =404;",
        app.path().display()
    );
    let origin = FrontServer::nginx(free_address(), &files);
    let proxy = trained("").serve(&format!("--origin http://{}", origin.address)).ready();
    assert_followed(proxy, &paths()[..7], ".markdown");
}

/// A site of plain pages that each have this in their head.
fn site_with(head: &str) -> Origin {
    let origin = Origin::with_pages(&[]);
    let menu: String = paths().iter().map(|path| format!("<a href={path}>{path}</a> ")).collect();
    for number in 0..PAGES {
        let content = format!("<nav>{menu}</nav><main><h1>Tea {number}</h1><p>{}</p></main>", text(number));
        let page = format!(
            "<!doctype html><html><head><title>Tea {number}</title>{head}</head><body>{content}</body></html>"
        );
        origin.set(&path(number), Reply::html(page));
    }
    let turbo = std::fs::read(Path::new(LIBRARIES).join("@hotwired/turbo/dist/turbo.es2017-umd.js")).unwrap();
    origin.set("/turbo.js", Reply::file("text/javascript", turbo));
    origin
}

#[test]
#[ignore = "needs Chromium and `npm ci` in tests/web"]
fn turbo_pages_each_have_their_panel_and_are_logged_once() {
    let origin = site_with("<script src=/turbo.js></script>");
    assert_followed(trained("").serve_ready(&origin), &paths()[..7], "main");
}

#[test]
#[ignore = "needs Chromium and `npm ci` in tests/web"]
fn with_prefetch_and_no_script_only_the_last_view_is_missing_and_follows_count() {
    let rules = json!({"prefetch": [{"where": {"href_matches": "/*"}, "eagerness": "moderate"}]});
    for head in
        ["<script src=/turbo.js></script>".into(), format!("<script type=speculationrules>{rules}</script>")]
    {
        let origin = site_with(&head);
        let proxy = trained("panel.script = false").serve_ready(&origin);
        let browser = Browser::start(1);
        browser.open(&proxy.url(&path(0)));
        let mut seen = vec![path(0)];
        for _ in 0..6 {
            let links: Vec<String> = serde_json::from_value(browser.eval(LINKS)).unwrap();
            assert!(links.iter().all(|link| !seen.contains(link)), "{links:?} after {seen:?}");
            browser.hover("#awars-panel a");
            crate::support::wait_until("it is prefetched", || origin.last().target() == links[0]);
            browser.click("#awars-panel a");
            browser.wait_until(&format!(
                "document.title == 'Tea {}' && {LINKS}.length",
                &links[0]["/tea-".len()..]
            ));
            browser.hover("h1");
            seen.push(links[0].clone());
        }
        drop(browser);
        let folder = proxy.stop();
        let logged = folder.run("sessions awars-data/access.log");
        assert!(
            [6, 7].iter().any(|&views| logged.trim() == seen[..views].join(" ")),
            "{logged} for {seen:?}"
        );
        assert!(folder.read("awars-data/access.log").matches(".p ").count() >= 5, "{head}");
    }
}

#[test]
#[ignore = "needs Chromium, Varnish and `npm ci` in tests/web"]
fn the_script_gives_personal_panels_and_counted_views_behind_a_cache() {
    let origin = site_with("");
    let public = free_address();
    let cache = FrontServer::varnish(public, "");
    let arguments =
        format!("--origin {} --listen {public} --public-url http://{}", origin.url(), cache.address);
    let proxy = trained("panel.script = true").serve(&arguments).ready();
    let url = |page: &str| format!("http://{}{page}", cache.address);
    let pages = &paths()[..4];
    crate::support::wait_until("outsiders are known to get the pages", || {
        proxy.get(&pages[0], &["Via: 1.1 varnish", "User-Agent: Googlebot/2.1"]).links().len() == 5
    });
    for person in [1, 2] {
        let browser = Browser::start(person);
        for (at, page) in pages.iter().enumerate() {
            if at == 0 {
                browser.open(&url(page))
            } else {
                browser.follow(&url(page))
            }
            proxy.wait_for_metric("page_views_total", (person * 4 - 3 + at) as u64);
            browser.wait_until(&format!(
                "{LINKS}.length && {LINKS}.every(link => !{}.includes(link))",
                json!(pages[..=at])
            ));
        }
    }
    let from_visitors =
        origin.requests().into_iter().filter(|(_, request)| request.head.contains("Chrome/152"));
    assert_eq!(from_visitors.filter(|(_, request)| request.target().starts_with("/tea")).count(), 0);
    assert_eq!(
        proxy.stop().run("sessions awars-data/access.log"),
        format!("{}\n", pages.join(" ")).repeat(2)
    );
}
