//! Runs a batch chunk by chunk, in whichever form is priced lowest.

use std::ops::Range;

use itertools::Itertools;
use matforge_ir::{Extent, Order, Type};
use matforge_loops::{Advice, Cut, Expr, Index, Loop, Machine, Nest, Read, Role, Shifts, Stage};
use rustc_hash::{FxHashMap, FxHashSet};

use super::batch::{Batch, least_items};
use super::{accesses, even_cut, moves, renumbered, shifted};
use crate::candidates::{fastest_axis, lanes_of};
use crate::program::Program;

/// About what stays in the first cache from one stage to the next.
const CHUNK_BYTES: usize = 24 << 10;
/// The most that one stage may touch when each lane holds an item.
const MAX_LANES_BYTES: usize = 96 << 10;
/// Chunks that are the columns of tiles come in multiples of this, which most tiles divide.
const TILE_COLUMNS: usize = 12;
/// Threads share the items if there are this many, and otherwise the work within each large one.
const MANY_ITEMS: usize = 32;

/// What one iteration computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    /// Everything: there is no loop.
    Whole,
    /// One item, with vectors within it.
    Single,
    /// Several items, as one more axis to tile.
    Rows(Cut),
    /// An item in each of this many lanes. Operands are turned on the way in, and results on the way out.
    Lanes(usize),
}

/// Puts a loop around the batch if that pays. Returns the end of the stages that may still get loops.
pub fn fuse(
    program: &mut Program,
    batch: &Batch,
    machine: Machine,
    price: &mut dyn FnMut(&Program) -> f64,
) -> Option<usize> {
    let forms = forms(program, batch, machine);
    let mut priced = |form: Form| {
        let mut trial = program.clone();
        let range = apply(&mut trial, batch, form, machine);
        trial.stages = trial.stages.drain(range).collect();
        // The price counts at least one whole chunk.
        let items = form.cut(batch).map_or(1, |cut| cut.size).max(batch.extent.expected());
        (form.penalty() * price(&trial) / items as f64, form)
    };
    let form = match forms[..] {
        [only] => only,
        _ => forms.into_iter().map(&mut priced).min_by(|a, b| a.0.total_cmp(&b.0))?.1,
    };
    let has_large_items = batch.bytes(program).0 > CHUNK_BYTES;
    let range = apply(program, batch, form, machine);
    Some(if form == Form::Single && has_large_items { range.end } else { range.start })
}

impl Form {
    /// What prices miss: many items do not quite stay in the first cache, and turning them overlaps no arithmetic.
    fn penalty(self) -> f64 {
        match self {
            Self::Whole | Self::Single => 1.0,
            Self::Lanes(_) => 1.15,
            Self::Rows(_) => 1.35,
        }
    }
    fn cut(self, batch: &Batch) -> Option<Cut> {
        match self {
            Self::Whole => None,
            Self::Single => Some(Cut { extent: batch.extent, size: 1 }),
            Self::Rows(cut) => Some(cut),
            Self::Lanes(size) => Some(Cut { extent: batch.extent, size }),
        }
    }
}

fn forms(program: &Program, batch: &Batch, machine: Machine) -> Vec<Form> {
    let ((item, shared), stages) = (batch.bytes(program), batch.stages(program));
    let lanes =
        stages.clone().map(|(stage, _)| lanes_of(stage, &program.buffers, machine)).min().unwrap_or(1);
    let is_fastest = |(stage, axis): (&Stage, usize)| {
        let is_given =
            |read: &&Read| program.buffers[read.buffer].role != Role::Temporary && moves(read, axis);
        let reads = accesses(stage);
        reads
            .iter()
            .filter(is_given)
            .map(|read| fastest_axis(read, &program.buffers, &stage.extents) == Some(axis))
            .collect_vec()
    };
    let are_fastest = stages.clone().flat_map(is_fastest).collect_vec();
    let is_along_vectors = are_fastest.contains(&true) && !are_fastest.contains(&false);
    let mut forms = vec![];
    let least = stages.clone().map(|(stage, axis)| least_items(program, stage, axis)).max().unwrap_or(1);
    let is_along_vectors = is_along_vectors || least > 1 && batch.is_large(program, machine);
    if !is_along_vectors {
        forms.push(Form::Single);
    }
    // Large shared operands are read once a chunk, so their chunks are larger.
    let bytes = if batch.members.len() > 1 { (4 * shared).max(CHUNK_BYTES) } else { usize::MAX };
    let rows = bytes.min(machine.cache_bytes / 4) / item.max(1);
    let is_narrow = stages.clone().any(|(stage, _)| stage.rank == 1);
    if !batch.is_large(program, machine) {
        forms.push(Form::Whole);
    } else if is_along_vectors || is_narrow && rows >= 2 * lanes {
        forms.push(Form::Rows(even_cut(
            batch.extent,
            rows.max(8 * lanes).next_multiple_of(4 * lanes),
            4 * lanes,
        )));
    } else if rows >= TILE_COLUMNS / 2 || shared > item {
        forms.push(Form::Rows(even_cut(
            batch.extent,
            rows.max(1).next_multiple_of(TILE_COLUMNS),
            TILE_COLUMNS,
        )));
    }
    let all_accesses = stages.clone().flat_map(|(stage, _)| accesses(stage)).collect_vec();
    let can_turn = |(stage, axis): (&Stage, usize)| {
        let is_small = |read: &Read| {
            let own = read.index.iter().positions(|index| index.axis == Some(axis)).exactly_one();
            let item = own.ok().and_then(|own| item_type(program, read, own, 1).fixed_shape());
            let moves_on = |index: &Index| is_held(index) && stage.expected_extent(index.axis) > 1;
            let is_held_alike = |other: &Read| other.buffer != read.buffer || held(other) == held(read);
            item.is_some_and(|shape| {
                shape.into_iter().fold(machine.vector_bytes, usize::saturating_mul) <= MAX_LANES_BYTES
            }) && !read.index.iter().any(moves_on)
                && (!batch.written.contains_key(&read.buffer) || all_accesses.iter().all(is_held_alike))
        };
        let is_fixed = |(own, extent): (usize, &Extent)| own == axis || extent.fixed().is_some();
        stage.extents.iter().enumerate().all(is_fixed)
            && !stage.needs_real_lanes
            && accesses(stage).iter().filter(|read| moves(read, axis)).all(is_small)
    };
    if lanes > 1
        && item.saturating_mul(lanes) <= MAX_LANES_BYTES
        && !is_along_vectors
        && stages.clone().all(can_turn)
    {
        forms.push(Form::Lanes(lanes));
    }
    forms
}

/// Whether an outer loop or an offset chooses the position, so that a chunk has only that one.
fn is_held(index: &Index) -> bool {
    index.shifts != Shifts::NONE || index.offset.is_some()
}

/// Each axis whose position is held, with that position.
fn held(read: &Read) -> Vec<(usize, Index)> {
    let positions = read.index.iter().map(|&index| Index { axis: None, ..index });
    positions.enumerate().filter(|(_, index)| is_held(index)).collect()
}

/// The array that `read` sees, with `items` along its axis `own`, which moves to the end.
fn item_type(program: &Program, read: &Read, own: usize, items: usize) -> Type {
    let ty = &program.buffers[read.buffer].ty;
    let mut shape = read.reshape.as_ref().map_or(&ty.shape, |(_, shape)| shape).clone();
    held(read).into_iter().for_each(|(axis, _)| shape[axis] = Extent::Fixed(1));
    shape.remove(own);
    shape.push(Extent::Fixed(items));
    Type { element: ty.element, shape }
}

/// Moves the members to the place of the last, in a loop. Returns where they are.
fn apply(program: &mut Program, batch: &Batch, form: Form, machine: Machine) -> Range<usize> {
    let positions = batch.members.iter().map(|&(position, _)| position).collect_vec();
    let start = positions[positions.len() - 1] + 1 - positions.len();
    let is_parallel = batch.bytes(program).0 <= machine.cache_bytes
        || batch.extent.fixed().is_some_and(|items| items >= MANY_ITEMS);
    let members = batch.stages(program).map(|(stage, axis)| (stage.clone(), axis)).collect_vec();
    let mut numbers = 0..;
    program
        .stages
        .retain(|_| numbers.next().is_none_or(|position| positions.binary_search(&position).is_err()));
    let outside: FxHashSet<_> = program.stages.iter().flat_map(Stage::buffers).collect();
    let is_kept =
        |buffer: &usize| outside.contains(buffer) || program.buffers[*buffer].role != Role::Temporary;
    let kept = batch.written.keys().copied().filter(is_kept).collect();
    let stages = match form.cut(batch) {
        None => members.into_iter().map(|(stage, _)| stage).collect(),
        Some(cut) => {
            let (outer, id) = (&members[0].0.nest, program.new_loop());
            let nest = outer.with(Loop { id, cuts: vec![cut], is_parallel });
            let mut chunk = Chunk { program, batch, cut, depth: outer.depth(), nest, kept };
            if let Form::Lanes(_) = form { chunk.in_lanes(members) } else { chunk.in_place(members) }
        }
    };
    let range = start..start + stages.len();
    program.stages.splice(start..start, stages);
    range
}

struct Chunk<'a> {
    program: &'a mut Program,
    batch: &'a Batch,
    cut: Cut,
    depth: usize,
    nest: Nest,
    /// The buffers that the members write and others need. The rest hold one chunk only.
    kept: FxHashSet<usize>,
}

impl Chunk<'_> {
    fn is_local(&self, buffer: usize) -> bool {
        self.batch.written.contains_key(&buffer) && !self.kept.contains(&buffer)
    }

    /// The stages, working on the operands and results where they are.
    fn in_place(&mut self, members: Vec<(Stage, usize)>) -> Vec<Stage> {
        let items = Extent::Fixed(self.cut.size);
        for (&buffer, &axis) in &self.batch.written {
            if self.is_local(buffer) {
                self.program.buffers[buffer].ty.shape[axis] = items;
            }
        }
        let narrow = |(mut stage, axis): (Stage, usize)| {
            stage.value = stage.value.map(&mut |read| match read.reshape.clone() {
                _ if !self.is_local(read.buffer) => shifted(read, axis, self.depth),
                Some((order, shape)) => {
                    Read { reshape: Some((order, [&[items], &shape[1..]].concat())), ..read.clone() }
                }
                None => read.clone(),
            });
            if !self.is_local(stage.output) {
                stage.corner = Some(shifted(&stage.written(), axis, self.depth).index);
            }
            stage.extents[axis] = self.cut.block(self.depth);
            Stage { nest: self.nest.clone(), ..stage }
        };
        members.into_iter().map(narrow).collect()
    }

    /// The stages, working on copies whose last and fastest axis is the batch. Lanes that a short chunk leaves
    /// unfilled are computed too, from whatever they hold, and are never copied out.
    fn in_lanes(&mut self, members: Vec<(Stage, usize)>) -> Vec<Stage> {
        let (mut stages, mut turned) = (vec![], FxHashMap::<Read, usize>::default());
        let (items, written) = (self.cut.size, &self.batch.written);
        let last_writer: FxHashMap<_, _> =
            members.iter().enumerate().map(|(at, (stage, _))| (stage.output, at)).collect();
        for (at, (mut stage, axis)) in members.iter().cloned().enumerate() {
            let rank = stage.rank;
            let number =
                |old: usize| if old == axis { rank - 1 } else { old - usize::from(old > axis && old < rank) };
            let mut turn = |read: &Read, is_write: bool| {
                let Some(own) = read.index.iter().position(|index| index.axis == Some(axis)) else {
                    return renumbered(read, number);
                };
                let source = self.source(read, own);
                let buffer = *turned.entry(source.clone()).or_insert_with(|| {
                    let ty = item_type(self.program, &source, own, items);
                    let buffer = self.program.temporary(&ty, Order::RowMajor);
                    self.program.pinned.push(buffer);
                    // What the members write only in part may hold more from before.
                    let has_writer_outside =
                        || self.program.stages.iter().any(|other| other.output == read.buffer);
                    if !is_write || has_writer_outside() {
                        stages.push(self.copy_in(&source, own, buffer));
                    }
                    buffer
                });
                let local = |&index: &Index| {
                    if is_held(&index) { Index { axis: index.axis, ..Index::FIRST } } else { index }
                };
                let mut index = read.index.iter().map(local).collect_vec();
                index.remove(own);
                index.push(Index::along(axis));
                let is_reshaped = read.reshape.is_some() && written.contains_key(&read.buffer);
                let reshape =
                    is_reshaped.then(|| (Order::RowMajor, item_type(self.program, read, own, items).shape));
                renumbered(&Read { buffer, index, reshape }, number)
            };
            stage.value = stage.value.map(&mut |read| turn(read, false));
            let output = stage.written();
            let target = turn(&output, true);
            if let Expr::Linear(linear) = &mut stage.value {
                linear.first_own_axis = number(linear.first_own_axis);
            }
            stage.extents.remove(axis);
            stage.extents.insert(rank - 1, Extent::Fixed(items));
            let (corner, advice) =
                (stage.corner.map(|_| target.index), Advice { row_axis: Some(rank - 1), ..stage.advice });
            stages.push(Stage { output: target.buffer, corner, advice, nest: self.nest.clone(), ..stage });
            if self.kept.contains(&output.buffer) && last_writer[&output.buffer] == at {
                stages.push(self.copy_out(target.buffer, &output, axis));
            }
        }
        stages
    }

    /// Every element of the items that a read takes from, where its index `own` follows the batch.
    fn source(&self, read: &Read, own: usize) -> Read {
        let is_written = self.batch.written.contains_key(&read.buffer);
        let rank = if is_written { self.program.buffers[read.buffer].ty.rank() } else { read.index.len() };
        let mut index = Index::identity(rank - 1);
        index.insert(own, Index { axis: Some(rank - 1), ..read.index[own] });
        held(read).into_iter().for_each(|(axis, position)| index[axis] = position);
        Read { buffer: read.buffer, index, reshape: read.reshape.clone().filter(|_| !is_written) }
    }

    fn copy_in(&self, source: &Read, own: usize, turned: usize) -> Stage {
        let mut shape = item_type(self.program, source, own, 1).shape;
        let last = shape.len() - 1;
        shape[last] = self.cut.block(self.depth);
        let value = Expr::Read(shifted(source, last, self.depth));
        Stage { nest: self.nest.clone(), ..Stage::new(turned, &shape, value) }
    }

    fn copy_out(&self, turned: usize, output: &Read, axis: usize) -> Stage {
        let mut shape = self.program.buffers[output.buffer].ty.shape.clone();
        let mut whole = Read::whole(output.buffer, shape.len());
        for (own, position) in held(output) {
            (shape[own], whole.index[own]) = (Extent::Fixed(1), Index { axis: Some(own), ..position });
        }
        shape[axis] = self.cut.block(self.depth);
        let index = (0..shape.len()).filter(|&own| own != axis).chain([axis]).map(Index::along).collect();
        let stage =
            Stage::new(output.buffer, &shape, Expr::Read(Read { buffer: turned, index, reshape: None }));
        Stage { corner: Some(shifted(&whole, axis, self.depth).index), nest: self.nest.clone(), ..stage }
    }
}
