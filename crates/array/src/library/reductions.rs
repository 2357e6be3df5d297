//! How the arguments of the reductions reach the builder.

use super::Call;
use super::definitions::Built;
use crate::{Builder, Object, Problem, Reduction, Result, Unary, Value, limits};

fn reduced(call: &mut Call, reduction: Reduction, a: Value) -> Result<Value> {
    let (axes, keep_axes) = (call.optional("axis", Call::axes)?, call.flag("keepdims")?);
    call.builder.reduce(reduction, a, axes.as_deref(), keep_axes)
}

pub fn reduce(call: &mut Call, reduction: Reduction) -> Built {
    let a = call.array("a")?;
    Ok(reduced(call, reduction, a)?.into())
}

/// A reduction that works in the type `dtype`.
pub fn total(call: &mut Call, reduction: Reduction) -> Built {
    let a = call.array("a")?;
    let a = call.typed(a)?;
    let total = reduced(call, reduction, a)?;
    Ok(call.typed(total)?.into())
}

pub fn position_of(call: &mut Call, extreme: Reduction) -> Built {
    let ((a, axis), keep_axes) = (call.array_and_axis("a")?, call.flag("keepdims")?);
    let position = call.builder.position_of(extreme, a, axis, keep_axes && call.has("axis"))?;
    let whole = call.array("a")?;
    Ok(call.builder.with_rank(position, if keep_axes { call.builder.rank(whole) } else { 0 })?.into())
}

pub fn variance(call: &mut Call) -> Result<Value> {
    let (a, axes) = (call.array("a")?, call.optional("axis", Call::axes)?);
    let (a, lost, keep_axes) = (call.typed(a)?, call.operand("ddof")?, call.flag("keepdims")?);
    let variance = call.builder.variance(a, axes.as_deref(), lost, keep_axes)?;
    call.typed(variance)
}

pub fn deviation(call: &mut Call) -> Built {
    let variance = variance(call)?;
    Ok(call.builder.unary(Unary::Sqrt, variance)?.into())
}

pub fn accumulate(call: &mut Call, reduction: Reduction) -> Built {
    let (a, axis) = call.array_and_axis("a")?;
    let a = call.typed(a)?;
    let running = call.builder.accumulate(reduction, a, axis)?;
    Ok(call.typed(running)?.into())
}

pub fn diagonal(
    call: &mut Call,
    operation: fn(&mut Builder, Value, i64, [i64; 2]) -> Result<Value>,
) -> Built {
    let (a, offset, axes) =
        (call.array("a")?, call.integer("offset")?, [call.integer("axis1")?, call.integer("axis2")?]);
    Ok(operation(call.builder, a, offset, axes)?.into())
}

pub fn norm(call: &mut Call) -> Built {
    let (x, axes, keep_axes) = (call.array("x")?, call.optional("axis", Call::axes)?, call.flag("keepdims")?);
    let is_matrix = axes.as_ref().map_or(call.builder.rank(x), Vec::len) == 2;
    let order = match call.object("ord") {
        Object::Text(name) if is_matrix && &*name == "fro" => None,
        Object::Text(name) if is_matrix && &*name == "nuc" => Some(2.0),
        Object::Text(_) => return call.refuse("ord", Problem::Invalid("there is no norm of that name")),
        _ => call.optional("ord", Call::number)?,
    };
    Ok(call.builder.norm(x, order, axes.as_deref(), keep_axes)?.into())
}

pub fn diff(call: &mut Call) -> Built {
    let (a, count, axis) = (call.array("a")?, call.integer("n")?, call.integer("axis")?);
    match usize::try_from(count) {
        Ok(count @ ..=limits::NODES) => Ok((0..count).try_fold(a, |a, _| call.builder.diff(a, axis))?.into()),
        Ok(_) => Err(Problem::TooManyNodes.into()),
        Err(_) => call.refuse("n", Problem::Invalid("the order cannot be negative")),
    }
}
