//! Where a page's own content may end, as far as the page alone can tell.
//!
//! The site's CSS is not known, so any element might lay its children out in a row, where one more would
//! squeeze the text. An element that holds paragraphs or headings itself does not. So the panel becomes a
//! sibling of those, or else goes inside the box that holds the text.

use std::ops::Range;
use std::sync::LazyLock;

use foldhash::HashMap;
use regex::Regex;

use super::document::{Block, Document};
use super::layout::{Layout, MAX_MARKED_BYTES, Part};
use super::marks::Tag;
use crate::catalog::survey::Stretch;

/// Boxes that are nested deeper than this are taken as one.
const MAX_DEPTH: usize = 64;
const MAX_HEADING_BOXES: usize = 4;
const MAX_STRETCHES: usize = 6;
const MIN_PARAGRAPH_BYTES: usize = 60;
/// Captions, bylines and the entries in a table of contents are shorter than this.
const MIN_RUNNING_BYTES: usize = 100;
const SENTENCE_ENDS: [char; 5] = ['.', '!', '?', '。', '؟'];

/// Each holds an element's number.
#[derive(Clone, Copy)]
pub(super) enum End {
    Of(usize),
    Before(usize),
}

/// In the page's order, from its title on.
pub(super) fn stretches(document: &Document, layout: &Layout) -> Vec<Stretch<End>> {
    let content = Content::new(document, layout);
    let mut stretches = Vec::new();
    if content.weights[0] > 0 {
        content.add_stretches(
            content.named_box().or_else(|| content.own_article()).unwrap_or(0),
            0,
            &mut stretches,
        );
    }
    if stretches.len() > MAX_STRETCHES {
        let last_ones = stretches.split_off(stretches.len() + 1 - MAX_STRETCHES);
        stretches = stretches.into_iter().max_by_key(|stretch| stretch.weight).into_iter().collect();
        stretches.extend(last_ones);
    }
    stretches
}

struct Content<'a> {
    document: &'a Document,
    /// Where the text of the page's title starts.
    title: Option<usize>,
    /// By element, whether it is marked as no part of the content.
    is_apart: Vec<bool>,
    /// By element, the weight of all the content in it.
    weights: Vec<usize>,
    /// By element.
    flows: Vec<Flow>,
}

/// The text that an element holds itself, in no box of its own.
#[derive(Clone, Copy, Default)]
struct Flow {
    /// Where the last of its bare text, paragraphs and headings ends.
    end: Option<usize>,
    long_paragraphs: usize,
}

impl<'a> Content<'a> {
    fn new(document: &'a Document, layout: &Layout) -> Self {
        let elements = &document.elements;
        let own = || document.blocks.iter().zip(&layout.parts).filter(|(_, part)| **part == Part::Own);
        let title = own().find(|(block, _)| elements[block.element].tag == Tag::Heading(1));
        let title = title.map(|(block, _)| block.text.start);
        let is_prose = |block: &Block| {
            !matches!(elements[block.element].tag, Tag::Heading(_)) && Some(block.text.start) > title
        };
        let first_prose = own().find(|(block, _)| is_prose(block)).map(|(block, _)| block.text.end);
        let is_apart = apart_elements(document, title, first_prose);

        let weight = |(block, part): (&Block, &Part)| match part {
            _ if is_apart[block.element] => 0,
            Part::Template => 0,
            Part::Own => block.text.len(),
            Part::Links | Part::Teaser(_) => block.text.len().div_ceil(4),
        };
        let block_weights: Vec<usize> = document.blocks.iter().zip(&layout.parts).map(weight).collect();
        let mut weights = vec![0; elements.len()];
        for (block, weight) in document.blocks.iter().zip(&block_weights) {
            weights[block.element] += weight;
        }
        for (index, element) in elements.iter().enumerate().skip(1).rev() {
            weights[element.parent] += weights[index];
        }
        let mut flows = vec![Flow::default(); elements.len()];
        for (block, _) in document.blocks.iter().zip(block_weights).filter(|&(_, weight)| weight > 0) {
            let flow = &mut flows[holder(document, &weights, block.element)];
            flow.end = Some(block.text.end);
            flow.long_paragraphs += usize::from(block.text.len() >= MIN_PARAGRAPH_BYTES);
        }
        let is_apart = (0..elements.len()).map(|at| is_apart[at] || layout.is_template(at)).collect();
        Self { document, title, is_apart, weights, flows }
    }

    /// The one box that the theme names as that of the page's text, if little else follows it.
    fn named_box(&self) -> Option<usize> {
        let elements = &self.document.elements;
        let is_named = |&at: &usize| elements[at].marks.is_content && self.flows[at].end.is_some();
        let mut named = (0..elements.len()).filter(is_named).filter_map(|at| self.box_at(at));
        let sole = named.next().filter(|_| named.next().is_none())?;
        let later = self.document.blocks_in(&(elements[sole].text.end..usize::MAX)).iter();
        let later: usize =
            later.filter(|block| self.weights[block.element] > 0).map(Block::unlinked_bytes).sum();
        let follows_title = self.title.is_none_or(|title| title < elements[sole].text.end);
        (follows_title && later <= self.weights[sole].max(MAX_MARKED_BYTES)).then_some(sole)
    }

    /// The `<article>` that holds the title and more than a lead. A list of posts has several of that look.
    fn own_article(&self) -> Option<usize> {
        let elements = &self.document.elements;
        let title = self.title?;
        let article =
            elements.iter().rposition(|one| one.tag == Tag::Article && one.text.contains(&title))?;
        let is_twin =
            |other: usize| other != article && elements[other].name.look() == elements[article].name.look();
        let is_alone = !self.document.children(elements[article].parent).any(is_twin);
        (is_alone && self.weights[article] >= MIN_RUNNING_BYTES).then_some(article)
    }

    fn add_stretches(&self, container: usize, depth: usize, stretches: &mut Vec<Stretch<End>>) {
        let children = self.document.children(container);
        let flow_end = self.flow_end(container);
        if flow_end.is_none() && depth < MAX_DEPTH {
            for inner in children.filter_map(|child| self.box_at(child)) {
                self.add_stretches(inner, depth + 1, stretches);
            }
            return;
        }
        let elements = &self.document.elements;
        let own_flow = self.flows[container];
        let is_better_place = |&inner: &usize| {
            depth < MAX_DEPTH
                && (own_flow.end.is_none() || self.leads_to_text(inner, own_flow.long_paragraphs, depth))
        };
        let core = self.core(container).filter(is_better_place);
        let text = elements[container].text.clone();
        let text_end = core.map(|core| elements[core].text.end).or(flow_end).unwrap_or(text.end);
        let is_later = |&child: &usize| elements[child].text.start >= text_end && Some(child) > core;
        let breaks: Vec<usize> = children
            .filter(|child| is_later(child) && (self.may_continue(*child) || self.ends_text(*child)))
            .collect();
        let end_at = |at: usize| breaks.get(at).map_or(End::Of(container), |&next| End::Before(next));
        match core {
            Some(core) => self.add_stretches(core, depth + 1, stretches),
            None => {
                let later: usize = breaks.iter().map(|&child| self.weights[child]).sum();
                let weight = self.weights[container].saturating_sub(later);
                stretches.extend(self.stretch(text.start..text_end, weight, end_at(0), false));
            }
        }
        for (at, &child) in breaks.iter().enumerate().filter(|&(_, &child)| self.may_continue(child)) {
            // A box after the core may be beside it, and have a text column of its own.
            if let Some(inner) = core.and(self.box_at(child)).filter(is_better_place) {
                self.add_stretches(inner, depth + 1, stretches);
            } else {
                let text = elements[child].text.clone();
                stretches.extend(self.stretch(text, self.weights[child], end_at(at + 1), core.is_none()));
            }
        }
    }

    /// `None` if it lies before the title.
    fn stretch(&self, text: Range<usize>, weight: usize, end: End, continues: bool) -> Option<Stretch<End>> {
        if self.title.is_some_and(|title| text.end <= title) {
            return None;
        }
        let blocks = self.document.blocks_in(&text);
        let is_content = |block: &Block| self.weights[block.element] > 0;
        let longest = blocks.iter().max_by_key(|block| (is_content(block), block.text.len()))?;
        let longest_text = self.document.text[longest.text.clone()].trim_end();
        let holds_title = self.title.is_some_and(|title| text.contains(&title));
        let is_byline = blocks.len() < 3 && !longest_text.ends_with(SENTENCE_ENDS) && !holds_title;
        let reads_like_text = longest.unlinked_bytes().min(weight) >= MIN_RUNNING_BYTES;
        Some(Stretch {
            end,
            weight: if is_byline && !reads_like_text { 1 } else { weight as u32 },
            holds_title,
            is_running: continues || reads_like_text || holds_title && blocks.len() > 1,
            digest: crc32fast::hash(longest_text.as_bytes()),
        })
    }

    /// Where the last thing ends that shows the element's children to be stacked. `None` if nothing does.
    fn flow_end(&self, container: usize) -> Option<usize> {
        let elements = &self.document.elements;
        let with_content = || self.document.children(container).filter(|&child| self.weights[child] > 0);
        let mut looks: HashMap<_, usize> = HashMap::default();
        for child in with_content() {
            *looks.entry(elements[child].name.look()).or_default() += 1;
        }
        // Two boxes that look alike may be columns, and more are subsections or entries.
        let is_one_of_a_series = |child: usize| {
            let alike = looks[&elements[child].name.look()];
            match elements[child].tag {
                Tag::Section | Tag::Article => alike >= 2,
                _ => alike >= 3 && !elements[child].name.is_bare(),
            }
        };
        let last =
            with_content().filter(|&child| self.box_at(child).is_none() || is_one_of_a_series(child)).last();
        last.map(|child| elements[child].text.end).max(self.flows[container].end)
    }

    /// The box inside an element that holds nearly all of its text, unless the element has paragraphs too.
    fn core(&self, container: usize) -> Option<usize> {
        let elements = &self.document.elements;
        let children = || self.document.children(container);
        let core = children().find(|&child| self.weights[child] * 3 >= self.weights[container] * 2)?;
        let look = elements[core].name.look();
        let is_subsection = elements[core].tag == Tag::Section && elements[container].tag == Tag::Section;
        let has_twin = children()
            .any(|other| other != core && self.weights[other] > 0 && elements[other].name.look() == look);
        // A product's button belongs with its description.
        let is_button =
            |later: usize| matches!(elements[later].name.tag(), "form" | "button") && !self.is_apart[later];
        let has_button = children().find(|&later| later > core).is_some_and(is_button);
        let stands_alone =
            !is_subsection && !has_twin && !has_button && self.flows[container].long_paragraphs < 2;
        self.box_at(core).filter(|_| stands_alone)
    }

    /// Whether the box holds text with at least so many long paragraphs, rather than a grid of cards or a framed listing.
    fn leads_to_text(&self, outer: usize, long_paragraphs: usize, depth: usize) -> bool {
        let leads_on =
            |inner: usize| depth < MAX_DEPTH && self.leads_to_text(inner, long_paragraphs, depth + 1);
        if self.flows[outer].end.is_some() && self.flows[outer].long_paragraphs >= long_paragraphs {
            true
        } else if self.flow_end(outer).is_some() {
            self.core(outer).is_some_and(leads_on)
        } else {
            self.document.children(outer).filter_map(|child| self.box_at(child)).any(leads_on)
        }
    }

    /// The element, if it is a box with content that could hold the panel. For a table that lays the
    /// page out, that is its main cell.
    fn box_at(&self, element: usize) -> Option<usize> {
        let elements = &self.document.elements;
        let holds_most = |element: usize| self.weights[element] * 2 > self.weights[0];
        match (elements[element].tag, elements[element].name.tag()) {
            _ if self.weights[element] == 0 => None,
            _ if elements[element].marks.is_folded => None,
            (Tag::Body | Tag::Main | Tag::Article | Tag::Section, _) | (_, "div") => Some(element),
            _ if !holds_most(element) => None,
            (_, "table") => (element..elements[element].end)
                .find(|&cell| elements[cell].name.tag() == "td" && holds_most(cell)),
            (_, "a") => None,
            (Tag::Inline | Tag::Aside | Tag::Header, _) | (_, "form" | "center") => Some(element),
            _ => None,
        }
    }

    /// Whether a child after the text may be more of it. Footnotes and warnings are often an `<aside>`,
    /// and a book's sidebar is a box of text.
    fn may_continue(&self, child: usize) -> bool {
        let element = &self.document.elements[child];
        let is_aside = element.name.tag() == "aside" && !element.marks.is_template;
        let is_box_of_text = element.marks.is_sidebar
            && self
                .document
                .blocks_in(&element.text)
                .iter()
                .any(|block| block.unlinked_bytes() >= MIN_RUNNING_BYTES);
        self.weights[child] > 0 || is_aside && !element.text.is_empty() || is_box_of_text
    }

    fn ends_text(&self, child: usize) -> bool {
        let element = &self.document.elements[child];
        let is_only_tags = element.marks.is_filing && element.tag != Tag::Aside;
        let is_apart = self.is_apart[child] || self.weights[child] == 0 && !element.text.is_empty();
        is_apart && element.tag.is_block() && !element.marks.is_hidden && !is_only_tags
    }
}

/// The element in whose flow a block stands. A heading may be wrapped in boxes that hold nothing else.
fn holder(document: &Document, weights: &[usize], block: usize) -> usize {
    let parent = |element: usize| document.elements[element].parent;
    match document.elements[block].tag {
        Tag::Paragraph => parent(block),
        Tag::Heading(_) => {
            let outwards = std::iter::successors(Some(parent(block)), |&inner| Some(parent(inner)));
            let is_more =
                |&outer: &usize| weights[outer] > weights[block] || document.elements[outer].tag == Tag::Main;
            outwards.take(MAX_HEADING_BOXES + 1).find(is_more).unwrap_or(parent(block))
        }
        _ => block,
    }
}

/// Whether each element is hidden, or is in comments, paging links or tags that follow the content.
fn apart_elements(document: &Document, title: Option<usize>, first_prose: Option<usize>) -> Vec<bool> {
    static COUNT_OF_COMMENTS: LazyLock<Regex> = LazyLock::new(|| {
        r"(?i)^\d+ (?:[ck]omm?ent|repl[iy]|respons|thoughts? on|antwort)".parse().expect("a valid pattern")
    });
    let elements = &document.elements;
    // A manual's section may be about comments, and then stands among other sections.
    let mut plain_sections = vec![0; elements.len()];
    for element in elements.iter().filter(|element| element.tag == Tag::Section) {
        plain_sections[element.parent] += usize::from(element.name.is_bare() && !element.marks.is_afterword);
    }
    document.inherit(false, |is_outer_apart, _, element| {
        let marks = element.marks;
        let holds_title = title.is_some_and(|title| element.text.contains(&title));
        let follows_prose = first_prose.is_some_and(|end| element.text.start >= end);
        let is_subsection = element.tag == Tag::Section
            && element.name.is_bare()
            && (elements[element.parent].tag == Tag::Section || plain_sections[element.parent] > 0);
        let is_small = element.text.len() <= MAX_MARKED_BYTES;
        let counts_comments = || {
            element.tag.is_block()
                && element.tag != Tag::Paragraph
                && COUNT_OF_COMMENTS.is_match(&document.text[element.text.clone()])
        };
        let is_addition = (marks.is_afterword || counts_comments()) && !is_subsection
            || is_small && (marks.is_paging || marks.is_filing);
        is_outer_apart || follows_prose && is_addition || marks.is_hidden && title.is_some() && !holds_title
    })
}
