//! The parts of a rule that are written in CEL. Each is loaded as a ValidatingAdmissionPolicy.

use admission_cel::Cel;
use admission_policy::{Diagnostic, Document, Language, Phase, Purpose, Rule, VERSION};
use serde_json::{Value, json};

use super::formats;
use super::parser::Parser;

/// For each field of the ValidatingAdmissionPolicy or of its binding, where it was written. The
/// first also stands for the whole.
type Paths = Vec<(&'static str, String)>;

impl Parser<'_> {
    /// `validate.cel` and `celPreconditions` of the rule at `path`.
    pub(super) fn cel(
        &mut self,
        path: &str,
        rule: &formats::Rule,
        cel: &formats::Cel,
    ) -> Option<Rule> {
        let mut validations = cel.expressions.clone();
        for validation in validations.iter_mut().filter_map(Value::as_object_mut) {
            if validation.get("message").is_none_or(|it| it == "") {
                validation.insert("message".to_owned(), rule.validate.message.clone().into());
            }
        }
        let at = |key| format!("{path}.validate.cel.{key}");
        let has_both = cel.param_kind.is_some() == cel.param_ref.is_some();
        self.require(
            has_both,
            &at("paramRef"),
            "give both paramKind and paramRef, or neither",
        )?;
        let spec = json!({
            "matchConditions": rule.cel_preconditions,
            "variables": cel.variables,
            "validations": validations,
            "paramKind": cel.param_kind,
        });
        let paths = vec![
            ("spec.validations", at("expressions")),
            ("spec.matchConditions", format!("{path}.celPreconditions")),
            ("spec.variables", at("variables")),
            ("spec.paramKind", at("paramKind")),
            ("spec.paramRef", at("paramRef")),
        ];
        let policy = self.admission_policy(spec, cel.param_ref.as_ref(), paths)?;
        let mut parameters = policy.bindings.iter().flat_map(|it| &it.parameters);
        let namespace = cel
            .param_ref
            .as_ref()
            .and_then(|it| it["namespace"].as_str());
        let is_within =
            parameters.all(|it| it.is_per_namespace || namespace == Some(self.namespace));
        let problem =
            "a Policy takes parameters only from its own namespace: write a ClusterPolicy";
        self.require(
            self.namespace.is_empty() || is_within,
            &at("paramRef"),
            problem,
        )?;
        Some(policy)
    }

    pub(super) fn match_conditions(&mut self, conditions: &[Value]) -> Option<Rule> {
        let spec = json!({"matchConditions": conditions, "validations": [{"expression": "true"}]});
        let path = "spec.webhookConfiguration.matchConditions".to_owned();
        self.admission_policy(spec, None, vec![("spec.matchConditions", path)])
    }

    fn admission_policy(
        &mut self,
        mut spec: Value,
        param_ref: Option<&Value>,
        paths: Paths,
    ) -> Option<Rule> {
        let (name, phase) = (self.document.name(), Phase::Validate);
        let all = json!(["*"]);
        spec["matchConstraints"] = json!({
            "resourceRules": [{"apiGroups": all, "apiVersions": all, "resources": all, "operations": all}],
        });
        let binding =
            json!({"policyName": name, "validationActions": ["Deny"], "paramRef": param_ref});
        let document = |kind: &str, spec: Value| {
            let value = json!({"apiVersion": VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec});
            let (source, paths) = (self.document.clone(), paths.clone());
            let line_of = move |path: &str| source.origin(&written_path(&paths, path)).line;
            Document::new(self.document.origin("").file, value, line_of)
        };
        let mut documents = vec![
            document(phase.policy_kind(), spec),
            document(phase.binding_kind(), binding),
        ];
        let may_be_a_parameter =
            |it: &&Document| !Cel.kinds().iter().any(|kind| kind.name == it.kind());
        let others = self.loader.documents.iter().filter(|_| param_ref.is_some());
        documents.extend(others.filter(may_be_a_parameter).cloned());

        let (mut loaded, errors) = Cel.load(&documents, Purpose::Enforce, phase);
        for (path, problem) in errors.iter().map(|it| reworded(it, &paths)) {
            self.refuse::<()>(&path, problem);
        }
        if !errors.is_empty() {
            return None;
        }
        for (path, problem) in loaded.warnings.iter().map(|it| reworded(it, &paths)) {
            self.warn(&path, problem);
        }
        let mut policy = loaded.set.policies.pop()?.rules.pop()?;
        if let Some(reason) = policy.program.loaded().needs_api_server(&policy) {
            return self.refuse(
                &paths[0].1,
                format!("{reason}: write it as a {}", phase.policy_kind()),
            );
        }
        let problem = "Kyverno's classic rules have no lookups in CEL: write a ValidatingPolicy";
        self.require(policy.needs.lookups.is_empty(), &paths[0].1, problem)?;
        self.needs.namespace |= policy.needs.namespace;
        self.needs.finalizers_or_owners |= policy.needs.finalizers_or_owners;
        let parameters = policy.bindings.iter_mut().flat_map(|it| &mut it.parameters);
        (parameters.flat_map(|it| &mut it.selected))
            .for_each(|it| *it += self.output.parameters.len());
        self.output.parameters.extend(loaded.set.parameters);
        self.sources.extend(
            loaded
                .sources
                .into_iter()
                .filter(|it| it.text("/apiVersion") != VERSION),
        );
        Some(policy)
    }
}

fn written_path(paths: &Paths, path: &str) -> String {
    let moved =
        |(field, written): &(&str, String)| Some(format!("{written}{}", path.strip_prefix(field)?));
    paths
        .iter()
        .find_map(moved)
        .unwrap_or_else(|| paths[0].1.clone())
}

/// The path and the problem of a diagnostic that was made by [`Document::diagnostic`].
fn reworded(diagnostic: &Diagnostic, paths: &Paths) -> (String, String) {
    let mut parts = diagnostic.message.splitn(3, ": ").skip(1);
    let path = written_path(paths, parts.next().unwrap_or_default());
    (path, parts.next().unwrap_or(&diagnostic.message).to_owned())
}
