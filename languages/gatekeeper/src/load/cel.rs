//! A template's CEL. It is loaded as the ValidatingAdmissionPolicy that it stands for.

use admission_cel::Cel;
use admission_policy::{
    Diagnostic, Document, Language, Phase, Purpose, ResourceRule, Rule, VERSION,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Loader, Unknown};

const ANY_OBJECT: &str = "has(request.operation) && request.operation == 'DELETE' && object == null ? oldObject : object";
/// `anyObject` and `params` come before the template's own variables.
const ADDED_VARIABLES: usize = 2;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Source {
    validations: Vec<Value>,
    variables: Vec<Value>,
    #[serde(alias = "matchCondition")]
    match_conditions: Vec<Value>,
    failure_policy: Option<String>,
    /// Placement decides where a rule runs.
    #[serde(rename = "generateVAP")]
    _generate_vap: bool,
    #[serde(flatten)]
    unknown: Unknown,
}

impl Loader<'_> {
    /// The rule for the CEL at `path`. `parameters` is the expression that gives `variables.params`.
    pub(super) fn cel_rule(
        &mut self,
        template: &Document,
        path: &str,
        parameters: &str,
        rules: &[ResourceRule],
    ) -> Option<Rule> {
        let source: Source = self.read(template, path)?;
        self.warn_of_unknown(template, path, source.unknown.keys());
        let added: [_; ADDED_VARIABLES] = [("anyObject", ANY_OBJECT), ("params", parameters)]
            .map(|(name, expression)| json!({"name": name, "expression": expression}));
        let policy = json!({
            "apiVersion": VERSION,
            "kind": Phase::Validate.policy_kind(),
            "metadata": {"name": template.name().to_lowercase()},
            "spec": {
                "matchConstraints": {"resourceRules": rules},
                "matchConditions": source.match_conditions,
                "variables": ([&added, &source.variables[..]].concat()),
                "validations": source.validations,
                "failurePolicy": source.failure_policy,
            },
        });
        let (document, prefix) = (template.clone(), path.to_owned());
        let line_of = move |field: &str| document.origin(&in_template(&prefix, field)).line;
        let policy = Document::new(template.origin(path).file, policy, line_of);
        // Each message begins with the policy's kind and name, and then has the field's path.
        let reworded = |it: Diagnostic| match it.message.splitn(3, ": ").collect::<Vec<_>>()[..] {
            [_, field, problem] => template.diagnostic(
                &in_template(path, field),
                problem
                    .replace(
                        "give the policy a paramKind",
                        "a constraint's parameters are in variables.params",
                    )
                    .replace(
                        "repeat its expression",
                        "move the test into the validations",
                    ),
            ),
            _ => it,
        };
        // A test's policy needs no binding, and this one has its constraint in place of one.
        let (mut loaded, errors) = Cel.load(&[policy], Purpose::Test, Phase::Validate);
        if !errors.is_empty() {
            self.errors.extend(errors.into_iter().map(reworded));
            return None;
        }
        let warnings = loaded.warnings.into_iter();
        let of_the_source = warnings.filter(|it| !it.message.contains("spec.matchConstraints"));
        self.loaded.warnings.extend(of_the_source.map(reworded));
        loaded.set.policies.pop()?.rules.pop()
    }
}

/// Where a field of the policy is written in the template, whose CEL is at `source`.
fn in_template(source: &str, field: &str) -> String {
    let variable = field
        .strip_prefix("spec.variables[")
        .and_then(|it| it.split_once(']'));
    let index =
        variable.and_then(|(index, _)| index.parse::<usize>().ok()?.checked_sub(ADDED_VARIABLES));
    match (variable, index, field.strip_prefix("spec.")) {
        (Some((_, rest)), Some(index), _) => format!("{source}.variables[{index}]{rest}"),
        (None, _, Some(rest)) => format!("{source}.{rest}"),
        _ => source.to_owned(),
    }
}
