//! Times, which are nanoseconds since the start of 1970, alone or in an array with a time zone.

use admission_go::time::{HOUR, RFC3339, Time, parse_duration};
use jiff::civil::{Date, DateTime};
use jiff::tz::{Offset, TimeZone};
use jiff::{Span, Timestamp, Zoned};

use super::numbers::whole;
use super::{Builtin, Context, builtin};
use crate::value::{OrUndefined, Outcome, Value};

const TIME: &str = "array|number";
const RFC3339_NANO: &str = "2006-01-02T15:04:05.999999999Z07:00";
/// The layouts that may be given by their names in Go.
const LAYOUTS: [(&str, &str); 10] = [
    ("ANSIC", "Mon Jan _2 15:04:05 2006"),
    ("UnixDate", "Mon Jan _2 15:04:05 MST 2006"),
    ("RubyDate", "Mon Jan 02 15:04:05 -0700 2006"),
    ("RFC822", "02 Jan 06 15:04 MST"),
    ("RFC822Z", "02 Jan 06 15:04 -0700"),
    ("RFC850", "Monday, 02-Jan-06 15:04:05 MST"),
    ("RFC1123", "Mon, 02 Jan 2006 15:04:05 MST"),
    ("RFC1123Z", "Mon, 02 Jan 2006 15:04:05 -0700"),
    ("RFC3339", RFC3339),
    ("RFC3339Nano", RFC3339_NANO),
];

pub const BUILTINS: &[Builtin] = &[
    builtin("time.now_ns", "", |_, cx| nanoseconds(cx.now)),
    builtin("time.parse_rfc3339_ns", "string", |it, cx| {
        parse(RFC3339, &it[0], cx)
    }),
    builtin("time.parse_ns", "string, string", |it, cx| {
        parse(layout(it[0].str()?), &it[1], cx)
    }),
    builtin("time.parse_duration_ns", "string", |it, _| {
        duration(it[0].str()?).map(Value::from).or_undefined()
    }),
    builtin("time.date", TIME, |it, cx| {
        let time = zoned(&it[0], cx)?;
        cx.array(fields(time.datetime())[..3].iter().map(|it| (*it).into()))
    }),
    builtin("time.clock", TIME, |it, cx| {
        let time = zoned(&it[0], cx)?;
        cx.array(fields(time.datetime())[3..].iter().map(|it| (*it).into()))
    }),
    builtin("time.weekday", TIME, |it, cx| {
        let time = zoned(&it[0], cx)?;
        cx.string(time.strftime("%A").to_string())
    }),
    builtin("time.format", TIME, format),
    builtin("time.add_date", "number, number, number, number", add_date),
    builtin("time.diff", "array|number, array|number", difference),
];

fn layout(name: &str) -> &str {
    LAYOUTS
        .iter()
        .find(|it| it.0 == name)
        .map_or(name, |it| it.1)
}

fn nanoseconds<'a>(time: Timestamp) -> Outcome<Value<'a>> {
    i64::try_from(time.as_nanosecond())
        .ok()
        .map(Value::from)
        .or_undefined()
}

fn from_utc<'a>(time: DateTime) -> Outcome<Value<'a>> {
    nanoseconds(Offset::UTC.to_timestamp(time).ok().or_undefined()?)
}

fn parse<'a>(layout: &str, text: &Value<'_>, context: &mut Context<'_>) -> Outcome<Value<'a>> {
    context.budget.spend(4 * layout.len())?;
    from_utc(Time::parse(layout, text.str()?).or_undefined()?.utc)
}

/// OPA adds days, weeks and years to Go's units.
fn duration(text: &str) -> Option<i64> {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let parts = unsigned.split_inclusive(['d', 'w', 'y']).map(|part| {
        let hours = match part.as_bytes().last() {
            Some(b'd') => 24,
            Some(b'w') => 7 * 24,
            Some(b'y') => 365 * 24,
            _ => return parse_duration(part).filter(|_| !part.starts_with(['-', '+'])),
        };
        let part = &part[..part.len() - 1];
        let before = part.trim_end_matches(|it: char| it.is_ascii_digit() || it == '.');
        let amount = part[before.len()..].parse::<f64>().ok()? * (hours * HOUR) as f64;
        let before = if before.is_empty() {
            0
        } else {
            parse_duration(before)?
        };
        before.checked_add(Some(amount).filter(|it| *it < i64::MAX as f64)? as i64)
    });
    let total = parts.reduce(|sum, part| sum?.checked_add(part?))??;
    Some(if text.starts_with('-') { -total } else { total })
}

fn zoned(value: &Value<'_>, context: &mut Context<'_>) -> Outcome<Zoned> {
    context.budget.spend(16)?;
    let (time, zone) = match value {
        Value::Array(parts) => (parts.get(0).or_undefined()?, parts.get(1)),
        time => (time.clone(), None),
    };
    let zone = match zone.as_ref().map(Value::str).transpose()? {
        None | Some("" | "Local") => TimeZone::UTC,
        Some(name) => TimeZone::get(name).ok().or_undefined()?,
    };
    Ok(Timestamp::from_nanosecond(whole(&time)?.into())
        .ok()
        .or_undefined()?
        .to_zoned(zone))
}

/// From the year to the second.
fn fields(time: DateTime) -> [i64; 6] {
    let [month, day, hour, minute, second] = [
        time.month(),
        time.day(),
        time.hour(),
        time.minute(),
        time.second(),
    ]
    .map(i64::from);
    [time.year().into(), month, day, hour, minute, second]
}

fn format<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let time = zoned(&arguments[0], context)?;
    let named = arguments[0].array().ok().and_then(|parts| parts.get(2));
    let layout = match named.as_ref().map(Value::str).transpose()? {
        None | Some("") => RFC3339_NANO,
        Some(name) => layout(name),
    };
    context.budget.spend(4 * layout.len())?;
    context.string(admission_go::time::format(&time, layout))
}

/// As in Go, a day that the month lacks runs over into the next.
fn add_date<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let time = zoned(&arguments[0], context)?.datetime();
    let (years, months, days) = (
        arguments[1].int()?,
        arguments[2].int()?,
        arguments[3].int()?,
    );
    let later = || {
        let months = Span::new()
            .try_months(years.checked_mul(12)?.checked_add(months)?)
            .ok()?;
        let days = Span::new()
            .try_days(days.checked_add(i64::from(time.day()) - 1)?)
            .ok()?;
        time.first_of_month()
            .checked_add(months)
            .ok()?
            .checked_add(days)
            .ok()
    };
    from_utc(later().or_undefined()?)
}

/// Subtracts field by field, and borrows days from the month of the earlier time.
fn difference<'a>(arguments: &[Value<'a>], context: &mut Context<'_>) -> Outcome<Value<'a>> {
    let first = zoned(&arguments[0], context)?;
    let second = zoned(&arguments[1], context)?.with_time_zone(first.time_zone().clone());
    let (earlier, later) = (
        (&first).min(&second).datetime(),
        (&first).max(&second).datetime(),
    );
    let sizes = [
        0,
        12,
        Date::from(earlier).days_in_month().into(),
        24,
        60,
        60,
    ];
    let mut parts: [i64; 6] = std::array::from_fn(|it| fields(later)[it] - fields(earlier)[it]);
    for place in (1..6).rev() {
        if parts[place] < 0 {
            parts[place] += sizes[place];
            parts[place - 1] -= 1;
        }
    }
    context.array(parts.map(Value::from))
}
