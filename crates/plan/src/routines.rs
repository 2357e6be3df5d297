//! The schedules of a stage that factorises or solves.

use matforge_ir::Element;
use matforge_loops::{Assembly, Linear, Machine, Schedule, Stage};

use crate::candidates::Candidate;

/// The largest matrices that get a lane each. A vector of larger ones leaves the first-level cache, and their
/// rows fill vectors well enough.
const MAX_SIZE_IN_LANES: usize = 32;
/// All right sides are solved in one piece of code if it has at most this many multiply-adds.
const MAX_WRITTEN_OUT_WORK: usize = 256;

/// With a problem in each lane, with a right side in each, or with vectors along the rows of a workspace.
pub fn candidates(stage: &Stage, linear: &Linear, element: Element, machine: Machine) -> Vec<Candidate> {
    let (routine, last, width) = (linear.routine, linear.matrix_axes()[1], machine.lanes(element));
    let extent = |axis: usize| stage.expected_extent(Some(axis));
    let size = stage.extents[last - 1].fixed().unwrap_or(usize::MAX);
    let batch = (0..stage.rank)
        .filter(|&axis| stage.splits_along(axis))
        .max_by_key(|&axis| extent(axis).min(8 * width));
    let batch = stage.advice.row_axis.or(batch);
    let batch = batch.filter(|&axis| extent(axis) > 1 && size <= MAX_SIZE_IN_LANES);
    let mut schedules = vec![];
    if linear.written_out_size(&stage.extents).is_none() {
        // A factor that is shared by all right sides is best not copied into every lane.
        let varies = |&axis: &usize| 2 * extent(axis) >= width && linear.operands[0].depends_on(Some(axis));
        let [along, across] = batch.filter(varies).map_or([last, last - 1], |axis| [axis, last]);
        schedules.push(Schedule::plain(Some(along), Some(across), width));
    } else {
        let columns = stage.extents[last].fixed();
        let is_short = columns.is_some_and(|columns| size * size * columns <= MAX_WRITTEN_OUT_WORK);
        let across = (is_short || !routine.has_right_sides()).then_some(last);
        schedules.extend(batch.map(|axis| Schedule::plain(Some(axis), across, width)));
        if routine.has_right_sides()
            && (extent(last) > 1 && stage.advice.row_axis.is_none() || batch.is_none())
        {
            schedules.push(Schedule::plain(Some(last), Some(last - 1), width));
        } else if batch.is_none() {
            schedules.push(Schedule::plain(None, None, 1));
        }
    }
    let candidate = |schedule| {
        let schedule = Schedule { gather: Assembly::Shuffles, scatter: Assembly::Shuffles, ..schedule };
        Candidate { schedule, bound: 0.0, guess: 0.0 }
    };
    schedules.into_iter().map(candidate).collect()
}
