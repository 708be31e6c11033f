//! Why an HTML response has no panel.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use strum::{EnumCount, EnumIter, IntoEnumIterator, IntoStaticStr};

use crate::rewrite::Unsuitable;

#[derive(Clone, Copy, Debug, PartialEq, EnumCount, EnumIter, IntoStaticStr, thiserror::Error)]
#[strum(serialize_all = "snake_case")]
pub enum NoPanel {
    #[error("the panel is switched off")]
    SwitchedOff,
    #[error("the site is in log-only mode")]
    LogOnly,
    #[error("the request is not a GET")]
    Method,
    #[error("the answer is not 200")]
    Status,
    #[error("a script asked for it")]
    Fragment,
    #[error("it is shown in a frame")]
    Frame,
    #[error("the request is for another host")]
    OtherHost,
    #[error("it is outside the site's sub-path, or its address is too long")]
    OutsideSite,
    #[error("the request has credentials")]
    Authorization,
    #[error("the configuration excludes it")]
    Excluded,
    #[error("the catalog found that it is not public")]
    Refused,
    #[error("it is not known to be public, and the visitor has cookies")]
    NotKnownPublic,
    #[error("it is a download")]
    Attachment,
    #[error("it says `Cache-Control: no-transform`")]
    NoTransform,
    #[error("it is signed, and a panel would break the signature")]
    Signed,
    #[error("it says noindex")]
    Noindex,
    #[error("it opts out")]
    OptedOut,
    #[error("it has a password form")]
    PasswordForm,
    #[error(
        "it changes in the browser, and its Content-Security-Policy forbids the script that would renew the panel"
    )]
    ScriptForbidden,
    #[error("nothing has been learned yet")]
    NoModel,
    #[error("no public, unseen page goes with it")]
    NoLinks,
    #[error("the visitor is in the holdout")]
    Holdout,
    #[error("its content coding is unknown or corrupt")]
    Undecodable,
    #[error("it is in UTF-16 or ISO-2022-JP")]
    Encoding,
    #[error("it is not a whole HTML document")]
    NotADocument,
    #[error("it is an AMP page, which a panel would make invalid")]
    Amp,
    #[error("it is a frameset")]
    Frameset,
    #[error("it ends inside a script, comment or tag")]
    Unclosed,
    #[error("parsing it needs more than 8 MB, or it inflates enormously")]
    TooComplex,
    #[error("the origin stopped before its end")]
    CutShort,
    #[error("the template or awars itself failed on it")]
    Failed,
}

impl NoPanel {
    /// Whether it lies in the page's own headers or body, and so will hold for the next visitor too.
    pub fn lies_in_page(self) -> bool {
        use NoPanel::*;
        matches!(
            self,
            Attachment
                | NoTransform
                | Signed
                | Noindex
                | OptedOut
                | PasswordForm
                | ScriptForbidden
                | Undecodable
                | Encoding
                | NotADocument
                | Amp
                | Frameset
                | Unclosed
                | TooComplex
        )
    }

    /// What would change it.
    pub fn remedy(self) -> &'static str {
        match self {
            Self::SwitchedOff => {
                "Turn it on in the dashboard, or POST to /api/panel-on on the admin listener."
            }
            Self::LogOnly => "Set panel.log_only = false.",
            Self::OtherHost => "If the name is this site's, make it public_url or add it to `hosts`.",
            Self::OutsideSite => "See the path of public_url.",
            Self::Excluded => "See panel.show_on and panel.hide_on.",
            Self::NotKnownPublic => "Link to it, or list it in a sitemap or in catalog.start_pages.",
            Self::NoTransform => "Remove that at the origin, or set ignore_no_transform = true.",
            Self::Noindex => "Remove noindex from its robots meta tag or X-Robots-Tag.",
            Self::OptedOut => "Remove its X-Awars header or awars meta tag.",
            Self::ScriptForbidden => {
                "Allow 'self' in script-src and connect-src, without 'strict-dynamic' or Trusted Types."
            }
            Self::NoModel => "Run `awars mine` on your logs, add a sitemap, or wait for visits.",
            Self::NoLinks => {
                "It needs more visits, or pages that link to it. panel.pinned adds links everywhere."
            }
            Self::Status => "Redirects and error pages never get one.",
            Self::Refused => "It gets one again once it can be recommended.",
            Self::Holdout => "See `holdout`.",
            Self::Failed => "See panel.template.",
            Self::Undecodable
            | Self::Encoding
            | Self::NotADocument
            | Self::Unclosed
            | Self::TooComplex
            | Self::CutShort => "Only the origin can change that.",
            Self::Method
            | Self::Fragment
            | Self::Frame
            | Self::Authorization
            | Self::Attachment
            | Self::Signed
            | Self::PasswordForm
            | Self::Amp
            | Self::Frameset => "That is as intended, and no setting changes it.",
        }
    }
}

/// A panic costs the panel, and not the page.
pub(super) fn guarded<T>(work: impl FnOnce() -> Result<T, NoPanel>) -> Result<T, NoPanel> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or(Err(NoPanel::Failed))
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
            Unsuitable::Failed => Self::Failed,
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
    pub(super) fn count_panel(&self) {
        self.panels.fetch_add(1, Relaxed);
    }

    pub(super) fn count_no_panel(&self, reason: NoPanel) {
        self.reasons[reason as usize].fetch_add(1, Relaxed);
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
