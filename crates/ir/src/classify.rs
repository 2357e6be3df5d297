//! Sorts the loops of a contraction into batch, m, n and k, and names the seven kinds that MLIR names.

use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::Contraction;

/// The loops that index each axis of a product's two operands and its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IndexingMaps<'a> {
    /// The number of loops, with any that no map uses.
    pub loops: usize,
    /// The left operand's map.
    pub lhs: &'a [usize],
    /// The right operand's map.
    pub rhs: &'a [usize],
    /// The result's map. Loops that it lacks are summed.
    pub result: &'a [usize],
}

/// The pattern of a contraction's maps. Sizes, element types and memory layouts play no part.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ContractionKind {
    /// `mk,kn->mn`
    RowMajorMatmul,
    /// `km,nk->nm`
    ColumnMajorMatmul,
    /// `bmk,bkn->bmn`
    RowMajorBatchMatmul,
    /// `k,kn->n`
    Vecmat,
    /// `bk,bkn->bn`
    BatchVecmat,
    /// `mk,k->m`
    Matvec,
    /// `bmk,bk->bm`
    BatchMatvec,
    /// Any other.
    General,
}

/// Each kind's name and maps. `b` is the batch loop, `m` and `n` are the operands' own, and `k` is summed.
const KINDS: [(ContractionKind, &str, [&str; 3]); 7] = [
    (ContractionKind::RowMajorMatmul, "row-major matmul", ["mk", "kn", "mn"]),
    (ContractionKind::ColumnMajorMatmul, "column-major matmul", ["km", "nk", "nm"]),
    (ContractionKind::RowMajorBatchMatmul, "row-major batch matmul", ["bmk", "bkn", "bmn"]),
    (ContractionKind::Vecmat, "vecmat", ["k", "kn", "n"]),
    (ContractionKind::BatchVecmat, "batch vecmat", ["bk", "bkn", "bn"]),
    (ContractionKind::Matvec, "matvec", ["mk", "k", "m"]),
    (ContractionKind::BatchMatvec, "batch matvec", ["bmk", "bk", "bm"]),
];

/// A contraction's kind, and its loops by their roles, in ascending order.
///
/// A loop has no role if it is summed over one operand alone, or indexes two axes of one array.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Classification {
    /// The pattern of its maps.
    pub kind: ContractionKind,
    /// The loops of both operands and the result.
    pub batch: Vec<usize>,
    /// The loops of the left operand and the result.
    pub m: Vec<usize>,
    /// The loops of the right operand and the result.
    pub n: Vec<usize>,
    /// The loops of both operands that are summed.
    pub k: Vec<usize>,
}

impl IndexingMaps<'_> {
    /// The kind, and the role of each loop.
    pub fn classify(self) -> Classification {
        let maps = [self.lhs, self.rhs, self.result];
        let role = |number: usize| match maps.map(|map| map.iter().filter(|&&own| own == number).count()) {
            [1, 1, 1] => 'b',
            [1, 0, 1] => 'm',
            [0, 1, 1] => 'n',
            [1, 1, 0] => 'k',
            _ => '?',
        };
        let used = maps.into_iter().flatten().copied().sorted().dedup().collect_vec();
        let letters = maps.map(|map| map.iter().map(|&number| role(number)).collect::<String>());
        let kind = KINDS.iter().find(|(.., pattern)| letters == *pattern && used.len() == self.loops);
        let [batch, m, n, k] = ['b', 'm', 'n', 'k']
            .map(|wanted| used.iter().copied().filter(|&own| role(own) == wanted).collect());
        Classification { kind: kind.map_or(ContractionKind::General, |&(kind, ..)| kind), batch, m, n, k }
    }

    /// Whether the maps are `mk,kn->mn`, whichever loop each letter is.
    pub fn is_row_major_matmul(self) -> bool {
        self.classify().kind == ContractionKind::RowMajorMatmul
    }

    /// Whether they are `km,nk->nm`.
    pub fn is_column_major_matmul(self) -> bool {
        self.classify().kind == ContractionKind::ColumnMajorMatmul
    }

    /// Whether they are `bmk,bkn->bmn`.
    pub fn is_row_major_batch_matmul(self) -> bool {
        self.classify().kind == ContractionKind::RowMajorBatchMatmul
    }

    /// Whether they are `k,kn->n`.
    pub fn is_vecmat(self) -> bool {
        self.classify().kind == ContractionKind::Vecmat
    }

    /// Whether they are `bk,bkn->bn`.
    pub fn is_batch_vecmat(self) -> bool {
        self.classify().kind == ContractionKind::BatchVecmat
    }

    /// Whether they are `mk,k->m`.
    pub fn is_matvec(self) -> bool {
        self.classify().kind == ContractionKind::Matvec
    }

    /// Whether they are `bmk,bk->bm`.
    pub fn is_batch_matvec(self) -> bool {
        self.classify().kind == ContractionKind::BatchMatvec
    }
}

impl Classification {
    /// Of a product whose loops are just those that its maps name, under any numbers.
    pub fn of([lhs, rhs]: [&[usize]; 2], result: &[usize]) -> Self {
        let loops = [lhs, rhs, result].into_iter().flatten().unique().count();
        IndexingMaps { loops, lhs, rhs, result }.classify()
    }
}

impl Contraction {
    /// The kind, and the role of each loop.
    pub fn classify(&self) -> Classification {
        Classification::of([&self.operands[0], &self.operands[1]], &self.result)
    }
}

impl fmt::Display for ContractionKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(KINDS.iter().find(|(kind, ..)| kind == self).map_or("general", |(_, name, _)| name))
    }
}

#[cfg(test)]
mod tests {
    use itertools::iproduct;

    use super::*;

    type Predicate = fn(IndexingMaps) -> bool;

    /// MLIR's test: the maps are the pattern, under some assignment of all the loops to its letters.
    fn is_renaming(maps: IndexingMaps, pattern: &str) -> bool {
        let letters = pattern.chars().filter(char::is_ascii_alphabetic).unique().collect_vec();
        let is_named_by = |names: Vec<&char>| {
            let spell = |map: &[usize]| map.iter().map(|&number| names[number]).collect::<String>();
            format!("{},{}->{}", spell(maps.lhs), spell(maps.rhs), spell(maps.result)) == pattern
        };
        letters.len() == maps.loops
            && maps.lhs.len() + maps.rhs.len() + maps.result.len() + 3 == pattern.len()
            && letters.iter().permutations(maps.loops).any(is_named_by)
    }

    #[test]
    fn the_seven_kinds_accept_the_triples_that_mlir_accepts() {
        let kinds: [(Predicate, &str); 7] = [
            (|maps| maps.is_row_major_matmul(), "mk,kn->mn"),
            (|maps| maps.is_column_major_matmul(), "km,nk->nm"),
            (|maps| maps.is_row_major_batch_matmul(), "bmk,bkn->bmn"),
            (|maps| maps.is_vecmat(), "k,kn->n"),
            (|maps| maps.is_batch_vecmat(), "bk,bkn->bn"),
            (|maps| maps.is_matvec(), "nk,k->n"),
            (|maps| maps.is_batch_matvec(), "bnk,bk->bn"),
        ];
        let mut accepted = [0; 7];
        for loops in 0..=4 {
            let projections = (0..=loops).flat_map(|rank| (0..loops).permutations(rank)).collect_vec();
            for (lhs, rhs, result) in iproduct!(&projections, &projections, &projections) {
                let maps = IndexingMaps { loops, lhs, rhs, result };
                for ((predicate, pattern), count) in kinds.iter().zip(&mut accepted) {
                    let answer = predicate(maps);
                    assert_eq!(answer, is_renaming(maps, pattern), "{pattern}: {maps:?}");
                    *count += usize::from(answer);
                }
            }
        }
        assert_eq!(accepted, [6, 6, 24, 2, 6, 2, 6]);
    }

    #[test]
    fn every_loop_of_a_general_contraction_has_its_role() {
        let found = Classification::of([&[6, 0, 4, 2, 5, 7], &[1, 5, 3, 6, 4]], &[3, 2, 6, 1, 0]);
        let Classification { kind, batch, m, n, k } = found;
        assert_eq!(kind.to_string(), "general");
        assert_eq!([batch, m, n, k], [vec![6], vec![0, 2], vec![1, 3], vec![4, 5]]);
    }
}
