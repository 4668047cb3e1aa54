//! Kyverno's configuration: its ConfigMap, its controllers' flags, and its webhooks' selector.

use std::collections::BTreeSet;

use admission::unstructured::{items, texts};
use admission::{NAMESPACE_NAME, Operator, Requirement};
use admission_install::cluster::{Cluster, cause};
use admission_manifest::apiserver::kinds::Kind;
use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::configuration::{Configuration, WebhookEntry, requirements};
use super::resource_filters;
use crate::json::text_at;
use crate::listing::Pages;
use crate::object::Object;

/// That of its namespace and of its ConfigMap.
const DEFAULT_NAME: &str = "kyverno";
/// Before this release, an empty `--exceptionNamespace` meant all of them. Since then it means none.
const FIRST_MINOR_TO_NEED_A_NAMESPACE: u32 = 13;

#[derive(Default)]
pub struct Kyverno {
    /// Where it is installed, and its pull Secrets are.
    pub namespace: String,
    /// The Deployments of its background controller that have or want a Pod.
    pub background_controllers: Vec<Object>,
    admission_controller: Option<Object>,
    /// The `data` of its ConfigMap.
    data: Value,
    /// The entries by which it is called for classic policies.
    entries: Vec<WebhookEntry>,
}

impl Kyverno {
    pub(super) async fn find(cluster: &Cluster, entries: &[WebhookEntry]) -> Result<Self> {
        // A tenant could make a Deployment and a ConfigMap that look like Kyverno's.
        let own_entries = entries
            .iter()
            .filter(|it| it.configuration.starts_with("kyverno-"));
        let of_its_service = own_entries
            .clone()
            .find_map(WebhookEntry::service_namespace);
        let deployments = Kind::guess("apps/v1", "Deployment");
        let deployments = Pages::new(cluster, &deployments)
            .filter(|it| is_kyvernos(it) || it["metadata"]["namespace"].as_str() == of_its_service)
            .await?;
        let deployments = Vec::from_iter(deployments.into_iter().map(Object));
        let admitting = Vec::from_iter(
            deployments
                .iter()
                .filter(|it| runs(it, "admission-controller")),
        );
        let namespace = of_its_service.unwrap_or(match admitting[..] {
            [only] => only.namespace(),
            _ => DEFAULT_NAME,
        });
        let admission_controller = admitting
            .iter()
            .copied()
            .find(|it| it.namespace() == namespace);
        let mut variables = (admission_controller.into_iter().flat_map(containers))
            .flat_map(|it| items(&it["env"]));
        let name = variables
            .find(|it| it["name"] == "INIT_CONFIG")
            .and_then(|it| it["value"].as_str());
        let name = name.unwrap_or(DEFAULT_NAME);
        let config_map = cluster
            .get_in(&Kind::guess("v1", "ConfigMap"), Some(namespace), name)
            .await;
        let config_map = config_map
            .map_err(cause)
            .with_context(|| format!("cannot read the ConfigMap {namespace}/{name}"))?;

        // The entry of a CEL policy, such as `vpol.validate.kyverno.svc-fail`, has that policy's selector.
        let is_classic = |it: &&WebhookEntry| {
            it.configuration.starts_with("kyverno-resource-") && !it.name().contains("pol.")
        };
        let has_pods = |it: &&Object| {
            it.spec()["replicas"] != 0 || it.0["status"]["replicas"].as_u64() > Some(0)
        };
        let working = deployments
            .iter()
            .filter(|it| runs(it, "background-controller"));
        Ok(Self {
            namespace: namespace.to_owned(),
            background_controllers: working.filter(has_pods).cloned().collect(),
            admission_controller: admission_controller.cloned(),
            data: config_map
                .map(|mut it| it["data"].take())
                .unwrap_or_default(),
            entries: own_entries.filter(is_classic).cloned().collect(),
        })
    }

    /// Whether its webhooks are registered, and yet its admission controller was not found.
    pub fn runs_unseen(&self) -> bool {
        !self.entries.is_empty() && self.admission_controller.is_none()
    }

    /// Why a PolicyException has no effect in Kyverno. To export it would give it one.
    pub(super) fn why_ignored(&self, object: &Object) -> Option<String> {
        if !object.is_exception() {
            return None;
        }
        if self.admission_controller.is_none() {
            return Some("it is not known whether Kyverno honours it".to_owned());
        }
        let is_old = self
            .minor()
            .is_some_and(|it| it < FIRST_MINOR_TO_NEED_A_NAMESPACE);
        match self.flag("exceptionNamespace").unwrap_or_default() {
            _ if !self.is_on("enablePolicyException") => {
                Some("Kyverno runs without --enablePolicyException".to_owned())
            }
            "" if !is_old => Some("Kyverno runs without --exceptionNamespace".to_owned()),
            only if ["", "*", object.namespace()].contains(&only) => None,
            only => Some(format!(
                "Kyverno honours only those in the namespace {only}"
            )),
        }
    }

    pub(super) fn configuration(&self, objects: &[Object]) -> Configuration {
        let mut configuration = Configuration::default();
        resource_filters::add(
            self.setting("resourceFilters"),
            &self.namespace,
            &mut configuration,
        );
        self.add_subjects(&mut configuration);
        self.add_selectors(&mut configuration);
        configuration.problems.extend(self.unsupported_options());

        let namespace = &self.namespace;
        if self.data.is_null() {
            configuration.notes.push(format!(
                "Kyverno has no ConfigMap in the namespace {namespace}, and so no filters"
            ));
        }
        if self.admission_controller.is_none() && objects.iter().any(Object::is_exception) {
            configuration.problems.push(format!(
                "Kyverno's admission controller is not in the namespace {namespace}, and its flags say which \
                 PolicyExceptions count: copy those that do into the policies"
            ));
        }
        if self.is_on("forceFailurePolicyIgnore") {
            let note = "Kyverno runs with --forceFailurePolicyIgnore, and here each policy's own failurePolicy counts";
            configuration.notes.push(note.to_owned());
        }
        configuration
    }

    fn add_subjects(&self, configuration: &mut Configuration) {
        let list = |key| {
            self.setting(key)
                .split(',')
                .map(str::trim)
                .filter(|it| !it.is_empty())
        };
        let keys = [
            "excludeGroups",
            "excludeUsernames",
            "excludeRoles",
            "excludeClusterRoles",
        ];
        let included = keys
            .into_iter()
            .flat_map(list)
            .find(|it| it.starts_with('!'));
        for (key, ours) in keys
            .into_iter()
            .zip([Some("groups"), Some("users"), None, None])
        {
            let excluded = Vec::from_iter(list(key).filter(|it| !it.starts_with('!')));
            let obstacle = match (ours, included) {
                _ if excluded.is_empty() => continue,
                (Some(ours), None) => {
                    configuration
                        .exemptions
                        .push(json!({"reason": format!("Kyverno's {key}"), ours: excluded}));
                    continue;
                }
                (Some(_), Some(included)) => format!("an exemption cannot leave out {included}"),
                (None, _) => "an exemption cannot name a role".to_owned(),
            };
            configuration.problems.push(format!(
                "Kyverno's {key} has {}, but {obstacle}: add exemptions for the users and groups that need them",
                excluded.join(", ")
            ));
        }
    }

    fn add_selectors(&self, configuration: &mut Configuration) {
        let mut parsed = |key| match self.setting(key) {
            "" => Value::Null,
            json => serde_json::from_str(json).unwrap_or_else(|error| {
                configuration
                    .problems
                    .push(format!("Kyverno's {key} cannot be read: {error}"));
                Value::Null
            }),
        };
        let (webhooks, conditions) = (parsed("webhooks"), parsed("matchConditions"));
        // Older releases have a list, and use its first item.
        let webhook = webhooks.get(0).unwrap_or(&webhooks);
        let filters =
            json!({"objectSelector": webhook["objectSelector"], "matchConditions": conditions});
        configuration.refuse_other_filters("Kyverno's webhook", &filters);

        let live = self
            .entries
            .iter()
            .map(|it| requirements(&it.entry["namespaceSelector"]));
        let mut all = live.reduce(|one, other| &one & &other).unwrap_or_default();
        all.extend(requirements(&webhook["namespaceSelector"]));
        let is_by_name =
            |it: &Requirement| it.key == NAMESPACE_NAME && it.operator == Operator::NotIn;
        let (by_name, by_labels): (Vec<_>, Vec<_>) = all.into_iter().partition(is_by_name);
        let reason = "Kyverno's webhook left them out";
        let names = BTreeSet::from_iter(by_name.into_iter().flat_map(|it| it.values));
        configuration.exempt_namespaces(reason, names, json!({}));
        for requirement in by_labels {
            let selector = json!({"matchExpressions": [requirement.negated()]});
            configuration
                .exemptions
                .push(json!({"reason": reason, "namespaceSelector": selector}));
        }
    }

    fn unsupported_options(&self) -> impl Iterator<Item = String> {
        let is_set = |flag| self.flag(flag).is_some_and(|it| !it.is_empty());
        let has_other_registry = !["", "docker.io"].contains(&self.setting("defaultRegistry"))
            || self.setting("enableDefaultRegistryMutation") == "false";
        let options = [
            (
                has_other_registry,
                "defaultRegistry",
                "an image with no registry is in docker.io here",
            ),
            (
                is_set("imagePullSecrets"),
                "--imagePullSecrets",
                "name them in each image rule's credentials",
            ),
            (
                is_set("imageSignatureRepository"),
                "--imageSignatureRepository",
                "give each image rule its repository",
            ),
            (
                self.is_on("protectManagedResources"),
                "--protectManagedResources",
                "write a policy that protects generated objects",
            ),
        ];
        let in_use = options.into_iter().filter(|(is_used, ..)| *is_used);
        in_use.map(|(_, option, advice)| format!("Kyverno's {option} has no counterpart: {advice}"))
    }

    fn setting(&self, key: &str) -> &str {
        self.data[key].as_str().unwrap_or_default().trim()
    }

    fn is_on(&self, flag: &str) -> bool {
        self.flag(flag)
            .is_some_and(|it| ["", "1", "t", "true"].contains(&&*it.to_lowercase()))
    }

    /// The value of one of the admission controller's flags, which is empty if it has none. As in
    /// Go, one dash will do, and the last of several counts.
    fn flag(&self, name: &str) -> Option<&str> {
        let containers = self.admission_controller.iter().flat_map(containers);
        let arguments = Vec::from_iter(containers.flat_map(|it| texts(&it["args"])));
        let value_at = |index: usize| {
            let rest = arguments[index]
                .strip_prefix('-')?
                .trim_start_matches('-')
                .strip_prefix(name)?;
            let next = arguments
                .get(index + 1)
                .copied()
                .filter(|it| !it.starts_with('-'));
            if rest.is_empty() {
                Some(next.unwrap_or_default())
            } else {
                rest.strip_prefix('=')
            }
        };
        (0..arguments.len()).rev().find_map(value_at)
    }

    /// The 17 of an image that is tagged v1.17.1.
    fn minor(&self) -> Option<u32> {
        let mut images = self
            .admission_controller
            .iter()
            .flat_map(containers)
            .map(|it| text_at(it, "/image"));
        images.find_map(|it| it.split_once(":v1.")?.1.split('.').next()?.parse().ok())
    }
}

fn containers(deployment: &Object) -> impl Iterator<Item = &Value> {
    items(&deployment.spec()["template"]["spec"]["containers"]).iter()
}

fn is_kyvernos(deployment: &Value) -> bool {
    let pointers = [
        "/metadata/name",
        "/metadata/labels/app.kubernetes.io~1part-of",
        "/spec/template/spec/containers/0/image",
    ];
    pointers
        .iter()
        .any(|it| text_at(deployment, it).contains(DEFAULT_NAME))
}

/// Before 1.10, one Deployment ran every controller.
fn runs(deployment: &Object, controller: &str) -> bool {
    let component = text_at(
        &deployment.0,
        "/metadata/labels/app.kubernetes.io~1component",
    );
    [component, deployment.name()]
        .iter()
        .any(|it| it.ends_with(controller) || *it == DEFAULT_NAME)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn honours_the_exceptions_that_the_flags_do() {
        let on = "--enablePolicyException=true";
        for (tag, arguments, is_honoured) in [
            ("v1.17.1", vec![on, "--exceptionNamespace=shop"], true),
            (
                "v1.17.1",
                vec!["-enablePolicyException", "--exceptionNamespace", "*"],
                true,
            ),
            ("v1.17.1", vec![on, "--exceptionNamespace=kyverno"], false),
            (
                "v1.17.1",
                vec![
                    on,
                    "--exceptionNamespace=*",
                    "--enablePolicyException=false",
                ],
                false,
            ),
            ("v1.17.1", vec![on], false),
            ("v1.12.6", vec![on], true),
        ] {
            let container = json!({"image": format!("kyverno:{tag}"), "args": arguments});
            let deployment = json!({"spec": {"template": {"spec": {"containers": [container]}}}});
            let kyverno = Kyverno {
                admission_controller: Some(Object(deployment)),
                ..Kyverno::default()
            };
            let exception =
                Object(json!({"kind": "PolicyException", "metadata": {"namespace": "shop"}}));
            assert_eq!(
                kyverno.why_ignored(&exception).is_none(),
                is_honoured,
                "{container}"
            );
        }
    }

    #[test]
    fn exempts_no_more_than_kyverno_does() {
        let configuration = |data| {
            Kyverno {
                data,
                ..Kyverno::default()
            }
            .configuration(&[])
        };
        let selector = json!([{"namespaceSelector": {"matchLabels": {"checked": "yes"}}}]);
        let plain = configuration(
            json!({"excludeGroups": "system:nodes", "webhooks": selector.to_string()}),
        );
        assert_eq!(plain.exemptions[0]["groups"], json!(["system:nodes"]));
        assert_eq!(
            plain.exemptions[1]["namespaceSelector"]["matchExpressions"],
            json!([{"key": "checked", "operator": "NotIn", "values": ["yes"]}])
        );
        assert!(plain.problems.is_empty());

        let narrowed = configuration(
            json!({"excludeGroups": "ops", "excludeUsernames": "!intern", "excludeRoles": "admin"}),
        );
        assert_eq!((narrowed.exemptions.len(), narrowed.problems.len()), (0, 2));
    }
}
