//! Runs a list of faults on one stimulus, on all threads.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use faultlab_machine::injection::{Injection, Landing};
use faultlab_machine::program::Program;
use faultlab_machine::run::{Run, Shortcut};
use faultlab_masked::Pool;
use faultlab_uop::defect;

use crate::cursor::{Cursor, map_tasks};
use crate::difference::Difference;
use crate::diverged;
use crate::lanes::{self, Ending};
use crate::liveness::Liveness;
use crate::overwrites::remove_equivalent;
use crate::recording::{Golden, Recording, Start};
use crate::rejoin::LoopHeads;
use crate::scalar::{Scalar, ScalarEnd};
use crate::task::Task;

/// The results of analysing a recording, which rejoining and the lanes need.
pub struct Analysis {
    pub liveness: Liveness,
    pub heads: LoopHeads,
}

impl Analysis {
    pub fn new(program: &Program, start: &Start, golden: &Golden, recording: &Recording) -> Self {
        let liveness = Liveness::new(program, start, golden, recording);
        Self { heads: LoopHeads::new(&recording.checkpoints, &liveness), liveness }
    }
}

/// Lets another thread read the progress of a sweep, and cancel it.
#[derive(Default)]
pub struct Progress {
    pub started: AtomicUsize,
    pub cancelled: AtomicBool,
}

pub struct Sweep<'a> {
    pub program: &'a Program,
    pub start: &'a Start,
    pub golden: &'a Golden,
    pub recording: &'a Recording,
    /// Without an analysis, no fault rejoins.
    pub analysis: Option<&'a Analysis>,
    pub budget: u64,
    pub engines: &'a Pool,
    pub progress: &'a Progress,
}

/// A run, a row of outputs and a row of landings for each fault.
pub struct Results {
    pub runs: Vec<Run>,
    pub outputs: Vec<u8>,
    /// The visits count from the start of the call. An injection that never took place has zeros.
    pub landings: Vec<Landing>,
}

impl Results {
    fn set(&mut self, task: Task, run: Run, outputs: &[u8]) {
        let has_restarted = task.departure.is_some() && run.shortcut != Shortcut::Masked as u16;
        self.runs[task.fault] =
            if has_restarted { run.with_shortcut(Shortcut::Restarted) } else { run };
        self.outputs[task.fault * outputs.len()..][..outputs.len()].copy_from_slice(outputs);
    }
}

impl Sweep<'_> {
    /// Runs the faults. The results are meaningless if the sweep is cancelled.
    pub fn run(&self, faults: &[&[Injection]]) -> Results {
        let golden_outputs = self.golden.outputs(self.start);
        let later = faults.first().map_or(0, |injections| injections.len() - 1);
        let mut results = Results {
            runs: vec![self.golden.run.with_shortcut(Shortcut::NotInjected); faults.len()],
            outputs: golden_outputs.repeat(faults.len()),
            landings: vec![[0; 2]; faults.len() * later],
        };
        let task = |(fault, injections): (usize, &&[Injection])| {
            let step = self.recording.visits.step_of(injections[0].address, injections[0].visit)?;
            Some(Task { fault, step, departure: None })
        };
        let mut tasks: Vec<Task> = faults.iter().enumerate().filter_map(task).collect();
        tasks.sort_by_key(|task| (task.step, task.fault));
        let equivalent = remove_equivalent(self, faults, &mut tasks);
        self.progress.started.fetch_add(equivalent.len(), Ordering::Relaxed);
        let mut ends =
            map_tasks(self, &tasks, |task, cursor| self.run_scalar(faults, task, cursor));
        while !ends.is_empty() && !self.cancelled() {
            let (mut rejoined, mut differences, mut off_path) =
                (Vec::new(), Vec::new(), Vec::new());
            for (task, ending, landings) in ends {
                for (index, [address, visits]) in (task.fault * later..).zip(landings) {
                    results.landings[index] =
                        [address, visits + self.recording.visits.before(address, task.step)];
                }
                match ending {
                    ScalarEnd::Ended(run, outputs) => results.set(task, run, &outputs),
                    ScalarEnd::Rejoined(run, difference) if difference.is_empty() => {
                        results.set(task, run.with_shortcut(Shortcut::Rejoined), &golden_outputs);
                    }
                    ScalarEnd::Rejoined(run, difference) => {
                        rejoined.push((task, run));
                        differences.push(difference);
                    }
                    ScalarEnd::Diverged => off_path.push(task),
                }
            }
            if let Some(Analysis { liveness, .. }) = self.analysis {
                off_path.extend(self.run_lanes(liveness, &rejoined, differences, &mut results));
            }
            off_path.sort_by_key(|task| (task.step, task.fault));
            ends = diverged::run(self, faults, &off_path);
        }
        for (fault, original) in equivalent {
            results.runs[fault] = results.runs[original].with_shortcut(Shortcut::Merged);
            let size = golden_outputs.len();
            results.outputs.copy_within(original * size..(original + 1) * size, fault * size);
        }
        results
    }

    pub fn cancelled(&self) -> bool {
        self.progress.cancelled.load(Ordering::Relaxed)
    }

    /// Runs a task from its injection until it ends, rejoins or diverges.
    fn run_scalar(
        &self,
        faults: &[&[Injection]],
        task: Task,
        cursor: &mut Cursor,
    ) -> (Task, ScalarEnd, Vec<Landing>) {
        let scalar = Scalar::first(self, task);
        let (fault, mut landings) = (faults[task.fault], Vec::new());
        let end = scalar.run(&mut cursor.faulted, &mut cursor.golden, fault, &mut landings);
        self.progress.started.fetch_add(1, Ordering::Relaxed);
        (task, end, landings)
    }

    /// Finishes the rejoined runs in the lanes, and returns the tasks that left the golden path.
    fn run_lanes(
        &self,
        liveness: &Liveness,
        rejoined: &[(Task, Run)],
        differences: Vec<Difference>,
        results: &mut Results,
    ) -> Vec<Task> {
        let (endings, golden_outputs) =
            (lanes::run(self, liveness, differences), self.golden.outputs(self.start));
        let (mut firsts, mut again) = (Vec::new(), Vec::new());
        for (number, &(task, run)) in rejoined.iter().enumerate() {
            let (first, shortcut) = match endings[number] {
                Ending::Merged(earlier) => (firsts[earlier], Shortcut::Merged),
                _ => (number, Shortcut::Lane),
            };
            firsts.push(first);
            let run =
                if defect!("merged faults share their counts") { rejoined[first].1 } else { run };
            match &endings[first] {
                Ending::Golden => results.set(task, run.with_shortcut(shortcut), &golden_outputs),
                Ending::Finished(outputs) => {
                    results.set(task, run.with_shortcut(shortcut), outputs)
                }
                Ending::Left(checkpoint) => {
                    again.push(task.after_leaving(*checkpoint, rejoined[first].0.fault))
                }
                Ending::Merged(_) => unreachable!("the first of a set is not merged"),
            }
        }
        again
    }
}
