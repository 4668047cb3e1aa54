//! Parses a mutator's `location`, such as `spec.containers[name: *].env[name: "A.B"].value`.

use std::iter::Peekable;
use std::str::Chars;

use crate::mutator::location::{Key, Node};

const MOST_NODES: usize = 64;

struct Reader<'t>(Peekable<Chars<'t>>);

pub fn parse(text: &str) -> Result<Vec<Node>, String> {
    let (mut reader, mut nodes) = (Reader(text.chars().peekable()), Vec::new());
    while nodes.len() < MOST_NODES {
        nodes.push(Node::Field(reader.word()?.0));
        if reader.eat('[') {
            let (field, _) = reader.word()?;
            reader.expect(':')?;
            let key = if reader.eat('*') {
                None
            } else {
                Some(reader.key()?)
            };
            reader.expect(']')?;
            nodes.push(Node::Items(field, key));
        }
        if !reader.eat('.') {
            return reader.0.next().map_or(Ok(nodes), |it| {
                Err(format!(
                    "unexpected {it:?}: put a name that has one in quotes"
                ))
            });
        }
    }
    Err(format!("it has more than {MOST_NODES} parts"))
}

impl Reader<'_> {
    fn skip_space(&mut self) {
        while self.0.next_if(char::is_ascii_whitespace).is_some() {}
    }

    fn eat(&mut self, wanted: char) -> bool {
        self.skip_space();
        self.0.next_if_eq(&wanted).is_some()
    }

    fn expect(&mut self, wanted: char) -> Result<(), String> {
        let problem =
            || format!("expected {wanted:?}, as in containers[name: app] or containers[name: *]");
        self.eat(wanted).then_some(()).ok_or_else(problem)
    }

    /// A name, and whether it is in quotes.
    fn word(&mut self) -> Result<(String, bool), String> {
        self.skip_space();
        let Some(quote) = self.0.next_if(|it| ['"', '\''].contains(it)) else {
            let is_plain = |it: &char| it.is_ascii_alphanumeric() || ['_', '-'].contains(it);
            let word = String::from_iter(std::iter::from_fn(|| self.0.next_if(is_plain)));
            return match word.is_empty() {
                true => Err("expected a field's name".to_owned()),
                false => Ok((word, false)),
            };
        };
        let mut word = String::new();
        loop {
            match self.0.next().ok_or("a quote is not closed")? {
                '\\' => word.extend(self.0.next()),
                character if character == quote => return Ok((word, true)),
                character => word.push(character),
            }
        }
    }

    fn key(&mut self) -> Result<Key, String> {
        let (word, is_quoted) = self.word()?;
        let int = word
            .parse()
            .ok()
            .filter(|_| !is_quoted && !word.starts_with('-'));
        Ok(int.map_or(Key::String(word), Key::Int))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_fields_globs_and_keys() {
        let field = |name: &str| Node::Field(name.to_owned());
        let items = |name: &str, key| Node::Items(name.to_owned(), key);
        assert_eq!(
            parse(r#"c[name:*].ports[ port : 80 ].env['a.b': "8\"0"]."x/y""#).unwrap(),
            [
                field("c"),
                items("name", None),
                field("ports"),
                items("port", Some(Key::Int(80))),
                field("env"),
                items("a.b", Some(Key::String("8\"0".to_owned()))),
                field("x/y"),
            ]
        );
    }

    #[test]
    fn rejects_what_gatekeeper_rejects() {
        for text in [
            "",
            "a.",
            ".a",
            "a[0]",
            "a[n: *][m: *]",
            "a.b/c",
            "a.'b",
            "a[n: x",
        ] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
