//! The interface of an instruction set: a decoder to micro-operations, with cycle counts.

use crate::end::End;
use crate::op::{CAUSES, Op, Uop};
use crate::slots::{Slot, ZERO};

pub struct Instruction {
    pub uops: Vec<Uop>,
    pub size: u32,
    /// The cycles that the instruction takes if none of its branches is taken.
    pub cycles: u8,
    /// The mode of the next instruction.
    pub mode: u8,
}

impl Instruction {
    /// Returns whether the decoder leaves this instruction to the reference engine. An instruction
    /// that does so only for some operand values has further micro-operations, and gives false.
    pub fn needs_fallback(&self) -> bool {
        self.uops
            .last()
            .is_some_and(|uop| uop.op == Op::CrashIf && CAUSES[uop.dst as usize] == End::Fallback)
    }

    /// Returns whether the instruction is a conditional branch. In an IT block every instruction
    /// has a condition, so only those that also jump count.
    pub fn is_conditional_branch(&self, at: Position) -> bool {
        let has = |wanted: fn(Op) -> bool| self.uops.iter().any(|uop| wanted(uop.op));
        has(Op::is_branch) && (at.mode == 0 || has(|op| op == Op::Jump))
    }
}

/// The address of an instruction, and the mode that its decoding depends on (Arm's IT state, or 0).
#[derive(Clone, Copy, PartialEq, Eq, Hash, Default)]
pub struct Position {
    pub pc: u32,
    pub mode: u8,
}

/// Bits `shift..shift + width` of a named value are bits `from..from + width` of `slot`.
#[derive(Clone, Copy)]
pub struct Field {
    pub slot: Slot,
    pub from: u32,
    pub shift: u32,
    pub width: u32,
}

impl Field {
    pub const fn new(slot: Slot, shift: u32, width: u32) -> Self {
        Self { slot, from: 0, shift, width }
    }

    pub fn mask(self) -> u32 {
        u32::MAX >> (32 - self.width)
    }
}

pub fn read_fields(fields: &[Field], slots: &[u32]) -> u32 {
    let part = |f: &Field| (slots[f.slot as usize] >> f.from & f.mask()) << f.shift;
    fields.iter().map(part).sum()
}

pub fn write_fields(fields: &[Field], slots: &mut [u32], value: u32) {
    for f in fields {
        let slot = &mut slots[f.slot as usize];
        *slot = *slot & !(f.mask() << f.from) | (value >> f.shift & f.mask()) << f.from;
    }
}

/// Reads the 16 bits of code at an address.
pub type Fetch<'a> = &'a dyn Fn(u32) -> Option<u16>;

/// The rules of a core that has no fault exceptions, on which a wild run therefore goes on.
#[derive(Clone, Copy)]
pub struct WildRules {
    /// The instruction that erased flash holds. It must change nothing but the PC.
    pub erased_word: u16,
    /// The address of the reset vector, if the firmware has a vector table.
    pub reset_vector: Option<u32>,
    /// The PC after a return from the call. It lies outside the flash, so no wild run slides to it.
    pub pc_after_return: u32,
}

pub trait Isa: Send + Sync {
    /// Decodes an instruction, or returns `None` if it cannot be fetched. An undefined instruction
    /// decodes to a crash.
    fn decode(&self, position: Position, fetch: Fetch) -> Option<Instruction>;

    /// Returns the mode that follows a skipped instruction.
    fn mode_after_skip(&self, _mode: u8) -> u8 {
        0
    }

    /// Returns the fields of each register, in the order of the core profile. The PC has no fields.
    fn registers(&self) -> &[Vec<Field>];

    /// Returns the slot of the stack pointer, which is `ZERO` on a core that has no stack.
    fn stack_pointer(&self) -> Slot {
        ZERO
    }

    /// Returns the fields of the register that is mapped at a data address, as on AVR.
    fn alias(&self, _address: u32) -> Option<&[Field]> {
        None
    }

    /// Returns the offset at which a separate code address space appears among the data addresses.
    fn code_space(&self) -> u32 {
        0
    }

    /// Returns a mask of the bits that the PC implements.
    fn pc_mask(&self) -> u32 {
        u32::MAX
    }

    /// Shows the decoder the flash before any of it is decoded. A core with no fault exceptions
    /// returns its rules for wild runs.
    fn examine_flash(&mut self, _flash: &[u8]) -> Option<WildRules> {
        None
    }

    /// Returns whether the flash is really a RAM, so that a store changes the code.
    fn can_overwrite_code(&self) -> bool {
        false
    }

    /// Returns whether every access must be aligned to its width.
    fn needs_alignment(&self) -> bool {
        false
    }

    /// Returns whether the core has a data cache, whose timing shows which accesses take place.
    fn has_cache(&self) -> bool {
        false
    }

    /// Returns whether the time that the core takes for `op` depends on the operands' values.
    fn is_variable_time(&self, op: Op) -> bool {
        matches!(op, Op::Div | Op::DivSigned)
    }
}
