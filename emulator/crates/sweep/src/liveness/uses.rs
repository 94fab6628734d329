//! The uses of every slot and byte at one point of the backward walk.

use std::ops::Range;
use std::sync::Arc;

use faultlab_machine::memory::line_masks;
use faultlab_uop::{LINE, SLOTS, Slot, SlotSet, ZERO};

use super::{Lines, Page, Uses};
use crate::checkpoint::PAGE;

/// The uses of one value, with a bit for each field of [`Uses`].
pub type Use = u8;

pub const DATA: Use = 1;
pub const CONTROL: Use = 2;
pub const GUESS: Use = 4;

pub struct SlotUses(pub [Use; SLOTS]);

impl SlotUses {
    #[inline(always)]
    pub fn of(&mut self, slot: Slot) -> &mut Use {
        &mut self.0[usize::from(slot)]
    }

    /// Returns the uses of the state slots.
    pub fn snapshot(&self) -> Uses<SlotSet> {
        let mut sets = Uses::<SlotSet>::default();
        for (slot, &uses) in (0..ZERO).zip(&self.0).filter(|(_, uses)| **uses != 0) {
            sets.data.extend((uses & DATA != 0).then_some(slot));
            sets.control.extend((uses & CONTROL != 0).then_some(slot));
            sets.guess.extend((uses & GUESS != 0).then_some(slot));
        }
        sets
    }
}

pub struct ByteUses {
    pages: Vec<Lines>,
    /// Each page as the latest snapshot has it, unless it was dead.
    saved: Vec<Option<Page>>,
    /// For each page, whether it may have changed since the latest snapshot.
    touched: Vec<bool>,
}

impl ByteUses {
    /// Returns the uses of a RAM of `size` bytes, which are all dead.
    pub fn new(size: usize) -> Self {
        let count = size.div_ceil(PAGE * LINE);
        let pages = vec![Lines::default(); count];
        Self { pages, saved: vec![None; count], touched: vec![false; count] }
    }

    #[inline(always)]
    fn line(&mut self, line: usize) -> &mut Uses<u64> {
        self.touched[line / PAGE] = true;
        &mut self.pages[line / PAGE][line % PAGE]
    }

    /// Returns a mask of the bytes of a line that are data.
    pub fn data_in(&self, line: usize) -> u64 {
        self.pages[line / PAGE][line % PAGE].data
    }

    #[inline(always)]
    pub fn add(&mut self, bytes: Range<usize>, uses: Use) {
        for (line, bits) in line_masks(bytes) {
            let (line, part) = (self.line(line), |kind| if uses & kind != 0 { bits } else { 0 });
            line.data |= part(DATA);
            line.control |= part(CONTROL);
            line.guess |= part(GUESS);
        }
    }

    /// Makes the bytes dead, and returns the uses that any of them had.
    #[inline(always)]
    pub fn take(&mut self, bytes: Range<usize>) -> Use {
        let mut uses = 0;
        for (line, bits) in line_masks(bytes) {
            let Uses { data, control, guess } = self.line(line);
            for (set, kind) in [(data, DATA), (control, CONTROL), (guess, GUESS)] {
                uses |= if *set & bits != 0 { kind } else { 0 };
                *set &= !bits;
            }
        }
        uses
    }

    /// Returns the pages that have live bytes. Those that have not changed are shared with the
    /// previous snapshot.
    pub fn snapshot(&mut self) -> Box<[Page]> {
        for (number, (lines, saved)) in self.pages.iter().zip(&mut self.saved).enumerate() {
            let is_touched = std::mem::take(&mut self.touched[number]);
            if is_touched && saved.as_ref().is_none_or(|page| *page.lines != *lines) {
                let bit = |line: usize| u16::from(lines[line] != Uses::default()) << line;
                let (number, live) = (number as u32, (0..PAGE).map(bit).sum());
                *saved = (live != 0).then(|| Page { number, live, lines: Arc::new(*lines) });
            }
        }
        self.saved.iter().flatten().cloned().collect()
    }
}
