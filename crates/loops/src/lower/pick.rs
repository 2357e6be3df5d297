//! Lowers [`Op::Pick`]. Where a tile lies at a known place in the table of numbers, only the pieces that it
//! names are computed, each for its own lanes.

use itertools::Itertools;
use matforge_ir::{Comparison, Element, Op};

use super::tile::Tiler;
use super::view::View;
use crate::Expr;
use crate::code::Value;
use crate::schedule::Lanes;

impl Tiler<'_> {
    /// The value in each of `vectors` of a pick whose first operand gives the numbers.
    pub fn pick(&mut self, element: Element, operands: &[Expr<View>], vectors: &[Lanes]) -> Vec<Value> {
        let (numbers, pieces) = (&operands[0], &operands[1..]);
        let known = vectors.iter().map(|lanes| self.known_numbers(numbers, lanes));
        let Some(chosen) = known.collect::<Option<Vec<_>>>() else {
            return self.pick_at_run_time(element, numbers, pieces, vectors);
        };
        let mut sources = vec![vec![]; vectors.len()];
        for number in chosen.iter().flatten().flatten().copied().unique() {
            let users = chosen.iter().positions(|own| own.contains(&Some(number))).collect_vec();
            // Vectors of sums keep every lane, so that they still share their operands.
            let keeps_lanes = pieces[number].sums().next().is_some();
            let own_lanes = |&user: &usize| {
                let lanes = vectors[user].iter().zip(&chosen[user]);
                lanes.map(|(lane, own)| lane.filter(|_| keeps_lanes || *own == Some(number))).collect()
            };
            let values = self.evaluate(&pieces[number], &users.iter().map(own_lanes).collect_vec());
            users.into_iter().zip(values).for_each(|(user, value)| sources[user].push((number, value)));
        }
        let blend = |(sources, chosen): (Vec<(usize, Value)>, &Vec<Option<usize>>)| {
            sources[1..].iter().fold(sources[0].1, |blended, &(number, value)| {
                let source = |(lane, own): (usize, &Option<usize>)| {
                    Some((if *own == Some(number) { value } else { blended }, lane))
                };
                self.builder.shuffle(chosen.iter().enumerate().map(source))
            })
        };
        sources.into_iter().zip(&chosen).map(blend).collect()
    }

    fn known_numbers(&mut self, numbers: &Expr<View>, lanes: &Lanes) -> Option<Vec<Option<usize>>> {
        let Expr::Read(view @ View { table: Some(table), .. }) = numbers else { return None };
        let addresses = self.addresses(view, lanes);
        Some(
            addresses
                .iter()
                .map(|address| address.map(|address| table[address.offset as usize] as usize))
                .collect(),
        )
    }

    fn pick_at_run_time(
        &mut self,
        element: Element,
        numbers: &Expr<View>,
        pieces: &[Expr<View>],
        vectors: &[Lanes],
    ) -> Vec<Value> {
        let (numbers, mut values) = (self.evaluate(numbers, vectors), self.evaluate(&pieces[0], vectors));
        for (number, piece) in pieces.iter().enumerate().skip(1) {
            let own = self.evaluate(piece, vectors);
            for (value, &numbers, own) in itertools::izip!(&mut values, &numbers, own) {
                let lanes = std::iter::repeat_n(number as u64, self.builder.lanes(numbers));
                let number = self.builder.constant(self.builder.element(numbers), lanes);
                let is_own =
                    self.builder.compute(Op::Compare(Comparison::Equal), Element::Bool, &[numbers, number]);
                *value = self.builder.compute(Op::Select, element, &[is_own, own, *value]);
            }
        }
        values
    }
}

impl<R> Expr<R> {
    /// The reads of the numbers of each pick in the expression.
    pub fn picks(&self) -> impl Iterator<Item = &R> {
        self.parts().into_iter().filter_map(|part| match part {
            Self::Apply(Op::Pick, _, operands) => operands[0].reads().next(),
            _ => None,
        })
    }
}
