//! Lets the rules of a policy share a native policy if they have one match.
//!
//! The API server's CPU for a write grows with the number of policies that match it.
//!
//! The native policy that has a policy's first rule takes the policy's name, and any other is named
//! after its own first rule. So when rules part, `kubectl apply` replaces the one that they shared.

use std::collections::{BTreeSet, VecDeque};

use admission::RuleName;
use admission::unstructured::items;
use admission_policy::{DISABLED_RULES_VARIABLE, POLICY_ANNOTATION, Share};
use serde_json::{Value, json};

/// A policy may have 20 audit annotations, and has the cost budget of ten expressions.
const MOST_RULES: usize = 10;
/// `kubectl apply` keeps a copy of an object in its annotations, which hold 256 KiB.
const MOST_BYTES: usize = 100_000;
/// The lists in a native policy's `spec` to which each rule adds.
const LISTS: [&str; 3] = ["variables", "validations", "auditAnnotations"];

/// Native objects, and the rules that they run.
#[derive(Clone)]
pub struct NativeRules {
    /// There is at least one.
    pub rules: Vec<RuleName>,
    /// The first policy among them has the provenance annotation.
    pub objects: Vec<Value>,
}

/// The names of the rules that a native object was made from. A parameter has none.
pub fn annotated_rules(object: &Value) -> Vec<String> {
    let annotation = object["metadata"]["annotations"][POLICY_ANNOTATION].as_str();
    let names = |text: &str| serde_json::from_str(text).unwrap_or_else(|_| vec![text.to_owned()]);
    annotation.map(names).unwrap_or_default()
}

/// Joins those of `separate`, which have one rule each, that can be joined. `lower` gives a rule's
/// objects for its share, unless that is too small for it.
pub fn share(
    separate: Vec<NativeRules>,
    lower: impl Fn(&RuleName, Share) -> Option<Vec<Value>>,
) -> Vec<NativeRules> {
    let mut taken = BTreeSet::from_iter(separate.iter().flat_map(NativeRules::names));
    let (mut waiting, mut groups) = (VecDeque::from(separate), Vec::<NativeRules>::new());
    while let Some(first) = waiting.pop_front() {
        if !first.rules[0].has_rule() {
            groups.push(first);
            continue;
        }
        let (policy, matching) = (first.policy(), first.matching());
        let siblings = waiting.iter().take_while(|it| it.policy() == policy);
        let alike = siblings.filter(|it| it.matching() == matching);
        let rules = [&first].into_iter().chain(alike).map(|it| &it.rules[0]);
        let mut group = join(&Vec::from_iter(rules.take(MOST_RULES)), &lower).unwrap_or(first);
        waiting.retain(|it| !group.rules.contains(&it.rules[0]));

        if groups.last().is_none_or(|it| it.policy() != policy) {
            let renamed = group.renamed(&RuleName::from(policy.as_str()).object_name());
            let others = &taken - &group.names();
            if others.is_disjoint(&renamed.names()) {
                taken.extend(renamed.names());
                group = renamed;
            }
        }
        groups.push(group);
    }
    groups
}

/// The first of `rules` with those of the others that fit, if any does.
fn join(
    rules: &[&RuleName],
    lower: impl Fn(&RuleName, Share) -> Option<Vec<Value>>,
) -> Option<NativeRules> {
    let (&first, others) = rules.split_first().filter(|_| rules.len() > 1)?;
    let lowered = |rule: &RuleName, position| {
        let rule_count = rules.len();
        let objects = lower(
            rule,
            Share {
                position,
                rule_count,
            },
        )?;
        let rules = vec![rule.clone()];
        Some(NativeRules { rules, objects })
    };
    let mut group = lowered(first, 1)?;
    for &rule in others {
        let next = lowered(rule, group.rules.len() + 1);
        if let Some(joined) = next.and_then(|it| group.with(&it)) {
            group = joined;
        }
    }
    (group.rules.len() > 1).then_some(group)
}

impl NativeRules {
    fn policy(&self) -> String {
        self.rules[0].policy()
    }

    fn names(&self) -> BTreeSet<String> {
        let names = self.objects.iter().map(|it| &it["metadata"]["name"]);
        names.filter_map(Value::as_str).map(str::to_owned).collect()
    }

    /// With `name` in place of the first rule's, at the start of each object's name.
    fn renamed(&self, name: &str) -> Self {
        let (old, mut renamed) = (self.rules[0].object_name(), self.clone());
        for object in &mut renamed.objects {
            for path in ["/metadata/name", "/spec/policyName"] {
                if let Some(Value::String(text)) = object.pointer_mut(path) {
                    *text = text.replacen(&old, name, 1);
                }
            }
        }
        renamed
    }

    /// All that rules must have in common: which requests they are for, and their actions.
    fn matching(&self) -> Vec<Value> {
        let mut objects = self.renamed("").objects;
        for object in &mut objects {
            object["metadata"]["annotations"].take();
            if let Some(spec) = object["spec"].as_object_mut() {
                spec.retain(|key, _| !LISTS.contains(&key.as_str()));
            }
        }
        objects
    }

    /// `None` if the two differ in their match or in a variable, or are too large together.
    fn with(&self, other: &Self) -> Option<Self> {
        if self.matching() != other.matching() {
            return None;
        }
        let mut joined = self.clone();
        joined.rules.extend_from_slice(&other.rules);
        let names = json!(Vec::from_iter(joined.rules.iter().map(ToString::to_string)));
        for (object, more) in joined.objects.iter_mut().zip(&other.objects) {
            object["metadata"]["annotations"][POLICY_ANNOTATION] = names.to_string().into();
            for list in LISTS {
                let present = items(&object["spec"][list]);
                let new = items(&more["spec"][list])
                    .iter()
                    .filter(|it| !present.contains(it));
                let all = Vec::from_iter(present.iter().chain(new).cloned());
                if !all.is_empty() {
                    object["spec"][list] = all.into();
                }
            }
            if !has_distinct_variables(object) || object.to_string().len() > MOST_BYTES {
                return None;
            }
        }
        Some(joined)
    }
}

/// Rules that are written in CEL choose their variables' names.
fn has_distinct_variables(policy: &Value) -> bool {
    let mut names = BTreeSet::from([Some(DISABLED_RULES_VARIABLE)]);
    (items(&policy["spec"]["variables"]).iter()).all(|it| names.insert(it["name"].as_str()))
}
