//! The part of planning that GPUs share with CPUs: rewriting and fusion.

use matforge_ir::{Error, Graph, Result};
use matforge_loops::{Buffer, Machine, Stage};

use crate::stages::{Fusion, form_stages_for};
use crate::{Goal, STACK_BYTES_PER_NODE, Signature, Target, complex};

/// A graph, cut into stages that are not yet tiled.
pub struct Staged {
    /// The graph after rewriting.
    pub graph: Graph,
    /// The inputs, then the results, then the rest.
    pub buffers: Vec<Buffer>,
    /// The stages, in order.
    pub stages: Vec<Stage>,
}

/// Rewrites a graph and cuts it into stages, each with at most one sum.
pub fn stages_for_gpu(graph: &Graph, signature: &Signature) -> Result<Staged> {
    graph.verify()?;
    let stack = STACK_BYTES_PER_NODE * graph.nodes().len() + (256 << 10);
    stacker::maybe_grow(stack, 2 * stack, || {
        let rewritten = matforge_rewrite::rewrite(graph).into_iter().next();
        let mut graph = rewritten.ok_or_else(|| Error::Internal(format!("no rewrite of {graph}")))?;
        let signature = complex::real_signature(&graph, signature);
        if graph.is_complex() {
            graph = matforge_rewrite::simplify(&graph.with_real_parts());
        }
        let target = Target { machine: Machine::PORTABLE, goal: Goal::Speed, observes_flags: false };
        let program = form_stages_for(Fusion::SharedMemory, &graph, &signature, target);
        Ok(Staged { graph, buffers: program.buffers, stages: program.stages })
    })
}
