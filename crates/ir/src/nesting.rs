//! Which loops each node lies in.
//!
//! A loop has no body of its own. A node lies in a loop if it depends on the loop's counter, other than through
//! the [`Kind::Loop`] that ends it. So rewrites need not know of loops, and nothing invariant is ever in one.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::{Element, Extent, Graph, Kind, NodeId, Order, Scalar, Type};

/// What the sizes of a call must satisfy for its slices and positions to lie within their axes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Requirement {
    /// A formula that must not come out negative.
    pub size: Extent,
    /// It does not matter if one of these, the lengths of the loops that need it, is 0.
    pub within: Vec<Extent>,
}

impl Requirement {
    /// Whether it holds of these run-time sizes.
    pub fn holds(&self, symbols: &[usize]) -> bool {
        let is_idle = || self.within.iter().any(|count| count.resolve(symbols) == 0);
        self.size.linear().value(|number| symbols[number]) >= 0 || is_idle()
    }
}

impl Graph {
    /// The number of steps of the loop that has this counter.
    pub fn loop_count(&self, counter: NodeId) -> Extent {
        match self[counter].kind {
            Kind::Counter(_, count) => count,
            _ => unreachable!("it is a counter"),
        }
    }

    /// For each node, the counters of the loops that it lies in, the outermost first.
    pub fn enclosing_loops(&self) -> Vec<Vec<NodeId>> {
        let number =
            |counter: &NodeId| if let Kind::Counter(number, _) = self[*counter].kind { number } else { 0 };
        let mut loops: Vec<Vec<NodeId>> = vec![];
        for (id, node) in self.nodes() {
            let mut own =
                node.operands.iter().flat_map(|operand| &loops[operand.index()]).copied().collect_vec();
            match node.kind {
                Kind::Counter(..) => own.push(id),
                Kind::Loop => own.retain(|&counter| counter != node.operands[0]),
                Kind::Final => own.clone_from(&loops[node.operands[0].index()]),
                _ => {}
            }
            own.sort_by_key(number);
            own.dedup();
            loops.push(own);
        }
        loops
    }

    /// Each carried value of a [`Kind::Loop`], with the next.
    pub fn carried_by(&self, whole: NodeId) -> impl Iterator<Item = (NodeId, NodeId)> + use<'_> {
        self[whole].operands[1..].iter().copied().tuples()
    }

    /// Adds to the operands of a loop an array that collects `value` from each step, along a new first axis.
    /// Gives what carries that array.
    pub(crate) fn collect_steps(&mut self, operands: &mut Vec<NodeId>, value: NodeId) -> NodeId {
        let (counter, Type { element, shape }) = (operands[0], self[value].ty.clone());
        let stack = Type { element, shape: [&[self.loop_count(counter)], &shape[..]].concat() };
        let empty = self.add(Kind::Empty, vec![], stack.clone());
        let slot = self.nodes().len();
        let carried = self.add(Kind::Carried(slot), vec![counter, empty], stack.clone());
        let row = self.reshape(value, Order::RowMajor, &[&[Extent::Fixed(1)], &shape[..]].concat());
        let zeros = vec![self.constant(Element::Int(64), Scalar::Int(0)); shape.len()];
        let next = self.add(Kind::Insert, [&[carried, row, counter], &zeros[..]].concat(), stack);
        operands.extend([carried, next]);
        carried
    }
}
