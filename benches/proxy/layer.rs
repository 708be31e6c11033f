//! An axum application that serves the pages from memory, with and without the layer.

use std::net::SocketAddr;

use axum::extract::ConnectInfo;
use axum::response::Html;

use crate::load::{ROUNDS, load, median, pinned};
use crate::support::Proxy;
use crate::support::process::{Process, free_address, wait_for_port};
use crate::workload::REPEATED;

/// The argument that makes the benchmark's own program be the application.
pub const COMMAND: &str = "application";

pub fn compare(awars: &Proxy, _: SocketAddr) {
    let folder = &awars.folder;
    std::fs::create_dir(folder.path("layer")).unwrap();
    for file in ["model.awars", "catalog.awars"] {
        std::fs::copy(folder.path("awars-data").join(file), folder.path("layer").join(file)).unwrap();
    }
    let applications = ["bare", "layered"].map(|kind| {
        let (address, mut command) =
            (free_address(), pinned(0, std::env::current_exe().unwrap().to_str().unwrap()));
        let process =
            Process::start(command.args([COMMAND, &address.to_string(), kind]).current_dir(folder.path("")));
        wait_for_port(address);
        (process, address)
    });
    assert!(crate::support::wire::get(applications[1].1, "/python/40.html", &[]).panel().is_some());
    let round = || {
        applications
            .each_ref()
            .map(|(process, address)| load(folder, &REPEATED, process, *address, 3).microseconds)
    };
    let rounds: Vec<[f64; 2]> = (0..ROUNDS).map(|_| round()).collect();
    let [bare, layered] = [0, 1].map(|side| median(rounds.iter().map(|round| round[side])));
    println!("an uncompressed page from axum: {bare:.1} µs, with the layer {layered:.1} µs");
}

#[tokio::main(flavor = "current_thread")]
pub async fn serve(address: &str, has_layer: bool) {
    let mut app = axum::Router::new();
    for target in std::fs::read_to_string("both").unwrap().lines().chain(["/sitemap.xml"]) {
        let page = bytes::Bytes::from(std::fs::read(format!("www{target}")).unwrap());
        app = app.route(target, axum::routing::get(|| async { Html(page) }));
    }
    if has_layer {
        let config =
            "data_dir = 'layer'\npublic_url = 'http://site.test'\nmining.automatic = false".parse().unwrap();
        let layer = awars::Layer::start(config, app.clone(), |extensions| {
            Some(extensions.get::<ConnectInfo<SocketAddr>>()?.ip())
        });
        app = app.layer(layer.unwrap());
    }
    let listener = tokio::net::TcpListener::bind(address).await.unwrap();
    axum::serve(listener, app.into_make_service_with_connect_info::<SocketAddr>()).await.unwrap();
}
