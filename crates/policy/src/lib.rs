//! Users' policies as one model, with their matching and judging.
//!
//! `admission-policy-load` makes a [`PolicySet`] from files. This crate is what a function links,
//! and is internal to lambda-admission: its items may change in any release.

mod inputs;
mod judging;
mod lifecycle;
mod lookup_reads;
mod lookups;
mod matching;
mod model;
mod modes;
mod mutating;
mod parameters;
mod route;
mod ruling;
mod secrets;
mod withheld;

use admission_cel_expressions::Expression;
pub use admission_cel_expressions::Projection;

pub use self::inputs::{Input, template_path};
pub use self::judging::{Occasion, Round, Scene};
pub use self::lifecycle::{
    FINALIZERS_AND_OWNERS, finalizer_or_owner_update_expression, rollout_expression,
};
pub use self::lookup_reads::LookupReads;
pub use self::lookups::{Answer, Answers, External, Lookup, Target};
pub use self::matching::rule::{covers, split};
pub use self::matching::{
    Labels, Match, MatchPolicy, Namespace, Operator, Requirement, Rule, Scope, Selector,
    Unmatchable,
};
pub use self::model::{
    Binding, CONTROLLERS, Exception, Filter, Format, Mutation, Origin, Phase, Policy, PolicySet,
    Reason, Validation,
};
pub use self::modes::Modes;
pub use self::mutating::Mutated;
pub use self::parameters::{Parameter, Parameters, Reference};
pub use self::route::{ROUTE_FOR_ALL, Route};
pub use self::ruling::{Cause, Failure, Outcome, Ruling};
pub use self::secrets::HIDDEN;
pub use self::withheld::{EXCLUDED_RESOURCES, NEVER_SENT_GROUP};
