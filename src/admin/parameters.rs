//! The parameters of an admin request.

use http::{StatusCode, Uri};

use super::Refused;
use crate::identity::page::Page;

pub const ROWS: usize = 50;

pub struct Parameters(Vec<(String, String)>);

impl Parameters {
    pub fn of(uri: &Uri) -> Self {
        Self(url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect())
    }

    /// An empty value counts as none, since a form sends its empty fields too.
    pub fn all(&self, name: &str) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .filter(move |(key, _)| key == name)
            .map(|(_, value)| value.trim())
            .filter(|value| !value.is_empty())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.all(name).next()
    }

    pub fn offset(&self) -> usize {
        self.get("offset").and_then(|offset| offset.parse::<u32>().ok()).unwrap_or(0) as usize
    }

    pub fn pages(&self) -> Result<Vec<Page>, Refused> {
        self.all("page")
            .map(|page| page.parse().map_err(|fault| Refused(StatusCode::BAD_REQUEST, fault)))
            .collect()
    }

    pub fn page(&self) -> Result<Page, Refused> {
        self.pages()?
            .pop()
            .ok_or_else(|| Refused(StatusCode::BAD_REQUEST, "Name a page, as in ?page=/docs/".into()))
    }
}

/// The page of rows that `parameters` asks for, the lowest `rank` first, without sorting the rest.
pub fn window<T, K: Ord>(mut rows: Vec<T>, parameters: &Parameters, rank: impl Fn(&T) -> K) -> Vec<T> {
    let end = parameters.offset() + ROWS;
    if rows.len() > end {
        rows.select_nth_unstable_by_key(end, &rank);
        rows.truncate(end);
    }
    let start = parameters.offset().min(rows.len());
    if start < rows.len() {
        rows.select_nth_unstable_by_key(start, &rank);
    }
    let mut rows = rows.split_off(start);
    rows.sort_unstable_by_key(rank);
    rows
}
