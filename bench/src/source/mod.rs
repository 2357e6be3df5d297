//! Writes kernels as C++, Rust and .mf. Unless it has a loop of its own, each exports a function like
//! `void kernel(T *result, const T *const *inputs)`.

mod formula;
mod language;
mod libxsmm;
mod rust_peers;

pub use self::formula::{CLANG_MATRIX, EIGEN, EIGEN_LAZY};
pub use self::language::{mf_source, object_caller, rust_caller};
pub use self::libxsmm::libxsmm_source;
pub use self::rust_peers::RustPeer;
use crate::workload::Element;

fn translation_unit(element: Element, prelude: &str, statements: &[String]) -> String {
    format!(
        "using Scalar = {};\n{prelude}\n\n\
         extern \"C\" void kernel(Scalar *__restrict result, const Scalar *const *inputs) {{\n  {}\n}}\n",
        element.c_type(),
        statements.join("\n  "),
    )
}
