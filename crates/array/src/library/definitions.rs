//! How the arguments of each function reach the builder.

use itertools::Itertools;
use matforge_ir::{Element, Extent, Rounding};

use super::Call;
use crate::positions::clamped;
use crate::{Binary, Builder, Object, Problem, Reduction, Result, Unary, Value, limits};

type Built = Result<Object>;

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
fn cast(call: &mut Call, values: Vec<Value>) -> Result<Vec<Value>> {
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

pub fn matmul(call: &mut Call) -> Built {
    let values = vec![call.array("x1")?, call.array("x2")?];
    let values = cast(call, values)?;
    Ok(call.builder.matmul(values[0], values[1])?.into())
}

pub fn vdot(builder: &mut Builder, a: Value, b: Value) -> Result<Value> {
    let a = builder.conjugated(a)?;
    if builder.shape(a) == builder.shape(b) {
        let axes = (0..builder.rank(a) as i64).collect_vec();
        return builder.tensordot(a, b, [&axes; 2]);
    }
    let (a, b) = (builder.ravel(a)?, builder.ravel(b)?);
    builder.dot(a, b)
}

pub fn inner(builder: &mut Builder, a: Value, b: Value) -> Result<Value> {
    if builder.rank(a).min(builder.rank(b)) == 0 {
        builder.dot(a, b)
    } else {
        builder.tensordot(a, b, [&[-1]; 2])
    }
}

pub fn matvec(builder: &mut Builder, a: Value, b: Value) -> Result<Value> {
    builder.einsum_exactly("...ij,...j->...i", [a, b], [-1, -1])
}

pub fn vecmat(builder: &mut Builder, a: Value, b: Value) -> Result<Value> {
    let a = builder.conjugated(a)?;
    builder.einsum_exactly("...i,...ij->...j", [a, b], [-1, -2])
}

impl Builder {
    /// An `einsum` in which the summed axes do not broadcast.
    fn einsum_exactly(&mut self, subscripts: &str, values: [Value; 2], summed: [i64; 2]) -> Result<Value> {
        let product = self.einsum(subscripts, &values)?;
        let [a, b] = [0, 1]
            .map(|side| self.axis(values[side], summed[side]).map(|axis| self.shape(values[side])[axis]));
        if a? == b? { Ok(product) } else { Err(self.blame_both(Problem::InnerSizes, values)) }
    }
}

pub fn vecdot(call: &mut Call) -> Built {
    let (a, b, axis) = (call.array("a")?, call.array("b")?, call.integer("axis")?);
    Ok(call.builder.vecdot(a, b, axis)?.into())
}

pub fn cross(call: &mut Call) -> Built {
    let (a, b) = (call.array("a")?, call.array("b")?);
    let axes = match call.optional("axis", Call::integer)? {
        Some(axis) => [axis; 3],
        None => [call.integer("axisa")?, call.integer("axisb")?, call.integer("axisc")?],
    };
    Ok(call.builder.cross(a, b, axes)?.into())
}

pub fn tensordot(call: &mut Call) -> Built {
    let (a, b, axes) = (call.array("a")?, call.array("b")?, call.object("axes"));
    let integers = |axes: &Object| axes.items().iter().map(Object::integer).collect::<Option<Vec<_>>>();
    let pairs = match (axes.integer().map(|count| count.clamp(0, limits::RANK as i64 + 1)), axes.items()) {
        (Some(count), _) => Some(((-count..0).collect(), (0..count).collect())),
        (_, [left, right]) => integers(left).zip(integers(right)),
        _ => None,
    };
    let Some((left, right)) = pairs else {
        return call
            .refuse("axes", call.builder.expected("a number of axes, or the axes of each operand", &axes));
    };
    Ok(call.builder.tensordot(a, b, [&left, &right])?.into())
}

pub fn einsum(call: &mut Call) -> Built {
    let (subscripts, operands) = (call.text("subscripts", "subscripts in quotes")?, call.arrays("*")?);
    let operands = cast(call, operands)?;
    match call.builder.einsum(&subscripts, &operands) {
        Ok(value) => Ok(value.into()),
        Err(error) => call.refuse("subscripts", error.problem.clone()).map_err(|_| error),
    }
}

/// The rewrites choose the order of the products.
pub fn multi_dot(call: &mut Call) -> Built {
    let arrays = call.arrays("arrays")?;
    let is_matrix = |(position, &array): (usize, &Value)| match call.builder.rank(array) {
        1 => position == 0 || position + 1 == arrays.len(),
        rank => rank == 2,
    };
    if arrays.len() < 2 || arrays.len() > 2 && !arrays.iter().enumerate().all(is_matrix) {
        return Err(Problem::Rank {
            operation: "multi_dot",
            expected: "two or more matrices, or vectors at the ends",
        }
        .into());
    }
    Ok(arrays[1..].iter().try_fold(arrays[0], |product, &next| call.builder.dot(product, next))?.into())
}

pub fn matrix_power(call: &mut Call) -> Built {
    let (a, count) = (call.array("a")?, call.integer("n")?);
    let Ok(count) = count.try_into() else {
        return call.refuse("n", Problem::NotImplemented("a negative power of a matrix"));
    };
    Ok(call.builder.matrix_power(a, count)?.into())
}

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
