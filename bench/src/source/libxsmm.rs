//! A kernel as a series of steps through stack buffers, in which each product is a libxsmm call.

use super::translation_unit;
use crate::workload::{Expr, Kernel, LARGE_ELEMENTS, Op, Shape};

const STEPS: &str = include_str!("../../native/libxsmm_steps.h");

pub fn libxsmm_source(kernel: &Kernel) -> String {
    let variables = (0..kernel.inputs.len()).map(|index| format!("inputs[{index}]")).collect();
    let mut composer = Composer { variables, statements: Vec::new() };
    for definition in &kernel.definitions {
        let buffer = composer.buffer_of(definition);
        composer.variables.push(buffer);
    }
    composer.compute(&kernel.result, "result");
    let prelude = format!("constexpr int LARGE_ELEMENTS = {LARGE_ELEMENTS};\n{STEPS}");
    translation_unit(kernel.element, &prelude, &composer.statements)
}

struct Composer {
    /// A pointer to each variable's elements.
    variables: Vec<String>,
    statements: Vec<String>,
}

impl Composer {
    /// A pointer to the expression's value, which is computed into a new buffer unless it is a variable.
    fn buffer_of(&mut self, expr: &Expr) -> String {
        if let Op::Variable(index) = expr.op {
            return self.variables[index].clone();
        }
        let buffer = format!("buffer{}", self.statements.len());
        self.statements.push(format!("alignas(64) Scalar {buffer}[{}];", expr.shape.elements()));
        self.compute(expr, &buffer);
        buffer
    }

    fn compute(&mut self, expr: &Expr, destination: &str) {
        let (rows, columns) = expr.shape.extents();
        let each_element = format!("for (int i = 0; i < {}; ++i) {destination}[i] =", rows * columns);
        let statement = match &expr.op {
            Op::Variable(_) => format!("{each_element} {};", self.element_of(expr)),
            Op::Elementwise(operator, left, right) => {
                format!("{each_element} {} {operator} {};", self.element_of(left), self.element_of(right))
            }
            Op::Transpose(operand) => {
                format!("transpose<{columns}, {rows}>({}, {destination});", self.buffer_of(operand))
            }
            Op::Product(left, right) => {
                // libxsmm reads a transposed right operand in place, but not a left one.
                let (right, transposed) = match &right.op {
                    Op::Transpose(operand) => (operand, true),
                    _ => (right, false),
                };
                let (_, depth) = left.shape.extents();
                let (left, right) = (self.buffer_of(left), self.buffer_of(right));
                let multiply = format!("multiply<Scalar, {rows}, {columns}, {depth}, {transposed}>");
                format!("{multiply}({left}, {right}, {destination});")
            }
        };
        self.statements.push(statement);
    }

    fn element_of(&mut self, expr: &Expr) -> String {
        let index = if expr.shape == Shape::Scalar { "0" } else { "i" };
        format!("{}[{index}]", self.buffer_of(expr))
    }
}
