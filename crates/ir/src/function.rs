//! A graph with the names and the layouts that a caller sees.

use crate::{Graph, Order, Type};

/// An input or a result of a [`Function`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// Its name.
    pub name: String,
    /// Its element type and shape.
    pub ty: Type,
    /// The order of its elements in memory.
    pub order: Order,
    /// The stride of its second-fastest axis is given at run time. Its rank is at least 2.
    pub is_strided: bool,
}

/// What a front end hands over to be compiled.
#[derive(Clone, Debug, PartialEq, Eq)]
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
}
