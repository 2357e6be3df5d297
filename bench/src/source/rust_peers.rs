//! Kernels in nalgebra and faer, as someone who knows those libraries would write them. The functions
//! that they call are in peers/src/lib.rs.

use crate::workload::{Element, Expr, Kernel, Op, Shape};

/// One way to write a kernel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RustPeer {
    /// Operators on `SMatrix`.
    Nalgebra,
    /// The same, with `tr_mul` where the left factor is transposed.
    NalgebraTrMul,
    /// `matmul` on views, which takes in transposes, scalar factors and sums. Nothing is allocated.
    Faer,
}

impl RustPeer {
    pub const ALL: [Self; 3] = [Self::Nalgebra, Self::NalgebraTrMul, Self::Faer];

    /// Whether it is possible, and differs from the others.
    pub fn accepts(self, kernel: &Kernel) -> bool {
        match self {
            Self::Nalgebra => true,
            Self::NalgebraTrMul => self.statements(kernel) != Self::Nalgebra.statements(kernel),
            Self::Faer => kernel.element != Element::I32,
        }
    }

    /// The symbol for the kernel of this number.
    pub fn symbol(self, number: usize) -> String {
        format!("{self:?}_{number}").to_lowercase()
    }

    pub fn source(self, kernel: &Kernel, number: usize) -> String {
        format!(
            "#[unsafe(no_mangle)]\n\
             unsafe extern \"C\" fn {}(result: *mut {element}, inputs: *const *const {element}) {{\n    \
             type T = {element};\n    unsafe {{\n        {}\n    }}\n}}\n\n",
            self.symbol(number),
            self.statements(kernel).join("\n        "),
            element = kernel.element.rust_type(),
        )
    }

    fn statements(self, kernel: &Kernel) -> Vec<String> {
        let mut statements = vec![];
        for (index, &shape) in kernel.inputs.iter().enumerate() {
            let start = format!("inputs.add({index}).read()");
            let value = match (shape, self) {
                (Shape::Scalar, _) => format!("*{start}"),
                (Shape::Matrix(rows, columns), Self::Faer) => format!("view({start}, {rows}, {columns})"),
                (Shape::Matrix(rows, columns), _) => {
                    format!("&*{start}.cast::<SMatrix<T, {rows}, {columns}>>()")
                }
            };
            statements.push(format!("let v{index} = {value};"));
        }
        for (index, definition) in (kernel.inputs.len()..).zip(&kernel.definitions) {
            let definition = definition.in_cheaper_order();
            let value = match (definition.shape, self) {
                (Shape::Scalar, _) => self.operators(&definition),
                (_, Self::Faer) => faer_operand(&definition, &mut statements),
                _ => format!("&{}", self.operators(&definition)),
            };
            statements.push(format!("let v{index} = {value};"));
        }
        let (result, (rows, columns)) = (kernel.result.in_cheaper_order(), kernel.result.shape.extents());
        if self == Self::Faer {
            faer_assign(
                &format!("view_mut(result, {rows}, {columns})"),
                "Replace",
                "1.0",
                &result,
                &mut statements,
            );
        } else {
            let value = self.operators(&result);
            statements
                .push(format!("*result.cast::<SMatrix<T, {rows}, {columns}>>() = {value}.clone_owned();"));
        }
        statements
    }

    fn operators(self, expr: &Expr) -> String {
        let spell = |expr| self.operators(expr);
        match &expr.op {
            Op::Variable(index) => format!("v{index}"),
            Op::Transpose(operand) => format!("{}.transpose()", spell(operand)),
            Op::Product(left, right) => match &left.op {
                Op::Transpose(left) if self == Self::NalgebraTrMul => {
                    format!("{}.tr_mul(&{})", spell(left), spell(right))
                }
                _ => format!("({} * {})", spell(left), spell(right)),
            },
            Op::Elementwise('*', scalar, scaled) => format!("({} * {})", spell(scaled), spell(scalar)),
            Op::Elementwise(operator, left, right) => {
                format!("({} {operator} {})", spell(left), spell(right))
            }
        }
    }
}

/// Adds the statements for `to (+)= factor * expr`.
fn faer_assign(to: &str, accumulate: &str, factor: &str, expr: &Expr, statements: &mut Vec<String>) {
    match &expr.op {
        Op::Product(left, right) => {
            let [left, right] = [left, right].map(|operand| faer_operand(operand, statements));
            statements
                .push(format!("matmul({to}, Accum::{accumulate}, {left}, {right}, {factor}, Par::Seq);"));
        }
        Op::Elementwise('*', scalar, scaled) => {
            let factor = format!("{factor} * {}", RustPeer::Faer.operators(scalar));
            faer_assign(to, accumulate, &factor, scaled, statements);
        }
        Op::Elementwise(operator, left, right) => {
            faer_assign(to, accumulate, factor, left, statements);
            let factor = if *operator == '-' { format!("-({factor})") } else { factor.to_owned() };
            faer_assign(to, "Add", &factor, right, statements);
        }
        Op::Transpose(operand) if !matches!(operand.op, Op::Variable(_)) => {
            faer_assign(&format!("{to}.transpose_mut()"), accumulate, factor, operand, statements);
        }
        Op::Transpose(_) | Op::Variable(_) => {
            let from = faer_operand(expr, statements);
            statements.push(format!("scale({to}, Accum::{accumulate}, {from}, {factor});"));
        }
    }
}

/// A view of the value, after any statements that compute it.
fn faer_operand(expr: &Expr, statements: &mut Vec<String>) -> String {
    match &expr.op {
        Op::Variable(index) => format!("v{index}"),
        Op::Transpose(operand) => format!("{}.transpose()", faer_operand(operand, statements)),
        _ => {
            let (name, length) = (format!("T{}", statements.len()), expr.shape.elements());
            statements.push(format!("static mut {name}: Buffer<T, {length}> = Buffer([0.0; {length}]);"));
            let (rows, columns) = expr.shape.extents();
            let place = format!("(&raw mut {name}).cast::<T>(), {rows}, {columns}");
            faer_assign(&format!("view_mut({place})"), "Replace", "1.0", expr, statements);
            format!("view({place})")
        }
    }
}
