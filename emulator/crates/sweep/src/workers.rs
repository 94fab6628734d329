//! Divides a list among the threads.

use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use crate::sweep::Sweep;

/// Calls `work` for each chunk of `size` items, and returns the results in order. Some are missing
/// if the sweep is cancelled.
///
/// Each thread takes chunks in ascending order until none is left. It passes one state to all of its
/// calls, which `begin` makes from its first chunk.
pub fn map_chunks<I: Sync, S, T: Send>(
    sweep: &Sweep,
    items: &[I],
    size: usize,
    begin: impl Fn(&[I]) -> S + Sync,
    work: impl Fn(&mut S, &[I]) -> T + Sync,
) -> Vec<T> {
    let next = AtomicUsize::new(0);
    let take_chunks = |_| {
        let (mut state, mut results) = (None, Vec::new());
        while !sweep.cancelled() {
            let number = next.fetch_add(1, Ordering::Relaxed);
            let Some(chunk) = items.chunks(size).nth(number) else { break };
            results.push((number, work(state.get_or_insert_with(|| begin(chunk)), chunk)));
        }
        results
    };
    let threads = 0..rayon::current_num_threads().min(items.len().div_ceil(size));
    let mut results: Vec<_> = threads.into_par_iter().flat_map_iter(take_chunks).collect();
    results.sort_unstable_by_key(|&(number, _)| number);
    results.into_iter().map(|(_, result)| result).collect()
}
