//! `awars explain` gives every reason for "no panel" and for "not recommended".

use std::collections::BTreeSet;

use crate::support::origin::links_to;
use crate::support::{Folder, Origin, Proxy, Reply, document};

/// `/case` is linked from the front page, and was read together with `/a`.
fn explain(config: &str, reply: Reply, arguments: &[&str], prepare: impl FnOnce(&Origin, &Folder)) -> String {
    let origin = Origin::with_pages(&["/a", "/case", "/case?printable=yes"]);
    origin.set("/case", reply);
    let folder = Folder::trained(&format!("origin = '{}'\n{config}", origin.url()), &["/a /case /unlinked"]);
    prepare(&origin, &folder);
    let output = folder.command("explain").args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn page() -> Reply {
    Reply::page("Case", "text")
}

#[test]
fn a_page_is_explained_alike_with_and_without_serve_and_nothing_is_logged() {
    let (origin, proxy) = Proxy::with_panel("");
    let command = format!("explain {} --origin {}", proxy.url("/a"), origin.url());
    let said = proxy.folder.run(&command);
    assert!(said.contains("Panel: yes") && said.contains("Page /b (/b): in 6 of the 7 visits"), "{said}");
    assert!(said.contains("Recommended: it may be, as \"Page /a\""), "{said}");
    let folder = proxy.stop();
    assert_eq!((folder.run(&command), folder.read("awars-data/access.log")), (said, String::new()));
}

#[test]
fn every_reason_for_no_panel() {
    let mut given = BTreeSet::new();
    let mut expect = |reason: &'static str, said: String| {
        assert!(
            said.contains("Panel: no, because") && said.contains(&format!("({reason})")),
            "{reason}: {said}"
        );
        given.insert(reason);
    };
    let unlinked = |reply: Reply, extra: &[&str]| {
        explain("", page(), &[&["/unlinked"], extra].concat(), |origin, _| origin.set("/unlinked", reply))
    };
    let utf16: Vec<u8> = document("Case", "text").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (reason, reply) in [
        ("status", Reply { status: 404, ..page() }),
        ("attachment", page().with("Content-Disposition: attachment")),
        ("no_transform", page().with("Cache-Control: no-transform")),
        ("signed", page().with("Signature: sig=:AA==:")),
        ("noindex", page().with("X-Robots-Tag: noindex")),
        ("opted_out", page().with("X-Awars: no-panel")),
        ("password_form", Reply::page("Log in", "<input type=password>")),
        ("undecodable", page().with("Content-Encoding: gzip")),
        ("encoding", Reply::file("text/html; charset=utf-16le", utf16)),
        ("not_a_document", Reply::html("{}")),
        ("amp", Reply::html("<html amp><body></body>")),
        ("frameset", Reply::html("<html><frameset></frameset>")),
        ("unclosed", Reply::html("<html><body><script>")),
        ("too_complex", Reply::html(format!("<html><body><input type='{}'>", "x".repeat(9 << 20)))),
    ] {
        expect(reason, unlinked(reply, &[]));
    }
    for (reason, arguments) in [
        ("method", ["--method", "OPTIONS"]),
        ("fragment", ["-H", "X-Requested-With: XMLHttpRequest"]),
        ("frame", ["-H", "Sec-Fetch-Dest: iframe"]),
        ("authorization", ["-H", "Authorization: Basic YTpi"]),
        ("not_known_public", ["-H", "Cookie: user=1"]),
    ] {
        expect(reason, unlinked(page(), &arguments));
    }
    for (reason, config, url) in [
        ("log_only", "panel.log_only = true", "/case"),
        ("excluded", "panel.hide_on = ['/case']", "/case"),
        ("holdout", "holdout = '100%'", "/case"),
        ("no_links", "panel.never_list = ['*']", "/case"),
        ("other_host", "public_url = 'http://site.test'", "http://other.test/case"),
        ("outside_site", "public_url = 'http://site.test/docs/'", "/case"),
    ] {
        expect(reason, explain(config, page(), &[url], |_, _| {}));
    }
    expect("refused", explain("", page().with("X-Robots-Tag: noindex"), &["/case"], |_, _| {}));
    let hydrating =
        Reply::page("Case", "<div id=__nuxt>text</div>").with("Content-Security-Policy: script-src 'none'");
    expect("script_forbidden", explain("", hydrating, &["/case"], |_, _| {}));
    let forget = |_: &Origin, folder: &Folder| std::fs::remove_dir_all(folder.path("awars-data")).unwrap();
    expect("no_model", explain("mining.engine = 'wul'", page(), &["/case"], forget));
    let faulty = |_: &Origin, folder: &Folder| {
        folder.write("t", "{% if links[0].title != 'Home' %}{{ missing }}{% endif %}");
    };
    expect("failed", explain("panel.template = 't'", page(), &["/case"], faulty));
    let cut = |origin: &Origin, _: &Folder| {
        origin.script("/unlinked", |_, connection| {
            connection.send("HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 99\r\n\r\n<html>");
            false
        });
    };
    expect("cut_short", explain("", page(), &["/unlinked"], cut));
    let (origin, proxy) = Proxy::with_panel("");
    proxy.act("panel-off");
    expect("switched_off", proxy.folder.run(&format!("explain /a --origin {}", origin.url())));

    let metrics = proxy.ask_admin("GET", "/metrics", &[]).text();
    let counted = metrics.split("reason=\"").skip(1).filter_map(|rest| rest.split('"').next());
    assert_eq!(given, counted.collect());
}

#[test]
fn every_reason_for_not_recommended() {
    let expect = |why: &str, said: String| {
        assert!(said.contains(&format!("Recommended: no, because {why}.\n  ")), "{why}: {said}");
    };
    for (why, reply) in [
        ("the origin failed when asked for it", Reply::status(500)),
        ("it answers 403 to an outside visitor", Reply::status(403)),
        ("it redirects an outside visitor", Reply::redirect(302, "https://login.test/")),
        ("it is not an HTML page", Reply::file("text/plain", "text")),
        ("it says noindex", page().with("X-Robots-Tag: noindex")),
        ("it has a password form", Reply::page("Log in", "<input type=password>")),
        ("it opts out, by header or meta tag", page().with("X-Awars: no-list")),
        ("it has no title or heading", Reply::html("<html><body>text")),
    ] {
        expect(why, explain("", reply, &["/case"], |_, _| {}));
    }
    let stray = explain("", page(), &["/unlinked"], |origin, _| origin.set("/unlinked", page()));
    expect("no sitemap or fetched public page links to it", stray);
    expect(
        "it is another view of a page, such as a print view",
        explain("", page(), &["/case?printable=yes"], |_, _| {}),
    );
    expect(
        "panel.list_only or panel.never_list excludes it",
        explain("panel.never_list = ['/case']", page(), &["/case"], |_, _| {}),
    );
    let ban = |origin: &Origin, _: &Folder| {
        origin.set("/robots.txt", Reply::file("text/plain", "User-agent: *\nDisallow: /"))
    };
    expect("robots.txt disallows it", explain("", page(), &["/case"], ban));
    // Each page names the next as its real address, and `explain` follows only a few.
    let endless = |origin: &Origin, _: &Folder| {
        origin.set("/", Reply::page("Home", &links_to(&["/x"])));
        origin.answer("*", |request| match request.target() {
            target if target.starts_with("/x") => {
                Reply::html(format!("<title>X</title><link rel=canonical href={target}x>"))
            }
            _ => Reply::status(404),
        });
    };
    expect("it has not been fetched yet", explain("", page(), &["/x"], endless));
}

#[test]
fn the_answer_is_for_the_address_that_visitors_use() {
    let picky = |origin: &Origin, _: &Folder| {
        let own = origin.address.to_string();
        origin.answer("/case", move |request| {
            if request.header("host") == Some(&own) { page() } else { Reply::redirect(301, "/case") }
        });
    };
    assert!(
        explain("", page(), &["/case"], picky).starts_with("/case answers 301 Moved Permanently, to /case.")
    );
}
