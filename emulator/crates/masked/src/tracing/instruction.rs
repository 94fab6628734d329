//! Traces the micro-operations of one instruction.

use faultlab_machine::exception::Usage;
use faultlab_uop::float::{self, OPERANDS, RESULTS};
use faultlab_uop::{Block, Kind, Op, Position, Slot, Uop, defect};

use super::guards::Purpose;
use super::{Effect, Obstacle, Tracer, Undo};
use crate::bounds::Bounds;
use crate::flow::{instruction_at, is_call};
use crate::node::Value::Constant;
use crate::node::{Node, Value};
use crate::rows::{FLOAT_CONTROL, NEXT_PC, Row};
use crate::trace::Exit;

/// The result of tracing an instruction, with the exit if the trace must end after it.
pub(super) type Stepped = Result<Option<Exit>, Obstacle>;

impl Tracer<'_> {
    pub(super) fn step(&mut self) -> Stepped {
        let (at, journal) = (self.progress.at, self.journal.len());
        let block = instruction_at(self.request.program, at).ok_or(Obstacle)?;
        let is_refused = self.request.permissions.is_some_and(|permitted| !permitted.allow(block));
        if is_refused && !defect!("a lane fetches what the protection refuses") {
            return Err(Obstacle);
        }
        self.visits.insert(at.pc, self.most(self.progress.steps));
        let exit = self.run_from(block, 0)?;
        // The next trace will assume that each register is within its width.
        let is_too_wide = |undo: &Undo| {
            let &Undo::Slot(slot, _) = undo else { return false };
            let ones = self.slots[usize::from(slot)].map_or(0, |new| self.graph.bounds(new).ones);
            ones & !self.knowledge.slot_bits[usize::from(slot)] != 0
        };
        if self.journal[journal..].iter().any(is_too_wide) { Err(Obstacle) } else { Ok(exit) }
    }

    /// Traces an instruction from its micro-operation with the index `first`.
    pub(super) fn run_from(&mut self, block: &Block, first: usize) -> Stepped {
        for (index, &uop) in block.uops.iter().enumerate().skip(first) {
            let (x, second) = (self.slot(uop.a), self.slot(uop.b));
            if uop.op.is_branch() {
                let op = if uop.op == Op::BranchIfEqual { Op::Equal } else { Op::Differ };
                let test = self.graph.compute(op, x, second);
                return self.branch(block, index, self.under_assumptions(test));
            }
            let y = self.graph.compute(Op::Add, second, Constant(uop.imm));
            match uop.op.kind() {
                Kind::Arithmetic if uop.op == Op::Draw => return Err(Obstacle),
                Kind::Arithmetic if uop.op.is_float() => self.float(uop, x, y)?,
                Kind::Arithmetic => {
                    if matches!(uop.op, Op::Div | Op::DivSigned)
                        && self.request.permissions.is_some()
                    {
                        // The core may trap a division by zero, which counts as protection.
                        self.require(y, Bounds::new(1, u32::MAX, u32::MAX))?;
                    }
                    let result = self.graph.compute(uop.op, x, y);
                    self.set_slot(uop.dst, result);
                }
                Kind::Load(width) => {
                    let address = self.graph.compute(Op::Add, x, y);
                    let value = self.load(address, width)?;
                    self.set_slot(uop.dst, value);
                }
                Kind::Store(width) => {
                    let (address, value) = (self.graph.compute(Op::Add, x, y), self.slot(uop.dst));
                    self.store(address, width, value)?;
                }
                Kind::Decision if uop.op == Op::Jump && index + 1 == block.uops.len() => {
                    let target = self.graph.compute(Op::Add, x, y);
                    return self.jump(block, uop, target);
                }
                Kind::Decision => self.decide(uop.op, x, y)?,
            }
        }
        self.retire(block.next, block.cycles.into());
        Ok(None)
    }

    /// Counts the step, and moves on to the position `to`.
    pub(super) fn retire(&mut self, to: Position, cycles: u32) {
        let progress = &mut self.progress;
        (progress.has_called, progress.has_looped) = (false, to.pc <= progress.at.pc);
        progress.at = to;
        progress.steps.fixed += 1;
        progress.cycles.fixed += cycles;
    }

    fn decide(&mut self, op: Op, x: Value, y: Value) -> Result<(), Obstacle> {
        match op {
            Op::Wait if defect!("a lane does not wait for the SRAM") => Ok(()),
            Op::Wait => {
                let waits = self.graph.compute(Op::NotBelow, x, y);
                let cycles = &mut self.progress.cycles.varying;
                *cycles = self.graph.compute(Op::Add, *cycles, waits);
                Ok(())
            }
            Op::CrashIf | Op::CrashIfGolden if defect!("a lane runs through a crash") => Ok(()),
            Op::CrashIf | Op::CrashIfGolden => {
                let crashes = self.graph.compute(Op::And, x, y);
                self.try_constant(crashes, Purpose::Address);
                let crashes = self.predicated(crashes, Constant(0));
                self.require(crashes, Bounds::exactly(0))
            }
            Op::CheckSpan if self.request.permissions.is_none() => {
                let [address, width] = [x, y].map(|each| self.try_constant(each, Purpose::Address));
                let (address, width) = (address.ok_or(Obstacle)?, width.ok_or(Obstacle)? as usize);
                self.memory_at(address, width, Usage::Load).map(drop)
            }
            _ => Err(Obstacle),
        }
    }

    fn jump(&mut self, block: &Block, uop: Uop, target: Value) -> Stepped {
        let (depth, calls) = (self.progress.depth, is_call(block));
        let leaves_function = depth == 0 && !calls && uop.target().is_none();
        let known = if leaves_function {
            self.graph.resolve(target).constant()
        } else {
            self.try_constant(target, Purpose::Address)
        };
        // Only the scalar engine can return from an exception.
        let last = self.request.program.system.first_return_address() - 1;
        if !defect!("a lane jumps to an exception's return address") {
            if self.insists {
                self.try_constant(target, Purpose::Address);
            }
            self.require(target, Bounds::new(0, last, u32::MAX))?;
        }
        let to = Position { pc: self.graph.sample(target), mode: block.next.mode };
        if calls && uop.target().is_none() && self.is_wide() {
            self.knowledge.flow.add_entry(to.pc);
        }
        self.retire(to, block.cycles.into());
        if known.is_none() {
            self.add_effect(Effect::Other(Node::Store(NEXT_PC, target)));
            return Ok(Some(Exit::Computed(to.mode)));
        }
        let progress = &mut self.progress;
        if calls && depth < progress.returns.len() {
            progress.returns[depth] = block.next.pc;
            (progress.depth, progress.has_called, progress.has_looped) = (depth + 1, true, false);
        } else if depth > 0 && progress.returns[depth - 1] == to.pc {
            (progress.depth, progress.has_looped) = (depth - 1, false);
        } else if calls || leaves_function {
            return Ok(Some(Exit::At(to)));
        }
        Ok(None)
    }

    /// The operands and the results of a floating-point function pass through their slots' rows.
    fn float(&mut self, uop: Uop, x: Value, y: Value) -> Result<(), Obstacle> {
        match uop.op {
            Op::FloatOperands => {
                self.set_slot(uop.dst, x);
                self.set_slot(uop.dst + 1, y);
            }
            Op::FloatPart => {
                let part = self.slot(RESULTS as Slot + y.constant().ok_or(Obstacle)? as Slot);
                self.set_slot(uop.dst, part);
            }
            _ => {
                let (control, mut samples) = (self.graph.sample(y), [0; float::OPERAND_WORDS]);
                for (word, sample) in
                    samples.iter_mut().enumerate().take(float::operand_words(control))
                {
                    let operand = self.slot((OPERANDS + word) as Slot);
                    *sample = self.graph.sample(operand);
                    self.add_effect(Effect::Other(Node::Store((OPERANDS + word) as Row, operand)));
                }
                self.add_effect(Effect::Other(Node::Store(FLOAT_CONTROL, y)));
                self.add_effect(Effect::Other(Node::Float));
                for (slot, sample) in (RESULTS..).zip(float::evaluate(control, samples)) {
                    let result = self.graph.push(Node::Load(slot as Row), Bounds::ANY, sample);
                    self.set_slot(slot as Slot, result);
                }
            }
        }
        Ok(())
    }
}
