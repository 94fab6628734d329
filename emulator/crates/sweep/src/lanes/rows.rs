//! A *row* holds the value of one location in every lane of a batch.
//!
//! Each location has a fixed place for its row, which compiled code relies on. The row is valid only
//! while some lane may differ there. Any other location has the golden value in every lane.

use std::cell::Cell;

use faultlab_masked::straight::{Code, reserved_vectors};
use faultlab_uop::{SLOTS, Slot};
use faultlab_vector::CHUNK;

/// The most lanes in a batch.
pub const LANES: usize = 256;
/// The words in a cache line of the host.
const HOST_LINE: usize = 16;
/// The distance between rows, in words. The gap puts the same lane of different rows into different
/// sets of the host's caches.
const STRIDE: usize = LANES + HOST_LINE;

/// The number of a row.
pub type Row = usize;

/// A row for results that no location keeps.
pub const SCRATCH: Row = reserved_vectors(LANES / CHUNK).div_ceil(STRIDE / CHUNK);
pub const FIRST_RAM_ROW: Row = SCRATCH + 1 + 2 * SLOTS;

/// Returns the row of a slot. The slot may also use the next row, so that an operation never has to
/// overwrite its own operand.
#[inline(always)]
pub const fn home_of(slot: Slot) -> Row {
    SCRATCH + 1 + 2 * slot as usize
}

/// Returns the name of a row in compiled code, unless the row is beyond its reach.
pub fn in_code(row: Row) -> Option<u32> {
    i32::try_from(row * STRIDE * size_of::<u32>()).ok()?;
    Some((row * STRIDE / CHUNK) as u32)
}

thread_local! {
    /// The memory of this thread's latest rows, whose pages the host has already provided.
    static UNUSED: Cell<Vec<u32>> = const { Cell::new(Vec::new()) };
}

pub struct Rows {
    words: Vec<u32>,
    /// The index of the first word that begins a cache line.
    first: usize,
    /// The number of lanes that are computed, which is a multiple of the vector size.
    pub width: usize,
    /// The number of passes over a row so far.
    pub work: usize,
}

impl Rows {
    /// Returns `count` rows with arbitrary contents.
    pub fn new(count: usize) -> Self {
        let (mut words, size) = (UNUSED.take(), (count + 1) * STRIDE);
        if words.len() < size {
            words = vec![0; size];
        }
        let first = words.as_ptr().addr().wrapping_neg() / size_of::<u32>() % HOST_LINE;
        Self { words, first, width: 0, work: 0 }
    }

    #[inline(always)]
    pub fn get(&self, row: Row) -> &[u32] {
        &self.words[self.first + row * STRIDE..][..self.width]
    }

    #[inline(always)]
    pub fn get_mut(&mut self, row: Row) -> &mut [u32] {
        &mut self.words[self.first + row * STRIDE..][..self.width]
    }

    /// Returns the rows for one pass: `target` to write, and two others to read.
    #[inline(always)]
    pub fn pass(&mut self, target: Row, a: Row, b: Row) -> (&mut [u32], &[u32], &[u32]) {
        self.work += 1;
        let width = self.width;
        let (before, rest) = self.words[self.first..].split_at_mut(target * STRIDE);
        let (own, after) = rest.split_at_mut(STRIDE);
        let other = |row: Row| match row.checked_sub(target + 1) {
            Some(later) => &after[later * STRIDE..][..width],
            None => &before[row * STRIDE..][..width],
        };
        (&mut own[..width], other(a), other(b))
    }

    #[inline(always)]
    pub fn copy(&mut self, target: Row, source: Row) {
        self.work += 1;
        let [target, source] = [target, source].map(|row| self.first + row * STRIDE);
        self.words.copy_within(source..source + self.width, target);
    }

    pub fn run(&mut self, code: &Code, tables: &[u8]) {
        let words = &mut self.words[self.first..];
        let whole = words.len() / CHUNK * CHUNK;
        code.run(bytemuck::cast_slice_mut(&mut words[..whole]), tables, self.width / CHUNK);
    }
}

impl Drop for Rows {
    fn drop(&mut self) {
        UNUSED.set(std::mem::take(&mut self.words));
    }
}
