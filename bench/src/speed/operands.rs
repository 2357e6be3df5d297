//! Random operands, laid out as the harness takes them, and the check of what a build made of them.

use std::ops::Range;

use anyhow::{Result, ensure};
use itertools::Itertools;

use crate::workload::{Element, Kernel, evaluate};

/// A cache line. Eigen may assume this of its fixed-size matrices.
const ALIGNMENT: usize = 64;
/// All sets together fit a 32 KB first-level cache, unless one alone is bigger.
const WORKING_SET_BYTES: usize = 24 << 10;
/// Enough that no call waits for an earlier call's stores.
const MAX_SETS: usize = 32;
/// Fills results and padding, so that a missing or stray store shows. As a float it is a NaN.
const FILLER: u8 = 0xff;

/// Several sets of operands, one after another.
pub struct Operands {
    element: Element,
    /// The bytes of the result, then of each input, within a set.
    pub places: Vec<Range<usize>>,
    pub set_bytes: usize,
    pub memory: Vec<u8>,
    expected: Vec<Vec<f64>>,
}

impl Operands {
    pub fn random(kernel: &Kernel) -> Self {
        let lengths = [&kernel.result.shape].into_iter().chain(&kernel.inputs).map(|shape| shape.elements());
        Self::new(kernel.element, lengths, |inputs| evaluate(kernel, inputs))
    }

    /// `lengths` has the elements of the result, then of each input. `evaluate` gives the right result.
    pub fn new(
        element: Element,
        lengths: impl IntoIterator<Item = usize>,
        evaluate: impl Fn(&[Vec<f64>]) -> Vec<f64>,
    ) -> Self {
        Self::prepared(element, lengths, |_| {}, evaluate)
    }

    /// The same, with random inputs that `prepare` has changed.
    pub fn prepared(
        element: Element,
        lengths: impl IntoIterator<Item = usize>,
        prepare: impl Fn(&mut [Vec<f64>]),
        evaluate: impl Fn(&[Vec<f64>]) -> Vec<f64>,
    ) -> Self {
        let (mut places, mut set_bytes) = (Vec::new(), 0);
        for length in lengths {
            let end = set_bytes + length * element.bytes();
            places.push(set_bytes..end);
            set_bytes = end.next_multiple_of(ALIGNMENT);
        }

        let mut rng = fastrand::Rng::with_seed(1);
        let mut memory = vec![FILLER; set_bytes * (WORKING_SET_BYTES / set_bytes).clamp(1, MAX_SETS)];
        let mut expected = Vec::new();
        for set in memory.chunks_mut(set_bytes) {
            let draw = |place: &Range<usize>| {
                (0..place.len() / element.bytes()).map(|_| random(element, &mut rng)).collect()
            };
            let mut inputs: Vec<Vec<f64>> = places[1..].iter().map(draw).collect();
            prepare(&mut inputs);
            for (place, input) in places[1..].iter().zip(&inputs) {
                let cells = set[place.clone()].chunks_mut(element.bytes());
                cells.zip_eq(input).for_each(|(bytes, &value)| encode(element, value, bytes));
            }
            expected.push(evaluate(&inputs));
        }
        Self { element, places, set_bytes, memory, expected }
    }

    pub fn sets(&self) -> usize {
        self.expected.len()
    }

    /// Checks the memory as a build left it: each result is right, and nothing else has changed.
    pub fn check(&self, after: &[u8]) -> Result<()> {
        ensure!(after.len() == self.memory.len(), "the kernel did not return");
        let result_bytes = self.places[0].end;
        let sets = self.memory.chunks(self.set_bytes).zip(after.chunks(self.set_bytes));
        for ((before, after), expected) in sets.zip(&self.expected) {
            let (result, rest) = after.split_at(result_bytes);
            ensure!(rest == &before[result_bytes..], "the kernel wrote outside its result");
            let largest = expected.iter().fold(1.0, |largest, value| value.abs().max(largest));
            let allowed = largest * tolerance(self.element);
            for (index, (actual, expected)) in
                decode(self.element, result).iter().zip_eq(expected).enumerate()
            {
                ensure!((actual - expected).abs() <= allowed, "element {index} is {actual}, not {expected}");
            }
        }
        Ok(())
    }
}

/// Relative to the largest element: about a thousand roundings.
fn tolerance(element: Element) -> f64 {
    match element {
        Element::F32 => 1024.0 * f64::from(f32::EPSILON),
        Element::F64 => 1024.0 * f64::EPSILON,
        Element::I32 => 0.0,
    }
}

fn random(element: Element, rng: &mut fastrand::Rng) -> f64 {
    match element {
        Element::F32 => (2.0 * rng.f32() - 1.0).into(),
        Element::F64 => 2.0 * rng.f64() - 1.0,
        // Small, so that a chain of products does not overflow.
        Element::I32 => rng.i32(-9..=9).into(),
    }
}

fn encode(element: Element, value: f64, bytes: &mut [u8]) {
    match element {
        Element::F32 => bytes.copy_from_slice(&(value as f32).to_ne_bytes()),
        Element::F64 => bytes.copy_from_slice(&value.to_ne_bytes()),
        Element::I32 => bytes.copy_from_slice(&(value as i32).to_ne_bytes()),
    }
}

fn decode(element: Element, bytes: &[u8]) -> Vec<f64> {
    match element {
        Element::F32 => bytes.as_chunks().0.iter().map(|&chunk| f32::from_ne_bytes(chunk).into()).collect(),
        Element::F64 => bytes.as_chunks().0.iter().map(|&chunk| f64::from_ne_bytes(chunk)).collect(),
        Element::I32 => bytes.as_chunks().0.iter().map(|&chunk| i32::from_ne_bytes(chunk).into()).collect(),
    }
}
