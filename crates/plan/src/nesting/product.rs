//! Computes a large product block by block.
//!
//! Each task owns a block of the output. It packs the factor along its vectors, and reads the other in place
//! where that is cheap. If the sum is cut too, or the output lies across the vectors, the task adds up in a
//! buffer of its own and writes the block at the end.

use itertools::Itertools;
use matforge_ir::{Extent, Op, Order, Scalar, Type};
use matforge_loops::{Advice, Cut, Expr, Index, Layout, Machine, Nest, Read, Role, Stage, Sum};

use super::block_sizes::{Array, Model};
use super::{can_cut, cut_axes, even_cut, footprint, renumbered, size, total_footprint};
use crate::candidates::axes_by_speed;
use crate::merge::merged;
use crate::program::Program;

/// Packing pays if each element is then used for more columns than one tile has.
const MIN_PACKED_USES: usize = 9;
/// Terms that lie a multiple of this apart share a few sets of the cache, and evict each other.
const CLASHING_STRIDE: usize = 1024;
const CACHE_LINE: usize = 64;

/// The sum that decides the blocks of a stage, if it is a product too large for the cache.
pub fn main_sum<'a>(program: &Program, stage: &'a Stage, machine: Machine) -> Option<&'a Sum> {
    let has_own_axis = |own: &Expr, other: &Expr| {
        (0..stage.rank)
            .any(|axis| size(stage, axis) > 1 && own.depends_on(Some(axis)) && !other.depends_on(Some(axis)))
    };
    let is_product = |sum: &&Sum| matches!(&sum.factors[..], [a, b] if !sum.axes.is_empty() && has_own_axis(a, b) && has_own_axis(b, a));
    let terms = |sum: &&Sum| sum.axes.iter().map(|&axis| size(stage, axis)).fold(1, usize::saturating_mul);
    let is_large = total_footprint(program, stage) > machine.cache_bytes / 2 && can_cut(program, stage);
    stage.value.sums().filter(is_product).max_by_key(terms).filter(|_| is_large)
}

/// Replaces the stage at `position` with its blocks, if it is a large product. Returns the end of the stages
/// that may still get loops.
pub fn block(program: &mut Program, mut position: usize, machine: Machine) -> Option<usize> {
    let own_axes = main_sum(program, &program.stages[position], machine)?.axes.clone();
    let all_axes = program.stages[position]
        .value
        .sums()
        .filter(|sum| sum.factors.len() == 2)
        .map(|sum| sum.axes.clone())
        .collect_vec();
    for (axes, side) in all_axes.iter().cartesian_product(0..2) {
        position = take_in_producer(program, position, axes, side).unwrap_or(position);
    }
    let mut stage = program.stages[position].clone();
    // The blocks are chosen for the layouts as they are.
    program.pinned.extend(stage.buffers());
    if let Some((extents, _)) = merged(&stage, &program.buffers, false) {
        stage.extents = extents;
    }
    let (mut trial, mut alone) = (program.clone(), stage.clone());
    let has_other_sums = !split_off_other_sums(&mut trial, &mut alone, &own_axes)?.is_empty();
    let blocks = Blocks::choose(&trial, &alone, has_other_sums, machine);
    stage.corner = Some(stage.written().index);
    let cuts = blocks.cuts(&slowest_first(program, stage.output));
    cut_axes(program, &mut stage, &cuts);
    let others = split_off_other_sums(program, &mut stage, &own_axes)?;
    let end = position + others.len();
    let stages = blocks.stages(program, stage);
    program.stages.splice(position..=position, others.into_iter().chain(stages));
    Some(end)
}

fn slowest_first(program: &Program, buffer: usize) -> Vec<usize> {
    program.buffers[buffer].home.layout.axes.iter().rev().map(|&(axis, _)| axis).collect()
}

/// Gives every sum but the one over `own_axes` a stage of its own, and returns those stages.
fn split_off_other_sums(program: &mut Program, stage: &mut Stage, own_axes: &[usize]) -> Option<Vec<Stage>> {
    let mut before = vec![];
    while let Some(other) =
        stage.value.sums().map(|sum| sum.axes.clone()).filter(|axes| axes != own_axes).last()
    {
        let element = stage.value.sums().find(|sum| sum.axes == other)?.element;
        let order = slowest_first(program, stage.output).into_iter().rev();
        let buffer = block_buffer(program, &stage.nest, element, &stage.extents[..stage.rank], order);
        let mut sum = take_sum(&mut stage.value, &other, &Read::whole(buffer, stage.rank))?;
        if sum.seed.as_ref().is_some_and(|seed| seed.sums().next().is_some()) {
            // The main sum is in the seed, and must stay here.
            let seeded = vec![sum.seed.take()?, Expr::Read(Read::whole(buffer, stage.rank))];
            let seeded = Expr::Apply(Op::Add, element, seeded);
            stage.value = stage.value.substitute(&mut |read| {
                if read.buffer == buffer { seeded.clone() } else { Expr::Read(read.clone()) }
            });
        }
        before.push(Stage { output: buffer, corner: None, value: Expr::Sum(Box::new(sum)), ..stage.clone() });
    }
    for axis in (stage.rank..stage.extents.len()).filter(|axis| !own_axes.contains(axis)) {
        stage.extents[axis] = Extent::Fixed(1);
    }
    Some(before)
}

/// Puts a read in the place of the sum over `axes`, and returns that sum.
fn take_sum(expr: &mut Expr, axes: &[usize], read: &Read) -> Option<Sum> {
    match expr {
        Expr::Sum(sum) if sum.axes == axes => {
            let sum = (**sum).clone();
            *expr = Expr::Read(read.clone());
            Some(sum)
        }
        Expr::Sum(sum) => take_sum(sum.seed.as_mut()?, axes, read),
        Expr::Apply(_, _, operands) => operands.iter_mut().find_map(|operand| take_sum(operand, axes, read)),
        _ => None,
    }
}

fn only_sum(stage: &Stage) -> &Sum {
    stage.value.sums().next().expect("the stage is a product")
}

/// Computes a factor while it is packed, instead of in a stage of its own, if that is cheap enough to repeat
/// for each block. Returns the product's new position.
fn take_in_producer(program: &mut Program, position: usize, axes: &[usize], side: usize) -> Option<usize> {
    let stage = &program.stages[position];
    let sum = stage.value.sums().find(|sum| sum.axes == axes && !axes.is_empty())?;
    let Expr::Read(read @ Read { reshape: None, .. }) = sum.factors[side].clone() else {
        return None;
    };
    let touches =
        program.stages.iter().enumerate().flat_map(|(at, own)| own.buffers().map(move |buffer| (at, buffer)));
    let (at, _) = touches.filter(|&(_, buffer)| buffer == read.buffer).map(|(at, _)| at).collect_tuple()?;
    let producer = &program.stages[at];
    let is_cheap = |part: &&Expr| match part {
        Expr::Apply(op, ..) => matches!(
            op,
            Op::Convert
                | Op::Neg
                | Op::Abs
                | Op::Add
                | Op::Sub
                | Op::Mul
                | Op::MulAdd
                | Op::Min
                | Op::Max
                | Op::Group(_)
                | Op::Xor
        ),
        part => matches!(part, Expr::Read(_) | Expr::Constant(..)),
    };
    let is_unchanged =
        |read: &Read| program.stages[at..position].iter().all(|later| later.output != read.buffer);

    let is_plain = read.index.iter().all(|index| index.axis.is_some_and(|axis| *index == Index::along(axis)));
    let can_move = at < position
        && producer.output == read.buffer
        && producer.corner.is_none()
        && producer.nest == stage.nest;
    let suits = program.buffers[read.buffer].role == Role::Temporary
        && !producer.needs_real_lanes
        && can_cut(program, producer);
    if !(can_move
        && suits
        && is_plain
        && producer.value.parts().iter().all(is_cheap)
        && producer.value.reads().all(is_unchanged))
    {
        return None;
    }
    let factor = producer.value.map(&mut |own| renumbered(own, |axis| read.index[axis].axis.unwrap_or(axis)));
    let keeps_its_axes = read.index.iter().all(|index| factor.depends_on(index.axis));
    keeps_its_axes.then(|| {
        program.stages[position].value.for_each_sum(&mut |sum| {
            if sum.axes == axes {
                sum.factors[side] = factor.clone();
            }
        });
        program.stages.remove(at);
        position - 1
    })
}

/// How a product is cut.
struct Blocks {
    /// By axis of the stage.
    cuts: Vec<Option<Cut>>,
    advice: Advice,
    turns_output: bool,
    /// The factor that is copied for each block, and its axes, the fastest first.
    copied: Option<(usize, Vec<usize>)>,
}

impl Blocks {
    fn choose(program: &Program, stage: &Stage, has_other_sums: bool, machine: Machine) -> Self {
        let sum = only_sum(stage);
        let sizes = (0..stage.extents.len()).map(|axis| size(stage, axis)).collect_vec();
        let array = |reads: Vec<&Read>| {
            let largest_first = reads
                .into_iter()
                .sorted_by_key(|read| usize::MAX - footprint(program, stage, read, None))
                .collect_vec();
            let axes =
                largest_first.iter().flat_map(|read| axes_by_speed(read, &program.buffers, &stage.extents));
            Array {
                axes: axes.unique().collect(),
                element_bytes: program.buffers[largest_first[0].buffer].ty.element.bytes(),
                is_constant: largest_first
                    .iter()
                    .all(|read| matches!(program.buffers[read.buffer].role, Role::Constant(_))),
            }
        };
        let factors = [0, 1].map(|side| array(sum.factors[side].reads().collect()));
        let output = array(vec![&stage.written()]);
        let is_copied = |side: usize| {
            let is_across = factors[side].axes[0] < stage.rank
                && (sizes[factors[side].axes[0]] * factors[side].element_bytes)
                    .is_multiple_of(CLASHING_STRIDE)
                && factors[side].bytes(&sizes) > (machine.cache_bytes / 4) as f64;
            // The words of a dot product are loaded whole where their terms are neighbours.
            let is_read = match &sum.factors[side] {
                Expr::Apply(Op::Group(_), _, pieces) => {
                    factors[side].axes[0] >= stage.rank
                        && pieces.iter().all(|piece| matches!(piece, Expr::Read(_)))
                }
                factor => matches!(factor, Expr::Read(_)),
            };
            is_across || !is_read
        };
        let side_of =
            |axis: usize| (0..2).filter(|&side| factors[side].axes.contains(&axis)).exactly_one().ok();
        let free = (0..stage.rank).filter(|&axis| side_of(axis).is_some());
        let fastest =
            factors.iter().chain([&output]).map(|array| array.axes[0]).filter(|&axis| axis < stage.rank);
        let models = fastest.chain(free.max_by_key(|&axis| sizes[axis])).unique().filter_map(|row_axis| {
            let side = side_of(row_axis)?;
            let model = Model {
                machine,
                sizes: &sizes,
                rank: stage.rank,
                row_axis,
                sum_bytes: sum.element.bytes(),
                lanes: machine.lanes(sum.element),
                keeps_order: !sum.freedom.reorder,
                has_other_sums,
                rows: &factors[side],
                columns: &factors[1 - side],
                copies_columns: is_copied(1 - side),
                output: &output,
            };
            Some((model.best(), model, side))
        });
        let ((_, blocks), model, side) =
            models.min_by(|a, b| a.0.0.total_cmp(&b.0.0)).expect("each factor has an axis of its own");

        let cut = |axis: usize| {
            let is_whole = stage.nest.largest(stage.extents[axis]) == Extent::Fixed(blocks[axis]);
            let granule = model.granule(axis) * if axis == model.row_axis { 2 } else { 1 };
            let is_inner = sum.axes.iter().filter(|&&own| sizes[own] > 1).skip(1).contains(&axis);
            (!(is_whole || is_inner && model.keeps_order))
                .then(|| even_cut(stage.extents[axis], blocks[axis], granule.min(blocks[axis])))
        };
        let uses: usize = (0..stage.rank)
            .filter(|&axis| side_of(axis) == Some(1 - side))
            .map(|axis| blocks[axis])
            .product();
        let packs_block = uses >= MIN_PACKED_USES || model.rows.axes[0] != model.row_axis;
        // Few uses of a factor that lies along the sum are best taken as dot products, which the search finds.
        let is_dot = uses < MIN_PACKED_USES && factors.iter().all(|factor| factor.axes[0] >= stage.rank);
        Self {
            cuts: (0..sizes.len()).map(cut).collect(),
            advice: if is_dot {
                Advice::default()
            } else {
                Advice { row_axis: Some(model.row_axis), packs_block }
            },
            turns_output: model.turns_output() && !is_dot,
            copied: model.copies_columns.then(|| (1 - side, model.columns.axes.clone())),
        }
    }

    /// Those of `axes` that are cut.
    fn cuts(&self, axes: &[usize]) -> Vec<(usize, Cut)> {
        axes.iter().filter_map(|&axis| Some((axis, self.cuts[axis]?))).collect()
    }

    /// The stages of one task.
    fn stages(&self, program: &mut Program, stage: Stage) -> Vec<Stage> {
        let (rank, slowest_first) = (stage.rank, slowest_first(program, stage.output));
        let (sum, shape) = (only_sum(&stage).clone(), stage.extents[..rank].to_vec());
        if !self.turns_output && self.cuts[rank..].iter().all(Option::is_none) {
            return self.product(program, stage);
        }
        let order = self.advice.row_axis.into_iter().chain(slowest_first.into_iter().rev()).unique();
        let sums = Read::whole(block_buffer(program, &stage.nest, sum.element, &shape, order), rank);
        let mut last = Stage { extents: shape.clone(), ..stage.clone() };
        take_sum(&mut last.value, &sum.axes, &sums);
        let mut product =
            Stage { output: sums.buffer, corner: None, value: Expr::Sum(Box::new(sum.clone())), ..stage };
        let outer = product.nest.clone();
        let mut first = None;
        cut_axes(program, &mut product, &self.cuts(&sum.axes));
        if product.nest != outer {
            // The same start as that of a sum in one piece, so that the sign of a zero is too.
            let is_exact = !sum.freedom.reorder
                && sum.element.is_float()
                && sum
                    .axes
                    .iter()
                    .all(|&axis| self.cuts[axis].is_none_or(|cut| cut.extent.fixed().is_some()));
            let zero =
                if is_exact { Scalar::Float(-0.0) } else { Scalar::identity(&sum.combiner, sum.element) };
            let seed = sum.seed.unwrap_or(Expr::Constant(sum.element, zero.to_bits(sum.element)));
            first = Some(Stage { nest: outer, ..Stage::new(sums.buffer, &shape, seed) });
            product.value.for_each_sum(&mut |sum| sum.seed = Some(Expr::Read(sums.clone())));
        }
        first.into_iter().chain(self.product(program, product)).chain([last]).collect()
    }

    /// The stage that multiplies, after any copy of a factor.
    fn product(&self, program: &mut Program, mut stage: Stage) -> Vec<Stage> {
        stage.advice = self.advice;
        let Some((side, axes)) = &self.copied else { return vec![stage] };
        let (sum, shape) = (only_sum(&stage), axes.iter().map(|&axis| stage.extents[axis]).collect_vec());
        let buffer = block_buffer(program, &stage.nest, sum.element, &shape, 0..axes.len());
        let in_copy =
            |index: &Index| Index { axis: axes.iter().position(|&own| Some(own) == index.axis), ..*index };
        let value = sum.factors[*side]
            .map(&mut |read| Read { index: read.index.iter().map(in_copy).collect(), ..read.clone() });
        let copy = Stage {
            nest: stage.nest.clone(),
            needs_real_lanes: stage.needs_real_lanes,
            ..Stage::new(buffer, &shape, value)
        };
        let read = Read { buffer, index: axes.iter().copied().map(Index::along).collect(), reshape: None };
        stage.value.for_each_sum(&mut |sum| sum.factors[*side] = Expr::Read(read.clone()));
        vec![copy, stage]
    }
}

/// A temporary for one block. Its rows are an odd number of lines apart, so that they spread over the cache.
fn block_buffer(
    program: &mut Program,
    nest: &Nest,
    element: matforge_ir::Element,
    shape: &[Extent],
    order: impl Iterator<Item = usize>,
) -> usize {
    let shape = shape.iter().map(|&extent| nest.largest(extent)).collect_vec();
    let mut layout = Layout::dense(order);
    let row_bytes = shape[layout.axes[0].0].fixed().unwrap_or(0) * element.bytes();
    if let (Some((_, stride)), true) = (layout.axes.get_mut(1), row_bytes > CACHE_LINE) {
        *stride = Some(Extent::Fixed((row_bytes.div_ceil(CACHE_LINE) | 1) * CACHE_LINE / element.bytes()));
    }
    let buffer = program.temporary(&Type { element, shape }, Order::RowMajor);
    program.buffers[buffer].home.layout = layout;
    program.pinned.push(buffer);
    buffer
}
