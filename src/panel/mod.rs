//! Links to HTML. The panel is one well-formed element in pure ASCII, so it fits any page's encoding.

mod assets;
mod headings;
mod html;
mod labels;
mod policy;
mod settings;
mod template;

use std::hash::{BuildHasher, Hash};

use anyhow::{Context, Result};
use foldhash::fast::FixedState;

use crate::base::text;
use crate::catalog::{Framework, Listing};
use crate::rewrite::{Place, Position};
pub use assets::Asset;
use html::Html;
pub use policy::{ContentPolicy, PageOrigin};
pub use settings::Settings;
use settings::Style;
use template::OwnTemplate;

pub struct Renderer {
    style: Style,
    heading: Option<String>,
    template: Option<OwnTemplate>,
    /// The path under which awars serves its own files.
    pub assets_path: String,
    pub stylesheet: Asset,
    pub script: Asset,
    /// A digest of all that decides how given links look, and where they go.
    look: u64,
}

/// What the panel must know of the page that it goes into.
#[derive(Default)]
pub struct Surroundings<'a> {
    pub address: &'a str,
    /// `None` if the catalog does not know the page.
    pub listing: Option<&'a Listing>,
    pub language: Option<&'a str>,
    /// This site's scheme and host, if a `<base>` element could send links elsewhere.
    pub base: Option<&'a str>,
    /// It goes among the page's own elements, and not at the foot.
    pub is_placed: bool,
    /// The site's colour for links in a `<nav>` may not suit it.
    pub has_plain_links: bool,
    /// The site's classes for the colour of its text.
    pub text_classes: &'a str,
    /// Where the script is to put it, at the first that the page has.
    pub script_places: &'a [Place],
    pub script: Option<Script>,
    /// What the owner's preview says of the page.
    pub preview: Option<&'a str>,
}

/// What the script must know as it starts.
#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub struct Script {
    /// The panel stays out of the page until this has taken it over.
    pub framework: Option<Framework>,
    /// The proxy has not counted this view, and leaves it to the script.
    pub reports: bool,
}

impl Renderer {
    /// Reads the owner's files, and tries their template. `site_prefix` is the site's sub-path.
    pub fn new(settings: &Settings, site_prefix: &str) -> Result<Self> {
        let assets_path = format!("{site_prefix}awars/");
        let own_styles = settings.stylesheet.as_deref().map(text::read).transpose()?.unwrap_or_default();
        let stylesheet = Asset::stylesheet(&assets_path, &own_styles)?;
        let script = Asset::script(&assets_path)?;
        let source = settings.template.as_deref().map(text::read).transpose()?;
        let look = FixedState::default().hash_one((
            env!("CARGO_PKG_VERSION"),
            format!("{settings:?}"),
            &source,
            [&stylesheet.url, &script.url],
        ));
        let broken = || {
            format!("the template {} does not work", settings.template.clone().unwrap_or_default().display())
        };
        Ok(Self {
            style: settings.style,
            heading: settings.heading.clone(),
            template: source.map(OwnTemplate::new).transpose().with_context(broken)?,
            assets_path,
            stylesheet,
            script,
            look,
        })
    }

    /// Describes a name in the owner's template that stands for nothing, although the template works.
    pub fn mistyped_name(&self) -> Option<anyhow::Error> {
        self.template.as_ref()?.mistyped_name()
    }

    /// Two panels for one page have the same digest only if they read the same, and are delivered alike.
    pub fn digest<'a>(&self, delivery: impl Hash, pages: impl Iterator<Item = &'a Listing>) -> u64 {
        pages.fold(FixedState::with_seed(self.look).hash_one(delivery), |digest, page| {
            let facts = (&page.description, &page.image, page.published, &page.price);
            FixedState::with_seed(digest).hash_one((page.key, &page.text, facts))
        })
    }

    /// With no links, the element only carries the script or the preview's note. Only the owner's template can fail.
    pub fn render(&self, links: &[&Listing], around: &Surroundings) -> Result<String, minijinja::Error> {
        let translated = around.language.and_then(headings::translated);
        let heading = self.heading.as_deref().or(translated).unwrap_or(headings::ENGLISH);
        let mut html = Html(String::with_capacity(1024));
        self.open(heading, links.is_empty(), around, &mut html);
        match &self.template {
            _ if links.is_empty() => {}
            Some(template) => {
                html.escaping(&template.render(heading, links, around)?, |_| false);
            }
            None => {
                let is_foreign = self.heading.is_none() && translated.is_none() && around.language.is_some();
                self.write_list(heading, is_foreign, links, around, &mut html);
            }
        }
        if let Some(note) = around.preview {
            html.markup("<p class=\"awars-preview\" lang=\"en\" dir=\"ltr\">").text(note);
            // The last two attributes keep a site's router from fetching the link ahead of a click.
            html.markup(" <a rel=\"nofollow\" href=\"")
                .text(around.base.unwrap_or_default())
                .text(&self.assets_path);
            html.markup("preview?end\" target=\"_self\" data-turbo=\"false\">End the preview</a></p>");
        }
        if let Some(script) = around.script {
            self.write_script(script, around, &mut html);
        }
        html.markup("</nav>");
        Ok(html.0)
    }

    fn open(&self, heading: &str, is_empty: bool, around: &Surroundings, html: &mut Html) {
        let class = match (&self.template, self.style) {
            (Some(_), _) => "awars-custom",
            (None, Style::Block) => "awars-block",
            (None, Style::Bar) => "awars-bar",
            (None, Style::Cards) => "awars-cards",
        };
        html.markup("<nav id=\"awars-panel\" class=\"").markup(class);
        if around.is_placed {
            html.markup(" awars-placed");
        }
        if around.has_plain_links && self.template.is_none() {
            html.markup(" awars-plain");
        }
        if !around.text_classes.is_empty() {
            html.markup(" awars-coloured ").text(around.text_classes);
        }
        if !around.script_places.is_empty() {
            let places =
                around.script_places.iter().map(|place| [place.selector.as_str(), dom_name(place.position)]);
            html.markup("\" data-places=\"").text(&serde_json::json!(places.collect::<Vec<_>>()).to_string());
        }
        if is_empty && around.preview.is_none() {
            html.markup("\" hidden=\"");
        }
        html.markup("\" aria-label=\"").text(heading).markup("\" data-nosnippet=\"\">");
        html.markup("<link rel=\"stylesheet\" href=\"").text(around.base.unwrap_or_default());
        html.text(&self.stylesheet.url).markup("\"/>");
    }

    fn write_list(
        &self,
        heading: &str,
        is_foreign: bool,
        links: &[&Listing],
        around: &Surroundings,
        html: &mut Html,
    ) {
        let (open, close, end) = match self.style {
            Style::Bar => ("<details open=\"\"><summary", "</summary><ul>", "</ul></details>"),
            Style::Block | Style::Cards => ("<div><h2", "</h2><ul>", "</ul></div>"),
        };
        html.markup(open).markup(if is_foreign { " lang=\"en\">" } else { ">" }).text(heading).markup(close);
        for link in links {
            html.markup("<li>");
            match self.style {
                Style::Cards => write_card(link, around, html),
                Style::Block | Style::Bar => write_link(link, around, html),
            }
            html.markup("</li>");
        }
        html.markup(end);
    }

    fn write_script(&self, script: Script, around: &Surroundings, html: &mut Html) {
        html.markup("<script src=\"").text(around.base.unwrap_or_default()).text(&self.script.url);
        // At the foot it holds nothing up, and must make the panel's room before the page is first painted.
        html.markup(match script.framework {
            None => "\" defer=\"",
            Some(Framework::React | Framework::Vue) => "\" fetchpriority=\"high\" data-framework=\"known",
            Some(Framework::Other) => "\" fetchpriority=\"high\" data-framework=\"other",
        });
        html.markup(if script.reports { "\" data-reports=\"\"></script>" } else { "\"></script>" });
    }
}

/// As `insertAdjacentElement` takes it.
fn dom_name(position: Position) -> &'static str {
    match position {
        Position::Before => "beforebegin",
        Position::Start => "afterbegin",
        Position::End => "beforeend",
        Position::After => "afterend",
    }
}

fn write_link(link: &Listing, around: &Surroundings, html: &mut Html) {
    html.markup("<a href=\"").text(around.base.unwrap_or_default()).text(link.page.as_str());
    html.markup(if around.base.is_some() { "\" target=\"_self\">" } else { "\">" });
    html.text(&link.text).markup("</a>");
}

fn write_card(link: &Listing, around: &Surroundings, html: &mut Html) {
    if let Some(image) = labels::image(link, around.base.unwrap_or_default()) {
        html.markup("<img alt=\"\" loading=\"lazy\" src=\"").text(&image).markup("\"/>");
    }
    html.markup("<div>");
    write_link(link, around, html);
    let in_english = around.language.is_none_or(|language| language == "en");
    // A product's date is only when it was put on the site.
    if let Some(price) = labels::price(link) {
        html.markup("<p><bdi>").text(&price).markup("</bdi></p>");
    } else if let Some(date) = labels::date(link, in_english) {
        html.markup("<p><bdi>").text(&date).markup("</bdi></p>");
    }
    if !link.description.is_empty() {
        html.markup("<p>").text(&link.description).markup("</p>");
    }
    html.markup("</div>");
}
