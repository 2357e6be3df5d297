//! Expressions, with Python's precedence.

use matforge_array::{Binary, Unary, Value};

use super::Parser;
use crate::diagnostic::{Diagnostic, Result};
use crate::lexer::Kind;
use crate::limits;
use crate::tree::{Call, Expression, ExpressionId, Form, Infix, Span, Word};

/// How tightly comparisons bind, which is least.
const COMPARISON: u8 = 1;
/// How tightly signs bind, which is more than any infix operator but `**`.
const SIGN: u8 = 8;

pub fn infix(symbol: &str) -> Option<(Infix, u8)> {
    let (operation, binding) = match symbol {
        "==" => (Binary::Equal, COMPARISON),
        "!=" => (Binary::NotEqual, COMPARISON),
        "<" => (Binary::Less, COMPARISON),
        "<=" => (Binary::LessOrEqual, COMPARISON),
        ">" => (Binary::Greater, COMPARISON),
        ">=" => (Binary::GreaterOrEqual, COMPARISON),
        "|" => (Binary::Or, 2),
        "^" => (Binary::Xor, 3),
        "&" => (Binary::And, 4),
        "<<" => (Binary::ShiftLeft, 5),
        ">>" => (Binary::ShiftRight, 5),
        "+" => (Binary::Add, 6),
        "-" => (Binary::Sub, 6),
        "*" => (Binary::Mul, 7),
        "/" => (Binary::Div, 7),
        "//" => (Binary::FloorDiv, 7),
        "%" => (Binary::Mod, 7),
        "@" => return Some((Infix::Matmul, 7)),
        "**" => (Binary::Pow, SIGN),
        _ => return None,
    };
    Some((Infix::Elementwise(operation), binding))
}

pub fn number(word: Word) -> Result<Value> {
    let digits = word.text.replace('_', "");
    if digits.bytes().all(|byte| byte.is_ascii_digit()) {
        digits.parse().map(Value::integer).map_err(|_| Diagnostic::new(word.span, "the integer is too large"))
    } else {
        digits.parse::<f64>().map(Value::from).map_err(|_| Diagnostic::new(word.span, "this is not a number"))
    }
}

impl<'s> Parser<'s, '_> {
    /// An expression, or a tuple without brackets.
    pub(super) fn right_side(&mut self) -> Result<()> {
        let start = self.peek(0).span;
        let mut items = vec![self.expression()?];
        if self.text(0) == "," {
            while self.eat(",") && !self.at_end_of_statement() {
                items.push(self.expression()?);
            }
            self.push(Form::Tuple(items), start);
        }
        Ok(())
    }

    pub(super) fn expression(&mut self) -> Result<ExpressionId> {
        self.operation(COMPARISON)
    }

    /// An expression whose operators bind at least as tightly as `least`.
    fn operation(&mut self, least: u8) -> Result<ExpressionId> {
        let start = self.peek(0).span;
        let mut left = self.operand()?;
        let mut is_comparison = false;
        while let Some((operator, binding)) = infix(self.text(0)).filter(|&(_, binding)| binding >= least) {
            let span = self.advance().span;
            if is_comparison {
                return Err(Diagnostic::new(span, "comparisons cannot be chained").help(
                    "write `(a < b) & (b < c)`; the brackets are needed, since `&` binds more tightly",
                ));
            }
            is_comparison = binding == COMPARISON;
            // `**` groups to the right, so a run of them nests.
            let is_power = usize::from(binding == SIGN);
            self.depth += is_power;
            let right = self.operation((binding + 1).min(SIGN))?;
            self.depth -= is_power;
            left = self.push(Form::Infix(operator, span, [left, right]), start);
        }
        let help = match self.text(0) {
            "if" => "`where` chooses",
            "and" | "or" => "write `&` or `|`, with brackets around comparisons",
            _ => return Ok(left),
        };
        Err(Diagnostic::new(self.peek(0).span, format!("`{}` is not supported", self.text(0))).help(help))
    }

    /// Every cycle of the descent that is not bounded by precedence passes through here.
    fn operand(&mut self) -> Result<ExpressionId> {
        let start = self.peek(0).span;
        if self.depth > limits::NESTING {
            return Err(Diagnostic::new(
                start,
                format!("an expression may be nested at most {} deep", limits::NESTING),
            ));
        }
        self.depth += 1;
        let operand = if self.eat("+") {
            self.operation(SIGN)?
        } else if let "-" | "~" = self.text(0) {
            let sign = if self.advance().text == "-" { Unary::Neg } else { Unary::Not };
            let operand = self.operation(SIGN)?;
            self.push(Form::Unary(sign, operand), start)
        } else {
            let atom = self.atom()?;
            self.suffixes(atom, start)?
        };
        self.depth -= 1;
        Ok(operand)
    }

    fn atom(&mut self) -> Result<ExpressionId> {
        let start = self.peek(0).span;
        let form = match (self.peek(0).kind, self.text(0)) {
            (Kind::Number, text) if text.ends_with(['j', 'J']) => {
                let (span, digits) = (self.advance().span, text[..text.len() - 1].replace('_', ""));
                Form::Imaginary(digits.parse().map_err(|_| Diagnostic::new(span, "this is not a number"))?)
            }
            (Kind::Number, _) => Form::Literal(number(self.advance())?),
            (Kind::Text, quoted) => Form::Text(&self.advance().text[1..quoted.len() - 1]),
            (Kind::Name, "True" | "False") => Form::Literal((self.advance().text == "True").into()),
            (Kind::Name, _) => {
                let name = self.advance();
                if self.eat("(") { self.call(name, None)? } else { Form::Name(name) }
            }
            _ if self.eat("...") => Form::Ellipsis,
            _ if self.eat("[") => Form::List(self.separated("]", Self::expression)?),
            _ if self.eat("(") => {
                let items = self.separated(")", Self::expression)?;
                if let (&[inner], false) = (&items[..], self.had_last_comma()) {
                    self.expressions[inner].span = self.since(start);
                    return Ok(inner);
                }
                Form::Tuple(items)
            }
            (Kind::LineBreak, _) => {
                return Err(self
                    .unexpected("an expression")
                    .help("an expression may span lines inside brackets"));
            }
            _ => return Err(self.unexpected("an expression")),
        };
        Ok(self.push(form, start))
    }

    fn suffixes(&mut self, mut subject: ExpressionId, start: Span) -> Result<ExpressionId> {
        loop {
            let form = if self.eat(".") {
                let name = self.name("an attribute or a method")?;
                if self.eat("(") { self.call(name, Some(subject))? } else { Form::Attribute(subject, name) }
            } else if self.text(0) == "[" {
                Form::Index(subject, self.key()?)
            } else {
                return Ok(subject);
            };
            subject = self.push(form, start);
        }
    }

    /// What is between square brackets: one subscript, or a tuple of them.
    pub(super) fn key(&mut self) -> Result<ExpressionId> {
        let start = self.advance().span;
        if self.text(0) == "]" {
            return Err(self.unexpected("an index"));
        }
        let items = self.separated("]", Self::subscript)?;
        Ok(if let (&[only], false) = (&items[..], self.had_last_comma()) {
            only
        } else {
            self.push(Form::Tuple(items), start)
        })
    }

    /// Whether a comma came before the closing bracket that was just taken.
    fn had_last_comma(&self) -> bool {
        &self.source[self.tokens[self.position - 2].span.range()] == ","
    }

    fn subscript(&mut self) -> Result<ExpressionId> {
        let start = self.peek(0).span;
        let first = if self.text(0) == ":" { None } else { Some(self.expression()?) };
        if let (Some(index), false) = (first, self.text(0) == ":") {
            return Ok(index);
        }
        let mut bounds = [first, None, None];
        for bound in &mut bounds[1..] {
            if self.eat(":") && !matches!(self.text(0), ":" | "," | "]") {
                *bound = Some(self.expression()?);
            }
        }
        Ok(self.push(Form::Range(bounds), start))
    }

    fn call(&mut self, name: Word<'s>, subject: Option<ExpressionId>) -> Result<Form<'s>> {
        let mut call = Call {
            name,
            is_method: subject.is_some(),
            positional: Vec::from_iter(subject),
            keywords: vec![],
        };
        self.separated(")", |parser| {
            if parser.peek(0).kind == Kind::Name && parser.text(1) == "=" {
                let keyword = parser.advance();
                parser.advance();
                call.keywords.push((keyword, parser.expression()?));
            } else if call.keywords.is_empty() {
                call.positional.push(parser.expression()?);
            } else {
                return Err(Diagnostic::new(
                    parser.peek(0).span,
                    "a positional argument cannot follow a named one",
                ));
            }
            Ok(())
        })?;
        Ok(Form::Call(call))
    }

    fn push(&mut self, form: Form<'s>, start: Span) -> ExpressionId {
        self.expressions.push(Expression { form, span: self.since(start) });
        self.expressions.len() - 1
    }
}
