//! Which parts of a page are its own content, and what each of its links is for, as far as the page
//! alone can tell. What it repeats from other pages is told later, in [`kinds`](crate::catalog::kinds).

use std::ops::Range;

use super::document::{Block, Document, Element};
use super::marks::Tag;
use crate::catalog::body::Role;

/// A block is running text if it has this many bytes outside its links, and those are under 70% of it.
const MIN_PROSE_BYTES: usize = 20;
/// A class such as `next` or `tags` says what the links are for only on an element with no more text.
pub(super) const MAX_MARKED_BYTES: usize = 400;
/// At the start or the end of the content, so few links on their own may be paging.
const MAX_EDGE_LINKS: usize = 4;
const ARROWS: [char; 8] = ['«', '»', '←', '→', '‹', '›', '⟵', '⟶'];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Part {
    Template,
    Own,
    /// A block that is little more than links.
    Links,
    /// It tells of another page, to which the anchor with this number leads.
    Teaser(usize),
}

pub(super) struct Layout<'a> {
    document: &'a Document,
    /// By element.
    is_template: Vec<bool>,
    /// By element, the nearest article, list item or table row around it.
    items: Vec<Option<usize>>,
    /// By block.
    pub parts: Vec<Part>,
    /// By element, whether it is in a teaser, or in an item of a list of links.
    is_in_entry: Vec<bool>,
}

impl<'a> Layout<'a> {
    /// `may_be_teaser` says of an anchor's number whether it leads to a page that this one might list.
    pub fn of(document: &'a Document, may_be_teaser: impl Fn(usize) -> bool) -> Self {
        let is_template = template_elements(document);
        let part = |block: &Block| match block {
            _ if is_template[block.element] => Part::Template,
            _ if block.linked_bytes == 0 || is_prose(block) => Part::Own,
            _ => Part::Links,
        };
        let parts = document.blocks.iter().map(part).collect();
        let items = document.inherit(None, |outer, index, element| match element.tag {
            Tag::Article | Tag::Item => Some(index),
            _ => outer,
        });
        let mut layout =
            Self { document, is_template, items, parts, is_in_entry: vec![false; document.elements.len()] };
        layout.find_entries(may_be_teaser);
        layout
    }

    pub fn is_template(&self, element: usize) -> bool {
        self.is_template[element]
    }

    /// Whether an element is in the page's own content, and is not about another page.
    pub fn is_own(&self, element: usize) -> bool {
        !self.is_template[element] && !self.is_in_entry[element]
    }

    /// Like [`Self::is_own`], but the footer of the page's own article counts too.
    pub fn is_with_content(&self, element: usize) -> bool {
        let in_own_article = self.items[element].is_some_and(|item| !self.is_template[item]);
        self.is_own(element) || in_own_article && !self.is_in_entry[element]
    }

    /// For each anchor, its role and the bytes of the content that stand for its target.
    pub fn roles(&self) -> Vec<(Role, usize)> {
        let document = self.document;
        let mut roles = vec![(Role::Template, 0); document.anchors.len()];
        let content = self.content_blocks();
        for (at, (block, &part)) in document.blocks.iter().zip(&self.parts).enumerate() {
            let is_in_block = |&anchor: &usize| !self.is_template[document.anchors[anchor].element];
            let anchors = block.anchors.clone().filter(is_in_block);
            let (role, bytes) = match part {
                Part::Template => continue,
                Part::Own => (Role::Prose, 0),
                Part::Links if content.is_at_edge(at) => {
                    (Role::Edge, block.text.len() / block.anchors.len().max(1))
                }
                Part::Links => (Role::Listed, block.text.len() / block.anchors.len().max(1)),
                Part::Teaser(target) => {
                    roles[target] = (Role::Listed, roles[target].1 + block.text.len());
                    continue;
                }
            };
            for anchor in anchors {
                roles[anchor] = (role, bytes);
            }
        }
        let marked = marked_roles(document);
        for (anchor, (role, _)) in document.anchors.iter().zip(&mut roles) {
            let text = document.text_of(anchor.element);
            let has_arrow = *role != Role::Prose && (text.starts_with(ARROWS) || text.ends_with(ARROWS));
            *role = marked[anchor.element].or(has_arrow.then_some(Role::Paging)).unwrap_or(*role);
        }
        roles
    }

    /// Marks the blocks that belong to a heading which links to another page.
    fn find_entries(&mut self, may_be_teaser: impl Fn(usize) -> bool) {
        let document = self.document;
        let level = |block: &Block| match document.elements[block.element].tag {
            Tag::Heading(level) => Some(level),
            _ => None,
        };
        let blocks = &document.blocks;
        // A single largest heading is the site's name or the page's.
        let is_linked_title =
            |block: &&Block| level(block) == Some(1) && block.anchors.clone().any(&may_be_teaser);
        let top_level = if blocks.iter().filter(is_linked_title).count() > 1 { 1 } else { 2 };
        let mut is_titled = vec![false; document.elements.len()];
        for (at, block) in blocks.iter().enumerate() {
            if matches!(self.parts[at], Part::Template | Part::Teaser(_)) {
                continue;
            }
            // A heading after an article's first is a part of that article.
            let is_first =
                |&item: &usize| level(block).is_none() || !std::mem::replace(&mut is_titled[item], true);
            let item = self.items[block.element].filter(is_first);
            let target = block.anchors.clone().rev().find(|&anchor| may_be_teaser(anchor));
            let Some(target) = target.filter(|_| self.parts[at] == Part::Links) else { continue };
            let (elements, text) = match (level(block), item.map(|item| (item, &document.elements[item]))) {
                (Some(_), Some((first, item))) => (first..item.end, item.text.clone()),
                (Some(own), None) if own >= top_level => {
                    let is_end = |other: &&Block| level(other).is_some_and(|other| other <= own);
                    match blocks[at + 1..].iter().find(is_end) {
                        Some(end) => {
                            (block.element..end.element.max(block.element), block.text.start..end.text.start)
                        }
                        None => {
                            (block.element..document.elements.len(), block.text.start..document.text.len())
                        }
                    }
                }
                (None, Some((first, item))) if item.tag == Tag::Item => (first..item.end, 0..0),
                _ => continue,
            };
            // An item with no end tag holds all those after it, which need not be marked again and again.
            if !self.is_in_entry[elements.start] {
                self.is_in_entry[elements].fill(true);
            }
            let first = blocks.partition_point(|block| block.text.start < text.start);
            let end = blocks.partition_point(|block| block.text.start < text.end);
            for part in self.parts[first..end].iter_mut().filter(|part| **part != Part::Template) {
                *part = Part::Teaser(target);
            }
        }
    }

    fn content_blocks(&self) -> ContentBlocks {
        let blocks = &self.document.blocks;
        let is_text = |&at: &usize| self.parts[at] == Part::Own && blocks[at].text.len() >= MIN_PROSE_BYTES;
        let links_in = |range: Range<usize>| -> usize {
            range.filter(|&at| self.parts[at] == Part::Links).map(|at| blocks[at].anchors.len()).sum()
        };
        let first = (0..blocks.len()).find(is_text).filter(|&first| links_in(0..first) <= MAX_EDGE_LINKS);
        let last =
            (0..blocks.len()).rfind(is_text).filter(|&last| links_in(last..blocks.len()) <= MAX_EDGE_LINKS);
        ContentBlocks { first, last }
    }
}

/// The first and the last block of text, each if there are only a few links beyond it.
struct ContentBlocks {
    first: Option<usize>,
    last: Option<usize>,
}

impl ContentBlocks {
    fn is_at_edge(&self, block: usize) -> bool {
        self.first.is_some_and(|first| block < first) || self.last.is_some_and(|last| block > last)
    }
}

fn is_prose(block: &Block) -> bool {
    block.unlinked_bytes() >= MIN_PROSE_BYTES && block.linked_bytes * 10 < block.text.len() * 7
}

/// Whether each element is outside `<main>`, or in navigation, a sidebar, a footer or the like.
fn template_elements(document: &Document) -> Vec<bool> {
    let main = document.elements.iter().find(|element| element.tag == Tag::Main && !element.text.is_empty());
    let content = main.unwrap_or(&document.elements[0]).text.clone();
    let unlinked = UnlinkedText::new(document);
    let titles = document.elements.iter().filter(|element| element.tag == Tag::Heading(1));
    let title = titles
        .map(|title| title.text.clone())
        .find(|title| content.contains(&title.start) && unlinked.within(title) * 2 > title.len());
    let is_wrapper = |element: &Element| {
        let holds_title = title.as_ref().is_some_and(|title| element.text.contains(&title.start));
        holds_title || unlinked.within(&element.text) * 2 > unlinked.within(&content).max(MAX_MARKED_BYTES)
    };
    let in_article =
        document.inherit(false, |outer, _, element| outer || matches!(element.tag, Tag::Main | Tag::Article));
    document.inherit(main.is_some(), |is_outer_template, index, element| match element.tag {
        Tag::Main => false,
        _ if is_outer_template => true,
        Tag::Body | Tag::Article => false,
        Tag::Aside => !is_wrapper(element),
        Tag::Header => !in_article[index] && !is_wrapper(element),
        _ => element.marks.is_template && !is_wrapper(element),
    })
}

/// The role that each element's marks, or those of a small element around it, give to its links.
fn marked_roles(document: &Document) -> Vec<Option<Role>> {
    let titles: Vec<usize> = document
        .elements
        .iter()
        .filter(|element| element.tag == Tag::Heading(1))
        .map(|title| title.text.start)
        .collect();
    document.inherit(None, |outer, _, element| {
        let next_title = titles.get(titles.partition_point(|&start| start < element.text.start));
        let is_small = element.text.len() <= MAX_MARKED_BYTES
            && !matches!(element.tag, Tag::Body | Tag::Main | Tag::Article | Tag::Item if element.marks.is_filing)
            && !next_title.is_some_and(|start| element.text.contains(start));
        match element.marks {
            marks if is_small && marks.is_paging => Some(Role::Paging),
            marks if is_small && marks.is_filing => outer.or(Some(Role::Filing)),
            _ => outer,
        }
    })
}

/// Measures the text outside links in any stretch of a document.
struct UnlinkedText<'a> {
    blocks: &'a [Block],
    /// For each block, and for the end, the bytes before it.
    before: Vec<usize>,
}

impl<'a> UnlinkedText<'a> {
    fn new(document: &'a Document) -> Self {
        let mut before = vec![0];
        for (at, block) in document.blocks.iter().enumerate() {
            before.push(before[at] + block.unlinked_bytes());
        }
        Self { blocks: &document.blocks, before }
    }

    fn within(&self, text: &Range<usize>) -> usize {
        let before =
            |offset: usize| self.before[self.blocks.partition_point(|block| block.text.start < offset)];
        before(text.end) - before(text.start)
    }
}
