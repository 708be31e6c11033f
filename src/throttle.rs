//! Keeps a fault that hits every request from flooding the owner's log.

use std::sync::Mutex;

use crate::sync::lock;
use crate::visitor::Seconds;

const LINES_PER_SECOND: u32 = 10;

#[derive(Default)]
pub struct Throttle(Mutex<(Seconds, u32)>);

impl Throttle {
    pub fn allows(&self, now: Seconds) -> bool {
        let (second, lines) = &mut *lock(&self.0);
        *lines = if *second == now { lines.saturating_add(1) } else { 1 };
        *second = now;
        *lines <= LINES_PER_SECOND
    }
}
