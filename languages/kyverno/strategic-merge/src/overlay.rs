//! A patch while its anchors are resolved, which changes it in place.

use admission_value::comparison::{DEEPEST_VALUE, one_level_down};
use admission_value::{Budget, Result, Text, Value};

use crate::anchor::{Anchor, AnchorKind};

/// A part of a patch.
#[derive(Clone)]
pub(crate) enum Overlay<'a> {
    Scalar(Value<'a>),
    List(Vec<Self>),
    Map(Vec<Member<'a>>),
}

#[derive(Clone)]
pub(crate) struct Member<'a> {
    /// One of the three anchors that a patch has. With any other, the key is kept as it is written.
    pub anchor: Option<AnchorKind>,
    pub key: Text<'a>,
    pub value: Overlay<'a>,
}

impl<'a> Member<'a> {
    fn new(key: &Text<'a>, value: Overlay<'a>) -> Self {
        use AnchorKind::{AddIfAbsent, Condition, Global};
        let anchor = Anchor::parse(key)
            .map(|anchor| anchor.kind)
            .filter(|kind| [Condition, Global, AddIfAbsent].contains(kind));
        let key = match anchor {
            Some(_) => key.part(|key| Anchor::parse(key).map_or(key, |anchor| anchor.key)),
            None => key.clone(),
        };
        Self { anchor, key, value }
    }

    fn is_condition(&self) -> bool {
        matches!(
            self.anchor,
            Some(AnchorKind::Condition | AnchorKind::Global)
        )
    }

    fn written_key(&self) -> Value<'a> {
        let sign = match self.anchor {
            None => return self.key.clone().into(),
            Some(AnchorKind::Global) => "<",
            Some(AnchorKind::AddIfAbsent) => "+",
            Some(_) => "",
        };
        format!("{sign}({})", &*self.key).into()
    }
}

impl<'a> Overlay<'a> {
    pub fn of(patch: &Value<'a>, budget: &mut Budget) -> Result<Self> {
        Self::within(DEEPEST_VALUE, patch, budget)
    }

    fn within(levels: usize, patch: &Value<'a>, budget: &mut Budget) -> Result<Self> {
        budget.allocate(size_of::<Member<'_>>())?;
        let mut inner = |value| Self::within(one_level_down(levels)?, value, budget);
        Ok(match patch {
            Value::List(items) => Self::List(items.iter().map(inner).collect::<Result<_>>()?),
            Value::Map(entries) => {
                let mut members = Vec::with_capacity(entries.len());
                for (key, value) in entries.iter() {
                    if let Value::String(key) = key {
                        members.push(Member::new(key, inner(value)?));
                    }
                }
                Self::Map(members)
            }
            scalar => Self::Scalar(scalar.clone()),
        })
    }

    /// Anchors that are still there are spelled out again.
    pub fn to_value(&self, budget: &mut Budget) -> Result<Value<'a>> {
        budget.allocate_values(1)?;
        Ok(match self {
            Self::Scalar(scalar) => scalar.clone(),
            Self::List(items) => {
                let items = items.iter().map(|item| item.to_value(budget));
                items.collect::<Result<Vec<_>>>()?.into()
            }
            Self::Map(members) => {
                let entry = |it: &Member<'a>| Ok((it.written_key(), it.value.to_value(budget)?));
                Value::map(members.iter().map(entry).collect::<Result<_>>()?)
            }
        })
    }

    pub fn copy(&self, budget: &mut Budget) -> Result<Self> {
        budget.allocate(self.size() * size_of::<Member<'_>>())?;
        Ok(self.clone())
    }

    fn size(&self) -> usize {
        1 + match self {
            Self::Scalar(_) => 0,
            Self::List(items) => items.iter().map(Self::size).sum(),
            Self::Map(members) => members.iter().map(|it| it.value.size()).sum(),
        }
    }

    /// Whether it has such an anchor, at any depth.
    pub fn has_anchor(&self, is_wanted: fn(AnchorKind) -> bool) -> bool {
        match self {
            Self::Scalar(_) => false,
            Self::List(items) => items.iter().any(|item| item.has_anchor(is_wanted)),
            Self::Map(members) => (members.iter())
                .any(|it| it.anchor.is_some_and(is_wanted) || it.value.has_anchor(is_wanted)),
        }
    }

    /// Kyverno leaves these in the patch with their brackets, and the API server drops them.
    pub fn remove_top_level_conditions(&mut self) {
        if let Self::Map(members) = self {
            members.retain(|member| !member.is_condition());
        }
    }

    /// Removes what is only there to be tested, and tells whether anything is left to merge.
    ///
    /// As in Kyverno, a map that was empty from the start goes too, and a condition whose value is
    /// a map or a list stays, as a plain member.
    pub fn remove_conditions(&mut self) -> bool {
        match self {
            Self::Scalar(_) => true,
            Self::List(items) if items.is_empty() => true,
            Self::List(items) => {
                items.retain_mut(|item| !item.has_anchor(|_| true) && item.remove_conditions());
                !items.is_empty()
            }
            Self::Map(members) => {
                members.retain_mut(|member| {
                    if member.is_condition() {
                        if matches!(member.value, Self::Scalar(_)) {
                            return false;
                        }
                        member.anchor = None;
                    }
                    member.value.remove_conditions()
                });
                !members.is_empty()
            }
        }
    }
}
