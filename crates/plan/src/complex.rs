//! The ports of complex arrays, as those of their real parts.

use matforge_ir::{Extent, Graph, NodeId};
use matforge_loops::Port;

use crate::Signature;

/// The signature for [`Graph::with_real_parts`].
pub fn real_signature(graph: &Graph, signature: &Signature) -> Signature {
    let convert = |nodes: &[NodeId], ports: &[Port]| {
        let ports = ports.iter().cloned().zip(nodes);
        ports
            .map(|(port, &id)| if graph[id].ty.element.is_complex() { of_parts(port) } else { port })
            .collect()
    };
    Signature {
        inputs: convert(graph.inputs(), &signature.inputs),
        outputs: convert(&graph.results, &signature.outputs),
        ..signature.clone()
    }
}

fn of_parts(mut port: Port) -> Port {
    let axes = &mut port.layout.axes;
    for (_, stride) in &mut *axes {
        *stride = stride.and_then(|stride| match stride {
            Extent::Fixed(elements) => Some(Extent::Fixed(elements.wrapping_mul(2))),
            _ => stride.linear().times(2)?.extent(),
        });
    }
    axes.insert(0, (axes.len(), None));
    port
}
