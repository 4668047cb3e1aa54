//! Exemptions as match conditions.

use std::collections::{BTreeMap, BTreeSet};

use admission::workloads::{
    CONTROLLER_MANAGER, MADE_BY_CONTROLLERS, POD_TEMPLATE_HASH, SCHEDULED_MINUTE_DIGITS, WORKLOADS,
};
use admission::{SYSTEM_NAMESPACES, is_dns_label};
use admission_policy::Policy;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;
use wildmatch::WildMatch;

use crate::Server;
use crate::conditions::always_left_out;
use crate::spelling::joined;

/// The API server takes 64 conditions of 100,000 characters, and etcd 1.5 MiB of an object.
/// Two conditions are kept free: for `disable`, and to exempt admitctl's own objects.
const MOST_CONDITIONS: usize = 62;
pub const LONGEST_CONDITION: usize = 99_000;
/// That leaves room for what [`for_each_subject`] puts around them.
const LONGEST_ALTERNATIVES: usize = 96_000;
const MOST_BYTES: usize = 600_000;
const NAMESPACE: &str = "request.?namespace.orValue('')";
const USER: &str = "request.userInfo.?username.orValue('')";
const OWN_KIND_AND_NAME: &str = "[request.kind.kind, request.?name.orValue('')]";

/// One of the settings', as a function's slice holds it. An empty list is no criterion.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Exemption {
    namespaces: Vec<String>,
    names: Vec<String>,
    kinds: Vec<String>,
    users: Vec<String>,
    groups: Vec<String>,
    service_accounts: Vec<String>,
    rules: Vec<String>,
    mode: Option<String>,
    expires: Option<Timestamp>,
}

/// What the exemptions mean for one policy. Each condition is true for the requests that it covers.
pub struct Relief {
    /// These go into a selector, which holds even when a parameter is missing.
    pub namespaces: BTreeSet<String>,
    pub lifted: Vec<String>,
    pub warned: Vec<String>,
    /// The API server has no clock, so these are left to the function.
    pub expiring: Option<String>,
    own_conditions: usize,
}

impl Relief {
    pub fn new(policy: &Policy, exemptions: &[Exemption], server: &Server) -> Self {
        let mut namespaces = BTreeSet::from(SYSTEM_NAMESPACES.map(str::to_owned));
        let openshift = server.is_openshift.then(|| Exemption {
            namespaces: vec!["openshift-*".to_owned()],
            ..Exemption::default()
        });
        let (mut lifted, mut warned, mut expiring) = (Vec::new(), Vec::new(), Vec::new());
        for it in exemptions
            .iter()
            .chain(&openshift)
            .filter(|it| it.is_for(&policy.name))
        {
            match (it.expires, &it.mode) {
                (Some(end), _) => expiring.extend((server.now < end).then_some(it)),
                (None, Some(_)) => warned.push(it),
                (None, None) if it.is_of_whole_namespaces() => {
                    namespaces.extend(it.namespaces.iter().cloned())
                }
                (None, None) => lifted.push(it),
            }
        }
        let expiring = (!expiring.is_empty()).then(|| joined(&conditions(&expiring, policy), "||"));
        Self {
            namespaces,
            lifted: conditions(&lifted, policy),
            warned: conditions(&warned, policy),
            expiring,
            own_conditions: policy.conditions.len() + always_left_out(policy).len(),
        }
    }

    /// Why a policy cannot hold them.
    pub fn misfit(&self) -> Option<String> {
        let lengths = Vec::from_iter(
            self.lifted
                .iter()
                .chain(&self.warned)
                .chain(&self.expiring)
                .map(String::len),
        );
        let fits = lengths.len() + self.own_conditions <= MOST_CONDITIONS
            && lengths.iter().all(|&length| length <= LONGEST_CONDITION)
            && lengths.iter().sum::<usize>() <= MOST_BYTES
            && self.warned.len() <= 1;
        (!fits).then(|| "its exemptions do not fit in its match conditions".to_owned())
    }
}

/// As few as will hold them.
fn conditions(exemptions: &[&Exemption], policy: &Policy) -> Vec<String> {
    // Those that differ only in their names become one list.
    let mut merged = BTreeMap::<_, Vec<String>>::new();
    for it in exemptions {
        let rest = Exemption {
            names: Vec::new(),
            rules: Vec::new(),
            mode: None,
            expires: None,
            ..(*it).clone()
        };
        merged
            .entry((rest, it.names.is_empty()))
            .or_default()
            .extend(it.names.iter().cloned());
    }
    let mut conditions = Vec::<String>::new();
    for ((rest, _), names) in merged {
        let term = format!("({})", Exemption { names, ..rest }.expression());
        match conditions
            .last_mut()
            .filter(|last| last.len() + term.len() + 4 <= LONGEST_ALTERNATIVES)
        {
            Some(last) => last.extend([" || ", &term]),
            None => conditions.push(term),
        }
    }
    let names_objects = |it: &&Exemption| !it.names.is_empty() || !it.kinds.is_empty();
    if exemptions.iter().any(names_objects) {
        conditions
            .iter_mut()
            .for_each(|it| *it = for_each_subject(it, policy));
    }
    conditions
}

/// Tests `alternatives` with `it` as a kind and a name: the object's own, and those of the
/// workloads whose controller makes the request.
fn for_each_subject(alternatives: &str, policy: &Policy) -> String {
    let mut made_by_controllers = MADE_BY_CONTROLLERS.into_iter();
    if !made_by_controllers.any(|(group, resource)| policy.may_match(group, resource)) {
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

/// The test for a request in one of these namespaces, or for one of them.
pub fn in_namespaces(names: &BTreeSet<String>) -> String {
    format!("{NAMESPACE} in {}", json!(names))
}

impl Exemption {
    fn is_for(&self, policy: &str) -> bool {
        self.rules.is_empty()
            || self
                .rules
                .iter()
                .any(|glob| WildMatch::new(glob).matches(policy))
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

/// JSON's strings and lists are CEL's too, so users' text stays text.
fn matching(field: &str, globs: &[String]) -> Option<String> {
    let (patterns, literals): (Vec<_>, Vec<_>) =
        globs.iter().partition(|it| it.contains(['*', '?']));
    let regex_of = |glob: &&String| {
        regex_lite::escape(glob)
            .replace(r"\\", r"\x5c")
            .replace(r"\*", ".*")
            .replace(r"\?", ".")
    };
    let regex = format!(
        "(?s)^({})$",
        Vec::from_iter(patterns.iter().map(regex_of)).join("|")
    );
    let tests = [
        (!literals.is_empty()).then(|| format!("{field} in {}", json!(literals))),
        (!patterns.is_empty())
            .then(|| format!("{field} != '' && {field}.matches({})", json!(regex))),
    ];
    (!globs.is_empty()).then(|| Vec::from_iter(tests.into_iter().flatten()).join(" || "))
}
