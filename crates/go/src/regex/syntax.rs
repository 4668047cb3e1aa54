//! Translates Go's syntax to a part of Rust's in which nothing is left to interpret: no flag is in
//! force, no group has a name, and each class lists its ranges. The errors are in Go's words.

mod characters;

use super::classes::{self, Ranges};

const MOST_REPEATS: usize = 1000;
/// A `\pL` becomes 5 KB, and a pattern may come from the object under review.
const LONGEST_TRANSLATION: usize = 1 << 20;

pub const INVALID_COUNT: &str = "invalid repeat count";
pub const TOO_LARGE: &str = "expression too large";
const UNSUPPORTED: &str = "invalid or unsupported Perl syntax";

type Result<T> = std::result::Result<T, &'static str>;

pub struct Translation {
    pub text: String,
    pub size: Size,
    /// The name of each group that captures in Go, which is empty if it has none.
    pub groups: Vec<String>,
}

/// Of a part of a regex, with each repetition written out.
#[derive(Clone, Copy, Default)]
pub struct Size {
    pub states: usize,
    ranges: usize,
    /// The most copies that nested counts make of anything in it.
    copies: usize,
}

#[derive(Clone, Copy, Default)]
struct Flags {
    folds_case: bool,
    is_multiline: bool,
    dot_matches_newline: bool,
    is_ungreedy: bool,
}

/// A group that is still open, or the whole regex.
#[derive(Default)]
struct Group {
    flags: Flags,
    earlier: Size,
    /// What a repetition would apply to.
    last: Option<Size>,
}

#[derive(Default)]
struct Translator<'t> {
    rest: &'t str,
    text: String,
    group: Group,
    enclosing: Vec<Group>,
    captures: bool,
    groups: Vec<String>,
}

/// No group of the translation captures, which makes searches faster.
pub fn translate(go: &str) -> Result<Translation> {
    translate_groups(go, false)
}

pub fn translate_groups(go: &str, captures: bool) -> Result<Translation> {
    let mut translator = Translator {
        rest: go,
        captures,
        ..Translator::default()
    };
    let mut follows_repetition = false;
    while !translator.rest.is_empty() {
        let counts = translator.counts()?;
        match counts {
            Some(_) if follows_repetition => return Err("invalid nested repetition operator"),
            Some((least, most)) => translator.repeat(least, most)?,
            None => translator.term()?,
        }
        follows_repetition = counts.is_some();
        if translator.text.len() > LONGEST_TRANSLATION {
            return Err(TOO_LARGE);
        }
    }
    if !translator.enclosing.is_empty() {
        return Err("missing closing )");
    }
    Ok(Translation {
        size: translator.group.size(),
        text: translator.text,
        groups: translator.groups,
    })
}

impl Size {
    fn of_state(ranges: usize) -> Self {
        Self {
            states: 1,
            ranges,
            copies: 1,
        }
    }

    pub fn bytes(self) -> usize {
        (self.states.saturating_mul(64)).saturating_add(self.ranges.saturating_mul(8))
    }
}

impl Group {
    fn size(&self) -> Size {
        let (earlier, last) = (self.earlier, self.last.unwrap_or_default());
        Size {
            states: earlier.states + last.states,
            ranges: earlier.ranges + last.ranges,
            copies: earlier.copies.max(last.copies),
        }
    }

    fn add(&mut self, next: Option<Size>) {
        (self.earlier, self.last) = (self.size(), next);
    }
}

impl<'t> Translator<'t> {
    fn next(&mut self) -> Option<char> {
        let character = self.rest.chars().next()?;
        self.rest = &self.rest[character.len_utf8()..];
        Some(character)
    }

    fn skip(&mut self, prefix: &str) -> bool {
        let after = self.rest.strip_prefix(prefix);
        after.inspect(|after| self.rest = after).is_some()
    }

    /// The text before `end`, which is skipped too.
    fn until(&mut self, end: &str) -> Option<&'t str> {
        let before;
        (before, self.rest) = self.rest.split_once(end)?;
        Some(before)
    }

    /// The least and the most of a repetition, if one is next. Any other brace is a literal.
    fn counts(&mut self) -> Result<Option<(usize, Option<usize>)>> {
        let counts = match self.rest.as_bytes().first() {
            Some(b'*') => (0, None),
            Some(b'+') => (1, None),
            Some(b'?') => (0, Some(1)),
            Some(b'{') => return self.braced_counts(),
            _ => return Ok(None),
        };
        self.next();
        Ok(Some(counts))
    }

    fn braced_counts(&mut self) -> Result<Option<(usize, Option<usize>)>> {
        let number = |digits: &str| {
            let is_number = !digits.is_empty() && !digits.contains(',');
            (is_number && (digits == "0" || !digits.starts_with('0')))
                .then(|| digits.parse().unwrap_or(usize::MAX))
        };
        let braced = || {
            let inside = self.rest.strip_prefix('{')?;
            let end = inside.find(|it| !matches!(it, '0'..='9' | ','))?;
            let (counts, after) = (&inside[..end], inside[end..].strip_prefix('}')?);
            Some(match counts.split_once(',').unwrap_or((counts, counts)) {
                (least, "") => (number(least)?, None, after),
                (least, most) => (number(least)?, Some(number(most)?), after),
            })
        };
        let Some((least, most, after)) = braced() else {
            return Ok(None);
        };
        if !(least..=MOST_REPEATS).contains(&most.unwrap_or(least)) {
            return Err(INVALID_COUNT);
        }
        self.rest = after;
        Ok(Some((least, most)))
    }

    fn repeat(&mut self, least: usize, most: Option<usize>) -> Result<()> {
        let is_lazy = self.skip("?") != self.group.flags.is_ungreedy;
        let last = self.group.last.as_mut();
        let last = last.ok_or("missing argument to repetition operator")?;
        let copies = most.unwrap_or(least).max(1);
        *last = Size {
            states: last.states * copies + 1,
            ranges: last.ranges * copies,
            copies: last.copies.max(1) * copies,
        };
        if last.copies > MOST_REPEATS {
            return Err("invalid repeat count: nested counts multiply to more than 1000");
        }
        match (least, most) {
            (0, None) => self.text.push('*'),
            (1, None) => self.text.push('+'),
            (0, Some(1)) => self.text.push('?'),
            (_, None) => self.text += &format!("{{{least},}}"),
            (_, Some(most)) => self.text += &format!("{{{least},{most}}}"),
        }
        self.text.extend(is_lazy.then_some('?'));
        Ok(())
    }

    fn term(&mut self) -> Result<()> {
        let flags = self.group.flags;
        match self.next().unwrap_or_default() {
            '(' => self.open_group()?,
            ')' => {
                let outer = self.enclosing.pop().ok_or("unexpected )")?;
                let size = std::mem::replace(&mut self.group, outer).size();
                self.group.add(Some(size));
                self.text.push(')');
            }
            '|' => {
                self.write_state("|");
                self.group.add(None);
            }
            '^' if flags.is_multiline => self.write_state("(?m:^)"),
            '$' if flags.is_multiline => self.write_state("(?m:$)"),
            '.' if flags.dot_matches_newline => self.write_state("(?s:.)"),
            '^' => self.write_state("^"),
            '$' => self.write_state("$"),
            '.' => self.write_state("."),
            '[' => {
                let class = self.bracketed_class()?;
                self.write_class(class);
            }
            '\\' if self.skip("A") => self.write_state("^"),
            '\\' if self.skip("z") => self.write_state("$"),
            '\\' if self.skip("b") => self.write_state(r"(?-u:\b)"),
            '\\' if self.skip("B") => self.write_state(r"(?-u:\B)"),
            '\\' if self.skip("Q") => {
                let quoted = self.until(r"\E");
                let quoted = quoted.unwrap_or_else(|| std::mem::take(&mut self.rest));
                quoted.chars().for_each(|it| self.write_literal(it.into()));
            }
            '\\' if let Some(class) = self.named_class()? => self.write_class(class),
            '\\' => {
                let code = self.escape()?;
                self.write_literal(code);
            }
            other => self.write_literal(other.into()),
        }
        Ok(())
    }

    /// What follows an opening parenthesis: a group, or flags for the rest of the present one.
    fn open_group(&mut self) -> Result<()> {
        let (mut flags, mut name) = (self.group.flags, Some(""));
        if self.skip("?P<") || self.skip("?<") {
            let is_word = |it: char| it.is_ascii_alphanumeric() || it == '_';
            name = self.until(">");
            name.filter(|it| !it.is_empty() && it.chars().all(is_word))
                .ok_or("invalid named capture")?;
        } else if self.skip("?") {
            name = None;
            let mut is_on = true;
            loop {
                match self.next().ok_or(UNSUPPORTED)? {
                    'i' => flags.folds_case = is_on,
                    'm' => flags.is_multiline = is_on,
                    's' => flags.dot_matches_newline = is_on,
                    'U' => flags.is_ungreedy = is_on,
                    '-' if is_on && !self.rest.starts_with([':', ')']) => is_on = false,
                    ':' => break,
                    ')' => {
                        self.group.flags = flags;
                        return Ok(());
                    }
                    _ => return Err(UNSUPPORTED),
                }
            }
        }
        let inner = Group {
            flags,
            ..Group::default()
        };
        let outer = std::mem::replace(&mut self.group, inner);
        self.enclosing.push(outer);
        self.groups.extend(name.map(str::to_owned));
        self.text += if self.captures && name.is_some() {
            "("
        } else {
            "(?:"
        };
        Ok(())
    }

    fn write_state(&mut self, text: &str) {
        self.text += text;
        self.group.add(Some(Size::of_state(0)));
    }

    fn write_literal(&mut self, code: u32) {
        match char::from_u32(code) {
            Some(character) if !self.group.flags.folds_case || !has_cases(character) => {
                self.write_character(character);
                self.write_state("");
            }
            _ => self.write_class(self.finish(classes::between(code, code), false)),
        }
    }

    fn write_class(&mut self, class: Ranges) {
        self.group.add(Some(Size::of_state(class.len())));
        self.text += if class.is_empty() {
            "[^\0-\u{10ffff}"
        } else {
            "["
        };
        for (first, last) in class {
            self.write_character(first);
            if last != first {
                self.text.push('-');
                self.write_character(last);
            }
        }
        self.text.push(']');
    }

    fn write_character(&mut self, character: char) {
        if regex_syntax::is_meta_character(character) {
            self.text.push('\\');
        }
        self.text.push(character);
    }
}

/// It is true of all that is not ASCII, for which the tables have the answer.
fn has_cases(character: char) -> bool {
    character.is_ascii_alphabetic() || !character.is_ascii()
}
