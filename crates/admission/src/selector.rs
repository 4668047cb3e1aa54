//! Label selectors.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::json::Raw;
use crate::names::{SHORT_NAME, is_label_key, is_label_value};

/// The label that the API server gives every Namespace.
pub const NAMESPACE_NAME: &str = "kubernetes.io/metadata.name";

/// An object's labels.
pub type Labels = BTreeMap<String, String>;

/// A `LabelSelector`. The default selects everything.
#[derive(
    Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema,
)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Selector {
    /// The labels that must have these values.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub match_labels: Labels,
    /// What else must hold.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub match_expressions: Vec<Requirement>,
}

/// What a selector asks of one label.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Requirement {
    /// The label's key.
    pub key: String,
    /// How it relates to the values.
    pub operator: Operator,
    /// The values of `In` and `NotIn`.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub values: BTreeSet<String>,
}

/// How a label relates to a requirement's values.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema,
)]
#[expect(missing_docs, reason = "the variants are Kubernetes' own words")]
pub enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
}

impl Selector {
    /// Whether it selects everything.
    pub fn is_empty(&self) -> bool {
        self.match_labels.is_empty() && self.match_expressions.is_empty()
    }

    /// Why the API server would refuse it, each reason with the path of its field.
    pub fn problems(&self) -> Vec<(String, String)> {
        let mut problems = Vec::new();
        for (key, value) in &self.match_labels {
            problems.extend(label_problem(key, [value]).map(|it| ("matchLabels".to_owned(), it)));
        }
        for (index, requirement) in self.match_expressions.iter().enumerate() {
            let takes_values = matches!(requirement.operator, Operator::In | Operator::NotIn);
            let misuse = (takes_values == requirement.values.is_empty()).then(|| {
                "In and NotIn need values, and Exists and DoesNotExist take none".to_owned()
            });
            let found = label_problem(&requirement.key, &requirement.values)
                .into_iter()
                .chain(misuse);
            problems.extend(found.map(|it| (format!("matchExpressions[{index}]"), it)));
        }
        problems
    }

    /// Whether it selects an object with these labels.
    pub fn selects(&self, labels: &Labels) -> bool {
        self.allows(|_| true, |key| labels.get(key).map(String::as_str))
    }

    /// Whether the requirements on the keys that are known hold.
    pub fn allows<'a>(
        &self,
        is_known: impl Fn(&str) -> bool,
        label: impl Fn(&str) -> Option<&'a str>,
    ) -> bool {
        let mut equalities = self.match_labels.iter().filter(|(key, _)| is_known(key));
        let mut others = (self.match_expressions.iter()).filter(|each| is_known(&each.key));
        equalities.all(|(key, value)| label(key) == Some(value))
            && others.all(|each| each.allows(label(&each.key)))
    }

    /// Whether a namespace's name is all that it takes to apply it.
    pub fn needs_only_the_name(&self) -> bool {
        self.keys().all(|key| key == NAMESPACE_NAME)
    }

    /// As a match condition, which holds for the object or for the old one.
    pub fn expression(&self) -> String {
        // JSON's strings and lists are CEL's too, and no label's value is a space.
        let test = |Requirement {
                        key,
                        operator,
                        values,
                    }| {
            let label = format!("it.metadata.?labels[?{}]", serde_json::json!(key));
            match operator {
                Operator::In => format!("{label}.orValue(' ') in {}", serde_json::json!(values)),
                Operator::NotIn => {
                    format!("!({label}.orValue(' ') in {})", serde_json::json!(values))
                }
                Operator::Exists => format!("{label}.hasValue()"),
                Operator::DoesNotExist => format!("!{label}.hasValue()"),
            }
        };
        let tests = Vec::from_iter(
            self.and(&Self::default())
                .match_expressions
                .into_iter()
                .map(test),
        );
        format!(
            "[object, oldObject].exists(it, it != null && has(it.metadata) && {})",
            tests.join(" && ")
        )
    }

    /// The labels that it asks about.
    pub fn keys(&self) -> impl Iterator<Item = &str> {
        let others = self.match_expressions.iter().map(|each| &each.key);
        self.match_labels.keys().chain(others).map(String::as_str)
    }

    /// What both select, in a form that does not depend on how they were written.
    pub fn and(&self, other: &Self) -> Self {
        let equalities = self.match_labels.iter().chain(&other.match_labels);
        let equalities = equalities.map(|(key, value)| Requirement {
            key: key.clone(),
            operator: Operator::In,
            values: BTreeSet::from([value.clone()]),
        });
        let others = self
            .match_expressions
            .iter()
            .chain(&other.match_expressions);
        let all: BTreeSet<_> = equalities.chain(others.cloned()).collect();
        Self {
            match_labels: Labels::new(),
            match_expressions: all.into_iter().collect(),
        }
    }
}

fn label_problem<'v>(
    key: &'v String,
    values: impl IntoIterator<Item = &'v String>,
) -> Option<String> {
    let bad_value = values.into_iter().find(|it| !is_label_value(it));
    let text = (!is_label_key(key)).then_some(key).or(bad_value)?;
    Some(format!("{text:?} cannot be in a label: {SHORT_NAME}"))
}

/// As the `labelSelector` of a list.
impl std::fmt::Display for Selector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let spell = |Requirement {
                         key,
                         operator,
                         values,
                     }| match operator {
            Operator::In => format!("{key} in ({})", Vec::from_iter(values).join(",")),
            Operator::NotIn => format!("{key} notin ({})", Vec::from_iter(values).join(",")),
            Operator::Exists => key,
            Operator::DoesNotExist => format!("!{key}"),
        };
        f.write_str(
            &Vec::from_iter(
                self.and(&Self::default())
                    .match_expressions
                    .into_iter()
                    .map(spell),
            )
            .join(","),
        )
    }
}

impl Requirement {
    /// The requirement that holds exactly where this one does not.
    #[must_use]
    pub fn negated(self) -> Self {
        let operator = match self.operator {
            Operator::In => Operator::NotIn,
            Operator::NotIn => Operator::In,
            Operator::Exists => Operator::DoesNotExist,
            Operator::DoesNotExist => Operator::Exists,
        };
        Self { operator, ..self }
    }

    fn allows(&self, value: Option<&str>) -> bool {
        let is_listed = value.is_some_and(|value| self.values.contains(value));
        match self.operator {
            Operator::In => is_listed,
            Operator::NotIn => !is_listed,
            Operator::Exists => value.is_some(),
            Operator::DoesNotExist => value.is_none(),
        }
    }
}

/// The labels of an object. What has no `metadata` cannot have any.
pub fn labels_of(object: Raw<'_>) -> Option<Labels> {
    let labels = object
        .member("metadata")?
        .member("labels")
        .and_then(Raw::members);
    let labels = labels.into_iter().flatten();
    let owned = labels.map(|(key, value)| (key.into(), value.string().unwrap_or_default().into()));
    Some(owned.collect())
}
