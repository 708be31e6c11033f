//! Recognises the page that a site shows with status 200 in place of one that it does not have.

use crate::identity::page::Page;

/// A title or heading says that a page is missing if one of its parts is no more than one of these
/// phrases, or a predicate with or without a subject.
#[rustfmt::skip]
const PHRASES: [&str; 9] = [
    "404", "nothing found", "no such page", "seite nicht gefunden", "page introuvable", "page non trouvée",
    "página no encontrada", "pagina non trovata", "pagina niet gevonden",
];
const SUBJECTS: [&str; 7] = ["page", "file", "post", "article", "product", "item", "content"];
#[rustfmt::skip]
const PREDICATES: [&str; 10] = [
    "not found", "does not exist", "doesn t exist", "cannot be found", "can t be found", "could not be found",
    "no longer available", "no longer exists", "has been removed", "has been deleted",
];
const FILLERS: [&str; 8] = ["oops", "sorry", "error", "the", "this", "that", "is", "was"];

pub(super) fn says_not_found(text: &str) -> bool {
    let text = text.to_lowercase().replace(" - ", "|");
    text.split(['|', '–', '—', '·', '»']).any(|part| {
        let words = part.split(|character: char| !character.is_alphanumeric());
        let words: Vec<&str> = words.filter(|word| !word.is_empty() && !FILLERS.contains(word)).collect();
        let phrase = words.join(" ");
        let phrase = phrase.strip_prefix("404 ").unwrap_or(&phrase);
        let predicate =
            phrase.split_once(' ').filter(|(first, _)| SUBJECTS.contains(first)).map(|(_, rest)| rest);
        PHRASES.contains(&phrase) || PREDICATES.contains(&predicate.unwrap_or(phrase))
    })
}

/// An address beside `page` that no site has. What it answers is the site's error page, in any language.
pub(super) fn made_up_sibling(page: &Page) -> Option<Page> {
    let path = page.path();
    let (folder, name) = path.trim_end_matches('/').rsplit_once('/')?;
    let ending = if path.ends_with('/') { "/" } else { name.rfind('.').map_or("", |dot| &name[dot..]) };
    Page::parse(format!("{folder}/awars-asks-for-a-missing-page{ending}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_page_is_told_from_an_article_about_errors() {
        for text in [
            "Page not found – Tea Blog",
            "Shop | Error 404: Not Found",
            "This post is no longer available",
            "Oops! That page can’t be found.",
        ] {
            assert!(says_not_found(text), "{text}");
        }
        for text in ["How to mend a 404", "Lost and not found", "Peugeot 404", "Error handling", ""] {
            assert!(!says_not_found(text), "{text}");
        }
    }

    #[test]
    fn a_made_up_address_has_the_shape_of_the_real_one() {
        let sibling = |target: &str| Some(made_up_sibling(&target.parse().unwrap())?.to_string());
        assert_eq!(sibling("/2026/tea/").unwrap(), "/2026/awars-asks-for-a-missing-page/");
        assert_eq!(sibling("/tea.html?x=1").unwrap(), "/awars-asks-for-a-missing-page.html");
        assert_eq!(sibling("/?p=7"), None);
    }
}
