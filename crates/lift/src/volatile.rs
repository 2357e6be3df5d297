//! Volatile loads and stores of matrices. Each element is touched once, in order, at the access's own place.

use itertools::Itertools;
use matforge_llvm::{Builder, Opcode, Predicate, Type, Value};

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

/// Copies a large matrix between the volatile memory and a slot, an element at a time.
pub fn copy(builder: &Builder, access: Access, ty: Type, slot: Value, is_store: bool) {
    let (lanes, bytes) = (ty.lanes().unwrap_or(1), ty.element().map_or(1, |element| element.bytes()));
    let ([rows, _], stride) = access.strided.unwrap_or(([lanes, 1], builder.index(0)));
    let arguments = [access.pointer, slot, builder.resize(stride, builder.context.int(64))];
    let nothing = builder.context.tuple(&[]);
    let helper = builder.function().add_helper("matforge.copy", nothing.function(&arguments.map(Value::ty)));
    builder.call(helper.0, nothing, &arguments);

    let (builder, parameters) = (Builder::in_helper(helper, builder), helper.parameters());
    let (entry, body, exit) = (builder.block(), helper.add_block(), helper.add_block());
    builder.jump(body);
    builder.move_to(body);
    let with = |value, opcode, constant: usize| builder.binary(opcode, value, builder.index(constant as i64));
    let lane = builder.phi(builder.context.int(64));
    let column_start = builder.binary(Opcode::LLVMMul, with(lane, Opcode::LLVMUDiv, rows), parameters[2]);
    let position = builder.binary(Opcode::LLVMAdd, column_start, with(lane, Opcode::LLVMURem, rows));
    let [theirs, ours] = [(parameters[0], position), (parameters[1], lane)]
        .map(|(base, at)| builder.offset(base, with(at, Opcode::LLVMMul, bytes)));
    let (from, to) = if is_store { (ours, theirs) } else { (theirs, ours) };
    let load = builder.load(ty.scalar(), from, access.alignment.min(bytes));
    let store = builder.store(load, to, access.alignment.min(bytes));
    if is_store { store } else { load }.make_volatile();
    let next = with(lane, Opcode::LLVMAdd, 1);
    lane.add_incoming(builder.index(0), entry);
    lane.add_incoming(next, body);
    builder.close_loop(builder.compare(Predicate::LLVMIntNE, next, builder.index(lanes as i64)), body, exit);
    builder.move_to(exit);
    builder.return_tuple(&[]);
}
