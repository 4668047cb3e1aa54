//! Kubernetes' IP and CIDR libraries.

use std::net::IpAddr::{self, V4, V6};

use admission::quote;
use ipnet::IpNet;

use crate::Error;
use crate::error::Result;

overloads! { |meter|
    "ip" [String(text)] => Ip(ip(text)?);
    "isIP" [String(text)] => ip(text).is_ok();
    "ip.isCanonical" [String(text)] => ip(text)?.to_string() == **text;
    ".family" [Ip(it)] => Int(if it.is_ipv4() { 4 } else { 6 });
    ".isUnspecified" [Ip(it)] => it.is_unspecified();
    ".isLoopback" [Ip(it)] => it.is_loopback();
    ".isLinkLocalUnicast" [Ip(it)] => is_link_local(it);
    ".isLinkLocalMulticast" [Ip(V4(it))] => matches!(it.octets(), [224, 0, 0, _]);
    ".isLinkLocalMulticast" [Ip(V6(it))] => it.segments()[0] & 0xff0f == 0xff02;
    ".isGlobalUnicast" [Ip(it)] => {
        let is_broadcast = matches!(it, V4(it) if it.is_broadcast());
        let is_local = it.is_loopback() || is_link_local(it);
        !(it.is_unspecified() || it.is_multicast() || is_broadcast || is_local)
    };

    "cidr" [String(text)] => Cidr(cidr(text)?);
    "isCIDR" [String(text)] => cidr(text).is_ok();
    ".ip" [Cidr(it)] => Ip(it.addr());
    ".masked" [Cidr(it)] => Cidr(it.trunc());
    ".prefixLength" [Cidr(it)] => i64::from(it.prefix_len());
    ".containsIP" [Cidr(it), Ip(other)] => it.contains(other);
    ".containsIP" [Cidr(it), String(other)] => it.contains(&ip(other)?);
    ".containsCIDR" [Cidr(it), Cidr(other)] => it.contains(other);
    ".containsCIDR" [Cidr(it), String(other)] => it.contains(&cidr(other)?);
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
