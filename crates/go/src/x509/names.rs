//! The names in a certificate.

use std::net::IpAddr;

use admission_value::Result;
use serde_json::{Value as Json, json};
use x509_parser::prelude::{GeneralName, X509Name};

use super::fields::{arcs, malformed, push};
use crate::base64::encode;

/// The attributes that may be repeated, by the last number of their identifiers.
const LISTS: [(&str, &str); 7] = [
    ("6", "Country"),
    ("7", "Locality"),
    ("8", "Province"),
    ("9", "StreetAddress"),
    ("10", "Organization"),
    ("11", "OrganizationalUnit"),
    ("17", "PostalCode"),
];

/// A `pkix.Name`.
pub fn distinguished(name: &X509Name<'_>) -> Json {
    let mut fields =
        json!({"CommonName": "", "SerialNumber": "", "Names": null, "ExtraNames": null});
    LISTS
        .iter()
        .for_each(|(_, field)| fields[field] = Json::Null);
    for attribute in name.iter_attributes() {
        let text = String::from_utf8_lossy(attribute.as_slice());
        let identifier = attribute.attr_type();
        push(
            &mut fields["Names"],
            json!({"Type": arcs(identifier), "Value": text}),
        );
        match identifier.to_id_string().strip_prefix("2.5.4.") {
            Some("3") => fields["CommonName"] = text.into(),
            Some("5") => fields["SerialNumber"] = text.into(),
            Some(number) if let Some((_, field)) = LISTS.iter().find(|it| it.0 == number) => {
                push(&mut fields[field], text);
            }
            _ => {}
        }
    }
    fields
}

/// Adds one of the subject's alternative names to its field.
pub fn add_alternative(name: &GeneralName<'_>, fields: &mut Json) -> Result<()> {
    match name {
        GeneralName::DNSName(name) => push(&mut fields["DNSNames"], *name),
        GeneralName::RFC822Name(name) => push(&mut fields["EmailAddresses"], *name),
        GeneralName::URI(text) => {
            push(&mut fields["URIs"], url(text));
            push(&mut fields["URIStrings"], *text);
        }
        GeneralName::IPAddress(bytes) => push(&mut fields["IPAddresses"], address(bytes)?),
        GeneralName::Invalid(..) => return Err(malformed("subject alternative name")),
        _ => {}
    }
    Ok(())
}

/// Adds a name constraint to its field, whose name starts with `side`.
pub fn add_constraint(side: &str, name: &GeneralName<'_>, fields: &mut Json) -> Result<()> {
    let (field, value) = match name {
        GeneralName::DNSName(name) => ("DNSDomains", json!(name)),
        GeneralName::RFC822Name(name) => ("EmailAddresses", json!(name)),
        GeneralName::URI(name) => ("URIDomains", json!(name)),
        GeneralName::IPAddress(bytes) => {
            let (network, mask) = bytes.split_at(bytes.len() / 2);
            (
                "IPRanges",
                json!({"IP": address(network)?, "Mask": encode(mask)}),
            )
        }
        _ => return Ok(()),
    };
    push(&mut fields[format!("{side}{field}")], value);
    Ok(())
}

fn address(bytes: &[u8]) -> Result<String> {
    let address = (<[u8; 4]>::try_from(bytes).map(IpAddr::from))
        .or_else(|_| <[u8; 16]>::try_from(bytes).map(IpAddr::from));
    Ok(address
        .map_err(|_| malformed("IP address"))?
        .to_canonical()
        .to_string())
}

/// A `url.URL`. Escapes in it are left as they are.
fn url(text: &str) -> Json {
    let (text, fragment) = text.split_once('#').unwrap_or((text, ""));
    let (before_query, query) = text.split_once('?').unwrap_or((text, ""));
    let (scheme, rest) = before_query.split_once(':').unwrap_or(("", before_query));
    let (opaque, authority, path) = match rest.strip_prefix("//") {
        Some(rest) => {
            let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
            ("", authority, path)
        }
        None if scheme.is_empty() || rest.starts_with('/') => ("", "", rest),
        None => (rest, "", ""),
    };
    json!({
        "Scheme": scheme.to_ascii_lowercase(),
        "Opaque": opaque,
        "User": authority.contains('@').then(|| json!({})),
        "Host": authority.rsplit('@').next(),
        "Path": path,
        "RawPath": "",
        "OmitHost": !scheme.is_empty() && rest.starts_with('/') && !rest.starts_with("//"),
        "ForceQuery": query.is_empty() && text.ends_with('?'),
        "RawQuery": query,
        "Fragment": fragment,
        "RawFragment": "",
    })
}
