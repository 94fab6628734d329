//! Brings a machine along the golden run to the injection of each task in turn.

use faultlab_machine::machine::Machine;
use rayon::prelude::*;

use crate::sweep::Sweep;
use crate::task::Task;

/// The most tasks that share one pass along the golden run.
const CHUNK: usize = 256;
/// The cursor runs whole blocks if it has further to go than this.
const MAX_SINGLE_STEPS: u64 = 32;

pub struct Cursor<'a> {
    sweep: &'a Sweep<'a>,
    /// The golden run at the current step.
    pub golden: Machine<'a>,
    /// A machine for faulted runs. `faulted.sync_with(&mut golden)` makes it a copy of `golden`.
    pub faulted: Machine<'a>,
}

impl<'a> Cursor<'a> {
    /// Returns a cursor at a step of the golden run.
    pub fn at(sweep: &'a Sweep<'a>, step: u64) -> Self {
        let checkpoints = &sweep.recording.checkpoints;
        let mut golden = checkpoints.restore(sweep.program, checkpoints.before(step));
        golden.golden_faults.clone_from(&sweep.golden.faults);
        golden.golden_io_reads = sweep.golden.io_reads.clone();
        let mut cursor = Self { sweep, faulted: golden.clone(), golden };
        cursor.step_to(step);
        cursor
    }

    /// Moves to `step`, which must not be earlier than the current step.
    pub fn advance_to(&mut self, step: u64) {
        if self.is_far_from(step) {
            *self = Self::at(self.sweep, step);
        } else {
            self.step_to(step);
        }
    }

    /// Returns whether a checkpoint is the quicker way to a later step.
    pub fn is_far_from(&self, step: u64) -> bool {
        step > self.golden.steps + 2 * self.sweep.recording.spacing
    }

    fn step_to(&mut self, step: u64) {
        if step > self.golden.steps + MAX_SINGLE_STEPS {
            // With `step` as the budget, no block runs beyond it.
            self.golden.advance_to(step, step, false).expect("the golden run is deterministic");
        }
        while self.golden.steps < step {
            self.golden.step(u64::MAX, |_| {}).expect("the golden run is deterministic");
        }
    }
}

/// Calls `run` for each task on all threads, with a cursor at the task's step, and returns the
/// results in order. The tasks must be sorted by step. Results are missing if the sweep is
/// cancelled.
pub fn map_tasks<'a, T: Send>(
    sweep: &'a Sweep<'a>,
    tasks: &[Task],
    run: impl Fn(Task, &mut Cursor<'a>) -> T + Sync,
) -> Vec<T> {
    let run_chunk = |tasks: &[Task]| {
        let mut cursor = Cursor::at(sweep, tasks[0].step);
        let run_task = |&task: &Task| {
            cursor.advance_to(task.step);
            run(task, &mut cursor)
        };
        tasks.iter().take_while(|_| !sweep.cancelled()).map(run_task).collect::<Vec<T>>()
    };
    let size = (tasks.len() / (16 * rayon::current_num_threads())).clamp(1, CHUNK);
    let chunks: Vec<_> = tasks.par_chunks(size).with_max_len(1).map(run_chunk).collect();
    chunks.into_iter().flatten().collect()
}
