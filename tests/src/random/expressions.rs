//! Random expressions of a given type.

use super::element::Element;
use super::generate::Generator;
use super::program::{Expression, Kind, Operator, Place, Type};

/// Clang's ABI passes a matrix as one vector, which LLVM compiles slowly beyond this many elements.
const MAX_BY_VALUE_SIZE: usize = 256;

impl Generator {
    pub fn expression(&mut self, ty: Type, depth: usize) -> Expression {
        if depth == 0 {
            let variable = if self.chance(65) { self.variable(ty) } else { None };
            let place = variable.unwrap_or_else(|| self.operand(ty));
            return self.read(place);
        }
        let kind = match self.rng.u8(..100) {
            0..34 => {
                let inner = self.extent();
                let left = self.child(ty.with_shape(ty.rows, inner), depth);
                Kind::Product(left, self.child(ty.with_shape(inner, ty.columns), depth))
            }
            34..54 => Kind::Transpose(self.child(ty.transposed(), depth)),
            54..74 => Kind::Elementwise(self.sum_operator(), self.child(ty, depth), self.child(ty, depth)),
            74..88 => self.with_scalar(ty, depth),
            88..95 => {
                let element = self.cast_source(ty.element);
                Kind::Cast(self.child(Type { element, ..ty }, depth))
            }
            _ => {
                let divisors: Vec<_> =
                    (1..=ty.size()).filter(|&rows| ty.size().is_multiple_of(rows)).collect();
                let rows =
                    if self.rng.bool() { ty.columns } else { divisors[self.rng.usize(..divisors.len())] };
                Kind::Reshape(self.child(ty.with_shape(rows, ty.size() / rows), depth))
            }
        };
        self.sometimes_called(Expression { ty, kind })
    }

    pub fn read(&self, place: Place) -> Expression {
        Expression { ty: self.program.type_of(place), kind: Kind::Read(place) }
    }

    /// An update that depends on the old value, as loops carry it.
    pub fn recurrence(&mut self, place: Place) -> Expression {
        let old = Box::new(self.read(place));
        let ty = old.ty;
        let product = if self.rng.bool() {
            Kind::Product(self.child(ty.with_shape(ty.rows, ty.rows), 2), old)
        } else {
            Kind::Product(old, self.child(ty.with_shape(ty.columns, ty.columns), 2))
        };
        let product = Expression { ty, kind: product };
        if self.rng.bool() {
            return product;
        }
        Expression { ty, kind: Kind::Elementwise(self.sum_operator(), Box::new(product), self.child(ty, 2)) }
    }

    pub fn scalar(&mut self, element: Element) -> Expression {
        let kind = match self.rng.u8(..10) {
            0..3 => return self.divisor(element),
            3 => Kind::Constant(-1.0),
            _ => {
                let ty = Type { element, ..self.matrix_type() };
                let depth = usize::from(self.chance(20));
                let matrix = Box::new(self.expression(ty, depth));
                Kind::Subscript(matrix, self.index_below(ty.rows), self.index_below(ty.columns))
            }
        };
        Expression { ty: Type { element, rows: 1, columns: 1 }, kind }
    }

    /// A positive scalar that every type holds exactly.
    fn divisor(&mut self, element: Element) -> Expression {
        let value = self.rng.u8(1..=7);
        let kind = if self.rng.bool() {
            Kind::Converted(self.argument(value.into()))
        } else {
            Kind::Constant(f64::from(value) / if element.is_float() { 2.0 } else { 1.0 })
        };
        Expression { ty: Type { element, rows: 1, columns: 1 }, kind }
    }

    fn child(&mut self, ty: Type, parent_depth: usize) -> Box<Expression> {
        let depth = if self.rng.bool() { parent_depth - 1 } else { self.rng.usize(..parent_depth) };
        Box::new(self.expression(ty, depth))
    }

    fn sum_operator(&mut self) -> Operator {
        if self.chance(60) { Operator::Add } else { Operator::Subtract }
    }

    fn with_scalar(&mut self, ty: Type, depth: usize) -> Kind {
        let matrix = self.child(ty, depth);
        let operator = match self.rng.u8(..10) {
            0..2 => return Kind::Elementwise(Operator::Divide, matrix, Box::new(self.divisor(ty.element))),
            // Clang contracts `m * s + t` to an llvm.fmuladd with a scalar addend, which is invalid IR.
            2..5 if matrix.contractible_factors().is_none() => self.sum_operator(),
            _ => Operator::Multiply,
        };
        let scalar = Box::new(self.scalar(ty.element));
        if self.rng.bool() {
            Kind::Elementwise(operator, matrix, scalar)
        } else {
            Kind::Elementwise(operator, scalar, matrix)
        }
    }

    fn cast_source(&mut self, target: Element) -> Element {
        loop {
            let source = Element::random(&mut self.rng);
            if source.casts_to(target) {
                return source;
            }
        }
    }

    fn sometimes_called(&mut self, body: Expression) -> Expression {
        let fits = |value: &Expression| match (value.ty.size(), value.ty.element) {
            // AArch64's FastISel loses part of a one-lane vector of these when it is passed by value.
            (1, Element::Signed(128) | Element::Unsigned(128) | Element::Float(128)) => false,
            (size, _) => size <= MAX_BY_VALUE_SIZE,
        };
        if !(self.chance(5) && fits(&body) && body.children().into_iter().all(fits)) {
            return body;
        }
        Expression { ty: body.ty, kind: Kind::Call { body: Box::new(body), may_inline: self.chance(30) } }
    }
}
