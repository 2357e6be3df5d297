//! From a seed to a program: its shapes, its operands and how they overlap.

use fastrand::Rng;

use super::element::Element;
use super::program::{Buffer, Integer, MAX_OPERANDS, Operand, Place, Program, Type};
use super::{Options, Sizes, bounds};

/// The function for a seed. Drafts that could overflow are dropped.
pub fn generate(seed: u64, options: &Options) -> Program {
    let mut rng = Rng::with_seed(seed);
    let sizes = match (options.sizes, rng.u8(..100)) {
        (Sizes::Mixed, 0) => Sizes::Huge,
        (Sizes::Mixed, 1..8) => Sizes::Large,
        (Sizes::Mixed, _) => Sizes::Small,
        (sizes, _) => sizes,
    };
    loop {
        let element = Element::random(&mut rng);
        // Narrow floats overflow often, and would be rare if each draft drew a new type.
        for _ in 0..20 {
            let mut generator = Generator {
                extents: extents(&mut rng, sizes),
                rng: rng.fork(),
                element,
                is_row_major: options.is_row_major(),
                program: Program { seed, ..Program::default() },
                scope: Vec::new(),
                loop_depth: 0,
            };
            generator.program.body = generator.function_body();
            let program = generator.program;
            if program.operands.len() <= MAX_OPERANDS && bounds::is_checkable(&program, options.is_relaxed())
            {
                return program;
            }
        }
    }
}

/// The few extents that one function uses, so that its values often fit together.
fn extents(rng: &mut Rng, sizes: Sizes) -> Vec<usize> {
    let count = rng.usize(1..=3);
    let mut extent = |is_first| match (sizes, rng.u8(..20)) {
        (Sizes::Huge, draw) if is_first || draw < 10 => rng.usize(130..=150),
        (Sizes::Large, draw) if is_first || draw < 12 => rng.usize(21..=70),
        (_, 0..3) if !is_first => 1,
        (_, 0..13) => rng.usize(2..=8),
        (_, 13..15) => [3, 5, 7, 11, 13, 17, 19][rng.usize(..7)],
        (_, 15..19) => rng.usize(1..=20),
        _ => rng.usize(21..=40),
    };
    (0..count).map(|index| extent(index == 0)).collect()
}

pub struct Generator {
    pub rng: Rng,
    pub program: Program,
    /// The variables that the next statement may use.
    pub scope: Vec<usize>,
    pub loop_depth: usize,
    extents: Vec<usize>,
    element: Element,
    is_row_major: bool,
}

impl Generator {
    pub fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    pub fn extent(&mut self) -> usize {
        self.extents[self.rng.usize(..self.extents.len())]
    }

    pub fn matrix_type(&mut self) -> Type {
        Type { element: self.element, rows: self.extent(), columns: self.extent() }
    }

    /// The value, hidden from the compiler.
    pub fn argument(&mut self, value: usize) -> Integer {
        self.program.arguments.push(value);
        Integer::Argument(self.program.arguments.len() - 1)
    }

    pub fn constant_or_argument(&mut self, value: usize) -> Integer {
        if self.rng.bool() { Integer::Constant(value) } else { self.argument(value) }
    }

    pub fn index_below(&mut self, limit: usize) -> Integer {
        if self.loop_depth > 0 && self.chance(40) {
            return Integer::CounterModulo(self.rng.usize(..self.loop_depth), limit);
        }
        let value = self.rng.usize(..limit);
        self.constant_or_argument(value)
    }

    /// A variable in scope, if one has the type.
    pub fn variable(&mut self, ty: Type) -> Option<Place> {
        let matching = self.scope.iter().copied().filter(|&index| self.program.variables[index] == ty);
        self.rng.choice(matching.collect::<Vec<_>>()).map(Place::Variable)
    }

    /// An operand of the type, old or new.
    pub fn operand(&mut self, ty: Type) -> Place {
        let operands = &self.program.operands;
        let matching: Vec<_> = (0..operands.len()).filter(|&index| operands[index].ty == ty).collect();
        let reuse_percent = if operands.len() < MAX_OPERANDS / 2 { 35 } else { 90 };
        match self.rng.choice(matching) {
            Some(index) if self.chance(reuse_percent) => Place::Operand(index),
            _ => self.new_operand(ty),
        }
    }

    fn new_operand(&mut self, ty: Type) -> Place {
        // Clang rejects the strided builtins in row-major mode.
        let stride = (!self.is_row_major && self.chance(25)).then(|| {
            let gap = [0, 1, 1, 2, 3, 7, 16][self.rng.usize(..7)];
            self.constant_or_argument(ty.rows + gap)
        });
        let step = stride.map_or(ty.rows, |stride| self.program.value_of(stride));
        let span = (ty.columns - 1) * step + ty.rows;
        let is_restrict = self.chance(25);
        let overlap = if !is_restrict && self.chance(45) { self.overlapping_start(ty.element) } else { None };
        let (buffer, offset) = overlap.unwrap_or_else(|| {
            self.program.buffers.push(Buffer { element: ty.element, length: 0 });
            (self.program.buffers.len() - 1, 0)
        });
        let length = &mut self.program.buffers[buffer].length;
        *length = (offset + span).max(*length);
        let is_volatile = self.chance(if stride.is_some() { 15 } else { 2 });
        self.program.operands.push(Operand { ty, buffer, offset, stride, is_volatile, is_restrict });
        Place::Operand(self.program.operands.len() - 1)
    }

    /// A buffer and an offset at the start of another operand, or inside it.
    fn overlapping_start(&mut self, element: Element) -> Option<(usize, usize)> {
        let candidates = self.program.operands.iter().filter(|o| o.ty.element == element && !o.is_restrict);
        let other = self.rng.choice(candidates.collect::<Vec<_>>())?;
        let shift = if self.rng.bool() { 0 } else { self.rng.usize(..other.ty.size()) };
        Some((other.buffer, other.offset + shift))
    }
}
