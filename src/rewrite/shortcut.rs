//! Locates the place in a whole page without tokenizing what cannot matter.
//!
//! If a page ends in a plain `</body></html>`, and nothing that the locator looks for occurs
//! between its `<body>` tag and that ending, even as text, then lol_html reads only the head and
//! the ending. The verdict can differ only for a page that leaves a script, comment or the like open.

use std::sync::LazyLock;

use regex::bytes::Regex;

use super::Placement;
use super::locate::{Locator, Spot, Verdict};
use crate::message::password;

/// Smaller pages are cheap to read in full.
const MIN_SKIPPED_BYTES: usize = 1024;

pub fn locate(
    page: &[u8],
    placement: &Placement,
    charset: Option<&'static encoding_rs::Encoding>,
) -> Verdict {
    let mut locator = Locator::new(placement, charset);
    let (body_start, ending) =
        if placement.has_selectors() { (0, 0) } else { skippable(page).unwrap_or((0, 0)) };
    if let Some(verdict) = locator.feed(&page[..body_start]) {
        return verdict;
    }
    let resume = if locator.is_at_body_start() { ending } else { body_start };
    let verdict = locator.feed(&page[resume..]).unwrap_or_else(|| locator.finish());
    verdict.map(|spot| Spot { offset: spot.offset + resume - body_start, ..spot })
}

/// From the end of what may be the `<body>` tag to the start of the page's ending.
fn skippable(page: &[u8]) -> Option<(usize, usize)> {
    static SIGNIFICANT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!("(?i-u)</?(body|html)|<(base|awars-)|{}", password::POSSIBLE_FIELD))
            .expect("a valid pattern")
    });
    let before_html = strip_closing_tag(page, b"</html>").unwrap_or(page);
    let content = strip_closing_tag(before_html, b"</body>")?;
    let last = SIGNIFICANT.find_iter(content).last()?;
    let body_start = last.end() + memchr::memchr(b'>', &content[last.end()..])? + 1;
    (content.len() - body_start >= MIN_SKIPPED_BYTES).then_some((body_start, content.len()))
}

fn strip_closing_tag<'a>(text: &'a [u8], tag: &[u8]) -> Option<&'a [u8]> {
    let text = text.trim_ascii_end();
    let (before, end) = text.split_at_checked(text.len().checked_sub(tag.len())?)?;
    end.eq_ignore_ascii_case(tag).then_some(before)
}
