//! Blocks: sequences of instructions that run with no check of the step budget between them.

use rustc_hash::FxHashMap;

use crate::bits::ones;
use crate::defect;
use crate::isa::{Instruction, Position};
use crate::op::{Kind, Op, Uop, written_by};
use crate::slots::{FIRST_FLAG, Slot, SlotSet, ZERO};

pub const MAX_BLOCK_STEPS: u8 = 48;
/// An upper bound on the cycles of one instruction, with its waits and its taken branch.
pub const MAX_STEP_CYCLES: u64 = 128;
/// The number of instructions that are searched for a read of a flag.
const LOOK_AHEAD: usize = 128;

/// The code that blocks are built from.
pub trait Code {
    fn decode_flash(&self, at: Position) -> Option<Instruction>;
    fn after(&self, pc: u32, instruction: &Instruction) -> Position;
    fn data_registers(&self) -> SlotSet;
}

/// The instruction that a micro-operation belongs to, with the steps and cycles that its block has
/// taken before that instruction.
#[derive(Clone, Copy, Default)]
pub struct Mark {
    pub pc: u32,
    pub steps: u8,
    pub mode: u8,
    pub mode_after: u8,
    pub cycles: u16,
    pub flow: Flow,
    /// The flags that may be stale if this micro-operation branches, jumps or fails.
    pub unread_flags: Flags,
}

/// A set of flags, in less space than a [`SlotSet`].
#[derive(Clone, Copy, Default)]
pub struct Flags(u16);

impl Flags {
    fn all_but(slots: SlotSet) -> Self {
        let bit = |slot: usize| 1 << (slot - usize::from(FIRST_FLAG));
        Self((SlotSet::FLAGS - slots).indices().map(bit).sum())
    }

    /// Returns the registers, and the flags that are not in this set.
    pub fn other_state(self) -> SlotSet {
        SlotSet::STATE - ones(self.0.into()).map(|bit| FIRST_FLAG + bit as Slot).collect()
    }
}

/// Where the value of a micro-operation goes on a real chip. The power model needs this.
#[derive(Clone, Copy, Default)]
pub struct Flow(u8);

impl Flow {
    pub const NONE: Self = Self(0);
    /// The value is what the instruction leaves in a register.
    pub const REGISTER: Self = Self(1);
    /// The value is loaded or stored.
    pub const BUS: Self = Self(2);
    /// An exception puts the value into a register. The power model has no term for that.
    pub const SILENT: Self = Self(4);

    pub fn with(self, part: Self) -> Self {
        Self(self.0 | part.0)
    }

    #[inline(always)]
    pub fn has(self, part: Self) -> bool {
        self.0 & part.0 != 0
    }

    /// Returns the flow of `uops[0]`. The other micro-operations are the rest of its instruction.
    fn of(uops: &[Uop], registers: SlotSet) -> Self {
        let is_final = uops[0].writes().intersects(registers - written_by(&uops[1..]));
        let moves = matches!(uops[0].op.kind(), Kind::Load(_) | Kind::Store(_));
        Self(u8::from(is_final) * Self::REGISTER.0 + u8::from(moves) * Self::BUS.0)
    }
}

/// A sequence of instructions. A taken branch leaves it early, and only its last instruction can be
/// an unconditional jump.
#[derive(Default)]
pub struct Block {
    pub uops: Vec<Uop>,
    /// One mark for each micro-operation.
    pub marks: Vec<Mark>,
    /// The address of each instruction.
    pub addresses: Vec<u32>,
    /// For each instruction, the cycles up to its end if no branch is taken.
    pub elapsed: Vec<u16>,
    /// An upper bound on the cycles of any path through the block.
    pub most_cycles: u64,
    /// The steps and cycles that the block takes if no branch is taken.
    pub steps: u8,
    pub cycles: u16,
    /// The position after the last instruction.
    pub next: Position,
    /// The flags that may be stale if the block runs on to `next`.
    pub unread_flags: Flags,
    /// The slots that its instructions write, including flags whose writes it leaves out.
    pub written: SlotSet,
    /// Whether the block is one instruction that can branch to itself and has no other effect.
    pub spins: bool,
}

fn spins(pc: u32, instruction: &Instruction) -> bool {
    let idle = |uop: &Uop| {
        !uop.writes().intersects(SlotSet::STATE)
            && !matches!(uop.op.kind(), Kind::Store(_))
            && uop.op != Op::System
    };
    instruction.uops.iter().any(|uop| uop.target() == Some(pc)) && instruction.uops.iter().all(idle)
}

/// Returns whether a micro-operation can fail. A division can if the firmware has enabled its trap.
fn may_fail(uop: Uop) -> bool {
    uop.op.may_stop() || matches!(uop.op, Op::Div | Op::DivSigned)
}

impl Block {
    /// Builds a block of one instruction, with all of its flag writes.
    pub fn single(program: &dyn Code, at: Position, instruction: Instruction) -> Self {
        let mut block = Self { next: at, spins: spins(at.pc, &instruction), ..Self::default() };
        block.append(program, instruction);
        block
    }

    /// Builds a *trimmed* block, which leaves out every flag write that no later instruction can
    /// read. The flags may be stale after it, so a fault must not be injected there.
    pub fn trimmed(program: &dyn Code, at: Position) -> Option<Self> {
        Self::build(program, at, SlotSet::EMPTY, |next| flags_read_from(program, next))
    }

    /// Builds a block after which all flags are correct, even if it fails or is interrupted. It
    /// leaves out only the flag writes that it overwrites before any exit or memory access.
    pub fn whole(program: &dyn Code, at: Position) -> Option<Self> {
        if defect!("a checkpoint has a stale flag") {
            return Self::trimmed(program, at);
        }
        Self::build(program, at, SlotSet::FLAGS, |_| SlotSet::FLAGS)
    }

    fn build(
        program: &dyn Code,
        at: Position,
        read_at_stops: SlotSet,
        read_from: impl Fn(Position) -> SlotSet,
    ) -> Option<Self> {
        let mut block = Self { next: at, ..Self::default() };
        while block.steps < MAX_BLOCK_STEPS && !block.jumps() && !block.crashes() {
            match program.decode_flash(block.next) {
                Some(next) if !spins(block.next.pc, &next) => block.append(program, next),
                _ => break,
            }
        }
        block.drop_unread(read_at_stops, read_from);
        (block.steps > 0).then_some(block)
    }

    fn append(&mut self, program: &dyn Code, instruction: Instruction) {
        let Self { steps, cycles, next: Position { pc, mode }, .. } = *self;
        self.next = program.after(pc, &instruction);
        let Instruction { ref uops, mode: mode_after, .. } = instruction;
        let flows = (0..uops.len()).map(|first| Flow::of(&uops[first..], program.data_registers()));
        let mark = Mark { pc, steps, mode, cycles, mode_after, ..Mark::default() };
        self.marks.extend(flows.map(|flow| Mark { flow, ..mark }));
        self.uops.extend(uops);
        self.written |= written_by(uops);
        self.addresses.push(pc);
        self.steps += 1;
        self.cycles += u16::from(instruction.cycles);
        self.elapsed.push(self.cycles);
        let extra = |uop: &Uop| match uop.op {
            Op::Wait => 1,
            op if op.is_branch() => u64::from(uop.dst),
            _ => 0,
        };
        let most = u64::from(instruction.cycles) + uops.iter().map(extra).sum::<u64>();
        assert!(most <= MAX_STEP_CYCLES, "an instruction takes too many cycles");
        self.most_cycles += most;
    }

    /// Returns the positions at which execution can continue, except for computed jumps.
    pub fn successors(&self) -> impl Iterator<Item = Position> {
        let target = |(uop, mark): (&Uop, &Mark)| {
            Some(Position { pc: uop.target()?, mode: mark.mode_after })
        };
        let targets = self.uops.iter().zip(&self.marks).filter_map(target);
        targets.chain((!self.jumps()).then_some(self.next))
    }

    /// Returns whether the last instruction ends with `Builder::crash`. A handler that steps through
    /// erased flash would otherwise cost a whole block for each instruction.
    fn crashes(&self) -> bool {
        let [.., one, last] = self.uops[..] else { return false };
        let is_constant = one.op == Op::Add && (one.a, one.b, one.dst) == (ZERO, ZERO, last.a);
        last.op == Op::CrashIf && is_constant && one.imm & last.imm != 0
    }

    fn jumps(&self) -> bool {
        self.uops.last().is_some_and(|uop| uop.op == Op::Jump)
    }

    /// Removes arithmetic whose result is a flag or a temporary that nothing reads.
    fn drop_unread(&mut self, read_at_stops: SlotSet, read_from: impl Fn(Position) -> SlotSet) {
        let mut live = if self.jumps() { SlotSet::EMPTY } else { read_from(self.next) };
        self.unread_flags = Flags::all_but(live);
        let mut kept = Vec::new();
        for (&uop, &mark) in self.uops.iter().zip(&self.marks).rev() {
            let read_on_leaving = match uop.target() {
                Some(_) if defect!("a flag that a branch target reads is dropped") => {
                    SlotSet::EMPTY
                }
                Some(pc) => read_from(Position { pc, mode: mark.mode_after }),
                None if uop.op == Op::Jump => SlotSet::FLAGS,
                None if may_fail(uop) && !defect!("an exception stacks a dropped flag") => {
                    read_at_stops
                }
                None => SlotSet::EMPTY,
            };
            live |= read_on_leaving;
            if uop.op.kind() != Kind::Arithmetic
                || uop.writes().intersects(live | SlotSet::REGISTERS)
            {
                live = (live - uop.writes()) | uop.reads();
                kept.push((uop, Mark { unread_flags: Flags::all_but(read_on_leaving), ..mark }));
            }
        }
        (self.uops, self.marks) = kept.into_iter().rev().unzip();
    }
}

/// Returns the flags that some path from `start` may read before it writes them.
pub fn flags_read_from(program: &dyn Code, start: Position) -> SlotSet {
    let mut read = SlotSet::EMPTY;
    let mut searched = FxHashMap::<Position, SlotSet>::default();
    let mut paths = vec![(start, SlotSet::FLAGS)];
    while let Some((at, open)) = paths.pop() {
        let seen = searched.entry(at).or_default();
        let mut open = open - *seen - read;
        *seen |= open;
        if open.is_empty() {
            continue;
        }
        let Some(instruction) = program.decode_flash(at).filter(|_| searched.len() <= LOOK_AHEAD)
        else {
            read |= open;
            continue;
        };
        for uop in &instruction.uops {
            read |= uop.reads() & open;
            open -= uop.writes();
            if let Some(pc) = uop.target() {
                paths.push((Position { pc, mode: instruction.mode }, open));
            } else if uop.op == Op::Jump {
                read |= open;
            }
            if uop.op == Op::Jump {
                open = SlotSet::EMPTY;
            }
        }
        paths.push((program.after(at.pc, &instruction), open));
    }
    read
}
