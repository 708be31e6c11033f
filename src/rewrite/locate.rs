//! Finds the offset at which a fragment belongs, or why a body must be left alone.
//!
//! lol_html reports an end tag only if it saw the start tag, and a stray `</div>` can close the
//! body early. So the page is parsed inside a made-up `<html><body>`, which catches the closing
//! tags that the page's own elements miss.

use std::borrow::Cow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, Mutex};

use encoding_rs::{Encoding, ISO_2022_JP};
use lol_html::html_content::EndTag;
use lol_html::send::{Element, ElementContentHandlers, HtmlRewriter, Settings};
use lol_html::{HandlerResult, MemorySettings, Selector};

use crate::base::sync::lock;
use crate::identity::language::written_language;
use crate::message::directives::Directives;
use crate::message::fields::charset;
use crate::message::password::is_password_field;

const WRAPPER: &[u8] = b"<html><body><awars-root>";
/// Parses as a tag only where a fragment would too.
const PROBE: &[u8] = b"<awars-end>";
const BOM: &[u8] = "\u{feff}".as_bytes();
const DOCTYPE: &[u8] = b"<!doctype html";
/// After an unfinished tag, lol_html copies all of the next piece that it is given.
const FEED_BYTES: usize = 4 << 10;
const MAX_PARSER_BYTES: usize = 8 << 20;

/// Where the owner wants the fragment. A marker in the page or the end of the body serve otherwise.
#[derive(Default)]
pub struct Placement {
    pub selector: Option<Selector>,
    pub position: Position,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, serde::Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Position {
    Before,
    Start,
    #[default]
    End,
    After,
}

/// What the page says, before the fragment's place, that the fragment may depend on.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Facts {
    pub language: Option<String>,
    pub has_base: bool,
    pub has_password_field: bool,
    /// The owner chose the place, by selector or marker.
    pub placed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unsuitable {
    NotADocument,
    Encoding,
    Amp,
    Frameset,
    Noindex,
    OptedOut,
    /// The page ends inside a tag, comment, script or the like.
    Unclosed,
    TooComplex,
    Undecodable,
    CutShort,
    /// The parser panicked.
    Failed,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Spot {
    pub offset: usize,
    pub facts: Facts,
}

pub type Verdict = Result<Spot, Unsuitable>;

type Sink = Box<dyn FnMut(&[u8]) + Send>;

pub struct Locator {
    parser: HtmlRewriter<'static, Sink>,
    findings: Shared,
    /// Bytes that the parser has finished with, wrapper included.
    settled: Arc<AtomicUsize>,
    fed: usize,
    /// The body's first bytes after any byte-order mark and white space.
    lead: Vec<u8>,
    bom_bytes: usize,
    charset: Option<&'static Encoding>,
}

type Shared = Arc<Mutex<Findings>>;

#[derive(Default)]
struct Findings {
    verdict: Option<Verdict>,
    facts: Facts,
    is_document: bool,
    encoding_is_known: bool,
    open_html: usize,
    open_bodies: usize,
    /// Open elements whose content is not part of the page's flow.
    open_inert: usize,
    /// Where the last of those was closed. A `</body>` that closes one lies inside it.
    inert_end: usize,
    /// Where the page's first `<body>` tag ends.
    body_start: Option<usize>,
}

impl Locator {
    pub fn new(placement: &Placement, charset: Option<&'static Encoding>) -> Self {
        type Handler = fn(&mut Findings, &mut Element, &Shared) -> HandlerResult;
        static HANDLERS: LazyLock<[(Selector, Handler); 3]> = LazyLock::new(|| {
            let handlers: [(&str, Handler); 3] = [
                ("awars-root > :first-child", Findings::first_element),
                (
                    "html, head, body, meta, base, frameset, template, svg, awars-panel, awars-end",
                    Findings::element,
                ),
                ("input", |findings, input, _| {
                    findings.facts.has_password_field |=
                        input.get_attribute("type").is_some_and(|kind| is_password_field(&kind));
                    Ok(())
                }),
            ];
            handlers.map(|(selector, handler)| (selector.parse().expect("a valid selector"), handler))
        });
        let findings = Shared::default();
        let memory = MemorySettings::new().with_max_allowed_memory_usage(MAX_PARSER_BYTES);
        // Strict mode refuses ambiguous markup, which matters to a sanitiser and not here.
        let mut settings = Settings::new_send().with_strict(false).with_memory_settings(memory);
        for (selector, handler) in &*HANDLERS {
            settings = settings
                .append_element_content_handler((Cow::Borrowed(selector), handlers(&findings, *handler)));
        }
        if let Some(selector) = &placement.selector {
            let position = placement.position;
            let chosen = handlers(&findings, move |findings, element, shared| {
                findings.place(element, position, shared)
            });
            settings = settings.append_element_content_handler((Cow::Borrowed(selector), chosen));
        }
        let settled = Arc::new(AtomicUsize::new(0));
        let counter = settled.clone();
        let sink: Sink = Box::new(move |bytes| {
            counter.fetch_add(bytes.len(), Relaxed);
        });
        let mut locator = Self {
            parser: HtmlRewriter::new(settings, sink),
            findings,
            settled,
            fed: 0,
            lead: Vec::new(),
            bom_bytes: 0,
            charset,
        };
        locator.parse(WRAPPER);
        locator
    }

    /// Reads more of the page. After a verdict, the locator is spent.
    pub fn feed(&mut self, bytes: &[u8]) -> Option<Verdict> {
        if let Err(unsuitable) = self.read_lead(bytes) {
            return Some(Err(unsuitable));
        }
        self.fed += bytes.len();
        self.parse(bytes)
    }

    /// The verdict on a page that ended without one.
    pub fn finish(mut self) -> Verdict {
        if !lock(&self.findings).is_document {
            return Err(Unsuitable::NotADocument);
        }
        let verdict = self.parse(PROBE);
        let at_end = |verdict: &Verdict| verdict.as_ref().is_ok_and(|spot| spot.offset == self.fed);
        verdict.filter(at_end).unwrap_or(Err(Unsuitable::Unclosed))
    }

    /// The fragment's place is known not to lie before this offset.
    pub fn settled(&self) -> usize {
        self.settled.load(Relaxed).saturating_sub(WRAPPER.len())
    }

    /// Whether the last thing fed was the page's first `<body>` tag.
    pub fn is_at_body_start(&self) -> bool {
        lock(&self.findings).body_start == Some(self.fed)
    }

    fn parse(&mut self, bytes: &[u8]) -> Option<Verdict> {
        let written = catch_unwind(AssertUnwindSafe(|| {
            bytes.chunks(FEED_BYTES).try_for_each(|piece| self.parser.write(piece))
        }));
        match written {
            Ok(Ok(())) => None,
            // A handler stops the parser with an error. Any other error is its memory limit.
            Ok(Err(_)) => Some(lock(&self.findings).verdict.take().unwrap_or(Err(Unsuitable::TooComplex))),
            Err(_) => Some(Err(Unsuitable::Failed)),
        }
    }

    fn read_lead(&mut self, bytes: &[u8]) -> Result<(), Unsuitable> {
        for (&byte, at) in bytes.iter().zip(self.fed..) {
            if self.lead.len() == DOCTYPE.len() {
                break;
            } else if at == self.bom_bytes && BOM.get(at) == Some(&byte) {
                self.bom_bytes += 1;
            } else if !self.lead.is_empty() {
                self.lead.push(byte);
                lock(&self.findings).is_document |= self.lead.eq_ignore_ascii_case(DOCTYPE);
            } else if !byte.is_ascii_whitespace() {
                // A byte-order mark outranks the header, which outranks a meta tag.
                let has_bom = self.bom_bytes == BOM.len();
                if matches!(byte, 0xfe | 0xff)
                    || !has_bom && self.charset.is_some_and(|named| !named.is_ascii_compatible())
                {
                    return Err(Unsuitable::Encoding);
                } else if byte != b'<' {
                    return Err(Unsuitable::NotADocument);
                }
                lock(&self.findings).encoding_is_known = has_bom || self.charset.is_some();
                self.lead.push(byte);
            }
        }
        Ok(())
    }
}

fn handlers(
    findings: &Shared,
    handler: impl Fn(&mut Findings, &mut Element, &Shared) -> HandlerResult + Send + 'static,
) -> ElementContentHandlers<'static> {
    let findings = findings.clone();
    ElementContentHandlers::default()
        .element(move |element: &mut Element| handler(&mut lock(&findings), element, &findings))
}

fn on_end(
    element: &mut Element,
    findings: &Shared,
    handler: impl FnOnce(&mut Findings, &EndTag) -> HandlerResult + Send + 'static,
) -> HandlerResult {
    let findings = findings.clone();
    element.on_end_tag(Box::new(move |tag| handler(&mut lock(&findings), tag)))
}

impl Findings {
    /// XML sent as HTML may quote a whole page, but starts with an element of its own.
    fn first_element(&mut self, element: &mut Element, _: &Shared) -> HandlerResult {
        #[rustfmt::skip]
        let is_html = matches!(&*element.tag_name(),
            "html" | "head" | "body" | "frameset" | "title" | "meta" | "link" | "base" | "script" | "style"
            | "br" | "b" | "p" | "div" | "span" | "a" | "img" | "h1" | "pre" | "font" | "center" | "table");
        if is_html || self.is_document { Ok(()) } else { self.decide(Err(Unsuitable::NotADocument)) }
    }

    fn element(&mut self, element: &mut Element, shared: &Shared) -> HandlerResult {
        let (name, source) = (element.tag_name(), element.source_location().bytes());
        match &*name {
            "html" | "body" if source.start < WRAPPER.len() => on_end(element, shared, Self::outermost_ended),
            "awars-end" => self.found(source.start),
            "template" | "svg" if element.can_have_content() => {
                self.open_inert += 1;
                on_end(element, shared, |findings, tag| {
                    findings.open_inert -= 1;
                    findings.inert_end = tag.source_location().bytes().start;
                    Ok(())
                })
            }
            _ if self.open_inert > 0 => Ok(()),
            "html" => self.html(element, shared),
            "head" => {
                self.is_document = true;
                Ok(())
            }
            "body" => {
                self.is_document = true;
                self.open_bodies += 1;
                self.body_start.get_or_insert(source.end - WRAPPER.len());
                on_end(element, shared, |findings, tag| {
                    findings.open_bodies -= 1;
                    findings.outermost_ended(tag)
                })
            }
            "meta" if self.body_start.is_none() => self.meta(element),
            "base" => {
                self.facts.has_base = true;
                Ok(())
            }
            "frameset" if self.body_start.is_none() => self.decide(Err(Unsuitable::Frameset)),
            "awars-panel" => self.place(element, Position::Start, shared),
            _ => Ok(()),
        }
    }

    fn html(&mut self, element: &mut Element, shared: &Shared) -> HandlerResult {
        if element.attributes().iter().any(|attribute| matches!(&*attribute.name(), "amp" | "\u{26a1}")) {
            return self.decide(Err(Unsuitable::Amp));
        }
        self.is_document = true;
        self.open_html += 1;
        if self.facts.language.is_none() && self.body_start.is_none() {
            self.facts.language = element.get_attribute("lang").and_then(|tag| written_language(&tag));
        }
        on_end(element, shared, |findings, tag| {
            findings.open_html -= 1;
            findings.outermost_ended(tag)
        })
    }

    fn meta(&mut self, element: &Element) -> HandlerResult {
        let content = || element.get_attribute("content");
        let mut directives = Directives::default();
        if let Some(name) = element.get_attribute("name") {
            directives.add_meta(&name, content);
        } else if !self.encoding_is_known {
            let label =
                element.get_attribute("charset").and_then(|label| Encoding::for_label(label.as_bytes()));
            let named = label.or_else(|| charset(content()?.as_bytes()));
            self.encoding_is_known = named.is_some();
            // A meta tag that names UTF-16 means UTF-8, or it could not have been read.
            if named == Some(ISO_2022_JP) {
                return self.decide(Err(Unsuitable::Encoding));
            }
        }
        match directives {
            Directives { noindex: true, .. } => self.decide(Err(Unsuitable::Noindex)),
            Directives { no_panel: true, .. } => self.decide(Err(Unsuitable::OptedOut)),
            _ => Ok(()),
        }
    }

    /// `tag` closed an `html` or `body` element, perhaps only by closing something around it.
    fn outermost_ended(&mut self, tag: &EndTag) -> HandlerResult {
        let ends_page = match &*tag.name() {
            "body" => self.open_bodies == 0,
            "html" => self.open_bodies == 0 && self.open_html == 0,
            _ => false,
        };
        let at = tag.source_location().bytes().start;
        if ends_page && self.open_inert == 0 && self.inert_end != at { self.found(at) } else { Ok(()) }
    }

    fn place(&mut self, element: &mut Element, position: Position, shared: &Shared) -> HandlerResult {
        let (name, source) = (element.tag_name(), element.source_location().bytes());
        #[rustfmt::skip]
        let holds_no_markup = matches!(&*name,
            "script" | "style" | "textarea" | "title" | "xmp" | "iframe" | "noembed" | "noframes" | "noscript"
            | "plaintext" | "select" | "option" | "html" | "head" | "meta" | "link" | "base");
        let outside_body = name == "body" && matches!(position, Position::Before | Position::After);
        if holds_no_markup
            || outside_body
            || self.open_inert > 0
            || source.start < WRAPPER.len()
            || name == "awars-end"
        {
            return Ok(());
        }
        let placed = |findings: &mut Self, at| {
            findings.facts.placed = true;
            findings.found(at)
        };
        match position {
            Position::Before => placed(self, source.start),
            Position::End | Position::After if element.can_have_content() => {
                on_end(element, shared, move |findings, tag| {
                    let source = tag.source_location().bytes();
                    placed(
                        findings,
                        if position == Position::After && tag.name() == name {
                            source.end
                        } else {
                            source.start
                        },
                    )
                })
            }
            _ => placed(self, source.end),
        }
    }

    fn found(&mut self, at: usize) -> HandlerResult {
        let spot = Spot { offset: at - WRAPPER.len(), facts: std::mem::take(&mut self.facts) };
        self.decide(if self.is_document { Ok(spot) } else { Err(Unsuitable::NotADocument) })
    }

    fn decide(&mut self, verdict: Verdict) -> HandlerResult {
        self.verdict = Some(verdict);
        Err(std::fmt::Error.into())
    }
}
