//! Turns indices and slice bounds into positions that lie within their axis.
//!
//! An integer that is a sum of sizes and loop counters is checked while compiling, or once when a call starts.
//! Any other is checked where it is used.

use std::collections::HashSet;

use itertools::Itertools;
use matforge_ir::{Element, Extent, Failure, Kind, Linear, NodeId, Op, Requirement, Scalar, Type};

use crate::value::{Class, Form};
use crate::windows::{Run, Start};
use crate::{Binary, Builder, Problem, Result, Value};

/// In a [`Linear`] form, symbols from this one on stand for the nodes that are not looked into.
const FIRST_NODE: usize = 1 << 32;
/// How deep an integer is looked into. Shared operands make the work grow with a power of this.
const DEPTH: usize = 8;

const INDEX: Element = Element::Int(64);

type Attempt<T> = std::result::Result<T, Problem>;

/// A size, where a negative number counts as 0.
pub(crate) fn clamped(form: &Linear) -> Attempt<Extent> {
    let size = form.fixed().map(|size| Extent::Fixed(size.max(0) as usize));
    size.or_else(|| form.extent()).filter(|_| is_made_of_sizes(form)).ok_or(Problem::ComputedSize)
}

/// The product of two sizes, if one is fixed.
pub(crate) fn size_product(a: Extent, b: Extent) -> Attempt<Extent> {
    let ((Extent::Fixed(factor), other) | (other, Extent::Fixed(factor))) = (a, b) else {
        return Err(Problem::ComputedSize);
    };
    clamped(&other.linear().times(factor as i64).ok_or(Problem::ComputedSize)?)
}

fn is_made_of_sizes(form: &Linear) -> bool {
    form.terms.keys().all(|&number| number < FIRST_NODE)
}

fn difference(a: &Linear, b: &Linear, plus: i64) -> Attempt<Linear> {
    a.minus(b).and_then(|difference| difference.plus(&plus.into())).ok_or(Problem::ComputedSize)
}

impl Builder {
    pub(crate) fn size_node(&mut self, size: Extent) -> NodeId {
        match size {
            Extent::Fixed(size) => self.graph.constant(INDEX, Scalar::Int(size as i128)),
            _ => self.graph.add(Kind::Size(size), vec![], Type::fixed(INDEX, &[])),
        }
    }

    pub(crate) fn start_at(&mut self, position: Extent) -> Start {
        position.fixed().map_or_else(|| Start::Computed(self.size_node(position)), Start::Fixed)
    }

    pub(crate) fn start_node(&mut self, start: Start) -> NodeId {
        match start {
            Start::Fixed(position) => self.size_node(Extent::Fixed(position)),
            Start::Computed(node) => node,
        }
    }

    /// A position as a weak integer.
    pub(crate) fn start_value(start: Start) -> Value {
        match start {
            Start::Fixed(position) => Value::integer(position as i128),
            Start::Computed(node) => Value(Form::Weak(node, Class::Integer)),
        }
    }

    /// An integer scalar that is known to lie within its axis.
    pub(crate) fn start_of(&mut self, value: Value) -> Result<Start> {
        match self.form(value).and_then(|form| form.fixed()) {
            Some(position) => Ok(Start::Fixed(position as usize)),
            None => self.nodes_as([value], INDEX).map(|[node]| Start::Computed(node)),
        }
    }

    /// The size that an integer scalar stands for, if it is computed from sizes alone.
    pub fn extent_of(&self, value: Value) -> Option<Extent> {
        self.form(value).filter(is_made_of_sizes)?.extent()
    }

    /// An integer scalar as a sum of sizes and of other scalars.
    pub(crate) fn form(&self, value: Value) -> Option<Linear> {
        match value.0 {
            Form::Literal(..) => Some((value.as_integer()?.clamp(-(1 << 62), 1 << 62) as i64).into()),
            Form::Typed(node) | Form::Weak(node, _) => {
                let ty = &self.graph[node].ty;
                (ty.rank() == 0 && ty.element.is_integer()).then(|| self.form_of(node, DEPTH))
            }
        }
    }

    fn form_of(&self, id: NodeId, depth: usize) -> Linear {
        let node = &self.graph[id];
        let operand = |side: usize| self.form_of(node.operands[side], depth - 1);
        let known = match &node.kind {
            Kind::Constant(bits) => match Scalar::from_bits(bits[0], node.ty.element) {
                Scalar::Int(number) => i64::try_from(number).ok().map(Linear::from),
                Scalar::Float(_) => None,
            },
            Kind::Size(size) => Some(size.linear()),
            _ if depth == 0 => None,
            Kind::Reshape(_) => {
                self.graph.splat_of(node.operands[0]).map(|scalar| self.form_of(scalar, depth - 1))
            }
            Kind::Elementwise(Op::Neg, _) => operand(0).times(-1),
            Kind::Elementwise(Op::Add, _) => operand(0).plus(&operand(1)),
            Kind::Elementwise(Op::Sub, _) => operand(0).minus(&operand(1)),
            Kind::Elementwise(Op::Mul, _) => match (operand(0), operand(1)) {
                (a, b) if a.fixed().is_some() => b.times(a.constant),
                (a, b) => b.fixed().and_then(|factor| a.times(factor)),
            },
            Kind::Elementwise(Op::FloorDiv, _) if node.ty.element == INDEX => {
                let (dividend, divisor) = (operand(0), operand(1).fixed().filter(|&divisor| divisor > 0));
                divisor.filter(|_| is_made_of_sizes(&dividend)).and_then(|divisor| dividend.over(divisor))
            }
            _ => None,
        };
        // Arithmetic on a narrow type wraps, which a sum of sizes or a constant could not show.
        let is_exact =
            |form: &Linear| node.ty.element == INDEX || node.operands.is_empty() || !is_made_of_sizes(form);
        known.filter(is_exact).unwrap_or_else(|| Extent::Symbol(FIRST_NODE + id.index()).linear())
    }

    /// The least value that a form takes in the open loops, unless it depends on more than those and sizes.
    fn least(&self, form: &Linear) -> Option<Linear> {
        let mut least = form.clone();
        for &counter in &self.open_loops {
            let factor = least.terms.remove(&(FIRST_NODE + counter.index())).unwrap_or(0);
            if factor < 0 {
                let last = self.graph.loop_count(counter).linear().plus(&(-1).into())?;
                least = least.plus(&last.times(factor)?).filter(|_| form.divisor == 1)?;
            }
        }
        is_made_of_sizes(&least).then_some(least)
    }

    /// Makes sure that `forms`, which have the same counters, are never negative, if that can be told from the sizes. Gives whether it can.
    fn ensure(&mut self, forms: &[Linear]) -> Result<bool> {
        let Some(least) = forms.iter().map(|form| self.least(form)).collect::<Option<Vec<_>>>() else {
            return Ok(false);
        };
        let can_hold =
            |form: &Linear| form.is_never_negative() || form.fixed().is_none() && form.extent().is_some();
        if !least.iter().all(can_hold) {
            return Ok(false);
        }
        let is_used = |counter: &NodeId| forms[0].terms.contains_key(&(FIRST_NODE + counter.index()));
        let within = self.lengths_of_loops(is_used);
        least.iter().try_for_each(|form| self.require_within(form, within.clone())).map(|()| true)
    }

    /// The lengths of some of the open loops. A loop with no steps excuses only a position that depends on its
    /// counter, since any other is used before the loop.
    fn lengths_of_loops(&self, is_used: impl Fn(&NodeId) -> bool) -> Vec<Extent> {
        self.open_loops
            .iter()
            .filter(|counter| is_used(counter))
            .map(|&counter| self.graph.loop_count(counter))
            .collect()
    }

    /// The same for the loops whose counters a value depends on.
    fn lengths_of_loops_around(&mut self, value: Value) -> Result<Vec<Extent>> {
        let (mut needed, mut pending) = (HashSet::new(), vec![self.node(value)?]);
        while let Some(node) = pending.pop() {
            if self.open_loops.first().is_some_and(|&first| node >= first) && needed.insert(node) {
                pending.extend(&self.graph[node].operands);
            }
        }
        self.steps += needed.len();
        Ok(self.lengths_of_loops(|counter| needed.contains(counter)))
    }

    /// Refuses the calls in which a formula in the sizes is negative, unless one of `within` is 0.
    pub(crate) fn require_within(&mut self, form: &Linear, mut within: Vec<Extent>) -> Result<()> {
        if form.is_never_negative() || within.contains(&Extent::Fixed(0)) {
            return Ok(());
        }
        within.retain(|count| count.fixed().is_none());
        if form.fixed().is_some() && within.is_empty() {
            return Err(Problem::Invalid(
                "an axis is too short for a position or a slice that is taken of it",
            )
            .into());
        }
        // A loop that cannot take even one step must have none.
        let form = if form.fixed().is_some() {
            &within[0].linear().times(-1).ok_or(Problem::ComputedSize)?
        } else {
            form
        };
        let requirement = Requirement { size: form.extent().ok_or(Problem::ComputedSize)?, within };
        if !self.graph.requirements.contains(&requirement) {
            self.graph.requirements.push(requirement);
        }
        Ok(())
    }

    /// A position that counts from the end if it is negative whatever the sizes.
    fn wrapped(&mut self, index: Value, size: Extent) -> Result<(Value, Linear)> {
        let mut form = self.form(index).expect("it is an integer scalar");
        let negated = difference(&0.into(), &form, -1)?;
        if !self.least(&negated).is_some_and(|least| least.is_never_negative()) {
            return Ok((index, form));
        }
        form = form.plus(&size.linear()).ok_or(Problem::ComputedSize)?;
        let size = self.size(size)?;
        Ok((self.formula([index], |[index]| index.then(Self::as_index) + size)?, form))
    }

    /// A weak integer stays weak, so that literals are still folded.
    fn as_index(&mut self, value: Value) -> Result<Value> {
        if value.is_weak() { Ok(value) } else { self.astype(value, INDEX) }
    }

    /// The position that an integer scalar picks from an axis.
    pub(crate) fn position(&mut self, index: Value, size: Extent) -> Result<Start> {
        let (wrapped, form) = self.wrapped(index, size)?;
        if let (Some(position), Some(size)) = (form.fixed(), size.fixed())
            && !(0..size as i64).contains(&position)
        {
            return Err(Problem::Index(self.form(index).map_or(position, |form| form.constant)).into());
        }
        let room = difference(&size.linear(), &form, -1).unwrap_or((-1).into());
        // `t - 1` may start below 0, and then counts from the end.
        let may_wrap =
            !is_made_of_sizes(&form) && !self.least(&form).is_some_and(|least| least.is_never_negative());
        if !may_wrap && self.ensure(&[form, room])? {
            return self.start_of(wrapped);
        }
        Ok(Start::Computed(self.positions(index, size, &[])?))
    }

    /// The same for any integer array, as i64. `within` is the shape over which it is used.
    pub(crate) fn positions(&mut self, indices: Value, size: Extent, within: &[Extent]) -> Result<NodeId> {
        let (ty, node) = (self.ty(indices), self.node(indices)?);
        if let (Some(size), Some(numbers)) = (size.fixed(), self.fold_node(node)) {
            let position = |number| match number {
                Scalar::Int(index) if (-(size as i128)..size as i128).contains(&index) => {
                    Ok(Scalar::Int(index.rem_euclid(size as i128)))
                }
                _ => Err(Problem::Index(number.to_bits(INDEX) as i64)),
            };
            let numbers: Vec<_> = numbers.into_iter().map(position).try_collect()?;
            return Ok(self.table(&numbers, Type { element: INDEX, ..ty }));
        }
        // A wrong index reads the first element, so there must be one.
        if size == Extent::Fixed(0) && within.iter().all(|count| count.fixed() > Some(0)) {
            return Err(Problem::Index(0).into());
        }
        let within = [within, &self.lengths_of_loops_around(indices)?].concat();
        self.require_within(&difference(&size.linear(), &1.into(), 0)?, within)?;
        let size = self.size(size)?;
        let wrapped = self.formula([indices], |[index]| {
            let index = index.astype(INDEX);
            index.below(0).select(index + size, index)
        })?;
        let is_outside = self.formula([wrapped], |[index]| index.below(0) | !index.below(size))?;
        self.guarded(wrapped, is_outside, Value::integer(0))
    }

    /// `positions`, in a call that fails where `is_outside`. It then runs on with `instead`.
    fn guarded(&mut self, positions: Value, is_outside: Value, instead: Value) -> Result<NodeId> {
        let safe = self.select(is_outside, instead, positions)?;
        let ([safe], is_outside) = (self.nodes_as([safe], INDEX)?, self.node(is_outside)?);
        Ok(self.graph.checked(safe, is_outside, Failure::IndexOutOfBounds))
    }

    /// The positions that `start:stop:step` takes from an axis. The bounds are integer scalars.
    pub(crate) fn run(&mut self, bounds: [Option<Value>; 2], step: i64, size: Extent) -> Result<Run> {
        let forms = bounds.map(|bound| bound.and_then(|bound| self.form(bound)));
        if step == 0 {
            return Err(Problem::ZeroStep.into());
        } else if let (Some(size), true) =
            (size.fixed(), forms.iter().flatten().all(|form| form.fixed().is_some()))
        {
            return Ok(fixed_run(forms.map(|form| form.map(|form| form.constant)), step, size as i64));
        }
        let (whole, step) = (size.linear(), step.clamp(-(1 << 31), 1 << 31));
        let past = self.size(size)?;
        let mut ends = match step > 0 {
            true => [(Value::integer(0), 0.into()), (past, whole.clone())],
            false => {
                let last = self.binary(Binary::Sub, past, Value::integer(1))?;
                [(last, difference(&whole, &1.into(), 0)?), (Value::integer(-1), (-1).into())]
            }
        };
        for (end, bound) in ends.iter_mut().zip(bounds) {
            if let Some(bound) = bound {
                *end = self.wrapped(bound, size)?;
            }
        }
        let [(start, from), (stop, to)] = ends;
        let length = if step > 0 { difference(&to, &from, 0)? } else { difference(&from, &to, 0)? };
        // `x[i:i - 1]` is empty unless only its second bound counts from the end.
        let has_variables = bounds.iter().flatten().any(|bound| bound.as_integer().is_none());
        if !is_made_of_sizes(&length) || has_variables && length.fixed().is_some_and(|length| length < 0) {
            return Err(Problem::NotImplemented("a slice whose length depends on values").into());
        } else if length.fixed().is_some_and(|length| length <= 0) {
            return Ok(Run::whole(Extent::Fixed(0)));
        }
        let count = length.plus(&(step.abs() - 1).into()).and_then(|length| length.over(step.abs()));
        let count = clamped(&count.ok_or(Problem::ComputedSize)?)?;
        self.require_within(&length, vec![])?;
        // How far each end lies inside the axis. A given bound that is negative would count from the end.
        let margins = match step > 0 {
            true => [from.clone(), difference(&whole, &to, 0)?],
            false => {
                [difference(&to, &0.into(), bounds[1].is_none().into())?, difference(&whole, &from, -1)?]
            }
        };
        let may_wrap = !is_made_of_sizes(&from)
            && !self.least(&margins[0]).is_some_and(|least| least.is_never_negative());
        let start = if !may_wrap && self.ensure(&margins)? {
            self.start_of(start)?
        } else {
            let within = self.lengths_of_loops_around(start)?;
            self.require_within(&difference(&whole, &length, 0)?, within)?;
            Start::Computed(self.checked_start([start, stop], step > 0, clamped(&length)?, size)?)
        };
        Ok(Run { start, step: step as isize, count })
    }

    /// NumPy would shorten a slice that leaves its axis. Here its length is settled, so the call fails.
    fn checked_start(
        &mut self,
        bounds: [Value; 2],
        is_forward: bool,
        length: Extent,
        size: Extent,
    ) -> Result<NodeId> {
        let (size, length) = (self.size(size)?, self.size(length)?);
        let [start, stop] = [self.astype(bounds[0], INDEX)?, self.astype(bounds[1], INDEX)?];
        let first = self.formula([start], |[start]| start.below(0).select(start + size, start))?;
        let is_outside = self.formula([first, start, stop, size], |[first, start, stop, size]| {
            let (low, span) =
                if is_forward { (first, stop - start) } else { (first + 1 - length, start - stop) };
            low.below(0)
                | low.above(size - length)
                | !span.equals(length)
                | !start.below(0).equals(stop.below(0))
        })?;
        let instead =
            if is_forward { Value::integer(0) } else { self.binary(Binary::Sub, size, Value::integer(1))? };
        self.guarded(first, is_outside, instead)
    }

    /// The number of values of `range(start, stop, step)`, whose bounds are computed from sizes.
    pub fn range_length(&self, start: Value, stop: Value, step: i64) -> Result<Extent> {
        let forms = [start, stop].map(|bound| self.form(bound));
        let [Some(start), Some(stop)] = forms else {
            return Err(Problem::Invalid("the bounds of a range must be integers").into());
        };
        if step == 0 {
            return Err(Problem::Invalid("the step of a range cannot be 0").into());
        }
        let step = step.clamp(-(1 << 62), 1 << 62);
        let length = if step > 0 {
            difference(&stop, &start, step - 1)?
        } else {
            difference(&start, &stop, -step - 1)?
        };
        if !is_made_of_sizes(&length) {
            return Err(Problem::NotImplemented("a range whose length depends on values").into());
        }
        Ok(clamped(&length.over(step.abs()).ok_or(Problem::ComputedSize)?)?)
    }
}

/// Python's rules, by which bounds beyond the axis are moved to its ends.
fn fixed_run([start, stop]: [Option<i64>; 2], step: i64, size: i64) -> Run {
    let step = step.clamp(-size - 1, size + 1);
    let (low, high) = if step > 0 { (0, size) } else { (-1, size - 1) };
    let place = |at: i64| if at < 0 { at + size } else { at }.clamp(low, high);
    let (first, end) = if step > 0 { (low, high) } else { (high, low) };
    let (start, stop) = (start.map_or(first, place), stop.map_or(end, place));
    let count = ((stop - start + step - step.signum()) / step).max(0) as usize;
    let step = if count > 1 { step as isize } else { 1 };
    Run { start: Start::Fixed(start.max(0) as usize), step, count: Extent::Fixed(count) }
}
