//! The `[tls]` table of `proxy.toml`.

use std::path::PathBuf;

use serde::Deserialize;

use crate::base::values::{ListenAddress, list, parsed};
use crate::message::host::Host;

const LETS_ENCRYPT: &str = "https://acme-v02.api.letsencrypt.org/directory";

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    #[serde(deserialize_with = "parsed")]
    pub listen: ListenAddress,
    pub certificates: Vec<CertificatePaths>,
    #[serde(deserialize_with = "list")]
    pub domains: Vec<Host>,
    pub contact: Option<String>,
    pub acme_directory: String,
    pub acme_ca: Option<PathBuf>,
    pub redirect: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: ListenAddress(([0, 0, 0, 0], 443).into()),
            certificates: Vec::new(),
            domains: Vec::new(),
            contact: None,
            acme_directory: LETS_ENCRYPT.into(),
            acme_ca: None,
            redirect: true,
        }
    }
}

impl Settings {
    pub fn is_on(&self) -> bool {
        !self.certificates.is_empty() || !self.domains.is_empty()
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CertificatePaths {
    pub certificate: PathBuf,
    pub key: PathBuf,
}
