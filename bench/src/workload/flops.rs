//! Counts the work in a kernel, so that no build gets credit for work that it could have avoided.

use super::{Expr, Kernel, Op};

/// The flops of the kernel's products, with each chain in its cheapest order.
pub fn fewest_flops(kernel: &Kernel) -> usize {
    kernel.statements().map(|statement| chain_of(statement).flops()).sum()
}

/// A run of products, seen through transposes and scalar factors.
struct Chain {
    /// Factor `i` has `extents[i]` rows and `extents[i + 1]` columns.
    extents: Vec<usize>,
    flops_inside_factors: usize,
}

fn chain_of(expr: &Expr) -> Chain {
    let single_factor = |flops_inside_factors| Chain {
        extents: <[_; 2]>::from(expr.shape.extents()).into(),
        flops_inside_factors,
    };
    match &expr.op {
        Op::Variable(_) => single_factor(0),
        Op::Elementwise('*', _, scaled) => chain_of(scaled),
        Op::Elementwise(_, left, right) => single_factor(chain_of(left).flops() + chain_of(right).flops()),
        Op::Transpose(operand) => {
            let mut chain = chain_of(operand);
            chain.extents.reverse();
            chain
        }
        Op::Product(left, right) => {
            let (mut chain, right) = (chain_of(left), chain_of(right));
            chain.extents.extend(&right.extents[1..]);
            chain.flops_inside_factors += right.flops_inside_factors;
            chain
        }
    }
}

impl Chain {
    fn flops(&self) -> usize {
        let extents = &self.extents;
        // cheapest[i][j] is for the factors from i up to, but without, j.
        let mut cheapest = vec![vec![0; extents.len()]; extents.len()];
        for j in 2..extents.len() {
            for i in (0..j - 1).rev() {
                let split_at =
                    |k: usize| cheapest[i][k] + cheapest[k][j] + 2 * extents[i] * extents[k] * extents[j];
                cheapest[i][j] = (i + 1..j).map(split_at).min().expect("two factors have a split");
            }
        }
        self.flops_inside_factors + cheapest[0][extents.len() - 1]
    }
}

#[cfg(test)]
mod tests {
    use super::{Kernel, fewest_flops};

    #[test]
    fn chains_are_counted_in_their_cheapest_order() {
        for (body, expected) in [
            ("A + B.T", 0),
            ("A @ B", 24),
            ("A @ B @ x", 12 + 12),
            ("x.T @ (k * (A @ B)).T", 12 + 12),
            ("(A @ B + A @ A.T) @ x", 24 + 24 + 8),
            ("C = A @ B; C @ C @ x", 24 + 8 + 8),
        ] {
            assert_eq!(fewest_flops(&Kernel::for_test(body).unwrap()), expected, "{body}");
        }
    }
}
