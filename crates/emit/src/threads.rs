//! Loops that threads share. In a module that has no threads they are plain loops.

use std::ffi::c_void;

use itertools::Itertools;
use matforge_llvm::{Block, Builder, Module, Opcode, Value};
use matforge_loops::code::{Inst, SCRATCH_ALIGNMENT, Share, Ty};

use crate::failures::FirstFailure;
use crate::heap::stack_memory;

/// The attribute of the declaration [`MARKER`] that holds the address of each function of [`Threads`].
const ADDRESSES: [&str; 2] = ["workers", "run"];
const MARKER: &str = "matforge.threads";

/// The body of a loop: it takes what it needs from its kernel, the thread's number, and a start and a count.
pub type Body = unsafe extern "C" fn(*const c_void, usize, usize, usize);

/// The functions of this process that lend threads to kernels.
#[derive(Clone, Copy)]
pub struct Threads {
    /// How many threads are worth waking for work of this size. It is at least 1.
    pub workers: extern "C" fn(usize) -> usize,
    /// Has at most a number of threads call a body for a number of iterations in all, and waits for them.
    pub run: unsafe extern "C" fn(Body, *const c_void, usize, usize),
}

/// Lets the kernels that are built in `module` from now on use threads. They can run only in this process.
pub fn provide_threads(module: Module, threads: Threads) {
    let marker = module.declare(MARKER, module.context().tuple(&[]).function(&[]));
    for (name, address) in ADDRESSES.into_iter().zip([threads.workers as usize, threads.run as usize]) {
        marker.set_attribute(name, Some(&address.to_string()));
    }
}

/// The functions of [`Threads`], if the module has them.
fn provided(builder: &Builder) -> Option<(Value, Value)> {
    let marker = builder.function().module().function(MARKER)?;
    let addresses = ADDRESSES.into_iter().filter_map(|name| marker.attribute(name)?.parse().ok());
    let pointer =
        |address| builder.cast(Opcode::LLVMIntToPtr, builder.index(address), builder.context.pointer(0));
    addresses.map(pointer).collect_tuple()
}

/// The value of [`Inst::Workers`].
pub fn workers(builder: &Builder, operations: Value) -> Value {
    provided(builder)
        .map_or(builder.index(1), |(workers, _)| builder.call(workers, operations.ty(), &[operations]))
}

/// The code between [`Inst::Fork`] and [`Inst::Join`], while it is built.
pub struct Team {
    /// The values of [`Share`].
    share: [Value; 3],
    /// `None` if the code is part of the kernel's own function.
    outer: Option<Outer>,
}

/// What the kernel's function goes on with.
struct Outer {
    resumed: Block,
    /// Its values that have stand-ins in the shared code, by their instructions.
    captured: Vec<(usize, Value)>,
    /// Its first failure, as it and as the shared code address it.
    failure: Option<[FirstFailure; 2]>,
}

impl Team {
    /// `code` starts at the fork, and `values` are those of the instructions before.
    pub fn fork(
        builder: &Builder,
        [workers, count]: [Value; 2],
        code: &[(Inst, Ty)],
        values: &mut [Option<Value>],
        failure: &mut Option<FirstFailure>,
    ) -> Self {
        let Some((_, run)) = provided(builder) else {
            return Self { share: [builder.index(0), builder.index(0), count], outer: None };
        };
        let body = code[1..].iter().take_while(|(inst, _)| *inst != Inst::Join);
        let used = body.flat_map(|(inst, _)| inst.operands()).map(|value| value.index()).unique();
        let captured = used
            .filter_map(|own| Some((own, (*values.get(own)?)?)))
            .filter(|(_, value)| !value.is_constant())
            .collect_vec();
        let (context, caller) = (builder.context, builder.function());
        let slot = |base: Value, number: usize| {
            builder.offset(base, builder.index((number * SCRATCH_ALIGNMENT) as i64))
        };
        let captures = stack_memory(caller, (captured.len() + 1) * SCRATCH_ALIGNMENT);
        if let Some(failure) = failure {
            builder.store(failure.0, slot(captures, captured.len()), SCRATCH_ALIGNMENT);
        }
        for (number, &(_, value)) in captured.iter().enumerate() {
            builder.store(value, slot(captures, number), SCRATCH_ALIGNMENT);
        }
        let (word, nothing) = (count.ty(), context.tuple(&[]));
        let helper =
            caller.add_helper("matforge.share", nothing.function(&[context.pointer(0), word, word, word]));
        builder.call(run, nothing, &[helper.0, captures, workers, count]);
        let (resumed, parameters) = (builder.block(), helper.parameters());
        builder.move_to(helper.add_block());
        for (number, &(own, value)) in captured.iter().enumerate() {
            values[own] = Some(builder.load(value.ty(), slot(parameters[0], number), SCRATCH_ALIGNMENT));
        }
        let failure = failure.as_mut().map(|own| {
            let common = builder.load(own.0.ty(), slot(parameters[0], captured.len()), SCRATCH_ALIGNMENT);
            [std::mem::replace(own, FirstFailure::new(builder)), FirstFailure(common)]
        });
        Self {
            share: [parameters[1], parameters[2], parameters[3]],
            outer: Some(Outer { resumed, captured, failure }),
        }
    }

    pub fn share(&self, part: Share) -> Value {
        self.share[part as usize]
    }

    pub fn join(self, builder: &Builder, values: &mut [Option<Value>], own: &mut Option<FirstFailure>) {
        if let Some(Outer { resumed, captured, failure }) = self.outer {
            if let (Some(own), Some([outer, common])) = (own, failure) {
                builder.lower_atomically(common.0, std::mem::replace(own, outer).address(builder));
            }
            builder.return_tuple(&[]);
            builder.move_to(resumed);
            captured.into_iter().for_each(|(own, value)| values[own] = Some(value));
        }
    }
}
