//! Every elementwise operation of the graph, against the reference interpreter.

use itertools::{Itertools, iproduct};
use matforge::{Array, Compiler, Input};
use matforge_ir::{
    Element, Extent, Freedom, Function, Graph, Kind, Math, Op, Order, Parameter, Rounding, Scalar, Type,
};

/// Set this variable to try more than the usual number of random operands.
const COUNT: &str = "MATFORGE_OPERANDS";

const TARGETS: &[&str] = if cfg!(target_arch = "x86_64") { &["native", "x86-64"] } else { &["native"] };

/// What `build` makes of two vectors, on each target.
fn run(element: Element, pairs: &[[Scalar; 2]], build: impl Fn(&mut Graph)) -> Vec<Vec<Vec<Scalar>>> {
    let mut graph = Graph::default();
    (0..2).for_each(|_| _ = graph.input(Type { element, shape: vec![Extent::Symbol(0)] }));
    build(&mut graph);
    let parameters = |nodes: &[matforge_ir::NodeId], prefix: &str| {
        let parameter = |(number, &node): (usize, &matforge_ir::NodeId)| {
            Parameter::new(format!("{prefix}{number}"), graph[node].ty.clone(), Order::RowMajor)
        };
        nodes.iter().enumerate().map(parameter).collect()
    };
    let (inputs, results) = (parameters(graph.inputs(), "x"), parameters(&graph.results, "y"));
    let function =
        Function { name: "f".into(), sizes: vec!["N".into()], inputs, results, graph, mlir: None }.into();
    let [a, b] = [0, 1].map(|side| {
        Array::from_values(element, &[pairs.len()], Order::RowMajor, pairs.iter().map(|pair| pair[side]))
            .unwrap()
    });
    let on = |target: &&str| {
        let kernel = Compiler::new().target(*target).compile(&function).unwrap();
        let results = kernel.evaluate(&[&a as &dyn Input, &b]).unwrap();
        results.iter().map(|result| result.values().collect()).collect()
    };
    TARGETS.iter().map(on).collect()
}

fn apply(op: &Op, element: Element, pairs: &[[Scalar; 2]]) -> Vec<Scalar> {
    let mut results = run(element, pairs, |graph| {
        let operands = graph.inputs()[..op.arity().unwrap()].to_vec();
        graph.results = vec![graph.elementwise(op.clone(), Freedom::NONE, &operands)];
    });
    let printed = results.iter().map(|result| format!("{result:?}"));
    assert!(printed.collect_vec().iter().all_equal(), "{op:?} on {element} depends on the CPU");
    results.swap_remove(0).swap_remove(0)
}

fn floats(element: Element) -> Vec<[Scalar; 2]> {
    let (least, greatest) =
        if element == Element::F32 { (1e-45, f32::MAX.into()) } else { (5e-324, f64::MAX) };
    // The last is the f64 that lies nearest to a multiple of a right angle.
    let special = [0.0, least, 1e-30, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 88.5, 89.3, 709.5, 710.4, 1e15, greatest]
        .into_iter()
        .chain([f64::INFINITY, f64::NAN, std::f64::consts::PI, 6381956970095103.0 * 797f64.exp2()])
        .flat_map(|value| [value, -value]);
    let mut random = fastrand::Rng::with_seed(1);
    let mut any = || {
        let signed = 2.0 * random.f64() - 1.0;
        match random.u8(..7) {
            0 => Scalar::from_bits(random.u64(..), element),
            1 => Scalar::Float(signed),
            2 => Scalar::Float(signed * 8.0),
            3 => Scalar::Float(1.0 + signed * f64::from(random.i8(-30..0)).exp2()),
            4 => Scalar::Float(f64::from(random.i32(-900_000..900_000)) * std::f64::consts::FRAC_PI_2),
            5 => Scalar::Float((signed * 60.0).round() / 2.0),
            _ => Scalar::Float(signed * f64::from(random.i8(-25..25)).exp2()),
        }
    };
    let count = std::env::var(COUNT).map_or(10_000, |count| count.parse().unwrap());
    let special = iproduct!(special.clone(), special).map(|(a, b)| [a, b].map(Scalar::Float));
    let pairs = special.chain((0..count).map(|_| [any(), any()]));
    pairs.map(|pair| pair.map(|value| value.convert(element))).collect()
}

/// In units in the last place. Zeros, infinities and NaN that do not match count as far off.
fn distance(actual: Scalar, expected: Scalar, element: Element) -> u64 {
    let [Scalar::Float(a), Scalar::Float(b)] = [actual, expected] else { unreachable!() };
    match (a.is_nan(), b.is_nan()) {
        (true, true) => 0,
        (false, false) => actual.to_bits(element).abs_diff(expected.to_bits(element)),
        _ => u64::MAX,
    }
}

#[test]
fn float_functions_keep_their_error_bounds() {
    use Math::*;
    use Rounding::*;
    let rounded = [Exp, Exp2, Expm1, Log, Log2, Log10, Log1p, Cbrt, Hypot, Sin, Cos, Tan, Asin, Acos, Atan]
        .into_iter()
        .chain([Atan2, Sinh, Cosh, Tanh, Asinh, Acosh, Atanh])
        .map(|function| (Op::Math(function), 4))
        .chain([(Op::Math(Erf), 8), (Op::Math(Erfc), 8), (Op::Pow, 4), (Op::FloorDiv, 2)]);
    let exact = [Down, Up, TowardZero, NearestEven, NearestAway].map(Op::Round).into_iter();
    let exact = exact.chain([Op::Rem, Op::Mod]).map(|op| (op, 0));
    let mut faults = vec![];
    for element in [Element::F32, Element::F64] {
        let pairs = floats(element);
        for (op, bound) in rounded.clone().chain(exact.clone()) {
            let cases = pairs.iter().zip(apply(&op, element, &pairs)).map(|(pair, actual)| {
                let expected = Scalar::apply(&op, element, &pair[..op.arity().unwrap()]).unwrap();
                (distance(actual, expected, element), pair, actual, expected)
            });
            let (error, pair, actual, expected) = cases.max_by_key(|case| case.0).unwrap();
            let report = format!("{op:?} of {element} {pair:?} is {actual}, {error} from {expected}");
            println!("{report}");
            faults.extend((error > bound).then_some(report));
        }
    }
    assert!(faults.is_empty(), "{faults:#?}");
}

#[test]
fn whole_results_are_exact() {
    let check = |op: Op, cases: Vec<([f64; 2], f64)>| {
        let pairs = cases.iter().map(|(pair, _)| pair.map(Scalar::Float)).collect_vec();
        let expected = cases.iter().map(|&(_, result)| Scalar::Float(result)).collect_vec();
        assert_eq!(apply(&op, Element::F64, &pairs), expected, "{op:?}");
    };
    check(Op::Math(Math::Log10), (0..23).map(|n| ([10f64.powi(n); 2], n.into())).collect());
    check(Op::Math(Math::Log2), (-1000..1000).map(|n| ([2f64.powi(n); 2], n.into())).collect());
    check(Op::Math(Math::Cbrt), (-99..99).map(|n: i32| ([n.pow(3).into(); 2], n.into())).collect());
    let powers = iproduct!(-12..13, 0..10).map(|(x, y)| ([x, y].map(f64::from), f64::from(x).powi(y)));
    check(Op::Pow, powers.collect());
}

#[test]
fn integer_operations_and_reductions_match_the_interpreter() {
    use Op::*;
    let ops = [Div, Rem, FloorDiv, Mod, Pow, And, Or, Xor, ShiftLeft, ShiftRight];
    let ops = ops.into_iter().chain([CountOnes, LeadingZeros, TrailingZeros]).collect_vec();
    for element in [
        Element::Int(8),
        Element::UInt(16),
        Element::Int(32),
        Element::UInt(32),
        Element::Int(64),
        Element::UInt(64),
    ] {
        let (width, mut random) = (8 * element.bytes() as i128, fastrand::Rng::with_seed(2));
        let edges = [0, 1, -1, 2, -3, width - 1, width, 1 << (width - 1), (1 << (width - 1)) - 1];
        let numbers = edges.into_iter().chain((0..40).map(|_| random.i128(..) >> random.u8(64..128)));
        let numbers = numbers.map(|number| Scalar::Int(number).convert(element)).collect_vec();
        let pairs = iproduct!(&numbers, &numbers).map(|(&a, &b)| [a, b]).collect_vec();
        let results = run(element, &pairs, |graph| {
            let inputs = graph.inputs().to_vec();
            for op in &ops {
                let node = graph.elementwise(op.clone(), Freedom::ALL, &inputs[..op.arity().unwrap()]);
                graph.results.push(node);
            }
            for op in [Mul, And, Or, Xor] {
                let node = graph.add(
                    Kind::Reduce(op, vec![0], Freedom::ALL),
                    vec![inputs[0]],
                    Type::fixed(element, &[]),
                );
                graph.results.push(node);
            }
        });
        let each = |op: &Op| {
            pairs
                .iter()
                .map(|pair| Scalar::apply(op, element, &pair[..op.arity().unwrap()]).unwrap())
                .collect_vec()
        };
        let total = |op: Op| {
            let step = |total, pair: &[Scalar; 2]| Scalar::apply(&op, element, &[total, pair[0]]).unwrap();
            vec![pairs.iter().fold(Scalar::identity(&op, element), step)]
        };
        let expected = ops.iter().map(each).chain([Mul, And, Or, Xor].map(total)).collect_vec();
        for results in results {
            assert_eq!(results.iter().zip(&expected).position(|(a, b)| a != b), None, "on {element}");
        }
    }
}
