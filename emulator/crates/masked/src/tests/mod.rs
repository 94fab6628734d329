//! Compares the lanes with plain scalar code, from single operations up to whole programs.

mod bodies;
mod generator;
mod graphs;
mod operations;
mod programs;

use std::ops::Range;

use faultlab_machine::noise::noise_at;
use faultlab_uop::{Kind, Op};

/// The values at which shifts, carries, saturation and conversion to a float change their behaviour.
const EDGES: [u32; 32] = [
    0,
    1,
    2,
    3,
    7,
    8,
    15,
    16,
    24,
    31,
    32,
    33,
    0x7f,
    0x80,
    0xff,
    0x100,
    0x108,
    0x7fff,
    0x8000,
    0xffff,
    0x1_0000,
    0x01ff_ffff,
    0x7f80_ff01,
    0x7fff_8000,
    0x7fff_ffff,
    0x8000_0000,
    0x8000_0001,
    0x8080_8080,
    0xffff_0000,
    0xffff_ff00,
    0xffff_fffe,
    0xffff_ffff,
];

/// The operations for which the simplifier has rules or ranges.
const COMMON: [Op; 26] = {
    use Op::*;
    [
        Add, Add, Add, Sub, Sub, And, And, Or, Or, Xor, Shl, Shl, Shr, Shr, Sar, SignExtend, Mul,
        Equal, Differ, Below, NotBelow, AddCarry, Add8, Add16, AddHigh, Pair,
    ]
};

/// Returns the operations whose result is `Op::apply` of their operands.
fn arithmetic() -> Vec<Op> {
    let is_pure = |op: &Op| op.kind() == Kind::Arithmetic && !op.is_float() && *op != Op::Draw;
    Op::ALL.iter().copied().filter(is_pure).collect()
}

/// Returns the seeds of a test. The variable `FAULTLAB_SEED_FACTOR` multiplies their number.
fn seeds(count: u64) -> Range<u64> {
    let factor = std::env::var("FAULTLAB_SEED_FACTOR").map_or(1, |text| text.parse().unwrap());
    0..count * factor
}

struct Random {
    seed: u64,
    draws: u32,
}

impl Random {
    fn new(seed: u64) -> Self {
        Self { seed, draws: 0 }
    }

    fn word(&mut self) -> u32 {
        self.draws += 1;
        noise_at(self.seed, 8 * self.draws) as u32
    }

    fn below(&mut self, bound: u32) -> u32 {
        self.word() % bound
    }

    fn one_in(&mut self, count: u32) -> bool {
        self.below(count) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u32) as usize]
    }

    /// Returns an edge value, a small one or any.
    fn value(&mut self) -> u32 {
        let (edge, word) = (self.pick(&EDGES), self.word());
        self.pick(&[edge, edge, word & 0xff, word])
    }
}
