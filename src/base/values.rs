//! The kinds of value in the configuration. Each is written the same way as a flag and in the file.

use std::fmt;
use std::marker::PhantomData;
use std::net::{SocketAddr, ToSocketAddrs};
use std::str::FromStr;
use std::time::Duration;

use serde::de::{Deserialize, Deserializer, Error, SeqAccess, Visitor};

use crate::base::clock::{DAY, Seconds};

/// An address to listen on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ListenAddress(pub SocketAddr);

impl FromStr for ListenAddress {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let full = match text.parse::<u16>() {
            Ok(port) => format!("127.0.0.1:{port}"),
            Err(_) if text.starts_with(':') => format!("0.0.0.0{text}"),
            Err(_) => text.to_owned(),
        };
        let address = full.to_socket_addrs().ok().and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
        address.map(Self).ok_or_else(|| format!("`{text}` is not an address and port, like 127.0.0.1:8080"))
    }
}

/// A length of time, such as `5s`, `10m` or `30d`. A bare number is seconds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TimeSpan(pub Duration);

impl TimeSpan {
    /// Rounded up, since logs count whole seconds.
    pub fn whole_seconds(self) -> Seconds {
        self.0.as_secs_f64().ceil() as Seconds
    }
}

impl FromStr for TimeSpan {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let span = text.trim().parse::<jiff::Span>().or_else(|_| format!("{text}s").parse());
        // Months and years differ in length, so they are counted from one fixed day.
        let signed = span.and_then(|span| span.to_duration(jiff::civil::date(2001, 1, 1)));
        let duration = signed.ok().and_then(|signed| Duration::try_from(signed).ok());
        let believable = duration.filter(|duration| duration.as_secs() <= u32::MAX.into());
        believable.map(Self).ok_or_else(|| format!("`{text}` is not a length of time, like 5s, 10m or 30d"))
    }
}

/// The age of something that is dated by the day.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Age(pub Seconds);

impl FromStr for Age {
    type Err = String;

    /// Whoever writes `6m` or `730` here means months or days, and would get minutes or seconds.
    fn from_str(text: &str) -> Result<Self, String> {
        let seconds = text.parse().ok().map(TimeSpan::whole_seconds).filter(|&seconds| seconds >= DAY);
        seconds
            .map(Self)
            .ok_or_else(|| format!("`{text}` is not an age of a day or more, like 730d, 6mo or 2y"))
    }
}

/// A setting that is `"auto"`, `true` or `false`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum When {
    Auto,
    Always,
    Never,
}

impl FromStr for When {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "auto" => Ok(Self::Auto),
            "true" => Ok(Self::Always),
            "false" => Ok(Self::Never),
            _ => Err(format!("`{text}` is not \"auto\", true or false")),
        }
    }
}

/// Reads a string, number or boolean, or a list of them, through `FromStr`.
struct Texts<T>(PhantomData<T>);

impl<'de, T: FromStr<Err = String>> Visitor<'de> for Texts<T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Vec<T>, E> {
        text.parse().map(|value| vec![value]).map_err(E::custom)
    }

    fn visit_i64<E: Error>(self, number: i64) -> Result<Vec<T>, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: Error>(self, number: f64) -> Result<Vec<T>, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_bool<E: Error>(self, flag: bool) -> Result<Vec<T>, E> {
        self.visit_str(&flag.to_string())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Vec<T>, A::Error> {
        std::iter::from_fn(|| items.next_element::<String>().transpose())
            .map(|text| text?.parse().map_err(A::Error::custom))
            .collect()
    }
}

pub fn list<'de, D: Deserializer<'de>, T: FromStr<Err = String>>(input: D) -> Result<Vec<T>, D::Error> {
    input.deserialize_any(Texts(PhantomData))
}

pub fn parsed<'de, D: Deserializer<'de>, T: FromStr<Err = String>>(input: D) -> Result<T, D::Error> {
    let [value] =
        list(input)?.try_into().map_err(|_| D::Error::custom("one value is needed here, not a list"))?;
    Ok(value)
}

pub fn optional<'de, D: Deserializer<'de>, T: FromStr<Err = String>>(
    input: D,
) -> Result<Option<T>, D::Error> {
    parsed(input).map(Some)
}

pub fn duration<'de, D: Deserializer<'de>>(input: D) -> Result<Duration, D::Error> {
    let TimeSpan(duration) = parsed(input)?;
    if duration.is_zero() { Err(D::Error::custom("a time limit must be more than 0")) } else { Ok(duration) }
}

pub fn at_least<'de, const MIN: u32, D: Deserializer<'de>>(input: D) -> Result<usize, D::Error> {
    let number = u32::deserialize(input)?;
    if number >= MIN {
        Ok(number as usize)
    } else {
        Err(D::Error::custom(format!("this must be at least {MIN}")))
    }
}
