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

/// As in NumPy, any byte but zero is true.
fn from_stored(builder: &Builder, stored: Value, ty: Type) -> Value {
    if stored.ty() == ty { stored } else { crate::convert(builder, stored, Element::UInt(8), Element::Bool) }
}

/// Loads the first `count` lanes of a value of type `ty`.
pub fn load(builder: &Builder, ty: Type, pointer: Value, alignment: usize, count: usize) -> Value {
    if count < ty.lanes().unwrap_or(1) {
        return load_some(builder, ty, pointer, alignment, builder.index(count as i64));
    }
    from_stored(builder, builder.load(stored_type(builder, ty), pointer, alignment), ty)
}

/// The same under a mask, for a `count` that may be known only at run time.
pub fn load_some(builder: &Builder, ty: Type, pointer: Value, alignment: usize, count: Value) -> Value {
    from_stored(builder, builder.load_leading(stored_type(builder, ty), pointer, alignment, count), ty)
}

/// Stores the first `count` lanes of a value.
pub fn store(builder: &Builder, value: Value, pointer: Value, alignment: usize, count: usize) {
    if count < lanes(value) {
        return store_some(builder, value, pointer, alignment, builder.index(count as i64));
    }
    builder.store(
        builder.cast(Opcode::LLVMZExt, value, stored_type(builder, value.ty())),
        pointer,
        alignment,
    );
}

/// The same under a mask, for a `count` that may be known only at run time.
pub fn store_some(builder: &Builder, value: Value, pointer: Value, alignment: usize, count: Value) {
    let value = builder.cast(Opcode::LLVMZExt, value, stored_type(builder, value.ty()));
    builder.store_leading(value, pointer, alignment, count);
}
