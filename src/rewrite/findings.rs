//! What the locator makes of each tag that lol_html shows it.
//!
//! lol_html reports an end tag only if it saw the start tag, and a stray `</div>` can close the
//! body early. So the page is parsed inside a made-up `<html><body>`, which catches the closing
//! tags that the page's own elements miss.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock, Mutex};

use encoding_rs::{Encoding, ISO_2022_JP};
use lol_html::html_content::EndTag;
use lol_html::send::{Element, ElementContentHandlers, Settings};
use lol_html::{HandlerResult, Selector};

use super::candidates::Candidates;
use super::locate::{Facts, Spot, Unsuitable, Verdict};
use super::placement::{PlaceFound, Placement, Position};
use crate::base::sync::lock;
use crate::identity::language::written_language;
use crate::message::directives::Directives;
use crate::message::fields::charset;
use crate::message::password::is_password_field;

pub(super) const WRAPPER: &[u8] = b"<html><body><awars-root>";

pub(super) type Shared = Arc<Mutex<Findings>>;

#[derive(Default)]
pub(super) struct Findings {
    pub verdict: Option<Verdict>,
    pub is_document: bool,
    pub encoding_is_known: bool,
    /// Where the page's first `<body>` tag ends.
    pub body_start: Option<usize>,
    pub candidates: Candidates,
    facts: Facts,
    ignores_marker: bool,
    open_html: usize,
    open_bodies: usize,
    /// Open elements whose content is not part of the page's flow.
    open_inert: usize,
    /// Where the last of those was closed. A `</body>` that closes one lies inside it.
    inert_end: usize,
}

/// Returns a parser's settings, and the findings that its handlers fill in.
pub(super) fn watch(placement: &Placement) -> (Settings<'static, '_>, Shared) {
    type Handler = fn(&mut Findings, &mut Element, &Shared) -> HandlerResult;
    static HANDLERS: LazyLock<[(Selector, Handler); 3]> = LazyLock::new(|| {
        let handlers: [(&str, Handler); 3] = [
            ("awars-root > :first-child", Findings::first_element),
            (
                "html, head, body, meta, base, frameset, template, svg, awars-panel, awars-end",
                Findings::element,
            ),
            ("input", Findings::input),
        ];
        handlers.map(|(selector, handler)| (selector.parse().expect("a valid selector"), handler))
    });
    let findings = Arc::new(Mutex::new(Findings {
        candidates: Candidates::new(placement.learned.len()),
        ignores_marker: placement.is_foot_only,
        ..Findings::default()
    }));
    let mut settings = Settings::new_send();
    for (selector, handler) in &*HANDLERS {
        settings =
            settings.append_element_content_handler((Cow::Borrowed(selector), handlers(&findings, *handler)));
    }
    let chosen = placement.chosen.iter().map(|place| (place, PlaceFound::Chosen));
    let learned = placement.learned.iter().zip((0..).map(PlaceFound::Learned));
    for (place, which) in chosen.chain(learned).filter(|_| !placement.is_foot_only) {
        let position = place.position;
        let handler = handlers(&findings, move |findings, element, shared| {
            findings.place(element, position, which, shared)
        });
        settings = settings.append_element_content_handler((Cow::Borrowed(place.selector.parsed()), handler));
    }
    (settings, findings)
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
    /// The verdict for the best learned place so far, if there is one.
    pub fn take_candidate(&mut self) -> Option<Verdict> {
        let (index, offset) = self.candidates.best()?;
        Some(self.verdict_at(offset, PlaceFound::Learned(index)))
    }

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
            "awars-end" => self.page_ended(source.start),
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
            "awars-panel" if !self.ignores_marker => {
                self.place(element, Position::Start, PlaceFound::Marker, shared)
            }
            _ => Ok(()),
        }
    }

    fn input(&mut self, input: &mut Element, _: &Shared) -> HandlerResult {
        self.facts.has_password_field |=
            input.get_attribute("type").is_some_and(|kind| is_password_field(&kind));
        Ok(())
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
        } else if element
            .get_attribute("http-equiv")
            .is_some_and(|name| name.eq_ignore_ascii_case("content-security-policy"))
        {
            self.facts.policies.extend(content().map(|policy| htmlize::unescape_attribute(policy).into()));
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
        if ends_page && !self.is_inert_at(at) { self.page_ended(at) } else { Ok(()) }
    }

    fn is_inert_at(&self, end_tag: usize) -> bool {
        self.open_inert > 0 || self.inert_end == end_tag
    }

    fn place(
        &mut self,
        element: &mut Element,
        position: Position,
        which: PlaceFound,
        shared: &Shared,
    ) -> HandlerResult {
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
        if let PlaceFound::Learned(index) = which {
            self.candidates.count_match(index);
        }
        match position {
            Position::Before => self.passed(source.start, which),
            Position::End | Position::After if element.can_have_content() => {
                on_end(element, shared, move |findings, tag| {
                    let source = tag.source_location().bytes();
                    if findings.is_inert_at(source.start) {
                        Ok(())
                    } else if position == Position::After && tag.name() == name {
                        findings.passed(source.end, which)
                    } else {
                        findings.passed(source.start, which)
                    }
                })
            }
            _ => self.passed(source.end, which),
        }
    }

    /// Notes a place. `at` counts the wrapper's bytes too.
    fn passed(&mut self, at: usize, which: PlaceFound) -> HandlerResult {
        let offset = at - WRAPPER.len();
        if let PlaceFound::Learned(index) = which {
            self.candidates.set_offset(index, offset);
            return Ok(());
        }
        let verdict = self.verdict_at(offset, which);
        self.decide(verdict)
    }

    fn page_ended(&mut self, at: usize) -> HandlerResult {
        match self.take_candidate() {
            Some(verdict) => self.decide(verdict),
            None => self.passed(at, PlaceFound::Foot),
        }
    }

    fn verdict_at(&mut self, offset: usize, place: PlaceFound) -> Verdict {
        let facts = Facts { place, ..std::mem::take(&mut self.facts) };
        if self.is_document { Ok(Spot { offset, facts }) } else { Err(Unsuitable::NotADocument) }
    }

    fn decide(&mut self, verdict: Verdict) -> HandlerResult {
        self.verdict = Some(verdict);
        Err(std::fmt::Error.into())
    }
}
