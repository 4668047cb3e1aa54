//! Whether a signature is an attestor's, and is about an image. Nothing here uses the network,
//! apart from fetching a key from KMS.

mod claims;
mod identity;
mod provider;
mod root;
mod signed;

use std::sync::OnceLock;
use std::time::Duration;

use admission_image::{Attestor, Hash, Key, Signer, certificates_in, public_keys_in};
use rustls::pki_types::{CertificateDer, UnixTime};
use sigstore_verify::crypto::{
    CertificateInfo, KeyAlgorithm, SigningScheme, WEBPKI_VERIFICATION_ALGS, parse_certificate_info,
    verify_signature,
};
use sigstore_verify::trust_root::TrustedRoot;
use sigstore_verify::types::bundle::VerificationMaterialContent;
use sigstore_verify::types::{
    Artifact, DerCertificate, DerPublicKey, HashAlgorithm, MediaType, PublicKeyIdentifier,
    Sha256Hash,
};
use sigstore_verify::{
    Policy, PublicKeyVerificationPolicy, VerificationPolicy, VerificationResult,
};

pub(crate) use self::claims::Statement;
pub use self::root::check_trusted_root;
pub(crate) use self::signed::{Format, Signed};
use crate::repository::Repository;
use crate::unreadable;

/// The error is the reason why a signature does not count.
type Result<T> = std::result::Result<T, String>;

const CODE_SIGNING: &[u8] = b"\x2b\x06\x01\x05\x05\x07\x03\x03";

/// Verifies signatures for one attestor.
pub(crate) struct Verifier<'a> {
    attestor: &'a Attestor,
    /// The attestor's own. A keyless one has none.
    key: Option<DerPublicKey>,
    trusted_root_json: Option<&'a str>,
    /// A key that needs no log never reads it.
    trusted_root: OnceLock<Result<(TrustedRoot, sigstore_verify::Verifier)>>,
}

impl<'a> Verifier<'a> {
    pub async fn new(repository: &Repository<'a>, attestor: &'a Attestor) -> crate::Result<Self> {
        provider::install();
        attestor.check().map_err(unreadable)?;
        let key = match &attestor.signer {
            Signer::Key(Key::Pem(pem), _) => public_keys_in(pem).map_err(unreadable)?.pop(),
            Signer::Key(Key::Kms(key), _) => Some(
                repository
                    .aws()
                    .kms_public_key(key, |host| repository.is_listed(host))
                    .await?,
            ),
            Signer::Certificate { certificate, chain } => {
                Some(key_of_certificate(certificate, chain).map_err(unreadable)?)
            }
            Signer::Keyless { .. } => None,
        };
        Ok(Self {
            attestor,
            key: key.map(DerPublicKey::new),
            trusted_root_json: repository.registries.trusted_root.as_deref(),
            trusted_root: OnceLock::new(),
        })
    }

    /// The statement that was signed, unless the signature is a plain one.
    pub fn verify(&self, mut signed: Signed<'_>, digest: &str) -> Result<Option<Statement>> {
        self.select_evidence(&mut signed)?;
        let certificate = signed.bundle.signing_certificate().cloned();
        match &self.key {
            Some(key) => {
                self.check_signature(&mut signed, key)?;
                let signed_at = self.check_evidence_for_key(&mut signed, key, digest)?;
                if let Signer::Certificate {
                    certificate: own, ..
                } = &self.attestor.signer
                    && certificate.is_some()
                {
                    check_validity(&first_certificate(own)?.1, signed_at)?;
                }
            }
            None => {
                let certificate = certificate.ok_or("the signature has no certificate")?;
                let info = parse_certificate_info(&certificate).map_err(|it| it.to_string())?;
                self.check_signature(&mut signed, &info.public_key)?;
                self.check_certificate(&signed, &certificate, digest)?;
                identity::check(&self.attestor.signer, &certificate, &info)?;
            }
        }
        claims::check(&signed, digest, &self.attestor.annotations)
    }

    /// Keeps the log entries and timestamps that the attestor asks for, and fails if it lacks one.
    fn select_evidence(&self, signed: &mut Signed<'_>) -> Result<()> {
        let wanted = &self.attestor.transparency;
        let is_bundle = signed.format == Format::Bundle;
        let bundle = &mut signed.bundle;
        if wanted.ignore_tlog {
            bundle.verification_material.tlog_entries.clear();
            if bundle.media_type == MediaType::Bundle0_1 {
                // The first version must have a log entry, and the second differs in nothing else.
                bundle.media_type = MediaType::Bundle0_2;
            }
        } else if bundle.verification_material.tlog_entries.is_empty() {
            return Err("signature not found in transparency log".into());
        }

        // A certificate is checked at the time of signing, which Rekor v2 does not record.
        let needs_time = is_bundle && self.key.is_none() && !bundle.has_inclusion_promise();
        let timestamps = &mut bundle.verification_material.timestamp_verification_data;
        match (
            wanted.tsa_chain.is_empty(),
            timestamps.rfc3161_timestamps.is_empty(),
        ) {
            (false, true) => return Err("the signature has no signed timestamp".into()),
            (true, false) if !needs_time => timestamps.rfc3161_timestamps.clear(),
            _ => {}
        }
        Ok(())
    }

    /// cosign has signed with SHA-256 whatever the key, and later with each key's own hash.
    fn check_signature(&self, signed: &mut Signed<'_>, key: &DerPublicKey) -> Result<()> {
        let algorithm = KeyAlgorithm::from_spki(key).map_err(|it| it.to_string())?;
        let hash = match self.attestor.signer {
            Signer::Key(_, Hash::Sha384) => HashAlgorithm::Sha2384,
            Signer::Key(_, Hash::Sha512) => HashAlgorithm::Sha2512,
            _ => HashAlgorithm::Sha2256,
        };
        let named = algorithm
            .resolve_signing_scheme(hash)
            .map_err(|it| it.to_string())?;
        let own = match algorithm {
            KeyAlgorithm::Ed25519 => SigningScheme::Ed25519Ph,
            _ => algorithm.default_signing_scheme(),
        };
        let (message, signature) = signed.message_and_signature()?;
        let scheme = (std::iter::once(named).chain((own != named).then_some(own)))
            .find(|scheme| verify_signature(key, &message, signature, *scheme).is_ok())
            .ok_or("invalid signature")?;
        signed.set_hash(scheme.hash_algorithm())
    }

    /// When the signature was made, as far as anything vouches for that.
    fn check_evidence_for_key(
        &self,
        signed: &mut Signed<'_>,
        key: &DerPublicKey,
        digest: &str,
    ) -> Result<UnixTime> {
        if !signed.has_evidence() {
            return Ok(UnixTime::now());
        }
        let material = &mut signed.bundle.verification_material;
        material.content = VerificationMaterialContent::PublicKey(PublicKeyIdentifier::new(""));
        let mut policy = PublicKeyVerificationPolicy::new(key.clone());
        if self.attestor.transparency.ignore_tlog {
            policy = policy.skip_tlog_unsafe();
        }
        let result = self.verify_bundle(signed, &policy, digest)?;
        let time = result.verified_timestamps().first();
        Ok(time.map_or_else(UnixTime::now, |it| unix_time(it.as_second())))
    }

    /// That a trusted authority issued it, and that it was valid when it signed.
    fn check_certificate(
        &self,
        signed: &Signed<'_>,
        certificate: &DerCertificate,
        digest: &str,
    ) -> Result<()> {
        let wanted = &self.attestor.transparency;
        if signed.has_evidence() {
            let mut policy = VerificationPolicy::any_identity();
            if wanted.ignore_tlog {
                policy = policy.skip_tlog_unsafe();
            }
            if wanted.ignore_sct {
                policy = policy.skip_sct();
            }
            return self.verify_bundle(signed, &policy, digest).map(drop);
        }
        if !wanted.ignore_sct {
            return Err(
                "a certificate's SCT is verified only with a log entry or a timestamp".into(),
            );
        }
        let roots = self.trusted_root()?.0.fulcio_certs();
        check_chain(
            certificate,
            &signed.intermediates(),
            &roots,
            UnixTime::now(),
        )
    }

    fn verify_bundle(
        &self,
        signed: &Signed<'_>,
        policy: &impl Policy,
        digest: &str,
    ) -> Result<VerificationResult> {
        let (_, verifier) = self.trusted_root()?;
        let result = match signed.payload {
            Some(payload) => provider::with_message(payload, || {
                verifier.verify(Artifact::from_blob(payload), &signed.bundle, policy)
            }),
            None => {
                let hex = digest.trim_start_matches("sha256:");
                let digest = Sha256Hash::from_hex(hex).map_err(|it| it.to_string())?;
                verifier.verify(Artifact::from_digest(digest), &signed.bundle, policy)
            }
        };
        result.map_err(|it| it.to_string())
    }

    fn trusted_root(&self) -> Result<&(TrustedRoot, sigstore_verify::Verifier)> {
        let build = || root::for_attestor(self.trusted_root_json, self.attestor);
        self.trusted_root
            .get_or_init(build)
            .as_ref()
            .map_err(String::clone)
    }
}

fn first_certificate(pem: &str) -> Result<(DerCertificate, CertificateInfo)> {
    let certificate = DerCertificate::new(certificates_in(pem)?.swap_remove(0));
    let info = parse_certificate_info(&certificate).map_err(|it| it.to_string())?;
    Ok((certificate, info))
}

/// The key of a policy's own certificate. As in cosign, its chain is checked as of its issue.
fn key_of_certificate(certificate: &str, chain: &str) -> Result<Vec<u8>> {
    let (certificate, info) = first_certificate(certificate)?;
    if !chain.is_empty() {
        let chain = Vec::from_iter(certificates_in(chain)?.into_iter().map(DerCertificate::new));
        check_chain(
            &certificate,
            &[],
            &chain,
            unix_time(info.not_before.as_second()),
        )?;
    }
    Ok(info.public_key.into_bytes())
}

fn unix_time(seconds: i64) -> UnixTime {
    UnixTime::since_unix_epoch(Duration::from_secs(seconds.try_into().unwrap_or(0)))
}

fn check_validity(certificate: &CertificateInfo, time: UnixTime) -> Result<()> {
    let [start, end] = [certificate.not_before, certificate.not_after].map(|it| it.as_second());
    if !(unix_time(start)..=unix_time(end)).contains(&time) {
        return Err("the certificate was not valid at the time of signing".into());
    }
    Ok(())
}

fn check_chain(
    certificate: &DerCertificate,
    intermediates: &[DerCertificate],
    roots: &[DerCertificate],
    time: UnixTime,
) -> Result<()> {
    fn der(certificate: &DerCertificate) -> CertificateDer<'_> {
        certificate.as_bytes().into()
    }
    let failed = |error: webpki::Error| format!("certificate chain validation failed: {error}");
    let roots = Vec::from_iter(roots.iter().map(der));
    let anchors = roots.iter().map(webpki::anchor_from_trusted_cert);
    let anchors = anchors
        .collect::<std::result::Result<Vec<_>, _>>()
        .map_err(failed)?;
    let intermediates = Vec::from_iter(intermediates.iter().map(der));
    let certificate = der(certificate);
    (webpki::EndEntityCert::try_from(&certificate).map_err(failed)?)
        .verify_for_usage(
            WEBPKI_VERIFICATION_ALGS,
            &anchors,
            &intermediates,
            time,
            webpki::KeyUsage::required_if_present(CODE_SIGNING),
            None,
            None,
        )
        .map(drop)
        .map_err(failed)
}
