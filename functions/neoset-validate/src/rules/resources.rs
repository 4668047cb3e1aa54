//! The rules for CPU, memory and storage: one line each, in the order of their table in the docs.

use admission::{Evaluation, Field, Quantity, Violation};

use super::Rules;
use crate::effective_request;
use crate::messages::Messages;
use crate::settings::Cap;

impl Rules<'_> {
    pub(super) fn cpu_and_memory(&self, pod: &Field<'_>, evaluation: &mut Evaluation) {
        let mut cpu_of_pod = PodRequest::new(pod, "cpu", &self.caps.max_cpu);
        let mut memory_of_pod = PodRequest::new(pod, "memory", &self.caps.max_memory);

        evaluation.each(&pod.get("containers"), |container, evaluation| {
            let resources = container.get("resources");
            let cpu = cpu_of_pod.count(&resources, evaluation);
            let memory = memory_of_pod.count(&resources, evaluation);
            let broken = [
                cpu.if_missing("cpu-required", || self.messages.cpu_required()),
                memory.if_missing("memory-required", || self.messages.memory_required()),
                cpu.if_over_cap("cpu-cap", |cap| self.messages.over_cpu_cap(cap)),
                memory.if_over_cap("memory-cap", |cap| self.messages.over_memory_cap(cap)),
                cpu.if_negative("cpu-negative", self.messages),
                memory.if_negative("memory-negative", self.messages),
            ];
            report(broken, evaluation);
        });

        cpu_of_pod.check(
            "pod-cpu-cap",
            |cap| self.messages.over_cpu_cap(cap),
            evaluation,
        );
        memory_of_pod.check(
            "pod-memory-cap",
            |cap| self.messages.over_memory_cap(cap),
            evaluation,
        );
    }

    pub(super) fn storage(&self, claims: &Field<'_>, evaluation: &mut Evaluation) {
        evaluation.each(claims, |claim, evaluation| {
            let resources = claim.get("spec").get("resources");
            let storage = Request::read(&resources, "storage", &self.caps.max_storage, evaluation);
            let broken = [
                storage.if_missing("storage-required", || self.messages.storage_required()),
                storage.if_over_cap("storage-cap", |cap| self.messages.over_storage_cap(cap)),
                storage.if_negative("storage-negative", self.messages),
            ];
            report(broken, evaluation);
        });
    }
}

fn report(broken: impl IntoIterator<Item = Option<Violation>>, evaluation: &mut Evaluation) {
    for violation in broken.into_iter().flatten() {
        evaluation.violate(violation);
    }
}

/// What one container or claim asks for.
struct Request<'a> {
    field: Field<'a>,
    /// Absent counts as zero. It is `None` if it cannot be read, which has been reported.
    amount: Option<Quantity>,
    cap: &'a Cap,
}

impl<'a> Request<'a> {
    fn read(
        resources: &Field<'a>,
        name: &'a str,
        cap: &'a Cap,
        evaluation: &mut Evaluation,
    ) -> Self {
        let field = resources.get("requests").get(name);
        let amount = evaluation
            .read(field.quantity())
            .map(Option::unwrap_or_default);
        Self { field, amount, cap }
    }

    fn if_missing(&self, rule: &'static str, message: impl Fn() -> String) -> Option<Violation> {
        self.amount.as_ref().filter(|amount| amount.is_zero())?;
        Some(self.with_fix(Violation::required(rule, &self.field, &message())))
    }

    fn if_over_cap(
        &self,
        rule: &'static str,
        message: impl Fn(&Cap) -> String,
    ) -> Option<Violation> {
        Some(self.invalid(rule, self.amount_over_cap()?, &message(self.cap)))
    }

    fn if_negative(&self, rule: &'static str, messages: Messages) -> Option<Violation> {
        let amount = self.amount.as_ref().filter(|amount| amount.is_negative())?;
        Some(self.invalid(rule, amount, &messages.negative()))
    }

    fn amount_over_cap(&self) -> Option<&Quantity> {
        self.amount
            .as_ref()
            .filter(|amount| **amount > self.cap.quantity)
    }

    fn invalid(&self, rule: &'static str, amount: &Quantity, message: &str) -> Violation {
        self.with_fix(Violation::invalid_quantity(
            rule,
            &self.field,
            amount,
            message,
        ))
    }

    fn with_fix(&self, violation: Violation) -> Violation {
        violation.fix(format!("request more than 0 and at most {}", self.cap))
    }
}

/// What a Pod asks for of one resource.
struct PodRequest<'a> {
    pod: &'a Field<'a>,
    name: &'a str,
    cap: &'a Cap,
    of_containers: Quantity,
    /// One container over the cap says all that the total would.
    has_container_over_cap: bool,
}

impl<'a> PodRequest<'a> {
    fn new(pod: &'a Field<'a>, name: &'a str, cap: &'a Cap) -> Self {
        Self {
            pod,
            name,
            cap,
            of_containers: Quantity::default(),
            has_container_over_cap: false,
        }
    }

    /// Adds a container, and returns its own request.
    fn count(&mut self, resources: &Field<'a>, evaluation: &mut Evaluation) -> Request<'a> {
        let request = Request::read(resources, self.name, self.cap, evaluation);
        let effective = effective_request::of_container(resources, self.name, evaluation);
        self.of_containers = &self.of_containers + &effective;
        self.has_container_over_cap |= request.amount_over_cap().is_some();
        request
    }

    fn check(
        &self,
        rule: &'static str,
        message: impl Fn(&Cap) -> String,
        evaluation: &mut Evaluation,
    ) {
        let Self { pod, name, cap, .. } = *self;
        let total = effective_request::of_pod(pod, name, &self.of_containers, evaluation);
        if total > cap.quantity && !self.has_container_over_cap {
            let fix = format!(
                "request at most {cap} of {name} in all, counting sidecars, init containers and \
                 limits that stand in for requests"
            );
            evaluation
                .violate(Violation::invalid_quantity(rule, pod, &total, &message(cap)).fix(fix));
        }
    }
}
