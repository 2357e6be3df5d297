//! Evaluates kernels plainly, in f64. It shares no code with the compiler that it checks.

use itertools::iproduct;

use super::{Expr, Kernel, Op};

/// The kernel's result. All values are column-major.
pub fn evaluate(kernel: &Kernel, inputs: &[Vec<f64>]) -> Vec<f64> {
    let mut variables = inputs.to_vec();
    for definition in &kernel.definitions {
        variables.push(value_of(definition, &variables));
    }
    value_of(&kernel.result, &variables)
}

fn value_of(expr: &Expr, variables: &[Vec<f64>]) -> Vec<f64> {
    let (rows, columns) = expr.shape.extents();
    let positions = iproduct!(0..columns, 0..rows);
    match &expr.op {
        Op::Variable(index) => variables[*index].clone(),
        Op::Transpose(operand) => {
            let operand = value_of(operand, variables);
            positions.map(|(column, row)| operand[row * columns + column]).collect()
        }
        Op::Product(left, right) => {
            let (_, depth) = left.shape.extents();
            let (left, right) = (value_of(left, variables), value_of(right, variables));
            positions
                .map(|(column, row)| {
                    (0..depth).map(|k| left[k * rows + row] * right[column * depth + k]).sum()
                })
                .collect()
        }
        Op::Elementwise(operator, left, right) => {
            let (left, right) = (value_of(left, variables), value_of(right, variables));
            let combine = |(left, right): (&f64, f64)| match operator {
                '+' => left + right,
                '-' => left - right,
                _ => left * right,
            };
            left.iter().cycle().zip(right).map(combine).collect()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{Kernel, evaluate};

    #[test]
    fn results_match_worked_examples() {
        let inputs = [vec![1., 4., 2., 5., 3., 6.], vec![1., 0., 2., 0., 1., 1.], vec![1., -1.], vec![10.]];
        for (body, expected) in [
            ("A.T", &[1., 2., 3., 4., 5., 6.][..]),
            ("A @ B", &[7., 16., 5., 11.]),
            ("x - x - x * k", &[-10., 10.]),
            ("A = A @ B; x + k * A.T @ x", &[-89., -61.]),
        ] {
            assert_eq!(evaluate(&Kernel::for_test(body).unwrap(), &inputs), expected, "{body}");
        }
    }
}
