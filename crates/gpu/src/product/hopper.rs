//! Large products on Hopper.
//!
//! A group stays on its multiprocessor and takes tile after tile. One thread has the copy engine fill a ring of
//! stages in shared memory, while two warpgroups multiply them with `wgmma`. Each stage has a barrier that says it is
//! full and one that says it is empty, so the next tile is already loading while the last is stored.

use itertools::{Itertools, iproduct};
use matforge_ir::{Element, Extent};
use matforge_llvm::{Opcode, Value};
use matforge_loops::{Expr, Index};

use super::Product;
use super::tile::{Place, Tile};
use crate::array::{Array, Run, Source};
use crate::int::Int;
use crate::kernel::{Grid, Kernel, VECTOR_BYTES, WAVE};
use crate::{Family, Formula, Gpu, KernelArgument, Operator, TensorMap};

const WARPGROUP: usize = 4 * WAVE;
/// The warpgroups that multiply, and the rows that each takes.
const CONSUMERS: usize = 2;
const ROWS: usize = 64;
/// The swizzle works on lines of 128 bytes. So that is the depth of a step, and the width of a transposed block.
const LINE_BYTES: usize = 128;
/// The depth of one instruction.
const DEPTH_BYTES: usize = 32;
/// What the ring may take, of the 227 KiB that a group can have.
const RING_BYTES: usize = 192 << 10;
const BARRIER_BYTES: usize = 8;
/// The registers of each thread. A multiprocessor has 512 for one thread of each warpgroup.
const PRODUCER_REGISTERS: usize = 40;
const CONSUMER_REGISTERS: usize = 232;
/// The multiprocessors of an H100. Wide tiles pay only if there are nearly enough to go round.
const TYPICAL_PROCESSORS: u64 = 132;

/// A factor that the copy engine can fetch.
struct Factor {
    map: TensorMap,
    /// The axis of the stage along each axis of the map.
    axes: Vec<usize>,
    is_along_depth: bool,
    /// What must be zero for the copy engine to take it.
    obstacles: Vec<Formula>,
}

impl Factor {
    fn of(product: &Product, side: usize, rows: usize, arrays: &[Array]) -> Option<Self> {
        let Expr::Read(read) = &product.sum.factors[side] else { return None };
        let (array, bytes) = (&arrays[read.buffer], product.unit.factors()[side].bytes());
        let Source::Memory(address) = &array.source else { return None };
        let (terms, own) = (array.terms(read), [product.depth, product.sides[side]]);
        let (moving, still): (Vec<_>, Vec<_>) = terms.iter().partition(|(index, _)| index.axis.is_some());
        let mut axes = moving.iter().filter_map(|(index, _)| index.axis).collect_vec();
        let is_forward = |(index, _): &&(Index, Formula)| index.step > 0;
        if axes.len() > 5
            || !axes.iter().all_unique()
            || !moving.iter().all(is_forward)
            || !own.iter().all(|axis| axes.contains(axis))
        {
            return None;
        }
        let fastest =
            Some(axes[0]).filter(|&axis| axis == own[0] || axis == own[1] && product.unit.can_transpose())?;
        let mut obstacles =
            array.obstacles(read, Run { axis: fastest, length: VECTOR_BYTES / bytes }, true)?;
        let start: Formula =
            moving.iter().chain(&still).map(|(index, stride)| stride.clone() * index.start).sum();
        let mut strides =
            moving.iter().map(|(index, stride)| stride.clone() * (bytes * index.step as usize)).collect_vec();
        // A tile spans the first two axes of the map.
        let second = axes.iter().rposition(|axis| own.contains(axis))?;
        axes.swap(1, second);
        strides.swap(1, second);
        let sizes = axes.iter().map(|&axis| Formula::from(product.stage.extents[axis])).collect_vec();
        obstacles.extend(sizes.iter().flat_map(|size| [size.is_zero(), size.clone() / (1 << 31)]));
        obstacles.extend(terms.iter().flat_map(|(_, stride)| [stride.is_zero(), stride.clone() / (1 << 32)]));
        let is_along_depth = fastest == product.depth;
        let mut tile = vec![1; axes.len()];
        tile[..2]
            .copy_from_slice(&[LINE_BYTES / bytes, if is_along_depth { rows } else { LINE_BYTES / bytes }]);
        let map = TensorMap {
            address: address.clone() + start * bytes,
            element_bytes: bytes,
            sizes,
            strides: strides.split_off(1),
            tile,
        };
        let is_possible = obstacles.iter().all(|obstacle| obstacle.constant().is_none_or(|value| value == 0));
        is_possible.then_some(Self { map, axes, is_along_depth, obstacles })
    }

    /// The "matrix descriptor" of the PTX ISA, for the tile at `start` in shared memory, from a row and a depth in bytes.
    fn descriptor(&self, start: Int, row: Int, depth: usize) -> Value {
        const SWIZZLE_128: usize = 1 << 62;
        let line = LINE_BYTES / self.map.element_bytes;
        let further = if self.is_along_depth { depth } else { depth * line };
        // The distance to the next transposed block, and to the next eight lines.
        let (leading, stride) = (line * LINE_BYTES, 8 * LINE_BYTES);
        let address = (start + row * LINE_BYTES) / 16 + further / 16;
        (address.wide() + (SWIZZLE_128 | (stride / 16) << 32 | (leading / 16) << 16)).value
    }
}

/// Whether the instructions have the product's types, and its tiles would not be mostly empty.
pub fn suits(product: &Product, gpu: Gpu) -> bool {
    let is_large = (0..2).all(|side| product.extent(side).expected() >= 2 * ROWS);
    gpu.family == Family::Hopper && is_large && product.is_on_matrix_unit() && product.sum.axes.len() == 1
}

/// Whether the copy engine can take a factor as it is, in some call.
pub fn could_fetch(product: &Product, side: usize, arrays: &[Array]) -> bool {
    Factor::of(product, side, ROWS, arrays).is_some()
}

/// Builds the kernel of a product that [suits] it, and whose factors the copy engine [could fetch](could_fetch).
pub fn build(kernel: &Kernel, product: &Product) -> Grid {
    let wide = [CONSUMERS * ROWS, 256];
    let is_enough = product.tiles(wide).constant().is_none_or(|tiles| 4 * tiles >= 3 * TYPICAL_PROCESSORS);
    let size = if is_enough && product.extent(1).expected() > 128 { wide } else { [wide[0], 128] };
    let factors =
        [0, 1].map(|side| Factor::of(product, side, size[side], kernel.arrays).expect("it could be fetched"));
    let tiles = product.tiles(size);
    // Tiles are numbered in 32 bits.
    kernel.require(
        factors.iter().flat_map(|factor| factor.obstacles.clone()).chain([tiles.clone() / (1 << 27)]),
    );
    let groups = tiles.clone().apply(Operator::Min, Formula::Processors);
    let ring = Ring {
        kernel,
        product,
        size,
        factors,
        stages: RING_BYTES / ((size[0] + size[1]) * LINE_BYTES),
        tiles: [kernel.group(), kernel.computed(tiles).narrow(), kernel.computed(groups.clone()).narrow()],
    };
    kernel.when(kernel.thread().is_below(1), || ring.create_barriers());
    kernel.barrier();
    let is_consumer = kernel.thread().is_below(CONSUMERS * WARPGROUP);
    kernel.either(is_consumer, || ring.consume(), || ring.produce());
    Grid {
        groups,
        threads: (CONSUMERS + 1) * WARPGROUP,
        shared_bytes: ring.stages * (ring.stage_bytes() + 2 * BARRIER_BYTES),
        summary: format!("{}x{} tiles on wgmma, in {} stages", size[0], size[1], ring.stages),
    }
}

struct Ring<'k> {
    kernel: &'k Kernel<'k>,
    product: &'k Product,
    size: [usize; 2],
    factors: [Factor; 2],
    stages: usize,
    /// The first of the group's tiles, the end, and the distance to the next.
    tiles: [Int<'k>; 3],
}

/// A place in the ring: a stage, and the parity of the number of times that the ring has been gone round.
#[derive(Clone, Copy)]
struct Cursor<'k> {
    stage: Int<'k>,
    parity: Int<'k>,
}

impl<'k> Ring<'k> {
    fn stage_bytes(&self) -> usize {
        (self.size[0] + self.size[1]) * LINE_BYTES
    }

    /// The terms of one step.
    fn depth(&self) -> usize {
        LINE_BYTES / self.product.unit.factors()[0].bytes()
    }

    /// The number that instructions take for a place in shared memory.
    fn shared(&self, offset: Int<'k>) -> Int<'k> {
        let start = self.kernel.shared(self.kernel.word(0));
        offset + offset.with(self.kernel.builder.cast(Opcode::LLVMPtrToInt, start, offset.value.ty()))
    }

    fn start(&self, stage: Int<'k>, side: usize) -> Int<'k> {
        self.shared(stage * self.stage_bytes() + side * self.size[0] * LINE_BYTES)
    }

    fn full(&self, stage: Int<'k>) -> Int<'k> {
        self.shared(stage * BARRIER_BYTES + self.stages * self.stage_bytes())
    }

    fn empty(&self, stage: Int<'k>) -> Int<'k> {
        self.full(stage) + self.stages * BARRIER_BYTES
    }

    fn instruction(&self, text: &str, operands: &[Int<'k>]) {
        let kinds = operands
            .iter()
            .map(|operand| if operand.value.ty() == self.kernel.word(0).value.ty() { "r" } else { "l" });
        let operands = operands.iter().map(|operand| operand.value).collect_vec();
        self.kernel.builder.pinned_assembly(
            text,
            &kinds.chain(["~{memory}"]).join(","),
            self.kernel.void(),
            &operands,
        );
    }

    fn create_barriers(&self) {
        for stage in (0..self.stages).map(|stage| self.kernel.word(stage)) {
            for (barrier, arrivals) in
                [(self.full(stage), 1), (self.empty(stage), CONSUMERS * WARPGROUP / WAVE)]
            {
                self.instruction(
                    "mbarrier.init.shared::cta.b64 [$0], $1;",
                    &[barrier, self.kernel.word(arrivals)],
                );
            }
        }
        self.instruction("fence.proxy.async;", &[]);
    }

    fn wait(&self, barrier: Int<'k>, parity: Int<'k>) {
        let text =
            "{ .reg .pred p; WAIT: mbarrier.try_wait.parity.shared::cta.b64 p, [$0], $1; @!p bra WAIT; }";
        self.instruction(text, &[barrier, parity]);
    }

    /// Runs `body` for each of the group's tiles. It takes a cursor, and returns that of the next tile.
    fn for_each_tile(&self, body: impl FnOnce(&Tile<'k>, Cursor<'k>) -> Cursor<'k>) {
        self.kernel.repeat(self.tiles, &[self.kernel.word(0).value; 2], |number, cursor| {
            let tile = Tile::new(self.kernel, self.product, self.size, number);
            let next = body(&tile, self.cursor(cursor));
            vec![next.stage.value, next.parity.value]
        });
    }

    fn cursor(&self, values: &[Value]) -> Cursor<'k> {
        Cursor { stage: self.kernel.wrap(values[0]), parity: self.kernel.wrap(values[1]) }
    }

    /// Runs `body` for each step of a tile, which turns `values` into the next ones.
    fn for_each_step(
        &self,
        first: Cursor<'k>,
        values: &[Value],
        body: impl FnOnce(Int<'k>, Cursor<'k>, &[Value]) -> Vec<Value>,
    ) -> (Cursor<'k>, Vec<Value>) {
        let (kernel, depth): (_, Extent) = (self.kernel, self.product.stage.extents[self.product.depth]);
        let steps = [
            self.kernel.word(0),
            kernel.computed(Formula::from(depth).div_ceil(self.depth())).narrow(),
            self.kernel.word(1),
        ];
        let carried = [&[first.stage.value, first.parity.value], values].concat();
        let mut last = kernel.repeat_at_least_once(steps, &carried, |step, carried| {
            let Cursor { stage, parity } = self.cursor(carried);
            let values = body(step, Cursor { stage, parity }, &carried[2..]);
            let goes_on = (stage + 1).is_below(self.stages);
            let next = [(stage + 1, self.kernel.word(0)), (parity, parity ^ 1)];
            next.iter()
                .map(|(on, round)| kernel.builder.select(goes_on, on.value, round.value))
                .chain(values)
                .collect()
        });
        (self.cursor(&last), last.split_off(2))
    }

    fn produce(&self) {
        let kernel = self.kernel;
        self.instruction(&format!("setmaxnreg.dec.sync.aligned.u32 {PRODUCER_REGISTERS};"), &[]);
        kernel.when(kernel.thread().is_below(CONSUMERS * WARPGROUP + 1), || {
            self.for_each_tile(|tile, first| {
                let fill = |step: Int<'k>, Cursor { stage, parity }, _: &[Value]| {
                    self.wait(self.empty(stage), parity ^ 1);
                    let expected = [self.full(stage), self.kernel.word(self.stage_bytes())];
                    self.instruction("mbarrier.arrive.expect_tx.shared::cta.b64 _, [$0], $1;", &expected);
                    (0..2).for_each(|side| self.copy(tile, side, step, stage));
                    vec![]
                };
                self.for_each_step(first, &[], fill).0
            });
        });
    }

    fn copy(&self, tile: &Tile<'k>, side: usize, step: Int<'k>, stage: Int<'k>) {
        let (kernel, factor) = (self.kernel, &self.factors[side]);
        let map = kernel
            .parameter(KernelArgument::TensorMap(factor.map.clone()), kernel.builder.context.pointer(0));
        let rank = factor.axes.len();
        let text = format!(
            "cp.async.bulk.tensor.{rank}d.shared::cluster.global.mbarrier::complete_tx::bytes [$0], [$1, {{{}}}], [$2];",
            (3..3 + rank).map(|operand| format!("${operand}")).join(", ")
        );
        for row in (0..self.size[side]).step_by(factor.map.tile[1]) {
            let position = |&axis: &usize| match axis {
                _ if axis == self.product.depth => step * self.depth(),
                _ => tile.origin[axis].narrow() + if axis == self.product.sides[side] { row } else { 0 },
            };
            let ends = [self.start(stage, side) + row * LINE_BYTES, kernel.wrap(map), self.full(stage)];
            self.instruction(&text, &ends.into_iter().chain(factor.axes.iter().map(position)).collect_vec());
        }
    }

    /// Where each of the thread's pairs of sums is, in the order of `wgmma`'s registers.
    fn places(&self) -> Vec<Place<'k>> {
        let thread = self.kernel.fresh_thread(CONSUMERS * WARPGROUP);
        let (warp, lane) = (thread / WAVE, thread % WAVE);
        let pairs = iproduct!((0..self.size[1]).step_by(8), [0, 8]);
        pairs.map(|(column, row)| [warp * 16 + lane / 4 + row, lane % 4 * 2 + column]).collect()
    }

    fn consume(&self) {
        let kernel = self.kernel;
        self.instruction(&format!("setmaxnreg.inc.sync.aligned.u32 {CONSUMER_REGISTERS};"), &[]);
        // Tells the producer that the warp is done with the stage before this one.
        let release = |stage: Int<'k>, is_due: Value| {
            kernel.when(kernel.all([is_due, (kernel.thread() % WAVE).is_below(1)]), || {
                let before = (stage - 1).min(self.stages - 1);
                self.instruction("mbarrier.arrive.shared::cta.b64 _, [$0];", &[self.empty(before)]);
            });
        };
        self.for_each_tile(|tile, first| {
            let zeros = vec![kernel.splat(self.product.unit.accumulator(), 0, 1); self.size[1] / 2];
            let (next, sums) = self.for_each_step(first, &zeros, |step, Cursor { stage, parity }, sums| {
                self.wait(self.full(stage), parity);
                let sums = self.multiply(stage, sums);
                self.instruction("wgmma.wait_group.sync.aligned 1;", &[]);
                release(stage, self.kernel.word(0).is_below(step));
                sums
            });
            let sums = self.with_sums("wgmma.wait_group.sync.aligned 0;", &sums, &[]);
            release(next.stage, kernel.all([]));
            let pairs =
                self.places().into_iter().zip(sums.chunks(2).map(|pair| kernel.join(pair))).collect_vec();
            pairs.chunks(16).for_each(|pairs| tile.finish(pairs, 2));
            next
        });
    }

    /// An instruction that changes the sums in their registers. They are its first operands, and the descriptors follow.
    fn with_sums(&self, text: &str, sums: &[Value], descriptors: &[Value]) -> Vec<Value> {
        let builder = &self.kernel.builder;
        let outputs = sums
            .iter()
            .map(|_| if self.product.unit.accumulator().is_float() { "=f" } else { "=r" }.to_owned());
        let inputs =
            descriptors.iter().map(|_| "l".to_owned()).chain((0..sums.len()).map(|tied| tied.to_string()));
        let constraints = outputs.chain(inputs).chain(["~{memory}".to_owned()]).join(",");
        let result = builder.context.tuple(&sums.iter().map(|sum| sum.ty()).collect_vec());
        let result = builder.pinned_assembly(text, &constraints, result, &[descriptors, sums].concat());
        (0..sums.len()).map(|sum| builder.field(result, sum)).collect()
    }

    fn multiply(&self, stage: Int<'k>, sums: &[Value]) -> Vec<Value> {
        let (factors, count) = (self.product.unit.factors(), sums.len());
        let (types, options) = if factors[0].is_float() {
            let transposed = self.factors.iter().map(|factor| u8::from(!factor.is_along_depth)).join(", ");
            (format!("k16.f32.{0}.{0}", factors[0]), format!("1, 1, 1, {transposed}"))
        } else {
            let [a, b] = factors.map(|element| if let Element::Int(_) = element { "s8" } else { "u8" });
            (format!("k32.s32.{a}.{b}"), "1".to_owned())
        };
        let text = format!(
            "wgmma.mma_async.sync.aligned.m64n{}{types} {{{}}}, ${count}, ${}, {options};",
            self.size[1],
            (0..count).map(|sum| format!("${sum}")).join(", "),
            count + 1,
        );
        let rows = [self.kernel.thread() / WARPGROUP * ROWS, self.kernel.word(0)];
        let mut sums = self.with_sums("wgmma.fence.sync.aligned;", sums, &[]);
        for depth in (0..LINE_BYTES).step_by(DEPTH_BYTES) {
            let descriptors =
                [0, 1].map(|side| self.factors[side].descriptor(self.start(stage, side), rows[side], depth));
            sums = self.with_sums(&text, &sums, &descriptors);
        }
        self.instruction("wgmma.commit_group.sync.aligned;", &[]);
        sums
    }
}
