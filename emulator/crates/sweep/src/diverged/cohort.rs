//! Takes neighbouring faults through the masked lanes, in stages.
//!
//! Each fault first runs by itself to a point that it shares with its neighbours. Between stages,
//! equal runs merge, runs that can rejoin the golden path do so, and the others are packed again.

use faultlab_machine::injection::{Injection, Landing, inject};
use faultlab_machine::machine::Machine;
use faultlab_machine::run::Shortcut;
use faultlab_masked::{Departure, Goal, Mode, Snapshot, Stage, Workspace};
use faultlab_uop::{End, LINE, Line, SlotSet, defect, flags_read_from};

use super::goals::Meeting;
use super::merging::{Follower, merge};
use super::{FEWEST_FAULTS, Finished, goals};
use crate::cursor::Cursor;
use crate::scalar::{Scalar, ScalarEnd};
use crate::sweep::Sweep;
use crate::task::Task;

/// Faults within this many steps share the point at which they enter the lanes. It is chosen within
/// the following `ENTRY_STEPS`. Both are less in a short run.
const NEIGHBOURHOOD: u64 = 768;
const ENTRY_STEPS: u64 = 1536;
/// Where faults are sparse, a neighbourhood may be longer until it has this many.
const NEIGHBOURS: usize = 64;
/// The length of the first stage. The stages double up to `LONG_STAGE`, and then grow more quickly.
const FIRST_STAGE: u64 = 24_000;
const LONG_STAGE: u64 = 300_000;
/// The goal of a stage ends every trace, so it must be passed at most once in this many steps.
const GOAL_INTERVAL: u64 = 500;
/// While fewer than one in this many runs can rejoin at a goal, only so few are tried.
const RARELY: usize = 16;

pub struct Cohort<'a> {
    sweep: &'a Sweep<'a>,
    faults: &'a [&'a [Injection]],
    tasks: &'a [Task],
    /// The result of each task. It stays `Diverged` if the task must be repeated as a scalar run.
    ends: Vec<ScalarEnd>,
    landings: Vec<Vec<Landing>>,
    followers: Vec<Follower>,
    /// Whether runs merge only if their step counts are equal.
    merges_only_in_step: bool,
    /// The number of ejected runs that have gone on with trimmed blocks, and the steps that they have
    /// taken in vain, because they went on to read stale flags.
    ejected: u64,
    wasted_steps: u64,
}

impl<'a> Cohort<'a> {
    pub fn run(
        sweep: &'a Sweep<'a>,
        faults: &'a [&'a [Injection]],
        tasks: &'a [Task],
    ) -> Vec<Finished> {
        let ends = tasks.iter().map(|_| ScalarEnd::Diverged).collect();
        let landings = vec![Vec::new(); tasks.len()];
        let mut cohort = Self {
            sweep,
            faults,
            tasks,
            ends,
            landings,
            followers: Vec::new(),
            merges_only_in_step: false,
            ejected: 0,
            wasted_steps: 0,
        };
        let again = cohort.run_some(&Vec::from_iter(0..tasks.len()));
        if !again.is_empty() {
            cohort.merges_only_in_step = true;
            cohort.run_some(&again);
        }
        sweep.count_finished(&cohort.ends);
        let results = cohort.ends.into_iter().zip(cohort.landings);
        tasks.iter().zip(results).map(|(&task, (end, landings))| (task, end, landings)).collect()
    }

    /// Runs the tasks with these indices. Returns those that were merged with a run that they turned
    /// out not to end like. That cannot happen with `merges_only_in_step`.
    fn run_some(&mut self, indices: &[usize]) -> Vec<usize> {
        let Sweep { golden, budget, .. } = *self.sweep;
        let mut cursor = Cursor::at(self.sweep, self.tasks[indices[0]].step).golden;
        let base: Vec<Line> = cursor.ram.lines().to_vec();
        cursor.ram.take_written();
        let mut workspace = Workspace::new(cursor.clone(), &base);
        let mut runs = self.start(indices, cursor, &mut workspace);
        let mut now = self.tasks[indices[indices.len() - 1]].step;
        let mut length = FIRST_STAGE.min(golden.run.steps / 8);
        while length > 0 && now + 2 * length < golden.run.steps && self.is_worth_a_stage(&runs) {
            let (end, watched) = (now + length, length.min(2 * FIRST_STAGE));
            let meeting = goals::choose(self.sweep, end - watched / 4, end..end + watched);
            if let Some(meeting) = meeting.filter(|each| each.visits * GOAL_INTERVAL <= watched) {
                runs = self.run_stage(runs, Some(meeting), meeting.step + length, &mut workspace);
            }
            (now, length) = (end, length * if length < LONG_STAGE { 2 } else { 5 });
        }
        // The runs that take much longer than the golden run are packed once more.
        for last_step in [golden.run.steps + golden.run.steps / 8, u64::MAX] {
            runs = self.run_stage(runs, None, last_step, &mut workspace);
        }
        let mut again = Vec::new();
        for follower in self.followers.drain(..).rev() {
            let is_known = !again.contains(&follower.leader);
            match follower.result(&self.ends[follower.leader], budget).filter(|_| is_known) {
                Some(end) => self.ends[follower.index] = end,
                None => again.push(follower.index),
            }
        }
        again.sort_unstable();
        again
    }

    /// Returns whether enough runs are left to pay for the search for a goal.
    fn is_worth_a_stage(&self, runs: &[(usize, Snapshot)]) -> bool {
        runs.len() >= if self.sweep.engines.mode == Mode::Automatic { FEWEST_FAULTS } else { 1 }
    }

    /// Injects each fault, and runs it to the point at which it enters the lanes.
    fn start(
        &mut self,
        mut indices: &[usize],
        mut cursor: Machine,
        workspace: &mut Workspace,
    ) -> Vec<(usize, Snapshot)> {
        let Sweep { golden, budget, .. } = *self.sweep;
        let mut runs = Vec::with_capacity(indices.len());
        while let Some(&first) = indices.first().filter(|_| !self.sweep.cancelled()) {
            let first = self.tasks[first].step;
            let remaining = golden.run.steps.saturating_sub(first);
            let is_near = |&(count, &index): &(usize, &usize)| {
                let distance = self.tasks[index].step - first;
                distance <= NEIGHBOURHOOD.min(remaining / 16)
                    || count < NEIGHBOURS && distance <= remaining / 256
            };
            let neighbours;
            (neighbours, indices) =
                indices.split_at(indices.iter().enumerate().take_while(is_near).count());
            let (last, length) =
                (self.tasks[neighbours[neighbours.len() - 1]].step, ENTRY_STEPS.min(remaining / 8));
            let meeting = goals::choose(self.sweep, last, last + length / 16..last + length);
            for &index in neighbours {
                advance_exactly(&mut cursor, self.tasks[index].step);
                workspace.copy(&cursor);
                let (machine, fault) =
                    (&mut workspace.machine, self.faults[self.tasks[index].fault]);
                self.landings[index].clear();
                let ran =
                    inject(machine, fault, budget, &mut self.landings[index]).and_then(|()| {
                        let Some(meeting) = &meeting else { return Ok(()) };
                        run_to(
                            machine,
                            meeting.goal,
                            meeting.step + 2 * length,
                            budget,
                            golden.trim,
                        )
                    });
                match ran {
                    Ok(()) if golden.trim && machine.loaded_flags => {}
                    Ok(()) => runs.push((index, workspace.save())),
                    Err(end) => self.finish(index, machine, Some(end)),
                }
            }
        }
        runs
    }

    /// Records the result of a run that has ended, or else finishes it on the scalar engine.
    fn finish(&mut self, index: usize, machine: &mut Machine, end: Option<End>) {
        let (task, trim) = (self.tasks[index], self.sweep.golden.trim);
        let (scalar, first) =
            (Scalar::after_diverging(self.sweep, task), &self.faults[task.fault][0]);
        let result = scalar.finish(machine, first, end.map_or(Ok(()), Err), trim);
        if !(trim && machine.loaded_flags) {
            self.ends[index] = match result {
                ScalarEnd::Ended(run, outputs) => {
                    ScalarEnd::Ended(run.with_shortcut(Shortcut::Masked), outputs)
                }
                other => other,
            };
        }
    }

    /// Finishes an ejected run, unless it is likely to be quicker to repeat it with whole blocks.
    fn finish_ejected(&mut self, index: usize, machine: &mut Machine) {
        let ejected_at = machine.steps;
        if (ejected_at - self.tasks[index].step) * self.ejected < self.wasted_steps / 2 {
            return;
        }
        self.finish(index, machine, None);
        self.ejected += 1;
        if self.sweep.golden.trim && machine.loaded_flags {
            self.wasted_steps += machine.steps - ejected_at;
        }
    }

    /// Returns the runs that are parked at the end of the stage.
    fn run_stage(
        &mut self,
        mut runs: Vec<(usize, Snapshot)>,
        meeting: Option<Meeting>,
        last_step: u64,
        workspace: &mut Workspace,
    ) -> Vec<(usize, Snapshot)> {
        let Sweep { program, start, golden, budget, engines, progress, .. } = *self.sweep;
        self.followers.extend(merge(&mut runs, self.merges_only_in_step));
        let (indices, snapshots): (Vec<usize>, Vec<Snapshot>) = runs.into_iter().unzip();
        let Some(now) = snapshots.first().map(|first| first.registers.steps) else {
            return Vec::new();
        };
        let outputs =
            start.outputs.iter().flat_map(|bytes| bytes.start / LINE..bytes.end.div_ceil(LINE));
        let mut result_lines: Vec<usize> = outputs.collect();
        result_lines.sort_unstable();
        let expected_end = if now < golden.run.steps { golden.run.steps } else { budget };
        let goal = meeting.map(|meeting| meeting.goal);
        let stage = Stage {
            budget,
            goal,
            entry: start.registers.at.pc,
            last_step,
            patience: expected_end.saturating_sub(now) / 8,
            result_lines: &result_lines,
            is_cancelled: &|| progress.cancelled.load(std::sync::atomic::Ordering::Relaxed),
        };
        let live_flags = |at| {
            if defect!("live flags are cleared before runs merge") {
                SlotSet::EMPTY
            } else {
                flags_read_from(program, at)
            }
        };
        let stale = goal
            .filter(|_| golden.trim)
            .map(|goal| (goal.at, SlotSet::FLAGS - live_flags(goal.at)));
        let (mut parked, mut rejoined, mut tried) = (Vec::with_capacity(indices.len()), 0, 0);
        let mut receive = |lane: usize, workspace: &mut Workspace, departure| {
            let (index, machine) = (indices[lane], &mut workspace.machine);
            match departure {
                Departure::Ended(end) => self.finish(index, machine, Some(end)),
                Departure::Ejected => self.finish_ejected(index, machine),
                Departure::Parked if golden.trim && machine.loaded_flags => {}
                Departure::Parked => {
                    // Flags that nothing reads must not keep runs from merging.
                    for (_, flags) in stale.iter().filter(|(at, _)| *at == machine.at) {
                        flags.indices().for_each(|flag| machine.slots[flag] = 0);
                    }
                    let snapshot = workspace.save();
                    let is_promising = tried <= RARELY * (rejoined + 1) || lane % RARELY == 0;
                    if let Some(Meeting { step, .. }) = meeting.filter(|_| is_promising) {
                        tried += 1;
                        let scalar = Scalar::after_diverging(self.sweep, self.tasks[index]);
                        if let Some(end) =
                            scalar.rejoin_soon(&mut workspace.machine, step, golden.trim)
                        {
                            (self.ends[index], rejoined) = (end, rejoined + 1);
                            return;
                        }
                    }
                    parked.push((index, snapshot));
                }
            }
        };
        engines.with(program, workspace.base.len(), golden.trim, |engine| {
            engine.run(&stage, workspace, snapshots, &mut receive);
        });
        // Runs that are in the same place share a batch.
        parked.sort_unstable_by_key(|(index, own)| {
            (goal.is_none_or(|goal| goal.at != own.registers.at), *index)
        });
        parked
    }
}

/// Brings the golden run to a step, with all of its flags correct.
fn advance_exactly(cursor: &mut Machine, step: u64) {
    if let Err(end) = cursor.advance_to(step, step, false) {
        assert!(end == End::Hang, "the golden run is deterministic");
    }
}

/// Runs a machine to a goal, or until its step count reaches `last_step`.
fn run_to(
    machine: &mut Machine,
    goal: Goal,
    last_step: u64,
    budget: u64,
    trim: bool,
) -> Result<(), End> {
    let (sp, mut from) = (usize::from(machine.program.isa.stack_pointer()), goal.first_step);
    while machine.advance_until(goal.at, from, last_step, budget, trim)?
        && machine.slots[sp] != goal.sp
    {
        from = machine.steps + 1;
    }
    Ok(())
}
