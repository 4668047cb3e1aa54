//! A parsed expression.

use std::collections::BTreeSet;

use admission_value::{Budget, Value};
use serde::{Deserialize, Serialize};

use crate::error::{Error, ParseError};
use crate::interpreter::{self, Root};
use crate::tree::Node;
use crate::{parser, reads};

/// A JMESPath expression. It is stored as its text, which is the shortest form of its tree, and
/// the quickest to read.
///
/// ```
/// use std::time::{Duration, Instant};
///
/// use admission_jmespath::Expression;
/// use admission_value::{Budget, Value};
///
/// let json: admission::Raw<'_> = serde_json::from_str(r#"{"metadata": {"name": "web"}}"#)?;
/// let mut budget = Budget::new(Instant::now() + Duration::from_secs(10));
/// budget.start_expression();
///
/// let team = Expression::parse("metadata.labels.team || to_upper(metadata.name)")?;
/// assert_eq!(team.search_value(&Value::from(json), &mut budget)?.as_str(), Some("WEB"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Expression {
    text: String,
    node: Node,
}

impl Expression {
    /// An unknown function and a wrong number of arguments are errors here, though Kyverno
    /// reports them only when it reaches the call. Time and memory are linear in the text.
    pub fn parse(text: &str) -> Result<Self, ParseError> {
        text.to_owned().try_into()
    }

    /// The text that it was parsed from.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The syntax tree.
    pub fn node(&self) -> &Node {
        &self.node
    }

    /// Searches `root`, and asks it only for the members that the search reaches.
    pub fn search<'a>(
        &self,
        root: &mut dyn Root<'a>,
        budget: &mut Budget,
    ) -> Result<Value<'a>, Error> {
        interpreter::search(&self.node, root, None, budget)
    }

    /// Searches `value`, which need not be a map.
    pub fn search_value<'a>(
        &self,
        value: &Value<'a>,
        budget: &mut Budget,
    ) -> Result<Value<'a>, Error> {
        interpreter::search(&self.node, &mut value.clone(), Some(value), budget)
    }

    /// The paths of keys from the root under which lies all that it reads, such as
    /// `["request", "object", "spec"]`. An empty path is the whole root.
    pub fn root_paths(&self) -> Vec<Vec<&str>> {
        reads::root_paths(&self.node)
    }

    /// The members of the root that it names.
    pub fn root_names(&self) -> BTreeSet<&str> {
        let paths = self.root_paths().into_iter();
        paths.filter_map(|path| path.first().copied()).collect()
    }

    /// Whether it may read members that it does not name, as `keys(@)` and `*` do.
    pub fn reads_whole_root(&self) -> bool {
        self.root_paths().iter().any(Vec::is_empty)
    }
}

impl TryFrom<String> for Expression {
    type Error = ParseError;

    fn try_from(text: String) -> Result<Self, ParseError> {
        parser::parse(&text).map(|node| Self { text, node })
    }
}

impl From<Expression> for String {
    fn from(expression: Expression) -> Self {
        expression.text
    }
}
