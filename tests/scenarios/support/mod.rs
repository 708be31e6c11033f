pub mod browser;
pub mod front;
pub mod origin;
pub mod process;
pub mod proxy;
pub mod real_site;
pub mod redis;
pub mod tls;
pub mod wire;

use std::path::PathBuf;
use std::time::{Duration, Instant};

pub use origin::{Origin, Reply, document};
pub use proxy::{Folder, Proxy};
pub use wire::{Connection, Message};

/// Far longer than anything takes. It only keeps a failing test from hanging.
pub const PATIENCE: Duration = Duration::from_secs(90);

#[track_caller]
pub fn wait_until(what: &str, mut has_happened: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !has_happened() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A file among the reference data and tools, which are kept outside the repository.
pub fn shared(path: &str) -> String {
    let folder = PathBuf::from(std::env::var_os("AWARS_SHARED").expect("AWARS_SHARED is not set"));
    folder.join(path).canonicalize().unwrap().display().to_string()
}
