//! Merges equal differences and runs the rest in the lanes, repeatedly, until all have ended.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use super::batch::{self, Lane};
use super::rows::LANES;
use super::state::State;
use crate::difference::Difference;
use crate::liveness::Liveness;
use crate::sweep::Sweep;
use crate::workers::map_chunks;

/// Within a span of this many checkpoints, differences are batched by the bytes that they affect. A
/// batch can then skip the segments that touch none of those bytes.
const BATCH_SPAN: usize = 512;
/// The most cells in all differences that batches hand back at a time, which bounds their memory.
const MOST_CHANGES: usize = 8 << 20;

#[derive(Clone)]
pub enum Ending {
    /// The difference has vanished, so the outputs are those of the golden run.
    Golden,
    /// The run has reached the end, with these outputs.
    Finished(Vec<u8>),
    /// The run has left the golden path after this checkpoint.
    Left(usize),
    /// The run ends in the same way as the difference with this index, which may be merged too.
    Merged(usize),
}

/// Returns an ending for each difference. They are meaningless if the sweep is cancelled.
pub fn run(sweep: &Sweep, liveness: &Liveness, differences: Vec<Difference>) -> Vec<Ending> {
    liveness.program.cache.make_room();
    let mut endings = vec![Ending::Golden; differences.len()];
    let mut waiting: Vec<(usize, Difference)> = differences.into_iter().enumerate().collect();
    while !waiting.is_empty() {
        let mut distinct = merge(&waiting, &mut endings);
        distinct.sort_by_cached_key(|(_, each)| (each.checkpoint / BATCH_SPAN, each.place()));
        distinct.chunks_mut(LANES).for_each(|batch| batch.sort_by_key(|(_, it)| it.checkpoint));
        let most_changes = MOST_CHANGES / distinct.len().div_ceil(LANES);
        let run_batch = |state: &mut State, batch: &[(usize, &Difference)]| {
            batch::run(state, &batch.iter().map(|&(_, it)| it).collect::<Vec<_>>(), most_changes)
        };
        let results =
            map_chunks(sweep, &distinct, LANES, |_| State::new(sweep, liveness), run_batch);
        let mut stopped = Vec::new();
        for (batch, lanes) in distinct.chunks(LANES).zip(results).take_while(|_| !sweep.cancelled())
        {
            for (&(number, _), lane) in batch.iter().zip(lanes) {
                match lane {
                    Lane::Ended(Ending::Merged(first)) => {
                        endings[number] = Ending::Merged(batch[first].0)
                    }
                    Lane::Ended(ending) => endings[number] = ending,
                    Lane::Stopped(difference) => stopped.push((number, difference)),
                }
            }
        }
        stopped.sort_unstable_by_key(|&(number, _)| number);
        waiting = stopped;
    }
    endings
}

/// Returns the first of each set of equal differences, and records the others as merged.
fn merge<'a>(
    all: &'a [(usize, Difference)],
    endings: &mut [Ending],
) -> Vec<(usize, &'a Difference)> {
    let mut firsts = FxHashMap::with_capacity_and_hasher(all.len(), Default::default());
    let mut distinct = Vec::new();
    for (number, difference) in all {
        match firsts.entry(difference) {
            Entry::Occupied(first) => endings[*number] = Ending::Merged(*first.get()),
            Entry::Vacant(first) => distinct.push((*first.insert(*number), difference)),
        }
    }
    distinct
}
