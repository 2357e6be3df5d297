//! Chooses a kind of kernel for each stage, and joins the stages of a batch into one.

use itertools::Itertools;
use matforge_ir::{Error, Result};
use matforge_loops::{Expr, Index, Read, Stage};

use crate::array::Array;
use crate::batch::Batch;
use crate::product::Product;
use crate::routine::{self, MAX_SIDE};
use crate::{Gpu, batch};

/// The work of one kernel.
pub enum Step {
    Plain(Stage),
    Batch(Batch),
    Product(Box<Product>),
}

impl Step {
    fn of(stage: &Stage, arrays: &[Array], gpu: Gpu) -> Result<Self> {
        // Only a plain kernel reads where another has told it to.
        let is_static = stage.offsets().next().is_none();
        let kinds = is_static.then(|| (Product::of(stage, arrays, gpu), Batch::of(stage, arrays)));
        Ok(match kinds.unwrap_or_default() {
            (Some(product), Some(batch)) => {
                let is_one_matrix = product.batch_axes().is_empty() && batch.extents.len() != 1;
                let is_worth_tiles =
                    is_one_matrix && (product.is_on_matrix_unit() || !batch.extents.is_empty());
                if is_worth_tiles || product.fills_matrix_unit() {
                    Self::Product(product.into())
                } else {
                    Self::Batch(batch)
                }
            }
            (Some(product), None) => Self::Product(product.into()),
            (None, Some(batch)) => Self::Batch(batch),
            (None, None)
                if let Expr::Linear(linear) = &stage.value
                    && !routine::fits(stage, linear) =>
            {
                let (routine, ty) = (linear.routine, &arrays[stage.output].ty);
                let limit = format!("a thread holds matrices of a fixed size up to {MAX_SIDE} by {MAX_SIDE}");
                return Err(Error::Unsupported(format!("on a GPU, {routine} that gives {ty}: {limit}")));
            }
            (None, None) => Self::Plain(stage.clone()),
        })
    }

    pub fn stages(&self) -> &[Stage] {
        match self {
            Self::Plain(stage) => std::slice::from_ref(stage),
            Self::Batch(batch) => &batch.stages,
            Self::Product(product) => std::slice::from_ref(&product.stage),
        }
    }

    pub fn reads(&self, buffer: usize) -> bool {
        let reads = |stage: &Stage| {
            stage.value.reads().map(|read| read.buffer).chain(stage.offsets()).contains(&buffer)
        };
        self.stages().iter().any(reads)
    }

    pub fn writes(&self, buffer: usize) -> bool {
        self.stages().iter().any(|stage| stage.output == buffer)
    }

    /// Whether it has read all that it needs of `input` before it overwrites that, were its results in the same place.
    pub fn can_overwrite(&self, input: usize, arrays: &[Array]) -> bool {
        let stage = match self {
            Self::Batch(batch) => return batch.reads_own(input, arrays),
            _ => &self.stages()[0],
        };
        let is_same_element =
            |read: &Read| read.reshape.is_none() && read.index == Index::identity(stage.rank);
        let mut factors = stage.value.sums().flat_map(|sum| &sum.factors).flat_map(Expr::reads);
        stage.corner.is_none()
            && stage.value.reads().filter(|read| read.buffer == input).all(is_same_element)
            && factors.all(|read| read.buffer != input)
    }
}

/// The kernels that run `stages`, in order.
pub fn steps(stages: &[Stage], arrays: &[Array], gpu: Gpu) -> Result<Vec<Step>> {
    // Work that all the problems of a batch share goes first, so that it does not cut the batch in two.
    let (mut shared, mut rest) = (vec![], Vec::<&Stage>::new());
    for stage in stages {
        let must_follow = |other: &&Stage| {
            stage.buffers().contains(&other.output) || other.buffers().contains(&stage.output)
        };
        let is_shared = !stage.extents.iter().any(batch::is_long) && !rest.iter().any(must_follow);
        if is_shared { shared.push(stage) } else { rest.push(stage) }
    }
    let mut steps = vec![];
    for stage in shared.into_iter().chain(rest) {
        match (steps.last_mut(), Step::of(stage, arrays, gpu)?) {
            (Some(Step::Batch(batch)), Step::Batch(next)) if batch.can_take(&next, arrays) => {
                batch.take(next)
            }
            (_, step) => steps.push(step),
        }
    }
    // Elementwise work that stands alone has nothing to keep in registers.
    let unbatched = |step: Step| match step.stages() {
        [stage] if stage.value.sums().next().is_none() && !matches!(stage.value, Expr::Linear(_)) => {
            Step::Plain(stage.clone())
        }
        _ => step,
    };
    Ok(steps.into_iter().map(unbatched).collect())
}
