//! Who must have signed an image, in terms that both of Kyverno's formats translate to.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Who must have signed, and what else must hold of the signature.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct Attestor {
    /// Who.
    pub signer: Signer,
    /// What the signer must have added with `cosign sign --annotations`.
    pub annotations: BTreeMap<String, String>,
    /// Where the signatures are. If it is empty, they are beside the image.
    pub repository: String,
    /// What the `.sig` and `.att` tags begin with.
    pub tag_prefix: String,
    /// The logs that must have recorded the signature.
    pub transparency: Transparency,
}

/// Who must have signed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub enum Signer {
    /// The holder of a key.
    Key(Key, Hash),
    /// The holder of a certificate's key.
    Certificate {
        /// In PEM.
        certificate: String,
        /// The authorities that must have issued it, in PEM. It may be empty.
        chain: String,
    },
    /// The holder of the certificate that comes with the signature.
    Keyless {
        /// The authorities that may issue it, in PEM. If it is empty, those of the trusted root.
        roots: String,
        /// It must have one of these. With none, any will do.
        identities: Vec<Identity>,
        /// Fulcio's extensions by name or OID, each with a wildcard for its value.
        extensions: BTreeMap<String, String>,
    },
}

/// A public key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub enum Key {
    /// A SubjectPublicKeyInfo, in PEM.
    Pem(String),
    /// One in AWS KMS.
    Kms(KmsKey),
}

/// A key in AWS KMS.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct KmsKey {
    /// The host to ask in place of the region's. It is usually empty.
    pub endpoint: String,
    /// A key's id, `alias/NAME`, or the ARN of either.
    pub id: String,
}

/// The hash that is signed. Each kind of key also accepts the one that cosign uses for it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[expect(missing_docs, reason = "the variants are plain")]
pub enum Hash {
    #[default]
    Sha256,
    Sha384,
    Sha512,
}

/// Whom a certificate was issued to.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct Identity {
    /// One of its alternative names must match one of these, if there are any.
    pub subject: Vec<Pattern>,
    /// Its OIDC issuer must match all of these.
    pub issuer: Vec<Pattern>,
}

/// What a text must be.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub enum Pattern {
    /// This very text.
    Exact(String),
    /// With `*` and `?`.
    Wildcard(String),
    /// In Go's syntax. It may match anywhere.
    Regex(String),
}

/// The logs that must have recorded a signature. A key or chain, in PEM, replaces the trusted
/// root's unless it is empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct Transparency {
    /// Whether a signature needs no entry in Rekor.
    pub ignore_tlog: bool,
    /// Whether a certificate needs no signed certificate timestamp.
    pub ignore_sct: bool,
    /// Rekor's public key.
    pub rekor_key: String,
    /// The certificate transparency log's public key.
    pub ct_log_key: String,
    /// A timestamp authority's certificates. With them, a signature needs its timestamp.
    pub tsa_chain: String,
}

impl Attestor {
    /// One that needs an entry in the trusted root's logs, and nothing else.
    pub fn new(signer: Signer) -> Self {
        Self {
            signer,
            annotations: BTreeMap::new(),
            repository: String::new(),
            tag_prefix: String::new(),
            transparency: Transparency::default(),
        }
    }

    /// Reads its keys and certificates, and says why one cannot be used.
    pub fn check(&self) -> Result<(), String> {
        let (keys, certificates) = match &self.signer {
            Signer::Key(Key::Pem(key), _) => (Some(key), [None, None]),
            Signer::Key(Key::Kms(_), _) => (None, [None, None]),
            Signer::Certificate { certificate, chain } => (None, [Some(certificate), Some(chain)]),
            Signer::Keyless { roots, .. } => (None, [Some(roots), None]),
        };
        let logs = &self.transparency;
        let log_keys = [&logs.rekor_key, &logs.ct_log_key].into_iter();
        for key in log_keys.filter(|it| !it.is_empty()).chain(keys) {
            public_keys_in(key)?;
        }
        let chains = certificates.into_iter().flatten().chain([&logs.tsa_chain]);
        for chain in chains.filter(|it| !it.is_empty()) {
            certificates_in(chain)?;
        }
        Ok(())
    }
}

impl Signer {
    /// A warning, if anyone can get a certificate that it accepts.
    pub fn trusts_anyone(&self) -> Option<&'static str> {
        let Self::Keyless {
            roots,
            identities,
            extensions,
        } = self
        else {
            return None;
        };
        let has_subjects =
            !identities.is_empty() && identities.iter().all(|it| !it.subject.is_empty());
        (roots.is_empty() && extensions.is_empty() && !has_subjects)
            .then_some("it names no subject, so anyone who signs through Sigstore passes: add one")
    }

    /// The holder of `certificate`, or if that is empty, of any that `chain` has issued.
    pub fn of_certificates(certificate: String, chain: String) -> Result<Self, String> {
        match (certificate.trim().is_empty(), chain.trim().is_empty()) {
            (true, true) => Err("cert or certChain required".into()),
            (true, false) => Ok(Self::Keyless {
                roots: chain,
                identities: Vec::new(),
                extensions: BTreeMap::new(),
            }),
            (false, _) => Ok(Self::Certificate { certificate, chain }),
        }
    }
}

impl Key {
    /// The keys in a policy's text: any number in PEM, or one `awskms://` reference.
    pub fn all_in(text: &str) -> Result<Vec<Self>, String> {
        let Some((scheme, rest)) = text.trim().split_once("://") else {
            let as_pem = |der| Self::Pem(pem::encode(&pem::Pem::new(PUBLIC_KEY, der)));
            return Ok(public_keys_in(text)?.into_iter().map(as_pem).collect());
        };
        match (scheme, rest.split_once('/')) {
            ("awskms", Some((endpoint, id))) if !id.is_empty() => Ok(vec![Self::Kms(KmsKey {
                endpoint: endpoint.to_owned(),
                id: id.to_owned(),
            })]),
            ("awskms", _) => Err("a key in AWS KMS is written awskms:///ID_OR_ALIAS_OR_ARN".into()),
            _ => Err("of key services, only awskms:// is supported: \
                      put the output of `cosign public-key --key REFERENCE` in the policy"
                .into()),
        }
    }
}

impl Hash {
    /// By its name in a policy, where the empty name is the default.
    pub fn named(name: &str) -> Result<Self, String> {
        match name {
            "" | "sha256" => Ok(Self::Sha256),
            "sha384" => Ok(Self::Sha384),
            "sha512" => Ok(Self::Sha512),
            _ => Err("the signature algorithm must be sha256, sha384 or sha512".into()),
        }
    }
}

const PUBLIC_KEY: &str = "PUBLIC KEY";

/// The object identifiers of P-256, P-384, Ed25519 and RSA, in DER.
const KEY_ALGORITHMS: [&[u8]; 4] = [
    b"\x06\x08\x2a\x86\x48\xce\x3d\x03\x01\x07",
    b"\x06\x05\x2b\x81\x04\x00\x22",
    b"\x06\x03\x2b\x65\x70",
    b"\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x01\x01",
];

/// The DER of each public key in a PEM text. There is at least one.
pub fn public_keys_in(text: &str) -> Result<Vec<Vec<u8>>, String> {
    let keys = blocks_in(text, PUBLIC_KEY)?;
    let is_supported = |der: &Vec<u8>| {
        let header = &der[..der.len().min(24)];
        (KEY_ALGORITHMS.iter()).any(|oid| header.windows(oid.len()).any(|it| it == *oid))
    };
    if !keys.iter().all(is_supported) {
        return Err("a public key must be ECDSA P-256 or P-384, RSA or Ed25519".into());
    }
    Ok(keys)
}

/// The DER of each certificate in a PEM text. There is at least one.
pub fn certificates_in(text: &str) -> Result<Vec<Vec<u8>>, String> {
    blocks_in(text, "CERTIFICATE")
}

/// The error never quotes the text, which may be a private key that was pasted by mistake.
fn blocks_in(text: &str, label: &str) -> Result<Vec<Vec<u8>>, String> {
    let blocks = pem::parse_many(text)
        .map_err(|_| "its PEM is damaged: expected base64 between matching BEGIN and END lines")?;
    if blocks.is_empty() || blocks.iter().any(|it| it.tag() != label) {
        return Err(format!("expected PEM that begins -----BEGIN {label}-----"));
    }
    Ok(blocks.into_iter().map(pem::Pem::into_contents).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    const ED25519: &str = "-----BEGIN PUBLIC KEY-----
MCowBQYDK2VwAyEAGb9ECWmEzf6FQbrBZ9w7lshQhqowtrbLDFw4rXAxZuE=
-----END PUBLIC KEY-----";

    #[test]
    fn a_text_may_hold_several_keys_with_any_indent_and_line_ending() {
        let text = format!("{ED25519}\n{ED25519}").replace('\n', "\r\n   ");
        let keys = Key::all_in(&text).unwrap();
        assert_eq!(
            keys,
            [(); 2].map(|()| Key::all_in(ED25519).unwrap().remove(0))
        );
    }

    #[test]
    fn reads_a_kms_reference() {
        let id = "arn:aws:kms:eu-west-1:111122223333:alias/images";
        let key = KmsKey {
            endpoint: String::new(),
            id: id.to_owned(),
        };
        assert_eq!(
            Key::all_in(&format!("awskms:///{id}")),
            Ok(vec![Key::Kms(key)])
        );
    }

    #[test]
    fn rejects_what_is_no_usable_key() {
        let ed448 = ED25519.replace("K2Vw", "K2Vx");
        for (text, reason) in [
            ("", "expected PEM"),
            (&ED25519.replace("PUBLIC", "PRIVATE"), "expected PEM"),
            (&ED25519.replace("MCow", "..."), "PEM is damaged"),
            (&ed448, "must be ECDSA"),
            ("gcpkms://projects/p/keys/k", "only awskms://"),
            ("awskms://", "is written"),
        ] {
            assert!(Key::all_in(text).unwrap_err().contains(reason), "{text}");
        }
    }
}
