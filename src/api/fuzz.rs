//! What must hold for any input. `fuzz/` explores these with cargo-fuzz, and the tests sample them.

use std::net::IpAddr;
use std::path::Path;

use http::{HeaderName, HeaderValue, Request};

use crate::access_log::Ident;
use crate::access_log::{Line, Parser};
use crate::base::store::{self, Stored};
use crate::catalog::examples::ExampleSite;
use crate::catalog::{Catalog, Survey};
use crate::identity::page::Page;
use crate::message::client::{Client, TrustedProxies};
use crate::message::host::is_valid_host;
use crate::proxy::{Endpoint, map_location, settle_host};
use crate::recommend::Relater;

pub use crate::rewrite::harness::keeps_any_page as rewrite;

/// Any lines can be read, and any target is written as one line that reads back the same.
pub fn log_line(input: &[u8]) {
    let mut parser = Parser::new(None);
    for line in input.split(|&byte| byte == b'\n') {
        let _ = parser.parse(line, |_| ());
    }

    let target = [b"/", &input[..input.len().min(100)]].concat();
    let mut written = Vec::new();
    let address = "192.0.2.1";
    let ident = Ident::Robot;
    let method = "GET";
    let protocol = "HTTP/1.1";
    let combined = Some([input, input]);
    Line {
        address,
        ident,
        approach: Default::default(),
        time: 9,
        method,
        target: &target,
        protocol,
        status: 200,
        bytes: 5,
        combined,
    }
    .write(&mut written);
    assert!(written.pop() == Some(b'\n') && written.iter().all(|byte| matches!(byte, b' '..=b'~')));
    let read = parser
        .parse(&written, |record| (record.ident, record.status, record.bytes, Page::parse(&record.target)));
    let own = Page::parse(&target);
    let is_sendable = !target.contains(&b' ');
    assert!(!is_sendable || read == Ok(Some((Some(ident), 200, 5, own))), "{}", written.escape_ascii());
}

pub fn page(input: &[u8]) {
    let Some(page) = Page::parse(input) else { return };
    assert!(page.as_str().starts_with('/') && page.as_str().bytes().all(|byte| byte.is_ascii_graphic()));
    assert_eq!(Page::parse(page.as_str()), Some(page));
}

/// Any HTML can be read, judged and related. NUL bytes part the input into the pages of one site.
pub fn site(input: &[u8]) {
    const ADDRESSES: [&str; 6] = ["/", "/a", "/b", "/tag/a", "/de/a", "/2026/01/01/c"];
    let mut site = ExampleSite::default();
    for (address, html) in ADDRESSES.iter().zip(String::from_utf8_lossy(input).split('\0')) {
        site.set(address, html);
    }
    Relater::default().relate(site.catalog());
}

/// Each line is a header, whose first byte picks its name.
pub fn forwarding(input: &[u8]) {
    const NAMES: [&str; 8] = [
        "host",
        "forwarded",
        "x-forwarded-for",
        "x-forwarded-host",
        "x-forwarded-proto",
        "x-real-ip",
        "via",
        "location",
    ];
    let mut request = Request::new(());
    for (name, value) in input.split(|&byte| byte == b'\n').filter_map(<[u8]>::split_first) {
        let name = HeaderName::from_static(NAMES[usize::from(*name) % NAMES.len()]);
        if let Ok(value) = HeaderValue::from_bytes(value) {
            request.headers_mut().append(name, value);
        }
    }
    if settle_host(&mut request).is_err() {
        return;
    }
    let resolve = |peer: [u8; 4]| {
        Client::resolve(&IpAddr::from(peer).into(), false, request.headers(), &TrustedProxies::default())
    };
    let stranger = resolve([192, 0, 2, 1]);
    let proxied = resolve([127, 0, 0, 1]);
    assert!(stranger.address.text == "192.0.2.1" && stranger.host == request.headers()["host"]);
    assert!(is_valid_host(proxied.host.as_bytes()));

    let origin: Endpoint = "http://o:1".parse().expect("an origin");
    let mut headers = request.headers().clone();
    map_location(&mut headers, [&origin].into_iter(), &proxied);
    if let Some(mapped) = headers.get("location").filter(|&mapped| mapped != request.headers()["location"]) {
        let rest =
            mapped.as_bytes().strip_prefix(format!("{}://{}", proxied.scheme(), proxied.host()).as_bytes());
        assert!(matches!(rest, Some([] | [b'/' | b'?' | b'#', ..])), "{mapped:?} leaves the site");
    }
}

/// The input is tried as a whole file, and as the content of each kind behind a valid checksum.
pub fn stored(input: &[u8]) {
    fn open<T: Stored>(payload: &[u8]) -> Option<T> {
        let header = format!("awars {} {}\n", T::KIND, T::VERSION);
        let file = [header.as_bytes(), &crc32fast::hash(payload).to_le_bytes(), payload].concat();
        assert!(
            store::is_intact(&file)
                && (store::is_intact(payload) || store::decode::<T>(payload, Path::new("")).is_err())
        );
        store::decode(&file, Path::new("")).ok()
    }
    open::<crate::model::Model>(input);
    open::<crate::history::Traffic>(input);
    open::<crate::visits::SavedVisits>(input);
    open::<crate::visits::effect::Effect>(input);
    if let Some(mut survey) = open::<Survey>(input) {
        Catalog::from_survey(&mut survey, &Default::default(), 0);
    }
}

#[cfg(test)]
mod tests {
    proptest::proptest! {
        #![proptest_config(crate::base::seeded(256))]

        #[test]
        fn the_properties_hold(input in r#"(<html>|<body>|</body>|<!--|<script>|/|%2[0-9f]|\?|;jsessionid=|\n8a|\n[1-7]|for=|http://o:1|\\x22|[\x00-\x03"\[\], -~]|.){0,24}"#) {
            [super::log_line, super::page, super::site, super::forwarding, super::stored, super::rewrite].iter().for_each(|check| check(input.as_bytes()));
        }
    }
}
