//! The size of an axis: a number, times any run-time sizes.
//!
//! The graph has no products of sizes, so an axis that collapses `?x?` stays two axes there.

use std::fmt;

use itertools::Itertools;
use matforge_ir::{Extent, Linear};

use crate::stop::{Result, Stop, invalid, unsupported};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Size {
    /// Run-time sizes that no number is known to divide, in ascending order.
    pub unknowns: Vec<Extent>,
    pub factor: usize,
}

impl From<usize> for Size {
    fn from(factor: usize) -> Self {
        Self { unknowns: vec![], factor }
    }
}

impl From<Extent> for Size {
    fn from(extent: Extent) -> Self {
        let (factor, rest) = extent.factors();
        Self { unknowns: rest.into_iter().collect(), factor }
    }
}

impl Size {
    pub fn fixed(&self) -> Option<usize> {
        self.unknowns.is_empty().then_some(self.factor)
    }

    /// The value, where an operation needs it when compiling.
    pub fn known(&self) -> Result<usize> {
        self.fixed().ok_or_else(|| unsupported("it needs a static size where the size is dynamic"))
    }

    /// The axes that stand for it in the graph.
    pub fn extents(&self) -> impl Iterator<Item = Extent> {
        let factor = (self.factor != 1 || self.unknowns.is_empty()).then_some(Extent::Fixed(self.factor));
        self.unknowns.iter().copied().chain(factor)
    }

    /// One axis that stands for it.
    pub fn extent(&self) -> Result<Extent> {
        let extent = self.linear().and_then(|form| form.extent());
        extent.ok_or_else(|| {
            unsupported(format!("the size {self} is too intricate to be that of one axis here"))
        })
    }

    pub fn linear(&self) -> Option<Linear> {
        let factor = i64::try_from(self.factor).ok()?;
        match self.unknowns[..] {
            [] => Some(factor.into()),
            [unknown] => unknown.linear().times(factor),
            _ => None,
        }
    }

    pub fn product<'a>(sizes: impl IntoIterator<Item = &'a Self>) -> Self {
        sizes.into_iter().fold(1.into(), |product: Self, size| {
            let factor = product.factor.saturating_mul(size.factor);
            let unknowns = product.unknowns.iter().merge(&size.unknowns).copied().filter(|_| factor != 0);
            Self { unknowns: unknowns.collect(), factor }
        })
    }

    /// The quotient, if it is exact whatever the run-time sizes are.
    pub fn divided_by(&self, divisor: &Self) -> Option<Self> {
        let [own, left] = self.without_common_unknowns(divisor);
        let is_exact = left.unknowns.is_empty() && own.factor.checked_rem(divisor.factor) == Some(0);
        is_exact.then(|| Self { factor: own.factor / divisor.factor, ..own })
    }

    fn without_common_unknowns(&self, other: &Self) -> [Self; 2] {
        let merged = self.unknowns.iter().merge_join_by(&other.unknowns, Ord::cmp);
        let (own, others): (Vec<_>, Vec<_>) =
            merged.filter(|pair| !pair.is_both()).map(|pair| pair.left_and_right()).unzip();
        [(own, self.factor), (others, other.factor)].map(|(unknowns, factor)| Self {
            unknowns: unknowns.into_iter().flatten().copied().collect(),
            factor,
        })
    }

    /// Succeeds if the two are equal. If they can be made so, it stops with what that takes.
    pub fn equate(&self, other: &Self) -> Result<()> {
        if self == other {
            return Ok(());
        }
        let [a, b] = self.without_common_unknowns(other);
        let difference =
            a.linear().zip(b.linear()).and_then(|(a, b)| a.minus(&b)).filter(|own| own.divisor == 1);
        let solved = |difference: &Linear, (&number, &factor): (&usize, &i64)| {
            let rest =
                Extent::Symbol(number).linear().times(factor)?.minus(difference)?.times(factor.signum())?;
            let is_exact = rest.terms.values().chain([&rest.constant]).all(|own| own % factor == 0);
            let value = rest.over(factor.abs()).filter(|value| is_exact && value.is_never_negative())?;
            Some(Stop::Equal(number, value.extent()?))
        };
        let solution =
            difference.as_ref().and_then(|own| own.terms.iter().rev().find_map(|term| solved(own, term)));
        Err(solution.unwrap_or_else(|| match difference {
            Some(difference) if difference.terms.len() < 2 => {
                invalid(format!("the sizes {self} and {other} must be equal"))
            }
            _ => unsupported(format!("it needs the dynamic sizes {self} and {other} to be equal")),
        }))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let factor =
            |own: Extent| if let Extent::Computed(_) = own { format!("({own})") } else { own.to_string() };
        write!(f, "{}", self.extents().map(factor).format(" * "))
    }
}
