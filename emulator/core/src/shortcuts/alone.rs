//! Runs one fault until it ends, repeats itself, or rejoins the fault-free path.

use super::hang::Lap;
use super::rejoin::{Difference, difference};
use crate::ending::{End, Run, Shortcut};
use crate::machine::Machine;
use crate::strike::{Landing, Strike, inject};
use crate::sweep::Sweep;

pub enum Fate {
    /// With its outputs.
    Ended(Run, Vec<u8>),
    /// The run is how it ends if it keeps to the fault-free path.
    Rejoined(Run, Difference),
}

pub struct Alone<'a> {
    pub sweep: &'a Sweep<'a>,
    /// With a difference left, it may rejoin only at this checkpoint or a later one.
    pub first_lane_checkpoint: usize,
}

impl Alone<'_> {
    /// `cursor` is the fault-free machine at the first strike; `machine` is its follower.
    pub fn run<'m>(
        &self,
        machine: &mut Machine<'m>,
        cursor: &mut Machine<'m>,
        fault: &[Strike],
        landings: &mut Vec<Landing>,
    ) -> Fate {
        let mut attempt = |trim| {
            machine.follow(cursor);
            landings.clear();
            let fate = inject(machine, fault, self.sweep.budget, landings)
                .and_then(|()| self.search(machine, trim))
                .unwrap_or_else(|end| self.ended(machine, end, Shortcut::None));
            (!(trim && machine.loaded_flags)).then_some(fate)
        };
        let fate = attempt(self.sweep.golden.trim).or_else(|| attempt(false));
        fate.expect("a run without trimmed blocks is always valid")
    }

    fn ended(&self, machine: &Machine, end: End, shortcut: Shortcut) -> Fate {
        let run = machine.finished(end).by(shortcut);
        let outputs = self.sweep.start.read_outputs(
            &run,
            |at| machine.ram.bytes()[at],
            |at| machine.slots[at],
        );
        Fate::Ended(run, outputs)
    }

    /// Watching slows a run down, so the longer it has failed, the rarer it gets.
    fn search(&self, machine: &mut Machine, trim: bool) -> Result<Fate, End> {
        let (budget, struck_at) = (self.sweep.budget, machine.steps);
        let mut lap: Option<Lap> = None;
        loop {
            let window = (4 * self.sweep.recording.spacing).max((machine.steps - struck_at) / 64);
            let until = machine.steps + window;
            while machine.steps < until {
                if let Some(fate) = self.try_to_rejoin(machine) {
                    return Ok(fate);
                }
                machine.advance(budget, trim)?;
                if let Some(lap) = lap.as_ref().filter(|lap| lap.is_closed_by(machine)) {
                    lap.repeat(machine, budget);
                    let end = machine.run_to_end(budget, trim);
                    return Ok(self.ended(machine, end, Shortcut::Repeated));
                }
            }
            machine.advance_to(machine.steps + (machine.steps - struck_at) / 4, budget, trim)?;
            lap = Some(Lap::starting_at(machine));
        }
    }

    #[inline]
    fn try_to_rejoin(&self, machine: &Machine) -> Option<Fate> {
        let Sweep { recording, analysis, golden, budget, .. } = self.sweep;
        let (analysis, checkpoints) = ((*analysis)?, &recording.checkpoints);
        analysis.heads.candidates(machine, checkpoints).iter().find_map(|&index| {
            let there = &checkpoints.list[index].registers;
            let steps = machine.steps + (golden.run.steps - there.steps);
            let cycles = machine.cycles + (golden.run.cycles - there.cycles);
            if steps > *budget {
                return None;
            }
            let difference = difference(machine, checkpoints, &analysis.liveness, index)?;
            let allowed = difference.changes.is_empty() || index >= self.first_lane_checkpoint;
            let run = Run { steps, cycles, alarmed: machine.alarmed.into(), ..golden.run };
            allowed.then_some(Fate::Rejoined(run, difference))
        })
    }
}
