//! HTTP/2 from visitors and to origins.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;

use bytes::Bytes;
use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::client::conn::http2::{Builder, SendRequest};
use hyper_util::rt::{TokioExecutor, TokioIo};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::{TlsAcceptor, TlsConnector};

use crate::forwarding::raw;
use crate::support::tls::{Authority, client};
use crate::support::{Folder, Origin, Proxy, Reply};
use crate::tls::with_certificates;

type Sender = SendRequest<Full<Bytes>>;

async fn handshake(stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) -> Sender {
    let (sender, connection) =
        Builder::new(TokioExecutor::new()).handshake(TokioIo::new(stream)).await.unwrap();
    tokio::spawn(connection);
    sender
}

fn request(method: &str, url: &str, fields: &[(&str, &str)], body: &'static str) -> Request<Full<Bytes>> {
    let head = fields
        .iter()
        .fold(Request::builder().method(method).uri(url), |head, &(name, value)| head.header(name, value));
    head.body(body.into()).unwrap()
}

#[tokio::test]
async fn over_tls_the_origin_gets_one_host_and_one_cookie_line() {
    let (authority, origin) = (Authority::new(), Origin::empty());
    origin.answer("/form", |request| {
        Reply::file("text/plain", request.body.clone()).with("Connection: keep-alive")
    });
    let (_proxy, address) = with_certificates(&authority, &origin, &["a.test"], "session.cookie = true");
    let mut config = client(&authority.pem());
    config.alpn_protocols = vec![b"h2".to_vec()];
    let stream = TlsConnector::from(Arc::new(config))
        .connect("a.test".try_into().unwrap(), TcpStream::connect(address).await.unwrap());
    let mut sender = handshake(stream.await.unwrap()).await;

    let large = format!("large={}", "a".repeat(60_000));
    let cookies = [("cookie", "one=1"), ("cookie", "awars_visit=7"), ("cookie", &large)];
    let response =
        sender.send_request(request("POST", "https://a.test:8/form", &cookies, "body")).await.unwrap();
    assert_eq!(response.collect().await.unwrap().to_bytes(), "body");
    let seen = origin.last();
    assert!(seen.head.starts_with("POST /form HTTP/1.1\r\n"));
    assert_eq!(
        (seen.headers("host"), seen.headers("cookie")),
        (vec!["a.test:8"], vec![&*format!("one=1; {large}")])
    );
    let conflict =
        sender.send_request(request("GET", "https://a.test/", &[("host", "b.test")], "")).await.unwrap();
    assert_eq!(conflict.status(), 400);
}

#[tokio::test]
async fn a_page_gets_its_panel_and_a_cut_one_resets_only_its_stream() {
    let (origin, proxy) = Proxy::with_panel("");
    let mut sender = handshake(TcpStream::connect(proxy.address).await.unwrap()).await;
    raw(
        &origin,
        "/case",
        "HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 900\r\n\r\n<html><body>",
    );
    let mut fetch = async |target| {
        sender.send_request(request("GET", &proxy.url(target), &[], "")).await?.collect().await
    };
    assert!(fetch("/case").await.is_err());
    assert!(String::from_utf8_lossy(&fetch("/a").await.unwrap().to_bytes()).contains("<a href=\"/b\">"));
    drop(sender);
    let log = tokio::task::spawn_blocking(|| proxy.stop().read("awars-data/access.log")).await.unwrap();
    assert!(log.lines().count() == 1 && log.contains("\"GET /a HTTP/2.0\" 200"), "{log}");
}

/// Speaks only HTTP/2. It answers with the address asked for, and the request's body as a trailer.
fn http2_origin(tls: Option<TlsAcceptor>) -> SocketAddr {
    async fn serve(stream: impl AsyncRead + AsyncWrite + Send + Unpin + 'static) {
        let service = hyper::service::service_fn(|request: Request<Incoming>| async {
            let (head, body) = request.into_parts();
            let echo = body.collect().await.unwrap().to_bytes().as_ref().try_into().unwrap();
            let trailers = http::HeaderMap::from_iter([(http::HeaderName::from_static("x-echo"), echo)]);
            let body = Full::<Bytes>::from(head.uri.to_string()).with_trailers(async { Some(Ok(trailers)) });
            Ok::<_, Infallible>(Response::builder().header("trailer", "x-echo").body(body).unwrap())
        });
        let _ = hyper::server::conn::http2::Builder::new(TokioExecutor::new())
            .serve_connection(TokioIo::new(stream), service)
            .await;
    }
    let (tell, address) = std::sync::mpsc::channel();
    let accept = async move {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        tell.send(listener.local_addr().unwrap()).unwrap();
        while let Ok((stream, _)) = listener.accept().await {
            match &tls {
                Some(tls) => tokio::spawn(serve(tls.accept(stream).await.unwrap())),
                None => tokio::spawn(serve(stream)),
            };
        }
    };
    std::thread::spawn(|| {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(accept)
    });
    address.recv().unwrap()
}

#[test]
fn an_origin_may_speak_http2_with_or_without_tls() {
    let authority = Authority::new();
    let mut config = authority.server("localhost");
    config.alpn_protocols = vec![b"h2".to_vec()];
    for (scheme, seen_as, tls) in [("h2c", "http", None), ("https", "https", Some(Arc::new(config).into()))] {
        let folder = Folder::new();
        folder.write("root.pem", authority.pem());
        folder.write("proxy.toml", "origin_ca = 'root.pem'");
        let proxy = folder.serve(&format!("--origin {scheme}://localhost:{}", http2_origin(tls).port()));
        for _ in 0..3 {
            let mut connection = proxy.open(
                "POST",
                "/a?b",
                &["Host: site.test", "TE: trailers", "Transfer-Encoding: chunked"],
            );
            let response = connection.send_chunk("sent").send("0\r\n\r\n").read_response();
            assert_eq!(
                (response.text(), response.trailers.to_lowercase()),
                (format!("{seen_as}://site.test/a?b"), "x-echo: sent\r\n".into())
            );
        }
    }
}

#[test]
#[ignore = "needs nginx"]
fn a_post_survives_the_origin_retiring_its_connection() {
    use crate::support::process::{Process, free_address, wait_for_port};
    let (application, folder, address) = (Origin::empty(), Folder::new(), free_address());
    application.answer("/form", |request| Reply::file("text/plain", request.body.clone()));
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|kind| format!("{kind}_temp_path temporary;"))
        .concat();
    let server = format!(
        "listen {address} http2; keepalive_requests 20; location / {{ proxy_pass {}; }}",
        application.url()
    );
    folder.write("nginx.conf", format!("daemon off; master_process off; pid pid; events {{}} http {{ access_log off; {temporary} server {{ {server} }} }}"));
    let _nginx = Process::start(
        std::process::Command::new("nginx")
            .args(["-e", "stderr", "-c", "nginx.conf", "-p"])
            .arg(folder.path("")),
    );
    wait_for_port(address);
    let proxy = folder.serve(&format!("--origin h2c://{address} --threads 1"));
    for _ in 0..40 {
        let mut posts = [(); 6].map(|()| proxy.open("POST", "/form", &["Content-Length: 4"]));
        for post in &mut posts {
            post.send("body");
        }
        posts.iter_mut().for_each(|post| assert_eq!(post.read_response().text(), "body"));
    }
    assert_eq!(application.requests().iter().filter(|(_, request)| request.method() == "POST").count(), 240);
}
