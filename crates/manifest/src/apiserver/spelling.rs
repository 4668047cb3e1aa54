//! Tells a misspelt `apiVersion` or `kind`, which kubectl refuses, from a kind that is not known.

use admission::quote;
use admission::{is_dns_label, is_subdomain};
use strsim::osa_distance;

use super::kinds::{Kind, Kinds};

impl Kinds {
    /// What is wrong with a document's `apiVersion` and `kind`, if no cluster could serve them.
    /// Each is empty where the document has none. `keys` are those at its top level.
    ///
    /// A removed version is no misspelling, nor is a kind that a later Kubernetes may have.
    pub fn misspelling(&self, api_version: &str, name: &str, keys: &[&str]) -> Option<String> {
        if self.find(api_version, name).is_some() {
            return None;
        }
        if api_version.is_empty() || name.is_empty() {
            return self.missing_key(api_version, name, keys);
        }
        if !is_api_version(api_version) {
            return Some(format!("{} is not an apiVersion", escaped(api_version)));
        }
        if !is_dns_label(&name.to_ascii_lowercase()) {
            return Some(format!("{} is not the name of a kind", escaped(name)));
        }
        let written = Kind::guess(api_version, name);
        let candidates = self.iter().filter(|it| self.is_meant_by(&written, it));
        let advice = match candidates.max_by_key(|it| (it.group == written.group, it.name == name))
        {
            Some(meant) => format!("write {} {}", meant.api_version(), meant.name),
            None if !self.knows_all_of(api_version) => return None,
            None if name == "LIST" || name.starts_with(char::is_lowercase) => {
                "write the kind as `kubectl api-resources` spells it".to_owned()
            }
            None => return None,
        };
        Some(format!(
            "there is no kind {name} in {api_version}: {advice}"
        ))
    }

    /// A repository has other YAML too, so only what looks like an object is held to have both.
    fn missing_key(&self, api_version: &str, name: &str, keys: &[&str]) -> Option<String> {
        if !keys.iter().any(|it| it.eq_ignore_ascii_case("metadata")) {
            return None;
        }
        for (right, value) in [("apiVersion", api_version), ("kind", name)] {
            let is_near = |key: &&&str| {
                **key != right
                    && osa_distance(&key.trim().to_lowercase(), &right.to_lowercase()) <= 1
            };
            if let Some(key) = keys.iter().find(is_near).filter(|_| value.is_empty()) {
                return Some(format!("{} is not a key: write {right}", escaped(key)));
            }
        }
        match (api_version, name) {
            ("", "") => None,
            ("", _) => (self.namesake(name)).map(|_| format!("this {name} has no apiVersion")),
            _ => {
                let group = Kind::guess(api_version, name).group;
                let is_known = !group.is_empty() && self.iter().any(|it| it.group == group);
                (is_known || self.knows_all_of(api_version))
                    .then(|| format!("this {} object has no kind", escaped(api_version)))
            }
        }
    }

    fn is_meant_by(&self, written: &Kind, known: &Kind) -> bool {
        let is_namesake = written.name.eq_ignore_ascii_case(&known.name);
        let is_closed = self.knows_all_of(&written.api_version());
        if is_closed && !is_namesake {
            return written.group == known.group
                && !is_prerelease(&written.version)
                && is_near(&written.name, known);
        }
        if is_closed || written.group == known.group {
            let was_or_will_be_served =
                written.name == known.name && is_prerelease(&written.version);
            return is_namesake && !was_or_will_be_served;
        }
        // A CRD may reuse a kind's name, but only in a group that has a dot.
        is_namesake
            && (!written.group.contains('.')
                || osa_distance(&written.group, &known.group) == 1
                || known.group.starts_with(&written.group)
                || written.group == format!("{}.k8s.io", known.group))
    }
}

/// Whether `name` is a slip of the keyboard away from the kind's, or is its resource or its start.
fn is_near(name: &str, kind: &Kind) -> bool {
    let (name, right) = (name.to_lowercase(), kind.name.to_lowercase());
    let slips = if right.len() < 8 { 1 } else { 2 };
    osa_distance(&name, &right) <= slips
        || name == kind.resource
        || name.len() > right.len() / 2 && right.starts_with(&name) && name != "config"
}

fn is_api_version(text: &str) -> bool {
    match text.split_once('/') {
        Some((group, version)) => is_subdomain(group) && is_dns_label(version),
        None => is_dns_label(text),
    }
}

/// Such as `v1beta1`.
fn is_prerelease(version: &str) -> bool {
    let is_number = |it: &str| it.parse::<u8>().is_ok();
    let numbers = version
        .strip_prefix('v')
        .and_then(|it| it.split_once("alpha").or(it.split_once("beta")));
    numbers.is_some_and(|(major, minor)| is_number(major) && is_number(minor))
}

/// With a no-break space or a look-alike letter made visible.
fn escaped(text: &str) -> String {
    match text.is_ascii() {
        true => quote(text).to_string(),
        false => format!("\"{:.200}\"", text.escape_default().to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn misspelling(types: &str) -> Option<String> {
        let (api_version, name) = types.split_once(' ').unwrap();
        let redis = Kind::guess("cache.example/v1", "Redis");
        let mut kinds = Kinds::built_in([]);
        kinds.learn(redis);
        kinds.misspelling(api_version, name, &["metadata"])
    }

    #[test]
    fn names_the_kind_that_was_meant() {
        for types in [
            "apps/v1 DEPLOYMENT",
            "apps/v1 deployment",
            "apps/v1 Deploymnet",
            "apps/v1 Deployments",
            "apps/v1 Deploy",
            "apps/v2 Deployment",
            "apps/1 Deployment",
            "app/v1 Deployment",
            "apps Deployment",
            "v1 Deployment",
            "batch/v1 Deployment",
            "apps.k8s.io/v1 Deployment",
            "extensions/v1beta1 deployment",
        ] {
            let said = misspelling(types).unwrap_or_default();
            assert!(
                said.ends_with("write apps/v1 Deployment"),
                "{types}: {said}"
            );
        }
        assert!(misspelling("cache.example/v1 REDIS").is_some());
        assert!(misspelling("rbac.authorization.k8s/v1 Role").is_some());
    }

    #[test]
    fn an_object_of_a_known_group_needs_a_kind() {
        assert!(
            misspelling("cache.example/v1 ")
                .unwrap()
                .ends_with("has no kind")
        );
        assert_eq!(misspelling("other.example/v1 "), None);
    }

    #[test]
    fn shows_a_character_that_cannot_be_seen() {
        assert_eq!(
            misspelling("\u{a0}apps/v1 Deployment").unwrap(),
            r#""\u{a0}apps/v1" is not an apiVersion"#
        );
    }

    #[test]
    fn passes_what_some_cluster_or_another_tool_takes() {
        for types in [
            "extensions/v1beta1 Deployment",
            "batch/v1beta1 CronJob",
            "admissionregistration.k8s.io/v1 MutatingAdmissionPolicy",
            "serving.knative.dev/v1 Service",
            "networking.x-k8s.io/v1 Ingress",
            "cache.example/v1 Valkey",
            "skaffold/v4beta6 Config",
            "v1 Config",
            "v1 Template",
            "v1 List",
        ] {
            assert_eq!(misspelling(types), None, "{types}");
        }
    }
}
