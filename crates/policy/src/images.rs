//! What policies ask of registries, in any language.
//!
//! These are lookups like those in the cluster: what has no answer yet is noted as wanted. A tag is
//! resolved first, once in a review, and every other question is about that digest.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Instant;

use admission::{Mode, Raw};
use admission_go::image::Reference;
use admission_image::{Access, Attestor, ImageError, ImageLookup, Key, PullSecret, Question};
use admission_value::{Error, ErrorKind, Result, Value};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

use crate::context::Trigger;
use crate::finder::Finder;
use crate::lookups::{Lookup, Target, metadata};
use crate::rule::program::Input;

/// The lists of containers in a Pod's `spec`.
pub const CONTAINER_LISTS: [&str; 3] = ["initContainers", "containers", "ephemeralContainers"];

/// Where Kyverno looks for a Secret that a cluster-wide policy names with no namespace.
const KYVERNO_NAMESPACE: &str = "kyverno";

/// How one rule reaches registries, as its policy says.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Credentials {
    /// The hosts that it spells out, which may have a private address.
    pub hosts: BTreeSet<String>,
    /// Its pull Secrets.
    pub secrets: Vec<SecretName>,
    /// Whether a registry that does not speak HTTPS is asked over HTTP.
    pub allow_insecure: bool,
}

impl Credentials {
    /// Whether the policy says nothing.
    pub fn is_empty(&self) -> bool {
        self.hosts.is_empty() && self.secrets.is_empty() && !self.allow_insecure
    }
}

/// A Secret with a pull credential or a public key.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[expect(missing_docs, reason = "the fields are plain")]
pub struct SecretName {
    pub namespace: String,
    pub name: String,
}

impl SecretName {
    /// Reads `NAME` or `NAMESPACE/NAME`. A namespaced policy may name only its own namespace's.
    pub fn parse(text: &str, policy_namespace: &str) -> Result<Self, String> {
        let (namespace, name) = match (text.split_once('/'), policy_namespace) {
            (Some(both), _) => both,
            (None, "") => (KYVERNO_NAMESPACE, text),
            (None, own) => (own, text),
        };
        if !policy_namespace.is_empty() && namespace != policy_namespace {
            return Err(format!(
                "a namespaced policy may read only the Secrets of {policy_namespace}"
            ));
        }
        Ok(Self {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        })
    }
}

/// What an attestor has signed, or why nothing counts.
pub type Verified<T> = Result<T, String>;

/// What a registry says of an image.
pub struct ImageMetadata<'a> {
    /// The image's name, as it was read.
    pub reference: Reference,
    /// The digest of the index, or else of the manifest.
    pub digest: String,
    /// It is null unless the image is for several platforms.
    pub index: Value<'a>,
    /// Of an index, that for linux/amd64.
    pub manifest: Value<'a>,
    /// The configuration that the manifest names.
    pub config: Value<'a>,
}

/// Asks registries for one rule.
///
/// An error of the kind `Failed` means that the image or a key cannot be read. An outage is one of
/// the kind `Unavailable`.
#[derive(Clone, Copy)]
pub struct Registries<'f, 'a> {
    finder: &'f Finder<'a>,
    credentials: &'f Credentials,
    use_cache: bool,
}

impl<'f, 'a> Registries<'f, 'a> {
    /// With `use_cache`, an answer may be an hour old. A caller that is about to deny must ask again
    /// without it, for the image may have been signed since.
    pub fn new(finder: &'f Finder<'a>, credentials: &'f Credentials, use_cache: bool) -> Self {
        Self {
            finder,
            credentials,
            use_cache,
        }
    }

    /// The digest that `image` has, or else the one that its tag names now.
    pub fn digest(&self, image: &str) -> Result<String> {
        let Reference {
            registry,
            repository,
            tag,
            digest,
        } = Reference::parse(image)?;
        if !digest.is_empty() {
            return Ok(digest);
        }
        let tagged = format!("{registry}/{repository}:{tag}");
        let digest = self
            .ask(image, tagged, Question::Digest)?
            .map_err(Error::failed)?;
        Ok(digest.as_str().unwrap_or_default().to_owned())
    }

    /// Its manifest and its configuration.
    pub fn metadata(&self, image: &str) -> Result<ImageMetadata<'a>> {
        let found = self
            .ask_by_digest(image, Question::Metadata)?
            .map_err(Error::failed)?;
        let [index, manifest, config] = ["index", "manifest", "config"]
            .map(|key| found.member(key).cloned().unwrap_or(Value::Null));
        Ok(ImageMetadata {
            reference: Reference::parse(image)?,
            digest: self.digest(image)?,
            index,
            manifest,
            config,
        })
    }

    /// Whether the attestor has signed it.
    pub fn signature(&self, image: &str, attestor: &Arc<Attestor>) -> Result<Verified<()>> {
        let answer = self.ask_by_digest(image, Question::Signature(attestor.clone()))?;
        Ok(answer.map(drop))
    }

    /// The in-toto statements of one type that the attestor has signed about it.
    pub fn attestations(
        &self,
        image: &str,
        attestor: &Arc<Attestor>,
        predicate_type: &str,
    ) -> Result<Verified<Vec<Value<'a>>>> {
        let question = Question::Attestations {
            attestor: attestor.clone(),
            predicate_type: predicate_type.to_owned(),
        };
        Ok(self.ask_by_digest(image, question)?.map(|it| match it {
            Value::List(statements) => statements.to_vec(),
            _ => Vec::new(),
        }))
    }

    /// The keys in a Secret's `cosign.pub`. Unless the policy spells out the Secret's name, they
    /// cannot be read in admission.
    pub fn keys_in(&self, secret: &SecretName, is_literal: bool) -> Result<Vec<Key>> {
        let SecretName { namespace, name } = secret;
        let problem = |it: &str| Error::failed(format!("the Secret {namespace}/{name}: {it}"));
        let text = self.secret_value(secret, is_literal, &["cosign.pub"])?;
        let text =
            text.ok_or_else(|| problem("it does not exist, or has no readable cosign.pub"))?;
        Key::all_in(&text).map_err(|it| problem(&it))
    }

    fn ask_by_digest(&self, image: &str, question: Question) -> Result<Verified<Value<'a>>> {
        let Reference {
            registry,
            repository,
            ..
        } = Reference::parse(image)?;
        let pinned = format!("{registry}/{repository}@{}", self.digest(image)?);
        self.ask(image, pinned, question)
    }

    fn ask(&self, written: &str, image: String, question: Question) -> Result<Verified<Value<'a>>> {
        let lookup = ImageLookup {
            image,
            use_cache: self.use_cache && question != Question::Digest,
            question,
            access: self.access()?,
        };
        let Some(answer) = self.finder.image_answer(lookup) else {
            let message = "it needs to ask a registry: pass --registry";
            return Err(Error::new(ErrorKind::Unknown, message));
        };
        match &**answer {
            Ok(json) => Ok(Ok(Raw::from(&**json).into())),
            Err(ImageError::NotVerified(reason)) => Ok(Err(reason.clone())),
            Err(ImageError::Unreadable(reason)) => Err(Error::failed(reason.as_str())),
            Err(ImageError::Unavailable(cause)) => Err(Error::new(
                ErrorKind::Unavailable,
                format!("could not read the image {written}, please try again: {cause}"),
            )),
        }
    }

    /// As for Kyverno and the kubelet, a pull Secret that does not exist is passed over.
    fn access(&self) -> Result<Access> {
        let keys = [".dockerconfigjson", ".dockercfg"];
        let secrets = self.credentials.secrets.iter();
        let texts = all_together(secrets.map(|it| self.secret_value(it, true, &keys)))?;
        Ok(Access {
            hosts: self.credentials.hosts.clone(),
            pull_secrets: (texts.into_iter().flatten())
                .map(|it| PullSecret(it.into()))
                .collect(),
            allow_insecure: self.credentials.allow_insecure,
        })
    }

    fn secret_value(
        &self,
        secret: &SecretName,
        is_literal: bool,
        keys: &[&str],
    ) -> Result<Option<String>> {
        let target = Target::Name(secret.name.clone());
        let found = self.finder.one(&Lookup {
            is_literal,
            ..Lookup::new("v1", "secrets", &secret.namespace, target)
        })?;
        let value = keys
            .iter()
            .find_map(|key| found.member("data")?.member(key)?.as_str());
        Ok(value.and_then(|it| String::from_utf8(STANDARD.decode(it).ok()?).ok()))
    }
}

impl Input<'_, '_> {
    /// Whether the rule's mutating twin may not have run: the object is a stored one, or the settings
    /// keep the rule from denying. A tag that would have been pinned is then no violation.
    pub fn is_only_observed(&self) -> bool {
        self.context.trigger == Trigger::Audit
            || (self.context.ceiling_of)(&self.rule.name) != Some(Mode::Deny)
    }

    /// Whether the object's images may be pinned to digests. A controller makes ReplicaSets without
    /// end if their templates differ from its own, so theirs are left to the Pods.
    pub fn may_pin_images(&self) -> bool {
        let resource = &self.attributes.sent;
        let is_replica_set = resource.group == "apps" && resource.name == "replicasets";
        !(is_replica_set && metadata(&self.object, "ownerReferences").is_some())
    }
}

/// The digest to pin an image to, or `None` if it must stay as it is. Whatever keeps a tag from being
/// resolved is left for the validating rule to meet, so that one rule and its mode decide a denial.
pub fn digest_to_pin(registries: Registries<'_, '_>, image: &str) -> Result<Option<String>> {
    match registries.digest(image) {
        Ok(digest) => Ok(Some(digest).filter(|_| !image.contains('@'))),
        Err(error) if error.kind <= ErrorKind::Unavailable => Ok(None),
        Err(error) => Err(error),
    }
}

/// The message for an image that must have a digest, and has none.
pub fn missing_digest(image: &str, was_to_be_pinned: bool) -> String {
    let advice = if was_to_be_pinned {
        ": policy-mutate did not pin its tag, please try again"
    } else {
        ""
    };
    format!("missing digest for {image}{advice}")
}

/// The object with other images, each given by its JSON pointer.
pub fn with_images<'a>(
    object: &Value<'a>,
    images: Vec<(String, String)>,
    deadline: Instant,
) -> Result<Value<'a>> {
    let replace = |(pointer, image): (String, String)| {
        let members = [
            ("op", "replace".to_owned()),
            ("path", pointer),
            ("value", image),
        ];
        Value::object(members.map(|(key, text)| (key.into(), text.into())))
    };
    let operations = Vec::from_iter(images.into_iter().map(replace)).into();
    admission_patch::patch(object, &operations, deadline)
        .map_err(|it| Error::failed(it.to_string()))
}

/// The results, or the error that counts most. Every item is evaluated, so that all the lookups
/// that they lack are fetched together.
pub fn all_together<T>(results: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
    let (mut values, mut worst) = (Vec::new(), None::<Error>);
    for result in results {
        match result {
            Ok(value) => values.push(value),
            Err(error) if worst.as_ref().is_none_or(|it| error.kind > it.kind) => {
                worst = Some(error)
            }
            Err(_) => {}
        }
    }
    worst.map_or(Ok(values), Err)
}
