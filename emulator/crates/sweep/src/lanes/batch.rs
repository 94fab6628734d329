//! Runs one batch of lanes to the end, or until many of them have become equal.

use faultlab_uop::Slot;
use multiversion::multiversion;

use super::interpreter::Interpreter;
use super::rows::{LANES, Words};
use crate::difference::{Cell, Difference, WORDS, word_masks, word_of};
use crate::liveness::Liveness;
use crate::recording::Source;
use crate::sweep::Sweep;

/// Batches stop only at multiples of this many checkpoints, so that the lanes of different batches
/// can merge.
const STOP_INTERVAL: usize = 16;
/// The least work between two counts of the distinct lanes. It keeps the counting below a tenth of
/// the time.
const WORK_PER_COUNT: usize = 2000;
const WORK_PER_ROW: usize = 32;

pub enum Lane {
    /// The lane has reached the end, with these outputs.
    Finished(Vec<u8>),
    /// The lane has left the golden path after this checkpoint.
    Left(usize),
    Stopped(Difference),
}

/// A cell that may differ at a checkpoint. Only the bits of `mask` are data.
struct LiveRow<'a> {
    cell: Cell,
    row: &'a Words,
    golden: u32,
    mask: u32,
}

impl LiveRow<'_> {
    /// Iterates over the inverted bits of each lane.
    #[inline(always)]
    fn inverted(&self) -> impl Iterator<Item = u32> {
        let Self { row, golden, mask, .. } = *self;
        row[..].iter().map(move |value| (value ^ golden) & mask)
    }
}

/// Runs batches, one after the other.
pub struct Batch<'a> {
    sweep: &'a Sweep<'a>,
    liveness: &'a Liveness,
    rows: Interpreter<'a>,
    /// For each lane, the checkpoint after which it has left the golden path.
    left_after: Vec<Option<usize>>,
}

/// Runs at most [`LANES`] differences, which must be sorted by checkpoint.
#[multiversion(targets("x86_64+avx2", "aarch64+neon"))]
pub fn run(batch: &mut Batch, differences: &[&Difference]) -> Vec<Lane> {
    batch.rows.begin(differences.len());
    batch.left_after = vec![None; differences.len()];
    let mut waiting = differences.iter().enumerate().peekable();
    let (mut next_count, end) = (WORK_PER_COUNT, batch.liveness.segments.len());
    for checkpoint in differences[0].checkpoint..end {
        let may_stop = checkpoint % STOP_INTERVAL == 0 && checkpoint + STOP_INTERVAL < end;
        if may_stop && batch.rows.pool.work > next_count && waiting.peek().is_none() {
            batch.drop_dead_rows(checkpoint);
            let live = batch.live_rows(checkpoint);
            if 4 * batch.count_distinct(&live) <= 3 * differences.len() {
                let mut stopped = batch.differences(checkpoint, &live);
                return batch.lanes(|lane| Lane::Stopped(std::mem::take(&mut stopped[lane])));
            }
            next_count = batch.rows.pool.work + WORK_PER_COUNT + WORK_PER_ROW * live.len();
        }
        while let Some((lane, difference)) = waiting.next_if(|(_, d)| d.checkpoint == checkpoint) {
            batch.rows.join(lane, difference);
        }
        batch.rows.run(checkpoint);
        while let Some(lane) = batch.rows.left.pop() {
            batch.left_after[lane] = Some(checkpoint);
        }
    }
    let outputs = batch.outputs();
    let size = outputs.len() / differences.len();
    batch.lanes(|lane| Lane::Finished(outputs[lane * size..][..size].to_vec()))
}

impl<'a> Batch<'a> {
    pub fn new(sweep: &'a Sweep<'a>, liveness: &'a Liveness) -> Self {
        let rows = Interpreter::new(sweep, &liveness.program);
        Self { sweep, liveness, rows, left_after: Vec::new() }
    }

    fn lanes(&self, mut on_path: impl FnMut(usize) -> Lane) -> Vec<Lane> {
        let lanes = self.left_after.iter().enumerate();
        lanes.map(|(lane, left)| left.map_or_else(|| on_path(lane), Lane::Left)).collect()
    }

    /// Frees the rows of the RAM that are not data at a checkpoint.
    fn drop_dead_rows(&mut self, checkpoint: usize) {
        let Interpreter { memory, pool, .. } = &mut self.rows;
        for line in 0..memory.differing().len() {
            if memory.differing()[line] != 0 {
                memory.retain(pool, line, self.liveness.segments[checkpoint].line(line).data);
            }
        }
    }

    /// Returns the rows that are data at a checkpoint. Those of dead bytes must have been dropped.
    fn live_rows(&self, checkpoint: usize) -> Vec<LiveRow<'_>> {
        let (checkpoints, mut rows) = (&self.sweep.recording.checkpoints, Vec::new());
        for slot in self.liveness.segments[checkpoint].slots.data.indices() {
            let (cell, golden) =
                (Cell::Slot(slot as Slot), checkpoints.list[checkpoint].registers.slots[slot]);
            let row = self.rows.slots[slot].as_deref();
            rows.extend(row.map(|row| LiveRow { cell, row, golden, mask: u32::MAX }));
        }
        for (line, &bytes) in self.rows.memory.differing().iter().enumerate() {
            rows.extend(word_masks(bytes).map(|(word, mask)| {
                let (word, golden) = (line * WORDS + word, checkpoints.line(checkpoint, line));
                let (row, golden) = (self.rows.memory.row(word), word_of(golden, word));
                LiveRow { cell: Cell::Word(word), row, golden, mask }
            }));
        }
        rows
    }

    /// Estimates with a hash how many lanes on the path differ from each other and from the golden
    /// run.
    #[inline(always)]
    fn count_distinct(&self, live: &[LiveRow]) -> usize {
        let mut hashes = [0u32; LANES];
        for row in live {
            for (hash, bits) in hashes[..self.rows.pool.width].iter_mut().zip(row.inverted()) {
                *hash = (hash.rotate_left(13) ^ bits).wrapping_mul(0x9e37_79b1);
            }
        }
        // An open-addressed set, in which 0 marks a free entry.
        let (mut seen, mut count) = ([0; 4 * LANES], 0);
        for (hash, _) in hashes.into_iter().zip(&self.left_after).filter(|(_, left)| left.is_none())
        {
            let mut at = (hash >> 16) as usize % seen.len();
            while seen[at] != hash && seen[at] != 0 {
                at = (at + 1) % seen.len();
            }
            count += usize::from(std::mem::replace(&mut seen[at], hash) != hash);
        }
        count
    }

    /// Returns the difference of each lane. It is empty for a lane that has left the path.
    #[inline(always)]
    fn differences(&self, checkpoint: usize, live: &[LiveRow]) -> Vec<Difference> {
        let mut sizes = [0; LANES];
        for row in live {
            sizes
                .iter_mut()
                .zip(row.inverted())
                .for_each(|(size, bits)| *size += u32::from(bits != 0));
        }
        let lanes = 0..self.left_after.len();
        let size = |lane: usize| if self.left_after[lane].is_none() { sizes[lane] } else { 0 };
        let mut all: Vec<_> = lanes
            .clone()
            .map(|lane| Difference::with_capacity(checkpoint, size(lane) as usize))
            .collect();
        let differing: Vec<usize> = lanes.filter(|&lane| size(lane) != 0).collect();
        // A few rows at a time stay in the cache while each lane reads them.
        for rows in live.chunks(16) {
            for &lane in &differing {
                for LiveRow { cell, row, golden, mask } in rows {
                    let bits = (row[lane] ^ golden) & mask;
                    if bits != 0 {
                        all[lane].push(*cell, bits);
                    }
                }
            }
        }
        all
    }

    /// Returns each lane's output bytes at the end of the run.
    fn outputs(&self) -> Vec<u8> {
        let Sweep { start, golden, .. } = self.sweep;
        let golden_outputs = golden.outputs(start);
        let mut outputs = golden_outputs.repeat(self.left_after.len());
        for (column, source) in start.sources(&golden.run).enumerate() {
            let found = match source {
                Source::Byte(offset) => self.rows.memory.byte(offset),
                Source::Slot(slot, shift) => {
                    self.rows.slots[slot].as_deref().map(|row| (row, shift as usize))
                }
                Source::Zero => None,
            };
            let Some((row, shift)) = found else { continue };
            let lanes = outputs[column..].iter_mut().step_by(golden_outputs.len());
            lanes.zip(&row[..]).for_each(|(output, value)| *output = (value >> shift) as u8);
        }
        outputs
    }
}
