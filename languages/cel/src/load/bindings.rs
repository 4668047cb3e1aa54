//! Kubernetes' bindings, and the binding that a Kyverno policy implies.

use admission::Mode;
use admission_policy::{Binding, Phase, Purpose};

use super::Loader;
use super::formats::{self, Action, ParamKind};
use super::kinds::Kind;

const POLICY_NAME: &str = "/spec/policyName";

/// With no actions, it denies.
pub fn implied(actions: &[Action]) -> Binding {
    let modes = actions.iter().map(|action| match action {
        Action::Deny => Mode::Deny,
        Action::Warn => Mode::Warn,
        Action::Audit => Mode::Audit,
    });
    let strictest = modes.max_by_key(|mode| mode.strictness());
    Binding {
        mode: strictest.unwrap_or(Mode::Deny),
        ..Binding::default()
    }
}

impl Loader<'_> {
    pub fn check_binding_has_a_policy(&mut self) {
        let (kind, name) = (self.phase.policy_kind(), self.document.text(POLICY_NAME));
        if !self.documents.has_policy(self.phase.policy_kind(), name) {
            let problem = format!(
                "no {kind} among the policy files is named {name:?}: add it, or remove the binding"
            );
            self.refuse("spec.policyName", problem);
        }
    }

    /// The policy's bindings.
    pub fn bindings(&mut self, param_kind: Option<&ParamKind>) -> Vec<Binding> {
        let mut written = self.documents.of(Kind::Binding);
        written.retain(|binding| binding.text(POLICY_NAME) == self.document.name());
        if written.is_empty() && self.purpose == Purpose::Test {
            return vec![implied(&[])];
        }
        if written.is_empty() {
            let kind = self.phase.binding_kind();
            let problem = format!("it has no binding, so it does nothing: add a {kind}");
            self.warn("metadata.name", problem);
        }
        let load = |document| {
            let mut loader = Loader {
                document,
                output: &mut *self.output,
                ..*self
            };
            loader.binding(param_kind)
        };
        written.into_iter().filter_map(load).collect()
    }

    fn binding(&mut self, param_kind: Option<&ParamKind>) -> Option<Binding> {
        let spec: formats::Binding = self.spec()?;
        let actions = spec.validation_actions.as_deref().unwrap_or_default();
        let has_both = actions.contains(&Action::Deny) && actions.contains(&Action::Warn);
        if self.phase == Phase::Mutate && spec.validation_actions.is_some() {
            let problem = "unknown field: a mutation has none. Use `modes` in the settings";
            self.refuse("spec.validationActions", problem);
        } else if self.phase == Phase::Validate && (actions.is_empty() || has_both) {
            let problem = "give Deny or Warn but not both, or Audit, or one of them with Audit";
            self.refuse("spec.validationActions", problem);
        }
        self.check_match("spec.matchResources", &spec.match_resources);
        let parameters = param_kind.zip(spec.param_ref.as_ref());
        Some(Binding {
            name: self.document.name().to_owned(),
            parameters: parameters.map(|(kind, reference)| self.parameters(kind, reference)),
            resources: spec.match_resources,
            ..implied(actions)
        })
    }
}
