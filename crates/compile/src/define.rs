//! Plans a function, and builds `int NAME(sizes, inputs, results)` around its kernel.

use itertools::{Itertools, iproduct};
use matforge_emit::{Host, Machines, convert, emit};
use matforge_ir::{Element, Extent, Function, Kind, Op, Parameter, Result, Stride, Type};
use matforge_llvm::{Builder, FloatPredicate, Module, Opcode, Predicate, Value};
use matforge_loops::{Layout, Place, Port, Role};
use matforge_plan::{Compiled, Goal, Overlap, OverlapKind, Signature, Target, compile, use_structure};

use crate::failures::{Checked, outcome, outcome_bits};

/// What a compiled function returns, unless it is a [`Failure`](matforge_ir::Failure). After any of these
/// but success, nothing has been written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
pub enum Status {
    /// The results are written.
    Success = 0,
    /// There was no memory for temporaries.
    OutOfMemory = 1,
    /// A size is negative or too small for a subscript, or a leading dimension is less than the size that it spans.
    InvalidSize = 2,
    /// `min` or `max` was taken along an axis of size 0.
    EmptyReduction = 3,
}

/// Whether a result may share memory with an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aliasing {
    /// It may, as in C.
    Possible,
    /// The caller rules it out, as Rust's references do.
    None,
}

/// One parameter of the C function.
#[derive(Clone, Copy, Debug)]
pub enum Argument<'a> {
    /// The run-time size of this name, as an `int64_t`.
    Size(&'a str),
    /// A scalar input, by value, in this type: narrower floats go as f32.
    Scalar(&'a Parameter, Element),
    /// A pointer to an input.
    Input(&'a Parameter),
    /// A pointer to a result.
    Result(&'a Parameter),
    /// The leading dimension of the array before it, in elements, as an `int64_t`.
    LeadingDimension(&'a Parameter),
    /// The stride of this axis of the array before it, in elements, as an `int64_t`.
    Stride(&'a Parameter, usize),
}

impl Argument<'_> {
    pub(crate) fn ty(self, context: matforge_llvm::Context) -> matforge_llvm::Type {
        match self {
            Self::Size(_) | Self::LeadingDimension(_) | Self::Stride(..) => context.int(64),
            Self::Scalar(_, Element::Bool) => context.int(8),
            Self::Scalar(_, element) => context.element(element),
            Self::Input(_) | Self::Result(_) => context.pointer(0),
        }
    }
}

/// The parameters of the C function, in order.
pub fn arguments<'a>(function: &'a Function) -> Vec<Argument<'a>> {
    let inputs = function.inputs.iter().map(|input| match (input.ty.rank(), input.ty.element) {
        (0, element) if element.is_narrow_float() => (input, Argument::Scalar(input, Element::F32)),
        (0, element) if input.is_real_scalar() => (input, Argument::Scalar(input, element)),
        _ => (input, Argument::Input(input)),
    });
    let arrays = inputs.chain(function.results.iter().map(|result| (result, Argument::Result(result))));
    let with_stride = |(own, argument): (&'a Parameter, _)| {
        let strides = own.axes.iter().filter_map(move |&(axis, stride)| match stride {
            Stride::Leading => Some(Argument::LeadingDimension(own)),
            Stride::Any => Some(Argument::Stride(own, axis)),
            Stride::Gapless | Stride::Fixed(_) => None,
        });
        [argument].into_iter().chain(strides)
    };
    function.sizes.iter().map(|name| Argument::Size(name)).chain(arrays.flat_map(with_stride)).collect()
}

/// Adds `function` to a module that has its triple and data layout, under the name `symbol`, for a CPU and
/// its extra features as LLVM spells them. The IR is ready for code generation with no further passes.
///
/// If the graph has checks, the function returns 64 bits: the status, and above it the position that failed.
pub fn define(
    module: Module,
    symbol: &str,
    function: &Function,
    [cpu, features]: [&str; 2],
    aliasing: Aliasing,
) -> Result<(matforge_llvm::Function, Compiled)> {
    let (context, arguments) = (module.context(), arguments(function));
    let types = arguments.iter().map(|argument| argument.ty(context));
    let returned = context.int(outcome_bits(function));
    let defined = module.declare(symbol, returned.function(&types.collect_vec()));
    for (key, value) in [("target-cpu", cpu), ("target-features", features), ("probe-stack", "inline-asm")] {
        defined.set_attribute(key, Some(value));
    }
    let target =
        Target { machine: Machines::default().of(defined), goal: Goal::Speed, observes_flags: false };
    let mut signature = signature(function, aliasing);
    let checked = Checked::new(&function.graph, &mut signature);
    let compiled = compile(&use_structure(&checked.graph).0, &signature, target)?;

    let builder = Builder::at_end(defined.add_block());
    let exit = |status: Status| {
        let block = defined.add_block();
        Builder::at_end(block).return_value(returned.constant(status as i64));
        block
    };
    let (mut symbols, mut operands, mut checks) = (vec![], vec![], vec![]);
    let less = |a, b| builder.compare(Predicate::LLVMIntSLT, a, b);
    for (argument, value) in arguments.iter().zip(defined.parameters()) {
        match *argument {
            Argument::Size(_) => {
                checks.push((less(value, builder.index(0)), Status::InvalidSize));
                symbols.push(value);
            }
            Argument::LeadingDimension(array) => {
                let spanned = size(&builder, array.ty.shape[array.axes[0].0], &symbols);
                checks.push((less(value, spanned), Status::InvalidSize));
                symbols.push(value);
            }
            Argument::Stride(..) => symbols.push(value),
            Argument::Scalar(_, Element::Bool) => {
                operands.push(convert(&builder, value, Element::UInt(8), Element::Bool))
            }
            Argument::Scalar(input, passed) => {
                operands.push(convert(&builder, value, passed, input.ty.element))
            }
            Argument::Input(_) | Argument::Result(_) => operands.push(value),
        }
    }
    for requirement in &function.graph.requirements {
        let matters =
            requirement.within.iter().map(|&count| less(builder.index(0), size(&builder, count, &symbols)));
        let is_broken = less(dividend(&builder, requirement.size, &symbols), builder.index(0));
        checks.push((
            matters.fold(is_broken, |a, b| builder.binary(Opcode::LLVMAnd, a, b)),
            Status::InvalidSize,
        ));
    }
    let is_empty =
        |extent| (less(size(&builder, extent, &symbols), builder.index(1)), Status::EmptyReduction);
    checks.extend(sizes_that_must_not_be_zero(function).map(is_empty));
    let temporaries = compiled.plan.buffers.iter().filter(|buffer| buffer.role == Role::Temporary);
    let shapes = temporaries.map(|buffer| &buffer.ty).filter(|ty| ty.fixed_shape().is_none()).unique();
    checks.extend(shapes.map(|ty| (is_too_large(&builder, ty, &symbols), Status::OutOfMemory)));
    for (status, failures) in &checks.into_iter().chunk_by(|&(_, status)| status) {
        let failed: Option<Value> =
            failures.map(|(failed, _)| failed).reduce(|a, b| builder.binary(Opcode::LLVMOr, a, b));
        let next = defined.add_block();
        builder.branch(failed.expect("a group is not empty"), exit(status), next);
        builder.move_to(next);
    }
    // Sizes that the graph never mentions are not the kernel's.
    symbols.truncate(compiled.plan.symbols);
    let mut returns = emit(
        &builder,
        &compiled.kernel,
        &[symbols, operands, checked.pointers(&builder)].concat(),
        Host::Standalone { out_of_memory: exit(Status::OutOfMemory) },
    );
    builder.return_value(outcome(&builder, returns.pop(), returned));
    Ok((defined, compiled))
}

/// Whether an array has more elements than any memory, so that its size in bytes could wrap round.
fn is_too_large(builder: &Builder, ty: &Type, symbols: &[Value]) -> Value {
    let as_float = |size| convert(builder, size, Element::Int(64), Element::F64);
    let sizes = ty.shape.iter().map(|&extent| as_float(size(builder, extent, symbols)));
    let elements = sizes.fold(as_float(builder.index(1)), |a, b| builder.binary(Opcode::LLVMFMul, a, b));
    builder.compare_floats(FloatPredicate::LLVMRealOGT, elements, as_float(builder.index(1 << 46)))
}

pub(crate) fn size(builder: &Builder, extent: Extent, symbols: &[Value]) -> Value {
    match extent {
        Extent::Fixed(size) => builder.index(size as i64),
        Extent::Symbol(number) => symbols[number],
        Extent::Computed(_) => {
            let dividend = dividend(builder, extent, symbols);
            let dividend = builder.intrinsic("llvm.smax", dividend.ty(), &[dividend, builder.index(0)]);
            builder.binary(Opcode::LLVMSDiv, dividend, builder.index(extent.linear().divisor))
        }
    }
}

/// What a formula in the sizes divides. It may be negative.
fn dividend(builder: &Builder, extent: Extent, symbols: &[Value]) -> Value {
    let form = extent.linear();
    let term = |(number, factor)| builder.binary(Opcode::LLVMMul, symbols[number], builder.index(factor));
    form.terms
        .into_iter()
        .map(term)
        .fold(builder.index(form.constant), |a, b| builder.binary(Opcode::LLVMAdd, a, b))
}

/// Where a function's operands are. Run-time strides are the symbols after its sizes.
pub fn signature(function: &Function, aliasing: Aliasing) -> Signature {
    let mut strides = (function.sizes.len()..).map(Extent::Symbol);
    let mut port = |parameter: &Parameter, is_input: bool| {
        let axes = parameter.axes.iter().map(|&(axis, stride)| match stride {
            Stride::Gapless => (axis, None),
            Stride::Fixed(stride) => (axis, Some(Extent::Fixed(stride.cast_unsigned()))),
            Stride::Leading | Stride::Any => (axis, strides.next()),
        });
        let layout = Layout { axes: axes.collect(), padding: 0 };
        let memory = Place::Memory { alignment: parameter.ty.element.part().bytes(), address_space: 0 };
        Port {
            layout,
            place: if is_input && parameter.is_real_scalar() { Place::Registers(1) } else { memory },
        }
    };
    let inputs = function.inputs.iter().map(|input| port(input, true)).collect_vec();
    let outputs = function.results.iter().map(|result| port(result, false)).collect_vec();
    let arrays =
        function.inputs.iter().positions(|input| !input.is_real_scalar() && aliasing == Aliasing::Possible);
    let pairs = iproduct!(arrays, 0..outputs.len());
    let in_place = function.mlir.iter().flat_map(|interface| interface.in_place()).collect_vec();
    let overlap = |(input, output)| {
        let kind =
            if in_place.contains(&(input, output)) { OverlapKind::SameStart } else { OverlapKind::Possible };
        Overlap { input, output, kind }
    };
    // One memref that is written may not overlap another, as one result may not.
    let is_other_result = |&(input, output): &(usize, usize)| {
        in_place.iter().any(|&(written, own)| written == input && own != output)
    };
    let overlaps = pairs.filter(|pair| !is_other_result(pair)).map(overlap).collect();
    Signature { inputs, outputs, overlaps }
}

/// NumPy refuses `min` and `max` of nothing. In MLIR they have a first value.
pub fn sizes_that_must_not_be_zero(function: &Function) -> impl Iterator<Item = Extent> {
    let graph = &function.graph;
    let extents = graph.nodes().flat_map(move |(_, node)| match &node.kind {
        Kind::Reduce(Op::Min | Op::Max, axes, _) => {
            axes.iter().map(|&axis| graph[node.operands[0]].ty.shape[axis]).collect()
        }
        _ => vec![],
    });
    extents.filter(|extent| extent.fixed().is_none() && function.mlir.is_none()).unique()
}
