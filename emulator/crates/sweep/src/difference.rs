//! The difference between a rejoined run and the golden run at a checkpoint.

use faultlab_machine::machine::Machine;
use faultlab_uop::{LINE, Line, Slot, defect, ones};

use crate::checkpoint::Checkpoints;
use crate::liveness::Segment;

/// The values in which a rejoined run differs from the golden run. Only live locations are listed,
/// in ascending order, so runs with the same future have equal differences.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Difference {
    pub checkpoint: usize,
    pub slots: Vec<(Slot, u32)>,
    /// The number of each line, and the bits that are inverted in it.
    pub lines: Vec<(u32, Line)>,
}

impl Difference {
    pub fn at(checkpoint: usize) -> Self {
        Self { checkpoint, ..Self::default() }
    }

    pub fn reaches_guess(&self, _: &crate::liveness::Liveness) -> bool {
        !self.is_empty()
    }

    pub fn is_empty(&self) -> bool {
        self.slots.is_empty() && self.lines.is_empty()
    }

    /// Compares a machine with a checkpoint that has the same PC. Returns `None` if a control value
    /// differs.
    pub fn of(
        machine: &Machine,
        checkpoints: &Checkpoints,
        segment: &Segment,
        checkpoint: usize,
    ) -> Option<Self> {
        let golden = &checkpoints.list[checkpoint].registers;
        let differs = |&slot: &usize| machine.slots[slot] != golden.slots[slot];
        if segment.slots.control.indices().any(|slot| differs(&slot)) {
            return None;
        }
        if !segment.peripherals.iter().all(|&index| machine.has_same_peripheral(index, golden)) {
            return None;
        }
        let mut lines = Vec::new();
        for live in &segment.lines {
            let line = &machine.ram.lines()[live.line as usize];
            let golden = &checkpoints.pool[live.version as usize];
            if (0..LINE).fold(0, |any, byte| any | line[byte] ^ golden[byte]) == 0 {
                continue;
            }
            let mut inverted: Line = std::array::from_fn(|byte| line[byte] ^ golden[byte]);
            let differing = nonzero_bytes(&inverted);
            if differing & live.bytes.control != 0 && !defect!("a control byte is not compared") {
                return None;
            }
            if differing & live.bytes.data != 0 {
                ones(differing & !live.bytes.data).for_each(|dead| inverted[dead] = 0);
                lines.push((live.line, inverted));
            }
        }
        let lost = u32::from(defect!("differences merge although a bit differs"));
        let change = |slot: usize| (slot as Slot, machine.slots[slot] & !lost);
        let slots = segment.slots.data.indices().filter(differs).map(change).collect();
        Some(Self { checkpoint, slots, lines })
    }

    /// Returns the RAM offset of the first differing byte, if at most four bytes of one line differ
    /// and nothing else does.
    pub fn place(&self) -> Option<usize> {
        let ([], [(line, inverted)]) = (&self.slots[..], &self.lines[..]) else { return None };
        let bytes = nonzero_bytes(inverted);
        (bytes.count_ones() <= 4).then_some(*line as usize * LINE + bytes.trailing_zeros() as usize)
    }
}

/// Returns a mask with a bit for each byte of the line that is not 0.
#[inline(always)]
pub fn nonzero_bytes(line: &Line) -> u64 {
    const LOW: u64 = 0x7f7f_7f7f_7f7f_7f7f;
    /// Multiplying by this moves the top bit of each byte into the top byte.
    const GATHER: u64 = 0x0002_0408_1020_4081;
    let words: [u64; LINE / 8] = bytemuck::cast(*line);
    words.iter().rev().map(|word| word.to_le()).fold(0, |bits, word| {
        let tops = (word | ((word & LOW) + LOW)) & !LOW;
        bits << 8 | tops.wrapping_mul(GATHER) >> 56
    })
}
