//! Chooses the point of a golden run at which a group of faulted runs enters the lanes.
//!
//! Each new point needs new traces, so the points lie on a grid that other groups and calls share.

use std::cmp::Reverse;

use faultlab_machine::machine::Machine;
use faultlab_masked::Goal;
use faultlab_uop::{End, Line, Position};
use rustc_hash::FxHashMap;

/// The grid has about this many intervals, whose length is within these limits.
const INTERVALS: u64 = 256;
const SHORTEST: u64 = 64;
const LONGEST: u64 = 8192;

pub struct Meeting {
    pub goal: Goal,
    /// A run that has not reached the goal by this step is taken to have gone elsewhere.
    last_step: u64,
    /// The golden run's RAM soon after the goal.
    pub base: Vec<Line>,
}

struct Candidate {
    first_step: u64,
    step: u64,
    visits: u32,
}

impl Meeting {
    /// Returns a point soon after the step `last`, on a golden run that ends at the step `end`. Within
    /// its interval, the point is the shallowest in calls, and then the least visited.
    pub fn after(mut scout: Machine, last: u64, end: u64, trim: bool) -> Option<Self> {
        let interval = (end / INTERVALS).next_power_of_two().clamp(SHORTEST, LONGEST);
        let first = (last + interval / 8).next_multiple_of(interval);
        let sp = usize::from(scout.program.isa.stack_pointer());
        let mut seen = FxHashMap::<(Position, u32), Candidate>::default();
        scout.loaded_flags = false;
        scout.advance_to(first - interval, end, trim).ok()?;
        while scout.steps < first + interval {
            scout.advance(end, trim).ok()?;
            let step = scout.steps;
            let new = Candidate { first_step: first - interval, step, visits: 0 };
            let own = seen.entry((scout.at, scout.slots[sp])).or_insert(new);
            if own.visits > 0 && own.step < first {
                (own.first_step, own.step) = ((own.step + step) / 2 + 1, step);
            }
            own.visits += 1;
        }
        let candidates = seen.into_iter().filter(|(_, own)| own.step >= first);
        let ((at, sp), Candidate { first_step, step, .. }) =
            candidates.min_by_key(|((_, sp), own)| (Reverse(*sp), own.visits, own.step))?;
        let (goal, base) = (Goal { at, sp, first_step }, scout.ram.lines().to_vec());
        Some(Self { goal, last_step: step + interval + end.saturating_sub(step) / 16, base })
    }

    /// Runs a machine to the goal, and returns whether it has arrived.
    pub fn attend(&self, machine: &mut Machine, budget: u64, trim: bool) -> Result<bool, End> {
        let sp = usize::from(machine.program.isa.stack_pointer());
        let mut from = self.goal.first_step;
        while machine.advance_until(self.goal.at, from, self.last_step, budget, trim)? {
            if machine.slots[sp] == self.goal.sp {
                return Ok(true);
            }
            from = machine.steps + 1;
        }
        Ok(false)
    }
}
