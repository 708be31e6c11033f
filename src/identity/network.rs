//! A visitor's network: the /24 of an IPv4 address, or the /48 of an IPv6 address.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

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
    pub fn write_prefix(self, text: &mut String) {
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
    fn a_masked_address_stays_in_its_network() {
        for address in ["198.51.100.77", "2001:db8:0:5::1", "2001:db8:7:8:9::"] {
            let network = Network::of(address.parse().unwrap());
            let masked = network.first_address().to_string();
            assert_ne!(masked, address);
            assert_eq!(Network::of_logged(masked.as_bytes()), Some(network));
        }
    }
}
