//! Passes on to the catalog what visitors' requests show. It believes none of it, but goes and looks.

use std::time::Duration;

use http::header::SET_COOKIE;
use http::{HeaderMap, Method, StatusCode};

use tokio::time::{Instant, sleep};

use super::snapshot::RequestedPage;
use super::{Activity, PageRequest, Site, Snapshot};
use crate::access_log::Ident;
use crate::catalog::{Catalog, Hint, NotListed, Opener, Outside, PageStatus};
use crate::identity::network::Network;
use crate::identity::page::PageKey;
use crate::identity::site_url::SiteUrl;
use crate::identity::visitor::{VisitorId, VisitorKey};
use crate::message::client::Route;

const HOST_PATIENCE: Duration = Duration::from_millis(500);

/// Whether a response, of any media type, may mean that a page has gone, moved, broken or become private.
pub(super) fn may_contradict_catalog(request: &PageRequest, status: StatusCode) -> bool {
    request.method == Method::GET
        && status != StatusCode::NOT_MODIFIED
        && matches!(status.as_u16(), 300..=404 | 410 | 451 | 500)
}

/// Notes a request that may have signed someone in, or changed the site.
pub(super) fn note_write(site: &Site, request: &PageRequest, status: StatusCode, headers: &HeaderMap) {
    let is_write = !request.method.is_safe();
    if is_write && !request.is_anonymous() && status.as_u16() < 400 {
        site.activity.hint(Hint::Edited, request.time);
    }
    // Signing in through another site, or by a link in an email, ends in a redirect.
    let is_redirect = status.is_redirection() && status != StatusCode::NOT_MODIFIED;
    if (is_write || is_redirect)
        && headers.contains_key(SET_COOKIE)
        && let Some(visitor) = request.visitor(&site.published.key())
    {
        site.activity.visits.note_sign_in(visitor);
    }
}

/// Has the catalog see which site the origin serves under the visitor's host. The first visitor under a
/// new host waits a moment for the answer, since a cache may keep the page that they get.
pub(super) async fn compare_host(site: &Site, request: &PageRequest) {
    let host = request.client.host();
    let catalog = || site.published.recommender().catalog.clone();
    if !catalog().hosts.wants_comparison(host, request.time) {
        return;
    }
    let Ok(address) = format!("{}://{host}", request.client.scheme()).parse::<SiteUrl>() else { return };
    site.activity.hint(Hint::Host(address), request.time);
    let deadline = Instant::now() + HOST_PATIENCE;
    let is_awaited = |catalog: &Catalog| catalog.listings().len() > 1 && !catalog.hosts.contains(host);
    while request.may_get_panel() && is_awaited(&catalog()) && Instant::now() < deadline {
        sleep(HOST_PATIENCE / 25).await;
    }
}

/// One response for a page's address.
pub(super) struct Witness<'a> {
    pub site: &'a Site,
    pub request: &'a PageRequest,
    pub snapshot: &'a Snapshot,
    /// The visitor has no credentials, or only cookies that the site gives to anyone.
    pub is_signed_out: bool,
}

impl Witness<'_> {
    pub fn tell_catalog(&self, status: StatusCode) {
        if self.snapshot.ident == Ident::OtherHost || self.request.method != Method::GET {
            return;
        }
        self.tell_of_front_server();
        let Some(page) = self.snapshot.page.as_ref().filter(|_| self.snapshot.is_same_site != Some(false))
        else {
            return;
        };
        if may_contradict_catalog(self.request, status) {
            self.tell_of_refusal(page, status);
        } else if matches!(status, StatusCode::OK | StatusCode::NOT_MODIFIED) {
            self.tell_of_admission(page);
            self.tell_of_reader(page);
        }
    }

    /// A report shows that someone has opened a page, and nothing of who may have it.
    pub fn tell_of_report(&self) {
        if let Some(page) = self.snapshot.page.as_ref().filter(|_| self.snapshot.is_same_site == Some(true)) {
            self.tell_of_reader(page);
        }
    }

    /// The page, if this copy of it should be compared with the catalog's.
    pub fn page_to_sample(&self, status: StatusCode) -> Option<PageKey> {
        let page = self.snapshot.page.as_ref()?;
        let is_comparable = match page.status? {
            PageStatus::Public(_) => true,
            PageStatus::Not(NotListed::Noindex | NotListed::PasswordForm | NotListed::ErrorPage) => {
                self.is_signed_out
            }
            _ => false,
        };
        let is_whole = status == StatusCode::OK
            && self.request.method == Method::GET
            && self.request.purpose.is_whole_page();
        let is_wanted = is_comparable && is_whole && self.snapshot.is_same_site == Some(true);
        (is_wanted && self.site.activity.admits_sample(page.key, self.request.time)).then_some(page.key)
    }

    fn hint(&self, hint: Hint) {
        self.site.activity.hint(hint, self.request.time);
    }

    fn tell_of_front_server(&self) {
        let client = &self.request.client;
        if self.request.front.is_present {
            // Anyone can claim to have been forwarded, and that must not hold back other visitors' links.
            let by_own_server =
                client.route == Route::TrustedProxy || !Network::of(client.address.ip).is_public();
            if self.snapshot.recommender.catalog.door.wants_sign(by_own_server, self.request.time) {
                self.hint(Hint::Forwarded { by_own_server });
            }
        }
    }

    fn tell_of_refusal(&self, page: &RequestedPage, status: StatusCode) {
        if self.request.is_anonymous() {
            self.site.activity.recent_pages.forget(&self.request.host, page.key);
            // Many sites turn robots away, or ask them to pay, from pages that any person may read.
            let is_denial = match status {
                StatusCode::PAYMENT_REQUIRED | StatusCode::FORBIDDEN => self.snapshot.visitor.is_some(),
                status => status == StatusCode::UNAUTHORIZED,
            };
            if is_denial
                && self.request.purpose.is_whole_page()
                && !page.status.is_some_and(PageStatus::is_refused)
            {
                self.hint(Hint::Denied { page: page.key, status: status.as_u16(), person: self.person() });
            }
        }
        if self.snapshot.is_public() {
            self.hint(Hint::Doubt(page.key));
        } else if matches!(status, StatusCode::MOVED_PERMANENTLY | StatusCode::PERMANENT_REDIRECT) {
            self.tell_of_reader(page);
        }
    }

    fn tell_of_admission(&self, page: &RequestedPage) {
        use NotListed::{NotHtml, Redirects, Status, Unreachable};
        let has_been_published = matches!(
            page.status,
            Some(PageStatus::MovedTo(_) | PageStatus::Not(Status(_) | Redirects | Unreachable | NotHtml))
        );
        // The server before awars may have started to ask for a login, and awars sees only those who have one.
        let may_be_guarded = self.request.has_login()
            && self.request.front.is_present
            && self.snapshot.listing().is_some_and(|listing| listing.outside == Outside::Open);
        if has_been_published && self.is_signed_out || may_be_guarded {
            self.hint(Hint::Doubt(page.key));
        }
        let was_denied = matches!(page.status, Some(PageStatus::Not(Status(401..=403))));
        if !self.request.is_anonymous() || !was_denied && !self.request.front.is_present {
            return;
        }
        let listing =
            page.status.and_then(PageStatus::listing).map(|id| self.snapshot.recommender.catalog.listing(id));
        if was_denied || listing.is_none_or(|listing| listing.wants_evidence) {
            let network = public_network(self.request, &self.site.published.key());
            if network.is_some() && listing.is_some_and(|listing| listing.outside == Outside::Closed) {
                self.hint(Hint::Doubt(page.key));
            }
            if was_denied || network.is_some() {
                self.hint(Hint::Admitted { page: page.key, network, person: self.person() });
            }
        }
    }

    fn tell_of_reader(&self, page: &RequestedPage) {
        let Ident::Person(visitor) = self.snapshot.ident else { return };
        if page.status.is_none() {
            self.hint(Hint::Visited { page: page.name.clone(), referrer: self.snapshot.source.page() });
        }
        if let None | Some(PageStatus::Not(NotListed::Pending | NotListed::TooFewReaders)) = page.status {
            let is_owner = self.request.client.is_local() && !self.request.front.is_present;
            let opener = Opener {
                person: public_network(self.request, &self.site.published.key())
                    .map_or(visitor.person(), u32::from),
                is_signed_out: self.is_signed_out,
                is_owner,
            };
            self.hint(Hint::Opened { page: page.name.clone(), opener });
        }
    }

    fn person(&self) -> Option<u32> {
        self.snapshot.visitor.map(VisitorId::person)
    }
}

/// Has the most shown links rechecked most often.
pub(super) fn tell_of_links(activity: &Activity, request: &PageRequest, links: &[PageKey]) {
    if activity.admits_shown_links(request.time) {
        for &link in links {
            activity.hint(Hint::Shown(link), request.time);
        }
    }
}

/// `None` on the owner's premises, and where the address is only that of a proxy.
fn public_network(request: &PageRequest, key: &VisitorKey) -> Option<u16> {
    let network = Network::of(request.client.address.ip);
    let is_known = network.is_public() && request.client.route != Route::UntrustedProxy;
    is_known.then(|| network.digest(key, &mut String::new()))
}
