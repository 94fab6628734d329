//! Traces conditional branches.
//!
//! A branch on a guarded value is followed. If the two sides of any other branch soon come together
//! again, both are traced, and each lane selects its own results. Otherwise the trace ends there.

use faultlab_uop::{Block, Op, Position, STATE_SLOTS, Slot, defect};

use super::guards::Purpose;
use super::instruction::Stepped;
use super::{Count, Effect, Obstacle, Progress, Tracer};
use crate::bounds::Bounds;
use crate::node::Value::Constant;
use crate::node::{Node, Value};
use crate::trace::Exit;

/// The most instructions in the sides of one branch together, and the most nested branches there.
pub(super) const LONGEST_SIDES: u32 = 32;
const DEEPEST: usize = 3;

/// A branch that is the micro-operation with the index `index` of an instruction.
#[derive(Clone, Copy)]
struct Branch<'a> {
    block: &'a Block,
    index: usize,
    /// This is 1 in the lanes that branch, and 0 in the others.
    test: Value,
    target: Position,
    taken_cycles: u32,
}

impl Tracer<'_> {
    /// Traces a branch and the rest of its instruction.
    pub(super) fn branch(&mut self, block: &Block, index: usize, test: Value) -> Stepped {
        let (uop, at) = (block.uops[index], self.progress.at);
        let target = Position { pc: uop.imm, mode: block.next.mode };
        let branch = Branch { block, index, test, target, taken_cycles: uop.dst.into() };
        let jumps = block.uops.last().is_some_and(|last| last.op == Op::Jump);
        // A conditional instruction, as in an IT block, is not worth a guard.
        let is_conditional = target == block.next && !jumps;
        let purpose = if is_conditional { Purpose::None } else { Purpose::Branch };
        if let Some(taken) = self.try_constant(test, purpose) {
            return self.follow(branch, taken != 0);
        }
        let join = match is_conditional {
            true => Some(target),
            false => self.knowledge.flow.place(self.request.program, at).join,
        };
        if join.is_some_and(|join| self.try_both_sides(branch, join)) {
            return Ok(None);
        }
        if !self.assumed.is_empty() {
            return Err(Obstacle);
        }
        match block.uops[index + 1..] {
            [] => Ok(Some(self.fork(branch, block.next))),
            [jump] if jump.op == Op::Jump && jump.target().is_some() => {
                let pc = jump.imm;
                let is_return = pc >= self.request.program.system.first_return_address();
                if is_return {
                    Err(Obstacle)
                } else {
                    Ok(Some(self.fork(branch, Position { pc, ..target })))
                }
            }
            // The lanes that go the other way get a trace of their own.
            _ if self.is_at_start() => {
                let taken = self.graph.sample(test);
                self.require(test, Bounds::exactly(taken))?;
                self.follow(branch, taken != 0)
            }
            _ => Err(Obstacle),
        }
    }

    fn follow(&mut self, branch: Branch, taken: bool) -> Stepped {
        if !taken {
            return self.run_from(branch.block, branch.index + 1);
        }
        self.retire(branch.target, branch.taken_cycles);
        Ok(None)
    }

    fn fork(&mut self, branch: Branch, other: Position) -> Exit {
        let [taken, not_taken] = [branch.taken_cycles, branch.block.cycles.into()].map(Constant);
        let own = self.graph.select(branch.test, taken, not_taken);
        let cycles = &mut self.progress.cycles.varying;
        *cycles = self.graph.compute(Op::Add, *cycles, own);
        self.retire(other, 0);
        self.add_effect(Effect::Other(Node::Branch(branch.test)));
        Exit::Fork { taken: branch.target, other }
    }

    /// Traces both sides up to `join`. Changes nothing and returns false if that fails.
    fn try_both_sides(&mut self, branch: Branch, join: Position) -> bool {
        let (site, nesting, mark) = (self.progress.at.pc, self.assumed.len(), self.mark());
        if nesting == DEEPEST || self.knowledge.long_branches.contains(&site) {
            return false;
        }
        if nesting == 0 {
            self.side_steps = LONGEST_SIDES;
        }
        // The first instruction is the only one that is worth any guard.
        let insists = std::mem::take(&mut self.insists);
        let merged = self.merge_sides(branch, join).is_ok();
        self.insists = insists;
        if !merged {
            self.assumed.truncate(nesting);
            self.roll_back(mark);
            if nesting == 0 && branch.target != branch.block.next && self.is_wide() {
                self.knowledge.long_branches.insert(site);
            }
        }
        merged
    }

    fn merge_sides(&mut self, branch: Branch, join: Position) -> Result<(), Obstacle> {
        let (before, slots_before) = (self.progress, self.slots);
        let taken = self.side(branch, true, join, before)?;
        let taken_slots = std::mem::replace(&mut self.slots, slots_before);
        let other = self.side(branch, false, join, before)?;
        for (slot, in_taken) in taken_slots.into_iter().enumerate().take(STATE_SLOTS) {
            if in_taken != self.slots[slot] {
                let [a, b] = [in_taken, self.slots[slot]]
                    .map(|value| value.unwrap_or_else(|| self.input(slot as u32)));
                let merged = self.graph.select(branch.test, a, b);
                self.set_slot(slot as Slot, merged);
            }
        }
        let taken_cycles =
            if defect!("both sides of a branch cost the same") { other } else { taken };
        let taken_steps =
            if defect!("both sides of a branch have the same length") { other } else { taken };
        let steps = self.merge_counts(branch.test, before.steps, [taken_steps.steps, other.steps]);
        let cycles =
            self.merge_counts(branch.test, before.cycles, [taken_cycles.cycles, other.cycles]);
        self.progress =
            Progress { at: join, steps, cycles, has_called: false, has_looped: false, ..before };
        Ok(())
    }

    /// Traces one side of a branch, and returns its own steps and cycles.
    fn side(
        &mut self,
        branch: Branch,
        taken: bool,
        join: Position,
        before: Progress,
    ) -> Result<Progress, Obstacle> {
        self.assumed.push((branch.test, taken));
        self.progress = Progress { steps: Count::ZERO, cycles: Count::ZERO, ..before };
        let mut exit = self.follow(branch, taken)?;
        while exit.is_none() && (self.progress.at, self.progress.depth) != (join, before.depth) {
            self.side_steps = self.side_steps.checked_sub(1).ok_or(Obstacle)?;
            if self.knowledge.goals.contains(&self.progress.at.pc) {
                return Err(Obstacle);
            }
            exit = self.step()?;
        }
        self.assumed.pop();
        if exit.is_none() { Ok(self.progress) } else { Err(Obstacle) }
    }

    fn merge_counts(&mut self, test: Value, before: Count, sides: [Count; 2]) -> Count {
        let fixed = sides[0].fixed.min(sides[1].fixed);
        let [a, b] = sides
            .map(|side| self.graph.compute(Op::Add, side.varying, Constant(side.fixed - fixed)));
        let own = self.graph.select(test, a, b);
        Count {
            fixed: before.fixed + fixed,
            varying: self.graph.compute(Op::Add, before.varying, own),
        }
    }
}
