//! Replays a part of the golden run, and lists its events for the liveness analysis.

use std::ops::Range;

use faultlab_machine::program::Program;
use faultlab_uop::Uop;

use crate::recording::{Golden, Recording, retrace};
use crate::select::Selects;

/// A micro-operation of the golden run.
#[derive(Clone, Copy)]
pub struct Executed {
    pub uop: Uop,
    /// The address, if it is a load or a store.
    pub address: u32,
    /// The value that it has computed, loaded or stored.
    pub value: u32,
    /// Whether a branch or an address of its step depends on the inputs.
    pub speculative: bool,
}

#[derive(Clone, Copy)]
pub enum Entry {
    Checkpoint,
    /// The fetch of an instruction that may lie in RAM.
    Fetch(u32),
    Executed(Executed),
    /// Arithmetic that stands for a part of an instruction, and so has no recorded value.
    Rewritten(Uop),
}

#[derive(Default)]
pub struct Replay {
    /// The entries of some consecutive segments, in order of execution.
    pub entries: Vec<Entry>,
    selects: Selects,
}

impl Replay {
    /// Replaces the entries with those of `segments`.
    pub fn fill(
        &mut self,
        program: &Program,
        golden: &Golden,
        recording: &Recording,
        segments: Range<usize>,
    ) {
        let (Self { entries, selects }, checkpoints) = (self, &recording.checkpoints);
        let mut machine = checkpoints.restore(program, segments.start);
        entries.clear();
        for _ in segments {
            entries.push(Entry::Checkpoint);
            let end = checkpoints.step_after(machine.steps).unwrap_or(golden.run.steps);
            while machine.steps < end {
                let block = program.block(machine.at).filter(|_| golden.trim);
                if block.is_none() {
                    entries.push(Entry::Fetch(machine.at.pc));
                }
                // The block has the same bounds as in the recording, so it ends at the checkpoint.
                retrace(
                    &mut machine,
                    block,
                    golden.run.steps,
                    #[inline(always)]
                    |origin, event| {
                        let speculative = recording.speculative.contains(origin.step);
                        if speculative {
                            if selects.has_replaced(origin) {
                                return;
                            }
                            if let Some(uops) = selects.begin(program, origin, event) {
                                return entries.extend(uops.iter().copied().map(Entry::Rewritten));
                            }
                        }
                        let (uop, value) = (event.uop, event.value);
                        let address = event.x.wrapping_add(event.y);
                        entries.push(Entry::Executed(Executed {
                            uop,
                            address,
                            value,
                            speculative,
                        }));
                    },
                );
            }
        }
    }
}
