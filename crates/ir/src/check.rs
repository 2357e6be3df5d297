//! Failures that depend on the values of the inputs.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::{Graph, Kind, NodeId};

/// What a [`Kind::Check`] reports. Where several fail in one call, the least is reported, since the values
/// that it spoils can cause the others. The number is the status that C sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Failure {
    /// An index lies outside its axis.
    IndexOutOfBounds = 4,
    /// A pivot is zero.
    Singular = 5,
    /// A pivot of a Cholesky factorisation is not positive.
    NotPositiveDefinite = 6,
    /// An integer is raised to a negative power.
    NegativePower = 7,
}

impl Failure {
    /// The failure that a compiled function means by a status.
    pub fn from_status(status: i32) -> Option<Self> {
        let all = [Self::IndexOutOfBounds, Self::Singular, Self::NotPositiveDefinite, Self::NegativePower];
        all.into_iter().find(|&failure| failure as i32 == status)
    }

    /// Says what failed and where. `position` counts the checked elements in row-major order.
    pub fn at(self, position: usize) -> impl fmt::Display {
        match self {
            Self::IndexOutOfBounds => format!("the index at position {position} is out of bounds"),
            Self::NegativePower => format!("the exponent of an integer, at position {position}, is negative"),
            Self::Singular => format!("the matrix at batch index {position} is singular"),
            Self::NotPositiveDefinite => {
                format!("the matrix at batch index {position} is not positive definite")
            }
        }
    }
}

impl Graph {
    /// `value`, in a call that fails if any of the truth values `failed` holds.
    pub fn checked(&mut self, value: NodeId, failed: NodeId, failure: Failure) -> NodeId {
        self.add(Kind::Check(failure), vec![value, failed], self[value].ty.clone())
    }

    /// Whether the results need a check.
    pub fn can_fail(&self) -> bool {
        let uses = self.use_counts();
        self.nodes().any(|(id, node)| matches!(node.kind, Kind::Check(_)) && uses[id.index()] > 0)
    }

    /// The graph without checks. The truth values of each follow the results, and mean the listed failure.
    pub fn with_checks_as_results(&self) -> (Self, Vec<Failure>) {
        let (uses, mut plain) = (self.use_counts(), self.with_same_inputs());
        let (mut copies, mut checks) = (Vec::<NodeId>::new(), Vec::<(NodeId, Failure)>::new());
        for (id, node) in self.nodes() {
            let operands: Vec<_> = node.operands.iter().map(|operand| copies[operand.index()]).collect();
            copies.push(match node.kind {
                Kind::Check(failure) => {
                    if uses[id.index()] > 0 && !checks.contains(&(operands[1], failure)) {
                        checks.push((operands[1], failure));
                    }
                    operands[0]
                }
                // The truth values of a check in a loop are collected from all its steps.
                Kind::Loop if !checks.is_empty() => {
                    let (loops, mut operands) = (plain.enclosing_loops(), operands);
                    let counter = operands[0];
                    let inside =
                        checks.iter_mut().filter(|(flags, _)| loops[flags.index()].last() == Some(&counter));
                    let inside: Vec<_> = inside
                        .map(|(flags, _)| (plain.collect_steps(&mut operands, *flags), flags))
                        .collect();
                    let whole = plain.add(Kind::Loop, operands, node.ty.clone());
                    for (carried, flags) in inside {
                        *flags = plain.add(Kind::Final, vec![whole, carried], plain[carried].ty.clone());
                    }
                    whole
                }
                _ => plain.add(node.kind.clone(), operands, node.ty.clone()),
            });
        }
        let (flags, failures): (Vec<_>, Vec<_>) = checks.into_iter().unzip();
        plain.results = self.results.iter().map(|result| copies[result.index()]).chain(flags).collect();
        (plain, failures)
    }
}
