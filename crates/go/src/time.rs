//! Go's durations, which count nanoseconds, and its timestamps.

mod duration;
mod format;
mod layout;

use admission_value::{Error, Result, timestamp_text};
use jiff::civil::{DateTime, date};
use jiff::fmt::temporal::Pieces;
use jiff::tz::Offset;
use jiff::{SignedDuration, Timestamp};

pub use self::duration::{format_duration, parse_duration, require_duration};
pub use self::format::format;

/// The layout of Kubernetes' timestamps.
pub const RFC3339: &str = "2006-01-02T15:04:05Z07:00";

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

/// A moment, and the offset that it is written with.
#[derive(Clone, Copy, Debug)]
pub struct Time {
    /// The date and the time in UTC.
    pub utc: DateTime,
    /// What its clock is ahead of UTC.
    pub offset: Offset,
}

impl Time {
    /// `time.Parse`, on a machine whose zone is UTC.
    pub fn parse(layout: &str, text: &str) -> Result<Self> {
        layout::parse(layout, text).map_err(Error::failed)
    }

    /// This many seconds after the start of 1970, in UTC.
    pub fn from_unix(seconds: i64) -> Result<Self> {
        let epoch = Self {
            utc: date(1970, 1, 1).at(0, 0, 0, 0),
            offset: Offset::UTC,
        };
        epoch.plus(SignedDuration::from_secs(seconds))
    }

    /// The present, in UTC.
    pub fn now() -> Self {
        Self {
            utc: Offset::UTC.to_datetime(Timestamp::now()),
            offset: Offset::UTC,
        }
    }

    /// It fails outside the years that have four digits.
    pub fn plus(self, duration: SignedDuration) -> Result<Self> {
        let utc = self
            .utc
            .checked_add(duration)
            .ok()
            .filter(|it| it.year() >= 0);
        let utc = utc.ok_or_else(|| Error::failed("time: year out of range"))?;
        Ok(Self { utc, ..self })
    }

    /// The duration since `earlier`, or the nearest that fits.
    pub fn since(self, earlier: Self) -> i64 {
        let nanoseconds = self.utc.duration_since(earlier.utc).as_nanos();
        nanoseconds.clamp(i64::MIN.into(), i64::MAX.into()) as i64
    }

    /// Rounds down to a multiple of `duration` since the start of the year 1.
    pub fn truncate(self, duration: i64) -> Result<Self> {
        let elapsed = self.utc.duration_since(date(1, 1, 1).at(0, 0, 0, 0));
        let excess = elapsed.as_nanos().rem_euclid(duration.max(1).into());
        self.plus(SignedDuration::from_nanos(-excess as i64))
    }

    /// The cron schedule of its minute, on its own clock, as Kyverno writes it.
    pub fn cron(self) -> Result<String> {
        let it = self.plus(self.offset.duration_since(Offset::UTC))?.utc;
        let (minute, hour, day, month) = (it.minute(), it.hour(), it.day(), it.month());
        let weekday = it.weekday().to_sunday_zero_offset();
        Ok(format!("{minute} {hour} {day} {month} {weekday}"))
    }

    /// In the layout [`RFC3339`], which has no fraction of a second.
    pub fn rfc3339(self) -> Result<String> {
        timestamp_text(self.truncate(SECOND)?.utc, self.offset)
            .ok_or_else(|| Error::failed("time: year out of range"))
    }
}
