//! A Pratt parser, which accepts what Kyverno's does and gives its messages.

use admission::shorten;

use crate::error::ParseError;
use crate::function::{Function, Type};
use crate::lexer::{self, Token};
use crate::tree::{Literal, Node};

/// The parser, the interpreter and `Drop` all recurse, and a nested variable's text may come from
/// the object under review.
const DEEPEST_EXPRESSION: usize = 200;

type Parsed<T = Node> = Result<T, ParseError>;

pub fn parse(text: &str) -> Parsed {
    let mut parser = Parser {
        tokens: lexer::tokens(text)?,
        place: 0,
        depth: 0,
        height: 0,
        wrong_call: None,
    };
    let node = parser.expression(0)?;
    if parser.peek() != Token::End {
        let token = parser.peek().name();
        return Err(parser.error(&format!(
            "Unexpected token at the end of the expression: {token}"
        )));
    }
    parser.wrong_call.map_or(Ok(node), Err)
}

/// How tightly a token holds what is on its left.
fn binding_power(token: Token<'_>) -> u8 {
    match token {
        Token::Pipe => 1,
        Token::Or => 2,
        Token::And => 3,
        Token::Comparator(_) => 5,
        Token::Flatten => 9,
        Token::Star => 20,
        Token::Filter => 21,
        Token::Dot => 40,
        Token::Not => 45,
        Token::OpenBrace => 50,
        Token::OpenBracket => 55,
        Token::OpenParenthesis => 60,
        _ => 0,
    }
}

struct Parser<'t> {
    tokens: Vec<(Token<'t>, usize)>,
    place: usize,
    /// How many expressions enclose the present one.
    depth: usize,
    /// How many levels the present expression has so far.
    height: usize,
    /// The first call that cannot work. An error of syntax comes before it.
    wrong_call: Option<ParseError>,
}

impl<'t> Parser<'t> {
    fn token_at(&self, place: usize) -> (Token<'t>, usize) {
        self.tokens[place.min(self.tokens.len() - 1)]
    }

    fn peek(&self) -> Token<'t> {
        self.token_at(self.place).0
    }

    fn peek_second(&self) -> Token<'t> {
        self.token_at(self.place + 1).0
    }

    fn next(&mut self) -> (Token<'t>, usize) {
        self.place += 1;
        self.token_at(self.place - 1)
    }

    fn skip(&mut self, token: Token<'_>) -> bool {
        let is_next = self.peek() == token;
        self.place += usize::from(is_next);
        is_next
    }

    fn expect(&mut self, token: Token<'_>) -> Parsed<()> {
        self.skip(token)
            .then_some(())
            .ok_or_else(|| self.expected(token.name()))
    }

    fn expected(&self, what: &str) -> ParseError {
        self.error(&format!(
            "Expected {what}, received: {}",
            self.peek().name()
        ))
    }

    fn error(&self, message: &str) -> ParseError {
        ParseError::syntax(self.token_at(self.place).1, message)
    }

    fn check_depth(&self) -> Parsed<()> {
        match self.depth + self.height {
            ..=DEEPEST_EXPRESSION => Ok(()),
            _ => Err(self.error(&format!(
                "The expression is more than {DEEPEST_EXPRESSION} levels deep"
            ))),
        }
    }

    /// Up to the first token that binds no more tightly than `power`.
    fn expression(&mut self, power: u8) -> Parsed {
        let outer_height = std::mem::take(&mut self.height);
        self.depth += 1;
        self.check_depth()?;
        let mut node = self.prefix()?;
        while power < binding_power(self.peek()) {
            node = self.infix(node)?;
            self.height += 1;
            self.check_depth()?;
        }
        self.depth -= 1;
        self.height = outer_height.max(self.height + 1);
        Ok(node)
    }

    /// What starts an expression.
    fn prefix(&mut self) -> Parsed {
        let (token, offset) = self.next();
        match token {
            Token::Identifier(name) => Ok(Node::Field(name.to_owned())),
            Token::QuotedIdentifier(_) if self.peek() == Token::OpenParenthesis => Err(
                ParseError::syntax(offset, "Can't have quoted identifier as function Name."),
            ),
            Token::QuotedIdentifier(content) => lexer::unquote(content, offset).map(Node::Field),
            Token::RawString(text) => Ok(Node::Literal(Literal::String(text.replace(r"\'", "'")))),
            Token::Json(text) => lexer::read_json(&text.replace(r"\`", "`"), offset)
                .map(|json: serde_json::Value| Node::Literal(json.into())),
            Token::Current => Ok(Node::Current),
            Token::Star => self.value_projection(Node::Current, token),
            Token::Filter => self.filter(Node::Current),
            Token::Flatten => self.projection(Node::Flatten(Node::Current.into()), token),
            Token::OpenBrace => self.multi_select_hash(),
            Token::OpenBracket => match (self.peek(), self.peek_second()) {
                (Token::Number(_) | Token::Colon, _) | (Token::Star, Token::CloseBracket) => {
                    self.bracket(Node::Current)
                }
                _ => self.multi_select_list(),
            },
            Token::Not => Ok(Node::Not(self.expression(binding_power(token))?.into())),
            Token::OpenParenthesis => {
                let node = self.expression(0)?;
                self.expect(Token::CloseParenthesis).map(|()| node)
            }
            Token::Reference => {
                self.note_wrong_call(offset, "only a function's argument can start with &".into());
                self.expression(0)
            }
            Token::End => Err(ParseError::syntax(offset, "Incomplete expression")),
            _ => Err(ParseError::syntax(
                offset,
                &format!("Invalid token: {}", token.name()),
            )),
        }
    }

    /// What continues the expression `left`.
    fn infix(&mut self, left: Node) -> Parsed {
        let (token, _) = self.next();
        let power = binding_power(token);
        match token {
            Token::Dot if self.skip(Token::Star) => self.value_projection(left, token),
            Token::Dot => Ok(subexpression(left, self.after_dot(power)?)),
            Token::Pipe => Ok(Node::Pipe(left.into(), self.expression(power)?.into())),
            Token::Or => Ok(Node::Or(left.into(), self.expression(power)?.into())),
            Token::And => Ok(Node::And(left.into(), self.expression(power)?.into())),
            Token::Comparator(it) => Ok(Node::Comparison(
                it,
                left.into(),
                self.expression(power)?.into(),
            )),
            Token::OpenParenthesis => self.call(&left),
            Token::Filter => self.filter(left),
            Token::Flatten => self.projection(Node::Flatten(left.into()), token),
            Token::OpenBracket => self.bracket(left),
            _ => Err(self.error(&format!("Unexpected token: {}", token.name()))),
        }
    }

    fn after_dot(&mut self, power: u8) -> Parsed {
        match self.peek() {
            Token::Identifier(_) | Token::QuotedIdentifier(_) | Token::Star => {
                self.expression(power)
            }
            _ if self.skip(Token::OpenBracket) => self.multi_select_list(),
            _ if self.skip(Token::OpenBrace) => self.multi_select_hash(),
            _ => Err(self.error("Expected identifier, lbracket, or lbrace")),
        }
    }

    /// The right side of a projection, which binds as tightly as `operator`.
    fn projected(&mut self, operator: Token<'_>) -> Parsed<Box<Node>> {
        let power = binding_power(operator);
        Ok(Box::new(match self.peek() {
            next if binding_power(next) <= binding_power(Token::Flatten) => Node::Current,
            Token::OpenBracket | Token::Filter => self.expression(power)?,
            _ if self.skip(Token::Dot) => self.after_dot(power)?,
            _ => return Err(self.error("Error")),
        }))
    }

    fn projection(&mut self, left: Node, operator: Token<'_>) -> Parsed {
        Ok(Node::Projection(left.into(), self.projected(operator)?))
    }

    fn value_projection(&mut self, left: Node, operator: Token<'_>) -> Parsed {
        Ok(Node::ValueProjection(
            left.into(),
            self.projected(operator)?,
        ))
    }

    fn filter(&mut self, left: Node) -> Parsed {
        let condition = self.expression(0)?.into();
        self.expect(Token::CloseBracket)?;
        Ok(Node::Filter {
            left: left.into(),
            condition,
            right: self.projected(Token::Filter)?,
        })
    }

    /// An index, a slice or `*`, after its opening bracket.
    fn bracket(&mut self, left: Node) -> Parsed {
        match (self.peek(), self.peek_second()) {
            (Token::Colon, _) | (Token::Number(_), Token::Colon) => {
                let slice = self.slice()?;
                self.projection(subexpression(left, slice), Token::Star)
            }
            (Token::Number(digits), _) => {
                let index = Node::Index(self.number(digits)?);
                self.expect(Token::CloseBracket)?;
                Ok(subexpression(left, index))
            }
            _ => {
                self.expect(Token::Star)?;
                self.expect(Token::CloseBracket)?;
                self.projection(left, Token::Star)
            }
        }
    }

    fn slice(&mut self) -> Parsed {
        let (mut parts, mut colons) = ([None; 3], 0);
        while self.peek() != Token::CloseBracket && colons < parts.len() {
            match self.peek() {
                Token::Number(digits) => parts[colons] = Some(self.number(digits)?),
                _ if self.skip(Token::Colon) => colons += 1,
                _ => return Err(self.expected("tColon or tNumber")),
            }
        }
        self.expect(Token::CloseBracket)
            .map(|()| Node::Slice(parts))
    }

    fn number(&mut self, digits: &str) -> Parsed<i64> {
        let (_, offset) = self.next();
        digits.parse().map_err(|_| {
            let why = if digits == "-" {
                "invalid syntax"
            } else {
                "value out of range"
            };
            ParseError::new(offset, format!("strconv.Atoi: parsing \"{digits}\": {why}"))
        })
    }

    fn multi_select_list(&mut self) -> Parsed {
        let mut items = vec![self.expression(0)?];
        while !self.skip(Token::CloseBracket) {
            self.expect(Token::Comma)?;
            items.push(self.expression(0)?);
        }
        Ok(Node::MultiSelectList(items))
    }

    /// Kyverno needs no comma between two entries.
    fn multi_select_hash(&mut self) -> Parsed {
        let mut entries = Vec::new();
        loop {
            let key = match self.next() {
                (Token::Identifier(name), _) => name.to_owned(),
                (Token::QuotedIdentifier(content), offset) => lexer::unquote(content, offset)?,
                (_, offset) => {
                    return Err(ParseError::syntax(
                        offset,
                        "Expected tQuotedIdentifier or tUnquotedIdentifier",
                    ));
                }
            };
            self.expect(Token::Colon)?;
            entries.push((key, self.expression(0)?));
            if !self.skip(Token::Comma) && self.skip(Token::CloseBrace) {
                return Ok(Node::MultiSelectHash(entries));
            }
        }
    }

    /// Kyverno needs no comma between two arguments, and allows one after the last.
    fn call(&mut self, callee: &Node) -> Parsed {
        let (_, offset) = self.token_at(self.place - 2);
        let mut arguments = Vec::new();
        while !self.skip(Token::CloseParenthesis) {
            arguments.push(match self.skip(Token::Reference) {
                true => Node::Reference(self.expression(0)?.into()),
                false => self.expression(0)?,
            });
            self.skip(Token::Comma);
        }
        Ok(match function_for(callee, &arguments) {
            Ok(function) => Node::Call(function, arguments),
            Err(problem) => {
                self.note_wrong_call(offset, problem);
                Node::Current
            }
        })
    }

    fn note_wrong_call(&mut self, offset: usize, problem: String) {
        self.wrong_call
            .get_or_insert(ParseError::new(offset, problem));
    }
}

/// `@.name` is `name`, and need not load the whole root.
fn subexpression(left: Node, right: Node) -> Node {
    match left {
        Node::Current => right,
        _ => Node::Subexpression(left.into(), right.into()),
    }
}

fn function_for(callee: &Node, arguments: &[Node]) -> Result<Function, String> {
    let Node::Field(name) = callee else {
        return Err("invalid node value type: only a function's name can come before (".into());
    };
    let unknown = || format!("unknown function: {}", shorten(name, 64));
    let function = Function::named(name).ok_or_else(unknown)?;
    let (wanted, given) = (function.parameters().len(), arguments.len());
    if function.is_variadic() && given < wanted {
        return Err(format!("Invalid arity. {name} takes at least {wanted}"));
    }
    // Kyverno ignores what is given to a function that takes nothing.
    if !function.is_variadic() && given != wanted && wanted > 0 {
        return Err(format!(
            "incorrect number of args: {name} takes {wanted}, not {given}"
        ));
    }
    for (place, argument) in arguments.iter().enumerate() {
        let takes_reference = function.types_of(place) == [Type::Reference];
        if takes_reference != matches!(argument, Node::Reference(_)) {
            let must = if takes_reference { "must" } else { "cannot" };
            return Err(format!(
                "argument #{} of {name} {must} start with &",
                place + 1
            ));
        }
    }
    Ok(function)
}
