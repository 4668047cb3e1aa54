//! Parses a module: its package, imports and rules.

mod bodies;
mod terms;

use crate::lexer::{self, Gap, Kind, Token};
use crate::syntax::{Clause, Head, Import, Literal, Module, Problem, Rule, Statement, Term};

const KEYWORDS: [&str; 8] = [
    "as", "default", "else", "import", "not", "package", "some", "with",
];
/// In v0 these are keywords only once they are imported.
const FUTURE_KEYWORDS: [&str; 4] = ["contains", "every", "if", "in"];
/// Some text must be read in two ways. This bounds how often, when such text is nested.
const READS_PER_TOKEN: usize = 64;

type Parsed<T> = Result<T, Problem>;

pub fn parse(text: &str, is_v1: bool) -> Parsed<Module<'_>> {
    let tokens = lexer::tokens(text)?;
    let mut parser = Parser {
        reads_left: tokens.len() * READS_PER_TOKEN,
        tokens,
        place: 0,
        depth: 0,
        is_v1,
        imported_keywords: Vec::new(),
    };
    parser.module()
}

struct Parser<'s> {
    tokens: Vec<Token<'s>>,
    place: usize,
    depth: usize,
    reads_left: usize,
    is_v1: bool,
    imported_keywords: Vec<&'static str>,
}

impl<'s> Parser<'s> {
    fn module(&mut self) -> Parsed<Module<'s>> {
        if !self.eat_keyword("package") {
            return Err(self.expected("`package`"));
        }
        let package = self.dotted_name()?;
        let (mut imports, mut rules) = (Vec::new(), Vec::new());
        while self.peek().kind != Kind::End {
            if self.eat_keyword("import") {
                imports.extend(self.import()?);
            } else if !self.eat(";") {
                self.rule(&mut rules)?;
            }
        }
        Ok(Module {
            package,
            imports,
            rules,
            is_v1: self.is_v1,
        })
    }

    fn dotted_name(&mut self) -> Parsed<Vec<String>> {
        let line = self.peek().line;
        let name = self.operand()?.dotted_name();
        name.ok_or_else(|| Problem::new(line, "expected a path, such as `data.lib.name`"))
    }

    /// An import that only turns keywords on gives nothing.
    fn import(&mut self) -> Parsed<Option<Import>> {
        let line = self.peek().line;
        let path = self.dotted_name()?;
        let future_keyword = |name| FUTURE_KEYWORDS.into_iter().find(|it| *it == name);
        match Vec::from_iter(path.iter().map(String::as_str))[..] {
            ["rego", "v1"] => self.is_v1 = true,
            ["future", "keywords"] => self.imported_keywords.extend(FUTURE_KEYWORDS),
            ["future", "keywords", "every"] => self.imported_keywords.extend(["every", "in"]),
            ["future", "keywords", name] if let Some(keyword) = future_keyword(name) => {
                self.imported_keywords.push(keyword);
            }
            ["data" | "input", ..] => {
                let alias = match self.eat_keyword("as") {
                    true => self.name()?.to_owned(),
                    false => path[path.len() - 1].clone(),
                };
                return Ok((alias != path[0]).then_some(Import { alias, path }));
            }
            _ => {
                let message = format!(
                    "`import {}` is not supported: import from data.lib, data.inventory or input",
                    path.join(".")
                );
                return Err(Problem::new(line, message));
            }
        }
        Ok(None)
    }

    /// Adds one rule, or one for each of several bodies after one head.
    fn rule(&mut self, rules: &mut Vec<Rule<'s>>) -> Parsed<()> {
        let (head, value) = self.head()?;
        let mut line = head.line;
        let mut body = self.rule_body()?;
        if head.is_default && !body.is_empty() {
            return Err(Problem::new(line, "default rules must not have a body"));
        }
        let is_bare_name = head.keys.is_empty() && head.parameters.is_empty();
        if value.is_none() && body.is_empty() && is_bare_name {
            return Err(self.expected(&format!("a value or a body for the rule {}", head.name)));
        }
        let value = value.unwrap_or(Term::Bool(true));
        loop {
            let value = value.clone();
            let mut clauses = vec![Clause { line, value, body }];
            while self.is_at_keyword("else") {
                clauses.push(self.else_clause(&head)?);
            }
            let head = head.clone();
            rules.push(Rule { head, clauses });
            if !self.is_at("{") {
                return Ok(());
            }
            line = self.peek().line;
            body = self.block()?;
        }
    }

    fn head(&mut self) -> Parsed<(Head<'s>, Option<Term<'s>>)> {
        let is_default = self.eat_keyword("default");
        let line = self.peek().line;
        let name = self.name()?;
        // Only here may a space stand before a bracket, as in `violation [x]`.
        if self.is_at("[") || self.is_at("(") {
            self.tokens[self.place].gap = Gap::None;
        }
        let mut keys = self.keys()?;
        let is_function = self.peek().gap == Gap::None && self.eat("(");
        let parameters = match is_function {
            true => self.terms_until(")", Vec::new())?,
            false => Vec::new(),
        };
        let is_on_the_same_line = self.peek().gap != Gap::Newline;
        let mut is_multi_value = is_on_the_same_line && self.eat_keyword("contains");
        let mut value = match is_multi_value {
            true => Some(self.expression()?),
            false => self.assigned_value()?,
        };
        // v0 writes `violation contains x` as `violation[x]`.
        if value.is_none() && keys.len() == 1 && !is_function && !self.is_at_keyword("if") {
            if self.is_v1 {
                let message = "`contains` keyword is required for partial set rules in Rego v1";
                return Err(Problem::new(line, message));
            }
            (is_multi_value, value) = (true, keys.pop());
        }
        if value.is_none() && is_function && !self.is_at("{") && !self.is_at_keyword("if") {
            value = Some(Term::Bool(true));
        }
        let head = Head {
            line,
            name,
            keys,
            parameters,
            is_default,
            is_multi_value,
        };
        Ok((head, value))
    }

    fn assigned_value(&mut self) -> Parsed<Option<Term<'s>>> {
        let has_value = self.eat(":=") || self.eat("=");
        has_value.then(|| self.expression()).transpose()
    }

    fn else_clause(&mut self, head: &Head<'s>) -> Parsed<Clause<'s>> {
        let line = self.advance().line;
        let has_variable_key = head.keys.iter().any(|it| !matches!(it, Term::String(_)));
        if head.is_multi_value || has_variable_key || head.is_default {
            let message = "else keyword cannot be used on partial or default rules";
            return Err(Problem::new(line, message));
        }
        let value = self.assigned_value()?.unwrap_or(Term::Bool(true));
        let body = self.rule_body()?;
        Ok(Clause { line, value, body })
    }

    /// It is empty if the rule has none.
    fn rule_body(&mut self) -> Parsed<Vec<Literal<'s>>> {
        if self.eat_keyword("if") {
            if !self.is_at("{") {
                return Ok(vec![self.literal()?]);
            }
            // The brace may open a term, as in `if {1, 2} == x`. Alone, `{x}` is a body.
            let start = self.place;
            match self.attempt(Self::literal) {
                Some(it) if !matches!(it.statement, Statement::Term(Term::Set(_))) => {
                    return Ok(vec![it]);
                }
                _ => self.place = start,
            }
        } else if self.peek().kind == Kind::Name("if") && self.peek().gap != Gap::Newline {
            return Err(self.expected("a body"));
        } else if !self.is_at("{") {
            return Ok(Vec::new());
        } else if self.is_v1 {
            return Err(self.problem("`if` keyword is required before rule body in Rego v1"));
        }
        self.block()
    }

    /// Reads on, or stays in place if `read` fails.
    fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Parsed<T>) -> Option<T> {
        let (place, depth) = (self.place, self.depth);
        let result = read(self);
        if result.is_err() {
            (self.place, self.depth) = (place, depth);
        }
        result.ok()
    }

    fn peek(&self) -> &Token<'s> {
        &self.tokens[self.place]
    }

    fn advance(&mut self) -> Token<'s> {
        let token = self.peek().clone();
        self.place += usize::from(token.kind != Kind::End);
        token
    }

    fn is_at(&self, symbol: &'static str) -> bool {
        self.peek().kind == Kind::Symbol(symbol)
    }

    fn eat(&mut self, symbol: &'static str) -> bool {
        let is_there = self.is_at(symbol);
        self.place += usize::from(is_there);
        is_there
    }

    fn expect(&mut self, symbol: &'static str) -> Parsed<()> {
        match self.eat(symbol) {
            true => Ok(()),
            false => Err(self.expected(&format!("`{symbol}`"))),
        }
    }

    fn is_keyword(&self, name: &str) -> bool {
        KEYWORDS.contains(&name)
            || self.imported_keywords.contains(&name)
            || self.is_v1 && FUTURE_KEYWORDS.contains(&name)
    }

    fn is_at_keyword(&self, keyword: &str) -> bool {
        matches!(self.peek().kind, Kind::Name(it) if it == keyword) && self.is_keyword(keyword)
    }

    fn eat_keyword(&mut self, keyword: &str) -> bool {
        let is_there = self.is_at_keyword(keyword);
        self.place += usize::from(is_there);
        is_there
    }

    /// `contains` is a function's name too.
    fn name(&mut self) -> Parsed<&'s str> {
        match self.peek().kind {
            Kind::Name(name) if name == "contains" || !self.is_keyword(name) => {
                self.place += 1;
                Ok(name)
            }
            _ => Err(self.expected("a name")),
        }
    }

    fn problem(&self, message: impl Into<String>) -> Problem {
        Problem::new(self.peek().line, message)
    }

    fn expected(&self, wanted: &str) -> Problem {
        let found = match &self.peek().kind {
            Kind::Name(name) if FUTURE_KEYWORDS.contains(name) && !self.is_keyword(name) => {
                format!("`{name}`, which is a keyword only after `import rego.v1`")
            }
            Kind::Name(text) | Kind::Number(text) => format!("`{text}`"),
            Kind::Symbol(text) => format!("`{text}`"),
            Kind::String(_) | Kind::TemplateStart | Kind::TemplateEnd => "a string".to_owned(),
            Kind::End => "the end of the module".to_owned(),
        };
        self.problem(format!("expected {wanted}, but found {found}"))
    }
}
