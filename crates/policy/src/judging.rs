//! Judges a request by every policy that it matches.

mod trial;

use std::collections::BTreeSet;
use std::time::Instant;

use admission::Request;
use admission::internal::{KnownObjects, SYSTEM_NAMESPACES};
use admission_cel::{ErrorKind, Value};
use jiff::Timestamp;

use self::trial::Trial;
use crate::inputs::{self, Inputs};
use crate::lookups::Finder;
use crate::matching::{Attributes, Fit};
use crate::withheld::is_withheld;
use crate::{
    Answers, Binding, Cause, Failure, Input, Lookup, Namespace, Outcome, Policy, PolicySet, Ruling,
    Unmatchable,
};

/// What there is to know beside the request.
#[derive(Clone, Copy, Debug)]
pub struct Scene<'a> {
    /// Why it is judged.
    pub occasion: Occasion,
    /// What is known of its Namespace's labels.
    pub namespace: Namespace<'a>,
    /// What lookups find before they ask a cluster.
    pub objects: Option<&'a KnownObjects>,
    /// What the cluster has said so far.
    pub answers: &'a Answers,
    /// The time of the request.
    pub now: Timestamp,
    /// When evaluation must stop.
    pub deadline: Instant,
}

/// What came of judging a request once.
#[derive(Debug, Default)]
pub struct Round<'s> {
    /// One for each binding that matches, and each of its parameters.
    pub rulings: Vec<Ruling<'s>>,
    /// What would let the next round say more.
    pub wanted: BTreeSet<Lookup>,
}

/// Why a request is judged.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    /// It is a write, or stands for one.
    Write,
    /// Its object is stored already.
    Audit,
    /// It is a policy's own test, from which nothing is left out.
    Test,
}

impl PolicySet {
    /// Judges with what is known so far.
    pub fn judge<'s>(
        &'s self,
        request: &Request<'_>,
        scene: &Scene<'_>,
    ) -> Result<Round<'s>, Unmatchable> {
        let attributes = Attributes::of(request)?;
        let mut rulings = Vec::new();
        if scene.occasion != Occasion::Test && SYSTEM_NAMESPACES.contains(&&*attributes.namespace) {
            return Ok(Round::default());
        }
        let (mut inputs, finder) = (None, Finder::new(*scene));
        for policy in self.policies.iter().filter(|policy| scene.is_for(policy)) {
            let fit = policy.constraints.fit(&attributes, scene.namespace);
            for binding in policy.bindings.iter().filter(|_| fit != Fit::No) {
                let unchecked = match fit.min(scene.fit(policy, binding, &attributes)) {
                    Fit::No => continue,
                    Fit::NeedsLabels => {
                        "it selects by the labels of the Namespace, which are not known"
                    }
                    Fit::NeedsConversion => {
                        "it is for another API version, which only an API server can convert to"
                    }
                    Fit::Yes => {
                        let inputs = inputs.get_or_insert_with(|| inputs::of(request, &attributes));
                        rulings.extend(self.try_each_parameter(
                            policy,
                            binding,
                            &attributes,
                            inputs,
                            scene,
                            &finder,
                        ));
                        continue;
                    }
                };
                rulings.push(Ruling::new(
                    policy,
                    binding,
                    Outcome::NotChecked(unchecked.to_owned()),
                ));
            }
        }
        Ok(Round {
            rulings,
            wanted: finder.wanted.take(),
        })
    }

    fn try_each_parameter<'s: 'a, 'a>(
        &'s self,
        policy: &'s Policy,
        binding: &'s Binding,
        attributes: &Attributes<'_>,
        inputs: &mut Inputs<'a>,
        scene: &Scene<'_>,
        finder: &Finder<'a>,
    ) -> Vec<Ruling<'s>> {
        if policy.reads_namespace && attributes.is_namespaced() {
            inputs[Input::NamespaceObject as usize] = finder.namespace(&attributes.namespace);
        }
        let found = binding
            .parameters
            .as_ref()
            .map(|it| it.find(&self.parameters, attributes, finder));
        let error = match found.unwrap_or(Ok(vec![Value::Null])) {
            Ok(parameters) => {
                let host = |function, arguments: &[Value<'a>]| finder.call(function, arguments);
                let rule = |parameter| {
                    inputs[Input::Params as usize] = Ok(parameter);
                    Trial::new(policy, inputs, &host, scene).rule(binding)
                };
                return parameters.into_iter().filter_map(rule).collect();
            }
            Err(error) => error,
        };
        let failure = |cause, message| {
            Outcome::Judged(vec![Failure {
                message,
                cause,
                origin: &policy.origin,
                place: None,
            }])
        };
        let outcome = match error.kind {
            ErrorKind::Unknown => Outcome::NotChecked(error.to_string()),
            ErrorKind::Unavailable => failure(Cause::FailedLookup, error.to_string()),
            _ => failure(
                Cause::Misconfiguration,
                format!("failed to configure binding: {error}"),
            ),
        };
        vec![Ruling::new(policy, binding, outcome)]
    }
}

impl Scene<'_> {
    fn is_for(&self, policy: &Policy) -> bool {
        match self.occasion {
            Occasion::Write => policy.judges_writes,
            Occasion::Audit => policy.judges_stored,
            Occasion::Test => true,
        }
    }

    fn fit(&self, policy: &Policy, binding: &Binding, request: &Attributes<'_>) -> Fit {
        match self.namespace {
            Namespace::SelectedBy(route)
                if !binding.is_on(route) || is_withheld(request, || policy.reach(binding)) =>
            {
                Fit::No
            }
            _ => binding.resources.fit(request, self.namespace),
        }
    }
}
