//! Assignments and loops.

use itertools::Itertools;
use matforge_array::{Binary, Builder, Object, Value};
use matforge_ir::Extent;

use crate::diagnostic::{Diagnostic, Result};
use crate::evaluate::{Evaluated, Evaluator};
use crate::explain::{headline, refusal};
use crate::function::{Binding, Scope};
use crate::sharing::Memory;
use crate::tree::{Assignment, For, Infix, Span, Statement, Target, Word};

/// Loops are written out, so that their variables are constants, if together they take at most so many steps.
const MAX_UNROLLED_STEPS: usize = 16;
/// How often the body of a loop is tried, to find the types of the weak values that it carries.
const MAX_TRIALS: usize = 4;

/// The values of a loop's variable.
struct Steps {
    first: Value,
    step: i64,
    count: Extent,
}

impl<'s> Scope<'_, 's> {
    pub fn run(&mut self, statements: &[Statement<'s>]) -> Result<()> {
        statements.iter().try_for_each(|statement| match statement {
            Statement::Assignment(assignment) => self.assign(assignment),
            Statement::For(own) => self.repeat(own),
        })
    }

    fn assign(&mut self, Assignment { targets, operator, value }: &Assignment<'s>) -> Result<()> {
        let Evaluated { object, memories, span } = Evaluator::run(self, value)?;
        let objects = match (&targets[..], &object) {
            ([_], _) => vec![object.clone()],
            (_, Object::Sequence(sequence)) if sequence.items.len() == targets.len() => {
                sequence.items.clone()
            }
            (_, &Object::Array(rows))
                if self.builder.shape(rows).first() == Some(&Extent::Fixed(targets.len())) =>
            {
                self.builder
                    .unstack(rows, 0)
                    .map_err(|error| refusal(span, &error))?
                    .into_iter()
                    .map_into()
                    .collect()
            }
            _ => {
                let names = targets[0].name.span.to(targets[targets.len() - 1].name.span);
                return Err(Diagnostic::new(names, format!("{} names need as many values", targets.len()))
                    .label(span, format!("this is {}", self.builder.describe(&object))));
            }
        };
        let mut changed = Memory::new();
        for (position, (target, object)) in targets.iter().zip(objects).enumerate() {
            let is_own = memories.len() == targets.len();
            let memory = if is_own {
                memories[position].clone()
            } else {
                memories.iter().flatten().copied().collect()
            };
            if !memory.is_disjoint(&changed) {
                return Err(Diagnostic::new(
                    target.name.span,
                    "in NumPy an earlier target would change this value",
                )
                .label(span, "it is a view of that array")
                .help("take a `copy()` of it"));
            } else if target.keys.is_empty() && operator.is_none() {
                self.bind(target.name, object, memory)?;
            } else {
                let operand = self.array(&object, span)?;
                changed.extend(self.update(target, *operator, operand, span)?);
            }
        }
        Ok(())
    }

    fn bind(&mut self, name: Word<'s>, object: Object, mut memory: Memory) -> Result<()> {
        if memory.is_empty() {
            memory.insert(self.new_memory());
        }
        let binding = Binding { object, memory, origin: name.span, is_declared: false, fault: None };
        match self.names.insert(name.text, binding) {
            Some(Binding { object: Object::Size(_), origin, is_declared: true, .. }) => {
                Err(Diagnostic::new(name.span, format!("cannot assign to the size `{}`", name.text))
                    .label(origin, "declared here"))
            }
            _ => Ok(()),
        }
    }

    /// Changes all or part of an array. Gives its memory.
    fn update(
        &mut self,
        target: &Target<'s>,
        operator: Option<(Infix, Span)>,
        operand: Value,
        span: Span,
    ) -> Result<Memory> {
        let Target { name, keys, span: whole } = target;
        let old = self.look_up(*name)?;
        let old = self.array(&old, name.span)?;
        let keys: Vec<_> =
            keys.iter().map(|key| Evaluator::run(self, key).map(|key| key.object)).try_collect()?;
        let new = updated(&mut self.builder, old, &keys, operator.map(|(operator, _)| operator), operand)
            .map_err(|error| {
                let diagnostic = Diagnostic::new(
                    operator.map_or(*whole, |(_, span)| span),
                    headline(&error, &self.builder),
                );
                let places = error
                    .operands
                    .iter()
                    .filter_map(|own| Some(([*whole, span].get(own.position).copied()?, &own.ty)));
                places.fold(diagnostic, |diagnostic, (place, ty)| {
                    diagnostic.label(place, self.builder.spell(ty))
                })
            })?;
        let is_scalar = self.builder.rank(old) == 0;
        let memory = self
            .names
            .get(name.text)
            .filter(|_| !is_scalar)
            .map(|binding| binding.memory.clone())
            .unwrap_or_default();
        self.spend(self.names.len() / 16, span)?;
        for (other, binding) in
            self.names.iter_mut().filter(|(_, binding)| !binding.memory.is_disjoint(&memory))
        {
            binding.fault.get_or_insert_with(|| Fault {
                message: format!(
                    "`{other}` shares memory with `{}` in NumPy, which has changed since",
                    name.text
                ),
                label: (*whole, "changed here"),
                help: "take a `copy()` first, or index the changed array again",
            });
        }
        self.bind(*name, new.into(), memory.clone())?;
        Ok(memory)
    }

    fn repeat(&mut self, own: &For<'s>) -> Result<()> {
        let steps = self.steps_of(own)?;
        let Some(count) = steps.count.fixed().filter(|count| count * self.unrolled <= MAX_UNROLLED_STEPS)
        else {
            return self.repeat_at_run_time(own, &steps);
        };
        let outer = self.unrolled;
        self.unrolled *= count;
        for number in 0..count {
            self.step(own, &steps, Value::integer(number as i128))?;
        }
        self.unrolled = outer;
        Ok(())
    }

    fn steps_of(&mut self, own: &For<'s>) -> Result<Steps> {
        let bounds = own.bounds.iter().map(|bound| {
            let Evaluated { object, span, .. } = Evaluator::run(self, bound)?;
            Ok((self.array(&object, span)?, object, span))
        });
        let bounds = bounds.collect::<Result<Vec<_>>>()?;
        let (start, stop) = if let [start, stop, ..] = &bounds[..] {
            (start.0, stop.0)
        } else {
            (Value::integer(0), bounds[0].0)
        };
        let step = match bounds.get(2) {
            Some((_, step, span)) => {
                step.integer().ok_or_else(|| self.expected("a constant integer", step, *span))?
            }
            None => 1,
        };
        let mut steps = || {
            let count = self.builder.range_length(start, stop, step)?;
            let forwards = Steps { first: start, step, count };
            if !own.is_reversed {
                return Ok(forwards);
            }
            let size = self.builder.size(count)?;
            let last = self.builder.binary(Binary::Sub, size, Value::integer(1))?;
            Ok(Steps { first: forwards.value(&mut self.builder, last)?, step: step.saturating_neg(), count })
        };
        steps().map_err(|error| refusal(own.span, &error))
    }

    /// Runs the body for the step of this number.
    fn step(&mut self, own: &For<'s>, steps: &Steps, number: Value) -> Result<()> {
        let variable = steps.value(&mut self.builder, number).map_err(|error| refusal(own.span, &error))?;
        self.spend(1, own.span)?;
        self.bind(own.variable, variable.into(), Memory::new())?;
        self.run(&own.body)
    }

    /// The array that a name stands for, if it can be used.
    fn value_of(&self, name: &str) -> Option<Value> {
        match self.names.get(name)? {
            Binding { object: Object::Array(value), fault: None, .. } => Some(*value),
            _ => None,
        }
    }

    fn set_value(&mut self, name: &'s str, value: Value) {
        self.names.entry(name).and_modify(|binding| binding.object = value.into());
    }

    fn repeat_at_run_time(&mut self, own: &For<'s>, steps: &Steps) -> Result<()> {
        let refuse = |error| refusal(own.span, &error);
        let assigned = Statement::all(&own.body)
            .flat_map(Statement::assigned)
            .map(|name| name.text)
            .unique()
            .collect_vec();
        let mut carried = assigned.iter().copied().filter(|&name| name != own.variable.text).collect_vec();
        for &name in &carried {
            if let Some(Binding { object: list @ Object::Sequence(_), fault: None, origin, .. }) =
                self.names.get(name).cloned()
                && let Ok(array) = self.array(&list, origin)
            {
                self.set_value(name, array);
            }
        }
        carried.retain(|name| self.value_of(name).is_some());
        for _ in 0..MAX_TRIALS {
            if !self.settle_types(own, steps, &mut carried)? {
                break;
            }
        }
        self.set_aside(
            own,
            assigned.iter().filter(|name| !carried.contains(name)),
            "has another type before this loop than after a step of it",
        );

        let mut open = self.builder.begin_loop(steps.count).map_err(refuse)?;
        for &name in &carried {
            let first = self.value_of(name).expect("it is an array");
            let value = self.builder.carry(&mut open, first).map_err(refuse)?;
            self.set_value(name, value);
        }
        self.step(own, steps, open.counter())?;
        let next = carried.iter().map(|&text| {
            let object = self.look_up(Word { text, span: own.span })?;
            self.array(&object, own.span)
        });
        let next = next.collect::<Result<Vec<_>>>()?;
        let last = self
            .builder
            .end_loop(open, &next)
            .map_err(|error| Diagnostic::new(own.span, headline(&error, &self.builder)))?;
        carried.iter().zip(last).for_each(|(name, value)| self.set_value(name, value));
        let local = assigned.iter().filter(|name| !carried.contains(name)).chain([&own.variable.text]);
        self.set_aside(own, local, "has a value only within this loop");
        Ok(())
    }

    /// Tries one step. Gives the weak values that it carries the types that they then have, and drops the names
    /// whose type cannot be kept. Gives whether a type changed.
    fn settle_types(&mut self, own: &For<'s>, steps: &Steps, carried: &mut Vec<&'s str>) -> Result<bool> {
        let (builder, names) = (self.builder.clone(), self.names.clone());
        self.spend(builder.work() / 16 + names.len(), own.span)?;
        let open = self.builder.begin_loop(steps.count).map_err(|error| refusal(own.span, &error))?;
        self.step(own, steps, open.counter())?;
        let (tried, after) =
            (std::mem::replace(&mut self.builder, builder), std::mem::replace(&mut self.names, names));
        self.spend(tried.work() - self.builder.work(), own.span)?;
        let mut has_changed = false;
        carried.retain(|&name| {
            let (Some(first), Object::Array(next)) = (self.value_of(name), &after[name].object) else {
                return false;
            };
            let Some(widened) = self.builder.widened(first, &tried.ty(*next), next.is_weak()) else {
                return false;
            };
            has_changed |= widened != first;
            self.set_value(name, widened);
            self.names.entry(name).and_modify(|binding| binding.memory.extend(&after[name].memory));
            true
        });
        for (name, binding) in &mut self.names {
            if binding.fault.is_none() {
                binding.fault.clone_from(&after[name].fault);
            }
        }
        carried.retain(|name| self.value_of(name).is_some());
        Ok(has_changed)
    }

    fn set_aside<'n>(&mut self, own: &For, names: impl Iterator<Item = &'n &'s str>, reason: &str)
    where
        's: 'n,
    {
        for name in names {
            let fault = Fault {
                message: format!("`{name}` {reason}"),
                label: (own.span, "the loop"),
                help: "a loop carries the arrays that have a value before it, and keeps their shapes and types",
            };
            self.names.entry(name).and_modify(|binding| _ = binding.fault.get_or_insert(fault));
        }
    }
}

/// Why a name cannot be used until it is assigned again.
#[derive(Clone)]
pub struct Fault {
    message: String,
    label: (Span, &'static str),
    help: &'static str,
}

impl Fault {
    pub fn at(&self, span: Span) -> Diagnostic {
        Diagnostic::new(span, self.message.clone()).label(self.label.0, self.label.1).help(self.help)
    }
}

impl Steps {
    fn value(&self, builder: &mut Builder, number: Value) -> matforge_array::Result<Value> {
        let distance =
            if self.step == 1 { number } else { builder.binary(Binary::Mul, number, self.step.into())? };
        if self.first.as_integer() == Some(0) {
            Ok(distance)
        } else {
            builder.binary(Binary::Add, self.first, distance)
        }
    }
}

/// `old` after `old[keys[0]][keys[1]]… += operand` and its like.
fn updated(
    builder: &mut Builder,
    old: Value,
    keys: &[Object],
    operator: Option<Infix>,
    operand: Value,
) -> matforge_array::Result<Value> {
    match (keys, operator) {
        ([], None) => Ok(operand),
        ([], Some(Infix::Elementwise(operation))) => builder.in_place(operation, old, operand),
        ([], Some(Infix::Matmul)) => {
            builder.matmul(old, operand).and_then(|product| builder.stored_in(old, product))
        }
        ([key], None) => builder.set(old, key, operand),
        ([key], Some(Infix::Elementwise(operation))) => builder.update(old, key, Some(operation), operand),
        ([key, rest @ ..], _) => {
            let part = builder.get(old, key)?;
            let part = updated(builder, part, rest, operator, operand)?;
            builder.set(old, key, part)
        }
    }
}
