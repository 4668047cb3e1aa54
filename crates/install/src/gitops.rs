//! The annotations by which Argo CD and Flux apply native policies safely.

use admission_compiler::install::rank;
use serde_json::Value;

const SYNC_WAVE: &str = "argocd.argoproj.io/sync-wave";
const SUBSTITUTE: &str = "kustomize.toolkit.fluxcd.io/substitute";
/// The [`rank`] of a policy, which stays in Argo CD's default wave.
const RANK_OF_A_POLICY: i8 = 2;

/// Annotates the native objects of one `Install`.
///
/// A binding whose parameter is missing denies every write that it matches. So if there are
/// parameters, sync waves put their CRDs first, then them, then the policies, then the bindings.
pub fn annotate(natives: &mut [Value]) {
    let wave_of = |object: &Value| rank(object).cast_signed() - RANK_OF_A_POLICY;
    let needs_waves = natives.iter().any(|it| wave_of(it) < 0);
    for object in natives {
        // Flux would take these for its own variables, and change the policy.
        let text = object.to_string();
        if text.contains("${") || text.contains("$$") {
            object["metadata"]["annotations"][SUBSTITUTE] = "disabled".into();
        }
        if needs_waves {
            object["metadata"]["annotations"][SYNC_WAVE] = wave_of(object).to_string().into();
        }
    }
}
