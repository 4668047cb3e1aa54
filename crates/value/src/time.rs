//! Timestamps and durations as text.

use jiff::SignedDuration;
use jiff::civil::DateTime;
use jiff::tz::Offset;

/// In RFC 3339, as Go writes it. It is `None` if the local time is out of range.
pub fn timestamp_text(utc: DateTime, offset: Offset) -> Option<String> {
    let local = utc.checked_add(offset.duration_since(Offset::UTC)).ok()?;
    let minutes = offset.seconds().abs() / 60;
    Some(match offset.signum() {
        0 => format!("{local}Z"),
        sign => format!(
            "{local}{}{:02}:{:02}",
            if sign < 0 { '-' } else { '+' },
            minutes / 60,
            minutes % 60
        ),
    })
}

/// In seconds, such as `1.5s`.
pub fn duration_text(nanoseconds: i64) -> String {
    format!("{}s", SignedDuration::from_nanos(nanoseconds).as_secs_f64())
}
