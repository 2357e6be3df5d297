//! Affine maps whose results are sums of multiples.

use super::scan;
use crate::stop::{Result, unreadable, unsupported};

/// `constant + coefficients[0] * d0 + …`. Symbols follow the dimensions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Linear {
    pub constant: i64,
    /// Each variable that it uses, with its coefficient.
    pub terms: Vec<(usize, i64)>,
}

pub struct Map {
    pub dimensions: usize,
    pub results: Vec<Linear>,
}

impl Linear {
    pub fn of(variable: usize) -> Self {
        Self { constant: 0, terms: vec![(variable, 1)] }
    }

    /// The variable, if it is just one.
    pub fn bare(&self) -> Option<usize> {
        if let (0, &[(variable, 1)]) = (self.constant, &self.terms[..]) { Some(variable) } else { None }
    }

    /// MLIR prints sums as `d0 * 4 - d1 + 3`, and needs brackets only for what we refuse.
    fn read(text: &str, dimensions: usize) -> Option<Self> {
        let mut sum = Self { constant: 0, terms: vec![] };
        for term in text.replace(" - ", " + -").split(" + ") {
            let (mut coefficient, mut variable) = (1i64, None);
            for factor in term.split(" * ") {
                let name = factor.strip_prefix('-').unwrap_or(factor);
                let first =
                    [("d", 0), ("s", dimensions)].into_iter().find(|(letter, _)| name.starts_with(letter));
                coefficient = coefficient.checked_mul(match first {
                    Some(_) if variable.is_some() => return None,
                    Some((_, first)) => {
                        variable = Some(first + name[1..].parse::<usize>().ok()?);
                        if name == factor { 1 } else { -1 }
                    }
                    None => factor.parse().ok()?,
                })?;
            }
            match variable {
                Some(variable) => sum.terms.push((variable, coefficient)),
                None => sum.constant = sum.constant.checked_add(coefficient)?,
            }
        }
        Some(sum)
    }
}

impl Map {
    pub fn read(text: &str) -> Result<Self> {
        let parts = || {
            let (dimensions, rest) = scan::bracketed(text.strip_prefix("affine_map<")?, '(')?;
            Some((scan::items(dimensions).count(), scan::bracketed(rest.split_once("->")?.1, '(')?.0))
        };
        let (dimensions, results) = parts().ok_or_else(|| unreadable(text))?;
        let read = |result| {
            Linear::read(result, dimensions)
                .ok_or_else(|| unsupported(format!("the index `{result:.80}` is not a sum of multiples")))
        };
        Ok(Self { dimensions, results: scan::items(results).map(read).collect::<Result<_>>()? })
    }

    /// The map that indexes each axis by one of `dimensions` loops.
    pub fn projection(dimensions: usize, loops: impl IntoIterator<Item = usize>) -> Self {
        Self { dimensions, results: loops.into_iter().map(Linear::of).collect() }
    }

    /// The loops that index an axis by themselves.
    pub fn loops(&self) -> Vec<usize> {
        self.results.iter().filter_map(Linear::bare).collect()
    }
}
