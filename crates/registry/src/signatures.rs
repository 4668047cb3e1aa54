//! Finds an image's signatures and attestations, in both of cosign's layouts: the layers of its
//! `.sig` and `.att` tags, and the Sigstore bundles among its referrers.

use admission_image::{Attestor, ImageError};
use futures_util::future::{join_all, try_join, try_join_all};
use http::{Method, StatusCode};
use serde_json::value::RawValue;

use crate::limits::has_few_values;
use crate::manifest::{self, Descriptor, MOST_MANIFEST_BYTES, Manifest};
use crate::repository::Repository;
use crate::verify::{Format, Signed, Statement, Verifier};
use crate::{Result, unreadable};

/// cosign's own limit.
const MOST_SIGNATURES: usize = 100;
const MOST_PAGES: usize = 10;
const LONGEST_PREDICATE_TYPE: usize = 1024;
const MOST_REASONS: usize = 3;
const MOST_REASON_CHARACTERS: usize = 300;

const COSIGN_SIGNATURE: &str = "https://sigstore.dev/cosign/sign/v1";
/// On the layers of an `.att` tag. Nothing signs it, so it only saves fetching the others.
const PREDICATE_TYPE: &str = "predicateType";
const BUNDLE_PREDICATE_TYPE: &str = "dev.sigstore.bundle.predicateType";

/// A search for what one attestor has signed about one image.
pub(crate) struct Search<'a> {
    pub repository: &'a Repository<'a>,
    pub digest: &'a str,
    pub attestor: &'a Attestor,
}

impl Search<'_> {
    /// As for `cosign verify`, any bundle about the image is a signature of it. Those that say that
    /// they are attestations may be large, so they are read only if nothing else verifies.
    pub async fn signature(&self) -> Result<()> {
        let (verifier, mut layers) = self.verifier_and_layers("sig").await?;
        layers.retain(|it| Format::of(it) != Format::Envelope);
        if layers.is_empty() {
            return Err(ImageError::NotVerified("no signatures found".into()));
        }
        let (signatures, attestations): (Vec<_>, Vec<_>) = layers
            .iter()
            .partition(|it| may_have_predicate_type(it, COSIGN_SIGNATURE));
        let mut errors = Vec::new();
        for layers in [signatures, attestations] {
            let blobs = layers
                .iter()
                .map(|it| manifest::blob(self.repository, &it.digest));
            for (layer, blob) in layers.iter().zip(join_all(Vec::from_iter(blobs)).await) {
                match blob.and_then(|blob| self.verify(&verifier, layer, &blob)) {
                    Ok(_) => return Ok(()),
                    Err(error) => errors.push(error),
                }
                tokio::task::yield_now().await;
            }
        }
        Err(summary("no matching signatures", errors))
    }

    /// A policy's conditions must hold for all of them, so one that cannot be fetched is an error.
    pub async fn attestations(&self, predicate_type: &str) -> Result<Vec<Box<RawValue>>> {
        let (verifier, mut layers) = self.verifier_and_layers("att").await?;
        layers.retain(|it| {
            Format::of(it) != Format::Payload && may_have_predicate_type(it, predicate_type)
        });
        let blobs = layers
            .iter()
            .map(|it| manifest::blob(self.repository, &it.digest));
        let (mut statements, mut errors) = (Vec::<Box<RawValue>>::new(), Vec::new());
        for (layer, blob) in layers
            .iter()
            .zip(try_join_all(Vec::from_iter(blobs)).await?)
        {
            match self.verify(&verifier, layer, &blob) {
                Ok(Some(it)) if it.predicate_type == predicate_type => {
                    // Whoever can push can list one large attestation a hundred times.
                    if statements
                        .iter()
                        .all(|earlier| earlier.get() != it.json.get())
                    {
                        statements.push(it.json);
                    }
                }
                Ok(_) => {}
                Err(error) => errors.push(error),
            }
            tokio::task::yield_now().await;
        }
        match (statements.is_empty(), errors.is_empty()) {
            (false, _) => Ok(statements),
            (true, false) => Err(summary("no matching attestations", errors)),
            (true, true) => Err(ImageError::NotVerified(format!(
                "no matching attestations: none has the predicate type {predicate_type}"
            ))),
        }
    }

    fn verify(
        &self,
        verifier: &Verifier<'_>,
        layer: &Descriptor,
        blob: &[u8],
    ) -> Result<Option<Statement>> {
        let with_log = !self.attestor.transparency.ignore_tlog;
        Signed::read(layer, blob, with_log)
            .and_then(|signed| verifier.verify(signed, self.digest))
            .map_err(ImageError::NotVerified)
    }

    async fn verifier_and_layers(&self, suffix: &str) -> Result<(Verifier<'_>, Vec<Descriptor>)> {
        let prefix = &self.attestor.tag_prefix;
        let tag = format!("{prefix}{}.{suffix}", self.digest.replace(':', "-"));
        let found = try_join(
            manifest::tagged(self.repository, &tag),
            self.referrer_layers(),
        );
        let verifier = Verifier::new(self.repository, self.attestor);
        let (verifier, (tagged, mut layers)) = try_join(verifier, found).await?;
        layers.extend(tagged.layers.unwrap_or_default());
        check_count(layers.len())?;
        Ok((verifier, layers))
    }

    async fn referrer_layers(&self) -> Result<Vec<Descriptor>> {
        let referrers = self.referrers().await?;
        let manifests = referrers.iter().map(|digest| {
            manifest::find_by_digest(self.repository, "manifests", digest, MOST_MANIFEST_BYTES)
        });
        let mut layers = Vec::new();
        // The fallback tag still lists a referrer that has been deleted.
        for text in try_join_all(Vec::from_iter(manifests))
            .await?
            .into_iter()
            .flatten()
        {
            let referrer = Manifest::parse(&text)?;
            let hint = referrer
                .annotations
                .and_then(|mut it| it.remove(BUNDLE_PREDICATE_TYPE))
                .filter(|it| it.len() <= LONGEST_PREDICATE_TYPE);
            for mut layer in referrer.layers.into_iter().flatten() {
                let annotations = layer.annotations.get_or_insert_default();
                annotations.extend(hint.clone().map(|it| (PREDICATE_TYPE.to_owned(), it)));
                layers.extend(Some(layer).filter(|it| Format::of(it) != Format::Other));
            }
            check_count(layers.len())?;
        }
        Ok(layers)
    }

    /// The digests of those that may be signatures, by the referrers API or else its fallback tag.
    async fn referrers(&self) -> Result<Vec<String>> {
        let first_page = format!("referrers/{}", self.digest);
        let mut resource = first_page.clone();
        let mut referrers = Vec::new();
        for _ in 0..MOST_PAGES {
            let reply = (self
                .repository
                .request(Method::GET, &resource, MOST_MANIFEST_BYTES))
            .await?;
            if reply.status == StatusCode::OK && !has_few_values(&reply.body) {
                break;
            }
            let index = Manifest::parse(&reply.body).ok();
            match index
                .and_then(|it| it.manifests)
                .filter(|_| reply.status == StatusCode::OK)
            {
                Some(page) => add_possible_signatures(&mut referrers, page)?,
                // Registries without the API answer in many ways.
                None if resource == first_page => {
                    let tag = self.digest.replace(':', "-");
                    let index = manifest::tagged(self.repository, &tag).await?;
                    add_possible_signatures(&mut referrers, index.manifests.unwrap_or_default())?;
                    return Ok(referrers);
                }
                None => {
                    return Err(unreadable(
                        "a page of the image's referrers could not be read",
                    ));
                }
            }
            let Some(query) = reply.header("link").and_then(next_page_query) else {
                return Ok(referrers);
            };
            resource = format!("{first_page}?{query}");
        }
        Err(unreadable("the image has too many referrers"))
    }
}

fn add_possible_signatures(digests: &mut Vec<String>, referrers: Vec<Descriptor>) -> Result<()> {
    // Some registries, and the fallback tag, give the type of the artifact's empty config.
    let types = [
        "application/vnd.dev.sigstore.bundle",
        "application/vnd.dev.cosign.artifact.sig",
        "application/vnd.oci.empty",
    ];
    for referrer in referrers {
        let artifact = referrer.artifact_type.unwrap_or_default();
        let may_be_signature =
            artifact.is_empty() || types.iter().any(|it| artifact.starts_with(it));
        if may_be_signature && !digests.contains(&referrer.digest) {
            digests.push(referrer.digest);
            check_count(digests.len())?;
        }
    }
    Ok(())
}

/// Only the query of a `Link` is used, so that the next request goes to the same repository.
fn next_page_query(link: &str) -> Option<&str> {
    let next = link
        .split('<')
        .find(|it| it.replace('"', "").contains("rel=next"))?;
    Some(next.split_once('>')?.0.split_once('?')?.1)
}

fn may_have_predicate_type(layer: &Descriptor, predicate_type: &str) -> bool {
    (layer.annotation(PREDICATE_TYPE)).is_none_or(|it| it == predicate_type)
}

fn check_count(signatures: usize) -> Result<()> {
    if signatures > MOST_SIGNATURES {
        return Err(unreadable(format!(
            "the image has over {MOST_SIGNATURES} signatures"
        )));
    }
    Ok(())
}

/// Why nothing verified. If a signature could not be fetched, that is the reason.
fn summary(heading: &str, errors: Vec<ImageError>) -> ImageError {
    let mut reasons = Vec::new();
    let mut unread = None;
    for error in errors {
        match error {
            ImageError::Unavailable(_) => return error,
            ImageError::Unreadable(_) => unread = Some(error),
            ImageError::NotVerified(reason) => {
                let reason = String::from_iter(reason.chars().take(MOST_REASON_CHARACTERS));
                if reasons.len() < MOST_REASONS && !reasons.contains(&reason) {
                    reasons.push(reason);
                }
            }
        }
    }
    unread.unwrap_or_else(|| ImageError::NotVerified(format!("{heading}: {}", reasons.join("; "))))
}
