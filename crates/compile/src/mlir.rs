//! The two C functions of a function that came from MLIR.
//!
//! Its kernel takes each distinct size once, and a memref that it writes twice. The plain function takes every `?`
//! and every memref once, and `_mlir_ciface_NAME` takes descriptors, as MLIR's own lowering does.

use itertools::{Itertools, izip};
use matforge_emit::{carrier, convert};
use matforge_ir::{
    Container, Declared, Element, Extent, Function, Graph, MlirInterface, Order, Parameter, Type,
};
use matforge_llvm::{Builder, Module, Opcode, Predicate, Value};

use crate::define::size;
use crate::{Status, arguments, names};

/// A descriptor is words: two pointers, of which the second is aligned, an offset, the sizes and the strides.
const ALIGNED: usize = 1;
const OFFSET: usize = 2;
const SIZES: usize = 3;
const WORD: usize = 8;

/// The plain C function.
pub struct Plain<'a> {
    kernel: &'a Function,
    interface: &'a MlirInterface,
    /// Its name and parameters. It has no graph.
    pub declared: Function,
    /// What each of its sizes is in the kernel's.
    pub implied: Vec<Extent>,
}

impl<'a> Plain<'a> {
    /// `None` unless the function came from MLIR.
    pub fn of(kernel: &'a Function) -> Option<Self> {
        let interface = kernel.mlir.as_ref()?;
        let (mut sizes, mut implied) = (vec![], vec![]);
        let mut declare = |(own, declared): (&Parameter, &Declared)| {
            let mut own = own.clone();
            for &axis in &declared.dynamic_axes {
                implied.push(std::mem::replace(&mut own.ty.shape[axis], Extent::Symbol(sizes.len())));
                sizes.push(format!("{}_{axis}", own.name));
            }
            // An array of rank 0 goes by pointer like any other.
            match (own.ty.rank(), declared.container) {
                (1.., _) | (_, Container::Scalar) => own,
                _ => Parameter::new(own.name, Type::fixed(own.ty.element, &[1]), Order::RowMajor),
            }
        };
        let inputs = kernel.inputs.iter().zip(&interface.arguments).map(&mut declare).collect();
        let results = kernel.results.iter().zip(&interface.results).map(&mut declare).collect();
        let (name, mlir) = (names::exportable(&kernel.name), kernel.mlir.clone());
        let declared = Function { name, sizes, inputs, results, graph: Graph::default(), mlir };
        Some(Self { kernel, interface, declared, implied })
    }

    /// Adds both functions to a module that has the kernel under the name `symbol`.
    pub fn define(&self, module: Module, symbol: &str) {
        let plain = self.define_plain(module, symbol);
        let mut all = self.interface.arguments.iter().chain(&self.interface.results);
        // How a vector is passed by value depends on the options that the caller was compiled with.
        if all.all(|declared| declared.container != Container::Vector) {
            self.define_with_descriptors(module, plain);
        }
    }

    fn define_plain(&self, module: Module, symbol: &str) -> matforge_llvm::Function {
        let (context, own) = (module.context(), arguments(&self.declared));
        let types = own.iter().map(|argument| argument.ty(context)).collect_vec();
        let plain = module.declare(&self.declared.name, context.int(32).function(&types));
        let (builder, values) = (Builder::at_end(plain.add_block()), plain.parameters());
        let (sizes, mut rest) = values.split_at(self.implied.len());
        let first = |number| self.implied.iter().position(|&own| own == Extent::Symbol(number));
        let mut passed = (0..self.kernel.sizes.len()).filter_map(first).map(|at| sizes[at]).collect_vec();

        let differs = |(&given, &implied): (&Value, &Extent)| {
            builder.compare(Predicate::LLVMIntNE, given, size(&builder, implied, &passed))
        };
        let differences = sizes.iter().zip(&self.implied).map(differs);
        if let Some(any) = differences.reduce(|a, b| builder.binary(Opcode::LLVMOr, a, b)) {
            let [refused, accepted] = [(); 2].map(|()| plain.add_block());
            builder.branch(any, refused, accepted);
            Builder::at_end(refused).return_value(context.int(32).constant(Status::InvalidSize as i64));
            builder.move_to(accepted);
        }

        // Each operand's pointer or value, and its strides.
        let mut groups = vec![];
        for parameter in self.declared.inputs.iter().chain(&self.declared.results) {
            let group;
            (group, rest) =
                rest.split_at(1 + parameter.axes.iter().filter(|(_, own)| own.is_run_time()).count());
            groups.push(group);
        }
        for (input, declared, group) in izip!(&self.kernel.inputs, &self.declared.inputs, &groups) {
            match input.ty.rank() == declared.ty.rank() {
                true => passed.extend(*group),
                false => passed.push(by_value(
                    &builder,
                    load(&builder, input.ty.element, group[0]),
                    input.ty.element,
                )),
            }
        }
        let written = self.interface.written.iter().map(|&input| &groups[input]);
        passed.extend(groups[self.kernel.inputs.len()..].iter().chain(written).copied().flatten());
        let kernel =
            module.functions().into_iter().find(|own| own.0.name() == symbol).expect("it was defined");
        let status = builder.call(kernel.0, context.int(32), &passed);
        status.allow_tail_call();
        builder.return_value(status);
        plain
    }

    /// Scalar results are returned: one by value, and several in a structure that the first argument points to.
    fn define_with_descriptors(&self, module: Module, plain: matforge_llvm::Function) {
        let (context, Self { kernel, interface, .. }) = (module.context(), self);
        let (pointer, nothing) = (context.pointer(0), context.tuple(&[]));
        let is_scalar = |declared: &Declared| declared.container == Container::Scalar;
        let results = kernel.results.iter().zip(&interface.results);
        let scalars =
            results.clone().filter(|(_, own)| is_scalar(own)).map(|(own, _)| own.ty.element).collect_vec();
        let mut types = vec![pointer; usize::from(scalars.len() > 1)];
        for (input, declared) in kernel.inputs.iter().zip(&interface.arguments) {
            types.push(if is_scalar(declared) { context.element(input.ty.element) } else { pointer });
        }
        types.extend(interface.results.iter().filter(|own| !is_scalar(own)).map(|_| pointer));
        let returned = if let [only] = scalars[..] { stored_type(module, only) } else { nothing };
        let defined = module.declare(&format!("_mlir_ciface_{}", kernel.name), returned.function(&types));
        let (builder, mut values) = (Builder::at_end(defined.add_block()), defined.parameters().into_iter());
        let mut next = || values.next().expect("each has a parameter");
        let structure = if scalars.len() > 1 { next() } else { builder.alloca(WORD, WORD) };

        let (mut sizes, mut passed, mut filled) = (vec![], vec![], 0usize);
        let inputs = kernel.inputs.iter().zip(&interface.arguments).map(|pair| (pair, true));
        for ((own, declared), is_input) in inputs.chain(results.map(|pair| (pair, false))) {
            let (element, bytes) = (own.ty.element, own.ty.element.bytes());
            match declared.container {
                Container::Buffer(offset) => {
                    let descriptor = next();
                    let word = |ty, at: usize| {
                        builder.load(ty, builder.offset(descriptor, builder.index((at * WORD) as i64)), WORD)
                    };
                    let number = |at| word(context.int(64), at);
                    let offset = offset.map_or_else(|| number(OFFSET), |offset| builder.index(offset));
                    let offset = builder.binary(Opcode::LLVMMul, offset, builder.index(bytes as i64));
                    passed.push(builder.offset(word(pointer, ALIGNED), offset));
                    sizes.extend(declared.dynamic_axes.iter().map(|axis| number(SIZES + axis)));
                    let strides = own.axes.iter().filter(|(_, stride)| stride.is_run_time());
                    passed.extend(strides.map(|(axis, _)| number(SIZES + own.ty.rank() + axis)));
                }
                _ if is_input => passed.push(by_value(&builder, next(), element)),
                _ => {
                    filled = filled.next_multiple_of(bytes) + bytes;
                    passed.push(builder.offset(structure, builder.index((filled - bytes) as i64)));
                }
            }
        }
        let status = builder.call(plain.0, context.int(32), &[sizes, passed].concat());
        // The caller expects no status, and must not go on with results that were never written.
        let [failed, done] = [(); 2].map(|()| defined.add_block());
        builder.branch(builder.compare(Predicate::LLVMIntEQ, status, status.ty().zero()), done, failed);
        builder.move_to(failed);
        builder.call(module.declare("abort", nothing.function(&[])).0, nothing, &[]);
        builder.trap();
        builder.move_to(done);
        match scalars[..] {
            [only] => builder.return_value(load(&builder, only, structure)),
            _ => builder.return_tuple(&[]),
        }
    }
}

fn stored_type(module: Module, element: Element) -> matforge_llvm::Type {
    module.context().element(if element == Element::Bool { Element::UInt(8) } else { element })
}

fn load(builder: &Builder, element: Element, pointer: Value) -> Value {
    builder.load(stored_type(builder.function().module(), element), pointer, element.bytes())
}

/// A scalar as [`Argument::Scalar`](crate::Argument::Scalar) passes it.
fn by_value(builder: &Builder, value: Value, element: Element) -> Value {
    match element {
        Element::Bool => builder.resize(value, builder.context.int(8)),
        _ if element.is_narrow_float() => {
            let bits = builder.cast(Opcode::LLVMBitCast, value, builder.context.element(carrier(element)));
            convert(builder, bits, element, Element::F32)
        }
        _ => value,
    }
}
