//! Links to HTML. The panel is one well-formed element in pure ASCII, so it fits any page's encoding.

mod headings;
mod settings;

use std::fmt::Write;

use std::hash::BuildHasher;

use anyhow::{Context, Result};
use bytes::Bytes;
use foldhash::fast::FixedState;
use minijinja::{AutoEscape, Environment, UndefinedBehavior, context};

use crate::base::text;
use crate::catalog::Listing;
pub use settings::Settings;
use settings::Style;

const STYLESHEET: &str = include_str!("panel.css");
const TEMPLATE: &str = "panel";

pub struct Renderer {
    style: Style,
    heading: Option<String>,
    template: Option<Environment<'static>>,
    /// The path under which awars serves its own files.
    pub assets_path: String,
    pub stylesheet: Bytes,
    /// Changes with the stylesheet, so that it can be cached for good.
    pub stylesheet_url: String,
    /// A digest of all that decides how given links look, and where they go.
    look: u64,
}

/// What the panel must know of the page that it goes into.
#[derive(Default)]
pub struct Surroundings<'a> {
    pub language: Option<&'a str>,
    /// This site's scheme and host, if a `<base>` element could send links elsewhere.
    pub base: Option<&'a str>,
    /// The owner chose its place.
    pub placed: bool,
}

impl Renderer {
    /// Reads the owner's files, and tries their template. `site_prefix` is the site's sub-path.
    pub fn new(settings: &Settings, site_prefix: &str) -> Result<Self> {
        let assets_path = format!("{site_prefix}.awars/");
        let own_styles = settings.stylesheet.as_deref().map(text::read).transpose()?.unwrap_or_default();
        let stylesheet = format!("{STYLESHEET}{own_styles}");
        let source = settings.template.as_deref().map(text::read).transpose()?;
        let look = FixedState::default().hash_one((
            env!("CARGO_PKG_VERSION"),
            format!("{settings:?}"),
            &source,
            &stylesheet,
        ));
        let template = source.map(|source| {
            let mut templates = Environment::new();
            templates.set_auto_escape_callback(|_| AutoEscape::Html);
            templates.set_undefined_behavior(UndefinedBehavior::SemiStrict);
            templates.add_template_owned(TEMPLATE, source).map(|()| templates).map_err(anyhow::Error::from)
        });
        let broken = || {
            format!("the template {} does not work", settings.template.clone().unwrap_or_default().display())
        };
        let panel = Self {
            style: settings.style,
            heading: settings.heading.clone(),
            template: template.transpose().with_context(broken)?,
            stylesheet_url: format!(
                "{assets_path}panel.css?v={:08x}",
                crc32fast::hash(stylesheet.as_bytes())
            ),
            stylesheet: stylesheet.into(),
            assets_path,
            look,
        };
        panel.render(&[&Listing::example()], &Surroundings::default()).with_context(broken)?;
        Ok(panel)
    }

    /// Two panels for one page have the same digest only if they read the same.
    pub fn digest<'a>(&self, links: impl Iterator<Item = &'a Listing>) -> u64 {
        links.fold(self.look, |digest, link| {
            FixedState::with_seed(digest).hash_one((link.key, &link.text, &link.description, &link.image))
        })
    }

    /// Only the owner's template can fail.
    pub fn render(&self, links: &[&Listing], page: &Surroundings) -> Result<Vec<u8>, minijinja::Error> {
        let translated = page.language.and_then(headings::translated);
        let heading = self.heading.as_deref().or(translated).unwrap_or(headings::ENGLISH);
        let class = match (&self.template, self.style) {
            (Some(_), _) => "awars-custom",
            (None, Style::Block) => "awars-block",
            (None, Style::Bar) => "awars-bar",
            (None, Style::Cards) => "awars-cards",
        };
        let mut html = Html(String::with_capacity(1024));
        let base = page.base.unwrap_or_default();
        html.markup("<nav id=\"awars-panel\" class=\"").markup(class).markup(if page.placed {
            " awars-placed"
        } else {
            ""
        });
        html.markup("\" aria-label=\"")
            .text(heading)
            .markup("\" data-nosnippet=\"\"><link rel=\"stylesheet\" href=\"");
        html.text(base).text(&self.stylesheet_url).markup("\"/>");
        if let Some(templates) = &self.template {
            let link = |link: &&Listing| {
                let image = link.image.as_ref().map(|image| format!("{base}{image}")).unwrap_or_default();
                context! { url => format!("{base}{}", link.page), title => link.text, description => link.description, image }
            };
            let links: Vec<_> = links.iter().map(link).collect();
            let language = page.language.unwrap_or_default();
            html.escaping(
                &templates.get_template(TEMPLATE)?.render(context! { heading, links, language })?,
                |_| false,
            );
        } else {
            let is_foreign = self.heading.is_none() && translated.is_none() && page.language.is_some();
            let (open, close, end) = match self.style {
                Style::Bar => ("<details open=\"\"><summary", "</summary><ul>", "</ul></details>"),
                Style::Block | Style::Cards => ("<div><h2", "</h2><ul>", "</ul></div>"),
            };
            html.markup(open)
                .markup(if is_foreign { " lang=\"en\">" } else { ">" })
                .text(heading)
                .markup(close);
            links.iter().for_each(|link| self.write_link(link, page, &mut html));
            html.markup(end);
        }
        html.markup("</nav>");
        Ok(html.0.into_bytes())
    }

    fn write_link(&self, link: &Listing, page: &Surroundings, html: &mut Html) {
        let base = page.base.unwrap_or_default();
        html.markup("<li><a href=\"").text(base).text(link.page.as_str());
        html.markup(if page.base.is_some() { "\" target=\"_self\">" } else { "\">" });
        if self.style != Style::Cards {
            html.text(&link.text).markup("</a></li>");
            return;
        }
        if let Some(image) = &link.image {
            html.markup("<img alt=\"\" loading=\"lazy\" src=\"")
                .text(base)
                .text(image.as_str())
                .markup("\"/>");
        }
        html.markup("<b>").text(&link.text).markup("</b></a>");
        if !link.description.is_empty() {
            html.markup("<p>").text(&link.description).markup("</p>");
        }
        html.markup("</li>");
    }
}

struct Html(String);

impl Html {
    fn markup(&mut self, markup: &'static str) -> &mut Self {
        self.0.push_str(markup);
        self
    }

    /// Safe as text and in a double-quoted attribute.
    fn text(&mut self, text: &str) -> &mut Self {
        self.escaping(text, |byte| matches!(byte, b'&' | b'<' | b'>' | b'"'))
    }

    /// Writes `special` bytes and everything outside ASCII as character references.
    fn escaping(&mut self, mut text: &str, special: impl Fn(u8) -> bool) -> &mut Self {
        let is_escaped = |byte: u8| !byte.is_ascii() | special(byte);
        // Most text needs nothing, and a check with no early exit is vectorised.
        let is_plain = !text.bytes().fold(false, |any, byte| any | is_escaped(byte));
        while !is_plain && let Some(at) = text.bytes().position(is_escaped) {
            self.0.push_str(&text[..at]);
            let mut rest = text[at..].chars();
            match rest.next().unwrap_or_default() {
                '&' => self.0.push_str("&amp;"),
                '<' => self.0.push_str("&lt;"),
                '>' => self.0.push_str("&gt;"),
                '"' => self.0.push_str("&quot;"),
                other => drop(write!(self.0, "&#{};", u32::from(other))),
            }
            text = rest.as_str();
        }
        self.0.push_str(text);
        self
    }
}
