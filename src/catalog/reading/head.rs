//! What a page is called, whether it may be listed, and whether it asks for a password.

use std::cell::RefCell;
use std::hash::Hasher;
use std::sync::LazyLock;

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use http::HeaderMap;
use http::header::CONTENT_TYPE;
use lol_html::html_content::{Element, TextType};
use lol_html::{HtmlRewriter, Settings, element, text};
use url::Url;

use super::document;
use crate::catalog::survey;
use crate::catalog::titles::shorten;
use crate::message::directives::Directives;
use crate::message::fields::{charset, value};
use crate::message::password::{POSSIBLE_FIELD, is_password_field};

const MAX_HEADINGS: usize = 3;
const MAX_TITLE_CHARS: usize = 300;

/// What a page says, as it is written there.
#[derive(Default)]
pub(super) struct Head {
    pub directives: Directives,
    titles: Vec<String>,
    in_svg_title: bool,
    headings: Vec<String>,
    pub language: Option<String>,
    pub base: Option<String>,
    pub canonical: Option<String>,
    pub refresh: Option<String>,
    policies: Vec<String>,
    pub description: Option<String>,
    forms: Vec<Form>,
}

#[derive(Default)]
struct Form {
    field_names: String,
    has_password: bool,
    /// It has a field for a name or an address, as a login box does.
    has_text_field: bool,
}

fn line(text: &str) -> String {
    shorten(&htmlize::unescape(text), MAX_TITLE_CHARS)
}

pub(in crate::catalog) fn title(body: &[u8], headers: &HeaderMap) -> String {
    Head::read(&decode(body, value(headers, CONTENT_TYPE)), Directives::default()).title()
}

/// The outline of a page as a visitor got it, to compare with the catalog's. `directives` are its headers'.
pub fn outline(body: &[u8], content_type: &[u8], directives: Directives) -> u32 {
    static PASSWORD: LazyLock<regex::bytes::Regex> =
        LazyLock::new(|| format!("(?i-u){POSSIBLE_FIELD}").parse().expect("a valid pattern"));
    // Without a password field, all that matters is in the head.
    let head_end = memchr::memmem::find(body, b"</head>").filter(|_| !PASSWORD.is_match(body));
    let head = Head::read(&decode(&body[..head_end.unwrap_or(body.len())], content_type), directives);
    survey::outline(&head.title(), head.directives, head.password_forms())
}

/// The absolute address in the page's canonical link, whatever site it names.
pub(in crate::catalog) fn canonical_url(body: &[u8], headers: &HeaderMap) -> Option<Url> {
    Head::read(&decode(body, value(headers, CONTENT_TYPE)), Directives::default()).canonical?.parse().ok()
}

/// A page's directives, and the content security policies in its meta tags.
pub fn read_head(body: &[u8], headers: &HeaderMap) -> (Directives, Vec<String>) {
    let head = Head::read(&decode(body, value(headers, CONTENT_TYPE)), Directives::from_headers(headers));
    (head.directives, head.policies)
}

/// In a browser's order: byte-order mark, header, meta tag, and a guess.
pub(super) fn decode<'a>(body: &'a [u8], content_type: &[u8]) -> std::borrow::Cow<'a, str> {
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

impl Head {
    pub fn read(html: &str, directives: Directives) -> Self {
        let head = RefCell::new(Self { directives, ..Self::default() });
        let settings = Settings::new()
            .with_strict(false)
            .append_element_content_handler(element!(
                "html, base, meta, link, title, h1, form, input",
                |element| {
                    head.borrow_mut().add(element);
                    Ok(())
                }
            ))
            .append_element_content_handler(text!("title", |text| {
                let head = &mut *head.borrow_mut();
                if !head.in_svg_title
                    && let Some(title) = head.titles.last_mut()
                {
                    title.push_str(text.as_str());
                }
                Ok(())
            }))
            .append_element_content_handler(text!("h1", |text| {
                if text.text_type() == TextType::Data
                    && let Some(heading) = head.borrow_mut().headings.last_mut()
                {
                    heading.push_str(text.as_str());
                }
                Ok(())
            }));
        let mut parser = HtmlRewriter::new(settings, |_: &[u8]| {});
        // No handler fails and no memory limit is set, so there is no error to act on.
        let _ = parser.write(html.as_bytes()).and_then(|()| parser.end());
        head.into_inner()
    }

    pub fn headings(&self) -> Vec<String> {
        // Documentation tools end each heading with a link to itself.
        let heading =
            |text: &String| line(text).trim_end_matches(['\u{b6}', '\u{200b}', '\u{f0c1}', ' ']).to_owned();
        self.headings.iter().map(heading).filter(|heading| !heading.is_empty()).take(MAX_HEADINGS).collect()
    }

    /// Whether a form asks for a password alone, and so guards the page.
    pub fn is_locked(&self) -> bool {
        self.forms.iter().any(|form| form.has_password && !form.has_text_field)
    }

    pub fn title(&self) -> String {
        self.titles.first().map(|title| line(title)).unwrap_or_default()
    }

    pub fn password_forms(&self) -> Option<u64> {
        self.forms.iter().filter(|form| form.has_password).fold(None, |digest, form| {
            let mut hasher = siphasher::sip::SipHasher13::new_with_keys(digest.unwrap_or(0), 0);
            hasher.write(form.field_names.as_bytes());
            Some(hasher.finish())
        })
    }

    fn add(&mut self, element: &Element) {
        let attribute = |name| document::attribute(element, name);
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
