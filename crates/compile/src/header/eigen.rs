//! Writes the C++ overloads that take Eigen's matrices, arrays, blocks and expressions.

use itertools::Itertools;
use matforge_ir::{Element, Extent, Function, Order, Parameter, Result};

use super::{c_name, c_type, extent_text, type_text};
use crate::{Argument, arguments};

/// The classes that the overloads are made of.
const SUPPORT: &str = include_str!("eigen.hpp");

/// The part of the header that counts only once Eigen has been included.
pub(super) fn overloads(functions: &[Function]) -> Result<String> {
    // Eigen's core stops at rank 2, and with only scalars the C function serves as it is.
    let suits_eigen = |function: &&Function| {
        matches!(operands(function).map(|operand| operand.ty.rank()).max(), Some(1 | 2))
            && operands(function).all(|operand| {
                operand.has_plain_layout()
                    && !super::is_written(function, operand)
                    && !operand.ty.element.is_complex()
            })
    };
    let overloads: Vec<String> = functions.iter().filter(suits_eigen).map(overload).try_collect()?;
    if overloads.is_empty() {
        return Ok(String::new());
    }
    Ok(format!(
        "\n#if defined(__cplusplus) && defined(EIGEN_WORLD_VERSION)\nextern \"C++\" {{\n\n{SUPPORT}\n{}\n}}\n#endif\n",
        overloads.join("\n")
    ))
}

fn operands(function: &Function) -> impl Iterator<Item = &Parameter> {
    function.inputs.iter().chain(&function.results)
}

/// The pieces of one overload.
#[derive(Default)]
struct Overload {
    template: Vec<String>,
    /// Template parameters with defaults, which come last.
    derived: Vec<String>,
    parameters: Vec<String>,
    /// The compile-time checks.
    checks: Vec<String>,
    /// The run-time sizes.
    sizes: Vec<String>,
    /// The objects that hand each array to C, with their names.
    adapters: Vec<(String, String)>,
    passed: Vec<String>,
    commits: Vec<String>,
}

fn overload(function: &Function) -> Result<String> {
    let mut parts = Overload::default();
    for argument in arguments(function) {
        parts.add(function, argument)?;
    }
    let (adapters, definitions): (Vec<_>, Vec<_>) = parts.adapters.into_iter().unzip();
    let (name, misfit) =
        (&function.name, adapters.iter().map(|own| format!("!{own}.has_shape")).join(" || "));
    let call = [
        format!("if ({misfit})\n        return MATFORGE_INVALID_SIZE;"),
        format!("const int matforge_status = ::{name}({});", parts.passed.join(", ")),
        "if (matforge_status != MATFORGE_SUCCESS)\n        return matforge_status;".to_owned(),
    ];
    let body = [parts.checks, parts.sizes, definitions, call.into(), parts.commits].concat().join("\n    ");
    Ok(format!(
        "#ifndef MATFORGE_EIGEN_OVERLOAD_{name}\n#define MATFORGE_EIGEN_OVERLOAD_{name}\n\
         template <{}>\nint {name}(\n    {})\n{{\n    {body}\n    return MATFORGE_SUCCESS;\n}}\n#endif\n",
        [parts.template, parts.derived].concat().join(",\n          "),
        parts.parameters.join(",\n    "),
    ))
}

impl Overload {
    fn add(&mut self, function: &Function, argument: Argument) -> Result<()> {
        let name = c_name(function, argument);
        match argument {
            Argument::Size(size) => {
                match measure(function, size) {
                    Some(value) => self.sizes.push(format!("const int64_t {name} = {value};")),
                    None => self.parameters.push(format!("int64_t {name}")),
                }
                self.passed.push(name);
            }
            Argument::Scalar(_, passed) => {
                self.parameters.push(format!("{} {name}", c_type(passed)?));
                self.passed.push(name);
            }
            Argument::Result(own) if own.ty.rank() == 0 => {
                self.parameters.push(format!("{} &{name}", scalar_type(own.ty.element)?));
                self.passed.push(format!("matforge_eigen::bits(&{name})"));
            }
            Argument::Input(own) => {
                self.template.push(format!("class Matforge_{name}"));
                self.parameters.push(format!("const Eigen::DenseBase<Matforge_{name}> &{name}"));
                self.add_array(function, own, &name, "Input")?;
            }
            Argument::Result(own) => {
                self.template.push(format!("class MatforgeRef_{name}"));
                self.derived
                    .push(format!("class Matforge_{name} = matforge_eigen::Writable<MatforgeRef_{name}>"));
                self.parameters.push(format!("MatforgeRef_{name} &&{name}"));
                self.add_array(function, own, &name, "Result")?;
                self.commits.push(format!("c_{name}.commit();"));
            }
            Argument::Stride(..) => unreachable!("only plain layouts get an overload"),
            Argument::LeadingDimension(array) => {
                self.passed.push(format!("c_{}.leading_dimension", c_name(function, Argument::Input(array))));
            }
        }
        Ok(())
    }

    fn add_array(&mut self, function: &Function, array: &Parameter, name: &str, class: &str) -> Result<()> {
        let scalar = scalar_type(array.ty.element)?;
        // Eigen counts compile-time sizes in an int.
        let fixed = |extent: &Extent| extent.fixed().and_then(|size| i32::try_from(size).ok());
        let sizes = array
            .ty
            .shape
            .iter()
            .map(|own| fixed(own).map_or("Eigen::Dynamic".to_owned(), |n| n.to_string()));
        let sizes = sizes.collect_vec().join(", ");
        let shape = match (array.ty.rank(), array.order()) {
            (1, _) => format!("Vector<{scalar}, {sizes}>"),
            (_, order) => {
                let order = if order == Order::RowMajor { "RowMajor" } else { "ColMajor" };
                format!("Matrix<{scalar}, {sizes}, Eigen::{order}, {}>", array.is_strided())
            }
        };
        self.checks.push(format!(
            "typedef matforge_eigen::{class}<Matforge_{name}, matforge_eigen::{shape}> C_{name};\n    \
             static_assert(C_{name}::may_fit, \"{}: {name} must be {}\");",
            function.name,
            type_text(function, array),
        ));
        let extents = array.ty.shape.iter().map(|&extent| extent_text(function, extent)).join(", ");
        self.adapters.push((format!("c_{name}"), format!("C_{name} c_{name}({name}.derived(), {extents});")));
        self.passed.push(format!("matforge_eigen::bits(c_{name}.data)"));
        Ok(())
    }
}

/// The C++ that reads a run-time size off the first operand that has it.
fn measure(function: &Function, size: &str) -> Option<String> {
    let symbol = Extent::Symbol(function.sizes.iter().position(|name| name == size)?);
    operands(function).find_map(|operand| {
        let axis = operand.ty.shape.iter().position(|&extent| extent == symbol)?;
        let method = if operand.ty.rank() == 1 { "size" } else { ["rows", "cols"][axis] };
        Some(format!("{}.{method}()", c_name(function, Argument::Input(operand))))
    })
}

fn scalar_type(element: Element) -> Result<String> {
    match element {
        Element::F16 => Ok("Eigen::half".to_owned()),
        Element::BF16 => Ok("Eigen::bfloat16".to_owned()),
        _ => c_type(element),
    }
}
