//! Runs users' policies: the list of languages, and the rounds of evaluating and fetching.
//!
//! The main items are [`MUTATE`] and [`VALIDATE`], the two functions that do so. They read their
//! policies from a bundle, and admitctl hands the same code its own through [`reviewer`].
//! [`BackgroundRules`] does the same for the rules that run on stored objects.
//!
//! # Invariants
//!
//! - Only `languages` names a language, apart from the migration of version 1 bundles.
//! - A function reads a policy only when a request is for one of its resources. A policy that
//!   cannot be read denies that request.
//! - A review makes a bounded number of lookups, of a bounded size, and ends before its deadline.
//! - A policy that is in both the bundle and the webhook configuration is enforced, even while the
//!   two are from different deploys.

mod background;
mod capacity;
mod entries;
mod fetcher;
mod images;
mod languages;
mod phases;
mod scan;
mod store;
mod trimming;
mod version_1;
mod webhook;

use admission::{
    Guard, Hook, Lookups, Probe, Reviewer, Role, SectionSchema, Settings, SettingsError,
    WebhookSpec,
};
use admission_policy::{Modes, Phase, PolicySet};
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::background::{BackgroundRules, Evaluated, LookupCache};
use self::entries::PROBE_ENTRY;
pub use self::entries::{assign_entries, digest, probe_entry, shares_an_entry};
pub use self::images::{FetchedImages, ImageFetcher};
pub use self::languages::*;
pub use self::scan::{ReportedAnnotations, ScanRules, ScanSource};
use self::store::Store;
pub use self::store::compiled;
use self::webhook::PolicyWebhook;

/// The function that runs mutating policies.
pub const MUTATE: Hook = hook::<true>();
/// The function that runs validating policies.
pub const VALIDATE: Hook = hook::<false>();
/// The function that runs background rules.
pub const BACKGROUND: Hook = Hook {
    spec: spec(Phase::Background),
    schema: || SectionSchema::of::<background::Section>(&spec(Phase::Background)),
    build: |settings, lookups| Ok(BackgroundRules::from_bundle(settings, lookups)?.into_reviewer()),
    probe: Probe {
        spec: entries::for_probes(spec(Phase::Background)),
        ..VALIDATE.probe
    },
    ..VALIDATE
};

/// The section of a function that runs your own policies.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
struct Section {
    /// A mode for what each glob names, as `POLICY` or `POLICY/RULE`, in place of its own action.
    /// The most specific glob counts.
    modes: Modes,
    /// What Gatekeeper's constraints are sent beside CREATE and UPDATE. Only for `policy-validate`.
    extra_operations: Vec<ExtraOperation>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
#[schemars(inline)]
enum ExtraOperation {
    Delete,
    Connect,
}

/// The function of `phase`, with these policies. Unless it `asks_registries`, a rule of admission that
/// needs one is not checked.
pub fn reviewer(
    phase: Phase,
    settings: &Settings,
    set: PolicySet,
    lookups: Lookups<'_>,
    asks_registries: bool,
) -> Result<Reviewer, SettingsError> {
    if phase == Phase::Background {
        return Ok(BackgroundRules::new(settings, set, lookups)?.into_reviewer());
    }
    admission_policy::check_secrets(&set.policies, settings.allowed_secrets())?;
    images::check_settings(settings)?;
    from_store(phase, settings, Store::of(set), lookups, asks_registries)
}

fn from_bundle(
    phase: Phase,
    settings: &Settings,
    lookups: Lookups<'_>,
) -> Result<Reviewer, SettingsError> {
    from_store(
        phase,
        settings,
        store_of_bundle(phase, settings)?,
        lookups,
        true,
    )
}

fn store_of_bundle(phase: Phase, settings: &Settings) -> Result<Store, SettingsError> {
    let store = match (&settings.compiled, &settings.policy_reader) {
        (Some(summary), Some(reader)) => Store::open(summary.get(), reader.clone()),
        (Some(all), None) => version_1::read(all.get(), phase).map(Store::of),
        (None, _) if settings.policy_paths().is_empty() => Ok(Store::of(PolicySet::default())),
        (None, _) => {
            let problem = "a function reads no policy files: give it an `admitctl bundle`";
            return Err(SettingsError::new("policies", problem));
        }
    };
    store.map_err(|error| SettingsError::new("policies", error.to_string()))
}

fn from_store(
    phase: Phase,
    settings: &Settings,
    store: Store,
    lookups: Lookups<'_>,
    asks_registries: bool,
) -> Result<Reviewer, SettingsError> {
    let spec = spec(phase);
    Reviewer::dynamic(spec, settings, |own: Section| {
        if phase == Phase::Mutate && !own.extra_operations.is_empty() {
            return Err(SettingsError::new(
                "extraOperations",
                "only policy-validate takes it",
            ));
        }
        Ok(PolicyWebhook::new(
            spec,
            store.with_modes(own.modes),
            settings.allowed_secrets().clone(),
            lookups,
            asks_registries.then(|| ImageFetcher::new(settings)),
        ))
    })
}

const fn phase<const MUTATES: bool>() -> Phase {
    if MUTATES {
        Phase::Mutate
    } else {
        Phase::Validate
    }
}

const fn hook<const MUTATES: bool>() -> Hook {
    let own = spec(phase::<MUTATES>());
    Hook {
        spec: own,
        schema: || SectionSchema::of::<Section>(&spec(phase::<MUTATES>())),
        build: |settings, lookups| from_bundle(phase::<MUTATES>(), settings, lookups),
        probe: Probe {
            spec: entries::for_probes(own),
            object_spec: "",
            entry_id: PROBE_ENTRY,
        },
        crd: None,
        reader: None,
        rules: &[],
        takes_policies: true,
    }
}

const fn spec(phase: Phase) -> WebhookSpec {
    let (function, name, path, role) = match phase {
        // Each entry says for itself whether it is reinvoked.
        Phase::Mutate => (
            "policy-mutate",
            "mutate.policies.lambda-admission",
            "/mutate-policies",
            Role::Mutate { reinvoke: false },
        ),
        Phase::Validate => (
            "policy-validate",
            "validate.policies.lambda-admission",
            "/validate-policies",
            Role::Validate,
        ),
        // It only hears of writes, and denies none.
        Phase::Background => (
            "policy-background",
            "background.policies.lambda-admission",
            "/background-policies",
            Role::Validate,
        ),
    };
    WebhookSpec {
        function,
        name,
        path,
        role,
        group: "*",
        version: "*",
        kind: "*",
        resource: "*",
        scale: false,
        namespaced: true,
        // A write waits for its hint to be queued.
        timeout_seconds: if matches!(phase, Phase::Background) {
            5
        } else {
            10
        },
        guard: Guard::Nothing,
    }
}
