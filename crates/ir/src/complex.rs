//! Complex arithmetic as real arithmetic, so that nothing after the rewrites needs to know it.

use itertools::Itertools;

use crate::{Element, Extent, Freedom, Graph, Kind, Node, NodeId, Op, Order, Scalar, Type, Window};

/// The real and the imaginary part. Either is `None` if it is known to be zero.
type Parts = [Option<NodeId>; 2];

impl Graph {
    /// Whether any value is complex.
    pub fn is_complex(&self) -> bool {
        self.nodes().any(|(_, node)| node.ty.element.is_complex())
    }

    /// The same function of real arrays. A complex input or result gains a last axis, of its two parts.
    pub fn with_real_parts(&self) -> Self {
        let mut splitter = Splitter { old: self, new: Self::default(), parts: vec![], wholes: vec![] };
        for &input in self.inputs() {
            splitter.new.input(interleaved(&self[input].ty));
        }
        for (_, node) in self.nodes() {
            let parts = splitter.split(node);
            let whole = splitter.whole(node);
            splitter.parts.push(parts);
            splitter.wholes.push(whole);
        }
        splitter.new.results = self.results.iter().map(|&result| splitter.result(result)).collect();
        splitter.new
    }
}

fn interleaved(ty: &Type) -> Type {
    let parts = ty.element.is_complex().then_some(Extent::Fixed(2));
    Type { element: ty.element.part(), shape: ty.shape.iter().copied().chain(parts).collect() }
}

fn part_of(ty: &Type) -> Type {
    Type { element: ty.element.part(), shape: ty.shape.clone() }
}

struct Splitter<'a> {
    old: &'a Graph,
    new: Graph,
    /// For each old node so far. A real one has only its first part.
    parts: Vec<Parts>,
    /// Each as one interleaved array, where that needs no shuffles.
    wholes: Vec<Option<NodeId>>,
}

impl Splitter<'_> {
    /// One part of a complex node, or the whole of a real one.
    fn part(&mut self, id: NodeId, part: usize) -> NodeId {
        let ty = &self.old[id].ty;
        self.parts[id.index()][if ty.element.is_complex() { part } else { 0 }].unwrap_or_else(|| {
            let zero = self.new.constant(ty.element.part(), Scalar::Int(0));
            self.new.splat(zero, &ty.shape)
        })
    }

    fn result(&mut self, id: NodeId) -> NodeId {
        let ty = &self.old[id].ty;
        if !ty.element.is_complex() {
            return self.part(id, 0);
        } else if let Some(whole) = self.wholes[id.index()] {
            return whole;
        }
        let column = [&ty.shape[..], &[Extent::Fixed(1)]].concat();
        let columns = [0, 1].map(|part| {
            let part = self.part(id, part);
            self.new.reshape(part, Order::RowMajor, &column)
        });
        self.new.add(Kind::Concatenate(ty.rank()), columns.into(), interleaved(ty))
    }

    /// An operation that treats both parts alike, on operands that are still interleaved.
    fn whole(&mut self, node: &Node) -> Option<NodeId> {
        let (ty, rank) = (interleaved(&node.ty), node.ty.rank());
        let kind = match &node.kind {
            _ if !node.ty.element.is_complex() => return None,
            &Kind::Input(number) => return Some(self.new.inputs()[number]),
            Kind::Elementwise(Op::Neg | Op::Add | Op::Sub, _) | Kind::Concatenate(_) => node.kind.clone(),
            Kind::Permute(axes) => Kind::Permute([&axes[..], &[rank]].concat()),
            Kind::Broadcast(axes) => Kind::Broadcast([&axes[..], &[rank]].concat()),
            Kind::Slice(windows) => Kind::Slice([&windows[..], &[Window::WHOLE]].concat()),
            _ => return None,
        };
        let operands =
            node.operands.iter().map(|operand| self.wholes[operand.index()]).collect::<Option<_>>()?;
        Some(self.new.add(kind, operands, ty))
    }

    fn split(&mut self, node: &Node) -> Parts {
        let (element, operands) = (node.ty.element, &node.operands[..]);
        let first = operands.first().map_or([None; 2], |operand| self.parts[operand.index()]);
        let is_from_complex =
            operands.first().is_some_and(|&operand| self.old[operand].ty.element.is_complex());
        match &node.kind {
            &Kind::Input(number) if element.is_complex() => {
                [0, 1].map(|part| Some(self.read(number, part, &node.ty)))
            }
            Kind::Elementwise(Op::Complex, _) => [0, 1].map(|side| Some(self.part(operands[side], 0))),
            Kind::Elementwise(Op::Real, _) => [Some(self.part(operands[0], 0)), None],
            Kind::Elementwise(Op::Imaginary, _) => [Some(self.part(operands[0], 1)), None],
            Kind::Elementwise(Op::Convert, _) if is_from_complex && element == Element::Bool => {
                let parts = [0, 1].map(|part| {
                    let part = self.part(operands[0], part);
                    self.new.convert(part, element)
                });
                [Some(self.new.elementwise(Op::Max, Freedom::ALL, &parts)), None]
            }
            Kind::Elementwise(Op::Convert, _) if element.is_complex() => {
                first.map(|part| Some(self.new.convert(part?, element.part())))
            }
            Kind::Elementwise(Op::Convert, _) => {
                let real = self.part(operands[0], 0);
                [Some(self.new.convert(real, element)), None]
            }
            Kind::Loop => {
                let mut both = vec![self.part(operands[0], 0)];
                for pair in operands[1..].chunks(2) {
                    let parts = if self.old[pair[0]].ty.element.is_complex() { 0..2 } else { 0..1 };
                    parts.for_each(|part| both.extend(pair.iter().map(|&id| self.part(id, part))));
                }
                [Some(self.new.add(Kind::Loop, both, node.ty.clone())), None]
            }
            _ if !element.is_complex() => [Some(self.on_part(node, 0)), None],
            &Kind::Elementwise(Op::Mul, freedom) | &Kind::Contract(_, freedom) => self.product(node, freedom),
            Kind::Broadcast(_) | Kind::Permute(_) | Kind::Reshape(_) | Kind::Slice(_) => {
                [0, 1].map(|part| first[part].map(|_| self.on_part(node, part)))
            }
            _ => [0, 1].map(|part| Some(self.on_part(node, part))),
        }
    }

    fn read(&mut self, input: usize, part: usize, ty: &Type) -> NodeId {
        let mut windows = vec![Window::WHOLE; ty.rank()];
        windows.push(Window { start: part, step: 1 });
        let mut column = interleaved(ty);
        column.shape[ty.rank()] = Extent::Fixed(1);
        let column = self.new.add(Kind::Slice(windows), vec![self.new.inputs()[input]], column);
        self.new.reshape(column, Order::RowMajor, &ty.shape)
    }

    /// An operation that treats both parts alike.
    fn on_part(&mut self, node: &Node, part: usize) -> NodeId {
        if let Kind::Input(number) = node.kind {
            return self.new.inputs()[number];
        }
        let operands = node.operands.iter().map(|&operand| self.part(operand, part)).collect_vec();
        let kind = if let Kind::Carried(slot) = node.kind {
            Kind::Carried(2 * slot + part)
        } else {
            node.kind.clone()
        };
        self.new.add(kind, operands, part_of(&node.ty))
    }

    fn product(&mut self, node: &Node, freedom: Freedom) -> Parts {
        let mut term = |parts: [usize; 2]| {
            let is_zero = |side: usize| self.parts[node.operands[side].index()][parts[side]].is_none();
            // Zero times infinity is NaN.
            if freedom.reorder && (is_zero(0) || is_zero(1)) {
                return None;
            }
            let factors = [0, 1].map(|side| self.part(node.operands[side], parts[side]));
            Some(self.new.add(node.kind.clone(), factors.into(), part_of(&node.ty)))
        };
        let sums = [(Op::Sub, term([0, 0]), term([1, 1])), (Op::Add, term([0, 1]), term([1, 0]))];
        sums.map(|sum| match sum {
            (op, Some(a), Some(b)) => Some(self.new.elementwise(op, freedom, &[a, b])),
            (Op::Sub, None, Some(b)) => Some(self.new.elementwise(Op::Neg, freedom, &[b])),
            (_, a, b) => a.or(b),
        })
    }
}
