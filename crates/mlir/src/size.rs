//! The size of an axis: a number, times any run-time sizes.
//!
//! The graph has no products of sizes, so an axis that collapses `?x6` stays two axes there.

use std::fmt;

use itertools::Itertools;
use matforge_ir::Extent;

use crate::stop::{Result, Stop, invalid, unsupported};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Size {
    /// In ascending order.
    pub symbols: Vec<usize>,
    pub factor: usize,
}

impl From<usize> for Size {
    fn from(factor: usize) -> Self {
        Self { symbols: vec![], factor }
    }
}

/// The only formulas that the importer makes are multiples of one size.
impl From<Extent> for Size {
    fn from(extent: Extent) -> Self {
        match extent {
            Extent::Fixed(size) => size.into(),
            _ => Self { symbols: extent.symbols().collect(), factor: extent.factors().0 },
        }
    }
}

impl Size {
    pub fn fixed(&self) -> Option<usize> {
        self.symbols.is_empty().then_some(self.factor)
    }

    /// The value, where an operation needs it when compiling.
    pub fn known(&self) -> Result<usize> {
        self.fixed().ok_or_else(|| unsupported("it needs a static size on an axis whose size is dynamic"))
    }

    /// The axes that stand for it in the graph.
    pub fn extents(&self) -> impl Iterator<Item = Extent> {
        let factor = (self.factor != 1 || self.symbols.is_empty()).then_some(Extent::Fixed(self.factor));
        self.symbols.iter().map(|&number| Extent::Symbol(number)).chain(factor)
    }

    /// One axis that stands for it, unless it multiplies run-time sizes.
    pub fn extent(&self) -> Option<Extent> {
        match self.symbols[..] {
            [] => Some(Extent::Fixed(self.factor)),
            [number] => Extent::Symbol(number).linear().times(self.factor.try_into().ok()?)?.extent(),
            _ => None,
        }
    }

    pub fn product<'a>(sizes: impl IntoIterator<Item = &'a Self>) -> Self {
        sizes.into_iter().fold(1.into(), |product: Self, size| {
            let factor = product.factor.saturating_mul(size.factor);
            let symbols =
                product.symbols.iter().merge(&size.symbols).copied().filter(|_| factor != 0).collect();
            Self { symbols, factor }
        })
    }

    /// The quotient, if it is exact whatever the run-time sizes are.
    pub fn divided_by(&self, divisor: &Self) -> Option<Self> {
        let [own, left] = self.without_common_symbols(divisor);
        let is_exact = left.symbols.is_empty() && own.factor.checked_rem(divisor.factor) == Some(0);
        is_exact.then(|| Self { factor: own.factor / divisor.factor, ..own })
    }

    fn without_common_symbols(&self, other: &Self) -> [Self; 2] {
        let merged =
            self.symbols.iter().merge_join_by(&other.symbols, Ord::cmp).filter(|pair| !pair.is_both());
        let (own, others): (Vec<_>, Vec<_>) = merged.map(|pair| pair.left_and_right()).unzip();
        [(own, self.factor), (others, other.factor)].map(|(symbols, factor)| Self {
            symbols: symbols.into_iter().flatten().copied().collect(),
            factor,
        })
    }

    /// Succeeds if the two are equal. If they can be made so, it stops with what that takes.
    pub fn equate(&self, other: &Self) -> Result<()> {
        if self == other {
            return Ok(());
        }
        let [a, b] = self.without_common_symbols(other);
        let (a, b) = if a.symbols.len() < b.symbols.len() { (b, a) } else { (a, b) };
        let quotient = b.divided_by(&a.factor.into());
        Err(match (&a.symbols[..], &b.symbols[..], quotient) {
            (&[own], [], Some(quotient)) => Stop::Equal(own, Extent::Fixed(quotient.factor)),
            (&[own], &[other], _) if a.factor == b.factor => Stop::Equal(own, Extent::Symbol(other)),
            ([] | [_], [], _) => invalid(format!("the sizes {self} and {other} must be equal")),
            _ => unsupported(format!("it equates products of dynamic sizes: {self} and {other}")),
        })
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.extents().format(" * "))
    }
}
