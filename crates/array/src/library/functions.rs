//! The signature of each function other than the elementwise ones, and what builds it.

use super::creation::*;
use super::definitions::*;
use super::products::*;
use super::reductions::*;
use super::shapes::*;
use super::{BuiltIn, Usage, entry};
use crate::{Builder, Reduction, Value};

pub fn all() -> Vec<BuiltIn> {
    use Usage::{Either, Function, Spread};
    vec![
        entry("where(condition, x, y)", Function, select),
        entry("clip(a, min=None, max=None, *, a_min=None, a_max=None)", Either, clip),
        entry("round(a, decimals=0)", Either, round),
        entry("angle(z, deg=False)", Function, angle),
        entry("astype(x, dtype)", Either, astype),
        // Products.
        entry("matmul(x1, x2, *, dtype=None)", Function, matmul),
        entry("dot(a, b)", Either, |call| pair(call, Builder::dot)),
        entry("vdot(a, b)", Function, |call| pair(call, vdot)),
        entry("inner(a, b)", Function, |call| pair(call, inner)),
        entry("outer(a, b)", Function, |call| pair(call, Builder::outer)),
        entry("kron(a, b)", Function, |call| pair(call, Builder::kron)),
        entry("matvec(a, b)", Function, |call| pair(call, matvec)),
        entry("vecmat(a, b)", Function, |call| pair(call, vecmat)),
        entry("vecdot(a, b, *, axis=-1)", Function, vecdot),
        entry("cross(a, b, axisa=-1, axisb=-1, axisc=-1, axis=None)", Function, cross),
        entry("tensordot(a, b, axes=2)", Function, tensordot),
        entry("einsum(subscripts, *operands, dtype=None, optimize=False)", Function, einsum),
        entry("linalg.multi_dot(arrays)", Function, multi_dot),
        entry("linalg.matrix_power(a, n)", Function, matrix_power),
        // Reductions.
        entry("sum(a, axis=None, dtype=None, *, keepdims=False)", Either, |call| total(call, Reduction::Sum)),
        entry("prod(a, axis=None, dtype=None, *, keepdims=False)", Either, |call| {
            total(call, Reduction::Product)
        }),
        entry("mean(a, axis=None, dtype=None, *, keepdims=False)", Either, |call| {
            total(call, Reduction::Mean)
        }),
        entry("max(a, axis=None, *, keepdims=False)", Either, |call| reduce(call, Reduction::Max)),
        entry("min(a, axis=None, *, keepdims=False)", Either, |call| reduce(call, Reduction::Min)),
        entry("any(a, axis=None, *, keepdims=False)", Either, |call| reduce(call, Reduction::Any)),
        entry("all(a, axis=None, *, keepdims=False)", Either, |call| reduce(call, Reduction::All)),
        entry("argmax(a, axis=None, *, keepdims=False)", Either, |call| position_of(call, Reduction::Max)),
        entry("argmin(a, axis=None, *, keepdims=False)", Either, |call| position_of(call, Reduction::Min)),
        entry("var(a, axis=None, dtype=None, *, ddof=0, keepdims=False)", Either, |call| {
            variance(call).map(Into::into)
        }),
        entry("std(a, axis=None, dtype=None, *, ddof=0, keepdims=False)", Either, deviation),
        entry("cumsum(a, axis=None, dtype=None)", Either, |call| accumulate(call, Reduction::Sum)),
        entry("cumprod(a, axis=None, dtype=None)", Either, |call| accumulate(call, Reduction::Product)),
        entry("trace(a, offset=0, axis1=0, axis2=1)", Either, |call| diagonal(call, Builder::trace)),
        entry("linalg.norm(x, ord=None, axis=None, keepdims=False)", Function, norm),
        entry("diff(a, n=1, axis=-1)", Function, diff),
        // Shapes.
        entry("len(a)", Function, length),
        entry("transpose(a, axes=None)", Spread, |call| along_axes(call, "axes", Builder::transpose)),
        entry("matrix_transpose(a)", Function, |call| one(call, Builder::mt)),
        entry("swapaxes(a, axis1, axis2)", Either, swapaxes),
        entry("moveaxis(a, source, destination)", Function, moveaxis),
        entry("reshape(a, shape)", Spread, reshape),
        entry("ravel(a)", Either, |call| one(call, Builder::ravel)),
        entry("flatten(a)", Either, |call| one(call, Builder::ravel)),
        entry("squeeze(a, axis=None)", Either, |call| along_axes(call, "axis", Builder::squeeze)),
        entry("expand_dims(a, axis)", Function, expand_dims),
        entry("atleast_1d(a)", Function, |call| one(call, |builder, a| builder.with_rank(a, 1))),
        entry("atleast_2d(a)", Function, |call| one(call, |builder, a| builder.with_rank(a, 2))),
        entry("atleast_3d(a)", Function, |call| one(call, atleast_3d)),
        entry("broadcast_to(array, shape)", Function, broadcast_to),
        entry("flip(a, axis=None)", Function, |call| along_axes(call, "axis", Builder::flip)),
        entry("roll(a, shift, axis=None)", Function, roll),
        entry("repeat(a, repeats, axis=None)", Either, repeat),
        entry("tile(A, reps)", Function, tile),
        entry("take(a, indices, axis=None)", Either, take),
        entry("diagonal(a, offset=0, axis1=0, axis2=1)", Either, |call| diagonal(call, Builder::diagonals)),
        entry("diag(v, k=0)", Function, |call| offset(call, "v", Builder::diag)),
        entry("tril(m, k=0)", Function, |call| {
            offset(call, "m", |builder, m, k| builder.triangle(m, k, true))
        }),
        entry("triu(m, k=0)", Function, |call| {
            offset(call, "m", |builder, m, k| builder.triangle(m, k, false))
        }),
        // Joins and splits.
        entry("concatenate(arrays, axis=0)", Function, concatenate),
        entry("stack(arrays, axis=0)", Function, stack),
        entry("vstack(tup)", Function, |call| stack_along(call, 0, |builder, a| builder.with_rank(a, 2))),
        entry("hstack(tup)", Function, |call| stack_along(call, 1, |builder, a| builder.with_rank(a, 1))),
        entry("dstack(tup)", Function, |call| stack_along(call, 2, atleast_3d)),
        entry("column_stack(tup)", Function, |call| stack_along(call, 1, column)),
        entry("block(arrays)", Function, block),
        entry("unstack(x, *, axis=0)", Function, unstack),
        entry("split(ary, indices_or_sections, axis=0)", Function, |call| split(call, None, true)),
        entry("array_split(ary, indices_or_sections, axis=0)", Function, |call| split(call, None, false)),
        entry("vsplit(ary, indices_or_sections)", Function, |call| split(call, Some(0), true)),
        entry("hsplit(ary, indices_or_sections)", Function, |call| split(call, Some(1), true)),
        entry("dsplit(ary, indices_or_sections)", Function, |call| split(call, Some(2), true)),
        // New arrays.
        entry("array(object, dtype=None)", Function, |call| convert(call, "object")),
        entry("asarray(a, dtype=None)", Function, |call| convert(call, "a")),
        entry("copy(a)", Either, |call| one(call, |_, a| Ok(a))),
        entry("zeros(shape, dtype=None)", Function, |call| filled(call, Builder::zeros)),
        entry("empty(shape, dtype=None)", Function, |call| filled(call, Builder::zeros)),
        entry("ones(shape, dtype=None)", Function, |call| filled(call, Builder::ones)),
        entry("full(shape, fill_value, dtype=None)", Function, full),
        entry("zeros_like(a, dtype=None)", Function, |call| like(call, Some(Value::integer(0)))),
        entry("empty_like(a, dtype=None)", Function, |call| like(call, Some(Value::integer(0)))),
        entry("ones_like(a, dtype=None)", Function, |call| like(call, Some(Value::integer(1)))),
        entry("full_like(a, fill_value, dtype=None)", Function, |call| like(call, None)),
        entry("eye(N, M=None, k=0, dtype=None)", Function, |call| banded(call, Builder::eye)),
        entry("tri(N, M=None, k=0, dtype=None)", Function, |call| banded(call, Builder::tri)),
        entry("identity(n, dtype=None)", Function, identity),
        entry("arange(start, stop=None, step=1, dtype=None)", Function, arange),
        entry("linspace(start, stop, num=50, endpoint=True, *, dtype=None)", Function, linspace),
    ]
}
