//! Exemptions as match conditions, so that the API server exempts what [`Exemption::matches`] does.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde_json::json;

use super::{Exemption, Globs};
use crate::cel::{LONGEST_CONDITION, joined};
use crate::settings::exclusion;
use crate::settings::globs::matching;
use crate::workloads::{
    CONTROLLER_MANAGER, MADE_BY_CONTROLLERS, POD_TEMPLATE_HASH, SCHEDULED_MINUTE_DIGITS, WORKLOADS,
};
use crate::{Requirement, RuleName, SYSTEM_NAMESPACES, Settings, WebhookSpec, is_dns_label};

/// The API server takes 64 conditions of 100,000 characters, and etcd 1.5 MiB of an object.
/// Two conditions are kept free: for `disable`, and to exempt admitctl's own objects.
const MOST_CONDITIONS: usize = 62;
/// That leaves room for what [`for_each_subject`] puts around them.
const LONGEST_ALTERNATIVES: usize = 96_000;
const MOST_BYTES: usize = 600_000;
const NAMESPACE: &str = "request.?namespace.orValue('')";
const USER: &str = "request.userInfo.?username.orValue('')";
const OWN_KIND_AND_NAME: &str = "[request.kind.kind, request.?name.orValue('')]";

/// The settings' exemptions from one policy, in CEL. Each condition is true for what it covers.
pub struct Exemptions {
    /// These go into a selector, which holds even when a parameter is missing.
    pub namespaces: BTreeSet<String>,
    /// What the labels of a Namespace that is not exempt meet. These go into a selector too.
    pub namespace_requirements: Vec<Requirement>,
    /// Whether one has a `namespaceSelector` that is not among those. A match condition cannot read
    /// a Namespace, so only a function can apply it.
    pub needs_namespace_lookup: bool,
    /// The requests that are left alone.
    pub exempt: Vec<String>,
    /// The requests that are warned and not denied.
    pub warned: Vec<String>,
    /// The API server has no clock, so these requests are left to the function.
    pub expiring: Option<String>,
}

/// What an exemption asks of a request. An empty list is no criterion.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Criteria {
    namespaces: Vec<String>,
    names: Vec<String>,
    kinds: Vec<String>,
    users: Vec<String>,
    groups: Vec<String>,
    service_accounts: Vec<String>,
}

impl Settings {
    /// The exemptions from `policy` of `webhook` that have not expired by `now`, and those of the
    /// system namespaces. `may_match` says whether the policy is for a group and a resource.
    pub fn exemptions_from(
        &self,
        webhook: &WebhookSpec,
        rule: &RuleName,
        may_match: impl Fn(&str, &str) -> bool,
        now: Timestamp,
        is_openshift: bool,
    ) -> Exemptions {
        let mut namespaces = BTreeSet::from(SYSTEM_NAMESPACES.map(str::to_owned));
        let (mut exempt, mut warned, mut expiring) = (Vec::new(), Vec::new(), Vec::new());
        let applies = |it: &&Exemption| it.can_relax(webhook) && it.covers(Some(rule));
        let (by_labels, others): (Vec<_>, Vec<_>) = (self.exemptions.iter().filter(applies))
            .filter(|it| it.expires.is_none_or(|end| now < end.0))
            .partition(|it| it.namespace_selector.is_some());
        for it in others {
            let criteria = Criteria::of(it);
            match it.expires {
                Some(_) => expiring.push(criteria),
                None if it.only_warns() => warned.push(criteria),
                None if criteria.is_of_whole_namespaces() => namespaces.extend(criteria.namespaces),
                None => exempt.push(criteria),
            }
        }
        exempt.extend(is_openshift.then(|| Criteria {
            namespaces: vec!["openshift-*".to_owned()],
            ..Criteria::default()
        }));
        let has_owners = MADE_BY_CONTROLLERS.iter().any(|it| may_match(it.0, it.1));
        let mut exempt = conditions(&exempt, has_owners);
        exempt.extend(exclusion::any_of(self.excluded_resources(webhook)));
        Exemptions {
            namespaces,
            namespace_requirements: by_labels.iter().flat_map(|it| it.negation()).collect(),
            needs_namespace_lookup: by_labels.iter().any(|it| it.negation().is_none()),
            exempt,
            warned: conditions(&warned, has_owners),
            expiring: (!expiring.is_empty())
                .then(|| joined(&conditions(&expiring, has_owners), "||")),
        }
    }
}

impl Exemptions {
    /// Whether the API server takes a policy with these, and with `conditions` in all.
    pub fn fit_among(&self, conditions: usize) -> bool {
        let lengths =
            || (self.exempt.iter().chain(&self.warned).chain(&self.expiring)).map(String::len);
        conditions <= MOST_CONDITIONS
            && lengths().all(|length| length <= LONGEST_CONDITION)
            && lengths().sum::<usize>() <= MOST_BYTES
            && self.warned.len() <= 1
    }

    /// The test for a request in one of its namespaces, or for one of them.
    pub fn in_namespaces(&self) -> String {
        format!("{NAMESPACE} in {}", json!(self.namespaces))
    }
}

/// As few as will hold them.
fn conditions(exemptions: &[Criteria], has_owners: bool) -> Vec<String> {
    // Those that differ only in their names become one list.
    let mut merged = BTreeMap::<_, Vec<String>>::new();
    for mut rest in exemptions.iter().cloned() {
        let names = std::mem::take(&mut rest.names);
        merged
            .entry((rest, names.is_empty()))
            .or_default()
            .extend(names);
    }
    let mut conditions = Vec::<String>::new();
    for ((rest, _), names) in merged {
        let term = format!("({})", Criteria { names, ..rest }.expression());
        match conditions
            .last_mut()
            .filter(|last| last.len() + term.len() + 4 <= LONGEST_ALTERNATIVES)
        {
            Some(last) => last.extend([" || ", &term]),
            None => conditions.push(term),
        }
    }
    let names_objects = |it: &Criteria| !it.names.is_empty() || !it.kinds.is_empty();
    if exemptions.iter().any(names_objects) {
        conditions
            .iter_mut()
            .for_each(|it| *it = for_each_subject(it, has_owners));
    }
    conditions
}

/// Tests `alternatives` with `it` as a kind and a name: the object's own, and those of the
/// workloads whose controller makes the request.
fn for_each_subject(alternatives: &str, has_owners: bool) -> String {
    if !has_owners {
        return format!("[{OWN_KIND_AND_NAME}].exists(it, {alternatives})");
    }
    let controllers: BTreeMap<_, _> = WORKLOADS
        .iter()
        .map(|it| (format!("{} {}", it.api_version, it.kind), it.controller))
        .collect();
    let metadata = "(object != null ? object : oldObject).metadata";
    let owners = format!(
        "!(request.resource.group + '/' + request.resource.resource in {}) \
         || request.operation == 'CONNECT' ? [] : {metadata}.?ownerReferences.orValue([]).filter(o, \
         o.?controller.orValue(false) && {}[?(o.apiVersion + ' ' + o.kind)]\
         .optMap(user, {USER} in [user, '{CONTROLLER_MANAGER}']).orValue(false))",
        json!(MADE_BY_CONTROLLERS.map(|(group, resource)| format!("{group}/{resource}"))),
        json!(controllers)
    );
    let hash = format!("'-' + {metadata}.?labels[?'{POD_TEMPLATE_HASH}'].orValue('/')");
    let minute = SCHEDULED_MINUTE_DIGITS;
    format!(
        "[{owners}].exists(owners, ([{OWN_KIND_AND_NAME}] \
         + owners.map(o, [string(o.kind), string(o.name)]) \
         + owners.map(o, o.kind == 'ReplicaSet' && o.name.endsWith({hash}), \
         ['Deployment', o.name.substring(0, o.name.lastIndexOf('-'))]) \
         + owners.map(o, o.kind == 'Job' && o.name.matches('-[0-9]{{{minute}}}$'), \
         ['CronJob', o.name.substring(0, o.name.lastIndexOf('-'))])\
         ).exists(it, {alternatives}))"
    )
}

impl Criteria {
    fn of(exemption: &Exemption) -> Self {
        let patterns = |globs: &Option<Globs>| globs.iter().flat_map(Globs::patterns).collect();
        Self {
            namespaces: patterns(&exemption.namespaces),
            names: patterns(&exemption.names),
            kinds: patterns(&exemption.kinds),
            users: patterns(&exemption.users),
            groups: patterns(&exemption.groups),
            service_accounts: patterns(&exemption.service_accounts),
        }
    }

    fn is_of_whole_namespaces(&self) -> bool {
        let others = [
            &self.names,
            &self.kinds,
            &self.users,
            &self.groups,
            &self.service_accounts,
        ];
        others.iter().all(|it| it.is_empty())
            && !self.namespaces.is_empty()
            && self.namespaces.iter().all(|it| is_dns_label(it))
    }

    fn expression(&self) -> String {
        let accounts = self
            .service_accounts
            .iter()
            .map(|it| format!("system:serviceaccount:{}", it.replace('/', ":")));
        let in_groups = matching("g", &self.groups)
            .map(|it| format!("request.userInfo.?groups.orValue([]).exists(g, {it})"));
        let subjects = Vec::from_iter(
            matching(
                USER,
                &Vec::from_iter(self.users.iter().cloned().chain(accounts)),
            )
            .into_iter()
            .chain(in_groups),
        );
        // With no namespace, anyone could take the name.
        let is_cluster_scoped = (self.namespaces.is_empty() && !self.names.is_empty())
            .then(|| format!("{NAMESPACE} == '' || request.resource.group == '' && request.resource.resource == 'namespaces'"));
        let criteria = [
            matching(NAMESPACE, &self.namespaces),
            matching("it[1]", &self.names),
            matching("it[0]", &self.kinds),
            is_cluster_scoped,
            (!subjects.is_empty()).then(|| joined(&subjects, "||")),
        ];
        joined(&Vec::from_iter(criteria.into_iter().flatten()), "&&")
    }
}
