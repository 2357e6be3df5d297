//! Accesses to single elements of matrices that live in memory.

use itertools::Itertools;
use matforge_emit::vectors;
use matforge_llvm::{Aliases, Builder, Function, Module, Opcode, Value};
use matforge_loops::Machine;

use crate::clobbers::is_unchanged_within_block;
use crate::operation::{Operation, matrix_type};
use crate::shapes::{is_long, lives_in_memory};

/// A shuffle that moves more lanes than this is left as it is.
const MAX_MOVED_LANES: usize = 64;

/// Rewrites the idioms that would move a whole matrix for the sake of one element.
pub fn expose_elements(function: Function, machine: Machine, aliases: &Aliases) {
    let all = |opcode| {
        function.instructions().filter(|instruction| instruction.opcode() == Some(opcode)).collect_vec()
    };
    for shuffle in all(Opcode::LLVMShuffleVector) {
        if (is_long(shuffle) || is_long(shuffle.operand(0))) && shuffle.splat().is_none() {
            unshuffle(shuffle);
        }
    }
    for select in all(Opcode::LLVMSelect).into_iter().filter(|&select| lives_in_memory(select, machine)) {
        select_one_element(select);
    }
    for store in all(Opcode::LLVMStore).into_iter().filter(|store| lives_in_memory(store.operand(0), machine))
    {
        store_elements_in_place(store, aliases);
    }
}

/// Makes accesses to single elements behind pointers scalar, and returns whether there were any. This must
/// precede LLVM's optimiser, which would carry the whole matrix from one iteration of a loop to the next.
pub fn expose_elements_early(module: Module) -> bool {
    let is_access = |instruction: &Value| {
        let pointer = match instruction.opcode() {
            Some(Opcode::LLVMStore) if is_long(instruction.operand(0)) => instruction.operand(1),
            Some(Opcode::LLVMLoad) if is_long(*instruction) => instruction.operand(0),
            _ => return false,
        };
        // A local variable does better as a value, which need not be on the stack.
        pointer.opcode() != Some(Opcode::LLVMAlloca)
    };
    let mut has_any = false;
    for function in module.functions() {
        let accesses = function.instructions().filter(is_access).collect_vec();
        let Some(aliases) = (!accesses.is_empty()).then(|| Aliases::new(function)) else { continue };
        for access in accesses {
            match access.opcode() {
                Some(Opcode::LLVMStore) => store_elements_in_place(access, &aliases),
                _ => load_element_in_place(access, &aliases),
            }
        }
        has_any = true;
    }
    has_any
}

/// Clang reads `m[i][j]` as a load of all of `m` and an extraction.
fn load_element_in_place(load: Value, aliases: &Aliases) {
    let (Some(Operation::Load(access)), Ok(user)) = (Operation::of_plain(load), load.users().exactly_one())
    else {
        return;
    };
    if user.opcode() == Some(Opcode::LLVMExtractElement)
        && !access.is_volatile
        && is_unchanged_within_block(load, user, aliases)
    {
        user.replace_with(load_element(&Builder::before(user, user), user, access.pointer, access.alignment));
        user.erase();
    }
}

/// `if (c) m[i][j] = x` comes to us as a choice between two whole matrices.
fn select_one_element(select: Value) {
    let (condition, choices) = (select.operand(0), [select.operand(1), select.operand(2)]);
    let is_update = |side: &usize| {
        let choice = choices[*side];
        choice.opcode() == Some(Opcode::LLVMInsertElement)
            && choice.operand(0) == choices[1 - side]
            && choice.users().count() == 1
    };
    let Some(side) = (0..2).find(is_update).filter(|_| condition.ty().lanes().is_none()) else { return };
    let (builder, insertion, matrix) = (Builder::before(select, select), choices[side], choices[1 - side]);
    // Where the condition fails the index may be out of range, and must not poison the matrix.
    let index = in_range(&builder, insertion.operand(2), vectors::lanes(matrix));
    let mut elements = [builder.extract_at(matrix, index); 2];
    elements[side] = insertion.operand(1);
    select.replace_with(builder.insert_at(
        matrix,
        builder.select(condition, elements[0], elements[1]),
        index,
    ));
    select.erase();
    insertion.erase();
}

/// Clang writes `m[i][j] = x` as a load of all of `m`, an insertion and a store.
fn store_elements_in_place(store: Value, aliases: &Aliases) {
    let is_private_insertion =
        |value: &Value| value.opcode() == Some(Opcode::LLVMInsertElement) && value.users().count() == 1;
    let chain = std::iter::successors(Some(store.operand(0)), |value| {
        is_private_insertion(value).then(|| value.operand(0))
    });
    let mut insertions = chain.collect_vec();
    let Some(load) = insertions.pop().filter(|_| !insertions.is_empty()) else { return };
    let (Some(Operation::Load(from)), Some(Operation::Store(to))) =
        (Operation::of_plain(load), Operation::of_plain(store))
    else {
        return;
    };
    if from.pointer != to.pointer
        || from.is_volatile
        || to.is_volatile
        || !is_unchanged_within_block(load, store, aliases)
    {
        return;
    }
    let builder = Builder::before(store, store);
    for insertion in insertions.iter().rev() {
        store_element(&builder, *insertion, to.pointer, to.alignment);
    }
    store.erase();
    insertions.into_iter().for_each(Value::erase);
}

/// LLVM turns the extraction of a lane, and its splat or its insertion elsewhere, into one shuffle. This undoes it.
fn unshuffle(shuffle: Value) {
    let (builder, mask) = (Builder::before(shuffle, shuffle), shuffle.mask());
    let sources = [shuffle.operand(0), shuffle.operand(1)];
    let element = |lane: usize| vectors::shuffle(&builder, sources, &[Some(lane)]);
    let replacement = if let Ok(&lane) = mask.iter().flatten().all_equal_value() {
        builder.shuffle(
            vectors::resize(&builder, element(lane), mask.len()),
            shuffle.ty().poison(),
            mask.iter().map(|_| Some(0)),
        )
    } else {
        // The lanes that differ from a base, whose own lanes are numbered from `first`.
        let moves = |first: Option<usize>| {
            let lanes = mask.iter().enumerate().filter_map(|(to, from)| Some((to, (*from)?)));
            lanes.filter(|&(to, from)| first.is_none_or(|first| from != first + to)).collect_vec()
        };
        let bases = [(sources[0], Some(0)), (sources[1], Some(mask.len())), (shuffle.ty().poison(), None)];
        let options = bases
            .into_iter()
            .filter(|(base, _)| base.ty() == shuffle.ty())
            .map(|(base, first)| (base, moves(first)));
        let Some((base, moves)) =
            options.min_by_key(|(_, moves)| moves.len()).filter(|(_, moves)| moves.len() <= MAX_MOVED_LANES)
        else {
            return;
        };
        moves.into_iter().fold(base, |vector, (to, from)| builder.insert(vector, element(from), to))
    };
    shuffle.replace_with(replacement);
    shuffle.erase();
}

/// `index`, or the last lane if it is beyond that.
fn in_range(builder: &Builder, index: Value, lanes: usize) -> Value {
    // An index out of range only gives poison, so LLVM may have hoisted one out of the test that guards it.
    let last = builder.index(lanes as i64 - 1);
    match index.as_constant() {
        Some(constant) => builder.index(constant.min(lanes as u64 - 1) as i64),
        None => builder.intrinsic(
            "llvm.umin",
            last.ty(),
            &[builder.resize(builder.freeze(index), last.ty()), last],
        ),
    }
}

/// The address and the alignment of one lane of `vector`, which is at `base`.
fn locate(builder: &Builder, vector: Value, index: Value, base: Value, alignment: usize) -> (Value, usize) {
    let (element, lanes) = matrix_type(vector).expect("it is a matrix");
    let index = in_range(builder, index, lanes);
    let offset = builder.binary(Opcode::LLVMMul, index, builder.index(element.bytes() as i64));
    (builder.offset(base, offset), alignment.min(element.bytes()))
}

/// Does an `insertelement` to the matrix at `base`.
pub fn store_element(builder: &Builder, insertion: Value, base: Value, alignment: usize) {
    let (pointer, alignment) = locate(builder, insertion, insertion.operand(2), base, alignment);
    vectors::store(builder, insertion.operand(1), pointer, alignment, 1);
}

/// Does an `extractelement` from the matrix at `base`.
pub fn load_element(builder: &Builder, extraction: Value, base: Value, alignment: usize) -> Value {
    let (pointer, alignment) = locate(builder, extraction.operand(0), extraction.operand(1), base, alignment);
    vectors::load(builder, extraction.ty(), pointer, alignment, 1)
}
