//! The entries of a rule's `context`. Each is loaded when a variable first reads it.

mod api_call;
mod image_registry;
mod projection;
mod selectors;

use admission::RbacRule;
use admission_global_context::Reference;
use admission_policy::images::Credentials;
use admission_policy::{Lookup, Trigger};
use admission_value::{Budget, Error, ErrorKind, Result, Value};
use serde::{Deserialize, Serialize};

pub use self::api_call::ApiCall;
#[cfg(feature = "compile")]
pub use self::selectors::{parse_field_selector, parse_label_selector};
use crate::errors::ResultExt;
use crate::template::{Query, Template, Text};
use crate::variables::{Deferred, Variables};

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct ContextEntry {
    pub name: String,
    pub source: Source,
    /// It is applied to what the source gives.
    pub jmes_path: Option<Query>,
    /// What stands in for a variable that cannot be evaluated, or for an object that does not exist.
    pub default: Option<Template>,
}

#[derive(Deserialize, Serialize)]
pub enum Source {
    /// With no value, its `jmesPath` reads the other variables.
    Variable(Option<Template>),
    ConfigMap(ApiCall),
    ApiCall(ApiCall),
    /// An `apiCall` that posts a SubjectAccessReview with this `spec`.
    AccessReview(Template),
    /// An `apiCall` for `/version`, or for a discovery path.
    Discovery(String),
    Global(Reference),
    ImageRegistry(Text, Credentials),
}

impl Deferred for ContextEntry {
    fn name(&self) -> &str {
        &self.name
    }

    fn load<'a>(
        &'a self,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<Option<Value<'a>>> {
        let stand_in = variables.test_value(&self.name);
        match (&self.source, stand_in) {
            (Source::Variable(value), stand_in) => {
                let own = self
                    .variable(value.as_ref(), variables, budget)
                    .recoverable()?;
                own.or_else(|error| stand_in.ok_or(error)).map(Some)
            }
            (_, Some(stand_in)) => Ok(Some(stand_in)),
            (_, None) if variables.input.context.trigger == Trigger::Test => {
                self.look_up_in_a_test(variables, budget)
            }
            (_, None) => self.look_up(variables, budget),
        }
    }
}

impl ContextEntry {
    fn variable<'a>(
        &'a self,
        value: Option<&'a Template>,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<Value<'a>> {
        let name = &self.name;
        let default = self.default_value(variables, budget)?;
        let value = (value.map(|it| it.fill(variables, budget)).transpose())
            .context(|| format!("failed to substitute variables in context entry {name}"))?;
        let result = match (&self.jmes_path, value) {
            (None, value) => value.or(default),
            (Some(query), value) => {
                let found = match &value {
                    Some(value) => query.search_in(value, variables, budget),
                    None => query.search(variables, budget),
                };
                let found =
                    found.context(|| format!("failed to apply jmespath {query} to variable <nil>"));
                match (found.recoverable()?, default) {
                    (Ok(Value::Null), default) if value.is_none() => default,
                    (Err(_), Some(default)) => Some(default),
                    (found, _) => Some(found?),
                }
            }
        };
        result
            .filter(|it| !matches!(it, Value::Null))
            .ok_or_else(|| {
                Error::failed(format!(
                    "failed to add context entry for variable {name} since it evaluated to nil"
                ))
            })
    }

    /// `kyverno test` has no cluster, and leaves an entry undefined if it has no value for it. So
    /// do we, unless the test brings objects of the resource. Every test has made-up Namespaces.
    fn look_up_in_a_test<'a>(
        &'a self,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<Option<Value<'a>>> {
        let rbac_rule = match &self.source {
            // Without `--registry`, its answer never becomes known.
            Source::ImageRegistry(..) => {
                return match self.look_up(variables, budget) {
                    Err(error) if error.kind == ErrorKind::Unknown => Ok(None),
                    found => found,
                };
            }
            Source::Global(entry) => Some(entry.rbac_rule()),
            source => source.api_call().map(ApiCall::rbac_rule),
        };
        let objects = variables.input.context.objects;
        let has_objects =
            |it: &RbacRule| objects.is_some_and(|all| all.of(&it.group, &it.resource).is_some());
        match rbac_rule.filter(has_objects) {
            None => Ok(None),
            Some(it) if it.resource == "namespaces" => Ok(self
                .look_up(variables, budget)
                .recoverable()?
                .unwrap_or(None)),
            Some(_) => self.look_up(variables, budget),
        }
    }

    fn look_up<'a>(
        &'a self,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<Option<Value<'a>>> {
        let name = &self.name;
        let found = (self
            .source
            .fetch(self.jmes_path.as_ref(), variables, budget))
        .context(|| format!("failed to fetch data for context entry {name}"))?;
        let found = match found {
            Some(found) => found,
            None => match self.default_value(variables, budget)? {
                Some(default) => default,
                None => {
                    return Err(Error::failed(format!(
                        "failed to fetch data for context entry {name}: \
                         the server could not find the requested resource"
                    )));
                }
            },
        };
        let Some(query) = &self.jmes_path else {
            return Ok(Some(found));
        };
        (query.search_in(&found, variables, budget).map(Some))
            .context(|| format!("failed to apply JMESPath {query} for context entry {name}"))
    }

    fn default_value<'a>(
        &'a self,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<Option<Value<'a>>> {
        let default = self.default.as_ref().map(|it| it.fill(variables, budget));
        (default.transpose()).context(|| {
            format!(
                "failed to substitute variables in context entry {}",
                self.name
            )
        })
    }
}

impl Source {
    pub fn api_call(&self) -> Option<&ApiCall> {
        match self {
            Self::ConfigMap(call) | Self::ApiCall(call) => Some(call),
            _ => None,
        }
    }

    /// What it finds in the cluster, or in a registry. It is `None` for an object that does not exist.
    fn fetch<'a>(
        &'a self,
        query: Option<&Query>,
        variables: &mut Variables<'_, 'a>,
        budget: &mut Budget,
    ) -> Result<Option<Value<'a>>> {
        Ok(match self {
            Self::Variable(_) => None,
            Self::Discovery(path) => Some(variables.input.finder.one(&Lookup::discovery(path))?)
                .filter(|it| !matches!(it, Value::Null)),
            Self::ApiCall(call) => call.get(query, variables, budget)?,
            Self::ConfigMap(call) => call.get(None, variables, budget)?.map(|object| {
                let member = |key: &'static str| {
                    (
                        key.into(),
                        object.member(key).cloned().unwrap_or(Value::Null),
                    )
                };
                Value::object(["data", "metadata"].map(member))
            }),
            Self::AccessReview(spec) => api_call::review_access(spec, variables, budget)?,
            Self::ImageRegistry(image, credentials) => Some(image_registry::fetch(
                image,
                credentials,
                variables,
                budget,
            )?),
            Self::Global(entry) => Some(entry.fetch(variables.input.finder, budget)?),
        })
    }
}
