//! Rewrites give the forms that they promise, and never change a value that the reference interpreter computes.

use fastrand::Rng;
use matforge_ir::interpret::{Array, evaluate};
use matforge_ir::{Contraction, Element, Extent, Freedom, Graph, NodeId, Op, Scalar, Type};
use matforge_rewrite::{count_transposes, rewrite};

/// Builds a graph from postfix words: a digit is an input, `'` a transpose, `~` a negation, `k` a scaling.
fn postfix(words: &str, shapes: &[&[usize]], freedom: Freedom) -> Graph {
    let mut graph = Graph::default();
    let inputs: Vec<_> = shapes.iter().map(|shape| graph.input(Type::fixed(Element::F64, shape))).collect();
    let mut stack = vec![];
    for word in words.chars().filter(|&word| word != ' ') {
        let mut pop = || stack.pop().unwrap();
        let value = match word {
            '0'..='9' => inputs[word as usize - '0' as usize],
            '\'' => graph.permute(pop(), &[1, 0]),
            '~' => graph.elementwise(Op::Neg, freedom, &[pop()]),
            'k' => {
                let (scalar, matrix) = (pop(), pop());
                let splat = graph.splat(scalar, &graph[matrix].ty.shape.clone());
                graph.elementwise(Op::Mul, freedom, &[splat, matrix])
            }
            _ => match (word, pop(), pop()) {
                ('@', b, a) => graph.contract(Contraction::matmul(), freedom, [a, b]),
                ('+', b, a) => graph.elementwise(Op::Add, freedom, &[a, b]),
                (_, b, a) => graph.elementwise(Op::Sub, freedom, &[a, b]),
            },
        };
        stack.push(value);
    }
    graph.results = stack;
    graph
}

#[test]
fn rewrites_reach_their_forms() {
    const SQUARE: &[&[usize]] = &[&[4, 4], &[4, 4], &[4, 4]];
    const TO_VECTOR: &[&[usize]] = &[&[9, 9], &[9, 9], &[9, 1], &[]];
    for (words, shapes, freedom, expected) in [
        ("0''", SQUARE, Freedom::NONE, "x0"),
        ("0' 1' -", SQUARE, Freedom::NONE, "(x0 - x1).T"),
        ("0' 1' @ '", SQUARE, Freedom::NONE, "x1 @ x0"),
        ("0 1 @ 2' + '", SQUARE, Freedom::NONE, "x1.T @ x0.T + x2"),
        ("2 0~ 1 @ +", SQUARE, Freedom::NONE, "x2 - x0 @ x1"),
        ("0 1 @ 0 1 @ ' +", SQUARE, Freedom::NONE, "t0 = x0 @ x1; t0 + t0.T"),
        ("0 1 @ 2 @", TO_VECTOR, Freedom::NONE, "x0 @ x1 @ x2"),
        ("0 1 @ 2 @", TO_VECTOR, Freedom::ALL, "x0 @ (x1 @ x2)"),
        ("0 3k 1 @ 2 @", TO_VECTOR, Freedom::ALL, "x3 * (x0 @ (x1 @ x2))"),
    ] {
        assert_eq!(rewrite(&postfix(words, shapes, freedom))[0].to_string(), expected, "{words}");
    }
}

struct Generator {
    rng: Rng,
    graph: Graph,
    freedom: Freedom,
    made: Vec<NodeId>,
}

impl Generator {
    fn matrix(&mut self, [rows, columns]: [usize; 2], depth: usize) -> NodeId {
        let shape = [rows, columns].map(Extent::Fixed);
        let earlier =
            self.made.iter().copied().find(|&id| self.graph[id].ty.shape == shape && self.rng.u8(..4) == 0);
        let value = match (earlier, self.rng.u8(..8)) {
            (Some(shared), _) => shared,
            _ if depth == 0 => self.graph.input(Type::fixed(Element::F32, &[rows, columns])),
            (_, 0 | 1) => {
                let operand = self.matrix([columns, rows], depth - 1);
                self.graph.permute(operand, &[1, 0])
            }
            (_, 2..=4) => {
                let inner = self.rng.usize(1..4);
                let operands = [[rows, inner], [inner, columns]].map(|shape| self.matrix(shape, depth - 1));
                self.graph.contract(Contraction::matmul(), self.freedom, operands)
            }
            (_, 5) => {
                let scalar = self.graph.input(Type::fixed(Element::F32, &[]));
                let operands = [self.graph.splat(scalar, &shape), self.matrix([rows, columns], depth - 1)];
                self.graph.elementwise(Op::Mul, self.freedom, &operands)
            }
            _ => {
                let op = [Op::Neg, Op::Add, Op::Sub, Op::Mul, Op::MulAdd][self.rng.usize(..5)].clone();
                let operands: Vec<_> =
                    (0..op.arity().unwrap()).map(|_| self.matrix([rows, columns], depth - 1)).collect();
                self.graph.elementwise(op, self.freedom, &operands)
            }
        };
        self.made.push(value);
        value
    }
}

#[test]
fn random_graphs_keep_their_values_and_gain_no_work() {
    for seed in 0..2000 {
        let freedom = if seed % 2 == 0 { Freedom::NONE } else { Freedom::ALL };
        let mut generator =
            Generator { rng: Rng::with_seed(seed), graph: Graph::default(), freedom, made: vec![] };
        for _ in 0..2 {
            let shape = [(); 2].map(|()| generator.rng.usize(1..4));
            let result = generator.matrix(shape, 4);
            generator.graph.results.push(result);
        }
        let Generator { mut rng, graph, .. } = generator;
        // With -1, 0 and 1 every order of operations is exact. With no freedom, any values must do.
        let mut value =
            || Scalar::Float(if freedom.reorder { rng.i8(-1..=1).into() } else { rng.f32().into() });
        let random = |&input: &NodeId| {
            let shape = graph[input].ty.resolve(&[]);
            Array { values: (0..shape.iter().product()).map(|_| value()).collect(), shape }
        };
        let inputs: Vec<_> = graph.inputs().iter().map(random).collect();
        for rewritten in rewrite(&graph) {
            rewritten.verify().unwrap();
            assert_eq!(
                evaluate(&rewritten, &[], &inputs),
                evaluate(&graph, &[], &inputs),
                "{graph} became {rewritten}"
            );
            assert!(count_transposes(&rewritten) <= count_transposes(&graph), "{graph} became {rewritten}");
            assert!(products(&rewritten) <= products(&graph), "{graph} became {rewritten}");
        }
    }
}

fn products(graph: &Graph) -> usize {
    let uses = graph.use_counts();
    graph
        .nodes()
        .filter(|(id, node)| uses[id.index()] > 0 && matches!(node.kind, matforge_ir::Kind::Contract(..)))
        .count()
}
