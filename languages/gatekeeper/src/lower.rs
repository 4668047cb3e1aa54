//! What the compiler asks about a constraint or a mutator: above all, its native form.

use admission::Origin;
use admission::cel::{enclosed, joined};
use admission_policy::{
    Compile, Diagnostic, Document, Match, NativeTarget, Phase, ResourceRule, Rule, Scope,
};
use serde_json::{Map, Value, json};

use crate::constraint::{Constraint, Template};
use crate::load::resources::{CONNECTIONS, rule};
use crate::matching::{Criteria, Glob, Kinds};
use crate::program::Program;
use crate::review::Source;

const IS_A_NAMESPACE: &str = "request.kind.group == '' && request.kind.kind == 'Namespace'";

impl Program {
    fn cel(&self) -> Option<&dyn Compile> {
        match self {
            Self::Constraint(it) if let Template::Cel(program) = &it.template => {
                Some(program.loaded())
            }
            _ => None,
        }
    }
}

impl Compile for Program {
    fn lower(&self, rule: &Rule, target: &NativeTarget<'_>) -> Result<Vec<Value>, String> {
        let Self::Constraint(constraint) = self else {
            return Err("mutators run again and again until nothing changes".to_owned());
        };
        let cel = self.cel().ok_or("its template is in Rego")?;
        if let Some(expansion) = constraint.expansions.templates.first() {
            return Err(format!(
                "the ExpansionTemplate {} applies to it",
                expansion.name
            ));
        }
        let mut objects = cel.lower(rule, target)?;
        let is_a_policy = |it: &&mut Value| it["kind"] == Phase::Validate.policy_kind();
        for spec in objects
            .iter_mut()
            .filter(is_a_policy)
            .map(|it| &mut it["spec"])
        {
            let own =
                json!({"name": "its-constraint-matches", "expression": condition(constraint)});
            let others = spec["matchConditions"]
                .as_array()
                .cloned()
                .unwrap_or_default();
            spec["matchConditions"] = [own].into_iter().chain(others).collect();
            for validation in spec
                .get_mut("validations")
                .and_then(Value::as_array_mut)
                .into_iter()
                .flatten()
            {
                use_gatekeepers_words(validation, rule.name.name());
            }
        }
        Ok(objects)
    }

    fn documents(&self, rule: &Rule, sources: &[Document]) -> Map<String, Value> {
        let belongs = |it: &&Document| match (self, it.group_and_version().0) {
            _ if (it.kind(), it.name()) == (rule.name.kind(), rule.name.name()) => true,
            (_, "config.gatekeeper.sh") => true,
            (Self::Mutator(_), _) => false,
            (_, "templates.gatekeeper.sh") => {
                it.text("/spec/crd/spec/names/kind") == rule.name.kind()
            }
            (_, "syncset.gatekeeper.sh") => !rule.needs.lookups.is_empty(),
            (Self::Constraint(own), "expansion.gatekeeper.sh") => own
                .expansions
                .templates
                .iter()
                .any(|each| each.name == it.name()),
            (Self::Constraint(own), "mutations.gatekeeper.sh") => own
                .expansions
                .mutators
                .iter()
                .any(|each| each.name == it.name()),
            _ => false,
        };
        let entry = |it: &Document| (format!("{} {}", it.kind(), it.name()), it.value().clone());
        sources.iter().filter(belongs).map(entry).collect()
    }

    fn validations(&self) -> Vec<&Origin> {
        self.cel().map(Compile::validations).unwrap_or_default()
    }

    fn needs_api_server(&self, rule: &Rule) -> Option<&'static str> {
        self.cel()?.needs_api_server(rule)
    }

    fn kinds(&self) -> Vec<&str> {
        match self {
            Self::Constraint(it)
                if it.expansions.templates.is_empty()
                    && !it.criteria.kinds.is_empty()
                    && it.criteria.kinds.iter().all(|it| !it.kinds.is_empty()) =>
            {
                let names = it.criteria.kinds.iter().flat_map(|it| &it.kinds);
                names.map(String::as_str).collect()
            }
            _ => vec!["*"],
        }
    }

    fn match_condition(&self, rule: &Rule) -> Option<String> {
        let Self::Constraint(constraint) = self else {
            return None;
        };
        let Constraint {
            criteria,
            expansions,
            ..
        } = &**constraint;
        let is_for_any_kind =
            |it: &Kinds| it.kinds.is_empty() || it.kinds.iter().any(|it| it == "*");
        let lacks_a_plural = rule
            .matches
            .resource_rules
            .iter()
            .any(|it| it.resources == ["*"])
            && !criteria.kinds.iter().any(is_for_any_kind);
        kinds_test(&criteria.kinds).filter(|_| lacks_a_plural && expansions.templates.is_empty())
    }

    fn add_operations(&self, matches: &mut Match, operations: &[&str]) -> Vec<Diagnostic> {
        let Self::Constraint(constraint) = self else {
            return Vec::new();
        };
        if operations.contains(&"DELETE") {
            let rules = matches.resource_rules.iter_mut();
            let of_whole_objects = rules.filter(|it| !it.resources[0].contains('/'));
            of_whole_objects.for_each(|it| it.operations.push("DELETE".to_owned()));
        }
        if operations.contains(&"CONNECT") && constraint.criteria.has_source(Source::Original) {
            let matched = CONNECTIONS
                .iter()
                .filter(|it| constraint.criteria.has_kind("", it.1));
            matches
                .resource_rules
                .extend(matched.map(|it| rule("", it.0, &["CONNECT"])));
        }
        let tested = match &constraint.template {
            Template::Rego(rego) => &rego.tested_operations[..],
            Template::Cel(_) => &[],
        };
        let is_for_connections =
            |it: &ResourceRule| CONNECTIONS.iter().any(|each| it.resources == [each.0]);
        let matched = (matches.resource_rules.iter().any(is_for_connections)).then_some((
            "the constraint matches a",
            "CONNECT",
            &constraint.origin,
        ));
        let expected = tested
            .iter()
            .map(|(operation, origin)| ("the Rego tests for", *operation, origin));
        let unsent = expected
            .chain(matched)
            .filter(|it| !operations.contains(&it.1));
        Vec::from_iter(unsent.map(|(subject, operation, origin)| Diagnostic {
            origin: origin.clone(),
            message: format!(
                "{subject} {operation}, which is never sent: add it to \
                 policy-validate.extraOperations in the settings"
            ),
        }))
    }
}

/// Puts `[CONSTRAINT]` before a validation's message, and has it deny with a 403.
fn use_gatekeepers_words(validation: &mut Value, name: &str) {
    let text = |key: &str| validation[key].as_str().map(str::to_owned);
    let default = || {
        format!(
            "failed expression: {}",
            text("expression").unwrap_or_default().trim()
        )
    };
    let message = format!("[{name}] {}", text("message").unwrap_or_else(default));
    if let Some(expression) = text("messageExpression") {
        // After an empty result, the API server uses `message`.
        let (prefix, expression) = (json!(format!("[{name}] ")), enclosed(&expression));
        validation["messageExpression"] =
            format!("[{expression}].map(text, text.trim() == '' ? '' : {prefix} + text.trim())[0]")
                .into();
    }
    validation["message"] = message.replace(['\r', '\n'], " ").into();
    validation["reason"] = "Forbidden".into();
}

/// The constraint's `match`, as a match condition. Its selectors are in the policy's own match.
fn condition(constraint: &Constraint) -> String {
    let Criteria {
        kinds,
        scope,
        namespaces,
        excluded_namespaces,
        name,
        ..
    } = &constraint.criteria;
    let is_namespaced = format!("request.?namespace.orValue('') != '' && !({IS_A_NAMESPACE})");
    let namespace = format!("({IS_A_NAMESPACE} ? request.?name : request.?namespace).orValue('')");
    let is_in = |globs: &[Glob]| {
        joined(
            &Vec::from_iter(globs.iter().map(|it| glob_test(it, &namespace))),
            "||",
        )
    };
    let excluded = [&excluded_namespaces[..], &constraint.exclusions.on_writes].concat();
    let field = |key: &str| glob_test(name, &format!("it.?metadata.?{key}.orValue('')"));
    let by_prefix = if name.0.ends_with('*') {
        field("generateName")
    } else {
        "false".to_owned()
    };
    let tests = [
        kinds_test(kinds),
        (*scope != Scope::Any)
            .then(|| format!("({is_namespaced}) == {}", *scope == Scope::Namespaced)),
        (!namespaces.is_empty()).then(|| format!("{namespace} == '' || {}", is_in(namespaces))),
        (!excluded.is_empty()).then(|| format!("{namespace} == '' || !({})", is_in(&excluded))),
        (!name.0.is_empty()).then(|| {
            format!(
                "[object, oldObject].exists(it, it != null && ({} || {by_prefix}))",
                field("name")
            )
        }),
    ];
    joined(&Vec::from_iter(tests.into_iter().flatten()), "&&")
}

fn kinds_test(kinds: &[Kinds]) -> Option<String> {
    // JSON's strings and lists are CEL's too, so users' text stays text.
    let among =
        |field: &str, list: &[String]| match list.is_empty() || list.iter().any(|it| it == "*") {
            true => "true".to_owned(),
            false => format!("request.kind.{field} in {}", json!(list)),
        };
    let kinds = kinds.iter().map(|it| {
        format!(
            "{} && {}",
            among("group", &it.api_groups),
            among("kind", &it.kinds)
        )
    });
    let kinds = Vec::from_iter(kinds);
    (!kinds.is_empty()).then(|| joined(&kinds, "||"))
}

fn glob_test(glob: &Glob, subject: &str) -> String {
    let (has_any_start, text, has_any_end) = glob.parts();
    let text = json!(text);
    match (has_any_start, has_any_end) {
        (true, true) => format!("{subject}.contains({text})"),
        (true, false) => format!("{subject}.endsWith({text})"),
        (false, true) => format!("{subject}.startsWith({text})"),
        (false, false) => format!("{subject} == {text}"),
    }
}
