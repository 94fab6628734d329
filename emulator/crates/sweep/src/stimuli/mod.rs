//! Runs many stimuli at once, with or without faults, and with no recording.
//!
//! A recording and its analysis cost as much as hundreds of runs. An oracle, an attack or a leakage
//! test makes few runs on each of many stimuli, so those runs share the masked lanes instead.
//!
//! | Module | Job |
//! |---|---|
//! | `golden` | Makes the golden runs |
//! | `locate` | Finds the step of each fault location |
//! | `faulted` | Divides the faulted runs among the threads, and collects their results |
//! | `group`, `meeting` | Take runs from their injections to a common point, and through the lanes |

mod faulted;
mod golden;
mod group;
mod locate;
mod meeting;

use std::sync::atomic::Ordering;

use faultlab_machine::injection::Injection;
use faultlab_machine::machine::Machine;
use faultlab_machine::program::Program;
use faultlab_masked::{Mode, Pool, Snapshot};
use faultlab_uop::{Line, defect};

use crate::recording::{Golden, Start};
use crate::sweep::Progress;

/// The lanes are worthwhile for at least this many runs with at least this many steps to go.
const FEWEST_RUNS: usize = 16;
const FEWEST_STEPS: u64 = 20_000;
/// The most stimuli whose machines a thread holds at once.
const MOST_STIMULI: usize = 128;

/// A call whose golden run has ended normally, with its faults and the step limit of their runs.
#[derive(Clone, Copy)]
pub struct Call<'a> {
    pub start: &'a Start,
    pub golden: &'a Golden,
    pub faults: &'a [&'a [Injection]],
    pub budget: u64,
}

/// Runs the calls of one program. The results are meaningless if it is cancelled.
#[derive(Clone, Copy)]
pub struct Stimuli<'a> {
    pub program: &'a Program,
    pub engines: &'a Pool,
    pub progress: &'a Progress,
}

impl Stimuli<'_> {
    fn is_cancelled(&self) -> bool {
        self.progress.cancelled.load(Ordering::Relaxed)
    }

    /// Returns whether the lanes are quicker for some runs, once their traces exist.
    fn suits_lanes(&self, runs: usize, steps: u64) -> bool {
        self.engines.mode != Mode::Automatic || runs >= FEWEST_RUNS && steps >= FEWEST_STEPS
    }
}

/// Saves a machine whose RAM may differ from `base` anywhere, as that of another stimulus does.
fn snapshot(machine: &Machine, base: &[Line]) -> Snapshot {
    let mut snapshot = Snapshot::of(machine, base);
    if !defect!("stimuli share the RAM that their runs have not written") {
        let lines = (0..).zip(machine.ram.lines()).zip(base);
        let changed = lines.filter(|((_, own), base)| own != base);
        snapshot.lines.clear();
        snapshot.lines.extend(changed.map(|((line, own), _)| (line, *own)));
    }
    snapshot
}
