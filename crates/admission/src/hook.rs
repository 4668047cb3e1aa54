//! All that admitctl needs to know of a function. Each function's crate has one, named `HOOK`.

use std::path::Path;

use crate::{Reviewer, Role, SectionSchema, Settings, SettingsError, Webhook, WebhookSpec};

type Build = fn(&Settings, Lookups<'_>) -> Result<Reviewer, SettingsError>;

/// All that admitctl needs to know of a function.
pub struct Hook {
    /// Its names, path and kind.
    pub spec: WebhookSpec,
    /// Its section of the settings.
    pub schema: fn() -> SectionSchema,
    /// Builds it, with no I/O.
    pub build: Build,
    /// How to see that it is reached.
    pub probe: Probe,
    /// The CRD of its kind, in YAML, if that is ours to ship.
    pub crd: Option<&'static str>,
    /// What it reads in the cluster, if anything.
    pub reader: Option<Reader>,
    /// The names of its rules, as an exemption's `rules` gives them.
    pub rules: &'static [&'static str],
    /// Whether it runs the user's policies, and so is installed only with some.
    pub takes_policies: bool,
}

/// An object whose dry run reaches a webhook.
pub struct Probe {
    /// The webhook, with the object's kind.
    pub spec: WebhookSpec,
    /// The object's `spec` in JSON, which passes its schema. It is empty for a kind with none.
    pub object_spec: &'static str,
    /// The [id](crate::WebhookEntry::id) of the entry that it takes.
    pub entry_id: &'static str,
}

/// Where a webhook that reads the cluster looks.
#[derive(Clone, Copy)]
pub enum Lookups<'a> {
    /// In an empty cluster.
    None,
    /// Where the Lambda function would.
    Environment,
    /// By a file and a context, either of which may be the default.
    Kubeconfig(Option<&'a Path>, Option<&'a str>),
    /// In a `v1` List, in JSON.
    Snapshot(&'a str),
}

/// What a webhook reads in the cluster when an object is created.
pub struct Reader {
    /// The RBAC for that.
    pub grants: &'static [Grant],
    /// What its object is about. Two objects about the same one are duplicates.
    pub referent: Referent,
}

/// A cluster-scoped object of the core group, which another names in its `spec`.
#[expect(missing_docs, reason = "the fields are plain")]
pub struct Referent {
    pub kind: &'static str,
    pub resource: &'static str,
    pub spec_field: &'static str,
}

/// Roles and their bindings.
pub struct Grant {
    /// Its name in `infra/rbac/`.
    pub file: &'static str,
    /// Its YAML.
    pub manifests: &'static str,
    /// When it is needed.
    pub need: Need,
    /// The setting that moves it to another namespace.
    pub namespace_setting: Option<&'static str>,
}

/// When a [`Grant`] is needed.
#[derive(Clone, Copy, PartialEq, Eq)]
#[expect(missing_docs, reason = "the variants are plain")]
pub enum Need {
    Always,
    OnOpenShift,
    ForSideEffects,
}

impl Probe {
    /// A selector and a pod template. With no mutator's help, it breaks a rule.
    pub const WORKLOAD: &str = r#"{
        "selector": {"matchLabels": {"app": "lambda-admission-probe"}},
        "template": {
            "metadata": {"labels": {"app": "lambda-admission-probe"}},
            "spec": {"containers": [{"name": "probe", "image": "registry.k8s.io/pause:3.10"}]}
        }
    }"#;
}

impl Hook {
    /// For a webhook with no CRD, that reads nothing. `probe` is a [`Probe::object_spec`].
    pub const fn of<W: Webhook>(probe: &'static str, build: Build) -> Self {
        Self {
            spec: W::SPEC,
            schema: || SectionSchema::of::<W::Settings>(&W::SPEC),
            build,
            probe: Probe {
                spec: W::SPEC,
                object_spec: probe,
                entry_id: "",
            },
            crd: None,
            reader: None,
            rules: &[],
            takes_policies: false,
        }
    }

    /// Its name.
    pub fn function(&self) -> &'static str {
        self.spec.function
    }

    /// Whether it patches.
    pub fn mutates(&self) -> bool {
        self.spec.role != Role::Validate
    }

    /// Whether it has a [`Reader`].
    pub fn needs_cluster(&self) -> bool {
        self.reader.is_some()
    }
}

impl PartialEq for Hook {
    fn eq(&self, other: &Self) -> bool {
        self.function() == other.function()
    }
}

impl Need {
    /// Whether an install has it.
    pub fn is_met(self, is_openshift: bool, has_side_effects: bool) -> bool {
        match self {
            Self::Always => true,
            Self::OnOpenShift => is_openshift,
            Self::ForSideEffects => has_side_effects,
        }
    }
}
