//! Prints a graph in NumPy's notation.

use std::fmt;

use itertools::Itertools;

use crate::{Comparison, Contraction, Extent, Graph, Kind, NodeId, Op, Scalar, Window};

/// How tightly a piece of text binds.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Binding {
    Sum,
    Product,
    Sign,
    Atom,
}

#[derive(Clone)]
struct Text(String, Binding);

impl Text {
    fn atom(text: String) -> Self {
        Self(text, Binding::Atom)
    }

    fn within(&self, context: Binding) -> String {
        if self.1 < context { format!("({})", self.0) } else { self.0.clone() }
    }

    fn transposed(&self) -> Self {
        Self::atom(format!("{}.T", self.within(Binding::Atom)))
    }

    /// Operators group to the left, and grouping decides rounding, so a right operand keeps its brackets.
    fn infix(&self, operator: &str, binding: Binding, right: &Self) -> Self {
        let tighter = if binding == Binding::Sum { Binding::Product } else { Binding::Sign };
        Self(format!("{} {operator} {}", self.within(binding), right.within(tighter)), binding)
    }
}

impl Graph {
    /// The graph as statements on one line: shared values are named `t0`, `t1`, …, and the results come last.
    pub fn to_text(&self, input_names: &[String]) -> String {
        let uses = self.use_counts();
        let mut statements = vec![];
        let mut texts: Vec<Text> = vec![];
        for (id, node) in self.nodes() {
            let operands = node.operands.iter().map(|operand| &texts[operand.index()]).collect_vec();
            let mut text = self.spell(id, &operands, input_names);
            if uses[id.index()] > 1 && !node.operands.is_empty() && self.splat_of(id).is_none() {
                let name = format!("t{}", statements.len());
                statements.push(format!("{name} = {}", text.0));
                text = Text::atom(name);
            }
            texts.push(text);
        }
        statements.push(self.results.iter().map(|result| &texts[result.index()].0).join(", "));
        statements.join("; ")
    }

    fn spell(&self, id: NodeId, operands: &[&Text], input_names: &[String]) -> Text {
        let call = |name: &str, last: String| {
            Text::atom(format!("{name}({}{last})", operands.iter().map(|text| &text.0).format(", ")))
        };
        let shape = || self[id].ty.shape.iter().join(", ");
        match &self[id].kind {
            Kind::Input(number) => Text::atom(input_names[*number].clone()),
            Kind::Elementwise(op, _) => match op {
                Op::Neg => Text(format!("-{}", operands[0].within(Binding::Atom)), Binding::Sign),
                Op::Add => operands[0].infix("+", Binding::Sum, operands[1]),
                Op::Sub => operands[0].infix("-", Binding::Sum, operands[1]),
                Op::Mul => operands[0].infix("*", Binding::Product, operands[1]),
                Op::Div => operands[0].infix("/", Binding::Product, operands[1]),
                Op::FloorDiv => operands[0].infix("//", Binding::Product, operands[1]),
                Op::Mod => operands[0].infix("%", Binding::Product, operands[1]),
                Op::Pick if operands.len() > 4 => Text::atom(format!("sparse([{}])", shape())),
                Op::Bitcast => call("bitcast", format!(", {}", self[id].ty.element)),
                Op::Convert => Text::atom(format!(
                    "{}.astype({})",
                    operands[0].within(Binding::Atom),
                    self[id].ty.element
                )),
                Op::Compare(comparison) => {
                    let operator = match comparison {
                        Comparison::Equal => "==",
                        Comparison::NotEqual => "!=",
                        Comparison::Less => "<",
                        Comparison::LessOrEqual => "<=",
                    };
                    Text::atom(format!("({} {operator} {})", operands[0].0, operands[1].0))
                }
                _ => call(&op.name(), String::new()),
            },
            Kind::Broadcast(axes) if axes.is_empty() => operands[0].clone(),
            Kind::Broadcast(axes) => call("broadcast", format!(", [{}], axes={axes:?}", shape())),
            Kind::Permute(axes) if axes.len() == 2 => operands[0].transposed(),
            Kind::Permute(axes) => call("transpose", format!(", {axes:?}")),
            Kind::Constant(bits) if self[id].ty.rank() == 0 => {
                Text(Scalar::from_bits(bits[0], self[id].ty.element).to_string(), Binding::Sign)
            }
            Kind::Constant(_) => Text::atom(format!("constant([{}])", shape())),
            Kind::Iota => Text::atom(format!("arange({})", shape())),
            Kind::Slice(windows) => {
                let ranges =
                    windows.iter().zip(&self[id].ty.shape).map(|(window, &extent)| range(*window, extent));
                Text::atom(format!("{}[{}]", operands[0].within(Binding::Atom), ranges.format(", ")))
            }
            Kind::Concatenate(axis) => call("concatenate", format!(", axis={axis}")),
            Kind::Reduce(Op::Add, axes, _) => call("sum", format!(", axis={axes:?}")),
            Kind::Reduce(Op::Mul, axes, _) => call("prod", format!(", axis={axes:?}")),
            Kind::Reduce(op, axes, _) => call(&format!("{op:?}").to_lowercase(), format!(", axis={axes:?}")),
            Kind::Linear(routine, _) => call(&routine.to_string(), String::new()),
            Kind::Structured(structure) => call(structure.name(), String::new()),
            Kind::Size(size) => Text(size.to_string(), Binding::Sum),
            Kind::Empty => Text::atom(format!("empty([{}])", shape())),
            Kind::Extract(steps) => call("extract", format!(", [{}], steps={steps:?}", shape())),
            Kind::Insert => call("insert", String::new()),
            Kind::Counter(number, count) => Text::atom(format!("step{number}({count})")),
            Kind::Carried(_) => call("carried", String::new()),
            Kind::Loop => call("loop", String::new()),
            Kind::Final => call("last", String::new()),
            Kind::Check(_) => call("checked", String::new()),
            Kind::Reshape(_) => call("reshape", format!(", [{}]", shape())),
            Kind::Contract(maps, _) => as_matmul(maps, operands).unwrap_or_else(|| as_einsum(maps, operands)),
        }
    }
}

fn range(Window { start, step }: Window, extent: Extent) -> String {
    let Some(count) = extent.fixed() else { return ":".to_owned() };
    let end = start.checked_add_signed(step * count as isize).map_or(String::new(), |end| end.to_string());
    if step == 1 { format!("{start}:{end}") } else { format!("{start}:{end}:{step}") }
}

/// A product of two matrices, with whatever transposes its maps have absorbed.
fn as_matmul(maps: &Contraction, operands: &[&Text]) -> Option<Text> {
    let (&[m, n], 3) = (&maps.result[..], maps.loops()) else { return None };
    let k = 3 - m - n;
    let factor = |row: usize, column: usize| {
        maps.operands.iter().zip(operands).find_map(|(map, &text)| match map[..] {
            [a, b] if (a, b) == (row, column) => Some(text.clone()),
            [a, b] if (b, a) == (row, column) => Some(text.transposed()),
            _ => None,
        })
    };
    Some(factor(m, k)?.infix("@", Binding::Product, &factor(k, n)?))
}

fn as_einsum(maps: &Contraction, operands: &[&Text]) -> Text {
    let letters = |map: &Vec<usize>| -> String {
        map.iter().filter_map(|&index| ('a'..='z').chain('A'..='Z').nth(index)).collect()
    };
    let (inputs, result) = (maps.operands.iter().map(letters).join(","), letters(&maps.result));
    Text::atom(format!("einsum(\"{inputs}->{result}\", {}, {})", operands[0].0, operands[1].0))
}

impl fmt::Display for Graph {
    /// Inputs are called `x0`, `x1`, ….
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.to_text(&(0..self.inputs().len()).map(|number| format!("x{number}")).collect_vec()))
    }
}
