//! Which documents are this language's, and what each is.

use admission_policy::{Diagnostic, Document, Phase, Role};

use super::namespaced::cluster_wide;
use crate::program::Format;

const KUBERNETES: &str = "admissionregistration.k8s.io";
const KYVERNO: &str = "policies.kyverno.io";
pub const IMAGE_POLICY: &str = "ImageValidatingPolicy";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Policy(Format),
    /// It has a rule in each phase.
    ImagePolicy,
    Binding,
    Exception,
    /// Ignored, unless it is a parameter or a parameter's CRD.
    Other,
}

impl Kind {
    /// The other phase's policies and bindings are passed over.
    pub fn of(document: &Document, phase: Phase) -> Result<Self, Diagnostic> {
        let (group, version) = document.group_and_version();
        let Some((kind, home)) = Self::named(document.kind(), phase) else {
            return Ok(Self::Other);
        };
        // This group's PolicyException is for Kyverno's classic policies.
        if (kind, group) == (Self::Exception, "kyverno.io") {
            return Ok(Self::Other);
        }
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
            _ if cluster_wide(kind) == Format::Kyverno.kind(phase) => {
                (Self::Policy(Format::Kyverno), KYVERNO)
            }
            _ if cluster_wide(kind) == IMAGE_POLICY => (Self::ImagePolicy, KYVERNO),
            _ if kind == phase.policy_kind() => (Self::Policy(Format::Kubernetes), KUBERNETES),
            _ if kind == phase.binding_kind() => (Self::Binding, KUBERNETES),
            _ => return None,
        })
    }
}

impl Format {
    /// The `kind` of its policies.
    pub fn kind(self, phase: Phase) -> &'static str {
        match (self, phase) {
            (Self::Kubernetes, _) => phase.policy_kind(),
            (Self::Kyverno, Phase::Validate | Phase::Background) => "ValidatingPolicy",
            (Self::Kyverno, Phase::Mutate) => "MutatingPolicy",
        }
    }
}

pub fn all() -> Vec<admission_policy::Kind> {
    let of_phase = |phase: Phase| {
        [
            (KUBERNETES, phase.policy_kind(), Role::Policy),
            (KUBERNETES, phase.binding_kind(), Role::Binding),
            (KYVERNO, Format::Kyverno.kind(phase), Role::Policy),
        ]
    };
    let all = Phase::ALL.into_iter().flat_map(of_phase);
    let all = all.chain([
        (KYVERNO, "NamespacedValidatingPolicy", Role::Policy),
        (KYVERNO, "NamespacedMutatingPolicy", Role::Policy),
        (KYVERNO, IMAGE_POLICY, Role::Policy),
        (KYVERNO, "NamespacedImageValidatingPolicy", Role::Policy),
        (KYVERNO, "PolicyException", Role::Exception),
    ]);
    Vec::from_iter(all.map(|(group, name, role)| admission_policy::Kind { group, name, role }))
}
