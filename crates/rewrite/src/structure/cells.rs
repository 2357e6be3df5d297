//! Follows single elements back through the graph, to find those that are known when compiling.

use itertools::Itertools;
use matforge_ir::{Contraction, Extent, Graph, Kind, NodeId, Op, Order, Scalar, Structure, Window, indices};
use rustc_hash::FxHashMap;

/// Elements are followed through at most this many nodes in a row, and this many in all.
const MAX_DEPTH: usize = 256;
const MAX_STEPS: usize = 1 << 18;
/// A longer sum is taken to have a term that is not zero.
const MAX_TERMS: usize = 32;

/// A position along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum At {
    Fixed(usize),
    /// Wherever the matrix that is asked about is along this axis of its batch.
    Batch(usize),
}

impl At {
    fn fixed(self) -> Option<usize> {
        if let Self::Fixed(position) = self { Some(position) } else { None }
    }
}

/// What one element is.
#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    Number(Scalar),
    /// An element of a node that is not looked into.
    Of(NodeId, Vec<At>),
}

impl Cell {
    pub fn is(&self, number: i8) -> bool {
        [Scalar::Int(number.into()), Scalar::Float(number.into())].map(Self::Number).contains(self)
    }
}

pub struct Cells<'a> {
    graph: &'a Graph,
    /// Whether a node may have known elements, or is joined from parts.
    is_patchwork: Vec<bool>,
    known: FxHashMap<(NodeId, Vec<At>), Cell>,
}

impl<'a> Cells<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let mut is_patchwork = vec![];
        for (_, node) in graph.nodes() {
            let mut operands = node.operands.iter().map(|operand| is_patchwork[operand.index()]);
            is_patchwork.push(match &node.kind {
                Kind::Constant(bits) => node.ty.rank() > 0 || bits[0] == 0,
                Kind::Iota | Kind::Concatenate(_) => true,
                Kind::Structured(structure) => *structure != Structure::Symmetric || operands.any(|own| own),
                _ => operands.any(|own| own),
            });
        }
        Self { graph, is_patchwork, known: FxHashMap::default() }
    }

    pub fn is_patchwork(&self, id: NodeId) -> bool {
        self.is_patchwork[id.index()]
    }

    /// The elements of each matrix of a node, in row-major order.
    pub fn of_matrix(&mut self, id: NodeId, size: [usize; 2]) -> Vec<Cell> {
        let batch = (0..self.graph[id].ty.rank() - 2).map(At::Batch);
        indices(&size)
            .map(|own| self.at(id, batch.clone().chain(own.into_iter().map(At::Fixed)).collect(), 0))
            .collect()
    }

    pub fn at(&mut self, id: NodeId, index: Vec<At>, depth: usize) -> Cell {
        let key = (id, index);
        if let Some(cell) = self.known.get(&key) {
            return cell.clone();
        }
        if depth > MAX_DEPTH || self.known.len() > MAX_STEPS || self.graph[id].ty.element.is_complex() {
            return Cell::Of(id, key.1);
        }
        let cell = self.follow(id, &key.1, depth + 1).unwrap_or_else(|| Cell::Of(id, key.1.clone()));
        self.known.insert(key, cell.clone());
        cell
    }

    fn follow(&mut self, id: NodeId, index: &[At], depth: usize) -> Option<Cell> {
        let (graph, node) = (self.graph, &self.graph[id]);
        let zero = Cell::Number(Scalar::Int(0).convert(node.ty.element));
        let source = || &graph[node.operands[0]].ty.shape;
        let inner = match &node.kind {
            Kind::Constant(bits) => {
                let position = position(index, &node.ty.shape)?;
                return Some(Cell::Number(Scalar::from_bits(bits[position], node.ty.element)));
            }
            Kind::Iota => return Some(Cell::Number(Scalar::Int(index[0].fixed()? as i128))),
            Kind::Elementwise(op, _) if self.is_patchwork(id) => {
                return self.elementwise(id, op, index, depth);
            }
            Kind::Contract(maps, freedom) if self.is_patchwork(id) && freedom.reorder => {
                return self.has_no_terms(id, maps, index, depth)?.then_some(zero);
            }
            Kind::Concatenate(axis) => {
                let (mut index, mut left) = (index.to_vec(), index[*axis].fixed()?);
                let mut parts = node.operands.iter().map(|&part| (part, graph[part].ty.shape[*axis].fixed()));
                loop {
                    let (part, length) = parts.next()?;
                    let Some(further) = left.checked_sub(length?) else {
                        index[*axis] = At::Fixed(left);
                        return Some(self.at(part, index, depth));
                    };
                    left = further;
                }
            }
            Kind::Structured(structure) => {
                let (batch, own) = index.split_at(index.len() - 2);
                let Some(own) = structure.source([own[0].fixed()?, own[1].fixed()?]) else {
                    return Some(zero);
                };
                [batch, &own.map(At::Fixed)].concat()
            }
            Kind::Permute(axes) => {
                axes.iter().zip(index).sorted_by_key(|(axis, _)| **axis).map(|(_, &at)| at).collect()
            }
            Kind::Broadcast(axes) => {
                let at =
                    |(&axis, &extent)| if extent == Extent::Fixed(1) { At::Fixed(0) } else { index[axis] };
                axes.iter().zip(source()).map(at).collect()
            }
            Kind::Slice(windows) => {
                let within = |axis: usize| match (index[axis], windows[axis]) {
                    (At::Fixed(at), window) => {
                        Some(At::Fixed(window.start.wrapping_add_signed(window.step * at as isize)))
                    }
                    (at, window) => {
                        (window == Window::WHOLE && source()[axis] == node.ty.shape[axis]).then_some(at)
                    }
                };
                (0..index.len()).map(within).collect::<Option<_>>()?
            }
            Kind::Reshape(Order::RowMajor) => {
                let kept = index.iter().rposition(|at| at.fixed().is_none()).map_or(0, |last| last + 1);
                let rest = source().strip_prefix(&node.ty.shape[..kept])?;
                let rest: Vec<usize> = rest.iter().map(|extent| extent.fixed()).collect::<Option<_>>()?;
                let number = position(&index[kept..], &node.ty.shape[kept..])?;
                let own = Order::RowMajor.strides(&rest).into_iter().zip(&rest);
                index[..kept]
                    .iter()
                    .copied()
                    .chain(own.map(|(stride, size)| At::Fixed(number / stride % size)))
                    .collect()
            }
            _ => return None,
        };
        Some(self.at(node.operands[0], inner, depth))
    }

    fn elementwise(&mut self, id: NodeId, op: &Op, index: &[At], depth: usize) -> Option<Cell> {
        let node = &self.graph[id];
        let cells =
            node.operands.iter().map(|&operand| self.at(operand, index.to_vec(), depth)).collect_vec();
        let number = |cell: &Cell| if let Cell::Number(number) = cell { Some(*number) } else { None };
        // A math function could round otherwise here than in a kernel.
        if let Some(numbers) = cells.iter().map(number).collect::<Option<Vec<_>>>()
            && !matches!(op, Op::Math(_) | Op::Pow | Op::Bitcast)
        {
            return Scalar::apply(op, node.ty.element, &numbers).ok().map(Cell::Number);
        }
        let kept = match (op, &cells[..]) {
            (Op::Select, [Cell::Number(_), a, b]) => {
                if cells[0].is(0) {
                    b
                } else {
                    a
                }
            }
            (Op::Mul, [a, b] | [b, a]) if a.is(0) || b.is(1) => a,
            (Op::Add, [a, b] | [b, a]) | (Op::Sub, [a, b]) if b.is(0) => a,
            (Op::Div, [a, _]) if a.is(0) => a,
            _ => return None,
        };
        Some(kept.clone())
    }

    fn has_no_terms(&mut self, id: NodeId, maps: &Contraction, index: &[At], depth: usize) -> Option<bool> {
        let (operands, summed) = (&self.graph[id].operands, maps.summed().exactly_one().ok()?);
        let terms =
            self.graph.loop_extents(maps, operands)[summed].fixed().filter(|&terms| terms <= MAX_TERMS)?;
        Some((0..terms).all(|term| {
            let at = |own: &usize| {
                maps.result.iter().position(|kept| kept == own).map_or(At::Fixed(term), |axis| index[axis])
            };
            (0..2).any(|side| {
                self.at(operands[side], maps.operands[side].iter().map(at).collect(), depth).is(0)
            })
        }))
    }
}

/// The number of an element in row-major order.
fn position(index: &[At], shape: &[Extent]) -> Option<usize> {
    index.iter().zip(shape).try_fold(0, |number, (at, extent)| Some(number * extent.fixed()? + at.fixed()?))
}
