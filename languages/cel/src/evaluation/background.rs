//! What a background policy wants for one trigger.

use admission::Cause;
use admission_cel_expressions::{Error, ErrorKind, Expression, Value};
use admission_patch::{Schema, differs, storable_json};
use admission_policy::{Change, Lookup, Match, ResourceRule, Selector, Target, labels_in, lists};
use serde_json::Value as Json;

use super::Evaluator;
use super::failure::Failure;
use crate::inputs::Input;
use crate::program::{Targets, Work};

/// The targets in more namespaces than this are found by one list of the whole cluster.
const MOST_NAMESPACES_LISTED: usize = 16;

/// The changes for `generator.Apply(namespace, objects)`. A namespaced policy, whose namespace is
/// `own`, need give none.
pub fn generated(arguments: &[Value<'_>], own: &str) -> Result<Vec<Change>, Error> {
    let (namespace, objects) = match arguments {
        [Value::String(namespace), objects @ Value::List(_)] => (&**namespace, objects),
        [objects @ Value::List(_)] if !own.is_empty() => (own, objects),
        _ => return Err(Error::new(ErrorKind::Failed, "no such overload")),
    };
    if !["", namespace].contains(&own) {
        let problem = format!("a namespaced policy generates only in its own namespace, {own}");
        return Err(Error::new(ErrorKind::Failed, problem));
    }
    let change = |object: &Value<'_>| {
        let mut object = json_of(object)?;
        let name = object["metadata"]["name"].as_str().map(str::to_owned);
        let is_stored = ["uid", "resourceVersion"]
            .iter()
            .any(|it| object["metadata"][it].is_string());
        Ok(match name {
            _ if object.is_null() => Change::MissingSource("such object".to_owned()),
            Some(name) if is_stored => Change::clone_of(object, namespace, &name),
            Some(_) => {
                object["metadata"]["namespace"] = namespace.into();
                Change::Generate {
                    object,
                    source: None,
                }
            }
            None => {
                return Err(Error::new(
                    ErrorKind::Failed,
                    "a generated object needs a metadata.name",
                ));
            }
        })
    };
    flattened(objects).iter().map(change).collect()
}

impl<'a> Evaluator<'_, 'a> {
    /// `generator.Apply` gives its changes to the host, as it is called.
    pub fn work(&mut self, work: &'a Work) {
        match work {
            Work::Generate(expressions) => {
                for expression in expressions {
                    self.value_of(expression);
                }
            }
            Work::Delete(conditions) => match self.all_hold(conditions) {
                Ok(true) => self.output.changes.push(Change::Delete),
                Ok(false) => {}
                Err((expression, error)) => self.fail(expression, &error, &self.program.origin),
            },
            Work::Mutate(None) => self.change(self.input.object.clone()),
            Work::Mutate(Some(targets)) => {
                for target in self.targets(targets).unwrap_or_default() {
                    self.evaluation
                        .set_input(Input::Object as usize, Ok(target.clone()));
                    match self.all_hold(&targets.conditions) {
                        Ok(true) => self.change(target),
                        Ok(false) => {}
                        Err((expression, error)) => {
                            self.fail(expression, &error, &self.program.origin)
                        }
                    }
                }
            }
        }
    }

    fn value_of(&mut self, expression: &'a Expression) -> Option<Value<'a>> {
        let value = self.evaluation.evaluate(expression);
        value
            .map_err(|error| self.fail(expression, &error, &self.program.origin))
            .ok()
    }

    /// Notes an error that belongs to no expression.
    fn checked<T>(&mut self, result: Result<T, Error>) -> Option<T> {
        let note = |error: Error| match error.kind {
            ErrorKind::Unknown => self.unknown = Some(error.to_string()),
            kind => {
                let cause = if kind == ErrorKind::Unavailable {
                    Cause::FailedLookup
                } else {
                    Cause::Error
                };
                self.failures.push(Failure::new(
                    self.describe(&error),
                    cause,
                    &self.program.origin,
                ));
            }
        };
        result.map_err(note).ok()
    }

    fn change(&mut self, before: Value<'a>) {
        let (version, kind) = (text(&before, &["apiVersion"]), text(&before, &["kind"]));
        let schema = (
            Schema::of(version, kind, self.input.schemas),
            Schema::built_in(version, kind).is_some(),
        );
        let after = self
            .mutate(before.clone(), schema)
            .filter(|after| differs(&before, after));
        let Some(after) = after.filter(|_| matches!(before, Value::Map(_))) else {
            return;
        };
        let change = json_of(&before).and_then(|before| {
            Ok(Change::Update {
                before,
                after: json_of(&after)?,
            })
        });
        let change = self.checked(change);
        self.output.changes.extend(change);
    }

    fn targets(&mut self, targets: &'a Targets) -> Option<Vec<Value<'a>>> {
        let namespaces =
            self.checked(self.selected_namespaces(&targets.matches.namespace_selector))?;
        let mut found = match &targets.expression {
            Some(expression) => flattened(&self.value_of(expression)?),
            None => self.checked(self.listed(targets, namespaces.as_deref()))?,
        };
        found.retain(|it| {
            let labels = it
                .member("metadata")
                .and_then(|it| it.member("labels"))
                .and_then(labels_in);
            let namespace = match text(it, &["kind"]) {
                "Namespace" => text(it, &["metadata", "name"]),
                _ => text(it, &["metadata", "namespace"]),
            };
            let is_selected =
                |all: &Vec<String>| namespace.is_empty() || all.iter().any(|it| it == namespace);
            matches!(it, Value::Map(_))
                && targets
                    .matches
                    .object_selector
                    .selects(&labels.unwrap_or_default())
                && namespaces.as_ref().is_none_or(is_selected)
        });
        Some(found)
    }

    /// It is `None` for all of them.
    fn selected_namespaces(&self, selector: &Selector) -> Result<Option<Vec<String>>, Error> {
        let own = self.input.rule.name.namespace();
        if !own.is_empty() || selector.is_empty() {
            return Ok((!own.is_empty()).then(|| vec![own.to_owned()]));
        }
        let lookup = Lookup::new("v1", "namespaces", "", Target::Labels(selector.clone()));
        let found = flattened(&self.input.finder.list(&lookup)?);
        Ok(Some(
            found
                .iter()
                .map(|it| text(it, &["metadata", "name"]).to_owned())
                .collect(),
        ))
    }

    fn listed(
        &self,
        targets: &Targets,
        namespaces: Option<&[String]>,
    ) -> Result<Vec<Value<'a>>, Error> {
        let (mut lists, everywhere) = (Vec::new(), [String::new()]);
        for (version, resource) in targets.resources() {
            let few = namespaces.filter(|it| {
                it.len() <= MOST_NAMESPACES_LISTED
                    && !targets.cluster_scoped.iter().any(|it| it == resource)
            });
            for namespace in few.unwrap_or(&everywhere) {
                let labels = Target::Labels(targets.matches.object_selector.clone());
                let list = self
                    .input
                    .finder
                    .list(&Lookup::new(&version, resource, namespace, labels));
                lists.push((version.clone(), resource, list));
            }
        }
        // Only now, so that all of them are fetched at once.
        let mut found = Vec::new();
        for (version, resource, list) in lists {
            let group = version.rsplit_once('/').unwrap_or_default().0;
            let is_wanted = |it: &Value<'a>| {
                is_named(
                    &targets.matches,
                    group,
                    resource,
                    text(it, &["metadata", "name"]),
                )
            };
            found.extend(flattened(&list?).into_iter().filter(is_wanted));
        }
        Ok(found)
    }
}

fn is_named(matches: &Match, group: &str, resource: &str, name: &str) -> bool {
    let is_for_it = |rule: &ResourceRule| {
        rule.is_for(group, resource)
            && (rule.resource_names.is_empty() || lists(&rule.resource_names, name))
    };
    matches.resource_rules.iter().any(is_for_it)
        && !matches.exclude_resource_rules.iter().any(is_for_it)
}

/// The objects in a list, in a List such as `resource.List` gives, or the one that `value` is.
fn flattened<'a>(value: &Value<'a>) -> Vec<Value<'a>> {
    match (value, value.member("items")) {
        (Value::List(items), _) => items.iter().flat_map(flattened).collect(),
        (_, Some(items)) if text(value, &["metadata", "name"]).is_empty() => flattened(items),
        _ => vec![value.clone()],
    }
}

fn text<'v>(object: &'v Value<'_>, path: &[&str]) -> &'v str {
    let found = path.iter().try_fold(object, |value, key| value.member(key));
    found.and_then(Value::as_str).unwrap_or_default()
}

fn json_of(value: &Value<'_>) -> Result<Json, Error> {
    storable_json(value).map_err(|error| Error::new(ErrorKind::Failed, error.to_string()))
}
