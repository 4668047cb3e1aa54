//! `fmt.Sprintf`, for numbers and strings.
//!
//! It never fails on a bad format. Go writes the mistake into the text, as in `%!v(MISSING)`.

use std::borrow::Cow;

use admission_value::{Budget, Result};

use crate::float::with_go_exponent;
use crate::fmt::{quote, quote_character};

/// Go ignores a larger width or precision.
const LARGEST_WIDTH: usize = 1_000_000;
/// A `float64` has no more digits than this that are not zeros.
const MOST_DIGITS: usize = 1100;

/// One operand, by its type in Go.
pub enum Argument<'a> {
    /// An `int`.
    Int(i64),
    /// A `*big.Int`, by its decimal digits. It is written in base 10, whatever the verb.
    BigInt(String),
    /// A `float64`.
    Float(f64),
    /// A `string`.
    String(Cow<'a, str>),
}

/// What stands between a `%` and its verb.
#[derive(Default)]
struct Flags {
    plus: bool,
    minus: bool,
    sharp: bool,
    space: bool,
    zero: bool,
    width: Option<usize>,
    precision: Option<usize>,
}

struct Printer<'p> {
    rest: &'p str,
    arguments: &'p [Argument<'p>],
    next: usize,
    /// Whether any directive has chosen its operand, as `%[2]d` does.
    is_reordered: bool,
    has_bad_index: bool,
    text: String,
}

/// The text that Go makes of `format` and `arguments`.
pub fn sprintf(format: &str, arguments: &[Argument<'_>], budget: &mut Budget) -> Result<String> {
    let mut printer = Printer {
        rest: format,
        arguments,
        next: 0,
        is_reordered: false,
        has_bad_index: false,
        text: String::new(),
    };
    while let Some((literal, rest)) = printer.rest.split_once('%') {
        let length = printer.text.len();
        printer.text += literal;
        printer.rest = rest;
        printer.directive();
        budget.spend(4 + (printer.text.len() - length) / 16)?;
        budget.has_room_for(2 * printer.text.len())?;
    }
    let mut text = printer.text + printer.rest;
    if !printer.is_reordered && printer.next < arguments.len() {
        for (place, argument) in arguments[printer.next..].iter().enumerate() {
            text += if place == 0 { "%!(EXTRA " } else { ", " };
            text += &argument.with_type(&Flags::default());
            budget.has_room_for(2 * text.len())?;
        }
        text.push(')');
    }
    Ok(text)
}

impl Printer<'_> {
    fn eat(&mut self, wanted: char) -> bool {
        let rest = self.rest.strip_prefix(wanted);
        rest.inspect(|rest| self.rest = rest).is_some()
    }

    fn directive(&mut self) {
        let flag_count = self
            .rest
            .bytes()
            .take_while(|it| b"+-# 0".contains(it))
            .count();
        let written;
        (written, self.rest) = self.rest.split_at(flag_count);
        let mut flags = Flags {
            plus: written.contains('+'),
            minus: written.contains('-'),
            sharp: written.contains('#'),
            space: written.contains(' '),
            zero: written.contains('0'),
            ..Flags::default()
        };
        self.has_bad_index = false;
        self.index();
        if let Some(width) = self.number("%!(BADWIDTH)") {
            flags.minus |= width < 0;
            flags.width = Some(width.unsigned_abs() as usize);
        }
        flags.zero &= !flags.minus;
        if self.rest != "." && self.eat('.') {
            self.index();
            let is_an_operand = self.rest.starts_with('*');
            let precision = self.number("%!(BADPREC)").and_then(|it| it.try_into().ok());
            flags.precision = precision.or((!is_an_operand).then_some(0));
        }
        self.index();
        let Some(verb) = self.rest.chars().next() else {
            return self.text.push_str("%!(NOVERB)");
        };
        self.eat(verb);
        self.text += &match self.arguments.get(self.next) {
            _ if verb == '%' => "%".to_owned(),
            _ if self.has_bad_index => format!("%!{verb}(BADINDEX)"),
            None => format!("%!{verb}(MISSING)"),
            Some(argument) => {
                self.next += 1;
                // With `%v`, a plus asks for the names of a struct's fields.
                flags.plus &= verb != 'v';
                let text = argument.format(verb, &flags);
                flags.sharp = false;
                text.unwrap_or_else(|| format!("%!{verb}({})", argument.with_type(&flags)))
            }
        };
    }

    /// Reads `[2]`, which chooses the next operand.
    fn index(&mut self) {
        if !self.eat('[') {
            return;
        }
        let (digits, rest) = self.rest.split_once(']').unwrap_or(("", self.rest));
        (self.rest, self.is_reordered) = (rest, true);
        match digits.parse::<usize>() {
            Ok(number) if (1..=self.arguments.len()).contains(&number) => self.next = number - 1,
            _ => self.has_bad_index = true,
        }
    }

    /// Reads a width or a precision. A `*` takes it from the next operand.
    fn number(&mut self, complaint: &str) -> Option<i64> {
        let is_small = |number: &i64| number.unsigned_abs() <= LARGEST_WIDTH as u64;
        if !self.eat('*') {
            let digits;
            (digits, self.rest) = self
                .rest
                .split_at(self.rest.bytes().take_while(u8::is_ascii_digit).count());
            return digits.parse().ok().filter(is_small);
        }
        let argument = self.arguments.get(self.next);
        self.next += usize::from(argument.is_some());
        match argument {
            Some(Argument::Int(number)) if is_small(number) => return Some(*number),
            _ => self.text += complaint,
        }
        None
    }
}

impl Argument<'_> {
    fn type_name(&self) -> &'static str {
        match self {
            Self::Int(_) => "int",
            Self::BigInt(_) => "*big.Int",
            Self::Float(_) => "float64",
            Self::String(_) => "string",
        }
    }

    fn with_type(&self, flags: &Flags) -> String {
        format!(
            "{}={}",
            self.type_name(),
            self.format('v', flags).unwrap_or_default()
        )
    }

    /// It is `None` if the verb is not for this type.
    fn format(&self, verb: char, flags: &Flags) -> Option<String> {
        match self {
            _ if verb == 'T' => flags.string(self.type_name(), 's'),
            Self::Int(int) => flags.int(*int, verb),
            Self::BigInt(digits) if "vdsbxXoO".contains(verb) => Some(flags.signed(
                digits.starts_with('-'),
                "",
                digits.trim_start_matches('-'),
                true,
            )),
            Self::BigInt(_) => None,
            Self::Float(float) => flags.float(*float, verb),
            Self::String(text) => flags.string(text, verb),
        }
    }
}

impl Flags {
    fn padded(&self, text: &str, with_zeros: bool) -> String {
        let missing = self
            .width
            .map_or(0, |it| it.saturating_sub(text.chars().count()));
        match (self.minus, with_zeros) {
            (true, _) => text.to_owned() + &" ".repeat(missing),
            (false, true) => "0".repeat(missing) + text,
            (false, false) => " ".repeat(missing) + text,
        }
    }

    /// Zeros that fill the width go between the sign and the digits.
    fn signed(&self, is_negative: bool, prefix: &str, digits: &str, may_fill: bool) -> String {
        let signs = [(is_negative, "-"), (self.plus, "+"), (self.space, " ")];
        let sign = signs.iter().find(|it| it.0).map_or("", |it| it.1);
        let width = self.width.filter(|_| self.zero && may_fill).unwrap_or(0);
        let zeros = "0".repeat(width.saturating_sub(sign.len() + digits.len()));
        self.padded(&[sign, prefix, &zeros, digits].concat(), false)
    }

    fn int(&self, int: i64, verb: char) -> Option<String> {
        let size = int.unsigned_abs();
        let character = u32::try_from(int)
            .ok()
            .and_then(char::from_u32)
            .unwrap_or('\u{fffd}');
        let (digits, prefix) = match verb {
            'v' | 'd' => (size.to_string(), ""),
            'b' => (format!("{size:b}"), "0b"),
            'o' => (format!("{size:o}"), if size == 0 { "" } else { "0" }),
            'O' => (format!("{size:o}"), "0o"),
            'x' => (format!("{size:x}"), "0x"),
            'X' => (format!("{size:X}"), "0X"),
            'c' => return Some(self.padded(&character.to_string(), self.zero)),
            'q' => return Some(self.padded(&quote_character(character), self.zero)),
            'U' => return Some(self.padded(&format!("U+{int:04X}"), false)),
            _ => return None,
        };
        if (self.precision, size) == (Some(0), 0) {
            return Some(self.padded("", false));
        }
        let zeros = "0".repeat(self.precision.unwrap_or(0).saturating_sub(digits.len()));
        let prefix = if self.sharp || verb == 'O' {
            prefix
        } else {
            ""
        };
        Some(self.signed(
            int < 0,
            prefix,
            &(zeros + &digits),
            self.precision.is_none(),
        ))
    }

    fn float(&self, float: f64, verb: char) -> Option<String> {
        let (size, precision) = (float.abs(), self.precision.map(|it| it.min(MOST_DIGITS)));
        let digits = match verb {
            'f' | 'F' => format!("{size:.*}", precision.unwrap_or(6)),
            'e' | 'E' => with_go_exponent(&format!("{size:.*e}", precision.unwrap_or(6))),
            'v' | 'g' | 'G' => match precision {
                None => crate::float::general(size),
                Some(precision) => with_significant_digits(size, precision.max(1)),
            },
            _ => return None,
        };
        let digits = if verb.is_uppercase() {
            digits.to_uppercase()
        } else {
            digits
        };
        Some(self.signed(float.is_sign_negative(), "", &digits, true))
    }

    fn string(&self, text: &str, verb: char) -> Option<String> {
        let end = self.precision.and_then(|it| text.char_indices().nth(it));
        let cut = &text[..end.map_or(text.len(), |it| it.0)];
        let is_plain = |it: char| it == '\t' || !it.is_control() && it != '`';
        let text: Cow<'_, str> = match verb {
            'q' if self.sharp && cut.chars().all(is_plain) => format!("`{cut}`").into(),
            'q' => quote(cut).into(),
            'v' if self.sharp => quote(cut).into(),
            'v' | 's' => cut.into(),
            'x' | 'X' => {
                let bytes = text.bytes().take(self.precision.unwrap_or(usize::MAX));
                let pairs = Vec::from_iter(bytes.map(|it| format!("{it:02x}")));
                let prefix = if self.sharp && !pairs.is_empty() {
                    "0x"
                } else {
                    ""
                };
                let separator = if self.space {
                    format!(" {prefix}")
                } else {
                    String::new()
                };
                let hex = prefix.to_owned() + &pairs.join(&separator);
                if verb == 'X' { hex.to_uppercase() } else { hex }.into()
            }
            _ => return None,
        };
        Some(self.padded(&text, self.zero))
    }
}

/// `%.3g`
fn with_significant_digits(size: f64, precision: usize) -> String {
    let scientific = format!("{size:.*e}", precision - 1);
    let (mantissa, exponent) = scientific.split_once('e').unwrap_or((&scientific, "0"));
    let trimmed = |digits: &str| match digits.contains('.') {
        true => digits
            .trim_end_matches('0')
            .trim_end_matches('.')
            .to_owned(),
        false => digits.to_owned(),
    };
    match exponent.parse::<isize>().unwrap_or(0) {
        power if (-4..precision as isize).contains(&power) => trimmed(&format!(
            "{size:.*}",
            (precision as isize - 1 - power) as usize
        )),
        _ => with_go_exponent(&format!("{}e{exponent}", trimmed(mantissa))),
    }
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, Instant};

    use super::Argument::{Float, Int};
    use super::*;

    #[track_caller]
    fn check(format: &str, arguments: &[Argument<'_>], expected: &str) {
        let mut budget = Budget::new(Instant::now() + Duration::from_secs(60));
        budget.start_expression();
        assert_eq!(sprintf(format, arguments, &mut budget).unwrap(), expected);
    }

    fn text(text: &str) -> Argument<'_> {
        Argument::String(text.into())
    }

    #[test]
    fn writes_each_type_by_its_verb() {
        check(
            "%v %5d %-4x| %03d",
            &[Int(-1), Int(2), Int(255), Int(-7)],
            "-1     2 ff  | -07",
        );
        check(
            "%v %.2f %e",
            &[Float(1e6), Float(0.125), Float(1.5)],
            "1e+06 0.12 1.500000e+00",
        );
        check(
            "%s %q %.1s 100%%",
            &[text("a"), text("b\n"), text("éa")],
            r#"a "b\n" é 100%"#,
        );
        check("%[2]v %[1]v", &[Int(1), Int(2)], "2 1");
    }

    #[test]
    fn writes_mistakes_into_the_text() {
        check("%v and %v", &[Int(1)], "1 and %!v(MISSING)");
        check(
            "none",
            &[Int(1), text("a")],
            "none%!(EXTRA int=1, string=a)",
        );
        check("%d %s", &[text("a"), Int(1)], "%!d(string=a) %!s(int=1)");
        check("%[3]v 5%", &[Int(1)], "%!v(BADINDEX) 5%!(NOVERB)");
    }
}
