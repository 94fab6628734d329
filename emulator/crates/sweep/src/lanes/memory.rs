//! The RAM of a batch of lanes. Each aligned word has a row, which is valid byte by byte.

use std::ops::Range;

use faultlab_machine::memory::line_masks;
use faultlab_uop::{LINE, Op, defect};

use super::program::LaneProgram;
use super::rows::{Row, Rows};
use super::vectors::{extract, insert};
use crate::difference::{WORDS, bytes_of_word};

pub struct Memory<'a> {
    program: &'a LaneProgram,
    /// For each line, a mask of the bytes that may differ. Only these bytes of a row are valid.
    pub differing: Vec<u64>,
}

/// The part of an access that lies in one word.
#[derive(Clone, Copy)]
struct Piece {
    word: usize,
    /// A bit for each of the four bytes that the access has.
    bytes: u32,
}

impl Piece {
    /// Returns the two pieces of an access. The second has no bytes unless the access is unaligned.
    #[inline(always)]
    fn of(offset: usize, width: u8) -> [Self; 2] {
        let (word, bytes) = (offset / 4, ((1 << width) - 1) << (offset % 4));
        [Self { word, bytes: bytes & 15 }, Self { word: word + 1, bytes: bytes >> 4 }]
    }
}

impl<'a> Memory<'a> {
    pub fn new(program: &'a LaneProgram) -> Self {
        Self { program, differing: vec![0; program.line_rows.len()] }
    }

    #[inline(always)]
    pub fn may_differ(&self, bytes: Range<usize>) -> bool {
        line_masks(bytes).any(|(line, bytes)| self.differing[line] & bytes != 0)
    }

    /// Returns the row that holds a byte, and the byte's shift in it, unless the byte is golden.
    #[inline(always)]
    pub fn byte(&self, offset: usize) -> Option<(Row, usize)> {
        let differs = self.differing[offset / LINE] >> (offset % LINE) & 1 != 0;
        differs.then(|| (self.program.row_of(offset / 4), offset % 4 * 8))
    }

    /// Returns those of a piece's bytes that may differ.
    #[inline(always)]
    fn differing_in(&self, Piece { word, bytes }: Piece) -> u32 {
        if bytes == 0 {
            0
        } else {
            (self.differing[word / WORDS] >> (word % WORDS * 4)) as u32 & bytes
        }
    }

    #[inline(always)]
    fn mark(&mut self, Piece { word, bytes }: Piece, differs: bool) {
        let (line, bytes) =
            (&mut self.differing[word / WORDS], u64::from(bytes) << (word % WORDS * 4));
        *line = if differs { *line | bytes } else { *line & !bytes };
    }

    /// Makes the bytes of a word golden, except for those that have any of `bits`.
    #[inline(always)]
    pub fn retain(&mut self, word: usize, bits: u32) {
        self.mark(Piece { word, bytes: 15 & !bytes_of_word(bits) }, false);
    }

    /// Inverts `bits` of a word in one lane. `golden` returns the word's golden value.
    #[inline(always)]
    pub fn invert(
        &mut self,
        rows: &mut Rows,
        (word, lane): (usize, usize),
        bits: u32,
        golden: impl FnOnce() -> u32,
    ) {
        let piece = Piece { word, bytes: bytes_of_word(bits) };
        let (lanes, missing) =
            (rows.get_mut(self.program.row_of(word)), piece.bytes - self.differing_in(piece));
        if missing != 0 {
            let (mask, golden) = (Op::ByteMask.apply(missing, 0), golden());
            lanes.iter_mut().for_each(|value| *value = *value & !mask | golden & mask);
            self.mark(piece, true);
        }
        lanes[lane] ^= bits;
    }

    /// Loads into the row `target`, and returns it. Returns `None` if the load gives `golden` in
    /// every lane.
    #[inline(always)]
    pub fn load(
        &self,
        rows: &mut Rows,
        target: Row,
        (offset, width): (usize, u8),
        golden: u32,
    ) -> Option<Row> {
        let ([first, second], shift) = (Piece::of(offset, width), offset as u32 % 4 * 8);
        let (low, high) = (self.differing_in(first), self.differing_in(second));
        if low | high == 0 {
            return None;
        }
        let source = self.program.row_of(first.word);
        let (lanes, source, _) = rows.pass(target, source, source);
        extract(lanes, source, shift, Op::ByteMask.apply(low, 0) >> shift, golden);
        if high != 0 {
            let (source, left) = (self.program.row_of(second.word), 32 - shift);
            let (lanes, source, _) = rows.pass(target, source, source);
            insert(lanes, Op::ByteMask.apply(high, 0) << left, source, |value| value << left, 0);
        }
        Some(target)
    }

    /// Stores a slot that has the row `source`, if any, and the golden value `golden`.
    #[inline(always)]
    pub fn store(
        &mut self,
        rows: &mut Rows,
        source: Option<Row>,
        (offset, width): (usize, u8),
        golden: u32,
    ) {
        if source.is_none() && defect!("a store of the golden value keeps the old difference") {
            return;
        }
        let ([first, second], shift) = (Piece::of(offset, width), offset as u32 % 4 * 8);
        self.store_piece(rows, first, source, golden, |value| value << shift);
        if second.bytes != 0 && !defect!("an unaligned store in the lanes stays in one word") {
            self.store_piece(rows, second, source, golden, |value| value >> (32 - shift));
        }
    }

    /// Stores a part of a word. `aligned` shifts a value of the source into place.
    #[inline(always)]
    fn store_piece(
        &mut self,
        rows: &mut Rows,
        piece: Piece,
        source: Option<Row>,
        golden: u32,
        aligned: impl Fn(u32) -> u32,
    ) {
        let Some(source) = source else { return self.mark(piece, false) };
        let (lanes, source, _) = rows.pass(self.program.row_of(piece.word), source, source);
        let differs = match piece.bytes {
            15 => insert(lanes, u32::MAX, source, |value| value, golden),
            bytes => insert(lanes, Op::ByteMask.apply(bytes, 0), source, &aligned, aligned(golden)),
        };
        self.mark(piece, differs);
    }
}
