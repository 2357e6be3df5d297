//! How the arguments of the functions that make new arrays reach the builder.

use itertools::Itertools;
use matforge_ir::Extent;

use super::Call;
use super::definitions::Built;
use crate::positions::clamped;
use crate::{Binary, Builder, Problem, Result, Value};

pub fn convert(call: &mut Call, name: &str) -> Built {
    let value = call.operand(name)?;
    Ok(call.typed(value)?.into())
}

pub fn filled(call: &mut Call, fill: fn(&mut Builder, &[Extent]) -> Result<Value>) -> Built {
    let shape = call.shape("shape")?;
    created(call, |builder| fill(builder, &shape))
}

/// Builds an array while it is still weak, so that it is computed in the type `dtype` if the call has one.
fn created(call: &mut Call, create: impl FnOnce(&mut Builder) -> Result<Value>) -> Built {
    let is_numpy = std::mem::replace(&mut call.builder.is_numpy, false);
    let value = create(call.builder);
    call.builder.is_numpy = is_numpy;
    Ok(call.typed(value?)?.into())
}

pub fn full(call: &mut Call) -> Built {
    let (shape, fill) = (call.shape("shape")?, call.operand("fill_value")?);
    let fill = call.typed(fill)?;
    Ok(call.builder.full(&shape, fill)?.into())
}

pub fn like(call: &mut Call, fill: Option<Value>) -> Built {
    let (a, element) = (call.array("a")?, call.optional("dtype", Call::element)?);
    let fill = fill.map_or_else(|| call.operand("fill_value"), Ok)?;
    Ok(call.builder.filled_like(a, fill, element)?.into())
}

pub fn banded(call: &mut Call, create: fn(&mut Builder, Extent, Extent, i64) -> Result<Value>) -> Built {
    let (rows, columns, offset) = (call.size("N")?, call.optional("M", Call::size)?, call.integer("k")?);
    created(call, |builder| create(builder, rows, columns.unwrap_or(rows), offset))
}

pub fn identity(call: &mut Call) -> Built {
    let size = call.size("n")?;
    created(call, |builder| builder.eye(size, size, 0))
}

pub fn arange(call: &mut Call) -> Built {
    let (first, step) = (call.operand("start")?, call.operand("step")?);
    let (start, stop) =
        call.optional("stop", Call::operand)?.map_or((Value::integer(0), first), |stop| (first, stop));
    let count = if [start, stop, step].iter().all(|&value| call.builder.form(value).is_some()) {
        let step = call.integer("step")?;
        call.builder.range_length(start, stop, step)?
    } else {
        let from = if call.has("stop") { call.number("start")? } else { 0.0 };
        let count = ((call.number(if call.has("stop") { "stop" } else { "start" })? - from)
            / call.number("step")?)
        .ceil();
        if !count.is_finite() {
            return Err(Problem::Invalid("the range has no finite length").into());
        }
        clamped(&(count as i64).into())?
    };
    let one = if call.builder.ty(stop).element.rounds() { Value::from(1.0) } else { Value::integer(1) };
    created(call, |builder| {
        let step = builder.binary(Binary::Mul, step, one)?;
        builder.progression(start, step, count)
    })
}

pub fn linspace(call: &mut Call) -> Built {
    let (start, stop, count) = (call.operand("start")?, call.operand("stop")?, call.size("num")?);
    let (has_end, number) = (call.flag("endpoint")?, call.builder.size(count)?);
    let values = [start, stop];
    let element = call.builder.common(&values)?.element;
    let axes = (1..=call.builder.broadcast_shape(&values, 0)?.len() as i64).collect_vec();
    let is_numpy = std::mem::replace(&mut call.builder.is_numpy, false);
    let steps = call.builder.progression(Value::from(0.0), Value::integer(1), count);
    let points = steps.and_then(|steps| {
        call.builder.formula([steps, number, start, stop], |[steps, number, start, stop]| {
            let [start, stop] = [start, stop].map(|end| if element.rounds() { end } else { end * 1.0 });
            let (steps, last) = (
                steps.then(|builder, steps| builder.expand_dims(steps, &axes)),
                (number - i64::from(has_end)).binary(Binary::Maximum, 1),
            );
            steps.equals(last).select(stop, steps * ((stop - start) / last) + start)
        })
    });
    call.builder.is_numpy = is_numpy;
    Ok(call.typed(points?)?.into())
}
