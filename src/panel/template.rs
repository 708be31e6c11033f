//! The owner's template, which replaces what is inside the panel's element.

use anyhow::{Result, anyhow};
use minijinja::{AutoEscape, Environment, UndefinedBehavior, Value, context};

use super::{Surroundings, labels};
use crate::catalog::Listing;
use crate::catalog::body::Price;

const NAME: &str = "panel";

pub(super) struct OwnTemplate {
    environment: Environment<'static>,
}

impl OwnTemplate {
    /// Fails if the template cannot show an ordinary panel.
    pub fn new(source: String) -> Result<Self> {
        let mut environment = Environment::new();
        environment.set_auto_escape_callback(|_| AutoEscape::Html);
        environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
        environment.set_debug(true);
        environment.add_template_owned(NAME, source)?;
        let template = Self { environment };
        template.try_out(&Listing::example())?;
        Ok(template)
    }

    /// Finds a name that stands for nothing where it does less harm: as a condition, or only for some links.
    pub fn mistyped_name(&self) -> Option<anyhow::Error> {
        let mut strict = Self { environment: self.environment.clone() };
        strict.environment.set_undefined_behavior(UndefinedBehavior::Strict);
        let with_all_facts = Listing {
            description: "A page".into(),
            image: Some("/page.png".into()),
            published: Some(0),
            price: Some(Price { amount: "1".into(), currency: None }),
            ..Listing::example()
        };
        [Listing::example(), with_all_facts].iter().find_map(|example| strict.try_out(example).err())
    }

    pub fn render(
        &self,
        heading: &str,
        links: &[&Listing],
        around: &Surroundings,
    ) -> Result<String, minijinja::Error> {
        let base = around.base.unwrap_or_default();
        let links: Vec<Value> =
            links.iter().map(|link| describe(Some(link), link.page.as_str(), base)).collect();
        let page = describe(around.listing, around.address, base);
        let language = around.language.unwrap_or_default();
        self.environment.get_template(NAME)?.render(context! { heading, links, page, language })
    }

    fn try_out(&self, example: &Listing) -> Result<()> {
        let around = Surroundings { listing: Some(example), ..Surroundings::default() };
        self.render("", &[example], &around).map(drop).map_err(|fault| {
            let culprit = fault.template_source().zip(fault.range()).and_then(|(source, at)| source.get(at));
            match culprit.filter(|_| fault.kind() == minijinja::ErrorKind::UndefinedError) {
                Some(culprit) => anyhow!(
                    "`{}` on line {} stands for nothing. A template has `heading`, `language`, `page` and \
                     `links`, and a page or link has `url`, `title`, `description`, `image`, `date` and `price`",
                    culprit.trim(),
                    fault.line().unwrap_or(1)
                ),
                None => fault.into(),
            }
        })
    }
}

/// What is not known of a page is empty.
fn describe(listing: Option<&Listing>, address: &str, base: &str) -> Value {
    context! {
        url => format!("{base}{address}"),
        title => listing.map_or("", |listing| &listing.text),
        description => listing.map_or("", |listing| &listing.description),
        image => listing.and_then(|listing| labels::image(listing, base)).unwrap_or_default(),
        date => listing.and_then(|listing| labels::date(listing, false)).unwrap_or_default(),
        price => listing.and_then(labels::price).unwrap_or_default(),
    }
}
