//! Certificates made for one test, and TLS on either side of the proxy.

use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, ClientConnection, RootCertStore, ServerConfig, ServerConnection, StreamOwned};

use super::{Connection, Folder, Origin, wire};

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn new() -> Self {
        let mut root = CertificateParams::default();
        root.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        root.distinguished_name.push(DnType::CommonName, "Test authority");
        Self(CertifiedIssuer::self_signed(root, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn pem(&self) -> String {
        self.0.pem()
    }

    /// A certificate and its key, as PEM.
    fn issue(&self, host: &str) -> (String, String) {
        let key = KeyPair::generate().unwrap();
        (
            CertificateParams::new([host.to_owned()]).unwrap().signed_by(&key, &self.0).unwrap().pem(),
            key.serialize_pem(),
        )
    }

    /// Writes `NAME.pem` and `NAME.key`, and returns their entry for `tls.certificates`.
    pub fn install(&self, folder: &Folder, name: &str, host: &str) -> String {
        let (certificate, key) = self.issue(host);
        folder.write(&format!("{name}.key"), key);
        folder.write(&format!("{name}.pem"), certificate);
        format!("{{ certificate = '{name}.pem', key = '{name}.key' }}")
    }

    pub fn server(&self, host: &str) -> ServerConfig {
        let (certificate, key) = self.issue(host);
        server_with(&certificate, &key)
    }

    pub fn origin(&self, host: &str) -> Origin {
        origin_with(self.server(host))
    }

    /// An origin that shows the authority's own certificate, as one made by `openssl req -x509` does.
    pub fn self_signed_origin(&self) -> Origin {
        origin_with(server_with(&self.pem(), &self.0.key().serialize_pem()))
    }
}

fn server_with(certificate_pem: &str, key_pem: &str) -> ServerConfig {
    let chain = vec![CertificateDer::from_pem_slice(certificate_pem.as_bytes()).unwrap()];
    let key = PrivateKeyDer::from_pem_slice(key_pem.as_bytes()).unwrap();
    let builder = ServerConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap();
    builder.with_no_client_auth().with_single_cert(chain, key).unwrap()
}

/// It hangs up without TLS's closing notice, as many servers do.
fn origin_with(config: ServerConfig) -> Origin {
    let config = Arc::new(config);
    let wrap = move |stream| {
        Connection::new(StreamOwned::new(ServerConnection::new(config.clone()).unwrap(), stream))
    };
    Origin::listening(TcpListener::bind("127.0.0.1:0").unwrap(), wrap)
}

pub fn client(root_pem: &str) -> ClientConfig {
    let mut roots = RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(root_pem.as_bytes()).unwrap()).unwrap();
    let builder = ClientConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap();
    builder.with_root_certificates(roots).with_no_client_auth()
}

/// The connection and the certificate that it was verified with. `None` if that failed.
pub fn connect(address: SocketAddr, host: &str, root_pem: &str) -> Option<(Connection, Vec<u8>)> {
    let mut session =
        ClientConnection::new(client(root_pem).into(), host.to_owned().try_into().unwrap()).unwrap();
    let mut socket = wire::connect(address);
    session.complete_io(&mut socket).ok()?;
    let certificate = session.peer_certificates()?[0].to_vec();
    Some((Connection::new(StreamOwned::new(session, socket)), certificate))
}
