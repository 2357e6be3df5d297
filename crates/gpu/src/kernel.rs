//! One kernel as it is built: its parameters, its threads and its flow of control.

use std::cell::RefCell;

use itertools::Itertools;
use matforge_ir::{Element, Extent};
use matforge_llvm::{Block, Builder, Function, Module, Opcode, Type, Value};

use crate::array::Array;
use crate::int::Int;
use crate::{Formula, Gpu, KernelArgument, Launch, Operator, Vendor};

/// The threads of a wave, or warp.
pub const WAVE: usize = 32;
/// The widest load or store.
pub const VECTOR_BYTES: usize = 16;
/// Both vendors give device memory and shared memory these address spaces.
pub const GLOBAL: u32 = 1;
const SHARED: u32 = 3;
/// Hopper's swizzle repeats after this many bytes.
const SHARED_ALIGNMENT: usize = 1024;

/// How a kernel is launched, and what it does, in words.
pub struct Grid {
    pub groups: Formula,
    pub threads: usize,
    pub shared_bytes: usize,
    pub summary: String,
}

/// A kernel that is being built. It gains a parameter for each value that it asks the host for.
pub struct Kernel<'a> {
    pub builder: Builder,
    pub gpu: Gpu,
    pub arrays: &'a [Array],
    /// It may [assume](Kernel::assume) what only a call can tell.
    pub is_hopeful: bool,
    assumptions: RefCell<Vec<Formula>>,
    /// Where values go that the whole kernel may use.
    entry: Builder,
    body: Block,
    parameters: RefCell<Vec<(KernelArgument, Value)>>,
}

impl<'a> Kernel<'a> {
    pub fn new(module: Module, gpu: Gpu, arrays: &'a [Array], is_hopeful: bool) -> Self {
        let draft = module.declare("matforge.draft", module.context().tuple(&[]).function(&[]));
        let [entry, body] = [(); 2].map(|()| draft.add_block());
        let [entry, builder] = [entry, body].map(Builder::at_end);
        let (assumptions, parameters) = Default::default();
        Self { builder, gpu, arrays, is_hopeful, assumptions, entry, body, parameters }
    }

    /// Ends the kernel. Also returns what is zero in the calls that it is right for.
    pub fn finish(self, name: String, grid: Grid) -> (Launch, Formula) {
        self.builder.return_tuple(&[]);
        self.entry.jump(self.body);
        let (arguments, stand_ins): (Vec<_>, Vec<Value>) = self.parameters.take().into_iter().unzip();
        let draft = self.builder.function();
        let ty = self.void().function(&stand_ins.iter().map(|value| value.ty()).collect_vec());
        let function = draft.module().declare(&name, ty);
        function.take_blocks(draft);
        draft.erase();
        for (stand_in, parameter) in stand_ins.into_iter().zip(function.parameters()) {
            stand_in.replace_with(parameter);
            stand_in.erase();
        }
        for map in arguments.iter().positions(|argument| matches!(argument, KernelArgument::TensorMap(_))) {
            function.pass_as_grid_constant(map, 128, 64);
        }
        self.describe(function, grid.threads);
        let Grid { groups, threads, shared_bytes, .. } = grid;
        let unmet = self.assumptions.take().into_iter().unique().sum();
        (Launch { kernel: name, groups, threads, shared_bytes, arguments }, unmet)
    }

    fn describe(&self, function: Function, threads: usize) {
        const AMDGPU_KERNEL: u32 = 91;
        const PTX_KERNEL: u32 = 71;
        let set = |key, value: &str| function.set_attribute(key, Some(value));
        let target = self.gpu.llvm_target();
        set("target-cpu", &target.cpu);
        set("target-features", &target.features);
        if self.gpu.vendor() == Vendor::Amd {
            function.set_convention(AMDGPU_KERNEL);
            set("amdgpu-flat-work-group-size", &format!("{threads},{threads}"));
        } else {
            function.set_convention(PTX_KERNEL);
            set("nvvm.reqntid", &threads.to_string());
            // Without this, ptxas gives up registers that the kernel needs, to fit more groups.
            set("nvvm.minctasm", "1");
        }
    }

    /// Whether the kernel may count on all of `violations` being zero. If it does, and a call proves it wrong,
    /// a second version runs that counts on nothing.
    pub fn assume(&self, violations: impl IntoIterator<Item = Formula>) -> bool {
        let open = violations.into_iter().filter(|violation| violation.constant() != Some(0)).collect_vec();
        let holds = open.iter().all(|violation| self.is_hopeful && violation.constant().is_none());
        if holds {
            self.require(open);
        }
        holds
    }

    /// Leaves the calls in which one of `violations` is not zero to another version.
    pub fn require(&self, violations: impl IntoIterator<Item = Formula>) {
        self.assumptions.borrow_mut().extend(violations);
    }

    /// The largest power of two, up to `limit`, that the kernel may take to divide an extent.
    pub fn granule(&self, extent: Extent, limit: usize) -> usize {
        halvings(limit).find(|&length| self.assume([Formula::from(extent) % length])).unwrap_or(1)
    }

    pub fn parameter(&self, argument: KernelArgument, ty: Type) -> Value {
        let mut parameters = self.parameters.borrow_mut();
        let known = parameters.iter().find(|(other, value)| *other == argument && value.ty() == ty);
        known.map(|&(_, value)| value).unwrap_or_else(|| {
            let stand_in = self.entry.freeze(ty.poison());
            parameters.push((argument, stand_in));
            stand_in
        })
    }

    /// A size or a stride. Products are taken here, where they wrap, since a stride may be negative.
    pub fn computed(&self, formula: impl Into<Formula>) -> Int<'_> {
        match formula.into() {
            Formula::Constant(value) => self.int(value as usize),
            Formula::Apply(Operator::Mul, pair) => {
                self.computed(pair[0].clone()) * self.computed(pair[1].clone())
            }
            other => self.wrap(self.parameter(KernelArgument::Computed(other), self.builder.context.int(64))),
        }
    }

    pub fn wrap(&self, value: Value) -> Int<'_> {
        Int { builder: &self.builder, value }
    }

    /// A 64-bit constant.
    pub fn int(&self, value: usize) -> Int<'_> {
        self.wrap(self.builder.index(value as i64))
    }

    /// A 32-bit constant.
    pub fn word(&self, value: usize) -> Int<'_> {
        self.int(value).narrow()
    }

    /// A 32-bit constant in one of AMD's scalar registers, which LLVM cannot see.
    pub fn hidden(&self, value: usize) -> Int<'_> {
        let value = self.word(value).value;
        self.wrap(self.entry.pure_assembly("", "=s,0", value.ty(), &[value]))
    }

    /// Keeps AMD's scheduler from moving instructions across this point.
    pub fn keep_order(&self) {
        if self.gpu.vendor() == Vendor::Amd {
            self.builder.intrinsic("llvm.amdgcn.sched.barrier", self.void(), &[self.word(0).value]);
        }
    }

    pub fn void(&self) -> Type {
        self.builder.context.tuple(&[])
    }

    /// The type of `lanes` elements in registers.
    pub fn ty(&self, element: Element, lanes: usize) -> Type {
        self.builder.context.element(matforge_emit::carrier(element)).repeated(lanes)
    }

    pub fn reinterpret(&self, value: Value, ty: Type) -> Value {
        self.builder.cast(Opcode::LLVMBitCast, value, ty)
    }

    fn special(&self, amd: &str, nvidia: &str) -> Int<'_> {
        let name = match self.gpu.vendor() {
            Vendor::Amd => format!("llvm.amdgcn.{amd}"),
            Vendor::Nvidia => format!("llvm.nvvm.read.ptx.sreg.{nvidia}"),
        };
        self.wrap(self.builder.intrinsic(&name, self.builder.context.int(32), &[]))
    }

    /// The thread's number in its group.
    pub fn thread(&self) -> Int<'_> {
        self.special("workitem.id.x", "tid.x")
    }

    /// The same, in one of the first `threads`, a power of two. What follows from it is worked out here, and is
    /// not kept in registers from earlier.
    pub fn fresh_thread(&self, threads: usize) -> Int<'_> {
        let (thread, constraints) =
            (self.thread().value, if self.gpu.vendor() == Vendor::Amd { "=v,0" } else { "=r,0" });
        self.wrap(self.builder.pinned_assembly("", constraints, thread.ty(), &[thread])) % threads
    }

    pub fn group(&self) -> Int<'_> {
        self.special("workgroup.id.x", "ctaid.x")
    }

    /// A place in shared memory.
    pub fn shared(&self, offset: Int) -> Value {
        let module = self.builder.function().module();
        self.builder.offset(module.external_array("matforge_shared", SHARED, SHARED_ALIGNMENT), offset.value)
    }

    /// Waits for the group, and orders its accesses to memory.
    pub fn barrier(&self) {
        let builder = &self.builder;
        if self.gpu.vendor() == Vendor::Amd {
            builder.scoped_fence(true, "workgroup");
            builder.intrinsic("llvm.amdgcn.s.barrier", self.void(), &[]);
            builder.scoped_fence(false, "workgroup");
        } else {
            let first = builder.context.int(32).zero();
            builder.intrinsic("llvm.nvvm.barrier.cta.sync.aligned.all", self.void(), &[first]);
        }
    }

    /// True if all are, or if there are none.
    pub fn all(&self, conditions: impl IntoIterator<Item = Value>) -> Value {
        let both = |a, b| self.builder.binary(Opcode::LLVMAnd, a, b);
        conditions.into_iter().fold(self.builder.context.int(1).constant(-1), both)
    }

    /// Runs `body` only if `condition` holds.
    pub fn when(&self, condition: Value, body: impl FnOnce()) {
        self.values_when(condition, || {
            body();
            vec![]
        });
    }

    /// Runs one or the other.
    pub fn either(&self, condition: Value, then: impl FnOnce(), otherwise: impl FnOnce()) {
        let builder = &self.builder;
        let [first, second, after] = [(); 3].map(|()| builder.function().add_block());
        builder.branch(condition, first, second);
        builder.move_to(first);
        then();
        builder.jump(after);
        builder.move_to(second);
        otherwise();
        builder.jump(after);
        builder.move_to(after);
    }

    /// The values of `body` if `condition` holds. Otherwise it does not run, and they may be anything.
    pub fn values_when(&self, condition: Value, body: impl FnOnce() -> Vec<Value>) -> Vec<Value> {
        self.values_or(condition, &[], body)
    }

    /// The same, with the values that stand in when it does not run.
    fn values_or(&self, condition: Value, others: &[Value], body: impl FnOnce() -> Vec<Value>) -> Vec<Value> {
        if condition.as_constant() == Some(1) {
            return body();
        }
        let builder = &self.builder;
        let (before, [then, after]) = (builder.block(), [(); 2].map(|()| builder.function().add_block()));
        builder.branch(condition, then, after);
        builder.move_to(then);
        let values = body();
        let end = builder.block();
        builder.jump(after);
        builder.move_to(after);
        let join = |(number, value): (usize, Value)| {
            let phi = builder.phi(value.ty());
            phi.add_incoming(value, end);
            phi.add_incoming(others.get(number).copied().unwrap_or(value.ty().poison()), before);
            phi
        };
        values.into_iter().enumerate().map(join).collect()
    }

    /// Runs `body` for `start`, `start + step` and so on below `end`. Each run turns the values into the next ones.
    pub fn repeat<'k>(
        &'k self,
        range: [Int<'k>; 3],
        values: &[Value],
        body: impl FnOnce(Int<'k>, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        self.values_or(range[0].is_below(range[1]), values, || self.repeat_at_least_once(range, values, body))
    }

    /// The same, where `start` is known to be below `end`.
    pub fn repeat_at_least_once<'k>(
        &'k self,
        [start, end, step]: [Int<'k>; 3],
        values: &[Value],
        body: impl FnOnce(Int<'k>, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let builder = &self.builder;
        let (before, [header, exit]) = (builder.block(), [(); 2].map(|()| builder.function().add_block()));
        let phi = |&value: &Value| {
            let phi = builder.phi(value.ty());
            phi.add_incoming(value, before);
            phi
        };
        builder.jump(header);
        builder.move_to(header);
        let (counter, carried) = (self.wrap(phi(&start.value)), values.iter().map(phi).collect_vec());
        let next = body(counter, &carried);
        let (following, latch) = (counter + step, builder.block());
        counter.value.add_incoming(following.value, latch);
        builder.close_loop(following.is_below(end), header, exit);
        builder.move_to(exit);
        carried.iter().zip(&next).for_each(|(phi, &value)| phi.add_incoming(value, latch));
        next
    }

    /// Splits a number into a position along each of `axes`, the fastest first, and sets those of `point`.
    /// The slowest takes all that is left.
    pub fn locate<'k>(&'k self, mut number: Int<'k>, axes: &[(usize, Formula)], point: &mut [Int<'k>]) {
        for (position, (axis, extent)) in axes.iter().enumerate() {
            point[*axis] = number;
            if position + 1 < axes.len() {
                // An empty axis leaves nothing to locate, but must not divide by zero.
                let extent = self.computed(extent.clone().apply(Operator::Max, 1));
                number = number / extent;
                point[*axis] = point[*axis] - number * extent;
            }
        }
    }
}

/// The powers of two from `limit`, which is one, down to 2.
pub fn halvings(limit: usize) -> impl Iterator<Item = usize> {
    (1..=limit.ilog2()).rev().map(|power| 1 << power)
}
