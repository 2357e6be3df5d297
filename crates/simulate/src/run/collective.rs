//! What the lanes of a wave do together.

use itertools::Itertools;

use super::{Group, Thread};
use crate::code::{Cell, Collective, Fragment, Product, Source, WAVE};
use crate::memory::Fault;

/// `lanes` are those that have reached the step.
pub fn perform(collective: &Collective, lanes: &mut [&mut Thread], group: &mut Group) -> Result<(), Fault> {
    let code = group.code;
    let number = |thread: &Thread| u64::from(thread.observer.thread) % WAVE as u64;
    match *collective {
        Collective::Product(_) | Collective::LoadMatrices { .. } if lanes.len() < WAVE => {
            return Err(format!("only {} lanes of the wave reach a matrix instruction", lanes.len()));
        }
        Collective::Product(ref product) => multiply(product, lanes)?,
        Collective::LoadMatrices { pointer, is_transposed, ref to } => {
            for (rows, pair) in (0..).step_by(8).zip(to.chunks(2)) {
                let rows: Vec<_> =
                    lanes[rows..rows + 8].iter().map(|lane| lane.address(pointer, code)).try_collect()?;
                if rows.iter().any(|row| row % 16 != 0) {
                    return Err("misaligned: a row of ldmatrix is not aligned to 16".to_owned());
                }
                for (lane, thread) in lanes.iter_mut().enumerate() {
                    for (half, &register) in pair.iter().enumerate() {
                        let (across, along) = (lane / 4, 2 * (lane % 4) + half);
                        let (row, column) = if is_transposed { (along, across) } else { (across, along) };
                        thread.load(rows[row] + 2 * column as u64, 2, 2, &[register], group)?;
                    }
                }
            }
        }
        Collective::Exchange { to, from, lane } => {
            let mut cells = [Cell { bits: 0, undefined_by: code.steps[lanes[0].next].1 }; WAVE];
            for thread in lanes.iter() {
                cells[number(thread) as usize] = thread.get(from);
            }
            for thread in lanes {
                thread.set(to, cells[thread.defined(lane, code)? as usize % WAVE]);
            }
        }
        Collective::First { to, from } => {
            let cell = lanes[0].get(from);
            lanes.iter_mut().for_each(|thread| thread.set(to, cell));
        }
        Collective::Ballot { to, from } => {
            let votes = lanes.iter().map(|thread| Ok(thread.defined(from, code)? << number(thread)));
            let cell = Cell::new(votes.sum::<Result<_, Fault>>()?);
            lanes.iter_mut().for_each(|thread| thread.set(to, cell));
        }
        Collective::Barrier => {
            let (time, seen) = (group.global.tick(), super::seen_by_any(lanes));
            lanes.iter_mut().for_each(|thread| thread.observer.seen = seen);
            lanes.iter_mut().for_each(|thread| thread.observer.seen.0[thread.observer.wave()] = time);
        }
    }
    Ok(())
}

/// A whole matrix, and what made each element undefined.
struct Matrix {
    values: Vec<f64>,
    undefined_by: Vec<Source>,
}

impl Matrix {
    /// Where several lanes hold one element, they must agree.
    fn gather(fragment: &Fragment, size: usize, lanes: &[&mut Thread]) -> Result<Self, Fault> {
        let mut cells: Vec<Option<Cell>> = vec![None; size];
        for (thread, places) in lanes.iter().zip(fragment.places.chunks(fragment.registers.len())) {
            for (&register, &place) in fragment.registers.iter().zip(places) {
                let cell = thread.get(register);
                let held = cells[place].get_or_insert(cell);
                held.undefined_by = held.undefined_by.max(cell.undefined_by);
                if held.bits != cell.bits && held.undefined_by == 0 {
                    return Err("the two halves of the wave hold different operands".to_owned());
                }
            }
        }
        let cells = cells.into_iter().map(|cell| cell.expect("a layout covers its matrix"));
        let (values, undefined_by) =
            cells.map(|cell| (fragment.format.read(cell.bits), cell.undefined_by)).unzip();
        Ok(Self { values, undefined_by })
    }

    /// Each row, with what made any of it undefined.
    fn rows(&self, length: usize) -> Vec<(&[f64], Source)> {
        let undefined_by =
            self.undefined_by.chunks(length).map(|row| row.iter().copied().fold(0, Source::max));
        self.values.chunks(length).zip(undefined_by).collect()
    }
}

/// Sums in `f64` and rounds once. Cards round more often, each in its own way.
fn multiply(product: &Product, lanes: &mut [&mut Thread]) -> Result<(), Fault> {
    let &Product { rows, columns, depth, ref d, .. } = product;
    let a = Matrix::gather(&product.a, rows * depth, lanes)?;
    let b = Matrix::gather(&product.b, columns * depth, lanes)?;
    let c = Matrix::gather(&product.c, rows * columns, lanes)?;
    let (a, b) = (a.rows(depth), b.rows(depth));
    for (thread, places) in lanes.iter_mut().zip(d.places.chunks(d.registers.len())) {
        for (&register, &place) in d.registers.iter().zip(places) {
            let (row, column) = (a[place / columns], b[place % columns]);
            let sum = row.0.iter().zip(column.0).fold(c.values[place], |sum, (a, b)| sum + a * b);
            let sum = if product.saturates { sum.clamp(i32::MIN.into(), i32::MAX.into()) } else { sum };
            let undefined_by = row.1.max(column.1).max(c.undefined_by[place]);
            thread.set(register, Cell { bits: d.format.write(sum), undefined_by });
        }
    }
    Ok(())
}
