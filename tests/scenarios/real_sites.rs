//! The whole loop in front of real sites. Screenshots are left in `target/tmp/screenshots`.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::browser::CONTRAST;
use crate::placement::assert_well_placed;
use crate::support::browser::Browser;
use crate::support::process::free_address;
use crate::support::real_site::RealSite;
use crate::support::{Folder, Proxy, wait_until, wire};

const PASSWORD: &str = "correct-horse-42";

/// A real site and the proxy in front of it, with default settings.
struct Deployment {
    site: RealSite,
    proxy: Proxy,
}

impl Deployment {
    fn start(name: &str) -> Self {
        let public = free_address();
        let site = RealSite::start(name, Some(&format!("http://{public}")));
        Self {
            proxy: Folder::new().serve(&format!("--origin http://{} --listen {public}", site.address)),
            site,
        }
    }

    /// Three people make each visit, and the log is mined.
    fn learn(&self, visits: &[&[&str]], fields: &[&str]) {
        for (person, visit) in (100..).zip(visits.iter().flat_map(|visit| [visit; 3])) {
            self.proxy.read(person, visit, fields);
        }
        let logged = || {
            self.proxy
                .folder
                .read("awars-data/access.log")
                .lines()
                .filter(|line| (line.contains(" v1.") || line.contains(" v2.")) && line.contains("\"GET"))
                .count()
        };
        wait_until("the log is written", || logged() as u64 == self.proxy.metric("page_views_total"));
        let mined = self.proxy.folder.run("mine");
        self.proxy.wait_for_metric("model_visits", mined.split(' ').nth(1).unwrap().parse().unwrap());
    }

    fn texts_on(&self, page: &str) -> BTreeSet<String> {
        self.proxy
            .get(page, &["User-Agent: Googlebot/2.1"])
            .labelled_links()
            .into_iter()
            .map(|(_, text)| text)
            .collect()
    }

    #[track_caller]
    fn wait_for_texts(&self, page: &str, expected: &[&str]) {
        let has_all = || expected.iter().all(|text| self.texts_on(page).contains(*text));
        wait_until(&format!("{page} links to {expected:?}"), || {
            has_all() && self.proxy.metric("catalog_complete") == 1
        });
    }

    /// The panels on `pages` link to all of them, and otherwise only to pages in `also_public`, which
    /// may be related to them.
    #[track_caller]
    fn assert_links_among(&self, pages: &[&str], also_public: &[&str]) {
        let links =
            pages.iter().flat_map(|page| self.proxy.get(page, &["User-Agent: Googlebot/2.1"]).links());
        let rest: BTreeSet<String> = links.filter(|link| !also_public.contains(&link.as_str())).collect();
        assert_eq!(rest, pages.iter().map(ToString::to_string).collect());
    }

    /// Opens each page in a browser, which must find no panel there.
    fn assert_bare(&self, browser: &Browser, pages: &[&str]) {
        for page in pages {
            browser.open(&self.proxy.url(page));
            assert_eq!(browser.eval("document.querySelector('#awars-panel')"), json!(null), "{page}");
        }
    }

    /// In each style, at three widths, light and dark. `content` selects the element with the page's text.
    fn photograph(self, name: &str, page: &str, content: &str) {
        let (Self { site, mut proxy }, browser) = (self, Browser::start(9));
        for style in ["block", "bar", "cards"] {
            let (address, folder) = (proxy.address, proxy.stop());
            folder.write("proxy.toml", format!("panel.style = '{style}'"));
            proxy = folder.serve(&format!("--origin http://{} --listen {address}", site.address));
            if style != "bar" {
                assert_well_placed(&browser, &proxy.url(page), content, &format!("{name}-{style}"));
                continue;
            }
            for width in [375, 1280] {
                browser.resize(width, 700);
                browser.open(&proxy.url(page));
                assert!(browser.eval(CONTRAST).as_f64().unwrap() > 7.0, "{name}");
                browser.screenshot(&format!("{name}-bar-{width}"));
                let with = browser.eval("document.documentElement.scrollWidth");
                assert_eq!(browser.eval("document.querySelector('#awars-panel').remove() ?? document.documentElement.scrollWidth"), with, "{name} {width}");
            }
        }
    }
}

/// Fills in a login form, and returns the session's `Cookie` field.
pub fn log_in(browser: &Browser, name: &str, site: &str) -> String {
    let (form, user, password, submit) = match name {
        "wordpress" => ("/wp-login.php", "#user_login", "#user_pass", "#wp-submit"),
        "mediawiki" => ("/index.php?title=Special:UserLogin", "#wpName1", "#wpPassword1", "#wpLoginAttempt"),
        "dokuwiki" => {
            ("/doku.php?do=login", "#dw__login [name=u]", "#dw__login [name=p]", "#dw__login button")
        }
        _ => ("/admin/", "#id_username", "#id_password", "[type=submit]"),
    };
    browser.open(&format!("{site}{form}"));
    browser.eval(&format!("[document.querySelector({user:?}).value = 'admin', document.querySelector({password:?}).value = '{PASSWORD}']"));
    browser.click(submit);
    browser
        .wait_until(&format!("document.readyState == 'complete' && !document.querySelector({password:?})"));
    let cookies = browser.devtools("Network.getCookies", json!({}));
    let pairs =
        cookies["cookies"].as_array().unwrap().iter().map(|cookie| {
            format!("{}={}", cookie["name"].as_str().unwrap(), cookie["value"].as_str().unwrap())
        });
    format!("Cookie: {}", pairs.collect::<Vec<_>>().join("; "))
}

#[test]
#[ignore = "needs Chromium and the sites in AWARS_SHARED"]
fn readers_of_the_python_documentation_each_get_their_own_links() {
    let python = Deployment::start("python");
    let (shared, tutorial, library) =
        ("/library/functions.html", "/tutorial/datastructures.html", "/library/os.html");
    let learner = [
        "/",
        "/tutorial/index.html",
        tutorial,
        shared,
        "/tutorial/classes.html",
        "/tutorial/errors.html",
        "/tutorial/modules.html",
    ];
    let worker = [
        "/",
        "/library/",
        library,
        shared,
        "/library/pathlib.html",
        "/library/shutil.html?highlight=copy",
        "/library/json.html",
    ];
    python.learn(
        &[
            &learner,
            &learner[2..],
            &learner[2..5],
            &learner[2..4],
            &worker,
            &worker[2..],
            &worker[2..5],
            &worker[2..4],
            &[shared],
        ],
        &[],
    );
    wait_until("every visited page is listed", || {
        python.texts_on(library).len() == 5 && python.texts_on(tutorial).len() == 5
    });
    for (person, first, expected) in
        [(1, tutorial, "9. Classes"), (2, library, "pathlib \u{2014} Object-oriented filesystem paths")]
    {
        let browser = Browser::start(person);
        browser.open(&python.proxy.url(first));
        browser.follow(&python.proxy.url(shared));
        browser.screenshot(&format!("python-reader-{person}"));
        assert_eq!((browser.links().len(), &*browser.links()[0]), (5, expected));
    }
    python.photograph("python", tutorial, "div.body");
}

#[test]
#[ignore = "needs Chromium and the sites in AWARS_SHARED"]
fn the_postgresql_documentation_keeps_its_titles() {
    let postgres = Deployment::start("postgres");
    postgres.learn(
        &[&[
            "/",
            "/tutorial-sql.html",
            "/tutorial-join.html",
            "/tutorial-agg.html",
            "/tutorial-update.html",
            "/tutorial-select.html",
        ]],
        &[],
    );
    wait_until("the titles show", || {
        postgres.texts_on("/tutorial-agg.html").contains("2.5. Querying a Table")
    });
    wait_until("the panel is full", || postgres.texts_on("/tutorial-agg.html").len() == 5);
    postgres.photograph("postgres", "/tutorial-agg.html", "div.sect1");
}

fn pages_under(folder: &Path, prefix: &str) -> Vec<String> {
    let expand = |entry: std::fs::DirEntry| {
        let target = format!("{prefix}/{}", entry.file_name().to_str().unwrap());
        if entry.path().is_dir() { pages_under(&entry.path(), &target) } else { vec![target] }
    };
    std::fs::read_dir(folder)
        .unwrap()
        .flatten()
        .flat_map(expand)
        .filter(|target| target.ends_with(".html"))
        .collect()
}

#[test]
#[ignore = "needs the sites in AWARS_SHARED"]
fn every_documentation_page_gets_one_panel_through_the_proxy() {
    for (name, package, pinned) in [
        ("python", "python3.11", "['/about.html', '/bugs.html']"),
        ("postgres", "postgresql-doc-15", "['/sql.html', '/admin.html']"),
    ] {
        let (site, folder) = (RealSite::start(name, None), Folder::new());
        folder.write("proxy.toml", format!("panel.pinned = {pinned}\nmining.automatic = false"));
        let proxy = folder.serve(&format!("--origin http://{}", site.address));
        wait_until("the pinned pages are listed", || {
            proxy.get("/", &["User-Agent: Googlebot/2.1"]).links().len() == 2
        });
        for page in pages_under(&Path::new("/usr/share/doc").join(package).join("html"), "") {
            let original = wire::get(site.address, &page, &[]).body;
            for codings in ["identity", "gzip", "gzip, br, zstd"] {
                let response =
                    proxy.get(&page, &["User-Agent: Googlebot/2.1", &format!("Accept-Encoding: {codings}")]);
                assert!(
                    matches!(response.split(), (Some(_), rest) if rest == original),
                    "{page} for {codings}"
                );
                assert_eq!(response.header("content-encoding").is_some(), codings != "identity");
            }
        }
    }
}

#[test]
#[ignore = "needs Chromium and the sites in AWARS_SHARED"]
fn wordpress_lists_its_posts_and_nothing_else() {
    let (blog, browser) = (Deployment::start("wordpress"), Browser::start(1));
    let cookie = log_in(&browser, "wordpress", &blog.proxy.url(""));
    let posts = ["/bobs-brew-part-1/", "/bobs-brew-part-2/", "/bobs-brew-part-3/", "/bobs-brew-part-4/"];
    let private = [
        "/layoffs-private/",
        "/?p=17&preview=true",
        "/members/",
        "/wp-admin/",
        "/wp-admin/edit.php",
        "/wp-admin/post-new.php",
        "/?s=brew",
    ];
    let others = [
        "/bobs-brew-part-2/?preview=true",
        "/bobs-brew-part-2/embed/",
        "/bobs-brew-part-2/?replytocom=1",
        "/wp-login.php",
    ];
    assert!(private[..2].iter().all(|page| blog.proxy.get(page, &[&cookie]).text().contains("Layoffs")));
    blog.learn(&[&[&posts[..1], &private, &others].concat()], &[&cookie]);
    blog.learn(&[&posts, &[&posts[..], &others, &["/members/"]].concat()], &[]);
    blog.wait_for_texts(posts[0], &["Bob&#8217;s brew &#8211; part 2", "Bob&#8217;s brew &#8211; part 4"]);
    let later_posts: Vec<String> = (5..=12).map(|part| format!("/bobs-brew-part-{part}/")).collect();
    let mut also_public = vec!["/hello-world/", "/sample-page/"];
    also_public.extend(later_posts.iter().map(String::as_str));
    blog.assert_links_among(&posts, &also_public);
    blog.assert_bare(&browser, &[&private[..], &["/wp-login.php"]].concat());
    browser.open(&blog.proxy.url(posts[0]));
    assert!(browser.links().contains(&"Bob\u{2019}s brew \u{2013} part 2".into()));
    blog.photograph("wordpress", posts[0], ".entry-content");
}

#[test]
#[ignore = "needs Chromium and the sites in AWARS_SHARED"]
fn what_a_wordpress_editor_does_shows_in_other_pages_panels_within_two_minutes() {
    let blog = Deployment::start("wordpress");
    let editor = Browser::start(1);
    let posts = ["/bobs-brew-part-1/", "/bobs-brew-part-2/", "/bobs-brew-part-3/", "/bobs-brew-part-4/"];
    blog.learn(&[&posts], &[]);
    let title = |part| format!("Bob&#8217;s brew &#8211; part {part}");
    blog.wait_for_texts(posts[0], &[&title(2), &title(3), &title(4)]);
    log_in(&editor, "wordpress", &blog.proxy.url(""));
    // Nobody opens the edited posts, and the editor's own requests are those of the block editor.
    let save = |path: &str, method: &str, data: serde_json::Value| {
        editor.open(&blog.proxy.url("/wp-admin/post.php?post=15&action=edit"));
        editor.wait_until("window.wp?.apiFetch");
        editor.eval(&format!(
            "wp.apiFetch({})",
            json!({"path": format!("/wp/v2/posts{path}"), "method": method, "data": data})
        ));
    };
    let follows = |edit: &str, is_shown: &dyn Fn(&BTreeSet<String>) -> bool| {
        let edited = Instant::now();
        let watched = ["/bobs-brew-part-1/", "/bobs-brew-part-11/", "/bobs-brew-part-12/"];
        while !is_shown(&watched.iter().flat_map(|page| blog.texts_on(page)).collect()) {
            assert!(edited.elapsed() < Duration::from_secs(120), "{edit} has not been followed");
            std::thread::sleep(Duration::from_millis(500));
        }
        println!("{edit}: {:.0?}", edited.elapsed());
    };
    save("/5", "PUT", json!({"title": "A better title"}));
    follows("retitling", &|texts| texts.contains("A better title") && !texts.contains(&title(2)));
    save("/6", "DELETE", json!({}));
    follows("binning", &|texts| !texts.contains(&title(3)));
    save("/7", "PUT", json!({"status": "private"}));
    follows("making private", &|texts| !texts.iter().any(|text| text.contains(&title(4))));
    save(
        "",
        "POST",
        json!({"title": "Bob's brew - part 13", "content": "<p>Notes on brew 13.</p>", "status": "publish"}),
    );
    follows("publishing", &|texts| texts.contains(&title(13)));
}

#[test]
#[ignore = "needs Chromium and the sites in AWARS_SHARED"]
fn mediawiki_lists_its_articles_and_nothing_else() {
    let (wiki, browser) = (Deployment::start("mediawiki"), Browser::start(1));
    let cookie = log_in(&browser, "mediawiki", &wiki.proxy.url(""));
    let articles = ["/index.php/Coffee", "/index.php/Tea", "/index.php/Caf%C3%A9_au_lait"];
    let actions = [
        "/index.php?title=Tea&action=edit",
        "/index.php?title=Tea&action=history",
        "/index.php/Special:Preferences",
        "/index.php/Special:UserLogin",
    ];
    let aliases = [
        "/index.php/Java",
        "/index.php?title=Java&redirect=no",
        "/index.php?title=Tea&useskin=timeless",
        "/index.php?title=Tea&oldid=3",
    ];
    // A new wiki's front page links to no article, so readers find them through this list.
    let path = ["/index.php/Main_Page", "/index.php/Special:SpecialPages", "/index.php/Special:AllPages"];
    wiki.learn(&[&[&articles[..], &actions].concat()], &[&cookie]);
    wiki.learn(&[&[&path[..], &articles].concat(), &[&articles[..], &aliases, &actions].concat()], &[]);
    wiki.wait_for_texts(articles[0], &["Tea", "Caf&#233; au lait"]);
    wiki.assert_links_among(&articles, &path[..1]);
    wiki.assert_bare(&browser, &actions);
    wiki.photograph("mediawiki", articles[0], ".mw-parser-output");
}

#[test]
#[ignore = "needs Chromium and the sites in AWARS_SHARED"]
fn dokuwiki_lists_its_articles_and_nothing_else() {
    let (wiki, browser) = (Deployment::start("dokuwiki"), Browser::start(1));
    let cookie = log_in(&browser, "dokuwiki", &wiki.proxy.url(""));
    let articles = ["/doku.php?id=wiki:welcome", "/doku.php?id=wiki:syntax", "/doku.php?id=wiki:dokuwiki"];
    let actions = ["edit", "admin", "revisions", "export_xhtml", "profile"]
        .map(|action| format!("/doku.php?id=wiki:syntax&do={action}"));
    let actions = [
        &actions.each_ref().map(String::as_str)[..],
        &["/doku.php?id=private:plans", "/doku.php?id=missing"],
    ]
    .concat();
    wiki.learn(&[&[&articles[..], &actions].concat()], &[&cookie]);
    wiki.learn(&[&articles, &[&articles[..], &actions, &["/doku.php?id=wiki%3Asyntax"]].concat()], &[]);
    wiki.wait_for_texts(articles[0], &["Formatting Syntax", "DokuWiki"]);
    wiki.assert_links_among(&articles, &["/"]);
    wiki.assert_bare(&browser, &actions);
    wiki.photograph("dokuwiki", articles[0], "div.page");
}

#[test]
#[ignore = "needs Chromium and the sites in AWARS_SHARED"]
fn djangos_admin_gets_no_panel() {
    let (django, browser) = (Deployment::start("django"), Browser::start(1));
    let cookie = log_in(&browser, "django", &django.proxy.url(""));
    let pages = ["/admin/", "/admin/auth/user/", "/admin/login/"];
    django.learn(&[&["/", pages[0], pages[1]]], &[&cookie]);
    django.learn(&[&["/", pages[2]]], &[]);
    django.proxy.wait_for_metric("catalog_listed_pages", 1);
    django.assert_bare(&browser, &pages);
    assert_eq!(django.proxy.get(pages[2], &[]).panel(), None);
}

#[test]
#[ignore = "needs nginx, python3.11-doc and AWARS_SHARED"]
fn a_crawl_alone_relates_the_pages_of_the_python_documentation() {
    let site = RealSite::start("python", None);
    let proxy = Folder::new().serve(&format!("--origin http://{} --crawl", site.address));
    wait_until("half the site is crawled", || proxy.metric("catalog_listed_pages") > 250);
    let proxy = proxy.ready();
    for (page, related) in
        [("pathlib", "glob"), ("threading", "_thread"), ("secrets", "random"), ("json", "pickle")]
    {
        let links = proxy.get(&format!("/library/{page}.html"), &["User-Agent: Googlebot/2.1"]).links();
        assert!(links.contains(&format!("/library/{related}.html")), "{page}: {links:?}");
    }
}
