//! A rule's `verifyImages`, parsed. It is a validating rule, and with `mutateDigest` a mutating one too.

pub mod attestors;
mod extractors;

use admission_go::image::usual_spelling;
use admission_go::wildcard;
use admission_policy::images::Credentials;
use admission_value::{Budget, Result};
use serde::{Deserialize, Serialize};

use self::attestors::AttestorSet;
pub use self::extractors::{Extractor, Image};
use crate::conditions::Conditions;
use crate::errors::any;
use crate::template::Text;
use crate::variables::Variables;

#[derive(Deserialize, Serialize)]
pub struct VerifyImages {
    /// The rule's `imageExtractors`. For their kinds, they replace the containers.
    pub extractors: Vec<Extractor>,
    pub verifications: Vec<Verification>,
}

/// One entry of `verifyImages`. In the mutating rule it has no attestors and no attestations.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Verification {
    pub image_references: Vec<Text>,
    pub skip_image_references: Vec<Text>,
    pub credentials: Credentials,
    /// Every set must be satisfied.
    pub attestors: Vec<AttestorSet>,
    pub attestations: Vec<Attestation>,
    /// Its `validate`, which reads the attestations by their names.
    pub deny: Option<(Conditions, Text)>,
    pub mutate_digest: bool,
    pub verify_digest: bool,
    pub required: bool,
    pub use_cache: bool,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Attestation {
    /// It may be empty.
    pub name: String,
    pub predicate_type: Text,
    pub attestors: Vec<AttestorSet>,
    /// They must all hold for every statement, whose predicate's members are their variables.
    pub conditions: Vec<Conditions>,
}

impl Verification {
    /// Whether it checks any signature.
    pub fn has_attestors(&self) -> bool {
        !self.attestors.is_empty() || !self.attestations.is_empty()
    }

    /// Whether the reason why it fails may hold a variable's value.
    pub fn has_variables(&self) -> bool {
        !self.attestations.is_empty() || self.attestors.iter().any(AttestorSet::has_variables)
    }

    /// Pinning must not take an image out of the rule, so it is also matched by its tag. That never
    /// gets it skipped, since a tag beside a digest says nothing about the content.
    pub fn is_for<'a>(
        &'a self,
        image: &Image,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<bool> {
        let mut matches = |patterns: &'a [Text], name: &str| {
            any(patterns, |it| {
                wildcard::matches(&it.fill_string(variables, budget)?, name, budget)
            })
        };
        let (name, with_tag) = (image.parts.to_string(), image.name());
        let spellings = [
            &name,
            &with_tag,
            &usual_spelling(&name),
            &usual_spelling(&with_tag),
        ];
        Ok(any(spellings, |it| matches(&self.image_references, it))?
            && !matches(&self.skip_image_references, &name)?)
    }
}
