use crate::catalog::Catalog;
use crate::catalog::examples::catalog;

const NAMES: [&str; 6] = ["tea", "pots", "cups", "trays", "kettles", "water"];

/// Six pages in each edition. In `editions` and `head`, `*` stands for the page's name, and in `head`, `@` for the edition.
fn site(editions: &[&str], head: &str) -> Catalog {
    let page = |edition: &str, name: &str| {
        (edition.replace('*', name), head.replace('@', &edition.replace(['/', '*'], "")).replace('*', name))
    };
    let pages = editions.iter().flat_map(|edition| NAMES.map(|name| page(edition, name)));
    catalog(pages.chain([("/blog/news".into(), "<title>News</title>".into())]))
}

fn admits(catalog: &Catalog, reader: &str, other: &str) -> bool {
    catalog.at(reader).edition.admits(&catalog.at(other).edition)
}

#[test]
fn a_reader_stays_in_an_edition_that_only_the_address_tells() {
    for (editions, head) in [
        (["/3.10/*", "/latest/*"], "<title>* in 3.10.2</title>"),
        (["/docs/v1/*/", "/docs/*/"], "<title>*</title>"),
        (["/docs/next/*", "/docs/*"], "<title>* (@x)</title>"),
        (["/release-0.9/*", "/stable/*"], "<title>* in Acme @</title>"),
        (["/15/*", "/16/*"], "<title>Manual @: *</title>"),
        (["/bookworm/*", "/trixie/*"], "<title>*</title>"),
        (["/de-DE/*", "/ja-JP/*"], "<title>@*</title>"),
        (["/fr/*", "/*"], "<html lang=en><title>@*</title>"),
        (["/de/ein-*", "/en/a-*"], "<title>@*</title>"),
        (["/*.de.html", "/*.fr.html"], "<title>@*</title>"),
        (["/*?lang=zh-TW", "/*?lang=zh-CN"], "<title>@*</title>"),
    ] {
        let catalog = site(&editions, head);
        for (own, other) in [(editions[0], editions[1]), (editions[1], editions[0])] {
            let reader = own.replace('*', "tea");
            assert!(admits(&catalog, &reader, &own.replace('*', "pots")), "{own}");
            assert!(!admits(&catalog, &reader, &other.replace('*', "pots")), "{own}");
        }
    }
}

#[test]
fn pages_outside_the_languages_folders_are_in_another_language_unless_they_tell_theirs() {
    let editions = ["/de/ein-*", "/fr/un-*", "/a-*"];
    let silent = site(&editions, "<title>@*</title>");
    assert!(admits(&silent, "/a-tea", "/a-pots") && !admits(&silent, "/de/ein-tea", "/fr/un-pots"));
    assert!(!admits(&silent, "/a-tea", "/de/ein-pots") && !admits(&silent, "/de/ein-tea", "/a-pots"));
    assert!(admits(&site(&editions, "<html lang=de><title>@*</title>"), "/a-tea", "/de/ein-pots"));
}

#[test]
fn sections_are_no_editions() {
    for sections in [["/2019/*", "/2020/*"], ["/products/12/*", "/products/13/*"], ["/it/it-*", "/hr/hr-*"]] {
        let catalog = site(&sections, "<title>*@x</title>");
        assert!(
            admits(&catalog, &sections[0].replace('*', "tea"), &sections[1].replace('*', "pots")),
            "{sections:?}"
        );
    }
}

#[test]
fn a_page_outside_the_manual_leads_to_its_current_version() {
    for (versions, current) in
        [(["/3.9/*", "/3.10/*", "/dev/*"], "/3.10/tea"), (["/v1/*", "/stable/*", "/latest/*"], "/stable/tea")]
    {
        let catalog = site(&versions, "<title>*</title>");
        for page in versions.map(|version| version.replace('*', "tea")) {
            assert_eq!(admits(&catalog, "/blog/news", &page), page == current, "{page}");
            assert!(admits(&catalog, &page, "/blog/news"));
        }
    }
}

#[test]
fn a_canonical_link_merges_a_print_view_but_not_an_old_version() {
    let versions = site(&["/1.0/*", "/latest/*"], "<title>*</title><link rel=canonical href=/latest/*>");
    assert_eq!(versions.at("/1.0/tea").page.as_str(), "/1.0/tea");
    let views = site(&["/print/*", "/*"], "<title>*</title><link rel=canonical href=/*>");
    assert_eq!(views.at("/print/tea").page.as_str(), "/tea");
}

#[test]
fn hreflang_tells_languages_and_regions_apart() {
    let alternates = |name| {
        format!(
            "<link rel=alternate hreflang=en-GB href=/{name}-gb><link rel=alternate hreflang=en-US href=/{name}-us>"
        )
    };
    let regional = ["tea", "pots"]
        .into_iter()
        .flat_map(|name| ["gb", "us"].map(|region| (format!("/{name}-{region}"), alternates(name))));
    let named_by_another = [
        ("/cups".into(), "<link rel=alternate hreflang=de href=/tassen>".into()),
        ("/tassen".into(), String::new()),
    ];
    let catalog = catalog(regional.chain(named_by_another));
    assert!(admits(&catalog, "/tea-gb", "/pots-gb") && !admits(&catalog, "/tea-gb", "/pots-us"));
    assert!(!admits(&catalog, "/tea-gb", "/tassen"));
}
