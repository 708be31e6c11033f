//! TLS towards visitors and origins, and certificates from files and from ACME.

use std::net::SocketAddr;
use std::process::Command;

use serde_json::json;

use crate::forwarding::raw;
use crate::support::process::{Process, free_address, wait_for_port};
use crate::support::proxy::address_after;
use crate::support::tls::{Authority, connect};
use crate::support::{Connection, Folder, Origin, Proxy, wait_until, wire};

/// A proxy with a certificate for each of `hosts`, and its HTTPS address.
pub fn with_certificates(
    authority: &Authority,
    origin: &Origin,
    hosts: &[&str],
    config: &str,
) -> (Proxy, SocketAddr) {
    let folder = Folder::new();
    let pairs: Vec<String> = hosts
        .iter()
        .enumerate()
        .map(|(number, host)| authority.install(&folder, &number.to_string(), host))
        .collect();
    folder.write(
        "proxy.toml",
        format!("{config}\n[tls]\nlisten = '127.0.0.1:0'\ncertificates = [{}]", pairs.join(", ")),
    );
    let proxy = folder.serve(&format!("--origin {}", origin.url()));
    let address = address_after(&proxy.process, "listening on https://");
    (proxy, address)
}

#[test]
fn certificates_are_chosen_by_name_and_reloaded_when_they_change() {
    let (authority, origin) = (Authority::new(), Origin::with_pages(&[]));
    let (proxy, address) = with_certificates(&authority, &origin, &["a.test", "*.b.test"], "");
    let connect = |host| connect(address, host, &authority.pem());
    assert!(connect("www.b.test").is_some() && connect("c.test").is_none());
    let (mut open, first) = connect("a.test").unwrap();

    proxy.folder.write("0.pem", proxy.folder.read("1.pem"));
    proxy.process.wait_for("the old certificates stay in use: 0.pem with 0.key: the key does not suit");
    assert_eq!(connect("a.test").unwrap().1, first);
    authority.install(&proxy.folder, "0", "a.test");
    wait_until("the new certificate is served", || connect("a.test").unwrap().1 != first);
    assert_eq!(open.send(wire::head("GET", "/", "a.test", &[])).read_response().status(), 200);
    assert_eq!(origin.last().header("x-forwarded-proto"), Some("https"));
}

#[test]
fn plain_http_is_redirected_unless_it_was_https_before_a_balancer() {
    let origin = Origin::with_pages(&[]);
    let (proxy, address) = with_certificates(&Authority::new(), &origin, &["a.test"], "");
    let response = proxy.get("//x?y", &["Host: a.test:81"]);
    assert_eq!(
        (response.status(), response.header("location")),
        (301, Some(&*format!("https://a.test:{}//x?y", address.port())))
    );
    assert_eq!(proxy.open("POST", "/", &["Content-Length: 0"]).read_response().status(), 308);
    assert_eq!(proxy.get("/", &["X-Forwarded-Proto: https"]).status(), 200);
}

#[test]
fn a_silent_connection_is_closed_at_every_stage() {
    let (authority, config) =
        (Authority::new(), "limits = { handshake = '200ms', request_headers = '200ms' }");
    let (proxy, address) = with_certificates(&authority, &Origin::empty(), &["a.test"], config);
    for (address, bytes) in
        [(address, ""), (address, "\x16\x03"), (proxy.address, ""), (proxy.address, "GET / HTTP/1.1\r\nHo")]
    {
        assert!(Connection::to(address).send(bytes).is_closed(), "{bytes:?}");
    }
    assert!(connect(address, "a.test", &authority.pem()).unwrap().0.is_closed());
}

#[test]
fn an_https_origin_is_verified_and_may_hang_up_without_notice() {
    let authority = Authority::new();
    let origin = authority.origin("localhost");
    raw(&origin, "/", "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nto the end");
    let serve = |root: String| {
        let folder = Folder::new();
        folder.write("root.pem", root);
        folder.write("proxy.toml", "origin_ca = 'root.pem'");
        folder.serve(&format!("--origin https://localhost:{}", origin.address.port()))
    };
    let response = serve(authority.pem()).get("/", &[]);
    assert_eq!((response.text(), response.complete), ("to the end".into(), true));
    let doubting = serve(Authority::new().pem());
    assert_eq!(doubting.get("/", &[]).status(), 502);
    doubting.process.wait_for("invalid peer certificate");
}

#[test]
#[ignore = "needs pebble"]
fn a_certificate_is_obtained_renewed_and_kept_through_acme() {
    let (authority, folder, origin) = (Authority::new(), Folder::new(), Origin::with_pages(&[]));
    let [directory, management, dns, dns_management, http] = [(); 5].map(|()| free_address());
    authority.install(&folder, "pebble", "localhost");
    folder.write("pebble-root.pem", authority.pem());
    let pebble_config = json!({"pebble": {
        "listenAddress": directory, "managementListenAddress": management, "httpPort": http.port(), "tlsPort": 1,
        "certificate": folder.path("pebble.pem"), "privateKey": folder.path("pebble.key"), "certificateValidityPeriod": 12,
    }});
    folder.write("pebble.json", pebble_config.to_string());
    let mut resolver = Command::new("pebble-challtestsrv");
    resolver.args([
        "-dns01",
        &dns.to_string(),
        "-management",
        &dns_management.to_string(),
        "-defaultIPv4",
        "127.0.0.1",
    ]);
    let _resolver =
        Process::start(resolver.args(["-defaultIPv6", "", "-http01", "", "-https01", "", "-tlsalpn01", ""]));
    let mut pebble = Command::new("pebble");
    pebble.arg("-config").arg(folder.path("pebble.json")).args(["-dnsserver", &dns.to_string()]);
    let pebble = Process::start(pebble.env("PEBBLE_VA_NOSLEEP", "1").env("PEBBLE_WFE_NONCEREJECT", "0"));
    [directory, management, dns_management].into_iter().for_each(wait_for_port);
    let root = connect(management, "localhost", &authority.pem())
        .unwrap()
        .0
        .send(wire::head("GET", "/roots/0", "localhost", &[]))
        .read_response()
        .text();

    let url = origin.url();
    let changes = [("http://127.0.0.1:3000", &*url), (r#""example.com", "www.example.com""#, "'site.test'")];
    let local = format!(
        "listen = '127.0.0.1:0'\nacme_directory = 'https://localhost:{}/dir'\nacme_ca = 'pebble-root.pem'",
        directory.port()
    );
    folder.write("proxy.toml", crate::examples::example("https-with-acme.toml", &changes) + &local);
    let proxy = folder.serve(&format!("--listen {http}"));
    let served =
        |proxy: &Proxy| connect(address_after(&proxy.process, "listening on https://"), "site.test", &root);
    proxy.process.wait_for("obtained a certificate for site.test");
    let (mut connection, first) = served(&proxy).unwrap();
    assert_eq!(connection.send(wire::head("GET", "/", "site.test", &[])).read_response().status(), 200);
    wait_until("the certificate is renewed", || {
        served(&proxy).expect("the certificate expired first").1 != first
    });
    drop(pebble);
    assert!(served(&proxy.stop().serve("")).is_some());
}
