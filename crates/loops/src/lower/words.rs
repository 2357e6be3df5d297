//! Loads the words of a dot product whole, where their pieces are neighbours in memory.

use matforge_ir::Op;

use super::view::View;
use crate::Expr;
use crate::builder::Builder;

/// Replaces each group of such pieces with one read.
pub fn load_whole(builder: &mut Builder, expr: &mut Expr<View>) {
    match expr {
        Expr::Apply(Op::Group(_), word, pieces) => {
            let views =
                pieces.iter().map(|piece| if let Expr::Read(view) = piece { Some(view) } else { None });
            let views: Option<Vec<_>> = views.collect();
            if let Some(words) = views.and_then(|views| View::joined(builder, &views, *word)) {
                *expr = Expr::Read(words);
            }
        }
        Expr::Apply(_, _, operands) => operands.iter_mut().for_each(|operand| load_whole(builder, operand)),
        Expr::Sum(sum) => {
            sum.factors.iter_mut().chain(&mut sum.seed).for_each(|part| load_whole(builder, part))
        }
        _ => {}
    }
}
