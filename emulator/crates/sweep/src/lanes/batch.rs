//! Runs one batch of lanes to the end, or until many of them have become equal.

use faultlab_uop::{Slot, defect};
use multiversion::multiversion;

use super::merging::Ending;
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
    /// In an [`Ending::Merged`], the index is that of an earlier lane of the batch.
    Ended(Ending),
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

/// Runs at most [`LANES`] differences, which must be sorted by checkpoint. The batch stops early
/// only if its new differences have at most `most_changes` cells in all.
#[multiversion(targets("x86_64+avx2", "aarch64+neon"))]
pub fn run(state: &mut State, differences: &[&Difference], most_changes: usize) -> Vec<Lane> {
    let count = differences.len();
    state.begin(count);
    let (mut left_after, mut on_path) = (vec![None; count], count);
    let (mut joined, mut next_count) = (0, WORK_PER_COUNT);
    let end = state.program.parts.len();
    for checkpoint in differences[0].checkpoint..end {
        let may_stop = checkpoint % STOP_INTERVAL == 0 && checkpoint + STOP_INTERVAL < end;
        if may_stop && state.rows.work > next_count {
            let live = state.differing_rows(checkpoint);
            let (firsts, sizes) = state.find_equal_lanes(&live);
            let distinct = (0..count).filter(|&lane| firsts[lane] == lane && sizes[lane] != 0);
            let changes: usize = distinct.clone().map(|lane| sizes[lane] as usize).sum();
            if 4 * (distinct.count() + count - joined) <= 3 * count && changes <= most_changes {
                let mut lanes = state.stop(checkpoint, &live, firsts, &sizes[..joined]);
                lanes.extend(differences[joined..].iter().map(|&it| Lane::Stopped(it.clone())));
                return with_left(lanes, &left_after);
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
    let finished = |lane| Lane::Ended(Ending::Finished(outputs[lane * size..][..size].to_vec()));
    with_left((0..count).map(finished).collect(), &left_after)
}

/// Replaces the results of the lanes that have left the path.
fn with_left(mut lanes: Vec<Lane>, left_after: &[Option<usize>]) -> Vec<Lane> {
    for (lane, &left) in lanes.iter_mut().zip(left_after) {
        if let Some(checkpoint) = left {
            *lane = Lane::Ended(Ending::Left(checkpoint));
        }
    }
    lanes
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

    /// Returns for each lane the first lane whose difference has the same hash, and the number of
    /// cells in which it differs. A lane with none is its own first.
    #[inline(always)]
    fn find_equal_lanes(&self, live: &[LiveRow]) -> ([usize; LANES], [u32; LANES]) {
        let (mut hashes, mut sizes) = ([0u32; LANES], [0u32; LANES]);
        for &row in live {
            self.for_each_lane(row, |lane, bits| {
                hashes[lane] = (hashes[lane].rotate_left(13) ^ bits).wrapping_mul(0x9e37_79b1);
                sizes[lane] += u32::from(bits != 0);
            });
        }
        if defect!("lanes with the same hash merge unchecked") {
            hashes = sizes;
        }
        let mut firsts = std::array::from_fn(|lane| lane);
        // An open-addressed set of lanes.
        let mut seen = [None::<u16>; 4 * LANES];
        for lane in (0..self.rows.width).filter(|&lane| sizes[lane] != 0) {
            let mut at = (hashes[lane] >> 16) as usize % seen.len();
            while seen[at].is_some_and(|other| hashes[usize::from(other)] != hashes[lane]) {
                at = (at + 1) % seen.len();
            }
            firsts[lane] = (*seen[at].get_or_insert(lane as u16)).into();
        }
        (firsts, sizes)
    }

    /// Ends the batch at a checkpoint. `firsts` and `sizes` are from [`Self::find_equal_lanes`].
    #[inline(always)]
    fn stop(
        &self,
        checkpoint: usize,
        live: &[LiveRow],
        mut firsts: [usize; LANES],
        sizes: &[u32],
    ) -> Vec<Lane> {
        let alike: Vec<_> = (0..sizes.len()).filter(|&lane| firsts[lane] != lane).collect();
        for row in live.iter().filter(|_| !defect!("lanes with the same hash merge unchecked")) {
            let values = self.rows.get(row.row);
            for &lane in &alike {
                if (values[lane] ^ values[firsts[lane]]) & row.mask != 0 {
                    firsts[lane] = lane;
                }
            }
        }
        let is_distinct = |&lane: &usize| firsts[lane] == lane && sizes[lane] != 0;
        let empty =
            |lane: usize| (lane, Difference::with_capacity(checkpoint, sizes[lane] as usize));
        let mut distinct: Vec<_> = (0..sizes.len()).filter(is_distinct).map(empty).collect();
        // A few rows at a time stay in the cache while each lane reads them.
        for some in live.chunks(16) {
            let some: Vec<_> = some.iter().map(|live| (live, self.rows.get(live.row))).collect();
            for (lane, difference) in &mut distinct {
                for (live, values) in &some {
                    let bits = (values[*lane] ^ live.golden) & live.mask;
                    if bits != 0 {
                        difference.push(live.cell, bits);
                    }
                }
            }
        }
        let ending =
            |lane| if firsts[lane] == lane { Ending::Golden } else { Ending::Merged(firsts[lane]) };
        let mut lanes: Vec<_> = (0..sizes.len()).map(|lane| Lane::Ended(ending(lane))).collect();
        distinct.into_iter().for_each(|(lane, difference)| lanes[lane] = Lane::Stopped(difference));
        lanes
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
