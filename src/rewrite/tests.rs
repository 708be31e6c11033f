use std::path::{Path, PathBuf};

use html5ever::tendril::TendrilSink;
use markup5ever_rcdom::{Handle, NodeData, RcDom};
use proptest::prelude::*;

use super::harness::*;
use super::*;

/// The one verdict that every chunking gives.
fn verdict(rewriter: &Placer, page: &[u8], chunks: &[usize]) -> Result<usize, Unsuitable> {
    let whole = offset(page, run(rewriter, page, Coding::Identity, None));
    for &chunk in chunks {
        let streamed = offset(page, run(rewriter, page, Coding::Identity, Some(chunk)));
        assert_eq!(streamed, whole, "in chunks of {chunk}: {}", page[..page.len().min(300)].escape_ascii());
    }
    whole
}

/// `@` marks where the panel belongs. `~` is text, tried short and long enough for the shortcut.
fn assert_placed(placement: Placement, pages: &[&str]) {
    let rewriter = Placer::new(placement);
    for page in
        pages.iter().flat_map(|page| [page.replace('~', "x"), page.replace('~', &"<p>text</p>".repeat(200))])
    {
        assert_eq!(
            verdict(&rewriter, page.replace('@', "").as_bytes(), &[1, 7, 4096]).ok(),
            page.find('@'),
            "{page}"
        );
    }
}

fn assert_refused(pages: &[&[u8]], reason: Unsuitable) {
    for page in pages {
        assert_eq!(verdict(&Placer::default(), page, &[1, 7]), Err(reason), "{}", page.escape_ascii());
    }
}

#[test]
fn a_closing_tag_written_as_text_is_left_alone() {
    assert_placed(
        Placement::default(),
        &[
            "<html><body>~<script>document.write('</body></html>')</script>~@</body></html>",
            "<html><body><!-- </body> --><textarea></body></textarea><a title='</body>'>~</a>@</BODY >",
            "<html><head><script>'<body>'</script></head>~@</body></html>\n",
            "<html><body>~@</body></html><!-- </body></html> -->",
        ],
    );
}

#[test]
fn omitted_tags_still_give_one_place() {
    assert_placed(
        Placement::default(),
        &[
            "<html><body>~@</html>",
            "<html><head></head>~@</body></html>",
            "<!DOCTYPE html><title>t</title>~@</body>",
            "\u{feff}\n <!doctype html><main>~</main>@",
            "<body>~@",
            "<br><b>Warning</b>: no such file<html><body>~@</body></html>",
        ],
    );
}

#[test]
fn pasted_documents_and_misnested_tags_do_not_mislead() {
    assert_placed(
        Placement::default(),
        &[
            "<html><body><html><body>~</body></html>~@</body></html>",
            "<html><body>~@</body></html><html><body>~</body></html>",
            "<html><div><body>~</div>~@</body></html>",
            "<html><head><body>~</head>~@</body></html>",
            "<html><body><template><body></body></template><svg><body></body></svg><svg/>~@</body></html>",
            "<html><body><template></body></template>~@</body></html>",
            "<html><body>~<div hidden><select><a href=x>@</body></html>",
        ],
    );
}

#[test]
fn markup_that_strict_parsing_refuses_is_served() {
    assert_placed(
        Placement::default(),
        &["<html><body><select><style></style><iframe></iframe></select>~@</body></html>"],
    );
}

#[test]
fn a_page_that_ends_inside_something_gets_no_panel() {
    let pages = ["<script>a", "<!-- a", "<textarea>a", "<a title=\"a", "<a ", "<plaintext>", "<style>"]
        .map(|end| format!("<html><body>{end}"));
    assert_refused(&pages.each_ref().map(String::as_bytes), Unsuitable::Unclosed);
}

#[test]
fn other_things_sent_as_html_pass_untouched() {
    let pages: [&[u8]; 6] = [
        b"{\"html\": \"<html><body></body></html>\"}",
        b"<?xml version=\"1.0\"?><rss><item><html><body></body></html></item></rss>",
        b"<div>a partial</div>",
        b"<li>a partial</li></body>",
        b"1",
        b" ",
    ];
    assert_refused(&pages, Unsuitable::NotADocument);
    assert_refused(
        &[b"<html amp><body></body></html>", "<html \u{26a1} lang=en><body></body>".as_bytes()],
        Unsuitable::Amp,
    );
    assert_refused(&[b"<html><frameset><frame src=a></frameset><script></script><noframes><body></body></noframes></html>"], Unsuitable::Frameset);
    assert_refused(&[b"<html><meta content=NONE name=robots><body></body></html>"], Unsuitable::Noindex);
    assert_refused(&[b"<html><meta name=awars content=no-panel><body></body></html>"], Unsuitable::OptedOut);
}

#[test]
fn encodings_are_never_transcoded() {
    let rewriter = Placer::default();
    for page in [
        &b"<html><meta charset=utf-8><title>th\xe9 \xff</title><body>\x83\x5c\xe9"[..],
        b"<html><meta charset=utf-16><body>",
        b"\xef\xbb\xbf<html><meta charset=iso-2022-jp><body>",
    ] {
        assert_eq!(verdict(&rewriter, &[page, b"</body></html>"].concat(), &[1, 7]), Ok(page.len()));
    }
    let utf16: Vec<u8> = "\u{feff}<html><body></body>".encode_utf16().flat_map(u16::to_le_bytes).collect();
    let japanese =
        b"<html><meta http-equiv=Content-Type content='text/html; charset=ISO-2022-JP'><body></body>";
    assert_refused(&[&utf16, japanese], Unsuitable::Encoding);
}

#[test]
fn size_alone_is_no_obstacle_and_the_memory_limit_loses_no_byte() {
    let rewriter = Placer::default();
    let long =
        format!("<html><head><style>{}</style></head><body>{}", "a{}".repeat(400_000), "<p>x".repeat(50_000));
    assert_eq!(verdict(&rewriter, format!("{long}</body></html>").as_bytes(), &[1000]), Ok(long.len()));
    let huge = format!("<html><body><meta content=\"{}\"></body></html>", "a".repeat(9 << 20));
    assert_eq!(run(&rewriter, huge.as_bytes(), Coding::Identity, Some(1 << 20)), Err(Unsuitable::TooComplex));
}

#[test]
fn the_owner_may_choose_the_place() {
    let placement = |selector: &str, position| Placement {
        chosen: Some(Place { selector: selector.parse().unwrap(), position }),
        ..Placement::default()
    };
    assert_placed(
        placement("main", Position::End),
        &["<html><body><main>~@</main>~</body>", "<html><body>~@</body>"],
    );
    assert_placed(
        placement("main", Position::Start),
        &["<html><body><template><main></main></template><main>@~</main></body>"],
    );
    assert_placed(placement("#f", Position::Before), &["<html><body>~@<footer id=f></footer></body></html>"]);
    assert_placed(
        placement(".x", Position::After),
        &[
            "<html><body><div class=x>~</div>@~</body>",
            "<html><body><hr class=x>@~</body>",
            "<html><body><div><span class=x>a@</div>~</body>",
            "<html><body><script class=x></script>~@</body>",
        ],
    );
    assert_placed(Placement::default(), &["<html><body>~<awars-panel>@</awars-panel>~</body></html>"]);
}

#[test]
fn the_first_learned_place_that_one_element_matches_is_taken() {
    assert_placed(
        learned(&[("main > .replies", Position::Before), (".text", Position::End), ("main", Position::End)]),
        &[
            "<html><body><main><div class=text>~</div>@<div class=replies>~</div></main></body>",
            "<html><body><main><div class='wide text'><div>~</div>@</div>~</main></body>",
            "<html><body><main><div class=text>~</div><div class=text>~</div>@</main>~</body>",
            "<html><body><script>'<main></main>'</script><template><main></main></template>~@</body>",
            "<html><body><main><template>~</main></template>~@</body>",
            "<html><body><main>~<p>unclosed@</main><script>never ends",
            "<html><body><main>~</main>~<awars-panel>@</awars-panel></body>",
        ],
    );
}

#[test]
fn the_owners_place_outranks_an_earlier_learned_one() {
    let chosen = Some(Place { selector: "footer".parse().unwrap(), position: Position::Before });
    let placement = Placement { chosen, ..learned(&[("main", Position::End)]) };
    let far = format!("<html><body><main>~</main>{}@<footer></footer></body>", " ".repeat(70_000));
    assert_placed(
        placement.clone(),
        &["<html><body><main>~</main>@<footer></footer></body>", "<html><body><main>~@</main>~</body>", &far],
    );
    assert_placed(
        Placement { is_foot_only: true, ..placement },
        &["<html><body><main>~</main><awars-panel></awars-panel><footer></footer>@</body>"],
    );
}

#[test]
fn looking_ahead_ends_at_the_same_byte_in_any_chunking() {
    let rewriter = Placer::new(learned(&[("main", Position::End)]));
    let places = (65_520..65_526).map(|gap| {
        let page = format!("<html><body><main></main>{}<main></main></body>", " ".repeat(gap));
        verdict(&rewriter, page.as_bytes(), &[1, 1000]).unwrap() == "<html><body><main>".len()
    });
    assert_eq!(places.collect::<Vec<_>>(), [false, false, false, false, true, true]);
}

#[test]
fn a_prepared_page_follows_a_change_of_place() {
    let page = b"<html><body><main>text</main></body></html>";
    let mut rewriter = Placer::default();
    assert_eq!(assert_same_in_every_way(&rewriter, page, Coding::Gzip, &[]), 29);
    rewriter.placement = learned(&[("main", Position::End)]);
    assert_eq!(assert_same_in_every_way(&rewriter, page, Coding::Gzip, &[]), 22);
}

#[test]
fn compressed_bodies_are_read_as_browsers_read_them() {
    let (rewriter, page) = (Placer::default(), b"<html><body>text</body></html>");
    let halves = |coding| [encode(coding, &page[..14]), encode(coding, &page[14..])].concat();
    let (gzip, zlib) = (encode(Coding::Gzip, page), encode(Coding::Deflate, page));
    for (coding, wire) in [
        (Coding::Gzip, halves(Coding::Gzip)),
        (Coding::Zstd, halves(Coding::Zstd)),
        (Coding::Gzip, gzip[..gzip.len() - 8].to_vec()),
        (Coding::Gzip, [&gzip[..], b"\n\0"].concat()),
        (Coding::Deflate, zlib[2..zlib.len() - 4].to_vec()),
    ] {
        for chunk in [None, Some(1), Some(9)] {
            assert_eq!(offset(page, run(&rewriter, &wire, coding, chunk)), Ok(16), "{coding:?} {chunk:?}");
        }
    }
    assert_eq!(offset(&page.repeat(2), run(&rewriter, &gzip.repeat(2), Coding::Gzip, None)), Ok(16));
    assert_eq!(run(&rewriter, b"", Coding::Gzip, None), Err(Unsuitable::Undecodable));
    assert_eq!(run(&rewriter, page, Coding::Gzip, None), Err(Unsuitable::Undecodable));
    assert_eq!(run(&rewriter, &gzip[..18], Coding::Gzip, Some(5)), Err(Unsuitable::CutShort));
}

/// Whole three times, which reaches the prepared form, and then streamed.
fn assert_same_in_every_way(rewriter: &Placer, page: &[u8], coding: Coding, chunks: &[usize]) -> usize {
    let expected = offset(page, run(rewriter, page, Coding::Identity, Some(usize::MAX))).unwrap();
    let wire = encode(coding, page);
    for chunk in [None; 3].into_iter().chain(chunks.iter().copied().map(Some)) {
        assert_eq!(offset(page, run(rewriter, &wire, coding, chunk)), Ok(expected), "{coding:?} {chunk:?}");
    }
    expected
}

/// Markup that closes what it opens.
fn markup() -> impl Strategy<Value = String> {
    let text = "(text|<main>|</main>|</body>|</html>|<body>|<base>|type=password|\u{e9}){0,2}";
    let wrappers = vec![
        ("<script>", "</script>"),
        ("<!--", "-->"),
        ("<textarea>", "</textarea>"),
        ("<br title='", "'>"),
    ];
    let hidden = (prop::sample::select(wrappers), text)
        .prop_map(|((open, close), text)| format!("{open}{text}{close}"));
    prop_oneof![hidden, Just("<p>filler</p>".repeat(100)), "[a-z ]{0,9}"].prop_recursive(3, 12, 3, |inner| {
        let name = prop::sample::select(vec!["div", "div", "body", "html", "template", "table"]);
        (name, prop::collection::vec(inner, 0..3))
            .prop_map(|(name, parts)| format!("<{name}>{}</{name}>", parts.concat()))
    })
}

proptest! {
    #![proptest_config(crate::base::seeded(200))]

    #[test]
    fn every_path_puts_the_panel_in_the_same_place(
        parts in prop::collection::vec(markup(), 0..4), coding in prop::sample::select(&CODINGS[..]), chunk in 1usize..300,
    ) {
        let content = format!("<!doctype html><html><head><title>t</title></head><body class=a>{}", parts.concat());
        let page = format!("{content}</body>\n</html>\n");
        let rewriter = Placer::default();
        prop_assert_eq!(assert_same_in_every_way(&rewriter, page.as_bytes(), coding, &[chunk]), content.len());
    }

    #[test]
    fn every_path_finds_the_same_learned_place(
        [before, inside, after] in [markup(), markup(), markup()], coding in prop::sample::select(&CODINGS[..]), chunk in 1usize..300,
    ) {
        let content = format!("<!doctype html><html><body>{before}<main>{inside}");
        let page = format!("{content}</main>{after}</body></html>");
        let rewriter = Placer::new(learned(&[("main > footer", Position::Before), ("main", Position::End)]));
        prop_assert_eq!(assert_same_in_every_way(&rewriter, page.as_bytes(), coding, &[chunk]), content.len());
    }
}

fn files_under(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).unwrap_or_else(|cause| panic!("{}: {cause}", folder.display()));
    let expand = |path: PathBuf| if path.is_dir() { files_under(&path, extension) } else { vec![path] };
    let files = entries.flat_map(|entry| expand(entry.unwrap().path()));
    files.filter(|file| file.extension().is_some_and(|found| found == extension)).collect()
}

#[test]
#[ignore = "needs Debian's python3.11-doc and postgresql-doc-15"]
fn every_documentation_page_gets_one_panel_in_each_coding_at_any_chunking() {
    let at_foot = Placer::default();
    let in_content =
        Placer::new(learned(&[("div.body", Position::End), ("div.navfooter", Position::Before)]));
    for site in ["python3.11", "postgresql-doc-15"] {
        let files = files_under(&Path::new("/usr/share/doc").join(site).join("html"), "html");
        assert!(files.len() > 400, "{site} has only {} pages", files.len());
        for (number, file) in files.iter().enumerate() {
            let page = std::fs::read(file).unwrap();
            let smallest = if page.len() < 8000 { 1 } else { 61 + number % 200 };
            for coding in [Coding::Identity, Coding::Gzip, Coding::Brotli, Coding::Zstd] {
                let chunks = [smallest, 1460 + number];
                let foot = assert_same_in_every_way(&at_foot, &page, coding, &chunks);
                assert_eq!(Some(foot), memchr::memmem::rfind(&page, b"</body>"), "{}", file.display());
                let at = assert_same_in_every_way(&in_content, &page, coding, &chunks);
                let has = |text: &str| memchr::memmem::find(&page, text.as_bytes()).is_some();
                assert_eq!(at < foot, has("class=\"body\"") || has("navfooter"), "{}", file.display());
            }
        }
    }
}

/// Counts the panel as an element, and as text in a comment, attribute, script or the like.
fn count_panels(node: &Handle, counts: &mut (usize, usize)) {
    match &node.data {
        NodeData::Element { attrs, template_contents, .. } => {
            for attribute in attrs.borrow().iter() {
                let is_panel = &*attribute.name.local == "id" && &*attribute.value == "awars-panel";
                counts.0 += usize::from(is_panel);
                counts.1 += usize::from(
                    !is_panel && (attribute.value.contains("<nav") || attribute.name.local.contains("<nav")),
                );
            }
            template_contents.borrow().iter().for_each(|content| count_panels(content, counts));
        }
        NodeData::Text { contents } => counts.1 += usize::from(contents.borrow().contains("awars-panel")),
        NodeData::Comment { contents } => counts.1 += usize::from(contents.contains("awars-panel")),
        _ => {}
    }
    node.children.borrow().iter().for_each(|child| count_panels(child, counts));
}

#[test]
#[ignore = "needs the html5lib documents in AWARS_SHARED"]
fn an_independent_parser_finds_the_panel_as_an_element_or_not_at_all() {
    let shared = PathBuf::from(std::env::var_os("AWARS_SHARED").expect("AWARS_SHARED is not set"));
    let at_foot = Placer::default();
    let in_content = Placer::new(learned(&[("main > p", Position::Before), ("main", Position::End)]));
    let mut documents = 0;
    let mut panels = 0;
    for file in files_under(&shared.join("data/html5lib"), "dat") {
        let cases = String::from_utf8_lossy(&std::fs::read(file).unwrap()).into_owned();
        for case in cases.split("#data\n").skip(1).filter(|case| !case.contains("\n#document-fragment\n")) {
            let document = case.split("#errors\n").next().unwrap();
            let document = document.strip_suffix('\n').unwrap_or(document);
            // Most of these have no sign of being a whole page, so each is also tried inside one.
            let in_body = |body: String| format!("<!doctype html><html><body>{body}</body></html>");
            for (rewriter, page) in [
                (&at_foot, document.to_owned()),
                (&at_foot, in_body(document.to_owned())),
                (&in_content, in_body(format!("<main>{document}</main><footer></footer>"))),
                (&in_content, in_body(format!("{document}<main></main>"))),
                (&in_content, in_body(format!("<main></main>{document}"))),
            ] {
                documents += 1;
                let Ok(at) = verdict(rewriter, page.as_bytes(), &[1, 3, 16, 1000]) else { continue };
                assert_eq!(assert_same_in_every_way(rewriter, page.as_bytes(), Coding::Gzip, &[]), at);
                let output = [&page.as_bytes()[..at], PANEL, &page.as_bytes()[at..]].concat();
                let parser = html5ever::parse_document(RcDom::default(), Default::default());
                let mut counts = (0, 0);
                count_panels(&parser.from_utf8().one(&output[..]).document, &mut counts);
                assert!(counts.0 <= 1 && counts.1 == 0, "{counts:?} in {}", output.escape_ascii());
                panels += counts.0;
            }
        }
    }
    assert!(documents > 5000 && panels > documents / 2, "{panels} panels in {documents} documents");
}
