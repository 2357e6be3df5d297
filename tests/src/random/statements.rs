//! Random statements: stores, locals, loops, branches and element writes.

use super::generate::Generator;
use super::program::{Expression, Integer, Kind, Place, Statement, Type};

/// Unoptimised code may copy the whole matrix for each element that a fill loop writes.
const MAX_FILLED_SIZE: usize = 2500;
const MAX_NESTING: usize = 2;

impl Generator {
    pub fn function_body(&mut self) -> Vec<Statement> {
        let count = [0, 0, 1, 1, 2, 2, 3, 4][self.rng.usize(..8)];
        let mut body: Vec<_> = (0..count).flat_map(|_| self.statements(0)).collect();
        body.push(self.store());
        // Most locals reach memory, so that they are checked. The rest have only the uses drawn so far.
        for variable in self.scope.clone() {
            if self.chance(75) {
                let value = self.read(Place::Variable(variable));
                body.push(Statement::Assign(self.operand(value.ty), value));
            }
        }
        body
    }

    fn statements(&mut self, nesting: usize) -> Vec<Statement> {
        let ty = self.matrix_type();
        let mut out = Vec::new();
        let last = match self.rng.u8(..100) {
            0..22 => {
                self.declare_random(ty, &mut out);
                return out;
            }
            22..34 => Statement::Assign(self.local(ty, &mut out), self.value(ty)),
            34..46 => {
                let place = self.subscriptable(ty, &mut out);
                let (row, column) = (self.index_below(ty.rows), self.index_below(ty.columns));
                Statement::AssignElement(place, row, column, self.scalar(ty.element))
            }
            46..52 if ty.size() <= MAX_FILLED_SIZE => self.fill_loop(ty, &mut out),
            52..72 if nesting < MAX_NESTING => self.carrying_loop(ty, nesting, &mut out),
            72..84 if nesting < MAX_NESTING => {
                let merged = self.local(ty, &mut out);
                let condition = self.index_below(2);
                let assign = |this: &mut Self| vec![Statement::Assign(merged, this.value(ty))];
                let then = self.block(nesting, assign);
                let otherwise = if self.rng.bool() { self.block(nesting, assign) } else { Vec::new() };
                Statement::Branch { condition, then, otherwise }
            }
            _ => self.store(),
        };
        out.push(last);
        out
    }

    /// A nested scope that ends with the given statements.
    fn block(&mut self, nesting: usize, end: impl Fn(&mut Self) -> Vec<Statement>) -> Vec<Statement> {
        let outer = self.scope.len();
        let mut body = if self.chance(40) { self.statements(nesting + 1) } else { Vec::new() };
        body.extend(end(self));
        self.scope.truncate(outer);
        body
    }

    fn value(&mut self, ty: Type) -> Expression {
        let depth = [0, 1, 1, 2, 2, 2, 3, 3, 4][self.rng.usize(..9)];
        self.expression(ty, depth)
    }

    fn store(&mut self) -> Statement {
        let ty = self.matrix_type();
        let depth = self.rng.usize(1..=4);
        let value = self.expression(ty, depth);
        Statement::Assign(self.operand(ty), value)
    }

    fn declare(&mut self, value: Expression, out: &mut Vec<Statement>) -> Place {
        let variable = self.program.variables.len();
        self.program.variables.push(value.ty);
        self.scope.push(variable);
        out.push(Statement::Declare(variable, value));
        Place::Variable(variable)
    }

    fn declare_random(&mut self, ty: Type, out: &mut Vec<Statement>) -> Place {
        let value = self.value(ty);
        self.declare(value, out)
    }

    fn local(&mut self, ty: Type, out: &mut Vec<Statement>) -> Place {
        self.variable(ty).unwrap_or_else(|| self.declare_random(ty, out))
    }

    fn subscriptable(&mut self, ty: Type, out: &mut Vec<Statement>) -> Place {
        let operand = self.chance(35).then(|| self.operand(ty));
        operand
            .filter(|&place| self.program.stride_of(place).is_none())
            .unwrap_or_else(|| self.local(ty, out))
    }

    /// Writes the first rows of a matrix, or all of them, from the transposed elements of another.
    fn fill_loop(&mut self, ty: Type, out: &mut Vec<Statement>) -> Statement {
        let target = self.subscriptable(ty, out);
        let source = self.subscriptable(ty.transposed(), out);
        let depth = self.loop_depth;
        let (row, column) = (Integer::Counter(depth), Integer::Counter(depth + 1));
        let kind = Kind::Subscript(Box::new(self.read(source)), column, row);
        let write =
            Statement::AssignElement(target, row, column, Expression { ty: ty.with_shape(1, 1), kind });
        let inner =
            Statement::Loop { depth: depth + 1, trips: Integer::Constant(ty.columns), body: vec![write] };
        let rows = if self.rng.bool() { ty.rows } else { self.rng.usize(1..=ty.rows) };
        Statement::Loop { depth, trips: self.constant_or_argument(rows), body: vec![inner] }
    }

    /// A loop that carries one matrix, in a local or in memory, or two that change places.
    fn carrying_loop(&mut self, ty: Type, nesting: usize, out: &mut Vec<Statement>) -> Statement {
        let carried = if self.chance(20) { self.operand(ty) } else { self.local(ty, out) };
        let partner = self.chance(35).then(|| self.declare_random(ty, out));
        let depth = self.loop_depth;
        self.loop_depth += 1;
        let body = self.block(nesting, |this| {
            let next = if this.chance(70) { this.recurrence(carried) } else { this.value(ty) };
            let Some(partner) = partner else { return vec![Statement::Assign(carried, next)] };
            let mut swap = Vec::new();
            let saved = if this.chance(30) { this.read(carried) } else { next };
            let saved = this.declare(saved, &mut swap);
            swap.push(Statement::Assign(carried, this.read(partner)));
            swap.push(Statement::Assign(partner, this.read(saved)));
            swap
        });
        self.loop_depth -= 1;
        let trips = [0, 1, 2, 2, 3, 3, 3, 4][self.rng.usize(..8)];
        let trips = if self.chance(25) { Integer::Constant(trips) } else { self.argument(trips) };
        Statement::Loop { depth, trips, body }
    }
}
