//! Sets of characters, as Go defines them.

use std::sync::LazyLock;

use regex_syntax::hir::{self, ClassUnicode as Class, ClassUnicodeRange as Range, HirKind};

/// The first and the last character of each range, in any order. They may overlap.
pub type Ranges = Vec<(char, char)>;

/// Go's tables are those of Unicode 15.0, and `regex-syntax` has newer ones.
static ASSIGNED: LazyLock<Class> =
    LazyLock::new(|| property("Age=15.0").expect("the feature unicode-age is on"));

/// Any other name of four letters is a script's code, such as `Grek`, which Go does not know.
const SCRIPTS_OF_FOUR_LETTERS: [&str; 9] = [
    "ahom", "cham", "kawi", "lisu", "miao", "modi", "newa", "thai", "toto",
];

/// From `first` to `last`. Surrogates are left out, since no text has any.
pub fn between(first: u32, last: u32) -> Ranges {
    let first = char::from_u32(first).unwrap_or('\u{e000}');
    let last = char::from_u32(last).unwrap_or('\u{d7ff}');
    if first <= last {
        vec![(first, last)]
    } else {
        Vec::new()
    }
}

/// `\d`, `\s` or `\w`, by its letter. They hold only ASCII.
pub fn perl(letter: char) -> Option<Ranges> {
    match letter {
        'd' => posix("digit"),
        's' => Some(ascii("\t\n\x0c\r  ")),
        'w' => posix("word"),
        _ => None,
    }
}

/// `[:alpha:]` and the like, by name.
pub fn posix(name: &str) -> Option<Ranges> {
    Some(ascii(match name {
        "alnum" => "09AZaz",
        "alpha" => "AZaz",
        "ascii" => "\0\x7f",
        "blank" => "\t\t  ",
        "cntrl" => "\0\x1f\x7f\x7f",
        "digit" => "09",
        "graph" => "!~",
        "lower" => "az",
        "print" => " ~",
        "punct" => "!/:@[`{~",
        "space" => "\t\r  ",
        "upper" => "AZ",
        "word" => "09AZ__az",
        "xdigit" => "09AFaf",
        _ => return None,
    }))
}

/// `\p{name}`: a general category or a script. Case, spaces, `_` and `-` do not count in the name.
pub fn unicode(name: &str) -> Option<Ranges> {
    let name = name.replace([' ', '_', '-'], "").to_ascii_lowercase();
    if name.starts_with("is") || !name.bytes().all(|it| it.is_ascii_lowercase()) {
        return None;
    }
    let mut class = match name.as_str() {
        "cs" | "surrogate" => Class::empty(),
        _ => property(&format!("gc={name}")).or_else(|| {
            let is_code = name.len() == 4 && !SCRIPTS_OF_FOUR_LETTERS.contains(&name.as_str());
            let mut script = property(&format!("sc={name}"))?;
            script.intersect(&ASSIGNED);
            (!is_code && !script.ranges().is_empty()).then_some(script)
        })?,
    };
    if ["any", "c", "other", "cn", "unassigned"].contains(&name.as_str()) {
        let mut unassigned = ASSIGNED.clone();
        unassigned.negate();
        class.union(&unassigned);
    } else {
        class.intersect(&ASSIGNED);
    }
    Some(to_ranges(&class))
}

/// Adds the other cases of each character.
pub fn fold_case(ranges: &mut Ranges) {
    if ranges.iter().all(|(_, last)| last.is_ascii()) {
        return fold_ascii(ranges);
    }
    let mut folded = to_class(ranges);
    folded.intersect(&ASSIGNED);
    folded.case_fold_simple();
    folded.intersect(&ASSIGNED);
    folded.union(&to_class(ranges));
    *ranges = to_ranges(&folded);
}

/// It reads no table, so that a cold start does not pay for them.
fn fold_ascii(ranges: &mut Ranges) {
    const KELVIN_SIGN: char = '\u{212a}';
    const LONG_S: char = '\u{17f}';
    for place in 0..ranges.len() {
        let (first, last) = (ranges[place].0 as u8, ranges[place].1 as u8);
        for a in [b'a', b'A'] {
            let (first, last) = (first.max(a), last.min(a + 25));
            if first > last {
                continue;
            }
            ranges.push(((first ^ 0x20).into(), (last ^ 0x20).into()));
            let has = |letter| first | 0x20 <= letter && letter <= last | 0x20;
            if has(b'k') {
                ranges.push((KELVIN_SIGN, KELVIN_SIGN));
            }
            if has(b's') {
                ranges.push((LONG_S, LONG_S));
            }
        }
    }
}

/// All other characters.
pub fn negated(ranges: Ranges) -> Ranges {
    let mut class = to_class(&ranges);
    class.negate();
    to_ranges(&class)
}

fn to_class(ranges: &[(char, char)]) -> Class {
    Class::new(ranges.iter().map(|(first, last)| Range::new(*first, *last)))
}

fn to_ranges(class: &Class) -> Ranges {
    class.iter().map(|it| (it.start(), it.end())).collect()
}

/// `bounds` has the first and the last character of each range.
fn ascii(bounds: &str) -> Ranges {
    let pairs = bounds.as_bytes().chunks(2);
    pairs.map(|pair| (pair[0].into(), pair[1].into())).collect()
}

fn property(query: &str) -> Option<Class> {
    let parsed = regex_syntax::parse(&format!(r"\p{{{query}}}")).ok()?;
    match parsed.into_kind() {
        HirKind::Class(hir::Class::Unicode(class)) => Some(class),
        // A category of one character, such as the line separator.
        HirKind::Literal(literal) => {
            let only = str::from_utf8(&literal.0).ok()?.chars().next()?;
            Some(Class::new([Range::new(only, only)]))
        }
        _ => None,
    }
}
