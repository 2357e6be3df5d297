//! Volatile loads and stores of matrices. Each column is touched once, in order, at the access's own place.

use itertools::Itertools;
use matforge_llvm::{Builder, Opcode, Type, Value};

use crate::held::concatenate;
use crate::operation::Access;

/// The address, the alignment and the length of each run of elements that an access of type `ty` touches.
fn runs(builder: &Builder, access: Access, ty: Type) -> impl Iterator<Item = (Value, usize, usize)> {
    let bytes = ty.element().map_or(1, |element| element.bytes());
    let whole = ([ty.lanes().unwrap_or(1), 1], builder.index(0));
    let ([rows, columns], stride) = access.strided.unwrap_or(whole);
    let stride = builder.resize(stride, builder.context.int(64));
    (0..columns).map(move |column| {
        let offset = builder.binary(Opcode::LLVMMul, stride, builder.index((column * bytes) as i64));
        let alignment = if column == 0 { access.alignment } else { access.alignment.min(bytes) };
        (builder.offset(access.pointer, offset), alignment, rows)
    })
}

/// Loads a small matrix as a flat vector.
pub fn load(builder: &Builder, access: Access, ty: Type) -> Value {
    let load_run = |(pointer, alignment, length)| {
        let run = builder.load(ty.scalar().vector(length), pointer, alignment);
        run.make_volatile();
        run
    };
    concatenate(builder, runs(builder, access, ty).map(load_run).collect_vec().into_iter())
}

/// Stores a small matrix from a flat vector.
pub fn store(builder: &Builder, access: Access, flat: Value) {
    for (column, (pointer, alignment, length)) in runs(builder, access, flat.ty()).enumerate() {
        let run = builder.shuffle(flat, flat.ty().poison(), (column * length..).take(length).map(Some));
        builder.store(run, pointer, alignment).make_volatile();
    }
}

/// Copies a large matrix between the volatile memory and a slot.
pub fn copy(builder: &Builder, access: Access, ty: Type, slot: Value, is_store: bool) {
    for (column, (pointer, _, length)) in runs(builder, access, ty).enumerate() {
        let bytes = length * ty.element().map_or(1, |element| element.bytes());
        let own = builder.offset(slot, builder.index((column * bytes) as i64));
        let (to, from) = if is_store { (pointer, own) } else { (own, pointer) };
        builder.move_bytes(to, from, bytes, true);
    }
}
