//! NTLM and Negotiate sign in a connection rather than a request (RFC 4559, section 6).

use std::net::IpAddr;
use std::sync::{Arc, Mutex};

use super::connection::Pool;
use super::origin::OriginServer;
use crate::base::sync::lock;

const MAX_SIGNED_IN: usize = 16;

/// The origin connections of one visitor's connection that have signed in, and so are theirs alone.
#[derive(Default)]
pub struct SignedIn(Mutex<Vec<PrivatePool>>);

/// To one server, for one visitor.
type PrivatePool = (Arc<OriginServer>, IpAddr, Arc<Pool>);

/// Who a request is from.
#[derive(Clone, Copy)]
pub struct Sender<'a> {
    pub signed_in: &'a SignedIn,
    /// A balancer sends many visitors' requests on one connection.
    pub address: IpAddr,
    pub signs_in: bool,
}

impl Sender<'_> {
    /// The place among `servers` of the one that this visitor is signed in to, and the pool.
    pub fn private_pool(self, servers: &[Arc<OriginServer>], next: usize) -> Option<(usize, Arc<Pool>)> {
        let mut pools = lock(&self.signed_in.0);
        let mut own = pools.iter().filter(|(_, address, _)| *address == self.address);
        let known = own.find_map(|(server, _, pool)| {
            Some((servers.iter().position(|ours| Arc::ptr_eq(ours, server))?, pool.clone()))
        });
        known.or_else(|| {
            let (place, pool) = self.signs_in.then(|| (next % servers.len(), Arc::<Pool>::default()))?;
            pools.truncate(MAX_SIGNED_IN);
            pools.insert(0, (servers[place].clone(), self.address, pool.clone()));
            Some((place, pool))
        })
    }
}
