//! A graph with the names and the layouts that a caller sees.

use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::{Graph, MlirInterface, Order, Type};

/// The distance in memory between neighbours along one axis, in elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Stride {
    /// The stride of the next faster axis times its size, or 1 for the fastest axis.
    Gapless,
    /// Known when compiling.
    Fixed(isize),
    /// A leading dimension: given at run time, and at least the size of the fastest axis. Only the
    /// second-fastest axis has one, after a gapless one.
    Leading,
    /// Given at run time, with any value.
    Any,
}

impl Stride {
    /// Whether the caller passes it.
    pub fn is_run_time(self) -> bool {
        matches!(self, Self::Leading | Self::Any)
    }
}

/// An input or a result of a [`Function`]. The elements of an input may share memory; those of a result may not.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Parameter {
    /// Its name.
    pub name: String,
    /// Its element type and shape.
    pub ty: Type,
    /// Each axis with its stride, the fastest first. Run-time strides are passed in this order.
    pub axes: Vec<(usize, Stride)>,
}

impl Parameter {
    /// An array with no gaps.
    pub fn new(name: impl Into<String>, ty: Type, order: Order) -> Self {
        let axes = order.axes(ty.rank()).into_iter().map(|axis| (axis, Stride::Gapless)).collect();
        Self { name: name.into(), ty, axes }
    }

    /// Gives an array of rank 2 or more a leading dimension, if `is_strided`.
    pub fn strided(mut self, is_strided: bool) -> Self {
        if let (true, Some((_, stride))) = (is_strided, self.axes.get_mut(1)) {
            *stride = Stride::Leading;
        }
        self
    }

    /// The order for a new array that is to be passed: column-major if the axes are in that order, else row-major.
    pub fn order(&self) -> Order {
        let is_ascending = self.axes.len() > 1 && self.axes.is_sorted_by_key(|&(axis, _)| axis);
        if is_ascending { Order::ColumnMajor } else { Order::RowMajor }
    }

    /// Whether an input of this type is passed by value, not by pointer.
    pub fn is_real_scalar(&self) -> bool {
        self.ty.rank() == 0 && !self.ty.element.is_complex()
    }

    /// Whether a stride is given at run time.
    pub fn is_strided(&self) -> bool {
        self.axes.iter().any(|(_, stride)| stride.is_run_time())
    }

    /// Whether [`Parameter::order`] and [`Parameter::is_strided`] say all there is about the layout.
    pub fn has_plain_layout(&self) -> bool {
        self.axes == Self::new("", self.ty.clone(), self.order()).strided(self.is_strided()).axes
    }

    /// The strides by axis, such as `[?, 4]`. `size` spells the size of an axis, and `given` its run-time stride.
    pub fn spell_strides(
        &self,
        size: impl Fn(usize) -> String,
        given: impl Fn(usize) -> String,
    ) -> impl fmt::Display {
        let (mut strides, mut gapless) = (vec![String::new(); self.axes.len()], "1".to_owned());
        for &(axis, stride) in &self.axes {
            strides[axis] = match stride {
                Stride::Gapless => gapless,
                Stride::Fixed(stride) => stride.to_string(),
                Stride::Leading | Stride::Any => given(axis),
            };
            gapless = match strides[axis].as_str() {
                "1" => size(axis),
                stride => format!("{stride} * {}", size(axis)),
            };
        }
        format!("[{}]", strides.iter().format(", "))
    }
}

/// What a front end hands over to be compiled.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Function {
    /// Its name.
    pub name: String,
    /// The name of each run-time size, by the number of its symbol.
    pub sizes: Vec<String>,
    /// One for each input of the graph.
    pub inputs: Vec<Parameter>,
    /// One for each result of the graph.
    pub results: Vec<Parameter>,
    /// What it computes.
    pub graph: Graph,
    /// How MLIR declared it, if it came from there.
    pub mlir: Option<MlirInterface>,
}
