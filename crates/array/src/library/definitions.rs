//! How the arguments of the elementwise functions reach the builder, and what the other families share.

use itertools::Itertools;
use matforge_ir::{Element, Rounding};

use super::Call;
use crate::{Binary, Builder, Object, Result, Unary, Value};

pub type Built = Result<Object>;

pub fn one(call: &mut Call, operation: fn(&mut Builder, Value) -> Result<Value>) -> Built {
    let a = call.array("a")?;
    Ok(operation(call.builder, a)?.into())
}

pub fn pair(call: &mut Call, operation: fn(&mut Builder, Value, Value) -> Result<Value>) -> Built {
    let (a, b) = (call.array("a")?, call.array("b")?);
    Ok(operation(call.builder, a, b)?.into())
}

pub fn along_axes(
    call: &mut Call,
    name: &str,
    operation: fn(&mut Builder, Value, Option<&[i64]>) -> Result<Value>,
) -> Built {
    let (a, axes) = (call.array("a")?, call.optional(name, Call::axes)?);
    Ok(operation(call.builder, a, axes.as_deref())?.into())
}

pub fn offset(
    call: &mut Call,
    name: &str,
    operation: fn(&mut Builder, Value, i64) -> Result<Value>,
) -> Built {
    let (a, offset) = (call.array(name)?, call.integer("k")?);
    Ok(operation(call.builder, a, offset)?.into())
}

/// The operands in the type `dtype`, if the call has one.
pub fn cast(call: &mut Call, values: Vec<Value>) -> Result<Vec<Value>> {
    let Some(element) = call.optional("dtype", Call::element)? else { return Ok(values) };
    let cast = |(position, value)| {
        call.builder.cast_into(value, element).map_err(|error| error.renumbered(|_| position))
    };
    values.into_iter().enumerate().map(cast).collect()
}

pub fn ufunc(call: &mut Call) -> Built {
    let names = call.function.named_parameters().filter(|(_, default)| default.is_none());
    let values = names.map(|(name, _)| call.operand(name)).try_collect()?;
    let (name, values) = (call.function.name, cast(call, values)?);
    let value = match (Unary::from_name(name), Binary::from_name(name)) {
        (Some(operation), _) => call.builder.unary(operation, values[0]),
        (_, operation) => call.builder.binary(operation.expect("it is elementwise"), values[0], values[1]),
    };
    Ok(value?.into())
}

pub fn select(call: &mut Call) -> Built {
    let (condition, x, y) = (call.operand("condition")?, call.operand("x")?, call.operand("y")?);
    Ok(call.builder.select(condition, x, y)?.into())
}

pub fn clip(call: &mut Call) -> Built {
    let mut value = call.array("a")?;
    let element = call.builder.ty(value).element;
    let limits = [
        ("min", Binary::Maximum),
        ("a_min", Binary::Maximum),
        ("max", Binary::Minimum),
        ("a_max", Binary::Minimum),
    ];
    for (name, operation) in limits {
        let Some(limit) = call.optional(name, Call::operand)? else { continue };
        // A limit beyond the type clips nothing.
        let is_idle = |limit: i128| (limit < 0) == (operation == Binary::Maximum) && !fits(limit, element);
        if !limit.as_integer().is_some_and(|limit| element.is_integer() && is_idle(limit)) {
            value = call.builder.binary(operation, value, limit)?;
        }
    }
    Ok(value.into())
}

fn fits(integer: i128, element: Element) -> bool {
    let integer = matforge_ir::Scalar::Int(integer);
    integer.convert(element) == integer
}

pub fn round(call: &mut Call) -> Built {
    let (a, decimals) = (call.array("a")?, call.integer("decimals")?);
    let (element, scale) = (call.builder.ty(a).element, 10f64.powi(decimals.unsigned_abs().min(400) as i32));
    let rint = Unary::Round(Rounding::NearestEven);
    let rounded = call.builder.formula([a], |[a]| match decimals {
        0.. if element.is_integer() => a,
        0 => a.unary(rint),
        1.. => (a * scale).unary(rint) / scale,
        _ if element.is_integer() => ((a / scale).unary(rint) * scale).astype(element),
        _ => (a / scale).unary(rint) * scale,
    });
    Ok(rounded?.into())
}

pub fn angle(call: &mut Call) -> Built {
    let (z, unit) = (call.array("z")?, if call.flag("deg")? { Unary::Degrees } else { Unary::Positive });
    Ok(call
        .builder
        .formula([z], |[z]| {
            z.unary(Unary::Imaginary).binary(Binary::Atan2, z.unary(Unary::Real)).unary(unit)
        })?
        .into())
}

pub fn astype(call: &mut Call) -> Built {
    let (x, element) = (call.operand("x")?, call.element("dtype")?);
    Ok(call.builder.astype(x, element)?.into())
}
