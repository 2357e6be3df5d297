//! Parses a kernel's body, with NumPy's precedence:
//!
//! ```text
//! body    = (NAME "=" sum ";")* sum
//! sum     = product (("+" | "-") product)*
//! product = operand (("*" | "@") operand)*
//! operand = (NAME | "(" sum ")") ".T"*
//! ```

use anyhow::{Context, Result, ensure};

use super::{Element, Expr, Kernel, Op, Shape};

pub fn parse(name: &str, element: Element, inputs: &[(&str, Shape)], body: &str) -> Result<Kernel> {
    let mut variables = inputs.to_vec();
    let mut statements = body.split(';');
    let last = statements.next_back().unwrap_or_default();

    let mut definitions = Vec::new();
    for statement in statements {
        let (variable, text) =
            statement.split_once('=').with_context(|| format!("expected `NAME =` in `{statement}`"))?;
        let definition = parse_expression(text, &variables)?;
        variables.push((variable.trim(), definition.shape));
        definitions.push(definition);
    }
    let result = parse_expression(last, &variables)?;
    ensure!(result.shape != Shape::Scalar, "the result must be a matrix");

    let inputs = inputs.iter().map(|&(_, shape)| shape).collect();
    Ok(Kernel { name: name.to_owned(), element, inputs, definitions, result })
}

fn parse_expression(text: &str, variables: &[(&str, Shape)]) -> Result<Expr> {
    let mut parser = Parser { rest: text.trim(), variables };
    let expr = parser.sum()?;
    ensure!(parser.rest.is_empty(), "expected an operator at `{}`", parser.rest);
    Ok(expr)
}

struct Parser<'a> {
    /// The unread text, which never starts with a space.
    rest: &'a str,
    variables: &'a [(&'a str, Shape)],
}

impl Parser<'_> {
    fn sum(&mut self) -> Result<Expr> {
        let mut expr = self.product()?;
        while let Some(operator) = self.eat(&['+', '-']) {
            expr = expr.elementwise(operator, self.product()?)?;
        }
        Ok(expr)
    }

    fn product(&mut self) -> Result<Expr> {
        let mut expr = self.operand()?;
        while let Some(operator) = self.eat(&['*', '@']) {
            let right = self.operand()?;
            expr = if operator == '@' { expr.product(right)? } else { expr.elementwise(operator, right)? };
        }
        Ok(expr)
    }

    fn operand(&mut self) -> Result<Expr> {
        let mut expr = if self.eat(&['(']).is_some() {
            let inner = self.sum()?;
            self.expect(')')?;
            inner
        } else {
            self.variable()?
        };
        while self.eat(&['.']).is_some() {
            self.expect('T')?;
            expr = expr.transposed()?;
        }
        Ok(expr)
    }

    fn variable(&mut self) -> Result<Expr> {
        let length = self.rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(self.rest.len());
        let (name, rest) = self.rest.split_at(length);
        ensure!(!name.is_empty(), "expected a name at `{rest}`");
        let index = self.variables.iter().rposition(|&(known, _)| known == name);
        let index = index.with_context(|| format!("`{name}` is not defined"))?;
        self.rest = rest.trim_start();
        Ok(Expr { op: Op::Variable(index), shape: self.variables[index].1 })
    }

    fn eat(&mut self, choices: &[char]) -> Option<char> {
        let next = self.rest.chars().next();
        self.rest = self.rest.strip_prefix(choices)?.trim_start();
        next
    }

    fn expect(&mut self, wanted: char) -> Result<char> {
        self.eat(&[wanted]).with_context(|| format!("expected `{wanted}` at `{}`", self.rest))
    }
}

#[cfg(test)]
mod tests {
    use super::Kernel;

    #[test]
    fn bad_bodies_are_refused_with_their_cause() {
        for (body, message) in [
            ("A @ A", "cannot apply `@` to a 2x3 matrix and a 2x3 matrix"),
            ("A + k", "cannot apply `+` to a 2x3 matrix and a scalar"),
            ("A * A", "cannot apply `*` to a 2x3 matrix and a 2x3 matrix"),
            ("A @ C", "`C` is not defined"),
            ("(A @ B", "expected `)` at ``"),
            ("A B", "expected an operator at `B`"),
            ("k * k", "the result must be a matrix"),
        ] {
            assert_eq!(Kernel::for_test(body).err().unwrap().to_string(), message);
        }
    }
}
