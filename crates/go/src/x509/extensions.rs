//! The fields that Go fills from a certificate's extensions.

use admission_value::Result;
use serde_json::{Value as Json, json};
use x509_parser::der_parser::oid::Oid;
use x509_parser::prelude::{
    DistributionPointName, FromDer, GeneralName, ParsedExtension, X509Extension,
};

use super::fields::{arcs, malformed, push};
use super::names;
use crate::base64::encode;

/// In the order of Go's constants.
const EXTENDED_KEY_USAGES: [&str; 14] = [
    "2.5.29.37.0",
    "1.3.6.1.5.5.7.3.1",
    "1.3.6.1.5.5.7.3.2",
    "1.3.6.1.5.5.7.3.3",
    "1.3.6.1.5.5.7.3.4",
    "1.3.6.1.5.5.7.3.5",
    "1.3.6.1.5.5.7.3.6",
    "1.3.6.1.5.5.7.3.7",
    "1.3.6.1.5.5.7.3.8",
    "1.3.6.1.5.5.7.3.9",
    "1.3.6.1.4.1.311.10.3.3",
    "2.16.840.1.113730.4.1",
    "1.3.6.1.4.1.311.2.1.22",
    "1.3.6.1.4.1.311.61.1.1",
];

/// The fields by the value that they have in a certificate with no extensions.
const NULL_FIELDS: &str = "AuthorityKeyId CRLDistributionPoints ExcludedDNSDomains \
    ExcludedEmailAddresses ExcludedIPRanges ExcludedURIDomains ExtKeyUsage IssuingCertificateURL \
    OCSPServer PermittedDNSDomains PermittedEmailAddresses PermittedIPRanges PermittedURIDomains \
    Policies PolicyIdentifiers PolicyMappings SubjectKeyId UnhandledCriticalExtensions \
    UnknownExtKeyUsage";
const FALSE_FIELDS: &str = "BasicConstraintsValid IsCA PermittedDNSDomainsCritical";
/// Each has a field `…Zero` too, which says that the certificate itself gives 0.
const LIMITS: &str = "InhibitAnyPolicy InhibitPolicyMapping MaxPathLen RequireExplicitPolicy";

pub fn of_request(extensions: &[X509Extension<'_>], fields: &mut Json) -> Result<()> {
    for it in extensions {
        let listed =
            json!({"Id": arcs(&it.oid), "Critical": it.critical, "Value": encode(it.value)});
        push(&mut fields["Extensions"], listed);
        match it.parsed_extension() {
            ParsedExtension::SubjectAlternativeName(alternatives) => {
                for name in &alternatives.general_names {
                    names::add_alternative(name, fields)?;
                }
            }
            ParsedExtension::ParseError { .. } => return Err(malformed("extension")),
            _ => {}
        }
    }
    Ok(())
}

pub fn of_certificate(extensions: &[X509Extension<'_>], fields: &mut Json) -> Result<()> {
    NULL_FIELDS
        .split(' ')
        .for_each(|it| fields[it] = Json::Null);
    FALSE_FIELDS
        .split(' ')
        .for_each(|it| fields[it] = false.into());
    LIMITS.split(' ').for_each(|it| set_limit(it, None, fields));
    fields["KeyUsage"] = 0.into();
    of_request(extensions, fields)?;
    extensions.iter().try_for_each(|it| add(it, fields))
}

fn add(extension: &X509Extension<'_>, fields: &mut Json) -> Result<()> {
    match extension.parsed_extension() {
        ParsedExtension::SubjectAlternativeName(_) => {}
        ParsedExtension::KeyUsage(it) => fields["KeyUsage"] = it.flags.into(),
        ParsedExtension::SubjectKeyIdentifier(it) => fields["SubjectKeyId"] = encode(it.0).into(),
        ParsedExtension::AuthorityKeyIdentifier(it) => {
            fields["AuthorityKeyId"] = it.key_identifier.as_ref().map(|it| encode(it.0)).into();
        }
        ParsedExtension::BasicConstraints(it) => {
            fields["BasicConstraintsValid"] = true.into();
            fields["IsCA"] = it.ca.into();
            fields["MaxPathLen"] = it.path_len_constraint.map_or(-1, i64::from).into();
            fields["MaxPathLenZero"] = (it.path_len_constraint == Some(0)).into();
        }
        ParsedExtension::ExtendedKeyUsage(_) => {
            // The parsed form has lost their order.
            let usages = Vec::<Oid<'_>>::from_der(extension.value);
            for usage in usages.map_err(|_| malformed("extended key usage"))?.1 {
                let identifier = usage.to_id_string();
                match EXTENDED_KEY_USAGES.iter().position(|it| *it == identifier) {
                    Some(constant) => push(&mut fields["ExtKeyUsage"], constant),
                    None => push(&mut fields["UnknownExtKeyUsage"], arcs(&usage)),
                }
            }
        }
        ParsedExtension::CertificatePolicies(policies) => {
            for it in policies {
                push(&mut fields["Policies"], it.policy_id.to_id_string());
                push(&mut fields["PolicyIdentifiers"], arcs(&it.policy_id));
            }
        }
        ParsedExtension::PolicyMappings(it) => {
            for it in &it.mappings {
                let mapping = json!({
                    "IssuerDomainPolicy": it.issuer_domain_policy.to_id_string(),
                    "SubjectDomainPolicy": it.subject_domain_policy.to_id_string(),
                });
                push(&mut fields["PolicyMappings"], mapping);
            }
        }
        ParsedExtension::PolicyConstraints(it) => {
            set_limit("RequireExplicitPolicy", it.require_explicit_policy, fields);
            set_limit("InhibitPolicyMapping", it.inhibit_policy_mapping, fields);
        }
        ParsedExtension::InhibitAnyPolicy(it) => {
            set_limit("InhibitAnyPolicy", Some(it.skip_certs), fields)
        }
        ParsedExtension::NameConstraints(it) => {
            fields["PermittedDNSDomainsCritical"] = extension.critical.into();
            for (side, subtrees) in [
                ("Permitted", &it.permitted_subtrees),
                ("Excluded", &it.excluded_subtrees),
            ] {
                for subtree in subtrees.iter().flatten() {
                    names::add_constraint(side, &subtree.base, fields)?;
                }
            }
        }
        ParsedExtension::CRLDistributionPoints(it) => {
            for point in &it.points {
                if let Some(DistributionPointName::FullName(names)) = &point.distribution_point {
                    names
                        .iter()
                        .for_each(|it| add_url("CRLDistributionPoints", it, fields));
                }
            }
        }
        ParsedExtension::AuthorityInfoAccess(it) => {
            for it in &it.accessdescs {
                match it.access_method.to_id_string().as_str() {
                    "1.3.6.1.5.5.7.48.1" => add_url("OCSPServer", &it.access_location, fields),
                    "1.3.6.1.5.5.7.48.2" => {
                        add_url("IssuingCertificateURL", &it.access_location, fields)
                    }
                    _ => {}
                }
            }
        }
        _ if extension.critical => push(
            &mut fields["UnhandledCriticalExtensions"],
            arcs(&extension.oid),
        ),
        _ => {}
    }
    Ok(())
}

fn set_limit(field: &str, limit: Option<u32>, fields: &mut Json) {
    fields[field] = limit.unwrap_or_default().into();
    fields[format!("{field}Zero")] = (limit == Some(0)).into();
}

fn add_url(field: &str, name: &GeneralName<'_>, fields: &mut Json) {
    if let GeneralName::URI(url) = name {
        push(&mut fields[field], *url);
    }
}
