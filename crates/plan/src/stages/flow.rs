//! Loops, and arrays that are read and updated at run-time positions.
//!
//! An update takes over the buffer of the array that it starts from, if whatever else reads that array can be
//! computed first. So a loop that fills a long array writes only one part of it in each step.

use itertools::Itertools;
use matforge_ir::{Element, Extent, Kind, NodeId, Op, Type};
use matforge_loops::{Cut, Expr, Index, Loop, Offset, Read, Stage};
use rustc_hash::FxHashSet;

use super::Former;
use crate::views::is_view;

/// What forming stages needs to know of a graph that has loops or updates.
#[derive(Default)]
pub struct Flow {
    /// The counters of the loops around each node.
    loops: Vec<Vec<NodeId>>,
    /// The nodes that need each node and that the results need.
    users: Vec<Vec<NodeId>>,
    /// The counters of the loops that are being formed.
    open: Vec<NodeId>,
    /// The views that were given a buffer because their source is about to change.
    pub copied: FxHashSet<NodeId>,
}

impl Former<'_> {
    /// Forms the updates and the loops, and all that they need.
    pub(super) fn form_flow(&mut self) {
        let graph = self.graph;
        if !graph.nodes().any(|(_, node)| matches!(node.kind, Kind::Insert | Kind::Loop)) {
            return;
        }
        let mut users = vec![vec![]; graph.nodes().len()];
        for (id, node) in graph.nodes().filter(|(id, _)| self.uses[id.index()] > 0) {
            node.operands.iter().for_each(|operand| users[operand.index()].push(id));
        }
        self.flow = Flow { loops: graph.enclosing_loops(), users, ..Flow::default() };
        // An array that ends up as a result is kept in the result's memory from the start.
        for (id, node) in graph.nodes().rev() {
            let (base, user, taker) = match node.kind {
                Kind::Insert => (node.operands[0], id, id),
                Kind::Final => (graph[node.operands[1]].operands[1], node.operands[1], node.operands[0]),
                _ => continue,
            };
            let destination = self.destinations[id.index()];
            self.destinations[user.index()] = destination;
            if destination.is_some() && self.readers(base, user, taker).is_some() {
                self.destinations[base.index()] = destination;
            }
        }
        self.form_level();
    }

    /// Forms the updates and loops that lie directly in the innermost open loop. Going in order means that none
    /// is met while a stage that reads the old array is half formed.
    fn form_level(&mut self) {
        for (id, node) in self.graph.nodes() {
            if self.uses[id.index()] > 0 && self.is_at_this_level(id) {
                match node.kind {
                    Kind::Insert => self.insert(id),
                    Kind::Loop => self.form_loop(id),
                    _ => {}
                }
            }
        }
    }

    fn is_at_this_level(&self, id: NodeId) -> bool {
        self.flow.loops[id.index()].last() == self.flow.open.last()
    }

    fn insert(&mut self, id: NodeId) {
        let operands = &self.graph[id].operands;
        let buffer = self.take(operands[0], id, id);
        let whole = Index::identity(operands.len() - 2);
        let corner = self.moved(&whole, &vec![1; whole.len()], &operands[2..]);
        self.fill(operands[1], buffer, Some(corner));
        self.computed[id.index()] = Some(buffer);
    }

    fn form_loop(&mut self, id: NodeId) {
        let (graph, counter) = (self.graph, self.graph[id].operands[0]);
        self.hoist(counter);
        let slots = graph.carried_by(id).collect_vec();
        let buffers = slots
            .iter()
            .map(|&(carried, _)| self.take(graph[carried].operands[1], carried, id))
            .collect_vec();
        let (outer, computed) = (self.nest.clone(), self.computed.clone());
        let cuts = vec![Cut { extent: graph.loop_count(counter), size: 1 }];
        self.nest = outer.with(Loop { id: self.program.new_loop(), cuts, is_parallel: false });
        self.flow.open.push(counter);
        slots
            .iter()
            .zip(&buffers)
            .for_each(|(&(carried, _), &buffer)| self.computed[carried.index()] = Some(buffer));
        self.form_level();

        // Every next value is complete before any carried one is replaced.
        let mut moves = vec![];
        for (&(_, next), &buffer) in slots.iter().zip(&buffers) {
            let (ty, mut source) = (&graph[next].ty, self.buffer(next));
            if source == buffer || ty.shape.contains(&Extent::Fixed(0)) {
                continue;
            } else if buffers.contains(&source) {
                let spare = self.program.temporary(ty, self.order);
                self.push(Stage::copy(std::mem::replace(&mut source, spare), spare, &ty.shape));
            }
            moves.push(Stage::copy(source, buffer, &ty.shape));
        }
        moves.into_iter().for_each(|stage| self.push(stage));

        self.flow.open.pop();
        (self.nest, self.computed) = (outer, computed);
        for &last in &self.flow.users[id.index()] {
            let slot = slots.iter().position(|&(carried, _)| graph[last].operands.get(1) == Some(&carried));
            self.computed[last.index()] = slot.map(|slot| buffers[slot]);
        }
    }

    /// Computes what a loop needs from outside itself.
    fn hoist(&mut self, counter: NodeId) {
        let graph = self.graph;
        let is_inside = |flow: &Flow, id: NodeId| flow.loops[id.index()].contains(&counter);
        let inside = graph.nodes().filter(|&(id, _)| self.uses[id.index()] > 0 && is_inside(&self.flow, id));
        let needed =
            inside.filter(|(_, node)| !matches!(node.kind, Kind::Carried(_)) || node.operands[0] != counter);
        let mut pending = needed.flat_map(|(_, node)| &node.operands).copied().collect_vec();
        let mut seen = FxHashSet::default();
        while let Some(id) = pending.pop() {
            let is_outside = self.flow.loops[id.index()].iter().all(|own| self.flow.open.contains(own));
            let is_free = matches!(
                graph[id].kind,
                Kind::Constant(_) | Kind::Size(_) | Kind::Counter(..) | Kind::Empty | Kind::Loop
            );
            if is_inside(&self.flow, id) || is_free || !seen.insert(id) {
                continue;
            } else if is_outside && !is_view(graph, id) {
                self.buffer(id);
            } else {
                pending.extend(&graph[id].operands);
            }
        }
    }

    /// A buffer that holds `base`, and that `user` may change from the time that `taker` is formed.
    fn take(&mut self, base: NodeId, user: NodeId, taker: NodeId) -> usize {
        let Some(readers) = self.readers(base, user, taker) else {
            let buffer = self.new_buffer(user);
            self.fill(base, buffer, Some(Index::identity(self.graph[base].ty.rank())));
            self.program.pinned.push(buffer);
            return buffer;
        };
        let buffer = self.buffer(base);
        for reader in readers {
            self.buffer(reader);
            self.flow.copied.insert(reader);
        }
        self.program.pinned.push(buffer);
        buffer
    }

    /// What must be computed before the buffer of `base` is changed, unless it cannot be.
    fn readers(&self, base: NodeId, user: NodeId, taker: NodeId) -> Option<Vec<NodeId>> {
        let (graph, Flow { loops, users, .. }) = (self.graph, &self.flow);
        let level = loops[taker.index()].last();
        let has_buffer =
            !matches!(graph[base].kind, Kind::Input(_) | Kind::Constant(_) | Kind::Empty | Kind::Reshape(_));
        if !has_buffer || is_view(graph, base) || loops[base.index()].last() != level {
            return None;
        }
        let (mut readers, mut pending, mut seen) = (vec![], vec![base], FxHashSet::default());
        while let Some(id) = pending.pop() {
            if graph.results.contains(&id) {
                return None;
            }
            for &reader in &users[id.index()] {
                let node = &graph[reader];
                let is_only_named = match node.kind {
                    Kind::Final => node.operands[1] == id,
                    Kind::Loop => graph.carried_by(reader).all(|(_, next)| next != id) && id == base,
                    _ => {
                        reader == user
                            && id == base
                            && node.operands.iter().filter(|&&own| own == id).count() == 1
                    }
                };
                let own_level = loops[reader.index()].last();
                let is_whole_view =
                    is_view(graph, reader) && !matches!(node.kind, Kind::Slice(_) | Kind::Extract(_));
                if is_only_named || !seen.insert(reader) {
                    continue;
                } else if node.kind == Kind::Loop && (reader >= taker || own_level != level) {
                    return None;
                } else if own_level != level || is_whole_view || matches!(node.kind, Kind::Reshape(_)) {
                    pending.push(reader);
                } else if self.waits_for(reader, taker) {
                    return None;
                } else if node.kind != Kind::Loop {
                    readers.push(reader);
                }
            }
        }
        Some(readers)
    }

    /// Whether a node needs an update or a loop from `first` on.
    fn waits_for(&self, id: NodeId, first: NodeId) -> bool {
        let (mut pending, mut seen) = (vec![id], FxHashSet::default());
        while let Some(id) = pending.pop() {
            if id >= first && seen.insert(id) {
                if matches!(self.graph[id].kind, Kind::Insert | Kind::Loop) {
                    return true;
                }
                pending.extend(&self.graph[id].operands);
            }
        }
        false
    }

    /// The number of the current step of an open loop.
    pub(super) fn counter(&self, id: NodeId) -> Expr {
        Expr::Counter(self.flow.open.iter().position(|&open| open == id).expect("its loop is open"))
    }

    /// `starts + steps * index`, on each axis.
    pub(super) fn moved(&mut self, index: &[Index], steps: &[isize], starts: &[NodeId]) -> Vec<Index> {
        let moved = |(own, (&step, &start)): (&Index, (&isize, &NodeId))| {
            if let Kind::Constant(bits) = &self.graph[start].kind {
                return own.within(bits[0] as usize, step);
            }
            let (own, buffer) = (own.within(0, step), self.buffer(start));
            let buffer = own.offset.map_or(buffer, |inner| self.plus(inner, buffer));
            Index { offset: Some(Offset { buffer, factor: 1 }), ..own }
        };
        index.iter().zip(steps.iter().zip(starts)).map(moved).collect()
    }

    /// A scalar that holds the sum of an offset and another scalar.
    fn plus(&mut self, offset: Offset, other: usize) -> usize {
        let element = Element::Int(64);
        let [first, other] = [offset.buffer, other].map(|buffer| Expr::Read(Read::whole(buffer, 0)));
        let operands = vec![first, Expr::Constant(element, offset.factor as u64), other];
        let sum = self.program.temporary(&Type::fixed(element, &[]), self.order);
        self.push(Stage::new(sum, &[], Expr::Apply(Op::MulAdd, element, operands)));
        sum
    }
}
