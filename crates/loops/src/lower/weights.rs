//! Packs a constant factor into panels while compiling.

use itertools::Itertools;
use matforge_ir::{Extent, Order};

use crate::builder::Builder;
use crate::code::{IndexOp, Value};
use crate::{Buffer, Expr, Index, Layout, Read, Role, Schedule, Stage};

/// A smaller constant stays in the first cache in any layout.
const MIN_ELEMENTS: usize = 256;

/// A constant matrix whose axes are the rows of a stage's tiles and the one axis of a sum.
#[derive(Clone)]
pub struct Weights<'a> {
    bits: &'a [u64],
    buffer: &'a Buffer,
    /// The position of the first element, and the strides along the rows and along the sum.
    first: usize,
    strides: [usize; 2],
    /// The number of rows, and the cut that they are in, with its size.
    rows: usize,
    cut: Option<(usize, usize)>,
    /// How the sum goes through a panel, and the length of one.
    pub terms: Index,
    pub depth: usize,
}

impl<'a> Weights<'a> {
    /// The weights that a factor of a sum over `axes` reads, if it reads such.
    pub fn find(
        factor: &Expr,
        axes: &[usize],
        stage: &Stage,
        schedule: &Schedule,
        buffers: &'a [Buffer],
    ) -> Option<Self> {
        let (Expr::Read(Read { buffer, index, reshape: None }), &[depth_axis]) = (factor, axes) else {
            return None;
        };
        let (buffer, row_axis, cover) = (&buffers[*buffer], schedule.row_axis?, schedule.cover);
        let Role::Constant(bits) = &buffer.role else { return None };
        let shape = buffer.ty.fixed_shape()?;
        let moving = |index: &Index| index.axis.is_some() || index.shifts.depths().next().is_some();
        let (a, b) = (0..shape.len()).filter(|&own| shape[own] > 1 && moving(&index[own])).collect_tuple()?;
        let [row, term] = if index[a].axis == Some(row_axis) { [a, b] } else { [b, a] };
        let depth = index[row].shifts.depths().at_most_one().ok()?;
        let cut = depth.and_then(|depth| Some((depth, stage.nest.cuts().nth(depth)?)));
        let rows = cut.map_or(stage.extents[row_axis], |(_, cut)| cut.extent).fixed()?;
        let is_cut_evenly = cut.is_none_or(|(depth, cut)| {
            cut.size.is_multiple_of(cover.width) && stage.extents[row_axis] == cut.block(depth)
        });
        let has_whole_vectors = cover.group == cover.width || cut.is_none() && rows <= schedule.rows;
        let is_matrix =
            index[row].axis == Some(row_axis) && index[row].step == 1 && index[term].axis == Some(depth_axis);
        let strides = Order::RowMajor.strides(&shape);
        let first =
            (0..shape.len()).filter(|&own| own != term).map(|own| index[own].start * strides[own]).sum();
        let is_worth_it = bits.len() >= MIN_ELEMENTS && !schedule.is_unrolled && !schedule.is_dot;
        (is_matrix && is_cut_evenly && has_whole_vectors && is_worth_it).then(|| Self {
            bits,
            buffer,
            first,
            strides: [strides[row], strides[term]],
            rows,
            cut: cut.map(|(depth, cut)| (depth, cut.size)),
            terms: index[term],
            depth: shape[term],
        })
    }

    /// The panels of the current block. Each starts at its first row times the depth. Unless they are
    /// `needed`, the table holds other bits, which is enough for pricing.
    pub fn table(
        &self,
        builder: &mut Builder,
        stage: &Stage,
        schedule: &Schedule,
        masks_tail: bool,
        needed: bool,
    ) -> Value {
        let (width, element) = (schedule.cover.width, self.buffer.ty.element);
        let mut packed = vec![0; if needed { self.rows.next_multiple_of(width) * self.depth } else { 0 }];
        let block = self.cut.map_or(self.rows, |(_, size)| size).max(1);
        let is_fixed = schedule.row_axis.is_some_and(|axis| matches!(stage.extents[axis], Extent::Fixed(_)));
        let mut start = 0;
        while needed && start < self.rows {
            let size = block.min(self.rows - start);
            let runs =
                if is_fixed { schedule.row_runs(size) } else { schedule.run_time_row_runs(size, masks_tail) };
            for rows in runs.into_iter().flat_map(|(rows, count)| std::iter::repeat_n(rows, count)) {
                let pitch = Layout::padded([0, 1], rows, width).fixed_strides(&[rows, self.depth]).0[1];
                for (term, row) in (0..self.depth).cartesian_product(0..rows.min(self.rows - start)) {
                    let source = self.first + (start + row) * self.strides[0] + term * self.strides[1];
                    packed[start * self.depth + term * pitch + row] = self.bits[source];
                }
                start += rows;
            }
        }
        let table = builder.table(element, packed.into());
        let Some((depth, _)) = self.cut else { return table };
        let skipped =
            builder.arithmetic_with(IndexOp::Mul, builder.blocks[depth].start, self.depth * element.bytes());
        builder.offset(table, skipped)
    }
}
