//! ARMv6-M, with the cycle counts of the Cortex-M0.

mod semantics;
mod system;
mod thumb16;

use super::builder::Builder;
use super::{Fetch, Field, Instruction, Isa, Position};
use crate::uop::{FIRST_FLAG, Slot};

const SP: Slot = 13;
const LR: Slot = 14;
const PC: Slot = 15;
const PRIMASK: Slot = 48;
const PSP: Slot = 49;

const N: Slot = FIRST_FLAG;
const Z: Slot = FIRST_FLAG + 1;
const C: Slot = FIRST_FLAG + 2;
const V: Slot = FIRST_FLAG + 3;

const APSR: [Field; 4] =
    [Field::new(N, 31, 1), Field::new(Z, 30, 1), Field::new(C, 29, 1), Field::new(V, 28, 1)];

pub struct Arm {
    registers: Vec<Vec<Field>>,
}

impl Arm {
    pub fn new() -> Self {
        let general = (0..PC).map(|slot| vec![Field::new(slot, 0, 32)]);
        Self { registers: general.chain([Vec::new(), APSR.to_vec()]).collect() }
    }
}

/// One instruction while it is decoded. Methods that decode return its cycles.
struct Decoder {
    out: Builder,
    pc: u32,
}

impl Isa for Arm {
    fn decode(&self, Position { pc, .. }: Position, fetch: Fetch) -> Option<Instruction> {
        let first = u32::from(fetch(pc)?);
        let mut decoder = Decoder { out: Builder::default(), pc };
        let (size, cycles) = if first < 0xe800 {
            (2, decoder.thumb16(first))
        } else {
            (4, decoder.call_or_system(first << 16 | u32::from(fetch(pc.wrapping_add(2))?)))
        };
        Some(decoder.out.finish(size, cycles))
    }

    fn registers(&self) -> &[Vec<Field>] {
        &self.registers
    }

    fn needs_alignment(&self) -> bool {
        true
    }
}
