//! How much of a resource the scheduler sets aside for a Pod.

use admission::{Evaluation, Field, Quantity};

/// The containers and sidecars summed, against the largest init step and the Pod's own request.
///
/// `containers` is the sum of [`of_container`] over the ordinary containers.
pub fn of_pod<'a>(
    pod: &Field<'a>,
    resource: &'a str,
    containers: &Quantity,
    evaluation: &mut Evaluation,
) -> Quantity {
    let mut sidecars = Quantity::default();
    let mut largest_init_step = Quantity::default();
    evaluation.each(&pod.get("initContainers"), |container, evaluation| {
        // An init container runs beside the sidecars that started before it.
        let step = &sidecars + &of_container(&container.get("resources"), resource, evaluation);
        let restart_policy = evaluation
            .read(container.get("restartPolicy").string())
            .flatten();
        if restart_policy.as_deref() == Some("Always") {
            sidecars = step;
        } else {
            largest_init_step = std::mem::take(&mut largest_init_step).max(step);
        }
    });
    let own = pod
        .get("resources")
        .get("requests")
        .get(resource)
        .quantity();
    let own = evaluation.read(own).flatten().unwrap_or_default();
    (containers + &sidecars).max(largest_init_step).max(own)
}

/// An absent request counts as its limit, as it will in the Pod. A negative one counts as nothing,
/// so that it cannot hide another.
pub fn of_container<'a>(
    resources: &Field<'a>,
    resource: &'a str,
    evaluation: &mut Evaluation,
) -> Quantity {
    let mut field = resources.get("requests").get(resource);
    if field.is_absent() {
        field = resources.get("limits").get(resource);
    }
    let amount = evaluation.read(field.quantity()).flatten();
    amount
        .filter(|amount| !amount.is_negative())
        .unwrap_or_default()
}
