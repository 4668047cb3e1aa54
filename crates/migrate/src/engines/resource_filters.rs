//! Kyverno's `resourceFilters`, which are written `[KIND,NAMESPACE,NAME]`, as `excludeResources`.

use admission::{ExcludedResource, SYSTEM_NAMESPACES};
use serde::Deserialize;
use serde_json::json;
use wildmatch::WildMatch;

use super::configuration::Configuration;

/// The kinds that go away with Kyverno. Each also has a form that begins with `Cluster`.
const OWN_KINDS: [&str; 6] = [
    "AdmissionReport",
    "BackgroundScanReport",
    "EphemeralReport",
    "GenerateRequest",
    "ReportChangeRequest",
    "UpdateRequest",
];

/// Adds `filters` to `configuration`, less those for the objects of a Kyverno in `own_namespace`.
pub fn add(filters: &str, own_namespace: &str, configuration: &mut Configuration) {
    // The filters with one namespace and one name become one entry.
    let mut grouped = Vec::<([&str; 2], Vec<&str>)>::new();
    for filter in filters
        .split('[')
        .filter_map(|it| Some(it.split_once(']')?.0))
    {
        let [kind, namespace, name] = match *Vec::from_iter(filter.split(',')) {
            [kind, namespace, name]
                if is_valid(kind) && !namespace.is_empty() && !name.is_empty() =>
            {
                [kind, namespace, name]
            }
            _ => {
                configuration.problems.push(format!(
                    "Kyverno's resourceFilters has [{filter}], which is not [KIND,NAMESPACE,NAME]: if it \
                     is needed, add it to excludeResources"
                ));
                continue;
            }
        };
        if ["*", "*/*"].contains(&kind) && name == "*" {
            let covered = SYSTEM_NAMESPACES
                .into_iter()
                .filter(|it| WildMatch::new(namespace).matches(it));
            configuration.unchecked_system_namespaces.extend(covered);
        }
        let bare_kind = kind
            .split('/')
            .next()
            .unwrap_or_default()
            .trim_start_matches("Cluster");
        let is_own_role = ["Role", "RoleBinding"].contains(&bare_kind) && name.contains("kyverno");
        if namespace == own_namespace || OWN_KINDS.contains(&bare_kind) || is_own_role {
            continue;
        }
        match grouped
            .iter_mut()
            .find(|(place, _)| *place == [namespace, name])
        {
            Some((_, kinds)) => kinds.push(kind),
            None => grouped.push(([namespace, name], vec![kind])),
        }
    }
    for ([namespace, name], kinds) in grouped {
        let mut entry = json!({"kinds": kinds});
        for (key, glob) in [("namespaces", namespace), ("names", name)] {
            if glob != "*" {
                entry[key] = json!([glob]);
            }
        }
        configuration.excluded_resources.push(entry);
    }
}

fn is_valid(kind: &str) -> bool {
    ExcludedResource::deserialize(json!({"kinds": [kind]})).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_all_but_kyvernos_own_objects() {
        let filters = "[*/*,kyverno,*] [Event,*,*]\n[*/*,kube-system,*][Node/?*,*,*] [ClusterEphemeralReport,*,*] \
                       [ClusterRole,*,kyverno:admission-controller] [Pod/*,kyverno,kyverno-*] [ConfigMap,ci,cache-*] [Pod,ci]";
        let mut configuration = Configuration::default();
        add(filters, "kyverno", &mut configuration);
        assert_eq!(
            json!(configuration.excluded_resources),
            json!([
                {"kinds": ["Event", "Node/?*"]},
                {"kinds": ["*/*"], "namespaces": ["kube-system"]},
                {"kinds": ["ConfigMap"], "namespaces": ["ci"], "names": ["cache-*"]},
            ])
        );
        assert_eq!(
            configuration.unchecked_system_namespaces,
            ["kube-system"].into()
        );
        assert!(matches!(&configuration.problems[..], [problem] if problem.contains("[Pod,ci]")));
    }
}
