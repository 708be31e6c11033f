//! Several sites in one process.

use crate::support::{Folder, Origin};

#[test]
fn nothing_of_one_site_shows_on_another() {
    let (tea, pots, folder) = (
        Origin::with_pages(&["/a", "/green"]),
        Origin::with_pages(&["/a", "/clay", "/green"]),
        Folder::new(),
    );
    folder.write(
        "proxy.toml",
        format!(
            "mining.automatic = false\n\
         [[site]]\npublic_url = 'http://tea.test'\nhosts = ['cha.test']\norigin = '{}'\n\
         [[site]]\npublic_url = 'http://pots.test'\norigin = '{}'\npanel.heading = 'More pots'",
            tea.url(),
            pots.url()
        ),
    );
    for (site, visit) in [("tea.test", "/a /green\n"), ("pots.test", "/a /clay\n")] {
        folder.write("visits", format!("{visit}/a\n").repeat(3));
        folder.run(&format!("mine visits --input-format sessions --engine wul --site {site}"));
    }
    assert!(folder.fail("rules").contains("--site: tea.test, pots.test"));
    let proxy = folder.serve("");
    proxy.wait_for_metric("catalog_complete", 2);

    proxy.visit(1, "/green", &["Host: pots.test"]);
    for host in ["Host: TEA.test:8080", "Host: cha.test"] {
        assert_eq!(proxy.visit(1, "/a", &[host]).links(), ["/green"]);
    }
    let on_pots = proxy.visit(1, "/a", &["Host: pots.test", "X-Forwarded-Host: tea.test"]);
    assert_eq!(pots.last().target(), "/a");
    assert!(!on_pots.text().contains("/green"));
    assert!(
        proxy
            .visit(2, "/a", &["Host: pots.test"])
            .panel()
            .unwrap()
            .contains("More pots</h2><ul><li><a href=\"/clay\">")
    );
    let mut signed_in = proxy.open("GET", "/a", &["Host: pots.test", "Authorization: NTLM TlRM"]);
    signed_in.read_response();
    assert_eq!(signed_in.send("GET /clay HTTP/1.1\r\nHost: tea.test\r\n\r\n").read_response().status(), 404);
    assert_eq!(proxy.visit(1, "/unknown", &["Host: other.test"]).status(), 421);
    assert!([&tea, &pots].iter().all(|origin| origin.last().target() != "/unknown"));
    assert_eq!(proxy.stop().run("sessions awars-data/sites/tea.test/access.log"), "/a\n/a\n");
}

#[test]
fn an_unknown_host_cannot_open_a_private_page_to_the_panel() {
    let (origin, proxy) = crate::support::Proxy::with_panel("");
    origin.set("/case", crate::support::Reply::page("Case", "text"));
    proxy.visit(1, "/case", &["Host: other.test"]);
    proxy.assert_no_panel("not_known_public", || proxy.visit(2, "/case", &["Cookie: user=ann"]));
}

#[test]
fn two_sites_cannot_have_one_name() {
    let folder = Folder::new();
    folder.write(
        "proxy.toml",
        "[[site]]\npublic_url = 'http://a.test'\norigin = 'http://127.0.0.1:1'\n".repeat(2),
    );
    assert!(folder.fail("serve --listen 127.0.0.1:0").contains("two sites have the host name a.test"));
}
