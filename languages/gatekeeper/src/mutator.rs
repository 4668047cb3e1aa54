//! Assign, AssignMetadata, AssignImage and ModifySet:
//! <https://open-policy-agent.github.io/gatekeeper/website/docs/mutation>.

pub mod location;

use admission::{Origin, Outcome, Raw};
use admission_policy::{Input, Output};
use admission_value::comparison::position;
use admission_value::{Budget, Error, Result, Value};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use self::location::Location;
use crate::matching::{ApplyTo, Criteria, Exclusions};
use crate::report::Finding;
use crate::review::{Review, metadata};

#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Mutator {
    #[serde(skip)]
    pub origin: Origin,
    pub name: String,
    /// An AssignMetadata has none, and is for any kind.
    pub apply_to: Vec<ApplyTo>,
    pub criteria: Criteria,
    pub exclusions: Exclusions,
    pub location: Location,
    pub change: Change,
}

/// What a mutator makes of the value at its location.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Change {
    Assign(Box<RawValue>),
    AssignName,
    AssignNamespace,
    /// A part that is empty stays as it is.
    AssignImage {
        domain: String,
        path: String,
        tag: String,
    },
    /// Adds those of these values that a list lacks.
    Merge(Vec<Box<RawValue>>),
    /// Takes these values out of a list.
    Prune(Vec<Box<RawValue>>),
}

impl Mutator {
    pub fn evaluate<'a>(&'a self, input: &Input<'_, 'a>) -> Output<'a> {
        let review = Review {
            old_object: Value::Null,
            ..Review::of(input)
        };
        if self.exclusions.leave_out(&review, input.context.trigger) {
            return Output::default();
        }
        let (outcome, object) =
            match (input.parameter.clone()).and_then(|_| self.apply(&review, input)) {
                Ok(None) => return Output::default(),
                Ok(object) => ((Outcome::Pass, input.binding.mode), object),
                Err(error) => (
                    Finding::of_error(&error, &self.origin).report(input.binding.mode, input),
                    None,
                ),
            };
        Output {
            outcomes: vec![outcome],
            object,
            ..Output::default()
        }
    }

    /// The object afterwards. It is `None` if the mutator does not match it.
    pub fn apply<'a>(
        &'a self,
        review: &Review<'a>,
        input: &Input<'_, 'a>,
    ) -> Result<Option<Value<'a>>> {
        let applies = self.apply_to.is_empty() || self.apply_to.iter().any(|it| it.matches(review));
        if !applies || !self.criteria.matches(review, input)? {
            return Ok(None);
        }
        let mut budget = Budget::new(input.context.deadline);
        budget.start_expression();
        let change = |old: Option<&Value<'a>>, budget: &mut Budget| {
            self.change.applied_to(old, review, budget)
        };
        let changed = self.location.change(&review.object, &change, &mut budget)?;
        Ok(Some(changed.unwrap_or_else(|| review.object.clone())))
    }
}

impl Change {
    /// The value that takes the place of `old`. It is `None` if the field stays absent.
    fn applied_to<'a>(
        &'a self,
        old: Option<&Value<'a>>,
        review: &Review<'a>,
        budget: &mut Budget,
    ) -> Result<Option<Value<'a>>> {
        let value = |json: &'a RawValue| Value::from(Raw::from(json));
        Ok(Some(match (self, old) {
            (Self::Assign(json), _) => value(json),
            (Self::AssignName, _) => metadata(&review.object, "name").to_owned().into(),
            (Self::AssignNamespace, _) => review.namespace().to_owned().into(),
            (Self::AssignImage { domain, path, tag }, None | Some(Value::String(_))) => {
                let image = old.and_then(Value::as_str).unwrap_or_default();
                with_parts(image, [domain, path, tag]).into()
            }
            (Self::AssignImage { .. }, _) => {
                return Err(Error::failed("the value at its location is not a string"));
            }
            (Self::Merge(added), None) => Vec::from_iter(added.iter().map(|it| value(it))).into(),
            (Self::Merge(added), Some(Value::List(items))) => {
                let mut items = items.to_vec();
                for item in added.iter().map(|it| value(it)) {
                    if position(&items, &item, budget)?.is_none() {
                        items.push(item);
                    }
                }
                items.into()
            }
            (Self::Prune(_), None) => return Ok(None),
            (Self::Prune(removed), Some(Value::List(items))) => {
                let (removed, mut kept) = (
                    Vec::from_iter(removed.iter().map(|it| value(it))),
                    Vec::new(),
                );
                for item in items.iter() {
                    if position(&removed, item, budget)?.is_none() {
                        kept.push(item.clone());
                    }
                }
                kept.into()
            }
            (Self::Merge(_) | Self::Prune(_), _) => {
                return Err(Error::failed("the value at its location is not a list"));
            }
        }))
    }
}

/// An image's domain, its path, and its tag or digest with the `:` or the `@` before it.
pub fn image_parts(image: &str) -> [&str; 3] {
    let is_a_domain = |(first, _): &(&str, _)| first.contains(['.', ':']) || *first == "localhost";
    let (domain, rest) = image
        .split_once('/')
        .filter(is_a_domain)
        .unwrap_or(("", image));
    let (path, tag) = rest.split_at(rest.find([':', '@']).unwrap_or(rest.len()));
    [domain, path, tag]
}

fn with_parts(image: &str, new: [&String; 3]) -> String {
    let old = image_parts(image);
    let [domain, path, tag] =
        [0, 1, 2].map(|it| if new[it].is_empty() { old[it] } else { new[it] });
    format!(
        "{domain}{}{path}{tag}",
        if domain.is_empty() { "" } else { "/" }
    )
}
