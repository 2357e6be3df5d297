//! Tests of the generated kernels and launches. Random kernels are compared with NumPy in `tests/numpy`.

mod calls;
mod header;
mod instructions;
mod plans;

use matforge_gpu::Gpu;
use matforge_ir::Function;

fn parse(source: &str) -> Function {
    let options = matforge_syntax::Options { strict: false };
    matforge_syntax::parse(source, "test.mf", options).unwrap_or_else(|error| panic!("{error}")).remove(0)
}

fn gpu(name: &str) -> Gpu {
    Gpu::named(name).unwrap()
}
