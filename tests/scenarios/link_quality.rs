//! The measures of docs/recommendations.md, taken from the panels of real sites under default settings.

use std::process::Command;
use std::time::{Duration, Instant};

use crate::support::process::free_address;
use crate::support::real_site::RealSite;
use crate::support::{Folder, Origin, Proxy, Reply, shared};

const ROBOT: &[&str] = &["User-Agent: Googlebot/2.1"];

/// The catalog fetches at most 50 pages a second.
fn wait_for_catalog(proxy: &Proxy) {
    let started = Instant::now();
    while proxy.metric("catalog_complete") == 0 {
        assert!(started.elapsed() < Duration::from_secs(600), "the catalog is not complete");
        std::thread::sleep(Duration::from_millis(200));
    }
}

fn tool(name: &str, arguments: &[&str]) -> String {
    let output = Command::new("/usr/bin/python3")
        .arg(shared(&format!("tools/{name}")))
        .args(arguments)
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn figures(text: &str) -> Vec<f64> {
    text.split([' ', '%', '\n']).flat_map(str::parse).collect()
}

/// Serves the files under `site` in a folder.
fn files(folder: &Folder) -> Origin {
    let origin = Origin::empty();
    let root = folder.path("site");
    origin.answer("*", move |request| {
        let target = request.target();
        let name = if target.ends_with('/') { format!("{target}index.html") } else { target.into() };
        match std::fs::read(root.join(&name[1..])) {
            Ok(file) => Reply::file(if name.ends_with(".html") { "text/html" } else { "text/xml" }, file),
            Err(_) => Reply::status(404),
        }
    });
    origin
}

#[test]
#[ignore = "needs the scorer in AWARS_SHARED, and Debian's manuals, mandoc, yelp-tools, lxml and cssselect"]
fn on_the_first_day_panels_find_the_pages_that_authors_chose() {
    let recall = |name: &str| {
        let folder = Folder::new();
        let place = folder.path("").display().to_string();
        let address = free_address();
        let url = format!("http://{address}");
        tool("see_also.py", &["build", name, &place]);
        tool("see_also.py", &["sitemap", &place, &url]);
        let origin = files(&folder);
        let proxy = folder.serve(&format!("--origin {} --listen {address} --public-url {url}", origin.url()));
        wait_for_catalog(&proxy);
        figures(&tool("see_also.py", &["score", &place, &url]))[0]
    };
    let tf_idf = [
        ("python", 50.9),
        ("postgres", 48.3),
        ("gnome", 69.5),
        ("office-de", 62.6),
        ("office-zh", 58.3),
        ("man", 61.7),
    ];
    let recalls = std::thread::scope(|threads| {
        tf_idf.map(|(name, _)| threads.spawn(move || recall(name))).map(|thread| thread.join().unwrap())
    });
    println!("{recalls:?}");
    assert!(recalls.iter().zip(tf_idf).all(|(recall, (_, baseline))| *recall > baseline), "{recalls:?}");
    assert!(recalls.iter().sum::<f64>() / 6.0 >= 68.0, "{recalls:?}");
}

#[test]
#[ignore = "needs Wikispeedia and its scorer in AWARS_SHARED"]
fn with_traffic_panels_save_clicks() {
    let folder = Folder::new();
    let address = free_address();
    let url = format!("http://{address}");
    tool("shortcuts.py", &["build", &folder.path("").display().to_string(), &url]);
    folder.write("proxy.toml", "mining.automatic = false");
    folder.run("mine old.log");
    let origin = files(&folder);
    let proxy = folder.serve(&format!("--origin {} --listen {address} --public-url {url}", origin.url()));
    wait_for_catalog(&proxy);
    let score = tool("shortcuts.py", &["score", &url]);
    println!("{score}");
    assert!(figures(&score)[0] >= 20.0 && figures(&score)[1] >= 25.0, "{score}");
}

/// Reads the panel of every public page. `is_right` is given a page, the origin's HTML for it, and a link.
fn assert_no_wrong_links(name: &str, is_right: impl Fn(&str, &str, &str) -> bool) {
    let public = free_address();
    let site = RealSite::start(name, Some(&format!("http://{public}")));
    let proxy = Folder::new()
        .serve(&format!("--origin http://{} --listen {public} --public-url http://{public}", site.address));
    wait_for_catalog(&proxy);
    let mut panels = 0;
    let mut links = 0;
    for offset in (0..).step_by(50) {
        let answer = proxy.ask_admin("GET", &format!("/api/pages?offset={offset}"), &[]);
        let answer: serde_json::Value = serde_json::from_slice(&answer.body).unwrap();
        let Some(rows) = answer["pages"].as_array().filter(|rows| !rows.is_empty()) else { break };
        for page in rows.iter().filter_map(|row| row["page"].as_str()) {
            let response = proxy.get(page, ROBOT);
            let html = String::from_utf8_lossy(&response.split().1).into_owned();
            for link in response.links() {
                assert!(is_right(page, &html, &link), "{name}: {page} links to {link}");
                links += 1;
            }
            panels += usize::from(response.panel().is_some());
        }
    }
    println!("{name}: {links} links in {panels} panels");
    assert!(panels >= 15 && links * 2 >= panels * 5, "{name}: {links} links in {panels} panels");
}

#[test]
#[ignore = "needs the sites in AWARS_SHARED"]
fn blogs_link_only_to_posts_and_not_to_the_newer_or_older_one() {
    assert_no_wrong_links("blog", |_, html, link| {
        let is_post = link.starts_with("/20") && link.matches('/').count() > 4;
        is_post && !html.contains(&format!("\"{link}\" id=\"article-nav-"))
    });
    assert_no_wrong_links("wordpress-blog", |_, _, link| link != "/" && link.matches('/').count() == 2);
}

#[test]
#[ignore = "needs the sites in AWARS_SHARED"]
fn manuals_link_only_within_a_version_and_a_language() {
    for name in ["versions", "versions-latest", "handbook"] {
        assert_no_wrong_links(name, |page, _, link| {
            page == "/" || page.split('/').nth(1) == link.split('/').nth(1)
        });
    }
}

#[test]
#[ignore = "needs the sites in AWARS_SHARED"]
fn a_shop_links_only_to_products_in_stock() {
    let sold_out = ["ridge-3-tent", "down-900-sleeping-bag", "windproof-stove", "trek-45-backpack"];
    assert_no_wrong_links("shop", |_, _, link| {
        link.starts_with("/products/") && !sold_out.iter().any(|name| link.contains(name))
    });
}
