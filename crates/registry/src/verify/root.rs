//! The authorities and logs that an attestor trusts.

use admission_image::{Attestor, Signer, public_keys_in};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use sigstore_verify::Verifier;
use sigstore_verify::crypto::sha256;
use sigstore_verify::trust_root::{SIGSTORE_PRODUCTION_TRUSTED_ROOT, TrustedRoot};

use super::signed::certificate_chain;
use super::{Result, provider};

/// Says why a text is not a Sigstore trusted root, such as `cosign trusted-root create` prints.
pub fn check_trusted_root(json: &str) -> Result<()> {
    provider::install();
    let root = TrustedRoot::from_json(json).map_err(|it| it.to_string())?;
    Verifier::new(&root).map(drop).map_err(|it| it.to_string())
}

/// The settings' trusted root, or else Sigstore's, with the parts that the attestor replaces.
pub(super) fn for_attestor(
    json: Option<&str>,
    attestor: &Attestor,
) -> Result<(TrustedRoot, Verifier)> {
    let invalid = |error: &dyn std::error::Error| format!("the trusted root is invalid: {error}");
    let json = json.unwrap_or(SIGSTORE_PRODUCTION_TRUSTED_ROOT);
    let mut root = TrustedRoot::from_json(json).map_err(|it| invalid(&it))?;

    let own = &attestor.transparency;
    if let Signer::Keyless { roots, .. } = &attestor.signer {
        replace(&mut root.certificate_authorities, roots, authorities)?;
    }
    replace(&mut root.timestamp_authorities, &own.tsa_chain, authorities)?;
    replace(&mut root.tlogs, &own.rekor_key, logs)?;
    replace(&mut root.ctlogs, &own.ct_log_key, logs)?;
    let verifier = Verifier::new(&root).map_err(|it| invalid(&it))?;
    Ok((root, verifier))
}

/// The library's types for these parts can be made only from JSON.
fn replace<T: serde::de::DeserializeOwned>(
    part: &mut Vec<T>,
    pem: &str,
    to_json: fn(&str) -> Result<Value>,
) -> Result<()> {
    if !pem.is_empty() {
        *part = serde_json::from_value(to_json(pem)?).map_err(|it| it.to_string())?;
    }
    Ok(())
}

fn authorities(chain: &str) -> Result<Value> {
    Ok(json!([{"uri": "", "certChain": certificate_chain(chain)?}]))
}

fn logs(keys: &str) -> Result<Value> {
    let log = |key: Vec<u8>| {
        json!({
            "baseUrl": "",
            "hashAlgorithm": "SHA2_256",
            "logId": {"keyId": sha256(&key).to_base64()},
            "publicKey": {"rawBytes": STANDARD.encode(key), "keyDetails": ""},
        })
    };
    Ok(public_keys_in(keys)?.into_iter().map(log).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sigstores_own_root_can_be_used_with_ring() {
        assert_eq!(check_trusted_root(SIGSTORE_PRODUCTION_TRUSTED_ROOT), Ok(()));
    }

    #[test]
    fn rejects_json_that_is_no_trusted_root() {
        assert!(check_trusted_root("{}").unwrap_err().contains("mediaType"));
    }
}
