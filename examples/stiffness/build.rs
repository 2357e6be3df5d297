//! Compiles the kernels, and writes their bindings.

fn main() {
    matforge::build::Build::new("kernels").file("src/kernels.mf").compile();
    // Only the tests use these.
    matforge::build::Build::new("awkward").file("tests/awkward.mf").compile();
}
