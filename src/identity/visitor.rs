//! Visitor identity, robots and the session timeout. Used online and offline alike.

use std::cell::RefCell;
use std::hash::{BuildHasher, Hasher};
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};
use siphasher::sip::SipHasher13;

use crate::base::clock::Seconds;
use crate::base::data_dir::DataDir;
use crate::base::store::{self, Stored};

pub const SESSION_TIMEOUT: Seconds = 30 * 60;

/// A clock that has gone far back ends a visit too.
pub fn continues_visit(last_seen: Seconds, now: Seconds) -> bool {
    now.abs_diff(last_seen) <= SESSION_TIMEOUT
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct VisitorId(#[serde(with = "postcard::fixint::le")] pub u64);

impl VisitorId {
    /// The id under which one of the visitor's trails is logged. Mining groups views by it, and so
    /// finds the trails.
    pub fn on_trail(self, tag: u16) -> Self {
        Self(self.0 ^ u64::from(tag) << 48)
    }

    /// A short form that is the same on all of the visitor's trails.
    pub fn person(self) -> u32 {
        self.0 as u32
    }
}

/// The secret behind visitor ids, so that a log does not give away user agents.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct VisitorKey([u8; 16]);

impl Stored for VisitorKey {
    const KIND: &str = "key";
    const READERS: &[store::Reader<Self>] = &[store::read_as::<Self, _>];
}

impl VisitorKey {
    pub fn random() -> std::io::Result<Self> {
        let mut key = [0; 16];
        getrandom::fill(&mut key)?;
        Ok(Self(key))
    }

    /// Returns the key in a data directory. The directory and the key are made if need be.
    pub fn of(data_dir: &DataDir) -> anyhow::Result<Self> {
        Self::random()?.store_if_absent(data_dir)
    }

    /// Returns the key in a data directory, which is this one if it had none.
    pub fn store_if_absent(self, data_dir: &DataDir) -> anyhow::Result<Self> {
        data_dir.create()?;
        loop {
            match store::load(&data_dir.key())? {
                Some(key) => return Ok(key),
                None => store::Draft::new(&data_dir.key(), &self)?.publish_if_absent()?,
            }
        }
    }

    pub fn identify(&self, address: &[u8], agent: &[u8]) -> VisitorId {
        let mut hasher = SipHasher13::new_with_key(&self.0);
        hasher.write(address);
        hasher.write(b"\n");
        hasher.write(agent);
        VisitorId(hasher.finish())
    }
}

/// Whether a user agent names a crawler, monitor or HTTP library.
pub fn is_robot(agent: &[u8]) -> bool {
    const REMEMBERED_AGENTS: usize = 8192;
    static BOTS: LazyLock<isbot::Bots> = LazyLock::new(|| {
        let mut bots = isbot::Bots::default();
        bots.append(&["spider", "scrap", "^wget", "^kube-probe", "healthcheck", "^awars/"]);
        bots
    });
    thread_local! {
        // Few agents make most requests, and matching one costs far more than hashing it.
        static VERDICTS: RefCell<foldhash::HashMap<u64, bool>> = RefCell::default();
    }
    VERDICTS.with_borrow_mut(|verdicts| {
        if verdicts.len() >= REMEMBERED_AGENTS {
            verdicts.clear();
        }
        let digest = verdicts.hasher().hash_one(agent);
        *verdicts.entry(digest).or_insert_with(|| {
            // Cubot makes phones.
            BOTS.is_bot(&String::from_utf8_lossy(agent).to_lowercase().replace("cubot", "phone"))
        })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn robots_are_told_from_people() {
        assert!(is_robot(b"Mozilla/5.0 (compatible; Googlebot/2.1)"));
        assert!(is_robot(b"curl/8.5.0"));
        assert!(!is_robot(b"Mozilla/5.0 (X11; Linux x86_64; rv:130.0) Gecko/20100101 Firefox/130.0"));
        assert!(!is_robot(b"Mozilla/5.0 (Linux; Android 10; CUBOT) Chrome/120.0 Mobile"));
    }

    #[test]
    fn a_released_key_gives_the_same_visitors() {
        let key: VisitorKey = store::fixtures::upgrade("version-1/visitor.key");
        let agent = b"Mozilla/5.0 (X11; Linux x86_64) Gecko/20100101 Firefox/1.0";
        let log = std::fs::read_to_string(store::fixtures::path("version-1/access.log")).unwrap();
        assert!(log.starts_with(&format!("127.0.0.1 v1.{:016x} ", key.identify(b"127.0.0.1", agent).0)));
    }
}
