//! Fields and indices.

use admission::shorten;

use super::Evaluation;
use crate::expression::{Access, Id};
use crate::library::to_text;
use crate::{Error, Value};
use admission_value::Result;

const LONGEST_KEY_SHOWN: usize = 320;

impl<'a> Evaluation<'_, 'a> {
    pub(super) fn field(&mut self, of: Id, name: &'a str, how: Access) -> Result<Value<'a>> {
        let container = self.value(of)?;
        match (container.member(name), how) {
            (Some(value), Access::Plain) => Ok(value.clone()),
            _ => access(&container, &name.into(), how),
        }
    }

    pub(super) fn index(&mut self, of: Id, key: Id, how: Access) -> Result<Value<'a>> {
        let (container, key) = (self.value(of)?, self.value(key)?);
        if let Value::String(text) = &key {
            self.meter.scan(text.len())?;
        }
        access(&container, &key, how)
    }
}

fn access<'a>(container: &Value<'a>, key: &Value<'a>, how: Access) -> Result<Value<'a>> {
    let found = match container {
        // After one optional step, the rest of a path is optional too.
        Value::Optional(Some(content)) if how == Access::Test => return access(content, key, how),
        Value::Optional(Some(content)) => return access(content, key, Access::Optional),
        Value::Optional(None) if how == Access::Plain => return Ok(container.clone()),
        Value::Map(map) => map.find(key),
        Value::List(list) => usize::try_from(as_index(key)?)
            .ok()
            .and_then(|place| list.get(place)),
        _ => None,
    };
    match how {
        Access::Test => Ok(found.is_some().into()),
        Access::Optional => Ok(found.cloned().into()),
        Access::Plain => found.cloned().ok_or_else(|| missing(container, key)),
    }
}

fn as_index(key: &Value<'_>) -> Result<i128> {
    match *key {
        Value::Int(index) => Ok(index.into()),
        Value::Uint(index) => Ok(index.into()),
        Value::Double(index) if index.fract() == 0.0 => Ok(index as i128),
        Value::Double(index) => Err(Error::failed(format!(
            "unsupported index value {index} in list"
        ))),
        _ => Err(Error::failed(format!(
            "unsupported index type '{}' in list",
            key.type_name()
        ))),
    }
}

fn missing(container: &Value<'_>, key: &Value<'_>) -> Error {
    let key = to_text(key).unwrap_or_else(|_| key.type_name().to_owned());
    let key = shorten(&key, LONGEST_KEY_SHOWN);
    Error::failed(match container {
        Value::List(_) => format!("index out of bounds: {key}"),
        _ => format!("no such key: {key}"),
    })
}
