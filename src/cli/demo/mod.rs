//! `awars demo`: a sample site and generated traffic, through the real miner and the real proxy.

mod site;
mod traffic;

use std::io::Write;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use http::Request;
use http_body_util::Full;
use hyper::body::Incoming;

use crate::base::clock::now;
use crate::base::store;
use crate::config::Config;
use crate::history::{Cleaner, History, Reader};
use crate::identity::visitor::VisitorKey;
use crate::mining;
use crate::proxy::{Listeners, Peer};
use site::Site;

const VISITS: usize = 3000;

pub fn run(mut config: Config) -> Result<()> {
    let (site, data_dir) = (Arc::new(Site::new()?), config.data_dir());
    let key = VisitorKey::of(&data_dir)?;
    let mut log = tempfile::NamedTempFile::new_in(data_dir.path())?;
    log.write_all(&traffic::generate(&site, VISITS))?;
    let mut history = History::new(&data_dir, &|_| None);
    let mut reader = Reader { cleaner: Cleaner { key, ..Cleaner::default() }, ..Reader::default() };
    reader.read_all(&[log.path().into()])?.into_iter().try_for_each(|file| history.import(file))?;
    log.close()?;
    let (traffic, staged) = history.complete(key, now(), usize::MAX, &mut reader.tally)?;
    let model = mining::mine(&traffic.into_visits(None, &mut reader.tally), config.mining.recipe(), &|_| {})?;
    staged.keep()?;
    store::save(&data_dir.model(), &model)?;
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

    crate::serve::run(
        || Ok(config.clone()),
        |address, overseen| {
            std::thread::spawn(move || {
                while overseen
                    .sites
                    .load()
                    .iter()
                    .any(|site| !site.state.recommender().catalog.progress.is_complete())
                {
                    std::thread::sleep(Duration::from_millis(50));
                }
                println!(
                    "\nOpen http://{address}/ and follow a few links. The panel is at the foot of each page. Ctrl-C stops the demo."
                );
            });
        },
    )
}
