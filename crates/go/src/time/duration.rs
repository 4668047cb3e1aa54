//! Durations as text, such as `-1h30.5m`.

use admission_value::{Error, Result};

use super::layout::quote;
use super::{HOUR, MILLISECOND, MINUTE, SECOND};

enum Problem<'t> {
    Invalid,
    MissingUnit,
    UnknownUnit(&'t str),
}

/// The nanoseconds of `text`, if it is a duration.
pub fn parse_duration(text: &str) -> Option<i64> {
    nanoseconds(text).ok()
}

/// As [`parse_duration`], with Go's error for any other text.
pub fn require_duration(text: &str) -> Result<i64> {
    nanoseconds(text).map_err(|problem| {
        let problem = match problem {
            Problem::Invalid => "invalid".to_owned(),
            Problem::MissingUnit => "missing unit in".to_owned(),
            Problem::UnknownUnit(unit) => format!("unknown unit {} in", quote(unit)),
        };
        Error::failed(format!("time: {problem} duration {}", quote(text)))
    })
}

fn nanoseconds(text: &str) -> Result<i64, Problem<'_>> {
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    if rest == "0" {
        return Ok(0);
    }
    let mut total = 0_i128;
    loop {
        let (whole, tail) = split_digits(rest);
        let (fraction, tail) = tail.strip_prefix('.').map_or(("", tail), split_digits);
        if whole.is_empty() && fraction.is_empty() {
            return Err(Problem::Invalid);
        }
        let whole = number(whole).ok_or(Problem::Invalid)?;
        let end = tail.find(|it: char| it.is_ascii_digit() || it == '.');
        let unit;
        (unit, rest) = tail.split_at(end.unwrap_or(tail.len()));
        let unit = match unit {
            "ns" => 1,
            "us" | "µs" | "μs" => 1000,
            "ms" => MILLISECOND,
            "s" => SECOND,
            "m" => MINUTE,
            "h" => HOUR,
            "" => return Err(Problem::MissingUnit),
            _ => return Err(Problem::UnknownUnit(unit)),
        };
        let fraction = &fraction[..fraction.len().min(18)];
        let per_digit = unit as f64 / 10_u64.pow(fraction.len() as u32) as f64;
        let fraction = number(fraction).unwrap_or_default() as f64 * per_digit;
        total += i128::from(whole) * i128::from(unit) + fraction as i128;
        let signed = if text.starts_with('-') { -total } else { total };
        let signed = signed.try_into().map_err(|_| Problem::Invalid)?;
        if rest.is_empty() {
            return Ok(signed);
        }
    }
}

pub(super) fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

fn number(digits: &str) -> Option<u64> {
    if digits.is_empty() {
        Some(0)
    } else {
        digits.parse().ok()
    }
}

/// As `Duration.String` writes it, such as `1h0m0.5s` or `1.5ms`.
pub fn format_duration(nanoseconds: i64) -> String {
    let sign = if nanoseconds < 0 { "-" } else { "" };
    let size = nanoseconds.unsigned_abs();
    let (hours, minutes) = (size / HOUR as u64, size / MINUTE as u64 % 60);
    let seconds = || decimal(size % MINUTE as u64, 9);
    match size {
        0 => "0s".to_owned(),
        1..1000 => format!("{sign}{size}ns"),
        1000..1_000_000 => format!("{sign}{}µs", decimal(size, 3)),
        1_000_000..1_000_000_000 => format!("{sign}{}ms", decimal(size, 6)),
        _ if hours > 0 => format!("{sign}{hours}h{minutes}m{}s", seconds()),
        _ if minutes > 0 => format!("{sign}{minutes}m{}s", seconds()),
        _ => format!("{sign}{}s", seconds()),
    }
}

/// `number` with a point before its last `places` digits, and no zeros at the end of those.
fn decimal(number: u64, places: usize) -> String {
    let unit = 10_u64.pow(places as u32);
    let text = format!("{}.{:0places$}", number / unit, number % unit);
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}
