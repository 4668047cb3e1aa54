//! What admitctl knows of this function.

use admission::{Grant, Hook, Lookups, Need, Reader, Referent};
use admission::{Reviewer, Settings, SettingsError};
use admission_cluster::ApiServer;

use crate::{NodeMaintenanceValidate, Snapshot};

const PROBE: &str = r#"{"nodeName": "lambda-admission-probe-absent-node"}"#;

const GRANTS: &[Grant] = &[
    Grant {
        file: "reader.yaml",
        manifests: include_str!("../rbac/reader.yaml"),
        need: Need::Always,
        namespace_setting: None,
    },
    Grant {
        file: "openshift-etcd.yaml",
        manifests: include_str!("../rbac/openshift-etcd.yaml"),
        need: Need::OnOpenShift,
        namespace_setting: None,
    },
    Grant {
        file: "claims.yaml",
        manifests: include_str!("../rbac/claims.yaml"),
        need: Need::ForSideEffects,
        namespace_setting: Some("claimsNamespace"),
    },
];

/// Describes this function to admitctl: its webhook configuration, its probe and its rules.
pub const HOOK: Hook = Hook {
    crd: Some(include_str!("../crd.yaml")),
    reader: Some(Reader {
        grants: GRANTS,
        referent: Referent {
            kind: "Node",
            resource: "nodes",
            spec_field: "nodeName",
        },
    }),
    rules: &[
        "etcd-quorum",
        "node-exists",
        "node-name-immutable",
        "one-per-node",
    ],
    ..Hook::of::<NodeMaintenanceValidate>(PROBE, build)
};

fn build(settings: &Settings, lookups: Lookups<'_>) -> Result<Reviewer, SettingsError> {
    let live = |api| Reviewer::new(settings, |own| NodeMaintenanceValidate::live(own, api));
    let snapshot = match lookups {
        Lookups::Environment => return live(ApiServer::from_env()),
        Lookups::Kubeconfig(file, context) => {
            return live(ApiServer::from_kubeconfig(file, context));
        }
        Lookups::Snapshot(list) => Snapshot::from_json(list)
            .map_err(|error| SettingsError::new("the cluster's objects", error.to_string()))?,
        Lookups::None => Snapshot::default(),
    };
    Reviewer::new(settings, |own| {
        NodeMaintenanceValidate::from_snapshot(own, snapshot)
    })
}
