//! The files in `examples/`, run with only their addresses and paths changed.

use std::net::SocketAddr;
use std::process::Command;

use rustix::process::Signal;

use crate::commands::line;
use crate::support::process::{Process, free_address, wait_for_port};
use crate::support::proxy::address_after;
use crate::support::redis::Redis;
use crate::support::tls::{Authority, connect};
use crate::support::{Folder, Message, Origin, Proxy, wait_until, wire};

/// With each text replaced, all of which must be there.
pub fn example(name: &str, changes: &[(&str, &str)]) -> String {
    let text = std::fs::read_to_string(format!("{}/examples/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    changes.iter().fold(text, |text, (old, new)| {
        assert!(text.contains(old), "{name} has no {old}");
        text.replace(old, new)
    })
}

fn program(name: &str, folder: &Folder) -> Command {
    let mut command =
        Command::new(std::path::Path::new(env!("CARGO_BIN_EXE_awars")).with_file_name("examples").join(name));
    command.current_dir(folder.path(""));
    command
}

fn get_securely(address: SocketAddr, host: &str, authority: &Authority, fields: &[&str]) -> Message {
    let (mut connection, _) = connect(address, host, &authority.pem()).unwrap();
    connection.send(wire::head("GET", "/a", host, fields)).read_response()
}

#[test]
#[ignore = "needs nginx and caddy"]
fn nginx_and_caddy_pass_on_the_visitor_and_the_scheme() {
    let (origin, authority) = (Origin::with_pages(&["/a", "/b"]), Authority::new());
    let folder = Folder::trained(
        &example("behind-a-web-server.toml", &[("http://127.0.0.1:3000", &origin.url())]),
        &["/a /b"],
    );
    authority.install(&folder, "example", "example.com");
    let proxy = folder.serve("").ready();
    let (home, awars, [nginx, caddy]) = (
        proxy.folder.path("").display().to_string(),
        proxy.address.to_string(),
        [free_address(), free_address()],
    );

    let server = example(
        "nginx.conf",
        &[
            ("127.0.0.1:8080", &awars),
            ("443", &nginx.to_string()),
            ("/etc/ssl/private/", &home),
            ("/etc/ssl/", &home),
        ],
    );
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path {home};"))
        .concat();
    proxy.folder.write("nginx.conf", format!("daemon off; master_process off; pid {home}pid; events {{}} http {{ access_log off; {temporary}\n{server} }}"));
    let site =
        format!("example.com:{} {{\nbind 127.0.0.1\ntls {home}example.pem {home}example.key", caddy.port());
    let site = example("Caddyfile", &[("127.0.0.1:8080", &awars), ("example.com {", &site)]);
    proxy.folder.write("Caddyfile", format!("{{\nadmin off\nauto_https disable_redirects\n}}\n{site}"));
    let _servers = [
        Process::start(Command::new("nginx").args(["-e", "stderr", "-c", &format!("{home}nginx.conf")])),
        Process::start(Command::new("caddy").arg("run").current_dir(&home).env("HOME", &home)),
    ];

    // The example's public_url cannot be asked, so the evidence has to come from visitors.
    wait_until("outsiders get links", || {
        let from_network = |network| proxy.get("/b", &[&format!("X-Forwarded-For: 198.51.{network}.1")]);
        (1..=2).all(|network| from_network(network).status() == 200)
            && proxy.get("/a", &["Via: 1.1 front"]).panel().is_some()
    });
    for front in [nginx, caddy] {
        wait_for_port(front);
        let forged = [
            "User-Agent: Mozilla/5.0 Firefox/130.0",
            "X-Forwarded-For: 192.0.2.1",
            "X-Forwarded-Host: evil.test",
        ];
        assert_eq!(get_securely(front, "example.com", &authority, &forged).links(), ["/b"]);
        let seen = origin.last();
        let seen = ["host", "x-forwarded-host", "x-forwarded-proto", "x-real-ip"]
            .map(|name| seen.header(name).unwrap().to_owned());
        assert_eq!(seen, ["example.com", "example.com", "https", "127.0.0.1"]);
    }
}

#[test]
fn several_sites_each_reach_their_own_origin() {
    let ([blog, docs], authority, folder) =
        ([(); 2].map(|()| Origin::with_pages(&["/a"])), Authority::new(), Folder::new());
    authority.install(&folder, "example", "*.example.com");
    let changes = [
        ("[tls]", "[tls]\nlisten = '127.0.0.1:0'"),
        ("/etc/ssl/private/", ""),
        ("/etc/ssl/", ""),
        ("unix:/run/blog.sock", &blog.url()),
        ("http://127.0.0.1:3001", &docs.url()),
        ("http://127.0.0.1:3002", &docs.url()),
    ];
    folder.write("proxy.toml", example("several-sites.toml", &changes));
    let proxy = folder.serve("");
    for (host, origin) in [("blog.example.com", &blog), ("manual.example.com", &docs)] {
        assert_eq!(
            get_securely(address_after(&proxy.process, "listening on https://"), host, &authority, &[])
                .status(),
            200
        );
        assert_eq!(origin.last().header("host"), Some(host));
    }
}

#[test]
#[ignore = "needs redis-server"]
fn several_replicas_find_each_other() {
    let (origin, redis) = (Origin::with_pages(&["/a"]), Redis::start());
    let config = example("several-replicas.toml", &[("redis://redis.internal:6379", &redis.url())]);
    let [first, second] = [(); 2].map(|()| Proxy::before(&origin, &config));
    first.visit(1, "/a", &["Host: example.com", "X-Forwarded-For: 192.0.2.1"]);
    second.wait_for_metric("redis_views_received", 1);
}

#[test]
#[ignore = "needs the examples to be built"]
fn the_axum_application_gets_panels_and_its_log_can_be_mined() {
    let folder = Folder::new();
    let mut command = program("axum", &folder);
    let mut app = Proxy::start(folder, command.arg("127.0.0.1:0"));
    wait_until("there are panels", || {
        app.get("/teas/0", &["User-Agent: Googlebot"]).links().contains(&"/teas/1".into())
    });
    assert!(app.get("/awars/panel.css", &[]).text().contains("#awars-panel"));
    app.visit(1, "/teas/1", &[]);
    assert!(!app.click(1, "/teas/1", "/teas/0", &[]).links().contains(&"/teas/1".into()));
    app.process.signal(Signal::INT);
    wait_until("it has stopped", || app.folder.path("awars-data/sessions.awars").exists());
    app.process.stop();
    assert_eq!(app.folder.run("sessions awars-data/access.log"), "/teas/1 /teas/0\n");

    app.folder.write("log", ["/x", "/y"].map(|page| line("192.0.2.1", 0, page, 200, "Firefox")).concat());
    let said = program("mining", &app.folder).args(["log", "/x"]).output().unwrap().stdout;
    assert!(said.ends_with(b"%  /y\n"), "{}", said.escape_ascii());
}
