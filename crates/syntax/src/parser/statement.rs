//! Assignments and loops.

use super::Parser;
use super::expression::infix;
use crate::diagnostic::{Diagnostic, Result};
use crate::lexer::Kind;
use crate::limits;
use crate::tree::{Assignment, For, Statement, Target, Word};

impl<'s> Parser<'s, '_> {
    /// Statements in braces. `owner` is the word that starts their function or loop.
    pub(super) fn body(&mut self, owner: Word, depth: usize) -> Result<Vec<Statement<'s>>> {
        self.skip_line_breaks();
        self.expect("{")?;
        let mut statements = vec![];
        loop {
            self.skip_line_breaks();
            let is_followed_by_name = self.peek(1).kind == Kind::Name;
            if self.eat("}") {
                return Ok(statements);
            } else if self.peek(0).kind == Kind::End || self.text(0) == "fn" && is_followed_by_name {
                let what = if depth == 0 { "function" } else { "loop" };
                return Err(self.unexpected("`}`").label(owner.span, format!("this {what} is not closed")));
            } else if self.text(0) == "for" && is_followed_by_name {
                statements.push(Statement::For(self.for_loop(depth + 1)?));
            } else if !self.eat(";") {
                statements.push(Statement::Assignment(self.assignment()?));
            }
        }
    }

    fn for_loop(&mut self, depth: usize) -> Result<For<'s>> {
        let keyword = self.advance();
        if depth > limits::LOOP_DEPTH {
            return Err(Diagnostic::new(
                keyword.span,
                format!("loops may be nested at most {} deep", limits::LOOP_DEPTH),
            ));
        }
        let form =
            |error: Diagnostic| error.help("a loop looks like `for t in range(1, N) { x[t] += x[t - 1] }`");
        let variable = self.name("the loop's variable")?;
        self.expect("in").map_err(form)?;
        let is_reversed = self.eat("reversed") && self.expect("(").map(|()| true)?;
        self.expect("range").and_then(|()| self.expect("(")).map_err(form)?;
        let bounds = self.separated(")", |parser| parser.alone(Self::expression))?;
        if is_reversed {
            self.expect(")")?;
        }
        let span = self.since(keyword.span);
        if !(1..=3).contains(&bounds.len()) {
            return Err(Diagnostic::new(
                span,
                format!("`range` takes 1 to 3 arguments, not {}", bounds.len()),
            ));
        } else if self.text(0) == ":" {
            return Err(form(self.unexpected("`{`")));
        }
        Ok(For { variable, bounds, is_reversed, span, body: self.body(keyword, depth)? })
    }

    fn assignment(&mut self) -> Result<Assignment<'s>> {
        let is_bracketed = self.eat("(");
        let mut targets = vec![self.target()?];
        while self.eat(",") {
            targets.push(self.target()?);
        }
        if is_bracketed {
            self.expect(")")?;
        }
        let is_comparison = matches!(self.text(0), "<=" | ">=");
        let operator =
            self.text(0).strip_suffix('=').and_then(infix).filter(|_| targets.len() == 1 && !is_comparison);
        let operator = operator.map(|(operator, _)| (operator, self.advance().span));
        if operator.is_none() && !self.eat("=") {
            let error = self.unexpected("`=`");
            return Err(match targets[0].name.text {
                "return" => error.help("there is no `return`: assign to the name of each result"),
                "while" | "if" => {
                    error.help("a function holds only assignments and `for` loops; `where` chooses")
                }
                _ => error,
            });
        }
        let value = self.alone(Self::right_side)?;
        if !self.at_end_of_statement() {
            return Err(self.unexpected("an operator or the end of the line"));
        }
        Ok(Assignment { targets, operator, value })
    }

    fn target(&mut self) -> Result<Target<'s>> {
        let (name, mut keys) = (self.name("a name to assign to")?, vec![]);
        while self.text(0) == "[" {
            if keys.len() == limits::NESTING {
                return Err(self.unexpected("`=`"));
            }
            keys.push(self.alone(Self::key)?);
        }
        Ok(Target { name, keys, span: self.since(name.span) })
    }
}
