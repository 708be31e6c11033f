//! Recognises addresses that look like an action, a search or a secret. Fetching one may do something,
//! or put someone's own text into a panel, so only a sitemap or the owner can vouch for it.

use crate::identity::page::Page;

/// As a whole segment of a path, or as a word in the name of a parameter.
#[rustfmt::skip]
const VERBS: [&str; 52] = [
    "logout", "logoff", "signout", "signoff", "userlogout", "abmelden", "deconnexion", "unsubscribe",
    "vote", "upvote", "downvote", "like", "unlike", "follow", "unfollow", "favorite", "flag",
    "add", "addtocart", "addtobasket", "remove", "delete", "destroy", "trash", "purge", "clear",
    "cancel", "confirm", "accept", "decline", "approve", "reject", "activate", "deactivate", "verify",
    "reset", "toggle", "markread", "export", "send", "edit",
    "buy", "checkout", "rate", "thumbsup", "thumbsdown", "wishlist",
    "search", "suche", "buscar", "recherche", "zoeken",
];
/// Parameters that hold a search's text, or a secret.
#[rustfmt::skip]
const TELLING_NAMES: [&str; 16] = [
    "q", "s", "query", "keyword", "keywords", "term", "searchword",
    "token", "nonce", "wpnonce", "csrf", "sesskey", "sig", "signature", "secret", "password",
];
/// Parameters that name what to do, and the values by which they only show a page.
const COMMAND_NAMES: [&str; 7] = ["action", "do", "act", "op", "cmd", "command", "task"];
const SHOWING: [&str; 10] =
    ["view", "show", "read", "display", "index", "list", "browse", "page", "article", "detail"];
const SCRIPT_ENDINGS: [&str; 7] = [".php", ".asp", ".aspx", ".jsp", ".do", ".cgi", ".pl"];
const MIN_SECRET_BYTES: usize = 24;

pub(super) fn looks_like_action(page: &Page) -> bool {
    page.path().split('/').any(is_telling_segment) || page.parameters().any(is_telling_parameter)
}

fn is_telling_segment(segment: &str) -> bool {
    let name = SCRIPT_ENDINGS.iter().find_map(|ending| segment.strip_suffix(ending)).unwrap_or(segment);
    // MediaWiki puts a namespace first.
    let name = name.rsplit(':').next().unwrap_or(name);
    let letters = || name.bytes().filter(|byte| !b"-_".contains(byte)).map(|byte| byte.to_ascii_lowercase());
    VERBS.iter().any(|verb| letters().eq(verb.bytes())) || looks_random(segment)
}

fn is_telling_parameter(parameter: &str) -> bool {
    let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
    let is_among = |word: &str, list: &[&str]| list.iter().any(|listed| listed.eq_ignore_ascii_case(word));
    let mut words = name.split(|character: char| !character.is_ascii_alphabetic());
    // Drupal names its pages as in `?q=node/7`.
    let names_page = name == "q" && value.contains('/');
    words.any(|word| is_among(word, &VERBS) || is_among(word, &TELLING_NAMES) && !names_page)
        || is_among(name, &COMMAND_NAMES) && !is_among(value, &SHOWING)
        || looks_random(value)
}

/// Whether it has a long run in which letters and digits alternate, as they do in no word or slug.
fn looks_random(text: &str) -> bool {
    let is_random = |run: &str| {
        let switches =
            run.as_bytes().windows(2).filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit());
        run.len() >= MIN_SECRET_BYTES && switches.count() >= 5
    };
    text.split(|character: char| !character.is_ascii_alphanumeric()).any(is_random)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn actions_searches_and_secrets_are_recognised() {
        for target in [
            "/accounts/sign-out/",
            "/index.php/Special:UserLogout",
            "/polls/7/vote",
            "/delete.php?id=3",
            "/shop?add_to_wishlist=9",
            "/wiki?id=tea&do=subscribe",
            "/report?format=csv&export=1",
            "/?s=anything",
            "/search/any+text",
            "/share/9f3c51e07a2b64d8c0de77aa41",
            "/invite?code=Zm9v7YmFy4cXV4aQ1b2xk9MnB3",
            "/a?_wpnonce=1",
        ] {
            assert!(looks_like_action(&target.parse().unwrap()), "{target}");
        }
    }

    #[test]
    fn pages_about_such_things_are_not() {
        for target in [
            "/how-to-delete-a-branch/",
            "/sql-delete.html",
            "/docs/export.html",
            "/doku.php?id=wiki:syntax&do=index",
            "/index.php?q=node/7",
            "/viewtopic.php?f=2&t=1041",
            "/product?code=A17&address=1",
            "/2026/03/10/release-1-95-0-of-the-compiler/",
            "/item/3f2b8c1e-9a4d-4e7b-8c21-5d6f7a8b9c0d",
        ] {
            assert!(!looks_like_action(&target.parse().unwrap()), "{target}");
        }
    }
}
