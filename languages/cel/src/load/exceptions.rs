//! Kyverno's PolicyExceptions.

use admission_policy::{Document, Exception, Rule};

use super::expressions::Names;
use super::formats::{self, ReportResult};
use super::kinds::Kind;
use super::{Documents, Loader};
use crate::program::{ExceptionConditions, Format, Program};

impl Loader {
    /// Gives it to each of the policies that it names.
    pub(crate) fn add_exception(
        &mut self,
        document: &Document,
        documents: &Documents<'_>,
        policies: &mut [(Rule, Program)],
    ) {
        let other = self.phase.other();
        let Some(spec) = self.spec::<formats::Exception>(document) else {
            return;
        };
        let is_the_others = |it: &formats::PolicyRef| it.kind == Format::Kyverno.kind(other);
        if !spec.policy_refs.is_empty() && spec.policy_refs.iter().all(is_the_others) {
            self.sources.pop();
            return;
        }
        for key in ["images", "allowedValues"]
            .iter()
            .filter(|key| !document.value()["spec"][**key].is_null())
        {
            let problem = "it is not supported: say which requests are excepted in matchConditions";
            self.refuse(document, &format!("spec.{key}"), problem);
        }
        if spec
            .evaluation_mode
            .as_ref()
            .is_some_and(|it| !["", "Kubernetes"].contains(&it.as_str()))
        {
            let problem = "only Kubernetes is supported: move it out of the policy files";
            self.refuse(document, "spec.evaluationMode", problem);
        }
        if spec.policy_refs.is_empty() {
            self.refuse(
                document,
                "spec.policyRefs",
                "at least one policy is required",
            );
        }
        let exception = Exception {
            name: [document.namespace(), document.name()]
                .join("/")
                .trim_start_matches('/')
                .to_owned(),
            expires_at: spec.expires_at,
            is_pass: spec.report_result == ReportResult::Pass,
        };
        let conditions = self.conditions(document, &spec.match_conditions, Names::default());
        for (index, reference) in spec
            .policy_refs
            .iter()
            .enumerate()
            .filter(|(_, it)| !is_the_others(it))
        {
            let (path, name) = (format!("spec.policyRefs[{index}]"), &reference.name);
            if reference.kind != Format::Kyverno.kind(self.phase) {
                let problem = "only a ValidatingPolicy or a MutatingPolicy takes exceptions: use an exemption in the settings";
                self.refuse(document, &format!("{path}.kind"), problem);
            } else if !documents.has(Kind::KyvernoPolicy, name) {
                let problem = format!(
                    "no {} among the policy files is named {name:?}, so it has no effect",
                    reference.kind
                );
                self.warn(document, &path, problem);
            } else if let Some((rule, program)) = policies
                .iter_mut()
                .find(|(rule, _)| (rule.name.kind(), rule.name.name()) == (&reference.kind, name))
            {
                rule.exceptions.push(exception.clone());
                let conditions = conditions.clone();
                program.exceptions.push(ExceptionConditions { conditions });
            }
        }
    }
}
