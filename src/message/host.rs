//! The value of a `Host` field.

use std::str::FromStr;

use http::HeaderValue;

/// A host name from the configuration, in lower case and ready to be sent.
#[derive(Clone, Debug, PartialEq)]
pub struct Host(pub HeaderValue);

impl Host {
    pub fn as_str(&self) -> &str {
        self.0.to_str().unwrap_or_default()
    }
}

impl FromStr for Host {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_ascii_lowercase().parse() {
            Ok(host) if !text.is_empty() && is_valid_host(text.as_bytes()) => Ok(Self(host)),
            _ => Err(format!("`{text}` is not a host name, like example.com")),
        }
    }
}

/// Whether a host and port have nothing that could end a URL's authority or an attribute.
pub fn is_valid_host(host: &[u8]) -> bool {
    host.len() <= 260 && host.iter().all(|byte| byte.is_ascii_alphanumeric() || b".-_:[]".contains(byte))
}
