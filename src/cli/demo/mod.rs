//! `awars demo`: a sample site and generated traffic, through the real miner and the real proxy.

mod site;
mod traffic;

use std::io::Write;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use http::Request;
use http_body_util::Full;
use hyper::body::Incoming;

use super::input::{stored_facts, whole_run};
use crate::admin::ProxyHandle;
use crate::config::{ConfigFile, SiteConfig};
use crate::history::{Cleaner, Reader};
use crate::model::Model;
use crate::proxy::{Listeners, Peer};
use crate::serve::process;
use site::SampleSite;

const VISITS: usize = 3000;

pub fn run(mut config: ConfigFile) -> Result<()> {
    let site = SampleSite::new()?;
    let model = mine(&config.top_site(), &traffic::generate(&site, VISITS))?;
    println!(
        "This demo's traffic is generated: {VISITS} made-up visits to a sample site, which gave {} rules.",
        model.rule_count()
    );

    let listeners = Listeners::internal()?;
    let origin = listeners.bind(([127, 0, 0, 1], 0).into())?;
    config.origin = vec![format!("http://{}", origin.address).parse().map_err(anyhow::Error::msg)?];
    config.public_url = None;
    listeners.serve(origin, None, move |request: Request<Incoming>, _: &Arc<Peer>| {
        std::future::ready(Ok(site.answer(request.uri().path()).map(Full::new)))
    });
    process::run(|| Ok(config.clone()), invite_once_ready)
}

/// Imports a log and mines it, as `awars mine` would.
fn mine(config: &SiteConfig, log: &[u8]) -> Result<Model> {
    let site = stored_facts(config);
    let run = whole_run(config, &site, config.mining.recipe())?;
    let mut file = tempfile::NamedTempFile::new_in(config.data_dir.path())?;
    file.write_all(log)?;
    let mut reader = Reader { cleaner: Cleaner { key: run.key, ..Cleaner::default() }, ..Reader::default() };
    let mut history = run.history();
    reader.read_all(&[file.path().into()], |file| history.import(file))?;
    run.gather(history, &mut reader.tally)?.mine(&|_| {})?.store(&config.data_dir.model())
}

fn invite_once_ready(address: SocketAddr, proxy: Arc<ProxyHandle>) {
    std::thread::spawn(move || {
        while !proxy
            .sites
            .load()
            .iter()
            .all(|site| site.published.recommender().catalog.progress.is_complete())
        {
            std::thread::sleep(Duration::from_millis(50));
        }
        println!(
            "\nOpen http://{address}/ and follow a few links. The panel follows each page's text. Ctrl-C stops the demo."
        );
    });
}
