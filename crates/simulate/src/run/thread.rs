//! One thread's steps.

use std::collections::VecDeque;
use std::mem::take;

use super::Group;
use crate::code::{Cell, Code, Edge, Operation, Pointer, Register, Source, Step, Transfer};
use crate::memory::{Fault, Located, PRIVATE_WINDOW, Region, SHARED_WINDOW, UNWRITTEN};
use crate::order::{Clock, FIRST_WARP_GROUP, Observer};

/// The generic address and the length of what a `cp.async` writes.
type Destination = (u64, usize);

#[derive(Default)]
pub struct Thread {
    /// The step that it takes next.
    pub next: usize,
    pub observer: Observer,
    /// Whether it has touched memory since its last release fence.
    pub has_unreleased: bool,
    /// The time of its last barrier that ordered memory, which an acquire fence lets it rely on.
    last_barrier: u32,
    /// The time just after its last warp-group product, and the same for each batch that is committed.
    pub last_product: u32,
    pub committed_products: VecDeque<u32>,
    registers: Vec<Cell>,
    private: Vec<Region>,
    uncommitted: Vec<Destination>,
    committed: VecDeque<Vec<Destination>>,
    /// Room for the values of phis, which are all read before any is written.
    passing: Vec<Cell>,
}

/// Addresses below this are in no global buffer.
const WINDOWS_END: u64 = PRIVATE_WINDOW + (1 << 32);

impl Thread {
    pub fn new(code: &Code) -> Self {
        Self { registers: code.registers.clone(), ..Self::default() }
    }

    pub fn restart(&mut self, code: &Code, observer: Observer) {
        let (registers, private) = (take(&mut self.registers), code.private.clone());
        *self = Self { observer, registers, private, ..Self::default() };
    }

    pub fn get(&self, register: Register) -> Cell {
        self.registers[register as usize]
    }

    pub fn set(&mut self, register: Register, cell: Cell) {
        self.registers[register as usize] = cell;
    }

    /// The bits of a register that decides something, and so must be defined.
    pub fn defined(&self, register: Register, code: &Code) -> Result<u64, Fault> {
        match self.get(register) {
            Cell { bits, undefined_by: 0 } => Ok(bits),
            Cell { undefined_by, .. } => Err(format!(
                "use of poison or of uninitialised memory, which comes from\n    {}\n  and is used",
                code.sources[undefined_by as usize].definition()
            )),
        }
    }

    pub fn address(&self, pointer: Pointer, code: &Code) -> Result<u64, Fault> {
        Ok(self.defined(pointer.register, code)?.wrapping_add(pointer.window))
    }

    pub fn has_returned(&self, code: &Code) -> bool {
        matches!(code.steps[self.next].0, Step::Return)
    }

    /// Adds the thread and its instruction to a fault.
    pub fn blame(&self, code: &Code, fault: &str) -> Fault {
        let instruction = code.sources[code.steps[self.next].1 as usize].definition();
        format!("thread {}: {fault} at\n    {instruction}", self.observer.thread)
    }

    /// `time` is given if the barrier orders memory. `seen` is what the threads at it have seen between them.
    pub fn pass_barrier(&mut self, code: &Code, time: Option<u32>, seen: &Clock) {
        self.last_barrier = time.unwrap_or(self.last_barrier);
        if !code.needs_fences {
            self.observer.seen = *seen;
            self.acquire();
        }
        self.next += 1;
    }

    fn acquire(&mut self) {
        self.observer.seen.0[..FIRST_WARP_GROUP]
            .iter_mut()
            .for_each(|seen| *seen = self.last_barrier.max(*seen));
    }

    /// Runs up to the next step that needs other threads, or to the end.
    pub fn run(&mut self, group: &mut Group) -> Result<(), Fault> {
        let code = group.code;
        loop {
            let (step, source) = &code.steps[self.next];
            match step {
                Step::Compute { to, from, operation } => {
                    self.set(
                        *to,
                        apply(operation, [self.get(from[0]), self.get(from[1]), self.get(from[2])], *source),
                    );
                }
                Step::Choose { to, index, options } => {
                    let index = self.get(*index);
                    let cell = match options.get(index.bits as usize) {
                        _ if index.undefined_by != 0 => Cell { bits: 0, ..index },
                        Some(&option) => self.get(option),
                        None => Cell { bits: 0, undefined_by: *source },
                    };
                    self.set(*to, cell);
                }
                Step::Freeze { to, from } => self.set(*to, Cell::new(self.get(*from).bits)),
                Step::Require(register, fault) => {
                    if self.defined(*register, code)? == 0 {
                        return Err((*fault).to_owned());
                    }
                }
                Step::Load(transfer) | Step::Store(transfer) if self.defined(transfer.guard, code)? == 0 => {}
                Step::Load(Transfer { pointer, alignment, element_bytes, registers, .. }) => {
                    self.load(self.address(*pointer, code)?, *alignment, *element_bytes, registers, group)?;
                }
                Step::Store(transfer) => self.store(transfer, group)?,
                Step::Atomic { transfer, operand, operation } => {
                    self.update(transfer, *operand, operation, group)?
                }
                Step::StartCopy { to, from, bytes, taken } => {
                    self.start_copy(*to, *from, *bytes, *taken, group)?
                }
                Step::CommitCopies => self.committed.push_back(take(&mut self.uncommitted)),
                Step::AwaitCopies { left } => self.await_copies(*left, group)?,
                Step::Fence { releases, acquires } => {
                    self.has_unreleased &= !releases;
                    if *acquires {
                        self.acquire();
                    }
                }
                Step::Branch { on, cases, otherwise } => {
                    let value = self.defined(*on, code)?;
                    self.follow(
                        cases.iter().find(|case| case.0 == value).map_or(otherwise, |case| &case.1),
                        code,
                    );
                    continue;
                }
                Step::Asynchronous(step) => {
                    if !group.asynchronous(step, self)? {
                        return Ok(());
                    }
                }
                Step::Return | Step::Barrier | Step::Wave(_) | Step::WarpGroup(_) => return Ok(()),
            }
            self.next += 1;
        }
    }

    fn follow(&mut self, edge: &Edge, code: &Code) {
        self.passing.clear();
        self.passing.extend(edge.copies.iter().map(|&(_, from)| self.registers[from as usize]));
        for (&(to, _), &cell) in edge.copies.iter().zip(&self.passing) {
            self.registers[to as usize] = cell;
        }
        self.next = code.blocks[edge.block];
    }

    pub fn load(
        &mut self,
        address: u64,
        alignment: u64,
        element_bytes: usize,
        to: &[Register],
        group: &mut Group,
    ) -> Result<(), Fault> {
        let (source, time) = (group.code.steps[self.next].1, group.global.clock);
        let (region, range) = locate(&mut self.private, group, address, element_bytes * to.len(), alignment)?;
        region.note_read(range.clone(), &self.observer, time)?;
        for (&register, start) in to.iter().zip(range.step_by(element_bytes)) {
            self.registers[register as usize] = region.element(start..start + element_bytes, source);
        }
        self.has_unreleased |= (SHARED_WINDOW..PRIVATE_WINDOW).contains(&address);
        Ok(())
    }

    fn store(&mut self, transfer: &Transfer, group: &mut Group) -> Result<(), Fault> {
        let Transfer { pointer, alignment, element_bytes, ref registers, .. } = *transfer;
        let (address, time) = (self.address(pointer, group.code)?, group.global.clock);
        if address >= WINDOWS_END {
            registers.iter().try_for_each(|&register| self.defined(register, group.code).map(drop))?;
        }
        let length = element_bytes * registers.len();
        let (region, range) = locate(&mut self.private, group, address, length, alignment)?;
        for (&register, start) in registers.iter().zip(range.step_by(element_bytes)) {
            let Cell { bits, undefined_by } = self.registers[register as usize];
            region.write(
                start,
                &bits.to_le_bytes()[..element_bytes],
                undefined_by,
                &self.observer,
                Some(time),
            )?;
        }
        self.has_unreleased |= !(PRIVATE_WINDOW..WINDOWS_END).contains(&address);
        Ok(())
    }

    /// Atomic accesses do not race, and so leave no history.
    fn update(
        &mut self,
        transfer: &Transfer,
        operand: Register,
        operation: &Operation,
        group: &mut Group,
    ) -> Result<(), Fault> {
        let (address, operand) =
            (self.address(transfer.pointer, group.code)?, self.defined(operand, group.code)?);
        let (region, range) =
            locate(&mut self.private, group, address, transfer.element_bytes, transfer.alignment)?;
        let old = region.element(range.clone(), UNWRITTEN);
        let new = operation([old.bits, operand, 0]).filter(|_| old.undefined_by == 0);
        let new = new.ok_or("atomic update of uninitialised memory")?;
        region.bytes[range].copy_from_slice(&new.to_le_bytes()[..transfer.element_bytes]);
        self.set(transfer.registers[0], old);
        Ok(())
    }

    fn start_copy(
        &mut self,
        to: Pointer,
        from: Pointer,
        bytes: usize,
        taken: Register,
        group: &mut Group,
    ) -> Result<(), Fault> {
        let (code, time) = (group.code, group.global.clock);
        let (to, taken) = (self.address(to, code)?, self.defined(taken, code)? as usize);
        if taken > bytes {
            return Err(format!("cp.async of {bytes} bytes is told to read {taken}"));
        }
        let (mut data, mut undefined_by) = ([0; 16], 0);
        if taken > 0 {
            let from = self.address(from, code)?;
            let (region, range) = locate(&mut self.private, group, from, taken, bytes as u64)?;
            region.note_read(range.clone(), &self.observer, time)?;
            data[..taken].copy_from_slice(&region.bytes[range.clone()]);
            undefined_by = region.undefined_by(range);
        }
        let (region, range) = locate(&mut self.private, group, to, bytes, bytes as u64)?;
        region.write(range.start, &data[..bytes], undefined_by, &self.observer, None)?;
        self.uncommitted.push((to, bytes));
        Ok(())
    }

    fn await_copies(&mut self, left: usize, group: &mut Group) -> Result<(), Fault> {
        let (count, time) = (self.committed.len().saturating_sub(left), group.global.clock);
        for (address, length) in self.committed.drain(..count).flatten() {
            let (region, range) = locate(&mut self.private, group, address, length, 1)?;
            region.complete(range, self.observer.thread, time);
        }
        Ok(())
    }
}

fn apply(operation: &Operation, [a, b, c]: [Cell; 3], source: Source) -> Cell {
    let undefined_by = a.undefined_by.max(b.undefined_by).max(c.undefined_by);
    match operation([a.bits, b.bits, c.bits]) {
        Some(bits) => Cell { bits, undefined_by },
        None => Cell { bits: 0, undefined_by: if undefined_by == 0 { source } else { undefined_by } },
    }
}

fn locate<'a>(
    private: &'a mut [Region],
    group: &'a mut Group,
    address: u64,
    length: usize,
    alignment: u64,
) -> Located<'a> {
    match address {
        SHARED_WINDOW..PRIVATE_WINDOW => Region::locate(&mut group.shared, address, length, alignment),
        PRIVATE_WINDOW..WINDOWS_END => Region::locate(private, address, length, alignment),
        _ => group.global.locate(address, length, alignment),
    }
}
