//! How to mine. Thresholds are integers throughout, since floats lose rules that sit on the line.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::base::clock::Seconds;

const BILLION: u64 = 1_000_000_000;

/// Each is `None` where the owner left the choice to awars.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Recipe {
    pub engine: Option<Engine>,
    pub min_support: Option<Support>,
    pub min_confidence: Option<Share>,
    pub min_duration: Option<Seconds>,
    pub weight: Option<Weight>,
    pub threshold: Option<Share>,
    pub prune: Option<bool>,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, strum::Display, strum::IntoStaticStr,
)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Engine {
    /// Rules from the Web Usage Lattice
    Wul,
    /// Every strong association rule
    Apriori,
    /// Pair rules and the similarity of pages by time spent
    Arsim,
    /// Lattice rules, the order of visits, time spent and the site's structure, fitted to the site
    #[default]
    Blend,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "kebab-case")]
pub enum Weight {
    Time,
    #[default]
    TimePerByte,
}

impl Recipe {
    pub fn confidence(&self) -> Share {
        self.min_confidence.unwrap_or(Share::percent(2))
    }

    pub fn or(self, fallback: Self) -> Self {
        Self {
            engine: self.engine.or(fallback.engine),
            min_support: self.min_support.or(fallback.min_support),
            min_confidence: self.min_confidence.or(fallback.min_confidence),
            min_duration: self.min_duration.or(fallback.min_duration),
            weight: self.weight.or(fallback.weight),
            threshold: self.threshold.or(fallback.threshold),
            prune: self.prune.or(fallback.prune),
        }
    }
}

/// A fraction from 0 to 1, in billionths.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Share(u32);

impl Share {
    pub const fn percent(percent: u32) -> Self {
        Self(percent * (BILLION / 100) as u32)
    }

    pub fn fraction(self) -> f32 {
        (f64::from(self.0) / BILLION as f64) as f32
    }

    /// The least count that is at least this share of `total`.
    pub fn of(self, total: u32) -> u32 {
        (u64::from(total) * u64::from(self.0)).div_ceil(BILLION) as u32
    }
}

impl FromStr for Share {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (number, whole) = text.trim().strip_suffix('%').map_or((text, 1.0), |percent| (percent, 100.0));
        match number.trim().parse::<f64>() {
            Ok(number) if (0.0..=whole).contains(&number) => {
                Ok(Self((number / whole * BILLION as f64).round() as u32))
            }
            _ => Err(format!("`{text}` is not a share: write it like 50% or 0.5, from 0% to 100%")),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Support {
    Count(u32),
    Share(Share),
}

impl Support {
    pub fn count(self, sessions: u32) -> u32 {
        match self {
            Self::Count(count) => count,
            Self::Share(share) => share.of(sessions).max(1),
        }
    }
}

impl FromStr for Support {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match (text.trim().parse(), text.parse()) {
            (Ok(count @ 1..), _) => Ok(Self::Count(count)),
            (Err(_), Ok(share)) => Ok(Self::Share(share)),
            _ => Err(format!(
                "`{text}` is not a support: write a number of sessions like 10, or a share like 0.5%"
            )),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_are_exact_on_the_line() {
        let count = |text: &str, total| text.parse::<Support>().unwrap().count(total);
        assert_eq!([count("40%", 5), count("0.2", 55), count("0.5%", 201), count("7", 3)], [2, 11, 2, 7]);
        assert!(["0", "-1", "101%", "NaN", "ten"].iter().all(|text| text.parse::<Support>().is_err()));
        assert!("50".parse::<Share>().is_err());
    }
}
