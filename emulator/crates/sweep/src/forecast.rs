//! Predicts when a fault will rejoin, from the same fault at an earlier visit to its instruction.
//!
//! A fault that shifts a loop's pointer or counter can rejoin only after the loop, whichever
//! iteration it hits. Only the first such fault needs to search for that point.

use faultlab_machine::injection::Injection;
use rustc_hash::FxHashMap;

/// What makes faults alike: the address of the first injection, the register or byte that it
/// changes, and the distance to the last injection.
type Likeness = [u32; 3];

/// For each kind of fault, the step count at which the last one to need a long search has rejoined.
#[derive(Default)]
pub struct Forecasts(FxHashMap<Likeness, u64>);

fn likeness(fault: &[Injection]) -> Likeness {
    let distance = fault[1..].iter().map(|later| later.visit).fold(0, u32::wrapping_add);
    [fault[0].address, fault[0].location, distance]
}

impl Forecasts {
    pub fn get(&self, fault: &[Injection]) -> Option<u64> {
        self.0.get(&likeness(fault)).copied()
    }

    pub fn set(&mut self, fault: &[Injection], steps: u64) {
        self.0.insert(likeness(fault), steps);
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }
}
