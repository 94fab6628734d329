//! The state of a batch of lanes.
//!
//! A *row* holds one 32-bit location in every lane: a slot, a counter, or a word of the RAM. The
//! lanes are stored in *chunks* of eight, and each chunk has one vector for each row. Compiled code
//! therefore finds a row at a constant offset from the start of its chunk.

use std::array::from_fn;

use faultlab_uop::float::{self, OPERANDS, RESULTS};
use faultlab_uop::{LINE, Line, SLOTS, ones};
use faultlab_vector::CHUNK;
use memmap2::MmapMut;
use wide::{CmpEq, i32x8};

use crate::lane_set::{CHUNKS, LaneSet};

/// The number of a row. The first rows are the slots.
pub type Row = u32;
pub type Vector = [u32; CHUNK];

/// The steps and the cycles that a lane may still take before the scalar engine must attend to it.
pub const STEPS_LEFT: Row = SLOTS as Row;
pub const CYCLES_LEFT: Row = STEPS_LEFT + 1;
/// The target of the computed jump that ends a trace.
pub const NEXT_PC: Row = STEPS_LEFT + 2;
/// The `y` of an `Op::Float`.
pub const FLOAT_CONTROL: Row = STEPS_LEFT + 3;
/// The first of four rows that compiled code may use as it likes.
pub const SCRATCH: Row = STEPS_LEFT + 4;
pub const FIRST_RAM_ROW: Row = STEPS_LEFT + WORDS_PER_LINE;
pub const WORDS_PER_LINE: u32 = LINE as u32 / 4;

/// The most address space that a batch reserves. A chip with a very large RAM gets fewer chunks.
const MOST_BYTES: usize = 1 << 30;
#[cfg(target_os = "linux")]
const MOST_IN_HUGE_PAGES: usize = 72 << 20;
/// The distance between chunks is this many vectors more than a whole number of pages, so that the
/// same row of different chunks falls into different sets of the host's caches.
const SKEW: usize = 34;
const VECTORS_PER_PAGE: usize = 128;

/// Returns the row that holds the byte at an offset in the RAM.
pub fn row_at(offset: usize) -> Row {
    FIRST_RAM_ROW + offset as Row / 4
}

/// Returns the line of the RAM that a row belongs to, if it belongs to the RAM.
pub fn line_of(row: Row) -> Option<usize> {
    Some((row.checked_sub(FIRST_RAM_ROW)? / WORDS_PER_LINE) as usize)
}

pub struct Rows {
    /// The host provides a page of this memory only when it is first used.
    memory: MmapMut,
    /// The distance between chunks, in vectors.
    stride: usize,
    chunks: usize,
}

impl Rows {
    pub fn new(ram_lines: usize) -> Self {
        let stride = (row_at(ram_lines * LINE) as usize).next_multiple_of(VECTORS_PER_PAGE) + SKEW;
        let bytes = stride * size_of::<Vector>();
        let chunks = (MOST_BYTES / bytes).clamp(1, CHUNKS);
        let memory = MmapMut::map_anon(chunks * bytes).expect("the host has no memory for lanes");
        #[cfg(target_os = "linux")]
        if memory.len() <= MOST_IN_HUGE_PAGES {
            // Each trace touches every chunk, which small pages make slow. This is only advice.
            _ = memory.advise(memmap2::Advice::HugePage);
        }
        Self { memory, stride, chunks }
    }

    /// Returns the most lanes that the rows can hold.
    pub fn capacity(&self) -> usize {
        self.chunks * CHUNK
    }

    /// Returns the vectors of all chunks, and the distance between chunks.
    pub fn all_mut(&mut self) -> (&mut [Vector], usize) {
        (bytemuck::cast_slice_mut(&mut self.memory), self.stride)
    }

    #[inline(always)]
    pub fn chunk(&self, chunk: usize) -> &[Vector] {
        &bytemuck::cast_slice(&self.memory)[chunk * self.stride..][..self.stride]
    }

    #[inline(always)]
    pub fn chunk_mut(&mut self, chunk: usize) -> &mut [Vector] {
        &mut bytemuck::cast_slice_mut(&mut self.memory)[chunk * self.stride..][..self.stride]
    }

    #[inline(always)]
    pub fn get(&self, row: Row, lane: usize) -> u32 {
        self.chunk(lane / CHUNK)[row as usize][lane % CHUNK]
    }

    #[inline(always)]
    pub fn set(&mut self, row: Row, lane: usize, value: u32) {
        self.chunk_mut(lane / CHUNK)[row as usize][lane % CHUNK] = value;
    }

    /// Sets the first rows of a lane.
    pub fn set_first(&mut self, lane: usize, values: &[u32]) {
        let vectors = self.chunk_mut(lane / CHUNK).iter_mut();
        vectors.zip(values).for_each(|(vector, &value)| vector[lane % CHUNK] = value);
    }

    /// Returns those of `lanes` in which the bits `mask` of a row are `value`.
    pub fn matching(&self, lanes: LaneSet, row: Row, mask: u32, value: u32) -> LaneSet {
        let (mut equal, [mask, value]) =
            ([0; CHUNKS], [mask, value].map(|each| i32x8::splat(each as i32)));
        for chunk in ones(lanes.chunks().into()) {
            let vector = i32x8::from(self.chunk(chunk)[row as usize].map(|word| word as i32));
            equal[chunk] = (vector & mask).cmp_eq(value).move_mask() as u8;
        }
        lanes & LaneSet::from_bytes(equal)
    }

    #[inline]
    pub fn line(&self, line: usize, lane: usize) -> Line {
        let vectors = &self.chunk(lane / CHUNK)[row_at(line * LINE) as usize..][..LINE / 4];
        bytemuck::cast::<[u32; LINE / 4], _>(from_fn(|word| vectors[word][lane % CHUNK].to_le()))
    }

    #[inline]
    pub fn set_line(&mut self, line: usize, lane: usize, contents: &Line) {
        let vectors = &mut self.chunk_mut(lane / CHUNK)[row_at(line * LINE) as usize..];
        for (vector, word) in vectors.iter_mut().zip(words_of(contents)) {
            vector[lane % CHUNK] = word;
        }
    }

    /// Gives a line the same contents in all lanes of the first `chunks` chunks.
    pub fn fill_line(&mut self, line: usize, chunks: usize, contents: &Line) {
        let vectors = words_of(contents).map(|word| [word; CHUNK]);
        for chunk in 0..chunks {
            self.chunk_mut(chunk)[row_at(line * LINE) as usize..][..LINE / 4]
                .copy_from_slice(&vectors);
        }
    }
}

#[inline(always)]
fn words_of(line: &Line) -> [u32; LINE / 4] {
    bytemuck::cast::<_, [u32; LINE / 4]>(*line).map(u32::from_le)
}

/// Computes a floating-point function in those lanes of a chunk that have a bit in `lanes`.
pub fn compute_float(chunk: &mut [Vector], lanes: u8) {
    for lane in ones(lanes.into()) {
        let operands = from_fn(|word| chunk[OPERANDS + word][lane]);
        let results = float::evaluate(chunk[FLOAT_CONTROL as usize][lane], operands);
        (RESULTS..).zip(results).for_each(|(row, word)| chunk[row][lane] = word);
    }
}
