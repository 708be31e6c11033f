//! An axum application with a "Recommended pages" panel, and no proxy before it.
//!
//! `cargo run --example axum [-- ADDRESS]`. It keeps its data in `awars-data`. It needs none of
//! awars' default features.

use std::net::SocketAddr;

use axum::Router;
use axum::extract::{ConnectInfo, Path};
use axum::response::Html;
use axum::routing::get;

const TEAS: [&str; 4] = ["Green", "White", "Oolong", "Black"];

fn page(title: &str, body: &str) -> Html<String> {
    Html(format!(
        "<!doctype html><html lang=en><title>{title}</title><body><h1>{title}</h1>{body}</body></html>"
    ))
}

async fn home() -> Html<String> {
    let links = TEAS.iter().enumerate().map(|(number, tea)| format!("<p><a href=/teas/{number}>{tea}</a>"));
    page("Teas", &links.collect::<String>())
}

async fn tea(Path(number): Path<usize>) -> Result<Html<String>, axum::http::StatusCode> {
    let tea = TEAS.get(number).ok_or(axum::http::StatusCode::NOT_FOUND)?;
    Ok(page(&format!("{tea} tea"), "<p>Warm the pot first."))
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let app = Router::new().route("/", get(home)).route("/teas/{number}", get(tea));

    let awars = awars::Layer::start("catalog.crawl = true".parse()?, app.clone(), |extensions| {
        extensions.get::<ConnectInfo<SocketAddr>>().map(|peer| peer.ip())
    })?;
    let app = app.layer(awars).into_make_service_with_connect_info::<SocketAddr>();

    let listener =
        tokio::net::TcpListener::bind(std::env::args().nth(1).unwrap_or("127.0.0.1:3000".into())).await?;
    println!("listening on http://{}/", listener.local_addr()?);
    let stopped = async { drop(tokio::signal::ctrl_c().await) };
    Ok(axum::serve(listener, app).with_graceful_shutdown(stopped).await?)
}
