use super::*;
use crate::catalog::examples::catalog;

/// Pages in tens, each ten about one subject, with a few words that only pairs of pages share.
fn pages(count: usize) -> Vec<(String, String)> {
    let page = |number: usize| {
        let text = format!("subject{0} theme{0} pair{1} couple{1} own{number}", number / 10, number / 2);
        (format!("/p{number}"), format!("<title>Title{number}</title><p>{text}"))
    };
    (0..count).map(page).collect()
}

fn related(related: &RelatedCatalog, page: &str) -> Vec<String> {
    let relations = related.relatedness.of(related.catalog.id_at(page));
    relations.map(|relation| related.catalog.listing(relation.page).page.to_string()).collect()
}

/// How many pages have other relations in memory than they had.
fn renewed(before: &RelatedCatalog, after: &RelatedCatalog) -> usize {
    let kept: foldhash::HashSet<_> = before.relatedness.pages.iter().map(Arc::as_ptr).collect();
    after.relatedness.pages.iter().filter(|page| !kept.contains(&Arc::as_ptr(page))).count()
}

#[test]
fn the_closest_page_comes_first_and_unrelated_ones_not_at_all() {
    let all = Relater::default().relate(catalog(pages(40)));
    let mut found = related(&all, "/p12");
    assert_eq!(found[0], "/p13");
    found.sort();
    assert_eq!(found, [10, 11, 13, 14, 15, 16, 17, 18, 19].map(|number| format!("/p{number}")));
}

#[test]
fn an_edit_an_addition_and_a_removal_renew_only_the_pages_around_them() {
    let mut pages = pages(SMALL_SITE + 100);
    let mut relater = Relater::default();
    let before = relater.relate(catalog(pages.clone()));
    assert_eq!(renewed(&before, &relater.relate(catalog(pages.clone()))), 0);

    pages[12].1 = "<title>Moved</title><p>subject30 theme30 own305".into();
    pages.push(("/new".into(), "<title>New</title><p>own400 own400".into()));
    pages.remove(51);
    let after = relater.relate(catalog(pages.clone()));
    assert!(renewed(&before, &after) < 50);
    let afresh = Relater::default().relate(catalog(pages));
    for page in ["/p12", "/p13", "/p305", "/p400", "/new", "/p50", "/p100"] {
        let [mut patched, mut whole] = [&after, &afresh].map(|all| related(all, page));
        patched.sort();
        whole.sort();
        assert_eq!(patched, whole, "{page}");
    }
    assert_eq!(related(&after, "/new"), ["/p400"]);
}

#[test]
fn stored_relations_are_used_again_and_a_damaged_file_is_only_more_work() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("related");
    let mut pages = pages(SMALL_SITE + 100);
    let mut relater = Relater::default();
    relater.relate(catalog(pages.clone()));
    store::save(&file, &relater).unwrap();

    let mut loaded = Relater::load(&file);
    assert_eq!(related(&loaded.relate(catalog(pages.clone())), "/p12")[0], "/p13");
    assert!(loaded.indexes.is_none());
    pages.push(("/new".into(), "<title>New</title><p>own400".into()));
    assert_eq!(related(&loaded.relate(catalog(pages.clone())), "/new"), ["/p400"]);

    std::fs::write(&file, "awars related 1\nnonsense").unwrap();
    assert_eq!(related(&Relater::load(&file).relate(catalog(pages)), "/new"), ["/p400"]);
}

#[test]
fn a_product_is_related_only_to_products_if_any_go_with_it() {
    let product = |text| format!("<title>{text}</title><meta property=og:type content=product><p>{text}");
    let shop = [
        ("/pot".into(), product("clay teapot") + " for brewing, as <a href=/care>the guide</a> explains"),
        ("/cup".into(), product("clay cup")),
        ("/whisk".into(), product("bamboo")),
        ("/care".into(), "<title>Care</title><p>clay teapot bamboo".into()),
    ];
    let all = Relater::default().relate(catalog(pages(20).into_iter().chain(shop)));
    let for_pot = related(&all, "/pot");
    assert!(for_pot.contains(&"/cup".into()) && !for_pot.contains(&"/care".into()), "{for_pot:?}");
    assert_eq!(related(&all, "/whisk"), ["/care"]);
}
