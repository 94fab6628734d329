//! Runs one fault until the run ends, repeats its state, or rejoins the golden path.

use faultlab_machine::endless::finish_faulted;
use faultlab_machine::injection::{Injection, Landing, inject};
use faultlab_machine::machine::Machine;
use faultlab_machine::run::{Run, Shortcut};
use faultlab_machine::undescribed::BusState;
use faultlab_uop::{End, defect};

use crate::difference::Difference;
use crate::hang::Period;
use crate::sweep::Sweep;

/// A run that goes on for this many checkpoint intervals after its injection is checked for a hang.
const SUSPECTED_HANG: u64 = 4;
/// The least number of consecutive steps in which the run is checked. A hang is cut short only if
/// its period fits such a window.
const MIN_WINDOW: u64 = 256;

pub enum ScalarEnd {
    /// The run has ended, with these outputs.
    Ended(Run, Vec<u8>),
    /// The run has rejoined. The record says how it ends if it stays on the golden path.
    Rejoined(Run, Difference),
    /// The run has not rejoined soon, and is left to [`crate::diverged::run`].
    Diverged,
}

pub struct Scalar<'a> {
    pub sweep: &'a Sweep<'a>,
    /// The step of the first checkpoint after the injection, or 0 if there is none.
    pub next_checkpoint: u64,
    /// A run that still differs in data may rejoin only at this checkpoint or a later one.
    pub first_lane_checkpoint: usize,
}

impl Scalar<'_> {
    /// Runs the fault on `machine`, which first copies `cursor`, the golden run at the first
    /// injection.
    pub fn run<'m>(
        &self,
        machine: &mut Machine<'m>,
        cursor: &mut Machine<'m>,
        fault: &[Injection],
        landings: &mut Vec<Landing>,
    ) -> ScalarEnd {
        let mut attempt = |trim| {
            machine.sync_with(cursor);
            landings.clear();
            let ending = inject(machine, fault, self.sweep.budget, landings)
                .and_then(|()| self.search(machine, &fault[0], trim))
                .unwrap_or_else(|end| self.ended(machine, &fault[0], end, Shortcut::None));
            (!(trim && machine.loaded_flags)).then_some(ending)
        };
        let ending = attempt(self.sweep.golden.trim).or_else(|| attempt(false));
        ending.expect("a run without trimmed blocks is always valid")
    }

    fn ended(
        &self,
        machine: &Machine,
        first: &Injection,
        end: End,
        shortcut: Shortcut,
    ) -> ScalarEnd {
        let run = finish_faulted(machine, end, first).with_shortcut(shortcut);
        ScalarEnd::Ended(
            run,
            self.sweep.start.read_outputs(&run, machine.ram.bytes(), &machine.slots),
        )
    }

    /// Runs on, and checks for a rejoin or a repeated state. The checks slow the run down, so they
    /// become rarer the longer they fail.
    fn search(
        &self,
        machine: &mut Machine,
        first: &Injection,
        trim: bool,
    ) -> Result<ScalarEnd, End> {
        let Sweep { budget, recording, .. } = *self.sweep;
        let injected_at = machine.steps;
        // Most faults do not change the path, so the first check is at the next checkpoint.
        machine.advance_to(self.next_checkpoint, budget, trim)?;
        let mut period: Option<Period> = None;
        loop {
            let window =
                (2 * recording.spacing).max(MIN_WINDOW).max((machine.steps - injected_at) / 128);
            let until = machine.steps + window;
            while machine.steps < until {
                if let Some(ending) = self.try_to_rejoin(machine) {
                    return Ok(ending);
                }
                machine.advance(budget, trim)?;
                if let Some(period) = period.as_ref().filter(|period| period.is_closed_by(machine))
                {
                    period.repeat(machine, budget);
                    let end = machine.run_to_end(budget, trim);
                    return Ok(self.ended(machine, first, end, Shortcut::Repeated));
                }
            }
            machine.advance_to(2 * machine.steps - injected_at, budget, trim)?;
            let long = machine.steps - injected_at > SUSPECTED_HANG * recording.spacing;
            period = long.then(|| Period::starting_at(machine));
        }
    }

    #[inline]
    fn try_to_rejoin(&self, machine: &Machine) -> Option<ScalarEnd> {
        let Sweep { recording, analysis, golden, budget, .. } = self.sweep;
        let (analysis, checkpoints) = ((*analysis)?, &recording.checkpoints);
        analysis.heads.candidates(machine, checkpoints).iter().find_map(|&index| {
            let there = &checkpoints.list[index].registers;
            let steps = machine.steps + (golden.run.steps - there.steps);
            let mut cycles = machine.cycles + (golden.run.cycles - there.cycles);
            if defect!("a rejoined run loses its cycle offset") {
                cycles = golden.run.cycles;
            }
            if steps > *budget && !defect!("a rejoined run overruns its budget") {
                return None;
            }
            if !machine.can_repeat_golden_io_reads() {
                return None;
            }
            if !machine.bus.changed_code.is_empty() && !defect!("a run rejoins with changed code") {
                return None;
            }
            let segment = &analysis.liveness.segments[index];
            let difference = Difference::of(machine, checkpoints, segment, index)?;
            let allowed = difference.is_empty() || index >= self.first_lane_checkpoint;
            let BusState { undescribed, .. } = machine.bus;
            let mut run =
                Run { steps, cycles, alarmed: machine.alarmed.into(), undescribed, ..golden.run };
            ((run.fault, run.fault_address), run.recovered) = (machine.reported_fault(), 0);
            allowed.then_some(ScalarEnd::Rejoined(run, difference))
        })
    }
}
