//! Loops around several stages. Each iteration computes one block of their work.

use matforge_ir::Extent;

/// The symbols from this one on are the sizes of the current blocks, by the depth of their cut.
const FIRST_BLOCK_SYMBOL: usize = 1 << 30;

/// An extent, cut into blocks. The last block may be shorter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Cut {
    /// What is cut.
    pub extent: Extent,
    /// The size of a whole block.
    pub size: usize,
}

impl Cut {
    /// The size of the current block, for a cut that lies within `depth` others.
    pub fn block(self, depth: usize) -> Extent {
        let is_even = self.size == 1 || self.extent.fixed().is_some_and(|all| all.is_multiple_of(self.size));
        if is_even { Extent::Fixed(self.size) } else { Extent::Symbol(FIRST_BLOCK_SYMBOL + depth) }
    }

    /// The depth of the cut whose current block has this size, if it is such a size.
    pub fn depth_of(extent: Extent) -> Option<usize> {
        if let Extent::Symbol(number) = extent { number.checked_sub(FIRST_BLOCK_SYMBOL) } else { None }
    }
}

/// A loop over every combination of the blocks of its cuts, the last cut fastest.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Loop {
    /// Consecutive stages share a loop if they agree on this.
    pub id: usize,
    /// What it iterates over.
    pub cuts: Vec<Cut>,
    /// No iteration depends on another, so threads may share them. Each thread has its own copy of the
    /// temporaries that only this loop touches. Such loops do not nest.
    pub is_parallel: bool,
}

/// The loops around a stage, the outermost first. The depth of a cut counts through all of them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Nest(pub Vec<Loop>);

impl Nest {
    /// Every cut, by depth.
    pub fn cuts(&self) -> impl Iterator<Item = Cut> {
        self.0.iter().flat_map(|own| own.cuts.iter().copied())
    }

    /// The depth that one more cut would have.
    pub fn depth(&self) -> usize {
        self.cuts().count()
    }

    /// The nest with one more loop inside, which is parallel only if no outer one is.
    pub fn with(&self, mut inner: Loop) -> Self {
        inner.is_parallel &= !self.0.iter().any(|outer| outer.is_parallel);
        Self(self.0.iter().cloned().chain([inner]).collect())
    }

    /// How many of the outer loops the two have in common.
    pub fn shared_with(&self, other: &Self) -> usize {
        self.0.iter().zip(&other.0).take_while(|(a, b)| a.id == b.id).count()
    }

    /// The most that an extent can be in any iteration.
    pub fn largest(&self, extent: Extent) -> Extent {
        let cut = Cut::depth_of(extent).and_then(|depth| self.cuts().nth(depth));
        cut.map_or(extent, |cut| Extent::Fixed(cut.size))
    }

    /// What an extent is taken to be when costs are compared.
    pub fn expected(&self, extent: Extent) -> usize {
        self.largest(extent).expected()
    }

    /// How often a stage in this nest is expected to run.
    pub fn repeats(&self) -> f64 {
        self.cuts().map(|cut| (self.expected(cut.extent) as f64 / cut.size as f64).max(1.0)).product()
    }
}

/// A set of cuts, by depth.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shifts(u64);

impl Shifts {
    /// The empty set.
    pub const NONE: Self = Self(0);

    /// The set with one more cut.
    pub fn with(self, depth: usize) -> Self {
        Self(self.0 | 1 << depth)
    }

    /// The depth of each cut.
    pub fn depths(self) -> impl Iterator<Item = usize> {
        (0..(u64::BITS - self.0.leading_zeros()) as usize).filter(move |depth| self.0 >> depth & 1 == 1)
    }
}
