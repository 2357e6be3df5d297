//! A kernel in the .mf language, and the loops that call it from C++ and from Rust.

use itertools::Itertools;

use super::formula::Dialect;
use crate::workload::{Kernel, Shape};

/// The name of the function.
const NAME: &str = "formula";

const NUMPY: Dialect =
    Dialect::notation(|operand| format!("{operand}.T"), |left, right| format!("({left} @ {right})"));

/// Column-major, like every other build.
pub fn mf_source(kernel: &Kernel) -> String {
    let element = kernel.element.rust_type();
    let ty = |shape| match shape {
        Shape::Scalar => element.to_owned(),
        Shape::Matrix(rows, columns) => format!("{element}[{rows}, {columns}] column_major"),
    };
    let inputs = kernel.inputs.iter().enumerate().map(|(index, &shape)| format!("v{index}: {}", ty(shape)));
    let definitions = (kernel.inputs.len()..).zip(&kernel.definitions);
    format!(
        "fn {NAME}({}) -> (result: {}) {{\n{}    result = {}\n}}\n",
        inputs.format(", "),
        ty(kernel.result.shape),
        definitions
            .map(|(index, definition)| format!("    v{index} = {}\n", NUMPY.spell(definition)))
            .format(""),
        NUMPY.spell(&kernel.result),
    )
}

/// C++ that calls the compiled object as a program would: by its name.
pub fn object_caller(kernel: &Kernel) -> String {
    let (types, arguments): (Vec<_>, Vec<_>) = (1..)
        .zip(&kernel.inputs)
        .map(|(place, shape)| match shape {
            Shape::Scalar => ("Scalar", format!("*set[{place}]")),
            Shape::Matrix(..) => ("const Scalar *", format!("set[{place}]")),
        })
        .unzip();
    format!(
        r#"using Scalar = {element};
extern "C" int {NAME}({types}, Scalar *);

extern "C" void kernel_loop(Scalar **first, Scalar **end, long step, long passes) {{
  for (long pass = 0; pass < passes; pass++)
    for (Scalar **set = first; set != end; set += step)
      {NAME}({arguments}, set[0]);
}}
"#,
        element = kernel.element.c_type(),
        types = types.join(", "),
        arguments = arguments.join(", "),
    )
}

/// Rust that compiles the kernel in its own process, and calls it through the typed API.
pub fn rust_caller(kernel: &Kernel) -> String {
    let element = kernel.element.rust_type();
    let (types, arguments): (Vec<_>, Vec<_>) = (1..)
        .zip(&kernel.inputs)
        .map(|(place, shape)| match shape {
            Shape::Scalar => (element.to_owned(), format!("*set.add({place}).read()")),
            Shape::Matrix(..) => (
                format!("&'static [{element}; {}]", shape.elements()),
                format!("&*set.add({place}).read().cast()"),
            ),
        })
        .unzip();
    format!(
        r#"use std::sync::LazyLock;

static KERNEL: LazyLock<matforge::Typed<({types}, &'static mut [{element}; {results}])>> =
    LazyLock::new(|| matforge::compile({source:?}).unwrap().typed().unwrap());

#[unsafe(no_mangle)]
unsafe extern "C" fn kernel_loop(first: *const *mut {element}, end: *const *mut {element}, step: usize, passes: usize) {{
    let kernel = &*KERNEL;
    for _ in 0..passes {{
        let mut set = first;
        while set != end {{
            unsafe {{
                kernel.call({arguments}, &mut *set.read().cast()).unwrap();
                set = set.add(step);
            }}
        }}
    }}
}}
"#,
        types = types.join(", "),
        results = kernel.result.shape.elements(),
        source = mf_source(kernel),
        arguments = arguments.join(", "),
    )
}

#[cfg(test)]
mod tests {
    use super::{Kernel, mf_source};

    #[test]
    fn the_source_is_in_the_language() {
        let source = mf_source(&Kernel::for_test("C = A @ B; x - k * C.T @ x").unwrap());
        let module = matforge::Compiler::new().parse(&source, "test.mf").unwrap();
        let signature = module.only_function().unwrap().signature().to_string();
        assert!(signature.ends_with("v3: f64) -> (result: f64[2, 1] column_major)"), "{signature}");
    }
}
