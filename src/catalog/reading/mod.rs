//! Reads what the catalog needs from a fetched page.

mod behaviour;
mod dates;
mod document;
mod ending;
mod facts;
mod head;
mod layout;
mod marks;
mod selectors;
#[cfg(test)]
mod tests;
mod words;

use std::sync::Arc;

use http::HeaderMap;
use http::header::{CONTENT_LANGUAGE, CONTENT_TYPE};
use indexmap::IndexMap;
use url::Url;

use super::body::{Body, Link, Role, Term, TermCount};
use super::error_pages::says_not_found;
use super::scope::Scope;
use super::survey::{Boundary, Content, Finding, OwnText, Stretch, Translation};
use super::titles::shorten;
use crate::identity::language::{language_in_address, written_language};
use crate::identity::page::{Page, PageKey, looks_like_asset};
use crate::message::directives::Directives;
use crate::message::fields::value;
use document::{Anchor, Document, Statement};
use facts::Facts;
use head::Head;
pub(super) use head::{canonical_url, title};
pub use head::{outline, read_head};
use layout::{Layout, Part};
pub(super) use words::Analyser;

const MAX_LINKS: usize = 20_000;
const MAX_TAGS: usize = 20;
const TAG_COUNT: u32 = 3;
const MAX_TRANSLATIONS: usize = 50;
const MAX_DESCRIPTION_CHARS: usize = 160;
/// A template's text is at the start and the end of a page, within this many blocks.
const OUTER_BLOCKS: usize = 8;

/// The finding, and the pages that a crawl may go on to.
pub(super) fn inspect(
    body: &[u8],
    headers: &HeaderMap,
    page: &Page,
    url: &Url,
    scope: &Scope,
) -> (Finding, Vec<Page>) {
    let html = head::decode(body, value(headers, CONTENT_TYPE));
    let head = Head::read(&html, Directives::from_headers(headers));
    let base = head.base.as_ref().and_then(|base| url.join(base).ok()).unwrap_or_else(|| url.clone());
    let resolve = |href: &str| scope.page_of(&base.join(href).ok()?);
    if let Some(target) = &head.refresh {
        return (Finding::Redirect(resolve(target)), Vec::new());
    }
    let document = Document::parse(&html);
    let target_of = |anchor: &Anchor| {
        resolve(&anchor.href).filter(|target| target != page && !looks_like_asset(target.as_str().as_bytes()))
    };
    let targets: Vec<Option<Page>> = document.anchors.iter().map(target_of).collect();
    let layout = Layout::of(&document, |anchor| {
        targets[anchor].as_ref().is_some_and(|target| !is_above(target, page))
    });
    let Directives { noindex, nofollow, .. } = head.directives;
    // A wiki's lists of pages are `noindex, nofollow`, yet they are how anyone finds its articles.
    let links =
        if noindex || !nofollow { links(page, &document, &layout, &targets) } else { IndexMap::new() };
    let mut next: Vec<Page> = Vec::new();
    for (anchor, target) in document.anchors.iter().zip(&targets).filter(|(anchor, _)| anchor.has_rel("next"))
    {
        let is_followed = !nofollow && !anchor.is_unvouched() && next.len() < 2;
        next.extend(target.clone().filter(|target| is_followed && !next.contains(target)));
    }
    let onward = links.keys().filter(|_| !nofollow).map(|&target| target.clone()).collect();

    let title = head.title();
    let headings = head.headings();
    let facts = Facts::read(&document, &layout, page, &title);
    let translations = translations(&document, page.key(), |href| Some(resolve(href)?.key()));
    let own_translation = translations.iter().find(|translation| translation.page == page.key());
    let in_header = String::from_utf8_lossy(value(headers, CONTENT_LANGUAGE));
    let declared = own_translation.map(|own| &*own.tag).or(head.language.as_deref()).unwrap_or(&in_header);
    let language = written_language(declared);
    let analyser = Analyser::new(language.clone().or_else(|| language_in_address(page)).as_deref());
    let mut terms = analyser.terms(page, &title, &own_words(&document, &layout, &facts));
    // Two pages with one tag are alike, as if both used its name a few times. Two by one author need not be.
    let tags = links
        .iter()
        .filter(|(target, link)| link.role == Role::Filing && !target.as_str().contains("author"));
    terms
        .text
        .extend(tags.take(MAX_TAGS).map(|(target, _)| TermCount::new(Term::of(target.as_str()), TAG_COUNT)));
    let is_error_page = headings.iter().chain([&title]).any(|text| says_not_found(text));
    let content = Content {
        is_error_page,
        title,
        headings,
        description: shorten(head.description.as_deref().unwrap_or_default(), MAX_DESCRIPTION_CHARS),
        image: facts.image.as_ref().and_then(|href| scope.image_at(&base.join(href).ok()?)),
        language,
        translations,
        canonical: head.canonical.as_deref().and_then(resolve),
        directives: head.directives,
        password_forms: head.password_forms(),
        is_locked: head.is_locked(),
        next,
        declared_kind: facts.kind,
        published: facts.published,
        price: facts.price(),
        is_sold_out: facts.is_sold_out(),
        own_text: own_text(&document, &layout),
        stretches: stretches(&html, &document, &layout),
        behaviour: behaviour::read(&html),
        body: Arc::new(Body::new(terms, links.into_values().collect())),
    };
    (Finding::Html(Box::new(content)), onward)
}

impl Anchor {
    fn has_rel(&self, wanted: &str) -> bool {
        self.rel.split_whitespace().any(|word| word == wanted)
    }

    /// Nobody but a comment's writer, or an advertiser, vouches for the last two kinds.
    fn is_unvouched(&self) -> bool {
        ["nofollow", "ugc", "sponsored"].iter().any(|word| self.has_rel(word))
    }
}

/// Whether `page` lies in the folder that `target` stands for.
fn is_above(target: &Page, page: &Page) -> bool {
    let folder = target.as_str().trim_end_matches("index.html").trim_end_matches('/');
    page.path().strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'))
}

fn links<'a>(
    page: &Page,
    document: &Document,
    layout: &Layout,
    targets: &'a [Option<Page>],
) -> IndexMap<&'a Page, Link> {
    let mut links: IndexMap<&Page, Link> = IndexMap::new();
    for ((anchor, target), (role, bytes)) in document.anchors.iter().zip(targets).zip(layout.roles()) {
        let Some(target) = target.as_ref().filter(|_| !anchor.is_unvouched() && links.len() < MAX_LINKS)
        else {
            continue;
        };
        let is_parent =
            role != Role::Prose && is_above(target, page) && !matches!(target.as_str(), "/" | "/index.html");
        let role = if is_parent { Role::Paging } else { role };
        let link =
            links.entry(target).or_insert_with(|| Link { target: target.key(), role, listed_bytes: 0 });
        link.role = link.role.max(role);
        link.listed_bytes = link.listed_bytes.saturating_add(bytes.try_into().unwrap_or(u16::MAX));
    }
    links
}

/// What the page's `hreflang` links say. If they name the page itself, only that one is needed, and it
/// keeps its region only where the site has the same language for another.
fn translations(
    document: &Document,
    own: PageKey,
    resolve: impl Fn(&str) -> Option<PageKey>,
) -> Vec<Translation> {
    let translation = |statement: &Statement| {
        let tag = statement.name.strip_prefix(Statement::TRANSLATION).filter(|tag| tag.len() <= 16)?;
        written_language(tag)?;
        Some(Translation { tag: tag.into(), page: resolve(statement.value.as_deref()?)? })
    };
    let all: Vec<Translation> =
        document.statements.iter().filter_map(translation).take(MAX_TRANSLATIONS).collect();
    let Some(named) = all.iter().find(|translation| translation.page == own) else { return all };
    let language = written_language(&named.tag);
    let has_regions = all.iter().any(|other| other.page != own && written_language(&other.tag) == language);
    let tag = if has_regions { named.tag.clone() } else { language.unwrap_or_default() };
    vec![Translation { tag, page: own }]
}

fn own_words(document: &Document, layout: &Layout, facts: &Facts) -> String {
    let content = document.blocks.iter().zip(&layout.parts).filter(|(_, part)| **part != Part::Template);
    let mut words = facts.keywords.clone();
    for (block, _) in content {
        words.extend([&htmlize::unescape(&document.text[block.text.clone()]), " "]);
    }
    words
}

fn own_text(document: &Document, layout: &Layout) -> OwnText {
    let own = document.blocks.iter().zip(&layout.parts).filter(|(_, part)| **part == Part::Own);
    let blocks: Vec<&str> = own.map(|(block, _)| &document.text[block.text.clone()]).collect();
    let is_outer = |at: usize| at < OUTER_BLOCKS || at + OUTER_BLOCKS >= blocks.len();
    let measure = |text: &str| (crc32fast::hash(text.as_bytes()), text.len().try_into().unwrap_or(u16::MAX));
    OwnText {
        bytes: blocks.iter().map(|text| text.len() as u32).sum(),
        outer_blocks: (0..blocks.len()).filter(|&at| is_outer(at)).map(|at| measure(blocks[at])).collect(),
    }
}

/// Those stretches of the page whose ends a selector can name.
fn stretches(html: &str, document: &Document, layout: &Layout) -> Vec<Stretch> {
    if document.elements.iter().any(|element| element.name.tag() == "awars-panel") {
        return vec![Stretch {
            end: Boundary::Marker,
            weight: 0,
            holds_title: true,
            is_running: true,
            digest: 0,
        }];
    }
    let stretches = ending::stretches(document, layout);
    let ends: Vec<_> = stretches.iter().map(|stretch| stretch.end).collect();
    let named = |(stretch, end): (Stretch<_>, Option<Boundary>)| {
        let Stretch { weight, holds_title, is_running, digest, .. } = stretch;
        Some(Stretch { end: end?, weight, holds_title, is_running, digest })
    };
    stretches.into_iter().zip(selectors::boundaries(html, document, &ends)).filter_map(named).collect()
}
