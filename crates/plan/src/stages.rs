//! Fusion: cuts a graph into stages, each of which fills one buffer in one pass.
//!
//! Views never take a pass: they become the indexing of their user. A value gets a buffer only if it is a
//! result, is used twice, or would otherwise be computed more than once per element.

use itertools::Itertools;
use matforge_ir::{Element, Extent, Freedom, Graph, Kind, NodeId, Op, Order, Type};
use matforge_loops::{Buffer, Expr, Home, Layout, Place, Port, Read, Role, Stage, Sum};

use crate::candidates::can_unroll;
use crate::{Signature, Target};

/// Sums that wait for each other share the registers, so more of them would leave only tiny tiles.
const MAX_WAITING_SUMS: usize = 2;

/// The stages of a kernel. The homes of its temporaries are still to be chosen.
pub struct Program {
    pub buffers: Vec<Buffer>,
    pub stages: Vec<Stage>,
    /// The buffers that are read in another shape, and so must keep their layout.
    pub reshaped: Vec<usize>,
}

/// The stages that compute `graph`.
pub fn form_stages(graph: &Graph, signature: &Signature, target: Target) -> Program {
    let mut former = Former {
        graph,
        target,
        uses: graph.use_counts(),
        program: Program { buffers: vec![], stages: vec![], reshaped: vec![] },
        computed: vec![None; graph.nodes().len()],
    };
    // A shared view has no buffer of its own, so its users all use what is behind it.
    for (id, node) in graph.nodes().rev() {
        if matches!(node.kind, Kind::Permute(_)) && former.uses[id.index()] > 1 {
            former.uses[node.operands[0].index()] += 1;
        }
    }
    for (&input, port) in graph.inputs().iter().zip(&signature.inputs) {
        former.computed[input.index()] = Some(former.port(&graph[input].ty, port, Role::Input(port.place)));
    }
    let outputs = graph.results.iter().zip(&signature.outputs);
    let outputs = outputs.map(|(&id, port)| (id, former.port(&graph[id].ty, port, Role::Output(port.place))));
    for (id, buffer) in outputs.sorted().collect_vec() {
        former.compute(id, buffer);
    }
    let mut program = former.program;
    program.route_registers_through_memory(target);
    program
}

impl Program {
    fn temporary(&mut self, ty: &Type, order: Order) -> usize {
        let home = Home { layout: Layout::ordered(order, ty.rank()), registers: None };
        self.buffers.push(Buffer { ty: ty.clone(), role: Role::Temporary, home });
        self.buffers.len() - 1
    }

    /// A loop cannot index registers, so stages too large to unroll get copies of such ports in memory.
    fn route_registers_through_memory(&mut self, target: Target) {
        for buffer in 0..self.buffers.len() {
            let ty = self.buffers[buffer].ty.clone();
            let is_indexed = ty.shape.iter().any(|&extent| extent != Extent::Fixed(1));
            let loops_over_it = |stage: &Stage| {
                let reads = stage.value.reads().any(|read| read.buffer == buffer);
                (reads || stage.output == buffer) && !can_unroll(stage, &self.buffers, target.machine)
            };
            if self.buffers[buffer].home.registers.is_none()
                || !is_indexed
                || !self.stages.iter().any(loops_over_it)
            {
                continue;
            }
            let copy = self.temporary(&ty, Order::ColumnMajor);
            let renamed = |old: usize| if old == buffer { copy } else { old };
            for stage in &mut self.stages {
                stage.output = renamed(stage.output);
                stage.value =
                    stage.value.map(&mut |read| Read { buffer: renamed(read.buffer), ..read.clone() });
            }
            if self.reshaped.contains(&buffer) {
                self.buffers[copy].home.layout = self.buffers[buffer].home.layout.clone();
                self.reshaped.push(copy);
            }
            match self.buffers[buffer].role {
                Role::Input(_) => self.stages.insert(0, Stage::copy(buffer, copy, &ty.shape)),
                _ => self.stages.push(Stage::copy(copy, buffer, &ty.shape)),
            }
        }
    }
}

struct Former<'a> {
    graph: &'a Graph,
    target: Target,
    uses: Vec<usize>,
    program: Program,
    /// The buffer that holds each node, so far.
    computed: Vec<Option<usize>>,
}

/// The stage that is being formed.
struct Draft {
    extents: Vec<Extent>,
    /// How many more sums it may take.
    sums_left: usize,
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

    /// Adds the stage that fills `buffer` with a node, after the stages that it needs.
    fn compute(&mut self, id: NodeId, buffer: usize) {
        let ty = &self.graph[id].ty;
        let mut draft = Draft { extents: ty.shape.clone(), sums_left: MAX_WAITING_SUMS };
        let axes = (0..ty.rank()).collect_vec();
        let value = match self.computed[id.index()] {
            Some(_) => self.read(id, &axes),
            None => self.inline(id, &axes, &mut draft),
        };
        let traps = |part: &&Expr| matches!(part, Expr::Apply(Op::External(external), ..) if external.traps);
        let needs_real_lanes = self.target.observes_flags || value.parts().iter().any(traps);
        self.program.stages.push(Stage {
            output: buffer,
            rank: ty.rank(),
            extents: draft.extents,
            value,
            needs_real_lanes,
        });
        self.computed[id.index()].get_or_insert(buffer);
    }

    fn read(&mut self, id: NodeId, axes: &[usize]) -> Expr {
        let buffer = self.computed[id.index()].unwrap_or_else(|| {
            let buffer = self.program.temporary(&self.graph[id].ty, Order::ColumnMajor);
            self.compute(id, buffer);
            buffer
        });
        Expr::Read(Read { buffer, axes: axes.to_vec(), reshape: None })
    }

    fn is_view(&self, id: NodeId) -> bool {
        matches!(self.graph[id].kind, Kind::Permute(_) | Kind::Broadcast(_) | Kind::Reshape(_))
    }

    fn is_private(&self, id: NodeId) -> bool {
        self.uses[id.index()] == 1 && self.computed[id.index()].is_none()
    }

    /// An operand that is needed once per element. Axis `i` of it is indexed by `axes[i]`.
    fn operand(&mut self, id: NodeId, axes: &[usize], draft: &mut Draft) -> Expr {
        let has_room = draft.sums_left > 0 || !matches!(self.graph[id].kind, Kind::Contract(..));
        if self.is_view(id) || self.is_private(id) && has_room {
            self.inline(id, axes, draft)
        } else {
            self.read(id, axes)
        }
    }

    /// An operand that is needed many times per element, and so is only ever read.
    fn repeated_operand(&mut self, id: NodeId, axes: &[usize], draft: &mut Draft) -> Expr {
        match &self.graph[id].kind {
            Kind::Permute(order) => {
                self.repeated_operand(self.graph[id].operands[0], &unpermuted(order, axes), draft)
            }
            _ if self.is_view(id) => self.inline(id, axes, draft),
            _ => self.read(id, axes),
        }
    }

    fn inline(&mut self, id: NodeId, axes: &[usize], draft: &mut Draft) -> Expr {
        let node = &self.graph[id];
        match &node.kind {
            Kind::Input(_) => self.read(id, axes),
            Kind::Constant(_) | Kind::Iota | Kind::Slice(_) | Kind::Concatenate(_) | Kind::Reduce(..) => {
                unreachable!("no front end builds these")
            }
            Kind::Permute(order) => self.operand(node.operands[0], &unpermuted(order, axes), draft),
            Kind::Broadcast(targets) => self.repeated_operand(
                node.operands[0],
                &targets.iter().map(|&axis| axes[axis]).collect_vec(),
                draft,
            ),
            Kind::Reshape(order) => {
                let buffer = self.dense_buffer(node.operands[0], *order);
                Expr::Read(Read { buffer, axes: axes.to_vec(), reshape: Some(*order) })
            }
            Kind::Elementwise(op, freedom) => self.elementwise(id, op, *freedom, axes, draft),
            Kind::Contract(..) => {
                draft.sums_left = draft.sums_left.saturating_sub(1);
                Expr::Sum(Box::new(self.sum(id, axes, draft)))
            }
        }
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
        self.program.reshaped.push(buffer);
        buffer
    }

    fn sum(&mut self, id: NodeId, axes: &[usize], draft: &mut Draft) -> Sum {
        let node = &self.graph[id];
        let Kind::Contract(maps, freedom) = &node.kind else { unreachable!("only a contraction is a sum") };
        let extents = self.graph.loop_extents(maps, &node.operands);
        let mut axis_of_loop = vec![0; extents.len()];
        maps.result.iter().zip(axes).for_each(|(&index, &axis)| axis_of_loop[index] = axis);
        for index in maps.summed() {
            axis_of_loop[index] = draft.extents.len();
            draft.extents.push(extents[index]);
        }
        let sums_left = std::mem::take(&mut draft.sums_left);
        let factors = [0, 1].map(|side| {
            let (map, operand) = (&maps.operands[side], node.operands[side]);
            let axes = map.iter().map(|&index| axis_of_loop[index]).collect_vec();
            let is_used_once =
                (0..extents.len()).all(|index| map.contains(&index) || extents[index] == Extent::Fixed(1));
            if is_used_once && !self.can_trap(operand) {
                self.operand(operand, &axes, draft)
            } else {
                self.repeated_operand(operand, &axes, draft)
            }
        });
        draft.sums_left = sums_left;
        let axes = maps.summed().map(|index| axis_of_loop[index]).collect();
        Sum { axes, factors, seed: None, is_negated: false, element: node.ty.element, freedom: *freedom }
    }

    /// Whether computing a node in place could do harm in the spare lanes of a sum.
    fn can_trap(&self, id: NodeId) -> bool {
        let node = &self.graph[id];
        let traps = matches!(&node.kind, Kind::Elementwise(Op::External(external), _) if external.traps);
        let is_inlined = |&&operand: &&NodeId| self.is_private(operand);
        self.target.observes_flags
            || traps
            || node.operands.iter().filter(is_inlined).any(|&operand| self.can_trap(operand))
    }

    fn elementwise(
        &mut self,
        id: NodeId,
        op: &Op,
        freedom: Freedom,
        axes: &[usize],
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
            let addend = former.operand(node.operands[1 - side], axes, draft);
            if *op == Op::Sub && side == 0 { negated(addend, element) } else { addend }
        };
        // A sum that starts from the addend needs no pass over the tile, and no registers, of its own.
        let can_seed = |kind: &Kind| matches!(kind, Kind::Contract(_, own) if (*own & freedom).reorder);
        if let Some(side) = side_where(self, &can_seed).filter(|_| draft.sums_left > 0) {
            let before = draft.sums_left;
            let seed = Some(addend(self, side, draft));
            draft.sums_left = before - 1;
            let is_negated = *op == Op::Sub && side == 1;
            return Expr::Sum(Box::new(Sum {
                seed,
                is_negated,
                ..self.sum(node.operands[side], axes, draft)
            }));
        }
        let can_fuse = |kind: &Kind| matches!(kind, Kind::Elementwise(Op::Mul, own) if (*own & freedom).fuse);
        if let Some(side) =
            side_where(self, &can_fuse).filter(|_| element.is_float() && self.target.machine.has_fma)
        {
            let factors = &self.graph[node.operands[side]].operands;
            let [a, b] = [0, 1].map(|index| self.operand(factors[index], axes, draft));
            let a = if *op == Op::Sub && side == 1 { negated(a, element) } else { a };
            return Expr::Apply(Op::MulAdd, element, vec![a, b, addend(self, side, draft)]);
        }
        let operands = node.operands.iter().map(|&operand| self.operand(operand, axes, draft)).collect();
        Expr::Apply(op.clone(), element, operands)
    }
}

fn negated(value: Expr, element: Element) -> Expr {
    Expr::Apply(Op::Neg, element, vec![value])
}

/// The axes that index the operand of a permutation, given those that index its result.
fn unpermuted(order: &[usize], axes: &[usize]) -> Vec<usize> {
    order.iter().zip(axes).sorted().map(|(_, &axis)| axis).collect()
}
