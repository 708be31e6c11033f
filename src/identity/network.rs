//! A visitor's network: the /24 of an IPv4 address, or the /48 of an IPv6 address.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::visitor::VisitorKey;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Network {
    V4([u8; 3]),
    V6([u16; 3]),
}

impl Network {
    pub fn of(address: IpAddr) -> Self {
        match address.to_canonical() {
            IpAddr::V4(address) => {
                let [first, second, third, _] = address.octets();
                Self::V4([first, second, third])
            }
            IpAddr::V6(address) => {
                let [first, second, third, ..] = address.segments();
                Self::V6([first, second, third])
            }
        }
    }

    /// Whether its addresses are on the internet, rather than on the owner's machine or premises.
    pub fn is_public(self) -> bool {
        match self.first_address() {
            IpAddr::V4(address) => {
                // RFC 6598: carriers and overlay networks use 100.64.0.0/10 among themselves.
                let is_shared = matches!(address.octets(), [100, 64..128, ..]);
                !(address.is_private()
                    || address.is_loopback()
                    || address.is_link_local()
                    || address.is_unspecified()
                    || is_shared)
            }
            // RFC 4291, section 2.4, as allocated: all of today's global addresses are in 2000::/3.
            IpAddr::V6(address) => address.segments()[0] >> 13 == 1,
        }
    }

    /// A short digest, which is all that it takes to tell one network from another.
    pub fn digest(self, key: &VisitorKey, scratch: &mut String) -> u16 {
        scratch.clear();
        self.write_prefix(scratch);
        key.identify(scratch.as_bytes(), b"").0 as u16
    }

    /// Reads a client as a log names it. `None` if that is a host name.
    pub fn of_logged(client: &[u8]) -> Option<Self> {
        let client = str::from_utf8(client).ok()?;
        let address =
            client.parse().or_else(|_| client.parse().map(|socket: std::net::SocketAddr| socket.ip()));
        address.ok().map(Self::of)
    }

    /// The address that stands for all of the network's in a masked log.
    pub fn first_address(self) -> IpAddr {
        match self {
            Self::V4([first, second, third]) => Ipv4Addr::new(first, second, third, 0).into(),
            Self::V6([first, second, third]) => Ipv6Addr::new(first, second, third, 0, 0, 0, 0, 0).into(),
        }
    }

    /// Writes the network as `192.0.2` or `2001:db8:7`. Stored imports hold digests of this text.
    fn write_prefix(self, text: &mut String) {
        match self {
            Self::V4(octets) => {
                let mut digits = itoa::Buffer::new();
                for octet in octets {
                    text.push_str(digits.format(octet));
                    text.push('.');
                }
                text.pop();
            }
            Self::V6([first, second, third]) => text.push_str(&format!("{first:x}:{second:x}:{third:x}")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn prefix(client: &str) -> Option<String> {
        let mut text = String::new();
        Network::of_logged(client.as_bytes())?.write_prefix(&mut text);
        Some(text)
    }

    #[test]
    fn every_spelling_of_an_address_is_in_the_same_network() {
        for client in ["2001:db8::1", "2001:db8:0:5::1", "2001:0DB8:0000:ffff:0:0:0:9", "[2001:db8::2]:443"] {
            assert_eq!(prefix(client).unwrap(), "2001:db8:0", "{client}");
        }
        for client in ["192.0.2.7", "::ffff:192.0.2.200", "192.0.2.7:50123"] {
            assert_eq!(prefix(client).unwrap(), "192.0.2", "{client}");
        }
        assert_eq!(prefix("gateway.example.net2"), None);
    }

    #[test]
    fn only_networks_on_the_internet_are_public() {
        let is_public = |address: &str| Network::of(address.parse().unwrap()).is_public();
        assert!(["11.0.0.1", "192.0.2.1", "100.128.0.1", "2a00:1::1"].into_iter().all(is_public));
        let inside =
            ["10.1.1.1", "172.20.0.1", "127.0.0.1", "100.100.0.1", "0.0.0.0", "::1", "fd00::1", "fe80::1"];
        assert!(!inside.into_iter().any(is_public));
    }

    #[test]
    fn a_masked_address_stays_in_its_network() {
        for address in ["198.51.100.77", "2001:db8:0:5::1", "2001:db8:7:8:9::"] {
            let network = Network::of(address.parse().unwrap());
            let masked = network.first_address().to_string();
            assert_ne!(masked, address);
            assert_eq!(Network::of_logged(masked.as_bytes()), Some(network));
        }
    }
}
