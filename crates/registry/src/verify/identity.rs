//! Whether a certificate was issued to whom a keyless attestor names.

use admission_go::regex::Regex;
use admission_image::{Identity, Pattern, Signer};
use sigstore_verify::crypto::CertificateInfo;
use sigstore_verify::types::DerCertificate;
use wildmatch::WildMatch;
use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;

use super::Result;

pub(super) fn check(signer: &Signer, der: &DerCertificate, info: &CertificateInfo) -> Result<()> {
    let Signer::Keyless {
        identities,
        extensions,
        ..
    } = signer
    else {
        return Ok(());
    };
    let subjects = alternative_names(der).ok_or("the certificate's names could not be read")?;
    let issuer = info.issuer.as_deref().unwrap_or_default();
    let results = identities
        .iter()
        .map(|it| check_identity(it, &subjects, issuer));
    results.reduce(|first, next| first.or(next)).transpose()?;

    for (name, wanted) in extensions {
        let found = extension(info, name)?.unwrap_or_default();
        if !wanted.is_empty() && !WildMatch::new(wanted).matches(found) {
            return Err(format!(
                "extension mismatch: expected {wanted} for key {name}, received {found}"
            ));
        }
    }
    Ok(())
}

fn check_identity(identity: &Identity, subjects: &[String], issuer: &str) -> Result<()> {
    let mut is_subject = false;
    for pattern in &identity.subject {
        for subject in subjects {
            is_subject |= matches(pattern, subject)?;
        }
    }
    if let Some(pattern) = identity.subject.first().filter(|_| !is_subject) {
        return Err(mismatch("subject", pattern, &subjects.join(", ")));
    }
    for pattern in &identity.issuer {
        if !matches(pattern, issuer)? {
            return Err(mismatch("issuer", pattern, issuer));
        }
    }
    Ok(())
}

fn matches(pattern: &Pattern, text: &str) -> Result<bool> {
    Ok(match pattern {
        Pattern::Exact(exact) => exact == text,
        Pattern::Wildcard(wildcard) => WildMatch::new(wildcard).matches(text),
        Pattern::Regex(regex) => Regex::new(regex)
            .map_err(|it| it.to_string())?
            .is_match(text),
    })
}

fn mismatch(what: &str, pattern: &Pattern, found: &str) -> String {
    let (Pattern::Exact(wanted) | Pattern::Wildcard(wanted) | Pattern::Regex(wanted)) = pattern;
    format!("{what} mismatch: expected {wanted}, received {found}")
}

fn alternative_names(der: &DerCertificate) -> Option<Vec<String>> {
    let certificate = Certificate::from_der(der.as_bytes()).ok()?;
    let names = certificate.tbs_certificate.get::<SubjectAltName>().ok()?;
    let text = |name| match name {
        GeneralName::Rfc822Name(it)
        | GeneralName::UniformResourceIdentifier(it)
        | GeneralName::DnsName(it) => Some(it.to_string()),
        // Fulcio puts a username here.
        GeneralName::OtherName(it) if it.type_id.to_string() == "1.3.6.1.4.1.57264.1.7" => {
            it.value.decode_as::<String>().ok()
        }
        _ => None,
    };
    Some(
        names
            .into_iter()
            .flat_map(|(_, it)| it.0)
            .filter_map(text)
            .collect(),
    )
}

/// One of the extensions that Kyverno knows, by cosign's name for it or by its OID.
fn extension<'a>(info: &'a CertificateInfo, name: &str) -> Result<Option<&'a str>> {
    let github = &info.ci_claims.deprecated_github;
    let value = match name {
        "oidcIssuer" | "1.3.6.1.4.1.57264.1.1" => &info.issuer,
        "githubWorkflowTrigger" | "1.3.6.1.4.1.57264.1.2" => &github.workflow_trigger,
        "githubWorkflowSha" | "1.3.6.1.4.1.57264.1.3" => &github.workflow_sha,
        "githubWorkflowName" | "1.3.6.1.4.1.57264.1.4" => &github.workflow_name,
        "githubWorkflowRepository" | "1.3.6.1.4.1.57264.1.5" => &github.workflow_repository,
        "githubWorkflowRef" | "1.3.6.1.4.1.57264.1.6" => &github.workflow_ref,
        _ => return Err(format!("invalid certificate extension key: {name}")),
    };
    Ok(value.as_deref())
}
