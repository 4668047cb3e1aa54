//! Finds the names in exemptions that can match nothing, and so are probably misspelt.

use admission::RuleName;
use admission::unstructured::items;
use serde_json::Value;

use crate::policies::Policies;
use crate::webhooks;

/// What any webhook may report, beside its own rules.
const COMMON_RULES: [&str; 4] = [
    "internal-error",
    "lookup-failed",
    "too-many-violations",
    "unreadable",
];

/// One for each such entry of `rules` or `kinds` in the `settings` document.
pub(crate) fn warnings(settings: &Value, policies: &Policies) -> Vec<String> {
    let mut warnings = Vec::new();
    for (index, exemption) in items(&settings["exemptions"]).iter().enumerate() {
        let texts =
            |key: &str| Vec::from_iter(items(&exemption[key]).iter().filter_map(Value::as_str));
        let (named, rules) = (texts("webhooks"), texts("rules"));
        let mut known = Vec::from(COMMON_RULES.map(RuleName::from));
        let hooks = webhooks::ALL.iter().filter(|_| !rules.is_empty());
        for hook in hooks.filter(|it| named.is_empty() || named.contains(&it.function())) {
            let sets = webhooks::phase_of(hook).map(|it| policies.set(it));
            known.extend(hook.rules.iter().map(|&it| it.into()));
            known.extend(
                sets.iter()
                    .flat_map(|it| it.rules())
                    .map(|it| it.name.clone()),
            );
        }
        for rule in rules {
            if !known.iter().any(|it| it.is_selected_by(rule)) {
                let spellings = known.iter().flat_map(|it| [it.policy(), it.to_string()]);
                let nearest = spellings.min_by_key(|it| strsim::osa_distance(it, rule));
                warnings.push(format!(
                    "exemptions[{index}]: rules: {rule:?} matches no given policy and no built-in \
                     rule of its webhooks, so it exempts nothing. The nearest is {:?}",
                    nearest.unwrap_or_default()
                ));
            }
        }
        for kind in texts("kinds") {
            if kind.starts_with(char::is_lowercase) {
                warnings.push(format!(
                    "exemptions[{index}]: kinds: {kind:?} matches nothing: write a kind, such as Deployment"
                ));
            }
        }
    }
    warnings
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn warnings_for(exemption: Value) -> Vec<String> {
        let policies = Policies::read(
            &["../../examples/policies/no-latest-tag".into()],
            &mut Vec::new(),
        );
        warnings(&json!({"exemptions": [exemption]}), &policies)
    }

    #[test]
    fn names_a_rule_that_matches_nothing_and_the_nearest_one() {
        for (written, nearest) in [
            ("no-latst-tag", "no-latest-tag"),
            ("run-as-nonroot", "run-as-non-root"),
        ] {
            let [warning] = &warnings_for(json!({"rules": ["no-*", written]}))[..] else {
                panic!("expected one warning for {written}");
            };
            assert!(warning.starts_with(&format!("exemptions[0]: rules: {written:?} matches no")));
            assert!(warning.ends_with(&format!("The nearest is {nearest:?}")));
        }
    }

    #[test]
    fn a_rule_must_be_one_of_the_exemptions_own_webhooks() {
        let with = |webhook| json!({"rules": ["no-latest-tag"], "webhooks": [webhook]});
        assert_eq!(warnings_for(with("policy-validate")).len(), 0);
        assert_eq!(warnings_for(with("deployment-validate")).len(), 1);
    }

    #[test]
    fn names_a_resource_that_is_given_as_a_kind() {
        let found = warnings_for(json!({"kinds": ["Pod", "deployments"]}));
        assert!(matches!(&found[..], [only] if only.contains("\"deployments\" matches nothing")));
    }

    #[test]
    fn knows_each_rule_in_the_manual() {
        let pages = ["built-in-webhooks", "nodemaintenance"]
            .map(|it| std::fs::read_to_string(format!("../../docs/reference/{it}.md")).unwrap());
        let text = pages.concat();
        let tables = text.split("\n\n").filter(|it| it.starts_with("| Rule"));
        let cells = tables
            .flat_map(str::lines)
            .flat_map(|it| it.split('|').nth(1));
        let rules = Vec::from_iter(cells.flat_map(|it| it.split('`').skip(1).step_by(2)));
        assert!(rules.len() > 25, "{rules:?}");
        assert_eq!(warnings_for(json!({"rules": rules})), [""; 0]);
    }
}
