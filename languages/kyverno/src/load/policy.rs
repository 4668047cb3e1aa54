//! A ClusterPolicy or a Policy, as its rules of one phase.

use admission::{FailurePolicy, Mode, RuleName};
use admission_policy::{
    Binding, Document, Exception, FINALIZERS_AND_OWNERS, Labels, Match, NEVER_SENT_GROUP, Phase,
    Policy, Purpose, Reinvocation, Rule, Selector,
};
use serde_json::Value;

use super::formats::{self, ApplyRules};
use super::matching::{OPERATIONS, namespace_lookup, share_namespace_selector};
use super::parser::Parser;
use super::{Loader, Output, autogen, namespace_of};
use crate::context::Source;
use crate::lazy::Lazy;
use crate::program::{Action, Autogen, Body, Check, NAME, Program, Variant};

/// One rule of a policy.
struct Written<'w> {
    path: String,
    json: &'w Value,
    rule: formats::Rule,
    /// What autogen makes of it.
    generated: Vec<(Autogen, Value)>,
}

impl Loader<'_> {
    /// It is `None` if the policy has no rule of this phase.
    pub(super) fn policy(&self, document: &Document, output: &mut Output) -> Option<Policy> {
        if !self.may_have_rules(document) {
            return None;
        }
        let spec: formats::Policy = output.spec(document)?;
        let name = RuleName::of_policy(document.kind(), namespace_of(document), document.name());
        let written = self.read_rules(document, &spec, output)?;
        let mut rules = Vec::new();
        for (place, it) in written.iter().enumerate() {
            let mut parser = Parser::new(self, document, output);
            (parser.rule, parser.namespace) = (&it.rule.name, namespace_of(document));
            let is_first = !written[..place]
                .iter()
                .any(|earlier| earlier.rule.name == it.rule.name);
            let is_named = is_first && !it.rule.name.is_empty();
            parser.require(
                is_named,
                &format!("{}.name", it.path),
                "each rule needs a name of its own",
            );
            rules.extend(match parser.phase_of(&it.path, &it.rule) {
                phase if phase != Some(self.phase) => None,
                Some(Phase::Background) => {
                    parser.triggered_rule(&name, (&it.path, it.json), &it.rule, &spec)
                }
                _ => parser.rule(&name, it, &spec),
            });
        }
        let origin = document.origin("metadata.name");
        (!rules.is_empty()).then_some(Policy {
            name,
            origin,
            rules,
        })
    }

    /// Most policies only validate, and need not be read once more for each other phase. Every
    /// policy is read for validation, so no mistake is passed over.
    fn may_have_rules(&self, document: &Document) -> bool {
        let actions = match self.phase {
            Phase::Validate => return true,
            Phase::Mutate => ["mutate", "verifyImages"],
            Phase::Background => ["mutate", "generate"],
        };
        let mut rules = document.value()["spec"]["rules"]
            .as_array()
            .into_iter()
            .flatten();
        rules.any(|rule| actions.iter().any(|it| !rule[it].is_null()))
    }

    fn read_rules<'w>(
        &self,
        document: &Document,
        spec: &'w formats::Policy,
        output: &mut Output,
    ) -> Option<Vec<Written<'w>>> {
        let mut parser = Parser::new(self, document, output);
        parser.require(
            !spec.rules.is_empty(),
            "spec.rules",
            "at least one rule is required",
        )?;
        if document.namespace().is_empty()
            && document.kind() == "Policy"
            && self.purpose != Purpose::Test
        {
            let problem = "it names none, so it is only for the namespace default: name its own";
            parser.warn("metadata.namespace", problem);
        }
        for kind in autogen::unknown_controllers(document) {
            let problem = format!(
                "autogen leaves out {kind:?}, which is none of Kubernetes' controllers: \
                 its Pods are still matched"
            );
            parser.warn("metadata.annotations", problem);
        }
        let rules = spec.rules.iter().enumerate().map(|(index, json)| {
            let path = format!("spec.rules[{index}]");
            parser.rule = json["name"].as_str().unwrap_or_default();
            Some(Written {
                rule: parser.read(&path, json)?,
                path,
                json,
                generated: Vec::new(),
            })
        });
        // One that cannot be read has been refused, and the others may have mistakes of their own.
        let mut rules: Vec<Written<'_>> = rules.flatten().collect();
        let controllers = autogen::controllers(document, rules.iter().map(|it| &it.rule));
        for it in &mut rules {
            it.generated = autogen::generate(&it.rule, it.json, &controllers);
        }
        if rules.iter().any(|it| !it.generated.is_empty()) {
            rules.retain(|it| !autogen::is_generated(&it.rule));
        }
        Some(rules)
    }
}

impl Parser<'_> {
    fn rule(
        mut self,
        policy: &RuleName,
        written: &Written<'_>,
        spec: &formats::Policy,
    ) -> Option<Rule> {
        let (path, phase) = (&written.path, self.loader.phase);
        let (mut matches, errors) = (Match::default(), self.output.errors.len());
        let mut variants =
            vec![self.variant(path, &written.rule, Autogen::None, spec, &mut matches)?];
        // What autogen makes of a rule has the same mistakes, in other words.
        let warnings = self.output.warnings.len();
        for (autogen, json) in &written.generated {
            if self.output.errors.len() == errors {
                let rule = self.read(path, json)?;
                variants.push(self.variant(path, &rule, *autogen, spec, &mut matches)?);
            }
        }
        self.output.warnings.truncate(warnings);
        let problem = format!(
            "it matches no request that a webhook is sent: name a kind under resources.kinds \
             that is not one of {NEVER_SENT_GROUP}"
        );
        self.require(
            !matches.resource_rules.is_empty(),
            &format!("{path}.match"),
            problem,
        )?;
        if !self.namespace.is_empty() {
            matches.namespace_selector = matches
                .namespace_selector
                .and(&own_namespace(self.namespace));
        }

        let text = written.json.to_string();
        self.needs.finalizers_or_owners = match phase {
            Phase::Validate => {
                self.needs.finalizers_or_owners
                    || FINALIZERS_AND_OWNERS.iter().any(|it| text.contains(it))
            }
            // Only a mutation that puts a finalizer back has any business with such an update.
            _ => text.contains("finalizers"),
        };
        let bodies = variants.iter().flat_map(|it| it.body.get());
        let mut entries = bodies.flat_map(Body::context_entries);
        self.needs.function = phase != Phase::Validate
            || spec.apply_rules == ApplyRules::One
            || !written.rule.verify_images.is_empty()
            || entries.any(|it| !matches!(it.source, Source::Variable(_)))
            || self
                .needs
                .lookups
                .iter()
                .any(|it| *it != namespace_lookup());
        let runs_on_writes = spec.admission != Some(false);
        let pins = phase == Phase::Mutate && !written.rule.verify_images.is_empty();
        let failure_policy = match pins {
            // Its validating twin decides every denial.
            true => Some(FailurePolicy::Ignore),
            false => (spec.webhook_configuration.failure_policy).or(spec.failure_policy),
        };
        let program = Program {
            origin: self.document.origin(&format!("{path}.name")),
            sources: self
                .sources
                .iter()
                .map(|it| it.identity().map(str::to_owned))
                .collect(),
            image_needs: self.image_needs,
            variants,
            applies_one_rule: spec.apply_rules == ApplyRules::One,
        };
        self.output.sources.extend(self.sources);
        Some(Rule {
            name: policy.with_rule(&written.rule.name),
            phase,
            matches,
            bindings: vec![binding(program.variants[0].body.get().ok()?)],
            exceptions: exceptions(&program),
            failure_policy: failure_policy.unwrap_or(FailurePolicy::Fail),
            runs_on_writes,
            runs_on_stored_objects: match phase {
                Phase::Validate => spec.background != Some(false),
                // An audit shows what the next write would change.
                _ => runs_on_writes && !pins,
            },
            reinvocation: if pins {
                Reinvocation::AfterLaterChange
            } else {
                Reinvocation::Never
            },
            matches_mutated_labels: true,
            needs: self.needs,
            background: None,
            program: admission_policy::Program::new(NAME, program),
        })
    }

    /// Adds the variant's requests to `matches`.
    fn variant(
        &mut self,
        path: &str,
        rule: &formats::Rule,
        autogen: Autogen,
        spec: &formats::Policy,
        matches: &mut Match,
    ) -> Option<Variant> {
        let match_path = format!("{path}.match");
        let filters = self.filters(&match_path, &rule.matches);
        let body = self.body(path, rule, autogen, spec)?;
        let mut filters =
            filters?.or_else(|| self.refuse(&match_path, "say which resources the rule is for"))?;
        // With `applyRules: One`, a policy's rules must be evaluated in the same call.
        if spec.apply_rules == ApplyRules::All {
            matches.namespace_selector = share_namespace_selector(&mut filters);
        }
        self.allow_namespace_lookup([&filters]);
        self.register(&match_path, &filters, operations(&body.action), matches);
        let body =
            Lazy::new(body).or_else(|_| self.refuse(path, "it is nested too deeply").ok_or(()));
        Some(Variant {
            autogen,
            matches: filters,
            body: body.ok()?,
        })
    }
}

/// Selects the namespace of a Policy. For a ClusterPolicy, which has none, it selects all.
pub(super) fn own_namespace(namespace: &str) -> Selector {
    let label = (
        "kubernetes.io/metadata.name".to_owned(),
        namespace.to_owned(),
    );
    Selector {
        match_labels: Labels::from_iter((!namespace.is_empty()).then_some(label)),
        ..Selector::default()
    }
}

/// Those in which `action` can do anything.
fn operations(action: &Action) -> &'static [&'static str] {
    match action {
        Action::Mutate(_) | Action::Background(_) => &["CREATE", "UPDATE"],
        Action::Validate(it) => match it.check {
            Check::Images(_) => &["CREATE", "UPDATE"],
            Check::Pattern(_) | Check::AnyPattern(_) | Check::PodSecurity(_) => {
                &["CREATE", "UPDATE", "CONNECT"]
            }
            Check::Deny(_) | Check::ForEach(_) | Check::Cel(_) => &OPERATIONS,
        },
    }
}

fn binding(body: &Body) -> Binding {
    let Action::Validate(validation) = &body.action else {
        return Binding {
            mode: Mode::Deny,
            ..Binding::default()
        };
    };
    Binding {
        mode: validation.strictest_mode(),
        parameters: match &validation.check {
            Check::Cel(policy) => policy.bindings.first().and_then(|it| it.parameters.clone()),
            _ => None,
        },
        ..Binding::default()
    }
}

pub(super) fn exceptions(program: &Program) -> Vec<Exception> {
    let bodies = program.variants.iter().flat_map(|it| it.body.get());
    let names = std::collections::BTreeSet::from_iter(
        bodies.flat_map(|it| &it.exceptions).map(|it| &it.name),
    );
    let exception = |name: &String| Exception {
        name: name.clone(),
        expires_at: None,
        is_pass: false,
    };
    names.into_iter().map(exception).collect()
}
