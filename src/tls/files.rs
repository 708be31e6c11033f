//! Certificates from PEM files, read again whenever the files change.

use std::sync::Arc;

use anyhow::{Context, Result};

use super::settings::CertificatePaths;
use super::{Certificates, certified_key};

pub struct CertificateFiles {
    paths: Vec<CertificatePaths>,
    certificates: Arc<Certificates>,
    /// Each pair as last read, whether or not it was usable.
    contents: Vec<[Vec<u8>; 2]>,
}

impl CertificateFiles {
    /// Puts the files to use, if all of them are usable.
    pub fn load(paths: &[CertificatePaths], certificates: &Arc<Certificates>) -> Result<Self> {
        let mut files =
            Self { paths: paths.to_vec(), certificates: certificates.clone(), contents: Vec::new() };
        files.contents = files.read()?;
        files.install().map(|()| files)
    }

    /// A renewal writes two files, so a pair that does not match leaves the old one in use.
    pub fn reload_if_changed(&mut self) {
        if let Some(contents) = self.read().ok().filter(|contents| *contents != self.contents) {
            self.contents = contents;
            match self.install() {
                Ok(()) => tracing::info!("reloaded the certificates"),
                Err(fault) => tracing::warn!("the old certificates stay in use: {fault:#}"),
            }
        }
    }

    fn read(&self) -> Result<Vec<[Vec<u8>; 2]>> {
        let read = |path: &std::path::Path| crate::base::text::read(path).map(String::into_bytes);
        self.paths.iter().map(|pair| Ok([read(&pair.certificate)?, read(&pair.key)?])).collect()
    }

    fn install(&self) -> Result<()> {
        let parse = |(pair, [chain, key]): (&CertificatePaths, &[Vec<u8>; 2])| {
            certified_key(chain, key)
                .with_context(|| format!("{} with {}", pair.certificate.display(), pair.key.display()))
        };
        self.certificates
            .from_files
            .store(Arc::new(self.paths.iter().zip(&self.contents).map(parse).collect::<Result<_>>()?));
        Ok(())
    }
}
