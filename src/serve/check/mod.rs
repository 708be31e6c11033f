//! Tries a configuration as the proxy would, and names what would go wrong.

mod origin;
mod panel;
mod problem;

use std::io::ErrorKind;
use std::net::TcpListener;

use super::SitePlan;
use crate::augment::Switch;
use crate::base::clock::now;
use crate::base::data_dir::DataDir;
use crate::base::store;
use crate::catalog::{Catalog, Holdup};
use crate::config::{ConfigFile, SiteConfig};
use crate::fleet::RedisConnection;
use crate::history::damaged_files;
use crate::model::Model;
pub use panel::places;
pub use problem::Problem;

/// Finds the addresses that cannot be listened on. While `serve` is running it has them itself.
pub fn addresses(file: &ConfigFile, plans: &[SitePlan]) -> Vec<Problem> {
    if plans.iter().any(|plan| plan.config.data_dir.lock().is_err()) {
        return Vec::new();
    }
    let secure = file.tls.is_on().then_some(file.tls.listen.0);
    let wanted = [Some(file.listen_address()), file.admin.map(|admin| admin.0), secure];
    // All are held at once, so that one address named twice is found too.
    let mut held = Vec::new();
    let mut problems = Vec::new();
    for address in wanted.into_iter().flatten() {
        match TcpListener::bind(address) {
            Ok(listener) => held.push(listener),
            // The service may well have rights that this user lacks.
            Err(cause) if cause.kind() == ErrorKind::PermissionDenied => {}
            Err(cause) => problems.push(Problem::AddressTaken { address, cause }),
        }
    }
    problems
}

/// Finds the problems of one site, and writes nothing.
pub async fn site(plan: &SitePlan) -> Vec<Problem> {
    let data_dir = &plan.config.data_dir;
    let mut problems: Vec<Problem> =
        [unwritable(data_dir), damaged_model(data_dir), switched_off(data_dir), redis(&plan.config)]
            .into_iter()
            .flatten()
            .collect();
    problems.extend(damaged_files(data_dir).unwrap_or_default().into_iter().map(Problem::DamagedHistory));
    problems.extend(holdups(&plan.config).into_iter().map(Problem::Holdup));
    problems.extend(plan.settings.renderer.mistyped_name().map(Problem::Template));
    for server in plan.origin.each_alone() {
        problems.extend(origin::problems(plan, server).await);
    }
    problems
}

/// Tries the data directory or, if there is none yet, the folder that it would be made in.
fn unwritable(data_dir: &DataDir) -> Option<Problem> {
    let nearest = data_dir.path().ancestors().find(|path| path.exists()).unwrap_or(".".as_ref());
    let cause = tempfile::tempfile_in(nearest).err()?;
    Some(Problem::Unwritable { path: data_dir.path().into(), cause })
}

fn damaged_model(data_dir: &DataDir) -> Option<Problem> {
    let fault = store::load::<Model>(&data_dir.model()).err()?;
    data_dir.path().is_dir().then_some(Problem::Model(fault))
}

/// What held links back when `serve` last ran, unless the configuration has since mended it.
fn holdups(config: &SiteConfig) -> Vec<Holdup> {
    let Ok(Some(mut survey)) = store::load(&config.data_dir.catalog()) else { return Vec::new() };
    let catalog = Catalog::from_survey(&mut survey, &config.catalog_policy(), now());
    let has_new_address = config.public_url.is_some() && config.public_url != catalog.site;
    if has_new_address { Vec::new() } else { catalog.holdups(config.public_url.is_some(), now()) }
}

fn switched_off(data_dir: &DataDir) -> Option<Problem> {
    let switch: Switch = store::load(&data_dir.switch()).ok()??;
    switch.is_off().then_some(Problem::SwitchedOff)
}

fn redis(config: &SiteConfig) -> Option<Problem> {
    let space = config.fleet()?;
    // This changes nothing, but needs the right to write and a server of version 6.2.
    let write = |mut connection: RedisConnection| {
        connection.command("ZADD", "switch").arg(("XX", "GT", 0, "panel")).exec(&mut connection.redis)
    };
    let cause = space.connect().and_then(write).err()?;
    Some(Problem::Redis { server: space.server, cause })
}
