//! The entries of a policy function's webhook configuration, each with a URL of its own.
//!
//! A review does not hold the Namespace's labels, so each `namespaceSelector` gets an entry that
//! carries it. A binding is on one entry only, so it evaluates no request twice.
//!
//! The API server calls a mutating webhook's entries one after the other. So each is a run of
//! policies that are neighbours by name, and agree on the selector, on being reinvoked and on
//! failing closed.

mod keys;
mod selection;

use admission::{
    Description, FailurePolicy, MatchRule, Mode, PROBE_LABEL, RbacRule, WebhookEntry, WebhookSpec,
};
use admission_policy::{
    Binding, Entry, EntryFilter, Phase, PolicySet, Reinvocation, ResourceRule, Rule, Scope,
    Selector, may_have_versions, wildcard_condition,
};
use serde_json::json;

pub use self::keys::{assign_entries, digest, shares_an_entry};

/// Policies may be for any kinds, so the probe has an entry of its own, with none on it.
pub const PROBE_ENTRY: &str = WebhookEntry::PROBE_ID;
/// The API server's limit on a match condition.
const LONGEST_FILTER: usize = 100_000;

/// A binding of a rule that runs on writes.
#[derive(Clone, Copy)]
struct Member<'a> {
    rule: &'a Rule,
    /// The rule's place in its policy.
    index: usize,
    binding: &'a Binding,
    /// Whether it must share an entry with a binding that fails closed.
    is_tied_to_one_that_fails_closed: bool,
}

/// What the function is called for. Every entry's `matchPolicy` must be `Equivalent`.
pub fn describe(set: &PolicySet, spec: WebhookSpec) -> Description {
    let mut description = Description::from(spec);
    description.match_rules = set
        .rules()
        .flat_map(Rule::all_match_rules)
        .map(match_rule)
        .collect();
    description.rbac = set.rules().flat_map(Rule::rbac).collect();
    let mut members = members(set);
    members.retain(|it| !it.match_rules().is_empty());
    // A function that reads the cluster in any case can then apply a selector that its entry lacks.
    if !description.rbac.is_empty()
        && members
            .iter()
            .any(|it| !it.selector_beyond_names().is_empty())
    {
        description
            .rbac
            .insert(RbacRule::new("get", "v1", "namespaces"));
    }
    description.entries = match spec.role.into() {
        Phase::Mutate => mutating(&members),
        Phase::Validate | Phase::Background => validating(members, set),
    };
    if !description.entries.is_empty() {
        let fails_closed = description.entries.iter().any(|it| it.fails_closed);
        description.entries.push(probe_entry(spec, fails_closed));
    }
    description
}

/// The webhook with the kind that a probe has.
pub const fn for_probes(spec: WebhookSpec) -> WebhookSpec {
    WebhookSpec {
        group: "",
        version: "v1",
        kind: "ConfigMap",
        resource: "configmaps",
        ..spec
    }
}

fn members(set: &PolicySet) -> Vec<Member<'_>> {
    let mut members = Vec::new();
    for (index, rule) in set
        .policies
        .iter()
        .flat_map(|it| it.rules.iter().enumerate())
    {
        members.extend(rule.admitting().map(|binding| Member {
            rule,
            index,
            binding,
            is_tied_to_one_that_fails_closed: false,
        }));
    }
    let one_fails_closed = members
        .iter()
        .any(|it| it.rule.repeats() && it.fails_closed());
    for member in members.iter_mut().filter(|it| it.rule.repeats()) {
        member.is_tied_to_one_that_fails_closed = one_fails_closed;
    }
    members
}

fn mutating(members: &[Member<'_>]) -> Vec<WebhookEntry> {
    let runs =
        Vec::from_iter(members.chunk_by(|one, next| one.binding.entry == next.binding.entry));
    // The shortest text that is after one run, and not after the next.
    let boundaries = runs.windows(2).map(|pair| {
        let [last, mut first] = [pair[0][pair[0].len() - 1], pair[1][0]].map(Member::position);
        let shared = last.bytes().zip(first.bytes()).take_while(|(a, b)| a == b);
        first.truncate(shared.count() + 1);
        first
    });
    let ends = [
        vec![String::new()],
        boundaries.collect(),
        vec![String::new()],
    ]
    .concat();
    let of_run = |(run, ends): (&&[Member<'_>], &[String])| {
        let id = Entry::mutating_id(&run[0].binding.narrow_entry, &ends[0], &ends[1]);
        split_by_resource_names(entry(run, id, run[0].namespace_selector()), run)
    };
    runs.iter().zip(ends.windows(2)).flat_map(of_run).collect()
}

/// A policy that only warns must not block its kinds in an outage. So where a key has both, the
/// bindings that fail open get a second entry, for all that the first is not sent.
fn validating(mut members: Vec<Member<'_>>, set: &PolicySet) -> Vec<WebhookEntry> {
    let order = |it: &Member<'_>| (it.binding.entry.clone(), !it.fails_closed());
    members.sort_by_key(order);
    let mut entries = Vec::<WebhookEntry>::new();
    let mut earlier: &[Member<'_>] = &[];
    for group in members.chunk_by(|one, next| order(one) == order(next)) {
        let (first, key) = (group[0], &group[0].binding.entry);
        let id = Entry::validating_id(key, set.entries.get(key).map_or("", String::as_str));
        let selector = match *key == first.binding.narrow_entry {
            true => first.namespace_selector(),
            false => first.selector_beyond_names(),
        };
        let mut entry = entry(group, id, selector);
        if earlier.first().is_some_and(|it| it.binding.entry == *key) {
            let sent = passing(&webhook_rules(earlier), &EntryFilter::default());
            let condition = excluding_condition(earlier).unwrap_or_else(|| "true".to_owned());
            entry.is_remainder = true;
            entry
                .conditions
                .insert("not-sent-already", format!("!({sent} && ({condition}))"));
        }
        entries.extend(split_by_resource_names(entry, group));
        earlier = group;
    }
    entries
}

fn entry(members: &[Member<'_>], id: String, selector: Selector) -> WebhookEntry {
    let first = members[0];
    let filter = match members
        .iter()
        .all(|it| it.binding.filter == first.binding.filter)
    {
        true => first.binding.filter.clone().unwrap_or_default(),
        false => EntryFilter {
            condition: any_filter(members),
            ..EntryFilter::default()
        },
    };
    let mut entry = WebhookEntry::default();
    entry.name.clone_from(&first.binding.entry);
    entry.id = id;
    entry.rules = webhook_rules(members).into_iter().map(match_rule).collect();
    entry.namespace_requirements = selector
        .match_expressions
        .iter()
        .map(|it| json!(it))
        .collect();
    entry.object_selector = json!(filter.object_selector)
        .as_object()
        .cloned()
        .unwrap_or_default();
    entry
        .conditions
        .extend(excluding_condition(members).map(|it| ("not-an-excluded-resource", it)));
    entry
        .conditions
        .extend(filter.condition.map(|it| ("its-conditions", it)));
    entry.fails_closed = first.fails_closed();
    entry.reinvokes = first.reinvokes();
    entry.policies = selection::of_each(members);
    entry
}

/// A webhook's rules have no `resourceNames`. One that is for some names in `v2` would so take every
/// `v2` write unconverted, from a rule for all names in `v1`. Those names get an entry of their own.
fn split_by_resource_names(whole: WebhookEntry, members: &[Member<'_>]) -> Vec<WebhookEntry> {
    let all = Vec::from_iter(members.iter().flat_map(|it| it.match_rules()));
    let hides_another = |rule: &&ResourceRule| {
        let is_hidden = |other: &ResourceRule| {
            other.api_versions != rule.api_versions && other.narrowed_to(rule).is_some()
        };
        !rule.resource_names.is_empty()
            && rule.api_groups.iter().any(|it| may_have_versions(it))
            && all.iter().any(is_hidden)
    };
    let (named, others): (Vec<_>, Vec<_>) = all.iter().partition(hides_another);
    if named.is_empty() || others.is_empty() {
        return vec![whole];
    }
    let tests = named.into_iter().map(|it| {
        let (resources, names) = (selection::in_any_version(it), json!(it.resource_names));
        format!("({resources}) && request.?name.orValue('') in {names}")
    });
    let is_named = Vec::from_iter(tests).join(" || ");
    let [mut for_the_names, mut for_the_others] = [whole.clone(), whole];
    for_the_others.rules = others
        .iter()
        .map(|it| match_rule(it.for_a_webhook()))
        .collect();
    for_the_others
        .conditions
        .insert("resource-names", format!("!({is_named})"));
    for_the_names.name += "-names";
    for_the_names.conditions.insert("resource-names", is_named);
    vec![for_the_others, for_the_names]
}

/// The entry that only the probes of the function `spec` take.
pub fn probe_entry(spec: WebhookSpec, fails_closed: bool) -> WebhookEntry {
    let mut entry = Description::from(for_probes(spec)).entries.swap_remove(0);
    // Only its own, or its outage would block the probe of the other policy function.
    let is_probe = format!(
        "request.dryRun && object.metadata.?labels[?'{PROBE_LABEL}'].orValue('') == '{}'",
        spec.function
    );
    (entry.name, entry.id) = (PROBE_ENTRY.to_owned(), PROBE_ENTRY.to_owned());
    entry.conditions = [("is-a-probe", is_probe)].into();
    entry.fails_closed = fails_closed;
    entry
}

fn webhook_rules(members: &[Member<'_>]) -> Vec<ResourceRule> {
    let all = members.iter().flat_map(|it| it.match_rules());
    let mut rules = Vec::from_iter(all.map(|it| it.for_a_webhook()));
    rules.sort();
    rules.dedup();
    rules
}

/// Keeps out the Secrets, Leases and the like that only a wildcard would send.
fn excluding_condition(members: &[Member<'_>]) -> Option<String> {
    wildcard_condition(&Vec::from_iter(
        members.iter().flat_map(|it| it.match_rules()),
    ))
}

/// The CEL for the requests that any of a run's policies is for. If none is at first, none changes
/// the object, and so none ever is.
fn any_filter(members: &[Member<'_>]) -> Option<String> {
    let term = |it: &Member<'_>| {
        let rules = Vec::from_iter(it.match_rules().iter().map(ResourceRule::for_a_webhook));
        passing(&rules, &it.binding.filter.clone().unwrap_or_default())
    };
    let terms = Vec::from_iter(members.iter().map(term)).join(" || ");
    (terms.len() <= LONGEST_FILTER).then_some(terms)
}

fn passing(rules: &[ResourceRule], filter: &EntryFilter) -> String {
    let rules = Vec::from_iter(rules.iter().map(ResourceRule::expression)).join(" || ");
    let selector =
        (!filter.object_selector.is_empty()).then(|| filter.object_selector.expression());
    let tests = [rules]
        .into_iter()
        .chain(selector)
        .chain(filter.condition.clone());
    Vec::from_iter(tests.map(|it| format!("({it})"))).join(" && ")
}

fn match_rule(rule: ResourceRule) -> MatchRule {
    MatchRule {
        api_groups: rule.api_groups,
        api_versions: rule.api_versions,
        operations: rule.operations,
        resources: rule.resources,
        scope: match rule.scope {
            Scope::Any => "*",
            Scope::Cluster => "Cluster",
            Scope::Namespaced => "Namespaced",
        },
    }
}

impl Member<'_> {
    fn match_rules(self) -> Vec<ResourceRule> {
        self.rule.match_rules(self.binding)
    }

    fn position(self) -> String {
        self.rule.position(self.index, self.binding)
    }

    fn fails_closed(self) -> bool {
        let is_for_exempt_requests = self
            .binding
            .filter
            .iter()
            .any(|it| it.is_for_exempt_requests);
        self.binding.mode == Mode::Deny
            && self.rule.failure_policy == FailurePolicy::Fail
            && !is_for_exempt_requests
            || self.is_tied_to_one_that_fails_closed
    }

    fn reinvokes(self) -> bool {
        self.rule.reinvocation != Reinvocation::Never && !self.rule.repeats()
    }

    fn namespace_selector(self) -> Selector {
        (self.rule.matches.namespace_selector).and(&self.binding.resources.namespace_selector)
    }

    /// The function can tell a namespace's name by itself, which saves an entry.
    fn selector_beyond_names(self) -> Selector {
        Some(self.namespace_selector())
            .filter(|it| !it.needs_only_the_name())
            .unwrap_or_default()
    }
}
