//! Tells what kind of page each one is, from its markup and from what the site's pages have in common.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::body::{Kind, Link, Role, Term};
use super::editions::Edition;
use super::survey::Content;
use crate::base::clock::Seconds;
use crate::identity::language::language_named;
use crate::identity::page::{Page, PageKey};

/// Fewer pages than this show no template.
pub(super) const MIN_PAGES: usize = 5;
/// A page is a list if this share of its content stands for other pages.
const LIST_SHARE: f32 = 0.6;
/// Less will do where the address, or the links to the page, suggest an archive.
const HINTED_LIST_SHARE: f32 = 0.3;
/// A page with a name such as `cart` is what it says if it has no more text than this.
const MAX_UTILITY_BYTES: u32 = 400;
/// Entries this long repeat whole posts, which the contents of a manual never do.
const MIN_COPY_BYTES: usize = 800;
const MAX_EXCERPTS: usize = 30;
const ARCHIVE_NAMES: [&str; 10] =
    ["tag", "tags", "category", "categories", "author", "authors", "archive", "archives", "cat", "paged"];
const FILE_TYPES: [&str; 8] = ["png", "jpg", "jpeg", "gif", "webp", "svg", "pdf", "mp4"];
const UTILITY_NAMES: [&str; 13] = [
    "cart",
    "basket",
    "checkout",
    "login",
    "signin",
    "register",
    "account",
    "my-account",
    "search",
    "user",
    "users",
    "profile",
    "attachment",
];

/// A public page, with what is known of it so far.
pub(super) struct Subject<'a> {
    pub page: &'a Page,
    pub content: &'a Content,
    pub edition: &'a Arc<Edition>,
}

#[derive(Clone, Copy)]
pub(super) struct Classed {
    pub kind: Kind,
    /// Nearly every page links to it, as to the front page, the menu and legal pages.
    pub is_site_wide: bool,
    /// The template links to it. Unlike `is_site_wide`, that holds for a sidebar too.
    pub is_repeated: bool,
    /// Every page has a link to it that stands out, unlike one among the many of a sidebar.
    pub is_always_at_hand: bool,
    /// It is an archive by date or author, such as a blog's front page, whose entries have no subject in common.
    pub is_timeline: bool,
}

/// `number` gives the place among `pages` of a link's target.
pub(super) fn classify(pages: &[Subject], number: impl Fn(PageKey) -> Option<usize>) -> Vec<Classed> {
    let site = Site::new(pages, number);
    let kinds: Vec<Kind> = (0..pages.len()).map(|page| site.kind(page)).collect();
    let is_in_menu = site.menu();
    let mut is_site_wide = is_in_menu.clone();
    // A box of the latest posts is on every page too, and is no reason to leave them out.
    for archive in (0..pages.len()).filter(|&page| kinds[page] == Kind::Archive) {
        for (target, link) in site.links(archive) {
            is_site_wide[target] &= link.listed_bytes == 0 || !is_item(pages[target].content);
        }
    }
    let posts = pages.iter().zip(&kinds).filter(|(_, kind)| **kind == Kind::Article);
    let mut dates: Vec<Seconds> = posts.filter_map(|(page, _)| page.content.published).collect();
    dates.sort_unstable();
    (0..pages.len())
        .map(|page| Classed {
            is_timeline: kinds[page] == Kind::Archive
                && (names_no_subject(pages[page].page) || site.entries(page).are_all_of_their_time(&dates)),
            kind: kinds[page],
            is_site_wide: is_site_wide[page],
            is_repeated: site.is_repeated[page],
            is_always_at_hand: is_in_menu[page] || site.is_repeated[page] && pages[page].page.as_str() == "/",
        })
        .collect()
}

/// Whether the page is a post or a product, as the entries of an archive are.
fn is_item(content: &Content) -> bool {
    content.published.is_some() || content.declared_kind == Some(Kind::Product)
}

/// How many of a set of pages link to one page.
#[derive(Clone, Copy, Default)]
struct Referrers {
    all: usize,
    in_own_edition: usize,
    products: usize,
    /// One of them is filed under it.
    has_filed: bool,
}

struct Site<'a, F> {
    pages: &'a [Subject<'a>],
    number: F,
    referrers: Vec<Referrers>,
    /// By page, whether a template links to it.
    is_repeated: Vec<bool>,
    edition_sizes: HashMap<*const Edition, usize>,
    /// How many pages have each block of text near their start or end.
    blocks: HashMap<u32, usize>,
}

impl<'a, F: Fn(PageKey) -> Option<usize>> Site<'a, F> {
    fn new(pages: &'a [Subject<'a>], number: F) -> Self {
        let mut site = Self {
            pages,
            number,
            referrers: Vec::new(),
            is_repeated: Vec::new(),
            edition_sizes: HashMap::default(),
            blocks: HashMap::default(),
        };
        let is_product = |page: &Subject| page.content.declared_kind == Some(Kind::Product);
        let mut referrers = vec![Referrers::default(); pages.len()];
        let mut last_referrer = vec![None; pages.len()];
        for (index, page) in pages.iter().enumerate() {
            for (target, link) in site.links(index) {
                let counts = &mut referrers[target];
                counts.has_filed |= link.role == Role::Filing;
                if last_referrer[target].replace(index) != Some(index) {
                    counts.all += 1;
                    counts.in_own_edition += usize::from(Arc::ptr_eq(page.edition, pages[target].edition));
                    counts.products += usize::from(is_product(page));
                }
            }
            *site.edition_sizes.entry(Arc::as_ptr(page.edition)).or_default() += 1;
            for digest in
                page.content.own_text.outer_blocks.iter().map(|&(digest, _)| digest).collect::<HashSet<_>>()
            {
                *site.blocks.entry(digest).or_default() += 1;
            }
        }
        let products = pages.iter().filter(|page| is_product(page)).count();
        let is_repeated = |(page, counts): (&Subject, &Referrers)| {
            is_on_most(counts.all, pages.len())
                || is_on_most(counts.in_own_edition, site.edition_size(page))
                || is_on_most(counts.products, products) && !is_product(page)
        };
        site.is_repeated = pages.iter().zip(&referrers).map(is_repeated).collect();
        site.referrers = referrers;
        site
    }

    fn edition_size(&self, page: &Subject) -> usize {
        self.edition_sizes[&Arc::as_ptr(page.edition)]
    }

    fn links(&self, page: usize) -> impl Iterator<Item = (usize, &'a Link)> {
        let links = self.pages[page].content.body.links.iter();
        links.filter_map(move |link| {
            Some(((self.number)(link.target).filter(|&target| target != page)?, link))
        })
    }

    /// Whether each page is in the menu. One of most of the site, such as a manual's sidebar, is no menu.
    fn menu(&self) -> Vec<bool> {
        let mut sizes: HashMap<*const Edition, usize> = HashMap::default();
        for (page, &is_repeated) in self.pages.iter().zip(&self.is_repeated) {
            *sizes.entry(Arc::as_ptr(page.edition)).or_default() += usize::from(is_repeated);
        }
        let is_sidebar = |page: &Subject| {
            self.edition_size(page) >= MIN_PAGES
                && sizes[&Arc::as_ptr(page.edition)] * 2 > self.edition_size(page)
        };
        self.pages
            .iter()
            .zip(&self.is_repeated)
            .map(|(page, &is_repeated)| is_repeated && !is_sidebar(page))
            .collect()
    }

    fn kind(&self, index: usize) -> Kind {
        let Subject { page, content, .. } = self.pages[index];
        if let Some(declared @ (Kind::Product | Kind::Archive | Kind::Utility)) = content.declared_kind {
            return declared;
        }
        let own_bytes = self.own_bytes(index);
        let entries = self.entries(index);
        let share = entries.bytes as f32 / (entries.bytes + own_bytes).max(1) as f32;
        let is_list = share >= LIST_SHARE;
        let items = entries.pages.iter().filter(|entry| is_item(entry)).count();
        let is_hinted = self.referrers[index].has_filed || looks_like_archive(page);
        let is_archive = if content.published.is_some() {
            // A short list may have been given the date of its first entry.
            let has_entrys_date = entries.pages.iter().any(|entry| entry.published == content.published);
            is_hinted && (is_list || has_entrys_date && entries.have_words_of(content))
        } else if is_hinted {
            share >= HINTED_LIST_SHARE || items > 0 || entries.have_words_of(content)
        } else {
            let has_copies = entries.bytes as usize > entries.pages.len().max(2) * MIN_COPY_BYTES;
            items * 2 > entries.pages.len() && (is_list || items > 1 && entries.have_words_of(content))
                || is_list && has_copies && entries.have_words_of(content)
        };
        let is_utility = own_bytes <= MAX_UTILITY_BYTES && looks_like_utility(page) || is_about_file(content);
        match content.published {
            _ if is_archive => Kind::Archive,
            Some(_) => Kind::Article,
            None if is_utility => Kind::Utility,
            None if is_list => Kind::Index,
            None => Kind::Article,
        }
    }

    /// The links that stand apart in a page's content, less those of the template.
    fn entries(&self, index: usize) -> Entries<'a> {
        let mut entries = Entries::default();
        for link in self.pages[index].content.body.links.iter().filter(|link| link.listed_bytes > 0) {
            let target = (self.number)(link.target);
            let content = target.map(|target| self.pages[target].content);
            let is_template =
                target.is_some_and(|target| self.is_repeated[target]) && !content.is_some_and(is_item);
            if !is_template && link.role != Role::Paging {
                entries.bytes += u32::from(link.listed_bytes);
                entries.pages.extend(content);
            }
        }
        entries
    }

    /// The page's text, less its lists and what the template puts on most pages.
    fn own_bytes(&self, index: usize) -> u32 {
        let page = &self.pages[index];
        let text = &page.content.own_text;
        let repeated = text
            .outer_blocks
            .iter()
            .filter(|(digest, _)| is_on_most(self.blocks[digest], self.edition_size(page)));
        text.bytes.saturating_sub(repeated.map(|&(_, bytes)| u32::from(bytes)).sum())
    }
}

#[derive(Default)]
struct Entries<'a> {
    /// Those that are known to be public.
    pages: Vec<&'a Content>,
    /// How much of the content they take.
    bytes: u32,
}

impl Entries<'_> {
    /// Whether hardly any other post was published between the first and the last. `dates` are all posts', in order.
    fn are_all_of_their_time(&self, dates: &[Seconds]) -> bool {
        let own = || self.pages.iter().filter_map(|entry| entry.published);
        let Some((first, last)) = own().min().zip(own().max()) else { return false };
        let in_period =
            dates.partition_point(|&date| date <= last) - dates.partition_point(|&date| date < first);
        own().count() * 4 >= in_period * 3
    }

    /// Whether a page says little that its entries do not, as one made of their excerpts does.
    fn have_words_of(&self, page: &Content) -> bool {
        let mut own: HashSet<Term> = page.body.terms.text.iter().map(|counted| counted.term()).collect();
        let all = own.len();
        for counted in self.pages.iter().take(MAX_EXCERPTS).flat_map(|entry| &entry.body.terms.text) {
            own.remove(&counted.term());
        }
        own.len() * 4 < all
    }
}

/// Whether something is on four in five of the other pages.
fn is_on_most(count: usize, pages: usize) -> bool {
    pages >= MIN_PAGES && count * 5 >= (pages - 1) * 4
}

/// The folders and the file of an address, without a file type.
fn names(page: &Page) -> impl Iterator<Item = &str> {
    let parts = page.path().split('/').map(|part| part.split('.').next().unwrap_or(part));
    parts.filter(|name| !matches!(*name, "" | "index"))
}

fn looks_like_utility(page: &Page) -> bool {
    names(page).find(|name| language_named(name).is_none()).is_some_and(|name| UTILITY_NAMES.contains(&name))
}

/// An attachment's page is headed with the name of its file.
fn is_about_file(content: &Content) -> bool {
    let is_file_name = |text: &String| {
        let ending = text.rsplit_once('.').filter(|_| !text.contains(' '));
        ending.is_some_and(|(_, ending)| FILE_TYPES.iter().any(|known| ending.eq_ignore_ascii_case(known)))
    };
    content.headings.iter().chain([&content.title]).any(is_file_name)
}

fn is_number(name: &str) -> bool {
    name.bytes().all(|byte| byte.is_ascii_digit())
}

fn names_no_subject(archive: &Page) -> bool {
    archive.as_str() == "/"
        || names(archive).any(|name| is_number(name) || matches!(name, "author" | "authors" | "archives"))
}

fn looks_like_archive(page: &Page) -> bool {
    let path: Vec<&str> = names(page).collect();
    let parameters = page.parameters().filter_map(|parameter| parameter.split_once('='));
    let mut pairs = path.windows(2).map(|pair| (pair[0], pair[1])).chain(parameters);
    let is_date = path.first().is_some_and(|year| year.len() == 4) && path.iter().all(|name| is_number(name));
    is_date
        || matches!(path[..], [name] if ARCHIVE_NAMES.contains(&name))
        || pairs.any(|(name, value)| ARCHIVE_NAMES.contains(&name) || name == "page" && is_number(value))
}

#[cfg(test)]
mod tests;
