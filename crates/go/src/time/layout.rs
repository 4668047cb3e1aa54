//! Reads a time by a layout, which shows how `Mon Jan 2 15:04:05 MST 2006` would be written.

use jiff::SignedDuration;
use jiff::civil::Date;
use jiff::tz::Offset;

use super::Time;
use super::duration::split_digits;

const MONTHS: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];
const WEEKDAYS: [&str; 7] = [
    "Sunday",
    "Monday",
    "Tuesday",
    "Wednesday",
    "Thursday",
    "Friday",
    "Saturday",
];

/// What a layout may have, apart from fractions. Of two that start alike, the longer comes first.
const ELEMENTS: [&str; 33] = [
    "January",
    "Jan",
    "Monday",
    "Mon",
    "MST",
    "01",
    "02",
    "03",
    "04",
    "05",
    "06",
    "002",
    "15",
    "1",
    "2006",
    "2",
    "_2",
    "__2",
    "3",
    "4",
    "5",
    "PM",
    "pm",
    "-070000",
    "-07:00:00",
    "-0700",
    "-07:00",
    "-07",
    "Z070000",
    "Z07:00:00",
    "Z0700",
    "Z07:00",
    "Z07",
];

/// Why the text for an element cannot be read.
enum Problem {
    Mismatch,
    OutOfRange(&'static str),
}

type Parsed<T> = Result<T, Problem>;

/// The text that is left, and what has been read from it.
#[derive(Default)]
struct Reader<'t> {
    rest: &'t str,
    year: i16,
    month: Option<i16>,
    day: Option<i16>,
    day_of_year: Option<i16>,
    hour: i16,
    minute: i16,
    second: i16,
    nanosecond: i32,
    is_afternoon: Option<bool>,
    offset_seconds: Option<i32>,
    /// From a zone such as `GMT+3`, which changes how the time is written and not which it is.
    named_offset_seconds: i32,
}

pub fn parse(layout: &str, text: &str) -> Result<Time, String> {
    let invalid = |why: &str| format!("parsing time {}: {why}", quote(text));
    let mismatch = |found: &str, wanted: &str| {
        let [text, layout, found, wanted] = [text, layout, found, wanted].map(quote);
        format!("parsing time {text} as {layout}: cannot parse {found} as {wanted}")
    };
    let mut reader = Reader {
        rest: text,
        ..Reader::default()
    };
    let mut unread = layout;
    loop {
        let (literal, element);
        (literal, element, unread) = next_element(unread);
        (reader.literal(literal)).ok_or_else(|| mismatch(reader.rest, literal))?;
        if element.is_empty() {
            break;
        }
        let before = reader.rest;
        reader
            .element(element, unread)
            .map_err(|problem| match problem {
                Problem::Mismatch => mismatch(before, element),
                Problem::OutOfRange(what) => invalid(&format!("{what} out of range")),
            })?;
    }
    if !reader.rest.is_empty() {
        return Err(invalid(&format!("extra text: {}", quote(reader.rest))));
    }
    reader.time().map_err(invalid)
}

/// The text before the first element, that element, and what follows it.
pub fn next_element(layout: &str) -> (&str, &str, &str) {
    let found = layout.char_indices().find_map(|(place, _)| {
        let (literal, rest) = layout.split_at(place);
        let (element, rest) = rest.split_at(element_length(rest)?);
        Some((literal, element, rest))
    });
    found.unwrap_or((layout, "", ""))
}

/// The length of the element that `layout` starts with, if it starts with one.
fn element_length(layout: &str) -> Option<usize> {
    if let Some(after_point) = layout.strip_prefix(['.', ',']) {
        let (digits, _) = split_digits(after_point);
        let is_all = |digit| !digits.is_empty() && digits.bytes().all(|it| it == digit);
        return (is_all(b'0') || is_all(b'9')).then_some(1 + digits.len());
    }
    let element = ELEMENTS.into_iter().find(|it| layout.starts_with(it))?;
    let rest = &layout[element.len()..];
    let is_literal = match element {
        "Jan" | "Mon" => rest.starts_with(|it: char| it.is_ascii_lowercase()),
        "_2" => rest.starts_with("006"),
        _ => false,
    };
    (!is_literal).then_some(element.len())
}

impl Reader<'_> {
    fn skip(&mut self, prefix: &str) -> bool {
        let rest = self.rest.strip_prefix(prefix);
        rest.inspect(|rest| self.rest = rest).is_some()
    }

    /// A space stands for any number of them.
    fn literal(&mut self, mut literal: &str) -> Option<()> {
        while let Some(wanted) = literal.chars().next() {
            if wanted == ' ' && (self.rest.is_empty() || self.rest.starts_with(' ')) {
                literal = literal.trim_start_matches(' ');
                self.rest = self.rest.trim_start_matches(' ');
            } else {
                self.rest = self.rest.strip_prefix(wanted)?;
                literal = &literal[wanted.len_utf8()..];
            }
        }
        Some(())
    }

    fn element(&mut self, element: &str, later_layout: &str) -> Parsed<()> {
        let within = |least, most, what, number| match (least..=most).contains(&number) {
            true => Ok(number),
            false => Err(Problem::OutOfRange(what)),
        };
        let width = element.len();
        match element {
            "2006" => self.year = self.number(4, 4)?,
            "06" => {
                self.year = self
                    .number(2, 2)
                    .map(|it| it + if it < 69 { 2000 } else { 1900 })?
            }
            "January" | "Jan" => self.month = Some(self.name(&MONTHS, width == 3)? + 1),
            "Monday" | "Mon" => _ = self.name(&WEEKDAYS, width == 3)?,
            "1" | "01" => self.month = Some(within(1, 12, "month", self.number(width, 2)?)?),
            "2" | "02" => self.day = Some(self.number(width, 2)?),
            "_2" => self.day = Some(self.padded_number(2)?),
            "002" => self.day_of_year = Some(self.number(3, 3)?),
            "__2" => self.day_of_year = Some(self.padded_number(3)?),
            "15" => self.hour = within(0, 23, "hour", self.number(1, 2)?)?,
            "3" | "03" => self.hour = within(0, 12, "hour", self.number(width, 2)?)?,
            "4" | "04" => self.minute = within(0, 59, "minute", self.number(width, 2)?)?,
            "5" | "05" => {
                self.second = within(0, 59, "second", self.number(width, 2)?)?;
                if !next_element(later_layout).1.starts_with(['.', ',']) {
                    self.fraction(usize::MAX);
                }
            }
            "PM" | "pm" => {
                let is_afternoon = self.skip(element);
                if !is_afternoon && !self.skip(if element == "PM" { "AM" } else { "am" }) {
                    return Err(Problem::Mismatch);
                }
                self.is_afternoon = Some(is_afternoon);
            }
            "MST" => self.zone_name().ok_or(Problem::Mismatch)?,
            _ if element.starts_with('Z') && self.skip("Z") => self.offset_seconds = Some(0),
            _ if element.starts_with(['Z', '-']) => {
                self.offset_seconds = Some(self.offset(element)?)
            }
            _ if element.ends_with('9') => _ = self.fraction(usize::MAX),
            _ if self.fraction(width - 1) == width - 1 => {}
            _ => return Err(Problem::Mismatch),
        }
        Ok(())
    }

    fn number(&mut self, fewest_digits: usize, most_digits: usize) -> Parsed<i16> {
        let length = self
            .rest
            .bytes()
            .take(most_digits)
            .take_while(u8::is_ascii_digit)
            .count();
        let digits;
        (digits, self.rest) = self.rest.split_at(length);
        let number = digits.parse().ok().filter(|_| length >= fewest_digits);
        number.ok_or(Problem::Mismatch)
    }

    fn padded_number(&mut self, width: usize) -> Parsed<i16> {
        (1..width).for_each(|_| _ = self.skip(" "));
        self.number(1, width)
    }

    /// The place in `names` of the one that is next, in any case.
    fn name(&mut self, names: &[&str], is_short: bool) -> Parsed<i16> {
        let found = names.iter().zip(0..).find_map(|(name, place)| {
            let name = if is_short { &name[..3] } else { name };
            let (next, rest) = self.rest.split_at_checked(name.len())?;
            next.eq_ignore_ascii_case(name).then_some((place, rest))
        });
        let place;
        (place, self.rest) = found.ok_or(Problem::Mismatch)?;
        Ok(place)
    }

    /// Reads a fraction of a second if one is next, and gives the number of its digits.
    fn fraction(&mut self, most_digits: usize) -> usize {
        let after_point = self.rest.strip_prefix(['.', ',']).unwrap_or_default();
        let length = split_digits(after_point).0.len().min(most_digits);
        if length > 0 {
            let digits;
            (digits, self.rest) = after_point.split_at(length);
            self.nanosecond = format!("{digits:0<9.9}").parse().unwrap_or_default();
        }
        length
    }

    /// The seconds of an offset that is written like `element`.
    fn offset(&mut self, element: &str) -> Parsed<i32> {
        let is_negative = self.skip("-");
        if !is_negative && !self.skip("+") {
            return Err(Problem::Mismatch);
        }
        let parts = [
            (3600, 24, "time zone offset hour"),
            (60, 60, "time zone offset minute"),
            (1, 60, "time zone offset second"),
        ];
        let count = element.bytes().filter(u8::is_ascii_digit).count() / 2;
        let mut seconds = 0;
        for (unit, most, what) in parts.into_iter().take(count) {
            if unit < 3600 && element.contains(':') && !self.skip(":") {
                return Err(Problem::Mismatch);
            }
            match self.number(2, 2)? {
                number if number > most => return Err(Problem::OutOfRange(what)),
                number => seconds += unit * i32::from(number),
            }
        }
        Ok(if is_negative { -seconds } else { seconds })
    }

    /// Go knows the offset of no name but those of the machine's own zone.
    fn zone_name(&mut self) -> Option<()> {
        if self.skip("UTC") {
            self.offset_seconds = Some(0);
        } else if self.skip("GMT") {
            self.named_offset_seconds = self.signed_hours().unwrap_or_default() * 3600;
        } else if !self.skip("ChST") && !self.skip("MeST") && self.signed_hours().is_none() {
            let length = self.rest.bytes().take_while(u8::is_ascii_uppercase).count();
            let (name, rest) = self.rest.split_at(length);
            let is_name =
                length == 3 || name == "WITA" || matches!(length, 4 | 5) && name.ends_with('T');
            self.rest = is_name.then_some(rest)?;
        }
        Some(())
    }

    fn signed_hours(&mut self) -> Option<i32> {
        let (digits, _) = split_digits(self.rest.strip_prefix(['+', '-'])?);
        let (hours, rest) = self.rest.split_at(1 + digits.len());
        let hours = hours.parse().ok().filter(|it| (-23..=23).contains(it))?;
        self.rest = rest;
        Some(hours)
    }

    fn date(&self) -> Result<Date, &'static str> {
        let Some(day_of_year) = self.day_of_year else {
            let (month, day) = (self.month.unwrap_or(1), self.day.unwrap_or(1));
            return Date::new(self.year, month as i8, day as i8).map_err(|_| "day out of range");
        };
        let date = Date::ZERO
            .with()
            .year(self.year)
            .day_of_year(day_of_year)
            .build();
        match date.map_err(|_| "day-of-year out of range")? {
            date if self.month.is_some_and(|it| it != i16::from(date.month())) => {
                Err("day-of-year does not match month")
            }
            date if self.day.is_some_and(|it| it != i16::from(date.day())) => {
                Err("day-of-year does not match day")
            }
            date => Ok(date),
        }
    }

    fn time(&self) -> Result<Time, &'static str> {
        let hour = match (self.is_afternoon, self.hour) {
            (Some(true), ..12) => self.hour + 12,
            (Some(false), 12) => 0,
            _ => self.hour,
        };
        let local = self.date()?.at(
            hour as i8,
            self.minute as i8,
            self.second as i8,
            self.nanosecond,
        );
        let ahead = SignedDuration::from_secs(self.offset_seconds.unwrap_or_default().into());
        let offset = Offset::from_seconds(self.offset_seconds.unwrap_or(self.named_offset_seconds));
        Ok(Time {
            utc: local.checked_sub(ahead).map_err(|_| "year out of range")?,
            offset: offset.map_err(|_| "time zone offset out of range")?,
        })
    }
}

/// Go's `time` has quoting of its own, which spells out each byte that is not printable ASCII.
pub fn quote(text: &str) -> String {
    let bytes = text.bytes().map(|byte| match byte {
        b'"' | b'\\' => format!("\\{}", char::from(byte)),
        b' '..=0x7f => char::from(byte).to_string(),
        _ => format!("\\x{byte:02x}"),
    });
    format!("\"{}\"", String::from_iter(bytes))
}
