//! What a page's own scripts and styles would do to a panel, told by the traces of their libraries.
//!
//! Only tags, scripts and comments are read, so that a page that writes about a library is not taken to use it.

use std::cell::RefCell;
use std::sync::LazyLock;

use foldhash::HashMap;
use lol_html::{HtmlRewriter, Settings, comments, element, text};
use regex::Regex;

use crate::catalog::templates::{Behaviour, Framework, Navigation};

const REACT: Navigation = Navigation::Hydrated(Framework::React);
const VUE: Navigation = Navigation::Hydrated(Framework::Vue);
const OTHER: Navigation = Navigation::Hydrated(Framework::Other);

const IN_TAGS: [(&str, Navigation); 5] = [
    (
        "script#__NEXT_DATA__, script[src*='/_next/static/'], #__docusaurus, #___gatsby, [data-reactroot]",
        REACT,
    ),
    ("#__nuxt, [data-server-rendered], #VPContent, meta[name=generator][content^=VuePress]", VUE),
    ("[ng-version], [data-svelte-h], html[q\\:container], #app[data-page]", OTHER),
    (
        "meta[name=astro-view-transitions-enabled], [data-barba=wrapper], #swup, [data-pjax-container], \
         [wire\\:navigate], [wire\\:navigate\\.hover], script[src*=pjax]",
        Navigation::SwapsContent,
    ),
    (
        "[data-turbo-track], [data-turbolinks-track], meta[name^=turbo-], script[src*='turbo.'], \
         script[src*=turbo-], script[src*='/turbo@'], script[src*=turbolinks]",
        Navigation::SwapsBody,
    ),
];

const IN_SCRIPTS: [(&str, Navigation); 6] = [
    (r"self\.__next_f|__remixContext|__reactRouterContext|\bhydrateRoot\(|ReactDOM\.hydrate\(", REACT),
    (r"__VP_HASH_MAP__|__VP_SITE_DATA__|window\.__NUXT__|\bcreateSSRApp\(", VUE),
    (r"__sveltekit_|window\._\$HY\b|\$_TSR\b", OTHER),
    (r#""navigation\.instant""#, Navigation::SwapsContent),
    // A router of the site's own fetches a page, and changes the address to match.
    (r"(?s)\bfetch\(.*\.pushState\(|\.pushState\(.*\bfetch\(", Navigation::SwapsContent),
    (r"@hotwired/turbo", Navigation::SwapsBody),
];

#[derive(Default)]
struct Traces {
    navigation: Navigation,
    scripts: String,
    styles: String,
    has_stylesheet: bool,
    has_bare_nav: bool,
    has_base: bool,
    /// The page's text is inside the element that Vite's and React's templates give an application.
    has_filled_root: bool,
    has_module: bool,
    /// How many paragraphs have each set of colour classes, or none.
    paragraphs: HashMap<String, usize>,
}

pub(super) fn read(html: &str) -> Behaviour {
    static SCRIPT_PATTERNS: LazyLock<[Regex; IN_SCRIPTS.len()]> =
        LazyLock::new(|| IN_SCRIPTS.map(|(pattern, _)| pattern.parse().expect("a valid pattern")));
    static NAV_LINK_RULE: LazyLock<Regex> = LazyLock::new(|| {
        r"(?:^|[,{}]|\*/)\s*nav\s+(?:[\w>\s]*\s)?a\b[^{}]*\{[^}]*\bcolor\s*:"
            .parse()
            .expect("a valid pattern")
    });
    let mut traces = Traces::gather(html);
    for (pattern, (_, navigation)) in SCRIPT_PATTERNS.iter().zip(IN_SCRIPTS) {
        if traces.scripts.split('\0').any(|script| pattern.is_match(script)) {
            traces.note(navigation);
        }
    }
    if traces.has_filled_root && traces.has_module {
        traces.note(OTHER);
    }
    let paragraphs: usize = traces.paragraphs.values().sum();
    let commonest = traces.paragraphs.iter().find(|&(_, &count)| count * 2 > paragraphs);
    Behaviour {
        text_classes: commonest.map_or("", |(classes, _)| classes).into(),
        navigation: traces.navigation,
        // A stylesheet can hardly reach a `<nav>` with no class or id but by its tag.
        colours_nav_links: NAV_LINK_RULE.is_match(&traces.styles)
            || traces.has_bare_nav && traces.has_stylesheet,
        has_base: traces.has_base,
    }
}

/// Those that give text a colour in Tailwind or Bootstrap.
fn colour_classes(classes: &str) -> String {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| {
        r"^(?:dark:)?text-(?:[a-z]{3,9}-[0-9]{2,3}|white|light|black|dark)$".parse().expect("a valid pattern")
    });
    classes.split_whitespace().filter(|class| COLOUR.is_match(class)).take(2).collect::<Vec<_>>().join(" ")
}

impl Traces {
    fn gather(html: &str) -> Self {
        let traces = RefCell::new(Self::default());
        let on = |selector: &str, note: fn(&mut Self)| {
            let traces = &traces;
            element!(selector, move |_| {
                note(&mut traces.borrow_mut());
                Ok(())
            })
        };
        let handlers = [
            on("link[rel~=stylesheet i]", |traces| traces.has_stylesheet = true),
            on("nav:not([class]):not([id])", |traces| traces.has_bare_nav = true),
            on("base", |traces| traces.has_base = true),
            on("body > #root h1", |traces| traces.has_filled_root = true),
            on("script[type=module][src]", |traces| traces.has_module = true),
            on("script", |traces| traces.scripts.push('\0')),
            text!("script:not([type*='ld+json'])", |text| {
                traces.borrow_mut().scripts.push_str(text.as_str());
                Ok(())
            }),
            element!("p", |paragraph| {
                let classes = colour_classes(&paragraph.get_attribute("class").unwrap_or_default());
                *traces.borrow_mut().paragraphs.entry(classes).or_default() += 1;
                Ok(())
            }),
            text!("style", |text| {
                traces.borrow_mut().styles.push_str(text.as_str());
                Ok(())
            }),
            // Servers leave these for hydration. Outside an application's root they belong to a small island.
            comments!("body > #root, body > #app", |comment| {
                match &*comment.text() {
                    " " | "$" => traces.borrow_mut().note(REACT),
                    "[" => traces.borrow_mut().note(OTHER),
                    _ => {}
                }
                Ok(())
            }),
        ];
        let libraries = IN_TAGS.map(|(selector, navigation)| {
            let traces = &traces;
            element!(selector, move |_| {
                traces.borrow_mut().note(navigation);
                Ok(())
            })
        });
        let mut settings = Settings::new().with_strict(false);
        for handler in handlers.into_iter().chain(libraries) {
            settings = settings.append_element_content_handler(handler);
        }
        let mut parser = HtmlRewriter::new(settings, |_: &[u8]| {});
        // No handler fails and no memory limit is set, so there is no error to act on.
        let _ = parser.write(html.as_bytes()).and_then(|()| parser.end());
        traces.into_inner()
    }

    fn note(&mut self, navigation: Navigation) {
        self.navigation = self.navigation.max(navigation);
    }
}
