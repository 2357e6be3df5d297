//! A kernel as its user would write it: the formula as it stands, in a library's own notation.

use super::translation_unit;
use crate::workload::{Expr, Kernel, Op, Shape};

/// How one library spells matrix code.
pub struct Dialect {
    /// Defines `Matrix<Rows, Columns>`.
    prelude: &'static str,
    transpose: fn(String) -> String,
    product: fn(String, String) -> String,
    /// Follows the left side of the final assignment.
    destination_suffix: &'static str,
}

pub const CLANG_MATRIX: Dialect = Dialect {
    prelude: "template <int Rows, int Columns>\n\
              using Matrix = Scalar __attribute__((matrix_type(Rows, Columns)));",
    transpose: |operand| format!("__builtin_matrix_transpose({operand})"),
    product: |left, right| format!("({left} * {right})"),
    destination_suffix: "",
};

pub const EIGEN: Dialect = Dialect {
    prelude: "#include <Eigen/Core>\n\
              template <int Rows, int Columns> using Matrix = Eigen::Matrix<Scalar, Rows, Columns>;",
    transpose: |operand| format!("{operand}.transpose()"),
    destination_suffix: ".noalias()",
    ..CLANG_MATRIX
};

pub const EIGEN_LAZY: Dialect =
    Dialect { product: |left, right| format!("{left}.lazyProduct({right})"), ..EIGEN };

impl Dialect {
    /// One that only spells expressions.
    pub const fn notation(transpose: fn(String) -> String, product: fn(String, String) -> String) -> Self {
        Self { prelude: "", transpose, product, destination_suffix: "" }
    }

    pub fn source(&self, kernel: &Kernel) -> String {
        let mut statements = Vec::new();
        for (index, &shape) in kernel.inputs.iter().enumerate() {
            let input_type = type_of(shape);
            statements
                .push(format!("auto &v{index} = *reinterpret_cast<const {input_type} *>(inputs[{index}]);"));
        }
        for (index, definition) in (kernel.inputs.len()..).zip(&kernel.definitions) {
            statements.push(format!(
                "const {} v{index} = {};",
                type_of(definition.shape),
                self.spell(definition)
            ));
        }
        let destination = format!("(*reinterpret_cast<{} *>(result))", type_of(kernel.result.shape));
        statements.push(format!(
            "{destination}{} = {};",
            self.destination_suffix,
            self.spell(&kernel.result)
        ));
        translation_unit(kernel.element, self.prelude, &statements)
    }

    pub fn spell(&self, expr: &Expr) -> String {
        match &expr.op {
            Op::Variable(index) => format!("v{index}"),
            Op::Transpose(operand) => (self.transpose)(self.spell(operand)),
            Op::Product(left, right) => (self.product)(self.spell(left), self.spell(right)),
            Op::Elementwise(operator, left, right) => {
                format!("({} {operator} {})", self.spell(left), self.spell(right))
            }
        }
    }
}

fn type_of(shape: Shape) -> String {
    match shape {
        Shape::Scalar => "Scalar".to_owned(),
        Shape::Matrix(rows, columns) => format!("Matrix<{rows}, {columns}>"),
    }
}
