//! Kubernetes' bindings, and the binding that a Kyverno policy implies.

use admission::Mode;
use admission_policy::{Binding, Document, Phase, Purpose};

use super::formats::{self, Action, ParamKind, ParamRef};
use super::kinds::Kind;
use super::{Documents, Loader};

const POLICY_NAME: &str = "/spec/policyName";

/// With no actions, it denies.
pub(crate) fn implied(actions: &[Action]) -> Binding {
    let modes = actions.iter().map(|action| match action {
        Action::Deny => Mode::Deny,
        Action::Warn => Mode::Warn,
        Action::Audit => Mode::Audit,
    });
    Binding {
        mode: modes
            .max_by_key(|mode| mode.strictness())
            .unwrap_or(Mode::Deny),
        ..Binding::default()
    }
}

impl Loader {
    pub(crate) fn check_bindings_have_policies(&mut self, documents: &Documents<'_>) {
        for binding in documents.of(&[Kind::Binding]) {
            let name = binding.text(POLICY_NAME);
            if !documents.has(Kind::KubernetesPolicy, name) {
                let problem = format!(
                    "no {} among the policy files is named {name:?}: add it, or remove the binding",
                    self.phase.policy_kind()
                );
                self.refuse(binding, "spec.policyName", problem);
            }
        }
    }

    pub(crate) fn bindings(
        &mut self,
        policy: &Document,
        param_kind: Option<&ParamKind>,
        documents: &Documents<'_>,
    ) -> Vec<Binding> {
        let mut written = documents.of(&[Kind::Binding]);
        written.retain(|binding| binding.text(POLICY_NAME) == policy.name());
        if written.is_empty() && self.purpose == Purpose::Test {
            return vec![implied(&[])];
        }
        if written.is_empty() {
            let problem = format!(
                "it has no binding, so it does nothing: add a {}",
                self.phase.binding_kind()
            );
            self.warn(policy, "metadata.name", problem);
        }
        written
            .iter()
            .filter_map(|it| self.binding(it, param_kind, documents))
            .collect()
    }

    fn binding(
        &mut self,
        document: &Document,
        param_kind: Option<&ParamKind>,
        documents: &Documents<'_>,
    ) -> Option<Binding> {
        let spec: formats::Binding = self.spec(document)?;
        let actions = spec.validation_actions.as_deref().unwrap_or_default();
        if self.phase == Phase::Mutate {
            if spec.validation_actions.is_some() {
                self.refuse(
                    document,
                    "spec.validationActions",
                    "unknown field: a mutation has none. Use `modes` in the settings",
                );
            }
        } else if actions.is_empty()
            || actions.contains(&Action::Deny) && actions.contains(&Action::Warn)
        {
            self.refuse(
                document,
                "spec.validationActions",
                "give Deny or Warn but not both, or Audit, or one of them with Audit",
            );
        }
        self.check_match(document, "spec.matchResources", &spec.match_resources);
        let parameters = |(kind, reference): (&ParamKind, &ParamRef)| {
            self.parameters(document, kind, reference, &documents.of(&[Kind::Other]))
        };
        Some(Binding {
            name: document.name().to_owned(),
            parameters: param_kind.zip(spec.param_ref.as_ref()).map(parameters),
            resources: spec.match_resources,
            ..implied(actions)
        })
    }
}
