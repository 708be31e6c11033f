//! Obtains and renews certificates through ACME (RFC 8555), with the HTTP-01 challenge.
//!
//! Each domain has a certificate of its own, so that one with a wrong DNS record holds up no other.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use dashmap::DashMap;
use instant_acme::{
    Account, AuthorizationStatus, ChallengeType, Identifier, NewAccount, NewOrder, OrderStatus, RetryPolicy,
};
use rustls::sign::CertifiedKey;
use serde::{Deserialize, Serialize};

use super::{Certificates, Settings, certified_key};
use crate::base::clock::{Seconds, now};
use crate::base::store::{self, Stored};

const CHALLENGE_PATH: &str = "/.well-known/acme-challenge/";
const PATIENCE: Duration = Duration::from_secs(120);
/// Each wait is four times the last. Let's Encrypt allows five failed validations an hour.
const FIRST_RETRY: Seconds = 30;
const MAX_RETRY: Seconds = 6 * 3600;

/// The answers that the certificate authority may ask for right now, by token.
#[derive(Default)]
pub struct Challenges(DashMap<String, String>);

impl Challenges {
    pub fn answer(&self, path: &str) -> Option<String> {
        self.0.get(path.strip_prefix(CHALLENGE_PATH)?).map(|answer| answer.clone())
    }
}

/// By directory URL, since a certificate from a staging server is no use on the real one.
#[derive(Default, Serialize, Deserialize)]
struct Accounts(BTreeMap<String, AccountRecord>);

impl Stored for Accounts {
    const KIND: &str = "acme";
    const READERS: &[store::Reader<Self>] = &[store::read_as::<Self, _>];
}

#[derive(Default, Serialize, Deserialize)]
struct AccountRecord {
    /// The account's credentials, as JSON.
    account: Option<String>,
    /// Each domain's chain and key, as PEM.
    issued: BTreeMap<String, (String, String)>,
}

pub struct Acme {
    settings: Settings,
    file: PathBuf,
    accounts: Accounts,
    certificates: Arc<Certificates>,
    challenges: Arc<Challenges>,
    /// By domain: when to try again, and how long the last wait was.
    retries: BTreeMap<String, (Seconds, Seconds)>,
}

impl Acme {
    /// Puts the stored certificates to use before it returns.
    pub fn new(
        settings: Settings,
        file: PathBuf,
        certificates: Arc<Certificates>,
        challenges: Arc<Challenges>,
    ) -> Result<Self> {
        let accounts =
            store::load(&file).context("delete the file to get new certificates")?.unwrap_or_default();
        let acme = Self { settings, file, accounts, certificates, challenges, retries: BTreeMap::new() };
        acme.install();
        Ok(acme)
    }

    /// Orders whatever is missing or due. The domains may differ from one call to the next.
    pub async fn renew_due(&mut self, settings: &Settings) {
        if *settings != self.settings {
            self.settings = settings.clone();
            self.retries = BTreeMap::new();
            self.install();
        }
        for domain in settings.domains.iter().map(|domain| domain.as_str()) {
            let (retry_at, wait) = self.retries.get(domain).copied().unwrap_or_default();
            if self.held(domain).and_then(|held| renewal_time(&held)).unwrap_or(0).max(retry_at) > now() {
                continue;
            }
            let ordered = tokio::time::timeout(PATIENCE * 2, self.order(domain)).await;
            self.challenges.0.clear();
            self.install();
            if let Err(fault) = ordered.context("the certificate authority is too slow").flatten() {
                let wait = (wait * 4).clamp(FIRST_RETRY, MAX_RETRY);
                tracing::error!("no certificate for {domain}, trying again in {wait} seconds: {fault:#}");
                self.retries.insert(domain.to_owned(), (now() + wait, wait));
            } else {
                tracing::info!("obtained a certificate for {domain}");
                self.retries.remove(domain);
            }
        }
    }

    fn held(&self, domain: &str) -> Option<Arc<CertifiedKey>> {
        let (chain, key) = self.accounts.0.get(&self.settings.acme_directory)?.issued.get(domain)?;
        certified_key(chain.as_bytes(), key.as_bytes()).ok()
    }

    fn install(&self) {
        self.certificates.from_acme.store(Arc::new(
            self.settings.domains.iter().filter_map(|domain| self.held(domain.as_str())).collect(),
        ));
    }

    fn account_record(&mut self) -> &mut AccountRecord {
        self.accounts.0.entry(self.settings.acme_directory.clone()).or_default()
    }

    async fn account(&mut self) -> Result<Account> {
        let builder =
            self.settings.acme_ca.as_ref().map_or_else(Account::builder, Account::builder_with_root)?;
        if let Some(credentials) = &self.account_record().account {
            return Ok(builder.from_credentials(serde_json::from_str(credentials)?).await?);
        }
        let contact = self
            .settings
            .contact
            .as_ref()
            .map(|address| format!("mailto:{}", address.trim_start_matches("mailto:")));
        let contact = Vec::from_iter(contact.as_deref());
        let wanted =
            NewAccount { contact: &contact, terms_of_service_agreed: true, only_return_existing: false };
        let (account, credentials) =
            builder.create(&wanted, self.settings.acme_directory.clone(), None).await?;
        self.account_record().account = Some(serde_json::to_string(&credentials)?);
        store::save(&self.file, &self.accounts)?;
        Ok(account)
    }

    async fn order(&mut self, domain: &str) -> Result<()> {
        let mut order =
            self.account().await?.new_order(&NewOrder::new(&[Identifier::Dns(domain.into())])).await?;
        let mut authorizations = order.authorizations();
        while let Some(mut authorization) = authorizations.next().await.transpose()? {
            if authorization.status == AuthorizationStatus::Pending {
                let mut challenge = authorization
                    .challenge(ChallengeType::Http01)
                    .context("no HTTP-01 challenge is on offer")?;
                self.challenges
                    .0
                    .insert(challenge.token.clone(), challenge.key_authorization().as_str().into());
                challenge.set_ready().await?;
            }
        }
        let polling = RetryPolicy::new().timeout(PATIENCE);
        let unreachable = || format!("the certificate authority must reach awars at http://{domain}/");
        if order.poll_ready(&polling).await.with_context(unreachable)? != OrderStatus::Ready {
            bail!(unreachable());
        }
        let key = order.finalize().await?;
        let chain = order.poll_certificate(&polling).await?;
        certified_key(chain.as_bytes(), key.as_bytes())?;
        self.account_record().issued.insert(domain.into(), (chain, key));
        Ok(store::save(&self.file, &self.accounts)?)
    }
}

/// Two thirds into the certificate's life, however long that is.
fn renewal_time(certified: &CertifiedKey) -> Option<Seconds> {
    // RFC 5280, section 4.1: the validity is the fifth field of the certificate's first.
    let field = |sequence: &[u8], place: usize| {
        yasna::parse_der(sequence, |reader| reader.collect_sequence_of(|field| field.read_der()))
            .ok()?
            .into_iter()
            .nth(place)
    };
    let validity = field(&field(certified.end_entity_cert().ok()?, 0)?, 4)?;
    let time = |place| {
        let time = field(&validity, place)?;
        let short = yasna::parse_der(&time, |reader| Ok(*reader.read_utctime()?.datetime()));
        short
            .or_else(|_| yasna::parse_der(&time, |reader| Ok(*reader.read_generalized_time()?.datetime())))
            .ok()
    };
    let start = time(0)?.unix_timestamp();
    let end = time(1)?.unix_timestamp();
    Some((start + (end - start) * 2 / 3).try_into().unwrap_or(Seconds::MAX))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_default_authority_is_lets_encrypt() {
        assert_eq!(super::Settings::default().acme_directory, instant_acme::LetsEncrypt::Production.url());
    }

    #[test]
    fn renewal_is_two_thirds_into_a_certificates_life_in_either_form_of_time() {
        let mut wanted = rcgen::CertificateParams::default();
        let key = rcgen::KeyPair::generate().unwrap();
        wanted.not_before = rcgen::date_time_ymd(2049, 12, 30);
        wanted.not_after = rcgen::date_time_ymd(2050, 1, 2);
        let certified = super::certified_key(
            wanted.self_signed(&key).unwrap().pem().as_bytes(),
            key.serialize_pem().as_bytes(),
        );
        assert_eq!(super::renewal_time(&certified.unwrap()), Some(2_524_608_000));
    }

    #[test]
    fn a_released_account_keeps_its_certificate() {
        let super::Accounts(accounts) = crate::base::store::fixtures::upgrade("version-1/acme.awars");
        let record = &accounts["https://localhost:18210/dir"];
        assert!(record.account.is_some() && record.issued.contains_key("site.test"));
    }
}
