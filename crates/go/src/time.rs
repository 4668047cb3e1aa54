//! Go's durations, which count nanoseconds, and its timestamps.

use jiff::civil::DateTime;
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;

/// A millisecond, as a duration.
pub const MILLISECOND: i64 = 1_000_000;
/// A second, as a duration.
pub const SECOND: i64 = 1000 * MILLISECOND;
/// A minute, as a duration.
pub const MINUTE: i64 = 60 * SECOND;
/// An hour, as a duration.
pub const HOUR: i64 = 60 * MINUTE;

/// The local time and its offset. jiff also takes ISO 8601's other forms, which Go does not.
pub fn parse_rfc3339(text: &str) -> Option<(DateTime, Offset)> {
    let bytes = text.as_bytes();
    let is_punctuated =
        [4, 7, 10, 13, 16].map(|place| bytes.get(place).copied()) == b"--T::".map(Some);
    let has_zone = matches!(bytes, [.., b'Z'] | [.., b'+' | b'-', _, _, b':', _, _]);
    let pieces = Pieces::parse(text)
        .ok()
        .filter(|_| is_punctuated && has_zone)?;
    Some((
        pieces.date().to_datetime(pieces.time()?),
        pieces.to_numeric_offset()?,
    ))
}

/// The nanoseconds of text such as `-1h30.5m`.
pub fn parse_duration(text: &str) -> Option<i64> {
    let is_numeric = |it: char| it.is_ascii_digit() || it == '.';
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let mut total = None;
    while !rest.is_empty() {
        let (number, tail) = rest.split_at(rest.find(|it| !is_numeric(it))?);
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        let unit = match unit {
            "ns" => 1,
            "us" | "µs" | "μs" => 1000,
            "ms" => MILLISECOND,
            "s" => SECOND,
            "m" => MINUTE,
            "h" => HOUR,
            _ => return None,
        };
        number.parse::<f64>().ok()?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let whole = format!("0{whole}").parse::<i64>().ok()?.checked_mul(unit)?;
        let fraction = format!("0.{fraction}").parse::<f64>().ok()? * unit as f64;
        total = Some(
            whole
                .checked_add(fraction.round() as i64)?
                .checked_add(total.unwrap_or(0))?,
        );
        rest = tail;
    }
    total.map(|total| if text.starts_with('-') { -total } else { total })
}
