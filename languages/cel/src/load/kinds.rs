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
    /// A policy of [`Phase::Background`].
    Background,
    Binding,
    Exception,
    /// Ignored, unless it is a parameter or a parameter's CRD.
    Other,
}

impl Kind {
    /// The other phase's policies and bindings are passed over.
    pub fn of(document: &Document, phase: Phase) -> Result<Self, Diagnostic> {
        let (group, version) = document.group_and_version();
        let Some((kind, home)) = Self::named(document, phase) else {
            return Ok(Self::Other);
        };
        // Kyverno's classic policies have a PolicyException too, and so have some operators.
        let is_another_vendors = group.contains('.') && !group.contains("kyverno");
        if kind == Self::Exception && (group == "kyverno.io" || is_another_vendors) {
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
    fn named(document: &Document, phase: Phase) -> Option<(Self, &'static str)> {
        let kind = document.kind();
        Some(match kind {
            "PolicyException" => (Self::Exception, KYVERNO),
            _ if phase == Phase::Background => {
                return runs_in_the_background(document).then_some((Self::Background, KYVERNO));
            }
            _ if runs_in_the_background(document) && has_targets(document) => return None,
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
    /// The `kind` of its policies in a phase of admission.
    pub fn kind(self, phase: Phase) -> &'static str {
        match (self, phase) {
            (Self::Kubernetes, _) => phase.policy_kind(),
            (Self::Kyverno, Phase::Validate) => "ValidatingPolicy",
            (Self::Kyverno, Phase::Mutate | Phase::Background) => "MutatingPolicy",
        }
    }
}

/// The phases in which a policy of one of Kyverno's kinds may run. Any other kind has none.
pub fn phases_of(kind: &str) -> &'static [Phase] {
    match cluster_wide(kind) {
        "ValidatingPolicy" => &[Phase::Validate],
        IMAGE_POLICY => &[Phase::Mutate, Phase::Validate],
        "MutatingPolicy" => &[Phase::Mutate, Phase::Background],
        "GeneratingPolicy" | "DeletingPolicy" => &[Phase::Background],
        _ => &[],
    }
}

pub fn runs_in_the_background(document: &Document) -> bool {
    let mutates_existing =
        document.value()["spec"]["evaluation"]["mutateExisting"]["enabled"] == true;
    match phases_of(document.kind()) {
        [Phase::Background] => true,
        [_, Phase::Background] => mutates_existing || has_targets(document),
        _ => false,
    }
}

/// Such a MutatingPolicy changes only those, and never the object of a write.
fn has_targets(document: &Document) -> bool {
    let spec = &document.value()["spec"];
    !(spec["targetMatchConstraints"].is_null() && spec["targetMatchConditions"].is_null())
}

pub fn all() -> Vec<admission_policy::Kind> {
    let of_phase = |phase: Phase| {
        [
            (KUBERNETES, phase.policy_kind(), Role::Policy),
            (KUBERNETES, phase.binding_kind(), Role::Binding),
            (KYVERNO, Format::Kyverno.kind(phase), Role::Policy),
        ]
    };
    let all = Phase::ADMISSION.into_iter().flat_map(of_phase);
    let all = all.chain([
        (KYVERNO, "GeneratingPolicy", Role::Policy),
        (KYVERNO, "DeletingPolicy", Role::Policy),
        (KYVERNO, "NamespacedGeneratingPolicy", Role::Policy),
        (KYVERNO, "NamespacedDeletingPolicy", Role::Policy),
        (KYVERNO, "NamespacedValidatingPolicy", Role::Policy),
        (KYVERNO, "NamespacedMutatingPolicy", Role::Policy),
        (KYVERNO, IMAGE_POLICY, Role::Policy),
        (KYVERNO, "NamespacedImageValidatingPolicy", Role::Policy),
        (KYVERNO, "PolicyException", Role::Exception),
    ]);
    Vec::from_iter(all.map(|(group, name, role)| admission_policy::Kind { group, name, role }))
}
