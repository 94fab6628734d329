//! AVX2 instructions on any number of virtual registers.

use faultlab_uop::Op;
use faultlab_vector::CHUNK;
use rustc_hash::FxHashMap;

use super::encode::{Opcode, Shift};
use crate::node::Window;
use crate::rows::{Row, Vector};

/// A virtual register, which is the index of the instruction that writes it.
pub type Register = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Instruction {
    /// The vector with this index among the constants.
    Constant(u32),
    Load(Row),
    /// The second operand of these two may be in memory. Some opcodes take an immediate.
    Binary(Opcode, Register, Register, Option<u8>),
    Unary(Opcode, Register, Option<u8>),
    Shift(Shift, Register, u8),
    /// Takes the second register where the first, a mask, is all ones, and the third elsewhere.
    Blend(Register, Register, Register),
    /// Reads from the flash, at offsets that are not limited yet.
    Flash(Register),
    /// An index counts the words from the window's first vector.
    Gather(Window, Register),
    Scatter(Window, Register, Register),
    Store(Row, Register),
    /// Applies an operation to the first two scratch rows, and writes the third.
    Call(Op),
    Float,
    /// Takes a mask of the lanes that stay active.
    Admit(Register),
    /// Takes a mask of the lanes that branch, or of those that do not if the flag is set.
    Branch(Register, bool),
}

impl Instruction {
    pub fn operands(self) -> [Option<Register>; 3] {
        match self {
            Self::Constant(_) | Self::Load(_) | Self::Call(_) | Self::Float => [None; 3],
            Self::Unary(_, a, _)
            | Self::Shift(_, a, _)
            | Self::Flash(a)
            | Self::Gather(_, a)
            | Self::Store(_, a)
            | Self::Admit(a)
            | Self::Branch(a, _) => [Some(a), None, None],
            Self::Binary(_, a, b, _) | Self::Scatter(_, a, b) => [Some(a), Some(b), None],
            Self::Blend(a, b, c) => [Some(a), Some(b), Some(c)],
        }
    }

    pub fn has_effect(self) -> bool {
        use Instruction::{Admit, Branch, Call, Float, Scatter, Store};
        matches!(self, Scatter(..) | Store(..) | Call(_) | Float | Admit(_) | Branch(..))
    }
}

#[derive(Default)]
pub struct Listing {
    pub instructions: Vec<Instruction>,
    pub constants: Vec<Vector>,
    shared: FxHashMap<Instruction, Register>,
    constant_registers: FxHashMap<Vector, Register>,
}

impl Listing {
    /// Appends an instruction that depends on its place in the order.
    pub fn push(&mut self, instruction: Instruction) -> Register {
        self.instructions.push(instruction);
        self.instructions.len() as Register - 1
    }

    /// Appends a computation, unless an equal one exists.
    pub fn share(&mut self, instruction: Instruction) -> Register {
        let next = self.instructions.len() as Register;
        let register = *self.shared.entry(instruction).or_insert(next);
        if register == next { self.push(instruction) } else { register }
    }

    pub fn constant(&mut self, vector: Vector) -> Register {
        if let Some(&register) = self.constant_registers.get(&vector) {
            return register;
        }
        self.constants.push(vector);
        let register = self.push(Instruction::Constant(self.constants.len() as u32 - 1));
        self.constant_registers.insert(vector, register);
        register
    }

    pub fn all(&mut self, value: u32) -> Register {
        self.constant([value; CHUNK])
    }

    pub fn binary(&mut self, opcode: Opcode, a: Register, b: Register) -> Register {
        let (a, b) = if opcode.commutes() { (a.min(b), a.max(b)) } else { (a, b) };
        self.share(Instruction::Binary(opcode, a, b, None))
    }

    pub fn with_constant(&mut self, opcode: Opcode, a: Register, value: u32) -> Register {
        let b = self.all(value);
        self.binary(opcode, a, b)
    }

    pub fn shift(&mut self, shift: Shift, a: Register, by: u32) -> Register {
        if by == 0 { a } else { self.share(Instruction::Shift(shift, a, by.min(32) as u8)) }
    }
}
