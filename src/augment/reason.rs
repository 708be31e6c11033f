//! Why an HTML response has no panel.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use strum::{EnumCount, EnumIter, IntoEnumIterator, IntoStaticStr};

use crate::rewrite::Unsuitable;

/// docs/panel.md explains each.
#[derive(Clone, Copy, Debug, PartialEq, EnumCount, EnumIter, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum NoPanel {
    LogOnly,
    Method,
    Status,
    Fragment,
    Frame,
    OtherHost,
    OutsideSite,
    Authorization,
    Excluded,
    Refused,
    NotKnownPublic,
    Attachment,
    NoTransform,
    Signed,
    Noindex,
    OptedOut,
    PasswordForm,
    NoModel,
    NoLinks,
    Holdout,
    Undecodable,
    Encoding,
    NotADocument,
    Amp,
    Frameset,
    Unclosed,
    TooComplex,
    CutShort,
    Failed,
}

impl From<Unsuitable> for NoPanel {
    fn from(unsuitable: Unsuitable) -> Self {
        match unsuitable {
            Unsuitable::NotADocument => Self::NotADocument,
            Unsuitable::Encoding => Self::Encoding,
            Unsuitable::Amp => Self::Amp,
            Unsuitable::Frameset => Self::Frameset,
            Unsuitable::Noindex => Self::Noindex,
            Unsuitable::OptedOut => Self::OptedOut,
            Unsuitable::Unclosed => Self::Unclosed,
            Unsuitable::TooComplex => Self::TooComplex,
            Unsuitable::Undecodable => Self::Undecodable,
            Unsuitable::CutShort => Self::CutShort,
        }
    }
}

/// How many HTML responses had a panel, and how many had none for each reason.
#[derive(Default)]
pub struct Outcomes {
    panels: AtomicU64,
    reasons: [AtomicU64; NoPanel::COUNT],
}

impl Outcomes {
    pub(super) fn count(&self, outcome: Result<(), NoPanel>) {
        outcome.map_or_else(|reason| &self.reasons[reason as usize], |()| &self.panels).fetch_add(1, Relaxed);
    }

    pub fn panels(&self) -> u64 {
        self.panels.load(Relaxed)
    }

    pub fn reasons(&self) -> impl Iterator<Item = (NoPanel, u64)> {
        NoPanel::iter().map(|reason| (reason, self.reasons[reason as usize].load(Relaxed)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_explains_every_reason() {
        for reason in NoPanel::iter().map(<&str>::from) {
            assert!(include_str!("../../docs/panel.md").contains(&format!("| `{reason}` |")), "{reason}");
        }
    }
}
