//! When something is next to be fetched.

use serde::Serialize;

use crate::base::clock::{DAY, Seconds};

/// Nothing is ever put off for longer.
pub(super) const RECHECK_INTERVAL: Seconds = DAY;

/// It is stored as a time alone, with 0 for [`Self::Untried`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(into = "Seconds")]
pub(super) enum Due {
    /// It has not been tried under the site's current address.
    #[default]
    Untried,
    At(Seconds),
    /// From this time it goes before all others, since a visitor or the owner has raised a doubt.
    Urgent(Seconds),
}

impl Due {
    pub fn time(self) -> Seconds {
        match self {
            Self::Untried => 0,
            Self::At(time) | Self::Urgent(time) => time,
        }
    }

    pub fn has_come(self, now: Seconds) -> bool {
        self.time() <= now
    }

    pub fn is_urgent(self) -> bool {
        matches!(self, Self::Urgent(_))
    }

    /// Whether a time can only come from a clock that ran ahead.
    pub fn is_too_far_ahead(time: Seconds, now: Seconds) -> bool {
        time > now + RECHECK_INTERVAL
    }

    pub fn forget_future(&mut self, now: Seconds) {
        if let Self::At(time) | Self::Urgent(time) = self
            && Self::is_too_far_ahead(*time, now)
        {
            *time = now;
        }
    }
}

impl From<Due> for Seconds {
    fn from(due: Due) -> Self {
        due.time()
    }
}
