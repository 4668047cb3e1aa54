//! Checks the anchors in the keys of a pattern or a patch.

use serde_json::Value;

use super::parser::Parser;
use admission_strategic_merge::{Anchor, AnchorKind};

/// What the anchors are in.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Anchored {
    Pattern,
    Patch,
}

impl Parser<'_> {
    /// Refuses the anchors that are misspelt or have no meaning there.
    pub(super) fn check_anchors(&mut self, path: &str, written: &Value, within: Anchored) {
        for (index, item) in written.as_array().into_iter().flatten().enumerate() {
            self.check_anchors(&format!("{path}[{index}]"), item, within);
        }
        for (key, value) in written.as_object().into_iter().flatten() {
            let path = format!("{path}.{key}");
            let kind = Anchor::parse(key).map(|it| it.kind);
            let problem = match kind {
                Some(AnchorKind::AddIfAbsent) if within == Anchored::Pattern => Some(
                    "this anchor has no meaning here: +(key) is for patches, and =(key), ^(key) and X(key) are for patterns",
                ),
                Some(AnchorKind::Existence) if !is_list_of_maps(value) => {
                    Some("an existence anchor takes a list of maps")
                }
                None if resembles_an_anchor(key) => Some(
                    "this is not an anchor: write (key), <(key), =(key), ^(key), X(key) or +(key)",
                ),
                _ => None,
            };
            if let Some(problem) = problem {
                self.refuse::<()>(&path, problem);
                continue;
            }
            if let Some(AnchorKind::Equality | AnchorKind::Existence | AnchorKind::Negation) = kind
                && within == Anchored::Patch
            {
                let problem = "this anchor is for patterns: a patch takes it for a field's name";
                self.warn(&path, problem);
            }
            self.check_anchors(&path, value, within);
        }
    }
}

fn is_list_of_maps(value: &Value) -> bool {
    let items = value.as_array();
    items.is_some_and(|it| !it.is_empty() && it.iter().all(Value::is_object))
}

/// A variable and a reference may have a parenthesis there too.
fn resembles_an_anchor(key: &str) -> bool {
    key.chars().take(2).any(|it| it == '(') && !key.contains("{{") && !key.starts_with("$(")
}
