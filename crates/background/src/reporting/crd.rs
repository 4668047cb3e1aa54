//! The CRDs of `wgpolicyk8s.io/v1alpha2`, for a cluster that has no API for reports.
//!
//! The worker installs them, and no manifest holds them. So one that another tool has installed is
//! never overwritten, and one that goes with an uninstalled engine comes back.
//!
//! The schema has the fields of upstream's, so other tools can write their reports too. Those that
//! we write are as strict as there, so a report that this CRD takes is valid under upstream's.

use std::time::Duration;

use serde_json::{Value as Json, json};

use crate::client::{Client, Discovery, Resource};
use crate::error::{Error, Result};
use crate::object::Reference;
use crate::report::{MANAGED_BY, ReportApi, SOURCE};

const API: ReportApi = ReportApi::POLICY_REPORTS;
const SCHEMA: &str = include_str!("schema.json");
const PAUSE: Duration = Duration::from_millis(200);
const MOST_PAUSES: usize = 50;

/// The names of the CRDs that a scan may install.
pub fn crd_names() -> [String; 2] {
    API.resources().map(|it| name_of(&it))
}

pub(super) fn is_served(api: ReportApi, discovery: &Discovery) -> bool {
    (api.resources().iter()).all(|it| discovery.find(&it.api_version(), &it.kind).is_some())
}

/// Creates those that are missing, and waits until they are served.
pub(super) async fn install(client: Client<'_>) -> Result<()> {
    for resource in API.resources() {
        let parts = [
            "apiextensions.k8s.io",
            "v1",
            "customresourcedefinitions",
            "",
            &name_of(&resource),
        ];
        let at = Reference::new(parts).map_err(Error::Other)?;
        if client.get(&at).await?.is_none() {
            client.apply(&at, &definition(&resource)?, false).await?;
        }
    }
    for _ in 0..MOST_PAUSES {
        if is_served(API, &client.discover().await?) {
            return Ok(());
        }
        tokio::time::sleep(PAUSE).await;
    }
    Err(Error::Other(format!(
        "the CRDs {} do not serve v1alpha2: upgrade them, or delete them to get ours",
        crd_names().join(" and ")
    )))
}

fn name_of(resource: &Resource) -> String {
    format!("{}.{}", resource.plural, resource.group)
}

fn definition(resource: &Resource) -> Result<Json> {
    let schema: Json =
        serde_json::from_str(SCHEMA).map_err(|error| Error::Other(error.to_string()))?;
    let column = |name: &str, path: String, kind: &str| json!({"name": name, "jsonPath": path, "type": kind});
    let of_object =
        ["Kind", "Name"].map(|it| column(it, format!(".scope.{}", it.to_lowercase()), "string"));
    let counts = ["Pass", "Fail", "Warn", "Error", "Skip"]
        .map(|it| column(it, format!(".summary.{}", it.to_lowercase()), "integer"));
    let age = column("Age", ".metadata.creationTimestamp".to_owned(), "date");
    let columns = [&of_object[..], &counts, &[age]].concat();
    let (scope, short_name) = if resource.is_namespaced {
        ("Namespaced", "polr")
    } else {
        ("Cluster", "cpolr")
    };
    Ok(json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": name_of(resource), "labels": {MANAGED_BY: SOURCE}},
        "spec": {
            "group": resource.group,
            "scope": scope,
            "names": {"kind": resource.kind, "plural": resource.plural, "shortNames": [short_name]},
            "versions": [{
                "name": resource.version,
                "served": true,
                "storage": true,
                "schema": {"openAPIV3Schema": schema},
                "additionalPrinterColumns": columns,
            }],
        },
    }))
}
