//! Which documents are policies, which are refused, and which are none of our business.

use crate::{Document, Remark};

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
    pub fn of(document: &Document) -> Result<Self, Remark> {
        let (group, version) = document.group_and_version();
        let (kind, home) = match document.kind() {
            "ValidatingAdmissionPolicy" => (Self::KubernetesPolicy, KUBERNETES),
            "ValidatingAdmissionPolicyBinding" => (Self::Binding, KUBERNETES),
            "ValidatingPolicy" => (Self::KyvernoPolicy, KYVERNO),
            "PolicyException" => (Self::Exception, KYVERNO),
            other => {
                let refusal = objection(group, other).map(|why| document.remark("kind", why));
                return refusal.map_or(Ok(Self::Other), Err);
            }
        };
        let is_read = matches!(
            (home, version),
            (_, "v1" | "v1beta1") | (KYVERNO, "v1alpha1")
        );
        if group == home && is_read {
            return Ok(kind);
        }
        let found = document.text("/apiVersion");
        let problem = format!("{found:?} is not supported: write it as {home}/v1");
        Err(document.remark("apiVersion", problem))
    }
}

/// Why a kind that is no policy of ours cannot be passed over. Its author expects it to be enforced.
fn objection(group: &str, kind: &str) -> Option<&'static str> {
    Some(match (group, kind) {
        (KUBERNETES, "ValidatingWebhookConfiguration" | "MutatingWebhookConfiguration") => {
            return None;
        }
        (KUBERNETES, "MutatingAdmissionPolicy" | "MutatingAdmissionPolicyBinding")
        | (KYVERNO, "MutatingPolicy" | "NamespacedMutatingPolicy") => {
            "mutating policies are not supported: move it out of the policy files, and leave it \
             to what runs it now"
        }
        (KUBERNETES, _) => {
            "there is no such kind: write ValidatingAdmissionPolicy or \
             ValidatingAdmissionPolicyBinding"
        }
        (KYVERNO, "NamespacedValidatingPolicy") => {
            "this kind is not supported: write a ValidatingPolicy with a namespaceSelector"
        }
        ("kyverno.io", "ClusterPolicy" | "Policy") => {
            "Kyverno's older policies are not supported: rewrite each validate rule as a \
             ValidatingPolicy (policies.kyverno.io/v1)"
        }
        (KYVERNO, _) | ("kyverno.io", "CleanupPolicy" | "ClusterCleanupPolicy") => {
            "of Kyverno's kinds only ValidatingPolicy and PolicyException are supported: move it \
             out of the policy files, and leave it to Kyverno"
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
