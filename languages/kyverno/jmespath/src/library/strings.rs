//! Functions of strings.

use std::net::IpAddr;

use admission::quote;
use admission_go::regex;
use admission_go::strings::to_lower;
use admission_value::{Budget, Error, Result, Value};

use super::arguments::Call;

pub fn join(separator: &str, items: &[Value<'_>], budget: &mut Budget) -> Result<String> {
    budget.spend(items.len())?;
    let parts = Vec::from_iter(items.iter().filter_map(Value::as_str));
    budget.has_room_for(parts.iter().map(|it| it.len() + separator.len()).sum())?;
    Ok(parts.join(separator))
}

/// A negative `count` means all.
pub fn replace(call: Call<'_, '_>, count: f64, budget: &mut Budget) -> Result<String> {
    let (text, old, new) = (call.text(0), call.text(1), call.text(2));
    let most = usize::try_from(count as i64).unwrap_or(usize::MAX);
    let count = text.matches(old).take(most).count();
    budget.spend(count)?;
    budget.has_room_for(count.saturating_mul(new.len()))?;
    Ok(text.replacen(old, new, count))
}

/// An empty separator splits between characters.
pub fn split<'a>(call: Call<'_, 'a>, budget: &mut Budget) -> Result<Value<'a>> {
    let (text, separator) = (call.text(0), call.text(1));
    let (mut parts, mut start) = (Vec::new(), 0);
    for part in text.split(separator) {
        if !part.is_empty() || !separator.is_empty() {
            budget.spend(1)?;
            budget.allocate(size_of::<Value<'_>>() + part.len())?;
            parts.push(call.part(0, |text| &text[start..][..part.len()]));
        }
        start += part.len() + separator.len();
    }
    Ok(parts.into())
}

/// Takes any of the second argument's characters off both ends of the first.
pub fn trim<'a>(call: Call<'_, 'a>, budget: &mut Budget) -> Result<Value<'a>> {
    let unwanted = call.text(1);
    budget.scan(call.text(0).len().saturating_mul(unwanted.len()))?;
    Ok(call.part(0, |text| text.trim_matches(|it| unwanted.contains(it))))
}

pub fn truncate(text: &str, characters: usize) -> &str {
    text.char_indices()
        .nth(characters)
        .map_or(text, |(end, _)| &text[..end])
}

pub fn to_boolean(call: Call<'_, '_>) -> Result<bool> {
    let text = call.text(0);
    to_lower(text).parse().map_err(|_| {
        call.error(format!(
            "lowercase argument must be 'true' or 'false' (provided: '{text}')"
        ))
    })
}

pub fn random(regex: &str, budget: &mut Budget) -> Result<String> {
    if regex.is_empty() {
        return Err(Error::failed("no pattern provided"));
    }
    regex::generate(regex, budget)
}

/// Kyverno asks the cluster's DNS about a name. A function outside the cluster would get other
/// answers, so it can judge only an address.
pub fn is_external_url(call: Call<'_, '_>) -> Result<bool> {
    let after_scheme = call
        .text(0)
        .split_once("//")
        .filter(|(scheme, _)| !scheme.contains(['/', '?', '#']));
    let authority = after_scheme.and_then(|(_, rest)| rest.split(['/', '?', '#']).next());
    let host_and_port = authority
        .and_then(|it| it.rsplit('@').next())
        .unwrap_or_default();
    let host = match host_and_port.strip_prefix('[') {
        Some(bracketed) => bracketed.split(']').next(),
        None => host_and_port.split(':').next(),
    };
    let host = host.unwrap_or_default();
    match host.parse().map(|it: IpAddr| it.to_canonical()) {
        Ok(IpAddr::V4(it)) => Ok(!it.is_loopback() && !it.is_private()),
        Ok(IpAddr::V6(it)) => Ok(!it.is_loopback() && !it.is_unique_local()),
        Err(_) if host.eq_ignore_ascii_case("localhost") => Ok(false),
        Err(_) => Err(call.error(format!(
            "the host {} is not an IP address, and names are not resolved",
            quote(host)
        ))),
    }
}
