//! Logging in and editing work on real applications, in a browser, over HTTP and over HTTPS.

use crate::real_sites::log_in;
use crate::support::Folder;
use crate::support::browser::Browser;
use crate::support::process::free_address;
use crate::support::real_site::RealSite;
use crate::support::tls::Authority;

const TEXT: &str = "Written through the proxy";

/// `edit` is given a browser that is logged in, and the site's address. It must leave the browser
/// on its way to a page that shows [`TEXT`].
fn over_both_schemes(name: &str, edit: impl Fn(&Browser, &str)) {
    for (scheme, protocol) in [("http", "http/1.1"), ("https", "h2")] {
        let (address, folder) = (free_address(), Folder::new());
        let public = format!("{scheme}://site.test:{}", address.port());
        let site = RealSite::start(name, Some(&public));
        let mut arguments = format!("--origin http://{}", site.address);
        if scheme == "https" {
            let pair = Authority::new().install(&folder, "site", "site.test");
            folder.write("proxy.toml", format!("[tls]\nlisten = '{address}'\ncertificates = [{pair}]"));
        } else {
            arguments += &format!(" --listen {address}");
        }
        let (_proxy, browser) = (folder.serve(&arguments), Browser::start(1));
        log_in(&browser, name, &public);
        edit(&browser, &public);
        browser.wait_until(&format!(
            "!document.querySelector('textarea:not(#comment)') && document.body.innerText.includes('{TEXT}')"
        ));
        assert_eq!(browser.eval("location.origin"), public);
        assert_eq!(browser.eval("performance.getEntriesByType('navigation')[0].nextHopProtocol"), protocol);
    }
}

#[test]
#[ignore = "needs Chromium and the sites in AWARS_SHARED"]
fn wordpress() {
    over_both_schemes("wordpress", |browser, site| {
        browser.open(&format!("{site}/wp-admin/post.php?post=4&action=edit"));
        browser.wait_until("wp.data.select('core/editor').getCurrentPostId()");
        browser.eval(&format!("wp.data.dispatch('core/editor').editPost({{title: '{TEXT}'}})"));
        browser.eval("wp.data.dispatch('core/editor').savePost()");
        browser.open(&format!("{site}/?p=4"));
    });
}

#[test]
#[ignore = "needs Chromium and the sites in AWARS_SHARED"]
fn mediawiki() {
    over_both_schemes("mediawiki", |browser, site| {
        browser.open(&format!("{site}/index.php?title=Tea&action=edit"));
        browser.type_into("#wpTextbox1", TEXT);
        browser.click("#wpSave");
    });
}

#[test]
#[ignore = "needs Chromium and the sites in AWARS_SHARED"]
fn dokuwiki() {
    over_both_schemes("dokuwiki", |browser, site| {
        browser.open(&format!("{site}/doku.php?id=start&do=edit"));
        browser.type_into("#wiki__text", TEXT);
        browser.click("#edbtn__save");
    });
}

#[test]
#[ignore = "needs Chromium and the sites in AWARS_SHARED"]
fn django() {
    over_both_schemes("django", |browser, site| {
        browser.open(&format!("{site}/admin/auth/group/add/"));
        browser.type_into("#id_name", TEXT);
        browser.click("[name=_save]");
    });
}
