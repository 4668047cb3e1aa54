//! Kubernetes' IP and CIDR libraries.

use std::net::IpAddr::{self, V4, V6};

use admission::quote;
use admission_value::Opaque;
use ipnet::IpNet;

use crate::Error;
use admission_value::Result;

const IP: &str = "net.IP";
const CIDR: &str = "net.CIDR";

overloads! { |meter|
    "ip" [String(text)] => Opaque::new(IP, ip(text)?);
    "isIP" [String(text)] => ip(text).is_ok();
    "ip.isCanonical" [String(text)] => ip(text)?.to_string() == **text;
    ".family" [it in IpAddr] => Int(if it.is_ipv4() { 4 } else { 6 });
    ".isUnspecified" [it in IpAddr] => it.is_unspecified();
    ".isLoopback" [it in IpAddr] => it.is_loopback();
    ".isLinkLocalUnicast" [it in IpAddr] => is_link_local(it);
    ".isLinkLocalMulticast" [V4(it) in IpAddr] => matches!(it.octets(), [224, 0, 0, _]);
    ".isLinkLocalMulticast" [V6(it) in IpAddr] => it.segments()[0] & 0xff0f == 0xff02;
    ".isGlobalUnicast" [it in IpAddr] => {
        let is_broadcast = matches!(it, V4(it) if it.is_broadcast());
        let is_local = it.is_loopback() || is_link_local(it);
        !(it.is_unspecified() || it.is_multicast() || is_broadcast || is_local)
    };

    "cidr" [String(text)] => Opaque::new(CIDR, cidr(text)?);
    "isCIDR" [String(text)] => cidr(text).is_ok();
    ".ip" [it in IpNet] => Opaque::new(IP, it.addr());
    ".masked" [it in IpNet] => Opaque::new(CIDR, it.trunc());
    ".prefixLength" [it in IpNet] => i64::from(it.prefix_len());
    ".containsIP" [it in IpNet, other in IpAddr] => it.contains(other);
    ".containsIP" [it in IpNet, String(other)] => it.contains(&ip(other)?);
    ".containsCIDR" [it in IpNet, other in IpNet] => it.contains(other);
    ".containsCIDR" [it in IpNet, String(other)] => it.contains(&cidr(other)?);
}

fn ip(text: &str) -> Result<IpAddr> {
    let refused = |why| Error::failed(format!("IP Address {} {why}", quote(text)));
    match text.parse() {
        Ok(V6(it)) if it.to_ipv4_mapped().is_some() => {
            Err(refused("is IPv4-mapped, which is not allowed"))
        }
        Ok(it) => Ok(it),
        Err(_) => Err(refused("parse error during conversion from string")),
    }
}

/// `IpNet`'s own parser takes leading zeros, which Kubernetes refuses as ambiguous.
fn cidr(text: &str) -> Result<IpNet> {
    let network = text.split_once('/').and_then(|(address, length)| {
        let bits = length
            .parse()
            .ok()
            .filter(|bits: &u8| bits.to_string() == length)?;
        IpNet::new(ip(address).ok()?, bits).ok()
    });
    network.ok_or_else(|| {
        let text = quote(text);
        Error::failed(format!(
            "network address parse error during conversion from string: {text}"
        ))
    })
}

fn is_link_local(address: &IpAddr) -> bool {
    match address {
        V4(it) => it.is_link_local(),
        V6(it) => it.is_unicast_link_local(),
    }
}
