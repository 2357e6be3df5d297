//! `matforge run`: compiles a function and calls it on .npy files.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use itertools::Itertools;
use matforge::{
    Array, CallError, Compiler, Element, Error, Function, Input, Order, Output, Parameter, Scalar, Type,
};

use crate::kernel::{Assignment, Selection, check_names, value_of};
use crate::{files, npy};

#[derive(Args)]
pub struct Arguments {
    #[command(flatten)]
    selection: Selection,
    /// Each input: NAME=FILE.npy, or for a scalar NAME=0.5
    #[arg(value_name = "NAME=VALUE")]
    inputs: Vec<Assignment>,
    /// Write each result to DIR/RESULT.npy instead of printing it
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Execute a GPU target's code lane by lane on the CPU, with checks for bounds and races
    #[arg(long)]
    simulate: bool,
}

pub fn run(Arguments { selection, inputs: given, out, simulate }: Arguments) -> Result<()> {
    let function = selection.function()?;
    let signature = function.signature();
    check_names(&given, "input", &signature.inputs.iter().map(|input| input.name.as_str()).collect_vec())?;
    let inputs: Vec<_> =
        signature.inputs.iter().map(|input| read_input(&function, input, &given)).try_collect()?;

    let inputs = inputs.iter().map(|input| input as &dyn Input).collect_vec();
    let results =
        evaluate(&selection.compiler(), &function, &inputs, simulate).map_err(|error| match &error {
            Error::Call(CallError::Argument { parameter, .. })
                if let Some(path) = value_of(&given, parameter) =>
            {
                anyhow::Error::new(error).context(path.to_owned())
            }
            _ => error.into(),
        })?;
    let named = signature.results.iter().map(|result| result.name.as_str()).zip(results);
    match out {
        Some(folder) => write_results(&folder, named),
        None => {
            let text: String = named.map(|(name, array)| print(name, &array)).try_collect()?;
            files::write("-".as_ref(), text.as_bytes())
        }
    }
}

fn evaluate(
    compiler: &Compiler,
    function: &Function,
    inputs: &[&dyn Input],
    simulate: bool,
) -> matforge::Result<Vec<Array>> {
    if !simulate && !compiler.targets_gpu() {
        return Ok(compiler.compile(function)?.evaluate(inputs)?);
    }
    let kernel = compiler.compile_for_gpu(function)?;
    let mut results = kernel.signature().new_results(inputs)?;
    let outputs = &mut results.iter_mut().map(|result| result as &mut dyn Output).collect_vec();
    match simulate {
        true => kernel.simulate(inputs, outputs)?,
        false => kernel.load(0)?.call(inputs, outputs)?,
    }
    Ok(results)
}

fn read_input(function: &Function, input: &Parameter, given: &[Assignment]) -> Result<Array> {
    let (name, element, declared) = (&input.name, input.ty.element, function.signature().spell(&input.ty));
    let is_scalar = input.is_real_scalar();
    let Some(value) = value_of(given, name) else {
        bail!("`{name}: {declared}` is missing; give {name}={}", if is_scalar { "VALUE" } else { "FILE.npy" })
    };
    if is_scalar && !value.ends_with(".npy") {
        let scalar = parse_scalar(value, element)
            .with_context(|| format!("`{name}` must be {element}, not '{value}'"))?;
        return Ok(Array::from_values(element, &[], Order::RowMajor, [scalar])?);
    }
    let bytes = files::read(value.as_ref()).with_context(|| format!("`{name}`"))?;
    let array = npy::read(bytes).with_context(|| format!("cannot read `{name}` from {value}"))?;
    let is_unsigned_twin =
        element.is_integer() && array.element() == Element::UInt(8 * element.bytes() as u32);
    if function.is_from_mlir() && is_unsigned_twin {
        return convert(&array, element);
    }
    if !is_filed_as_f32(element) {
        return Ok(array);
    }
    let found = array.element();
    ensure!(found == Element::F32, "{value}: `{name}` is {element}, which is read from f32, not {found}");
    convert(&array, element)
}

/// NumPy has no such type.
fn is_filed_as_f32(element: Element) -> bool {
    element.is_narrow_float() && element != Element::F16
}

/// An integer must fit its type.
fn parse_scalar(text: &str, element: Element) -> Option<Scalar> {
    match (element, text) {
        (Element::Bool, "true" | "True") => Some(Scalar::Int(1)),
        (Element::Bool, "false" | "False") => Some(Scalar::Int(0)),
        _ if element.is_float() => text.parse().ok().map(Scalar::Float),
        _ => text.parse().ok().map(Scalar::Int).filter(|value| value.convert(element) == *value),
    }
}

fn convert(array: &Array, element: Element) -> Result<Array> {
    Ok(Array::from_values(element, array.shape(), array.order(), array.values())?)
}

fn write_results<'a>(folder: &Path, results: impl Iterator<Item = (&'a str, Array)>) -> Result<()> {
    let encode = |(name, mut array): (&str, Array)| -> Result<_> {
        if is_filed_as_f32(array.element()) {
            array = convert(&array, Element::F32)?;
        }
        Ok((folder.join(format!("{name}.npy")), npy::write(&array)?))
    };
    let contents: Vec<_> = results.map(encode).try_collect()?;
    fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    files::write_together(&contents.iter().map(|(path, bytes)| (&**path, &**bytes)).collect_vec())
}

/// As NumPy would, but with every element, and with the digits that tell each from its neighbours.
fn print(name: &str, array: &Array) -> Result<String> {
    let (element, shape) = (array.element(), array.shape());
    let show = |value| match (value, element.part()) {
        (Scalar::Int(value), Element::Bool) => (value != 0).to_string(),
        (Scalar::Int(value), _) => value.to_string(),
        (Scalar::Float(value), Element::F64) => format!("{value:?}"),
        (Scalar::Float(value), _) => format!("{:?}", value as f32),
    };
    let mut cells = Array::copy_of(&array.as_input(), Order::RowMajor)?.values().map(show).collect_vec();
    if element.is_complex() {
        let join = |(real, imaginary)| format!("{real}+{imaginary}j").replace("+-", "-");
        cells = cells.iter().tuples().map(join).collect();
    }
    let mut text = format!("{name}: {} =", Type::fixed(element, shape));
    text.push(if shape.len() > 1 && !cells.is_empty() { '\n' } else { ' ' });
    match cells.iter().map(String::len).max() {
        Some(width) => print_block(&mut text, &cells, shape, width, 1)?,
        None => text += "[]",
    }
    Ok(text + "\n")
}

fn print_block(
    text: &mut String,
    cells: &[String],
    shape: &[usize],
    width: usize,
    indent: usize,
) -> Result<()> {
    let Some((size, inner)) = shape.split_first() else { return Ok(write!(text, "{:>width$}", cells[0])?) };
    let separator = "\n".repeat(inner.len()) + &" ".repeat(if inner.is_empty() { 1 } else { indent });
    for (index, block) in cells.chunks(cells.len() / size).enumerate() {
        *text += if index == 0 { "[" } else { &separator };
        print_block(text, block, inner, width, indent + 1)?;
    }
    text.push(']');
    Ok(())
}
