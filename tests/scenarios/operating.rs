//! Reloads, shutdown, limits, balancers and several origin servers.

use std::net::{TcpListener, TcpStream};
use std::os::unix::net::UnixListener;
use std::process::Command;
use std::sync::{Mutex, mpsc};

use rustix::process::Signal;

use crate::forwarding::echo;
use crate::support::process::free_address;
use crate::support::{Connection, Folder, Origin, Proxy, Reply, wait_until, wire};

/// Has `/slow` send half a page, and the rest when the returned sender says so.
fn slow_page(origin: &Origin) -> mpsc::Sender<()> {
    let (resume, paused) = mpsc::channel();
    let paused = Mutex::new(paused);
    origin.script("/slow", move |_, connection| {
        connection.send("HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 8\r\n\r\nhalf");
        paused.lock().unwrap().recv().is_ok_and(|()| {
            connection.send("rest");
            true
        })
    });
    resume
}

#[test]
fn sighup_reloads_without_dropping_a_connection_and_a_bad_file_changes_nothing() {
    let (old, new) = (Origin::with_pages(&["/a", "/b"]), Origin::with_pages(&["/a", "/b"]));
    let proxy = Folder::trained(&format!("origin = '{}'", old.url()), &["/a /b"]).serve("").ready();
    let (resume, mut connection) = (slow_page(&old), proxy.open("GET", "/slow", &[]));
    let head = connection.read_head().unwrap();
    proxy.folder.write("proxy.toml", format!("origin = '{}'\npanel.heading = 'New'", new.url()));
    proxy.process.signal(Signal::HUP);
    proxy.process.wait_for("reloaded the configuration");
    resume.send(()).unwrap();
    assert_eq!(connection.read_body(head).text(), "halfrest");
    assert!(
        connection
            .send(wire::head("GET", "/a", proxy.address, &[]))
            .read_response()
            .text()
            .contains("<h2>New</h2>")
    );
    assert_eq!(new.last().target(), "/a");

    for (bad, complaint) in [
        ("orign = 1".into(), "line 1, key `orign`"),
        (format!("origin = '{}'\npanel.template = 'gone'", old.url()), "cannot read gone"),
    ] {
        proxy.folder.write("proxy.toml", bad);
        proxy.process.signal(Signal::HUP);
        proxy.process.wait_for(complaint);
        assert!(proxy.visit(1, "/a", &[]).text().contains("<h2>New</h2>"));
    }
}

#[test]
fn sigterm_finishes_open_requests_and_logs_them() {
    let (origin, proxy) = echo("");
    let (resume, mut slow, mut idle) =
        (slow_page(&origin), proxy.open("GET", "/slow", &[]), proxy.open("GET", "/", &[]));
    let head = slow.read_head().unwrap();
    idle.read_response();
    proxy.process.signal(Signal::TERM);
    assert!(idle.is_closed());
    wait_until("new connections are refused", || TcpStream::connect(proxy.address).is_err());
    resume.send(()).unwrap();
    assert_eq!(slow.read_body(head).text(), "halfrest");
    assert!(proxy.stop().read("awars-data/access.log").contains("\"GET /slow HTTP/1.1\" 200 8"));
}

#[test]
fn the_drain_deadline_covers_tunnels() {
    let (origin, proxy) = echo("limits.drain = '200ms'");
    origin.script("/socket", |_, connection| {
        !connection.send("HTTP/1.1 101 OK\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n").is_closed()
    });
    let mut socket = proxy.open("GET", "/socket", &["Connection: upgrade", "Upgrade: websocket"]);
    assert_eq!(socket.read_head().unwrap().status(), 101);
    proxy.process.signal(Signal::TERM);
    proxy.process.wait_for("closing the connections still open after 200ms");
    assert!(socket.is_closed());
}

#[test]
fn a_body_on_which_nothing_moves_is_given_up() {
    let (origin, proxy) = echo("limits.idle = '300ms'");
    let _never = slow_page(&origin);
    assert!(!proxy.get("/slow", &[]).complete);
    proxy.process.wait_for("failed: the body stalled for 300ms");
    assert_eq!(proxy.open("POST", "/", &["Content-Length: 9"]).send("half").read_response().status(), 408);
}

#[test]
fn the_wait_for_a_response_starts_when_the_upload_ends() {
    let (origin, proxy) = echo("limits.first_byte = '500ms'");
    origin.script("/silent", |_, connection| !connection.is_closed());
    let mut upload = proxy.open("POST", "/", &["Content-Length: 8"]);
    upload.send("half");
    // Each of these takes the whole limit.
    (0..2).for_each(|_| assert_eq!(proxy.get("/silent", &[]).status(), 504));
    assert_eq!(upload.send("rest").read_response().text(), "halfrest");
}

#[test]
fn connections_past_the_limit_are_refused_until_there_is_room() {
    let (_origin, proxy) = echo("limits.connections = 2");
    let mut held = [(); 2].map(|()| proxy.open("GET", "/", &[]));
    held.iter_mut().for_each(|connection| assert_eq!(connection.read_response().status(), 200));
    assert_eq!(proxy.get("/", &[]).status(), 503);
    proxy.process.wait_for("limits.connections is 2");
    drop(held);
    wait_until("there is room again", || proxy.get("/", &[]).status() == 200);
}

#[test]
fn running_out_of_file_descriptors_does_not_stop_the_process() {
    let (origin, folder) = (Origin::with_pages(&[]), Folder::new());
    let mut limited = Command::new("sh");
    limited.args([
        "-c",
        "ulimit -n 64 && exec \"$@\"",
        "sh",
        env!("CARGO_BIN_EXE_awars"),
        "serve",
        "--threads",
        "1",
    ]);
    limited.args(["--listen", "127.0.0.1:0", "--origin", &origin.url()]).current_dir(folder.path(""));
    let proxy = Proxy::start(folder, &mut limited);
    let held: Vec<_> = (0..80).map(|_| Connection::to(proxy.address)).collect();
    proxy.process.wait_for("Too many open files");
    drop(held);
    wait_until("pages are served again", || proxy.get("/", &[]).status() == 200);
}

#[test]
fn the_proxy_protocol_names_the_visitor_if_the_peer_is_trusted() {
    let (origin, proxy) = echo("proxy_protocol = true");
    let request = wire::head("GET", "/", "a", &["X-Forwarded-For: 10.9.9.9"]);
    let version_2 =
        [&b"\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0c"[..], &[192, 0, 2, 8, 10, 0, 0, 1, 0, 1, 0, 80]].concat();
    for (header, address) in
        [(b"PROXY TCP6 2001:db8::7 ::1 1 80\r\n".to_vec(), "2001:db8::7"), (version_2, "192.0.2.8")]
    {
        for split in [1, 7, 14, header.len() - 1] {
            let mut connection = Connection::to(proxy.address);
            assert_eq!(
                connection
                    .send(&header[..split])
                    .send([&header[split..], request.as_bytes()].concat())
                    .read_response()
                    .status(),
                200
            );
            assert_eq!(origin.last().header("x-forwarded-for"), Some(address));
        }
    }
    assert!(Connection::to(proxy.address).send(&request).is_closed());
    let (_origin, distrusting) = echo("proxy_protocol = true\ntrusted_proxies = ['10.0.0.0/8']");
    assert!(
        Connection::to(distrusting.address)
            .send("PROXY TCP4 192.0.2.8 10.0.0.1 1 80\r\n")
            .send(&request)
            .is_closed()
    );
    distrusting.process.wait_for("must be in trusted_proxies");
}

#[test]
fn a_server_that_is_down_is_passed_over_until_it_is_back() {
    let (first, second) = (Origin::with_pages(&[]), free_address());
    first.answer("/echo", |request| Reply::file("text/plain", request.body.clone()));
    let proxy = Folder::new().serve(&format!("--origin http://{second} --origin {}", first.url()));
    for _ in 0..6 {
        assert_eq!(
            proxy.open("POST", "/echo", &["Content-Length: 4"]).send("once").read_response().text(),
            "once"
        );
    }
    assert_eq!(first.requests().iter().filter(|(_, request)| request.method() == "POST").count(), 6);
    proxy.process.wait_for(&format!("the origin http://{second} failed: cannot connect"));
    Origin::listening(TcpListener::bind(second).unwrap(), Connection::new).set("/", Reply::status(202));
    wait_until("the second server is used again", || proxy.get("/", &[]).status() == 202);
}

#[test]
fn an_origin_may_be_on_a_unix_socket() {
    let (origin, folder) = (Origin::with_pages(&["/a", "/b"]), Folder::trained("", &["/a /b"]));
    let (listener, server) = (UnixListener::bind(folder.path("app.sock")).unwrap(), origin.clone());
    std::thread::spawn(move || {
        listener.incoming().flatten().for_each(|stream| server.converse(0, Connection::new(stream)))
    });
    assert_eq!(
        folder.serve("--origin unix:app.sock").ready().visit(1, "/a", &["Host: site.test"]).links(),
        ["/b"]
    );
    assert_eq!(origin.last().header("host"), Some("site.test"));
}

#[test]
fn the_admin_listener_is_apart_from_the_site() {
    let (origin, proxy) = echo("");
    assert_eq!(wire::get(proxy.admin(), "/healthz", &[]).status(), 200);
    assert_eq!(wire::get(proxy.admin(), "/metrics", &["Host: rebound.example"]).status(), 403);
    assert_eq!((proxy.get("/metrics", &[]).text(), origin.last().target()), (String::new(), "/metrics"));
}
