//! The rules for `updateStrategy`.

use std::borrow::Cow;

use admission::{Evaluation, Field, IntOrPercent, Violation, quote};

use super::Rules;

impl Rules<'_> {
    pub(super) fn partition(
        &self,
        field: &Field<'_>,
        replicas: Option<i32>,
        evaluation: &mut Evaluation,
    ) {
        let Some(partition) = evaluation.read(field.int32()).flatten() else {
            return;
        };
        if partition < 0 {
            evaluation.violate(self.negative("partition-negative", field, partition));
        } else if replicas.is_some_and(|replicas| partition > replicas) {
            evaluation.violate(
                Violation::invalid(
                    "partition",
                    field,
                    partition,
                    &self.messages.over_replicas(),
                )
                .fix("lower it to replicas or less"),
            );
        } else if partition > 0 && replicas == Some(partition) {
            evaluation.warn(format!("{field} equals replicas, so nothing will roll out"));
        }
    }

    pub(super) fn max_unavailable(
        &self,
        field: &Field<'_>,
        replicas: Option<i32>,
        evaluation: &mut Evaluation,
    ) {
        let Some(value) = evaluation.read(field.int_or_percent()) else {
            return;
        };
        let value = value.unwrap_or(IntOrPercent::Int(1));
        let invalid = |rule, message: String| Violation::invalid(rule, field, &value, &message);
        match value.number() {
            None => evaluation.violate(
                invalid("max-unavailable-format", self.messages.not_a_percentage())
                    .fix("write a bare integer such as 1, or a whole percentage such as \"25%\""),
            ),
            Some(..0) => {
                evaluation.violate(self.negative("max-unavailable-negative", field, &value))
            }
            Some(0) => evaluation.warn(format!("{field} comes to 0, so an update cannot progress")),
            Some(1..) => {
                let Some(replicas @ 1..) = replicas else {
                    return;
                };
                let (count, all) = (value.of(replicas), Some(replicas.into()));
                if count > all {
                    evaluation.violate(
                        invalid("max-unavailable", self.messages.over_replicas())
                            .fix("lower it to replicas or less"),
                    );
                } else if count == all && replicas >= 2 {
                    evaluation.warn(format!(
                        "{field} comes to all {replicas} replicas, so an update may take them all down at once"
                    ));
                }
            }
        }
    }

    pub(super) fn readiness_probes(
        &self,
        strategy: &Field<'_>,
        pod: &Field<'_>,
        evaluation: &mut Evaluation,
    ) {
        let type_field = strategy.get("type");
        let Some(update_type) = text_or(&type_field, "InPlace", evaluation) else {
            return;
        };
        if update_type != "InPlace" {
            if update_type.eq_ignore_ascii_case("InPlace") {
                evaluation.warn(format!(
                    "{type_field} is {}, which differs from \"InPlace\" only in letter case, and is another type",
                    quote(&update_type)
                ));
            }
            return;
        }
        let readiness = strategy.get("inPlaceUpdateStrategy").get("readiness");
        if text_or(&readiness, "Probe", evaluation).as_deref() != Some("Probe") {
            return;
        }
        evaluation.each(&pod.get("containers"), |container, evaluation| {
            let probe = container.get("readinessProbe");
            if evaluation.read(probe.has_object()) == Some(false) {
                evaluation.violate(
                    Violation::required("readiness-probe", &probe, &self.messages.probe_required())
                        .fix(
                            "add a readinessProbe, or set inPlaceUpdateStrategy.readiness to Ready",
                        ),
                );
            }
        });
    }
}

/// The empty string stands for the default too, as it does for the mutator.
fn text_or<'a>(
    field: &Field<'a>,
    default: &'a str,
    evaluation: &mut Evaluation,
) -> Option<Cow<'a, str>> {
    let text = evaluation.read(field.string())?;
    Some(
        text.filter(|text| !text.is_empty())
            .unwrap_or(default.into()),
    )
}
