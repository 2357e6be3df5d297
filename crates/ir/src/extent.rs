//! Sizes, fixed or known only at run time, and arithmetic on them.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

/// A size or a stride, in elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Extent {
    /// Known when compiling.
    Fixed(usize),
    /// The kernel's run-time integer of this number.
    Symbol(usize),
    /// Any other formula in such integers. Equal formulas compare equal.
    Computed(Formula),
}

/// How many symbols a [`Formula`] can hold.
const TERMS: usize = 3;

/// A [`Linear`] form that is small enough to copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Formula {
    /// Each symbol with its factor, in ascending order, and then zeros.
    pub terms: [(u16, i16); TERMS],
    /// What is added to the terms.
    pub constant: i32,
    /// What the sum is divided by.
    pub divisor: u16,
}

/// `(constant + Σ factor * symbol) / divisor`, rounded down.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Linear {
    /// The factor of each symbol. None is zero.
    pub terms: BTreeMap<usize, i64>,
    /// What is added to the terms.
    pub constant: i64,
    /// It is positive.
    pub divisor: i64,
}

impl Extent {
    /// The value, if it is known when compiling.
    pub fn fixed(self) -> Option<usize> {
        if let Self::Fixed(value) = self { Some(value) } else { None }
    }

    /// The value, given that of each symbol. A formula that comes out negative gives 0.
    pub fn resolve(self, symbols: &[usize]) -> usize {
        match self {
            Self::Fixed(value) => value,
            Self::Symbol(number) => symbols[number],
            Self::Computed(_) => self.linear().value(|number| symbols[number]).max(0) as usize,
        }
    }

    /// The value, or for a run-time size a typical one, for comparing costs.
    pub fn expected(self) -> usize {
        const TYPICAL: usize = 240;
        match self {
            Self::Fixed(value) => value,
            Self::Symbol(_) => TYPICAL,
            Self::Computed(_) => (self.linear().value(|_| TYPICAL).max(0) as usize).max(TYPICAL / 2),
        }
    }

    /// The symbols that it depends on.
    pub fn symbols(self) -> impl Iterator<Item = usize> {
        self.linear().terms.into_keys()
    }

    /// The same size, in the form in which it can be computed with.
    pub fn linear(self) -> Linear {
        match self {
            Self::Fixed(value) => (value as i64).into(),
            Self::Symbol(number) => Linear { terms: [(number, 1)].into(), ..0.into() },
            Self::Computed(Formula { terms, constant, divisor }) => {
                let used = terms.into_iter().filter(|&(_, factor)| factor != 0);
                let terms = used.map(|(number, factor)| (number.into(), factor.into())).collect();
                Linear { terms, constant: constant.into(), divisor: divisor.into() }
            }
        }
    }

    /// The greatest number that is known to divide it, and the run-time size that is left.
    pub fn factors(self) -> (usize, Option<Self>) {
        let form = self.linear();
        let common = form
            .terms
            .values()
            .fold(form.constant, |common, &factor| greatest_common_divisor(common, factor));
        match self {
            Self::Fixed(value) => (value, None),
            _ if form.divisor > 1 => (1, Some(self)),
            _ => (common as usize, form.over(common).and_then(|rest| rest.extent())),
        }
    }

    /// As it is written where the symbols have these names.
    pub fn spell(self, name: impl Fn(usize) -> String) -> String {
        let Linear { terms, constant, divisor } = self.linear();
        let product = |(number, factor): (usize, i64)| match factor.abs() {
            1 => (factor, name(number)),
            size => (factor, format!("{size} * {}", name(number))),
        };
        let mut parts: Vec<_> = terms.into_iter().map(product).collect();
        if constant != 0 || parts.is_empty() {
            parts.push((constant, constant.abs().to_string()));
        }
        parts.sort_by_key(|&(sign, _)| sign < 0);
        let signed =
            parts.iter().map(|(sign, text)| format!(" {} {text}", if *sign < 0 { '-' } else { '+' }));
        let sum = signed.collect::<String>().trim_start_matches([' ', '+']).to_owned();
        match (divisor, parts.len()) {
            (1, _) => sum,
            (_, 1) => format!("{sum} / {divisor}"),
            _ => format!("({sum}) / {divisor}"),
        }
    }
}

impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(value) => write!(f, "{value}"),
            _ => f.write_str(&self.spell(|number| format!("n{number}"))),
        }
    }
}

impl From<i64> for Linear {
    fn from(constant: i64) -> Self {
        Self { terms: BTreeMap::new(), constant, divisor: 1 }
    }
}

/// An operation gives `None` if its result has no such form, or overflows.
impl Linear {
    /// The value, given that of each symbol.
    pub fn value(&self, symbol: impl Fn(usize) -> usize) -> i128 {
        let terms = self.terms.iter().map(|(&number, &factor)| symbol(number) as i128 * i128::from(factor));
        (terms.sum::<i128>() + i128::from(self.constant)).div_euclid(self.divisor.into())
    }

    /// The value, if it has no symbols.
    pub fn fixed(&self) -> Option<i64> {
        self.terms.is_empty().then_some(self.constant)
    }

    /// Whether it is at least 0 for all sizes.
    pub fn is_never_negative(&self) -> bool {
        self.constant >= 0 && self.terms.values().all(|&factor| factor > 0)
    }

    /// `self + other`
    pub fn plus(&self, other: &Self) -> Option<Self> {
        if other.divisor > 1 {
            return if self.divisor > 1 { None } else { other.plus(self) };
        }
        let (mut sum, scaled) = (self.clone(), other.times(self.divisor)?);
        for (number, factor) in scaled.terms {
            let own = sum.terms.entry(number).or_insert(0);
            *own = own.checked_add(factor)?;
        }
        sum.terms.retain(|_, factor| *factor != 0);
        sum.constant = sum.constant.checked_add(scaled.constant)?;
        sum.over(1)
    }

    /// `self - other`
    pub fn minus(&self, other: &Self) -> Option<Self> {
        if (&self.terms, self.divisor) == (&other.terms, other.divisor) {
            let distance = self.constant.checked_sub(other.constant)?;
            return (distance % self.divisor == 0).then(|| (distance / self.divisor).into());
        }
        self.plus(&other.times(-1)?)
    }

    /// `self * factor`
    pub fn times(&self, factor: i64) -> Option<Self> {
        if factor == 0 {
            return Some(0.into());
        } else if self.divisor > 1 && factor.unsigned_abs() > 1 {
            return None;
        }
        let terms = self.terms.iter().map(|(&number, own)| Some((number, own.checked_mul(factor)?)));
        // A negated quotient is rounded the other way.
        let constant =
            self.constant.checked_mul(factor)?.checked_add(if factor < 0 { self.divisor - 1 } else { 0 })?;
        Some(Self { terms: terms.collect::<Option<_>>()?, constant, divisor: self.divisor })
    }

    /// `self // divisor`, for a positive divisor.
    pub fn over(&self, divisor: i64) -> Option<Self> {
        let divisor = self.divisor.checked_mul(divisor)?;
        let common =
            self.terms.values().fold(divisor, |common, &factor| greatest_common_divisor(common, factor));
        let terms = self.terms.iter().map(|(&number, factor)| (number, factor / common)).collect();
        Some(Self { terms, constant: self.constant.div_euclid(common), divisor: divisor / common })
    }

    /// The same with a size in place of each symbol.
    pub fn substitute(&self, size: impl Fn(usize) -> Extent) -> Option<Self> {
        let add = |sum: Self, (&number, &factor)| sum.plus(&size(number).linear().times(factor)?);
        self.terms.iter().try_fold(self.constant.into(), add)?.over(self.divisor)
    }

    /// The size, unless it is a negative number or too long a formula.
    pub fn extent(&self) -> Option<Extent> {
        match (self.terms.first_key_value(), self.terms.len(), self.constant, self.divisor) {
            (None, ..) => self.constant.try_into().ok().map(Extent::Fixed),
            (Some((&number, 1)), 1, 0, 1) => Some(Extent::Symbol(number)),
            _ => {
                let mut terms = [(0, 0); TERMS];
                for (place, (&number, &factor)) in self.terms.iter().enumerate() {
                    *terms.get_mut(place)? = (number.try_into().ok()?, factor.try_into().ok()?);
                }
                let (constant, divisor) = (self.constant.try_into().ok()?, self.divisor.try_into().ok()?);
                Some(Extent::Computed(Formula { terms, constant, divisor }))
            }
        }
    }
}

fn greatest_common_divisor(a: i64, b: i64) -> i64 {
    if b == 0 { a.abs() } else { greatest_common_divisor(b, a % b) }
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;

    use super::*;

    #[test]
    fn arithmetic_agrees_with_the_values() {
        let [n, m] = [0, 1].map(|number| Extent::Symbol(number).linear());
        let shifted = |form: &Linear, by: i64| form.plus(&by.into()).unwrap();
        let forms = [
            5.into(),
            shifted(&n, -2),
            shifted(&n, 1).over(2).unwrap(),
            shifted(&n, 5).over(2).unwrap(),
            shifted(&n.times(6).unwrap(), 1).over(4).unwrap(),
            n.minus(&m).unwrap(),
        ];
        for (a, b, n, m) in iproduct!(&forms, &forms, 0..7, 0..3) {
            let value = |form: &Linear| form.value(|number| [n, m][number]);
            let cases = [
                (a.plus(b), value(a) + value(b)),
                (a.minus(b), value(a) - value(b)),
                (a.times(-1), -value(a)),
                (a.over(3), value(a).div_euclid(3)),
                (a.extent().map(Extent::linear), value(a)),
            ];
            for (form, expected) in cases {
                assert!(form.is_none_or(|form| value(&form) == expected), "{a:?} and {b:?}");
            }
        }
        assert_eq!(shifted(&forms[1], 2).extent(), Some(Extent::Symbol(0)));
        assert_eq!(forms[2].extent().unwrap().to_string(), "(n0 + 1) / 2");
    }
}
