//! Resolves the anchors of a patch against the object.

use admission_value::{Budget, Error, Result, Text, Value};

use crate::Matcher;
use crate::anchor::AnchorKind;
use crate::overlay::{Member, Overlay};

/// The kind of the anchor that is not met, if there is one.
type Outcome = Result<(), AnchorKind>;

pub(crate) struct Conditions<'c, 'm, 'a> {
    pub matches: &'c mut Matcher<'m, 'a>,
    pub budget: &'c mut Budget,
}

impl<'a> Conditions<'_, '_, 'a> {
    /// Tests the conditions of `overlay`, settles its add anchors, and gives each list an item for
    /// every item of the object's list that meets the conditions.
    pub fn resolve(
        &mut self,
        overlay: &mut Overlay<'a>,
        object: Option<&Value<'a>>,
    ) -> Result<Outcome> {
        self.budget.spend(1)?;
        match overlay {
            Overlay::Map(members) => self.resolve_map(members, object),
            Overlay::List(items) if matches!(items.first(), Some(Overlay::Map(_))) => {
                self.resolve_list(items, object)
            }
            _ => Ok(Ok(())),
        }
    }

    fn resolve_map(
        &mut self,
        members: &mut Vec<Member<'a>>,
        object: Option<&Value<'a>>,
    ) -> Result<Outcome> {
        self.budget.spend(members.len())?;
        settle_add_anchors(members, object);
        let field = |member: &Member<'_>| object.and_then(|it| it.member(&member.key));
        for kind in [AnchorKind::Global, AnchorKind::Condition] {
            for member in members.iter_mut().filter(|it| it.anchor == Some(kind)) {
                let is_met = match field(member) {
                    Some(value) => self.is_met(&mut member.value, value)?,
                    None => false,
                };
                if !is_met {
                    return Ok(Err(kind));
                }
            }
        }
        for member in members.iter_mut().filter(|it| it.anchor.is_none()) {
            let value = field(member);
            if let Err(kind) = self.resolve(&mut member.value, value)? {
                return Ok(Err(kind));
            }
        }
        Ok(Ok(()))
    }

    fn is_met(&mut self, pattern: &mut Overlay<'a>, value: &Value<'a>) -> Result<bool> {
        // A condition that holds add anchors asks only that its field is there.
        if let Overlay::Map(members) = pattern
            && settle_add_anchors(members, Some(value))
        {
            return Ok(true);
        }
        let pattern = pattern.to_value(self.budget)?;
        (self.matches)(
            &scalar_as_text(value),
            &scalar_as_text(&pattern),
            self.budget,
        )
    }

    fn resolve_list(
        &mut self,
        items: &mut Vec<Overlay<'a>>,
        object: Option<&Value<'a>>,
    ) -> Result<Outcome> {
        let stored: &[Value<'a>] = match object {
            Some(Value::List(stored)) => stored,
            None | Some(Value::Null) => &[],
            Some(_) => {
                let message = "the patch has a list where the object has something else";
                return Err(Error::failed(message));
            }
        };
        for place in 0..items.len() {
            self.budget.spend(1)?;
            if !items[place].has_anchor(|_| true) {
                continue;
            }
            let is_global = items[place].has_anchor(|kind| kind == AnchorKind::Global);
            // Kyverno uses one copy for the whole list, so the first of the object's items
            // settles the add anchors for the others too.
            let mut pattern = items[place].copy(self.budget)?;
            let (mut is_met, mut fails_globally) = (false, false);
            // Against an absent list, every condition fails.
            let absent = object.is_none().then_some(None);
            for candidate in stored.iter().map(Some).chain(absent) {
                match self.resolve(&mut pattern, candidate)? {
                    Err(kind) => fails_globally |= kind == AnchorKind::Global,
                    Ok(()) if is_global => is_met = true,
                    Ok(()) => items.extend(self.item_for(candidate, &pattern)?),
                }
            }
            if fails_globally && !is_met {
                return Ok(Err(AnchorKind::Global));
            }
        }
        Ok(Ok(()))
    }

    /// The plain item that patches `stored`, which it finds by name.
    fn item_for(
        &mut self,
        stored: Option<&Value<'a>>,
        pattern: &Overlay<'a>,
    ) -> Result<Option<Overlay<'a>>> {
        let name = stored.and_then(|it| it.member("name"));
        let Some(name) = name.filter(|name| !matches!(name, Value::Null)) else {
            return Ok(None);
        };
        let mut item = pattern.copy(self.budget)?;
        let (true, Overlay::Map(mut members)) = (item.remove_conditions(), item) else {
            return Ok(None);
        };
        members.retain(|member| &*member.key != "name");
        members.push(Member {
            anchor: None,
            key: Text::Borrowed("name"),
            value: Overlay::Scalar(name.clone()),
        });
        Ok(Some(Overlay::Map(members)))
    }
}

/// Drops each add anchor whose field is there, and makes the others plain. Tells if there were any.
fn settle_add_anchors(members: &mut Vec<Member<'_>>, object: Option<&Value<'_>>) -> bool {
    let mut has_any = false;
    members.retain_mut(|member| {
        let anchor = member.anchor.take_if(|it| *it == AnchorKind::AddIfAbsent);
        has_any |= anchor.is_some();
        anchor.is_none() || object.and_then(|it| it.member(&member.key)).is_none()
    });
    has_any
}

/// Kyverno reads both sides of a condition from YAML nodes, in which a scalar is its text.
pub(crate) fn scalar_as_text<'a>(value: &Value<'a>) -> Value<'a> {
    match value {
        Value::Null => "null".into(),
        Value::Bool(it) => it.to_string().into(),
        Value::Int(it) => it.to_string().into(),
        Value::Double(it) => it.to_string().into(),
        other => other.clone(),
    }
}
