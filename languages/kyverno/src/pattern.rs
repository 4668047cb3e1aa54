//! A `pattern`, parsed. [`anchors`] matches its maps and lists, and [`scalar`] its leaves.

mod anchors;
mod constant;
mod scalar;

use admission_strategic_merge::{Anchor, AnchorKind};
use admission_value::comparison::{DEEPEST_VALUE, one_level_down};
use admission_value::{Budget, Result, Value};

pub use self::anchors::{Failure, Matched};
pub use self::constant::ConstantPattern;
#[cfg(feature = "compile")]
pub use self::scalar::Operand;
pub use self::scalar::{Comparison, Operator, Scalar, parse_quantity};

pub enum Pattern {
    Scalar(Scalar),
    /// Its fields, in the order in which they are matched.
    Map(Vec<Field>),
    List(Vec<Pattern>),
}

pub struct Field {
    /// Without its anchor.
    pub key: String,
    /// Whether `key` has wildcards, which only the key of a label or an annotation can.
    pub is_wildcard: bool,
    pub test: Test,
}

/// What a pattern asks of one field.
pub enum Test {
    /// `key: pattern`. An absent field is matched as null.
    Plain(Pattern),
    /// `key: "*"`. The field must be there, and not be null.
    Present,
    /// `(key)`. Unless the field is there and matches, the map is skipped.
    Conditional(Pattern),
    /// `<(key)`. If the field is there and does not match, the map is skipped.
    Global(Pattern),
    /// `=(key)`. If the field is there, it must match.
    Equality(Pattern),
    /// `^(key)`. If the list is there, each of the patterns must match at least one of its items.
    Existence(Pattern),
    /// `X(key)`. The field must not be there.
    Negation,
}

/// Where a map is, as far as wildcards in its keys are concerned.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    Metadata,
    LabelsOrAnnotations,
    Elsewhere,
}

impl Pattern {
    /// Any JSON is a pattern, so this fails only for its size.
    pub fn parse(written: &Value<'_>, budget: &mut Budget) -> Result<Self> {
        Self::parse_at(Place::Elsewhere, written, DEEPEST_VALUE, budget)
    }

    fn parse_at(
        place: Place,
        written: &Value<'_>,
        levels: usize,
        budget: &mut Budget,
    ) -> Result<Self> {
        budget.allocate(size_of::<Field>())?;
        Ok(match written {
            Value::List(items) => {
                let levels = one_level_down(levels)?;
                let items = items.iter();
                let items = items.map(|it| Self::parse_at(Place::Elsewhere, it, levels, budget));
                Self::List(items.collect::<Result<_>>()?)
            }
            Value::Map(entries) => {
                let levels = one_level_down(levels)?;
                let fields = entries.iter().map(|(key, value)| {
                    let key = key.as_str().unwrap_or_default();
                    Field::parse(place, key, value, levels, budget)
                });
                Self::Map(in_matching_order(fields.collect::<Result<_>>()?))
            }
            scalar => Self::Scalar(Scalar::parse(scalar, budget)?),
        })
    }

    fn has_anchors(&self) -> bool {
        match self {
            Self::Scalar(_) => false,
            Self::List(items) => items.iter().any(Self::has_anchors),
            Self::Map(fields) => fields.iter().any(Field::has_anchors),
        }
    }
}

impl Field {
    fn parse(
        place: Place,
        written_key: &str,
        value: &Value<'_>,
        levels: usize,
        budget: &mut Budget,
    ) -> Result<Self> {
        let anchor = Anchor::parse(written_key).filter(|it| it.kind != AnchorKind::AddIfAbsent);
        let key = anchor.map_or(written_key, |it| it.key);
        let inner_place = match (place, key) {
            (_, "metadata") => Place::Metadata,
            (Place::Metadata, "labels" | "annotations") => Place::LabelsOrAnnotations,
            _ => Place::Elsewhere,
        };
        let mut pattern = || Pattern::parse_at(inner_place, value, levels, budget);
        let test = match anchor.map(|it| it.kind) {
            Some(AnchorKind::Condition) => Test::Conditional(pattern()?),
            Some(AnchorKind::Global) => Test::Global(pattern()?),
            Some(AnchorKind::Equality) => Test::Equality(pattern()?),
            Some(AnchorKind::Existence) => Test::Existence(pattern()?),
            Some(AnchorKind::Negation) => Test::Negation,
            _ if value.as_str() == Some("*") => Test::Present,
            _ => Test::Plain(pattern()?),
        };
        Ok(Self {
            key: key.to_owned(),
            is_wildcard: place == Place::LabelsOrAnnotations && key.contains(['*', '?']),
            test,
        })
    }

    fn has_anchors(&self) -> bool {
        match &self.test {
            Test::Plain(pattern) => pattern.has_anchors(),
            Test::Present => false,
            _ => true,
        }
    }

    /// The step of matching a map that it belongs to.
    pub fn step(&self) -> Step {
        match self.test {
            Test::Conditional(_) => Step::Conditions,
            Test::Equality(_) | Test::Existence(_) | Test::Negation => Step::OtherAnchors,
            Test::Global(_) | Test::Plain(_) | Test::Present => Step::Rest,
        }
    }
}

/// The steps in which a map's fields are matched.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Step {
    Conditions,
    OtherAnchors,
    Rest,
}

/// Kyverno's order, which decides between a skip and a failure, and which path is reported. Within a
/// step it is that of the written keys, but in the last, those with anchors come first, backwards.
fn in_matching_order(by_written_key: Vec<Field>) -> Vec<Field> {
    let comes_early = |it: &Field| it.step() == Step::Rest && it.has_anchors();
    let (mut fields, others): (Vec<_>, Vec<_>) = by_written_key.into_iter().partition(comes_early);
    fields.reverse();
    fields.extend(others);
    fields.sort_by_key(Field::step);
    fields
}
