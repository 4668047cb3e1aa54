//! Which documents are policies, which are refused, and which are none of our business.

use admission_manifest::apiserver::custom::Definition;
use admission_manifest::apiserver::kinds::{self, Kinds};
use admission_policy::{Format, Phase};

use crate::{Diagnostic, Document};

const KUBERNETES: &str = "admissionregistration.k8s.io";
const KYVERNO: &str = "policies.kyverno.io";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    KubernetesPolicy,
    Binding,
    KyvernoPolicy,
    Exception,
    /// Ignored, unless it is a parameter or a parameter's CRD.
    Other,
}

impl Kind {
    /// The other phase's policies and bindings are none of this one's business.
    pub fn of(document: &Document, phase: Phase) -> Result<Self, Diagnostic> {
        let (group, version) = document.group_and_version();
        let (kind, home) = match Self::named(document.kind(), phase) {
            Some(found) => found,
            None if Self::named(document.kind(), phase.other()).is_some() => {
                return Ok(Self::Other);
            }
            None => {
                let refusal =
                    objection(group, document.kind()).map(|why| document.diagnostic("kind", why));
                return refusal.map_or(Ok(Self::Other), Err);
            }
        };
        let is_read = matches!(version, "v1" | "v1beta1")
            || version == "v1alpha1" && (home == KYVERNO || phase == Phase::Mutate);
        if group == home && is_read {
            return Ok(kind);
        }
        let found = document.text("/apiVersion");
        let problem = format!("{found:?} is not supported: write it as {home}/v1");
        Err(document.diagnostic("apiVersion", problem))
    }

    /// With its API group.
    fn named(kind: &str, phase: Phase) -> Option<(Self, &'static str)> {
        Some(match kind {
            "PolicyException" => (Self::Exception, KYVERNO),
            _ if kind == Format::Kyverno.kind(phase) => (Self::KyvernoPolicy, KYVERNO),
            _ if kind == phase.policy_kind() => (Self::KubernetesPolicy, KUBERNETES),
            _ if kind == phase.binding_kind() => (Self::Binding, KUBERNETES),
            _ => return None,
        })
    }
}

impl Document {
    /// Whether its author expects it to be enforced, even if it is misspelt or not supported.
    pub fn is_meant_as_policy(&self) -> bool {
        let name = self.kind().trim();
        let is_a_policys_name = |phase: Phase| {
            let names = [phase.policy_kind(), Format::Kyverno.kind(phase)];
            names.iter().any(|it| it.eq_ignore_ascii_case(name))
        };
        let is_refused = |phase| Kind::of(self, phase).is_err() && name != "PolicyException";
        self.value["spec"]["matchConstraints"].is_object()
            || Phase::ALL
                .into_iter()
                .any(|it| is_a_policys_name(it) || is_refused(it))
    }

    /// A document whose `apiVersion` or `kind` is misspelt would pass for one that is none of our
    /// business, and its policy, exception or parameter would be lost.
    pub fn misspelt_among(documents: &[Self]) -> Vec<Diagnostic> {
        let mut known = Kinds::built_in([]);
        for phase in Phase::ALL {
            let of_kubernetes =
                [phase.policy_kind(), phase.binding_kind()].map(|it| (KUBERNETES, it));
            let of_kyverno =
                [Format::Kyverno.kind(phase), "PolicyException"].map(|it| (KYVERNO, it));
            for (group, name) in of_kubernetes.into_iter().chain(of_kyverno) {
                known.learn(kinds::Kind::guess(&format!("{group}/v1"), name));
            }
        }
        let definitions = documents
            .iter()
            .flat_map(|it| Definition::all_in(&it.value));
        definitions.for_each(|it| known.learn(it.kind));
        // The loader itself says what is wrong with one that it does not pass over.
        let is_passed_over = |document: &&Document| {
            (Phase::ALL.iter()).all(|it| Kind::of(document, *it) == Ok(Kind::Other))
        };
        let misspelling = |document: &Document| {
            let keys = Vec::from_iter(document.value.as_object()?.keys().map(String::as_str));
            let message =
                known.misspelling(document.text("/apiVersion"), document.kind(), &keys)?;
            let origin = document.origin("kind");
            Some(Diagnostic { origin, message })
        };
        documents
            .iter()
            .filter(is_passed_over)
            .filter_map(misspelling)
            .collect()
    }
}

/// Why a kind that is no policy of ours cannot be passed over. Its author expects it to be enforced.
fn objection(group: &str, kind: &str) -> Option<&'static str> {
    Some(match (group, kind) {
        (KUBERNETES, "ValidatingWebhookConfiguration" | "MutatingWebhookConfiguration") => {
            return None;
        }
        (KUBERNETES, _) => {
            "there is no such kind: write ValidatingAdmissionPolicy or MutatingAdmissionPolicy, \
             or the binding of one"
        }
        (KYVERNO, "NamespacedValidatingPolicy") => {
            "this kind is not supported: write a ValidatingPolicy with a namespaceSelector"
        }
        (KYVERNO, "NamespacedMutatingPolicy") => {
            "this kind is not supported: write a MutatingPolicy with a namespaceSelector"
        }
        ("kyverno.io", "ClusterPolicy" | "Policy") => {
            "Kyverno's older policies are not supported: rewrite each rule as a \
             ValidatingPolicy or a MutatingPolicy (policies.kyverno.io/v1)"
        }
        (KYVERNO, _) | ("kyverno.io", "CleanupPolicy" | "ClusterCleanupPolicy") => {
            "of Kyverno's kinds only ValidatingPolicy, MutatingPolicy and PolicyException are \
             supported: move it out of the policy files, and leave it to Kyverno"
        }
        (
            "templates.gatekeeper.sh" | "constraints.gatekeeper.sh" | "mutations.gatekeeper.sh",
            _,
        ) => {
            "Gatekeeper's policies are not supported: rewrite a template as a \
             ValidatingAdmissionPolicy, and each constraint as a binding"
        }
        _ => return None,
    })
}
