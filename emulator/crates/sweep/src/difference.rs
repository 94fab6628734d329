//! The difference between a rejoined run and the golden run at a checkpoint.

use std::cell::RefCell;

use faultlab_machine::machine::Machine;
use faultlab_machine::memory::Ram;
use faultlab_uop::{LINE, Line, Op, SLOTS, Slot, defect, ones};
use multiversion::multiversion;

use crate::checkpoint::{Checkpoints, PAGE};
use crate::liveness::{Liveness, Segment};

/// The number of words in a line.
pub const WORDS: usize = LINE / 4;

/// A slot, or the aligned word of the RAM with this number.
#[derive(Clone, Copy)]
pub enum Cell {
    Slot(Slot),
    Word(usize),
}

/// The values in which a rejoined run differs from the golden run. Only live locations are listed,
/// in ascending order, so runs with the same future have equal differences.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Difference {
    pub checkpoint: usize,
    /// Each has the number of a cell in its high half, and the inverted bits in its low half.
    changes: Vec<u64>,
}

thread_local! {
    static BUFFER: RefCell<Difference> = RefCell::default();
}

impl Difference {
    pub fn with_capacity(checkpoint: usize, cells: usize) -> Self {
        Self { checkpoint, changes: Vec::with_capacity(cells) }
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    /// Adds a cell in which `bits` are inverted. It must come after all cells so far.
    #[inline(always)]
    pub fn push(&mut self, cell: Cell, bits: u32) {
        let number = match cell {
            Cell::Slot(slot) => slot.into(),
            Cell::Word(word) => SLOTS + word,
        };
        self.changes.push((number as u64) << 32 | u64::from(bits));
    }

    /// Iterates over the cells that differ, each with its inverted bits.
    #[inline(always)]
    pub fn changes(&self) -> impl ExactSizeIterator<Item = (Cell, u32)> {
        self.changes.iter().map(|&change| {
            let number = (change >> 32) as usize;
            let cell = number.checked_sub(SLOTS).map_or(Cell::Slot(number as Slot), Cell::Word);
            (cell, change as u32)
        })
    }

    /// Compares a machine with a checkpoint that has the same PC. Returns `None` if a control value
    /// differs.
    ///
    /// With `marked_since`, the machine's unmarked lines must be those of the golden run at some step
    /// between that checkpoint and the next.
    pub fn of(
        machine: &Machine,
        checkpoints: &Checkpoints,
        segment: &Segment,
        checkpoint: usize,
        marked_since: Option<usize>,
    ) -> Option<Self> {
        let golden = &checkpoints.list[checkpoint].registers;
        let inverted = |slot: usize| machine.slots[slot] ^ golden.slots[slot];
        if segment.slots.control.indices().any(|slot| inverted(slot) != 0) {
            return None;
        }
        if !segment.peripherals.iter().all(|&index| machine.has_same_peripheral(index, golden)) {
            return None;
        }
        // Collecting the changes in a buffer gives them one allocation of the right size.
        BUFFER.with_borrow_mut(|difference| {
            difference.changes.clear();
            difference.checkpoint = checkpoint;
            let lost = u32::from(defect!("differences merge although a bit differs"));
            for slot in segment.slots.data.indices().filter(|&slot| inverted(slot) != 0) {
                difference.push(Cell::Slot(slot as Slot), inverted(slot) & !lost);
            }
            add_lines(difference, &machine.ram, checkpoints, segment, marked_since)?;
            Some(difference.clone())
        })
    }

    /// Returns whether the difference reaches a branch or an address that the lanes only guess to be
    /// as recorded. If it does not, its lane can leave the golden path only by leaving a table.
    pub fn reaches_guess(&self, liveness: &Liveness) -> bool {
        let segment = &liveness.segments[self.checkpoint];
        self.changes().any(|(cell, bits)| match cell {
            Cell::Slot(slot) => segment.slots.guess.contains(slot),
            Cell::Word(word) => bits & word_mask(segment.line(word / WORDS).guess, word) != 0,
        })
    }

    /// Returns the RAM offset of the first differing byte, if at most two words of the RAM differ and
    /// nothing else does.
    pub fn place(&self) -> Option<usize> {
        let (Cell::Word(word), bits) = self.changes().next()? else { return None };
        (self.changes.len() <= 2).then_some(4 * word + bits.trailing_zeros() as usize / 8)
    }
}

/// Adds the data in which a RAM differs from the difference's checkpoint. Returns `None` if control
/// differs.
#[multiversion(targets("x86_64+avx2", "aarch64+neon"))]
fn add_lines(
    difference: &mut Difference,
    ram: &Ram,
    checkpoints: &Checkpoints,
    segment: &Segment,
    marked_since: Option<usize>,
) -> Option<()> {
    let (marks, ram) = (bytemuck::cast_slice::<u8, [u8; PAGE]>(ram.marks()), ram.lines());
    let here = checkpoints.page_table(difference.checkpoint);
    let around = marked_since.filter(|before| before + 1 < checkpoints.list.len());
    let around =
        around.map(|before| (checkpoints.page_table(before), checkpoints.page_table(before + 1)));
    for page in &segment.pages {
        // A page that neither run has written since the injection cannot differ.
        let at = page.number as usize;
        let is_unwritten = |(before, after): (&[u32], &[u32])| {
            before[at] == here[at] && after[at] == here[at]
                || defect!("a page that only the golden run has written is not compared")
        };
        if marks[at] == [0; PAGE] && around.is_some_and(is_unwritten) {
            continue;
        }
        let golden = checkpoints.page(difference.checkpoint, at);
        for line in ones(page.live.into()) {
            let (number, golden) = (at * PAGE + line, golden(line));
            if (0..LINE).fold(0, |any, byte| any | ram[number][byte] ^ golden[byte]) == 0 {
                continue;
            }
            let inverted: Line = std::array::from_fn(|byte| ram[number][byte] ^ golden[byte]);
            let (differing, uses) = (nonzero_bytes(&inverted), &page.lines[line]);
            if differing & uses.control != 0 && !defect!("a control byte is not compared") {
                return None;
            }
            for (word, mask) in word_masks(differing & uses.data) {
                difference.push(Cell::Word(number * WORDS + word), word_of(&inverted, word) & mask);
            }
        }
    }
    Some(())
}

/// Returns the value of a line's word. `word` may be its number in the line or in the RAM.
#[inline(always)]
pub fn word_of(line: &Line, word: usize) -> u32 {
    u32::from_le(bytemuck::pod_read_unaligned(&line[word % WORDS * 4..][..4]))
}

/// Returns the bits of a word that belong to `bytes`, which has a bit for each byte of the word's
/// line.
#[inline(always)]
pub fn word_mask(bytes: u64, word: usize) -> u32 {
    Op::ByteMask.apply((bytes >> (word % WORDS * 4)) as u32, 0)
}

/// Returns a bit for each of the four bytes of a word that is not 0.
#[inline(always)]
pub fn bytes_of_word(word: u32) -> u32 {
    (0..4).map(|byte| u32::from((word >> (8 * byte)) as u8 != 0) << byte).sum()
}

/// Iterates over the words of a line that have any of `bytes`, each with its [`word_mask`].
#[inline(always)]
pub fn word_masks(bytes: u64) -> impl Iterator<Item = (usize, u32)> {
    let any = (bytes | bytes >> 1 | bytes >> 2 | bytes >> 3) & 0x1111_1111_1111_1111;
    ones(any).map(move |first| (first / 4, word_mask(bytes, first / 4)))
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
