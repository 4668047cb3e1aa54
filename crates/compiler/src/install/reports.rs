//! The RBAC for scanning, and for keeping reports.

use std::collections::BTreeSet;

use admission::{AllowedSecrets, RbacRule};
use admission_background::crd_names;
use admission_background::report::ReportApi;
use admission_background::scan::{MatchRules, groups};
use admission_manifest::apiserver::kinds::{Kind, Kinds};
use anyhow::Result;

use crate::settings::SettingsFile;
use crate::webhooks::{self, Phase};

/// What a scan with the validating policies of `scanned` reads and writes.
pub(super) fn permissions(
    scanned: &SettingsFile,
    secrets: &AllowedSecrets,
) -> Result<BTreeSet<RbacRule>> {
    let description = scanned
        .reviewer(webhooks::for_policies(Phase::Validate))?
        .description();
    let mut needed = BTreeSet::from_iter(
        description
            .rbac
            .iter()
            .cloned()
            .flat_map(|it| secrets.narrow(it)),
    );
    needed.insert(RbacRule::new("get", "v1", "namespaces"));
    for (group, resource) in listed(
        &MatchRules::new(vec![description]),
        &scanned.wildcard_kinds(),
    ) {
        // A list of one name is by a field selector, which RBAC takes for that name.
        let allowed = secrets.narrow(RbacRule::new("get", &format!("{group}/"), &resource));
        needed.extend(allowed.into_iter().map(|it| RbacRule {
            verb: "list".to_owned(),
            ..it
        }));
    }
    for resource in ReportApi::ALL.iter().flat_map(|it| it.resources()) {
        let verbs = ["create", "delete", "get", "list", "patch"];
        needed.extend(
            verbs.map(|verb| RbacRule::new(verb, &resource.api_version(), &resource.plural)),
        );
    }
    for name in crd_names() {
        needed.extend(["create", "get", "patch"].map(|verb| RbacRule {
            name: name.clone(),
            ..RbacRule::new(verb, "apiextensions.k8s.io/v1", "customresourcedefinitions")
        }));
    }
    Ok(needed)
}

/// The groups and resources that a scan lists. RBAC cannot leave Secrets out of a wildcard, so one
/// that could cover them stands for the built-in kinds, and for the likely plurals of named ones.
fn listed(
    match_rules: &MatchRules,
    wildcard_kinds: &BTreeSet<String>,
) -> BTreeSet<(String, String)> {
    let mut built_in = Vec::from_iter(Kinds::built_in([]).iter().cloned());
    built_in.retain(|it| match_rules.is_meant_for(it, wildcard_kinds));
    let built_in = groups(built_in, match_rules).into_iter().flatten();
    let mut listed = BTreeSet::from_iter(built_in.map(|it| (it.group, it.resource)));
    let named = wildcard_kinds.iter().filter(|it| *it != "*");
    let plurals = Vec::from_iter(named.map(|it| Kind::guess("", it).resource));
    let is_write = |operation: &String| ["*", "CREATE", "UPDATE"].contains(&operation.as_str());
    for rule in match_rules
        .rules()
        .filter(|it| it.operations.iter().any(is_write))
    {
        let resources = rule.resources.iter().map(|it| it.trim_end_matches("/*"));
        for resource in resources.filter(|it| !it.contains('/')) {
            for group in &rule.api_groups {
                let resources = match (group.as_str(), resource) {
                    ("*", "*") => plurals.clone(),
                    ("", "*") => Vec::new(),
                    _ => vec![resource.to_owned()],
                };
                let covers_secrets = |it: &String| it == "secrets" && ["", "*"].contains(&&**group);
                let others = resources.into_iter().filter(|it| !covers_secrets(it));
                listed.extend(others.map(|it| (group.clone(), it)));
            }
        }
    }
    listed
}
