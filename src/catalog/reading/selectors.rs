//! Names an element by a CSS selector that other pages of its template will match too.

use std::cell::Cell;

use lol_html::html_content::Element;
use lol_html::{ElementContentHandlers, HtmlRewriter, Settings};

use super::document::Document;
use super::ending::End;
use super::marks::{Tag, names_content};
use crate::catalog::survey::Boundary;
use crate::rewrite::Position;

const MAX_STEPS: usize = 6;
const MAX_NAME_BYTES: usize = 60;

/// What a selector may call one element.
pub(super) struct Name {
    tag: String,
    /// A class or an id that is not particular to the page, with its `.` or `#`. It may be empty.
    label: String,
    /// A digest of all its classes, which is 0 for none.
    classes: u32,
}

impl Name {
    pub fn of_page() -> Self {
        Self { tag: "body".into(), label: String::new(), classes: 0 }
    }

    pub fn of(name: String, tag: Tag, element: &Element) -> Self {
        let classes = element.get_attribute("class").unwrap_or_default();
        let reusable = || classes.split_ascii_whitespace().filter(|class| is_reusable(class));
        // A class for the content tells an element from others better than those for its layout do.
        let class = reusable().find(|class| names_content(class)).or_else(|| reusable().next());
        let label = match (tag, class) {
            // The body's classes change with the page and the visitor.
            (Tag::Body, _) => None,
            (_, Some(class)) => Some(format!(".{class}")),
            (_, None) => element.get_attribute("id").filter(|id| is_reusable(id)).map(|id| format!("#{id}")),
        };
        Self { tag: name, label: label.unwrap_or_default(), classes: crc32fast::hash(classes.as_bytes()) }
    }

    pub fn tag(&self) -> &str {
        &self.tag
    }

    /// Whether it has no class.
    pub fn is_bare(&self) -> bool {
        self.classes == 0
    }

    /// Elements with the same look have the same tag and classes.
    pub fn look(&self) -> (&str, u32) {
        (&self.tag, self.classes)
    }
}

/// Whether a name needs no escaping, and does not end in a number such as a post's.
fn is_reusable(name: &str) -> bool {
    let stem = name.trim_end_matches(|character: char| character.is_ascii_digit());
    let digits = name.len() - stem.len();
    let is_numbered = digits > 1 || digits == 1 && stem.ends_with(['-', '_']);
    name.len() <= MAX_NAME_BYTES
        && name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_'))
        && !is_numbered
}

/// For each end, the shortest selector that lol_html matches with the right element and no other.
pub(super) fn boundaries(html: &str, document: &Document, ends: &[End]) -> Vec<Option<Boundary>> {
    let trials: Vec<Vec<Trial>> = ends.iter().map(|&end| trials(document, end)).collect();
    let mut settings = Settings::new().with_strict(false);
    for trial in trials.iter().flatten() {
        let Ok(selector) = trial.selector.parse() else { continue };
        let count = ElementContentHandlers::default().element(|element: &mut Element| {
            trial.matches.set(trial.matches.get() + 1);
            trial.last_match.set(element.source_location().bytes().start);
            Ok(())
        });
        settings = settings.append_element_content_handler((std::borrow::Cow::Owned(selector), count));
    }
    let mut parser = HtmlRewriter::new(settings, |_: &[u8]| {});
    // No handler fails and no memory limit is set, so there is no error to act on.
    let _ = parser.write(html.as_bytes()).and_then(|()| parser.end());

    let boundary = |(&end, trials): (&End, Vec<Trial>)| {
        let (element, position) = match end {
            End::Of(element) if document.elements[element].tag == Tag::Body => return Some(Boundary::Body),
            End::Of(element) => (element, Position::End),
            End::Before(element) => (element, Position::Before),
        };
        let start = document.elements[element].source_start;
        let sole =
            trials.into_iter().find(|trial| trial.matches.get() == 1 && trial.last_match.get() == start);
        Some(Boundary::Element { selector: sole?.selector, position })
    };
    ends.iter().zip(trials).map(boundary).collect()
}

#[derive(Default)]
struct Trial {
    selector: String,
    matches: Cell<usize>,
    last_match: Cell<usize>,
}

/// The selectors to try, the most general first.
fn trials(document: &Document, end: End) -> Vec<Trial> {
    // What follows the content is named with its parent, since a footer elsewhere would be no place for it.
    let (element, min_steps) = match end {
        End::Of(element) => (element, 1),
        End::Before(element) => (element, 2),
    };
    let is_top = |element: usize| document.elements[element].tag == Tag::Body;
    let upwards = |&inner: &usize| (!is_top(inner)).then(|| document.elements[inner].parent);
    let chain: Vec<usize> = std::iter::successors(Some(element), upwards).take(MAX_STEPS).collect();
    let named: Vec<String> = chain.iter().map(|&element| step(document, element)).collect();
    let counted: Vec<String> = chain.iter().map(|&element| counted_step(document, element)).collect();
    let is_telling =
        |length: &usize| !matches!(&*named[length - 1], "div" | "section" | "td" | "tr" | "tbody");
    let mut selectors = Vec::new();
    // An unclosed `<p>` or a missing `<body>` gives lol_html other parents than a browser sees.
    for (steps, combinator) in [(&named, " > "), (&named, " "), (&counted, " > ")] {
        for length in (min_steps..=chain.len()).filter(|length| *length == chain.len() || is_telling(length))
        {
            let path: Vec<&str> = steps[..length].iter().rev().map(String::as_str).collect();
            selectors.push(path.join(combinator));
        }
    }
    if min_steps == 2 {
        selectors.push(named[0].clone());
    }
    selectors.into_iter().map(|selector| Trial { selector, ..Trial::default() }).collect()
}

fn step(document: &Document, element: usize) -> String {
    let element = &document.elements[element];
    let name = &element.name;
    match element.tag {
        Tag::Body => "body".into(),
        // Their ids are mostly made from their titles.
        Tag::Section | Tag::Article if name.label.starts_with('#') && !element.marks.is_afterword => {
            name.tag.clone()
        }
        _ => format!("{}{}", name.tag, name.label),
    }
}

/// The element's step, with its number if a sibling has the same tag.
fn counted_step(document: &Document, element: usize) -> String {
    let own = &document.elements[element];
    let twins: Vec<usize> = document
        .children(own.parent)
        .filter(|&other| document.elements[other].name.tag == own.name.tag)
        .collect();
    match twins.iter().position(|&twin| twin == element) {
        Some(at) if twins.len() > 1 => format!("{}:nth-of-type({})", step(document, element), at + 1),
        _ => step(document, element),
    }
}
