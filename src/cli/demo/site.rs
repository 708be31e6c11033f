//! The sample site, which knows nothing of awars.

use anyhow::Result;
use bytes::Bytes;
use foldhash::HashMap;
use http::header::CONTENT_TYPE;
use http::{HeaderValue, Response, StatusCode};
use minijinja::{Environment, context};
use serde::{Deserialize, Serialize};

use crate::proxy::refusal;

const HTML: &str = "text/html; charset=utf-8";

#[derive(Deserialize)]
pub struct SampleSite {
    /// Pages that a reader with one aim would read, in order.
    pub trails: Vec<Vec<String>>,
    sections: Vec<Section>,
    #[serde(skip)]
    files: HashMap<String, (&'static str, Bytes)>,
}

#[derive(Deserialize, Serialize)]
pub struct Section {
    slug: String,
    title: String,
    summary: String,
    hue: u16,
    articles: Vec<Article>,
}

#[derive(Deserialize, Serialize)]
pub struct Article {
    slug: String,
    title: String,
    summary: String,
    text: Vec<String>,
}

impl Section {
    pub fn path_of(&self, article: &Article) -> String {
        format!("/{}/{}", self.slug, article.slug)
    }
}

impl SampleSite {
    pub fn new() -> Result<Self> {
        let mut site: Self = toml::from_str(include_str!("content.toml"))?;
        let mut templates = Environment::new();
        templates.add_template("page.html", include_str!("page.html"))?;
        templates.add_template("picture.xml", include_str!("picture.svg"))?;
        let page = templates.get_template("page.html")?;
        let picture = templates.get_template("picture.xml")?;
        let sections = minijinja::Value::from_serialize(&site.sections);
        let mut files = vec![("/".to_owned(), HTML, page.render(context! { sections })?)];
        for section in &site.sections {
            files.push((format!("/{}/", section.slug), HTML, page.render(context! { sections, section })?));
        }
        for (seed, (section, article)) in site.articles().enumerate() {
            files.push((
                section.path_of(article),
                HTML,
                page.render(context! { sections, section, article })?,
            ));
            files.push((
                section.path_of(article) + ".svg",
                "image/svg+xml",
                picture.render(context! { hue => section.hue, seed })?,
            ));
        }
        site.files =
            files.into_iter().map(|(path, media_type, text)| (path, (media_type, text.into()))).collect();
        Ok(site)
    }

    pub fn articles(&self) -> impl Iterator<Item = (&Section, &Article)> {
        self.sections
            .iter()
            .flat_map(|section| section.articles.iter().map(move |article| (section, article)))
    }

    pub fn answer(&self, path: &str) -> Response<Bytes> {
        let Some((media_type, body)) = self.files.get(path) else {
            return refusal(StatusCode::NOT_FOUND, "There is no such page.");
        };
        let mut response = Response::new(body.clone());
        response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(media_type));
        response
    }
}
