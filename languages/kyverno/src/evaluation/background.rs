//! The changes that a background rule wants for one trigger.

use admission_go::wildcard;
use admission_patch::{differs, storable_json};
use admission_policy::{Change, Lookup, Selector, Target as Wanted};
use admission_value::{Budget, Error, Result, Value};
use serde::Deserialize;
use serde_json::{Value as Json, json};

use super::preconditions_hold;
use crate::errors::ResultExt;
use crate::program::Mutation;
use crate::program::background::{Content, Generation, Objects, TARGET, Target, Work};
use crate::template::Text;
use crate::variables::Variables;

impl Work {
    /// An error for one element or target is the whole rule's. Otherwise what that one had
    /// generated would look unwanted, and be deleted.
    pub(super) fn changes<'a>(
        &'a self,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        match self {
            Self::Generate(generation) => changes = generation.changes(variables, budget)?,
            Self::GenerateForEach(loops) => {
                for each in loops {
                    let items = (each.items(variables, budget))
                        .context(|| format!("failed to evaluate list {}", each.list))?;
                    for element in items.iter().enumerate() {
                        let more = each.visit(element, variables, budget, |variables, budget| {
                            each.body.changes(variables, budget)
                        });
                        changes.extend(more?.unwrap_or_default());
                    }
                }
            }
            Self::Mutate(targets, mutation) => {
                for target in targets {
                    for object in target.objects.find(variables, budget)? {
                        changes.extend(target.change(object, mutation, variables, budget)?);
                    }
                }
            }
            Self::Delete(conditions) => {
                let hold = preconditions_hold(conditions.as_ref(), variables, budget)?;
                changes.extend(hold.then_some(Change::Delete));
            }
        }
        Ok(changes)
    }
}

impl Generation {
    fn changes<'a>(
        &'a self,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<Vec<Change>> {
        let namespace = namespace_of(&self.namespace, variables, budget)?;
        let clone = |source: &Value<'_>, name: Option<&str>| {
            let name = name.unwrap_or_else(|| metadata(source, "name"));
            Ok(Change::clone_of(json_of(source)?, &namespace, name))
        };
        match &self.content {
            Content::Data { kind, name, data } => {
                let filled = data
                    .fill(variables, budget)
                    .context(|| "variable substitution failed")?;
                let mut object = Some(json_of(&filled)?)
                    .filter(|it| !it.is_null())
                    .unwrap_or(json!({}));
                if !object.is_object()
                    || !(object["metadata"].is_object() || object["metadata"].is_null())
                {
                    return Err(Error::failed(
                        "generate.data must be an object, and so must its metadata",
                    ));
                }
                (object["apiVersion"], object["kind"]) =
                    (json!(kind.api_version), json!(kind.kind));
                object["metadata"]["name"] = (*name.fill_string(variables, budget)?).into();
                if kind.is_namespaced && !namespace.is_empty() {
                    object["metadata"]["namespace"] = namespace.into();
                }
                Ok(vec![Change::Generate {
                    object,
                    source: None,
                }])
            }
            Content::Clone { name, source } => {
                let name = name.fill_string(variables, budget)?;
                Ok(vec![match source.find(variables, budget)?.first() {
                    Some(found) => clone(found, Some(&name))?,
                    None => {
                        let missing = source.name.fill_string(variables, budget)?;
                        Change::MissingSource(format!("{} {:?}", source.kind.kind, &*missing))
                    }
                }])
            }
            Content::CloneList(sources) => {
                let lists = Vec::from_iter(sources.iter().map(|it| it.find(variables, budget)));
                let found = lists.into_iter().collect::<Result<Vec<_>>>()?.concat();
                found.iter().map(|it| clone(it, None)).collect()
            }
        }
    }
}

impl Target {
    fn change<'a>(
        &'a self,
        object: Value<'a>,
        mutation: &'a Mutation,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<Option<Change>> {
        let (trigger, held) = (variables.object().clone(), budget.temporary_bytes());
        budget.start_expression();
        let patched = variables.with_variable(TARGET, object.clone(), |variables| {
            variables.declare(&self.context);
            let applies = preconditions_hold(self.preconditions.as_ref(), variables, budget)?;
            applies
                .then(|| mutation.apply(&object, variables, budget))
                .transpose()
        });
        variables.set_object(trigger);
        budget.release_to(held);
        let Some(after) = patched?.filter(|it| differs(&object, it)) else {
            return Ok(None);
        };
        Ok(Some(Change::Update {
            before: json_of(&object)?,
            after: json_of(&after)?,
        }))
    }
}

impl Objects {
    fn find<'a>(
        &'a self,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<Vec<Value<'a>>> {
        let namespace = namespace_of(&self.namespace, variables, budget)?;
        let name = self.name.fill_string(variables, budget)?;
        let selector = json_of(&self.selector.fill(variables, budget)?)?;
        let selector = Option::<Selector>::deserialize(&selector)
            .map_err(|error| Error::failed(format!("its selector is not valid: {error}")))?;
        let is_everywhere = self.is_in_many_namespaces || !self.kind.is_namespaced;
        // The list of all namespaces must be asked for, and not come of a variable that is empty.
        if namespace.is_empty() && !is_everywhere {
            return Err(Error::failed(format!(
                "a {} needs a namespace",
                self.kind.kind
            )));
        }
        let wanted = match self.is_listed {
            true => Wanted::Labels(selector.unwrap_or_default()),
            false => Wanted::Name((*name).to_owned()),
        };
        let within = if is_everywhere { "" } else { &namespace };
        let lookup = Lookup::new(&self.kind.api_version, &self.kind.resource, within, wanted);
        let Value::List(all) = variables.input.finder.list(&lookup)? else {
            return Ok(Vec::new());
        };
        let mut found = Vec::new();
        for object in all.iter() {
            let mut matches = |pattern: &str, key| {
                Ok::<_, Error>(
                    pattern.is_empty()
                        || wildcard::matches(pattern, metadata(object, key), budget)?,
                )
            };
            if matches(&name, "name")?
                && (!self.kind.is_namespaced || matches(&namespace, "namespace")?)
            {
                found.push(object.clone());
            }
        }
        Ok(found)
    }
}

/// A namespaced Policy reads and writes only in its own, whatever the variables say.
fn namespace_of<'a>(
    text: &'a Text,
    variables: &mut Variables<'_, 'a>,
    budget: &mut Budget,
) -> Result<String> {
    let (filled, own) = (
        text.fill_string(variables, budget)?,
        variables.input.rule.name.namespace(),
    );
    match (own, &*filled) {
        (namespace, "") | ("", namespace) => Ok(namespace.to_owned()),
        (own, filled) if own == filled => Ok(own.to_owned()),
        (own, _) => Err(Error::failed(format!(
            "a Policy reads and writes only in its own namespace, {own}"
        ))),
    }
}

fn metadata<'v>(object: &'v Value<'_>, key: &str) -> &'v str {
    let found = object.member("metadata").and_then(|it| it.member(key));
    found.and_then(Value::as_str).unwrap_or_default()
}

fn json_of(value: &Value<'_>) -> Result<Json> {
    storable_json(value).map_err(|error| Error::failed(error.to_string()))
}
