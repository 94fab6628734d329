//! Brings a machine along the golden run to the injection of each task in turn.

use faultlab_machine::machine::Machine;

use crate::forecast::Forecasts;
use crate::sweep::Sweep;
use crate::task::Task;
use crate::workers::map_chunks;

/// The most tasks that a thread takes at a time.
const CHUNK: usize = 512;
/// A short list is divided into this many chunks, so that all threads have work.
const CHUNKS: usize = 128;
/// The cursor runs whole blocks if it has further to go than this.
const MAX_SINGLE_STEPS: u64 = 32;
/// Restoring a checkpoint takes about as long as running this many steps.
const STEPS_PER_RESTORE: u64 = 20_000;

pub struct Cursor<'a> {
    sweep: &'a Sweep<'a>,
    /// The golden run at the current step.
    pub golden: Machine<'a>,
    /// A machine for faulted runs. `faulted.sync_with(&mut golden)` makes it a copy of `golden`.
    pub faulted: Machine<'a>,
    /// These begin anew with each chunk, so that they do not depend on the number of threads.
    pub forecasts: Forecasts,
}

impl<'a> Cursor<'a> {
    /// Returns a cursor at a step of the golden run.
    pub fn at(sweep: &'a Sweep<'a>, step: u64) -> Self {
        let checkpoints = &sweep.recording.checkpoints;
        let mut golden = checkpoints.restore(sweep.program, checkpoints.before(step));
        golden.golden_faults.clone_from(&sweep.golden.faults);
        golden.golden_io_reads = sweep.golden.io_reads.clone();
        let mut cursor =
            Self { sweep, faulted: golden.clone(), golden, forecasts: Forecasts::default() };
        cursor.step_to(step);
        cursor
    }

    /// Moves to `step`, which must not be earlier than the current step.
    pub fn advance_to(&mut self, step: u64) {
        if step > self.golden.steps + self.sweep.recording.spacing + STEPS_PER_RESTORE {
            *self = Self::at(self.sweep, step);
        } else {
            self.step_to(step);
        }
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
    map_task_chunks(sweep, tasks, run, |results| results).into_iter().flatten().collect()
}

/// Works like [`map_tasks`], but passes the results of each chunk of tasks through `digest`, on the
/// thread that has them in its cache.
pub fn map_task_chunks<'a, T, D: Send>(
    sweep: &'a Sweep<'a>,
    tasks: &[Task],
    run: impl Fn(Task, &mut Cursor<'a>) -> T + Sync,
    digest: impl Fn(Vec<T>) -> D + Sync,
) -> Vec<D> {
    let run_chunk = |cursor: &mut Cursor<'a>, tasks: &[Task]| {
        cursor.forecasts.clear();
        let mut results = Vec::with_capacity(tasks.len());
        for &task in tasks.iter().take_while(|_| !sweep.cancelled()) {
            cursor.advance_to(task.step);
            results.push(run(task, cursor));
        }
        digest(results)
    };
    let size = (tasks.len() / CHUNKS).clamp(1, CHUNK);
    map_chunks(sweep, tasks, size, |tasks| Cursor::at(sweep, tasks[0].step), run_chunk)
}
