//! The RAM of a batch of lanes, which has a row for each aligned word in which some lane may differ.

use std::ops::Range;

use faultlab_machine::memory::line_masks;
use faultlab_uop::{LINE, Op, defect};

use super::rows::{Pool, Row, Words};
use super::vectors::{extract, insert};
use crate::difference::{WORDS, word_mask, word_masks};

pub struct Memory {
    /// For each line, a mask of the bytes that may differ. Only these bytes of a row are valid.
    differing: Vec<u64>,
    /// A word has a row if and only if one of its bytes may differ.
    words: Vec<Option<Row>>,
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

    #[inline(always)]
    fn in_line(self) -> u64 {
        u64::from(self.bytes) << (self.word % WORDS * 4)
    }
}

impl Memory {
    pub fn new(size: usize) -> Self {
        let lines = size.div_ceil(LINE);
        Self { differing: vec![0; lines], words: vec![None; lines * WORDS] }
    }

    /// Makes every byte golden.
    pub fn clear(&mut self, pool: &mut Pool) {
        for line in 0..self.differing.len() {
            self.retain(pool, line, 0);
        }
    }

    /// Makes the bytes of a line golden, except for those of the mask `kept`.
    #[inline(always)]
    pub fn retain(&mut self, pool: &mut Pool, line: usize, kept: u64) {
        let before = self.differing[line];
        self.differing[line] &= kept;
        for (word, _) in word_masks(before & !kept) {
            if word_mask(before & kept, word) == 0 {
                pool.release(self.words[line * WORDS + word].take());
            }
        }
    }

    /// Returns for each line a mask of the bytes that may differ.
    #[inline(always)]
    pub fn differing(&self) -> &[u64] {
        &self.differing
    }

    #[inline(always)]
    pub fn may_differ(&self, bytes: Range<usize>) -> bool {
        line_masks(bytes).any(|(line, bytes)| self.differing[line] & bytes != 0)
    }

    /// Returns the row of a word in which a byte may differ.
    #[inline(always)]
    pub fn row(&self, word: usize) -> &Row {
        self.words[word].as_ref().expect("a word that may differ has a row")
    }

    /// Returns the row that holds a byte, and the byte's shift in it, unless the byte is golden.
    #[inline(always)]
    pub fn byte(&self, offset: usize) -> Option<(&Words, usize)> {
        let differs = self.differing[offset / LINE] >> (offset % LINE) & 1 != 0;
        differs.then(|| (&**self.row(offset / 4), offset % 4 * 8))
    }

    /// Returns a bit for each of the four bytes of a word that may differ.
    #[inline(always)]
    fn differing_in(&self, word: usize) -> u32 {
        (self.differing[word / WORDS] >> (word % WORDS * 4)) as u32 & 15
    }

    /// Inverts `bits` of a word in one lane. `golden` returns the word's golden value.
    #[inline(always)]
    pub fn invert(
        &mut self,
        pool: &mut Pool,
        (word, lane): (usize, usize),
        bits: u32,
        golden: impl FnOnce() -> u32,
    ) {
        let valid = self.differing_in(word);
        let row = self.words[word].get_or_insert_with(|| pool.make(|_| {}));
        let lanes = pool.edit(row);
        if valid != 15 {
            let bytes = (0..4).map(|byte| u32::from((bits >> (8 * byte)) as u8 != 0) << byte).sum();
            let added = Op::ByteMask.apply(bytes & !valid, 0);
            if added != 0 {
                let golden = golden() & added;
                lanes.iter_mut().for_each(|value| *value = *value & !added | golden);
                self.differing[word / WORDS] |= Piece { word, bytes }.in_line();
            }
        }
        lanes[lane] ^= bits;
    }

    /// Returns the row of a load, or `None` if it gives `golden` in every lane.
    #[inline(always)]
    pub fn load(&self, pool: &mut Pool, offset: usize, width: u8, golden: u32) -> Option<Row> {
        let [first, second] = Piece::of(offset, width);
        let (shift, bytes) = (offset as u32 % 4 * 8, self.differing_in(first.word) & first.bytes);
        if bytes == 15 {
            return Some(self.row(first.word).clone());
        }
        let mut row = None;
        if bytes != 0 {
            let (source, mask) = (self.row(first.word), Op::ByteMask.apply(bytes, 0) >> shift);
            row = Some(pool.make(
                #[inline(always)]
                |lanes| extract(lanes, &source[..], shift, mask, golden),
            ));
        }
        if second.bytes != 0 && self.differing_in(second.word) & second.bytes != 0 {
            let mask = Op::ByteMask.apply(self.differing_in(second.word) & second.bytes, 0);
            let row = row.get_or_insert_with(|| pool.make(|lanes| lanes.fill(golden)));
            let (source, left) = (self.row(second.word), 32 - shift);
            insert(pool.edit(row), mask << left, &source[..], |value| value << left, 0);
        }
        row
    }

    /// Stores a slot that has the row `source`, if any, and the golden value `golden`.
    #[inline(always)]
    pub fn store(
        &mut self,
        pool: &mut Pool,
        (offset, width): (usize, u8),
        source: Option<&Row>,
        golden: u32,
    ) {
        let ([first, second], shift) = (Piece::of(offset, width), offset as u32 % 4 * 8);
        let Some(source) = source else {
            if !defect!("a store of the golden value keeps the old difference") {
                self.reset(pool, first);
                if second.bytes != 0 {
                    self.reset(pool, second);
                }
            }
            return;
        };
        if first.bytes == 15 {
            self.differing[first.word / WORDS] |= first.in_line();
            return pool.replace(&mut self.words[first.word], Some(source.clone()));
        }
        self.store_piece(pool, first, source, golden, |value| value << shift);
        if second.bytes != 0 && !defect!("an unaligned store in the lanes stays in one word") {
            self.store_piece(pool, second, source, golden, |value| value >> (32 - shift));
        }
    }

    /// Stores a part of a word. `aligned` shifts a value of the source into place.
    #[inline(always)]
    fn store_piece(
        &mut self,
        pool: &mut Pool,
        piece: Piece,
        source: &Words,
        golden: u32,
        aligned: impl Fn(u32) -> u32,
    ) {
        let row = self.words[piece.word].get_or_insert_with(|| pool.make(|_| {}));
        let (mask, golden) = (Op::ByteMask.apply(piece.bytes, 0), aligned(golden));
        let differs = insert(pool.edit(row), mask, &source[..], aligned, golden);
        pool.work += 1;
        self.differing[piece.word / WORDS] |= piece.in_line();
        if !differs {
            self.reset(pool, piece);
        }
    }

    #[inline(always)]
    fn reset(&mut self, pool: &mut Pool, piece: Piece) {
        let line = &mut self.differing[piece.word / WORDS];
        if *line & piece.in_line() != 0 {
            *line &= !piece.in_line();
            if self.differing_in(piece.word) == 0 {
                pool.release(self.words[piece.word].take());
            }
        }
    }
}
