//! What one element's own name, role and classes say that it is for.

use lol_html::html_content::Element;

use super::document::attribute;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Tag {
    Body,
    Main,
    Article,
    Section,
    Header,
    /// Navigation, a sidebar or a footer.
    Aside,
    Heading(u8),
    /// An item of a list, or a row of a table.
    Item,
    Paragraph,
    OtherBlock,
    Inline,
    /// Its text is not for reading, as that of a button or a drawing.
    Unread,
}

impl Tag {
    pub fn of(name: &str, element: &Element) -> Self {
        let role = element.get_attribute("role").unwrap_or_default();
        match (name, &*role) {
            ("html" | "body", _) => Self::Body,
            ("main", _) | (_, "main") => Self::Main,
            ("nav" | "aside" | "footer" | "dialog", _)
            | (_, "navigation" | "complementary" | "contentinfo" | "search" | "dialog") => Self::Aside,
            ("header", _) | (_, "banner") => Self::Header,
            ("article", _) => Self::Article,
            ("section", _) => Self::Section,
            ("h1" | "h2" | "h3" | "h4" | "h5" | "h6", _) => Self::Heading(name.as_bytes()[1] - b'0'),
            ("li" | "tr", _) => Self::Item,
            ("p", _) => Self::Paragraph,
            (
                "div" | "ul" | "ol" | "dl" | "dt" | "dd" | "table" | "td" | "th" | "pre" | "blockquote"
                | "figure" | "figcaption" | "form" | "details" | "summary" | "address" | "center" | "hr",
                _,
            ) => Self::OtherBlock,
            ("button" | "select" | "svg" | "template", _) => Self::Unread,
            _ => Self::Inline,
        }
    }

    pub fn is_block(self) -> bool {
        !matches!(self, Self::Inline | Self::Unread)
    }
}

/// These are only hints, since a theme may also name a wrapper after something that it holds.
#[derive(Clone, Copy, Default)]
pub(super) struct Marks {
    pub is_template: bool,
    /// It leads to the previous page, the next one or a parent.
    pub is_paging: bool,
    /// It holds tags, categories or the author's name.
    pub is_filing: bool,
    /// It says when the page was changed, and not when it was published.
    pub is_update: bool,
    /// It holds what readers add to the content, or asks something of them.
    pub is_afterword: bool,
    /// A theme has named it as the box of the page's text.
    pub is_content: bool,
    pub is_sidebar: bool,
    pub is_hidden: bool,
    /// It may be closed or cut off, as a tab is.
    pub is_folded: bool,
}

impl Marks {
    pub fn of(tag: Tag, element: &Element) -> Self {
        let mut marks = Self::default();
        let mut is_publication = false;
        // Documentation tools name sections and headings after their text.
        let is_named_by_author = matches!(tag, Tag::Section | Tag::Heading(_));
        let names =
            ["class", "rel", "id", "aria-label"].into_iter().take(if is_named_by_author { 2 } else { 4 });
        for value in names.filter_map(|name| attribute(element, name)) {
            let value = value.to_ascii_lowercase();
            for word in value.split(|character: char| !character.is_ascii_alphanumeric()) {
                marks.is_template |= tag.is_block() && names_template(word);
                marks.is_sidebar |= word == "sidebar";
                marks.is_paging |= names_paging(word);
                marks.is_filing |= names_filing(word);
                marks.is_update |= word.contains("updated") || word.contains("modified");
                is_publication |= word == "published";
            }
        }
        marks.is_update &= !is_publication;
        if tag.is_block() {
            let mut names = ["class", "id"].into_iter().filter_map(|name| attribute(element, name));
            marks.is_afterword = !matches!(tag, Tag::Heading(_) | Tag::Paragraph)
                && names.any(|value| value.to_ascii_lowercase().split_whitespace().any(names_afterword));
            marks.is_content = attribute(element, "itemprop").is_some_and(|name| name == "articleBody")
                || attribute(element, "class")
                    .is_some_and(|class| class.split_whitespace().any(names_content));
            let style = attribute(element, "style").unwrap_or_default().replace(' ', "");
            marks.is_hidden = element.has_attribute("hidden") || style.contains("display:none");
            marks.is_folded = attribute(element, "role").is_some_and(|role| role == "tabpanel")
                || style.contains("max-height:")
                || attribute(element, "class")
                    .is_some_and(|class| class.split_whitespace().any(names_folded));
        }
        marks.is_paging |= attribute(element, "rel").is_some_and(|rel| rel.eq_ignore_ascii_case("up"))
            || attribute(element, "accesskey")
                .is_some_and(|key| matches!(&*key, "n" | "N" | "p" | "P" | "u" | "U"));
        marks
    }
}

fn names_template(word: &str) -> bool {
    let has_ending = ["nav", "menu", "sidebar", "footer"].iter().any(|ending| word.ends_with(ending));
    let has_start = ["navbar", "navbox", "navheader", "navigation", "breadcrumb"]
        .iter()
        .any(|start| word.starts_with(start));
    has_ending || has_start || matches!(word, "comments" | "related" | "share" | "cookie" | "masthead")
}

fn names_folded(class: &str) -> bool {
    ["tab-pane", "collaps", "accordion", "read-more", "readmore", "line-clamp"]
        .iter()
        .any(|start| class.starts_with(start))
}

pub(super) fn names_content(class: &str) -> bool {
    let is_pair = class.split_once(['-', '_']).is_some_and(|(owner, part)| {
        matches!(owner, "entry" | "post" | "article" | "story" | "markdown")
            && matches!(part.trim_start_matches('_'), "content" | "body" | "text" | "entry")
    });
    is_pair || matches!(class, "prose" | "mw-parser-output")
}

/// `name` is a whole class or id, since one such as `has-comments` is on a wrapper.
fn names_afterword(name: &str) -> bool {
    const WORDS: [&str; 15] = [
        "comments",
        "kommentare",
        "commentaires",
        "comentarios",
        "commentlist",
        "respond",
        "replies",
        "responses",
        "reviews",
        "disqus",
        "giscus",
        "utterances",
        "newsletter",
        "subscribe",
        "sharedaddy",
    ];
    let mut words = name.split(['-', '_']);
    let is_state = matches!(words.clone().next(), Some("has" | "with" | "no" | "is" | "tag" | "category"));
    let is_comment_part = name.starts_with("comment-") || name.starts_with("comment_");
    !is_state && (is_comment_part || words.any(|word| WORDS.contains(&word)))
}

fn names_paging(word: &str) -> bool {
    matches!(word, "prev" | "previous" | "next" | "newer" | "older" | "pager" | "paging" | "pagination")
        || word.starts_with("breadcrumb")
}

fn names_filing(word: &str) -> bool {
    matches!(word, "tag" | "tags" | "category" | "categories" | "catlinks" | "author" | "byline")
}
