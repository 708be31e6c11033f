use crate::catalog::Catalog;
use crate::catalog::body::{Kind, Role};
use crate::catalog::examples::catalog;

const POSTS: [(&str, &str); 6] = [
    ("oolong", "Rolled leaves unfurl over many short infusions inside a porcelain gaiwan."),
    ("sencha", "Steamed needles taste grassy and turn bitter under boiling water."),
    ("chai", "Simmer ginger, cardamom and cloves with milk until everything froths."),
    ("puerh", "Pressed cakes ferment for decades within humid mountain cellars."),
    ("matcha", "Whisk the stone milled powder briskly using split bamboo."),
    ("rooibos", "Redbush grows near Cederberg and contains no caffeine whatsoever."),
];
/// It has no markup that tells it from the content.
const TEMPLATE: &str = "<div><a href=/about>All about this little site</a></div>@\
    <div>Everything here is copyright, and was written for the love of hot drinks, at great length and expense.</div>";

/// Six dated posts, and other pages by their address and content.
fn blog(others: &[(&str, &str)]) -> Catalog {
    let post =
        |(name, text)| (format!("/{name}"), format!("<h1>{name}</h1><time>2024-05-06</time><p>{text}"));
    let others = others
        .iter()
        .chain([&("/about", "<p>Who we are.")])
        .map(|&(address, html)| (address.into(), html.into()));
    let dress = |(address, html): (String, String)| {
        (address.clone(), format!("<title>{address}</title>{}", TEMPLATE.replace('@', &html)))
    };
    catalog(POSTS.map(post).into_iter().chain(others).map(dress))
}

/// `entry` has `*` for a post's name and `@` for its text.
fn list(entry: &str, count: usize) -> String {
    POSTS[..count].iter().map(|(name, text)| entry.replace('*', name).replace('@', text)).collect()
}

#[test]
fn a_list_of_posts_is_an_archive_at_any_address_and_in_any_markup() {
    for entry in [
        "<article><h2><a href=/*>*</a></h2><p>@</article>",
        "<h3><a href=/*>*</a></h3><p>@",
        "<li><time>2024-05-06</time> <a href=/*>All about *</a></li>",
        "<div><div><a href=/*>*</a></div><div>@</div></div>",
        "<a href=/*><div>*</div><div>@</div></a>",
    ] {
        let catalog = blog(&[("/thema/heiss", &list(entry, 4)), ("/tag/one/", &list(entry, 1))]);
        assert_eq!(catalog.at("/thema/heiss").kind, Kind::Archive, "{entry}");
        assert_eq!(catalog.at("/tag/one/").kind, Kind::Archive, "{entry}");
        assert_eq!(catalog.at("/oolong").kind, Kind::Article);
    }
}

#[test]
fn a_list_that_repeats_whole_posts_is_an_archive_even_if_none_has_a_date() {
    let posts = POSTS.map(|(name, text)| (format!("/{name}"), format!("<p>{text}</p>").repeat(15)));
    let copies = posts[..3].iter().map(|(page, text)| format!("<h1><a href={page}>{page}</a></h1>{text}"));
    let copies = ("/older".into(), copies.collect());
    assert_eq!(catalog(posts.into_iter().chain([copies])).at("/older").kind, Kind::Archive);
}

#[test]
fn an_archive_of_all_the_posts_of_its_time_is_a_timeline() {
    let posts = POSTS
        .iter()
        .zip(1..)
        .map(|((name, text), month)| (format!("/{name}"), format!("<time>2024-0{month}-01</time><p>{text}")));
    let by_subject = "<li><a href=/oolong>Oolong</a><li><a href=/matcha>Matcha</a>".into();
    let catalog = catalog(
        posts.chain([("/older".into(), list("<li><a href=/*>*</a>", 3)), ("/green".into(), by_subject)]),
    );
    assert_eq!(catalog.at("/green").kind, Kind::Archive);
    assert!(catalog.at("/older").is_timeline && !catalog.at("/green").is_timeline);
}

#[test]
fn a_page_with_words_of_its_own_is_no_archive() {
    let text = "<p>Our tasting club met again on Tuesday, argued about kettles, spilled plenty and finally agreed upon these favourites.</p>";
    let links = list("<li><a href=/*>*</a>", 4);
    let round_up = format!("<meta property=article:published_time content=2025-01-01>{links}");
    let catalog =
        blog(&[("/club", &format!("{text}{links}")), ("/round-up", &round_up), ("/category/theory", text)]);
    for page in ["/club", "/round-up", "/category/theory"] {
        assert_eq!(catalog.at(page).kind, Kind::Article, "{page}");
    }
}

#[test]
fn utility_pages_are_told_by_markup_name_or_heading() {
    let long = "<p>This chapter explains every setting in depth.".repeat(20);
    let utilities = [
        ("/Talk:Tea", "<body class='mediawiki ns-1'>"),
        ("/teapot-photo/", "<body class='attachment single'>"),
        ("/detail?id=7", "<h1>teapot.JPG</h1>"),
        ("/de/cart/", "<p>Empty"),
        ("/finden", r#"<script type=application/ld+json>{"@type": "SearchResultsPage"}</script>"#),
    ];
    let articles =
        [("/Tea", "<body class='mediawiki ns-0'>"), ("/user/settings", &long), ("/node", "<h1>Node.js</h1>")];
    let catalog = blog(&[&utilities[..], &articles].concat());
    for (pages, kind) in [(&utilities[..], Kind::Utility), (&articles, Kind::Article)] {
        for (page, _) in pages {
            assert_eq!(catalog.at(page).kind, kind, "{page}");
        }
    }
}

#[test]
fn the_latest_posts_are_no_menu_although_every_page_links_to_them() {
    let sidebar = "<aside><a href=/about>About</a><a href=/oolong>Latest</a></aside>";
    let posts =
        POSTS.map(|(name, text)| (format!("/{name}"), format!("<time>2024-05-06</time><p>{text}{sidebar}")));
    let catalog = catalog(
        posts
            .into_iter()
            .chain([("/".into(), list("<p><a href=/*>*</a>", 3)), ("/about".into(), sidebar.into())]),
    );
    assert!(catalog.at("/about").is_site_wide && !catalog.at("/oolong").is_site_wide);
}

#[test]
fn previous_next_and_parent_links_are_found_with_no_markup_for_them() {
    let chapter = |number: usize| {
        let (name, text) = POSTS[number];
        let beside = [number + 5, number + 1]
            .map(|other| format!("<a href=/{}>More</a> ", POSTS[other % 6].0))
            .concat();
        (
            format!("/{name}"),
            format!("<p>{text}</p><div>{beside}<a href=/part-{}>Contents</a></div>", number / 3),
        )
    };
    let part = |number: usize| {
        let entries =
            POSTS[number * 3..][..3].iter().map(|(name, _)| format!("<li><a href=/{name}>{name}</a>"));
        (format!("/part-{number}"), entries.collect())
    };
    let catalog = catalog((0..6).map(chapter).chain((0..2).map(part)));
    let roles =
        |page| catalog.links.from(catalog.id_at(page)).iter().map(|link| link.role).collect::<Vec<_>>();
    assert_eq!(catalog.at("/part-0").kind, Kind::Index);
    assert_eq!(roles("/sencha"), [Role::Paging; 3]);
    assert_eq!(roles("/part-0"), [Role::Listed; 3]);
}
