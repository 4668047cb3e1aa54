//! Encodings, digests and versions.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use admission_go::{base64 as standard, hash, json, strings, yaml};
use admission_value::{Budget, Result, Value as Json};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use super::{Builtin, Context, builtin};
use crate::value::{Collector, Halt, OrUndefined, Outcome, Value, if_defined};

/// What Go's `url.QueryEscape` escapes.
const IN_A_QUERY: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

pub const BUILTINS: &[Builtin] = &[
    builtin("json.marshal", "any", |it, cx| {
        let text = temporarily(cx.budget, |budget| {
            json::marshal(&it[0].to_json(budget)?, budget)
        });
        cx.string(text.or_undefined()?)
    }),
    builtin("json.unmarshal", "string", read_json),
    builtin("json.is_valid", "string", |it, cx| {
        is_valid(read_json(it, cx))
    }),
    builtin("yaml.unmarshal", "string", read_yaml),
    builtin("yaml.is_valid", "string", |it, cx| {
        is_valid(read_yaml(it, cx))
    }),
    builtin("base64.encode", "string", |it, cx| {
        encoded(it, cx, |it| standard::encode(it.as_bytes()))
    }),
    builtin("base64.decode", "string", |it, cx| {
        decoded(it, cx, |it| standard::decode(it).ok())
    }),
    builtin("base64.is_valid", "string", |it, cx| {
        is_valid(decoded(it, cx, |it| standard::decode(it).ok()))
    }),
    builtin("base64url.encode", "string", |it, cx| {
        encoded(it, cx, encode_for_urls)
    }),
    builtin("base64url.encode_no_pad", "string", |it, cx| {
        encoded(it, cx, |it| encode_for_urls(it).replace('=', ""))
    }),
    builtin("base64url.decode", "string", |it, cx| {
        decoded(it, cx, decode_from_urls)
    }),
    builtin("hex.encode", "string", |it, cx| {
        encoded(it, cx, |it| hex::encode(it))
    }),
    builtin("hex.decode", "string", |it, cx| {
        decoded(it, cx, |it| hex::decode(it).ok())
    }),
    builtin("urlquery.encode", "string", |it, cx| {
        encoded(it, cx, escape)
    }),
    builtin("urlquery.decode", "string", |it, cx| {
        decoded(it, cx, unescape)
    }),
    builtin("urlquery.encode_object", "object", encode_query),
    builtin("urlquery.decode_object", "string", decode_query),
    builtin("io.jwt.decode", "string", decode_token),
    builtin("crypto.md5", "string", |it, cx| digest(it, cx, hash::md5)),
    builtin("crypto.sha1", "string", |it, cx| digest(it, cx, hash::sha1)),
    builtin("crypto.sha256", "string", |it, cx| {
        digest(it, cx, hash::sha256)
    }),
    builtin("semver.is_valid", "any", |it, _| {
        is_valid(it[0].str().and_then(version))
    }),
    builtin("semver.compare", "string, string", |it, _| {
        let order: Ordering = version(it[0].str()?)?.cmp(&version(it[1].str()?)?);
        Ok((order as i64).into())
    }),
];

/// Runs `work`, whose result counts against the limit on memory by itself.
fn temporarily<T>(budget: &mut Budget, work: impl FnOnce(&mut Budget) -> Result<T>) -> Result<T> {
    let held = budget.temporary_bytes();
    let result = work(budget);
    budget.release_to(held);
    result
}

fn is_valid<'a, T>(outcome: Outcome<T>) -> Outcome<Value<'a>> {
    Ok(if_defined(outcome)?.is_some().into())
}

fn read_json<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let text = arguments[0].str()?;
    let read: Result<Json<'a>> =
        temporarily(context.budget, |budget| json::unmarshal(text, budget));
    Ok((&read.or_undefined()?).into())
}

fn read_yaml<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let text = arguments[0].str()?;
    let read = |budget: &mut Budget| yaml::unmarshal(text, budget);
    Ok((&temporarily(context.budget, read).or_undefined()?).into())
}

fn encoded<'a>(
    arguments: &[Value<'a>],
    context: &mut Context<'_>,
    encode: fn(&str) -> String,
) -> Outcome<Value<'a>> {
    let text = arguments[0].str()?;
    context.budget.spend(text.len() / 8)?;
    context.budget.has_room_for(3 * text.len())?;
    context.string(encode(text))
}

fn decoded<'a>(
    arguments: &[Value<'a>],
    context: &mut Context<'_>,
    decode: fn(&str) -> Option<Vec<u8>>,
) -> Outcome<Value<'a>> {
    let text = arguments[0].str()?;
    context.budget.spend(text.len() / 8)?;
    context.budget.has_room_for(3 * text.len())?;
    context.string(strings::from_bytes(&decode(text).or_undefined()?))
}

fn digest<'a>(
    arguments: &[Value<'a>],
    context: &mut Context<'_>,
    hash: fn(&str, &mut Budget) -> Result<String>,
) -> Outcome<Value<'a>> {
    let digest = hash(arguments[0].str()?, context.budget)?;
    context.string(digest)
}

fn encode_for_urls(text: &str) -> String {
    standard::encode(text.as_bytes())
        .replace('+', "-")
        .replace('/', "_")
}

/// The padding may be left out.
fn decode_from_urls(text: &str) -> Option<Vec<u8>> {
    let missing = if text.ends_with('=') {
        0
    } else {
        text.len().wrapping_neg() % 4
    };
    let text = Some(text).filter(|it| !it.contains(['+', '/']))?;
    standard::decode(&(text.replace('-', "+").replace('_', "/") + &"=".repeat(missing))).ok()
}

fn escape(text: &str) -> String {
    utf8_percent_encode(text, IN_A_QUERY)
        .to_string()
        .replace("%20", "+")
}

fn unescape(text: &str) -> Option<Vec<u8>> {
    let is_escape = |rest: &str| rest.bytes().take(2).filter(u8::is_ascii_hexdigit).count() == 2;
    let is_well_formed = text.split('%').skip(1).all(is_escape);
    is_well_formed.then(|| percent_decode_str(&text.replace('+', " ")).collect())
}

fn encode_query<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let mut query = String::new();
    for (key, values) in arguments[0].object()?.iter() {
        let values = match values {
            Value::String(_) => context.array([values])?,
            list => list,
        };
        for value in values.items(context.budget)?.iter() {
            let pair = format!("{}={}", escape(key.str()?), escape(value.str()?));
            context.budget.spend(pair.len() / 8)?;
            context
                .budget
                .has_room_for(2 * (query.len() + pair.len()))?;
            query.extend([if query.is_empty() { "" } else { "&" }, &pair]);
        }
    }
    context.string(query)
}

fn decode_query<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let query = Some(arguments[0].str()?)
        .filter(|it| !it.contains(';'))
        .or_undefined()?;
    context.budget.spend(query.len())?;
    context.budget.has_room_for(64 * query.len())?;
    let text = |escaped| {
        unescape(escaped)
            .map(|it| strings::from_bytes(&it))
            .or_undefined()
    };
    let mut values = BTreeMap::<_, Vec<_>>::new();
    for pair in query.split('&').filter(|it| !it.is_empty()) {
        let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
        values.entry(text(key)?).or_default().push(text(value)?);
    }
    let mut entries = Collector::new();
    for (key, values) in values {
        entries.push((context.string(key)?, context.strings(values)?))?;
    }
    Ok(entries.into_object(context.budget)?)
}

/// The header, the payload and the signature of a JSON Web Token, which is not verified.
fn decode_token<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let parts = arguments[0].str()?.splitn(4, '.').map(decode_from_urls);
    let [Some(header), Some(payload), Some(signature)] = &Vec::from_iter(parts)[..] else {
        return Err(Halt::Undefined);
    };
    let mut object = |bytes: &[u8]| {
        let value = read_json(&[context.string(strings::from_bytes(bytes))?], context)?;
        value.object().map(|_| value.clone())
    };
    let parts = [
        object(header)?,
        object(payload)?,
        context.string(hex::encode(signature))?,
    ];
    context.array(parts)
}

/// One part of a pre-release. Numbers come before words.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Identifier<'t> {
    Number(u64),
    Word(&'t str),
}

/// What orders a version. OPA also takes a leading `v`, and leading zeros.
fn version(text: &str) -> Outcome<(Vec<i64>, bool, Vec<Identifier<'_>>)> {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (text, build) = text.split_once('+').unwrap_or((text, ""));
    let (core, prerelease) = text.split_once('-').unwrap_or((text, ""));
    let is_word = |it: &str| {
        !it.is_empty()
            && it
                .bytes()
                .all(|it| it.is_ascii_alphanumeric() || it == b'-')
    };
    let are_words = [build, prerelease]
        .iter()
        .all(|it| it.is_empty() || it.split('.').all(is_word));
    let numbers: Option<Vec<i64>> = core.splitn(3, '.').map(|it| it.parse().ok()).collect();
    let numbers = numbers
        .filter(|it| it.len() == 3 && are_words)
        .or_undefined()?;
    let identifiers = prerelease
        .split('.')
        .map(|it| it.parse().map_or(Identifier::Word(it), Identifier::Number));
    Ok((numbers, prerelease.is_empty(), identifiers.collect()))
}
