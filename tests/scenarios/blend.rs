//! The default engine, the panel's rules for useful links, and the proof of their effect.

use std::process::Command;

use crate::commands::line;
use crate::support::origin::links_to;
use crate::support::{Folder, Origin, Proxy, Reply, shared, wait_until};

const ROBOT: &[&str] = &["User-Agent: Googlebot/2.1"];

/// Two public pages, `/a` and `/z`, that nothing in the site's structure relates.
pub fn far_apart() -> Origin {
    let origin = Origin::empty();
    origin.set("/sitemap.xml", Reply::file("text/plain", format!("{0}/a\n{0}/z\n", origin.url())));
    [("/", "Home"), ("/a", "Asters"), ("/z", "Zinnias")]
        .iter()
        .for_each(|(page, title)| origin.set(page, Reply::page(title, "")));
    origin
}

/// One visit, `day` days into March, from its own network.
pub fn visit(network: usize, day: usize, pages: &str, agent: &str) -> String {
    let address = format!("{}.{}.7.1", 11 + network / 250, network % 250);
    let lines = pages.split(' ').zip(0..).map(|(page, minute)| line(&address, minute, page, 200, agent));
    lines
        .collect::<String>()
        .replace("10/Mar", &format!("{:02}/{}", day % 28 + 1, ["Jan", "Feb", "Mar"][day / 28]))
}

fn mined(log: &str) -> Folder {
    let folder = Folder::new();
    folder.write("proxy.toml", "mining.automatic = false");
    folder.write("log", log);
    folder.run("mine log");
    folder
}

#[test]
fn order_matters_and_each_link_can_say_why() {
    let folder = mined(
        &(0..20).map(|network| visit(network, 0, "/before /here /after", "Firefox")).collect::<String>(),
    );
    assert_eq!(folder.run("recommend /here"), "/after /before\n");
    assert!(
        folder.run("recommend /here --explain").lines().next().unwrap().contains("read next after this page")
    );
}

#[test]
fn recent_visits_count_for_more() {
    let old = (0..30).map(|network| visit(network, 0, "/a /old", "Firefox"));
    let recent = (30..50).map(|network| visit(network, 80, "/a /recent", "Firefox"));
    assert_eq!(mined(&old.chain(recent).collect::<String>()).run("recommend /a --top 1"), "/recent\n");
}

#[test]
fn steps_that_the_panel_suggested_count_for_less() {
    let own = |person: usize, page: &str, mark: &str| {
        let ident = format!(" v1.{person:016x}");
        let view = |minute, page, mark| {
            line(&format!("11.{person}.7.1"), minute, page, 200, "-").replacen(
                " -",
                &format!("{ident}{mark}"),
                1,
            )
        };
        view(0, "/a", "") + &view(1, page, mark)
    };
    let log: String = (0..30)
        .map(|person| own(person, "/suggested", ".p"))
        .chain((30..45).map(|person| own(person, "/sought", "")))
        .collect();
    assert_eq!(mined(&log).run("recommend /a --top 1"), "/sought\n");
}

#[test]
fn one_network_cannot_push_a_page_into_other_peoples_panels() {
    let pages = ["/a", "/b", "/c", "/d", "/spam"];
    let origin = Origin::with_pages(&pages);
    let trails = ["/a /b /c", "/a /b", "/a /b", "/b /d", "/c /d", "/a /c"];
    let ordinary: String =
        (0..240).map(|network| visit(network, 0, trails[network % 6], "Firefox")).collect();
    let panels = |log: &str| {
        let proxy = mined(log).serve_ready(&origin);
        pages[..4].iter().map(|page| proxy.get(page, ROBOT).links()).collect::<Vec<_>>()
    };
    let replay = |number: usize, pages: &str| {
        visit(999, 0, pages, &format!("Firefox/{number}")).replace(".7.1 ", &format!(".7.{} ", number % 250))
    };
    let replayed: String = (0..10_000).map(|number| replay(number, "/a /spam")).collect();
    let varied: String =
        (0..2000).map(|number| replay(number, &format!("/a /spam /filler{number}"))).collect();
    let before = panels(&ordinary);
    assert_eq!(before[0][..2], ["/b", "/c"]);
    assert_eq!(panels(&(ordinary.clone() + &replayed)), before);
    assert!(!panels(&(ordinary + &varied)).concat().contains(&"/spam".into()));
    // Where everyone shares one network, that network is all there is to learn from.
    assert_eq!(panels(&replayed)[0][0], "/spam");
}

#[test]
fn the_same_history_gives_the_same_model() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut trail = || {
        let start = random.usize(..40);
        (0..5).map(|step| format!("/{} ", (start + step + random.usize(..3)) % 40)).collect::<String>() + "\n"
    };
    let visits: String = (0..250).map(|_| trail()).collect();
    let model = |threads: &str| {
        let folder = Folder::new();
        folder.write("visits", &visits);
        assert!(
            folder
                .command("mine visits --input-format sessions")
                .env("RAYON_NUM_THREADS", threads)
                .output()
                .unwrap()
                .status
                .success()
        );
        std::fs::read(folder.path("awars-data/model.awars")).unwrap()
    };
    assert!(model("1") == model("3"));
}

#[test]
fn the_menu_is_left_out_unless_it_is_most_of_the_site() {
    let articles = ["/1", "/2", "/3", "/4", "/5", "/6"];
    let all = [&articles[..], &["/", "/legal"]].concat();
    for (menu, config, expected) in [
        (&all[6..], "", &["/2"][..]),
        (&all[6..], "panel.site_wide_links = true", &["/", "/2", "/legal"]),
        (&all, "", &["/", "/2", "/legal"]),
    ] {
        let origin = Origin::empty();
        all.iter().for_each(|page| {
            origin.set(
                page,
                Reply::page(&format!("Page {page}"), &links_to(if *page == "/" { &all } else { menu })),
            )
        });
        let proxy = Folder::trained(config, &["/1 /2 / /legal", "/3 /4 /5 /6"]).serve_ready(&origin);
        assert_eq!(proxy.get("/1", ROBOT).sorted_links(), expected, "{menu:?} {config}");
    }
}

#[test]
fn a_sitemap_is_enough_on_the_first_day_and_new_pages_get_their_chance() {
    let origin = Origin::empty();
    let pages = [
        ("/1", "Green tea"),
        ("/2", "Clay pots"),
        ("/3", "Storing green tea"),
        ("/4", "Glazed clay pots"),
        ("/5", "Kettles"),
        ("/6", "Cups"),
        ("/7", "Trays"),
    ];
    origin.set(
        "/sitemap.xml",
        Reply::file(
            "text/plain",
            pages.iter().map(|(page, _)| format!("{}{page}\n", origin.url())).collect::<String>(),
        ),
    );
    pages.iter().for_each(|(page, title)| origin.set(page, Reply::page(title, "")));
    let proxy = Proxy::before(&origin, "mining.automatic = false\npanel.links = 3").ready();
    assert_eq!([proxy.get("/1", ROBOT).links(), proxy.get("/2", ROBOT).links()], [["/3"], ["/4"]]);

    let trails = ["/1 /5", "/1 /5", "/1 /5", "/1 /6", "/1 /6", "/1 /7"];
    proxy.folder.write(
        "log",
        (0..60).map(|network| visit(network, 0, trails[network % 6], "Firefox")).collect::<String>(),
    );
    proxy.folder.run("mine log");
    wait_until("visits take over, but for the last place", || {
        proxy.get("/1", ROBOT).links() == ["/5", "/6", "/3"]
    });
}

#[test]
fn a_clearly_worse_model_does_not_replace_the_current_one() {
    let folder = mined(&(0..150).map(|network| visit(network, 0, "/a /z", "Firefox")).collect::<String>());
    let good = std::fs::read(folder.path("awars-data/model.awars")).unwrap();
    // Older and more numerous visits, imported behind the model's back, now say otherwise.
    let misleading = (0..7 * 200)
        .map(|number| visit(200 + number, 0, &format!("/a /other{}", number % 7), "Firefox"))
        .collect::<String>();
    let recent = (0..1000)
        .map(|network| visit(2000 + network, 1, if network < 150 { "/a /z" } else { "/alone" }, "Firefox"))
        .collect::<String>();
    folder.write(
        "log",
        misleading.clone() + &misleading.replace("Firefox", "Chrome").replace(".7.1 ", ".8.1 ") + &recent,
    );
    folder.run("mine log");
    folder.write("awars-data/model.awars", &good);
    folder.write("proxy.toml", "");
    let proxy = folder.serve_ready(&far_apart());
    proxy.visit(1, "/", &[]);
    proxy.process.wait_for(
        "the current model stays: the new model finds the next page of recent visits 0% of the time",
    );
    assert!(std::fs::read(proxy.folder.path("awars-data/model.awars")).unwrap() == good);
}

#[test]
fn visits_and_counts_survive_a_restart() {
    let (origin, proxy) = crate::panel::two_audiences("");
    proxy.visit(1, "/a", &[]);
    let proxy = proxy.stop().serve_ready(&origin);
    assert_eq!(proxy.click(1, "/a", "/hub", &[]).links(), ["/b"]);
    proxy.click(1, "/hub", "/b", &[]);
    let folder = proxy.stop();
    let report = folder.run("report");
    assert!(
        report.contains("After 2 of them")
            && report.contains("100% of the links are not already")
            && report.contains("set holdout"),
        "{report}"
    );
    assert_eq!(folder.read("awars-data/access.log").matches(".p - [").count(), 2);
}

#[test]
fn links_count_as_offered_only_where_the_page_could_take_them() {
    for config in ["", "holdout = '100%'"] {
        let (origin, proxy) = Proxy::with_panel(config);
        origin.set("/case", Reply::html("<html><meta name=awars content=no-panel><body></body>"));
        let response = proxy.assert_no_panel("opted_out", || proxy.visit(1, "/case", &[]));
        assert_eq!(response.header("cache-control"), None);
        proxy.visit(1, "/a", &[]);
        let overview = proxy.ask_admin("GET", "/api/overview", &[]);
        let overview: serde_json::Value = serde_json::from_slice(&overview.body).unwrap();
        let today = overview["traffic"]["days"].as_array().unwrap().last().unwrap();
        assert_eq!(today[if config.is_empty() { "follow_rate" } else { "holdout_follow_rate" }], 0.0);
        assert!(!proxy.stop().read("awars-data/access.log").contains(".p - ["));
    }
}

#[test]
fn the_report_finds_the_effect_of_a_panel_that_readers_follow() {
    let (_origin, proxy) = Proxy::with_panel("holdout = '50%'");
    assert!(proxy.folder.run("report").contains("too little data"));
    let mut with_panel = 0;
    for person in 0..600 {
        let links = proxy.visit(person, "/a", &[]).links();
        with_panel += links.len();
        if person % if links.is_empty() { 10 } else { 2 } == 0 {
            proxy.click(person, "/a", "/b", &[]);
        }
    }
    assert!(
        (220..380).contains(&with_panel)
            && proxy.metric("no_panel_total{reason=\"holdout") == 600 - with_panel as u64
    );
    assert_eq!(proxy.stop().run("report").matches("The panel raises it.").count(), 2);
}

#[test]
#[ignore = "needs the sessions and the scorer in AWARS_SHARED"]
fn blend_beats_the_best_baseline_on_every_public_set() {
    let hit_rate = |name: &str, engine: &str| {
        let (folder, test) = (Folder::new(), shared(&format!("data/sessions/{name}.test.txt")));
        let score = |arguments: &[&str]| {
            Command::new("python3")
                .arg(shared("tools/score.py"))
                .args(arguments)
                .arg("20000")
                .output()
                .unwrap()
                .stdout
        };
        folder.run(&format!(
            "mine {} --input-format sessions --engine {engine}",
            shared(&format!("data/sessions/{name}.train.txt"))
        ));
        folder.write("answers", folder.output("recommend", &score(&["--prefixes", &test])).stdout);
        let scores = String::from_utf8(score(&[&test, folder.path("answers").to_str().unwrap()])).unwrap();
        println!("{name}, {engine}: {scores}");
        scores.split(' ').nth(3).unwrap().parse::<f64>().unwrap()
    };
    for (name, baseline) in
        [("nasa", 0.500), ("wikispeedia", 0.453), ("msweb", 0.567), ("msweb-shuffled", 0.513)]
    {
        assert!(hit_rate(name, "blend") > baseline, "{name}");
    }
    assert!(hit_rate("semicomplete", "blend") >= hit_rate("semicomplete", "wul"));
}
