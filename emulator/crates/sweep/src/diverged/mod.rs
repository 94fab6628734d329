//! Runs the faults that have left the golden path.

use faultlab_machine::injection::{Injection, Landing};

use crate::cursor::map_tasks;
use crate::scalar::{Scalar, ScalarEnd};
use crate::sweep::Sweep;
use crate::task::Task;

/// Runs each task until it ends or rejoins, and returns the results in any order. The tasks are
/// sorted by step. The visits of the landings count from the task's step.
///
/// Values that were dead on the golden path may matter off it, so each fault restarts from its
/// injection.
pub fn run(
    sweep: &Sweep,
    faults: &[&[Injection]],
    tasks: &[Task],
) -> Vec<(Task, ScalarEnd, Vec<Landing>)> {
    map_tasks(sweep, tasks, |task, cursor| {
        // A task may join the lanes once more, after the checkpoint at which it left.
        let first_lane_checkpoint = match task.departure {
            Some(departure) if departure.count == 1 => departure.checkpoint + 1,
            _ => usize::MAX,
        };
        let next_checkpoint = sweep.recording.checkpoints.step_after(task.step).unwrap_or(0);
        let scalar = Scalar { sweep, next_checkpoint, first_lane_checkpoint };
        let (fault, mut landings) = (faults[task.fault], Vec::new());
        let end = scalar.run(&mut cursor.faulted, &mut cursor.golden, fault, &mut landings);
        (task, end, landings)
    })
}
