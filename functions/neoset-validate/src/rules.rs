//! The rules for a NeoSet on its own. All that fail are reported, in the order of [`Rules::check`].

mod resources;
mod rollout;

use admission::{Evaluation, Field, Violation};

use crate::messages::Messages;
use crate::{DEFAULT_REPLICAS, Settings};

pub struct Rules<'a> {
    pub caps: &'a Settings,
    pub messages: Messages,
    pub stored_replicas: Option<i32>,
}

impl Rules<'_> {
    pub fn check(&self, neoset: &Field<'_>, evaluation: &mut Evaluation) {
        let spec = neoset.get("spec");
        let strategy = spec.get("updateStrategy");
        let pod = spec.get("template").get("spec");

        let replicas = self.replicas(&spec.get("replicas"), DEFAULT_REPLICAS, evaluation);
        self.partition(&strategy.get("partition"), replicas, evaluation);
        self.max_unavailable(&strategy.get("maxUnavailable"), replicas, evaluation);
        self.cpu_and_memory(&pod, evaluation);
        self.storage(&spec.get("volumeClaimTemplates"), evaluation);
        self.readiness_probes(&strategy, &pod, evaluation);
    }

    /// A Scale leaves out `replicas` when it is 0.
    pub fn check_scale(&self, scale: &Field<'_>, evaluation: &mut Evaluation) {
        self.replicas(&scale.get("spec").get("replicas"), 0, evaluation);
    }

    /// Returns the count, if other fields can be compared with it.
    fn replicas(
        &self,
        field: &Field<'_>,
        default: i32,
        evaluation: &mut Evaluation,
    ) -> Option<i32> {
        let replicas = evaluation.read(field.int32())?.unwrap_or(default);
        let cap = self.caps.max_replicas;
        if replicas < 0 {
            evaluation.violate(self.negative("replicas-negative", field, replicas));
            return None;
        }
        if replicas.unsigned_abs() > cap {
            let message = self.messages.over_replica_cap(cap);
            evaluation.violate(
                Violation::invalid("replicas-cap", field, replicas, &message)
                    .fix(format!("ask for at most {cap} replicas"))
                    .easing(self.stored_replicas.is_some_and(|stored| replicas < stored)),
            );
        }
        Some(replicas)
    }

    fn negative(
        &self,
        rule: &'static str,
        field: &Field<'_>,
        value: impl std::fmt::Display,
    ) -> Violation {
        Violation::invalid(rule, field, value, &self.messages.negative()).fix("use 0 or more")
    }
}
