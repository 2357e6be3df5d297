//! Writes kernels as C++. Each exports `void kernel(T *result, const T *const *inputs)`.

mod formula;
mod libxsmm;

pub use self::formula::{CLANG_MATRIX, EIGEN, EIGEN_LAZY};
pub use self::libxsmm::libxsmm_source;
use crate::workload::Element;

fn translation_unit(element: Element, prelude: &str, statements: &[String]) -> String {
    format!(
        "using Scalar = {};\n{prelude}\n\n\
         extern \"C\" void kernel(Scalar *__restrict result, const Scalar *const *inputs) {{\n  {}\n}}\n",
        element.c_type(),
        statements.join("\n  "),
    )
}
