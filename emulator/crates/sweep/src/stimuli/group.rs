//! Takes faulted runs from their injections to their ends, in groups.
//!
//! The runs of a group have their injections close together. Each runs by itself to a common point.
//! There the equal runs of each call merge, and the others go through the lanes.

use std::sync::atomic::Ordering;

use faultlab_machine::endless::finish_faulted;
use faultlab_machine::injection::{Landing, inject};
use faultlab_machine::machine::Machine;
use faultlab_machine::run::{Run, Shortcut};
use faultlab_masked::{Departure, Snapshot, Stage, Workspace};
use faultlab_uop::{End, LINE, Line, SlotSet, defect, flags_read_from};

use super::locate::advance_to;
use super::meeting::Meeting;
use super::{Call, FEWEST_RUNS, Stimuli, snapshot};
use crate::diverged::merging::merge;
use crate::hang::Period;
use crate::scalar::ScalarEnd;

/// A batch of lanes costs about this many scalar runs, however few lanes it has.
const BATCH_COST: u64 = 5;
const LARGEST_GROUP: usize = 1024;
/// A scalar run is checked for a repeated state after this many steps, and then whenever its length
/// has doubled. Each check lasts for `LONGEST_PERIOD` steps.
const FIRST_CHECK: u64 = 8192;
const LONGEST_PERIOD: u64 = 512;

/// A fault on a call, with the step of its first injection.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Task {
    pub step: u64,
    pub call: usize,
    pub fault: usize,
}

pub struct Finished {
    pub task: Task,
    pub run: Run,
    pub outputs: Vec<u8>,
    /// The visits count from the task's step.
    pub landings: Vec<Landing>,
}

pub struct Worker<'a> {
    pub stimuli: Stimuli<'a>,
    pub calls: &'a [Call<'a>],
    /// The golden run of each call, at no later step than its next task.
    pub cursors: Vec<Machine<'a>>,
    pub trim: bool,
}

impl Worker<'_> {
    /// Runs tasks that are sorted by step. Also returns, in that order, those that must be repeated
    /// with whole blocks.
    pub fn run(mut self, mut tasks: &[Task]) -> (Vec<Finished>, Vec<Task>) {
        let (mut finished, mut again) = (Vec::with_capacity(tasks.len()), Vec::new());
        while !tasks.is_empty() && !self.stimuli.is_cancelled() {
            let mut group = tasks[..self.group_size(tasks)].to_vec();
            tasks = &tasks[group.len()..];
            let (meeting, before) = (self.meeting(&group), finished.len());
            group.sort_by_key(|task| task.call);
            let mut landings = vec![Vec::new(); group.len()];
            let ends = self.run_group(&group, meeting.as_ref(), &mut landings);
            for ((task, end), landings) in group.into_iter().zip(ends).zip(landings) {
                match end {
                    ScalarEnd::Ended(run, outputs) => {
                        finished.push(Finished { task, run, outputs, landings });
                    }
                    _ => again.push(task),
                }
            }
            self.stimuli.progress.started.fetch_add(finished.len() - before, Ordering::Relaxed);
        }
        again.sort_unstable();
        (finished, again)
    }

    fn steps_after(&self, task: Task) -> u64 {
        self.calls[task.call].golden.run.steps.saturating_sub(task.step)
    }

    /// Takes tasks while it costs less to bring all to the last one than to start another batch.
    fn group_size(&self, tasks: &[Task]) -> usize {
        let mut scalar_steps = 0;
        let is_near = |(count, pair): &(u64, &[Task])| {
            scalar_steps += count * (pair[1].step - pair[0].step);
            scalar_steps <= BATCH_COST * self.steps_after(pair[1])
        };
        1 + (1..).zip(tasks.windows(2)).take(LARGEST_GROUP - 1).take_while(is_near).count()
    }

    fn meeting(&self, group: &[Task]) -> Option<Meeting> {
        let last = group[group.len() - 1];
        if !self.stimuli.suits_lanes(group.len(), self.steps_after(last)) {
            return None;
        }
        let (scout, end) =
            (self.cursors[last.call].clone(), self.calls[last.call].golden.run.steps);
        Meeting::after(scout, last.step, end, self.trim)
    }

    /// Runs tasks that are sorted by call, and then by step. A result is `Diverged` if its task must
    /// be repeated with whole blocks.
    fn run_group(
        &mut self,
        tasks: &[Task],
        meeting: Option<&Meeting>,
        landings: &mut [Vec<Landing>],
    ) -> Vec<ScalarEnd> {
        let (program, trim) = (self.stimuli.program, self.trim);
        let stale = meeting.filter(|_| trim).map(|it| flags_read_from(program, it.goal.at));
        let stale = SlotSet::FLAGS - stale.unwrap_or(SlotSet::FLAGS);
        let mut ends: Vec<_> = tasks.iter().map(|_| ScalarEnd::Diverged).collect();
        let (mut leaders, mut followers, mut next) = (Vec::new(), Vec::new(), 0);
        for own in tasks.chunk_by(|one, other| one.call == other.call) {
            let (call, mut runs) = (own[0].call, Vec::new());
            let (budget, mut machine) = (self.calls[call].budget, self.cursors[call].clone());
            for (index, &task) in (next..).zip(own).take_while(|_| !self.stimuli.is_cancelled()) {
                advance_to(&mut self.cursors[call], task.step);
                machine.sync_with(&mut self.cursors[call]);
                let fault = self.calls[call].faults[task.fault];
                let injected = inject(&mut machine, fault, budget, &mut landings[index]);
                let arrived = injected.and_then(|()| match meeting {
                    Some(meeting) => meeting.attend(&mut machine, budget, trim),
                    None => Ok(false),
                });
                match (arrived, meeting) {
                    (Ok(true), Some(meeting)) if !(trim && machine.loaded_flags) => {
                        // Flags that nothing reads must not keep runs from merging.
                        stale.indices().for_each(|flag| machine.slots[flag] = 0);
                        runs.push((index, snapshot(&machine, &meeting.base)));
                    }
                    _ => ends[index] = self.finish(task, &mut machine, arrived.err(), None),
                }
            }
            // Runs of different calls do not merge, as their budgets and golden runs may differ.
            followers.extend(merge(&mut runs, true));
            leaders.extend(runs);
            next += own.len();
        }
        if let Some(meeting) = meeting.filter(|_| !leaders.is_empty()) {
            self.run_lanes(tasks, leaders, &meeting.base, &mut ends);
        }
        for follower in followers {
            let budget = self.calls[tasks[follower.index].call].budget;
            if let Some(ScalarEnd::Ended(run, outputs)) =
                follower.result(&ends[follower.leader], budget)
            {
                ends[follower.index] =
                    ScalarEnd::Ended(run.with_shortcut(Shortcut::Merged), outputs);
            }
        }
        ends
    }

    /// Finishes runs, each of which has its index in `tasks` and `ends`.
    fn run_lanes(
        &self,
        tasks: &[Task],
        runs: Vec<(usize, Snapshot)>,
        base: &[Line],
        ends: &mut [ScalarEnd],
    ) {
        let Stimuli { program, engines, .. } = self.stimuli;
        let (indices, snapshots): (Vec<usize>, Vec<Snapshot>) = runs.into_iter().unzip();
        let outputs = self.calls[0].start.outputs.iter();
        let outputs = outputs.flat_map(|bytes| bytes.start / LINE..bytes.end.div_ceil(LINE));
        let mut result_lines: Vec<usize> = outputs.collect();
        result_lines.sort_unstable();
        let budgets = indices.iter().map(|&index| self.calls[tasks[index].call].budget);
        let budget = if defect!("stimuli in the lanes share the largest budget") {
            budgets.max()
        } else {
            budgets.min()
        };
        let steps = self.steps_after(tasks[indices[0]]);
        let stage = Stage {
            budget: budget.expect("there are runs"),
            goal: None,
            entry: self.calls[0].start.registers.at.pc,
            last_step: u64::MAX,
            // A fault on many calls goes the same way in each, and is likely to be run again.
            patience: if self.calls.len() >= FEWEST_RUNS { steps / 2 } else { steps / 32 },
            result_lines: &result_lines,
            is_cancelled: &|| self.stimuli.is_cancelled(),
        };
        let machine = Machine::new(program, &snapshots[0].registers, base.as_flattened());
        let mut workspace = Workspace::new(machine, base);
        let mut finish = |lane: usize, machine: &mut Machine, end, shortcut| {
            ends[indices[lane]] = self.finish(tasks[indices[lane]], machine, end, shortcut);
        };
        if !self.stimuli.suits_lanes(snapshots.len(), steps) {
            for (lane, snapshot) in snapshots.iter().enumerate() {
                workspace.load(snapshot);
                finish(lane, &mut workspace.machine, None, None);
            }
            return;
        }
        let mut receive = |lane: usize, workspace: &mut Workspace, departure| {
            let end = match departure {
                // A hang has only used up the smallest budget so far.
                Departure::Ended(end) if end != End::Hang => Some(end),
                _ => None,
            };
            finish(lane, &mut workspace.machine, end, Some(Shortcut::Masked));
        };
        engines.with(program, base.len(), self.trim, |engine| {
            engine.run(&stage, &mut workspace, snapshots, &mut receive);
        });
    }

    /// Returns the result of a run that has ended, or else finishes it on the scalar engine.
    fn finish(
        &self,
        task: Task,
        machine: &mut Machine,
        end: Option<End>,
        shortcut: Option<Shortcut>,
    ) -> ScalarEnd {
        let Call { start, faults, budget, .. } = self.calls[task.call];
        let (end, own) = match end {
            Some(end) => (end, Shortcut::None),
            None => match run_to_repetition(machine, budget, self.trim) {
                Ok(()) => (machine.run_to_end(budget, self.trim), Shortcut::Repeated),
                Err(end) => (end, Shortcut::None),
            },
        };
        if self.trim && machine.loaded_flags && !defect!("an unrecorded run keeps stale flags") {
            return ScalarEnd::Diverged;
        }
        let run = finish_faulted(machine, end, &faults[task.fault][0]);
        let outputs = start.read_outputs(&run, machine.ram.bytes(), &machine.slots);
        ScalarEnd::Ended(run.with_shortcut(shortcut.unwrap_or(own)), outputs)
    }
}

/// Runs until the whole state repeats, and then counts the further periods that fit the budget.
fn run_to_repetition(machine: &mut Machine, budget: u64, trim: bool) -> Result<(), End> {
    let first = machine.steps;
    loop {
        machine.advance_to(machine.steps + FIRST_CHECK.max(machine.steps - first), budget, trim)?;
        let (period, until) = (Period::starting_at(machine), machine.steps + LONGEST_PERIOD);
        while machine.steps < until {
            machine.advance(budget, trim)?;
            if period.is_closed_by(machine) {
                period.repeat(machine, budget);
                return Ok(());
            }
        }
    }
}
