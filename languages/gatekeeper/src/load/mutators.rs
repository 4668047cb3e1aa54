//! Each mutator as a policy, with the checks that Gatekeeper makes of it.

use admission::FailurePolicy;
use admission_go::regex::Regex;
use admission_policy::{Binding, Document, Needs, Phase, Reinvocation, Rule};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::to_raw_value;

use super::matching::{of_rules, selector_by_name};
use super::{Loader, MUTATIONS, Unknown, locations, name_of};
use crate::matching::{ApplyTo, namespace_lookup};
use crate::mutator::location::{Location, Node, PathTest, Step};
use crate::mutator::{Change, Mutator, image_parts};
use crate::program::{NAME, Program};
use crate::review::Source;

/// A path below `spec`, and what is wrong there.
type Checked<T> = Result<T, (&'static str, String)>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    apply_to: Vec<ApplyTo>,
    location: String,
    parameters: Parameters,
    #[serde(rename = "match")]
    _match: IgnoredAny,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Parameters {
    path_tests: Vec<WrittenTest>,
    assign: Assign,
    assign_domain: String,
    assign_path: String,
    assign_tag: String,
    operation: SetOperation,
    values: Values,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WrittenTest {
    sub_path: String,
    condition: PathTest,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Assign {
    value: Option<Value>,
    from_metadata: Option<FromMetadata>,
    external_data: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(tag = "field", rename_all = "lowercase")]
enum FromMetadata {
    Name,
    Namespace,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum SetOperation {
    #[default]
    Merge,
    Prune,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Values {
    from_list: Vec<Value>,
}

impl<'d> Loader<'d> {
    pub(super) fn add_mutators(&mut self) {
        for (document, mutator) in self.mutators() {
            let mut rules = match mutator.apply_to.is_empty() {
                true => self.rules_for_kinds(document, &mutator.criteria.kinds),
                false => self.rules_for_apply_to(&mutator.apply_to),
            };
            rules.retain(|_| mutator.criteria.has_source(Source::Original));
            let selects_namespaces = !mutator.criteria.namespace_selector.is_empty();
            let rule = Rule {
                name: name_of(document),
                phase: Phase::Mutate,
                // With no rules, a match would be for everything.
                bindings: Vec::from_iter((!rules.is_empty()).then(Binding::default)),
                // All mutators run in one call, so the API server can test only what they share.
                matches: of_rules(rules, selector_by_name(&[], &[], &mutator.exclusions)),
                exceptions: Vec::new(),
                failure_policy: FailurePolicy::Fail,
                runs_on_writes: true,
                runs_on_stored_objects: true,
                reinvocation: Reinvocation::UntilNothingChanges,
                matches_mutated_labels: false,
                background: None,
                needs: Needs {
                    lookups: selects_namespaces
                        .then(|| namespace_lookup("").rbac_rule)
                        .into_iter()
                        .collect(),
                    function: true,
                    ..Needs::default()
                },
                program: admission_policy::Program::new(NAME, Program::Mutator(mutator.into())),
            };
            self.add_policy(document, rule);
        }
    }

    /// In the order of their kinds and names.
    pub(super) fn mutators(&mut self) -> Vec<(&'d Document, Mutator)> {
        let mut documents = self.documents_of(MUTATIONS);
        documents.sort_by_key(|it| (it.kind(), it.name()));
        documents
            .into_iter()
            .filter_map(|it| Some((it, self.mutator(it)?)))
            .collect()
    }

    fn mutator(&mut self, document: &Document) -> Option<Mutator> {
        let (spec, criteria) = (self.read::<Spec>(document, "spec"), self.criteria(document));
        let (mut spec, criteria) = (spec?, criteria?);
        self.warn_of_unknown(document, "spec", spec.unknown.keys());
        self.warn_of_unknown(document, "spec.parameters", spec.parameters.unknown.keys());
        match document.kind() {
            "AssignMetadata" => spec.apply_to.clear(),
            _ => self.check_apply_to(document, &spec.apply_to),
        }
        let checked = location(document.kind(), &spec).and_then(|location| {
            let change = change(document.kind(), &spec.parameters, &location)?;
            Ok((location, change))
        });
        let checked = checked
            .map_err(|(path, problem)| document.diagnostic(&format!("spec.{path}"), problem));
        let (location, change) = self.accept(checked)?;
        Some(Mutator {
            origin: document.origin("spec.location"),
            name: document.name().to_owned(),
            apply_to: spec.apply_to,
            criteria,
            exclusions: self.config.for_mutators.clone(),
            location,
            change,
        })
    }
}

fn ensure(holds: bool, path: &'static str, problem: &str) -> Checked<()> {
    holds
        .then_some(())
        .ok_or_else(|| (path, problem.to_owned()))
}

fn location(kind: &str, spec: &Spec) -> Checked<Location> {
    const TESTS: &str = "parameters.pathTests";
    let nodes = locations::parse(&spec.location).map_err(|problem| ("location", problem))?;
    let is_field =
        |place: usize, name: &str| nodes.get(place) == Some(&Node::Field(name.to_owned()));
    let mut tests = vec![None; nodes.len()];
    if kind == "AssignMetadata" {
        let is_in_a_map =
            is_field(0, "metadata") && (is_field(1, "labels") || is_field(1, "annotations"));
        let problem =
            "it must be one label or annotation, as in metadata.labels.\"example.com/team\"";
        ensure(
            is_in_a_map && matches!(nodes[2..], [Node::Field(_)]),
            "location",
            problem,
        )?;
        // It never changes a value that is there.
        tests[2] = Some(PathTest::MustNotExist);
    } else {
        ensure(
            !is_field(0, "metadata"),
            "location",
            "only an AssignMetadata can change metadata",
        )?;
    }
    for WrittenTest {
        sub_path,
        condition,
    } in &spec.parameters.path_tests
    {
        let prefix = locations::parse(sub_path).map_err(|problem| (TESTS, problem))?;
        ensure(
            nodes.starts_with(&prefix),
            TESTS,
            "each subPath must be a prefix of the location",
        )?;
        let earlier = tests[prefix.len() - 1].replace(*condition);
        ensure(
            earlier.is_none_or(|it| it == *condition),
            TESTS,
            "a subPath has both conditions",
        )?;
    }
    let mut below_a_missing_one = tests
        .iter()
        .skip_while(|it| **it != Some(PathTest::MustNotExist));
    let is_possible = !below_a_missing_one.any(|it| *it == Some(PathTest::MustExist));
    ensure(
        is_possible,
        TESTS,
        "a subPath must exist below one that must not",
    )?;
    Ok(Location(
        nodes
            .into_iter()
            .zip(tests)
            .map(|(node, test)| Step { node, test })
            .collect(),
    ))
}

fn change(kind: &str, parameters: &Parameters, location: &Location) -> Checked<Change> {
    const ASSIGN: &str = "parameters.assign";
    let json = |value: &Value| to_raw_value(value).expect("a Value is always JSON");
    let assign = &parameters.assign;
    if let Some(Step {
        node: Node::Items(field, key),
        ..
    }) = location.0.last()
    {
        ensure(
            kind == "Assign" && key.is_some(),
            "location",
            "it must end in a field",
        )?;
        let has_the_key = assign
            .value
            .as_ref()
            .is_some_and(|it| it[field] == serde_json::json!(key));
        ensure(
            has_the_key,
            ASSIGN,
            &format!("the value must be a map with the location's {field}"),
        )?;
    }
    let values = parameters.values.from_list.iter().map(json).collect();
    match (kind, &assign.value, &assign.from_metadata) {
        _ if assign.external_data.is_some() => Err((
            "parameters.assign.externalData",
            "external data is not supported, since a policy calls nothing outside the cluster: \
             assign a value"
                .to_owned(),
        )),
        ("AssignImage", ..) => image_change(parameters),
        ("ModifySet", ..) => Ok(match parameters.operation {
            SetOperation::Merge => Change::Merge(values),
            SetOperation::Prune => Change::Prune(values),
        }),
        (_, Some(value), None) => {
            let is_allowed = kind == "Assign" || value.is_string();
            ensure(
                is_allowed,
                ASSIGN,
                "the value must be a string: put it in quotes",
            )?;
            Ok(Change::Assign(json(value)))
        }
        (_, None, Some(FromMetadata::Name)) => Ok(Change::AssignName),
        (_, None, Some(FromMetadata::Namespace)) => Ok(Change::AssignNamespace),
        _ => Err((
            ASSIGN,
            "exactly one of value and fromMetadata is required".to_owned(),
        )),
    }
}

/// No part may read as another on the next pass, or the image would grow without end.
fn image_change(parameters: &Parameters) -> Checked<Change> {
    let [domain, path, tag] = [
        &parameters.assign_domain,
        &parameters.assign_path,
        &parameters.assign_tag,
    ]
    .map(String::clone);
    let has_a_part = [&domain, &path, &tag].iter().any(|it| !it.is_empty());
    ensure(
        has_a_part,
        "parameters",
        "one of assignDomain, assignPath and assignTag is required",
    )?;
    for (field, text, form, example) in [
        (
            "parameters.assignDomain",
            &domain,
            r"^(localhost|\w[\w.-]*\.[\w-]+)(:\d+)?$",
            "a host, such as registry.example.com",
        ),
        (
            "parameters.assignPath",
            &path,
            r"^[a-z0-9]+([._/-]+[a-z0-9]+)*$",
            "a repository, such as team/app",
        ),
        (
            "parameters.assignTag",
            &tag,
            r"^(:\w[\w.-]{0,127}|@[\w+.-]+:[[:xdigit:]]{32,})$",
            "`:TAG` or `@DIGEST`",
        ),
    ] {
        let is_valid = text.is_empty() || Regex::new(form).is_ok_and(|it| it.is_match(text));
        ensure(is_valid, field, &format!("it must be {example}"))?;
    }
    let is_distinct = !domain.is_empty() || image_parts(&path)[0].is_empty();
    ensure(
        is_distinct,
        "parameters.assignPath",
        "it begins with a domain: put that in assignDomain",
    )?;
    Ok(Change::AssignImage { domain, path, tag })
}
