use proptest::prelude::*;

use super::*;
use crate::catalog::body::{Kind, Price};
use crate::catalog::examples::read;

const TEXT: &str = "<p>Steep the leaves in water that has cooled for a minute.</p>";

fn role(content: &Content, target: &str) -> Option<Role> {
    content.body.links.iter().find(|link| { link.target } == PageKey::of(target)).map(|link| link.role)
}

fn has_word(content: &Content, stem: &str) -> bool {
    content.body.terms.text.iter().any(|counted| counted.term() == Term::of(stem))
}

fn date(content: &Content) -> String {
    let time = content.published.map(|time| jiff::Timestamp::from_second(time.into()).unwrap());
    time.map(|time| time.strftime("%F").to_string()).unwrap_or_default()
}

#[test]
fn the_template_is_left_out_however_it_is_marked() {
    for layout in [
        "<div>zebra</div><main>@</main><div>zebra</div>",
        "<header>zebra</header><nav>zebra</nav>@<aside>zebra</aside><footer>zebra</footer>",
        "<div id=sidebar>zebra</div><div class='page has-sidebar'>@</div><div class=siteFooter>zebra</div>",
        "<div role=main>@<section class=comments>zebra</section><button>zebra</button></div>",
        "<article>@<script>zebra</script><style>zebra</style><svg><text>zebra</text></svg></article>",
    ] {
        let content = read("/tea", &layout.replace('@', &format!("<h1>Oolong</h1>{TEXT}")));
        assert!(
            has_word(&content, "oolong") && has_word(&content, "steep") && !has_word(&content, "zebra"),
            "{layout}"
        );
    }
}

#[test]
fn each_link_has_the_role_that_its_place_gives() {
    let content = read(
        "/guide/tea/green.html",
        &format!(
            "<link rel=prev href=/1><nav><a href=/menu>Menu</a><a href=/guide/>Guide</a>
            <ol aria-label=Breadcrumb><li><a href=/2>Drinks</a></ol></nav>
            <main><h1>Green</h1>{TEXT}<ul><li><a href=/listed>Pots</a></ul>
            <p>You will also need <a href=/prose>a kettle</a>, and some patience.</p>
            <p><a href=/edge>Sources</a><p><a href=/3>Black tea »</a><div class=nav-older><a href=/4>Cups</a></div>
            <a accesskey=n href=/5>On</a><span class=post-tags><a href=/6>hot</a></span><a rel=tag href=/7>wet</a>
            <a rel=nofollow href=/unvouched>Advert</a></main>"
        ),
    );
    for (targets, expected) in [
        ("/1 /2 /3 /4 /5 /guide/", Some(Role::Paging)),
        ("/6 /7", Some(Role::Filing)),
        ("/menu", Some(Role::Template)),
        ("/listed", Some(Role::Listed)),
        ("/prose", Some(Role::Prose)),
        ("/unvouched", None),
    ] {
        for target in targets.split(' ') {
            assert_eq!(role(&content, target), expected, "{target}");
        }
    }
    assert_eq!(role(&read("/a", &format!("{TEXT}<p><a href=/b>Cups</a>")), "/b"), Some(Role::Edge));
}

#[test]
fn a_class_on_the_whole_post_says_nothing_of_its_links() {
    let post = "<div id=__next><article class='tag-tea category-hot'><h1>Tea</h1><p>Warm <a href=/pot>the pot</a> before anything else.</article></div>";
    assert_eq!(role(&read("/tea", post), "/pot"), Some(Role::Prose));
}

#[test]
fn a_product_is_read_from_json_ld_open_graph_or_microdata() {
    for markup in [
        r#"<script type="application/ld+json">{"@graph": [{"@type": "WebSite"}, {"@type": ["Product"], "name": "Pot",
            "image": [{"url": "/pot.png"}], "offers": [{"price": 19.5, "priceCurrency": "EUR", "availability": "http://schema.org/SoldOut"}]},
            {"@type": "Product", "name": "Cup", "offers": {"price": 3, "availability": "InStock"}}]}</script>"#,
        r#"<meta property=og:type content=product><meta property=og:image content=pot.png><meta property=product:price:amount content=19.5>
            <meta property=product:price:currency content=EUR><meta property=product:availability content="out of stock">"#,
        r#"<div itemscope itemtype=https://schema.org/Product><h1>Pot</h1><img itemprop=image src=/pot.png><b itemprop=price>19.5</b>
            <meta itemprop=priceCurrency content=EUR><link itemprop=availability href=https://schema.org/OutOfStock></div>
            <ul><li><h3><a href=/cup>Cup</a></h3><link itemprop=availability href=https://schema.org/InStock>3</ul>"#,
    ] {
        let content = read("/pot", &format!("<title>Pot</title>{markup}"));
        assert_eq!((content.declared_kind, content.is_sold_out), (Some(Kind::Product), true), "{markup}");
        assert_eq!(
            content.price,
            Some(Price { amount: "19.5".into(), currency: Some("EUR".into()) }),
            "{markup}"
        );
        assert_eq!(content.image.as_deref(), Some("/pot.png"), "{markup}");
    }
}

#[test]
fn one_variant_in_stock_is_enough() {
    let group = r#"<script type=application/ld+json>{"@type": "ProductGroup", "hasVariant": [
        {"offers": {"availability": "OutOfStock"}}, {"offers": {"availability": "PreOrder"}}]}</script>"#;
    assert!(!read("/pot", group).is_sold_out);
    assert!(read("/pot", &group.replace("PreOrder", "Discontinued")).is_sold_out);
}

#[test]
fn a_page_is_dated_only_by_its_own_publication() {
    let json = r#"<script type=application/ld+json>{"@type": "NewsArticle", "datePublished": "2021-03-04T23:00:00-08:00"}</script>"#;
    for (address, markup, expected) in [
        ("/tea", json, "2021-03-04"),
        ("/tea", "<meta property=article:published_time content=2021-03-04>", "2021-03-04"),
        (
            "/tea",
            "<article><h1>Tea</h1><footer><time datetime=2021-03-04>Thursday</time></footer></article>",
            "2021-03-04",
        ),
        ("/blog/2021/03/04/tea/", "", "2021-03-04"),
        ("/blog/2021/03/04/", "", ""),
        ("/tea", "<p class=last-updated>Changed <time datetime=2021-03-04>lately</time>", ""),
        ("/tea", "<h1>Tea</h1><div id=comments><article><time>2021-03-04</time>Nice</article></div>", ""),
        (
            "/tea",
            "<h1>Tea</h1><ul><li><time>2021-03-04</time> <a href=/pots>A post about old pots</a></ul>",
            "",
        ),
        ("/tea", "<meta property=article:published_time content=yesterday>", ""),
    ] {
        assert_eq!(date(&read(address, &format!("{markup}{TEXT}"))), expected, "{address} {markup}");
    }
}

#[test]
fn two_forms_of_a_word_are_one_term_in_any_script() {
    for (language, first, second) in [
        ("en", "Running", "runs"),
        ("en", "pthread_create", "created"),
        ("de", "Häuser", "Haus"),
        ("fr", "l’étoile", "étoiles"),
        ("ru", "книги", "книга"),
        ("ar", "الكتاب", "كتاب"),
        ("hi", "किताबें", "किताब"),
        ("zh", "插入表格", "表格样式"),
        ("ja", "コンピューターを使う", "新しいコンピューター"),
        ("ko", "컴퓨터를", "컴퓨터가"),
        ("th", "ชาเขียวร้อน", "ดื่มชาเขียว"),
    ] {
        let [first, second] =
            [first, second].map(|text| read("/", &format!("<html lang={language}><p>{text}")));
        let terms = &second.body.terms.text;
        assert!(
            first.body.terms.text.iter().any(|own| terms.iter().any(|other| other.term() == own.term())),
            "{language}"
        );
    }
    assert!(read("/", "<html lang=de><p>und der die das").body.terms.text.is_empty());
}

#[test]
fn hreflang_outranks_a_language_that_the_template_fixes() {
    let links = "<html lang=en><link rel=alternate hreflang=en href=/tea><link rel=alternate hreflang=zh-TW href=/cha>";
    assert_eq!(read("/cha", links).language.as_deref(), Some("zh-Hant"));
}

#[test]
fn a_date_in_plain_text_counts_only_as_a_byline() {
    let published = |html: &str| read("/a", &format!("<h1>Tea</h1>{html}<p>Leaves")).published;
    let sixth_of_may = published("<time>2024-05-06</time>");
    assert!(sixth_of_may.is_some());
    for byline in
        ["May 6, 2024", "06 May 2024", "<p>Posted on Monday, May 6, 2024 by Ann", "<div>2024-05-06</div>"]
    {
        assert_eq!(published(byline), sixth_of_may, "{byline}");
    }
    for other in ["<p>Last updated May 6, 2024", "<p>We open on May 6, 2024.", "<p>One<p>Two<p>May 6, 2024"] {
        assert_eq!(published(other), None, "{other}");
    }
}

#[test]
fn very_deep_and_very_long_pages_are_read() {
    let deep = "<div class=next><li><h2><a href=/b>x</a></h2>".repeat(70_000);
    assert!(role(&read("/a", &deep), "/b").is_some());
    let headings = "<h2><a href=/b>Teaser</a></h2>".repeat(70_000) + "<h3><a href=/c>Teaser</a></h3>";
    assert!(role(&read("/a", &headings), "/c").is_some());
}

proptest! {
    #![proptest_config(crate::base::seeded(256))]

    #[test]
    fn any_markup_keeps_its_links(pieces in prop::collection::vec(prop::sample::select(&[
        "<main>", "</main>", "<article>", "</article>", "<li>", "</ul>", "<h1>", "</h1>", "<h2>", "</h2>", "<nav>", "</nav>",
        "<a href=/b>", "</a>", "<p>", "</p>", "<time>", "</time>", "<div class=tags>", "</div>", "<br>", "<button>", "</body>",
        "<b itemprop=price>", "<meta itemprop=datePublished content=2020-01-0é>", "é ", "茶", " ", "&amp;", "a long run of plain words ",
    ][..]), 0..60)) {
        let content = read("/2020/01/0%C3%A9", &(pieces.concat() + "<a href=/last>"));
        prop_assert!(role(&content, "/last").is_some());
        prop_assert_eq!(role(&content, "/b").is_some(), pieces.contains(&"<a href=/b>"));
    }
}
