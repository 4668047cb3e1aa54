//! Certificates and their requests, as `encoding/json` writes the structs of `crypto/x509`.

mod extensions;
mod fields;
mod names;

use admission_value::{Budget, Error, Result, Value};
use serde_json::{Value as Json, json};
use x509_parser::num_bigint::BigUint;
use x509_parser::oid_registry::OID_SIG_ED25519;
use x509_parser::prelude::{
    ASN1Time, AlgorithmIdentifier, FromDer, ParsedCriAttribute, Pem, SubjectPublicKeyInfo,
    X509Certificate, X509CertificationRequest, X509Name,
};
use x509_parser::public_key::PublicKey;
use x509_parser::signature_algorithm::SignatureAlgorithm;

use self::fields::{arcs, malformed, push};
use crate::base64::encode;
use crate::json::{Numbers, unmarshal_with};
use crate::time::Time;

/// The most memory that the parser's structs and their JSON take for a byte of text.
const MEMORY_PER_BYTE: usize = 128;
/// Go's constants for the algorithms of keys.
const RSA: u8 = 1;
const ECDSA: u8 = 3;
const ED25519: u8 = 4;
/// The first byte of a curve's point that has both of its coordinates.
const UNCOMPRESSED: u8 = 4;

/// The first PEM block of `text`, as Kyverno decodes it: its key must be an RSA key, and
/// `PublicKey.N` is a string of decimal digits.
pub fn decode<'a>(numbers: Numbers, text: &str, budget: &mut Budget) -> Result<Value<'a>> {
    pay_for(text, budget)?;
    let block = Pem::iter_from_buffer(text.as_bytes())
        .next()
        .and_then(Result::ok);
    let block = block.ok_or_else(|| Error::failed("failed to decode PEM block"))?;
    let mut fields = match block.label.as_str() {
        "CERTIFICATE" => certificate(&block.contents)?,
        "CERTIFICATE REQUEST" => request(&block.contents)?,
        _ => {
            let problem = "PEM block neither contains a CERTIFICATE or CERTIFICATE REQUEST";
            return Err(Error::failed(problem));
        }
    };
    if fields["PublicKeyAlgorithm"] != RSA {
        return Err(Error::failed("certificate should use rsa algorithm"));
    }
    fields
        .as_object_mut()
        .and_then(|it| it.remove("URIStrings"));
    if let Some(serial) = fields.get_mut("SerialNumber") {
        *serial = serial.as_str().and_then(|it| it.parse::<f64>().ok()).into();
    }
    unmarshal_with(numbers, &fields.to_string(), budget)
}

/// The certificates in PEM blocks, or in DER one after another, with OPA's `URIStrings`. Go's big
/// integers, which are `SerialNumber` and a key's `N`, `X` and `Y`, are strings of decimal digits.
pub fn certificates(bytes: &[u8], budget: &mut Budget) -> Result<Vec<Json>> {
    pay_for(bytes, budget)?;
    let mut der = Vec::new();
    if bytes.starts_with(b"-----BEGIN") {
        for block in Pem::iter_from_buffer(bytes) {
            let block = block.ok().filter(|it| it.label == "CERTIFICATE");
            der.extend(block.ok_or_else(|| malformed("PEM block"))?.contents);
        }
    } else {
        der.extend(bytes);
    }
    let (mut found, mut rest) = (Vec::new(), der.as_slice());
    while !rest.is_empty() {
        let (after, _) = X509Certificate::from_der(rest).map_err(|_| malformed("certificate"))?;
        found.push(certificate(&rest[..rest.len() - after.len()])?);
        rest = after;
    }
    Ok(found)
}

fn pay_for(input: impl AsRef<[u8]>, budget: &mut Budget) -> Result<()> {
    let bytes = input.as_ref().len();
    budget.has_room_for(bytes.saturating_mul(MEMORY_PER_BYTE))?;
    // Writing a number in decimal takes quadratic time.
    budget.spend(bytes.saturating_mul(4 + bytes / 1024))
}

fn certificate(der: &[u8]) -> Result<Json> {
    let Ok(([], it)) = X509Certificate::from_der(der) else {
        return Err(malformed("certificate"));
    };
    let time = |time: ASN1Time| Time::from_unix(time.timestamp())?.rfc3339();
    let mut fields = signed_subject(der, it.subject(), it.public_key(), &it.signature_algorithm)?;
    fields["Signature"] = encode(&it.signature_value.data).into();
    fields["RawTBSCertificate"] = encode(it.tbs_certificate.as_ref()).into();
    fields["RawIssuer"] = encode(it.issuer().as_raw()).into();
    fields["Issuer"] = names::distinguished(it.issuer());
    fields["Version"] = it.version().0.saturating_add(1).into();
    fields["SerialNumber"] = it.serial.to_string().into();
    fields["NotBefore"] = time(it.validity().not_before)?.into();
    fields["NotAfter"] = time(it.validity().not_after)?.into();
    extensions::of_certificate(it.extensions(), &mut fields)?;
    Ok(fields)
}

fn request(der: &[u8]) -> Result<Json> {
    let Ok(([], it)) = X509CertificationRequest::from_der(der) else {
        return Err(malformed("certificate request"));
    };
    let info = &it.certification_request_info;
    let mut fields = signed_subject(
        der,
        &info.subject,
        &info.subject_pki,
        &it.signature_algorithm,
    )?;
    fields["Signature"] = encode(&it.signature_value.data).into();
    fields["RawTBSCertificateRequest"] = encode(info.raw).into();
    fields["Version"] = info.version.0.into();
    fields["Attributes"] = Json::Null;
    for attribute in info.attributes() {
        if let ParsedCriAttribute::ExtensionRequest(requested) = attribute.parsed_attribute() {
            let values = requested.extensions.iter().map(|it| {
                // Go takes the second field for the value, which in a critical one is that flag.
                let value = if it.critical {
                    Json::Null
                } else {
                    encode(it.value).into()
                };
                json!({"Type": arcs(&it.oid), "Value": value})
            });
            let attribute =
                json!({"Type": arcs(&attribute.oid), "Value": [Json::from_iter(values)]});
            push(&mut fields["Attributes"], attribute);
            extensions::of_request(&requested.extensions, &mut fields)?;
        }
    }
    Ok(fields)
}

/// The fields that a certificate and a request both have.
fn signed_subject(
    der: &[u8],
    subject: &X509Name<'_>,
    key: &SubjectPublicKeyInfo<'_>,
    algorithm: &AlgorithmIdentifier<'_>,
) -> Result<Json> {
    let (key_algorithm, public_key) = public_key(key)?;
    Ok(json!({
        "Raw": encode(der),
        "RawSubject": encode(subject.as_raw()),
        "RawSubjectPublicKeyInfo": encode(key.raw),
        "Subject": names::distinguished(subject),
        "PublicKey": public_key,
        "PublicKeyAlgorithm": key_algorithm,
        "SignatureAlgorithm": signature_algorithm(algorithm),
        "Extensions": null,
        "ExtraExtensions": null,
        "DNSNames": null,
        "EmailAddresses": null,
        "IPAddresses": null,
        "URIs": null,
        "URIStrings": null,
    }))
}

/// Go's constant for its algorithm, and its fields. Both are blank for one that is not read here.
fn public_key(key: &SubjectPublicKeyInfo<'_>) -> Result<(u8, Json)> {
    let decimal = |bytes| BigUint::from_bytes_be(bytes).to_string();
    let bytes = &*key.subject_public_key.data;
    Ok(match (key.parsed(), bytes) {
        (Ok(PublicKey::RSA(rsa)), _) => {
            let exponent = rsa.try_exponent().map_err(|_| malformed("public key"))?;
            (RSA, json!({"N": decimal(rsa.modulus), "E": exponent}))
        }
        (Ok(PublicKey::EC(_)), [UNCOMPRESSED, point @ ..]) => {
            let (x, y) = point.split_at(point.len() / 2);
            (
                ECDSA,
                json!({"Curve": {}, "X": decimal(x), "Y": decimal(y)}),
            )
        }
        _ if key.algorithm.algorithm == OID_SIG_ED25519 => (ED25519, encode(bytes).into()),
        _ => (0, Json::Null),
    })
}

/// Go's constant for it, which is 0 for one that Go does not know.
fn signature_algorithm(algorithm: &AlgorithmIdentifier<'_>) -> u8 {
    let digest_of_pss = || match SignatureAlgorithm::try_from(algorithm) {
        Ok(SignatureAlgorithm::RSASSA_PSS(it)) => it.hash_algorithm_oid().to_id_string(),
        _ => String::new(),
    };
    match algorithm.algorithm.to_id_string().as_str() {
        "1.2.840.113549.1.1.4" => 2,
        "1.2.840.113549.1.1.5" => 3,
        "1.2.840.113549.1.1.11" => 4,
        "1.2.840.113549.1.1.12" => 5,
        "1.2.840.113549.1.1.13" => 6,
        "1.2.840.10040.4.3" => 7,
        "2.16.840.1.101.3.4.3.2" => 8,
        "1.2.840.10045.4.1" => 9,
        "1.2.840.10045.4.3.2" => 10,
        "1.2.840.10045.4.3.3" => 11,
        "1.2.840.10045.4.3.4" => 12,
        "1.3.101.112" => 16,
        _ => match digest_of_pss().as_str() {
            "2.16.840.1.101.3.4.2.1" => 13,
            "2.16.840.1.101.3.4.2.2" => 14,
            "2.16.840.1.101.3.4.2.3" => 15,
            _ => 0,
        },
    }
}
