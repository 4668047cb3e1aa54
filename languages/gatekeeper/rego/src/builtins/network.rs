//! IP addresses and CIDR ranges.

use std::net::IpAddr;

use ipnet::IpNet;

use super::{Builtin, Context, builtin};
use crate::value::{Collector, OrUndefined, Outcome, Value};

const TWO: &str = "string, string";
const RANGES: &str = "array|object|set|string, array|object|set|string";

pub const BUILTINS: &[Builtin] = &[
    builtin("net.cidr_contains", TWO, |it, _| {
        Ok(contains(&it[0], &it[1])?.into())
    }),
    builtin("net.cidr_overlap", TWO, |it, _| {
        Ok(contains(&it[0], &it[1])?.into())
    }),
    builtin("net.cidr_intersects", TWO, |it, _| {
        let (a, b) = (range(&it[0])?, range(&it[1])?);
        Ok((a.contains(&b) || b.contains(&a)).into())
    }),
    builtin("net.cidr_is_valid", "string", |it, _| {
        Ok(range(&it[0]).is_ok().into())
    }),
    builtin("net.cidr_contains_matches", RANGES, matches),
    builtin("net.cidr_expand", "string", expand),
    builtin("net.cidr_merge", "array|set", merge),
];

fn address(text: &str) -> Option<IpAddr> {
    text.parse().ok().map(|it: IpAddr| it.to_canonical())
}

/// `IpNet`'s own parser takes leading zeros, which Go's refuses.
fn range(value: &Value<'_>) -> Outcome<IpNet> {
    let parse = |text: &str| {
        let (address, length) = text.split_once('/').filter(|it| !it.1.starts_with('+'))?;
        IpNet::new(address.parse().ok()?, length.parse().ok()?).ok()
    };
    Ok(parse(value.str()?).or_undefined()?.trunc())
}

fn contains(outer: &Value<'_>, inner: &Value<'_>) -> Outcome<bool> {
    let outer = range(outer)?;
    Ok(match address(inner.str()?) {
        Some(address) => outer.contains(&address),
        None => outer.contains(&range(inner)?),
    })
}

/// The keys of each pair in which the first holds the second.
fn matches<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let entries_of = |value: &Value<'a>| match value {
        Value::String(_) => vec![(value.clone(), value.clone())],
        // An item may be an array that begins with the address.
        _ => Vec::from_iter(value.entries().map(|(key, item)| {
            (
                key,
                item.array().ok().and_then(|it| it.get(0)).unwrap_or(item),
            )
        })),
    };
    let mut pairs = Collector::new();
    for (outer_key, outer) in entries_of(&arguments[0]) {
        for (inner_key, inner) in entries_of(&arguments[1]) {
            context.budget.spend(8)?;
            if contains(&outer, &inner)? {
                pairs.push(context.array([outer_key.clone(), inner_key])?)?;
            }
        }
    }
    Ok(pairs.into_set(context.budget)?)
}

fn expand<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let range = range(&arguments[0])?;
    let addresses = range.subnets(range.max_prefix_len()).ok().or_undefined()?;
    let addresses = context.strings(addresses.map(|it| it.addr().to_string()))?;
    context.set(addresses.array()?.iter())
}

/// An IPv4 address with no length has that of its class.
fn merge<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let mut ranges = Vec::new();
    for item in arguments[0].items(context.budget)?.iter() {
        context.budget.spend(8)?;
        ranges.push(match address(item.str()?) {
            Some(IpAddr::V4(it)) => {
                let length = [8, 16, 24][it.octets()[0].leading_ones().min(2) as usize];
                IpNet::new_assert(it.into(), length).trunc()
            }
            _ => range(&item)?,
        });
    }
    let merged = context.strings(IpNet::aggregate(&ranges).iter().map(IpNet::to_string))?;
    context.set(merged.array()?.iter())
}
