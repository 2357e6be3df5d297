//! A matrix as it is held between kernels, and the conversions to and from LLVM's one flat vector.

use itertools::Itertools;
use matforge_emit::vectors;
use matforge_ir::{Element, Extent, Order, indices};
use matforge_llvm::{Builder, Type, Value};

use matforge_loops::{Layout, Machine, Place, Port};

use crate::operation::{Access, Shape, matrix_type};

#[derive(Clone, PartialEq)]
pub struct Held {
    pub port: Port,
    /// The shape that the layout is meant for. A dense layout suits any.
    pub shape: Shape,
    /// The pointer, or the vectors. Empty for a result that is yet to be computed in registers.
    pub values: Vec<Value>,
    /// The run-time distance between columns, which the layout calls symbol 0.
    pub stride: Option<Value>,
}

impl Held {
    pub fn in_memory(pointer: Value, alignment: usize, shape: Shape, order: Order) -> Self {
        let place = Place::Memory { alignment, address_space: pointer.ty().address_space() };
        Self {
            port: Port { layout: Layout::ordered(order, 2), place },
            shape,
            values: vec![pointer],
            stride: None,
        }
    }

    /// The memory that a load or a store touches.
    pub fn accessed(access: Access, shape: Shape, order: Order) -> Self {
        let mut held = Self::in_memory(access.pointer, access.alignment, shape, order);
        if let Some(([rows, (2..)], stride)) = access.strided {
            held.port.layout.axes[1].1 = match stride.as_constant().map(|stride| stride as usize) {
                Some(stride) => (stride != rows).then_some(Extent::Fixed(stride)),
                None => {
                    held.stride = Some(stride);
                    Some(Extent::Symbol(0))
                }
            };
        }
        held
    }

    /// No vectors yet, but their layout. The working layout starts each column in a lane that suits a kernel.
    pub fn in_registers(
        element: Element,
        shape: Shape,
        order: Order,
        machine: Machine,
        is_working: bool,
    ) -> Self {
        let (axes, lanes) = (order.axes(2), machine.lanes(element));
        let is_padded = is_working && !shape.contains(&1);
        let layout =
            if is_padded { Layout::padded(axes.clone(), shape[axes[0]], lanes) } else { Layout::dense(axes) };
        Self { port: Port { layout, place: Place::Registers(lanes) }, shape, values: vec![], stride: None }
    }

    /// The types of its vectors.
    pub fn vector_types(&self, scalar: Type) -> Vec<Type> {
        let Place::Registers(lanes) = self.port.place else { return vec![] };
        self.port
            .layout
            .in_vectors(&self.shape, lanes)
            .iter()
            .map(|lanes| scalar.repeated(lanes.len()))
            .collect()
    }

    /// A flat vector, cut into registers.
    pub fn split(builder: &Builder, flat: Value, shape: Shape, order: Order, machine: Machine) -> Self {
        let (element, _) = matrix_type(flat).expect("it is a matrix");
        let mut held = Self::in_registers(element, shape, order, machine, false);
        for lanes in held.port.layout.in_vectors(&shape, machine.lanes(element)).iter() {
            let mask = lanes.iter().map(|lane| lane.map(|lane| lane as usize)).collect_vec();
            held.values.push(vectors::shuffle(builder, [flat, flat], &mask));
        }
        held
    }

    /// The matrix as a flat vector of type `ty`. In memory it must be dense.
    pub fn flatten(&self, builder: &Builder, ty: Type, order: Order) -> Value {
        let lanes = match self.port.place {
            Place::Memory { alignment, .. } => {
                return vectors::load(builder, ty, self.values[0], alignment, usize::MAX);
            }
            Place::Registers(lanes) => lanes,
        };
        let whole =
            concatenate(builder, self.values.iter().map(|&vector| vectors::resize(builder, vector, lanes)));
        let (held, flat) = (self.port.layout.fixed_strides(&self.shape).0, order.strides(&self.shape));
        let position = |index: &[usize], strides: &[usize]| index[0] * strides[0] + index[1] * strides[1];
        let sources = indices(&self.shape)
            .sorted_by_key(|index| position(index, &flat))
            .map(|index| Some(position(&index, &held)));
        builder.shuffle(whole, whole.ty().poison(), sources)
    }

    /// The pointer, if the matrix is in memory with no gaps.
    pub fn dense_pointer(&self) -> Option<Value> {
        (matches!(self.port.place, Place::Memory { .. }) && self.port.layout.is_dense())
            .then(|| self.values[0])
    }
}

/// One vector with the lanes of several, in order.
pub fn concatenate(builder: &Builder, parts: impl Iterator<Item = Value>) -> Value {
    let join = |a: Value, b: Value| {
        let (first, second) = (vectors::lanes(a), vectors::lanes(b));
        let widened = [a, b].map(|part| vectors::resize(builder, part, first.max(second)));
        builder.shuffle(
            widened[0],
            widened[1],
            (0..first).chain(first.max(second)..).take(first + second).map(Some),
        )
    };
    parts.tree_reduce(join).expect("a matrix has elements")
}
