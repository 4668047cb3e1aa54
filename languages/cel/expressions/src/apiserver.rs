//! What an expression uses, and how to spell it for an API server.

use std::ops::Range;

use crate::expression::{Access, Id, LoopKind, Node};
use crate::{Environment, Expression};

/// The first minor release of Kubernetes whose *new* policies may call these. That is one later
/// than the release that brought them. A name that ends in a dot is a whole library.
const RELEASES: [(Option<u32>, &str); 6] = [
    (Some(31), "cidr ip ip. isCIDR isIP"),
    (Some(32), "format. .fieldSelector .labelSelector"),
    (Some(33), ".first .last .unwrapOpt optional.unwrap"),
    (Some(34), "isSemver semver"),
    (Some(35), ".distinct .flatten .slice .sort lists."),
    (
        None,
        "base64. image isImage json. listObjToMap math. md5 parseImageReference \
         parseServiceAccount random .reverse sha1 sha256 .sign time. x509. yaml.",
    ),
];
const TWO_VARIABLE_LOOPS: u32 = 33;
const SORT_BY: u32 = 35;

impl Expression {
    /// The inputs that it reads itself, and not through a variable.
    pub fn inputs(&self) -> impl Iterator<Item = usize> {
        self.nodes.iter().filter_map(|(_, node)| match node {
            Node::Input(input) => Some(*input),
            _ => None,
        })
    }

    /// Each call of the host, with those of its arguments that are literal strings.
    pub fn externals(&self) -> impl Iterator<Item = (usize, Vec<Option<&str>>)> {
        self.nodes.iter().filter_map(move |(_, node)| match node {
            Node::External(function, arguments) => Some((
                *function,
                arguments.iter().map(|id| self.literal(*id)).collect(),
            )),
            _ => None,
        })
    }

    /// Something that it uses and that Kubernetes 1.`minor` lacks, apart from its host's functions.
    /// Only an expression that `is_a_mutation` has the means to make one.
    pub fn unknown_to(&self, minor: u32, is_a_mutation: bool) -> Option<&str> {
        let is_lacking = |name: &str| {
            let lists =
                |known: &str| known == name || known.ends_with('.') && name.starts_with(known);
            let release = RELEASES
                .iter()
                .find(|(_, names)| names.split(' ').any(lists));
            release.is_some_and(|(first, _)| first.is_none_or(|first| minor < first))
        };
        self.nodes.iter().find_map(|(_, node)| match node {
            Node::Call(function, _) if is_lacking(function.name()) => {
                Some(function.name().trim_start_matches('.'))
            }
            Node::Call(function, _)
                if function.name().starts_with("jsonpatch.") && !is_a_mutation =>
            {
                Some(function.name())
            }
            Node::Struct(name, _) if !is_a_mutation => Some(name),
            Node::Bind(..) => Some("cel.bind"),
            Node::Loop(it) if it.kind == LoopKind::SortBy && minor < SORT_BY => Some("sortBy"),
            Node::Loop(it) if it.has_two_locals && minor < TWO_VARIABLE_LOOPS => {
                Some("a loop with two variables")
            }
            _ => None,
        })
    }

    /// Each literal regex that compiles here and not in Go, with the reason.
    pub fn regexes_that_go_refuses(&self) -> impl Iterator<Item = (&str, &'static str)> {
        self.nodes.iter().filter_map(|(_, node)| match node {
            Node::Pattern(it) => Some((it.text(), admission_go::regex::syntax_error(it.text())?)),
            _ => None,
        })
    }

    /// Whether it reads a variable.
    pub fn reads_variables(&self) -> bool {
        self.variables_read().next().is_some()
    }

    /// The places of the variables that it reads itself, and not through another.
    pub fn variables_read(&self) -> impl Iterator<Item = usize> {
        self.nodes.iter().filter_map(|(_, node)| match node {
            Node::Variable(place) => Some(*place),
            _ => None,
        })
    }

    /// Whether a type checker may take its result for `dyn`, where it wants a bool or a string.
    pub fn may_be_untyped(&self) -> bool {
        match self.node(self.nodes.len() - 1) {
            Node::Field(_, _, Access::Plain)
            | Node::Index(..)
            | Node::Variable(_)
            | Node::OrValue(..)
            | Node::If(..) => true,
            Node::Call(function, _) => ["dyn", ".value", "_+_"].contains(&function.name()),
            _ => false,
        }
    }

    /// The same expression, with `prefix` before the name of each variable that it reads.
    pub fn with_variable_prefix(&self, prefix: &str) -> Self {
        let mut names = Vec::from_iter(self.nodes.iter().filter_map(|(offset, node)| {
            matches!(node, Node::Variable(_)).then(|| self.field_name_after(*offset as usize))?
        }));
        names.sort_unstable();
        let mut renamed = self.clone();
        for start in names.into_iter().rev() {
            renamed.text.insert_str(start, prefix);
            let later = renamed.nodes.iter_mut().map(|(offset, _)| offset);
            for offset in later.filter(|offset| **offset as usize >= start) {
                *offset += prefix.len() as u32;
            }
        }
        renamed
    }

    /// Its text, with the name of each input that `spelling` knows replaced. And with no `orValue`
    /// of a plain value, which Kyverno's policies rely on and newer API servers refuse. What was
    /// named `Object` is named `root`.
    pub fn respelled(
        &self,
        variables: &[(String, Self)],
        spelling: impl Fn(usize) -> Option<String>,
        root: &str,
    ) -> String {
        let mut edits = Vec::from_iter(self.nodes.iter().filter_map(|(offset, node)| match node {
            Node::Input(input) => Some((self.name_at(*offset as usize), spelling(*input)?)),
            Node::Struct(..) => Some((self.root_before(*offset as usize)?, root.to_owned())),
            Node::OrValue(of, _) if self.is_plain(*of, variables) => {
                Some((self.call_at(*offset as usize)?, String::new()))
            }
            _ => None,
        }));
        edits.sort_by_key(|(range, _)| range.start);
        let (mut text, mut done) = (String::new(), 0);
        for (range, replacement) in edits {
            if range.start >= done {
                text.extend([&self.text[done..range.start], &replacement]);
                done = range.end;
            }
        }
        text + &self.text[done..]
    }

    pub(crate) fn node(&self, id: Id) -> &Node {
        &self.nodes[id].1
    }

    /// Whether it is sure to be no optional.
    pub(crate) fn is_plain(&self, id: Id, variables: &[(String, Self)]) -> bool {
        match self.node(id) {
            Node::Input(_) | Node::External(..) => true,
            Node::Field(of, _, Access::Plain) | Node::Index(of, _, Access::Plain) => {
                self.is_plain(*of, variables)
            }
            Node::Variable(place) => {
                let (_, variable) = &variables[*place];
                variable.is_plain(variable.nodes.len() - 1, variables)
            }
            // Only a list that was made of optionals could give a loop one.
            Node::Local(_) => !self.nodes.iter().any(|(_, node)| match node {
                Node::Loop(it) => it.kind == LoopKind::ToList && it.filter.is_none(),
                other => matches!(other, Node::List(_)),
            }),
            _ => false,
        }
    }

    fn name_at(&self, start: usize) -> Range<usize> {
        let after = self.text[start..]
            .trim_start_matches('.')
            .trim_start_matches(char::is_alphanumeric);
        start..self.text.len() - after.len()
    }

    /// Where the name starts in the first `.name` or `.?name` from `offset` on.
    fn field_name_after(&self, offset: usize) -> Option<usize> {
        let (_, after) = self.text[offset..].split_once('.')?;
        let name = after.trim_start_matches(|it: char| it == '?' || it.is_whitespace());
        Some(self.text.len() - name.len())
    }

    /// The `Object` that begins the name before the brace at `open`.
    fn root_before(&self, open: usize) -> Option<Range<usize>> {
        let is_of_a_name =
            |it: char| it.is_alphanumeric() || it.is_whitespace() || "._".contains(it);
        let name = self.text[..open].trim_end_matches(is_of_a_name).len();
        // A comment's last words may come before the name, on their own line.
        let line = self.text[..open]
            .trim_end()
            .rfind('\n')
            .unwrap_or_default()
            .max(name);
        let start = line + self.text[line..open].find("Object")?;
        Some(start..start + "Object".len())
    }

    /// From the dot before the parenthesis at `open` to its partner, which the parser finds.
    fn call_at(&self, open: usize) -> Option<Range<usize>> {
        let anything = Environment {
            inputs: &|_| None,
            variables: None,
            is_checked: false,
        };
        let mut closings = self.text[open..]
            .match_indices(')')
            .map(|(length, _)| open + length + 1);
        Some(
            self.text[..open].rfind('.')?
                ..closings.find(|&end| Self::compile(&self.text[open..end], &anything).is_ok())?,
        )
    }
}
