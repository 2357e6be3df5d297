//! What is known about the last two axes of an array.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Graph, Kind, NodeId};

/// The form of a matrix. A matrix of that form is given by the part that [`Structure::source`] reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Structure {
    /// It equals its transpose, and is given by its lower triangle.
    Symmetric,
    /// It has zeros above the diagonal.
    Lower,
    /// It has zeros below the diagonal.
    Upper,
    /// It has zeros off the diagonal.
    Diagonal,
}

impl Structure {
    /// Every structure.
    pub const ALL: [Self; 4] = [Self::Symmetric, Self::Lower, Self::Upper, Self::Diagonal];

    /// What the kernel language calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Symmetric => "symmetric",
            Self::Lower => "lower",
            Self::Upper => "upper",
            Self::Diagonal => "diagonal",
        }
    }

    /// The structure of the transpose.
    pub fn transposed(self) -> Self {
        match self {
            Self::Lower => Self::Upper,
            Self::Upper => Self::Lower,
            same => same,
        }
    }

    /// Where the element at a row and a column is read, unless it is zero.
    pub fn source(self, [row, column]: [usize; 2]) -> Option<[usize; 2]> {
        match self {
            Self::Symmetric => Some([row.max(column), row.min(column)]),
            Self::Lower => (column <= row).then_some([row, column]),
            Self::Upper => (row <= column).then_some([row, column]),
            Self::Diagonal => (row == column).then_some([row, column]),
        }
    }
}

impl Graph {
    /// The matrices of this structure that part of `value` gives.
    pub fn structured(&mut self, value: NodeId, structure: Structure) -> NodeId {
        if self[value].kind == Kind::Structured(structure) {
            return value;
        }
        self.add(Kind::Structured(structure), vec![value], self[value].ty.clone())
    }

    /// `value` with its last two axes swapped.
    pub fn transposed(&mut self, value: NodeId) -> NodeId {
        let rank = self[value].ty.rank();
        let axes: Vec<_> = (0..rank - 2).chain([rank - 1, rank - 2]).collect();
        self.permute(value, &axes)
    }
}

impl fmt::Display for Structure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}
