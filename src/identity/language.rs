//! When two pages are in the same language, and the parts of an address that may name one.

use super::page::Page;

/// The two-letter codes of ISO 639-1.
const CODES: &str = "aa ab ae af ak am an ar as av ay az ba be bg bi bm bn bo br bs ca ce ch co cr cs cu cv cy da de \
    dv dz ee el en eo es et eu fa ff fi fj fo fr fy ga gd gl gn gu gv ha he hi ho hr ht hu hy hz ia id ie ig ii ik io \
    is it iu ja jv ka kg ki kj kk kl km kn ko kr ks ku kv kw ky la lb lg li ln lo lt lu lv mg mh mi mk ml mn mr ms mt \
    my na nb nd ne ng nl nn no nr nv ny oc oj om or os pa pi pl ps pt qu rm rn ro ru rw sa sc sd se sg si sk sl sm sn \
    so sq sr ss st su sv sw ta te tg th ti tk tl tn to tr ts tt tw ty ug uk ur uz ve vi vo wa wo xh yi yo za zh zu";

/// The language of a tag, as far as it matters to a reader: `pt` for `pt-BR`. Chinese and Serbian are
/// each written in two scripts, so there are also `zh-Hant` and `sr-Latn`.
pub fn written_language(tag: &str) -> Option<String> {
    let tag = tag.trim().to_ascii_lowercase();
    let mut subtags = tag.split(['-', '_']);
    let primary = subtags.next()?;
    let is_valid = (2..=3).contains(&primary.len()) && primary.bytes().all(|byte| byte.is_ascii_alphabetic());
    let language = match (primary, subtags.next()) {
        ("zh", Some("hant" | "tw" | "hk" | "mo")) => "zh-Hant",
        ("sr", Some("latn")) => "sr-Latn",
        _ => primary,
    };
    is_valid.then(|| language.into())
}

/// The language that a part of an address has the form of, as `de` and `pt-br` do.
pub fn language_named(part: &str) -> Option<String> {
    let mut subtags = part.split(['-', '_']);
    let primary = subtags.next().filter(|primary| primary.len() == 2)?;
    let is_subtag = |subtag: &str| {
        subtag.len() == 2
            || ["hans", "hant", "latn", "cyrl", "419"].iter().any(|known| subtag.eq_ignore_ascii_case(known))
    };
    let is_tag = subtags.all(is_subtag) && CODES.split(' ').any(|code| code.eq_ignore_ascii_case(primary));
    is_tag.then(|| written_language(part)).flatten()
}

/// A guess from the address alone, which `/it/` for a computer department would mislead.
pub fn language_in_address(page: &Page) -> Option<String> {
    page.as_str().split(['/', '.', '=', '&', '?']).find_map(language_named)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn regions_share_a_language_and_scripts_do_not() {
        let languages =
            ["pt-BR", " EN_us", "zh-CN", "zh-Hans-HK", "zh-TW", "zh-Hant", "sr-Latn-RS", "x-default", ""];
        let expected = ["pt", "en", "zh", "zh", "zh-Hant", "zh-Hant", "sr-Latn", "", ""];
        assert_eq!(languages.map(|tag| written_language(tag).unwrap_or_default()), expected);
    }

    #[test]
    fn only_a_language_tag_in_an_address_names_a_language() {
        let language = |address: &str| language_in_address(&address.parse().unwrap()).unwrap_or_default();
        let addresses =
            ["/docs/de-DE/tea", "/tea.fr.html", "/tea?lang=zh_TW", "/js/tea", "/my-tea/", "/no-knead"];
        assert_eq!(addresses.map(language), ["de", "fr", "zh-Hant", "", "", ""]);
    }
}
