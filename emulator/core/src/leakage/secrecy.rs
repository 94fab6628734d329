//! Follows a secret through a run, bit by bit.
//!
//! Comparing runs shows only what differed between them. This also finds a branch that one secret
//! in millions would take. It errs towards calling a bit secret.

use std::ops::Range;

use crate::accelerator::STATE;
use crate::block::Block;
use crate::machine::Event;
use crate::memory::{Map, ones, value_of};
use crate::uop::{Kind, Op, Uop};

/// What depends on the secret in a step, as in `contracts/leakage.py`.
const VALUE: u8 = 1;
const BRANCH: u8 = 2;
const OPERAND: u8 = 4;
const ADDRESS: u8 = 8;

pub struct Secrecy<'a> {
    map: &'a Map,
    /// The secret bits of each slot and of each byte of RAM.
    slots: [u32; 256],
    bytes: Vec<u8>,
    /// Whether a secret has reached the accelerator's flags, and its state or key.
    accelerator: [bool; 2],
    found: u8,
    /// The slots that this step writes or leaves alone, on a secret condition.
    conditional: u128,
}

impl<'a> Secrecy<'a> {
    pub fn new(map: &'a Map, ram_size: usize, secret: &[Range<usize>]) -> Self {
        let mut bytes = vec![0; ram_size];
        secret.iter().for_each(|range| bytes[range.clone()].fill(0xff));
        Self { map, slots: [0; 256], bytes, accelerator: [false; 2], found: 0, conditional: 0 }
    }

    /// `block` is the event's one instruction.
    pub fn follow(&mut self, block: &Block, in_it_block: bool, event: &Event) {
        let Uop { op, dst, a, b, imm } = event.uop;
        let (dst, first, second) =
            (usize::from(dst), self.slots[usize::from(a)], self.slots[usize::from(b)]);
        let second = if imm == 0 { second } else { carried(second) };
        let either = first | second != 0;
        let address = event.x.wrapping_add(event.y);
        let place = |width| self.map.ram_offset(address, width);
        match op.kind() {
            Kind::Arithmetic => {
                self.slots[dst] = if either { secret_bits(event, first, second) } else { 0 };
                self.note(OPERAND, either && matches!(op, Op::Div | Op::DivSigned));
                self.note(VALUE, either);
            }
            Kind::Load(_) if self.map.in_accelerator(address) => {
                let secret = either || self.accelerator[usize::from(address >= STATE)];
                self.slots[dst] = if secret { 0xff } else { 0 };
                self.note(ADDRESS, either);
                self.note(VALUE, secret);
            }
            Kind::Load(width) => {
                let held = place(width).map_or(0, |at| value_of(&self.bytes[at..at + width]));
                self.slots[dst] = if either { u32::MAX >> (32 - 8 * width) } else { held };
                self.note(ADDRESS, either);
                self.note(VALUE, self.slots[dst] != 0);
            }
            Kind::Store(width) => {
                let bits = if either { u32::MAX } else { self.slots[dst] };
                if bits != 0 && self.map.in_accelerator(address) {
                    self.accelerator = [self.accelerator[0] || either || address < STATE, true];
                }
                if let Some(at) = place(width) {
                    self.bytes[at..at + width].copy_from_slice(&bits.to_le_bytes()[..width]);
                }
                self.note(ADDRESS, either);
                self.note(VALUE, bits != 0);
            }
            Kind::Decision if op.is_branch() && undecided(event, first | second) => {
                // In an IT block, an instruction of one cycle takes that long either way.
                let jumps = block.uops.iter().any(|uop| uop.op == Op::Jump);
                self.note(BRANCH, !in_it_block || jumps || block.cycles != 1);
                self.conditional = block.uops.iter().fold(0, |slots, uop| slots | uop.writes());
            }
            Kind::Decision => self.note(BRANCH, op == Op::Jump && either),
        }
    }

    fn note(&mut self, what: u8, holds: bool) {
        self.found |= u8::from(holds) * what;
    }

    /// What has depended on the secret since the last call.
    pub fn finish_step(&mut self) -> u8 {
        self.note(VALUE, self.conditional != 0);
        ones(std::mem::take(&mut self.conditional)).for_each(|slot| self.slots[slot] = u32::MAX);
        std::mem::take(&mut self.found)
    }
}

/// These bits, and all that a carry from them can reach.
fn carried(bits: u32) -> u32 {
    bits | bits.wrapping_neg()
}

/// Whether it takes the `secret` bits to tell if the operands are equal.
fn undecided(event: &Event, secret: u32) -> bool {
    secret != 0 && (event.x ^ event.y) & !secret == 0 && !same_operands(event)
}

fn same_operands(Event { uop, .. }: &Event) -> bool {
    uop.a == uop.b && uop.imm == 0
}

/// Of the result of arithmetic, from those of its operands.
fn secret_bits(event: &Event, first: u32, second: u32) -> u32 {
    let Event { uop: Uop { op, .. }, x, y, .. } = *event;
    let both = first | second;
    // A public 0 hides the other operand of an AND.
    let and = |x: u32, y: u32| both & (x | first) & (y | second);
    let sum = if x | first == 0 || y | second == 0 { both } else { carried(both) };
    match op {
        Op::Xor | Op::Sub | Op::Sub8 | Op::SubOverflow | Op::Below | Op::NotBelow
            if same_operands(event) =>
        {
            0
        }
        Op::Xor => both,
        Op::And => and(x, y),
        Op::AndNot => and(x, !y),
        Op::Or => and(!x, !y),
        Op::OrNot => and(!x, y),
        Op::Add | Op::Add8 | Op::Add16 | Op::AddHigh => op.apply(sum, 0),
        Op::Sub => carried(both),
        // A bit times a byte has no high byte.
        Op::Mul => {
            let largest = (x | first).saturating_mul(y | second);
            carried(both) & u32::MAX.checked_shr(largest.leading_zeros()).unwrap_or(0)
        }
        Op::Sub8 => carried(both) & 0xff,
        Op::Shl | Op::Shr | Op::Sar | Op::Ror | Op::Bit | Op::SignExtend if second == 0 => {
            op.apply(first, y)
        }
        Op::Pair | Op::SwapBytes | Op::ReverseBits => op.apply(first, second),
        Op::Equal | Op::Differ => undecided(event, both).into(),
        Op::Below | Op::NotBelow | Op::AddCarry | Op::AddOverflow | Op::SubOverflow => 1,
        _ => u32::MAX,
    }
}
