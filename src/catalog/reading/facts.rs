//! What a page states about itself, in JSON-LD, Open Graph, microdata and other markup.

use serde_json::Value;

use super::dates;
use super::document::{Document, Statement};
use super::layout::Layout;
use crate::base::clock::Seconds;
use crate::catalog::body::{Kind, Price};
use crate::catalog::titles::shorten;
use crate::identity::page::Page;

const MAX_VALUE_CHARS: usize = 2048;
const MAX_PRICE_BYTES: usize = 20;

/// For each, the first statement counts.
#[derive(Debug, Default)]
pub(super) struct Facts {
    pub kind: Option<Kind>,
    pub published: Option<Seconds>,
    /// An address, which may be relative.
    pub image: Option<String>,
    amount: Option<String>,
    currency: Option<String>,
    /// Whether any of its offers can be ordered.
    is_available: Option<bool>,
    /// The words that it gives for its subject.
    pub keywords: String,
}

impl Facts {
    pub fn read(document: &Document, layout: &Layout, page: &Page, title: &str) -> Self {
        let mut facts = Self { kind: kind_by_classes(&document.body_classes), ..Self::default() };
        let scripts: Vec<Value> =
            document.json_ld.iter().flat_map(|json| serde_json::from_str(json)).collect();
        for item in own_items(&scripts, title) {
            facts.add_item(item);
        }
        let is_in_head = |statement: &Statement| document.elements[statement.element].text.end == 0;
        let own = document
            .statements
            .iter()
            .filter(|statement| is_in_head(statement) || layout.is_own(statement.element));
        for statement in own {
            facts.add(
                &statement.name,
                statement.value.as_deref().unwrap_or(document.text_of(statement.element)),
            );
        }
        facts.published = facts.published.or_else(|| dates::published(page, document, layout));
        facts
    }

    pub fn price(&self) -> Option<Price> {
        Some(Price { amount: self.amount.clone()?, currency: self.currency.clone() })
    }

    pub fn is_sold_out(&self) -> bool {
        self.is_available == Some(false)
    }

    /// Takes a JSON-LD object, with its offers and variants.
    fn add_item(&mut self, item: &Value) {
        for kind in texts(&item["@type"]) {
            self.add(Statement::TYPE, &kind);
        }
        for name in
            ["datePublished", "image", "price", "lowPrice", "priceCurrency", "availability", "keywords"]
        {
            for value in texts(&item[name]) {
                self.add(&name.to_lowercase(), &value);
            }
        }
        for part in
            ["offers", "hasVariant", "priceSpecification"].iter().flat_map(|name| members(&item[name]))
        {
            self.add_item(part);
        }
    }

    fn add(&mut self, name: &str, value: &str) {
        let text = || Some(shorten(value, MAX_VALUE_CHARS)).filter(|text| !text.is_empty());
        match name {
            Statement::TYPE => self.kind = self.kind.or(kind_by_type(value)),
            // Many themes call every page an article here.
            "og:type" if value.starts_with("product") => self.kind = self.kind.or(Some(Kind::Product)),
            "datepublished" | "article:published_time" | "dcterms.issued" | "dc.date.issued" | "pubdate" => {
                self.published = self.published.or(dates::date(value));
            }
            "og:image" | "twitter:image" | "image" => self.image = self.image.take().or_else(text),
            "price" | "lowprice" | "product:price:amount" | "og:price:amount" => {
                let is_amount = |text: &String| {
                    text.len() <= MAX_PRICE_BYTES
                        && text.contains(|character: char| character.is_ascii_digit())
                };
                self.amount = self.amount.take().or(text().filter(is_amount));
            }
            "pricecurrency" | "product:price:currency" | "og:price:currency" => {
                self.currency = self.currency.take().or(text().filter(|code| code.len() == 3));
            }
            "availability" | "product:availability" | "og:availability" => {
                let state = last_name(value).to_lowercase().replace([' ', '_', '-'], "");
                let is_gone = matches!(&*state, "outofstock" | "soldout" | "discontinued" | "oos");
                self.is_available = self.is_available.max(Some(!is_gone));
            }
            "description" | "keywords" | "article:tag" | "article:section" => {
                self.keywords.extend([value, " "])
            }
            _ => {}
        }
    }
}

/// The objects that are about the page itself. Of several products or articles, that is the one in its title.
fn own_items<'a>(scripts: &'a [Value], title: &str) -> Vec<&'a Value> {
    let top = scripts.iter().flat_map(members).flat_map(|item| members(&item["@graph"]).iter().chain([item]));
    let all = top.flat_map(|item| [item].into_iter().chain(members(&item["mainEntity"])));
    let kind = |item: &Value| texts(&item["@type"]).iter().find_map(|name| kind_by_type(name));
    let name = |item: &'a Value| item["name"].as_str().or(item["headline"].as_str());
    let (subjects, others): (Vec<&Value>, Vec<&Value>) =
        all.partition(|item| matches!(kind(item), Some(Kind::Article | Kind::Product)));
    let has_several = subjects.iter().any(|item| name(item) != name(subjects[0]));
    let is_own = |item: &&'a Value| !has_several || name(item).is_some_and(|name| title.contains(name));
    let mut own: Vec<&Value> = subjects.iter().copied().filter(is_own).collect();
    own.sort_by_key(|item| kind(item) != Some(Kind::Product));
    own.extend(others.into_iter().filter(|item| kind(item).is_some()));
    own
}

/// JSON-LD lets any value be one thing or a list of them.
fn members(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(members) => members,
        one => std::slice::from_ref(one),
    }
}

fn texts(value: &Value) -> Vec<String> {
    let text = |member: &Value| match member {
        Value::Number(number) => Some(number.to_string()),
        _ => member.as_str().or(member["url"].as_str()).map(String::from),
    };
    members(value).iter().filter_map(text).collect()
}

/// `Product` for `https://schema.org/Product` or `schema:Product`.
fn last_name(address: &str) -> &str {
    address.rsplit(['/', ':']).next().unwrap_or(address).trim()
}

fn kind_by_type(name: &str) -> Option<Kind> {
    match last_name(name) {
        "Product" | "ProductGroup" | "IndividualProduct" => Some(Kind::Product),
        "BlogPosting" | "Recipe" => Some(Kind::Article),
        name if name.ends_with("Article") => Some(Kind::Article),
        "CollectionPage" | "ProfilePage" => Some(Kind::Archive),
        "SearchResultsPage" | "CheckoutPage" | "ContactPage" => Some(Kind::Utility),
        _ => None,
    }
}

/// WordPress and the themes that follow it name the kind of page here, and MediaWiki its namespace.
fn kind_by_classes(classes: &str) -> Option<Kind> {
    classes.split_whitespace().find_map(|class| match class {
        "archive" | "paged" => Some(Kind::Archive),
        "attachment" | "search-results" | "search-no-results" | "ns-special" | "ns-talk" => {
            Some(Kind::Utility)
        }
        // A wiki's own namespaces for articles are numbered from 100. Scripts and gadgets have some of those numbers.
        _ => match class.strip_prefix("ns-")?.parse::<u32>() {
            Ok(1..100 | 828 | 2300..2304) => Some(Kind::Utility),
            _ => None,
        },
    })
}
