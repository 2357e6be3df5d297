//! The order and the predecessors of a function's blocks.

use matforge_llvm::{Block, Function};
use rustc_hash::FxHashMap;

pub struct ControlFlow {
    /// The blocks in reverse post-order, so that definitions come before their uses.
    pub blocks: Vec<Block>,
    /// Control can also go back to a `setjmp`, from any call.
    pub has_hidden_edges: bool,
    predecessors: FxHashMap<Block, Vec<Block>>,
}

impl ControlFlow {
    pub fn of(function: Function) -> Self {
        let entry = function.blocks().next().expect("a function with matrix code has a body");
        let mut predecessors = FxHashMap::from_iter([(entry, vec![])]);
        let mut blocks = vec![];
        let mut path = vec![(entry, entry.successors())];
        while let Some((block, successors)) = path.last_mut() {
            let block = *block;
            let Some(successor) = successors.next() else {
                blocks.push(block);
                path.pop();
                continue;
            };
            let known = predecessors.entry(successor).or_default();
            known.push(block);
            if known.len() == 1 {
                path.push((successor, successor.successors()));
            }
        }
        blocks.reverse();
        Self { blocks, has_hidden_edges: function.calls_setjmp(), predecessors }
    }

    pub fn predecessors(&self, block: Block) -> &[Block] {
        &self.predecessors[&block]
    }
}
