//! Builds [`Node`]s from the YAML parser's events, within fixed limits.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use serde_json::Value;
use serde_saphyr::granit_parser::{
    ErrorKind, Event, Options, Parser, ScalarStyle, ScanError, StrInput, Tag,
};

use super::node::{Content, Node};
use super::{Dialect, ParseError, repair, scalar};

const MAX_DEPTH: usize = 100;
/// How many values the aliases of one file may stand for. A larger file gets one per byte.
const MAX_ALIASED_VALUES: usize = 500_000;
/// A string counts as one more value for each this many bytes.
const BYTES_PER_VALUE: usize = 64;
/// Each repair parses its document again.
const MAX_REPAIRS: usize = 100;

type Documents = Vec<Result<Node, ParseError>>;

/// Loads the parts of one file, which share an allowance for aliases.
pub struct Loader {
    dialect: Dialect,
    allowance: usize,
    aliased: usize,
}

impl Loader {
    pub fn new(dialect: Dialect, bytes: usize) -> Self {
        Self {
            dialect,
            allowance: MAX_ALIASED_VALUES.max(bytes),
            aliased: 0,
        }
    }

    pub fn load(&mut self, mut text: Cow<'_, str>, lines_before: usize) -> Documents {
        let aliased = self.aliased;
        for _ in 0..MAX_REPAIRS {
            let (documents, error) = self.attempt(&text, lines_before);
            match error.and_then(|error| repair::syntax(&text, &error)) {
                Some(repaired) => text = repaired.into(),
                None => return documents,
            }
            self.aliased = aliased;
        }
        self.attempt(&text, lines_before).0
    }

    /// Also returns the parser's error, if that is what ended the documents.
    fn attempt(&mut self, text: &str, lines_before: usize) -> (Documents, Option<ScanError>) {
        let mut options = Options::default();
        options.set_emit_comments(false);
        let mut builder = Builder {
            loader: self,
            parser: Parser::new_from_str_with_options(text, options),
            anchors: HashMap::new(),
            lines_before,
            syntax_error: None,
        };
        let mut documents = Vec::new();
        loop {
            match builder.document() {
                Ok(Some(Node {
                    content: Content::Scalar(Value::Null),
                    ..
                })) => {}
                Ok(Some(document)) => documents.push(Ok(document)),
                Ok(None) => return (documents, None),
                Err(error) => {
                    documents.push(Err(error));
                    return (documents, builder.syntax_error);
                }
            }
        }
    }
}

/// A node, and how large and deep it is with every alias expanded.
#[derive(Clone)]
struct Built {
    node: Node,
    extent: Extent,
}

#[derive(Clone, Copy, Default)]
struct Extent {
    values: usize,
    depth: usize,
}

impl Extent {
    fn include(&mut self, child: Built) -> Node {
        self.values += child.extent.values;
        self.depth = self.depth.max(child.extent.depth + 1);
        child.node
    }
}

struct Builder<'a> {
    loader: &'a mut Loader,
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Built>,
    lines_before: usize,
    syntax_error: Option<ScanError>,
}

impl<'a> Builder<'a> {
    fn document(&mut self) -> Result<Option<Node>, ParseError> {
        loop {
            match self.event()? {
                (Event::StreamEnd, _) => return Ok(None),
                (Event::DocumentStart(..), _) => return Ok(self.node(0)?.map(|built| built.node)),
                _ => {}
            }
        }
    }

    fn event(&mut self) -> Result<(Event<'a>, usize), ParseError> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => Ok((event, self.lines_before + span.start.line())),
            Some(Err(error)) => {
                let line = self.lines_before + error.marker().line();
                // The parser looks ahead, and may reach its own, higher limit before ours.
                let is_too_deep = matches!(error.kind(), ErrorKind::RecursionLimitExceeded);
                self.syntax_error = Some(error.clone());
                Err(if is_too_deep {
                    too_deep(line)
                } else {
                    at(line, error.info())
                })
            }
            None => Ok((Event::StreamEnd, self.lines_before)),
        }
    }

    /// The next node, or `None` at the end of the collection that it would belong to.
    fn node(&mut self, depth: usize) -> Result<Option<Built>, ParseError> {
        let (event, line) = self.event()?;
        check_depth(depth, line)?;
        let mut extent = Extent {
            values: 1,
            depth: 0,
        };
        let (content, anchor) = match event {
            Event::Alias(anchor) => return self.alias(anchor, depth, line).map(Some),
            Event::Scalar(text, style, anchor, tag) => {
                extent.values += text.len() / BYTES_PER_VALUE;
                (
                    Content::Scalar(value_of(&text, style, tag.as_deref(), self.loader.dialect)),
                    anchor,
                )
            }
            Event::SequenceStart(_, anchor, _) => (self.sequence(depth, &mut extent)?, anchor),
            Event::MappingStart(_, anchor, _) => (self.mapping(depth, &mut extent)?, anchor),
            _ => return Ok(None),
        };
        let built = Built {
            node: Node { line, content },
            extent,
        };
        if anchor != 0 {
            self.anchors.insert(anchor, built.clone());
        }
        Ok(Some(built))
    }

    fn alias(&mut self, anchor: usize, depth: usize, line: usize) -> Result<Built, ParseError> {
        let Some(built) = self.anchors.get(&anchor) else {
            return Err(at(line, "an alias stands inside the value that it names"));
        };
        check_depth(depth + built.extent.depth, line)?;
        let Loader {
            allowance, aliased, ..
        } = self.loader;
        *aliased += built.extent.values;
        if aliased > allowance {
            return Err(at(
                line,
                format!("aliases expand to more than {allowance} values"),
            ));
        }
        Ok(built.clone())
    }

    fn sequence(&mut self, depth: usize, extent: &mut Extent) -> Result<Content, ParseError> {
        let mut items = Vec::new();
        while let Some(item) = self.node(depth + 1)? {
            items.push(extent.include(item));
        }
        Ok(Content::Sequence(items.into()))
    }

    fn mapping(&mut self, depth: usize, extent: &mut Extent) -> Result<Content, ParseError> {
        let mut entries = Vec::new();
        let mut written = HashSet::new();
        while let Some(key) = self.node(depth + 1)? {
            let Some(value) = self.node(depth + 1)? else {
                break;
            };
            let (Node { line, content: key }, value) = (extent.include(key), extent.include(value));
            let value = Node { line, ..value };
            match key {
                Content::Scalar(Value::String(key)) if key == "<<" => merge(&mut entries, &value)?,
                Content::Scalar(key)
                    if self.loader.dialect == Dialect::Settings && !written.insert(key.clone()) =>
                {
                    return Err(at(line, format!("the key {key} is given twice")));
                }
                Content::Scalar(Value::String(key)) => entries.push((key, value)),
                Content::Scalar(key) => entries.push((key.to_string(), value)),
                _ => {
                    return Err(at(
                        line,
                        "a key must be text. Is this a template that has not been rendered?",
                    ));
                }
            }
        }
        Ok(Content::Mapping(entries.into()))
    }
}

/// As in kubectl, merged entries override the keys written above them, and not those below.
fn merge(entries: &mut Vec<(String, Node)>, merged: &Node) -> Result<(), ParseError> {
    let sources = merged.items().unwrap_or(std::slice::from_ref(merged));
    for source in sources.iter().rev() {
        let Content::Mapping(more) = &source.content else {
            return Err(at(
                merged.line,
                "`<<` takes a mapping, or a list of mappings",
            ));
        };
        entries.extend(more.iter().cloned());
    }
    Ok(())
}

fn value_of(text: &str, style: ScalarStyle, tag: Option<&Tag>, dialect: Dialect) -> Value {
    let is_text = match tag.map(Tag::core_suffix) {
        Some(suffix) => suffix.is_none_or(|suffix| suffix == "str"),
        None => style != ScalarStyle::Plain,
    };
    if is_text {
        text.into()
    } else {
        scalar::resolve(text, dialect)
    }
}

fn check_depth(depth: usize, line: usize) -> Result<(), ParseError> {
    if depth > MAX_DEPTH {
        Err(too_deep(line))
    } else {
        Ok(())
    }
}

fn too_deep(line: usize) -> ParseError {
    at(line, format!("nested more than {MAX_DEPTH} levels deep"))
}

fn at(line: usize, message: impl Into<String>) -> ParseError {
    ParseError {
        line,
        message: message.into(),
    }
}
