//! Inlines a finished function.

use itertools::Itertools;
use matforge_ir::{Extent, Function, Kind, NodeId, Requirement, Type};

use crate::positions::clamped;
use crate::value::Form;
use crate::{Builder, Problem, Result, Value, limits};

impl Builder {
    /// The results of `callee`, whose run-time sizes take those of the arguments. Layouts play no part.
    pub fn call(&mut self, callee: &Function, arguments: &[Value]) -> Result<Vec<Value>> {
        if arguments.len() != callee.inputs.len() {
            return Err(
                Problem::ArgumentCount { expected: callee.inputs.len(), given: arguments.len() }.into()
            );
        }
        let sizes = self.unify_sizes(callee, arguments)?;
        let form = |size: Extent| {
            let own = |number: usize| sizes[number].unwrap_or(Extent::Symbol(number));
            size.linear().substitute(own).ok_or(Problem::ComputedSize)
        };
        let extent = |size: Extent| clamped(&form(size)?);
        let substitute = |ty: &Type| -> Result<Type> {
            Ok(Type { element: ty.element, shape: ty.shape.iter().map(|&size| extent(size)).try_collect()? })
        };
        for Requirement { size, within } in &callee.graph.requirements {
            let within = within.iter().map(|&count| extent(count)).try_collect()?;
            self.require_within(&form(*size)?, within)?;
        }
        let first_loop = self.loops;
        let mut inputs = vec![];
        for (position, (&argument, input)) in arguments.iter().zip(&callee.inputs).enumerate() {
            let value = self.conform(argument, &substitute(&input.ty)?);
            inputs.push(self.node(value.map_err(|error| error.renumbered(|_| position))?)?);
        }
        self.graph.written.extend_from_slice(&callee.graph.written);
        self.steps += callee.graph.written.len();
        let mut copies: Vec<NodeId> = vec![];
        for (_, node) in callee.graph.nodes() {
            self.steps += 1
                + node.operands.len()
                + if let Kind::Constant(bits) = &node.kind { bits.len() / 16 } else { 0 };
            let copy = if let Kind::Input(number) = node.kind {
                inputs[number]
            } else {
                let ty = substitute(&node.ty)?;
                limits::check(&ty.shape)?;
                let operands = node.operands.iter().map(|operand| copies[operand.index()]).collect_vec();
                let kind = match node.kind {
                    Kind::Size(size) => Kind::Size(extent(size)?),
                    Kind::Counter(number, count) => {
                        self.loops = self.loops.max(first_loop + number + 1);
                        Kind::Counter(first_loop + number, extent(count)?)
                    }
                    _ => node.kind.clone(),
                };
                let is_carried = matches!(kind, Kind::Carried(_));
                let copy = self.graph.add(kind, operands, ty);
                if is_carried { copy } else { self.unless_empty(copy) }
            };
            copies.push(copy);
        }
        Ok(callee.graph.results.iter().map(|result| Value(Form::Typed(copies[result.index()]))).collect())
    }

    /// What each of the callee's sizes is here.
    fn unify_sizes(&self, callee: &Function, arguments: &[Value]) -> Result<Vec<Option<Extent>>> {
        let mut sizes = vec![None; callee.sizes.len()];
        for (position, (&argument, input)) in arguments.iter().zip(&callee.inputs).enumerate() {
            let shape = self.shape(argument);
            if shape.len() != input.ty.rank() {
                return Err(self.blame_among(
                    Problem::ArgumentRank(input.ty.rank()),
                    arguments,
                    [(position, None)],
                ));
            }
            for (axis, (&declared, extent)) in input.ty.shape.iter().zip(shape).enumerate() {
                let Extent::Symbol(number) = declared else { continue };
                let own = (position, Some(axis));
                let (known, first) = *sizes[number].get_or_insert((extent, own));
                if known != extent {
                    return Err(self.blame_among(
                        Problem::ArgumentSizes(callee.sizes[number].clone()),
                        arguments,
                        [first, own],
                    ));
                }
            }
        }
        Ok(sizes.into_iter().map(|size| size.map(|(extent, _)| extent)).collect())
    }
}
