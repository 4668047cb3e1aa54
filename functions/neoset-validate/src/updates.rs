//! The rules that compare an update with the stored object. The first that fails is the whole
//! answer, unless an exemption lifts it.

use admission::{Field, Schema, Violation};

use crate::messages::Messages;
use crate::settings::ScaleDown;
use crate::{DEFAULT_REPLICAS, schemas};

const IMMUTABLE: [(&str, &str, Schema); 2] = [
    ("selector-immutable", "selector", schemas::SELECTOR),
    (
        "claims-immutable",
        "volumeClaimTemplates",
        schemas::CLAIM_TEMPLATES,
    ),
];

pub fn immutable_fields<'a>(
    spec: &Field<'a>,
    old_spec: &Field<'a>,
    messages: Messages,
) -> impl Iterator<Item = Violation> {
    IMMUTABLE.iter().filter_map(move |(rule, key, schema)| {
        let field = spec.get(key);
        let violation = match field.differs_as(&old_spec.get(key), schema) {
            Ok(false) => return None,
            Ok(true) => Violation::forbidden(rule, &field, messages.immutable(key))
                .fix("restore the stored value, or create a new NeoSet"),
            Err(unreadable) => unreadable.into(),
        };
        Some(violation.immutability())
    })
}

/// A count that cannot be read skips this rule. If it is the new one, `rules.rs` reports it.
pub fn scale_down(
    spec: &Field<'_>,
    old_spec: &Field<'_>,
    old_status: &Field<'_>,
    setting: ScaleDown,
    messages: Messages,
) -> Option<Violation> {
    let field = spec.get("replicas");
    let replicas = field.int32().ok()?.unwrap_or(DEFAULT_REPLICAS);
    let old_replicas = old_spec
        .get("replicas")
        .int32()
        .ok()?
        .unwrap_or(DEFAULT_REPLICAS);
    let updated = old_status.get("updatedReplicas").int32().ok()??;

    let applies = match setting {
        ScaleDown::Always => true,
        ScaleDown::DuringRollout => updated < old_replicas,
        ScaleDown::Off => false,
    };
    let goes_too_low = (0..old_replicas).contains(&replicas) && replicas < updated;
    (applies && goes_too_low).then(|| {
        Violation::forbidden("scale-down", &field, messages.scale_down(updated)).fix_in_warning(
            "use kubectl scale, or change the setting neoset-validate.scaleDown: with always it \
             also stops a fully rolled-out set from shrinking by an edit, with duringRollout or \
             off it does not",
        )
    })
}
