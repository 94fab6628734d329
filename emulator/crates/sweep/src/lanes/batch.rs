//! Runs one batch of lanes to the end, or until many of them have become equal.

use faultlab_uop::Slot;
use multiversion::multiversion;

use super::rows::{LANES, Row};
use super::state::State;
use crate::difference::{Cell, Difference, WORDS, word_masks, word_of};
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

/// A cell that differs at a checkpoint. Only the bits of `mask` are data, and valid in the row.
#[derive(Clone, Copy)]
struct LiveRow {
    cell: Cell,
    row: Row,
    golden: u32,
    mask: u32,
}

/// Runs at most [`LANES`] differences, which must be sorted by checkpoint.
#[multiversion(targets("x86_64+avx2", "aarch64+neon"))]
pub fn run(state: &mut State, differences: &[&Difference]) -> Vec<Lane> {
    let count = differences.len();
    state.begin(count);
    let (mut left_after, mut on_path) = (vec![None; count], count);
    let (mut joined, mut next_count) = (0, WORK_PER_COUNT);
    let end = state.program.parts.len();
    for checkpoint in differences[0].checkpoint..end {
        let may_stop = checkpoint % STOP_INTERVAL == 0 && checkpoint + STOP_INTERVAL < end;
        if may_stop && state.rows.work > next_count && joined == count {
            let live = state.differing_rows(checkpoint);
            if 4 * state.count_distinct(&live) <= 3 * count {
                let mut stopped = state.differences(checkpoint, &live);
                return lanes(&left_after, |lane| {
                    Lane::Stopped(std::mem::take(&mut stopped[lane]))
                });
            }
            next_count = state.rows.work + WORK_PER_COUNT + WORK_PER_ROW * live.len();
        }
        while joined < count && differences[joined].checkpoint == checkpoint {
            state.join(joined, differences[joined]);
            joined += 1;
        }
        state.run(checkpoint);
        while let Some(lane) = state.left.pop() {
            (left_after[lane], on_path) = (Some(checkpoint), on_path - 1);
        }
        if on_path == 0 {
            break;
        }
    }
    let outputs = state.outputs(count);
    let size = outputs.len() / count;
    lanes(&left_after, |lane| Lane::Finished(outputs[lane * size..][..size].to_vec()))
}

/// Returns the result of each lane. `on_path` gives it for those that have not left the path.
fn lanes(left_after: &[Option<usize>], mut on_path: impl FnMut(usize) -> Lane) -> Vec<Lane> {
    let lanes = left_after.iter().enumerate();
    lanes.map(|(lane, left)| left.map_or_else(|| on_path(lane), Lane::Left)).collect()
}

impl State<'_> {
    /// Calls `visit` with each lane and its inverted bits. Those of a lane that has left are 0.
    #[inline(always)]
    fn for_each_lane(&self, live: LiveRow, mut visit: impl FnMut(usize, u32)) {
        let values = self.rows.get(live.row);
        for (lane, value) in values[..values.len().min(LANES)].iter().enumerate() {
            visit(lane, (value ^ live.golden) & live.mask & self.on_path[lane]);
        }
    }

    /// Returns the rows that differ in data at a checkpoint, and drops the others of the RAM.
    #[inline(always)]
    fn differing_rows(&mut self, checkpoint: usize) -> Vec<LiveRow> {
        let (checkpoints, segment) =
            (&self.sweep.recording.checkpoints, &self.liveness.segments[checkpoint]);
        let mut rows = Vec::new();
        for slot in (self.filled & segment.slots.data).indices() {
            let (cell, golden) =
                (Cell::Slot(slot as Slot), checkpoints.list[checkpoint].registers.slots[slot]);
            rows.extend(self.slot(slot as Slot).map(|row| LiveRow {
                cell,
                row,
                golden,
                mask: u32::MAX,
            }));
        }
        for line in 0..self.memory.differing.len() {
            if self.memory.differing[line] == 0 {
                continue;
            }
            self.memory.differing[line] &= segment.line(line).data;
            for (word, mask) in word_masks(self.memory.differing[line]) {
                let (word, golden) = (line * WORDS + word, checkpoints.line(checkpoint, line));
                let (row, golden) = (self.program.row_of(word), word_of(golden, word));
                let (live, mut any) = (LiveRow { cell: Cell::Word(word), row, golden, mask }, 0);
                self.for_each_lane(live, |_, bits| any |= bits);
                self.memory.retain(word, any);
                rows.extend((any != 0).then_some(live));
            }
        }
        rows
    }

    /// Estimates with a hash how many lanes on the path differ from each other and from the golden
    /// run.
    #[inline(always)]
    fn count_distinct(&self, live: &[LiveRow]) -> usize {
        let mut hashes = [0u32; LANES];
        for &row in live {
            self.for_each_lane(row, |lane, bits| {
                hashes[lane] = (hashes[lane].rotate_left(13) ^ bits).wrapping_mul(0x9e37_79b1);
            });
        }
        // An open-addressed set, in which 0 marks a free entry.
        let (mut seen, mut count) = ([0; 4 * LANES], 0);
        for hash in hashes {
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
        let mut sizes = [0u32; LANES];
        for &row in live {
            self.for_each_lane(row, |lane, bits| sizes[lane] += u32::from(bits != 0));
        }
        let sizes = &sizes[..self.rows.width];
        let mut all: Vec<_> = sizes
            .iter()
            .map(|&size| Difference::with_capacity(checkpoint, size as usize))
            .collect();
        let differing: Vec<usize> = (0..sizes.len()).filter(|&lane| sizes[lane] != 0).collect();
        // A few rows at a time stay in the cache while each lane reads them.
        for some in live.chunks(16) {
            let some: Vec<_> = some.iter().map(|live| (live, self.rows.get(live.row))).collect();
            for &lane in &differing {
                for (live, values) in &some {
                    let bits = (values[lane] ^ live.golden) & live.mask;
                    if bits != 0 {
                        all[lane].push(live.cell, bits);
                    }
                }
            }
        }
        all
    }

    /// Returns the output bytes of each of the first `lanes` lanes at the end of the run.
    fn outputs(&self, lanes: usize) -> Vec<u8> {
        let Sweep { start, golden, .. } = self.sweep;
        let golden_outputs = golden.outputs(start);
        let mut outputs = golden_outputs.repeat(lanes);
        for (column, source) in start.sources(&golden.run).enumerate() {
            let found = match source {
                Source::Byte(offset) => self.memory.byte(offset),
                Source::Slot(slot, shift) => {
                    self.slot(slot as Slot).map(|row| (row, shift as usize))
                }
                Source::Zero => None,
            };
            let Some((row, shift)) = found else { continue };
            let lanes = outputs[column..].iter_mut().step_by(golden_outputs.len());
            lanes
                .zip(self.rows.get(row))
                .for_each(|(output, value)| *output = (value >> shift) as u8);
        }
        outputs
    }
}
