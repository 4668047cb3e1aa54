//! Timestamps and durations.

use admission::quote;
use admission_go::time::{HOUR, MILLISECOND, MINUTE, SECOND, parse_duration, parse_rfc3339};
use jiff::SignedDuration;
use jiff::civil::{DateTime, date};
use jiff::tz::{Offset, TimeZone};

use super::conversions::unreadable;
use super::unless_overflow;
use crate::{Error, Value};
use admission_value::Result;

const EPOCH: DateTime = date(1970, 1, 1).at(0, 0, 0, 0);

overloads! { |meter|
    "timestamp" [it @ Timestamp(..)] => it.clone();
    "timestamp" [Int(seconds)] => after(EPOCH, Offset::UTC, SignedDuration::from_secs(*seconds))?;
    "timestamp" [String(text)] => {
        let (local, offset) = parse_rfc3339(text).ok_or_else(|| unreadable("google.protobuf.Timestamp"))?;
        after(local, offset, offset.duration_until(Offset::UTC))?
    };
    "duration" [it @ Duration(_)] => it.clone();
    "duration" [String(text)] => {
        Duration(parse_duration(text).ok_or_else(|| unreadable("google.protobuf.Duration"))?)
    };
    "int" [Timestamp(it, _)] => {
        it.duration_since(EPOCH).as_nanos().div_euclid(SECOND.into()) as i64
    };
    "int" [Duration(nanoseconds)] => *nanoseconds;

    "_+_" [Timestamp(it, at), Duration(by)] => after(*it, *at, SignedDuration::from_nanos(*by))?;
    "_+_" [Duration(by), Timestamp(it, at)] => after(*it, *at, SignedDuration::from_nanos(*by))?;
    "_-_" [Timestamp(it, at), Duration(by)] => after(*it, *at, -SignedDuration::from_nanos(*by))?;
    "_-_" [Timestamp(a, _), Timestamp(b, _)] => {
        Duration(unless_overflow(a.duration_since(*b).as_nanos().try_into().ok())?)
    };
    "_+_" [Duration(a), Duration(b)] => Duration(unless_overflow(a.checked_add(*b))?);
    "_-_" [Duration(a), Duration(b)] => Duration(unless_overflow(a.checked_sub(*b))?);

    ".getHours" [Duration(it)] => it / HOUR;
    ".getMinutes" [Duration(it)] => it / MINUTE;
    ".getSeconds" [Duration(it)] => it / SECOND;
    ".getMilliseconds" [Duration(it)] => it / MILLISECOND;

    ".getFullYear" [Timestamp(it, _)] => i64::from(it.year());
    ".getMonth" [Timestamp(it, _)] => i64::from(it.month() - 1);
    ".getDayOfYear" [Timestamp(it, _)] => i64::from(it.day_of_year() - 1);
    ".getDayOfMonth" [Timestamp(it, _)] => i64::from(it.day() - 1);
    ".getDate" [Timestamp(it, _)] => i64::from(it.day());
    ".getDayOfWeek" [Timestamp(it, _)] => i64::from(it.weekday().to_sunday_zero_offset());
    ".getHours" [Timestamp(it, _)] => i64::from(it.hour());
    ".getMinutes" [Timestamp(it, _)] => i64::from(it.minute());
    ".getSeconds" [Timestamp(it, _)] => i64::from(it.second());
    ".getMilliseconds" [Timestamp(it, _)] => i64::from(it.millisecond());

    ".getFullYear" [Timestamp(it, _), String(zone)] => i64::from(local(*it, zone)?.year());
    ".getMonth" [Timestamp(it, _), String(zone)] => i64::from(local(*it, zone)?.month() - 1);
    ".getDayOfYear" [Timestamp(it, _), String(zone)] => {
        i64::from(local(*it, zone)?.day_of_year() - 1)
    };
    ".getDayOfMonth" [Timestamp(it, _), String(zone)] => i64::from(local(*it, zone)?.day() - 1);
    ".getDate" [Timestamp(it, _), String(zone)] => i64::from(local(*it, zone)?.day());
    ".getDayOfWeek" [Timestamp(it, _), String(zone)] => {
        i64::from(local(*it, zone)?.weekday().to_sunday_zero_offset())
    };
    ".getHours" [Timestamp(it, _), String(zone)] => i64::from(local(*it, zone)?.hour());
    ".getMinutes" [Timestamp(it, _), String(zone)] => i64::from(local(*it, zone)?.minute());
    ".getSeconds" [Timestamp(it, _), String(zone)] => i64::from(local(*it, zone)?.second());
    ".getMilliseconds" [Timestamp(it, _), String(zone)] => {
        i64::from(local(*it, zone)?.millisecond())
    };
}

fn after<'a>(time: DateTime, offset: Offset, by: SignedDuration) -> Result<Value<'a>> {
    let later = time.checked_add(by).ok().filter(|it| it.year() >= 1);
    later
        .map(|it| Value::Timestamp(it, offset))
        .ok_or_else(|| Error::failed("timestamp overflow"))
}

/// `zone` is a name such as `Europe/Paris`, or an offset such as `-02:30`.
fn local(utc: DateTime, zone: &str) -> Result<DateTime> {
    let offset = || match zone.split_once(':') {
        Some((hours, minutes)) => {
            let minutes = i32::from(hours.parse::<i8>().ok()?).abs() * 60
                + i32::from(minutes.parse::<u8>().ok()?);
            Offset::from_seconds(minutes * if zone.starts_with('-') { -60 } else { 60 }).ok()
        }
        None => Some(
            TimeZone::get(zone)
                .ok()?
                .to_offset(Offset::UTC.to_timestamp(utc).ok()?),
        ),
    };
    let local = offset().and_then(|it| utc.checked_add(it.duration_since(Offset::UTC)).ok());
    local.ok_or_else(|| Error::failed(format!("unknown time zone {}", quote(zone))))
}
