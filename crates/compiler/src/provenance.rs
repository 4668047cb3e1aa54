//! What a webhook configuration or a native policy says of itself, so that a kubeconfig is enough to tell
//! what is in force. It is an annotation, which later releases must go on reading.

use std::collections::{BTreeMap, BTreeSet};

use admission::{Mode, RuleName, shorten};
use admission_engine::digest;
use admission_policy::{Phase, PolicySet, Rule};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::difference::essence;
use crate::placement::{Placement, annotated_rules};
use crate::settings::SettingsFile;
use crate::webhooks::{self, Hook};

/// The annotation's key.
pub const ANNOTATION: &str = "lambda-admission/stamp";
/// This release's version.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
/// An object's annotations hold 256 KiB in all.
const MOST_EXPIRIES: usize = 100;
const LONGEST_REASON: usize = 80;

/// The content of the provenance annotation.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Provenance {
    /// The version of the admitctl that wrote it.
    pub version: String,
    /// The mode that the settings give the webhook.
    pub mode: Mode,
    /// A digest of the function's part of them.
    pub settings: String,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    expiries: BTreeSet<Expiry>,
    /// The rules that the object stands for, by name.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub policies: BTreeMap<String, PolicyProvenance>,
    /// A digest of the object itself, which an edit by other means breaks.
    #[serde(rename = "seal")]
    pub checksum: String,
}

/// What the annotation says of one policy.
#[derive(Clone, Deserialize, Serialize)]
pub struct PolicyProvenance {
    /// Its strictest action, within the mode of the settings.
    pub mode: Mode,
    /// Of its documents, which unlike its compiled form are the same for every release.
    pub digest: String,
}

/// An exemption or a PolicyException that ends.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct Expiry {
    /// When it stops applying.
    pub expires: Timestamp,
    /// Its reason, shortened.
    pub reason: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    rules: Vec<String>,
}

impl Provenance {
    /// With each of its rules that runs on writes or in the background, wherever that is.
    pub fn of(settings: &SettingsFile, hook: &Hook) -> Self {
        let (slice, ceiling) = (settings.slice(hook), settings.mode(hook));
        let set = webhooks::phase_of(hook).map(|it| settings.policies_in_effect(it));
        let rules = set.into_iter().flat_map(PolicySet::rules);
        let rules = Vec::from_iter(
            rules.filter(|it| it.admitting().next().is_some() || it.background.is_some()),
        );
        let provenance_of = |rule: &&Rule| {
            let modes = rule.bindings.iter().map(|it| it.mode.at_most(ceiling));
            let mode = modes.max_by_key(|it| it.strictness()).unwrap_or(ceiling);
            let digest = digest(&settings.policies().documents_of(rule).to_string());
            (rule.name.to_string(), PolicyProvenance { mode, digest })
        };
        let exemptions = slice["exemptions"].as_array().into_iter().flatten();
        let expiries = exemptions
            .filter_map(|it| Expiry::deserialize(it).ok())
            .chain(rules.iter().copied().flat_map(Expiry::of_exceptions));
        Self {
            version: VERSION.to_owned(),
            mode: ceiling,
            settings: digest(&slice.to_string()),
            expiries: Expiry::nearest(expiries.collect()),
            policies: rules.iter().map(provenance_of).collect(),
            checksum: String::new(),
        }
    }

    /// With the policies that the API server does not run.
    pub fn of_function(settings: &SettingsFile, hook: &Hook, placement: &Placement) -> Self {
        Self::of(settings, hook).keeping(|name| {
            placement
                .places
                .iter()
                .any(|it| it.rule == name && !it.is_native())
        })
    }

    /// The same, as if `version` had written it.
    pub fn by_version(self, version: String) -> Self {
        Self { version, ..self }
    }

    /// `None` for an object that has none.
    pub fn read(metadata: &Value) -> Option<Self> {
        serde_json::from_str(metadata["annotations"][ANNOTATION].as_str()?).ok()
    }

    /// Of any exemption, or of one that covers `policy`.
    pub fn next_expiry(&self, policy: Option<&str>) -> Option<&Expiry> {
        let now = Timestamp::now();
        self.expiries
            .iter()
            .find(|it| now < it.expires && policy.is_none_or(|name| it.covers(name)))
    }

    /// The annotation's text.
    pub fn with_checksum(self, checksum: String) -> String {
        json!(Self { checksum, ..self }).to_string()
    }

    fn keeping(&self, is_kept: impl Fn(&str) -> bool) -> Self {
        let mut kept = self.clone();
        kept.policies.retain(|name, _| is_kept(name));
        kept.expiries
            .retain(|it| kept.policies.keys().any(|name| it.covers(name)));
        kept
    }
}

impl Expiry {
    fn of_exceptions(rule: &Rule) -> impl Iterator<Item = Self> {
        rule.exceptions.iter().filter_map(|it| {
            Some(Self {
                expires: it.expires_at?,
                reason: format!("PolicyException {}", it.name),
                rules: vec![rule.name.to_string()],
            })
        })
    }

    fn nearest(mut all: Vec<Self>) -> BTreeSet<Self> {
        let now = Timestamp::now();
        all.sort();
        all.dedup_by(|one, other| (one.expires, &one.rules) == (other.expires, &other.rules));
        let coming = all
            .into_iter()
            .filter(|it| now < it.expires)
            .take(MOST_EXPIRIES);
        coming
            .map(|it| Self {
                reason: shorten(&it.reason, LONGEST_REASON).into_owned(),
                ..it
            })
            .collect()
    }

    fn covers(&self, rule: &str) -> bool {
        let rule = RuleName::from(rule);
        self.rules.is_empty() || self.rules.iter().any(|it| rule.is_selected_by(it))
    }
}

/// Of these parts of an object, as they were sent or as they are stored.
pub fn checksum(parts: &Value) -> String {
    digest(&essence(parts).to_string())
}

/// Of the native policies and bindings among `objects` that were made from `rule`.
pub fn checksum_of_natives(objects: &[Value], rule: &str) -> String {
    let is_its = |it: &&Value| {
        let mut kinds = Phase::ADMISSION
            .into_iter()
            .flat_map(|it| [it.policy_kind(), it.binding_kind()]);
        annotated_rules(it).iter().any(|name| name == rule) && kinds.any(|kind| it["kind"] == kind)
    };
    let spec = |it: &Value| {
        (
            format!("{} {}", it["kind"], it["metadata"]["name"]),
            it["spec"].clone(),
        )
    };
    checksum(&objects.iter().filter(is_its).map(spec).collect())
}

pub(crate) fn put_on_natives(placement: &mut Placement, settings: &SettingsFile, hook: &Hook) {
    let whole = Provenance::of(settings, hook);
    let kind = webhooks::phase_of(hook).map(Phase::policy_kind);
    for native in &mut placement.native {
        let checksum = checksum_of_natives(&native.objects, &native.rules[0].to_string());
        let provenance = whole.keeping(|name| native.rules.iter().any(|it| *it == name));
        let is_policy = |it: &&mut Value| it["kind"].as_str() == kind;
        if let Some(policy) = native.objects.iter_mut().find(is_policy) {
            policy["metadata"]["annotations"][ANNOTATION] =
                provenance.with_checksum(checksum).into();
        }
    }
}
