//! Which addresses may be dialled for a host that nothing lists.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};

use url::{Host, Url};

/// What IANA's special-purpose registry does not call globally reachable, and multicast.
const PRIVATE_V4: [(Ipv4Addr, u32); 14] = [
    (Ipv4Addr::new(0, 0, 0, 0), 8),
    (Ipv4Addr::new(10, 0, 0, 0), 8),
    (Ipv4Addr::new(100, 64, 0, 0), 10),
    (Ipv4Addr::new(127, 0, 0, 0), 8),
    (Ipv4Addr::new(169, 254, 0, 0), 16),
    (Ipv4Addr::new(172, 16, 0, 0), 12),
    (Ipv4Addr::new(192, 0, 0, 0), 24),
    (Ipv4Addr::new(192, 0, 2, 0), 24),
    (Ipv4Addr::new(192, 88, 99, 0), 24),
    (Ipv4Addr::new(192, 168, 0, 0), 16),
    (Ipv4Addr::new(198, 18, 0, 0), 15),
    (Ipv4Addr::new(198, 51, 100, 0), 24),
    (Ipv4Addr::new(203, 0, 113, 0), 24),
    (Ipv4Addr::new(224, 0, 0, 0), 3),
];

/// Whether an address is on the public internet.
pub(crate) fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => !PRIVATE_V4
            .iter()
            .any(|(network, prefix)| (address.to_bits() ^ network.to_bits()) >> (32 - prefix) == 0),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    match address.segments() {
        // NAT64 reaches the IPv4 address in the last 32 bits.
        [0x64, 0xff9b, 0, 0, 0, 0, ..] => {
            is_public(Ipv4Addr::from_bits(address.to_bits() as u32).into())
        }
        // Teredo and other protocols' own, documentation, and 6to4.
        [0x2001, 0..=0x1ff | 0xdb8, ..] | [0x2002, ..] | [0x3fff, 0..=0xfff, ..] => false,
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

/// The address in a URL, if its host is not a name.
pub(crate) fn literal(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
        Host::Domain(_) => None,
    }
}

/// Whether a URL is for this machine, where a registry seldom has a certificate.
pub(crate) fn is_loopback(url: &Url) -> bool {
    url.host_str() == Some("localhost") || literal(url).is_some_and(|it| it.is_loopback())
}

/// The error of [`resolve_public`].
#[derive(Debug)]
pub(crate) struct PrivateAddress;

impl std::fmt::Display for PrivateAddress {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str("it has a private address")
    }
}

impl std::error::Error for PrivateAddress {}

/// A name's public addresses. The connector dials these very ones, so a second answer from DNS
/// cannot take their place.
pub(crate) async fn resolve_public(name: String) -> io::Result<std::vec::IntoIter<SocketAddr>> {
    let all = tokio::net::lookup_host((name, 0)).await?;
    let public = Vec::from_iter(all.filter(|it| is_public(it.ip())));
    if public.is_empty() {
        return Err(io::Error::other(PrivateAddress));
    }
    Ok(public.into_iter())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(addresses: &str, expected: bool) {
        for address in addresses.split_whitespace() {
            assert_eq!(is_public(address.parse().unwrap()), expected, "{address}");
        }
    }

    #[test]
    fn rejects_private_loopback_link_local_and_reserved_addresses() {
        check(
            "0.0.0.0 0.1.2.3 10.0.0.1 10.255.255.255 100.64.0.1 100.127.255.255 127.0.0.1 127.8.8.8
             169.254.0.1 169.254.169.254 172.16.0.1 172.31.255.255 192.0.0.8 192.168.1.1 198.19.0.1
             224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 fe80::1 fc00::1 fd00:ec2::254 fec0::1
             ff02::1 2001:db8::1",
            false,
        );
    }

    #[test]
    fn rejects_a_private_address_inside_an_ipv6_one() {
        check(
            "::ffff:127.0.0.1 ::ffff:169.254.169.254 ::10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1
             2002:a00:1:: 2001::1",
            false,
        );
    }

    #[test]
    fn accepts_public_addresses_next_to_private_ranges() {
        check(
            "9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 169.253.255.255 172.15.255.255
             172.32.0.0 223.255.255.255 2001:200::1 2600::1 ::ffff:11.0.0.1 64:ff9b::11.0.0.1",
            true,
        );
    }

    #[test]
    fn reads_every_spelling_of_an_address() {
        for host in [
            "127.1",
            "0x7f.0.0.1",
            "2130706433",
            "0177.0.0.1",
            "[::ffff:7f00:1]",
        ] {
            let address = literal(&Url::parse(&format!("https://{host}/")).unwrap());
            assert_eq!(address.map(is_public), Some(false), "{host}");
        }
    }
}
