//! Generates code for this machine, and loads it.

use std::mem::transmute;
use std::sync::LazyLock;
use std::time::Instant;

use itertools::Itertools;
use matforge_compile::{Aliasing, Target, TargetSpec, define};
use matforge_emit::provide_threads;
use matforge_llvm::inkwell::context::Context;
use matforge_llvm::inkwell::module::Module;
use matforge_llvm::inkwell::targets::FileType;
use matforge_llvm::{Builder, Cpu, LoadedObject};
use matforge_runtime::{Entry, Kernel, Signature};

use crate::measure::Report;
use crate::{Error, Result};

/// No function of the language can have these names, so none hides a function of the C library.
pub(crate) const DIRECT: &str = "matforge.direct";
const PACKED: &str = "matforge.packed";

/// The prefixes of the features that kernels are planned around. Virtual machines hide many others.
const VECTOR_FEATURES: [&str; 9] = ["sse", "ssse", "avx", "fma", "f16c", "xop", "neon", "sve", "fullfp16"];

/// Asking a virtual CPU about itself is slow.
static HOST: LazyLock<matforge_ir::Result<Target>> = LazyLock::new(|| TargetSpec::native().resolve());

/// One compilation. LLVM never frees what a context has interned, so none is shared.
pub(crate) struct Jit {
    context: Context,
    target: Target,
}

impl Jit {
    pub fn new(cpu: &str) -> Result<Self> {
        Ok(Self { context: Context::create(), target: runnable_target(cpu)? })
    }

    /// The CPU's name and extra features.
    pub fn cpu(&self) -> [&str; 2] {
        [&self.target.cpu, &self.target.features]
    }

    pub fn new_module(&self) -> Result<Module<'_>> {
        Ok(self.target.new_module(&self.context)?)
    }

    pub fn compile(&self, function: &matforge_ir::Function) -> Result<(Kernel, Report)> {
        let (module, start) = (self.new_module()?, Instant::now());
        provide_threads((&module).into(), crate::threads::THREADS);
        let (direct, compiled) = define((&module).into(), DIRECT, function, self.cpu(), Aliasing::None)?;
        let planning = start.elapsed();
        let kernel = self.load(&module, direct, Signature::of(function))?;
        let dot = compiled.plan.steps.iter().find_map(|step| step.stage.value.sums().find_map(|sum| sum.dot));
        let dot_products = dot.map(|dot| dot.factors()[1]);
        Ok((
            kernel,
            Report {
                planning,
                code_generation: start.elapsed() - planning,
                dot_products,
                graph: compiled.graph,
            },
        ))
    }

    /// `direct` is named [`DIRECT`], and is the C function of `signature`.
    #[allow(unsafe_code)]
    pub fn load(
        &self,
        module: &Module,
        direct: matforge_llvm::Function,
        signature: Signature,
    ) -> Result<Kernel> {
        add_packed_entry(direct);
        module.verify().map_err(|message| Error::internal(message.to_string_lossy()))?;
        let object = self
            .target
            .machine()?
            .write_to_memory_buffer(module, FileType::Object)
            .map_err(Error::internal)?;
        let code = LoadedObject::new(object.as_slice()).map_err(Error::internal)?;
        let [direct, packed] = [DIRECT, PACKED].map(|symbol| code.address(symbol).map_err(Error::internal));
        // SAFETY: these are the functions that were just built, for a CPU that `runnable_target` accepted.
        unsafe {
            let entry = Entry {
                direct: transmute::<*const (), unsafe extern "C" fn()>(direct?),
                packed: transmute::<*const (), unsafe extern "C" fn(*const u64) -> u64>(packed?),
            };
            Ok(Kernel::from_raw(signature, entry, code))
        }
    }
}

fn add_packed_entry(direct: matforge_llvm::Function) {
    const WORD: usize = size_of::<u64>();
    let (module, context) = (direct.module(), direct.module().context());
    let packed = module.declare(PACKED, context.int(64).function(&[context.pointer(0)]));
    let (builder, words) = (Builder::at_end(packed.add_block()), packed.parameters()[0]);
    let arguments = direct.parameters().into_iter().enumerate().map(|(index, parameter)| {
        builder.load(parameter.ty(), builder.offset(words, builder.index((index * WORD) as i64)), WORD)
    });
    let outcome = builder.call(direct.0, direct.return_type(), &arguments.collect_vec());
    builder.return_value(builder.resize(outcome, context.int(64)));
}

/// The target of this name, if this CPU can run its code.
fn runnable_target(name: &str) -> Result<Target> {
    let host = HOST.clone()?;
    if name == "native" {
        return Ok(host);
    }
    let refusal = |reason: String| Error::invalid(format!("cannot run code for '{name}': {reason}"));
    let target = TargetSpec { cpu: Some(name.to_owned()), triple: Some(host.triple.clone()) }.resolve();
    let cpu = target.ok().filter(|_| !name.is_empty()).and_then(|target| Cpu::new(&target.triple, name, ""));
    let cpu = cpu.ok_or_else(|| {
        refusal(format!("it is neither native nor a CPU that LLVM knows for {}", host.triple))
    })?;
    let absent = host.features.split(',').filter_map(|feature| feature.strip_prefix('-'));
    let (needed, spare): (Vec<_>, Vec<_>) = absent
        .filter(|feature| cpu.has(feature))
        .sorted()
        .partition(|feature| VECTOR_FEATURES.iter().any(|prefix| feature.starts_with(prefix)));
    if !needed.is_empty() {
        return Err(refusal(format!("this CPU lacks {}", needed.join(", "))));
    }
    let features = spare.iter().map(|feature| format!("-{feature}")).join(",");
    Ok(Target { cpu: name.to_owned(), features, ..host })
}
