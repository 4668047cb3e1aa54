//! Judges a request by every policy that it matches.

mod trial;

use std::time::Instant;

use admission::Request;
use admission::internal::{Raw, SYSTEM_NAMESPACES};
use admission_cel::Value;
use jiff::Timestamp;

use self::trial::Trial;
use crate::inputs::{self, Inputs};
use crate::matching::{Attributes, Fit};
use crate::withheld::is_withheld;
use crate::{
    Binding, Cause, Failure, Input, Namespace, Outcome, Policy, PolicySet, Ruling, Unmatchable,
};

/// What there is to know beside the request.
#[derive(Clone, Copy, Debug)]
pub struct Scene<'a> {
    /// Why it is judged.
    pub occasion: Occasion,
    /// What is known of its Namespace's labels.
    pub namespace: Namespace<'a>,
    /// `namespaceObject`, where that is known.
    pub namespace_object: Option<Raw<'a>>,
    /// The time by which exceptions expire.
    pub now: Timestamp,
    /// When evaluation must stop.
    pub deadline: Instant,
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
    /// A ruling for each binding that matches, and each of its parameters.
    pub fn judge<'s>(
        &'s self,
        request: &Request<'_>,
        scene: &Scene<'_>,
    ) -> Result<Vec<Ruling<'s>>, Unmatchable> {
        let attributes = Attributes::of(request)?;
        let mut rulings = Vec::new();
        if scene.occasion != Occasion::Test && SYSTEM_NAMESPACES.contains(&&*attributes.namespace) {
            return Ok(rulings);
        }
        let mut inputs = None;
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
                        let inputs = inputs.get_or_insert_with(|| {
                            inputs::of(request, &attributes, scene.namespace_object)
                        });
                        self.try_each_parameter(
                            policy,
                            binding,
                            &attributes,
                            inputs,
                            scene,
                            &mut rulings,
                        );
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
        Ok(rulings)
    }

    fn try_each_parameter<'s: 'a, 'a>(
        &'s self,
        policy: &'s Policy,
        binding: &'s Binding,
        attributes: &Attributes<'_>,
        inputs: &mut Inputs<'a>,
        scene: &Scene<'_>,
        rulings: &mut Vec<Ruling<'s>>,
    ) {
        let found = binding
            .parameters
            .as_ref()
            .map(|it| it.find(&self.parameters, attributes));
        let each = match found.transpose() {
            Ok(None) => vec![Value::Null],
            Ok(Some(places)) => places
                .iter()
                .map(|&it| Raw::from(&*self.parameters[it].object).into())
                .collect(),
            Err(problem) => {
                let failure = Failure {
                    message: format!("failed to configure binding: {problem}"),
                    cause: Cause::Misconfiguration,
                    origin: &policy.origin,
                    place: None,
                };
                return rulings.push(Ruling::new(policy, binding, Outcome::Judged(vec![failure])));
            }
        };
        for parameter in each {
            inputs[Input::Params as usize] = Ok(parameter);
            rulings.extend(Trial::new(policy, inputs, scene).rule(binding));
        }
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
                if route != binding.route || is_withheld(request, || policy.reach(binding)) =>
            {
                Fit::No
            }
            _ => binding.resources.fit(request, self.namespace),
        }
    }
}
