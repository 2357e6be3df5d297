//! How the arguments of the solves and factorisations reach the builder.

use matforge_ir::Structure;

use super::definitions::{one, pair};
use super::{BuiltIn, Call, Usage, entry};
use crate::{Builder, Object, Result};

pub fn all() -> Vec<BuiltIn> {
    use Usage::Function;
    vec![
        entry("linalg.solve(a, b)", Function, |call| pair(call, Builder::solve)),
        entry("linalg.inv(a)", Function, |call| one(call, Builder::inv)),
        entry("linalg.det(a)", Function, |call| one(call, Builder::det)),
        entry("linalg.slogdet(a)", Function, slogdet),
        entry("linalg.cholesky(a, *, upper=False)", Function, cholesky),
        entry("solve_triangular(a, b, *, lower=False, unit_diagonal=False)", Function, solve_triangular),
        entry("cho_solve(c_and_lower, b)", Function, cho_solve),
        entry("symmetric(a)", Function, |call| {
            one(call, |builder, a| builder.assume(a, Structure::Symmetric))
        }),
    ]
}

fn slogdet(call: &mut Call) -> Result<Object> {
    let a = call.array("a")?;
    Ok(Object::tuple(call.builder.slogdet(a)?))
}

fn cholesky(call: &mut Call) -> Result<Object> {
    let (a, upper) = (call.array("a")?, call.flag("upper")?);
    Ok(call.builder.cholesky(a, upper)?.into())
}

fn solve_triangular(call: &mut Call) -> Result<Object> {
    let (a, b) = (call.array("a")?, call.array("b")?);
    let (lower, is_unit) = (call.flag("lower")?, call.flag("unit_diagonal")?);
    Ok(call.builder.solve_triangular(a, b, lower, is_unit)?.into())
}

fn cho_solve(call: &mut Call) -> Result<Object> {
    let pair = call.object("c_and_lower");
    let lower = if let [_, Object::Array(lower)] = pair.items() { lower.as_bool() } else { None };
    let Some(lower) = lower else {
        return call
            .refuse("c_and_lower", call.builder.expected("a factor and a flag, such as `(L, True)`", &pair));
    };
    let (factor, b) = (call.first_array("c_and_lower")?, call.array("b")?);
    Ok(call.builder.cho_solve(factor, lower, b)?.into())
}
