//! Measures kernels, their compilation, and the CPU.

use std::time::{Duration, Instant};

use itertools::Itertools;
use matforge_emit::{Machines, apply};
use matforge_ir::{Dot, Extent, Graph, Kind, Op};
use matforge_llvm::{Builder, Opcode, Predicate};
use matforge_runtime::{Array, Bound, Element, Input, Order, Output, Parameter, Scalar, Signature, Type};

use crate::jit::DIRECT;
use crate::{Compiler, Error, Function, Result};

/// Long beside a clock read, and short enough that some rounds escape every interrupt.
const ROUND: Duration = Duration::from_micros(500);
/// Long enough for the clock speed to settle.
const TIMING: Duration = Duration::from_millis(200);
/// Dwarfs the cost of a call.
const PEAK_STEPS: usize = 10_000;

/// What one compilation took and gave.
#[derive(Clone, Debug)]
pub struct Report {
    /// The time to rewrite and plan the function, and to build its LLVM IR.
    pub planning: Duration,
    /// The time that LLVM took to generate and link the code.
    pub code_generation: Duration,
    /// The narrow type that it multiplies with dot-product instructions, if it does.
    pub dot_products: Option<Element>,
    pub(crate) graph: Graph,
}

impl Report {
    /// The arithmetic of one call, with products in the order that was chosen, for each element type that has
    /// any. A multiply-add counts as two operations, and any other as one. `sizes` are the run-time sizes, in
    /// the signature's order; those left out count as 0.
    pub fn operations(&self, sizes: &[usize]) -> Vec<(Element, f64)> {
        operations(&self.graph, sizes)
    }
}

impl Function {
    /// Like [`Report::operations`], but with products in the order in which they are written.
    pub fn operations(&self, sizes: &[usize]) -> Vec<(Element, f64)> {
        operations(&self.0.graph, sizes)
    }
}

fn operations(graph: &Graph, sizes: &[usize]) -> Vec<(Element, f64)> {
    let uses = graph.use_counts();
    let size = |extent: &Extent| {
        extent.linear().value(|number| sizes.get(number).map_or(0, |&size| size)).max(0) as f64
    };
    let count = |shape: &[Extent]| shape.iter().map(size).product::<f64>();
    let counts = graph.nodes().filter(|(id, _)| uses[id.index()] > 0).filter_map(|(_, node)| {
        let operations = match &node.kind {
            Kind::Contract(maps, _) => {
                let per_term = if maps.summed().next().is_some() { 2.0 } else { 1.0 };
                per_term * count(&graph.loop_extents(maps, &node.operands))
            }
            Kind::Linear(routine, _) => {
                let (batch, own) = node.ty.shape.split_at(node.ty.rank() - routine.result_rank());
                count(batch) * routine.operations(size(&own[own.len() - 2]), size(&own[own.len() - 1]))
            }
            Kind::Reduce(..) => count(&graph[node.operands[0]].ty.shape),
            Kind::Elementwise(Op::Convert | Op::Select | Op::Pick | Op::Compare(_) | Op::Neg, _) => {
                return None;
            }
            Kind::Elementwise(Op::MulAdd, _) => 2.0 * count(&node.ty.shape),
            Kind::Elementwise(..) => count(&node.ty.shape),
            _ => return None,
        };
        Some((node.ty.element, operations))
    });
    counts.into_grouping_map().sum().into_iter().sorted_by(|a, b| b.1.total_cmp(&a.1)).collect()
}

/// The seconds that one run takes, in the best of the rounds that fit a fifth of a second.
pub fn best_time(bound: &mut Bound) -> Result<f64> {
    // The first run pays for cold caches.
    bound.run()?;
    let (start, mut best, mut runs) = (Instant::now(), f64::INFINITY, 1u32);
    while start.elapsed() < TIMING {
        let round = Instant::now();
        (0..runs).try_for_each(|_| bound.run())?;
        best = best.min(round.elapsed().as_secs_f64() / f64::from(runs));
        runs = (ROUND.as_secs_f64() / best.max(1e-10)).ceil() as u32;
    }
    Ok(best)
}

/// The most operations a second that one core does in `f32` or `f64`: independent multiply-adds, on the widest
/// vectors of the compiler's target. For 8-bit integers and `bf16` they are its dot-product instructions.
pub fn peak(compiler: &Compiler, element: Element) -> Result<f64> {
    let jit = compiler.jit()?;
    let module = jit.new_module()?;
    let (function, elements, dot) =
        define_multiply_adds((&module).into(), jit.cpu(), element).ok_or_else(|| {
            Error::invalid(format!("the CPU has no instruction that multiplies and adds {element}"))
        })?;
    let element = dot.map_or(element, Dot::sum);
    let array = |name: &str| {
        let ty = Type::fixed(element, &[elements]);
        vec![Parameter::new(name, ty, Order::RowMajor)]
    };
    let signature =
        Signature { name: "peak".to_owned(), sizes: vec![], inputs: array("x"), results: array("y") };
    let kernel = jit.load(&module, function, signature)?;
    let halves =
        Array::from_values(element, &[elements], Order::RowMajor, std::iter::repeat(Scalar::Float(0.5)))?;
    let mut sums = halves.clone();
    let seconds = best_time(&mut kernel.bind([halves.as_input()], [sums.as_output()])?)?;
    Ok((2 * PEAK_STEPS * elements * dot.map_or(1, Dot::terms)) as f64 / seconds)
}

/// Builds `int f(const T *x, T *y)`, and tells how many elements each array has, and any dot product.
fn define_multiply_adds(
    module: matforge_llvm::Module,
    [cpu, features]: [&str; 2],
    element: Element,
) -> Option<(matforge_llvm::Function, usize, Option<Dot>)> {
    let context = module.context();
    let function = module.declare(DIRECT, context.int(32).function(&[context.pointer(0); 2]));
    function.set_attribute("target-cpu", Some(cpu));
    function.set_attribute("target-features", Some(features));
    let machine = Machines::default().of(function);
    let dot = match element {
        Element::F32 | Element::F64 => None,
        _ => Some(*machine.dots.iter().find(|dot| dot.factors().contains(&element))?),
    };
    let (element, op) = dot.map_or((element, Op::MulAdd), |dot| (dot.sum(), Op::DotAdd(dot)));
    // More sums than latency times pipes, and fewer than there are registers.
    let (lanes, sums) = (machine.lanes(element), machine.registers * 3 / 4);
    let vector = context.element(element).vector(lanes);

    let [entry, body, exit] = [(); 3].map(|()| function.add_block());
    let builder = Builder::at_end(entry);
    let address = |array: usize, sum: usize| {
        builder.offset(function.parameters()[array], builder.index((sum * lanes * element.bytes()) as i64))
    };
    let first = (0..sums).map(|sum| builder.load(vector, address(0, sum), element.bytes())).collect_vec();
    builder.jump(body);

    builder.move_to(body);
    let (step, current) =
        (builder.phi(context.int(64)), first.iter().map(|_| builder.phi(vector)).collect_vec());
    let multiply_add = |&sum| apply(&builder, &op, element, element, &[first[0], first[0], sum]);
    let next = current.iter().map(multiply_add).collect_vec();
    let next_step = builder.binary(Opcode::LLVMAdd, step, builder.index(1));
    for (phi, first, next) in
        itertools::izip!(&current, &first, &next).chain([(&step, &builder.index(0), &next_step)])
    {
        phi.add_incoming(*first, entry);
        phi.add_incoming(*next, body);
    }
    builder.branch(
        builder.compare(Predicate::LLVMIntSLT, next_step, builder.index(PEAK_STEPS as i64)),
        body,
        exit,
    );

    builder.move_to(exit);
    for (sum, &value) in next.iter().enumerate() {
        builder.store(value, address(1, sum), element.bytes());
    }
    builder.return_value(context.int(32).constant(0));
    Some((function, lanes * sums, dot))
}
