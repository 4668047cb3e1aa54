//! Kyverno's small libraries: hash, json, random, transform, x509 and yaml, and its additions to
//! math and time.

use admission_go::json::Numbers::Doubles;
use admission_go::time::Time;
use admission_go::{hash, json, regex, x509, yaml};
use admission_value::{Budget, Error, ErrorKind, Result, Value};

overloads! { |meter|
    "md5" [String(text)] => hash::md5(text, meter)?;
    "sha1" [String(text)] => hash::sha1(text, meter)?;
    "sha256" [String(text)] => hash::sha256(text, meter)?;

    "json.unmarshal" [String(text)] => json::unmarshal_with(Doubles, text, meter)?;
    "yaml.parse" [String(text)] => parse_yaml(text, meter)?;
    "x509.decode" [String(text)] => x509::decode(Doubles, text, meter)?;

    "random" [] => regex::generate("[0-9a-z]{8}", meter)?;
    "random" [String(regex)] => regex::generate(regex, meter)?;

    "listObjToMap" [List(keys), List(values), String(key), String(value)] => {
        pair_up((keys, key), (values, value), meter)?
    };

    "math.round" [Double(it), Int(places)] => {
        let shift = 10_f64.powf(*places as f64);
        (it * shift).round() / shift
    };
    "time.toCron" [Timestamp(utc, offset)] => Time { utc: *utc, offset: *offset }.cron()?;
    "time.truncate" [Timestamp(utc, offset), Duration(unit)] => {
        Timestamp(Time { utc: *utc, offset: *offset }.truncate(*unit)?.utc, *offset)
    };
}

fn parse_yaml<'a>(text: &str, budget: &mut Budget) -> Result<Value<'a>> {
    yaml::unmarshal_with(Doubles, text, budget).map_err(|error| match error.kind {
        ErrorKind::Failed => Error::failed(format!("error converting YAML to JSON: {error}")),
        _ => error,
    })
}

/// A map from one field of each object in the first list to a field of its partner in the second.
fn pair_up<'a>(
    (keys, key_field): (&[Value<'a>], &str),
    (values, value_field): (&[Value<'a>], &str),
    budget: &mut Budget,
) -> Result<Value<'a>> {
    if keys.len() != values.len() {
        return Err(Error::failed(format!(
            "listObjToMap must take lists of equal length. list1: {}, list2: {}",
            keys.len(),
            values.len()
        )));
    }
    budget.spend(keys.len())?;
    budget.allocate_values(2 * keys.len())?;
    let entries = keys.iter().zip(values).map(|(with_key, with_value)| {
        match (with_key.member(key_field), with_value) {
            (Some(key @ Value::String(_)), Value::Map(_)) => {
                let value = with_value.member(value_field).cloned();
                Ok((key.clone(), value.unwrap_or(Value::Null)))
            }
            (Some(Value::String(_)), _) => {
                Err("object cannot be handled as a map string to any in the value object list")
            }
            _ => Err("the passed key name cannot be handled as a string in the key object list"),
        }
    });
    entries
        .collect::<Result<_, _>>()
        .map(Value::map)
        .map_err(Error::failed)
}
