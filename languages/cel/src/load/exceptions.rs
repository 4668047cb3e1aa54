//! Kyverno's PolicyExceptions.

use admission_policy::Exception;

use super::Loader;
use super::expressions::Names;
use super::formats::{self, PolicyRef, ReportResult};
use super::kinds::phases_of;
use super::namespaced::cluster_wide;
use crate::program::{ExceptionConditions, Program};

/// Whether a policy of this kind has the variable `exceptions`.
pub fn reads_exceptions(kind: &str) -> bool {
    matches!(
        cluster_wide(kind),
        "ValidatingPolicy" | "MutatingPolicy" | "GeneratingPolicy"
    )
}

impl Loader<'_> {
    /// Gives the policy's `program` the conditions of the exceptions that name it, and returns those.
    pub fn take_exceptions(&self, program: &mut Program) -> Vec<Exception> {
        let is_for_it =
            |it: &PolicyRef| it.kind == self.document.kind() && it.name == self.document.name();
        let naming = self.output.exceptions.iter().filter(|it| is_for_it(&it.0));
        program
            .exceptions
            .extend(naming.clone().map(|it| it.2.clone()));
        program.global_references = self.global_references(program);
        naming.map(|it| it.1.clone()).collect()
    }

    /// Keeps it for each of the policies that it names.
    pub fn exception(&mut self) {
        let (document, phase) = (self.document, self.phase);
        let Some(spec) = self.spec::<formats::Exception>() else {
            return;
        };
        let is_for_other_phase = |it: &PolicyRef| {
            let phases = phases_of(&it.kind);
            !phases.is_empty() && !phases.contains(&phase)
        };
        if spec.policy_refs.is_empty() {
            self.refuse("spec.policyRefs", "at least one policy is required");
        } else if spec.policy_refs.iter().all(is_for_other_phase) {
            self.output.sources.pop();
            return;
        }
        let mode = spec.evaluation_mode.filter(|it| !it.is_empty());
        self.check_evaluation_mode("spec.evaluationMode", mode.as_deref());

        let name = [document.namespace(), document.name()].join("/");
        let exception = Exception {
            name: name.trim_start_matches('/').to_owned(),
            expires_at: spec.expires_at,
            is_pass: spec.report_result == ReportResult::Pass,
        };
        let conditions = self.conditions(&spec.match_conditions, Names::default());
        let conditions = ExceptionConditions {
            conditions,
            images: spec.images,
            allowed_values: spec.allowed_values,
        };
        let references = spec.policy_refs.into_iter().enumerate();
        for (index, PolicyRef { name, kind }) in references.filter(|it| !is_for_other_phase(&it.1))
        {
            let path = format!("spec.policyRefs[{index}]");
            if phases_of(&kind).is_empty() {
                let problem = "only a policy in policies.kyverno.io takes exceptions: use an exemption in the settings";
                self.refuse(&format!("{path}.kind"), problem);
            } else if !conditions.is_total() && !reads_exceptions(&kind) {
                let problem = "this kind cannot read an exception's images or allowedValues: say \
                               which requests are excepted in matchConditions";
                self.refuse(&format!("{path}.kind"), problem);
            } else if self.documents.has_policy(&kind, &name) {
                let kept = (
                    PolicyRef { name, kind },
                    exception.clone(),
                    conditions.clone(),
                );
                self.output.exceptions.push(kept);
            } else {
                let problem = format!(
                    "no {kind} among the policy files is named {name:?}, so it has no effect"
                );
                self.warn(&path, problem);
            }
        }
    }
}
