//! How the arguments of the functions that move elements reach the builder.

use itertools::Itertools;
use matforge_ir::{Element, Extent};

use super::Call;
use super::definitions::Built;
use crate::{Builder, Object, Problem, Result, Value, limits};

pub fn length(call: &mut Call) -> Built {
    let a = call.array("a")?;
    let size = call.builder.shape(a).first().copied();
    Ok(size
        .ok_or_else(|| call.builder.blame(Problem::Rank { operation: "len", expected: "an array" }, a, None))?
        .into())
}

pub fn swapaxes(call: &mut Call) -> Built {
    let (a, axes) = (call.array("a")?, [call.integer("axis1")?, call.integer("axis2")?]);
    Ok(call.builder.swapaxes(a, axes)?.into())
}

pub fn moveaxis(call: &mut Call) -> Built {
    let (a, sources, destinations) = (call.array("a")?, call.axes("source")?, call.axes("destination")?);
    Ok(call.builder.moveaxis(a, &sources, &destinations)?.into())
}

pub fn reshape(call: &mut Call) -> Built {
    let (a, shape) = (call.array("a")?, call.partial_shape("shape")?);
    Ok(call.builder.reshape(a, &shape)?.into())
}

pub fn expand_dims(call: &mut Call) -> Built {
    let (a, axes) = (call.array("a")?, call.axes("axis")?);
    Ok(call.builder.expand_dims(a, &axes)?.into())
}

pub fn atleast_3d(builder: &mut Builder, a: Value) -> Result<Value> {
    let a = builder.with_rank(a, 2)?;
    if builder.rank(a) == 2 { builder.expand_dims(a, &[2]) } else { Ok(a) }
}

pub fn column(builder: &mut Builder, a: Value) -> Result<Value> {
    if builder.rank(a) < 2 { builder.reshape(a, &[None, Some(Extent::Fixed(1))]) } else { Ok(a) }
}

pub fn broadcast_to(call: &mut Call) -> Built {
    let (array, shape) = (call.array("array")?, call.shape("shape")?);
    Ok(call.builder.full(&shape, array)?.into())
}

pub fn roll(call: &mut Call) -> Built {
    let (a, shifts) = (call.array("a")?, call.axes("shift")?);
    let Some(axes) = call.optional("axis", Call::axes)? else {
        let flat = call.builder.ravel(a)?;
        let rolled = shifts.iter().try_fold(flat, |flat, &shift| call.builder.roll(flat, shift, 0))?;
        return Ok(call.builder.with_shape(rolled, &call.builder.shape(a))?.into());
    };
    if shifts.len() != axes.len() && shifts.len().min(axes.len()) != 1 {
        return Err(Problem::Invalid("each axis needs one shift").into());
    }
    let mut pairs = shifts.iter().cycle().zip(axes.iter().cycle()).take(shifts.len().max(axes.len()));
    Ok(pairs.try_fold(a, |a, (&shift, &axis)| call.builder.roll(a, shift, axis))?.into())
}

pub fn repeat(call: &mut Call) -> Built {
    let ((a, axis), count) = (call.array_and_axis("a")?, call.size("repeats")?);
    Ok(call.builder.repeat(a, count, axis, false)?.into())
}

pub fn tile(call: &mut Call) -> Built {
    let (a, counts) = (call.array("A")?, call.shape("reps")?);
    Ok(call.builder.tile(a, &counts)?.into())
}

pub fn take(call: &mut Call) -> Built {
    let ((a, axis), mut indices) = (call.array_and_axis("a")?, call.operand("indices")?);
    if call.builder.ty(indices).element == Element::Bool {
        indices = call.builder.astype(indices, Element::Int(64))?;
    }
    Ok(call.builder.along(a, call.builder.axis(a, axis)?, indices)?.into())
}

pub fn concatenate(call: &mut Call) -> Built {
    let (mut parts, axis) = (call.arrays("arrays")?, call.optional("axis", Call::integer)?);
    if axis.is_none() {
        parts = parts.into_iter().map(|part| call.builder.ravel(part)).try_collect()?;
    }
    Ok(call.builder.concatenate(&parts, axis.unwrap_or(0))?.into())
}

pub fn stack(call: &mut Call) -> Built {
    let (parts, axis) = (call.arrays("arrays")?, call.integer("axis")?);
    Ok(call.builder.stack(&parts, axis)?.into())
}

/// Joins arrays that `raise` gives enough axes. Vectors are joined along the one that they have.
pub fn stack_along(call: &mut Call, axis: i64, raise: fn(&mut Builder, Value) -> Result<Value>) -> Built {
    let parts: Vec<_> =
        call.arrays("tup")?.into_iter().map(|part| raise(call.builder, part)).try_collect()?;
    let is_vector = parts.first().is_some_and(|&first| call.builder.rank(first) == 1);
    Ok(call.builder.concatenate(&parts, if is_vector { 0 } else { axis })?.into())
}

pub fn block(call: &mut Call) -> Built {
    let arrays = call.block("arrays")?;
    Ok(call.builder.block(&arrays)?.into())
}

pub fn unstack(call: &mut Call) -> Built {
    let (x, axis) = (call.array("x")?, call.integer("axis")?);
    Ok(Object::tuple(call.builder.unstack(x, axis)?))
}

pub fn split(call: &mut Call, axis: Option<i64>, is_even: bool) -> Built {
    const CUTS: &str = "indices_or_sections";
    let array = call.array("ary")?;
    let axis = match (axis, call.builder.rank(array)) {
        (Some(1), 1) => 0,
        (Some(0), ..2) => {
            return Err(Problem::Rank { operation: "vsplit", expected: "rank 2 or more" }.into());
        }
        (Some(axis), _) => axis,
        (None, _) => call.integer("axis")?,
    };
    let cuts = match call.object(CUTS) {
        Object::Sequence(cuts) => cuts.items.clone(),
        _ => {
            let (count, size) =
                (call.integer(CUTS)?, call.builder.shape(array)[call.builder.axis(array, axis)?]);
            let size = size.fixed().ok_or(Problem::RunTimeSize("splitting into sections"))? as i64;
            if count <= 0 || is_even && size % count != 0 {
                return call.refuse(CUTS, Problem::Invalid("the axis does not divide into so many sections"));
            } else if count > limits::NODES as i64 {
                return Err(Problem::TooManyNodes.into());
            }
            (1..count).map(|number| (number * (size / count) + number.min(size % count)).into()).collect()
        }
    };
    call.builder.steps += cuts.len();
    Ok(Object::list(call.builder.split(array, &cuts, axis)?))
}
