//! Keeps the HTTPS listener supplied with certificates.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Result;
use arc_swap::ArcSwap;
use tokio_rustls::TlsAcceptor;

use super::ticker::Ticker;
use crate::base::data_dir::DataDir;
use crate::base::sync::lock;
use crate::config::ConfigFile;
use crate::tls::{self, Acme, CertificateFiles, Certificates, Challenges};

const PERIOD: Duration = Duration::from_secs(1);

pub struct Https {
    certificates: Arc<Certificates>,
    files: Arc<Mutex<CertificateFiles>>,
    _tickers: [Ticker; 2],
}

impl Https {
    pub fn start(config: Arc<ArcSwap<ConfigFile>>, challenges: Arc<Challenges>) -> Result<Self> {
        let certificates = Arc::new(Certificates::default());
        let first = config.load_full();
        let files = Arc::new(Mutex::new(CertificateFiles::load(&first.tls.certificates, &certificates)?));
        let mut acme = Acme::new(
            first.tls.clone(),
            DataDir::new(&first.data_dir).acme(),
            certificates.clone(),
            challenges,
        )?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let watched = files.clone();
        let tickers = [
            Ticker::start("certificates", PERIOD, move || lock(&watched).reload_if_changed())?,
            Ticker::start("acme", PERIOD, move || runtime.block_on(acme.renew_due(&config.load_full().tls)))?,
        ];
        Ok(Self { certificates, files, _tickers: tickers })
    }

    pub fn acceptor(&self) -> Result<TlsAcceptor> {
        self.certificates.acceptor()
    }

    pub fn load_files(&self, config: &tls::Settings) -> Result<()> {
        anyhow::ensure!(config.is_on(), "TLS can be switched off only with a restart");
        let mut files = lock(&self.files);
        *files = CertificateFiles::load(&config.certificates, &self.certificates)?;
        Ok(())
    }
}
