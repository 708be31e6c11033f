//! Where a page's own content may end, as far as the page alone can tell.
//!
//! The site's CSS is not known, so any element might lay its children out in a row, where one more would
//! squeeze the text. An element that holds paragraphs or headings itself does not. So the panel becomes a
//! sibling of those, or else goes inside the box that holds the text.

use std::ops::Range;

use foldhash::HashMap;

use super::document::{Block, Document};
use super::layout::{Layout, MAX_MARKED_BYTES, Part};
use super::marks::Tag;
use crate::catalog::survey::Stretch;

/// Boxes that are nested deeper than this are taken as one.
const MAX_DEPTH: usize = 64;
const MAX_STRETCHES: usize = 6;
const MIN_PARAGRAPH_BYTES: usize = 60;
/// Captions, bylines and the entries in a table of contents are shorter than this.
const MIN_RUNNING_BYTES: usize = 100;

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
        content.add_stretches(0, 0, &mut stretches);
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

        let mut weights = vec![0; elements.len()];
        let mut flows = vec![Flow::default(); elements.len()];
        for (block, part) in document.blocks.iter().zip(&layout.parts) {
            weights[block.element] += match part {
                _ if is_apart[block.element] => continue,
                Part::Template => continue,
                Part::Own => block.text.len(),
                Part::Links | Part::Teaser(_) => block.text.len().div_ceil(4),
            };
            let holder = match &elements[block.element] {
                element if matches!(element.tag, Tag::Paragraph | Tag::Heading(_)) => element.parent,
                _ => block.element,
            };
            flows[holder].end = Some(block.text.end);
            flows[holder].long_paragraphs += usize::from(block.text.len() >= MIN_PARAGRAPH_BYTES);
        }
        for (index, element) in elements.iter().enumerate().skip(1).rev() {
            weights[element.parent] += weights[index];
        }
        let is_apart = (0..elements.len()).map(|at| is_apart[at] || layout.is_template(at)).collect();
        Self { document, title, is_apart, weights, flows }
    }

    fn add_stretches(&self, container: usize, depth: usize, stretches: &mut Vec<Stretch<End>>) {
        let children: Vec<usize> = self.document.children(container).collect();
        let flow_end = self.flow_end(container, &children);
        if flow_end.is_none() && depth < MAX_DEPTH {
            for inner in children.iter().filter_map(|&child| self.box_at(child)) {
                self.add_stretches(inner, depth + 1, stretches);
            }
            return;
        }
        let elements = &self.document.elements;
        let core = self.core(container).filter(|&core| depth < MAX_DEPTH && self.leads_to_text(core));
        let text = elements[container].text.clone();
        let text_end = core.map(|core| elements[core].text.end).or(flow_end).unwrap_or(text.end);
        let is_later = |&child: &usize| elements[child].text.start >= text_end && Some(child) > core;
        let breaks: Vec<usize> = children
            .into_iter()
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
            let text = elements[child].text.clone();
            stretches.extend(self.stretch(text, self.weights[child], end_at(at + 1), core.is_none()));
        }
    }

    /// `None` if it lies before the title.
    fn stretch(&self, text: Range<usize>, weight: usize, end: End, continues: bool) -> Option<Stretch<End>> {
        if self.title.is_some_and(|title| text.end <= title) {
            return None;
        }
        let blocks = self.document.blocks_in(&text).iter();
        let longest = blocks.max_by_key(|block| (self.weights[block.element] > 0, block.unlinked_bytes()))?;
        let holds_title = self.title.is_some_and(|title| text.contains(&title));
        let reads_like_text = longest.unlinked_bytes().min(weight) >= MIN_RUNNING_BYTES;
        Some(Stretch {
            end,
            weight: weight as u32,
            holds_title,
            is_running: continues || holds_title || reads_like_text,
            digest: crc32fast::hash(self.document.text[longest.text.clone()].as_bytes()),
        })
    }

    /// Where the last thing ends that shows the element's children to be stacked. `None` if nothing does.
    fn flow_end(&self, container: usize, children: &[usize]) -> Option<usize> {
        let elements = &self.document.elements;
        let with_content = || children.iter().copied().filter(|&child| self.weights[child] > 0);
        let mut looks: HashMap<_, usize> = HashMap::default();
        for child in with_content() {
            *looks.entry(elements[child].name.look()).or_default() += 1;
        }
        // Two boxes that look alike may be columns, and more are subsections or entries.
        let is_one_of_a_series = |child: usize| {
            let needed = if matches!(elements[child].tag, Tag::Section | Tag::Article) { 2 } else { 3 };
            looks[&elements[child].name.look()] >= needed
        };
        let last = with_content().rfind(|&child| self.box_at(child).is_none() || is_one_of_a_series(child));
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
        let stands_alone = !is_subsection && !has_twin && self.flows[container].long_paragraphs < 2;
        self.box_at(core).filter(|_| stands_alone)
    }

    /// Whether the box holds paragraphs, rather than a grid of cards or a framed listing.
    fn leads_to_text(&self, core: usize) -> bool {
        let mut cores = std::iter::successors(Some(core), |&outer| self.core(outer)).take(MAX_DEPTH);
        cores.any(|inner| self.flows[inner].end.is_some())
    }

    /// The element, if it is a box with content that could hold the panel. For a table that lays the
    /// page out, that is its main cell.
    fn box_at(&self, element: usize) -> Option<usize> {
        let elements = &self.document.elements;
        let holds_most = |element: usize| self.weights[element] * 2 > self.weights[0];
        match (elements[element].tag, elements[element].name.tag()) {
            _ if self.weights[element] == 0 => None,
            _ if elements[element].marks.is_tab => None,
            (Tag::Body | Tag::Main | Tag::Article | Tag::Section, _) | (_, "div") => Some(element),
            _ if !holds_most(element) => None,
            (_, "table") => (element..elements[element].end)
                .find(|&cell| elements[cell].name.tag() == "td" && holds_most(cell)),
            (_, "a") => None,
            (Tag::Inline | Tag::Aside | Tag::Header, _) | (_, "form" | "center") => Some(element),
            _ => None,
        }
    }

    /// Whether a child after the text may be more of it. Footnotes and warnings are often an `<aside>`.
    fn may_continue(&self, child: usize) -> bool {
        let element = &self.document.elements[child];
        let is_mostly_text = || {
            let blocks = self.document.blocks_in(&element.text);
            blocks.iter().map(Block::unlinked_bytes).sum::<usize>() * 2 > element.text.len()
        };
        self.weights[child] > 0
            || element.name.tag() == "aside" && !element.marks.is_template && is_mostly_text()
    }

    fn ends_text(&self, child: usize) -> bool {
        let element = &self.document.elements[child];
        let is_only_tags = element.marks.is_filing && element.tag != Tag::Aside;
        self.is_apart[child] && element.tag.is_block() && !element.marks.is_hidden && !is_only_tags
    }
}

/// Whether each element is hidden, or is in comments, paging links or tags that follow the content.
fn apart_elements(document: &Document, title: Option<usize>, first_prose: Option<usize>) -> Vec<bool> {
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
        let is_addition =
            marks.is_afterword && !is_subsection || is_small && (marks.is_paging || marks.is_filing);
        is_outer_apart || follows_prose && is_addition || marks.is_hidden && title.is_some() && !holds_title
    })
}
