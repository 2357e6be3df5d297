//! Modules, and the signatures of their functions.

use itertools::Itertools;
use matforge_array::limits;
use matforge_ir::{
    Container, Declared, Error, Extent, Freedom, Function, MlirInterface, Order, Parameter, Stride, Type,
};

use super::{Importer, Symbols, not_handled};
use crate::stop::{Result, Stop, unsupported};
use crate::tensors::Builder;
use crate::text::{Form, Operation, Shaped};

/// Declarations that do nothing until an operation names them.
const GLOBALS: [&str; 2] = ["memref.global", "ml_program.global"];

/// The public functions in a list of modules.
pub fn functions(operations: &[Operation], freedom: Freedom) -> std::result::Result<Vec<Function>, Error> {
    let symbols: Symbols =
        operations.iter().map(|operation| (operation.string("sym_name"), operation)).collect();
    let mut found = vec![];
    for operation in operations {
        let body = operation.regions.first().map_or(&[][..], |block| &block.operations);
        let blame = |stop| operation.blame(stop).into_error();
        match operation.name {
            "builtin.module" => found.extend(functions(body, freedom)?),
            "func.func" if body.is_empty() || operation.string("sym_visibility") == "private" => {}
            "func.func" => found.push(function(operation, &symbols, freedom).map_err(blame)?),
            name if GLOBALS.contains(&name) => {}
            _ => return Err(blame(not_handled())),
        }
    }
    Ok(found)
}

/// Each `?` starts as a size of its own. When an operation needs two to be equal, the import starts again with one.
fn function<'a>(
    operation: &'a Operation<'a>,
    symbols: &'a Symbols<'a>,
    freedom: Freedom,
) -> Result<Function> {
    let [arguments, results] = operation.signature()?;
    let count = arguments.iter().flat_map(dynamic_axes).count();
    let (mut unknowns, mut steps) = ((0..count).map(Extent::Symbol).collect_vec(), 0);
    loop {
        let mut importer = Importer {
            builder: Builder::new(freedom),
            symbols,
            values: Default::default(),
            buffers: vec![],
            mask: None,
            steps: steps + arguments.len(),
            depth: 0,
        };
        let (solved, value) = match importer.function(operation, &arguments, &results, &unknowns) {
            Err(Stop::Equal(number, value)) => (number, value),
            outcome => return outcome,
        };
        steps = importer.steps;
        unknowns = substitute(&unknowns, |own| if own == solved { value } else { Extent::Symbol(own) })?;
        let left = unknowns.iter().filter(|own| matches!(own, Extent::Symbol(_))).unique().collect_vec();
        let position = |own| left.iter().position(|other| **other == Extent::Symbol(own));
        unknowns =
            substitute(&unknowns, |own| Extent::Symbol(position(own).expect("it is the size of an axis")))?;
    }
}

fn substitute(sizes: &[Extent], value: impl Fn(usize) -> Extent) -> Result<Vec<Extent>> {
    let sizes = sizes.iter().map(|size| size.linear().substitute(&value)?.extent());
    sizes.collect::<Option<_>>().ok_or_else(|| unsupported("the size of an argument is too long a formula"))
}

impl<'a> Importer<'a> {
    /// `unknowns` has the size that each `?` of the arguments stands for.
    fn function(
        &mut self,
        operation: &'a Operation<'a>,
        arguments: &[Shaped],
        returned: &[Shaped],
        unknowns: &[Extent],
    ) -> Result<Function> {
        let (mut unknowns, mut sizes) = (unknowns.iter().copied(), vec![]);
        let (mut inputs, mut values, mut memrefs) = (vec![], vec![], vec![]);
        for (number, declared) in arguments.iter().enumerate() {
            let extent = |size: &Option<usize>| size.map(Extent::Fixed).or_else(|| unknowns.next());
            let ty =
                Type { element: declared.element, shape: declared.shape.iter().filter_map(extent).collect() };
            for (axis, &extent) in ty.shape.iter().enumerate() {
                sizes.extend((extent == Extent::Symbol(sizes.len())).then(|| format!("arg{number}_{axis}")));
            }
            let shape = ty.shape.iter().map(|&extent| extent.into()).collect();
            let node = self.builder.graph.input(ty.clone());
            let tensor = self.builder.tensor_of(node, shape);
            values.push(match declared.form {
                Form::Memref(_) => {
                    memrefs.push(number);
                    self.allocate(tensor, false)
                }
                _ => tensor.into(),
            });
            inputs.push(parameter(format!("arg{number}"), ty, declared));
        }

        let mut results = vec![];
        for (value, declared) in self.run(&operation.regions[0], values)?.iter().zip(returned) {
            let (tensor, name) = (self.read(value)?, format!("result{}", results.len()));
            let node = self.builder.node_of(&tensor)?;
            let ty = self.builder.graph[node].ty.clone();
            self.builder.graph.results.push(node);
            results.push(parameter(name, ty, declared));
        }
        let mut written = vec![];
        for (number, buffer) in memrefs.into_iter().zip(&self.buffers).filter(|(_, buffer)| buffer.is_written)
        {
            let node = self.builder.node_of(&buffer.contents)?;
            self.builder.graph.results.push(node);
            results.push(inputs[number].clone());
            written.push(number);
        }

        let mut graph = matforge_rewrite::prune(&self.builder.graph);
        graph.written = std::mem::take(&mut self.builder.graph.written);
        graph.requirements = std::mem::take(&mut self.builder.graph.requirements);
        if graph.nodes().len() > limits::NODES {
            return Err(unsupported(format!("its results need more than {} operations", limits::NODES)));
        }
        for (_, node) in graph.nodes() {
            limits::check(&node.ty.shape).map_err(|cause| unsupported(cause.to_string()))?;
        }
        let [arguments, returned] =
            [arguments, returned].map(|types| types.iter().map(declaration).collect());
        let mlir = Some(MlirInterface { arguments, results: returned, written });
        Ok(Function { name: operation.string("sym_name"), sizes, inputs, results, graph, mlir })
    }
}

fn dynamic_axes(ty: &Shaped) -> Vec<usize> {
    ty.shape.iter().positions(Option::is_none).collect()
}

fn declaration(ty: &Shaped) -> Declared {
    let container = match &ty.form {
        Form::Scalar => Container::Scalar,
        Form::Vector => Container::Vector,
        Form::Tensor | Form::Memref(None) => Container::Buffer(Some(0)),
        Form::Memref(Some(layout)) => Container::Buffer(layout.offset),
    };
    Declared { container, dynamic_axes: dynamic_axes(ty) }
}

fn parameter(name: String, ty: Type, declared: &Shaped) -> Parameter {
    let Form::Memref(Some(layout)) = &declared.form else { return Parameter::new(name, ty, Order::RowMajor) };
    // A stride that is not known is taken to be the larger, and then the last axis to be the fastest.
    let order =
        (0..ty.rank()).rev().sorted_by_key(|&axis| layout.strides[axis].map_or(u64::MAX, i64::unsigned_abs));
    let mut gapless = Some(1);
    let axes = order.map(|axis| {
        let (given, size) = (layout.strides[axis], ty.shape[axis].fixed());
        let stride = match given {
            None => Stride::Any,
            Some(_) if given == gapless => Stride::Gapless,
            Some(stride) => Stride::Fixed(stride as isize),
        };
        gapless = given.zip(size).and_then(|(stride, size)| stride.checked_mul(size as i64));
        (axis, stride)
    });
    Parameter { name, axes: axes.collect(), ty }
}
