//! Where a field is in its object.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use crate::text::{LONGEST_NAME, printable, shorten};

/// A list linked towards the root, so that a step down copies nothing.
#[derive(Clone, Debug, Default)]
pub(crate) struct Path<'a>(Option<Arc<Link<'a>>>);

#[derive(Debug)]
struct Link<'a> {
    parent: Path<'a>,
    step: Step<'a>,
    exists: bool,
}

#[derive(Debug)]
pub(crate) enum Step<'a> {
    Key(Cow<'a, str>),
    Index(usize),
}

impl<'a> Path<'a> {
    pub(crate) fn join(&self, step: Step<'a>, exists: bool) -> Self {
        let parent = self.clone();
        Self(Some(Arc::new(Link {
            parent,
            step,
            exists,
        })))
    }

    /// The parent, if it is absent or null in the object.
    pub(crate) fn missing_parent(&self) -> Option<&Self> {
        let parent = &self.0.as_ref()?.parent;
        (!parent.0.as_ref()?.exists).then_some(parent)
    }

    /// The path as a JSON Pointer (RFC 6901).
    pub(crate) fn pointer(&self) -> String {
        let Some(link) = &self.0 else {
            return String::new();
        };
        let mut pointer = link.parent.pointer();
        pointer.push('/');
        match &link.step {
            Step::Key(key) if key.contains(['~', '/']) => {
                pointer += &key.replace('~', "~0").replace('/', "~1");
            }
            Step::Key(key) => pointer += key,
            Step::Index(index) => pointer += &index.to_string(),
        }
        pointer
    }
}

/// The path as Kubernetes writes it: `spec.containers[0].name`.
impl fmt::Display for Path<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(link) = &self.0 else {
            return formatter.write_str("object");
        };
        let is_nested = link.parent.0.is_some();
        if is_nested {
            link.parent.fmt(formatter)?;
        }
        match &link.step {
            Step::Index(index) => write!(formatter, "[{index}]"),
            Step::Key(key) => {
                formatter.write_str(if is_nested { "." } else { "" })?;
                formatter.write_str(&printable(&shorten(key, LONGEST_NAME)))
            }
        }
    }
}
