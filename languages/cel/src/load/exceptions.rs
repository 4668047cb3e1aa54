//! Kyverno's PolicyExceptions.

use admission_policy::Exception;

use super::Loader;
use super::expressions::Names;
use super::formats::{self, PolicyRef, ReportResult};
use super::kinds::IMAGE_POLICY;
use super::namespaced::cluster_wide;
use crate::program::{ExceptionConditions, Format};

impl Loader<'_> {
    /// Keeps it for each of the policies that it names.
    pub fn exception(&mut self) {
        let (document, other_phase) = (self.document, self.phase.other());
        let Some(spec) = self.spec::<formats::Exception>() else {
            return;
        };
        let is_for_other_phase =
            |it: &PolicyRef| cluster_wide(&it.kind) == Format::Kyverno.kind(other_phase);
        if spec.policy_refs.is_empty() {
            self.refuse("spec.policyRefs", "at least one policy is required");
        } else if spec.policy_refs.iter().all(is_for_other_phase) {
            self.output.sources.pop();
            return;
        }
        for key in ["images", "allowedValues"] {
            if !document.value()["spec"][key].is_null() {
                let problem =
                    "it is not supported: say which requests are excepted in matchConditions";
                self.refuse(&format!("spec.{key}"), problem);
            }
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
        let conditions = ExceptionConditions { conditions };
        let references = spec.policy_refs.into_iter().enumerate();
        for (index, PolicyRef { name, kind }) in references.filter(|it| !is_for_other_phase(&it.1))
        {
            let path = format!("spec.policyRefs[{index}]");
            if ![Format::Kyverno.kind(self.phase), IMAGE_POLICY].contains(&cluster_wide(&kind)) {
                let problem = "only a ValidatingPolicy, a MutatingPolicy or an ImageValidatingPolicy takes exceptions: use an exemption in the settings";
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
