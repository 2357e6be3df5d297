//! Measures whole algorithms: Kalman steps beside Eigen, a structured prediction beside a dense one, solves,
//! and products of narrow types beside the peak of their instructions.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result};
use itertools::{Itertools, iproduct};
use matforge::measure::{best_time, peak};
use matforge::{Array, Compiler, Input, Order, Output, Parameter, Scalar};
use rayon::prelude::*;

use crate::speed::{Harness, Library, NATIVE_FLAGS, Operands, Recipe, eigen_flag};
use crate::table::Table;
use crate::toolchain::{Toolchain, output_of};
use crate::workload::Element;

/// The states and the measurements of each filter.
const FILTERS: [[usize; 2]; 3] = [[6, 3], [9, 3], [15, 6]];

const STEP: &str = "fn step(
    F: f64[$n, $n] column_major, P: f64[$n, $n] column_major, Q: f64[$n, $n] column_major,
    H: f64[$m, $n] column_major, R: f64[$m, $m] column_major, x: f64[$n], z: f64[$m],
) -> (P_next: f64[$n, $n] column_major, x_next: f64[$n]) {
    x = F @ x
    P = F @ P @ F.T + Q
    G = H @ P
    K = solve(G @ H.T + R, G).T
    x_next = x + K @ (z - H @ x)
    P_next = P - K @ G
}";

const DENSE: &str = "fn step(F: f64[15, 15], P: f64[15, 15], Q: f64[15, 15]) -> (next: f64[15, 15]) {
    next = F @ P @ F.T + Q
}";

/// The error state of an inertial navigator: position, velocity, attitude and two biases.
const TRANSITION: &str = "
    I, Z, dt = eye(3), zeros((3, 3)), F[0, 3]
    F = block([
        [I, dt * I, Z, Z, Z],
        [Z, I, F[3:6, 6:9], F[3:6, 9:12], Z],
        [Z, Z, F[6:9, 6:9], Z, -dt * I],
        [Z, Z, Z, I, Z],
        [Z, Z, Z, Z, I],
    ])";

/// Prints each result as it comes, and returns them all as Markdown. Fails if any build fails or is wrong.
pub fn measure(toolchain: &Toolchain, selects: impl Fn(&str) -> bool) -> Result<String> {
    let harness = Harness::new(toolchain, NATIVE_FLAGS)?;
    let tables: [(&str, &dyn Fn() -> Result<String>); 4] = [
        ("kalman", &|| kalman_steps(toolchain, &harness)),
        ("prediction", &|| prediction(toolchain, &harness)),
        ("solves", &solves),
        ("narrow", &narrow_products),
    ];
    tables.into_iter().filter(|(name, _)| selects(name)).map(|(_, table)| table()).collect()
}

fn kalman_steps(toolchain: &Toolchain, harness: &Harness) -> Result<String> {
    let headings = ["States", "Measurements", "Eigen, inverse", "Eigen, LLT", "matforge", "Speed-up"];
    let mut table = Table::new("One Kalman step, in nanoseconds:", &headings, [].into_iter());
    for [n, m] in FILTERS {
        let source = STEP.replace("$n", &n.to_string()).replace("$m", &m.to_string());
        let lengths = [n * n + n, n * n, n * n, n * n, m * n, m * m, n, m];
        let prepare = |inputs: &mut [Vec<f64>]| {
            [0, 3]
                .iter()
                .for_each(|&own| inputs[own].iter_mut().for_each(|value| *value /= (n as f64).sqrt()));
            [1, 2, 4].iter().for_each(|&own| make_covariance(&mut inputs[own]));
        };
        let reference = strictly(&source)?;
        let operands = Operands::prepared(Element::F64, lengths, prepare, reference);
        let compilers = [toolchain.llvm_tool("clang++"), "g++".into()];
        let recipe = |(uses_llt, is_lazy, compiler): (u8, u8, _)| {
            let choices = [("N", n), ("M", m), ("USES_LLT", uses_llt.into()), ("IS_LAZY", is_lazy.into())];
            // Eigen has names of its own for template parameters.
            let defined = choices.map(|(name, value)| match name.len() {
                1 => format!("constexpr int {name} = {value};\n"),
                _ => format!("#define {name} {value}\n"),
            });
            let source = defined.concat() + include_str!("../native/kalman_eigen.cpp");
            Recipe::library(compiler, NATIVE_FLAGS, source).with([eigen_flag()])
        };
        let recipes = iproduct!([0, 1], [0, 1], compilers).map(recipe).collect_vec();
        let builds = recipes.par_iter().map(|recipe| Ok(recipe.build(&toolchain.cache)?.into()));
        let mut libraries = builds.collect::<Result<Vec<Library>>>()?;
        libraries.push(compiled(toolchain, &source, 7, &[0, n * n])?);
        let times = checked_times(harness, &operands, &libraries)?;
        let [inverse, llt] =
            [&times[..4], &times[4..8]].map(|own| own.iter().copied().fold(f64::MAX, f64::min));
        let cells = [inverse, llt, times[8]].map(|time| format!("{time:.1}"));
        let speedup = format!("{:.2}x", inverse.min(llt) / times[8]);
        table.push_row(&[&[n.to_string(), m.to_string()][..], &cells, &[speedup]].concat());
    }
    Ok(table.finish(None))
}

fn prediction(toolchain: &Toolchain, harness: &Harness) -> Result<String> {
    let marked =
        DENSE.replace("P: f64[15, 15], Q: f64[15, 15]", "P: f64[15, 15] symmetric, Q: f64[15, 15] symmetric");
    let structured = marked.replace('{', &format!("{{{TRANSITION}"));
    let transition = strictly(&format!("fn f(F: f64[15, 15]) -> (G: f64[15, 15]) {{{TRANSITION}\nG = F }}"))?;
    let prepare = |inputs: &mut [Vec<f64>]| {
        inputs[0] = transition(&inputs[..1]);
        inputs[1..].iter_mut().for_each(|input| make_covariance(input));
    };
    let operands = Operands::prepared(Element::F64, [225; 4], prepare, strictly(DENSE)?);
    let libraries = [compiled(toolchain, DENSE, 3, &[0])?, compiled(toolchain, &structured, 3, &[0])?];
    let times = checked_times(harness, &operands, &libraries)?;
    let headings = ["States", "Dense", "Structured", "Speed-up"];
    let mut table = Table::new("`F @ P @ F.T + Q`, in nanoseconds:", &headings, [].into_iter());
    let cells =
        [format!("{:.1}", times[0]), format!("{:.1}", times[1]), format!("{:.2}x", times[0] / times[1])];
    table.push_row(&[&["15".to_owned()][..], &cells].concat());
    Ok(table.finish(None))
}

fn solves() -> Result<String> {
    let headings = ["n", "solve, alone", "solve, in a batch", "inv, alone"];
    let mut table = Table::new("f64 systems of n equations, in nanoseconds each:", &headings, [].into_iter());
    for n in [4, 8, 16, 32, 256, 1024] {
        let time = |count: usize, columns: usize, call: &str| -> Result<String> {
            let (a, b) = (format!("f64[{count}, {n}, {n}]"), format!("f64[{count}, {n}, {columns}]"));
            let seconds = seconds_of(&format!("fn f(A: {a}, B: {b}) -> (X: {b}) {{ X = {call} }}"))?;
            Ok(format!("{:.0}", seconds * 1e9 / count as f64))
        };
        let batch = if n <= 32 { time(64, 1, "solve(A, B)")? } else { "-".to_owned() };
        table.push_row(&[n.to_string(), time(1, 1, "solve(A, B)")?, batch, time(1, n, "inv(A)")?]);
    }
    Ok(table.finish(None))
}

fn narrow_products() -> Result<String> {
    use matforge::Element::{BF16, Int};
    let headings = ["Factors", "GOP/s", "Peak", "Share"];
    let products = [("u8", "i8", "i32", Int(8)), ("i8", "i8", "i32", Int(8)), ("bf16", "bf16", "f32", BF16)];
    let mut table = Table::new("1024x1024x1024 products:", &headings, ["bf16 by bf16"].into_iter());
    for (left, right, sum, element) in products {
        let seconds = seconds_of(&format!(
            "fn f(A: {left}[1024, 1024], B: {right}[1024, 1024]) -> (C: {sum}[1024, 1024]) {{
                C = A.astype({sum}) @ B.astype({sum})
            }}"
        ))?;
        let (rate, peak) = (2.0 * 1024f64.powi(3) / seconds, peak(&Compiler::new(), element).ok());
        let cells = peak.map_or(["-", "-"].map(str::to_owned), |peak| {
            [format!("{:.0}", peak / 1e9), format!("{:.0}%", 100.0 * rate / peak)]
        });
        table.push_row(&[[format!("{left} by {right}"), format!("{:.0}", rate / 1e9)], cells].concat());
    }
    Ok(table.finish(None))
}

/// The best time of a function on one thread, with random operands.
fn seconds_of(source: &str) -> Result<f64> {
    matforge::set_threads(1);
    let (kernel, mut rng) = (matforge::compile(source)?, fastrand::Rng::with_seed(1));
    let mut random = |parameter: &Parameter| {
        let values = std::iter::repeat_with(|| Scalar::Float(200.0 * rng.f64() - 100.0));
        Array::from_values(parameter.ty.element, &parameter.ty.resolve(&[]), Order::RowMajor, values)
    };
    let inputs: Vec<_> = kernel.signature().inputs.iter().map(&mut random).try_collect()?;
    let mut results: Vec<_> = kernel.signature().results.iter().map(&mut random).try_collect()?;
    let mut bound =
        kernel.bind(inputs.iter().map(Input::as_input), results.iter_mut().map(Output::as_output))?;
    Ok(best_time(&mut bound)?)
}

/// Makes a square matrix symmetric, and its diagonal dominant.
fn make_covariance(matrix: &mut [f64]) {
    let n = matrix.len().isqrt();
    for (i, j) in iproduct!(0..n, 0..n).filter(|(i, j)| j <= i) {
        matrix[i * n + j] = if i == j { 1.0 } else { matrix[i * n + j] / n as f64 };
        matrix[j * n + i] = matrix[i * n + j];
    }
}

/// The results of a function with `--strict`, one after another.
fn strictly(source: &str) -> Result<impl Fn(&[Vec<f64>]) -> Vec<f64> + use<>> {
    let kernel = Compiler::new().strict(true).compile_source(source)?;
    Ok(move |inputs: &[Vec<f64>]| {
        let zeros = |result: &Parameter| vec![0.0; result.ty.resolve(&[]).iter().product()];
        let mut results = kernel.signature().results.iter().map(zeros).collect_vec();
        let bound =
            kernel.bind(inputs.iter().map(Input::as_input), results.iter_mut().map(Output::as_output));
        bound.and_then(|mut bound| bound.run()).expect("the operands suit the function");
        results.concat()
    })
}

/// The function `step` as an object, called with so many inputs and with results at these offsets.
fn compiled(toolchain: &Toolchain, source: &str, inputs: usize, offsets: &[usize]) -> Result<Library> {
    let [file, object] = ["algorithm.mf", "algorithm.o"].map(|name| toolchain.cache.join(name));
    fs::write(&file, source)?;
    let mut command = Command::new(toolchain.built("matforge"));
    output_of(command.args(["compile", "--target", "native"]).arg(file).arg("-o").arg(&object))?;
    let arguments = (0..inputs).map(|own| format!("inputs[{own}]"));
    let arguments = arguments.chain(offsets.iter().map(|offset| format!("result + {offset}"))).collect_vec();
    // The source is quoted so that each function's library has a name of its own.
    let caller = format!(
        "/* {source} */
        extern \"C\" int step({});
        extern \"C\" void kernel(double *result, double *const *inputs) {{ step({}); }}",
        vec!["double *"; arguments.len()].join(", "),
        arguments.join(", "),
    );
    let recipe = Recipe::library(toolchain.llvm_tool("clang++"), "-Wl,-Bsymbolic", caller);
    Ok(recipe.with([object.display().to_string()]).uncached().build(&toolchain.cache)?.into())
}

fn checked_times(harness: &Harness, operands: &Operands, libraries: &[Library]) -> Result<Vec<f64>> {
    for library in libraries {
        harness.check(operands, library).with_context(|| format!("{} is wrong", library.path.display()))?;
    }
    harness.time(operands, libraries.iter())
}
