//! Measures contractions written in MLIR, beside MLIR's own lowering and the same product in .mf.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result};
use itertools::Itertools;

use crate::in_repository;
use crate::speed::{Harness, Library, Operands, Recipe, geometric_mean};
use crate::table::Table;
use crate::toolchain::{Toolchain, output_of};
use crate::workload::Element;

/// Each kind, its indices, and a small and a medium size of each of its loops, in the order of the alphabet.
const CASES: [(&str, &str, &[&[usize]]); 8] = [
    ("row-major matmul", "mk,kn->mn", &[&[13, 10, 12], &[96, 72, 80]]),
    ("column-major matmul", "km,nk->nm", &[&[13, 10, 12], &[96, 72, 80]]),
    ("row-major batch matmul", "bmk,bkn->bmn", &[&[4, 11, 6, 9], &[8, 40, 36, 48]]),
    // At the first of these sizes LLVM unrolls and vectorises MLIR's loops by itself.
    ("vecmat", "k,kn->n", &[&[24, 20], &[40, 36], &[160, 144]]),
    ("batch vecmat", "bk,bkn->bn", &[&[4, 18, 14], &[8, 72, 64]]),
    ("matvec", "mk,k->m", &[&[24, 20], &[160, 144]]),
    ("batch matvec", "bmk,bk->bm", &[&[4, 18, 14], &[8, 72, 64]]),
    ("general", "akbl,lkc->bac", &[&[3, 5, 12, 4, 3], &[8, 10, 48, 12, 9]]),
];

/// One product of f32 arrays.
struct Case {
    /// The loops of the two operands and of the result.
    maps: [&'static str; 3],
    /// Each loop with its size. The summed ones are last, as producers of MLIR have them.
    loops: Vec<(char, usize)>,
}

/// Prints each result as it comes, and returns them all as Markdown. Fails if any build fails or is wrong.
pub fn measure(toolchain: &Toolchain, selects: impl Fn(&str) -> bool) -> Result<String> {
    let harness = Harness::new(toolchain, "")?;
    let headings =
        ["Kind", "Shapes of the operands", "MLIR's", ".mlir", "ciface", ".mf", "Speed-up", "Over .mf"];
    let mut table = Table::new("In nanoseconds a call:", &headings, CASES.iter().map(|(kind, ..)| *kind));
    let (mut speedups, mut shares) = (vec![], vec![]);
    for (kind, indices, sizes) in CASES.into_iter().filter(|(kind, ..)| selects(kind)) {
        for case in sizes.iter().map(|sizes| Case::new(indices, sizes)) {
            let times = case.times(toolchain, &harness).with_context(|| format!("in `{kind}`"))?;
            let (speedup, share) = (times[0] / times[2], times[1] / times[3]);
            let mut cells =
                vec![kind.to_owned(), format!("{} by {}", case.shape(0, "x"), case.shape(1, "x"))];
            cells.extend(times.iter().map(|time| format!("{time:.1}")));
            cells.extend([format!("{speedup:.1}x"), format!("{share:.2}")]);
            table.push_row(&cells);
            speedups.push(speedup);
            shares.push(share);
        }
    }
    let least = speedups.iter().copied().reduce(f64::min).context("no kind is selected")?;
    Ok(table.finish(Some(format!(
        "matforge is **{:.1}x** as fast as MLIR's lowering in geometric mean, and at least {least:.1}x.\n\
         It takes at most {:.2} of the time of the same product in .mf.",
        geometric_mean(speedups.iter().copied()),
        shares.into_iter().fold(0.0, f64::max),
    ))))
}

impl Case {
    fn new(indices: &'static str, sizes: &[usize]) -> Self {
        let maps: [_; 3] =
            indices.split([',', '-', '>']).filter(|map| !map.is_empty()).collect_array().expect("three maps");
        let loops = maps.concat().chars().sorted().dedup().zip_eq(sizes.iter().copied()).collect_vec();
        Self { maps, loops: loops.into_iter().sorted_by_key(|&(name, _)| !maps[2].contains(name)).collect() }
    }

    /// The position in `loops` of each axis of an array.
    fn axes(&self, array: usize) -> impl Iterator<Item = usize> {
        self.maps[array].chars().filter_map(|name| self.loops.iter().position(|own| own.0 == name))
    }

    fn sizes(&self, array: usize) -> Vec<usize> {
        self.axes(array).map(|own| self.loops[own].1).collect()
    }

    fn shape(&self, array: usize, separator: &str) -> String {
        self.sizes(array).iter().join(separator)
    }

    fn mlir(&self) -> String {
        let [a, b, c] = [0, 1, 2].map(|array| format!("tensor<{}xf32>", self.shape(array, "x")));
        let loops = self.loops.iter().map(|own| own.0).join(", ");
        let maps =
            self.maps.map(|map| format!("affine_map<({loops}) -> ({})>", map.chars().join(", "))).join(", ");
        format!(
            "func.func @product(%a: {a}, %b: {b}) -> {c} {{
               %zero = arith.constant 0.0 : f32
               %0 = tensor.empty() : {c}
               %1 = linalg.fill ins(%zero : f32) outs(%0 : {c}) -> {c}
               %2 = linalg.contract indexing_maps = [{maps}] ins(%a, %b : {a}, {b}) outs(%1 : {c}) -> {c}
               return %2 : {c}
             }}"
        )
    }

    fn mf(&self) -> String {
        let ([a, b, c], [lhs, rhs, result]) = ([0, 1, 2].map(|array| self.shape(array, ", ")), self.maps);
        format!(
            "fn product(A: f32[{a}], B: f32[{b}]) -> (C: f32[{c}]) {{ C = einsum(\"{lhs},{rhs}->{result}\", A, B) }}"
        )
    }

    /// A loop that calls the plain function, or the one that takes descriptors.
    fn caller(&self, takes_descriptors: bool) -> String {
        let (mut setup, mut call) = (String::new(), "product(set[1], set[2], set[0]);".to_owned());
        if takes_descriptors {
            for array in 0..3 {
                let sizes = self.sizes(array);
                let strides = matforge::Order::RowMajor.strides(&sizes);
                setup +=
                    &format!("long d{array}[] = {{0, 0, 0, {}}};", sizes.iter().chain(&strides).join(", "));
            }
            call = "d0[1] = (long)set[1], d1[1] = (long)set[2], d2[1] = (long)set[0];
                    _mlir_ciface_product(d0, d1, d2);"
                .to_owned();
        }
        format!(
            r#"extern "C" int product(float *, float *, float *);
            extern "C" void _mlir_ciface_product(long *, long *, long *);
            extern "C" void kernel_loop(float **first, float **end, long step, long passes) {{
              {setup}
              for (long pass = 0; pass < passes; pass++)
                for (float **set = first; set != end; set += step) {{ {call} }}
            }}"#
        )
    }

    fn expected(&self, inputs: &[Vec<f64>]) -> Vec<f64> {
        let mut result = vec![0.0; self.sizes(2).iter().product()];
        for index in self.loops.iter().map(|own| 0..own.1).multi_cartesian_product() {
            let at = |array| self.axes(array).fold(0, |at, own| at * self.loops[own].1 + index[own]);
            result[at(2)] += inputs[0][at(0)] * inputs[1][at(1)];
        }
        result
    }

    /// Of MLIR's lowering, of matforge's two functions, and of .mf.
    fn times(&self, toolchain: &Toolchain, harness: &Harness) -> Result<Vec<f64>> {
        let folder = tempfile::tempdir()?;
        let path = |name: &str| folder.path().join(name);
        for (name, text) in [("product.mlir", self.mlir()), ("product.mf", self.mf())] {
            fs::write(path(name), text)?;
            let mut compile = Command::new(toolchain.built("matforge"));
            compile.arg("compile").arg(path(name)).args(["--target", "native", "-o"]);
            output_of(compile.arg(path(&format!("{name}.o"))))?;
        }
        let lowered =
            output_of(Command::new(in_repository("tests/mlir/lower-with-mlir")).arg(path("product.mlir")))?;
        fs::write(path("own.ll"), lowered)?;
        let link = |(code, takes_descriptors): (&str, bool)| -> Result<Library> {
            // Bound as in a program, where a call needs no table.
            let flags = "-march=native -Wl,-Bsymbolic -Wno-override-module";
            let recipe =
                Recipe::library(toolchain.llvm_tool("clang++"), flags, self.caller(takes_descriptors));
            Ok(recipe.with([path(code).display().to_string()]).build(folder.path())?.into())
        };
        let builds =
            [("own.ll", true), ("product.mlir.o", false), ("product.mlir.o", true), ("product.mf.o", false)];
        let libraries: Vec<_> = builds.into_iter().map(link).try_collect()?;
        let lengths = [2, 0, 1].map(|array| self.sizes(array).iter().product());
        let operands = Operands::new(Element::F32, lengths, |inputs| self.expected(inputs));
        for (library, (code, _)) in libraries.iter().zip(builds) {
            harness.check(&operands, library).with_context(|| format!("{code} is wrong"))?;
        }
        harness.time(&operands, libraries.iter())
    }
}
