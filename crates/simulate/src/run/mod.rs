//! Runs groups, waves and threads in turn.

mod collective;
mod hopper;
mod thread;

use itertools::{Itertools, iproduct};

use crate::Launch;
use crate::code::{Cell, Code, GROUP_ID, LANE_ID, Step, THREAD_ID, WAVE};
use crate::memory::{Fault, Memory, Region};
use crate::order::{Clock, Observer};
use hopper::{PhaseBarrier, WARP_GROUP};
use thread::Thread;

/// What the threads of a group share.
struct Group<'a> {
    code: &'a Code,
    global: &'a mut Memory,
    shared: Vec<Region>,
    barriers: Vec<PhaseBarrier>,
}

fn seen_by_any(threads: &[&mut Thread]) -> Clock {
    let mut seen = Clock::default();
    threads.iter().for_each(|thread| seen.join(&thread.observer.seen));
    seen
}

/// The points of a box, with x the fastest.
fn points([x, y, z]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    iproduct!(0..z, 0..y, 0..x).map(|(z, y, x)| [x, y, z])
}

pub fn run(code: &Code, launch: &Launch, memory: &mut Memory) -> Result<(), Fault> {
    let launched = memory.tick();
    // Every register is written before it is read, so one set serves all groups.
    let mut threads = points(launch.block).map(|_| Thread::new(code)).collect_vec();
    for group_id in points(launch.grid) {
        let start = memory.tick();
        for (index, (thread, thread_id)) in threads.iter_mut().zip(points(launch.block)).enumerate() {
            thread.restart(
                code,
                Observer { thread: index as u16, launch: launched, start, seen: Clock::default() },
            );
            let ids = (THREAD_ID..).zip(thread_id).chain((GROUP_ID..).zip(group_id));
            for (register, id) in ids.chain([(LANE_ID, (index % WAVE) as u32)]) {
                thread.set(register, Cell::new(id.into()));
            }
        }
        let mut group = Group { code, global: memory, shared: code.shared.clone(), barriers: Vec::new() };
        group.run(&mut threads).map_err(|fault| format!("group {group_id:?}, {fault}"))?;
    }
    Ok(())
}

impl Group<'_> {
    fn run(&mut self, threads: &mut [Thread]) -> Result<(), Fault> {
        loop {
            let (code, before) = (self.code, self.global.clock);
            for wave in threads.chunks_mut(WAVE) {
                self.run_wave(wave)?;
            }
            for team in threads.chunks_exact_mut(WARP_GROUP) {
                if let (Step::WarpGroup(product), _) = &code.steps[team[0].next]
                    && team.iter().map(|thread| thread.next).all_equal()
                {
                    self.multiply_shared(product, team).map_err(|fault| team[0].blame(code, &fault))?;
                }
            }
            // Whatever can set a waiting thread free takes time.
            if self.global.clock != before {
                continue;
            }
            // Threads that have returned are not waited for.
            let mut waiting =
                threads.iter_mut().filter(|thread| !thread.has_returned(self.code)).collect_vec();
            let Some(first) = waiting.first() else { return Ok(()) };
            if let Some(stuck) =
                waiting.iter().find(|thread| !matches!(code.steps[thread.next].0, Step::Barrier))
            {
                return Err(stuck.blame(code, "deadlock"));
            }
            if let Some(other) = waiting.iter().find(|thread| thread.next != first.next) {
                let fault = format!("thread {} waits at another barrier", first.observer.thread);
                return Err(other.blame(self.code, &fault));
            }
            let orders = !self.code.needs_fences || waiting.iter().all(|thread| !thread.has_unreleased);
            let (time, seen) = (self.global.tick(), seen_by_any(&waiting));
            for thread in &mut waiting {
                thread.pass_barrier(self.code, orders.then_some(time), &seen);
            }
        }
    }

    /// Runs a wave until its lanes wait for other waves or have returned.
    fn run_wave(&mut self, wave: &mut [Thread]) -> Result<(), Fault> {
        let code = self.code;
        loop {
            for thread in wave.iter_mut() {
                thread.run(self).map_err(|fault| thread.blame(code, &fault))?;
            }
            if wave.iter().any(|thread| matches!(code.steps[thread.next].0, Step::Asynchronous(_))) {
                return Ok(());
            }
            // Lanes that went different ways meet again at the later step.
            let collectives =
                wave.iter().enumerate().filter_map(|(lane, thread)| match &code.steps[thread.next] {
                    (Step::Wave(collective), _) => Some((thread.next, lane, collective)),
                    _ => None,
                });
            let Some((step, lane, collective)) = collectives.min_by_key(|&(step, ..)| step) else {
                return Ok(());
            };
            let mut lanes = wave.iter_mut().filter(|thread| thread.next == step).collect_vec();
            if let Err(fault) = collective::perform(collective, &mut lanes, self) {
                return Err(wave[lane].blame(code, &fault));
            }
            lanes.iter_mut().for_each(|thread| thread.next += 1);
        }
    }
}
