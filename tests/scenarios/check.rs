//! `awars check` finds each planted fault, and nothing on a healthy site.

use crate::support::tls::Authority;
use crate::support::{Folder, Origin, Reply};

/// The one problem that is found, with its fix.
#[track_caller]
fn problem(folder: &Folder, arguments: &str) -> String {
    let output = folder.output(&format!("check --listen 0 {arguments}"), b"");
    let said = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.code() == Some(1) && said.lines().count() == 2, "{said}");
    said
}

#[test]
fn a_healthy_site_passes_and_nothing_is_written() {
    let (origin, folder) = (Origin::with_pages(&["/a"]), Folder::new());
    origin.set("/robots.txt", Reply::file("text/plain", "User-agent: *\nDisallow: /admin"));
    for policy in ["default-src 'self'", "default-src 'none'; style-src *", "script-src 'none'"] {
        origin.set("/", Reply::redirect(302, "/a"));
        origin.set("/a", Reply::page("Home", "").with(&format!("Content-Security-Policy: {policy}")));
        assert!(folder.run(&format!("check --listen 0 --origin {}", origin.url())).contains("No problem"));
    }
    assert!(!folder.path("awars-data").exists());
}

#[test]
fn faults_of_the_site_are_found() {
    let (origin, folder, home) = (Origin::empty(), Folder::new(), || Reply::page("Home", ""));
    let meta = "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'\">";
    for (expected, reply) in [
        ("redirects in a loop", Reply::redirect(301, "/")),
        ("bypasses the proxy", Reply::page("Home", &format!("<a href='{}/a'>a</a>", origin.url()))),
        ("set ignore_no_transform", home().with("Cache-Control: no-transform")),
        (
            "bypasses the proxy",
            Reply::page("Home", &format!("<a href=//localhost:{}/>a</a>", origin.address.port())),
        ),
        ("takes its address to be", Reply::html("<link rel=canonical href=http://127.0.0.1:9/>")),
        ("it is signed", home().with("Signature: sig=:AA==:")),
        ("opts out", home().with("X-Awars: off")),
        ("says noindex", home().with("X-Robots-Tag: noindex")),
        ("says noindex", Reply::html("<meta name=robots content=none>")),
        ("Add 'self' to style-src", home().with("Content-Security-Policy: style-src 'nonce-a'")),
        ("Add 'self' to style-src", Reply::html(meta)),
        ("answers 400", Reply::status(400)),
        ("it answers 503", Reply::status(503)),
        ("is not HTML", Reply::file("application/json", "{}")),
    ] {
        origin.set("/", reply);
        assert!(problem(&folder, &format!("--origin {}", origin.url())).contains(expected), "{expected}");
    }
    origin.set("/", home());
    origin.set("/robots.txt", Reply::file("text/plain", "User-agent: *\nDisallow: /"));
    assert!(problem(&folder, &format!("--origin {}", origin.url())).contains("robots.txt bans"));
    origin.set("/robots.txt", Reply::status(500));
    assert!(problem(&folder, &format!("--origin {}", origin.url())).contains("robots.txt cannot be read"));
}

#[test]
fn one_reason_for_no_panel_hides_no_other() {
    let (origin, folder) = (Origin::empty(), Folder::new());
    origin
        .set("/", Reply::page("Home", "").with("Cache-Control: no-transform").with("X-Robots-Tag: noindex"));
    folder.write("proxy.toml", "panel.log_only = true\npanel.hide_on = ['/']");
    let said = folder.output(&format!("check --listen 0 --origin {}", origin.url()), b"").stdout;
    let said = String::from_utf8(said).unwrap();
    assert!(
        said.contains("no-transform") && said.contains("says noindex") && said.lines().count() == 4,
        "{said}"
    );
}

#[test]
fn an_authoritys_certificate_at_the_origin_gets_a_fix_of_its_own() {
    let (authority, folder) = (Authority::new(), Folder::new());
    folder.write("proxy.toml", "origin_ca = 'own.pem'");
    folder.write("own.pem", authority.pem());
    let origin = format!("--origin https://localhost:{}", authority.self_signed_origin().address.port());
    assert!(problem(&folder, &origin).contains("CA:FALSE"));
}

#[test]
fn faults_of_the_set_up_are_found() {
    let (origin, folder) = (Authority::new().origin("localhost"), Folder::new());
    assert!(problem(&folder, "--origin http://127.0.0.1:1").contains("Start the site"));
    folder.write("proxy.toml", "origin_ca = 'other.pem'");
    folder.write("other.pem", Authority::new().pem());
    assert!(
        problem(&folder, &format!("--origin https://localhost:{}", origin.address.port()))
            .contains("origin_ca")
    );
    let healthy = format!("--origin {}", Origin::with_pages(&[]).url());
    assert!(problem(&folder, &format!("{healthy} --data-dir other.pem/data")).contains("cannot be written"));
    assert!(problem(&folder, &format!("{healthy} --admin {}", origin.address)).contains("cannot listen"));
    for (config, expected) in [
        ("orgin = 'x'", "The nearest is `origin`"),
        ("panel.template = 'missing'", "cannot read missing"),
        ("admin = '0.0.0.0:1'", "needs admin_token"),
        ("tls.certificates = [{certificate = 'none.pem', key = 'none.key'}]", "none.pem"),
    ] {
        folder.write("proxy.toml", config);
        assert!(folder.fail(&format!("check --listen 0 {healthy}")).contains(expected), "{expected}");
    }
}
