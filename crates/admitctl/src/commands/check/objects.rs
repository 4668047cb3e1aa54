//! Picks the objects that a webhook is for out of people's documents.

use std::iter;
use std::sync::Arc;

use admission_manifest::Node;
use admission_manifest::apiserver::kinds::{Kind, Kinds};
use serde_json::Value;

use crate::pipeline::MatchRules;
use crate::report::{Entry, Problem};

/// With this, evaluating one object stays well within the memory that `check` promises.
pub const MOST_VALUES: usize = 100_000;

const ADD_THE_CRD: &str = "add its CRD to the input, or pass --context";

pub enum Found {
    Manifest(Manifest),
    /// No webhook is for it, but a policy may look it up.
    Bystander(Manifest),
    /// With a warning, where the author may have expected it to be checked.
    Skipped(Option<Problem>),
    Problem(Problem),
}

pub struct Manifest {
    pub kind: Kind,
    pub node: Node,
    pub namespace: Option<String>,
    file: Arc<str>,
    is_guess: bool,
    /// Why a policy may be for it although none seems to be.
    pub doubt: Option<String>,
}

/// Group, kind, namespace and name.
pub type Key = (String, String, Option<String>, Option<String>);

/// An `apiVersion` and a `kind`, each empty where there is none.
type Types = [String; 2];

impl Found {
    pub fn size(&self) -> usize {
        match self {
            Self::Manifest(manifest) | Self::Bystander(manifest) => manifest.node.size(),
            _ => 1,
        }
    }
}

impl Manifest {
    pub fn name(&self) -> Option<&str> {
        self.node.text_at(&["metadata", "name"])
    }

    pub fn key(&self) -> Key {
        (
            self.kind.group.clone(),
            self.kind.name.clone(),
            self.namespace.clone(),
            self.name().map(str::to_owned),
        )
    }

    pub fn object(&self) -> Value {
        let mut object = self.node.to_value();
        // The items of a list from the API have neither.
        object["apiVersion"] = self.kind.api_version().into();
        object["kind"] = self.kind.name.as_str().into();
        object
    }

    /// Why a policy that looks it up may not find it.
    pub fn doubt_for_lookups(&self) -> Option<String> {
        let names_no_namespace = self.node.text_at(&["metadata", "namespace"]).is_none();
        self.doubt.clone().or_else(|| {
            let kind = &self.kind.name;
            (self.is_guess && names_no_namespace)
                .then(|| format!("guessed that a {kind} is in a namespace: {ADD_THE_CRD}"))
        })
    }

    pub fn entry(&self) -> Entry {
        let mut entry = Entry::new(&self.kind, self.namespace.as_deref(), any_name(&self.node));
        (entry.file, entry.line) = (Some(self.file.to_string()), Some(self.node.line));
        if self.is_guess && self.doubt.is_none() {
            let resource = &self.kind.resource;
            entry.warn(format!(
                "guessed that its resource is {resource}, in a namespace: {ADD_THE_CRD}"
            ));
        }
        entry
    }
}

fn any_name(node: &Node) -> Option<&str> {
    ["name", "generateName"]
        .into_iter()
        .find_map(|key| node.text_at(&["metadata", key]))
}

/// The document or, for a list, its items, which take their types from it if they have none.
pub fn unlisted(document: Node) -> impl Iterator<Item = (Node, Types)> {
    let mut pending = vec![(document, Arc::new(Types::default()))];
    iter::from_fn(move || {
        loop {
            let (node, implied) = pending.pop()?;
            let own = ["apiVersion", "kind"]
                .map(|key| node.text_at(&[key]).unwrap_or_default().to_owned());
            let types = if own == Types::default() {
                Types::clone(&implied)
            } else {
                own
            };
            let items = node.get("items").and_then(Node::items);
            let (Some(kind), Some(items)) = (types[1].strip_suffix("List"), items) else {
                return Some((node, types));
            };
            let implied = Arc::new([types[0].clone(), kind.to_owned()]);
            pending.extend(items.iter().rev().map(|it| (it.clone(), implied.clone())));
        }
    })
}

#[derive(Clone)]
pub struct Sorter {
    pub kinds: Kinds,
    pub match_rules: MatchRules,
    /// For objects that name none.
    pub namespace: String,
}

/// Why a document is not evaluated.
enum NotEvaluated {
    Warning(String),
    Error(usize, String),
}

impl Sorter {
    pub fn sort(&self, file: &Arc<str>, node: Node, types: &Types) -> Found {
        let problem = |line, message| Problem::new(Some(file), Some(line), message);
        let line = node.line;
        self.try_sort(file, node, types)
            .unwrap_or_else(|why| match why {
                NotEvaluated::Warning(message) => Found::Skipped(Some(problem(line, message))),
                NotEvaluated::Error(line, message) => Found::Problem(problem(line, message)),
            })
    }

    fn try_sort(&self, file: &Arc<str>, node: Node, types: &Types) -> Result<Found, NotEvaluated> {
        let [version, name] = types;
        let known = self.kinds.find(version, name);
        let (kind, doubt) = match known {
            Some(kind) => (kind.clone(), None),
            None => self.guess(&node, version, name)?,
        };
        let found = if doubt.is_some() || self.match_rules.covers(&kind) {
            Found::Manifest
        } else if self.match_rules.looks_up(&kind) {
            Found::Bystander
        } else {
            return Ok(Found::Skipped(None));
        };
        vet(&kind, &node)?;
        let written = node.text_at(&["metadata", "namespace"]);
        let namespace = written.unwrap_or(&self.namespace);
        Ok(found(Manifest {
            namespace: kind.is_namespaced.then(|| namespace.to_owned()),
            kind,
            node,
            file: file.clone(),
            is_guess: known.is_none(),
            doubt,
        }))
    }

    /// Its kind is not known. If that may be a typo, it must not pass in silence. Nor may a wrong
    /// guess at its plural, so that comes with a doubt where it matters.
    fn guess(
        &self,
        node: &Node,
        version: &str,
        name: &str,
    ) -> Result<(Kind, Option<String>), NotEvaluated> {
        let error = |message: &str| Err(NotEvaluated::Error(node.line, message.to_owned()));
        let warning = |message: &str| Err(NotEvaluated::Warning(message.to_owned()));
        let namesake = self.kinds.namesake(name);
        let group = Kind::guess(version, name).group;
        let is_in_our_group = !version.is_empty() && self.match_rules.has_group(&group);
        let items = node.items().unwrap_or_default();
        if items.iter().any(|item| item.get("apiVersion").is_some()) {
            return error("kubectl takes no bare array of objects: make it the items of a List");
        }
        if let Some(misspelling) = self.kinds.misspelling(version, name, &node.keys()) {
            return error(&misspelling);
        }
        match (version, name) {
            (_, "") if is_in_our_group => error(&format!("this {version} object has no kind")),
            (_, "") => warning("skipped a document that has no kind"),
            ("", _) if namesake.is_some_and(|it| self.match_rules.covers(it)) => {
                error(&format!("this {name} has no apiVersion"))
            }
            ("", _) => warning("skipped a document that has no apiVersion"),
            ("v1" | "template.openshift.io/v1", "Template") => {
                warning("skipped an OpenShift Template: pipe `oc process` into `admitctl check -`")
            }
            _ if self.kinds.knows_all_of(version)
                || namesake.is_some_and(|it| self.is_meant_for(it, version)) =>
            {
                let advice = namesake
                    .map(|it| format!(". Use {} {}", it.api_version(), it.name))
                    .unwrap_or_default();
                warning(&format!(
                    "skipped {name} {}: {version} {name} is removed or unknown{advice}",
                    any_name(node).unwrap_or_default()
                ))
            }
            _ => {
                let named = self.match_rules.named_resources();
                let (kind, others) = self.kinds.guess(version, name, named);
                let doubt = (!others.is_empty()).then(|| {
                    let others = Vec::from_iter(others).join(" or ");
                    format!("the resource of a {name} may be {others}, which a policy names: {ADD_THE_CRD}")
                });
                Ok((kind, doubt))
            }
        }
    }

    /// Kubernetes' own names are such common words that CRDs, whose groups have a dot, use them too.
    fn is_meant_for(&self, namesake: &Kind, api_version: &str) -> bool {
        let is_custom = namesake.group.contains('.') && !namesake.group.ends_with(".k8s.io");
        let written = Kind::guess(api_version, &namesake.name);
        !written.group.contains('.')
            || is_custom && self.match_rules.covers(namesake) && !self.match_rules.covers(&written)
    }
}

fn vet(kind: &Kind, node: &Node) -> Result<(), NotEvaluated> {
    let error = |problem: String| {
        let message = format!("this {} {problem}", kind.name);
        Err(NotEvaluated::Error(node.line, message))
    };
    if node.size() > MOST_VALUES {
        return error(format!("has more than the limit of {MOST_VALUES} values"));
    }
    // `name: 1` and `namespace: no` are not text in YAML, and kubectl refuses them.
    for key in ["name", "namespace"] {
        if let Some(field) = node.get("metadata").and_then(|metadata| metadata.get(key))
            && !matches!(field.to_value(), Value::String(_) | Value::Null)
        {
            return Err(NotEvaluated::Error(
                field.line,
                format!("metadata.{key} must be text: put it in quotes"),
            ));
        }
    }
    any_name(node).map_or_else(|| error("has no metadata.name".to_owned()), |_| Ok(()))
}
