//! The launches of each step. A step may have several versions, of which a call takes the first that it can.

use itertools::Itertools;
use matforge_compile::Status;
use matforge_llvm::Module;
use matforge_loops::Stage;

use crate::kernel::{Grid, Kernel};
use crate::memory::Memory;
use crate::product::Product;
use crate::steps::Step;
use crate::{Formula, Gpu, Launch, batch, plain, routine};

/// HIP counts the threads of a launch in 32 bits.
const MAX_THREADS: usize = u32::MAX as usize;

/// One function's launches, as they are added.
pub struct Launches<'a> {
    pub module: Module,
    pub gpu: Gpu,
    /// The function's name.
    pub name: &'a str,
    pub memory: Memory<'a>,
    pub launches: Vec<Launch>,
    pub failures: Vec<(Formula, i32)>,
}

/// A kernel that is in the module.
struct Version {
    launch: Launch,
    summary: String,
    /// Zero in the calls that it is right for.
    unmet: Formula,
}

/// The versions of one step, so far.
struct Choice {
    /// 1 in the calls that none has taken.
    left: Formula,
    summaries: Vec<String>,
}

impl Choice {
    fn is_settled(&self) -> bool {
        self.left.constant() == Some(0)
    }

    /// Takes the calls that are left and in which `unmet` is zero. Returns what is 1 in those.
    fn take(&mut self, unmet: Formula) -> Formula {
        let taken = self.left.clone() * unmet.is_zero();
        self.left = self.left.clone() * unmet.is_nonzero();
        taken
    }
}

impl Launches<'_> {
    /// Adds the kernels of a step. `is_kept` tells the buffers that are needed after it. Returns a line on each.
    pub fn add(&mut self, step: &Step, is_kept: &dyn Fn(usize) -> bool) -> Vec<String> {
        let mut choice = Choice { left: 1.into(), summaries: vec![] };
        let mut hopes = &[true, false][..];
        if let Step::Product(product) = step {
            if product.can_use_wgmma(&self.memory.arrays, self.gpu) {
                let version = self.build(true, |kernel| product.build_for_wgmma(kernel));
                self.offer(version, "", &mut choice);
                // What is left is seldom aligned.
                hopes = &[false];
            }
            if self.add_packed(product, &mut choice) {
                hopes = &[false];
            }
        }
        for &is_hopeful in hopes {
            if choice.is_settled() {
                break;
            }
            let version = self.build(is_hopeful, |kernel| match step {
                Step::Plain(stage) if let Some(linear) = stage.value.as_linear() => {
                    routine::build(kernel, stage, linear)
                }
                Step::Plain(stage) => plain::build(kernel, stage),
                Step::Batch(batch) => batch::build(kernel, batch, is_kept),
                Step::Product(product) => product.build(kernel),
            });
            self.offer(
                version,
                if is_hopeful { "" } else { ", for ragged sizes and unaligned arrays" },
                &mut choice,
            );
        }
        choice.summaries
    }

    /// Adds one plain kernel that assumes nothing, for the calls in which `is_taken` is 1.
    pub fn add_plain(&mut self, stage: &Stage, is_taken: Formula) {
        let version = self.build(false, |kernel| plain::build(kernel, stage));
        self.push(version.launch, is_taken);
    }

    /// Returns whether every call is large enough for it.
    fn add_packed(&mut self, product: &Product, choice: &mut Choice) -> bool {
        if choice.is_settled() {
            return false;
        }
        let Some(packed) = product.packed(&mut self.memory.arrays, self.gpu) else { return false };
        let is_wanted = choice.left.clone() * packed.shortfall.is_zero();
        packed.stages.iter().for_each(|stage| self.memory.place_copy(stage.output, is_wanted.clone()));
        if !packed.product.can_use_wgmma(&self.memory.arrays, self.gpu) {
            return false;
        }
        let Version { launch, summary, unmet } =
            self.build(false, |kernel| packed.product.build_for_wgmma(kernel));
        let is_taken = choice.take(packed.shortfall.clone() + unmet);
        packed.stages.iter().for_each(|stage| self.add_plain(stage, is_taken.clone()));
        choice.summaries.push(format!(
            "{summary}, for large sizes, from aligned copies of the factors ({})",
            launch.kernel
        ));
        self.push(launch, is_taken);
        packed.shortfall.constant() == Some(0)
    }

    fn build(&self, is_hopeful: bool, build: impl FnOnce(&Kernel) -> Grid) -> Version {
        let kernel = Kernel::new(self.module, self.gpu, &self.memory.arrays, is_hopeful);
        let grid = build(&kernel);
        let summary = grid.summary.clone();
        let (launch, unmet) = kernel.finish(self.kernel_name(), grid);
        Version { launch, summary, unmet }
    }

    fn offer(&mut self, Version { launch, summary, unmet }: Version, case: &str, choice: &mut Choice) {
        choice.summaries.push(format!("{summary}{case} ({})", launch.kernel));
        self.push(launch, choice.take(unmet));
    }

    fn push(&mut self, launch: Launch, is_taken: Formula) {
        self.failures
            .push((launch.groups.clone() - MAX_THREADS / launch.threads, Status::InvalidSize as i32));
        self.launches.push(Launch { groups: launch.groups.clone() * is_taken, ..launch });
    }

    /// A symbol that every tool accepts, and that no other kernel of the module has.
    fn kernel_name(&self) -> String {
        let stem = self.name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
        let stem = if stem.starts_with(|first: char| first.is_ascii_alphabetic()) {
            stem
        } else {
            format!("k{stem}")
        };
        let taken = self.module.functions().into_iter().map(|other| other.0.name()).collect_vec();
        (0..)
            .map(|number| format!("{stem}_{number}"))
            .find(|name| !taken.contains(name))
            .expect("one is free")
    }
}
