//! Splits JSON one level at a time, borrowing from the request's body.
//!
//! serde_json has checked the whole body by now, so splitting only has to find where each value
//! ends. Parsing it again at each level took most of the time of a large review.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserialize, Deserializer, Visitor};
use serde_json::value::RawValue;

/// The text of one JSON value that is known to be valid, with no space around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Raw<'a>(&'a str);

/// One key of an object, with its value.
pub type Member<'a> = (Cow<'a, str>, Raw<'a>);

impl<'a> Raw<'a> {
    /// The value as it was written.
    pub fn text(self) -> &'a str {
        self.0
    }

    /// The members of an object, or `None` for any other value.
    pub fn members(self) -> Option<Vec<Member<'a>>> {
        let mut values = Values(self.0.strip_prefix('{')?);
        let mut members = Vec::with_capacity(8);
        while let Some(key) = values.next() {
            members.push((key.string()?, values.next()?));
        }
        Some(members)
    }

    /// The member `key`, if it is an object that has one. Of two with that key, the later counts.
    pub fn member(self, key: &str) -> Option<Self> {
        let mut members = self.members()?.into_iter();
        members.rfind(|(name, _)| name == key).map(|(_, raw)| raw)
    }

    /// The items of a list, or `None` for any other value.
    pub fn items(self) -> Option<Vec<Self>> {
        Some(Values(self.0.strip_prefix('[')?).collect())
    }

    /// The content of a string, or `None` for any other value.
    pub fn string(self) -> Option<Cow<'a, str>> {
        let content = self.0.strip_prefix('"')?.strip_suffix('"')?;
        if !content.contains('\\') {
            return Some(content.into());
        }
        serde_json::from_str(self.0)
            .ok()
            .map(|Unescaped(text)| text.into())
    }
}

impl<'a> From<&'a RawValue> for Raw<'a> {
    fn from(value: &'a RawValue) -> Self {
        Self(value.get())
    }
}

impl<'de: 'a, 'a> Deserialize<'de> for Raw<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        <&RawValue>::deserialize(deserializer).map(Self::from)
    }
}

/// What is left of a list or an object. An object's keys count as values.
struct Values<'a>(&'a str);

impl<'a> Iterator for Values<'a> {
    type Item = Raw<'a>;

    fn next(&mut self) -> Option<Raw<'a>> {
        let gap = self
            .0
            .bytes()
            .take_while(|&byte| is_separator(byte))
            .count();
        let rest = &self.0[gap..];
        let (value, rest) = rest.split_at(value_length(rest.as_bytes()));
        self.0 = rest;
        (!value.is_empty()).then_some(Raw(value))
    }
}

fn is_separator(byte: u8) -> bool {
    matches!(byte, b',' | b':') || byte.is_ascii_whitespace()
}

/// The length of the value that `json` starts with. It is 0 at a closing bracket.
fn value_length(json: &[u8]) -> usize {
    if !matches!(json.first(), Some(b'"' | b'{' | b'[')) {
        let is_end = |byte| is_separator(byte) || matches!(byte, b'}' | b']');
        return json.iter().take_while(|&&byte| !is_end(byte)).count();
    }
    let (mut length, mut depth) = (0, 0_usize);
    while let Some(byte) = json.get(length) {
        length += 1;
        match byte {
            b'"' => length = end_of_string(json, length),
            b'{' | b'[' => depth += 1,
            b'}' | b']' => depth -= 1,
            _ => continue,
        }
        if depth == 0 {
            break;
        }
    }
    length
}

/// The place after the quote that closes the string whose content starts at `place`.
fn end_of_string(json: &[u8], mut place: usize) -> usize {
    while let Some(offset) = memchr::memchr2(b'"', b'\\', &json[place..]) {
        if json[place + offset] == b'"' {
            return place + offset + 1;
        }
        place += offset + 2;
    }
    json.len()
}

/// A string read as Go reads one: a lone surrogate is replaced, and is no error.
struct Unescaped(String);

impl<'de> Deserialize<'de> for Unescaped {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_bytes(Unescaped(String::new()))
    }
}

impl Visitor<'_> for Unescaped {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a string")
    }

    fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Self, E> {
        // Half of a surrogate pair is three bad bytes, of which Go makes one character.
        let repaired = |bad: &[u8]| {
            if bad.starts_with(&[0xED]) {
                "\u{fffd}"
            } else {
                ""
            }
        };
        Ok(Self(
            bytes
                .utf8_chunks()
                .flat_map(|it| [it.valid(), repaired(it.invalid())])
                .collect(),
        ))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::Value;

    use super::*;

    fn any_json() -> impl Strategy<Value = Value> {
        const AWKWARD: &str = r#"[\\"{}\[\],: \n\x01a语]{0,6}"#;
        let leaf = prop_oneof![
            any::<Option<bool>>().prop_map(Value::from),
            any::<i64>().prop_map(Value::from),
            Just(Value::from(-1.5e300)),
            AWKWARD.prop_map(Value::from),
        ];
        leaf.prop_recursive(4, 32, 4, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
                prop::collection::vec((AWKWARD, inner), 0..4).prop_map(Value::from_iter),
            ]
        })
    }

    fn rebuild(raw: Raw<'_>) -> Value {
        assert_eq!(raw.text(), raw.text().trim());
        if let Some(members) = raw.members() {
            members
                .into_iter()
                .map(|(key, value)| (key, rebuild(value)))
                .collect()
        } else if let Some(items) = raw.items() {
            items.into_iter().map(rebuild).collect()
        } else {
            raw.string()
                .map_or_else(|| raw.text().parse().unwrap(), Value::from)
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn splits_as_serde_json_does(value in any_json()) {
            let spaced = format!("{value:#}").replace('\n', "\t\r\n");
            for text in [value.to_string(), spaced] {
                let expected: Value = text.parse().unwrap();
                prop_assert_eq!(rebuild(serde_json::from_str(&text).unwrap()), expected);
            }
        }
    }
}
