//! Finds the fields of a Pod that violate a check.

use std::collections::BTreeSet;

use admission_value::{Budget, Error, Result, Value};

use crate::checks::{Allowed, Field, Restriction, Revision, Scope};
use crate::field_error::{ANNOTATIONS, FieldError, Problem};

/// The members of a Pod's `spec` that list containers, in the order in which they are checked.
pub const CONTAINER_LISTS: [&str; 3] = ["initContainers", "containers", "ephemeralContainers"];

/// Where an object of this kind has its Pod, if it has one.
pub fn template_path(kind: &str) -> Option<&'static [&'static str]> {
    match kind {
        "Pod" => Some(&[]),
        "CronJob" => Some(&["spec", "jobTemplate", "spec", "template"]),
        "DaemonSet"
        | "Deployment"
        | "Job"
        | "ReplicaSet"
        | "ReplicationController"
        | "StatefulSet" => Some(&["spec", "template"]),
        _ => None,
    }
}

/// What the checks read of a Pod. An exclusion looks at only some of it.
#[derive(Default)]
pub(crate) struct Pod<'v, 'a> {
    pub template_path: &'static [&'static str],
    pub annotations: Option<&'v Value<'a>>,
    pub spec: Option<&'v Value<'a>>,
    pub containers: Vec<Container<'v, 'a>>,
}

#[derive(Clone, Copy)]
pub(crate) struct Container<'v, 'a> {
    pub list: &'static str,
    pub index: usize,
    pub fields: Option<&'v Value<'a>>,
}

impl<'v> Container<'v, '_> {
    pub fn text(&self, key: &str) -> &'v str {
        let value = self.fields.and_then(|it| it.member(key));
        value.and_then(Value::as_str).unwrap_or_default()
    }
}

impl<'v, 'a> Pod<'v, 'a> {
    pub fn of(object: &'v Value<'a>, budget: &mut Budget) -> Result<Self> {
        let kind = object
            .member("kind")
            .and_then(Value::as_str)
            .unwrap_or_default();
        let template_path = template_path(kind).ok_or_else(|| {
            Error::failed(format!(
                "podSecurity checks Pods and their controllers, and not a {kind}"
            ))
        })?;
        let template = (template_path.iter()).try_fold(Some(object), |it, key| member(it, key))?;
        let spec = member(template, "spec")?;
        let mut containers = Vec::new();
        for list in CONTAINER_LISTS {
            let items = items(member(spec, list)?, list)?;
            budget.allocate_values(items.len())?;
            let container = |(index, fields)| Container {
                list,
                index,
                fields: Some(fields),
            };
            containers.extend(items.iter().enumerate().map(container));
        }
        let annotations = member(member(template, "metadata")?, "annotations")?;
        Ok(Self {
            template_path,
            annotations,
            spec,
            containers,
        })
    }

    pub fn errors(&self, revision: &Revision, budget: &mut Budget) -> Result<Vec<FieldError<'v>>> {
        let os = member(member(self.spec, "os")?, "name")?.and_then(Value::as_str);
        if revision.skips_windows && os == Some("windows") {
            return Ok(Vec::new());
        }
        let mut search = Search {
            pod: self,
            container: None,
            errors: Vec::new(),
            budget,
        };
        for restriction in revision.restrictions {
            search.check(restriction)?;
        }
        Ok(search.errors)
    }
}

struct Search<'s, 'v, 'a> {
    pod: &'s Pod<'v, 'a>,
    /// The container whose fields are being checked.
    container: Option<Container<'v, 'a>>,
    errors: Vec<FieldError<'v>>,
    budget: &'s mut Budget,
}

impl<'v, 'a> Search<'_, 'v, 'a> {
    fn check(&mut self, Restriction(scope, fields): &Restriction) -> Result<()> {
        let pod = self.pod;
        let mut needed = Vec::with_capacity(fields.len());
        for field in *fields {
            if !self.is_settled_by_pod(field)? {
                needed.push(field);
            }
        }
        let containers = pod.containers.iter().copied().map(Some);
        let (once, each) = match scope {
            Scope::Pod | Scope::Annotations => (true, false),
            Scope::Containers => (false, true),
            Scope::PodAndContainers => (true, true),
        };
        for container in once
            .then_some(None)
            .into_iter()
            .chain(containers.filter(|_| each))
        {
            self.container = container;
            for field in &needed {
                match scope {
                    Scope::Annotations => self.check_annotations(field),
                    _ => self.check_field(field, container.map_or(pod.spec, |it| it.fields)),
                }?;
            }
        }
        Ok(())
    }

    /// Whether the containers need not set a field that they inherit.
    fn is_settled_by_pod(&self, Field(path, allowed): &Field) -> Result<bool> {
        let inherited = || path.split('.').try_fold(self.pod.spec, member);
        Ok(match allowed {
            Allowed::RequiredUnlessPodIsTrue => matches!(inherited()?, Some(Value::Bool(true))),
            Allowed::RequiredUnlessPodHasIt => inherited()?.is_some() || !self.errors.is_empty(),
            _ => false,
        })
    }

    fn check_annotations(&mut self, Field(pattern, allowed): &Field) -> Result<()> {
        let Some(Value::Map(annotations)) = self.pod.annotations else {
            return Ok(());
        };
        self.budget.spend(annotations.len())?;
        for (key, value) in annotations.iter() {
            if let Some(key) = key.as_str().filter(|key| matches(pattern, key))
                && let Some(problem) = problem(allowed, present(value), true)
            {
                self.report(format!("{ANNOTATIONS}[{key}]"), problem)?;
            }
        }
        Ok(())
    }

    fn check_field(
        &mut self,
        Field(path, allowed): &Field,
        root: Option<&Value<'a>>,
    ) -> Result<()> {
        let Some((list, rest)) = path.split_once("[*]") else {
            return self.check_value(allowed, root, path, || (*path).to_owned());
        };
        let items = items(list.split('.').try_fold(root, member)?, list)?;
        for (index, item) in items.iter().enumerate() {
            self.check_value(allowed, Some(item), rest, || {
                format!("{list}[{index}]{rest}")
            })?;
        }
        Ok(())
    }

    /// Checks what is at `path` below `start`.
    fn check_value(
        &mut self,
        allowed: &Allowed,
        start: Option<&Value<'a>>,
        path: &str,
        whole_path: impl FnOnce() -> String,
    ) -> Result<()> {
        let (mut parent, mut value) = (None, start);
        for key in path.split('.').filter(|key| !key.is_empty()) {
            (parent, value) = (value, member(value, key)?);
        }
        self.budget.spend(match value {
            Some(Value::List(items)) => items.len() + 1,
            _ => 1,
        })?;
        let Some(problem) = problem(allowed, value, parent.is_some()) else {
            return Ok(());
        };
        let mut path = match self.container {
            Some(Container { list, index, .. }) => format!("spec.{list}[{index}].{}", whole_path()),
            None => format!("spec.{}", whole_path()),
        };
        if let (Allowed::HasMemberOf(_), Some(volume)) = (allowed, value) {
            path = format!("{path}.{}", source_of(volume));
        }
        self.report(path, problem)
    }

    fn report(&mut self, path: String, problem: Problem) -> Result<()> {
        let container = self.container.map(|it| it.text("name"));
        let error = FieldError {
            path,
            container,
            problem,
        };
        let text = error.path.len() + error.values().iter().map(String::len).sum::<usize>();
        self.budget.allocate(size_of::<FieldError<'_>>() + text)?;
        self.errors.push(error);
        Ok(())
    }
}

fn problem(allowed: &Allowed, value: Option<&Value<'_>>, has_parent: bool) -> Option<Problem> {
    let Some(value) = value else {
        return match allowed {
            Allowed::ProfileType(_) if has_parent => Some(Problem::Value(String::new())),
            Allowed::RequiredFalse if has_parent => Some(Problem::Value("nil".to_owned())),
            Allowed::RequiredFalse
            | Allowed::RequiredItem(_)
            | Allowed::RequiredUnlessPodIsTrue
            | Allowed::RequiredUnlessPodHasIt => Some(Problem::Required),
            _ => None,
        };
    };
    let sorted = |items: &[Value<'_>]| BTreeSet::from_iter(items.iter().map(text_of)).into_iter();
    let is_allowed = match (allowed, value) {
        (Allowed::Bool(wanted), Value::Bool(it)) => it == wanted,
        (Allowed::Zero, Value::Int(it)) => *it == 0,
        (Allowed::NotZero, Value::Int(it)) => *it != 0,
        (Allowed::OneOf(patterns) | Allowed::ProfileType(patterns), Value::String(it)) => {
            patterns.iter().any(|pattern| matches(pattern, it))
        }
        (Allowed::ItemsOf(names), Value::List(items)) => {
            let others = Vec::from_iter(sorted(items).filter(|it| !names.contains(&it.as_str())));
            return (!others.is_empty()).then_some(Problem::Items(others));
        }
        (Allowed::RequiredItem(_), Value::List(items)) if items.is_empty() => {
            return Some(Problem::Required);
        }
        (Allowed::RequiredItem(name), Value::List(items)) => {
            let has_it = items.iter().any(|item| item.as_str() == Some(name));
            return (!has_it).then(|| Problem::Items(sorted(items).collect()));
        }
        (Allowed::HasMemberOf(keys), _) => keys
            .iter()
            .any(|key| value.member(key).and_then(present).is_some()),
        (Allowed::Absent(key), _) => {
            return Some(Problem::Value(
                value.member(key).map(text_of).unwrap_or_default(),
            ));
        }
        (Allowed::RequiredFalse, Value::Bool(it)) => !it,
        (Allowed::RequiredUnlessPodIsTrue | Allowed::RequiredUnlessPodHasIt, _) => true,
        _ => false,
    };
    (!is_allowed).then(|| Problem::Value(text_of(value)))
}

fn matches(pattern: &str, text: &str) -> bool {
    (pattern.strip_suffix('*')).map_or(pattern == text, |start| text.starts_with(start))
}

/// The member of a volume that says what it is.
fn source_of<'v>(volume: &'v Value<'_>) -> &'v str {
    let Value::Map(members) = volume else {
        return "unknown";
    };
    let mut keys = members
        .iter()
        .filter_map(|(key, value)| present(value).and(key.as_str()));
    keys.find(|key| *key != "name").unwrap_or("unknown")
}

fn text_of(value: &Value<'_>) -> String {
    match value {
        Value::String(it) => (**it).to_owned(),
        Value::Bool(it) => it.to_string(),
        Value::Int(it) => it.to_string(),
        _ => String::new(),
    }
}

fn present<'v, 'a>(value: &'v Value<'a>) -> Option<&'v Value<'a>> {
    (!matches!(value, Value::Null)).then_some(value)
}

fn member<'v, 'a>(parent: Option<&'v Value<'a>>, key: &str) -> Result<Option<&'v Value<'a>>> {
    match parent.and_then(present) {
        None => Ok(None),
        Some(map @ Value::Map(_)) => Ok(map.member(key).and_then(present)),
        Some(_) => Err(Error::failed(format!(
            "the parent of the Pod's {key} is not a map"
        ))),
    }
}

fn items<'v, 'a>(list: Option<&'v Value<'a>>, name: &str) -> Result<&'v [Value<'a>]> {
    match list {
        None => Ok(&[]),
        Some(Value::List(items)) => Ok(items),
        Some(_) => Err(Error::failed(format!("the Pod's {name} is not a list"))),
    }
}
