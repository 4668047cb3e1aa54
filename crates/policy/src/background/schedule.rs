//! When a cleanup policy runs.

use croner::Cron;
use croner::parser::{CronParser, Seconds, Year};
use jiff::Timestamp;
use jiff::tz::Offset;
use serde::{Deserialize, Serialize};

/// A cron expression of five fields, in UTC.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(try_from = "String", into = "String")]
pub struct Schedule {
    text: String,
    cron: Box<Cron>,
}

impl Schedule {
    /// Whether one of its times is after `last_run`, and not after `now`.
    pub fn is_due(&self, last_run: Timestamp, now: Timestamp) -> bool {
        let [last_run, now] = [last_run, now].map(|it| Offset::UTC.to_datetime(it));
        let next = self.cron.find_next_occurrence(&last_run, false);
        next.is_ok_and(|next| next <= now)
    }

    /// As it was written.
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

impl TryFrom<String> for Schedule {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parser = CronParser::builder()
            .seconds(Seconds::Disallowed)
            .year(Year::Disallowed)
            .sloppy_ranges(true)
            .build();
        match parser.parse(&text) {
            Ok(cron) => Ok(Self {
                text,
                cron: cron.into(),
            }),
            Err(error) => Err(format!(
                "{text:?} is not a cron schedule such as \"*/5 * * * *\": {error}"
            )),
        }
    }
}

impl From<Schedule> for String {
    fn from(schedule: Schedule) -> Self {
        schedule.text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_due(schedule: &str, last_run: &str, now: &str) -> bool {
        let time = |text| format!("2027-01-{text}Z").parse().expect("it is a time");
        let schedule = Schedule::try_from(schedule.to_owned()).expect("it is a schedule");
        schedule.is_due(time(last_run), time(now))
    }

    #[test]
    fn is_due_only_once_its_time_has_come_round() {
        assert!(!is_due("0 1 * * *", "02T10:00:00", "03T00:59:59"));
        assert!(is_due("0 1 * * *", "02T10:00:00", "03T01:00:00"));
        assert!(!is_due("0 1 * * *", "03T01:00:00.5", "03T01:05:00"));
        assert!(is_due("@hourly", "02T10:30:00", "09T10:30:00"));
        assert!(is_due("5/10 * * * MON", "04T10:06:00", "04T10:15:00"));
        assert!(!is_due("0 0 31 2 *", "02T10:00:00", "30T10:00:00"));
    }

    #[test]
    fn rejects_what_is_not_five_fields() {
        for text in ["", "* * * *", "* * * * * *", "61 * * * *", "daily"] {
            assert!(Schedule::try_from(text.to_owned()).is_err(), "{text}");
        }
    }
}
