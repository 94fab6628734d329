//! Turns the nodes of a trace into AVX2 instructions.
//!
//! A comparison gives a mask of all ones, where a micro-operation gives 1. So a value is kept as a
//! register that may still be negated and have a constant added. Adding a carry then becomes the
//! subtraction of a mask, and a flag is never turned into 0 or 1 unless it is stored.

use std::array::from_fn;

use faultlab_uop::{Op, defect};
use faultlab_vector::CHUNK;

use super::encode::*;
use super::instruction::{Instruction, Listing, Register};
use crate::node::{Node, Value, Window, low_bits};
use crate::rows::SCRATCH;

/// The value `offset + register` or `offset - register`. With no register, it is a constant.
#[derive(Clone, Copy)]
struct Form {
    register: Option<Register>,
    is_negated: bool,
    offset: u32,
    /// Whether each lane of the register is 0 or all ones.
    is_mask: bool,
}

/// A mask of the lanes in which a flag is 1, or of those in which it is 0 if `inverted`.
#[derive(Clone, Copy)]
struct Flag {
    mask: Register,
    inverted: bool,
}

impl Form {
    fn constant(offset: u32) -> Self {
        Self { register: None, is_negated: false, offset, is_mask: false }
    }

    fn plain(register: Register) -> Self {
        Self { register: Some(register), ..Self::constant(0) }
    }

    fn of_flag(Flag { mask, inverted }: Flag) -> Self {
        Self { register: Some(mask), is_negated: !inverted, offset: inverted.into(), is_mask: true }
    }

    fn as_constant(self) -> Option<u32> {
        self.register.is_none().then_some(self.offset)
    }

    fn as_flag(self) -> Option<Flag> {
        let is_flag = self.is_mask && self.offset == u32::from(!self.is_negated);
        is_flag.then_some(Flag { mask: self.register?, inverted: !self.is_negated })
    }

    fn negated(self) -> Self {
        Self { is_negated: !self.is_negated, offset: self.offset.wrapping_neg(), ..self }
    }
}

impl Flag {
    fn not(self) -> Self {
        Self { inverted: !self.inverted, ..self }
    }
}

/// The selector of `VPSHUFB` that gives a zero byte.
const ZERO_BYTE: u8 = 0x80;

pub fn lower(nodes: &[Node]) -> Listing {
    let (mut out, mut forms) = (Listing::default(), Vec::<Form>::with_capacity(nodes.len()));
    for &node in nodes {
        let form = out.node(node, |value| match value {
            Value::Constant(value) => Form::constant(value),
            Value::Node(index) => forms[index as usize],
        });
        forms.push(form);
    }
    out
}

impl Listing {
    fn node(&mut self, node: Node, form: impl Fn(Value) -> Form) -> Form {
        let instruction = match node {
            Node::Compute(op, a, b) => return self.compute(op, form(a), form(b)),
            Node::Field(value, shift, width) => return self.field(form(value), shift, width),
            Node::Select(test, a, b) => return self.select(form(test), form(a), form(b)),
            Node::Input(row) | Node::Load(row) => Instruction::Load(row),
            Node::Flash(offset) => Instruction::Flash(self.register(form(offset))),
            Node::Gather(window, index) => {
                Instruction::Gather(window, self.word_index(window, form(index)))
            }
            Node::Scatter(window, index, value) => {
                let index = self.word_index(window, form(index));
                Instruction::Scatter(window, index, self.register(form(value)))
            }
            Node::Store(row, value) => Instruction::Store(row, self.register(form(value))),
            Node::Float => Instruction::Float,
            Node::Admit(violation) => {
                let violation = self.register(form(violation));
                Instruction::Admit(self.with_constant(VPCMPEQD, violation, 0))
            }
            Node::Branch(test) => {
                let Flag { mask, inverted } = self.nonzero(form(test));
                Instruction::Branch(mask, inverted)
            }
        };
        Form::plain(self.push(instruction))
    }

    /// Computes a value in full.
    fn register(&mut self, form: Form) -> Register {
        let Some(register) = form.register else { return self.all(form.offset) };
        if form.is_negated {
            let offset = self.all(form.offset);
            self.binary(VPSUBD, offset, register)
        } else if form.offset != 0 {
            self.with_constant(VPADDD, register, form.offset)
        } else {
            register
        }
    }

    /// Converts indices of rows to indices of words. They are limited to the window, so that no
    /// lane can reach the host's other memory.
    fn word_index(&mut self, window: Window, index: Form) -> Register {
        let index = self.register(index);
        let limited = self.with_constant(VPMINUD, index, window.count - 1);
        let first_lane = self.shift(Shift::Left, limited, CHUNK.ilog2());
        let lanes = self.constant(from_fn(|lane| lane as u32));
        self.binary(VPOR, first_lane, lanes)
    }

    fn nonzero(&mut self, form: Form) -> Flag {
        form.as_flag().unwrap_or_else(|| self.equal(form, Form::constant(0)).not())
    }

    fn equal(&mut self, a: Form, b: Form) -> Flag {
        let (x, y) = (self.register(a), self.register(b));
        Flag { mask: self.binary(VPCMPEQD, x, y), inverted: false }
    }

    fn below(&mut self, x: Register, y: Register) -> Flag {
        let greater = self.binary(VPMAXUD, x, y);
        Flag { mask: self.binary(VPCMPEQD, greater, x), inverted: true }
    }

    fn both(&mut self, a: Flag, b: Flag) -> Flag {
        let (opcode, x, y) = match (a.inverted, b.inverted) {
            (false, false) => (VPAND, a.mask, b.mask),
            (true, false) => (VPANDN, a.mask, b.mask),
            (false, true) => (VPANDN, b.mask, a.mask),
            (true, true) => (VPOR, a.mask, b.mask),
        };
        Flag { mask: self.binary(opcode, x, y), inverted: a.inverted && b.inverted }
    }

    fn add(&mut self, a: Form, b: Form) -> Form {
        let offset = a.offset.wrapping_add(b.offset);
        let (Some(x), Some(y)) = (a.register, b.register) else {
            return Form { offset, ..if a.register.is_some() { a } else { b } };
        };
        let register = match (a.is_negated, b.is_negated) {
            (false, true) => self.binary(VPSUBD, x, y),
            (true, false) => self.binary(VPSUBD, y, x),
            _ => self.binary(VPADDD, x, y),
        };
        Form { offset, is_negated: a.is_negated && b.is_negated, ..Form::plain(register) }
    }

    fn select(&mut self, test: Form, a: Form, b: Form) -> Form {
        let Flag { mask, inverted } = self.nonzero(test);
        let (a, b) = if inverted { (b, a) } else { (a, b) };
        // Values that differ by a constant need only that constant to be masked.
        if (a.register, a.is_negated) == (b.register, b.is_negated) {
            let change = self.with_constant(VPAND, mask, a.offset.wrapping_sub(b.offset));
            return self.add(b, Form::plain(change));
        }
        let (x, y) = (self.register(a), self.register(b));
        Form::plain(match (a.as_constant(), b.as_constant()) {
            (_, Some(0)) => self.binary(VPAND, mask, x),
            (Some(0), _) => self.binary(VPANDN, mask, y),
            _ => self.share(Instruction::Blend(mask, x, y)),
        })
    }

    fn field(&mut self, value: Form, shift: u8, width: u8) -> Form {
        let x = self.register(value);
        Form::plain(if shift + width == 32 {
            self.shift(Shift::Right, x, shift.into())
        } else if shift != 0 && shift % 8 == 0 && width % 8 == 0 {
            let byte =
                |at: usize| if 8 * at < width.into() { shift / 8 + at as u8 } else { ZERO_BYTE };
            self.shuffle(x, from_fn(byte))
        } else {
            let shifted = self.shift(Shift::Right, x, shift.into());
            self.with_constant(VPAND, shifted, low_bits(width))
        })
    }

    /// Rearranges the bytes of each lane.
    fn shuffle(&mut self, x: Register, sources: [u8; 4]) -> Register {
        let lane = |lane: usize| u32::from_le_bytes(sources.map(|at| at + 4 * (lane as u8 % 4)));
        let selectors = self.constant(from_fn(lane));
        self.binary(VPSHUFB, x, selectors)
    }

    fn compute(&mut self, op: Op, a: Form, b: Form) -> Form {
        let flag = match (op, a.as_flag(), b.as_flag()) {
            (Op::Add, ..) => return self.add(a, b),
            (Op::Sub, ..) => return self.add(a, b.negated()),
            (Op::Xor, ..) if b.as_constant() == Some(u32::MAX) && a.is_mask => {
                return self.add(a.negated(), b);
            }
            (Op::Xor, Some(a), _) if b.as_constant() == Some(1) => a.not(),
            (Op::Xor | Op::Equal, Some(a), Some(b)) => {
                let inverted = a.inverted ^ b.inverted ^ (op == Op::Equal);
                Flag { mask: self.binary(VPXOR, a.mask, b.mask), inverted }
            }
            (Op::And, Some(a), Some(b)) => self.both(a, b),
            (Op::AndNot, Some(a), Some(b)) => self.both(a, b.not()),
            (Op::Or, Some(a), Some(b)) => self.both(a.not(), b.not()).not(),
            (Op::Equal, ..) => self.equal(a, b),
            (Op::Below, ..) => {
                let (x, y) = (self.register(a), self.register(b));
                self.below(x, y)
            }
            (Op::AddCarry, ..) => {
                let sum = self.add(a, b);
                // Either term serves. One that is already in a register saves an instruction.
                let term = if a.is_negated || a.offset != 0 { b } else { a };
                let (sum, term) = (self.register(sum), self.register(term));
                self.below(sum, term)
            }
            _ => {
                let x = self.register(a);
                let quick = b.as_constant().and_then(|y| self.with_known(op, x, y));
                return Form::plain(quick.unwrap_or_else(|| {
                    let y = self.register(b);
                    self.arithmetic(op, x, y)
                }));
            }
        };
        Form::of_flag(flag)
    }

    /// Returns `op(x, y)` if a constant `y` allows quicker instructions.
    fn with_known(&mut self, op: Op, x: Register, y: u32) -> Option<Register> {
        let least = (-1i32).wrapping_shl(y) as u32;
        Some(match op {
            Op::Shl => self.shift(Shift::Left, x, y),
            Op::Sar => self.shift(Shift::RightSigned, x, y),
            Op::Ror if y % 8 == 0 => self.shuffle(x, from_fn(|at| (at as u8 + y as u8 / 8) % 4)),
            Op::Ror => {
                let low = self.shift(Shift::Right, x, y % 32);
                let high = self.shift(Shift::Left, x, 32 - y % 32);
                self.binary(VPOR, low, high)
            }
            Op::SignExtend => {
                let top = self.shift(Shift::Left, x, y % 32);
                self.shift(Shift::RightSigned, top, y % 32)
            }
            Op::ClampSigned | Op::ClampUnsigned => {
                let floor = if op == Op::ClampSigned { least } else { 0 };
                let raised = self.with_constant(VPMAXSD, x, floor);
                self.with_constant(VPMINSD, raised, !least)
            }
            _ => return None,
        })
    }

    fn arithmetic(&mut self, op: Op, x: Register, y: Register) -> Register {
        if let Some(opcode) = single_instruction(op) {
            return self.binary(opcode, x, y);
        }
        match op {
            Op::AndNot => self.binary(VPANDN, y, x),
            Op::MulHigh => self.multiply_high(VPMULUDQ, x, y),
            Op::MulHighSigned if defect!("compiled lanes multiply signed words as unsigned") => {
                self.multiply_high(VPMULUDQ, x, y)
            }
            Op::MulHighSigned => self.multiply_high(VPMULDQ, x, y),
            Op::AddOverflow | Op::SubOverflow => {
                let (combine, test) =
                    if op == Op::AddOverflow { (VPADDD, VPANDN) } else { (VPSUBD, VPAND) };
                let result = self.binary(combine, x, y);
                let (signs, change) = (self.binary(VPXOR, x, y), self.binary(VPXOR, x, result));
                let overflow = self.binary(test, signs, change);
                self.shift(Shift::Right, overflow, 31)
            }
            Op::Ror => {
                let (right, width) = (self.with_constant(VPAND, y, 31), self.all(32));
                let left = self.binary(VPSUBD, width, right);
                let (low, high) = (self.binary(VPSRLVD, x, right), self.binary(VPSLLVD, x, left));
                self.binary(VPOR, low, high)
            }
            Op::SwapBytes => self.shuffle(x, [3, 2, 1, 0]),
            Op::LeadingZeros => self.leading_zeros(x),
            _ => {
                self.push(Instruction::Store(SCRATCH, x));
                self.push(Instruction::Store(SCRATCH + 1, y));
                self.push(Instruction::Call(op));
                self.push(Instruction::Load(SCRATCH + 2))
            }
        }
    }

    /// AVX2 multiplies only the even lanes to 64 bits, so the odd lanes are moved down first.
    fn multiply_high(&mut self, opcode: Opcode, x: Register, y: Register) -> Register {
        let mut odd_down = |a| self.share(Instruction::Unary(VPSHUFD, a, Some(0xf5)));
        let (odd_x, odd_y) = (odd_down(x), odd_down(y));
        let (even, odd) = (self.binary(opcode, x, y), self.binary(opcode, odd_x, odd_y));
        let even = self.share(Instruction::Unary(VPSHUFD, even, Some(0xf5)));
        self.share(Instruction::Binary(VPBLENDD, even, odd, Some(0xaa)))
    }

    /// Reads the count from the exponent of the value as a float.
    fn leading_zeros(&mut self, x: Register) -> Register {
        /// The biased exponent of 2^31.
        const TOP_EXPONENT: u32 = 127 + 31;
        // Clearing the eighth bit below the highest keeps the conversion from rounding up to 2^n.
        let shifted = self.shift(Shift::Right, x, 8);
        let thinned = self.binary(VPANDN, shifted, x);
        let float = self.share(Instruction::Unary(VCVTDQ2PS, thinned, None));
        let (exponent, top) = (self.shift(Shift::Right, float, 23), self.all(TOP_EXPONENT));
        // The sign bit of a negative value makes the difference saturate at 0.
        let count = self.binary(VPSUBUSW, top, exponent);
        self.with_constant(VPMINUD, count, 32)
    }
}

fn single_instruction(op: Op) -> Option<Opcode> {
    Some(match op {
        Op::Mul => VPMULLD,
        Op::And => VPAND,
        Op::Or => VPOR,
        Op::Xor => VPXOR,
        Op::Shl => VPSLLVD,
        Op::Shr => VPSRLVD,
        Op::Sar => VPSRAVD,
        Op::AddBytes => VPADDB,
        Op::SubBytes => VPSUBB,
        Op::AddHalves => VPADDW,
        Op::SubHalves => VPSUBW,
        Op::SatAddS8 => VPADDSB,
        Op::SatAddS16 => VPADDSW,
        Op::SatAddU8 => VPADDUSB,
        Op::SatAddU16 => VPADDUSW,
        Op::SatSubS8 => VPSUBSB,
        Op::SatSubS16 => VPSUBSW,
        Op::SatSubU8 => VPSUBUSB,
        Op::SatSubU16 => VPSUBUSW,
        _ => return None,
    })
}
