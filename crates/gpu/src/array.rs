//! Arrays in device memory, and a kernel's loads and stores of them.

use std::sync::Arc;

use itertools::Itertools;
use matforge_emit::vectors;
use matforge_ir::{Element, Extent, Type};
use matforge_llvm::Value;
use matforge_loops::{Index, Layout, Offset, Read};

use crate::int::Int;
use crate::kernel::{GLOBAL, Kernel, VECTOR_BYTES, halvings};
use crate::{Formula, KernelArgument, Vendor};

/// Where the elements of an [`Array`] are.
#[derive(Clone)]
pub enum Source {
    /// At this device address.
    Memory(Formula),
    /// In the C function's argument at this position, which has this type.
    Scalar(usize, Element),
    /// In the module, at this address once a kernel has needed it.
    Table(Arc<[u64]>, std::cell::OnceCell<Value>),
}

/// One buffer of the plan.
#[derive(Clone)]
pub struct Array {
    pub ty: Type,
    pub source: Source,
    pub layout: Layout,
    /// The argument that holds each run-time size or stride, by the number of its symbol.
    pub symbols: Arc<[usize]>,
    /// The fastest axis is padded to a multiple of this.
    pub row_multiple: usize,
}

/// A part of an element's position in memory: an index, times a stride in elements.
pub type Term = (Index, Formula);

impl Array {
    /// The terms of a read, the fastest axis first. Axes of size 1 have none.
    pub fn terms(&self, read: &Read) -> Vec<Term> {
        let reshaped =
            read.reshape.as_ref().map(|(order, shape)| (Layout::ordered(*order, shape.len()), shape));
        let (layout, shape) =
            reshaped.as_ref().map_or((&self.layout, &self.ty.shape), |pair| (&pair.0, pair.1));
        let (mut terms, mut gapless) = (vec![], Formula::from(1));
        for &(axis, stride) in &layout.axes {
            let stride = stride.map_or(gapless, |stride| {
                Formula::of_extent(stride, |number| Formula::Argument(self.symbols[number]))
            });
            gapless = match (stride.constant(), shape[axis]) {
                (Some(stride), Extent::Fixed(size)) => Formula::Constant(stride.wrapping_mul(size as u64)),
                _ => stride.clone() * shape[axis],
            };
            if axis == layout.axes[0].0 && self.row_multiple > 1 {
                gapless = gapless.div_ceil(self.row_multiple) * self.row_multiple;
            }
            if shape[axis] != Extent::Fixed(1) {
                terms.push((read.index[axis], stride));
            }
        }
        terms
    }

    /// What must all be zero for a run to be adjacent in memory and, if `must_align`, aligned to its whole size.
    /// `None` if it never is.
    pub fn obstacles(&self, read: &Read, run: Run, must_align: bool) -> Option<Vec<Formula>> {
        let terms = self.terms(read);
        let ((fastest, stride), others) = terms.split_first()?;
        if fastest.axis != Some(run.axis)
            || fastest.step != 1
            || others.iter().any(|term| term.0.axis == fastest.axis)
        {
            return None;
        }
        let mut obstacles = vec![stride.distance(&1.into())];
        if must_align {
            obstacles.push(terms.iter().filter(|(index, _)| index.offset.is_some()).count().into());
            let moves = |(index, _): &&Term| index.axis.is_some() || index.start > 0;
            obstacles.extend(others.iter().filter(moves).map(|(_, stride)| stride.clone() % run.length));
            obstacles.push((fastest.start % run.length).into());
            if let Source::Memory(address) = &self.source {
                obstacles.push(address.clone() % (run.length * self.ty.element.bytes()));
            }
        }
        Some(obstacles)
    }

    /// The axes of a stage that a read moves along, the fastest in memory first.
    pub fn axes(&self, read: &Read) -> Vec<usize> {
        self.terms(read).into_iter().filter_map(|(index, _)| index.axis).collect()
    }
}

/// Neighbours along one axis of a stage, all within it. They start at a multiple of their number, a power of two.
#[derive(Clone, Copy)]
pub struct Run {
    pub axis: usize,
    pub length: usize,
}

impl Run {
    pub const ONE: Self = Self { axis: usize::MAX, length: 1 };
}

impl<'k> Kernel<'_> {
    fn base(&self, array: &Array) -> Value {
        match &array.source {
            Source::Memory(address) => self
                .parameter(KernelArgument::Computed(address.clone()), self.builder.context.pointer(GLOBAL)),
            Source::Table(bits, address) => *address.get_or_init(|| {
                self.builder.function().module().add_table(
                    array.ty.element.bytes(),
                    bits,
                    GLOBAL,
                    VECTOR_BYTES,
                )
            }),
            Source::Scalar(..) => unreachable!("a scalar has no address"),
        }
    }

    /// The address of an array's element at this distance from its first.
    pub fn element_address(&self, buffer: usize, position: Int) -> Value {
        let array = &self.arrays[buffer];
        self.builder.offset(self.base(array), (position.wide() * array.ty.element.bytes()).value)
    }

    /// The distance from an array's first element to the one that is read at `point`.
    fn position(&'k self, read: &Read, point: &[Int<'k>]) -> Int<'k> {
        let term = |(index, stride): Term| {
            let moved =
                index.axis.map_or(self.int(0), |axis| point[axis].wide() * index.step.cast_unsigned());
            let offset = index.offset.map_or(self.int(0), |Offset { buffer, factor }| {
                self.wrap(self.load(&Read::whole(buffer, 0), &[], Run::ONE)) * factor.cast_unsigned()
            });
            (moved + offset + index.start) * self.computed(stride)
        };
        self.arrays[read.buffer].terms(read).into_iter().map(term).fold(self.int(0), |a, b| a + b)
    }

    /// The address of the element that is read at `point`.
    pub fn address(&'k self, read: &Read, point: &[Int<'k>]) -> Value {
        self.element_address(read.buffer, self.position(read, point))
    }

    /// The bytes from what is read at one point to what is read at another, in 32 bits.
    pub fn distance(&'k self, read: &Read, from: &[Int<'k>], to: &[Int<'k>]) -> Int<'k> {
        let array = &self.arrays[read.buffer];
        let term = |(index, stride): Term| {
            let stride =
                (self.computed(stride) * index.step.cast_unsigned() * array.ty.element.bytes()).narrow();
            index.axis.map(|axis| (to[axis] - from[axis]).narrow() * stride)
        };
        array.terms(read).into_iter().filter_map(term).fold(self.word(0), |a, b| a + b)
    }

    /// How many elements of a run one access can take, and the alignment that it then has.
    fn access(&self, read: &Read, run: Run) -> (usize, usize) {
        let bytes = self.arrays[read.buffer].ty.element.bytes();
        // AMD's memory instructions take any address.
        let must_align = self.gpu.vendor() == Vendor::Nvidia;
        let fits = |&length: &usize| {
            self.arrays[read.buffer]
                .obstacles(read, Run { length, ..run }, must_align)
                .is_some_and(|all| self.assume(all))
        };
        let length = halvings(run.length.min(VECTOR_BYTES / bytes)).find(fits).unwrap_or(1);
        (length, if must_align { length * bytes } else { bytes })
    }

    /// The point at which each access of a run starts.
    fn starts(&'k self, point: &[Int<'k>], run: Run, length: usize) -> Vec<Vec<Int<'k>>> {
        let start = |lane: usize| {
            let mut point = point.to_vec();
            if lane > 0 {
                point[run.axis] = point[run.axis].wide() + lane;
            }
            point
        };
        (0..run.length).step_by(length).map(start).collect()
    }

    /// The elements that are read along a run from `point`.
    pub fn load(&'k self, read: &Read, point: &[Int<'k>], run: Run) -> Value {
        self.load_at(read, point, run, &|point| self.address(read, point))
    }

    /// The same, given the address of the element at any point.
    pub fn load_at(
        &'k self,
        read: &Read,
        point: &[Int<'k>],
        run: Run,
        address: &dyn Fn(&[Int<'k>]) -> Value,
    ) -> Value {
        let array = &self.arrays[read.buffer];
        let element = array.ty.element;
        if let Source::Scalar(position, passed) = array.source {
            let passed = if passed == Element::Bool { Element::UInt(8) } else { passed };
            let value = self.parameter(KernelArgument::Scalar(position), self.ty(passed, 1));
            return self.join(&vec![self.convert(value, passed, element); run.length]);
        }
        let (length, alignment) = self.access(read, run);
        let load = |point: &[Int<'k>]| {
            vectors::load(&self.builder, self.ty(element, length), address(point), alignment, length)
        };
        if !array.axes(read).contains(&run.axis) {
            return self.join(&vec![load(point); run.length]);
        }
        self.join(&self.starts(point, run, length).iter().map(|start| load(start)).collect_vec())
    }

    /// The reverse of [`Kernel::load`].
    pub fn store(&'k self, write: &Read, point: &[Int<'k>], run: Run, value: Value) {
        let (length, alignment) = self.access(write, run);
        for (start, part) in self.starts(point, run, length).into_iter().zip(self.split(value, length)) {
            vectors::store(&self.builder, part, self.address(write, &start), alignment, length);
        }
    }

    /// The lanes of all the parts, of which there are a power of two, in one value.
    pub fn join(&self, parts: &[Value]) -> Value {
        let (first, second) = match parts {
            [only] => return *only,
            _ => parts.split_at(parts.len() / 2),
        };
        let halves = [self.join(first), self.join(second)];
        vectors::shuffle(&self.builder, halves, &(0..2 * vectors::lanes(halves[0])).map(Some).collect_vec())
    }

    /// A value cut into parts of `length` lanes.
    pub fn split(&self, value: Value, length: usize) -> Vec<Value> {
        let part = |first: usize| {
            vectors::shuffle(&self.builder, [value, value], &(first..first + length).map(Some).collect_vec())
        };
        (0..vectors::lanes(value)).step_by(length).map(part).collect()
    }
}
