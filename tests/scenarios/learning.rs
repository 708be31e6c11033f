//! The loop from visits to panels, with nothing but `serve`.

use crate::support::{Folder, Origin, Proxy, Reply, wait_until};

#[test]
fn serve_alone_learns_from_its_own_traffic() {
    let origin = crate::blend::far_apart();
    let proxy = Proxy::before(&origin, "");
    proxy.process.wait_for("no panels yet: they appear once visitors");
    proxy.assert_no_panel("no_model", || proxy.visit(0, "/a", &[]));
    for person in 1..=3 {
        proxy.read(person, &["/a", "/z"], &[]);
    }
    proxy.process.wait_for("panels are on, from the site's mined visits");
    assert_eq!(proxy.visit(4, "/a", &[]).labelled_links()[0], ("/z".into(), "Zinnias".into()));
}

#[test]
fn a_new_model_is_picked_up_and_a_damaged_one_is_refused() {
    let origin = Origin::with_pages(&["/a", "/b", "/c"]);
    let proxy = Folder::trained("", &["/a /b"]).serve_ready(&origin);
    let links = || proxy.get("/a", &["User-Agent: Googlebot/2.1"]).sorted_links();
    assert_eq!(links(), ["/b"]);
    proxy.folder.learn(&["/a /c"]);
    wait_until("the new model is in use", || links() == ["/b", "/c"]);

    let mut model = std::fs::read(proxy.folder.path("awars-data/model.awars")).unwrap();
    model.pop();
    proxy.folder.write("awars-data/model.awars", model);
    proxy.process.wait_for("model.awars is damaged");
    assert_eq!(links(), ["/b", "/c"]);
    assert!(proxy.folder.fail("rules").contains("checksum does not match"));
    let restarted = proxy.stop().serve_ready(&origin);
    restarted.process.wait_for("model.awars is damaged");
    assert_eq!((restarted.get("/a", &[]).status(), restarted.metric("model_rules")), (200, 0));
}

#[test]
fn an_old_import_keeps_counting_when_serve_mines_by_itself() {
    let (origin, folder) = (Origin::with_pages(&["/a", "/b", "/c"]), Folder::new());
    let visit = |address| {
        ["/a", "/b"].map(|target| crate::commands::line(address, 0, target, 200, "Firefox")).concat()
    };
    folder.write("old.log", visit("192.0.2.1") + &visit("192.0.2.2"));
    folder.run("mine old.log");
    let proxy = folder.serve_ready(&origin);
    proxy.visit(1, "/c", &[]);
    proxy.wait_for_metric("model_visits", 3);
    assert_eq!(proxy.folder.run("recommend /a --top 1"), "/b\n");
}

#[test]
fn evaluate_reads_the_history_as_mining_does() {
    let origin = Origin::with_pages(&["/a", "/b", "/old"]);
    origin.set("/old", Reply::redirect(301, "/b"));
    let folder = Folder::new();
    // The later visits, on which it is tested, reach `/b` under its old address.
    folder.write("visits", "/a /b\n".repeat(40) + &"/a /old\n".repeat(10));
    folder.run("mine visits --input-format sessions");
    let folder = folder.serve_ready(&origin).stop();
    let sections: serde_json::Value =
        serde_json::from_str(&folder.run("evaluate --engine blend --format json")).unwrap();
    assert_eq!(sections[0]["rows"][0]["hit_rate"], 1.0);
}

#[test]
fn the_demo_mines_by_its_configuration() {
    let rules = |config: &str| {
        let folder = Folder::new();
        folder.write("demo.toml", config);
        let mut command = folder.command("demo --listen 0 --admin 0 --config demo.toml");
        Proxy::start(folder, &mut command).metric("model_rules")
    };
    assert!(rules("mining.min_duration = '100s'") < rules("") / 2);
}

#[test]
fn two_proxies_cannot_share_a_data_directory() {
    let origin = Origin::empty();
    let proxy = Proxy::before(&origin, "");
    assert!(
        proxy
            .folder
            .fail(&format!("serve --origin {} --listen 127.0.0.1:0", origin.url()))
            .contains("another `awars serve` is using")
    );
}

#[test]
fn the_demo_says_what_it_is_and_its_panel_follows_the_reader() {
    let folder = Folder::new();
    let mut command = folder.command("demo --listen 127.0.0.1:0");
    let demo = Proxy::start(folder, &mut command);
    demo.process.wait_for("traffic is generated");
    demo.process.wait_for("Open http://");
    let fresh = demo.visit(1, "/herbs/basil", &[]).labelled_links();
    demo.visit(2, "/vegetables/peas", &[]);
    assert_eq!(fresh.len(), 5);
    assert!(fresh.iter().all(|(_, text)| !text.contains("Window Box")));
    assert_ne!(demo.click(2, "/vegetables/peas", "/herbs/basil", &[]).labelled_links(), fresh);
    assert!(!demo.stop().path("awars-data").exists());
}
