//! Whether the API server's cost limits could stop a policy on a large object that breaks no rule.
//! Kyverno has no such limits, so its policies are not written with them in mind.

use admission_cel_expressions::Expression;
use admission_cel_expressions::cost::{
    EXPRESSION_LIMIT, Estimator, MATCH_CONDITIONS_BUDGET, POLICY_BUDGET, Size,
};
use admission_policy::{NativeTarget, Rule, covers, split};

use crate::inputs::Input;
use crate::program::Program;

const MEBIBYTE: u64 = 1 << 20;
const CONTAINERS: u64 = 50;
const VARIABLES: u64 = 100;
const CONTAINER_LISTS: [&str; 3] = ["containers", "initContainers", "ephemeralContainers"];
/// What the API server pays to find a controller's pod template by the request's resource.
const COST_OF_FINDING_THE_POD: u64 = 12;
/// For what a policy's native form adds to an expression, such as exemptions.
const RESERVE: u64 = 10_000;

/// Why the API server could refuse a large object for the cost of the policy alone.
pub fn excess(rule: &Rule, program: &Program, target: &NativeTarget<'_>) -> Option<String> {
    let budget = POLICY_BUDGET / target.share.map_or(1, |it| it.rule_count as u64);
    let (object, _) = large_objects(rule)
        .into_iter()
        .find(|(_, size)| !is_within_limits(rule, program, size, budget))?;
    Some(format!(
        "it could exceed the API server's cost limit on {object}"
    ))
}

/// Whether the API server can afford the policy's match conditions, joined into one of a webhook's.
pub fn conditions_fit_a_webhook(rule: &Rule, program: &Program) -> bool {
    large_objects(rule).iter().all(|(_, size)| {
        let inputs = inputs(size);
        let estimator = Estimator::new(&program.variables, &inputs);
        let costs = program.conditions.iter().map(|it| estimator.cost(it));
        sum(costs) <= EXPRESSION_LIMIT
    })
}

fn is_within_limits(rule: &Rule, program: &Program, object: &Size, budget: u64) -> bool {
    let inputs = inputs(object);
    let estimator = Estimator::new(&program.variables, &inputs);
    let cost = |it: &Expression| estimator.cost(it);
    let exceptions = program.exceptions.iter().flat_map(|it| &it.conditions);
    let exceptions = Vec::from_iter(exceptions.map(cost));
    // The native form adds the exceptions to each validation, and may join all of those into one
    // variable. It may evaluate everything for the old object as well.
    let validations = program.validations.iter().map(|it| cost(&it.expression));
    let joined = sum(validations.flat_map(|it| exceptions.iter().copied().chain([it])));
    let times = if rule.needs.finalizers_or_owners {
        2
    } else {
        1
    };
    let each = Vec::from_iter(program.expressions().map(cost));
    let largest = each.iter().copied().max();
    // The variables are evaluated again for the messages.
    let total = sum(each.into_iter().chain(estimator.variable_costs()));

    sum(largest) <= EXPRESSION_LIMIT
        && joined.saturating_mul(times) <= EXPRESSION_LIMIT
        && sum(program.conditions.iter().map(cost)) <= MATCH_CONDITIONS_BUDGET
        && total.saturating_mul(times) <= budget
}

/// With the reserve.
fn sum(costs: impl IntoIterator<Item = u64>) -> u64 {
    costs.into_iter().fold(RESERVE, u64::saturating_add)
}

fn inputs(object: &Size) -> impl Fn(usize) -> (Size, u64) {
    move |place| {
        let is = |inputs: [Input; 2]| inputs.iter().any(|it| *it as usize == place);
        if is([Input::Object, Input::OldObject]) {
            (object.clone(), 0)
        } else if is([Input::Pod, Input::OldPod]) {
            (object.clone(), COST_OF_FINDING_THE_POD)
        } else {
            (Size::default(), 0)
        }
    }
}

/// The objects that the policy must allow, each with its description.
fn large_objects(rule: &Rule) -> Vec<(String, Size)> {
    let matches = |resource| {
        rule.matches.resource_rules.iter().any(|listed| {
            listed.api_groups.iter().any(|it| covers(it, ""))
                && (listed.resources.iter()).any(|it| covers(split(it).0, resource))
        })
    };
    let mut objects = Vec::new();
    for (resource, kind) in [("configmaps", "ConfigMap"), ("secrets", "Secret")] {
        if matches(resource) {
            let sizes = with_a_megabyte(kind == "Secret");
            objects.extend(sizes.map(|it| (format!("a {kind} of 1 MB"), it)));
        }
    }
    // Any kind may have a pod template.
    let pod = format!("a Pod of {CONTAINERS} containers with {VARIABLES} variables each");
    objects.extend(CONTAINER_LISTS.map(|it| (pod.clone(), with_many_containers(it))));
    objects
}

/// As one value, as many short ones, and as some long ones. The cost of any other lies between.
fn with_a_megabyte(is_base64: bool) -> impl Iterator<Item = Size> {
    let shapes = [(1, 253), (4096, 253), (100_000, 10)].into_iter();
    shapes.flat_map(move |(keys, key_length)| {
        let data = |is_base64| {
            let bytes = MEBIBYTE / keys;
            let length = if is_base64 {
                bytes.div_ceil(3) * 4
            } else {
                bytes
            };
            Size::map(keys, Size::string(key_length), Size::string(length))
        };
        [
            Size::object([("data", data(is_base64))]),
            Size::object([("binaryData", data(true))]),
        ]
    })
}

/// A Pod, and at once each workload that has it as its template. The containers are in `long_list`.
fn with_many_containers(long_list: &str) -> Size {
    // With these lengths, the Pod is as large as etcd can store.
    let variable = Size::object([("name", Size::string(63)), ("value", Size::string(250))]);
    let container = Size::object([("env", Size::list(VARIABLES, variable))]);
    let lists = CONTAINER_LISTS.map(|name| {
        let count = if name == long_list { CONTAINERS } else { 1 };
        (name, Size::list(count, container.clone()))
    });
    let in_spec = |field| Size::object([("spec", Size::object([field]))]);
    let pod = Size::object([("spec", Size::object(lists.clone()))]);
    let template = ("template", pod);
    let job_template = ("jobTemplate", in_spec(template.clone()));
    let spec = lists.into_iter().chain([template.clone(), job_template]);
    Size::object([("spec", Size::object(spec)), template])
}
