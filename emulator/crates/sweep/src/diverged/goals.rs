//! Chooses points of the golden run at which faulted runs are likely to meet.

use std::cmp::Reverse;
use std::ops::Range;

use faultlab_masked::Goal;
use faultlab_uop::Position;
use rustc_hash::FxHashMap;

use crate::cursor::Cursor;
use crate::recording::retrace;
use crate::sweep::Sweep;

#[derive(Clone, Copy)]
pub struct Meeting {
    pub goal: Goal,
    /// The step at which the golden run reaches the goal.
    pub step: u64,
    /// How often the golden run was seen to pass the goal's position.
    pub visits: u64,
}

/// Returns the target of a jump within `steps` that is shallowest in calls, and then the least
/// visited. The golden run is watched from the step `from`, to tell that visit from earlier ones.
pub fn choose(sweep: &Sweep, from: u64, steps: Range<u64>) -> Option<Meeting> {
    let (mut machine, sp) = (Cursor::at(sweep, from).golden, sweep.program.isa.stack_pointer());
    let mut seen = FxHashMap::<(Position, u32), Meeting>::default();
    let end = steps.end.min(sweep.golden.run.steps.saturating_sub(1));
    while machine.steps < end {
        let (pc, block) = (machine.at.pc, sweep.program.whole_block(machine.at));
        let block = retrace(&mut machine, block.filter(|_| sweep.golden.trim), end, |_, _| {});
        let (at, sp, step) = (machine.at, machine.slots[usize::from(sp)], machine.steps);
        if block.map_or(matches!(at.pc.wrapping_sub(pc), 2 | 4), |block| at == block.next) {
            continue;
        }
        let first = Meeting { goal: Goal { at, sp, first_step: from }, step, visits: 0 };
        let meeting = seen.entry((at, sp)).or_insert(first);
        if meeting.visits > 0 && meeting.step < steps.start {
            (meeting.goal.first_step, meeting.step) = ((meeting.step + step) / 2 + 1, step);
        }
        meeting.visits += 1;
    }
    let candidates = seen.into_values().filter(|meeting| meeting.step >= steps.start);
    candidates.min_by_key(|meeting| (Reverse(meeting.goal.sp), meeting.visits, meeting.step))
}
