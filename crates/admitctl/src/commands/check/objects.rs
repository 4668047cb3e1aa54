//! Picks the objects that a webhook is for out of people's documents.

use std::iter;
use std::sync::Arc;

use admission::KnownObjects;
use admission_manifest::Node;
use admission_manifest::apiserver::kinds::{Kind, Kinds};
use admission_manifest::apiserver::{creation, defaults};
use jiff::Timestamp;
use serde_json::Value;

use crate::pipeline::{MatchRules, Pipeline};
use crate::report::{Entry, Problem};

/// With this, judging one object stays well within the memory that `check` promises.
pub const MOST_VALUES: usize = 100_000;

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

    /// Makes `object`, which is this one as it would be stored, known to later lookups.
    pub fn add_to(&self, known: &mut KnownObjects, object: &Value, pipeline: &Pipeline) {
        let (kind, namespace) = (&self.kind, self.namespace.as_deref());
        let mut object = defaults::decoded(kind, pipeline.definition_of(kind), namespace, object);
        if !creation::is_stored(&object) {
            let now = pipeline.now.unwrap_or_else(Timestamp::now);
            creation::add_system_fields(kind, &mut object, now);
        }
        known.insert(&kind.group, &kind.resource, &object);
    }

    pub fn entry(&self) -> Entry {
        let guess = || {
            format!(
                "guessed that its resource is {}, in a namespace: add its CRD to the input, or pass --context",
                self.kind.resource
            )
        };
        Entry {
            file: Some(self.file.to_string()),
            line: Some(self.node.line),
            api_version: self.kind.api_version(),
            kind: self.kind.name.clone(),
            namespace: self.namespace.clone(),
            name: any_name(&self.node).unwrap_or_default().to_owned(),
            warnings: Vec::from_iter((self.is_guess && self.doubt.is_none()).then(guess)),
            ..Entry::default()
        }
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
            let (Some(kind), Some(items)) = (
                types[1].strip_suffix("List"),
                node.get("items").and_then(Node::items),
            ) else {
                return Some((node, types));
            };
            let implied = Arc::new([types[0].clone(), kind.to_owned()]);
            pending.extend(
                items
                    .iter()
                    .rev()
                    .map(|item| (item.clone(), implied.clone())),
            );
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
    NotOurs,
    Warning(String),
    Error(usize, String),
}

impl Sorter {
    pub fn sort(&self, file: &Arc<str>, node: Node, [version, name]: &Types) -> Found {
        let diagnostic = |line, message| Problem {
            file: Some(file.to_string()),
            line: Some(line),
            message,
        };
        let known = self.kinds.find(version, name).cloned();
        let is_guess = known.is_none();
        let kind = known.map_or_else(|| self.guess(&node, version, name), |it| Ok((it, None)));
        let vetted = kind.and_then(|(kind, doubt)| {
            let is_wanted = doubt.is_some() || self.match_rules.covers(&kind);
            if !is_wanted && !self.match_rules.looks_up(&kind) {
                return Err(NotEvaluated::NotOurs);
            }
            vet(&kind, &node).map(|()| (kind, doubt, is_wanted))
        });
        match vetted {
            Ok((kind, doubt, is_wanted)) => {
                let namespace = node
                    .text_at(&["metadata", "namespace"])
                    .unwrap_or(&self.namespace);
                let namespace = kind.is_namespaced.then(|| namespace.to_owned());
                let found = if is_wanted {
                    Found::Manifest
                } else {
                    Found::Bystander
                };
                found(Manifest {
                    kind,
                    node,
                    namespace,
                    file: file.clone(),
                    is_guess,
                    doubt,
                })
            }
            Err(NotEvaluated::NotOurs) => Found::Skipped(None),
            Err(NotEvaluated::Warning(message)) => {
                Found::Skipped(Some(diagnostic(node.line, message)))
            }
            Err(NotEvaluated::Error(line, message)) => Found::Problem(diagnostic(line, message)),
        }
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
        let is_in_our_group = || {
            !version.is_empty()
                && self
                    .match_rules
                    .has_group(&Kind::guess(version, name).group)
        };
        if node
            .items()
            .unwrap_or_default()
            .iter()
            .any(|item| item.get("apiVersion").is_some())
        {
            return error("kubectl takes no bare array of objects: make it the items of a List");
        }
        if let Some(misspelling) = self.kinds.misspelling(version, name, &node.keys()) {
            return error(&misspelling);
        }
        match (version, name) {
            (_, "") if is_in_our_group() => error(&format!("this {version} object has no kind")),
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
                let (kind, others) =
                    self.kinds
                        .guess(version, name, self.match_rules.named_resources());
                let doubt = (!others.is_empty()).then(|| {
                    format!(
                        "the resource of a {name} may be {}, which a policy names: add its CRD to the input, or pass --context",
                        Vec::from_iter(others).join(" or ")
                    )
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
        Err(NotEvaluated::Error(
            node.line,
            format!("this {} {problem}", kind.name),
        ))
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
