//! Keeps a fault that hits every request from flooding the owner's log.

use std::sync::Mutex;

use crate::base::clock::Seconds;
use crate::base::sync::lock;

const LINES_PER_SECOND: u32 = 10;

pub struct Throttle(Mutex<(Seconds, u32)>);

impl Throttle {
    pub const fn new() -> Self {
        Self(Mutex::new((0, 0)))
    }

    pub fn allows(&self, now: Seconds) -> bool {
        let (second, lines) = &mut *lock(&self.0);
        *lines = if *second == now { lines.saturating_add(1) } else { 1 };
        *second = now;
        *lines <= LINES_PER_SECOND
    }
}
