//! Content codings and their negotiation (RFC 9110, sections 8.4 and 12.5.3).

pub mod decode;
pub mod encode;

use http::header::{ACCEPT_ENCODING, CONTENT_ENCODING};
use http::{HeaderMap, HeaderValue};

use crate::message::fields::{members, parameter};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Coding {
    Identity,
    Gzip,
    Deflate,
    Brotli,
    Zstd,
}

impl Coding {
    /// A response's coding. `None` if it is stacked or unknown.
    pub fn of(headers: &HeaderMap) -> Option<Self> {
        let mut codings = members(headers, CONTENT_ENCODING)
            .map(Self::named)
            .filter(|&named| named != Some(Self::Identity));
        let first = codings.next().unwrap_or(Some(Self::Identity));
        first.filter(|_| codings.next().is_none())
    }

    fn named(name: &str) -> Option<Self> {
        let all = [Self::Gzip, Self::Deflate, Self::Brotli, Self::Zstd, Self::Identity];
        let name = name.strip_prefix("x-").unwrap_or(name);
        all.into_iter().find(|coding| coding.name().eq_ignore_ascii_case(name))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Identity => "identity",
            Self::Gzip => "gzip",
            Self::Deflate => "deflate",
            Self::Brotli => "br",
            Self::Zstd => "zstd",
        }
    }
}

/// A set of compressed codings.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Accepted(u8);

impl Accepted {
    /// The codings that a request accepts. Drops from the request those that cannot be decoded
    /// here, such as the dictionary codings.
    pub fn negotiate(headers: &mut HeaderMap) -> Self {
        let mut accepted = Self::default();
        let mut unknown = false;
        for member in members(headers, ACCEPT_ENCODING) {
            let refused = || parameter(member, "q").is_some_and(|q| q.parse() == Ok(0.0));
            match Self::coding_of(member) {
                Some(Coding::Identity) => {}
                Some(coding) if !refused() => accepted = accepted.with(coding),
                Some(_) => {}
                None => unknown |= !member.starts_with('*'),
            }
        }
        if unknown {
            let known: Vec<&str> = members(headers, ACCEPT_ENCODING)
                .filter(|member| Self::coding_of(member).is_some())
                .collect();
            let offer = HeaderValue::try_from(known.join(", ")).ok().filter(|offer| !offer.is_empty());
            headers.insert(ACCEPT_ENCODING, offer.unwrap_or(HeaderValue::from_static("identity")));
        }
        accepted
    }

    fn coding_of(member: &str) -> Option<Coding> {
        Coding::named(member.split(';').next()?.trim_end())
    }

    /// The set of this coding alone, which is empty for no coding.
    pub fn only(coding: Coding) -> Self {
        if coding == Coding::Identity { Self::default() } else { Self::default().with(coding) }
    }

    pub fn with(self, coding: Coding) -> Self {
        Self(self.0 | 1 << coding as u8)
    }

    pub fn has(self, coding: Coding) -> bool {
        self.0 & 1 << coding as u8 != 0
    }

    /// The accepted coding that costs least to make.
    pub fn cheapest(self) -> Coding {
        let by_cost = [Coding::Zstd, Coding::Gzip, Coding::Brotli, Coding::Deflate];
        by_cost.into_iter().find(|&coding| self.has(coding)).unwrap_or(Coding::Identity)
    }
}
