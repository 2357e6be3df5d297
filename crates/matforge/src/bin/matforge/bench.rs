//! `matforge bench`: times functions on random operands.

use std::collections::HashMap;
use std::iter;
use std::num::NonZeroUsize;

use anyhow::{Context, Result};
use clap::Args;
use itertools::Itertools;
use matforge::gpu::Card;
use matforge::measure::{best_time, peak};
use matforge::{Array, Compiler, Element, Function, Input, Output, Parameter, Scalar};

use crate::files;
use crate::kernel::{Assignment, Selection, check_names, value_of};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// The value of each run-time size
    #[arg(long = "size", value_name = "NAME=N", num_args = 1..)]
    sizes: Vec<Assignment>,
    /// The most threads that a call on the CPU may use
    #[arg(long, default_value = "1")]
    threads: NonZeroUsize,
}

/// Operations a second in each element type, measured on first use.
type Peaks = HashMap<Element, f64>;

pub fn run(Arguments { selection, sizes, threads }: Arguments) -> Result<()> {
    matforge::set_threads(threads.get());
    let functions = selection.functions()?;
    let names = functions.iter().map(|function| function.signature().sizes).collect_vec();
    check_names(&sizes, "run-time size", &names.iter().flatten().map(String::as_str).unique().collect_vec())?;
    let size = |name: &String| {
        let value = value_of(&sizes, name)
            .with_context(|| format!("give the run-time size, as in --size {name}=1000"))?;
        value.parse().with_context(|| format!("the size `{name}` cannot be '{value}'"))
    };
    let sizes: Vec<Vec<usize>> =
        names.iter().map(|names| names.iter().map(size).try_collect()).try_collect()?;
    let mut peaks = Peaks::new();
    for (function, sizes) in functions.iter().zip(sizes) {
        let name = function.signature().name;
        let line = measure(&selection.compiler(), function, &sizes, &mut peaks)
            .with_context(|| format!("in `{name}`"))?;
        files::write("-".as_ref(), format!("{name}: {line}\n").as_bytes())?;
    }
    Ok(())
}

fn measure(compiler: &Compiler, function: &Function, sizes: &[usize], peaks: &mut Peaks) -> Result<String> {
    let mut rng = fastrand::Rng::with_seed(1);
    let mut operand = |parameter: &Parameter| random(parameter, sizes, &mut rng);
    let signature = function.signature();
    let card = compiler.targets_gpu().then(|| compiler.compile_for_gpu(function)?.load(0)).transpose()?;
    let inputs: Vec<_> = signature.inputs.iter().map(&mut operand).try_collect()?;
    let mut results: Vec<_> = signature.results.iter().map(&mut operand).try_collect()?;
    if let Some(kernel) = card {
        let inputs = inputs.iter().map(|input| input as &dyn Input).collect_vec();
        let seconds = kernel.best_time(
            &inputs,
            &mut results.iter_mut().map(|result| result as &mut dyn Output).collect_vec(),
        )?;
        let operations: f64 = function.operations(sizes).iter().map(|(_, count)| count).sum();
        let (time, rate, card) = (duration(seconds), operations / seconds / 1e9, Card::open(0)?.name()?);
        return Ok(format!("{time} a call, {rate:.1} GOP/s as written, on {card}"));
    }
    let (kernel, report) = compiler.compile_with_report(function)?;
    let seconds = best_time(
        &mut kernel.bind(inputs.iter().map(Input::as_input), results.iter_mut().map(Output::as_output))?,
    )?;

    let mut line = format!("{} a call", duration(seconds));
    let operations = report.operations(sizes);
    let floats = operations.iter().filter(|(element, _)| element.is_float()).collect_vec();
    // Without dot products, narrow floats are computed as f32.
    let widest =
        floats.first().map(|&&(element, _)| if element == Element::F64 { element } else { Element::F32 });
    if let Some(element) = report.dot_products.or(widest) {
        let peak = peaks.get(&element).map_or_else(|| peak(compiler, element), |&peak| Ok(peak))?;
        peaks.insert(element, peak);
        let peak = peak * matforge::threads() as f64;
        let counted = operations.iter().filter(|(own, _)| own.is_float() == element.is_float());
        let rate = counted.map(|(_, count)| count).sum::<f64>() / seconds;
        let (share, rate, peak) = (100.0 * rate / peak, rate / 1e9, peak / 1e9);
        let unit = if element.is_float() { "GFLOP/s" } else { "GOP/s" };
        line += &format!(", {rate:.1} {unit}, {share:.0}% of the {element} peak of {peak:.1} {unit}");
    } else if !operations.is_empty() {
        line +=
            &format!(", {:.1} GOP/s", operations.iter().map(|(_, count)| count).sum::<f64>() / seconds / 1e9);
    }
    Ok(line)
}

/// Floats are positive and near 1, since subnormal numbers and the roots of negative ones can be slow.
fn random(parameter: &Parameter, sizes: &[usize], rng: &mut fastrand::Rng) -> Result<Array> {
    let element = parameter.ty.element;
    let values = iter::repeat_with(|| match element {
        Element::Bool => Scalar::Int(rng.bool().into()),
        _ if element.rounds() => Scalar::Float(0.5 + rng.f64() / 2.0),
        _ => Scalar::Int(rng.i128(1..10)),
    });
    Array::from_values(element, &parameter.ty.resolve(sizes), parameter.order(), values)
        .with_context(|| format!("cannot allocate `{}`", parameter.name))
}

fn duration(seconds: f64) -> String {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    let (scale, unit) = units.into_iter().find(|&(scale, _)| seconds >= scale).unwrap_or((1e-9, "ns"));
    format!("{:.2} {unit}", seconds / scale)
}
