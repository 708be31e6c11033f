//! Where the panel goes in a page, and how it looks there.

use std::sync::{Mutex, mpsc};

use serde_json::{Value, json};

use crate::support::browser::Browser;
use crate::support::real_site::RealSite;
use crate::support::{Folder, Origin, Proxy, Reply, document, shared, wait_until};

const WIDTHS: [u32; 3] = [375, 900, 1280];

/// In Chromium, at each width, light and dark. `content` selects the element with the page's text.
#[track_caller]
pub fn assert_well_placed(browser: &Browser, url: &str, content: &str, name: &str) {
    for scheme in ["light", "dark"] {
        browser.prefer_scheme(scheme);
        for width in WIDTHS {
            browser.resize(width, 700);
            browser.open(url);
            let faults = browser.panel_faults(content);
            browser.screenshot(&format!("{name}-{width}-{scheme}"));
            assert!(faults.is_empty(), "{name} at {width} in {scheme}: {faults:?}");
        }
    }
}

/// `@` in the layout stands for a title and text that are the page's own.
fn article(layout: &str, name: &str) -> String {
    let text = format!("<p>Page {name} says to steep the leaves in water that has cooled for a minute.</p>");
    document(
        &format!("Page {name}"),
        &layout.replace('@', &format!("<h1>Page {name}</h1>{}", text.repeat(3))),
    )
}

/// `/a`, `/b` and `/c` are recommended on each other, and on `/new`, which the catalog cannot find.
pub fn articles(config: &str, layout: &str) -> (Origin, Folder) {
    let origin = Origin::with_pages(&["/a", "/b", "/c"]);
    for name in ["/a", "/b", "/c", "/new"] {
        origin.set(name, Reply::html(article(layout, name)));
    }
    (origin, Folder::trained(config, &["/a /b /c", "/new /a"]))
}

pub fn serve_articles(config: &str, layout: &str) -> (Origin, Proxy) {
    let (origin, folder) = articles(config, layout);
    let proxy = folder.serve_in_public(&origin);
    (origin, proxy)
}

/// What follows the panel in the page.
fn rest(proxy: &Proxy, page: &str) -> String {
    let text = proxy.get(page, &[]).text();
    text.split_once("</nav>").unwrap().1.trim_end().trim_end_matches("</body></html>").into()
}

#[test]
fn known_and_unknown_pages_get_the_panel_where_their_content_ends() {
    let layout = "<div class=post>@</div><div id=comments><p>First!</p></div><footer>End</footer>";
    let (_origin, proxy) = serve_articles("", layout);
    for page in ["/a", "/new"] {
        assert_eq!(rest(&proxy, page), "</div><div id=comments><p>First!</p></div><footer>End</footer>");
        let (panel, original) = proxy.get(page, &[]).split();
        assert!(!panel.unwrap().contains("<script") && original == article(layout, page).as_bytes());
    }
}

#[test]
fn the_owner_can_have_the_foot_or_a_place_of_their_own() {
    let layout = "<main>@</main><footer>End</footer>";
    for (config, expected) in [
        ("panel.selector = 'body'", ""),
        ("panel.style = 'bar'", ""),
        ("panel.selector = 'footer'", "</footer>"),
        ("panel.selector = '.mistyped'", "</main><footer>End</footer>"),
    ] {
        assert_eq!(rest(&serve_articles(config, layout).1, "/a"), expected, "{config}");
    }
    let (_origin, proxy) = serve_articles("", "<main>@</main><awars-panel></awars-panel>");
    assert_eq!(rest(&proxy, "/a"), "</awars-panel>");
}

#[test]
fn a_password_form_after_the_content_still_rules_the_panel_out() {
    let (origin, proxy) = serve_articles("", "<main>@</main>");
    origin.set("/new", Reply::html(article("<main>@</main><form><input type=password></form>", "/new")));
    proxy.assert_no_panel("password_form", || proxy.get("/new", &[]));
}

#[test]
fn a_new_theme_is_learned_as_soon_as_a_visitor_meets_it() {
    let (origin, proxy) = serve_articles("", "<div class=old>@</div><footer>End</footer>");
    origin.set("/a", Reply::html(article("<div class=new>@</div><footer>End</footer>", "/a")));
    assert_eq!(rest(&proxy, "/a"), "");
    wait_until("the new place is known", || rest(&proxy, "/a") == "</div><footer>End</footer>");
}

#[test]
fn the_content_and_its_panel_are_readable_while_the_comments_are_still_being_made() {
    let (origin, proxy) = serve_articles("", "<main>@</main>");
    let (resume, paused) = mpsc::channel();
    let paused = Mutex::new(paused);
    origin.script("/new", move |_, connection| {
        connection.send("HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nTransfer-Encoding: chunked\r\n\r\n");
        connection.send_chunk("<html><body><main>text</main><div>");
        paused.lock().unwrap().recv().unwrap();
        connection.send_chunk("</div></body></html>").send("0\r\n\r\n");
        true
    });
    let mut connection = proxy.open("GET", "/new", &[]);
    connection.read_head().unwrap();
    let mut start = Vec::new();
    while !start.ends_with(b"<div>") {
        start.extend(connection.read_chunk().unwrap());
    }
    resume.send(()).unwrap();
    assert!(start.ends_with(b"</nav></main><div>"), "{}", start.escape_ascii());
}

#[test]
fn check_and_explain_say_where_the_panel_goes_and_name_a_mistake() {
    let (origin, proxy) = serve_articles("", "<div class=post>@</div><footer>End</footer>");
    let folder = proxy.stop();
    let said = |command: &str| {
        let output = folder.output(&format!("{command} --listen 0 --origin {}", origin.url()), b"");
        (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
    };
    folder.write("in-if.html", "{% for link in links %}\n{% if link.imge %}x{% endif %}{% endfor %}");
    folder.write("rare.html", "{% for l in links %}{% if l.price %}{{ l.cost }}{% endif %}{% endfor %}");
    folder.write("printed.html", "{% for link in links %}{{ link.titel }}{% endfor %}");
    for (config, is_sound, expected) in [
        (
            "",
            true,
            "goes at the end of `div.post`, where the page's own content ends. The page gets no script.",
        ),
        ("panel.never_list = ['*']", true, "goes at the end of `div.post`"),
        ("panel.selector = 'footer'", true, "goes at the end of `footer`, as panel.selector says."),
        ("panel.selector = '.psot'", false, "panel.selector `.psot` matches nothing"),
        ("panel.template = 'in-if.html'", false, "`link.imge` on line 2 stands for nothing"),
        ("panel.template = 'rare.html'", false, "`l.cost` on line 1 stands for nothing"),
        ("panel.template = 'printed.html'", false, "`link.titel` on line 1 stands for nothing"),
    ] {
        folder.write("proxy.toml", config);
        let (passes, checked) = said("check");
        assert!(passes == is_sound && checked.contains(expected), "{config}: {checked}");
        let (_, explained) = said("explain /a");
        assert!(explained.contains(expected), "{config}: {explained}");
    }
}

fn product(name: &str) -> Reply {
    let data = json!({"@type": "Product", "name": name, "image": format!("https://cdn.test/{name}.png"),
        "offers": {"price": 12.5, "priceCurrency": "EUR"}});
    let description = "Holds a litre, and pours well. ".repeat(9);
    Reply::html(format!(
        "<title>{name}</title><meta name=description content='{description}'>\
         <script type=application/ld+json>{data}</script><body><main><h1>{name}</h1></main></body>"
    ))
}

#[test]
fn cards_and_templates_have_the_picture_date_and_price() {
    let (origin, folder) =
        articles("panel.style = 'cards'", "<main>@<time datetime=2024-05-03></time></main>");
    origin.set("/b", product("Pot"));
    let proxy = folder.serve_ready(&origin);
    let cards = proxy.get("/a", &[]).panel().unwrap();
    for expected in [
        "src=\"https://cdn.test/Pot.png\"",
        "&#8364;12.50",
        "3 May 2024",
        "Holds a litre, and pours well&#8230;",
    ] {
        assert!(cards.contains(expected), "{expected} in {cards}");
    }
    let folder = proxy.stop();
    folder.write("proxy.toml", "panel.template = 't'");
    folder.write(
        "t",
        "{{ page.title }} {{ page.date }}:{% for link in links %} {{ link.price or link.date }}{% endfor %}",
    );
    let panel = folder.serve_ready(&origin).get("/a", &[]).panel().unwrap();
    assert!(panel.contains("a 2024-05-03: &#8364;12.50 2024-05-03</nav>"), "{panel}");
}

#[test]
#[ignore = "needs Chromium, Firefox and the layouts in AWARS_SHARED"]
fn on_every_layout_the_panel_follows_the_text_in_both_browsers() {
    let layouts: Value =
        serde_json::from_slice(&std::fs::read(shared("tools/layouts.json")).unwrap()).unwrap();
    let browsers = [("chromium", Browser::start(1)), ("firefox", Browser::firefox())];
    for layout in layouts.as_object().unwrap().keys() {
        let (_site, proxy) = RealSite::behind_proxy(&format!("layouts/{layout}"), "");
        for (name, browser) in &browsers {
            for width in WIDTHS {
                browser.resize(width, 700);
                browser.open(&proxy.url("/1.html"));
                let faults = browser.panel_faults(":has(> h1)");
                assert!(faults.is_empty(), "{layout} at {width} in {name}: {faults:?}");
            }
            browser.screenshot(&format!("layout-{layout}-{name}"));
        }
    }
}

#[test]
#[ignore = "needs Chromium"]
fn the_panel_takes_the_columns_width_and_link_colour_but_not_the_menus() {
    let browser = Browser::start(1);
    let colour = "getComputedStyle(document.querySelector('#awars-panel a')).color";
    for (rules, expected) in [
        ("a { color: crimson }", "rgb(220, 20, 60)"),
        ("main a { color: green } main > * { max-width: 30em; margin-inline: auto }", "rgb(0, 128, 0)"),
        (
            "main { display: grid; grid-template-columns: 1fr 2fr } main > * { grid-column: 2 } a { color: navy }",
            "rgb(0, 0, 128)",
        ),
        (
            "main { display: flex; flex-direction: column; align-items: center } a { color: navy }",
            "rgb(0, 0, 128)",
        ),
        (
            "nav { position: fixed; width: 90px; background: #000 } nav li { float: left } nav a { color: #fff }",
            "rgb(0, 0, 0)",
        ),
    ] {
        let (_origin, proxy) =
            serve_articles("", &format!("<style>{rules}</style><nav></nav><main>@</main>"));
        browser.open(&proxy.url("/a"));
        let content = if rules.contains("> *") { "main > p:last-of-type" } else { "main" };
        assert_eq!(
            (browser.panel_faults(content), browser.eval(colour)),
            (vec![], expected.into()),
            "{rules}"
        );
    }
}

#[test]
#[ignore = "needs Chromium"]
fn a_template_with_no_place_does_not_squeeze_a_row() {
    let (origin, folder) = articles("panel.template = 't'\npanel.selector = '.gone'", "<main>@</main>");
    folder.write("t", "{% for link in links %}<a href='{{ link.url }}'>{{ link.title }}</a>{% endfor %}");
    let row =
        "<style>body { display: flex } .text { flex: 1 }</style><aside>Menu</aside><div class=text>@</div>";
    origin.set("/new", Reply::html(article(row, "/new")));
    let proxy = folder.serve_ready(&origin);
    let browser = Browser::start(1);
    let width = "document.querySelector('.text').offsetWidth";
    browser.open(&format!("{}/new", origin.url()));
    let without = browser.eval(width);
    browser.open(&proxy.url("/new"));
    assert_eq!((browser.links().is_empty(), browser.eval(width)), (false, without));
}

#[test]
#[ignore = "needs Chromium and the sites in AWARS_SHARED"]
fn on_generated_sites_the_panel_follows_the_text() {
    let browser = Browser::start(1);
    for (name, page, content) in [
        ("blog", "/2015/06/25/Rust-1.1/", ".article-entry"),
        ("wordpress-blog", "/a-first-oolong/", ".entry-content"),
        ("handbook", "/ar-MA/sect.package-authentication.html", "body > .section"),
        ("versions", "/3.10/faq/gui.html", "div.body"),
        ("versions-latest", "/latest/tutorial/errors.html", "div.body"),
        ("shop", "/products/camp-pillow/", "main"),
    ] {
        let (_site, proxy) = RealSite::behind_proxy(name, "");
        assert_well_placed(&browser, &proxy.url(page), content, name);
    }
}

#[test]
#[ignore = "needs Chromium and the sites in AWARS_SHARED"]
fn a_shops_cards_show_whole_pictures_and_leave_none_alone_in_its_row() {
    let browser = Browser::start(1);
    let rows =
        "Object.values(Object.groupBy(document.querySelectorAll('#awars-panel li'), card => card.offsetTop))
        .map(row => row.length)";
    let (_site, proxy) =
        RealSite::behind_proxy("shop", "panel.style = 'cards'\npanel.pinned = ['/products/hip-pack/']");
    let page = proxy.url("/products/camp-pillow/");
    assert_well_placed(&browser, &page, "main", "shop-cards");
    for (width, expected) in [(375, json!([1, 1, 1, 1, 1])), (700, json!([3, 2])), (1280, json!([5]))] {
        browser.resize(width, 700);
        assert_eq!(browser.eval(rows), expected, "{width}");
    }
    assert_eq!(
        browser.eval("getComputedStyle(document.querySelector('#awars-panel img')).objectFit"),
        "contain"
    );
}
