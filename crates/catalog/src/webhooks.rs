//! The list of webhooks. Every command works from it.

use std::path::Path;

use admission::{Registration, Reviewer, SectionSchema, Settings, SettingsError, Webhook};
use anyhow::Result;
use deployment_mutate::DeploymentMutate;
use deployment_validate::DeploymentValidate;
use neoset_mutate::NeoSetMutate;
use neoset_validate::NeoSetValidate;
use nodemaintenance_validate::{NodeMaintenanceValidate, Snapshot};

use crate::settings::SettingsFile;

/// The webhooks of one kind stand together, mutators first.
pub static ALL: &[Hook] = &[
    Hook::of::<NodeMaintenanceValidate>(node_maintenance).needing_a_cluster(),
    Hook::of::<NeoSetMutate>(|settings, _| Reviewer::new(settings, NeoSetMutate::new)),
    Hook::of::<NeoSetValidate>(|settings, _| Reviewer::new(settings, NeoSetValidate::new)),
    Hook::of::<DeploymentMutate>(|settings, _| Reviewer::new(settings, DeploymentMutate::new)),
    Hook::of::<DeploymentValidate>(|settings, _| Reviewer::new(settings, DeploymentValidate::new)),
];

type Build = fn(&Settings, Lookups<'_>) -> Result<Reviewer, SettingsError>;

pub struct Hook {
    pub registration: Registration,
    pub schema: fn() -> SectionSchema,
    build: Build,
    needs_cluster: bool,
}

/// Where a webhook that needs a cluster looks.
#[derive(Clone, Copy)]
pub enum Lookups<'a> {
    /// In an empty cluster.
    None,
    /// Where the Lambda function would.
    Environment,
    /// By a file and a context, either of which may be the default.
    Kubeconfig(Option<&'a Path>, Option<&'a str>),
    Snapshot(&'a Snapshot),
}

fn node_maintenance(settings: &Settings, lookups: Lookups<'_>) -> Result<Reviewer, SettingsError> {
    Reviewer::new(settings, |own| match lookups {
        Lookups::None => NodeMaintenanceValidate::from_snapshot(own, Snapshot::default()),
        Lookups::Environment => NodeMaintenanceValidate::from_env(own),
        Lookups::Kubeconfig(file, context) => {
            NodeMaintenanceValidate::from_kubeconfig(own, file, context)
        }
        Lookups::Snapshot(snapshot) => {
            NodeMaintenanceValidate::from_snapshot(own, snapshot.clone())
        }
    })
}

impl Hook {
    const fn of<W: Webhook>(build: Build) -> Self {
        Self {
            registration: W::REGISTRATION,
            schema: SectionSchema::of::<W>,
            build,
            needs_cluster: false,
        }
    }

    const fn needing_a_cluster(self) -> Self {
        Self {
            needs_cluster: true,
            ..self
        }
    }

    pub fn function(&self) -> &'static str {
        self.registration.function
    }

    pub fn api_version(&self) -> String {
        self.registration.api_version()
    }

    pub fn is_for_custom_resource(&self) -> bool {
        self.registration.group.contains('.')
    }

    pub fn needs_cluster(&self) -> bool {
        self.needs_cluster
    }

    pub fn reviewer(&self, settings: &SettingsFile) -> Result<Reviewer> {
        self.reviewer_with(settings, Lookups::None)
    }

    pub fn reviewer_with(&self, settings: &SettingsFile, lookups: Lookups<'_>) -> Result<Reviewer> {
        Ok((self.build)(settings.parsed(), lookups)?)
    }
}

pub fn functions() -> Vec<&'static str> {
    ALL.iter().map(Hook::function).collect()
}

pub fn named(function: &str) -> Option<&'static Hook> {
    ALL.iter().find(|hook| hook.function() == function)
}

/// The webhook at a URL path, which may end in a secret.
pub fn at_path(path: &str) -> Option<&'static Hook> {
    ALL.iter().find(|hook| {
        let rest = path.strip_prefix(hook.registration.path);
        rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
    })
}
