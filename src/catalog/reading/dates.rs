//! When a page was published, where its metadata does not say.

use jiff::civil::Date;

use super::document::{Block, Document, Statement};
use super::layout::{Layout, Part};
use super::marks::Tag;
use crate::base::clock::Seconds;
use crate::identity::page::Page;

/// A page with more dates of its own is a list of dated things.
const MAX_OWN_TIMES: usize = 3;
/// A byline is within this many blocks of the title, and is no longer than this.
const BYLINE_DISTANCE: usize = 2;
const MAX_BYLINE_BYTES: usize = 80;
const WRITTEN_FORMS: [&str; 4] = ["%B %d %Y", "%b %d %Y", "%d %B %Y", "%d %b %Y"];

pub(super) fn published(page: &Page, document: &Document, layout: &Layout) -> Option<Seconds> {
    date_in_path(page.path()).or_else(|| own_time(document, layout)).or_else(|| byline_date(document, layout))
}

/// Reads the date at the start of an ISO 8601 text, and gives its midnight in UTC.
pub(super) fn date(text: &str) -> Option<Seconds> {
    midnight(text.trim().get(..10)?.replace('/', "-").parse().ok()?)
}

fn midnight(date: Date) -> Option<Seconds> {
    date.duration_since(jiff::civil::date(1970, 1, 1)).as_secs().try_into().ok()
}

/// The date in an address such as `/2026/03/14/tea`. With no name after it, that is an archive.
fn date_in_path(path: &str) -> Option<Seconds> {
    let is_named = |rest: &str| {
        rest.split('/')
            .any(|part| part.contains(char::is_alphabetic) && part != "page" && part != "index.html")
    };
    let mut starts = path.match_indices('/').map(|(at, _)| &path[at + 1..]);
    starts.find_map(|rest| date(rest).filter(|_| is_named(&rest[10..])))
}

/// The first `<time>` of the content, or of an article's own footer, that is not about a change.
fn own_time(document: &Document, layout: &Layout) -> Option<Seconds> {
    let is_update = document
        .inherit(false, |outer, _, element| outer || element.marks.is_update && element.text.len() < 100);
    let is_own = |time: &&Statement| {
        time.name == Statement::TIME && layout.is_with_content(time.element) && !is_update[time.element]
    };
    let times: Vec<&Statement> = document.statements.iter().filter(is_own).collect();
    let first = times.first().filter(|_| times.len() <= MAX_OWN_TIMES)?;
    date(first.value.as_deref().unwrap_or(document.text_of(first.element)))
}

/// A date in plain text, in a short line beside the page's title.
fn byline_date(document: &Document, layout: &Layout) -> Option<Seconds> {
    let own = document.blocks.iter().zip(&layout.parts).filter(|(_, part)| **part == Part::Own);
    let blocks: Vec<&Block> = own.map(|(block, _)| block).collect();
    let is_title = |block: &Block| document.elements[block.element].tag == Tag::Heading(1);
    let title = blocks.iter().position(|block| is_title(block))?;
    let near =
        blocks[title.saturating_sub(BYLINE_DISTANCE)..blocks.len().min(title + BYLINE_DISTANCE + 1)].iter();
    near.filter(|block| block.text.len() <= MAX_BYLINE_BYTES && !is_title(block))
        .find_map(|block| written_date(&document.text[block.text.clone()]))
}

/// Finds a date in English or in the ISO form. One that the line calls a change, or that ends a sentence, does not count.
fn written_date(line: &str) -> Option<Seconds> {
    let line = line.trim().to_lowercase();
    if line.ends_with('.')
        || ["updated", "modified", "edited", "revised"].iter().any(|word| line.contains(word))
    {
        return None;
    }
    let words: Vec<&str> = line.split([' ', ',', '.']).filter(|word| !word.is_empty()).collect();
    let in_words =
        |words: &[&str]| WRITTEN_FORMS.iter().find_map(|form| Date::strptime(form, words.join(" ")).ok());
    words
        .windows(3)
        .find_map(in_words)
        .and_then(midnight)
        .or_else(|| words.iter().find_map(|word| date(word)))
}
