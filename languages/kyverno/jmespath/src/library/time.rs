//! Functions of times.

use admission_go::fmt;
use admission_go::time::{RFC3339, Time, format_duration};
use admission_value::{Error, Result};
use jiff::SignedDuration;
use jiff::tz::Offset;

pub fn add(time: Time, duration: i64) -> Result<String> {
    time.plus(SignedDuration::from_nanos(duration))?.rfc3339()
}

pub fn is_between(time: Time, start: Time, end: Time) -> bool {
    start.utc < time.utc && time.utc < end.utc
}

pub fn in_utc(time: Time) -> Time {
    Time {
        offset: Offset::UTC,
        ..time
    }
}

/// A layout that is a number stands for seconds since 1970.
pub fn parse(layout: &str, text: &str) -> Result<Time> {
    if layout.parse::<i64>().is_err() {
        return Time::parse(layout, text);
    }
    Time::from_unix(text.parse().map_err(|_| {
        Error::failed(format!(
            "strconv.ParseInt: parsing {}: invalid syntax",
            fmt::quote(text)
        ))
    })?)
}

/// An empty layout is RFC 3339, and an empty end is the present.
pub fn since(layout: &str, start: &str, end: &str) -> Result<String> {
    let layout = if layout.is_empty() { RFC3339 } else { layout };
    let start = Time::parse(layout, start)?;
    let end = match end {
        "" => Time::now(),
        _ => Time::parse(layout, end)?,
    };
    Ok(format_duration(end.since(start)))
}
