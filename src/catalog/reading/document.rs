//! A fetched page as a list of elements and blocks of text, with no judgement of what they are for.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use lol_html::html_content::{self, TextChunk, TextType};
use lol_html::{HtmlRewriter, Settings, element, end_tag, text};

use super::marks::{Marks, Tag};
use super::selectors::Name;

/// Past these bounds, text and links count as part of the last element that was kept.
const MAX_ELEMENTS: usize = 200_000;
const MAX_ANCHORS: usize = 100_000;
const MAX_TEXT_BYTES: usize = 2 << 20;
const MAX_STATEMENTS: usize = 2_000;

/// Elements are named by their place in `elements`. The first stands for the whole page, and each
/// other one comes after its parent.
pub(super) struct Document {
    pub elements: Vec<Element>,
    /// All that a reader can see, with single spaces, and with character references as they are written.
    pub text: String,
    pub blocks: Vec<Block>,
    pub anchors: Vec<Anchor>,
    pub statements: Vec<Statement>,
    pub json_ld: Vec<String>,
    /// The classes of `<body>`.
    pub body_classes: String,
}

pub(super) struct Element {
    pub parent: usize,
    pub tag: Tag,
    pub marks: Marks,
    pub name: Name,
    /// The offset of its start tag in the page.
    pub source_start: usize,
    /// The number after that of the last element inside it.
    pub end: usize,
    pub text: Range<usize>,
}

/// The text between one block-level tag and the next, such as a paragraph or a heading.
pub(super) struct Block {
    pub element: usize,
    pub text: Range<usize>,
    /// How many of its bytes are the text of links that leave the page.
    pub linked_bytes: usize,
    pub anchors: Range<usize>,
}

impl Block {
    pub fn unlinked_bytes(&self) -> usize {
        self.text.len().saturating_sub(self.linked_bytes)
    }
}

pub(super) struct Anchor {
    pub element: usize,
    /// It has no fragment.
    pub href: String,
    pub rel: String,
}

/// A `<meta>`, a `<time>`, an `hreflang` link or a microdata attribute.
pub(super) struct Statement {
    pub element: usize,
    /// In lower case.
    pub name: String,
    /// `None` where the element's text is the value.
    pub value: Option<String>,
}

impl Statement {
    pub const TIME: &str = "<time>";
    pub const TYPE: &str = "<itemtype>";
    /// The language follows it in the name, and the value is the address.
    pub const TRANSLATION: &str = "<hreflang>";
}

impl Document {
    pub fn parse(html: &str) -> Self {
        let parser = Rc::new(RefCell::new(Parser::new()));
        let settings = Settings::new()
            .with_strict(false)
            .append_element_content_handler(element!("*", |element| {
                let Some(opened) = parser.borrow_mut().open(element) else { return Ok(()) };
                let parser = parser.clone();
                element.on_end_tag(end_tag!(move |_| {
                    parser.borrow_mut().close(opened);
                    Ok(())
                }))
            }))
            .append_element_content_handler(text!("script[type*='ld+json' i]", |text| {
                if let Some(json) = parser.borrow_mut().document.json_ld.last_mut() {
                    json.push_str(text.as_str());
                }
                Ok(())
            }))
            .append_document_content_handler(lol_html::doc_text!(|text| {
                parser.borrow_mut().add_text(text);
                Ok(())
            }));
        let mut rewriter = HtmlRewriter::new(settings, |_: &[u8]| {});
        // No handler fails and no memory limit is set, so there is no error to act on.
        let _ = rewriter.write(html.as_bytes()).and_then(|()| rewriter.end());
        let mut parser = parser.replace(Parser::new());
        parser.end_block();
        parser.close(0);
        parser.document
    }

    pub fn text_of(&self, element: usize) -> &str {
        self.text[self.elements[element].text.clone()].trim()
    }

    /// The blocks that start in a range of the text.
    pub fn blocks_in(&self, text: &Range<usize>) -> &[Block] {
        let before = |offset: usize| self.blocks.partition_point(|block| block.text.start < offset);
        self.blocks.get(before(text.start)..before(text.end)).unwrap_or_default()
    }

    pub fn children(&self, parent: usize) -> impl Iterator<Item = usize> {
        let inside = move |element: usize| (element < self.elements[parent].end).then_some(element);
        std::iter::successors(inside(parent + 1), move |&child| inside(self.elements[child].end))
    }

    /// Gives each element a value that follows from its parent's.
    pub fn inherit<T: Copy>(&self, root: T, own: impl Fn(T, usize, &Element) -> T) -> Vec<T> {
        let mut values = vec![root];
        for (index, element) in self.elements.iter().enumerate().skip(1) {
            values.push(own(values[element.parent], index, element));
        }
        values
    }
}

struct Parser {
    document: Document,
    open: Vec<Open>,
    block: Block,
}

/// An element whose end has not come, and what holds inside it.
#[derive(Clone, Copy, Default)]
struct Open {
    element: usize,
    /// The nearest block-level element.
    block: usize,
    is_link: bool,
    is_unread: bool,
}

impl Parser {
    fn new() -> Self {
        let root = Element {
            parent: 0,
            tag: Tag::Body,
            marks: Marks::default(),
            name: Name::of_page(),
            source_start: 0,
            end: 1,
            text: 0..0,
        };
        let document = Document {
            elements: vec![root],
            text: String::new(),
            blocks: Vec::new(),
            anchors: Vec::new(),
            statements: Vec::new(),
            json_ld: Vec::new(),
            body_classes: String::new(),
        };
        let block = Block { element: 0, text: 0..0, linked_bytes: 0, anchors: 0..0 };
        Self { document, open: vec![Open::default()], block }
    }

    fn current(&self) -> Open {
        self.open.last().copied().unwrap_or_default()
    }

    /// Returns the element's number, if its end tag is wanted.
    fn open(&mut self, source: &html_content::Element) -> Option<usize> {
        let name = source.tag_name();
        let tag = Tag::of(&name, source);
        if tag.is_block() {
            self.end_block();
        }
        self.close_sibling(tag);
        let parent = self.current();
        let has_room = self.document.elements.len() < MAX_ELEMENTS;
        let element = if has_room { self.document.elements.len() } else { parent.element };
        if has_room {
            let here = self.document.text.len();
            let marks = Marks::of(tag, source);
            self.document.elements.push(Element {
                parent: parent.element,
                tag,
                marks,
                name: Name::of(name.clone(), tag, source),
                source_start: source.source_location().bytes().start,
                end: element + 1,
                text: here..here,
            });
        }
        let is_link = self.add_anchor(&name, element, source);
        self.add_statements(&name, element, source);
        match &*name {
            "br" => self.add_space(),
            "body" => self.document.body_classes = attribute(source, "class").unwrap_or_default(),
            "script"
                if attribute(source, "type").is_some_and(|kind| kind.to_lowercase().contains("ld+json")) =>
            {
                self.document.json_ld.push(String::new());
            }
            _ => {}
        }
        if !has_room || !source.can_have_content() {
            return None;
        }
        self.open.push(Open {
            element,
            block: if tag.is_block() { element } else { parent.block },
            is_link: parent.is_link || is_link,
            is_unread: parent.is_unread || tag == Tag::Unread,
        });
        Some(element)
    }

    /// A paragraph needs no end tag before the next block, nor an item of a list before the next item.
    fn close_sibling(&mut self, tag: Tag) {
        let open = self.current().block;
        if tag.is_block() && self.document.elements[open].tag == Tag::Paragraph {
            self.close(open);
        }
        let open = self.current().block;
        if tag == Tag::Item && self.document.elements[open].tag == Tag::Item {
            self.close(open);
        }
    }

    /// Also closes the elements inside it that have no end tag of their own.
    fn close(&mut self, element: usize) {
        if self.open.binary_search_by_key(&element, |open| open.element).is_err() {
            return;
        }
        while let Some(inner) = self.open.pop_if(|inner| inner.element >= element) {
            if self.document.elements[inner.element].tag.is_block() {
                self.end_block();
            }
            self.document.elements[inner.element].end = self.document.elements.len();
            self.document.elements[inner.element].text.end = self.document.text.len();
        }
    }

    /// Returns whether the element is a link to some other address.
    fn add_anchor(&mut self, name: &str, element: usize, source: &html_content::Element) -> bool {
        let href = match name {
            "a" | "area" | "link" => attribute(source, "href"),
            "frame" => attribute(source, "src"),
            _ => None,
        };
        let Some(mut href) = href else { return false };
        href.truncate(href.find('#').unwrap_or(href.len()));
        let rel = attribute(source, "rel").unwrap_or_default().to_ascii_lowercase();
        let is_wanted = name != "link" || self.document.elements[element].marks.is_paging;
        let is_link = !href.is_empty() && is_wanted;
        if is_link && self.document.anchors.len() < MAX_ANCHORS {
            self.document.anchors.push(Anchor { element, href, rel });
        }
        is_link
    }

    fn add_statements(&mut self, name: &str, element: usize, source: &html_content::Element) {
        let first_of = |names: &[&str]| names.iter().find_map(|name| attribute(source, name));
        let mut add = |name: &str, value| {
            if self.document.statements.len() < MAX_STATEMENTS {
                self.document.statements.push(Statement { element, name: name.to_lowercase(), value });
            }
        };
        if let Some(kind) = attribute(source, "itemtype") {
            add(Statement::TYPE, Some(kind));
        }
        let property = if name == "meta" { &["itemprop", "property", "name"][..] } else { &["itemprop"] };
        if let Some(properties) = first_of(property) {
            for property in properties.split_whitespace() {
                add(property, first_of(&["content", "datetime", "href", "src"]));
            }
        } else if name == "time" {
            add(Statement::TIME, attribute(source, "datetime"));
        } else if name == "link"
            && let Some(language) = attribute(source, "hreflang")
        {
            add(&format!("{}{language}", Statement::TRANSLATION), attribute(source, "href"));
        }
    }

    fn add_text(&mut self, chunk: &TextChunk) {
        let inside = self.current();
        let before = self.document.text.len();
        if chunk.text_type() != TextType::Data || inside.is_unread || before > MAX_TEXT_BYTES {
            return;
        }
        for (place, word) in
            chunk.as_str().split(|character: char| character.is_ascii_whitespace()).enumerate()
        {
            if place > 0 {
                self.add_space();
            }
            self.document.text.push_str(word);
        }
        let added = self.document.text.len() - before;
        if added > 0 {
            self.block.element = inside.block;
            self.block.linked_bytes += if inside.is_link { added } else { 0 };
        }
    }

    fn add_space(&mut self) {
        let text = &mut self.document.text;
        if !text.is_empty() && !text.ends_with(' ') {
            text.push(' ');
        }
    }

    fn end_block(&mut self) {
        let text = self.block.text.start..self.document.text.len();
        let anchors = self.block.anchors.start..self.document.anchors.len();
        self.add_space();
        let here = self.document.text.len();
        let next = Block { element: 0, text: here..here, linked_bytes: 0, anchors: anchors.end..anchors.end };
        let ended = std::mem::replace(&mut self.block, next);
        // A link around a block has its text in that block.
        if text.is_empty() {
            self.block.anchors.start = anchors.start;
        } else {
            self.document.blocks.push(Block { text, anchors, ..ended });
        }
    }
}

pub(super) fn attribute(element: &html_content::Element, name: &str) -> Option<String> {
    element.get_attribute(name).map(|value| htmlize::unescape_attribute(value).trim().to_owned())
}
