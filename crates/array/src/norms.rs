//! `linalg.norm`.

use itertools::Itertools;
use matforge_ir::Element;

use crate::term::Term;
use crate::{Binary, Builder, Problem, Reduction, Result, Value};

impl Builder {
    /// `norm(x, ord, axes, keepdims)`, along one axis or two. Without an `order` it is the root of the sum of
    /// squares, along any axes.
    pub fn norm(
        &mut self,
        value: Value,
        order: Option<f64>,
        axes: Option<&[i64]>,
        keep_axes: bool,
    ) -> Result<Value> {
        let ty = self.ty(value);
        let all = (0..ty.rank() as i64).collect_vec();
        let (value, given) = (
            if ty.element.rounds() { value } else { self.astype(value, Element::F64)? },
            axes.unwrap_or(&all),
        );
        if !matches!(given.len(), 1 | 2) && (axes.is_some() || order.is_some()) {
            return Err(self.blame(
                Problem::Rank { operation: "norm", expected: "one axis or two" },
                value,
                None,
            ));
        }
        self.axes(value, given)?;
        fn reduce<'a>(terms: Term<'a>, reduction: Reduction, axes: &[i64]) -> Term<'a> {
            terms.then(|builder, terms| builder.reduce(reduction, terms, Some(axes), true))
        }
        let extreme = |order: f64| if order > 0.0 { Reduction::Max } else { Reduction::Min };
        let kept = match (order, given) {
            (None, _) | (Some(2.0), [_]) => self.formula([value], |[x]| {
                reduce(x.then(Self::squared_magnitude), Reduction::Sum, given).sqrt()
            }),
            (Some(order), [_]) => self.formula([value], |[x]| match order {
                0.0 => reduce(
                    (!x.equals(0.0)).astype(if ty.element.rounds() {
                        ty.element.part()
                    } else {
                        Element::F64
                    }),
                    Reduction::Sum,
                    given,
                ),
                _ if order.is_infinite() => reduce(x.abs(), extreme(order), given),
                _ => reduce(x.abs().binary(Binary::Pow, order), Reduction::Sum, given)
                    .binary(Binary::Pow, 1.0 / order),
            }),
            (Some(order), &[rows, columns]) if order.abs() == 1.0 || order.is_infinite() => {
                let [summed, compared] = if order.is_infinite() { [columns, rows] } else { [rows, columns] };
                self.formula([value], |[x]| {
                    reduce(reduce(x.abs(), Reduction::Sum, &[summed]), extreme(order), &[compared])
                })
            }
            (Some(2.0 | -2.0), _) => Err(Problem::NotImplemented("a norm that needs singular values").into()),
            _ => Err(Problem::Invalid("matrices have no norm of that order").into()),
        }?;
        if keep_axes { Ok(kept) } else { self.squeeze(kept, Some(given)) }
    }
}
