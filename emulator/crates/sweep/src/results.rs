//! The results of a sweep.

use faultlab_machine::injection::{Injection, Landing};
use faultlab_machine::run::{Run, Shortcut};

use crate::sweep::Sweep;
use crate::task::Task;

/// A run, a row of outputs and a row of landings for each fault.
pub struct Results {
    pub runs: Vec<Run>,
    pub outputs: Vec<u8>,
    /// The visits count from the start of the call. An injection that never took place has zeros.
    pub landings: Vec<Landing>,
}

impl Results {
    /// Returns the golden run and its outputs for each fault.
    pub(crate) fn not_injected(sweep: &Sweep, faults: &[&[Injection]]) -> Self {
        let later = faults.first().map_or(0, |injections| injections.len() - 1);
        Self {
            runs: vec![sweep.golden.run.with_shortcut(Shortcut::NotInjected); faults.len()],
            outputs: sweep.golden.outputs(sweep.start).repeat(faults.len()),
            landings: vec![[0; 2]; faults.len() * later],
        }
    }

    pub(crate) fn set_run(&mut self, task: Task, run: Run) {
        let has_restarted = task.departure.is_some() && run.shortcut != Shortcut::Masked as u16;
        self.runs[task.fault] =
            if has_restarted { run.with_shortcut(Shortcut::Restarted) } else { run };
    }

    pub(crate) fn set_outputs(&mut self, task: Task, outputs: &[u8]) {
        self.outputs[task.fault * outputs.len()..][..outputs.len()].copy_from_slice(outputs);
    }

    pub(crate) fn landings_of(&mut self, task: Task) -> &mut [Landing] {
        let count = self.landings.len() / self.runs.len();
        &mut self.landings[task.fault * count..][..count]
    }

    /// Gives a fault with one injection the result of the fault `original`.
    pub(crate) fn copy(&mut self, fault: usize, original: usize) {
        let size = self.outputs.len() / self.runs.len();
        self.runs[fault] = self.runs[original].with_shortcut(Shortcut::Merged);
        self.outputs.copy_within(original * size..(original + 1) * size, fault * size);
    }
}
