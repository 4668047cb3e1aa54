//! Who must have signed. Any field of an attestor may have variables, so one is read when they have
//! been filled in, and also when it is loaded, as far as that can be done.

use std::collections::BTreeMap;

use admission_image::{Attestor, Hash, Identity, Key, Pattern, Signer, Transparency};
use admission_policy::images::SecretName;
use serde::{Deserialize, Serialize};

use crate::template::Template;

/// It is satisfied when `count` of its entries are, or with no count, all of them.
#[derive(Deserialize, Serialize)]
pub struct AttestorSet {
    pub count: Option<usize>,
    pub entries: Vec<Entry>,
}

#[derive(Deserialize, Serialize)]
pub enum Entry {
    Nested(AttestorSet),
    /// It gives a [`Written`].
    Attestor {
        template: Template,
        /// Whether it spells out the Secret that has its key.
        names_its_secret: bool,
    },
}

/// An entry of `attestors`, as its author writes it. With no keys, certificates or keyless, it is
/// any keyless signer.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Written {
    keys: Option<Keys>,
    certificates: Option<Certificates>,
    keyless: Option<Keyless>,
    annotations: BTreeMap<String, String>,
    repository: String,
    signature_algorithm: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Keys {
    public_keys: String,
    kms: String,
    secret: Option<SecretReference>,
    signature_algorithm: String,
    rekor: Rekor,
    ctlog: CtLog,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SecretReference {
    name: String,
    namespace: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Certificates {
    cert: String,
    cert_chain: String,
    rekor: Rekor,
    ctlog: CtLog,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Keyless {
    issuer: String,
    issuer_reg_exp: String,
    subject: String,
    subject_reg_exp: String,
    roots: String,
    additional_extensions: BTreeMap<String, String>,
    rekor: Rekor,
    ctlog: CtLog,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Rekor {
    /// No log is called. An entry's key says which log it is from.
    #[serde(rename = "url")]
    _url: String,
    pubkey: String,
    ignore_tlog: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct CtLog {
    #[serde(rename = "ignoreSCT")]
    ignore_sct: bool,
    pubkey: String,
    tsa_cert_chain: String,
}

impl AttestorSet {
    pub fn has_variables(&self) -> bool {
        self.entries.iter().any(|entry| match entry {
            Entry::Nested(set) => set.has_variables(),
            Entry::Attestor { template, .. } => !matches!(template, Template::Constant(_)),
        })
    }
}

impl Written {
    /// The key under which it names its signer, as messages have it.
    pub fn field(&self) -> &'static str {
        match (&self.keys, &self.certificates, &self.keyless) {
            (Some(_), ..) => ".keys",
            (_, Some(_), _) => ".certificates",
            (.., Some(_)) => ".keyless",
            _ => "",
        }
    }

    /// The Secret that has its key, as `NAMESPACE/NAME`.
    pub fn secret(&self) -> Option<String> {
        let keys = self.keys.as_ref()?;
        match (keys.public_keys.trim(), &keys.secret) {
            ("", Some(it)) => Some(format!("{}/{}", it.namespace, it.name)),
            ("", None) => keys.kms.trim().strip_prefix("k8s://").map(str::to_owned),
            (text, _) => text.strip_prefix("k8s://").map(str::to_owned),
        }
    }

    /// The same, checked against the namespace of its policy.
    pub fn secret_name(&self, policy_namespace: &str) -> Result<Option<SecretName>, String> {
        self.secret()
            .map(|it| SecretName::parse(&it, policy_namespace))
            .transpose()
    }

    /// One for each key that it has, or else one. `key_in_secret` is that of its [secret](Self::secret).
    pub fn attestors(&self, key_in_secret: Option<Key>) -> Result<Vec<Attestor>, String> {
        let any_signer = Keyless::default();
        let (signers, rekor, ct_log) = match (&self.keys, &self.certificates, &self.keyless) {
            (Some(it), None, None) => {
                let algorithms = [&it.signature_algorithm, &self.signature_algorithm];
                let hashes = [Hash::named(algorithms[0])?, Hash::named(algorithms[1])?];
                // The CRD gives both a default, so the one that differs from it was written.
                let hash = hashes
                    .into_iter()
                    .find(|it| *it != Hash::default())
                    .unwrap_or_default();
                let keys = match (key_in_secret, it.public_keys.trim(), it.kms.trim()) {
                    (Some(key), ..) => vec![key],
                    (None, "", "") => {
                        return Err("a public key, kms key or secret is required".into());
                    }
                    (None, "", text) | (None, text, _) => Key::all_in(text)?,
                };
                let signers = keys.into_iter().map(|key| Signer::Key(key, hash));
                (signers.collect(), &it.rekor, &it.ctlog)
            }
            (None, Some(it), None) => {
                let signer = Signer::of_certificates(it.cert.clone(), it.cert_chain.clone())?;
                (vec![signer], &it.rekor, &it.ctlog)
            }
            (None, None, keyless) => {
                let it = keyless.as_ref().unwrap_or(&any_signer);
                (vec![it.signer()], &it.rekor, &it.ctlog)
            }
            _ => return Err("give only one of keys, certificates, keyless and attestor".into()),
        };
        let attestor = |signer| Attestor {
            annotations: self.annotations.clone(),
            repository: self.repository.clone(),
            transparency: Transparency {
                ignore_tlog: rekor.ignore_tlog,
                ignore_sct: ct_log.ignore_sct,
                rekor_key: rekor.pubkey.clone(),
                ct_log_key: ct_log.pubkey.clone(),
                tsa_chain: ct_log.tsa_cert_chain.clone(),
            },
            ..Attestor::new(signer)
        };
        Ok(signers.into_iter().map(attestor).collect())
    }
}

impl Keyless {
    fn signer(&self) -> Signer {
        let patterns = |wildcard: &String, regex: &String| {
            let wildcard = (!wildcard.is_empty()).then(|| Pattern::Wildcard(wildcard.clone()));
            let regex = (!regex.is_empty()).then(|| Pattern::Regex(regex.clone()));
            wildcard.into_iter().chain(regex).collect()
        };
        Signer::Keyless {
            roots: self.roots.clone(),
            identities: vec![Identity {
                subject: patterns(&self.subject, &self.subject_reg_exp),
                issuer: patterns(&self.issuer, &self.issuer_reg_exp),
            }],
            extensions: self.additional_extensions.clone(),
        }
    }
}
