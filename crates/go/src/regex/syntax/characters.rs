//! Reads the parts of a regex that stand for one character: escapes and classes.

use super::{LONGEST_TRANSLATION, Result, TOO_LARGE, Translator};
use crate::regex::classes::{self, Ranges};

const INVALID_ESCAPE: &str = "invalid escape sequence";
const INVALID_RANGE: &str = "invalid character class range";
const UNCLOSED_CLASS: &str = "missing closing ]";

impl Translator<'_> {
    /// The code point that what follows a backslash stands for.
    pub(super) fn escape(&mut self) -> Result<u32> {
        let is_octal = |text: &str| text.starts_with(|it: char| it.is_digit(8));
        let first = self.next();
        match first.ok_or("trailing backslash at end of expression")? {
            // One digit alone would be a backreference.
            first @ '0'..='7' if first == '0' || is_octal(self.rest) => {
                let more = std::iter::from_fn(|| is_octal(self.rest).then(|| self.next())?);
                let digits = [first].into_iter().chain(more.take(2));
                let digits = digits.filter_map(|it| it.to_digit(8));
                Ok(digits.fold(0, |code, digit| code * 8 + digit))
            }
            'x' => {
                let digits = match self.skip("{") {
                    true => self.until("}"),
                    false => self.rest.split_at_checked(2).map(|(digits, after)| {
                        self.rest = after;
                        digits
                    }),
                };
                let digits = digits.filter(|it| !it.starts_with('+'));
                let code = digits.and_then(|it| u32::from_str_radix(it, 16).ok());
                code.filter(|it| *it <= char::MAX.into())
                    .ok_or(INVALID_ESCAPE)
            }
            'a' => Ok(0x07),
            't' => Ok(0x09),
            'n' => Ok(0x0a),
            'v' => Ok(0x0b),
            'f' => Ok(0x0c),
            'r' => Ok(0x0d),
            other if other.is_ascii() && !other.is_ascii_alphanumeric() => Ok(other.into()),
            _ => Err(INVALID_ESCAPE),
        }
    }

    /// What follows a backslash, if that is `d`, `W`, `pL`, `P{Greek}` or the like.
    pub(super) fn named_class(&mut self) -> Result<Option<Ranges>> {
        let letter = self.rest.chars().next().unwrap_or_default();
        let is_negated = letter.is_ascii_uppercase();
        if let Some(class) = classes::perl(letter.to_ascii_lowercase()) {
            self.next();
            return Ok(Some(self.finish(class, is_negated)));
        }
        if !self.skip("p") && !self.skip("P") {
            return Ok(None);
        }
        let (has_caret, name) = match self.skip("{") {
            true => (self.skip("^"), self.until("}").map(str::to_owned)),
            false => (false, self.next().map(String::from)),
        };
        let class = name.and_then(|it| classes::unicode(&it));
        let class = class.ok_or("invalid character class range: unknown Unicode class")?;
        Ok(Some(self.finish(class, is_negated != has_caret)))
    }

    /// What follows an opening bracket. Go has no nested classes, and no operators on them.
    pub(super) fn bracketed_class(&mut self) -> Result<Ranges> {
        let is_negated = self.skip("^");
        let (mut ranges, mut is_first) = (Vec::new(), true);
        while std::mem::take(&mut is_first) || !self.skip("]") {
            ranges.extend(self.class_member()?);
            if ranges.len() > LONGEST_TRANSLATION {
                return Err(TOO_LARGE);
            }
        }
        Ok(match is_negated {
            true => classes::negated(ranges),
            false => ranges,
        })
    }

    fn class_member(&mut self) -> Result<Ranges> {
        let first = match self.next().ok_or(UNCLOSED_CLASS)? {
            '[' if self.rest.starts_with(':') && self.rest[1..].contains(":]") => {
                self.next();
                let is_negated = self.skip("^");
                let class = self.until(":]").and_then(classes::posix);
                return Ok(self.finish(class.ok_or(INVALID_RANGE)?, is_negated));
            }
            '\\' if let Some(class) = self.named_class()? => return Ok(class),
            '\\' => self.escape()?,
            other => other.into(),
        };
        let last = match self.rest.as_bytes() {
            [b'-', next, ..] if *next != b']' => match self.next().and_then(|_| self.next()) {
                Some('\\') => self.escape()?,
                other => other.ok_or(UNCLOSED_CLASS)?.into(),
            },
            _ => first,
        };
        if first > last {
            return Err(INVALID_RANGE);
        }
        Ok(self.finish(classes::between(first, last), false))
    }

    /// Case is folded first, so `(?i)\W` does not match the Kelvin sign.
    pub(super) fn finish(&self, mut class: Ranges, is_negated: bool) -> Ranges {
        if self.group.flags.folds_case {
            classes::fold_case(&mut class);
        }
        match is_negated {
            true => classes::negated(class),
            false => class,
        }
    }
}
