//! Hopper's asynchronous instructions, for which LLVM has only inline assembly.

use itertools::Itertools;
use matforge_ir::Result;
use matforge_llvm::Value;

use super::{Decoder, Registers};
use crate::code::{Asynchronous, ONE, Register, SharedProduct, Step, ZERO};
use crate::number::Format;

/// A call of inline assembly.
struct Assembly<'a> {
    /// The value that each `$n` has beforehand. A result has one only if an input is tied to it.
    operands: Vec<Option<Value>>,
    /// The value of each result so far.
    results: Registers,
    predicates: Vec<(&'a str, Register)>,
}

impl Decoder<'_> {
    pub fn nvidia_assembly(&mut self, text: &str, constraints: &str, call: Value) -> Result<Registers> {
        let (outputs, inputs): (Vec<_>, Vec<_>) = constraints
            .split(',')
            .filter(|each| !each.starts_with('~'))
            .partition(|each| each.starts_with('='));
        let tied =
            |output: usize| Some(call.operand(inputs.iter().position(|input| input.parse() == Ok(output))?));
        let operands = (0..outputs.len()).map(tied).chain(call.operands().map(Some)).collect_vec();
        let mut results = Vec::new();
        for operand in &operands[..outputs.len()] {
            results.push(match *operand {
                Some(value) => self.scalar(value)?,
                None => self.undefined(),
            });
        }
        let mut assembly = Assembly { operands, results, predicates: Vec::new() };
        for statement in text.split(';') {
            let is_punctuation = |letter: char| letter.is_whitespace() || ",[]{}".contains(letter);
            let words =
                statement.split(is_punctuation).filter(|word| !word.is_empty() && !word.ends_with(':'));
            if let [name, ref operands @ ..] = *words.collect_vec() {
                self.statement(&name.split('.').collect_vec(), operands, &mut assembly)?;
            }
        }
        Ok(assembly.results)
    }

    fn word(&mut self, word: &str, assembly: &Assembly) -> Result<Register> {
        if let Some(&(_, register)) = assembly.predicates.iter().find(|predicate| predicate.0 == word) {
            return Ok(register);
        }
        match word.strip_prefix('$') {
            Some(number) => {
                let operand = number.parse().ok().and_then(|number: usize| *assembly.operands.get(number)?);
                self.scalar(operand.ok_or_else(|| self.unsupported())?)
            }
            None => Ok(self.constant(word.parse::<i64>().map_err(|_| self.unsupported())? as u64)),
        }
    }

    fn statement<'a>(&mut self, name: &[&str], words: &[&'a str], assembly: &mut Assembly<'a>) -> Result<()> {
        let mut word = |word| self.word(word, assembly);
        let step = match (name, words) {
            // A wait blocks, so the branch that would repeat it is never taken.
            (["", "reg"] | ["fence" | "setmaxnreg" | "prefetch", ..] | ["wgmma", "fence", ..], _)
            | (_, ["bra", _]) => {
                return Ok(());
            }
            (["setp", "ne", _], &[predicate, a, b]) => {
                let operands = [word(a)?, word(b)?];
                assembly.predicates.push((predicate, self.compute(operands, |[a, b]| (a != b).into())));
                return Ok(());
            }
            (["mbarrier", "init", ..], &[barrier, count]) => {
                Asynchronous::Initialize { barrier: word(barrier)?, count: word(count)? }
            }
            (["mbarrier", "arrive", "expect_tx", ..], &["_", barrier, bytes]) => {
                Asynchronous::Arrive { barrier: word(barrier)?, bytes: word(bytes)? }
            }
            (["mbarrier", "arrive", ..], &["_", barrier]) => {
                Asynchronous::Arrive { barrier: word(barrier)?, bytes: ZERO }
            }
            (["mbarrier", "try_wait", "parity", ..], &[_, barrier, parity]) => {
                Asynchronous::AwaitPhase { barrier: word(barrier)?, parity: word(parity)? }
            }
            (
                ["cp", "async", "bulk", "tensor", _, space, "global", ..],
                &[to, map, ref place @ .., barrier],
            ) if space.starts_with("shared") => {
                let place = place.iter().map(|&coordinate| word(coordinate)).try_collect()?;
                Asynchronous::CopyTile { to: word(to)?, map: word(map)?, place, barrier: word(barrier)? }
            }
            (["wgmma", "commit_group", ..], []) => Asynchronous::CommitProducts,
            (["wgmma", "wait_group", ..], &[left]) => Asynchronous::AwaitProducts { left: word(left)? },
            (&["wgmma", "mma_async", "sync", "aligned", shape, sum, a, b], _) => {
                let product = self.shared_product(shape, [sum, a, b], words, assembly)?;
                self.push(Step::WarpGroup(Box::new(product)));
                return Ok(());
            }
            _ => return Err(self.unsupported()),
        };
        self.push(Step::Asynchronous(step));
        Ok(())
    }

    fn shared_product(
        &mut self,
        shape: &str,
        types: [&str; 3],
        words: &[&str],
        assembly: &mut Assembly,
    ) -> Result<SharedProduct> {
        let format = |name| match name {
            "f32" => Some(Format::F32),
            "s32" => Some(Format::Signed(32)),
            "f16" => Some(Format::F16),
            "bf16" => Some(Format::BF16),
            "s8" => Some(Format::Signed(8)),
            "u8" => Some(Format::Unsigned(8)),
            _ => None,
        };
        let sizes = shape.split(['m', 'n', 'k']).filter_map(|size| size.parse().ok()).collect_array::<3>();
        let (Some([64, columns, depth]), [Some(sum), Some(a), Some(b)]) = (sizes, types.map(format)) else {
            return Err(self.unsupported());
        };
        let (accumulators, rest) = words.split_at(words.len().min(columns / 2));
        let is_in_order = accumulators
            .iter()
            .map(|word| word.to_string())
            .eq((0..columns / 2).map(|index| format!("${index}")));
        let rest: Registers = rest.iter().map(|word| self.word(word, assembly)).try_collect()?;
        let [from_a, from_b, keeps_sum, sign_a, sign_b, across_a, across_b] = match *rest {
            _ if !is_in_order || assembly.results.len() != columns / 2 || sum.width() != 32 => {
                return Err(self.unsupported());
            }
            [a, b, keeps_sum] => [a, b, keeps_sum, ONE, ONE, ZERO, ZERO],
            _ => rest.try_into().map_err(|_| self.unsupported())?,
        };
        let d = self.fresh(columns / 2);
        Ok(SharedProduct {
            columns,
            depth,
            formats: [a, b, sum],
            descriptors: [from_a, from_b],
            signs: [sign_a, sign_b],
            are_transposed: [across_a, across_b],
            keeps_sum,
            c: std::mem::replace(&mut assembly.results, d.clone()),
            d,
        })
    }
}
