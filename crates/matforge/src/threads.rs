//! The threads that kernels share their largest loops between.

use std::ffi::c_void;
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::{env, mem, process, thread};

use matforge_emit::{Body, Threads};
use rayon_core::{ThreadPool, ThreadPoolBuilder};

pub(crate) const THREADS: Threads = Threads { workers, run };

/// The work that pays for waking one more thread, in multiply-adds of one byte: about 60 µs.
const WORK_PER_THREAD: usize = 1 << 25;
/// More threads than this only take memory.
const MAX_THREADS: usize = 1024;

/// The number of threads, or 0 before it is first needed.
static COUNT: AtomicUsize = AtomicUsize::new(0);
/// The pool, and the process that started it: a forked child has none of its threads.
static POOL: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);

/// The most threads that one call of a kernel uses. Results do not depend on it.
///
/// At first it is the value of `MATFORGE_NUM_THREADS`, if that is a positive number, and otherwise the number of
/// cores that the process may use.
pub fn threads() -> usize {
    if COUNT.load(Relaxed) == 0 {
        let given = env::var("MATFORGE_NUM_THREADS").ok().and_then(|text| text.trim().parse().ok());
        let count = given.or_else(|| thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get);
        let _ = COUNT.compare_exchange(0, count.min(MAX_THREADS), Relaxed, Relaxed);
    }
    COUNT.load(Relaxed)
}

/// Sets [`threads`] for the whole process, to at most 1024. With 0 it is chosen again as it was at first.
pub fn set_threads(count: usize) {
    COUNT.store(count.min(MAX_THREADS), Relaxed);
}

extern "C" fn workers(work: usize) -> usize {
    match work / WORK_PER_THREAD {
        0 | 1 => 1,
        most => most.min(threads()),
    }
}

/// Threads to help the caller's. There may be none, since the caller can do all the work.
fn pool() -> Option<Arc<ThreadPool>> {
    // A child that was forked while another thread held the lock would wait for ever.
    let mut held = (0..100).find_map(|_| POOL.try_lock().inspect_err(|_| thread::yield_now()).ok())?;
    let (own, helpers) = (process::id(), threads().saturating_sub(1).max(1));
    if let Some(inherited) = held.take_if(|(owner, _)| *owner != own) {
        mem::forget(inherited);
    }
    if held.as_ref().is_none_or(|(_, pool)| pool.current_num_threads() != helpers) {
        let builder = ThreadPoolBuilder::new().num_threads(helpers).thread_name(|_| "matforge".to_owned());
        *held = Some((own, Arc::new(builder.build().ok()?)));
    }
    held.as_ref().map(|(_, pool)| pool.clone())
}

/// # Safety
/// `body` must take `captures`, any thread number below `workers`, and any iterations below `count`.
#[allow(unsafe_code)]
unsafe extern "C" fn run(body: Body, captures: *const c_void, workers: usize, count: usize) {
    let Some(pool) = (workers > 1).then(pool).flatten() else {
        // SAFETY: this is one share, of all the iterations.
        return unsafe { body(captures, 0, 0, count) };
    };
    let (next, captures) = (AtomicUsize::new(0), AtomicPtr::new(captures.cast_mut()));
    // Shares shrink towards the end, so that threads finish together even if one starts late.
    let share = |first: usize| (count - first).div_ceil(2 * workers);
    let work = |worker: usize| {
        while let Ok(first) =
            next.fetch_update(Relaxed, Relaxed, |first| (first < count).then(|| first + share(first)))
        {
            // SAFETY: no other thread has this number or these iterations.
            unsafe { body(captures.load(Relaxed), worker, first, share(first)) };
        }
    };
    let taken = cores::current();
    let help = |worker: usize| {
        cores::leave(taken);
        work(worker);
    };
    pool.in_place_scope(|scope| {
        (1..workers).for_each(|worker| scope.spawn(move |_| help(worker)));
        // A helper that woke on this core needs a moment to leave it.
        thread::yield_now();
        work(0);
    });
}

/// While another library's idle threads spin, as OpenBLAS's do after each call, Linux finds no idle core for a
/// helper. It then wakes it on the caller's, and leaves the two to take turns there.
#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod cores {
    pub fn current() -> Option<usize> {
        // SAFETY: it takes no arguments.
        usize::try_from(unsafe { libc::sched_getcpu() })
            .ok()
            .filter(|&core| core < libc::CPU_SETSIZE as usize)
    }

    /// Moves this thread to another core, if it is on this one and may use others.
    pub fn leave(taken: Option<usize>) {
        let Some(core) = taken.filter(|_| taken == current()) else { return };
        let size = size_of::<libc::cpu_set_t>();
        // SAFETY: the sets are plain bits of the stated size, and `core` lies within them.
        unsafe {
            let mut allowed = std::mem::zeroed();
            if libc::sched_getaffinity(0, size, &mut allowed) == 0 {
                let mut others = allowed;
                libc::CPU_CLR(core, &mut others);
                libc::sched_setaffinity(0, size, &others);
                libc::sched_setaffinity(0, size, &allowed);
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod cores {
    pub fn current() -> Option<usize> {
        None
    }

    pub fn leave(_: Option<usize>) {}
}
