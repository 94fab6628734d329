//! Makes the golden runs of many stimuli.

use faultlab_masked::{Departure, Stage, Workspace};
use rayon::prelude::*;

use super::{MOST_STIMULI, Stimuli, snapshot};
use crate::recording::{Golden, Start};

impl Stimuli<'_> {
    /// Returns the golden run of each start. Some are missing if the work is cancelled.
    pub fn golden(&self, starts: &[Start], budget: u64) -> Vec<Golden> {
        let Some((first, others)) = starts.split_first() else { return Vec::new() };
        // The first run shows how long the others are likely to be.
        let mut all = vec![Golden::new(self.program, first, budget)];
        let (steps, trim) = (all[0].run.steps, all[0].trim);
        if self.suits_lanes(others.len(), steps) {
            let batches = others.len().div_ceil(MOST_STIMULI).max(1);
            let batches = others.par_chunks(others.len().div_ceil(batches).max(1));
            all.par_extend(batches.flat_map_iter(|own| self.in_lanes(own, steps, trim, budget)));
        } else {
            let wanted = others.par_iter().filter(|_| !self.is_cancelled());
            all.par_extend(wanted.map(|start| Golden::new(self.program, start, budget)));
        }
        all
    }

    fn in_lanes(&self, starts: &[Start], steps: u64, trim: bool, budget: u64) -> Vec<Golden> {
        let first = starts[0].machine(self.program);
        let base = first.ram.lines().to_vec();
        let snapshots = starts.iter().map(|start| snapshot(&start.machine(self.program), &base));
        let stage = Stage {
            budget,
            goal: None,
            entry: starts[0].registers.at.pc,
            last_step: u64::MAX,
            // Golden runs are alike, so their traces are very likely to be used again.
            patience: steps / 2,
            result_lines: &Vec::from_iter(0..base.len()),
            is_cancelled: &|| self.is_cancelled(),
        };
        let mut all: Vec<Option<Golden>> = starts.iter().map(|_| None).collect();
        let mut receive = |lane: usize, workspace: &mut Workspace, departure| {
            let machine = &mut workspace.machine;
            let end = match departure {
                Departure::Ended(end) => end,
                Departure::Parked | Departure::Ejected => machine.run_to_end(budget, trim),
            };
            // A snapshot lacks the address of a fault's access, which an error message gives.
            let is_valid = machine.exceptions.fault.is_none() && !(trim && machine.loaded_flags);
            all[lane] = is_valid.then(|| Golden::of(machine, &starts[lane], end, trim));
        };
        self.engines.with(self.program, base.len(), trim, |engine| {
            engine.run(
                &stage,
                &mut Workspace::new(first, &base),
                snapshots.collect(),
                &mut receive,
            );
        });
        let wanted = all.into_iter().zip(starts).take_while(|_| !self.is_cancelled());
        wanted
            .map(|(own, start)| own.unwrap_or_else(|| Golden::new(self.program, start, budget)))
            .collect()
    }
}
