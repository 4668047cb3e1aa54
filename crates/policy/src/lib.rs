//! Policies, rules, matching and lookups. This crate knows no policy language.
//!
//! The main type is the [`PolicySet`]. Each [`Policy`] in it has named [`Rule`]s, and each rule has a
//! phase, a [`Match`] and a [`Program`]. A language implements [`Language`] to load its kinds,
//! [`Evaluate`] to run a rule, and [`Compile`] to tell the compiler about one.
//!
//! # Invariants
//!
//! - A rule matches exactly the requests that the API server would match it with.
//! - Evaluation does no I/O and never waits. It returns the [`Lookup`]s that it lacks, and the
//!   caller evaluates again with their answers.
//! - A rule that matches always gives a result, unless one of its own conditions is false.
//! - A lookup finds no Secret that the settings do not allow, and on a write, none of the values of
//!   one that the request names.
//! - A program from a bundle is decoded only when a request matches its rule.

mod background;
mod background_rules;
pub mod conditions;
mod context;
mod document;
mod entry;
mod evaluator;
mod excluded_resources;
mod finder;
pub mod images;
mod language;
mod lifecycle;
mod lookups;
mod matching;
mod mutating;
mod parameters;
mod phase;
mod rule;
mod secrets;
mod set;
mod templates;

pub use self::background::{
    Action, Background, Change, Effect, Propagation, RoleRule, Schedule, Source,
};
pub use self::background_rules::NEEDS_REQUESTER;
pub use self::context::{Context, TestValues, Trigger};
pub use self::document::{Diagnostic, Diagnostics, Document};
pub use self::entry::{Entry, EntryScope};
pub use self::evaluator::Round;
pub use self::excluded_resources::{EXCLUDED_RESOURCES, NEVER_SENT_GROUP, wildcard_condition};
pub use self::finder::Finder;
pub use self::language::{Kind, Language, Loaded, Purpose, Role};
pub use self::lifecycle::{FINALIZERS_AND_OWNERS, finalizer_or_owner_update_expression};
pub use self::lookups::{Answer, Answers, Lookup, Target, labels_in};
pub use self::matching::resource_rule::{covers, lists, split};
pub use self::matching::{
    Attributes, Labels, Match, MatchPolicy, Operator, Requirement, ResourceRule, Scope, Selector,
    Unmatchable, may_have_versions,
};
pub use self::mutating::{Mutated, not_converging};
pub use self::parameters::{Parameter, Parameters, Reference};
pub use self::phase::Phase;
pub use self::rule::compile::{
    Compile, DISABLED_RULES_VARIABLE, FieldPath, Footprint, LABELS, NativeTarget, OLDEST_MINOR,
    POLICY_ANNOTATION, Server, Share, VERSION,
};
pub use self::rule::program::{Decoder, Evaluate, Input, Output, Program, UnfilteredList};
pub use self::rule::{Binding, EntryFilter, Exception, Needs, Reinvocation, Rule};
pub use self::secrets::{SECRET_VALUES, is_refused_secret};
pub use self::set::{Modes, Policy, PolicySet, check_secrets};
pub use self::templates::{CONTROLLERS, template_path};

/// What stands in place of text that may hold a Secret's value.
pub const HIDDEN: &str = "(hidden, since it may quote a Secret)";
