//! Finds the names that NumPy would have share memory.
//!
//! Here an assignment to a subscript changes only the array that it names. In NumPy it would change its views
//! too, so using one of those afterwards is an error rather than a different result.

use std::collections::BTreeSet;

use matforge_array::Object;

use crate::evaluate::Evaluator;
use crate::tree::{Expression, ExpressionId, Form};

/// The arrays that an object may be a view of, by their numbers.
pub type Memory = BTreeSet<usize>;

/// The functions that give a view of their first argument, or may.
const VIEWS: &[&str] = &[
    "array_split",
    "asarray",
    "atleast_1d",
    "atleast_2d",
    "atleast_3d",
    "broadcast_to",
    "diag",
    "diagonal",
    "dsplit",
    "expand_dims",
    "flip",
    "hsplit",
    "imag",
    "matrix_transpose",
    "moveaxis",
    "ravel",
    "real",
    "reshape",
    "split",
    "squeeze",
    "swapaxes",
    "transpose",
    "unstack",
    "vsplit",
];

impl Evaluator<'_, '_, '_> {
    /// The memory of `object`, which is what the next expression stands for.
    pub fn memory_of(&self, expression: &Expression, object: &Object) -> Memory {
        let is_scalar =
            |object: &Object| matches!(object, Object::Array(value) if self.scope.builder.rank(*value) == 0);
        let of = |sources: &[ExpressionId]| {
            sources.iter().flat_map(|&source| &self.memories[source]).copied().collect()
        };
        match &expression.form {
            _ if is_scalar(object) || !matches!(object, Object::Array(_) | Object::Sequence(_)) => {
                Memory::new()
            }
            Form::Name(name) => {
                self.scope.names.get(name.text).map(|binding| binding.memory.clone()).unwrap_or_default()
            }
            Form::Tuple(items) | Form::List(items) => of(items),
            Form::Attribute(subject, name) if name.text != "shape" => of(&[*subject]),
            &Form::Index(subject, key) => {
                let is_array = |item: &Object| {
                    matches!(item, Object::Array(_) | Object::Sequence(_)) && !is_scalar(item)
                };
                let is_list = matches!(self.expressions[key].form, Form::List(_));
                if is_list || self.objects[key].items().iter().any(is_array) {
                    Memory::new()
                } else {
                    of(&[subject])
                }
            }
            Form::Call(call)
                if VIEWS.contains(&call.name.text)
                    && !self.scope.file.numbers.contains_key(call.name.text) =>
            {
                of(&call.arguments())
            }
            Form::Call(call) if call.name.text == "einsum" && call.positional.len() == 2 => {
                of(&call.positional)
            }
            _ => Memory::new(),
        }
    }
}
