//! The syntax of [anchors](https://kyverno.io/docs/policy-types/cluster-policy/validate/#anchors).

/// A key of a pattern or a patch that is written in brackets, such as `+(name)`.
///
/// ```
/// use admission_strategic_merge::{Anchor, AnchorKind};
///
/// let anchor = Anchor { kind: AnchorKind::AddIfAbsent, key: "team" };
/// assert_eq!(Anchor::parse("+(team)"), Some(anchor));
/// assert_eq!(Anchor::parse("team"), None);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Anchor<'k> {
    /// What the sign before the brackets means.
    pub kind: AnchorKind,
    /// The text between the brackets.
    pub key: &'k str,
}

/// What an [`Anchor`] does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AnchorKind {
    /// `(key)`: its siblings apply only if the field matches.
    Condition,
    /// `<(key)`: the whole rule applies only if the field matches.
    Global,
    /// `X(key)`: the field must be absent.
    Negation,
    /// `+(key)`: the field is added unless it is there.
    AddIfAbsent,
    /// `=(key)`: the field must match if it is there.
    Equality,
    /// `^(key)`: at least one item of the list must match.
    Existence,
}

impl<'k> Anchor<'k> {
    /// The anchor that `key` is, if it is one.
    pub fn parse(key: &'k str) -> Option<Self> {
        let (sign, key) = key.trim().strip_suffix(')')?.split_once('(')?;
        let kind = match sign {
            "" => AnchorKind::Condition,
            "<" => AnchorKind::Global,
            "X" => AnchorKind::Negation,
            "+" => AnchorKind::AddIfAbsent,
            "=" => AnchorKind::Equality,
            "^" => AnchorKind::Existence,
            _ => return None,
        };
        (!key.is_empty() && !key.contains('\n')).then_some(Self { kind, key })
    }
}
