//! What each function does.

mod arguments;
mod arithmetic;
mod collections;
mod strings;
mod time;

use admission_go::json::Numbers;
use admission_go::regex::{self, Searches};
use admission_go::semver::{Version, is_in_range};
use admission_go::time::{Time, format_duration};
use admission_go::{base64, hash, json, wildcard, x509, yaml};
use admission_value::{Budget, Result, Text, Value};

use self::arguments::Call;
pub use self::arguments::{as_number, items_of, number};
use crate::function::Function;
use crate::image::ImageInfo;

/// Every function pays here for reading its arguments, and for a string that it makes.
pub fn call<'a>(
    function: Function,
    arguments: &[Value<'a>],
    searches: &mut Searches,
    budget: &mut Budget,
) -> Result<Value<'a>> {
    let call = Call::checked(function, arguments, budget)?;
    let result = apply(call, searches, budget)?;
    if let Value::String(text @ Text::Made(_)) = &result {
        budget.allocate(text.len())?;
    }
    Ok(result)
}

fn apply<'a>(
    call: Call<'_, 'a>,
    searches: &mut Searches,
    budget: &mut Budget,
) -> Result<Value<'a>> {
    use Function::*;
    use admission_go::strings::{clean_path, equal_fold, from_bytes, to_lower, to_upper};
    use std::cmp::Ordering::{Greater, Less};

    let (first, text) = (call.value(0), call.text(0));
    Ok(match call.function {
        Abs => number(call.number(0).abs()),
        Ceil => number(call.number(0).ceil()),
        Floor => number(call.number(0).floor()),
        Round => arithmetic::round(call)?,
        Avg => arithmetic::average(call.items(0), budget)?,
        Sum => arithmetic::sum(call, budget)?,
        Add | Subtract | Multiply | Divide | Modulo => {
            arithmetic::apply(call, first, call.value(1))?
        }

        Contains => collections::contains(first, call.value(1), budget)?.into(),
        Items => collections::items(call, budget)?,
        Keys => collections::list(call.entries(0).iter().map(|it| &it.0), budget)?,
        Values => collections::list(call.entries(0).iter().map(|it| &it.1), budget)?,
        LabelMatch => collections::label_match(call, budget)?.into(),
        Length => collections::length(first).into(),
        Lookup => collections::lookup(call)?,
        Map => first.clone(),
        Max => collections::extreme(call, 0, Greater, budget)?,
        MaxBy => collections::extreme(call, 1, Greater, budget)?,
        Min => collections::extreme(call, 0, Less, budget)?,
        MinBy => collections::extreme(call, 1, Less, budget)?,
        Merge => collections::merge(call, budget)?,
        NotNull => collections::first_not_null(call.arguments),
        ObjectFromLists => collections::object_from_lists(call, budget)?,
        Reverse if first.as_str().is_some() => String::from_iter(text.chars().rev()).into(),
        Reverse => collections::list(call.items(0).iter().rev(), budget)?,
        Sort => collections::sort(call, 0, budget)?,
        SortBy => collections::sort(call, 1, budget)?,

        ToArray if matches!(first, Value::List(_)) => first.clone(),
        ToArray => vec![first.clone()].into(),
        ToBoolean => strings::to_boolean(call)?.into(),
        ToNumber => (as_number(first).or_else(|| admission_go::float::parse(text)))
            .map_or(Value::Null, number),
        ToString if first.as_str().is_some() => first.clone(),
        ToString => json::marshal(first, budget)?.into(),
        Type => arguments::type_name(first).into(),

        Compare => text.cmp(call.text(1)).into(),
        EndsWith => text.ends_with(call.text(1)).into(),
        EqualFold => equal_fold(text, call.text(1)).into(),
        Join => strings::join(text, call.items(1), budget)?.into(),
        Replace => strings::replace(call, call.number(3), budget)?.into(),
        ReplaceAll => strings::replace(call, -1.0, budget)?.into(),
        Split => strings::split(call, budget)?,
        StartsWith => text.starts_with(call.text(1)).into(),
        ToLower => to_lower(text).into(),
        ToUpper => to_upper(text).into(),
        Trim => strings::trim(call, budget)?,
        TrimPrefix => call.part(0, |it| it.strip_prefix(call.text(1)).unwrap_or(it)),
        Truncate => call.part(0, |it| strings::truncate(it, call.number(1) as usize)),

        PatternMatch => wildcard::matches(text, &call.spelled(1), budget)?.into(),
        RegexMatch => {
            let regex = searches.compile(text, budget)?;
            searches.is_match(&regex, &call.spelled(1), budget)?.into()
        }
        RegexReplaceAll => call
            .named(regex::replace_all(
                text,
                &call.spelled(1),
                &call.spelled(2),
                budget,
            ))?
            .into(),
        RegexReplaceAllLiteral => call
            .named(regex::replace_all_literal(
                text,
                &call.spelled(1),
                &call.spelled(2),
                budget,
            ))?
            .into(),
        Random => strings::random(text, budget)?.into(),

        Base64Decode => from_bytes(&base64::decode(text)?).into(),
        Base64Encode => base64::encode(text.as_bytes()).into(),
        Md5 => hash::md5(text, budget)?.into(),
        Sha1 => hash::sha1(text, budget)?.into(),
        Sha256 => hash::sha256(text, budget)?.into(),
        ParseJson => json::unmarshal(text, budget)?,
        ParseYaml => yaml::unmarshal(text, budget)?,
        X509Decode => x509::decode(Numbers::IntsIfWhole, text, budget)?,

        ImageNormalize => call.named(ImageInfo::parse(text))?.to_string().into(),
        IsExternalUrl => strings::is_external_url(call)?.into(),
        PathCanonicalize if text.is_empty() => first.clone(),
        PathCanonicalize => clean_path(text).into(),
        // As in Kyverno, what is not a version counts as 0.0.0.
        SemverCompare => is_in_range(
            &Version::parse(text).unwrap_or_default(),
            call.text(1),
            budget,
        )?
        .into(),

        TimeAdd => time::add(call.time(0)?, call.duration(1)?)?.into(),
        TimeAfter => (call.time(0)?.utc > call.time(1)?.utc).into(),
        TimeBefore => (call.time(0)?.utc < call.time(1)?.utc).into(),
        TimeBetween => time::is_between(call.time(0)?, call.time(1)?, call.time(2)?).into(),
        TimeDiff => call
            .time(0)
            .and_then(|start| Ok(format_duration(call.time(1)?.since(start))))?
            .into(),
        TimeNow | TimeNowUtc => Time::now().rfc3339()?.into(),
        TimeParse => time::parse(text, call.text(1))?.rfc3339()?.into(),
        TimeSince => time::since(text, call.text(1), call.text(2))?.into(),
        TimeToCron => call.time(0)?.cron()?.into(),
        TimeTruncate => call.time(0)?.truncate(call.duration(1)?)?.rfc3339()?.into(),
        TimeUtc => time::in_utc(call.time(0)?).rfc3339()?.into(),
    })
}
