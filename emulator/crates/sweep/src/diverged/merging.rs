//! Finds runs whose whole states are equal, so that only one of them needs to go on.

use std::collections::hash_map::Entry;

use faultlab_machine::machine::Registers;
use faultlab_machine::run::Run;
use faultlab_masked::Snapshot;
use faultlab_uop::{End, defect};
use rustc_hash::FxHashMap;

use crate::scalar::ScalarEnd;

/// A run that ends as its leader does, some steps and cycles later or earlier.
pub struct Follower {
    pub index: usize,
    pub leader: usize,
    /// The differences wrap around.
    steps: u64,
    cycles: u64,
}

/// Removes each run that equals an earlier one, and returns those. With `same_steps`, their step
/// counts must be equal too.
pub fn merge(runs: &mut Vec<(usize, Snapshot)>, same_steps: bool) -> Vec<Follower> {
    let mut firsts = FxHashMap::with_capacity_and_hasher(runs.len(), Default::default());
    let (mut followers, mut is_kept) = (Vec::new(), vec![true; runs.len()]);
    for (place, (index, own)) in runs.iter().enumerate() {
        let Registers { at, slots, steps, cycles, .. } = &own.registers;
        let lines =
            if defect!("runs merge although their RAM differs") { &[] } else { &own.lines[..] };
        match firsts.entry((at, slots, lines, same_steps.then_some(steps))) {
            Entry::Vacant(first) => _ = first.insert(place),
            Entry::Occupied(first) => {
                let (leader, other) = &runs[*first.get()];
                if is_rest_equal(own, other) {
                    let steps = steps.wrapping_sub(other.registers.steps);
                    let cycles = if defect!("a merged run loses its cycle offset") {
                        0
                    } else {
                        cycles.wrapping_sub(other.registers.cycles)
                    };
                    followers.push(Follower { index: *index, leader: *leader, steps, cycles });
                    is_kept[place] = false;
                }
            }
        }
    }
    let mut is_kept = is_kept.into_iter();
    runs.retain(|_| is_kept.next() == Some(true));
    followers
}

/// Compares what two states have besides their position, slots, RAM and counters.
fn is_rest_equal(one: &Snapshot, other: &Snapshot) -> bool {
    let (own, theirs) = (&one.registers, &other.registers);
    let mut pairs = own.peripherals.iter().zip(theirs.peripherals.iter());
    ((one.alarmed, own.bus, own.exceptions) == (other.alarmed, theirs.bus, theirs.exceptions)
        || defect!("runs merge although their histories differ"))
        && (pairs.all(|(a, b)| a.is_equivalent(own.time(), b, theirs.time()))
            || defect!("runs merge although their peripherals differ"))
}

impl Follower {
    /// Returns the follower's result, unless the end of the budget makes it differ from the leader's.
    pub fn result(&self, leader: &ScalarEnd, budget: u64) -> Option<ScalarEnd> {
        let shifted = |run: &Run| {
            let steps = run.steps.wrapping_add(self.steps);
            let is_within_budget = run.end != End::Hang as u16 && steps < budget;
            let holds =
                self.steps == 0 || is_within_budget || defect!("a merged hang keeps its offset");
            holds.then_some(Run { steps, cycles: run.cycles.wrapping_add(self.cycles), ..*run })
        };
        Some(match leader {
            ScalarEnd::Ended(run, outputs) => ScalarEnd::Ended(shifted(run)?, outputs.clone()),
            ScalarEnd::Rejoined(run, difference) => {
                ScalarEnd::Rejoined(shifted(run)?, difference.clone())
            }
            ScalarEnd::Diverged => ScalarEnd::Diverged,
        })
    }
}
