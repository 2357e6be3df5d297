//! Shuffles and memory accesses on values that may be scalars or vectors of any length.

use matforge_ir::Element;
use matforge_llvm::{Builder, Opcode, Type, Value};

/// The number of lanes; a scalar has one.
pub fn lanes(value: Value) -> usize {
    value.ty().lanes().unwrap_or(1)
}

/// `value` as a vector of `length` lanes. New lanes are poison.
pub fn resize(builder: &Builder, value: Value, length: usize) -> Value {
    match value.ty().lanes() {
        None => builder.insert(value.ty().vector(length).poison(), value, 0),
        Some(own) if own == length => value,
        Some(own) => {
            builder.shuffle(value, value.ty().poison(), (0..length).map(|lane| (lane < own).then_some(lane)))
        }
    }
}

/// Picks lanes of `a` and then of `b`, numbered through. One lane gives a scalar.
pub fn shuffle(builder: &Builder, [a, b]: [Value; 2], mask: &[Option<usize>]) -> Value {
    let first = lanes(a);
    if let [only] = mask {
        let (source, lane) =
            only.map_or((a, 0), |lane| if lane < first { (a, lane) } else { (b, lane - first) });
        return if source.ty().lanes().is_some() { builder.extract(source, lane) } else { source };
    }
    let length = first.max(lanes(b));
    let wide = resize(builder, a, length);
    let second = if a == b { wide.ty().poison() } else { resize(builder, b, length) };
    let renumbered = |lane: usize| match lane.checked_sub(first) {
        Some(lane) if a != b => lane + length,
        Some(lane) => lane,
        None => lane,
    };
    builder.shuffle(wide, second, mask.iter().map(|lane| lane.map(renumbered)))
}

/// What values of a type are in memory: truth values are bytes.
fn stored_type(builder: &Builder, ty: Type) -> Type {
    let byte = builder.context.int(8);
    if ty.element() == Some(Element::Bool) { ty.lanes().map_or(byte, |lanes| byte.vector(lanes)) } else { ty }
}

/// Loads the first `count` lanes of a value of type `ty`.
pub fn load(builder: &Builder, ty: Type, pointer: Value, alignment: usize, count: usize) -> Value {
    let stored = stored_type(builder, ty);
    let value = if count < ty.lanes().unwrap_or(1) {
        builder.load_leading(stored, pointer, alignment, count)
    } else {
        builder.load(stored, pointer, alignment)
    };
    builder.cast(Opcode::LLVMTrunc, value, ty)
}

/// Stores the first `count` lanes of a value.
pub fn store(builder: &Builder, value: Value, pointer: Value, alignment: usize, count: usize) {
    let value = builder.cast(Opcode::LLVMZExt, value, stored_type(builder, value.ty()));
    if count < lanes(value) {
        builder.store_leading(value, pointer, alignment, count);
    } else {
        builder.store(value, pointer, alignment);
    }
}
