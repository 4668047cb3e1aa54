//! Chooses where each policy runs, and writes those that the API server can run.
//!
//! This crate is internal to lambda-admission: its items may change in any release.
#![allow(missing_docs)]

mod conditions;
mod cost;
mod exemptions;
mod footprint;
mod native;
mod needs;
mod order;
mod spelling;

use std::collections::BTreeMap;

use admission::{FailurePolicy, Mode};
use admission_policy::{Binding, Filter, Phase, Policy, PolicySet};
use admission_policy_load::{Document, shares_its_route};
use anyhow::{Result, bail};
use jiff::Timestamp;
use serde_json::Value;

pub use self::exemptions::Exemption;
use self::exemptions::Relief;
pub use self::native::{LABELS, POLICY_ANNOTATION, VERSION};

/// The first release in which ValidatingAdmissionPolicy is stable, and the one that is assumed.
pub const OLDEST_MINOR: u32 = 30;
/// The first in which MutatingAdmissionPolicy is stable, and on by default.
const MUTATING_MINOR: u32 = 36;

/// The API server to place for.
#[derive(Clone)]
pub struct Server {
    pub minor: u32,
    pub is_openshift: bool,
    pub now: Timestamp,
    /// The `apiVersion` of its MutatingAdmissionPolicies, if it has them.
    pub mutating_version: Option<&'static str>,
    /// The policies that it is known not to run, each with the reason.
    pub refused: BTreeMap<String, String>,
}

/// The policies, with what the settings say about them.
pub struct Brief<'a> {
    pub set: &'a PolicySet,
    pub sources: &'a [Document],
    pub exemptions: &'a [Exemption],
    pub ceiling: Mode,
    /// The one that the settings give the function's entries, in place of each policy's own.
    pub failure_policy: Option<FailurePolicy>,
    pub is_all_for_the_function: bool,
}

pub struct Placement {
    /// In the order of the policies.
    pub places: Vec<Place>,
    /// What the function is to be registered for.
    pub function: PolicySet,
}

pub struct Place {
    pub policy: String,
    pub reason: String,
    /// What the API server runs it by. With none, it is the function's.
    pub objects: Vec<Value>,
}

impl Server {
    pub fn new(minor: u32, is_openshift: bool) -> Self {
        Self {
            minor,
            is_openshift,
            now: Timestamp::now(),
            mutating_version: (minor >= MUTATING_MINOR).then_some(VERSION),
            refused: BTreeMap::new(),
        }
    }
}

impl Place {
    pub fn is_native(&self) -> bool {
        !self.objects.is_empty()
    }
}

impl Placement {
    /// Each once, in the order in which none refers to what is not there yet.
    pub fn objects(&self) -> Vec<Value> {
        let mut objects = Vec::new();
        for object in self.places.iter().flat_map(|place| &place.objects) {
            if !objects.contains(object) {
                objects.push(object.clone());
            }
        }
        objects.sort_by_key(rank);
        objects
    }

    pub fn needs_function(&self) -> bool {
        !self.function.routes().is_empty()
    }
}

/// A missing parameter or CRD denies every write that its policy matches, so they come first.
pub fn rank(object: &Value) -> u8 {
    match object["kind"].as_str() {
        Some("CustomResourceDefinition") => 0,
        Some("MutatingAdmissionPolicy" | "ValidatingAdmissionPolicy") => 2,
        Some("MutatingAdmissionPolicyBinding" | "ValidatingAdmissionPolicyBinding") => 3,
        _ => 1,
    }
}

pub fn place(brief: &Brief<'_>, server: &Server) -> Result<Placement> {
    let mut placement = Placement {
        places: Vec::new(),
        function: PolicySet {
            policies: Vec::new(),
            parameters: brief.set.parameters.clone(),
            shapes: brief.set.shapes.clone(),
        },
    };
    let judging = Vec::from_iter(
        brief
            .set
            .policies
            .iter()
            .filter(|it| needs::idleness(it).is_none()),
    );
    let reliefs = BTreeMap::from_iter(
        judging
            .iter()
            .map(|it| (&it.name, Relief::new(it, brief.exemptions, server))),
    );
    let own_need = |policy: &&Policy| {
        Some((
            policy.name.clone(),
            needs::function(policy, brief, &reliefs[&policy.name], server)?,
        ))
    };
    let mut reasons = judging.iter().filter_map(own_need).collect();
    order::keep(&judging, &mut reasons);
    for policy in &brief.set.policies {
        let (reason, objects) = if let Some(idle) = needs::idleness(policy) {
            (idle.to_owned(), Vec::new())
        } else {
            let relief = &reliefs[&policy.name];
            match reasons.remove(&policy.name) {
                None => {
                    let standby = relief.expiring.as_ref();
                    placement
                        .function
                        .policies
                        .extend(standby.map(|it| for_function(policy, true, |_| Some(it.clone()))));
                    let reason = match standby {
                        Some(_) => {
                            "it needs only the request. The function takes the requests whose exemption expires"
                        }
                        None => "it needs only the request",
                    };
                    (
                        reason.to_owned(),
                        native::objects(policy, brief, relief, server),
                    )
                }
                Some(reason) => {
                    if let Some(obstacle) = needs::api_server(policy) {
                        bail!(
                            "{}: the policy {:?} can run nowhere: {obstacle}, but {reason}",
                            policy.origin,
                            policy.name
                        );
                    }
                    placement
                        .function
                        .policies
                        .push(if brief.is_all_for_the_function {
                            policy.clone()
                        } else {
                            for_function(policy, false, |it| {
                                conditions::before_the_call(policy, it, brief, relief, server)
                            })
                        });
                    (reason, Vec::new())
                }
            }
        };
        placement.places.push(Place {
            policy: policy.name.clone(),
            reason,
            objects,
        });
    }
    Ok(placement)
}

/// On the routes that leave the other policies of the bundle out.
fn for_function(
    policy: &Policy,
    is_standby: bool,
    condition: impl Fn(&Binding) -> Option<String>,
) -> Policy {
    let mut placed = policy.clone();
    for binding in &mut placed.bindings {
        let selectors = [
            &policy.constraints.object_selector,
            &binding.resources.object_selector,
        ];
        binding.filter = (policy.phase() == Phase::Mutate || !shares_its_route(policy, binding))
            .then(|| Filter {
                condition: condition(binding),
                object_selector: selectors
                    .into_iter()
                    .find(|it| !it.is_empty())
                    .cloned()
                    .unwrap_or_default(),
                is_standby,
            });
        binding.route.clone_from(&binding.route_apart);
    }
    placed
}
