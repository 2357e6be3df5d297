//! Which accesses to memory a thread is sure to come after.

use crate::code::WAVE;

/// Memory is touched by agents: the 32 waves of a group, the products of its 8 warp groups, and the copies that
/// report to each `mbarrier`.
pub const FIRST_WARP_GROUP: usize = 32;
pub const FIRST_COPIER: usize = FIRST_WARP_GROUP + 8;
pub const AGENTS: usize = FIRST_COPIER + 32;

/// For each agent, the time before which its accesses have been seen.
#[derive(Clone, Copy)]
pub struct Clock(pub [u32; AGENTS]);

impl Default for Clock {
    fn default() -> Self {
        Self([0; _])
    }
}

impl Clock {
    /// Adds what another has seen.
    pub fn join(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, other)| *own = other.max(*own));
    }

    /// Keeps only what another has seen too.
    pub fn meet(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(own, other)| *own = other.min(*own));
    }
}

/// A thread of the current group.
#[derive(Clone, Copy, Default)]
pub struct Observer {
    pub thread: u16,
    /// What other groups did before this time, the start of the launch, it has seen.
    pub launch: u32,
    /// The start of its group.
    pub start: u32,
    pub seen: Clock,
}

impl Observer {
    pub fn wave(&self) -> usize {
        usize::from(self.thread) / WAVE
    }

    pub fn follows(&self, earlier: Access) -> bool {
        if earlier.time < self.start {
            return earlier.time < self.launch;
        }
        earlier.time < self.seen.0[earlier.agent()] || earlier.thread == self.thread && !earlier.has_company
    }

    /// Why an access that it does not follow is a race.
    pub fn race(&self, earlier: Access, deed: &str) -> String {
        match earlier {
            Access::PENDING => "a cp.async that has not been waited for writes it".to_owned(),
            _ if earlier.time < self.start => format!("another group {deed} it"),
            _ if earlier.agent() >= FIRST_COPIER => {
                "a bulk copy that has not been waited for writes it".to_owned()
            }
            _ if earlier.has_company => format!("several threads {deed} it, with no barrier since"),
            _ => format!("thread {} {deed} it, with no barrier since", earlier.thread),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Access {
    pub time: u32,
    /// An agent that is not a wave is numbered as if it were.
    pub thread: u16,
    /// Other lanes of the thread's wave did the same.
    pub has_company: bool,
}

impl Access {
    pub const NONE: Self = Self { time: 0, thread: 0, has_company: false };
    /// An asynchronous write, which no thread follows.
    pub const PENDING: Self = Self { time: u32::MAX, thread: 0, has_company: true };

    pub fn agent(self) -> usize {
        usize::from(self.thread) / WAVE
    }
}
