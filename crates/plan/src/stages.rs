//! Fusion: cuts a graph into stages, each of which fills one buffer in one pass.
//!
//! Views never take a pass: they become the indexing of their user. A value gets a buffer only if it is a
//! result, is used twice, or would otherwise be computed more than once per element.

mod flow;

use itertools::Itertools;
use matforge_ir::{Element, Extent, Freedom, Graph, Kind, NodeId, Op, Order, Routine, Scalar, Type};
use matforge_loops::code::FAILURE_SPACE;
use matforge_loops::{Buffer, Expr, Home, Index, Layout, Linear, Nest, Place, Port, Read, Role, Stage, Sum};

use crate::candidates::fastest_axis;
use crate::program::Program;
use crate::views::{is_view, look_through, mirrored_axes};
use crate::{Signature, Target};
use flow::Flow;

/// Sums that wait for each other share the registers, so more of them would leave only tiny tiles.
const MAX_WAITING_SUMS: usize = 2;
/// The code of a stage is repeated for each vector of each kind of tile, so a stage must not grow for ever.
const MAX_STAGE_NODES: usize = 48;

/// What the stages are for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Fusion {
    /// Tiles in registers, which read a factor many times.
    Registers,
    /// A GPU's tiles. A stage has one sum, whose factors are computed on their way to shared memory.
    SharedMemory,
}

/// The stages that compute `graph` on a CPU.
pub fn form_stages(graph: &Graph, signature: &Signature, target: Target) -> Program {
    let mut program = form_stages_for(Fusion::Registers, graph, signature, target);
    program.hoist_above_routines();
    program.route_registers_through_memory(target);
    program
}

/// The stages that compute `graph`.
pub fn form_stages_for(fusion: Fusion, graph: &Graph, signature: &Signature, target: Target) -> Program {
    let is_row_major = |port: &&Port| port.layout.axes.first().is_some_and(|&(axis, _)| axis > 0);
    let order = signature
        .outputs
        .iter()
        .chain(&signature.inputs)
        .find(is_row_major)
        .map_or(Order::ColumnMajor, |_| Order::RowMajor);
    let mut former = Former {
        graph,
        fusion,
        target,
        order,
        uses: graph.use_counts(),
        program: Program::default(),
        computed: vec![None; graph.nodes().len()],
        destinations: vec![None; graph.nodes().len()],
        nest: Nest::default(),
        flow: Flow::default(),
    };
    // A shared view has no buffer of its own, so its users all use what is behind it.
    for (id, node) in graph.nodes().rev() {
        if (is_view(graph, id) || former.is_free(id)) && former.uses[id.index()] > 1 {
            former.uses[node.operands[0].index()] += 1;
        }
    }
    for (&input, port) in graph.inputs().iter().zip(&signature.inputs) {
        former.computed[input.index()] = Some(former.port(&graph[input].ty, port, Role::Input(port.place)));
    }
    let outputs = graph.results.iter().zip(&signature.outputs);
    let outputs = outputs.map(|(&id, port)| (id, former.port(&graph[id].ty, port, Role::Output(port.place))));
    let outputs = outputs.sorted().collect_vec();
    for &(id, buffer) in
        outputs.iter().rev().filter(|&&(_, buffer)| is_readable(&former.program.buffers[buffer]))
    {
        former.destinations[id.index()] = Some(buffer);
    }
    former.form_flow();
    for (id, buffer) in outputs {
        if former.computed[id.index()] != Some(buffer) {
            former.compute(id, buffer);
        }
    }
    former.program
}

struct Former<'a> {
    graph: &'a Graph,
    fusion: Fusion,
    target: Target,
    /// The order of temporaries whose layout the search does not choose.
    order: Order,
    uses: Vec<usize>,
    program: Program,
    /// The buffer that holds each node, so far.
    computed: Vec<Option<usize>>,
    /// The result in whose memory each node is best computed.
    destinations: Vec<Option<usize>>,
    /// The loops around the stages that are being formed.
    nest: Nest,
    flow: Flow,
}

/// The stage that is being formed.
struct Draft {
    extents: Vec<Extent>,
    /// How many more sums it may take.
    sums_left: usize,
    nodes: usize,
}

impl Former<'_> {
    fn port(&mut self, ty: &Type, port: &Port, role: Role) -> usize {
        let registers = match (port.place, ty.fixed_shape()) {
            (Place::Registers(lanes), Some(shape)) => Some(port.layout.in_vectors(&shape, lanes)),
            _ => None,
        };
        let home = Home { layout: port.layout.clone(), registers };
        self.program.buffers.push(Buffer { ty: ty.clone(), role, home });
        self.program.buffers.len() - 1
    }

    /// Adds the stages that fill `buffer` with a node, after the stages that they need.
    fn compute(&mut self, id: NodeId, buffer: usize) {
        self.fill(id, buffer, None);
        if is_readable(&self.program.buffers[buffer]) {
            self.computed[id.index()].get_or_insert(buffer);
        }
    }

    /// The same for the part of `buffer` that starts at `corner`, or for all of it.
    fn fill(&mut self, id: NodeId, buffer: usize, corner: Option<Vec<Index>>) {
        let node = &self.graph[id];
        if node.ty.shape.contains(&Extent::Fixed(0)) || node.kind == Kind::Empty {
            return;
        }
        let is_new = self.computed[id.index()].is_none() && (corner.is_none() || self.uses[id.index()] == 1);
        let sums_left = if self.fusion == Fusion::Registers { MAX_WAITING_SUMS } else { 1 };
        let mut draft = Draft { extents: node.ty.shape.clone(), sums_left, nodes: 0 };
        let index = Index::identity(node.ty.rank());
        let value = match node.kind {
            Kind::Concatenate(axis) if is_new => {
                let mut corner = corner.unwrap_or(index);
                for &part in &node.operands {
                    self.fill(part, buffer, Some(corner.clone()));
                    corner[axis].start += self.graph[part].ty.shape[axis].expected();
                }
                return;
            }
            Kind::Linear(routine, freedom) if is_new => self.routine(id, routine, freedom, &mut draft),
            Kind::Iota if is_new => Expr::Position,
            _ if is_new && !is_view(self.graph, id) => self.inline(id, &index, &mut draft),
            _ => self.operand(id, &index, &mut draft),
        };
        let traps = |part: &&Expr| matches!(part, Expr::Apply(Op::External(external), ..) if external.traps);
        let needs_real_lanes = self.target.observes_flags || value.parts().iter().any(traps);
        let whole = Stage::new(buffer, &node.ty.shape, value);
        self.push(Stage { corner, extents: draft.extents, needs_real_lanes, ..whole });
    }

    fn push(&mut self, stage: Stage) {
        self.program.stages.push(Stage { nest: self.nest.clone(), ..stage });
    }

    fn new_buffer(&mut self, id: NodeId) -> usize {
        self.destinations[id.index()]
            .unwrap_or_else(|| self.program.temporary(&self.graph[id].ty, self.order))
    }

    /// The buffer that holds a node, which is computed now if it has not been.
    fn buffer(&mut self, id: NodeId) -> usize {
        self.computed[id.index()].unwrap_or_else(|| {
            let buffer = self.new_buffer(id);
            self.compute(id, buffer);
            buffer
        })
    }

    fn is_private(&self, id: NodeId) -> bool {
        self.uses[id.index()] == 1 && self.computed[id.index()].is_none()
    }

    /// Whether a node is computed wherever it is used, since matrix instructions take the narrow value.
    fn is_free(&self, id: NodeId) -> bool {
        self.fusion == Fusion::SharedMemory && self.graph.is_widening(id)
    }

    /// Whether a factor is computed on its way to a product. After a sum of its own, it is better computed there.
    fn is_computed_on_the_way(&self, id: NodeId) -> bool {
        let node = &self.graph[id];
        self.fusion == Fusion::SharedMemory
            && (!self.is_private(id)
                || !matches!(node.kind, Kind::Contract(..) | Kind::Reduce(..))
                    && node.operands.iter().all(|&operand| self.is_computed_on_the_way(operand)))
    }

    /// An operand that is needed once per element. `index` has the position along each of its axes.
    fn operand(&mut self, id: NodeId, index: &[Index], draft: &mut Draft) -> Expr {
        self.reach(id, index, false, draft)
    }

    /// An operand. One that is needed many times per element is only ever read, never computed in place.
    fn reach(&mut self, id: NodeId, index: &[Index], is_repeated: bool, draft: &mut Draft) -> Expr {
        let node = &self.graph[id];
        let inner = match &node.kind {
            _ if self.computed[id.index()].is_some() && self.flow.copied.contains(&id) => None,
            Kind::Extract(steps) => Some(self.moved(index, steps, &node.operands[1..])),
            _ => look_through(self.graph, id, index),
        };
        if let Some(inner) = inner {
            return self.reach(
                node.operands[0],
                &inner,
                is_repeated || matches!(node.kind, Kind::Broadcast(_)),
                draft,
            );
        }
        if self.is_free(id) {
            let narrow = self.reach(node.operands[0], index, is_repeated, draft);
            return Expr::Apply(Op::Convert, node.ty.element, vec![narrow]);
        }
        let can_inline = match node.kind {
            Kind::Reshape(_) | Kind::Constant(_) | Kind::Size(_) | Kind::Counter(..) => {
                return self.inline(id, index, draft);
            }
            Kind::Elementwise(..) => true,
            Kind::Contract(..) | Kind::Reduce(..) => draft.sums_left > 0,
            _ => false,
        };
        if can_inline && !is_repeated && self.is_private(id) && draft.nodes < MAX_STAGE_NODES {
            return self.inline(id, index, draft);
        }
        self.read(id, index)
    }

    fn read(&mut self, id: NodeId, index: &[Index]) -> Expr {
        Expr::Read(Read { buffer: self.buffer(id), index: index.to_vec(), reshape: None })
    }

    fn inline(&mut self, id: NodeId, index: &[Index], draft: &mut Draft) -> Expr {
        let node = &self.graph[id];
        draft.nodes += 1;
        match &node.kind {
            Kind::Constant(bits) if bits.iter().all_equal() => {
                Expr::Constant(node.ty.element, bits.first().copied().unwrap_or(0))
            }
            Kind::Constant(bits) if self.computed[id.index()].is_none() => {
                self.computed[id.index()] =
                    Some(self.program.add(&node.ty, Role::Constant(bits.clone()), Order::RowMajor));
                self.read(id, index)
            }
            Kind::Size(size) => Expr::Size(*size),
            Kind::Counter(..) => self.counter(id),
            Kind::Reshape(order) => {
                let buffer = self.dense_buffer(node.operands[0], *order);
                Expr::Read(Read {
                    buffer,
                    index: index.to_vec(),
                    reshape: Some((*order, node.ty.shape.clone())),
                })
            }
            Kind::Elementwise(op, freedom) => self.elementwise(id, op, *freedom, index, draft),
            Kind::Contract(..) | Kind::Reduce(..) => {
                draft.sums_left = draft.sums_left.saturating_sub(1);
                Expr::Sum(Box::new(self.sum(id, index, draft)))
            }
            _ => self.read(id, index),
        }
    }

    fn routine(&mut self, id: NodeId, routine: Routine, freedom: Freedom, draft: &mut Draft) -> Expr {
        let (node, rank) = (&self.graph[id], draft.extents.len());
        let axes = [rank, rank + 1];
        draft.extents.extend([node.ty.shape[rank - 2]; 2]);
        let mut operands = vec![];
        for (position, (&operand, &own_rank)) in node.operands.iter().zip(routine.operand_ranks()).enumerate()
        {
            let is_right_side = routine.has_right_sides() && position + 1 == node.operands.len();
            let own = if is_right_side { [axes[0], rank - 1] } else { axes };
            let index = (0..rank - routine.result_rank()).chain(own.into_iter().take(own_rank));
            operands.push(self.reach(operand, &index.map(Index::along).collect_vec(), true, draft));
        }
        Expr::Linear(Box::new(Linear {
            routine,
            freedom,
            operands,
            first_own_axis: rank - routine.result_rank(),
            axes,
        }))
    }

    /// A buffer that holds a node with no gaps, in this order.
    fn dense_buffer(&mut self, id: NodeId, order: Order) -> usize {
        let ty = &self.graph[id].ty;
        let layout = Layout::ordered(order, ty.rank());
        let existing =
            self.computed[id.index()].filter(|&buffer| self.program.buffers[buffer].home.layout == layout);
        let buffer = existing.unwrap_or_else(|| {
            let buffer = self.program.temporary(ty, order);
            self.compute(id, buffer);
            buffer
        });
        self.program.pinned.push(buffer);
        buffer
    }

    /// A contraction, or a reduction, which is a contraction of one operand.
    fn sum(&mut self, id: NodeId, index: &[Index], draft: &mut Draft) -> Sum {
        let node = &self.graph[id];
        let (combiner, freedom, extents, maps, kept) = match &node.kind {
            Kind::Contract(maps, freedom) => (
                Op::Add,
                *freedom,
                self.graph.loop_extents(maps, &node.operands),
                maps.operands.to_vec(),
                maps.result.clone(),
            ),
            Kind::Reduce(op, axes, freedom) => {
                let source = &self.graph[node.operands[0]].ty;
                let freedom = if matches!(op, Op::Add | Op::Mul) { *freedom } else { Freedom::ALL };
                let kept = (0..source.rank()).filter(|axis| !axes.contains(axis)).collect();
                (op.clone(), freedom, source.shape.clone(), vec![(0..source.rank()).collect()], kept)
            }
            _ => unreachable!("nothing else is a sum"),
        };
        let element = node.ty.element;
        let dot = node.operands.iter().find_map(|&operand| match self.graph[operand].kind {
            Kind::Elementwise(Op::Group(dot), _) => Some(dot),
            _ => None,
        });
        let mut sum = Sum {
            axes: vec![],
            factors: vec![],
            combiner,
            seed: None,
            is_negated: false,
            dot,
            element,
            freedom,
        };
        if extents.contains(&Extent::Fixed(0)) {
            let nothing = Expr::Constant(element, Scalar::identity(&sum.combiner, element).to_bits(element));
            return Sum { factors: vec![nothing], ..sum };
        }
        let mut loops = vec![];
        for (number, &extent) in extents.iter().enumerate() {
            loops.push(kept.iter().position(|&own| own == number).map_or_else(
                || {
                    sum.axes.push(draft.extents.len());
                    draft.extents.push(extent);
                    Index::along(draft.extents.len() - 1)
                },
                |axis| index[axis],
            ));
        }
        let sums_left = std::mem::take(&mut draft.sums_left);
        for (map, &operand) in maps.iter().zip(&node.operands) {
            let is_used_once =
                (0..extents.len()).all(|number| map.contains(&number) || extents[number] == Extent::Fixed(1));
            let mut index = map.iter().map(|&number| loops[number]).collect_vec();
            // A symmetric factor reads the same either way, and vectors run best along the faster axis.
            if let Some([slow, fast]) = mirrored_axes(self.graph, operand)
                && kept.contains(&map[slow])
                && !kept.contains(&map[fast])
            {
                index.swap(slow, fast);
            }
            let is_repeated = !is_used_once && !self.is_computed_on_the_way(operand);
            let sparse = self.sparse_factor(operand, &index, draft);
            sum.factors.push(sparse.unwrap_or_else(|| {
                self.reach(operand, &index, is_repeated || self.can_trap(operand), draft)
            }));
        }
        draft.sums_left = sums_left;
        if freedom.reorder {
            let mut reads = sum.factors.iter().flat_map(Expr::reads);
            let fastest = reads.find_map(|read| fastest_axis(read, &self.program.buffers, &draft.extents));
            sum.axes.sort_by_key(|&axis| (Some(axis) == fastest, draft.extents[axis] != Extent::Fixed(1)));
        }
        sum
    }

    /// A pick with constants among its pieces is made within each sum that uses it, which can then skip zeros.
    fn sparse_factor(&mut self, id: NodeId, index: &[Index], draft: &mut Draft) -> Option<Expr> {
        let (graph, node) = (self.graph, &self.graph[id]);
        if let Some(inner) = look_through(graph, id, index).filter(|_| !self.flow.copied.contains(&id)) {
            return self.sparse_factor(node.operands[0], &inner, draft);
        }
        let is_constant = |&piece: &NodeId| {
            let base = std::iter::successors(Some(piece), |&own| {
                is_view(graph, own).then(|| graph[own].operands[0])
            })
            .last();
            base.is_some_and(|base| matches!(graph[base].kind, Kind::Constant(_)))
        };
        let is_sparse =
            matches!(node.kind, Kind::Elementwise(Op::Pick, _)) && node.operands[1..].iter().any(is_constant);
        let piece = |&piece: &NodeId| self.reach(piece, index, true, draft);
        is_sparse.then(|| Expr::Apply(Op::Pick, node.ty.element, node.operands.iter().map(piece).collect()))
    }

    /// Whether computing a node in place could do harm in the spare lanes of a sum.
    fn can_trap(&self, id: NodeId) -> bool {
        let node = &self.graph[id];
        let traps = matches!(&node.kind, Kind::Elementwise(Op::External(external), _) if external.traps);
        let is_inlined = |&&operand: &&NodeId| {
            self.is_private(operand)
                && !matches!(self.graph[operand].kind, Kind::Contract(..) | Kind::Reduce(..))
        };
        self.target.observes_flags
            || traps
            || node.operands.iter().filter(is_inlined).any(|&operand| self.can_trap(operand))
    }

    fn elementwise(
        &mut self,
        id: NodeId,
        op: &Op,
        freedom: Freedom,
        index: &[Index],
        draft: &mut Draft,
    ) -> Expr {
        let node = &self.graph[id];
        let element = node.ty.element;
        let is_sum = matches!(op, Op::Add | Op::Sub);
        let side_where = |former: &Self, test: &dyn Fn(&Kind) -> bool| {
            let fits = |&operand: &NodeId| former.is_private(operand) && test(&former.graph[operand].kind);
            node.operands.iter().rposition(fits).filter(|_| is_sum)
        };
        let addend = |former: &mut Self, side: usize, draft: &mut Draft| {
            let addend = former.operand(node.operands[1 - side], index, draft);
            if *op == Op::Sub && side == 0 { negated(addend, element) } else { addend }
        };
        if freedom.continues
            && matches!(self.graph[node.operands[1]].kind, Kind::Contract(..) | Kind::Reduce(..))
        {
            draft.sums_left = draft.sums_left.saturating_sub(1);
            let seed = Some(self.operand(node.operands[0], index, draft));
            let is_negated = *op == Op::Sub;
            return Expr::Sum(Box::new(Sum { seed, is_negated, ..self.sum(node.operands[1], index, draft) }));
        }
        // A sum that starts from the addend needs no pass over the tile, and no registers, of its own.
        let can_seed = |kind: &Kind| matches!(kind, Kind::Contract(_, own) if (*own & freedom).reorder);
        if let Some(side) = side_where(self, &can_seed).filter(|_| draft.sums_left > 0) {
            let before = draft.sums_left;
            if self.fusion == Fusion::SharedMemory {
                draft.sums_left = 0;
            }
            let seed = Some(addend(self, side, draft));
            draft.sums_left = before - 1;
            let is_negated = *op == Op::Sub && side == 1;
            return Expr::Sum(Box::new(Sum {
                seed,
                is_negated,
                ..self.sum(node.operands[side], index, draft)
            }));
        }
        let can_fuse = |kind: &Kind| matches!(kind, Kind::Elementwise(Op::Mul, own) if (*own & freedom).fuse);
        if let Some(side) = side_where(self, &can_fuse).filter(|_| {
            element.is_float() && (self.target.machine.has_fma || self.fusion == Fusion::SharedMemory)
        }) {
            let factors = &self.graph[node.operands[side]].operands;
            let [a, b] = [0, 1].map(|side| self.operand(factors[side], index, draft));
            let a = if *op == Op::Sub && side == 1 { negated(a, element) } else { a };
            return Expr::Apply(Op::MulAdd, element, vec![a, b, addend(self, side, draft)]);
        }
        let operands = node.operands.iter().map(|&operand| self.operand(operand, index, draft)).collect();
        Expr::Apply(op.clone(), element, operands)
    }
}

fn is_readable(buffer: &Buffer) -> bool {
    !matches!(buffer.role, Role::Output(Place::Memory { address_space: FAILURE_SPACE, .. }))
}

fn negated(value: Expr, element: Element) -> Expr {
    Expr::Apply(Op::Neg, element, vec![value])
}
