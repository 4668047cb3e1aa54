//! Judges a request by every policy that it matches.

mod budgets;
pub(crate) mod hearing;
pub(crate) mod trial;
mod validation;

use std::collections::BTreeSet;
use std::time::Instant;

use admission::KnownObjects;
use admission::Request;
use jiff::Timestamp;

use self::hearing::Hearing;
use crate::lifecycle::is_rollout;
use crate::matching::{Attributes, Fit};
use crate::withheld::is_withheld;
use crate::{Answers, Binding, Lookup, Namespace, Phase, Policy, PolicySet, Ruling, Unmatchable};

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
    pub fn evaluate<'s>(
        &'s self,
        request: &Request<'_>,
        scene: &Scene<'_>,
    ) -> Result<Round<'s>, Unmatchable> {
        let Some(mut hearing) = Hearing::open(self, request, scene)? else {
            return Ok(Round::default());
        };
        let mut rulings = Vec::new();
        for policy in &self.policies {
            hearing.hear(
                policy,
                None,
                |_| true,
                &mut rulings,
                |trial, binding| (trial.validate(binding), None),
            );
        }
        Ok(Round {
            rulings,
            wanted: hearing.wanted(),
        })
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

    /// Whether the reply goes to the request's author, and not into a report.
    fn is_called_by_an_api_server(&self) -> bool {
        matches!(
            self.namespace,
            Namespace::SelectedBy(_) | Namespace::LookedUp
        )
    }

    fn fit(&self, policy: &Policy, binding: &Binding, request: &Attributes<'_>) -> Fit {
        let is_left_out = || {
            is_withheld(request, || policy.reach(binding))
                || policy.phase() == Phase::Validate && is_rollout(request)
        };
        match self.namespace {
            Namespace::SelectedBy(route) if !binding.is_on(route) => Fit::No,
            _ if self.occasion != Occasion::Test && is_left_out() => Fit::No,
            _ => binding.resources.fit_of_binding(request, self.namespace),
        }
    }
}
