//! The RBAC that a background rule writes with. It comes from the rule's text alone.

use admission::{RbacRule, is_dns_label, is_subdomain};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::{Action, Background};
use crate::excluded_resources::NEVER_SENT_GROUP;
use crate::matching::resource_rule::{covers, lists};

const RBAC: &str = "rbac.authorization.k8s.io";
const RBAC_RESOURCES: [&str; 4] = [
    "clusterrolebindings",
    "clusterroles",
    "rolebindings",
    "roles",
];
/// With any of these, the worker could give itself whatever it likes.
const ESCALATING_VERBS: [&str; 3] = ["bind", "escalate", "impersonate"];

/// One of the `rules` of a Role or a ClusterRole.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[expect(missing_docs, reason = "the fields are Kubernetes' own")]
pub struct RoleRule {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub api_groups: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub resource_names: Vec<String>,
    #[serde(rename = "nonResourceURLs", skip_serializing_if = "Vec::is_empty")]
    pub non_resource_urls: Vec<String>,
    pub verbs: Vec<String>,
}

impl Background {
    /// Lets it generate or change the objects of one resource.
    ///
    /// `literal` has those fields of the object that do not depend on the trigger or the cluster.
    ///
    /// # Errors
    ///
    /// Why no RBAC that is safe would be enough.
    pub fn allow_writes(
        &mut self,
        api_version: &str,
        resource: &str,
        literal: &Json,
    ) -> Result<(), String> {
        let read = RbacRule::new("get", api_version, resource);
        if !(is_dns_label(resource)
            && is_dns_label(&read.version)
            && (read.group.is_empty() || is_subdomain(&read.group)))
        {
            return Err(format!(
                "{resource} in {api_version:?} is not one resource: its RBAC is made from the \
                 apiVersion and the kind, so write them out"
            ));
        }
        self.allow(read, literal)
    }

    /// `read` is the `get` of the resource, whose group and version may be `*`.
    pub(super) fn allow(&mut self, read: RbacRule, literal: &Json) -> Result<(), String> {
        let resource = read.resource.as_str();
        let is_admission =
            resource.ends_with("webhookconfigurations") || resource.contains("admissionpolic");
        if covers(&read.group, NEVER_SENT_GROUP) && is_admission {
            return Err(format!(
                "whoever may write {resource} can switch every policy off: apply them yourself"
            ));
        }
        let is_rbac = covers(&read.group, RBAC) && RBAC_RESOURCES.contains(&resource);
        if is_rbac && matches!(self.action, Action::Mutate { .. }) {
            return Err(format!(
                "to change {resource}, the rule would need every permission that they grant: \
                 mutate them when they are written, with no targets"
            ));
        }
        if is_rbac && !self.is_cleanup() {
            self.role_rules.extend(role_rules_for(resource, literal)?);
        }
        // RBAC can hold a `create` to some names only when it is made by server-side apply.
        let creates_by_apply = read.is_for_secrets();
        let verbs = match self.action {
            Action::Generate {
                synchronize,
                server_side_apply,
                ..
            } => vec![
                Some("create"),
                (creates_by_apply || server_side_apply).then_some("patch"),
                (synchronize && !server_side_apply).then_some("update"),
                synchronize.then_some("delete"),
            ],
            Action::Mutate { .. } => vec![Some("update")],
            Action::Delete { .. } => vec![Some("delete")],
        };
        let rule = |verb: &str| RbacRule {
            verb: verb.to_owned(),
            ..read.clone()
        };
        self.writes.extend(verbs.into_iter().flatten().map(rule));
        self.writes.insert(read);
        Ok(())
    }

    /// Whether its RBAC covers writes to a resource.
    pub fn writes_to(&self, group: &str, resource: &str) -> bool {
        (self.writes.iter()).any(|it| covers(&it.group, group) && it.resource == resource)
    }

    /// Whether its RBAC is enough to write `object`. `admitctl reconcile` may have far more.
    pub fn may_write(&self, group: &str, resource: &str, object: &Json) -> bool {
        let is_granted = |needed: Vec<_>| needed.iter().all(|it| self.role_rules.contains(it));
        self.writes_to(group, resource)
            && (group != RBAC || role_rules_for(resource, object).is_ok_and(is_granted))
    }
}

/// The API server lets nobody hand out a permission that they neither have nor may `bind`.
fn role_rules_for(resource: &str, object: &Json) -> Result<Vec<RoleRule>, String> {
    if resource.ends_with("bindings") {
        let [kind, name] = ["kind", "name"].map(|key| object["roleRef"][key].as_str());
        let (Some(kind @ ("Role" | "ClusterRole")), Some(name)) = (kind, name) else {
            return Err(
                "the rule must spell out the kind and the name of the binding's roleRef, \
                        since it is granted `bind` for that role alone"
                    .to_owned(),
            );
        };
        return Ok(vec![RoleRule {
            api_groups: vec![RBAC.to_owned()],
            resources: vec![format!("{}s", kind.to_lowercase())],
            resource_names: vec![name.to_owned()],
            verbs: vec!["bind".to_owned()],
            ..RoleRule::default()
        }]);
    }
    let rules = Vec::<RoleRule>::deserialize(&object["rules"]).ok();
    let Some(rules) = rules.filter(|_| object["aggregationRule"].is_null()) else {
        return Err(
            "the rule must spell out the role's rules, since it is granted those and never \
                    `escalate`: or apply a ClusterRole yourself, and generate a RoleBinding to it"
                .to_owned(),
        );
    };
    match rules.iter().any(RoleRule::escalates) {
        true => Err(
            "to write this role, the rule would need `bind`, `escalate` or `impersonate`: \
                     apply a ClusterRole yourself, and generate a RoleBinding to it"
                .to_owned(),
        ),
        false => Ok(rules),
    }
}

impl RoleRule {
    /// Whether it grants anything on a resource.
    pub fn is_for(&self, group: &str, resource: &str) -> bool {
        lists(&self.api_groups, group) && lists(&self.resources, resource)
    }

    fn escalates(&self) -> bool {
        let is_for_identities = ["roles", "clusterroles"]
            .iter()
            .any(|it| self.is_for(RBAC, it))
            || (["users", "groups", "serviceaccounts"].iter()).any(|it| self.is_for("", it));
        is_for_identities && ESCALATING_VERBS.iter().any(|it| lists(&self.verbs, it))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const V1: &str = "rbac.authorization.k8s.io/v1";

    fn generating(synchronize: bool) -> Background {
        let action = Action::Generate {
            synchronize,
            existing: false,
            server_side_apply: false,
        };
        Background::new(action, Json::Null)
    }

    fn verbs(synchronize: bool, resource: &str) -> Vec<String> {
        let mut rule = generating(synchronize);
        assert_eq!(rule.allow_writes("v1", resource, &Json::Null), Ok(()));
        rule.writes.into_iter().map(|it| it.verb).collect()
    }

    #[test]
    fn only_a_rule_that_synchronizes_may_update_and_delete() {
        assert_eq!(verbs(false, "configmaps"), ["create", "get"]);
        assert_eq!(verbs(false, "secrets"), ["create", "get", "patch"]);
        assert_eq!(
            verbs(true, "configmaps"),
            ["create", "delete", "get", "update"]
        );
    }

    #[test]
    fn a_binding_may_be_to_the_role_that_is_spelt_out_and_to_no_other() {
        let to = |name| json!({"roleRef": {"kind": "ClusterRole", "name": name}});
        let mut rule = generating(true);
        assert_eq!(rule.allow_writes(V1, "rolebindings", &to("view")), Ok(()));
        assert!(rule.may_write(RBAC, "rolebindings", &to("view")));
        assert!(!rule.may_write(RBAC, "rolebindings", &to("cluster-admin")));
        assert!(!rule.may_write(RBAC, "clusterrolebindings", &to("view")));
        assert!(rule.allow_writes(V1, "rolebindings", &json!({})).is_err());
    }

    #[test]
    fn rejects_a_role_that_would_let_the_worker_escalate() {
        let role = |group, resource, verb| {
            let rules = json!([{"apiGroups": [group], "resources": [resource], "verbs": [verb]}]);
            generating(true).allow_writes(V1, "roles", &json!({"rules": rules}))
        };
        assert_eq!(role("", "pods", "*"), Ok(()));
        assert!(role("*", "*", "*").is_err());
        assert!(role(RBAC, "roles", "escalate").is_err());
        assert!(role("", "serviceaccounts", "impersonate").is_err());
    }
}
