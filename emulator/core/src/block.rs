//! Runs of instructions that execute without a look at the step count in between.

use rustc_hash::FxHashMap;

use crate::isa::Instruction;
use crate::program::Program;
use crate::uop::{FIRST_FLAG, Kind, Op, STATE_SLOTS, Uop};

const MOST_INSTRUCTIONS: u16 = 48;
/// How many instructions are searched for a reader of a flag.
const LOOK_AHEAD: usize = 128;

const REGISTERS: u128 = (1 << FIRST_FLAG) - 1;
const FLAGS: u128 = ((1 << STATE_SLOTS) - 1) & !REGISTERS;

/// The instruction that a micro-operation belongs to, and the block's counts before it.
#[derive(Clone, Copy)]
pub struct Mark {
    pub pc: u32,
    pub steps: u16,
    pub cycles: u16,
}

/// Branches leave it from the middle; only its last instruction can be a jump.
#[derive(Default)]
pub struct Block {
    pub uops: Vec<Uop>,
    pub marks: Vec<Mark>,
    /// The counts if no branch is taken.
    pub steps: u16,
    pub cycles: u16,
    /// The address after the last instruction.
    pub next: u32,
}

impl Block {
    /// One instruction, with all of its effects.
    pub fn single(program: &Program, pc: u32, instruction: Instruction) -> Self {
        let mut block = Self { next: pc, ..Self::default() };
        block.append(program, instruction);
        block
    }

    /// As many instructions as fit, less the flags that no path reads.
    pub fn trimmed(program: &Program, pc: u32) -> Option<Self> {
        let mut block = Self { next: pc, ..Self::default() };
        while block.steps < MOST_INSTRUCTIONS && !block.jumps() {
            let Some(instruction) = program.decode_flash(block.next) else { break };
            block.append(program, instruction);
        }
        block.drop_unread(program);
        (block.steps > 0).then_some(block)
    }

    fn append(&mut self, program: &Program, instruction: Instruction) {
        let mark = Mark { pc: self.next, steps: self.steps, cycles: self.cycles };
        self.uops.extend(instruction.uops);
        self.marks.resize(self.uops.len(), mark);
        self.steps += 1;
        self.cycles += u16::from(instruction.cycles);
        self.next = program.after(self.next, instruction.size);
    }

    fn jumps(&self) -> bool {
        self.uops.last().is_some_and(|uop| uop.op == Op::Jump)
    }

    fn drop_unread(&mut self, program: &Program) {
        let mut live = if self.jumps() { 0 } else { flags_read_from(program, self.next) };
        let mut kept = Vec::new();
        for (&uop, &mark) in self.uops.iter().zip(&self.marks).rev() {
            if let Some(target) = uop.target() {
                live |= flags_read_from(program, target);
            } else if uop.op == Op::Jump {
                live |= FLAGS;
            }
            if uop.op.kind() != Kind::Arithmetic || uop.writes() & (live | REGISTERS) != 0 {
                live = live & !uop.writes() | uop.reads();
                kept.push((uop, mark));
            }
        }
        (self.uops, self.marks) = kept.into_iter().rev().unzip();
    }
}

/// The flags that some path from `start` may read before it writes them.
fn flags_read_from(program: &Program, start: u32) -> u128 {
    let mut read = 0;
    let mut searched = FxHashMap::<u32, u128>::default();
    let mut paths = vec![(start, FLAGS)];
    while let Some((pc, open)) = paths.pop() {
        let seen = searched.entry(pc).or_default();
        let mut open = open & !*seen & !read;
        *seen |= open;
        if open == 0 {
            continue;
        }
        let Some(instruction) = program.decode_flash(pc).filter(|_| searched.len() <= LOOK_AHEAD)
        else {
            read |= open;
            continue;
        };
        for uop in instruction.uops {
            read |= uop.reads() & open;
            open &= !uop.writes();
            if let Some(target) = uop.target() {
                paths.push((target, open));
            } else if uop.op == Op::Jump {
                read |= open;
            }
            if uop.op == Op::Jump {
                open = 0;
            }
        }
        paths.push((program.after(pc, instruction.size), open));
    }
    read
}
