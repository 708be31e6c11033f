//! Reads what the catalog needs from a fetched page.

use std::cell::RefCell;
use std::hash::Hasher;
use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use http::HeaderMap;
use http::header::{CONTENT_LANGUAGE, CONTENT_TYPE};
use indexmap::IndexSet;
use lol_html::html_content::{Element, TextType};
use lol_html::{HtmlRewriter, Settings, element, text};
use url::Url;

use super::error_pages::says_not_found;
use super::scope::Scope;
use super::survey::{self, Content, Finding};
use super::titles::shorten;
use super::words::keywords;
use crate::identity::page::{Page, looks_like_asset};
use crate::message::directives::{Directives, primary_language};
use crate::message::fields::{charset, value};
use crate::message::password::{POSSIBLE_FIELD, is_password_field};

const MAX_LINKS: usize = 20_000;
const MAX_PROSE_BYTES: usize = 200_000;
const MAX_HEADINGS: usize = 3;
const MAX_TITLE_CHARS: usize = 300;
const MAX_DESCRIPTION_CHARS: usize = 160;

/// What a page says, as it is written there.
#[derive(Default)]
struct Raw {
    directives: Directives,
    titles: Vec<String>,
    in_svg_title: bool,
    headings: Vec<String>,
    prose: String,
    language: Option<String>,
    base: Option<String>,
    canonical: Option<String>,
    refresh: Option<String>,
    policies: Vec<String>,
    description: Option<String>,
    image: Option<String>,
    links: IndexSet<String>,
    next: Vec<String>,
    forms: Vec<Form>,
}

#[derive(Default)]
struct Form {
    field_names: String,
    has_password: bool,
    /// It has a field for a name or an address, as a login box does.
    has_text_field: bool,
}

/// The finding, and the pages that a crawl may go on to.
pub(super) fn inspect(body: &[u8], headers: &HeaderMap, url: &Url, scope: &Scope) -> (Finding, Vec<Page>) {
    let raw = read(&decode(body, value(headers, CONTENT_TYPE)), Directives::from_headers(headers));
    let base = raw.base.as_ref().and_then(|base| url.join(base).ok()).unwrap_or_else(|| url.clone());
    let resolve = |href: &String| scope.page_of(&base.join(href).ok()?);
    if let Some(target) = &raw.refresh {
        return (Finding::Redirect(resolve(target)), Vec::new());
    }
    let to_page = |href: &String| resolve(href).filter(|page| !looks_like_asset(page.as_str().as_bytes()));
    // A wiki's lists of pages are `noindex, nofollow`, yet they are how anyone finds its articles.
    let Directives { noindex, nofollow, .. } = raw.directives;
    let links: Vec<Page> = raw.links.iter().filter(|_| noindex || !nofollow).filter_map(to_page).collect();
    // Documentation tools end each heading with a link to itself.
    let heading =
        |text: &String| line(text).trim_end_matches(['\u{b6}', '\u{200b}', '\u{f0c1}', ' ']).to_owned();
    let headings = raw.headings.iter().map(heading).filter(|heading| !heading.is_empty());
    let headings: Vec<String> = headings.take(MAX_HEADINGS).collect();
    let title = raw.title();
    let is_error_page = headings.iter().chain([&title]).any(|text| says_not_found(text));
    let content = Content {
        is_error_page,
        title,
        headings,
        description: shorten(raw.description.as_deref().unwrap_or_default(), MAX_DESCRIPTION_CHARS),
        image: raw.image.as_ref().and_then(|href| scope.page_on_host(&base.join(href).ok()?)),
        language: primary_language(
            raw.language.as_deref().unwrap_or(&String::from_utf8_lossy(value(headers, CONTENT_LANGUAGE))),
        ),
        canonical: raw.canonical.as_ref().and_then(resolve),
        directives: raw.directives,
        password_forms: raw.password_forms(),
        is_locked: raw.forms.iter().any(|form| form.has_password && !form.has_text_field),
        links: links.iter().map(Page::key).collect(),
        keywords: keywords(&htmlize::unescape(&raw.prose)),
        next: raw.next.iter().filter(|_| !nofollow).filter_map(to_page).take(2).collect(),
    };
    (Finding::Html(Box::new(content)), if nofollow { Vec::new() } else { links })
}

fn line(text: &str) -> String {
    shorten(&htmlize::unescape(text), MAX_TITLE_CHARS)
}

pub(super) fn title(body: &[u8], headers: &HeaderMap) -> String {
    read(&decode(body, value(headers, CONTENT_TYPE)), Directives::default()).title()
}

/// The outline of a page as a visitor got it, to compare with the catalog's. `directives` are its headers'.
pub fn outline(body: &[u8], content_type: &[u8], directives: Directives) -> u32 {
    static PASSWORD: LazyLock<regex::bytes::Regex> =
        LazyLock::new(|| format!("(?i-u){POSSIBLE_FIELD}").parse().expect("a valid pattern"));
    // Without a password field, all that matters is in the head.
    let head_end = memchr::memmem::find(body, b"</head>").filter(|_| !PASSWORD.is_match(body));
    let raw = read(&decode(&body[..head_end.unwrap_or(body.len())], content_type), directives);
    survey::outline(&raw.title(), raw.directives, raw.password_forms())
}

/// The absolute address in the page's canonical link, whatever site it names.
pub(super) fn canonical_url(body: &[u8], headers: &HeaderMap) -> Option<Url> {
    read(&decode(body, value(headers, CONTENT_TYPE)), Directives::default()).canonical?.parse().ok()
}

/// A page's directives, and the content security policies in its meta tags.
pub fn read_head(body: &[u8], headers: &HeaderMap) -> (Directives, Vec<String>) {
    let raw = read(&decode(body, value(headers, CONTENT_TYPE)), Directives::from_headers(headers));
    (raw.directives, raw.policies)
}

/// In a browser's order: byte-order mark, header, meta tag, and a guess.
fn decode<'a>(body: &'a [u8], content_type: &[u8]) -> std::borrow::Cow<'a, str> {
    static META: LazyLock<regex::bytes::Regex> = LazyLock::new(|| {
        r#"(?i-u)<meta\s[^>]*charset\s*=\s*["']?([\w:.-]+)"#.parse().expect("a valid pattern")
    });
    let in_meta = || {
        Encoding::for_label(META.captures(body)?.get(1)?.as_bytes())
            .filter(|named| !named.name().starts_with("UTF-16"))
    };
    let guess = || if str::from_utf8(body).is_ok() { UTF_8 } else { WINDOWS_1252 };
    charset(content_type).or_else(in_meta).unwrap_or_else(guess).decode(body).0
}

fn read(html: &str, directives: Directives) -> Raw {
    let raw = RefCell::new(Raw { directives, ..Raw::default() });
    let settings = Settings::new()
        .with_strict(false)
        .append_element_content_handler(element!(
            "html, base, meta, link, a, area, frame, title, h1, form, input",
            |element| {
                raw.borrow_mut().add(element);
                Ok(())
            }
        ))
        .append_element_content_handler(text!("title", |text| {
            let raw = &mut *raw.borrow_mut();
            if !raw.in_svg_title
                && let Some(title) = raw.titles.last_mut()
            {
                title.push_str(text.as_str());
            }
            Ok(())
        }))
        .append_element_content_handler(text!("p", |text| {
            let prose = &mut raw.borrow_mut().prose;
            if text.text_type() == TextType::Data && prose.len() < MAX_PROSE_BYTES {
                prose.extend([text.as_str(), if text.last_in_text_node() { " " } else { "" }]);
            }
            Ok(())
        }))
        .append_element_content_handler(text!("h1", |text| {
            if text.text_type() == TextType::Data
                && let Some(heading) = raw.borrow_mut().headings.last_mut()
            {
                heading.push_str(text.as_str());
            }
            Ok(())
        }));
    let mut parser = HtmlRewriter::new(settings, |_: &[u8]| {});
    // No handler fails and no memory limit is set, so there is no error to act on.
    let _ = parser.write(html.as_bytes()).and_then(|()| parser.end());
    raw.into_inner()
}

impl Raw {
    fn title(&self) -> String {
        self.titles.first().map(|title| line(title)).unwrap_or_default()
    }

    fn password_forms(&self) -> Option<u64> {
        self.forms.iter().filter(|form| form.has_password).fold(None, |digest, form| {
            let mut hasher = siphasher::sip::SipHasher13::new_with_keys(digest.unwrap_or(0), 0);
            hasher.write(form.field_names.as_bytes());
            Some(hasher.finish())
        })
    }

    fn add(&mut self, element: &Element) {
        let attribute = |name| {
            element.get_attribute(name).map(|value| htmlize::unescape_attribute(value).trim().to_owned())
        };
        let is = |name, wanted: &str| {
            attribute(name)
                .is_some_and(|value| value.split_whitespace().any(|word| word.eq_ignore_ascii_case(wanted)))
        };
        match &*element.tag_name() {
            "html" => self.language = self.language.take().or_else(|| attribute("lang")),
            "base" => self.base = self.base.take().or_else(|| attribute("href")),
            "title" => {
                self.in_svg_title = !element.namespace_uri().ends_with("xhtml");
                self.titles.extend((!self.in_svg_title).then(String::new));
            }
            "h1" => self.headings.push(String::new()),
            "meta" if is("http-equiv", "content-security-policy") => {
                self.policies.extend(attribute("content"))
            }
            "meta" if is("http-equiv", "refresh") => {
                self.refresh = attribute("content").and_then(|content| instant_target(&content))
            }
            "meta" => match &*attribute("name")
                .or_else(|| attribute("property"))
                .unwrap_or_default()
                .to_ascii_lowercase()
            {
                "description" | "og:description" => {
                    self.description = self.description.take().or_else(|| attribute("content"))
                }
                "og:image" | "twitter:image" => {
                    self.image = self.image.take().or_else(|| attribute("content"))
                }
                name => self.directives.add_meta(name, || attribute("content")),
            },
            "form" => self.forms.push(Default::default()),
            "input" if !is("type", "hidden") => {
                if self.forms.is_empty() {
                    self.forms.push(Default::default());
                }
                if let Some(form) = self.forms.last_mut() {
                    let kind = element.get_attribute("type");
                    form.field_names.extend([attribute("name").unwrap_or_default(), " ".into()]);
                    form.has_password |= kind.as_deref().is_some_and(is_password_field);
                    form.has_text_field |=
                        kind.is_none() || ["text", "email", "tel"].iter().any(|text| is("type", text));
                }
            }
            "link" if is("rel", "canonical") => {
                self.canonical = self.canonical.take().or_else(|| attribute("href"))
            }
            // Nobody but a comment's writer, or an advertiser, vouches for the last two.
            "link" | "a" | "area" | "frame"
                if ["nofollow", "ugc", "sponsored"].iter().any(|word| is("rel", word)) => {}
            name @ ("link" | "a" | "area" | "frame") => {
                let Some(mut href) = attribute(if name == "frame" { "src" } else { "href" }) else { return };
                href.truncate(href.find('#').unwrap_or(href.len()));
                if is("rel", "next") {
                    self.next.push(href);
                } else if name != "link" && self.links.len() < MAX_LINKS {
                    self.links.insert(href);
                }
            }
            _ => {}
        }
    }
}

/// The target of `0; url=/new`, which is how a static site redirects.
fn instant_target(content: &str) -> Option<String> {
    let (delay, target) = content.split_once([';', ','])?;
    let target = target
        .split_once('=')
        .filter(|(key, _)| key.trim().eq_ignore_ascii_case("url"))
        .map_or(target, |(_, url)| url);
    (delay.trim() == "0").then(|| target.trim().trim_matches(['\'', '"']).to_owned())
}
