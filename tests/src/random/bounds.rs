//! Bounds on the size and the rounding error of every value in a program.
//!
//! In any order of evaluation, a sum of products differs from its exact value by at most e / (1 - e) times
//! the same expression over absolute values, where e adds up the unit roundoffs that one term can meet
//! (Higham's gamma). This file finds e, and the driver evaluates the absolute values element by element.

use super::program::{Expression, Kind, Operator, Place, Program, Statement};

/// The driver draws floats of either sign between 1/2 and this.
const INPUT_MAGNITUDE: f64 = 2.0;
const CONVERTED_MAGNITUDE: f64 = 7.0;
/// Beyond this the tolerance would hide wrong results. Only 16-bit floats come near it.
const MAX_ERROR: f64 = 0.05;
/// Fast division may multiply by an estimated reciprocal that one Newton step has refined.
const DIVISION_ROUNDINGS: f64 = 8.0;

/// Whether the program is defined on all inputs, and its results can be told from wrong ones.
pub fn is_checkable(program: &Program, is_relaxed: bool) -> bool {
    let analysis = Analysis::of(program);
    // Truncation to an integer turns a rounding error into a whole unit.
    let is_too_loose = program.truncates_floats() || analysis.buffers.iter().any(|b| b.error > MAX_ERROR);
    !(analysis.may_overflow || is_relaxed && is_too_loose)
}

/// For each buffer, how far two right results may differ, relative to the computed absolute values.
pub fn tolerances(program: &Program) -> Vec<f64> {
    Analysis::of(program)
        .buffers
        .iter()
        .map(|bound| 2.0 * bound.error / (1.0 - bound.error).powi(2))
        .collect()
}

#[derive(Clone, Copy)]
struct Bound {
    magnitude: f64,
    error: f64,
}

impl Bound {
    /// Magnitudes never count as less than one, so they also bound the intermediates of other orders.
    fn exact(magnitude: f64) -> Self {
        Self { magnitude: magnitude.max(1.0), error: 0.0 }
    }
}

struct Analysis<'a> {
    program: &'a Program,
    buffers: Vec<Bound>,
    variables: Vec<Bound>,
    may_overflow: bool,
}

impl<'a> Analysis<'a> {
    fn of(program: &'a Program) -> Self {
        let mut analysis = Self {
            program,
            buffers: vec![Bound::exact(INPUT_MAGNITUDE); program.buffers.len()],
            variables: vec![Bound::exact(1.0); program.variables.len()],
            may_overflow: false,
        };
        analysis.run(&program.body);
        analysis
    }

    fn run(&mut self, statements: &[Statement]) {
        for statement in statements {
            match statement {
                Statement::Declare(variable, value) => self.variables[*variable] = self.evaluate(value),
                Statement::Assign(place, value) | Statement::AssignElement(place, _, _, value) => {
                    // The old bound stays in force: the write may be partial, or in a branch not taken.
                    let new = self.evaluate(value);
                    let old = self.bound_of(*place);
                    *old = Bound {
                        magnitude: old.magnitude.max(new.magnitude),
                        error: old.error.max(new.error),
                    };
                }
                Statement::Loop { trips, body, .. } => {
                    (0..self.program.value_of(*trips)).for_each(|_| self.run(body));
                }
                Statement::Branch { then, otherwise, .. } => {
                    self.run(then);
                    self.run(otherwise);
                }
            }
        }
    }

    fn bound_of(&mut self, place: Place) -> &mut Bound {
        match place {
            Place::Variable(index) => &mut self.variables[index],
            Place::Operand(index) => &mut self.buffers[self.program.operands[index].buffer],
        }
    }

    fn evaluate(&mut self, expression: &Expression) -> Bound {
        let element = expression.ty.element;
        let inputs: Vec<_> = expression.children().into_iter().map(|child| self.evaluate(child)).collect();
        let magnitudes = inputs.iter().map(|input| input.magnitude);
        let rounded = |magnitude, roundings: f64| Bound {
            magnitude,
            error: inputs.iter().map(|input| input.error).sum::<f64>() + roundings * element.unit_roundoff(),
        };
        let bound = match &expression.kind {
            Kind::Read(place) => *self.bound_of(*place),
            Kind::Constant(value) => Bound::exact(value.abs()),
            Kind::Converted(_) => Bound::exact(CONVERTED_MAGNITUDE),
            Kind::Product(left, _) => {
                let terms = left.ty.columns as f64;
                rounded(terms * magnitudes.product::<f64>(), terms)
            }
            Kind::Elementwise(Operator::Add | Operator::Subtract, ..) => rounded(magnitudes.sum(), 1.0),
            Kind::Elementwise(Operator::Multiply, ..) => rounded(magnitudes.product(), 1.0),
            // The smallest divisor is 1/2.
            Kind::Elementwise(Operator::Divide, ..) => rounded(2.0 * inputs[0].magnitude, DIVISION_ROUNDINGS),
            Kind::Cast(_) => rounded(inputs[0].magnitude, 1.0),
            Kind::Transpose(_) | Kind::Reshape(_) | Kind::Call { .. } | Kind::Subscript(..) => inputs[0],
        };
        let comes_from_float = matches!(&expression.kind, Kind::Cast(source) if source.ty.element.is_float());
        if element.is_float() || comes_from_float {
            self.may_overflow |= bound.magnitude * (1.0 + bound.error) >= element.range();
        }
        // Integers wrap, so they take any value and have no error.
        if element.is_float() { bound } else { Bound::exact(element.range()) }
    }
}
