//! Builds [`Node`]s from the events of libyaml, which kubectl's parser is a port of too.

use std::collections::{HashMap, HashSet};
use std::io::{BufRead, BufReader, Read};
use std::panic::{self, AssertUnwindSafe, catch_unwind};
use std::sync::Once;

use libyaml_safer::{EventData, Parser, ScalarStyle};
use serde_json::Value;

use crate::limits::{self, Budget};
use crate::node::{Content, Node};
use crate::{Dialect, ParseError, scalar};

type Parsed<T> = Result<T, ParseError>;

/// kubectl takes `\'` in double quotes, and libyaml does not. With this escape put between the two,
/// both do. Any other scalar gets it as text, and [`Builder::scalar`] takes either form out again.
const MARK: (&str, char) = ("U0010FFFD", '\u{10FFFD}');

/// The documents of `text` that are not empty, up to the first error.
pub fn load(
    text: &str,
    lines_before: usize,
    dialect: Dialect,
    budget: &mut Budget,
) -> Vec<Parsed<Node>> {
    // kubectl cuts `---` lines out before it parses, so a comment may touch one.
    let (first, body) = text.split_once('\n').unwrap_or((text, ""));
    let after_dashes = first
        .strip_prefix("---")
        .map(|rest| rest.trim_start().chars().next());
    let is_cut = matches!(after_dashes, Some(None | Some('#')));
    let text = if is_cut { body } else { text };
    let marked = text
        .contains(r"\'")
        .then(|| text.replace(r"\'", &format!(r"\{}'", MARK.0)));
    let text = marked.as_deref().unwrap_or(text);
    // The parser panics on some input that stops in the middle of a line. After a block scalar,
    // kubectl adds the same line break.
    let ending = if text.ends_with('\n') { "" } else { "\n" };
    hush_the_parsers_panics();
    let mut parser = Parser::new();
    parser.set_input(BufReader::new(text.as_bytes().chain(ending.as_bytes())));
    let first_line = lines_before + usize::from(is_cut) + 1;
    let mut builder = Builder {
        parser,
        dialect,
        budget,
        anchors: HashMap::new(),
        first_line,
        line: first_line,
        values: 0,
        is_marked: marked.is_some(),
    };
    let mut documents = Vec::new();
    while !matches!(documents.last(), Some(Err(_)))
        && let Some(document) = builder.document().transpose()
    {
        documents.push(document);
    }
    documents
}

/// Each becomes a [`ParseError`], so its own text and backtrace would only alarm.
fn hush_the_parsers_panics() {
    static HUSHED: Once = Once::new();
    HUSHED.call_once(|| {
        let report = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            let file = panic.location().map_or("", |it| it.file());
            if !file.contains("libyaml-safer") {
                report(panic);
            }
        }));
    });
}

struct Builder<'a, R> {
    parser: Parser<R>,
    dialect: Dialect,
    budget: &'a mut Budget,
    anchors: HashMap<String, Node>,
    first_line: usize,
    /// That of the last event.
    line: usize,
    values: usize,
    is_marked: bool,
}

impl<R: BufRead> Builder<'_, R> {
    fn document(&mut self) -> Parsed<Option<Node>> {
        loop {
            match self.event()? {
                EventData::StreamEnd => return Ok(None),
                EventData::DocumentStart { .. } => {
                    let node = self
                        .node(0)?
                        .filter(|it| !matches!(it.content, Content::Scalar(Value::Null)));
                    if node.is_some() {
                        return Ok(node);
                    }
                }
                _ => {}
            }
        }
    }

    fn event(&mut self) -> Parsed<EventData> {
        // It also panics on a malformed tag.
        let parsed = catch_unwind(AssertUnwindSafe(|| self.parser.parse()));
        let event =
            parsed.map_err(|_| ParseError::at(self.line, "what follows is not valid YAML"))?;
        let event = event.map_err(|error| {
            // What is left open shows only at the end, so the place where it began says more.
            let is_unclosed = error.problem().contains("end of stream")
                || error.problem().contains("expected ':'");
            let mark = error
                .context_mark()
                .filter(|_| is_unclosed)
                .or(error.problem_mark());
            let line = mark.map_or(self.line, |mark| self.first_line + mark.line as usize);
            let words = [error.problem()].into_iter().chain(error.context());
            ParseError::at(line, Vec::from_iter(words).join(" "))
        })?;
        self.line = self.first_line + event.start_mark.line as usize;
        Ok(event.data)
    }

    /// The next node, or `None` at the end of the collection that it would belong to.
    fn node(&mut self, depth: usize) -> Parsed<Option<Node>> {
        let (event, line) = (self.event()?, self.line);
        limits::check_depth(depth, line)?;
        let is_block = matches!(
            event,
            EventData::Scalar {
                style: ScalarStyle::Literal,
                ..
            }
        );
        let (content, anchor) = match event {
            EventData::Alias { anchor } => return self.alias(&anchor, depth).map(Some),
            EventData::Scalar {
                anchor,
                tag,
                value,
                style,
                ..
            } => (self.scalar(value, style, tag.as_deref()), anchor),
            EventData::SequenceStart { anchor, .. } => (self.sequence(depth)?, anchor),
            EventData::MappingStart { anchor, .. } => (self.mapping(depth)?, anchor),
            _ => return Ok(None),
        };
        let mut node = Node::new(line, content);
        node.is_block = is_block;
        self.budget.count_written();
        if let Some(anchor) = anchor {
            self.count(1)?;
            self.anchors.insert(anchor, node.clone());
        }
        Ok(Some(node))
    }

    fn alias(&mut self, anchor: &str, depth: usize) -> Parsed<Node> {
        let Some(node) = self.anchors.get(anchor).cloned() else {
            // It is not quoted, since it may be a password that starts with `*`.
            let problem = "this alias names no value that ends before it: if it is text, quote it";
            return Err(ParseError::at(self.line, problem));
        };
        limits::check_depth(depth + node.depth as usize, self.line)?;
        self.budget.count_alias(&node, self.line)?;
        self.count(node.size())?;
        Ok(node)
    }

    fn count(&mut self, values: usize) -> Parsed<()> {
        self.values += values;
        limits::check_values(self.values, self.line)
    }

    fn sequence(&mut self, depth: usize) -> Parsed<Content> {
        let mut items = Vec::new();
        while let Some(item) = self.node(depth + 1)? {
            self.count(1)?;
            items.push(item);
        }
        Ok(Content::Sequence(items.into()))
    }

    fn mapping(&mut self, depth: usize) -> Parsed<Content> {
        let (mut entries, mut keys) = (Vec::new(), HashSet::new());
        while let Some(key) = self.node(depth + 1)? {
            let Some(mut value) = self.node(depth + 1)? else {
                break;
            };
            self.count(1)?;
            value.line = key.line;
            let key = match key.content {
                Content::Scalar(Value::String(key)) => key,
                Content::Scalar(key) => key.to_string(),
                _ => {
                    let problem =
                        "a key must be text. Is this a template that has not been rendered?";
                    return Err(ParseError::at(key.line, problem));
                }
            };
            if key == "<<" {
                merge(&mut entries, &value)?;
            } else {
                self.dialect.check_key(&key, value.line, &mut keys)?;
                entries.push((key, value));
            }
        }
        Ok(Content::Mapping(entries.into()))
    }

    fn scalar(&self, mut text: String, style: ScalarStyle, tag: Option<&str>) -> Content {
        if self.is_marked {
            text = text.replace(MARK.0, "").replace(MARK.1, "");
        }
        let is_text = match tag {
            Some(tag) => tag
                .strip_prefix("tag:yaml.org,2002:")
                .is_none_or(|suffix| suffix == "str"),
            None => style != ScalarStyle::Plain,
        };
        Content::Scalar(match is_text {
            true => text.into(),
            false => scalar::resolve(&text, self.dialect),
        })
    }
}

/// As in kubectl, merged entries override the keys written above them, and not those below.
fn merge(entries: &mut Vec<(String, Node)>, merged: &Node) -> Parsed<()> {
    let sources = merged.items().unwrap_or(std::slice::from_ref(merged));
    for source in sources.iter().rev() {
        let Content::Mapping(more) = &source.content else {
            let problem = "`<<` takes a mapping, or a list of mappings";
            return Err(ParseError::at(merged.line, problem));
        };
        entries.extend(more.iter().cloned());
    }
    Ok(())
}
