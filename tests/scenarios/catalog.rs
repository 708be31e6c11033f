//! Only public pages are recommended, and the catalog is a careful guest.

use crate::support::origin::links_to;
use crate::support::wire::compress;
use crate::support::{Folder, Origin, Proxy, Reply, wait_until};

/// What `/a` recommends to someone with no history.
pub fn recommended(proxy: &Proxy) -> Vec<String> {
    proxy.get("/a", &["User-Agent: Googlebot/2.1"]).sorted_links()
}

pub fn with_head(title: &str, head: &str, content: &str) -> Reply {
    Reply::html(format!("<html><head><title>{title}</title>{head}</head><body>{content}</body></html>"))
}

#[test]
fn pages_that_are_not_public_are_never_recommended() {
    let linked = [
        "/a",
        "/b",
        "/account",
        "/intranet",
        "/meta",
        "/header",
        "/members",
        "/hidden/x",
        "/unlisted",
        "/data",
        "/away",
    ];
    let origin = Origin::with_pages(&linked);
    origin.set(
        "/",
        Reply::page(
            "Home",
            &(links_to(&linked) + "<a rel=nofollow href=/shy></a><a href=/.//evil.example/></a>"),
        ),
    );
    origin.set("/robots.txt", Reply::file("text/plain", "User-agent: *\nDisallow: /hidden/"));
    origin.answer("/account", |request| {
        request.header("cookie").map_or(Reply::redirect(302, "/b"), |_| Reply::page("Ann's account", ""))
    });
    origin.answer("/intranet", |request| match request.header("x-forwarded-for") {
        Some("127.0.0.1") | None => Reply::page("Staff", ""),
        Some(_) => Reply::status(403),
    });
    origin.set("/meta", with_head("Meta", "<meta name=robots content=noindex>", ""));
    origin.set("/header", Reply::page("Header", "").with("X-Robots-Tag: none"));
    origin.set("/members", Reply::page("Members", "<form><input type=password name=p></form>"));
    origin.set("/unlisted", with_head("Unlisted", "<meta name=awars content=no-list>", ""));
    origin.set("/data", Reply::file("application/json", "{}"));
    origin.set("/away", Reply::redirect(302, "http://elsewhere.invalid/"));
    let strays = ["/reset?token=1", "/shy", "//evil.example/"];
    strays.iter().for_each(|page| origin.set(page, Reply::page(page, "")));
    let all = [&linked[..], &strays].concat();
    let proxy = Folder::trained("panel.links = 20", &[&all.join(" ")]).serve_ready(&origin);
    for (person, page) in (0..5).flat_map(|person| all.iter().map(move |page| (person, page))) {
        proxy.visit(person, page, &["Cookie: user=ann"]);
    }
    assert_eq!(recommended(&proxy), ["/b"]);
    proxy.assert_no_panel("refused", || proxy.visit(9, "/account", &["Cookie: user=ann"]));
    let fetched = origin.fetched();
    assert!(
        strays.iter().chain(&["/hidden/x"]).all(|page| !fetched.contains(&page.to_string())),
        "{fetched:?}"
    );
    let is_anonymous =
        |request: &crate::support::Message| !request.is_from_catalog() || request.header("cookie").is_none();
    assert!(origin.requests().iter().all(|(_, request)| is_anonymous(request)));
}

#[test]
fn titles_come_from_the_anonymous_fetch_alone() {
    let origin = Origin::with_pages(&["/a", "/b", "/c"]);
    origin.answer("/b", |request| {
        Reply::page(if request.header("cookie").is_some() { "Hello, Ann" } else { "Page /b" }, "")
    });
    let proxy = Folder::trained("", &["/a /b /c"]).serve_ready(&origin);
    let titles = || -> Vec<String> {
        let links = proxy.get("/a", &["User-Agent: Googlebot/2.1"]).labelled_links();
        links.into_iter().map(|(_, title)| title).collect()
    };
    // The catalog works in order, so once `/c` has its new title, what came before has had its effect.
    let titles_after_retitling = |title: &str| {
        origin.set("/c", Reply::page(title, ""));
        proxy.act("recheck?page=/c");
        wait_until("the catalog has caught up", || titles().contains(&title.into()));
        titles()
    };
    assert!(proxy.visit(1, "/b", &["Cookie: user=ann"]).text().contains("Hello, Ann"));
    assert_eq!(titles_after_retitling("Second"), ["Page /b", "Second"]);

    proxy.act("recheck?page=/b");
    wait_until("/b is fetched again", || origin.fetched().iter().filter(|page| *page == "/b").count() == 2);
    assert_eq!(titles_after_retitling("Third"), ["Page /b", "Third"]);
}

#[test]
fn sitemaps_noindex_pages_and_next_links_make_pages_findable() {
    let origin = Origin::with_pages(&["/a", "/archive"]);
    let map = |kind: &str, locations: &[&str]| {
        let entries: String = locations
            .iter()
            .map(|location| format!("<{kind}><loc>{}{location}</loc></{kind}>", origin.url()))
            .collect();
        format!(
            "<?xml version=\"1.0\"?><set>{entries}<url><loc>http://elsewhere.invalid/foreign</loc></url></set>"
        )
    };
    origin.set("/robots.txt", Reply::file("text/plain", format!("Sitemap: {}/old.xml", origin.url())));
    origin.set("/old.xml", Reply::redirect(301, "/index.xml"));
    origin.set("/index.xml", Reply::file("text/xml", map("sitemap", &["/index.xml", "/pages.xml.gz"])));
    origin.set(
        "/pages.xml.gz",
        Reply::file("application/gzip", compress("gzip", map("url", &["/mapped"]).as_bytes())),
    );
    origin.set(
        "/archive",
        with_head("Archive", "<meta name=robots content=noindex><link rel=next href=archive/2>", ""),
    );
    origin.set("/archive/2", Reply::page("Older", &links_to(&["../old", "/delete"])));
    ["/mapped", "/old", "/foreign", "/delete"]
        .iter()
        .for_each(|page| origin.set(page, Reply::page(page, "")));
    let proxy = Folder::trained("", &["/a /archive /mapped /old /foreign"]).serve_ready(&origin);
    assert_eq!(recommended(&proxy), ["/mapped", "/old"]);
    assert!(!origin.fetched().contains(&"/delete".into()));
}

#[test]
fn the_aliases_of_a_page_are_one_link() {
    let aliases = ["/b?ref=menu", "/print/b", "/old-b", "/static-b", "/guide/", "/guide/index.html", "/faq"];
    let origin = Origin::with_pages(&[&["/a", "/b"], &aliases[..]].concat());
    origin.set("/b?ref=menu", Reply::page("Page /b", ""));
    origin.set("/print/b", with_head("Printable", "<link rel=canonical href=/b>", ""));
    origin.set("/old-b", Reply::redirect(301, "/b"));
    origin.set("/static-b", with_head("Moved", "<meta http-equiv=refresh content='0; url=/b'>", ""));
    origin.set("/guide/index.html", Reply::page("Page /guide/", ""));
    origin.set("/faq", Reply::redirect(301, "/faq/"));
    origin.set("/faq/", with_head("Questions", "<link rel=canonical href=/>", ""));
    let visits = ["/a /b?ref=menu /print/b /old-b /static-b /guide/index.html /faq/", "/guide/", "/b"];
    let proxy = Folder::trained("", &visits).serve_ready(&origin);
    assert_eq!(recommended(&proxy), ["/b", "/faq/", "/guide/"]);
    assert_eq!(proxy.visit(1, "/print/b", &[]).sorted_links(), ["/a", "/faq/", "/guide/"]);
    let folder = proxy.stop();
    folder.run("mine --engine wul");
    let rules = folder.run("rules");
    assert!(
        rules.contains("/guide/") && !rules.contains("index.html") && !rules.contains("old-b"),
        "{rules}"
    );
}

#[test]
fn no_two_links_have_the_same_text() {
    let origin = Origin::with_pages(&["/a", "/i1", "/i2"]);
    ["/i1", "/i2"].iter().for_each(|page| origin.set(page, Reply::page("Index", "")));
    assert_eq!(recommended(&Folder::trained("", &["/a /i1 /i2"]).serve_ready(&origin)), ["/i1"]);
}

#[test]
fn a_login_box_on_every_page_does_not_hide_the_site() {
    let origin = Origin::empty();
    let login_box = "<form><input name=user><input type=password name=pass></form>";
    origin.set("/", Reply::page("Home", &(links_to(&["/a", "/b", "/locked"]) + login_box)));
    ["/a", "/b"].iter().for_each(|page| origin.set(page, Reply::page(page, login_box)));
    origin.set(
        "/locked",
        Reply::page("Locked", &format!("<form><input type=password name=post></form>{login_box}")),
    );
    assert_eq!(recommended(&Folder::trained("", &["/a /b /locked"]).serve_ready(&origin)), ["/b"]);
}

#[test]
fn the_catalog_and_both_paths_of_the_rewriter_agree_on_what_is_a_password_field() {
    let inputs = [
        ("type = \"password\"", true),
        ("TYPE\n=\nPassWord", true),
        ("type=' password '", true),
        ("type=pass&#119;ord", true),
        ("type=text name=password", false),
        ("type='no password'", false),
    ];
    let pages: Vec<String> = (0..inputs.len()).map(|number| format!("/{number}")).collect();
    let pages: Vec<&str> = pages.iter().map(String::as_str).chain(["/a"]).collect();
    let origin = Origin::with_pages(&pages);
    for (page, (input, _)) in pages.iter().zip(inputs) {
        origin.set(page, Reply::page(page, &format!("<input {input}>")));
    }
    let proxy = Folder::trained("panel.links = 9", &[&pages.join(" "), "/case /a"]).serve_ready(&origin);
    for (page, (input, is_password)) in pages.iter().zip(inputs) {
        assert_eq!(recommended(&proxy).contains(&page.to_string()), !is_password, "{input}");
        // The rewriter skips the middle of a long page, unless something there may matter.
        for padding in [0, 5000] {
            origin.set("/case", Reply::page("Case", &format!("<input {input}>{}", " ".repeat(padding))));
            let response = proxy.get("/case", &["User-Agent: Googlebot/2.1"]);
            assert_eq!(response.panel().is_none(), is_password, "{input} with {padding} bytes after it");
        }
    }
}

#[test]
fn panels_appear_when_the_front_page_redirects() {
    let origin = Origin::with_pages(&["/a", "/b"]);
    origin.set("/", Reply::redirect(302, "/en/"));
    origin.set("/en/", Reply::page("Home", &links_to(&["../a", "/b"])));
    assert_eq!(recommended(&Folder::trained("", &["/a /b"]).serve_ready(&origin)), ["/b"]);
}

#[test]
fn panels_appear_under_a_sub_path_and_nowhere_else() {
    let origin = Origin::with_pages(&["/docs/a", "/docs/b", "/shop"]);
    origin.set("/docs/", Reply::page("Docs", &links_to(&["a", "https://example.com/docs/b", "/shop"])));
    let proxy = Folder::trained("public_url = 'https://example.com/docs'", &["/docs/a /docs/b /shop"])
        .serve_ready(&origin);
    let response = proxy.visit(1, "/docs/a", &["Host: example.com"]);
    assert_eq!(response.links(), ["/docs/b"]);
    assert!(response.panel().unwrap().contains("href=\"/docs/awars/panel.css"));
    assert_eq!(proxy.get("/docs/awars/panel.css", &[]).status(), 200);
    proxy.assert_no_panel("outside_site", || proxy.visit(1, "/shop", &[]));
    proxy.assert_no_panel("other_host", || proxy.visit(1, "/docs/a", &["Host: other.example"]));
    assert!(!origin.fetched().contains(&"/".into()));
}

#[test]
fn panels_appear_on_a_site_that_answers_only_to_its_own_name() {
    let origin_that = |otherwise: Reply| {
        let origin = Origin::empty();
        origin.answer("*", move |request| match (request.header("host"), request.target()) {
            (Some("site.test"), "/robots.txt" | "/sitemap.xml") => Reply::status(404),
            (Some("site.test"), page) => {
                Reply::page(page, &links_to(&["http://site.test/a", "http://site.test/b"]))
            }
            _ => otherwise.clone(),
        });
        origin
    };
    let links = |proxy: &Proxy| proxy.visit(1, "/a", &["Host: site.test"]).links();
    let redirecting =
        Folder::trained("", &["/a /b"]).serve_ready(&origin_that(Reply::redirect(301, "http://site.test/")));
    redirecting.process.wait_for("public address is taken to be http://site.test/");
    assert_eq!(links(&redirecting), ["/b"]);

    let refusing = origin_that(Reply::status(421));
    let unaware = Folder::trained("", &["/a /b"]).serve_ready(&refusing);
    unaware.process.wait_for("answers only to its own host name, set --public-url");
    assert_eq!(
        links(
            &unaware
                .stop()
                .serve(&format!("--origin {} --public-url http://site.test", refusing.url()))
                .ready()
        ),
        ["/b"]
    );
}

#[test]
fn a_sitemap_counts_under_each_name_that_the_owner_has_given_the_site() {
    let origin = Origin::with_pages(&["/a"]);
    let locations = "http://www.site.test/own\nhttp://old.test/former\nhttp://site.test/foreign";
    origin.set("/sitemap.xml", Reply::file("text/plain", locations));
    for page in ["/own", "/former", "/foreign"] {
        origin.set(page, Reply::page(page, ""));
    }
    let config = "public_url = 'http://www.site.test'\nhosts = ['old.test']";
    let proxy = Folder::trained(config, &["/a /own /former /foreign"]).serve_ready(&origin);
    assert_eq!(recommended(&proxy), ["/former", "/own"]);
}

#[test]
fn a_restart_does_not_begin_empty() {
    let (origin, proxy) = Proxy::with_panel("");
    let folder = proxy.stop();
    ["/", "/b"].iter().for_each(|page| origin.set(page, Reply::status(503)));
    assert_eq!(recommended(&folder.serve(&format!("--origin {}", origin.url()))), ["/b"]);
}

#[test]
fn a_deleted_page_leaves_the_panel_and_is_not_asked_for_again_and_again() {
    let origin = Origin::with_pages(&["/a", "/b", "/c", "/d", "/e"]);
    let proxy = Folder::trained("", &["/a /b /c /d /e"]).serve_ready(&origin);
    origin.answer("/c", |request| {
        if request.is_from_catalog() { Reply::page("Page /c", "") } else { Reply::status(403) }
    });
    let fetches_of_c = || origin.fetched().iter().filter(|page| *page == "/c").count();
    wait_until("/c is checked again", || {
        proxy.get("/c", &["User-Agent: Googlebot/2.1"]).status() == 403 && fetches_of_c() == 2
    });
    origin.set("/b", Reply::status(410));
    origin.set("/d", with_head("Page /d", "<meta name=robots content=noindex>", ""));
    origin.set("/e", Reply::page("Page /e", "<form><input type=password></form>"));
    ["/c", "/c", "/b", "/d", "/e"]
        .iter()
        .for_each(|page| drop(proxy.get(page, &["User-Agent: Googlebot/2.1"])));
    wait_until("all three have left the panel", || recommended(&proxy) == ["/c"]);
    assert_eq!(fetches_of_c(), 2);
}

#[test]
fn serve_says_why_there_is_nothing_to_show() {
    let origin = Origin::with_pages(&["/menu"]);
    origin.set("/menu", Reply::page("Menu", &links_to(&["/a", "/b"])));
    ["/a", "/b"].iter().for_each(|page| origin.set(page, Reply::page(page, "")));
    let proxy = Folder::trained("", &["/a /b"]).serve_ready(&origin);
    assert!(proxy.process.wait_for("no sitemap or fetched public page links to it").contains("--crawl"));
    let crawling = proxy.stop().serve(&format!("--origin {} --crawl", origin.url()));
    wait_until("crawling finds the pages", || recommended(&crawling) == ["/b"]);

    origin.set("/robots.txt", Reply::file("text/plain", "User-agent: *\nDisallow: /"));
    Folder::trained("", &["/a /b"]).serve_ready(&origin).process.wait_for("robots.txt disallows it");
    origin.set("/robots.txt", Reply::status(503));
    Proxy::before(&origin, "").process.wait_for("no robots.txt or 404 for it: it answers 503");
}

#[test]
fn an_endless_site_is_crawled_only_so_far() {
    let origin = Origin::empty();
    origin.answer("*", |request| Reply::page(request.target(), &links_to(&["more/"])));
    origin.set("/robots.txt", Reply::status(404));
    assert_eq!(Proxy::before(&origin, "catalog.crawl = true").ready().metric("catalog_listed_pages"), 21);
}
