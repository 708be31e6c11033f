//! When something is next to be fetched.

use serde::{Deserialize, Serialize};

use crate::base::clock::{DAY, Seconds};

/// Nothing that has a time is put off for longer.
pub(super) const RECHECK_INTERVAL: Seconds = DAY;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) enum Due {
    /// It has not been tried under the site's current address.
    #[default]
    Untried,
    At(Seconds),
    /// It may have been edited, and goes before the routine work.
    Soon,
    /// From this time it goes before all others, since a visitor or the owner has raised a doubt.
    Urgent(Seconds),
    /// It was refused, and asking again would only repeat that.
    OnNewEvidence,
}

impl Due {
    /// `None` if it is never due by itself.
    pub fn time(self) -> Option<Seconds> {
        match self {
            Self::Untried | Self::Soon => Some(0),
            Self::At(time) | Self::Urgent(time) => Some(time),
            Self::OnNewEvidence => None,
        }
    }

    pub fn has_come(self, now: Seconds) -> bool {
        self.time().is_some_and(|time| time <= now)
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
