//! Certificates and their requests, as `encoding/json` writes the structs of `crypto/x509`.

mod extensions;
mod fields;
mod names;

use admission_value::{Budget, Error, Result, Value};
use serde_json::{Value as Json, json};
use x509_parser::num_bigint::BigUint;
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

/// The first PEM block of `text`, as Kyverno decodes it: its key must be an RSA key, and
/// `PublicKey.N` is a string of decimal digits.
pub fn decode<'a>(numbers: Numbers, text: &str, budget: &mut Budget) -> Result<Value<'a>> {
    budget.has_room_for(text.len().saturating_mul(MEMORY_PER_BYTE))?;
    // Writing a number in decimal takes quadratic time.
    budget.spend(text.len().saturating_mul(4 + text.len() / 1024))?;
    let block = Pem::iter_from_buffer(text.as_bytes())
        .next()
        .and_then(Result::ok);
    let block = block.ok_or_else(|| Error::failed("failed to decode PEM block"))?;
    let fields = match block.label.as_str() {
        "CERTIFICATE" => certificate(&block.contents)?,
        "CERTIFICATE REQUEST" => request(&block.contents)?,
        _ => {
            let problem = "PEM block neither contains a CERTIFICATE or CERTIFICATE REQUEST";
            return Err(Error::failed(problem));
        }
    };
    unmarshal_with(numbers, &fields.to_string(), budget)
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
    fields["SerialNumber"] = it.serial.to_string().parse::<f64>().ok().into();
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
    let Ok(PublicKey::RSA(rsa)) = key.parsed() else {
        return Err(Error::failed("certificate should use rsa algorithm"));
    };
    Ok(json!({
        "Raw": encode(der),
        "RawSubject": encode(subject.as_raw()),
        "RawSubjectPublicKeyInfo": encode(key.raw),
        "Subject": names::distinguished(subject),
        "PublicKey": {
            "N": BigUint::from_bytes_be(rsa.modulus).to_string(),
            "E": rsa.try_exponent().map_err(|_| malformed("public key"))?,
        },
        "PublicKeyAlgorithm": 1,
        "SignatureAlgorithm": signature_algorithm(algorithm),
        "Extensions": null,
        "ExtraExtensions": null,
        "DNSNames": null,
        "EmailAddresses": null,
        "IPAddresses": null,
        "URIs": null,
    }))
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
