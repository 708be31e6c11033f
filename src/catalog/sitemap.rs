//! Sitemaps and sitemap indexes, as XML or plain text (sitemaps.org).

use quick_xml::Reader;
use quick_xml::events::Event;

use crate::message::coding::Coding;
use crate::message::coding::decode::decode_whole;

/// The protocol's own limits for one file.
pub(super) const MAX_BYTES: usize = 50 << 20;
const MAX_URLS: usize = 50_000;

#[derive(Debug, Default, PartialEq)]
pub(super) struct Locations {
    pub pages: Vec<String>,
    /// For each page, a digest of its `lastmod`, or 0.
    pub dates: Vec<u32>,
    pub sitemaps: Vec<String>,
}

/// Reads as far as the file makes sense.
pub(super) fn parse(file: &[u8]) -> Locations {
    let unzipped =
        file.starts_with(&[0x1f, 0x8b]).then(|| decode_whole(Coding::Gzip, file, MAX_BYTES).ok()).flatten();
    let (text, ..) = encoding_rs::UTF_8.decode(unzipped.as_ref().map_or(file, |unzipped| &unzipped.bytes));
    let mut found = Locations::default();
    if !text.trim_start().starts_with('<') {
        found.pages.extend(
            text.lines()
                .map(str::trim)
                .filter(|line| line.starts_with("http"))
                .take(MAX_URLS)
                .map(String::from),
        );
        found.dates = vec![0; found.pages.len()];
        return found;
    }
    let mut reader = Reader::from_str(&text);
    let mut open = Vec::<String>::new();
    let mut date = 0;
    while found.pages.len() + found.sitemaps.len() < MAX_URLS && open.len() < 16 {
        match reader.read_event() {
            Ok(Event::Start(tag)) => {
                let name = tag.local_name().as_ref().to_owned();
                // An image's or video's own `loc` lies one level deeper.
                let list = match (open.last().map(String::as_str), &*name) {
                    (Some("url"), "loc") => &mut found.pages,
                    (Some("sitemap"), "loc") => &mut found.sitemaps,
                    (Some("url"), "lastmod") => {
                        let Ok(text) = reader.read_text(tag.name()) else { break };
                        date = crc32fast::hash(text.trim().as_bytes());
                        continue;
                    }
                    _ => {
                        open.push(name);
                        continue;
                    }
                };
                let Ok(location) = reader.read_text(tag.name()) else { break };
                let literal =
                    location.trim().strip_prefix("<![CDATA[").and_then(|inner| inner.strip_suffix("]]>"));
                list.push(
                    literal
                        .map_or_else(|| htmlize::unescape_attribute(&*location), Into::into)
                        .trim()
                        .to_owned(),
                );
            }
            Ok(Event::End(_)) => {
                if open.pop().is_some_and(|name| name == "url") {
                    found.dates.resize(found.pages.len(), std::mem::take(&mut date));
                }
            }
            Ok(Event::Eof) | Err(_) => break,
            Ok(_) => {}
        }
    }
    found.dates.resize(found.pages.len(), 0);
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_are_read_and_images_are_not() {
        let xml = "\u{feff}<?xml version=\"1.0\"?><urlset><url><loc> http://a/?x=1&amp;copy=2 </loc>\
            <image:image><image:loc>http://a/i</image:loc></image:image></url><url><loc><![CDATA[http://a/b]]></loc></url><url><lo";
        assert_eq!(parse(xml.as_bytes()).pages, ["http://a/?x=1&copy=2", "http://a/b"]);
        assert_eq!(parse(b"http://a/1\r\nhttp://a/2\r\n").pages, ["http://a/1", "http://a/2"]);
        assert_eq!(parse(b"<!doctype html><title>Not found</title>"), Locations::default());
    }
}
