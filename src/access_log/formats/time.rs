//! The ways in which logs write a time.

use jiff::civil::{Date, DateTime, date};

use crate::base::clock::Seconds;

const MONTHS: [&[u8; 3]; 12] =
    [b"Jan", b"Feb", b"Mar", b"Apr", b"May", b"Jun", b"Jul", b"Aug", b"Sep", b"Oct", b"Nov", b"Dec"];

/// Remembers the last date read and its midnight, since a log has few dates.
#[derive(Default)]
pub struct Clock(Option<([u8; 11], i64)>);

impl Clock {
    /// Reads `10/Mar/2026:09:00:00 +0000`.
    pub fn common(&mut self, text: &[u8]) -> Option<Seconds> {
        let (day, clock) = text.split_first_chunk::<11>()?;
        let midnight = match self.0 {
            Some((known, midnight)) if known == *day => midnight,
            _ => self.0.insert((*day, midnight(day)?)).1,
        };
        let &[b':', _, _, b':', _, _, b':', _, _, b' ', sign @ (b'+' | b'-'), _, _, _, _] = clock else {
            return None;
        };
        let field = |at: usize, max| number(&clock[at..at + 2]).filter(|&value| value <= max).map(i64::from);
        let local = midnight + field(1, 23)? * 3600 + field(4, 59)? * 60 + field(7, 60)?;
        let offset = field(11, 23)? * 3600 + field(13, 59)? * 60;
        (if sign == b'+' { local - offset } else { local + offset }).try_into().ok()
    }

    /// Reads that, ISO 8601 (UTC unless it has an offset), or a count since 1970 in any usual unit.
    pub fn any(&mut self, text: &[u8]) -> Option<Seconds> {
        let text = str::from_utf8(text).ok()?.trim_matches(['[', ']']);
        if let Ok(count) = text.parse::<f64>() {
            return [1.0, 1e3, 1e6, 1e9]
                .iter()
                .map(|unit| count / unit)
                .find(|seconds| (1e8..4e9).contains(seconds))
                .map(|seconds| seconds as Seconds);
        }
        self.common(text.as_bytes()).or_else(|| {
            let civil = || {
                Some(
                    text.replace('/', "-")
                        .parse::<DateTime>()
                        .ok()?
                        .duration_since(DateTime::from(EPOCH))
                        .as_secs(),
                )
            };
            text.parse().map(jiff::Timestamp::as_second).ok().or_else(civil)?.try_into().ok()
        })
    }
}

const EPOCH: Date = date(1970, 1, 1);

fn midnight(day: &[u8; 11]) -> Option<i64> {
    let month = MONTHS.iter().position(|name| name.eq_ignore_ascii_case(&day[3..6]))? + 1;
    Some(
        Date::new(number(&day[7..])? as i16, month as i8, number(&day[..2])? as i8)
            .ok()?
            .duration_since(EPOCH)
            .as_secs(),
    )
}

pub fn number(digits: &[u8]) -> Option<u32> {
    let add =
        |sum: u32, digit: &u8| Some(sum.saturating_mul(10).saturating_add(char::from(*digit).to_digit(10)?));
    digits.iter().try_fold(0, add).filter(|_| !digits.is_empty())
}
