//! The globs of `matchImageReferences`, as regexes.

/// Kyverno's globs have `*`, `?`, `[a-z]`, `[!a-z]` and `{one,other}`. A `*` matches slashes too.
pub fn regex_of(glob: &str) -> String {
    let (mut regex, mut braces, mut in_class) = (String::new(), 0_usize, false);
    let mut characters = glob.chars().peekable();
    while let Some(character) = characters.next() {
        match character {
            ']' | '-' if in_class => {
                in_class = character == '-';
                regex.push(character);
            }
            '[' if !in_class => {
                in_class = true;
                regex += if characters.next_if_eq(&'!').is_some() {
                    "[^"
                } else {
                    "["
                };
            }
            '*' if !in_class => regex += ".*",
            '?' if !in_class => regex += ".",
            '{' if !in_class => {
                braces += 1;
                regex += "(?:";
            }
            ',' if !in_class && braces > 0 => regex += "|",
            '}' if !in_class && braces > 0 => {
                braces -= 1;
                regex += ")";
            }
            _ => {
                let literal = characters
                    .next_if(|_| character == '\\')
                    .unwrap_or(character);
                regex += if literal.is_ascii_punctuation() {
                    "\\"
                } else {
                    ""
                };
                regex.push(literal);
            }
        }
    }
    format!("(?s)^{regex}$")
}

#[cfg(test)]
mod tests {
    use admission_go::regex::Regex;

    use super::*;

    #[test]
    fn globs_match_whole_names() {
        for (glob, image, expected) in [
            ("ghcr.io/*", "ghcr.io/team/app:v1", true),
            ("ghcr.io/*", "ghcrxio/team", false),
            ("ghcr.io/app", "ghcr.io/app2", false),
            ("{ghcr,quay}.io/a?p*", "quay.io/app:v1", true),
            ("{ghcr,quay}.io/*", "evil.io/ghcr.io/app", false),
            ("a.io/app:v[0-9]", "a.io/app:v7", true),
            ("a.io/app:v[!0-9]", "a.io/app:v7", false),
            (r"a.io/\*", "a.io/app", false),
        ] {
            assert_eq!(
                Regex::new(&regex_of(glob)).unwrap().is_match(image),
                expected,
                "{glob}"
            );
        }
        assert!(Regex::new(&regex_of("{a,b")).is_err());
    }
}
