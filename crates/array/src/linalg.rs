//! `solve`, `inv`, `cholesky`, `det` and their like, and declarations of structure.

use matforge_ir::{
    Comparison, Element, Extent, Failure, Kind, Math, NodeId, Op, Order, Routine, Scalar, Structure,
    Triangle, Type,
};

use crate::products::accumulator;
use crate::{Builder, Problem, Result, Value};

/// The operands of a system of equations, in the type in which it is solved.
struct System {
    matrix: NodeId,
    /// A matrix, with every leading axis of the result.
    right: NodeId,
    is_vector: bool,
    /// The type of the solution.
    element: Element,
}

impl Builder {
    /// The matrices of this structure that part of `value` gives. The rest of `value` has no effect.
    pub fn assume(&mut self, value: Value, structure: Structure) -> Result<Value> {
        self.check_matrix(structure.name(), value, structure == Structure::Symmetric)?;
        let node = self.node(value)?;
        let node = self.graph.structured(node, structure);
        self.value(node, None)
    }

    /// `solve(a, b)`. As in NumPy, `b` is a vector only if it has rank 1.
    pub fn solve(&mut self, a: Value, b: Value) -> Result<Value> {
        let system = self.system("solve", a, b)?;
        let solution = self.solve_nodes(system.matrix, system.right);
        self.solution(&system, solution)
    }

    /// `inv(a)`. A product with the result becomes a solve, unless the builder is strict.
    pub fn inv(&mut self, a: Value) -> Result<Value> {
        self.check_matrix("inv", a, true)?;
        let size = self.shape(a)[self.shape(a).len() - 1];
        let mut identity = self.eye(size, size, 0)?;
        if !identity.is_weak() {
            identity = self.astype(identity, self.ty(a).element)?;
        }
        let system = self.system("inv", a, identity)?;
        let solution = self.solve_nodes(system.matrix, system.right);
        let inverse = self.solution(&system, solution)?;
        if self.freedom.reorder {
            let node = self.node(inverse)?;
            self.inverses.insert(node, a);
        }
        Ok(inverse)
    }

    /// `left @ right` as a solve, if either is an inverse. Their shapes are known to fit.
    pub(crate) fn product_with_inverse(&mut self, values: [Value; 2]) -> Result<Option<Value>> {
        let inverted =
            values.map(|value| value.typed_node().and_then(|node| self.inverses.get(&node).copied()));
        let elements = values.map(|value| self.ty(value).element);
        if elements[0] != elements[1] || values.iter().any(|value| value.is_weak()) {
            return Ok(None);
        }
        Ok(match inverted {
            [Some(a), _] => Some(self.solve(a, values[1])?),
            [None, Some(a)] => {
                let a = self.mt(a)?;
                if self.shape(values[0]).len() == 1 {
                    return self.solve(a, values[0]).map(Some);
                }
                let right = self.mt(values[0])?;
                let transposed = self.solve(a, right)?;
                Some(self.mt(transposed)?)
            }
            [None, None] => None,
        })
    }

    /// `cholesky(a, upper)`, which reads only the triangle that it returns.
    pub fn cholesky(&mut self, a: Value, upper: bool) -> Result<Value> {
        let (mut matrix, element) = self.square("cholesky", a)?;
        if self.graph[matrix].kind == Kind::Structured(Structure::Symmetric) {
            matrix = self.graph[matrix].operands[0];
        } else if upper {
            matrix = self.graph.transposed(matrix);
        }
        let factor = self.routine(Routine::Cholesky, &[matrix]);
        let roots = self.diagonal_of(factor);
        // A negative pivot has left NaN.
        let (zero, no) = (self.like(roots, 0.0), self.graph.constant(Element::Bool, Scalar::Int(0)));
        let is_positive = self.compare(Comparison::Less, zero, roots);
        let no = self.graph.splat(no, &self.graph[roots].ty.shape.clone());
        let is_bad = self.compare(Comparison::Equal, is_positive, no);
        let factor = self.unless_any(factor, is_bad, Failure::NotPositiveDefinite);
        let factor = self.graph.convert(factor, element);
        let factor = self.graph.structured(factor, Structure::Lower);
        let factor = if upper { self.graph.transposed(factor) } else { factor };
        self.value(factor, None)
    }

    /// SciPy's `solve_triangular(a, b, lower=…, unit_diagonal=…)`, which reads only that triangle.
    pub fn solve_triangular(
        &mut self,
        a: Value,
        b: Value,
        lower: bool,
        unit_diagonal: bool,
    ) -> Result<Value> {
        let system = self.system("solve_triangular", a, b)?;
        let triangle = Triangle { is_upper: !lower, is_unit: unit_diagonal };
        let solution = self.substitute(triangle, system.matrix, system.right);
        self.solution(&system, solution)
    }

    /// SciPy's `cho_solve((factor, lower), b)`.
    pub fn cho_solve(&mut self, factor: Value, lower: bool, b: Value) -> Result<Value> {
        let system = self.system("cho_solve", factor, b)?;
        let mut matrices = [system.matrix, self.graph.transposed(system.matrix)];
        matrices.rotate_left(usize::from(!lower));
        let solution =
            [false, true].into_iter().zip(matrices).fold(system.right, |right, (is_upper, matrix)| {
                self.substitute(Triangle { is_upper, is_unit: false }, matrix, right)
            });
        self.solution(&system, solution)
    }

    /// `det(a)`
    pub fn det(&mut self, a: Value) -> Result<Value> {
        let (pivots, element) = self.signed_pivots("det", a)?;
        let product = self.along_last(Op::Mul, pivots);
        // The running product can leave the range of floats where the whole does not. Sizes of at most 1 only
        // shrink it, and those of at least 1 only grow it, so those two products bound every step.
        let (sizes, one) = (self.unary_node(Op::Abs, pivots), self.like(pivots, 1.0));
        let [least, most] = [Op::MinNum, Op::MaxNum].map(|op| {
            let clamped = self.graph.elementwise(op, self.freedom, &[sizes, one]);
            self.along_last(Op::Mul, clamped)
        });
        let limit = if self.graph[pivots].ty.element == Element::F64 { 1e300 } else { 1e37 };
        let [low, high] = [1.0 / limit, limit].map(|bound| self.like(product, bound));
        let bounds = [self.compare(Comparison::Less, low, least), self.compare(Comparison::Less, most, high)];
        let is_in_range = self.graph.elementwise(Op::And, self.freedom, &bounds);
        let [sign, logarithm] = self.sign_and_logarithm(pivots);
        let size = self.unary_node(Op::Math(Math::Exp), logarithm);
        let rescued = self.graph.elementwise(Op::Mul, self.freedom, &[sign, size]);
        let node = self.graph.elementwise(Op::Select, self.freedom, &[is_in_range, product, rescued]);
        let node = self.graph.convert(node, element);
        self.value(node, None)
    }

    /// `slogdet(a)`: the sign of the determinant, and the logarithm of its size.
    pub fn slogdet(&mut self, a: Value) -> Result<[Value; 2]> {
        let (pivots, element) = self.signed_pivots("slogdet", a)?;
        let [sign, logarithm] = self.sign_and_logarithm(pivots).map(|node| self.graph.convert(node, element));
        Ok([self.value(sign, None)?, self.value(logarithm, None)?])
    }

    /// Numbers whose product is the determinant, and the type of that.
    fn signed_pivots(&mut self, name: &'static str, a: Value) -> Result<(NodeId, Element)> {
        let (matrix, element) = self.square(name, a)?;
        let [packed, exchanges] = self.lu(matrix);
        let (pivots, ty) = (self.diagonal_of(packed), self.graph[exchanges].ty.clone());
        let rows = Type { element: Element::Int(32), shape: ty.shape[ty.rank() - 1..].to_vec() };
        let rows = self.graph.add(Kind::Iota, vec![], rows);
        let rows = self.graph.convert(rows, ty.element);
        let rows = self.stretch(rows, &ty.shape);
        let (stayed, negated) =
            (self.compare(Comparison::Equal, exchanges, rows), self.unary_node(Op::Neg, pivots));
        Ok((self.graph.elementwise(Op::Select, self.freedom, &[stayed, pivots, negated]), element))
    }

    fn sign_and_logarithm(&mut self, pivots: NodeId) -> [NodeId; 2] {
        let [zero, one] = [0.0, 1.0].map(|number| self.like(pivots, number));
        let signs = self.graph.elementwise(Op::CopySign, self.freedom, &[one, pivots]);
        let is_zero = self.compare(Comparison::Equal, pivots, zero);
        let signs = self.graph.elementwise(Op::Select, self.freedom, &[is_zero, zero, signs]);
        let sizes = self.unary_node(Op::Abs, pivots);
        let logarithms = self.unary_node(Op::Math(Math::Log), sizes);
        let sign = self.along_last(Op::Mul, signs);
        // Adding zero clears the sign of a zero.
        let zero = self.like(sign, 0.0);
        let sign = self.graph.elementwise(Op::Add, matforge_ir::Freedom::NONE, &[sign, zero]);
        [sign, self.along_last(Op::Add, logarithms)]
    }

    fn check_matrix(&self, operation: &'static str, value: Value, is_square: bool) -> Result<()> {
        let expected = match self.shape(value)[..] {
            [.., rows, columns] if rows == columns || !is_square => return Ok(()),
            _ if is_square => "square matrices",
            _ => "rank 2 or more",
        };
        Err(self.blame(Problem::Rank { operation, expected }, value, None))
    }

    /// The type of a result. As in NumPy, integers give f64.
    fn solved_element(&self, name: &'static str, values: &[Value]) -> Result<Element> {
        match self.common(values)?.element {
            element if element.is_complex() => {
                Err(self.blame(Problem::Unsupported(name, element), values[0], None))
            }
            element if element.is_float() => Ok(element),
            _ => Ok(Element::F64),
        }
    }

    /// A value in the type in which results of `element` are computed.
    fn working(&mut self, value: Value, element: Element) -> Result<NodeId> {
        let value = self.astype(value, accumulator(element))?;
        self.node(value)
    }

    fn square(&mut self, name: &'static str, a: Value) -> Result<(NodeId, Element)> {
        self.check_matrix(name, a, true)?;
        let element = self.solved_element(name, &[a])?;
        Ok((self.working(a, element)?, element))
    }

    fn system(&mut self, name: &'static str, a: Value, b: Value) -> Result<System> {
        self.check_matrix(name, a, true)?;
        let (values, own, shape) = ([a, b], self.shape(a), self.shape(b));
        if shape.is_empty() {
            let problem = Problem::Rank { operation: name, expected: "a vector or matrices on the right" };
            return Err(self.blame_among(problem, &values, [(1, None)]));
        }
        let axes = [own.len() - 2, shape.len().saturating_sub(2)];
        if own[axes[0]] != shape[axes[1]] {
            return Err(self.blame_among(Problem::Rows, &values, axes.map(Some).into_iter().enumerate()));
        }
        let (batch, element) = (self.broadcast_shape(&values, 2)?, self.solved_element(name, &values)?);
        let (matrix, right, is_vector) =
            (self.working(a, element)?, self.working(b, element)?, shape.len() == 1);
        let shape = if is_vector { vec![shape[0], Extent::Fixed(1)] } else { shape };
        let right = self.graph.reshape(right, Order::RowMajor, &shape);
        let right = self.stretch(right, &[&batch, &shape[shape.len() - 2..]].concat());
        Ok(System { matrix, right, is_vector, element })
    }

    fn solution(&mut self, system: &System, node: NodeId) -> Result<Value> {
        let mut shape = self.graph[node].ty.shape.clone();
        shape.truncate(shape.len() - usize::from(system.is_vector));
        let node = self.graph.convert(node, system.element);
        let node = self.graph.reshape(node, Order::RowMajor, &shape);
        self.value(node, None)
    }

    /// The structure that a node was given, seen through a transpose.
    fn declared_structure(&mut self, node: NodeId) -> Option<(Structure, NodeId)> {
        let inner = *self.graph[node].operands.first()?;
        if let Kind::Structured(structure) = self.graph[node].kind {
            return Some((structure, inner));
        }
        if !matches!(self.graph[node].kind, Kind::Permute(_)) || self.graph.transposed(inner) != node {
            return None;
        }
        let (structure, part) = self.declared_structure(inner)?;
        let part = self.graph.transposed(part);
        (structure != Structure::Symmetric).then_some((structure.transposed(), part))
    }

    fn solve_nodes(&mut self, matrix: NodeId, right: NodeId) -> NodeId {
        if let Some((structure @ (Structure::Lower | Structure::Upper), _)) = self.declared_structure(matrix)
        {
            return self.substitute(
                Triangle { is_upper: structure == Structure::Upper, is_unit: false },
                matrix,
                right,
            );
        }
        let [packed, exchanges] = self.lu(matrix);
        let operands = [self.beside(packed, 2, right), self.beside(exchanges, 1, right), right];
        let solution = self.routine(Routine::LuSolve, &operands);
        self.unless_singular(solution, packed)
    }

    fn substitute(&mut self, triangle: Triangle, mut matrix: NodeId, right: NodeId) -> NodeId {
        let read = if triangle.is_upper { Structure::Upper } else { Structure::Lower };
        if let Some((_, part)) = self.declared_structure(matrix).filter(|&(structure, _)| structure == read) {
            matrix = part;
        }
        let operands = [self.beside(matrix, 2, right), right];
        let solution = self.routine(Routine::Substitute(triangle), &operands);
        if triangle.is_unit { solution } else { self.unless_singular(solution, matrix) }
    }

    /// The packed factors, and the exchanges.
    fn lu(&mut self, matrix: NodeId) -> [NodeId; 2] {
        let (both, shape) = (self.routine(Routine::Lu, &[matrix]), self.graph[matrix].ty.shape.clone());
        let [packed, exchanges] = [0, 1].map(|plane| {
            let part = self.graph.part(both, shape.len() - 2, plane..plane + 1);
            self.graph.reshape(part, Order::RowMajor, &shape)
        });
        [packed, self.diagonal_of(exchanges)]
    }

    fn routine(&mut self, routine: Routine, operands: &[NodeId]) -> NodeId {
        let node = self.graph.linear(routine, self.freedom, operands);
        self.unless_empty(node)
    }

    /// A node whose last `rank` axes belong to one problem, repeated for each matrix of `right`.
    fn beside(&mut self, node: NodeId, rank: usize, right: NodeId) -> NodeId {
        let [own, whole] = [node, right].map(|node| &self.graph[node].ty.shape);
        let shape = [&whole[..whole.len() - 2], &own[own.len() - rank..]].concat();
        self.stretch(node, &shape)
    }

    fn unless_singular(&mut self, solution: NodeId, triangle: NodeId) -> NodeId {
        let pivots = self.diagonal_of(triangle);
        let zero = self.like(pivots, 0.0);
        let is_zero = self.compare(Comparison::Equal, pivots, zero);
        self.unless_any(solution, is_zero, Failure::Singular)
    }

    fn unless_any(&mut self, value: NodeId, faults: NodeId, failure: Failure) -> NodeId {
        let failed = self.along_last(Op::Or, faults);
        self.graph.checked(value, failed, failure)
    }

    fn diagonal_of(&mut self, matrix: NodeId) -> NodeId {
        let mut shape = self.graph[matrix].ty.shape.clone();
        shape.pop();
        let axes = (0..shape.len()).chain([shape.len() - 1]).collect();
        self.derive(Kind::Broadcast(axes), matrix, shape)
    }

    fn along_last(&mut self, op: Op, node: NodeId) -> NodeId {
        self.combine(op, node, &[self.graph[node].ty.rank() - 1])
    }

    /// A number, in the type and the shape of a node.
    fn like(&mut self, node: NodeId, number: f64) -> NodeId {
        self.table(&[Scalar::Float(number)], self.graph[node].ty.clone())
    }

    fn compare(&mut self, comparison: Comparison, a: NodeId, b: NodeId) -> NodeId {
        self.graph.elementwise(Op::Compare(comparison), self.freedom, &[a, b])
    }

    fn unary_node(&mut self, op: Op, node: NodeId) -> NodeId {
        self.graph.elementwise(op, self.freedom, &[node])
    }
}
