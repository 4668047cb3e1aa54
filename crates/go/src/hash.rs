//! Digests of text, in hexadecimal.

use admission_value::{Budget, Result};
use sha2::Digest;

const BYTES_PER_STEP: usize = 8;

/// The MD5 digest of `text`.
pub fn md5(text: &str, budget: &mut Budget) -> Result<String> {
    digest::<md5::Md5>(text, budget)
}

/// The SHA-1 digest of `text`.
pub fn sha1(text: &str, budget: &mut Budget) -> Result<String> {
    digest::<sha1::Sha1>(text, budget)
}

/// The SHA-256 digest of `text`.
pub fn sha256(text: &str, budget: &mut Budget) -> Result<String> {
    digest::<sha2::Sha256>(text, budget)
}

fn digest<D: Digest>(text: &str, budget: &mut Budget) -> Result<String> {
    budget.spend(text.len() / BYTES_PER_STEP)?;
    Ok(hex::encode(D::digest(text)))
}
