//! The safe rules that hold links back on a site that is not set up for them, and the one line that helps.
//! `serve`, `check` and the dashboard all say these words.

use std::fmt;

use super::{Catalog, NotListed, Outside};
use crate::base::clock::Seconds;
use crate::identity::site_url::SiteUrl;

#[derive(Debug)]
pub enum Holdup {
    /// A server stands before awars, and the catalog cannot try these many pages through it.
    FrontDoor { pages: usize, attempt: DoorAttempt },
    /// Visitors ask under this address, where the origin serves another site than the catalog has read.
    OtherSite(SiteUrl),
    /// Visitors were refused these many pages that the catalog gets, which is most of them.
    Denials(usize),
    /// These many linked pages wait for a second reader, and too few others are listed to make up for it.
    TooFewReaders(usize),
}

#[derive(Debug)]
pub enum DoorAttempt {
    NoPublicUrl,
    Failed(String),
    TurnedAway,
}

impl Catalog {
    pub fn holdups(&self, has_public_url: bool, now: Seconds) -> Vec<Holdup> {
        let mut holdups = Vec::new();
        let unseen = self.listings().iter().filter(|listing| listing.outside == Outside::Unknown).count();
        if unseen > 0 && self.door.matters(now) {
            let attempt = match self.door.fault.as_ref().or(self.door.page_fault.as_ref()) {
                _ if !has_public_url => Some(DoorAttempt::NoPublicUrl),
                Some(fault) => Some(DoorAttempt::Failed(fault.clone())),
                None => (self.door.has_answered() && !self.door.admits_catalog())
                    .then_some(DoorAttempt::TurnedAway),
            };
            holdups.extend(attempt.map(|attempt| Holdup::FrontDoor { pages: unseen, attempt }));
        }
        if !has_public_url {
            holdups.extend(self.hosts.other_sites().next().cloned().map(Holdup::OtherSite));
        }
        if self.denied_pages > self.listings().len() {
            holdups.push(Holdup::Denials(self.denied_pages));
        }
        let waiting = self.verdicts().filter(|reason| *reason == Some(NotListed::TooFewReaders)).count();
        if waiting > self.listings().len() {
            holdups.push(Holdup::TooFewReaders(waiting));
        }
        holdups
    }
}

impl Holdup {
    pub fn remedy(&self) -> String {
        match self {
            Self::FrontDoor { attempt: DoorAttempt::NoPublicUrl, .. } => {
                "Set public_url = \"https://YOUR.SITE\", the address that visitors type, so that awars can try them there."
                    .into()
            }
            Self::FrontDoor { attempt: DoorAttempt::Failed(_), .. } => {
                "Make public_url the address that visitors type, and let this machine reach it.".into()
            }
            Self::FrontDoor { attempt: DoorAttempt::TurnedAway, .. } => {
                "Have that server let the user agent `awars` in as it does any visitor.".into()
            }
            Self::OtherSite(address) => format!("If that is your site, set public_url = \"{}\".", address.base()),
            Self::Denials(_) => "If the pages are public, see why the origin turned those visitors away.".into(),
            Self::TooFewReaders(_) => NotListed::TooFewReaders.remedy().into(),
        }
    }
}

impl fmt::Display for Holdup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::FrontDoor { pages, attempt } => {
                write!(
                    f,
                    "A server stands before awars and may guard some pages, so links to {pages} of them are held back \
                     until two public networks have had each without credentials."
                )?;
                match attempt {
                    DoorAttempt::NoPublicUrl => Ok(()),
                    DoorAttempt::Failed(fault) => write!(f, " public_url cannot be asked: {fault}."),
                    DoorAttempt::TurnedAway => {
                        write!(f, " At public_url, the catalog does not get the front page.")
                    }
                }
            }
            Self::OtherSite(address) => write!(
                f,
                "Visitors ask for {}, where the origin serves another site than the one in the catalog, so they get no panels.",
                address.authority()
            ),
            Self::Denials(pages) => write!(
                f,
                "Visitors without credentials were refused {pages} pages, so links to those are held back until two public networks have had each."
            ),
            Self::TooFewReaders(pages) => write!(
                f,
                "Links to {pages} of the pages that people have opened are held back, since one person's click does not make a page safe to fetch."
            ),
        }
    }
}
