//! Checks arguments against a kernel's declaration, and infers its run-time sizes.

use std::fmt;

use itertools::Itertools;
use matforge_ir::Function;
use smallvec::{SmallVec, smallvec};

use crate::view::{Form, PerAxis, element_count};
use crate::{CallError, Extent, Order, Parameter, Type, View};

/// What a kernel takes and gives.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    /// The function's name.
    pub name: String,
    /// The name of each run-time size, by the number of its [`Extent::Symbol`].
    pub sizes: Vec<String>,
    /// The inputs, in order.
    pub inputs: Vec<Parameter>,
    /// The results, in order.
    pub results: Vec<Parameter>,
}

/// The run-time sizes found so far, each with the parameter that gave it.
type Found<'a> = SmallVec<[Option<(usize, &'a Parameter)>; 4]>;

impl Signature {
    /// The signature of a function.
    pub fn of(function: &Function) -> Self {
        let Function { name, sizes, inputs, results, .. } = function;
        Self { name: name.clone(), sizes: sizes.clone(), inputs: inputs.clone(), results: results.clone() }
    }

    /// The inputs, then the results.
    pub fn parameters(&self) -> impl Iterator<Item = &Parameter> {
        self.inputs.iter().chain(&self.results)
    }

    /// A type as the source spells it, with its sizes by name.
    pub fn spell(&self, ty: &Type) -> String {
        match ty.rank() {
            0 => ty.element.to_string(),
            _ => format!("{}[{}]", ty.element, ty.shape.iter().map(|&size| self.spell_size(size)).join(", ")),
        }
    }

    fn spell_size(&self, extent: Extent) -> String {
        extent.spell(|number| self.sizes[number].clone())
    }

    pub(crate) fn check_count(
        &self,
        role: &'static str,
        expected: usize,
        given: usize,
    ) -> Result<(), CallError> {
        if expected == given {
            return Ok(());
        }
        Err(CallError::Count { signature: self.to_string(), role, expected, given })
    }

    /// Checks a view for each of the first parameters, gives it the parameter's shape, and returns the sizes.
    pub(crate) fn conform(&self, views: &mut [View]) -> Result<PerAxis<usize>, CallError> {
        let mut found: Found = smallvec![None; self.sizes.len()];
        for (parameter, view) in self.parameters().zip(&mut *views) {
            view.lower_rank(parameter.ty.rank());
            if view.element != parameter.ty.element {
                return Err(self.mismatch(parameter, view, &found));
            }
            if view.form != Form::Flat {
                self.match_shape(parameter, view, &mut found)?;
            }
        }
        // One slice may settle a size that another needs.
        while self
            .parameters()
            .zip(&*views)
            .any(|(parameter, view)| infer_from_length(parameter, view, &mut found))
        {}
        let known = found.iter().zip(&self.sizes);
        let sizes: PerAxis<usize> = known
            .map(|(size, name)| {
                size.map(|(size, _)| size).ok_or_else(|| CallError::UnknownSize(name.clone()))
            })
            .try_collect()?;
        for (parameter, view) in self.parameters().zip(views) {
            let shape = parameter.ty.shape.iter().map(|extent| extent.resolve(&sizes));
            if view.form == Form::Flat {
                let shape: PerAxis<_> = shape.collect();
                if element_count(&shape) != Some(view.shape[0]) {
                    return Err(self.mismatch(parameter, view, &found));
                }
                *view = View::gapless(view.start, view.element, &shape, parameter.order());
            } else if !shape.eq(view.shape.iter().copied()) {
                return Err(self.mismatch(parameter, view, &found));
            }
        }
        Ok(sizes)
    }

    fn match_shape<'a>(
        &self,
        parameter: &'a Parameter,
        view: &View,
        found: &mut Found<'a>,
    ) -> Result<(), CallError> {
        let mut axes = parameter.ty.shape.iter().zip(&view.shape);
        let fits = parameter.ty.rank() == view.shape.len()
            && axes.all(|(&extent, &size)| match extent {
                Extent::Fixed(expected) => expected == size,
                Extent::Symbol(number) => found[number].get_or_insert((size, parameter)).0 == size,
                Extent::Computed(_) => true,
            });
        if fits { Ok(()) } else { Err(self.mismatch(parameter, view, found)) }
    }

    #[cold]
    fn mismatch(&self, parameter: &Parameter, view: &View, found: &Found) -> CallError {
        let given = match view.form {
            Form::Flat => format!("{} elements of {}", view.shape[0], view.element),
            _ => Type::fixed(view.element, &view.shape).to_string(),
        };
        let origins = symbols(parameter).unique().filter_map(|number| {
            let (size, origin) = found[number].filter(|(_, origin)| origin.name != parameter.name)?;
            Some(format!("; {} is {size}, from `{}`", self.sizes[number], origin.name))
        });
        let declared = self.spell(&parameter.ty);
        CallError::argument(parameter, format!("must be {declared}, not {given}{}", origins.format("")))
    }
}

fn symbols(parameter: &Parameter) -> impl Iterator<Item = usize> {
    parameter.ty.shape.iter().flat_map(|extent| extent.symbols())
}

/// Settles a size if it is the only one that a flat view lacks. The view is checked afterwards.
fn infer_from_length<'a>(parameter: &'a Parameter, view: &View, found: &mut Found<'a>) -> bool {
    if view.form != Form::Flat
        || parameter.ty.shape.iter().any(|extent| matches!(extent, Extent::Computed(_)))
    {
        return false;
    }
    let unknown: PerAxis<_> = symbols(parameter).filter(|&number| found[number].is_none()).collect();
    let Ok(&number) = unknown.iter().all_equal_value() else { return false };
    let known = parameter.ty.shape.iter().map(|&extent| match extent {
        Extent::Symbol(number) => found[number].map_or(1, |(size, _)| size),
        _ => extent.resolve(&[]),
    });
    let Some(rest) = view.shape[0].checked_div(known.fold(1, usize::saturating_mul)) else { return false };
    let size = match unknown.len() {
        1 => rest,
        power => (rest as f64).powf(1.0 / power as f64).round() as usize,
    };
    found[number] = Some((size, parameter));
    true
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let declare = |parameter: &Parameter| {
            let layout = if parameter.has_plain_layout() {
                let order = if parameter.order() == Order::ColumnMajor { " column_major" } else { "" };
                format!("{order}{}", if parameter.is_strided() { " strided" } else { "" })
            } else {
                let size = |axis: usize| self.spell_size(parameter.ty.shape[axis]);
                format!(" strides {}", parameter.spell_strides(size, |_| "?".to_owned()))
            };
            format!("{}: {}{layout}", parameter.name, self.spell(&parameter.ty))
        };
        let [inputs, results] = [&self.inputs, &self.results].map(|list| list.iter().map(declare).join(", "));
        write!(f, "{}({inputs}) -> ({results})", self.name)
    }
}
