//! The reference interpreter: one element at a time, in source order, rounding every step.

use itertools::{Itertools, izip};

use crate::{
    Contraction, Element, Error, Graph, Kind, Node, NodeId, Op, Order, Result, Scalar, indices, linear,
};

/// An array of elements in row-major order.
#[derive(Clone, Debug, PartialEq)]
pub struct Array {
    /// The size of each axis.
    pub shape: Vec<usize>,
    /// The elements.
    pub values: Vec<Scalar>,
}

impl Array {
    /// The element at `index`.
    pub fn at(&self, index: impl IntoIterator<Item = usize>) -> Scalar {
        self.values[index.into_iter().zip(&self.shape).fold(0, |offset, (at, extent)| offset * extent + at)]
    }
}

/// Computes the results of `graph`. `symbols` gives the run-time sizes.
pub fn evaluate(graph: &Graph, symbols: &[usize], inputs: &[Array]) -> Result<Vec<Array>> {
    if graph.is_complex() {
        return Err(Error::Unsupported("the interpreter takes complex arrays only as real parts".into()));
    }
    let arrays = vec![Array { shape: vec![], values: vec![] }; graph.nodes().len()];
    let mut interpreter = Interpreter { graph, symbols, inputs, loops: graph.enclosing_loops(), arrays };
    interpreter.run(None)?;
    Ok(graph.results.iter().map(|result| interpreter.arrays[result.index()].clone()).collect())
}

struct Interpreter<'a> {
    graph: &'a Graph,
    symbols: &'a [usize],
    inputs: &'a [Array],
    loops: Vec<Vec<NodeId>>,
    /// The current value of each node.
    arrays: Vec<Array>,
}

impl Interpreter<'_> {
    /// Computes the nodes that lie directly in a [`Kind::Loop`], or in none.
    fn run(&mut self, within: Option<NodeId>) -> Result<()> {
        let (graph, counter) = (self.graph, within.map(|whole| self.graph[whole].operands[0]));
        for (id, node) in graph.nodes().take_while(|&(id, _)| Some(id) != within) {
            match node.kind {
                _ if self.loops[id.index()].last() != counter.as_ref() => {}
                Kind::Counter(..) | Kind::Carried(_) => {}
                Kind::Loop => self.repeat(id)?,
                _ => self.arrays[id.index()] = self.compute(node)?,
            }
        }
        Ok(())
    }

    fn repeat(&mut self, whole: NodeId) -> Result<()> {
        let (graph, counter) = (self.graph, self.graph[whole].operands[0]);
        let carry = |arrays: &mut [Array], is_first: bool| {
            let source =
                |(carried, next): (NodeId, NodeId)| if is_first { graph[carried].operands[1] } else { next };
            let values = graph
                .carried_by(whole)
                .map(|slot| (slot.0, arrays[source(slot).index()].clone()))
                .collect_vec();
            values.into_iter().for_each(|(carried, value)| arrays[carried.index()] = value);
        };
        carry(&mut self.arrays, true);
        for step in 0..graph.loop_count(counter).resolve(self.symbols) {
            self.arrays[counter.index()].values = vec![Scalar::Int(step as i128)];
            self.run(Some(whole))?;
            carry(&mut self.arrays, false);
        }
        Ok(())
    }

    fn compute(&self, node: &Node) -> Result<Array> {
        let Self { graph, symbols, inputs, ref arrays, .. } = *self;
        let shape = node.ty.resolve(symbols);
        let operands = node.operands.iter().map(|operand| &arrays[operand.index()]).collect_vec();
        if let Kind::Check(failure) = node.kind
            && let Some(position) = operands[1].values.iter().position(|&failed| failed != Scalar::Int(0))
        {
            return Err(Error::Invalid(failure.at(position).to_string()));
        }
        if let Kind::Linear(routine, _) = node.kind {
            return Ok(linear::interpret(routine, node.ty.element, &operands, shape));
        }
        let element_at = |index: Vec<usize>| match &node.kind {
            Kind::Input(number) if inputs[*number].shape == shape => Ok(inputs[*number].at(index)),
            Kind::Input(number) => Err(Error::Invalid(format!(
                "input {number} has shape {:?}, but the graph takes {shape:?}",
                inputs[*number].shape
            ))),
            Kind::Elementwise(Op::Bitcast, _) => {
                let bits = operands[0].at(index).to_bits(graph[node.operands[0]].ty.element);
                Ok(Scalar::from_bits(bits, node.ty.element))
            }
            Kind::Elementwise(op, _) => {
                let values = operands.iter().map(|array| array.at(index.iter().copied())).collect_vec();
                Scalar::apply(op, node.ty.element, &values)
            }
            Kind::Constant(bits) => {
                let number = index.iter().zip(&shape).fold(0, |number, (at, extent)| number * extent + at);
                Ok(Scalar::from_bits(bits[number], node.ty.element))
            }
            Kind::Linear(..) => unreachable!("it is computed whole"),
            Kind::Structured(structure) => {
                let (batch, own) = index.split_at(index.len() - 2);
                let read = |source| operands[0].at(batch.iter().copied().chain(source));
                Ok(structure.source([own[0], own[1]]).map_or(Scalar::Int(0).convert(node.ty.element), read))
            }
            Kind::Check(_) => Ok(operands[0].at(index)),
            Kind::Size(size) => Ok(Scalar::Int(size.resolve(symbols) as i128)),
            Kind::Empty => Ok(Scalar::Int(0).convert(node.ty.element)),
            Kind::Extract(steps) => {
                let moved = izip!(starts(&operands, shape.len()), steps, index);
                Ok(operands[0]
                    .at(moved.map(|(start, step, at)| start.wrapping_add_signed(step * at as isize))))
            }
            Kind::Insert => {
                let inside = izip!(starts(&operands, shape.len()), &operands[1].shape, &index)
                    .map(|(start, &count, at)| at.checked_sub(start).filter(|&within| within < count));
                Ok(inside
                    .collect::<Option<Vec<_>>>()
                    .map_or_else(|| operands[0].at(index), |own| operands[1].at(own)))
            }
            Kind::Final => Ok(operands[1].at(index)),
            Kind::Counter(..) | Kind::Carried(_) | Kind::Loop => unreachable!("their loop sets them"),
            Kind::Iota => Ok(Scalar::Int(index[0] as i128)),
            Kind::Broadcast(axes) => Ok(operands[0]
                .at(axes.iter().zip(&operands[0].shape).map(|(&axis, extent)| index[axis] % extent))),
            Kind::Slice(windows) => {
                let moved = windows
                    .iter()
                    .zip(index)
                    .map(|(window, at)| window.start.wrapping_add_signed(window.step * at as isize));
                Ok(operands[0].at(moved))
            }
            Kind::Concatenate(axis) => Ok(concatenated(&operands, *axis, index)),
            Kind::Reduce(op, axes, _) => reduced(node, op, axes, operands[0], &index),
            Kind::Permute(axes) => {
                Ok(operands[0].at(axes.iter().zip(index).sorted().map(|(_, position)| position)))
            }
            Kind::Reshape(order) => Ok(reshaped(operands[0], *order, &shape, &index)),
            Kind::Contract(maps, _) => {
                let extents = graph
                    .loop_extents(maps, &node.operands)
                    .iter()
                    .map(|extent| extent.resolve(symbols))
                    .collect_vec();
                contracted(node, maps, &extents, &operands, &index)
            }
        };
        let values = indices(&shape).map(element_at).try_collect()?;
        Ok(Array { shape, values })
    }
}

/// The positions that the last operands of an `Extract` or an `Insert` give.
fn starts(operands: &[&Array], rank: usize) -> impl Iterator<Item = usize> {
    operands[operands.len() - rank..].iter().map(|start| start.values[0].to_bits(Element::Int(64)) as usize)
}

fn reshaped(source: &Array, order: Order, shape: &[usize], index: &[usize]) -> Scalar {
    let number: usize = index.iter().zip(order.strides(shape)).map(|(at, stride)| at * stride).sum();
    let strides = order.strides(&source.shape);
    source.at(source.shape.iter().zip(strides).map(|(extent, stride)| number / stride % extent))
}

fn contracted(
    node: &Node,
    maps: &Contraction,
    extents: &[usize],
    operands: &[&Array],
    index: &[usize],
) -> Result<Scalar> {
    let element = node.ty.element;
    let mut loops = vec![0; extents.len()];
    maps.result.iter().zip(index).for_each(|(&axis, &at)| loops[axis] = at);
    let mut sum = Scalar::identity(&Op::Add, element);
    for inner in indices(&maps.summed().map(|axis| extents[axis]).collect_vec()) {
        maps.summed().zip(inner).for_each(|(axis, at)| loops[axis] = at);
        let factor = |side: usize| operands[side].at(maps.operands[side].iter().map(|&axis| loops[axis]));
        sum = Scalar::apply(&Op::MulAdd, element, &[factor(0), factor(1), sum])?;
    }
    Ok(sum)
}

fn concatenated(parts: &[&Array], axis: usize, mut index: Vec<usize>) -> Scalar {
    let mut parts = parts.iter();
    loop {
        let part = parts.next().expect("the parts are as long as the whole");
        match index[axis].checked_sub(part.shape[axis]) {
            Some(further) => index[axis] = further,
            None => return part.at(index),
        }
    }
}

fn reduced(node: &Node, op: &Op, axes: &[usize], source: &Array, index: &[usize]) -> Result<Scalar> {
    let mut total = Scalar::identity(op, node.ty.element);
    for inner in indices(&axes.iter().map(|&axis| source.shape[axis]).collect_vec()) {
        let mut whole = index.to_vec();
        axes.iter().zip(inner).for_each(|(&axis, at)| whole.insert(axis, at));
        total = Scalar::apply(op, node.ty.element, &[total, source.at(whole)])?;
    }
    Ok(total)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Element, Extent, Freedom, Type};

    fn integers(shape: &[usize], values: &[i128]) -> Array {
        Array { shape: shape.to_vec(), values: values.iter().map(|&value| Scalar::Int(value)).collect() }
    }

    #[test]
    fn products_wrap_and_take_run_time_sizes() {
        let mut graph = Graph::default();
        let a =
            graph.input(Type { element: Element::Int(8), shape: vec![Extent::Fixed(2), Extent::Symbol(0)] });
        let transposed = graph.permute(a, &[1, 0]);
        graph.results = vec![graph.contract(Contraction::matmul(), Freedom::NONE, [a, transposed])];
        let results = evaluate(&graph, &[3], &[integers(&[2, 3], &[1, 2, 3, 10, 10, 10])]).unwrap();
        assert_eq!(results, [integers(&[2, 2], &[14, 60, 60, 300 - 256])]);
        assert_eq!(graph.to_string(), "x0 @ x0.T");
    }

    #[test]
    fn reshapes_follow_their_order() {
        for (order, expected) in
            [(Order::RowMajor, [1, 2, 3, 4, 5, 6]), (Order::ColumnMajor, [1, 5, 4, 3, 2, 6])]
        {
            let mut graph = Graph::default();
            let a = graph.input(Type::fixed(Element::Int(32), &[2, 3]));
            graph.results = vec![graph.reshape(a, order, &[Extent::Fixed(3), Extent::Fixed(2)])];
            let results = evaluate(&graph, &[], &[integers(&[2, 3], &[1, 2, 3, 4, 5, 6])]).unwrap();
            assert_eq!(results, [integers(&[3, 2], &expected)]);
        }
    }

    #[test]
    fn float_sums_round_each_step_in_ascending_order() {
        let mut graph = Graph::default();
        let [a, b] = [(); 2].map(|()| graph.input(Type::fixed(Element::F32, &[3])));
        let dot = Contraction { operands: [vec![0], vec![0]], result: vec![] };
        graph.results = vec![graph.contract(dot, Freedom::NONE, [a, b])];
        let floats = |values: [f64; 3]| Array { shape: vec![3], values: values.map(Scalar::Float).to_vec() };
        let results = evaluate(&graph, &[], &[floats([1.0, 1e8, -1e8]), floats([1.0; 3])]).unwrap();
        assert_eq!(results[0].values, [Scalar::Float(0.0)]);
    }
}
