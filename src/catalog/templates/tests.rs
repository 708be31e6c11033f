use super::*;
use crate::catalog::Catalog;
use crate::catalog::examples::catalog;

const SIDEBAR: &str = "<h3>About</h3><p>This site has been written by one person, in the evenings, for more \
    years than anyone would care to count. It has no advertising, and nothing on it is for sale.</p>";

fn paragraphs(page: usize, count: usize) -> String {
    let paragraph = |number| {
        format!(
            "<p>Paragraph {number} of page {page} says to steep the leaves in water that has cooled for a \
             minute, and then to pour all of it off at once.</p>"
        )
    };
    (0..count).map(paragraph).collect()
}

/// Four pages. In the layout, `^` is the title, `@` five paragraphs, `%` one, and `&` a text that all share.
fn site(layout: &str) -> Catalog {
    catalog((0..4).map(|page| {
        let body = layout
            .replace('^', &format!("<h1>Tea {page}</h1>"))
            .replace('@', &paragraphs(page, 5))
            .replace('%', &paragraphs(page + 10, 1))
            .replace('&', SIDEBAR);
        (format!("/tea/{page}"), format!("<!doctype html><html><title>Tea {page}</title><body>{body}</body>"))
    }))
}

fn described(template: &Template) -> String {
    let places: Vec<String> = template.places.iter().map(Place::to_string).collect();
    if template.ends_with_body { "the body".into() } else { places.join(", ") }
}

fn behaviour(markup: &str) -> Behaviour {
    let page = format!("<html><title>Tea</title><body><main><h1>Tea</h1></main>{markup}</body>");
    catalog([("/tea", page)]).at("/tea").template.behaviour.clone()
}

#[track_caller]
fn assert_places(cases: &[(&str, &str)]) {
    let found: Vec<String> =
        cases.iter().map(|(layout, _)| described(&site(layout).at("/tea/1").template)).collect();
    let wrong: Vec<_> = cases.iter().zip(&found).filter(|((_, expected), found)| expected != found).collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn the_place_is_in_the_box_that_holds_the_paragraphs() {
    assert_places(&[
        ("<header>Site</header><main>^@</main><footer>End</footer>", "at the end of `main`"),
        ("<main><article>^@</article><aside>Contents</aside></main>", "at the end of `article`"),
        (
            "<div class='post-17 post'>^<div class='text wide'>@</div><div>3 May</div></div>",
            "at the end of `div.text`",
        ),
        ("<div id=page><div>Site</div><div id=copy>^@</div></div>", "at the end of `div#copy`"),
        (
            "<div class='md:w-1/2'><div>^@</div><div>Menu</div></div>",
            "at the end of `body > div > div:nth-of-type(1)`",
        ),
        (
            "<div class=row><div class=text>Only bare text, and no title at all.</div></div>",
            "at the end of `div.text`",
        ),
        ("<table><tr><td>Menu</td><td class=page>^@</td></tr></table>", "at the end of `td.page`"),
        ("<form id=all><site-shell><div class=text>^@</div></site-shell></form>", "at the end of `div.text`"),
        ("<main>^<p>Unclosed<p>paragraphs<footer>End</footer></main>", "before `main footer`"),
        ("^@", "the body"),
    ]);
}

#[test]
fn the_place_is_never_inside_a_part_of_the_text() {
    assert_places(&[
        ("<main>^@<div class=warning>%</div></main>", "at the end of `main`"),
        (
            "<main>^@<div class=listing><pre>%</pre></div><figure><img></figure></main>",
            "at the end of `main`",
        ),
        ("<main>^<div class=listing><pre>@</pre></div></main>", "at the end of `main`"),
        ("<main>^@<aside class=footnotes>%</aside></main>", "at the end of `main`"),
        (
            "<main><section id=a>^<section>@@</section><section id=comments>%</section></section></main>",
            "at the end of `main > section`",
        ),
        (
            "<main>^<div class=grid><div class=card>%</div><div class=card>%</div><div class=card>%</div></div></main>",
            "at the end of `main`",
        ),
        ("<main>^<div role=tabpanel>@</div><div role=tabpanel hidden>%</div></main>", "at the end of `main`"),
        ("<main>^<table><tr><td>%</td><td>%</td><td>%</td></tr></table></main>", "at the end of `main`"),
        (
            "<div class=hero>^</div><div class=first>@</div><div class=second>%</div>",
            "at the end of `div.second`",
        ),
        (
            "<div class=part><div><div>^</div></div><div class=para>%</div><div class=note>%</div><div class=sidebar>%</div></div>",
            "at the end of `div.part`",
        ),
        (
            "<main>^%<div class=table><p>Table 1</p><table><tr><td>@</td></tr><tr><td>@</td></tr></table></div></main>",
            "at the end of `main`",
        ),
    ]);
}

#[test]
fn the_place_is_before_comments_and_whatever_the_template_adds() {
    assert_places(&[
        ("<main>^%<section id=comments>@@</section></main>", "before `main > section#comments`"),
        ("<main><article>^%</article><div class=comments-area>@@</div></main>", "at the end of `article`"),
        (
            "<main class=has-comments>^@<div id=disqus_thread></div></main>",
            "before `main.has-comments > div#disqus_thread`",
        ),
        (
            "<main>^@<p class=tags><a href=/t>hot</a></p><nav><a href=/n>Next</a></nav></main>",
            "before `main > nav`",
        ),
        (
            "<main>^<div class=row><div class=wide>@</div><div class=narrow>&&&</div></div></main>",
            "at the end of `div.wide`",
        ),
        (
            "<main>^<div class='flow entry-content'><p>Short.</div><div>By a writer, on a day.</div></main>",
            "at the end of `div.entry-content`",
        ),
        ("<main>^%<div class=part><div class=comments>@</div></div></main>", "before `main > div.part`"),
        ("^@<div class=bottom>Made by hand</div>", "before `body > div.bottom`"),
        (
            "<div class=row><div class=wide>^%</div><div class=narrow>&&</div></div>",
            "at the end of `div.wide`",
        ),
        (
            "<div class=narrow>&&&</div><div class=wide>%</div><div class=low>&</div>",
            "at the end of `div.wide`",
        ),
        (
            "<div class=wide>^@</div><div class=dialog style='display: none'>%</div>",
            "at the end of `div.wide`",
        ),
        ("<main>^@</main><awars-panel></awars-panel>", ""),
    ]);
}

#[test]
fn the_place_is_not_in_a_box_that_may_be_closed_nor_before_a_products_button() {
    assert_places(&[
        (
            "<main>^<div class=tabs><div class=tab-pane>%</div><div class=tab-pane>@</div></div></main>",
            "at the end of `main`",
        ),
        (
            "<main>^<div class=more style='max-height: 9em; overflow: hidden'>@</div></main>",
            "at the end of `main`",
        ),
        ("<main>^<div class=about>@</div><form><button>Buy</button></form></main>", "at the end of `main`"),
    ]);
}

#[test]
fn comments_and_boxes_with_unusual_names_are_not_the_content() {
    assert_places(&[
        (
            "<main><article>^%</article><section id=echo><h2>Echo</h2>@</section></main>",
            "at the end of `article`",
        ),
        ("<div class=post>^%</div><div class=row><h3>6 replies</h3>@</div>", "at the end of `div.post`"),
        ("<div class=post>^%</div><div id=kommentare>@</div>", "at the end of `div.post`"),
        (
            "<div class=all><div>^</div><div>%%</div><div>&</div></div>",
            "before `div.all > div:nth-of-type(3)`",
        ),
    ]);
}

#[test]
fn the_paragraphs_colour_classes_are_kept_if_most_have_them() {
    let paragraph = "<p class='mb-4 text-lg text-slate-200 dark:text-white text-center'>Text</p>";
    assert_eq!(
        &*behaviour(&format!("{paragraph}{paragraph}<p>End</p>")).text_classes,
        "text-slate-200 dark:text-white"
    );
    assert_eq!(&*behaviour(&format!("{paragraph}<p>One</p><p>Two</p>")).text_classes, "");
}

#[test]
fn an_unknown_page_borrows_from_those_with_addresses_like_its_own() {
    let page =
        |number, layout: &str| layout.replace('@', &format!("<h1>{number}</h1>{}", paragraphs(number, 2)));
    let posts = (0..3).map(|number| (format!("/201{number}/tea"), page(number, "<div class=post>@</div>")));
    let goods = (3..5).map(|number| (format!("/shop/{number}"), page(number, "<div class=item>@</div>")));
    let catalog = catalog(posts.chain(goods));
    let places = |address: &str| described(catalog.template(&address.parse().unwrap(), None));
    assert_eq!(places("/shop/new"), "at the end of `div.item`, at the end of `div.post`");
    assert_eq!(places("/2031/new"), "at the end of `div.post`, at the end of `div.item`");
    assert_eq!(places("/elsewhere"), places("/2031/new"));
}

#[test]
fn libraries_are_told_by_their_traces_and_not_by_the_text() {
    use Framework::*;
    use Navigation::*;
    for (markup, expected) in [
        ("<script>(self.__next_f=self.__next_f||[]).push([0])</script>", Hydrated(React)),
        ("<div id=__docusaurus></div>", Hydrated(React)),
        ("<div id=root><p>Sum: <!-- -->3</p></div>", Hydrated(React)),
        ("<div id=__nuxt></div>", Hydrated(Vue)),
        ("<script>__sveltekit_1a = {}</script>", Hydrated(Other)),
        ("<app-root ng-version=20></app-root>", Hydrated(Other)),
        ("<script type=application/json>{\"features\": [\"navigation.instant\"]}</script>", SwapsContent),
        ("<a wire:navigate href=/a>A</a>", SwapsContent),
        (
            "<script>onclick = async e => { await fetch(e.target.href); history.pushState(0, '', '') }</script>",
            SwapsContent,
        ),
        ("<link rel=stylesheet href=/a.css data-turbo-track=reload>", SwapsBody),
        ("<script type=importmap>{\"imports\": {\"@hotwired/turbo-rails\": \"/t.js\"}}</script>", SwapsBody),
        ("<pre>self.__next_f &lt;div id=\"__nuxt\"&gt; \"navigation.instant\"</pre>", ByBrowser),
        ("<astro-island><!--$--><b>1</b><!--/$--></astro-island>", ByBrowser),
        ("<script>fetch('/count')</script><script>history.pushState(0, '', '#tab')</script>", ByBrowser),
        ("<a hx-boost=true href=/a>A</a><script src=/jquery.js></script>", ByBrowser),
    ] {
        assert_eq!(behaviour(markup).navigation, expected, "{markup}");
    }
}

#[test]
fn rules_for_the_links_in_any_menu_are_noticed() {
    for (markup, expected) in [
        ("<style>a{color:red}nav ul li a:link, b { padding: 0; color: #fff }</style>", true),
        ("<link rel=stylesheet href=/a.css><nav></nav>", true),
        ("<style>a{color:red} header nav a{color:#fff} .nav a{color:#fff}</style><nav></nav>", false),
        ("<link rel=stylesheet href=/a.css><nav class=top></nav>", false),
    ] {
        assert_eq!(behaviour(markup).colours_nav_links, expected, "{markup}");
    }
}
