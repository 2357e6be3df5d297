//! Tokens to a syntax tree, by recursive descent: definitions and declarations.

mod expression;
mod statement;

use matforge_ir::{Order, Structure};

use crate::diagnostic::{Diagnostic, Result};
use crate::lexer::{Kind, Token};
use crate::tree::{Declaration, Definition, Parts, Size, Span, Word};

/// The functions of a file, or its first syntax error.
pub fn definitions<'s>(source: &'s str, tokens: &[Token]) -> Result<Vec<Definition<'s>>> {
    let mut parser = Parser { source, tokens, position: 0, expressions: vec![], depth: 0 };
    let mut definitions = vec![];
    loop {
        parser.skip_line_breaks();
        if parser.peek(0).kind == Kind::End && !definitions.is_empty() {
            return Ok(definitions);
        }
        definitions.push(parser.definition()?);
    }
}

struct Parser<'s, 't> {
    source: &'s str,
    tokens: &'t [Token],
    position: usize,
    /// Those of the current expression.
    expressions: Parts<'s>,
    depth: usize,
}

impl<'s> Parser<'s, '_> {
    fn definition(&mut self) -> Result<Definition<'s>> {
        if !self.eat("fn") {
            return Err(self
                .unexpected("`fn`")
                .help("a function looks like `fn twice(x: f32[4]) -> (y: f32[4]) { y = 2 * x }`"));
        }
        let name = self.name("the function's name")?;
        self.expect("(")?;
        let inputs = self.separated(")", Self::declaration)?;
        self.skip_line_breaks();
        let has_arrow = self.eat("->");
        self.skip_line_breaks();
        if !has_arrow || !self.eat("(") {
            let expected = if has_arrow { "`(`" } else { "`->`" };
            return Err(self.unexpected(expected).help("results have names, as in `-> (C: f32[4, 4])`"));
        }
        if self.text(0) == ")" {
            return Err(self.unexpected("at least one result"));
        }
        let results = self.separated(")", Self::declaration)?;
        Ok(Definition { name, inputs, results, statements: self.body(name, 0)? })
    }

    fn declaration(&mut self) -> Result<Declaration<'s>> {
        let name = self.name("a name")?;
        self.expect(":")?;
        let element = self.name("an element type")?;
        let sizes = if self.eat("[") { self.separated("]", Self::size)? } else { vec![] };
        let (mut order, mut strided, mut structure) = (Order::RowMajor, None, None);
        while self.peek(0).kind == Kind::Name && self.text(1) != ":" {
            match self.advance() {
                Word { text: "column_major", .. } => order = Order::ColumnMajor,
                Word { text: "strided", span } => strided = Some(span),
                Word { text, span } => {
                    let Some(own) = Structure::ALL.into_iter().find(|own| own.name() == text) else {
                        let known = ["column_major", "strided"]
                            .into_iter()
                            .chain(Structure::ALL.map(Structure::name));
                        return Err(Diagnostic::new(span, format!("unknown layout `{text}`"))
   .label(span, "expected `column_major`, `strided`, `symmetric`, `lower`, `upper` or `diagonal`").suggest(text, known));
                    };
                    if let Some(other) = structure.replace(own) {
                        return Err(Diagnostic::new(span, format!("`{}` is `{other}` already", name.text)));
                    }
                }
            }
        }
        Ok(Declaration { name, element, sizes, order, strided, structure, span: self.since(name.span) })
    }

    fn size(&mut self) -> Result<Size<'s>> {
        if self.text(0) == "(" || expression::infix(self.text(1)).is_some() {
            return self.alone(Self::expression).map(Size::Formula);
        } else if self.peek(0).kind != Kind::Number {
            return self.name("a size").map(Size::Named);
        }
        let word = self.advance();
        match expression::number(word)?.as_integer() {
            Some(size) => Ok(Size::Fixed(size.try_into().unwrap_or(usize::MAX))),
            None => Err(Diagnostic::new(word.span, "a size must be an integer or a name")),
        }
    }

    /// The parts of an expression that lies within no other.
    fn alone<T>(&mut self, parse: fn(&mut Self) -> Result<T>) -> Result<Parts<'s>> {
        parse(self)?;
        Ok(std::mem::take(&mut self.expressions))
    }

    fn at_end_of_statement(&self) -> bool {
        matches!(self.peek(0).kind, Kind::LineBreak | Kind::End) || matches!(self.text(0), ";" | "}")
    }

    /// Items between commas, up to and with `closer`.
    fn separated<T>(&mut self, closer: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![];
        while !self.eat(closer) {
            items.push(item(self)?);
            if self.text(0) != closer && !self.eat(",") {
                return Err(self.unexpected(&format!("`,` or `{closer}`")));
            }
        }
        Ok(items)
    }

    fn peek(&self, ahead: usize) -> Token {
        self.tokens[(self.position + ahead).min(self.tokens.len() - 1)]
    }

    fn text(&self, ahead: usize) -> &'s str {
        &self.source[self.peek(ahead).span.range()]
    }

    fn advance(&mut self) -> Word<'s> {
        let word = Word { text: self.text(0), span: self.peek(0).span };
        self.position += 1;
        word
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.text(0) == text;
        self.position += usize::from(found);
        found
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { Err(self.unexpected(&format!("`{text}`"))) }
    }

    fn name(&mut self, expected: &str) -> Result<Word<'s>> {
        match (self.peek(0).kind, self.text(0)) {
            (Kind::Name, text) if !matches!(text, "True" | "False" | "None") => Ok(self.advance()),
            _ => Err(self.unexpected(expected)),
        }
    }

    fn skip_line_breaks(&mut self) {
        while self.peek(0).kind == Kind::LineBreak {
            self.position += 1;
        }
    }

    /// From `first` to the last token taken.
    fn since(&self, first: Span) -> Span {
        first.to(self.tokens[self.position - 1].span)
    }

    fn unexpected(&self, expected: &str) -> Diagnostic {
        let Token { kind, span } = self.peek(0);
        let (found, span) = match kind {
            Kind::LineBreak => ("the end of the line".into(), Span { end: span.start, ..span }),
            Kind::End => ("the end of the file".into(), span),
            _ => (format!("`{:.40}`", self.text(0)), span),
        };
        Diagnostic::new(span, format!("expected {expected}, found {found}"))
    }
}
