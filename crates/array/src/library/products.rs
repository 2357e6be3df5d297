//! How the arguments of the products reach the builder.

use itertools::Itertools;

use super::Call;
use super::definitions::{Built, cast};
use crate::{Builder, Object, Problem, Result, Value, limits};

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
