//! Where an origin server is, and how to open a connection to it.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::{fmt, io};

use anyhow::Context;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use tokio::io::DuplexStream;
use tokio::net::{TcpStream, UnixStream};
use tokio::sync::mpsc;
use tokio_rustls::TlsConnector;

use crate::identity::hosts::host_address;
use crate::identity::site_url::SiteUrl;
use crate::proxy::Stream;

#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint {
    /// `http://localhost/` if it is not reached over TCP.
    pub url: SiteUrl,
    transport: Transport,
    /// HTTP/2 without TLS, which cannot be negotiated.
    h2c: bool,
}

#[derive(Clone, Debug)]
enum Transport {
    Tcp,
    Unix(PathBuf),
    InProcess(mpsc::Sender<DuplexStream>),
}

impl PartialEq for Transport {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Tcp, Self::Tcp) => true,
            (Self::Unix(one), Self::Unix(other)) => one == other,
            (Self::InProcess(one), Self::InProcess(other)) => one.same_channel(other),
            _ => false,
        }
    }
}

impl FromStr for Endpoint {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (url, transport, h2c) = match text.split_once(':') {
            Some((scheme @ ("unix" | "unix+h2c"), path)) => {
                ("http://localhost".into(), Transport::Unix(path.into()), scheme != "unix")
            }
            Some(("h2c", rest)) => (format!("http:{rest}"), Transport::Tcp, true),
            _ => (text.to_owned(), Transport::Tcp, false),
        };
        Ok(Self { url: url.parse()?, transport, h2c })
    }
}

impl From<SiteUrl> for Endpoint {
    fn from(url: SiteUrl) -> Self {
        Self { url, transport: Transport::Tcp, h2c: false }
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.transport {
            Transport::Unix(path) => write!(f, "unix:{}", path.display()),
            Transport::InProcess(_) => f.write_str("in-process"),
            Transport::Tcp => f.write_str(self.url.base()),
        }
    }
}

impl Endpoint {
    /// With the connections that are made to it, for the caller to serve.
    pub fn in_process() -> (Self, mpsc::Receiver<DuplexStream>) {
        let (url, (server, connections)) =
            ("http://localhost".parse().expect("a valid address"), mpsc::channel(1));
        (Self { url, transport: Transport::InProcess(server), h2c: false }, connections)
    }

    /// Whether the origin goes by a name on the internet, rather than on the owner's network.
    pub fn has_public_name(&self) -> bool {
        let host = self.url.host();
        let is_private =
            |(_, top): (&str, &str)| ["localhost", "local", "internal", "lan", "svc"].contains(&top);
        host_address(host).is_none() && !host.rsplit_once('.').is_none_or(is_private)
    }

    /// Returns the stream, and whether it speaks HTTP/2.
    pub async fn connect(
        &self,
        tls: Option<&OriginTls>,
        allow_http2: bool,
    ) -> io::Result<(Box<dyn Stream>, bool)> {
        let h2c = self.h2c && allow_http2;
        match &self.transport {
            Transport::Unix(path) => return Ok((Box::new(UnixStream::connect(path).await?), h2c)),
            Transport::InProcess(server) => {
                let (ours, theirs) = tokio::io::duplex(64 << 10);
                server.send(theirs).await.map_err(|_| io::ErrorKind::NotConnected)?;
                return Ok((Box::new(ours), false));
            }
            Transport::Tcp => {}
        }
        let host = self.url.host().trim_matches(['[', ']']);
        let stream = TcpStream::connect((host, self.url.port())).await?;
        stream.set_nodelay(true)?;
        let Some(OriginTls(connector)) = tls.filter(|_| self.url.is_https()) else {
            return Ok((Box::new(stream), h2c));
        };
        let name = ServerName::try_from(host.to_owned()).map_err(io::Error::other)?;
        let protocols = allow_http2.then(|| b"h2".to_vec()).into_iter().chain([b"http/1.1".to_vec()]);
        let stream = connector.with_alpn(protocols.collect()).connect(name, stream).await?;
        let http2 = stream.get_ref().1.alpn_protocol() == Some(b"h2");
        Ok((Box::new(stream), http2))
    }
}

#[derive(Clone)]
pub struct OriginTls(TlsConnector);

impl OriginTls {
    /// Trusts the certificates in `authority`, or else the system's.
    pub fn new(authority: Option<&Path>) -> anyhow::Result<Self> {
        let certificates = match authority {
            Some(path) => CertificateDer::pem_file_iter(path)
                .and_then(Iterator::collect)
                .with_context(|| format!("cannot read the certificates in {}", path.display()))?,
            None => rustls_native_certs::load_native_certs().certs,
        };
        let mut roots = rustls::RootCertStore::empty();
        roots.add_parsable_certificates(certificates);
        anyhow::ensure!(
            !roots.is_empty(),
            "no certificate to verify the origin with: set origin_ca to a PEM file"
        );
        let config = rustls::ClientConfig::builder_with_provider(crate::tls::provider())
            .with_safe_default_protocol_versions()?
            .with_root_certificates(roots)
            .with_no_client_auth();
        Ok(Self(Arc::new(config).into()))
    }
}
