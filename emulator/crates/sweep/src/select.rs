//! Rewrites a conditional instruction as arithmetic that selects between the old and the new values.
//!
//! An instruction in an IT block begins with a branch over the rest of itself. If that rest is only
//! arithmetic, and both ways take the same time, then the lanes need not agree on the condition.

use faultlab_machine::machine::Event;
use faultlab_machine::program::Program;
use faultlab_uop::{
    Block, FIRST_FLOAT_TEMPORARY, FIRST_TEMPORARY, Kind, Op, Position, Slot, SlotSet, Uop, ZERO,
    defect, written_by,
};
use rustc_hash::FxHashMap;

use crate::recording::Origin;

/// Finds the selects among the events of the golden run.
#[derive(Default)]
pub struct Selects {
    known: FxHashMap<Position, Option<Vec<Uop>>>,
    latest: Option<Origin>,
}

impl Selects {
    /// If the event is the branch of a select, returns the micro-operations that replace it and the
    /// rest of its instruction.
    #[inline]
    pub fn begin(&mut self, program: &Program, origin: Origin, event: Event) -> Option<&[Uop]> {
        if origin.at.mode == 0 || !event.uop.op.is_branch() {
            return None;
        }
        let build = || as_select(program.single(origin.at)?, program.system.control_slots());
        let uops = self.known.entry(origin.at).or_insert_with(build).as_deref()?;
        self.latest = Some(origin);
        Some(uops)
    }

    /// Returns whether an event is a part of the latest select, and so has been replaced.
    #[inline(always)]
    pub fn has_replaced(&self, origin: Origin) -> bool {
        origin.at.mode != 0 && self.latest == Some(origin)
    }
}

/// Returns the select for one instruction. A write to a `control` slot is left to a guard, because it
/// would make the condition control too.
fn as_select(single: &Block, control: SlotSet) -> Option<Vec<Uop>> {
    let index = single.uops.iter().position(|uop| uop.op.is_branch())?;
    let (branch, body) = (single.uops[index], &single.uops[index + 1..]);
    let is_plain = |uop: &Uop| {
        // A division can trap.
        let is_special = uop.op.is_float() || matches!(uop.op, Op::Draw | Op::Div | Op::DivSigned);
        uop.op.kind() == Kind::Arithmetic && !is_special && !control.contains(uop.dst)
    };
    let same_time = u16::from(branch.dst) == single.cycles
        || defect!("a select has ways that take different times");
    if branch.imm != single.next.pc || !same_time || !body.iter().all(is_plain) {
        return None;
    }
    let used = single.uops.iter().fold(SlotSet::EMPTY, |all, uop| all | uop.reads() | uop.writes());
    let mut unused = (FIRST_TEMPORARY..FIRST_FLOAT_TEMPORARY).filter(|&slot| !used.contains(slot));
    let uop = |dst, op, a, b| Uop { op, dst, a, b, imm: 0 };
    // The mask is all ones if the branch is taken, so that the old values stay.
    let mask = unused.next()?;
    let test = if branch.op == Op::BranchIfEqual { Op::Equal } else { Op::Differ };
    let mut before = vec![uop(mask, test, branch.a, branch.b), uop(mask, Op::Sub, ZERO, mask)];
    let mut after = Vec::new();
    let always_written =
        if defect!("a select always sets the flags") { SlotSet::FLAGS } else { SlotSet::EMPTY };
    for slot in (written_by(body) & (SlotSet::STATE - always_written)).indices() {
        let (slot, kept) = (slot as Slot, unused.next()?);
        before.push(uop(kept, Op::And, slot, mask));
        after.extend([uop(slot, Op::AndNot, slot, mask), uop(slot, Op::Or, slot, kept)]);
    }
    Some([&before, body, &after].concat())
}
