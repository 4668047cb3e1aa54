//! Kyverno's `patchStrategicMerge`, and the syntax of an [`Anchor`].
//!
//! [`apply`] works in two steps, as Kyverno does. The anchors of the patch are resolved against the
//! object, which leaves a plain patch. That is then merged as kustomize merges, which is not how
//! server-side apply does.
//!
//! # Invariants
//!
//! - The result is Kyverno's, down to the order of a list. The exceptions are where Kyverno panics,
//!   or damages a part of the object that the patch does not name.
//! - Only a key can be an anchor. A value is always text.
//! - What the patch does not name is shared with the object, and is never parsed.
//! - All work is paid for from the [`Budget`], and an error names fields, never their values.

mod anchor;
mod conditions;
mod merge;
mod overlay;

use admission_value::{Budget, Error, Result, Value};

pub use self::anchor::{Anchor, AnchorKind};
use self::conditions::Conditions;
use self::overlay::Overlay;

/// Tells whether a value, which comes first, passes a validation pattern.
pub type Matcher<'m, 'a> = dyn FnMut(&Value<'a>, &Value<'a>, &mut Budget) -> Result<bool> + 'm;

/// `object` with `patch` merged in, or as it was if a condition of the patch is not met.
///
/// The variables of `patch` must have been filled in.
pub fn apply<'a>(
    object: &Value<'a>,
    patch: &Value<'a>,
    matches: &mut Matcher<'_, 'a>,
    budget: &mut Budget,
) -> Result<Value<'a>> {
    if !matches!(patch, Value::Map(_)) {
        return Err(Error::failed("patchStrategicMerge must be a map"));
    }
    budget.start_expression();
    let mut overlay = Overlay::of(patch, budget)?;
    let mut conditions = Conditions { matches, budget };
    if conditions.resolve(&mut overlay, Some(object))?.is_err() {
        return Ok(object.clone());
    }
    overlay.remove_top_level_conditions();
    overlay.remove_conditions();
    merge::merge(object, &overlay.to_value(budget)?, budget)
}
