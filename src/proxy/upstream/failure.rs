//! Every way in which forwarding can fail, and the one place where that becomes a response.

use std::error::Error;
use std::io;
use std::time::Duration;

use bytes::Bytes;
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use http::{HeaderValue, Response, StatusCode};
use rustls::CertificateError;

#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("cannot connect: {0}")]
    Connect(io::Error),
    #[error("no connection within {0:?}")]
    ConnectTimeout(Duration),
    #[error("no response within {0:?}")]
    ResponseTimeout(Duration),
    #[error("{}", causes(.0))]
    Exchange(hyper::Error),
    #[error("it switched protocols unasked")]
    UnexpectedUpgrade,
    #[error("it used a transfer coding other than chunked")]
    TransferCoding,
    #[error("the body stalled for {0:?}")]
    BodyTimeout(Duration),
    #[error("the visitor's request body stalled")]
    UploadTimeout,
    #[error("the visitor's request body was cut short")]
    UploadBroken,
}

/// Why an origin's certificate was refused.
pub enum CertificateFault {
    /// It is marked as an authority's, as `openssl req -x509` does by default.
    IsAuthority,
    Untrusted,
}

impl Failure {
    #[cfg(feature = "cli")]
    pub fn certificate_fault(&self) -> Option<CertificateFault> {
        let Self::Connect(cause) = self else { return None };
        match cause.get_ref()?.downcast_ref()? {
            rustls::Error::InvalidCertificate(CertificateError::Other(other))
                if other.0.downcast_ref() == Some(&webpki::Error::CaUsedAsEndEntity) =>
            {
                Some(CertificateFault::IsAuthority)
            }
            rustls::Error::InvalidCertificate(_) => Some(CertificateFault::Untrusted),
            _ => None,
        }
    }

    pub fn is_the_visitors(&self) -> bool {
        matches!(self, Self::UploadTimeout | Self::UploadBroken)
    }

    /// Says nothing about the origin's address or error, which are for the owner's log.
    pub fn response(&self) -> Response<Bytes> {
        match self {
            Self::UploadTimeout => refusal(StatusCode::REQUEST_TIMEOUT, "The request body stopped arriving."),
            Self::UploadBroken => {
                refusal(StatusCode::BAD_REQUEST, "The request body was cut short or malformed.")
            }
            Self::ConnectTimeout(_) | Self::ResponseTimeout(_) | Self::BodyTimeout(_) => refusal(
                StatusCode::GATEWAY_TIMEOUT,
                "The site took too long to answer. Please try again shortly.",
            ),
            Self::Connect(_) | Self::Exchange(_) | Self::UnexpectedUpgrade | Self::TransferCoding => {
                refusal(StatusCode::BAD_GATEWAY, "The site is not answering. Please try again shortly.")
            }
        }
    }
}

/// A plain error page.
pub fn refusal(status: StatusCode, explanation: &str) -> Response<Bytes> {
    let mut response = Response::new(format!("{status}\n\n{explanation}\n").into());
    *response.status_mut() = status;
    let fields = [(CONTENT_TYPE, "text/plain; charset=utf-8"), (CACHE_CONTROL, "no-store")];
    response.headers_mut().extend(fields.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

fn causes(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}
