//! One request before a set of policies: which bindings it matches, and with which parameters.

use std::collections::BTreeSet;

use admission::{
    Outcome, PolicyDetails, Request, RuleName, RuleResult, SYSTEM_NAMESPACES, Violation,
};
use admission_image::ImageLookup;
use admission_patch::Schema;
use admission_value::memory::{self, Reservation};
use admission_value::{Error, ErrorKind, Value};

use crate::background::Change;
use crate::context::{Context, Trigger};
use crate::entry::{Entry, EntryScope};
use crate::excluded_resources::is_excluded;
use crate::finder::Finder;
use crate::lifecycle::{is_deletion_by_a_kubelet, is_finalizer_or_owner_update, is_rollout};
use crate::lookups::{Lookup, labels_of};
use crate::matching::{Attributes, Fit, Namespace, Unmatchable};
use crate::phase::Phase;
use crate::rule::program::{Decoder, Input};
use crate::rule::{Binding, Rule};
use crate::set::{Policy, PolicySet};

const NEEDS_CONVERSION: &str =
    "it is for another API version, which only an API server can convert to";
const NEEDS_LABELS: &str = "it selects by the labels of the Namespace, which are not known";

/// About how many bytes a result takes, apart from its message.
const RESULT_SIZE: usize = 512;
/// A message is also held as a denial and as a warning, and is copied for the reply.
const COPIES_OF_A_TEXT: usize = 4;

/// What a program sees as the request.
const REQUEST_KEYS: [&str; 12] = [
    "dryRun",
    "kind",
    "name",
    "namespace",
    "operation",
    "options",
    "requestKind",
    "requestResource",
    "requestSubResource",
    "resource",
    "subResource",
    "userInfo",
];

/// What came of evaluating a request once.
#[derive(Debug, Default)]
pub struct Round {
    /// At least one for each binding that matches, and each of its parameters.
    pub results: Vec<RuleResult>,
    /// The entries for the audit log: a policy's name, a key and a value.
    pub annotations: Vec<(String, String, String)>,
    /// What a background rule wants written.
    pub changes: Vec<Change>,
    /// The lookups whose answers would let the next round say more.
    pub wanted: BTreeSet<Lookup>,
    /// The same, for the lookups in registries.
    pub wanted_images: BTreeSet<ImageLookup>,
}

/// The values are made once for a request, so what one rule has parsed, the next finds parsed.
pub(crate) struct Evaluator<'a> {
    set: &'a PolicySet,
    context: Context<'a>,
    decoders: &'a [Decoder],
    pub attributes: Attributes<'a>,
    request: Value<'a>,
    pub object: Value<'a>,
    old_object: Value<'a>,
    pub schema: Option<(&'a Schema, bool)>,
    finder: Finder<'a>,
    is_finalizer_or_owner_update: bool,
    pub round: Round,
    /// What the results in `round` take, here and on their way into the reply.
    memory: Reservation,
}

impl PolicySet {
    /// Evaluates validating rules with what is known so far.
    pub fn validate<'a>(
        &'a self,
        request: &Request<'a>,
        context: &Context<'a>,
        decoders: &'a [Decoder],
    ) -> Result<Round, Unmatchable> {
        let mut evaluator = Evaluator::new(self, request, context, decoders)?;
        for policy in &self.policies {
            for index in 0..policy.rules.len() {
                evaluator.evaluate(policy, index, None, |_| true);
            }
        }
        Ok(evaluator.finish())
    }
}

impl<'a> Evaluator<'a> {
    pub fn new(
        set: &'a PolicySet,
        request: &Request<'a>,
        context: &Context<'a>,
        decoders: &'a [Decoder],
    ) -> Result<Self, Unmatchable> {
        let attributes = Attributes::of(request)?;
        let [object, old_object] =
            ["object", "oldObject"].map(|key| request.member(key).map_or(Value::Null, Value::from));
        let members = (REQUEST_KEYS.iter())
            .filter_map(|key| Some(((*key).into(), request.member(key)?.into())));
        let [version, kind] = ["apiVersion", "kind"].map(|key| {
            object
                .member(key)
                .and_then(Value::as_str)
                .unwrap_or_default()
        });
        // Only a mutation needs one, and the schemas take time to read.
        let mutates = set
            .rules()
            .next()
            .is_some_and(|it| it.phase == Phase::Mutate);
        let schema = mutates.then(|| {
            (
                Schema::of(version, kind, &set.schemas),
                Schema::built_in(version, kind).is_some(),
            )
        });
        Ok(Self {
            set,
            context: *context,
            decoders,
            schema,
            is_finalizer_or_owner_update: is_finalizer_or_owner_update(
                &attributes,
                &object,
                &old_object,
            ),
            attributes,
            request: Value::object(members),
            object,
            old_object,
            finder: Finder::new(context),
            round: Round::default(),
            memory: Reservation::default(),
        })
    }

    pub fn finish(self) -> Round {
        Round {
            wanted: self.finder.wanted.take(),
            wanted_images: self.finder.wanted_images.take(),
            ..self.round
        }
    }

    /// Evaluates one of `policy`'s rules for each chosen binding that matches, and gives those that
    /// passed. It is matched against the request as it came, unless that is `relabelled`.
    pub fn evaluate(
        &mut self,
        policy: &'a Policy,
        index: usize,
        relabelled: Option<&Attributes<'_>>,
        is_chosen: impl Fn(&Binding) -> bool,
    ) -> Vec<&'a str> {
        let (rule, mut passed) = (&policy.rules[index], Vec::new());
        if !self.runs(rule) {
            return passed;
        }
        for binding in &rule.bindings {
            let Some(namespace) = self.namespace_for(rule, index, binding) else {
                continue;
            };
            let request = relabelled.unwrap_or(&self.attributes);
            let fit = self.fit(rule, binding, request, namespace);
            if fit == Fit::No || !is_chosen(binding) {
                continue;
            }
            let is_from_another_entry =
                self.context.entry.is_some() && matches!(namespace, Namespace::Unknown);
            let fit = match fit {
                Fit::NeedsLabels if is_from_another_entry || rule.phase == Phase::Background => {
                    self.fit_by_lookup(rule, binding, request)
                }
                fit => Ok(fit),
            };
            let parameters = match fit {
                Ok(Fit::No) => continue,
                Ok(Fit::Yes) => self.parameters(binding),
                Ok(Fit::NeedsLabels) => Err(Error::new(ErrorKind::Unknown, NEEDS_LABELS)),
                Ok(Fit::NeedsConversion) => Err(Error::new(ErrorKind::Unknown, NEEDS_CONVERSION)),
                Err(error) => Err(error),
            };
            let first = self.round.results.len();
            match parameters {
                Ok(all) => {
                    for parameter in all {
                        if let Err(error) = memory::ensure_room(RESULT_SIZE) {
                            self.run(rule, binding, Err(error));
                            break;
                        }
                        self.run(rule, binding, Ok(parameter));
                    }
                }
                Err(error) => self.run(rule, binding, Err(error)),
            }
            let results = &mut self.round.results[first..];
            if results.iter().any(|it| matches!(it.outcome, Outcome::Pass)) {
                passed.push(binding.name.as_str());
            }
            // The API server may be running this rule, and the function then has no RBAC for it.
            if is_from_another_entry && rule.phase == Phase::Validate && !rule.needs.function {
                for result in results {
                    if let Some(failure) = result.violation().filter(|it| it.is_failed_lookup()) {
                        result.outcome = Outcome::NotChecked(failure.message.clone());
                    }
                }
            }
        }
        passed
    }

    fn runs(&self, rule: &Rule) -> bool {
        let is_in_a_system_namespace = SYSTEM_NAMESPACES.contains(&&*self.attributes.namespace);
        let is_triggered = match self.context.trigger {
            // The worker chooses its triggers, and knows which system namespaces the rule spells out.
            _ if rule.phase == Phase::Background => true,
            Trigger::Write => rule.runs_on_writes && !is_in_a_system_namespace,
            Trigger::Audit => rule.runs_on_stored_objects && !is_in_a_system_namespace,
            Trigger::Test => true,
        };
        // Such a rule has the same result for the old object, so the update brings nothing new.
        let is_unaffected = self.is_finalizer_or_owner_update && !rule.needs.finalizers_or_owners;
        let disabled = self.context.disabled;
        let is_disabled = !disabled.is_empty() && disabled.contains(&&*rule.name.object_name());
        is_triggered && !is_unaffected && !is_disabled
    }

    /// What is known of the Namespace for `binding`. It is `None` if another entry evaluates that.
    fn namespace_for(&self, rule: &Rule, index: usize, binding: &Binding) -> Option<Namespace<'a>> {
        let Some(Entry { key, scope }) = self.context.entry else {
            let labels = self.context.namespace_labels;
            return Some(labels.map_or(Namespace::Unknown, Namespace::Labelled));
        };
        let has_its_selector = *key == binding.entry
            || *key == binding.narrow_entry && (!key.is_empty() || rule.phase == Phase::Mutate);
        let is_on_it = match scope {
            EntryScope::Key if rule.phase == Phase::Mutate => *key == binding.entry,
            EntryScope::Key => has_its_selector,
            EntryScope::All => true,
            EntryScope::Range(from, to) => {
                let position = rule.position(index, binding);
                *from <= position && (to.is_empty() || position < *to)
            }
        };
        is_on_it.then_some(match has_its_selector {
            true => Namespace::Selected,
            false => Namespace::Unknown,
        })
    }

    fn fit(
        &self,
        rule: &Rule,
        binding: &Binding,
        request: &Attributes<'_>,
        namespace: Namespace<'_>,
    ) -> Fit {
        let is_left_out = || {
            is_excluded(request, || rule.match_rules(binding))
                || rule.phase == Phase::Validate
                    && (is_rollout(request) || is_deletion_by_a_kubelet(request))
        };
        match rule.matches.fit(request, namespace) {
            Fit::No => Fit::No,
            _ if self.context.trigger != Trigger::Test && is_left_out() => Fit::No,
            fit => fit.min(binding.resources.fit_of_binding(request, namespace)),
        }
    }

    /// A function may have no access to Namespaces, and a deploy must not block the writes that
    /// comply. So if this one cannot be read, a validation applies, and a mutation is not checked.
    fn fit_by_lookup(
        &self,
        rule: &Rule,
        binding: &Binding,
        request: &Attributes<'_>,
    ) -> Result<Fit, Error> {
        match self.finder.namespace(&self.attributes.namespace) {
            Ok(found) => Ok(self.fit(
                rule,
                binding,
                request,
                Namespace::Labelled(&labels_of(&found)),
            )),
            Err(_) if rule.phase == Phase::Validate => {
                Ok(self.fit(rule, binding, request, Namespace::Selected))
            }
            Err(error) if rule.phase == Phase::Background => Err(error),
            Err(error) => Err(Error::new(ErrorKind::Unknown, error.to_string())),
        }
    }

    fn parameters(&self, binding: &Binding) -> Result<Vec<Value<'a>>, Error> {
        match &binding.parameters {
            Some(it) => it.find(&self.set.parameters, &self.attributes, &self.finder),
            None => Ok(vec![Value::Null]),
        }
    }

    fn run(&mut self, rule: &'a Rule, binding: &'a Binding, parameter: Result<Value<'a>, Error>) {
        let program = match (&parameter, rule.program.decoded(self.decoders)) {
            (Err(error), _) if error.kind == ErrorKind::Unknown => {
                Err(Outcome::NotChecked(error.to_string()))
            }
            (_, decoded) => decoded.map_err(|cause| undecodable(rule, cause)),
        };
        let program = match program {
            Ok(program) => program,
            Err(outcome) => {
                let result = RuleResult::new(rule.name.clone(), outcome, binding.mode);
                return self.round.results.push(result);
            }
        };
        let output = program.evaluate(&Input {
            rule,
            binding,
            context: &self.context,
            attributes: &self.attributes,
            request: self.request.clone(),
            object: self.object.clone(),
            old_object: self.old_object.clone(),
            schema: self.schema,
            schemas: &self.set.schemas,
            namespace: match rule.needs.namespace && self.attributes.is_namespaced() {
                true => self.finder.namespace(&self.attributes.namespace),
                false => Ok(Value::Null),
            },
            parameter,
            finder: &self.finder,
            earlier: &self.round.results,
            is_finalizer_or_owner_update: self.is_finalizer_or_owner_update,
        });
        let Round {
            results,
            annotations,
            ..
        } = &mut self.round;
        for (outcome, _) in &output.outcomes {
            let text = match outcome {
                Outcome::Fail(violation) => violation.message.len(),
                _ => 0,
            };
            self.memory.record(RESULT_SIZE + COPIES_OF_A_TEXT * text);
        }
        for (_, text) in &output.annotations {
            self.memory
                .record(RESULT_SIZE + COPIES_OF_A_TEXT * text.len());
        }
        let name = rule.name.with_prefix(output.rule_prefix);
        let result = |(outcome, mode)| RuleResult::new(name.clone(), outcome, mode);
        results.extend(output.outcomes.into_iter().map(result));
        let annotation = |(key, value): (&str, _)| (name.object_name(), key.to_owned(), value);
        annotations.extend(output.annotations.into_iter().map(annotation));
        self.round.changes.extend(output.changes);
        if let Some(object) = output.object {
            self.object = object;
        }
    }
}

fn undecodable(rule: &Rule, cause: &str) -> Outcome {
    let message = format!("the policy {} cannot be evaluated: {cause}", rule.name);
    failure(&rule.name, message, "deploy again")
}

/// An error that no program has given.
pub(crate) fn failure(rule: &RuleName, message: String, fix: &'static str) -> Outcome {
    let details = PolicyDetails {
        code: 500,
        denial: message.clone(),
        warning: message.clone(),
        ..PolicyDetails::default()
    };
    Outcome::Fail(Violation::of_policy(rule, message, details).fix(fix))
}
