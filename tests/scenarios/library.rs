//! The crate's public API.

use std::net::SocketAddr;

use axum::Router;
use axum::extract::ConnectInfo;
use axum::http::{Extensions, StatusCode};
use axum::response::Html;
use axum::routing::get;

use crate::support::origin::links_to;
use crate::support::{Folder, document, wait_until, wire};

#[test]
fn a_layer_lists_no_page_that_the_application_shows_only_to_loopback() {
    let folder = Folder::trained("", &["/a /b /local"]);
    let page = |title: &'static str| {
        get(move || async move { Html(document(title, &links_to(&["/a", "/b", "/local"]))) })
    };
    let local = |extensions: Extensions| async move {
        let peer = extensions.get::<ConnectInfo<SocketAddr>>().filter(|peer| peer.ip().is_loopback());
        peer.map(|_| Html(document("Secret", ""))).ok_or(StatusCode::FORBIDDEN)
    };
    let app = Router::new()
        .route("/", page("Home"))
        .route("/a", page("A"))
        .route("/b", page("B"))
        .route("/local", get(local));
    let (runtime, admin) = (tokio::runtime::Runtime::new().unwrap(), crate::support::process::free_address());
    let config =
        format!("data_dir = {:?}\nadmin = '{admin}'\nmining.automatic = false", folder.path("awars-data"));
    let start = || {
        awars::Layer::start(config.parse().unwrap(), app.clone(), |extensions| {
            Some(extensions.get::<ConnectInfo<SocketAddr>>()?.ip())
        })
    };
    assert!(start().is_err_and(|fault| fault.to_string().contains("needs a Tokio runtime")));

    let entered = runtime.enter();
    let service = app.clone().layer(start().unwrap()).into_make_service_with_connect_info::<SocketAddr>();
    let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
    let address = listener.local_addr().unwrap();
    runtime.spawn(axum::serve(listener, service).into_future());
    wait_until("the catalog has looked", || {
        wire::get(admin, "/api/page?page=/local", &[]).text().contains("answers 403")
    });
    wait_until("there is a panel", || wire::get(address, "/a", &[]).links() == ["/b"]);
    assert_eq!(wire::get(address, "/local", &[]).text(), document("Secret", ""));
    drop(entered);
    drop(runtime);
    assert!(folder.read("awars-data/access.log").contains("\"GET /local HTTP/1.1\" 200"));
}

#[test]
fn a_model_can_be_mined_loaded_and_asked() {
    let model = awars::Model::from_visits([["/a", "/b"], ["/a", "/b"], ["/a", "/c"]]).unwrap();
    assert_eq!(
        Vec::from_iter(model.recommend(["/a?utm_source=x"], 5).iter().map(|found| found.page)),
        ["/b", "/c"]
    );
    assert!(model.recommend(["/a"], 0).is_empty());
    let folder = Folder::trained("", &["/x /y"]);
    assert_eq!(awars::Model::load(folder.path("awars-data")).unwrap().recommend(["/x"], 1)[0].page, "/y");
    let complaint = |result: Result<awars::Model, awars::Error>| result.err().unwrap().to_string();
    assert!(complaint(awars::Model::load(folder.path(""))).contains("there is no model"));
    assert!(complaint(awars::Model::from_logs([folder.path("visits")])).contains("no line that can be read"));
    assert!(
        "orgin = 1".parse::<awars::Config>().unwrap_err().to_string().contains("The nearest is `origin`")
    );
}
