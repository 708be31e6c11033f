//! The proxy changes nothing that it need not, in either direction.

use std::net::TcpListener;
use std::sync::{Mutex, mpsc};

use crate::support::process::free_address;
use crate::support::{Connection, Folder, Origin, Proxy, Reply};

const CHUNKED_PAGE: &str = "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nTransfer-Encoding: chunked\r\n\r\n";

/// An origin that sends each request's body back.
pub fn echo(config: &str) -> (Origin, Proxy) {
    let origin = Origin::empty();
    origin.answer("*", |request| Reply::file("text/plain", request.body.clone()));
    (origin.clone(), Proxy::before(&origin, config))
}

/// Answers with these bytes, and hangs up.
pub fn raw(origin: &Origin, target: &str, response: impl Into<Vec<u8>>) {
    let response = response.into();
    origin.script(target, move |_, connection| {
        connection.send(&response);
        false
    });
}

#[test]
fn the_target_and_the_case_of_header_names_pass_as_sent() {
    let (origin, proxy) = echo("");
    for target in
        ["//other.example/a/../b/./%2e%2E/?x=%zz&&y", "/a|b^c[d]{e}f'?q={\\}|^`[]", "/th\u{e9}?\u{e9}", "/?"]
    {
        assert_eq!(
            proxy.get(target, &["x-lower: 1", "SOAPAction: 2", "X-TWICE: 3", "X-TWICE: 4"]).status(),
            200,
            "{target}"
        );
        assert_eq!(origin.last().target(), target);
    }
    for field in ["x-lower: 1", "SOAPAction: 2", "X-TWICE: 3\r\nX-TWICE: 4", "X-Forwarded-For: 127.0.0.1"] {
        assert!(origin.last().head.contains(field), "{field}");
    }
    origin.set("/", Reply::status(200).with("X-mIxEd: 1").with("Set-Cookie: a=1").with("Set-Cookie: b=2"));
    assert!(proxy.get("/", &[]).head.contains("X-mIxEd: 1\r\nSet-Cookie: a=1\r\nSet-Cookie: b=2"));
}

#[test]
fn the_visitors_host_is_kept_and_a_doubtful_one_is_refused() {
    let (origin, proxy) = echo("");
    proxy.get("http://site.test:81/a?b", &["Host: site.test:81"]);
    let seen = origin.last();
    assert_eq!(
        [seen.header("host"), seen.header("x-forwarded-host"), Some(seen.target())],
        ["site.test:81", "site.test:81", "/a?b"].map(Some)
    );
    for head in [
        "GET / HTTP/1.1",
        "GET / HTTP/1.1\r\nHost: a\r\nHost: b",
        "GET http://a/ HTTP/1.1\r\nHost: b",
        "GET / HTTP/1.1\r\nHost: a/\"b",
    ] {
        assert_eq!(
            Connection::to(proxy.address).send(format!("{head}\r\n\r\n")).read_response().status(),
            400,
            "{head}"
        );
    }
    assert_eq!(origin.last().target(), "/a?b");
    let (origin, proxy) = echo("origin_host = 'app.internal'");
    proxy.get("/", &["Host: site.test"]);
    assert_eq!(
        [origin.last().header("host"), origin.last().header("x-forwarded-host")],
        [Some("app.internal"), Some("site.test")]
    );
}

#[test]
fn each_leg_has_its_own_version_and_framing() {
    let (origin, proxy) = echo("");
    origin.script("/chunks", |_, connection| {
        connection.send(CHUNKED_PAGE).send_chunk("one").send_chunk("two").send("0\r\n\r\n");
        true
    });
    let old = Connection::to(proxy.address).send("GET /chunks HTTP/1.0\r\n\r\n").read_response();
    assert_eq!((old.header("transfer-encoding"), &old.body[..]), (None, &b"onetwo"[..]));
    assert!(origin.last().head.starts_with("GET /chunks HTTP/1.1") && origin.last().header("host").is_some());
    raw(&origin, "/old", "HTTP/1.0 200 OK\r\n\r\nto the end");
    let mut connection = proxy.open("GET", "/old", &[]);
    assert_eq!(connection.read_response().text(), "to the end");
    assert_eq!(connection.send("GET / HTTP/1.1\r\nHost: a\r\n\r\n").read_response().status(), 200);
}

#[test]
fn only_redirects_to_the_origins_own_address_are_mapped() {
    let (origin, proxy) = echo("");
    let port = origin.address.port();
    for (location, expected) in [
        (format!("http://127.0.0.1:{port}/a/../b?c#d"), "https://site.test/a/../b?c#d"),
        (format!("http://site.test:{port}/library/"), "https://site.test/library/"),
        (format!("//127.0.0.1:{port}/a"), "https://site.test/a"),
        (format!("http://localhost:{port}/th\u{e9}"), "https://site.test/th\u{e9}"),
        ("/relative".into(), "/relative"),
        ("http://other.example/".into(), "http://other.example/"),
        ("http://127.0.0.1:1/".into(), "http://127.0.0.1:1/"),
    ] {
        origin.set("/go", Reply::redirect(302, &location));
        assert_eq!(
            proxy.get("/go", &["Host: site.test", "X-Forwarded-Proto: https"]).header("location"),
            Some(expected)
        );
        assert_eq!(
            (origin.last().target(), origin.last().header("x-forwarded-proto")),
            ("/go", Some("https"))
        );
    }
}

#[test]
fn hop_by_hop_fields_stay_on_their_hop() {
    let (origin, proxy) = echo("");
    origin.set(
        "/",
        Reply::status(200)
            .with("Connection: x-inner")
            .with("X-Inner: 1")
            .with("Keep-Alive: timeout=5")
            .with("Upgrade: h2c"),
    );
    let response = proxy.get(
        "/",
        &[
            "Connection: X-Secret, X-Forwarded-For, Host, Upgrade",
            "X-Secret: 1",
            "Upgrade: h2c",
            "TE: gzip",
            "Proxy-Authorization: x",
        ],
    );
    let seen = origin.last();
    assert!(
        ["x-secret", "connection", "upgrade", "te", "proxy-authorization"]
            .iter()
            .all(|name| seen.header(name).is_none()),
        "{}",
        seen.head
    );
    assert!(seen.header("x-forwarded-for").is_some() && seen.header("host").is_some());
    assert!(
        ["x-inner", "keep-alive", "upgrade"].iter().all(|name| response.header(name).is_none()),
        "{}",
        response.head
    );
}

#[test]
fn forwarding_headers_are_believed_only_from_trusted_proxies() {
    let claims = [
        "X-Forwarded-For: 10.9.9.9, 192.0.2.7",
        "X-Forwarded-Host: claimed.test",
        "X-Forwarded-Proto: https",
        "Forwarded: for=192.0.2.7",
        "X-Real-IP: 10.9.9.9",
        "X_Forwarded_For: 10.9.9.9",
        "Host: site.test",
    ];
    for (config, expected) in [
        (
            "",
            [
                "10.9.9.9, 192.0.2.7, 127.0.0.1",
                "192.0.2.7",
                "claimed.test",
                "https",
                "for=192.0.2.7, for=127.0.0.1",
                "",
            ],
        ),
        ("trusted_proxies = []", ["127.0.0.1", "127.0.0.1", "site.test", "https", "", ""]),
    ] {
        let (origin, proxy) = echo(config);
        proxy.get("/", &claims);
        let names = [
            "x-forwarded-for",
            "x-real-ip",
            "x-forwarded-host",
            "x-forwarded-proto",
            "forwarded",
            "x_forwarded_for",
        ];
        assert_eq!(names.map(|name| origin.last().headers(name).join("|")), expected);
    }
}

#[test]
fn a_websocket_is_tunnelled_once_the_origin_agrees() {
    let (origin, proxy) = echo("");
    origin.script("/socket", |_, connection| {
        connection.send("HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: websocket\r\nContent-Type: text/html\r\n\r\n").send_chunk("hello");
        while let Ok(message) = connection.read_chunk() {
            connection.send_chunk(message.to_ascii_uppercase());
        }
        false
    });
    let upgrade = ["Connection: keep-alive, Upgrade", "Upgrade: WebSocket"];
    let mut socket = proxy.open("GET", "/socket", &upgrade);
    let accepted = socket.read_head().unwrap();
    assert_eq!(
        (accepted.status(), accepted.header("upgrade"), origin.last().header("upgrade")),
        (101, Some("websocket"), Some("websocket"))
    );
    assert_eq!(socket.read_chunk().unwrap(), b"hello");
    assert_eq!(socket.send_chunk("ping").read_chunk().unwrap(), b"PING");

    // What follows a refused upgrade is another request to the proxy, and no raw bytes to the origin.
    let mut refused = proxy.open("GET", "/plain", &upgrade);
    refused.read_response();
    refused.send("GET /next HTTP/1.1\r\nHost: a\r\n\r\n").read_response();
    assert_eq!(
        (origin.last().target(), origin.last().header("x-forwarded-for")),
        ("/next", Some("127.0.0.1"))
    );
    assert_eq!(proxy.get("/socket", &[]).status(), 502);
    assert_eq!(proxy.open("CONNECT", "127.0.0.1:1", &["Host: 127.0.0.1:1"]).read_response().status(), 405);
}

#[test]
fn a_tunnel_that_the_origin_closes_is_freed_while_the_visitor_still_sends() {
    let (origin, proxy) = echo("limits.connections = 4");
    origin.script("/socket", |_, connection| {
        connection.send("HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n");
        connection.read_chunk().is_err()
    });
    for _ in 0..12 {
        let mut socket = proxy.open("GET", "/socket", &["Connection: upgrade", "Upgrade: websocket"]);
        assert_eq!(socket.read_head().unwrap().status(), 101);
        assert!(socket.send_chunk("last").is_closed());
        crate::support::wait_until("the proxy has let go", || {
            std::io::Write::write_all(socket.0.get_mut(), b"more").is_err()
        });
    }
}

#[test]
fn every_request_is_framed_anew() {
    let (origin, proxy) = echo("");
    for method in ["POST", "GET"] {
        let mut connection = proxy.open(method, "/", &["Content-Length: 3", "Transfer-Encoding: chunked"]);
        assert_eq!(
            connection.send_chunk("whole body").send("0\r\n\r\n").read_response().text(),
            "whole body"
        );
        assert_eq!(
            [origin.last().header("content-length"), origin.last().header("transfer-encoding")],
            [None, Some("chunked")]
        );
    }
    assert_eq!(
        proxy.open("POST", "/two", &["Content-Length: 3", "Content-Length: 4"]).read_response().status(),
        400
    );
    assert_eq!(
        proxy.open("POST", "/two", &["Transfer-Encoding: gzip, chunked"]).read_response().status(),
        501
    );
    assert_eq!(origin.last().target(), "/");
}

#[test]
fn an_upload_is_invited_and_an_early_refusal_arrives() {
    let (origin, proxy) = echo("");
    let mut connection = proxy.open("PUT", "/", &["Expect: 100-continue", "Content-Length: 4"]);
    assert_eq!(connection.read_response().status(), 100);
    assert_eq!(connection.send("body").read_response().text(), "body");
    raw(&origin, "/full", "HTTP/1.1 413 Too Large\r\nContent-Length: 2\r\nConnection: close\r\n\r\nno");
    for _ in 0..10 {
        let response = proxy
            .open("POST", "/full", &["Content-Length: 30000000"])
            .send(vec![0; 30_000_000])
            .read_response();
        assert_eq!((response.status(), response.text()), (413, "no".into()));
    }
}

#[test]
fn early_hints_are_skipped_and_trailers_pass_both_ways() {
    let (origin, proxy) = Proxy::with_panel("");
    origin.script("/case", |head, connection| {
        let request = connection.read_body(head);
        connection
            .send("HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n")
            .send(CHUNKED_PAGE.replace("\r\n\r\n", "\r\nTrailer: X-Sum\r\n\r\n"));
        connection
            .send_chunk("<html><body></body></html>")
            .send(format!("0\r\nX-Sum: {}\r\n\r\n", request.trailers.len()));
        true
    });
    let page = proxy.get("/case", &["TE: trailers"]);
    assert_eq!(
        (page.status(), page.panel().is_some(), page.trailers.to_lowercase()),
        (200, true, "x-sum: 0\r\n".into())
    );
    let mut upload =
        proxy.open("POST", "/case", &["TE: trailers", "Trailer: X-Up", "Transfer-Encoding: chunked"]);
    assert_eq!(
        upload.send_chunk("a").send("0\r\nX-Up: 1\r\n\r\n").read_response().trailers.to_lowercase(),
        "x-sum: 9\r\n"
    );
}

#[test]
fn events_flow_at_once_and_the_origin_learns_when_the_visitor_leaves() {
    let (origin, proxy) = echo("");
    let (left, has_left) = mpsc::channel();
    origin.script("/events", move |_, connection| {
        connection.send(CHUNKED_PAGE.replace("text/html", "text/event-stream")).send_chunk("data: 1\n\n");
        left.send(connection.is_closed()).is_err()
    });
    let mut events = proxy.open("GET", "/events", &["Accept: text/event-stream"]);
    events.read_head();
    assert_eq!(events.read_chunk().unwrap(), b"data: 1\n\n");
    drop(events);
    assert!(has_left.recv().unwrap());
}

#[test]
fn connections_are_reused_and_only_safe_requests_are_sent_twice() {
    let (origin, proxy) = echo("threads = 1");
    let drops = Mutex::new([true, false, true, false].into_iter());
    origin.script("/flaky", move |request, connection| {
        let dropped = drops.lock().unwrap().next().unwrap();
        if !dropped {
            Reply::status(200).send(&request, connection);
        }
        !dropped
    });
    ["/1", "/2", "/flaky"].iter().for_each(|target| assert_eq!(proxy.get(target, &[]).status(), 200));
    assert_eq!(proxy.open("POST", "/flaky", &["Content-Length: 0"]).read_response().status(), 502);
    let requests = origin.requests().into_iter().filter(|(_, request)| !request.is_from_catalog());
    let (connections, methods): (Vec<_>, Vec<_>) =
        requests.map(|(number, request)| (number, request.method().to_owned())).unzip();
    assert_eq!(methods, ["GET", "GET", "GET", "GET", "POST"]);
    assert!(connections[0] == connections[2] && connections[2] != connections[3], "{connections:?}");
}

#[test]
fn a_body_that_the_origin_cut_short_arrives_cut_short() {
    let (origin, proxy) = Proxy::with_panel("");
    let page =
        crate::support::wire::compress("gzip", format!("<html><body>{}", "text ".repeat(20_000)).as_bytes());
    let gzip_head = format!(
        "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Encoding: gzip\r\nContent-Length: {}\r\n\r\n",
        page.len()
    );
    for response in [
        format!("{CHUNKED_PAGE}c\r\n<html><body>\r\n").into_bytes(),
        "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 900\r\n\r\n<html><body>".into(),
        [gzip_head.as_bytes(), &page[..page.len() / 2]].concat(),
        "HTTP/1.1 200 OK\r\nContent-Type: image/png\r\nContent-Length: 900\r\n\r\npng".into(),
    ] {
        raw(&origin, "/case", response);
        let response = proxy.get("/case", &["Accept-Encoding: gzip"]);
        assert!(
            !response.complete && !String::from_utf8_lossy(&response.body).contains("awars"),
            "{}",
            response.head
        );
        assert!(std::io::read_to_string(flate2::read::GzDecoder::new(&response.body[..])).is_err());
    }
    assert_eq!(proxy.metric("no_panel_total{reason=\"cut_short"), 3);
    raw(&origin, "/case", format!("{CHUNKED_PAGE}4\r\nhalf\r\n"));
    let mut old = Connection::to(proxy.address);
    assert!(
        old.send("GET /case HTTP/1.0\r\n\r\n").read_head().is_none_or(|head| !old.read_body(head).complete)
    );
    assert_eq!(proxy.stop().read("awars-data/access.log"), "");
}

#[test]
fn heavy_headers_pass_and_heavier_ones_are_refused() {
    let (origin, proxy) = echo("");
    let fields = |count, size| {
        (0..count).map(|number| format!("X-{number}: {}", "a".repeat(size))).collect::<Vec<_>>()
    };
    let get = |fields: Vec<String>| proxy.get("/", &fields.iter().map(String::as_str).collect::<Vec<_>>());
    origin.set("/", fields(200, 250).iter().fold(Reply::status(200), |reply, field| reply.with(field)));
    assert!(get(fields(200, 500)).header("x-199").is_some() && origin.last().header("x-199").is_some());
    assert_eq!([get(fields(300, 1)).status(), get(fields(2, 100_000)).status()], [431, 431]);
}

#[test]
fn a_connection_that_has_signed_in_serves_nobody_else() {
    let (origin, proxy) = echo("threads = 1");
    let mut signed_in = proxy.open("GET", "/sign-in", &["Authorization: NTLM TlRMTVNTUAAB"]);
    signed_in.read_response();
    proxy.get("/stranger", &[]);
    signed_in.send("GET /balanced HTTP/1.1\r\nHost: a\r\nX-Forwarded-For: 192.0.2.1\r\n\r\n").read_response();
    signed_in.send("GET /again HTTP/1.1\r\nHost: a\r\n\r\n").read_response();
    let used = |target| origin.requests().iter().find(|(_, request)| request.target() == target).unwrap().0;
    assert!(
        used("/sign-in") == used("/again")
            && ![used("/stranger"), used("/balanced")].contains(&used("/sign-in"))
    );
}

#[test]
fn a_sloppy_origin_works_as_it_does_in_a_browser() {
    let (origin, proxy) = echo("");
    raw(
        &origin,
        "/sloppy",
        "HTTP/1.1 200 OK\nX-Folded: one\r\n two\r\nX-Spaced : 1\r\nno colon\r\nContent-Length: 2\r\n\r\nok",
    );
    let response = proxy.get("/sloppy", &[]);
    assert_eq!(
        (response.header("x-folded"), response.header("x-spaced"), response.text()),
        (Some("one two"), Some("1"), "ok".into())
    );
    raw(&origin, "/empty", "HTTP/1.1 204 Empty\r\nContent-Length: 2\r\n\r\n");
    assert_eq!(proxy.get("/empty", &[]).header("content-length"), None);
    raw(&origin, "/coded", "HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n");
    assert_eq!(proxy.get("/coded", &[]).status(), 502);
}

#[test]
fn an_origin_that_is_down_gives_502_and_a_slow_one_504() {
    let down = free_address();
    let proxy = Folder::new().serve(&format!("--origin http://{down}"));
    let response = proxy.get("/", &[]);
    assert!(response.status() == 502 && !response.text().contains(&down.to_string()));
    proxy.process.wait_for(&format!("the origin http://{down} failed: cannot connect"));

    let (silent, folder) = (TcpListener::bind("127.0.0.1:0").unwrap(), Folder::new());
    folder.write("proxy.toml", "limits.first_byte = '200ms'");
    let proxy = folder.serve(&format!("--origin http://{}", silent.local_addr().unwrap()));
    assert_eq!(proxy.get("/", &[]).status(), 504);
    proxy.process.wait_for("failed: no response within 200ms");
}
