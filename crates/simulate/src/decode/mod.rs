//! Turns a function into scalar steps.
//!
//! Each value of the IR becomes a list of registers, one for each scalar in it. Shuffles, insertions and
//! extractions only rearrange those lists, and cost nothing at run time.

mod access;
mod amd;
mod arithmetic;
mod calls;
mod hopper;
mod nvidia;
mod values;

use itertools::Itertools;
use matforge_ir::{Error, Result};
use matforge_llvm::{Block, Function, Module, Opcode, Value};
use rustc_hash::FxHashMap;

use crate::code::{Cell, Code, Edge, Fragment, ONE, Register, Source, Step, WAVE, ZERO};
use crate::number::{Format, mask};
use crate::{Launch, Memory};

type Registers = Vec<Register>;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Architecture {
    Rdna3,
    Rdna4,
    Nvidia,
}

struct Decoder<'a> {
    module: Module,
    architecture: Architecture,
    launch: &'a Launch,
    memory: &'a mut Memory,
    code: Code,
    values: FxHashMap<Value, Registers>,
    constants: FxHashMap<u64, Register>,
    blocks: FxHashMap<Block, usize>,
    /// The generic address of dynamic shared memory, once it has one.
    dynamic_shared: Option<u64>,
}

/// Decodes a kernel for one launch. Its constant tables are added to `memory`.
pub fn decode(function: Function, launch: &Launch, arguments: &[u64], memory: &mut Memory) -> Result<Code> {
    let (architecture, order) = (architecture_of(function)?, function.reverse_postorder());
    check_launch(function, launch, arguments)?;
    let mut registers = vec![Cell::new(0); ONE as usize];
    registers.push(Cell::new(1));
    let needs_fences = architecture != Architecture::Nvidia;
    let mut decoder = Decoder {
        module: function.module(),
        architecture,
        launch,
        memory,
        code: Code { registers, sources: vec![function.0], needs_fences, ..Code::default() },
        values: FxHashMap::default(),
        constants: FxHashMap::default(),
        blocks: order.iter().copied().zip(0..).collect(),
        dynamic_shared: None,
    };
    for (parameter, &bits) in function.parameters().into_iter().zip(arguments) {
        let register = decoder.constant(bits & mask(decoder.width(parameter.ty())?));
        decoder.values.insert(parameter, vec![register]);
    }
    for block in order {
        decoder.code.blocks.push(decoder.code.steps.len());
        for instruction in block.instructions() {
            decoder.code.sources.push(instruction);
            let registers = decoder.instruction(instruction)?;
            decoder.values.insert(instruction, registers);
        }
    }
    Ok(decoder.code)
}

fn architecture_of(function: Function) -> Result<Architecture> {
    let (triple, cpu) = (function.module().triple(), function.attribute("target-cpu").unwrap_or_default());
    let is_wave64 =
        function.attribute("target-features").is_some_and(|list| list.contains("+wavefrontsize64"));
    match triple.split('-').next() {
        Some("nvptx64") => Ok(Architecture::Nvidia),
        Some("amdgcn") if cpu.starts_with("gfx11") && !is_wave64 => Ok(Architecture::Rdna3),
        Some("amdgcn") if cpu.starts_with("gfx120") && !is_wave64 => Ok(Architecture::Rdna4),
        _ => Err(Error::Unsupported(format!(
            "the simulator runs NVIDIA, RDNA3 and RDNA4 kernels in waves of 32, not '{cpu}' of {triple}"
        ))),
    }
}

fn check_launch(function: Function, launch: &Launch, arguments: &[u64]) -> Result<()> {
    let threads: u64 = launch.block.iter().map(|&size| u64::from(size)).product();
    let stated = function.attribute("amdgpu-flat-work-group-size");
    let [least, most] = stated
        .and_then(|range| range.split(',').filter_map(|size| size.parse().ok()).collect_array())
        .unwrap_or([1, 1024]);
    let (name, parameters) = (function.0.name(), function.parameters().len());
    let problem = if parameters != arguments.len() {
        format!("takes {parameters} arguments, not {}", arguments.len())
    } else if !(least..=most).contains(&threads) {
        format!("runs in groups of {least} to {most} threads, not {threads}")
    } else if launch.grid.contains(&0)
        || launch.grid[0] > i32::MAX as u32
        || launch.grid[1].max(launch.grid[2]) > 65535
    {
        format!("cannot be launched on a grid of {:?}", launch.grid)
    } else {
        return Ok(());
    };
    Err(Error::Invalid(format!("kernel `{name}` {problem}")))
}

impl Decoder<'_> {
    /// The instruction that is being decoded.
    fn source(&self) -> Source {
        self.code.sources.len() as Source - 1
    }

    fn unsupported(&self) -> Error {
        let instruction = self.code.sources[self.source() as usize].definition();
        Error::Unsupported(format!("the simulator cannot execute `{instruction}`"))
    }

    fn push(&mut self, step: Step) {
        self.code.steps.push((step, self.source()));
    }

    /// Adds a step that has no result.
    fn effect(&mut self, step: Step) -> Result<Registers> {
        self.push(step);
        Ok(Vec::new())
    }

    /// Adds a step that writes a new register.
    fn define(&mut self, step: impl FnOnce(Register) -> Step) -> Register {
        let to = self.undefined();
        self.push(step(to));
        to
    }

    fn compute<const N: usize>(
        &mut self,
        operands: [Register; N],
        operation: impl Fn([u64; N]) -> u64 + 'static,
    ) -> Register {
        let from = std::array::from_fn(|index| operands.get(index).copied().unwrap_or(ZERO));
        let operation =
            Box::new(move |all: [u64; 3]| Some(operation(std::array::from_fn(|index| all[index]))));
        self.define(|to| Step::Compute { to, from, operation })
    }

    fn choose(&mut self, index: Register, options: Registers) -> Register {
        self.define(|to| Step::Choose { to, index, options })
    }

    fn instruction(&mut self, instruction: Value) -> Result<Registers> {
        use Opcode::*;
        let opcode = instruction.operator().ok_or_else(|| self.unsupported())?;
        match opcode {
            LLVMPHI => self.phi(instruction),
            LLVMBr | LLVMSwitch => self.branch(instruction),
            LLVMRet => self.effect(Step::Return),
            LLVMUnreachable => self.effect(Step::Require(ZERO, "unreachable code is reached")),
            LLVMCall => self.call(instruction),
            LLVMFence => {
                let [releases, acquires] = instruction.fence_sides();
                self.effect(Step::Fence { releases, acquires })
            }
            LLVMAlloca | LLVMLoad | LLVMStore | LLVMAtomicRMW | LLVMGetElementPtr | LLVMAddrSpaceCast => {
                self.access(opcode, instruction)
            }
            LLVMBitCast | LLVMFreeze | LLVMSelect | LLVMShuffleVector | LLVMExtractElement
            | LLVMInsertElement | LLVMExtractValue | LLVMInsertValue => self.rearrange(opcode, instruction),
            _ => self.arithmetic(opcode, instruction),
        }
    }

    /// A phi gets its registers from the first edge that leads to it.
    fn phi(&mut self, phi: Value) -> Result<Registers> {
        if !self.values.contains_key(&phi) {
            let registers = self.fresh(self.widths(phi.ty()).len());
            self.values.insert(phi, registers);
        }
        Ok(self.values[&phi].clone())
    }

    fn branch(&mut self, branch: Value) -> Result<Registers> {
        let from = branch.block();
        let mut edges: Vec<_> = from.successors().map(|to| self.edge(from, to)).try_collect()?;
        let on = if edges.len() == 1 { ZERO } else { self.scalar(branch.operand(0))? };
        let otherwise = edges.remove(0);
        let case = |index| match branch.opcode() {
            Some(Opcode::LLVMSwitch) => {
                branch.case_value(index).as_constant().ok_or_else(|| self.unsupported())
            }
            _ => Ok(0),
        };
        let cases = (1..).zip(edges).map(|(index, edge)| Ok((case(index)?, edge))).collect::<Result<_>>()?;
        self.effect(Step::Branch { on, cases, otherwise })
    }

    fn edge(&mut self, from: Block, to: Block) -> Result<Edge> {
        let mut copies = Vec::new();
        for phi in to.instructions().take_while(|instruction| instruction.opcode() == Some(Opcode::LLVMPHI)) {
            let (value, _) =
                phi.incoming().find(|&(_, block)| block == from).expect("the module is verified");
            copies.extend(self.phi(phi)?.into_iter().zip(self.value(value)?));
        }
        Ok(Edge { block: self.blocks[&to], copies })
    }
}

/// `place` takes a lane and the number of one of its elements.
fn fragment(format: Format, registers: Registers, place: impl Fn(usize, usize) -> usize) -> Fragment {
    let places = (0..WAVE).cartesian_product(0..registers.len()).map(|(lane, element)| place(lane, element));
    Fragment { format, places: places.collect(), registers }
}
