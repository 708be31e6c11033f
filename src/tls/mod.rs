//! The certificates with which visitors' TLS connections are answered.

#[cfg(feature = "cli")]
mod acme;
mod files;
mod settings;

use std::sync::Arc;

use anyhow::{Context, Result};
use arc_swap::ArcSwap;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::server::{ClientHello, ParsedCertificate, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;

#[cfg(feature = "cli")]
pub use acme::{Acme, Challenges};
pub use files::CertificateFiles;
pub use settings::Settings;

pub fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::aws_lc_rs::default_provider())
}

/// Replaced as files change and certificates are renewed, without touching open connections.
#[derive(Debug, Default)]
pub struct Certificates {
    from_files: ArcSwap<Vec<Arc<CertifiedKey>>>,
    from_acme: ArcSwap<Vec<Arc<CertifiedKey>>>,
}

impl Certificates {
    pub fn acceptor(self: &Arc<Self>) -> Result<TlsAcceptor> {
        let mut config = rustls::ServerConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_cert_resolver(self.clone());
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Arc::new(config).into())
    }
}

impl ResolvesServerCert for Certificates {
    /// The first certificate that is valid for the name, or else the first of all.
    fn resolve(&self, hello: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let files = self.from_files.load();
        let acme = self.from_acme.load();
        let name = hello.server_name().and_then(|name| ServerName::try_from(name).ok());
        let fits = |certified: &&Arc<CertifiedKey>| {
            let leaf = certified.end_entity_cert().and_then(ParsedCertificate::try_from);
            name.as_ref().is_some_and(|name| {
                leaf.and_then(|leaf| rustls::client::verify_server_name(&leaf, name)).is_ok()
            })
        };
        let mut all = files.iter().chain(acme.iter());
        all.clone().find(fits).or(all.next()).cloned()
    }
}

fn certified_key(chain_pem: &[u8], key_pem: &[u8]) -> Result<Arc<CertifiedKey>> {
    let chain = CertificateDer::pem_slice_iter(chain_pem)
        .collect::<Result<Vec<_>, _>>()
        .context("the certificate is not PEM")?;
    anyhow::ensure!(!chain.is_empty(), "there is no PEM certificate");
    let key = PrivateKeyDer::from_pem_slice(key_pem).context("there is no unencrypted PEM private key")?;
    Ok(Arc::new(
        CertifiedKey::from_der(chain, key, &provider()).context("the key does not suit the certificate")?,
    ))
}
