//! What a language is given to load, and what it says about a place in it.

use std::fmt;
use std::sync::Arc;

use admission::Origin;
use serde_json::Value;

/// One YAML or JSON document among the policy files.
#[derive(Clone)]
pub struct Document {
    file: String,
    value: Value,
    line_of: Arc<dyn Fn(&str) -> usize + Send + Sync>,
}

/// An error or a warning, with its place.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, thiserror::Error)]
#[error("{origin}: {message}")]
pub struct Diagnostic {
    /// The file and the line.
    pub origin: Origin,
    /// What is wrong, and what to do.
    pub message: String,
}

/// Every reason why the policies cannot be loaded, one to a line.
#[derive(Debug, thiserror::Error)]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl Document {
    /// `line_of` takes a path such as `spec.validations[0]`, and gives its line or its nearest
    /// parent's.
    pub fn new(
        file: impl Into<String>,
        value: Value,
        line_of: impl Fn(&str) -> usize + Send + Sync + 'static,
    ) -> Self {
        Self {
            file: file.into(),
            value,
            line_of: Arc::new(line_of),
        }
    }

    /// The whole of it.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// Where `path` is.
    pub fn origin(&self, path: &str) -> Origin {
        Origin {
            file: self.file.clone(),
            line: (self.line_of)(path),
        }
    }

    /// The items of a list such as `kubectl get` prints, or else the document itself.
    pub fn flattened(&self) -> Vec<Self> {
        let items = self.value["items"].as_array();
        let Some(items) = items.filter(|_| self.kind().ends_with("List")) else {
            return vec![self.clone()];
        };
        let item = |(index, value): (usize, &Value)| {
            let line_of = Arc::clone(&self.line_of);
            let line_of = move |path: &str| line_of(&format!("items[{index}].{path}"));
            let mut value = value.clone();
            // The items of a list from the API have no types of their own.
            if value.is_object() && value["kind"].is_null() && value["apiVersion"].is_null() {
                value["apiVersion"] = self.value["apiVersion"].clone();
                value["kind"] = self.kind().strip_suffix("List").into();
            }
            Self::new(&self.file, value, line_of).flattened()
        };
        items.iter().enumerate().flat_map(item).collect()
    }

    /// Its `kind`, or nothing.
    pub fn kind(&self) -> &str {
        self.text("/kind")
    }

    /// Its name, or nothing.
    pub fn name(&self) -> &str {
        self.text("/metadata/name")
    }

    /// Its namespace, or nothing.
    pub fn namespace(&self) -> &str {
        self.text("/metadata/namespace")
    }

    /// The two parts of its `apiVersion`.
    pub fn group_and_version(&self) -> (&str, &str) {
        let api_version = self.text("/apiVersion");
        api_version.split_once('/').unwrap_or(("", api_version))
    }

    /// What tells it from any other, and orders documents by name.
    pub fn identity(&self) -> [&str; 4] {
        [
            self.name(),
            self.namespace(),
            self.kind(),
            self.text("/apiVersion"),
        ]
    }

    /// The string at a JSON Pointer, or nothing.
    pub fn text(&self, pointer: &str) -> &str {
        (self.value.pointer(pointer).and_then(Value::as_str)).unwrap_or_default()
    }

    /// Says what is wrong at `path`, after its kind and its name.
    pub fn diagnostic(&self, path: &str, problem: impl fmt::Display) -> Diagnostic {
        let (kind, name) = (self.kind(), self.name());
        Diagnostic {
            origin: self.origin(path),
            message: format!("{kind} {name:?}: {path}: {problem}"),
        }
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<_> = self.0.iter().map(Diagnostic::to_string).collect();
        formatter.write_str(&lines.join("\n"))
    }
}
