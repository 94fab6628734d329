//! The traces that begin at one position for one kind of group, and what their guards have taught.
//!
//! A guard on data breeds a trace for each value. A family notices that, marks the location as
//! varying, and drops its traces.

use std::hash::Hasher;

use rustc_hash::{FxHashMap, FxHashSet, FxHasher};

use crate::knowledge::Varying;
use crate::rows::Row;
use crate::storage::Storage;
use crate::trace::Trace;

/// The most traces, and the most steps in all of them, that wide groups may cause.
const MOST_TRACES: usize = 400;
const MOST_STEPS: u64 = 400_000;
const MOST_SHAPES: usize = 12;
/// The most traces that narrow groups may cause, or groups whose lanes disagree.
const MOST_UNUSUAL_TRACES: usize = 48;
/// With this many traces, a family is crowded.
const CROWD: usize = 3;

/// The traces that guard the same bits of the same rows, by a hash of the guarded values.
struct Shape {
    guarded: Vec<(Row, u32)>,
    /// Whether the traces are so general that they are too slow for wide groups.
    only_narrow: bool,
    traces: FxHashMap<u64, Vec<usize>>,
}

/// The values that have been guarded, for wide groups or for narrow ones.
#[derive(Default)]
struct History {
    traces: usize,
    steps: u64,
    values: FxHashMap<Row, FxHashSet<u32>>,
    rows: FxHashMap<u32, FxHashSet<Row>>,
}

#[derive(Default)]
pub struct Family {
    pub traces: Vec<Trace>,
    /// The addresses that those traces pass.
    pub passed: FxHashSet<u32>,
    shapes: Vec<Shape>,
    /// These two are for narrow groups, and then for wide ones.
    varying: [Varying; 2],
    history: [History; 2],
}

impl History {
    /// Returns the rows, other than `kept`, that have had nearly the most values.
    fn most_varied(&self, kept: Row) -> Vec<Row> {
        let counts = self.values.iter().map(|(&row, values)| (row, values.len()));
        let counts = counts.filter(|&(row, _)| row != kept);
        let most = counts.clone().map(|(_, count)| count).max().unwrap_or(0);
        counts.filter(|&(_, count)| 2 * count > most.max(2)).map(|(row, _)| row).collect()
    }
}

/// The progress of a search for a trace.
#[derive(Default)]
pub struct Search {
    shape: usize,
    key: u64,
    tried: usize,
}

fn hash(values: impl Iterator<Item = u32>) -> u64 {
    let mut hasher = FxHasher::default();
    values.for_each(|value| hasher.write_u32(value));
    hasher.finish()
}

impl Family {
    pub fn varying(&self, is_wide: bool) -> &Varying {
        &self.varying[usize::from(is_wide)]
    }

    pub fn is_crowded(&self) -> bool {
        self.traces.len() >= CROWD
    }

    /// Returns the next trace whose guards a lane seems to meet.
    #[inline]
    pub fn next_candidate(
        &self,
        storage: &Storage,
        lane: usize,
        is_wide: bool,
        search: &mut Search,
    ) -> Option<usize> {
        while let Some(shape) = self.shapes.get(search.shape) {
            if !(shape.only_narrow && is_wide) {
                search.key =
                    hash(shape.guarded.iter().map(|&(row, mask)| storage.get(row, lane) & mask));
                if let Some(&trace) =
                    shape.traces.get(&search.key).and_then(|all| all.get(search.tried))
                {
                    search.tried += 1;
                    return Some(trace);
                }
            }
            (search.shape, search.tried) = (search.shape + 1, 0);
        }
        None
    }

    /// Makes the latest candidate of a search the first among the traces with the same guards.
    /// Those differ in the ranges that they allow, and the next lanes will probably need the same.
    #[inline]
    pub fn prefer(&mut self, search: &Search) {
        if search.tried > 1 {
            let alike = self.shapes[search.shape].traces.get_mut(&search.key);
            alike.expect("the search has found them")[..search.tried].rotate_right(1);
        }
    }

    /// Adds a trace that was built with `varying(for_wide_group)`, and returns its index. `is_wide`
    /// says whether many lanes meet its guards.
    pub fn add(&mut self, trace: Trace, for_wide_group: bool, is_wide: bool) -> usize {
        let history = &mut self.history[usize::from(is_wide)];
        (history.traces, history.steps) =
            (history.traces + 1, history.steps + u64::from(trace.steps));
        for guard in &trace.guards {
            history.values.entry(guard.row).or_default().insert(guard.value);
            history.rows.entry(guard.site).or_default().insert(guard.row);
        }
        let only_narrow = !for_wide_group && self.varying[0].rows != self.varying[1].rows;
        let guarded: Vec<_> = trace.guards.iter().map(|guard| (guard.row, guard.mask)).collect();
        let is_same = |shape: &Shape| shape.guarded == guarded && shape.only_narrow == only_narrow;
        let mut index = self.shapes.iter().position(is_same).unwrap_or(self.shapes.len());
        if index == self.shapes.len() {
            self.shapes.push(Shape { guarded, only_narrow, traces: FxHashMap::default() });
        }
        if is_wide {
            // The shapes of wild runs stay behind, so that they do not slow the look-up down.
            self.shapes[..=index].rotate_right(1);
            index = 0;
        }
        let key = hash(trace.guards.iter().map(|guard| guard.value));
        self.shapes[index].traces.entry(key).or_default().insert(0, self.traces.len());
        self.traces.push(trace);
        self.traces.len() - 1
    }

    /// Stops guarding what has bred too many traces. It may drop all traces. `kept` is a row that
    /// must stay guarded.
    pub fn limit_growth(&mut self, kept: Row, is_mixed: bool) {
        let [narrow, wide] = &mut self.history;
        if narrow.traces > MOST_UNUSUAL_TRACES {
            self.varying[0].rows.extend(std::mem::take(narrow).most_varied(kept));
        }
        let most = if is_mixed { MOST_UNUSUAL_TRACES } else { MOST_TRACES };
        if wide.traces > most || wide.steps > MOST_STEPS {
            let rows = wide.most_varied(kept);
            self.vary(Varying { rows, sites: Vec::new() });
        } else if self.shapes.len() > MOST_SHAPES {
            let many = wide.rows.iter().filter(|(_, rows)| rows.len() > MOST_SHAPES / 2);
            // A site that varies already is guarded only where it must be.
            let is_new = |site: &u32| !self.varying[1].sites.contains(site);
            let sites: Vec<u32> = many.map(|(&site, _)| site).filter(is_new).collect();
            if !sites.is_empty() || self.shapes.len() > 4 * MOST_SHAPES {
                self.vary(Varying { rows: Vec::new(), sites });
            }
        }
        if self.traces.len() > 4 * MOST_TRACES {
            self.clear();
        }
    }

    pub fn vary(&mut self, further: Varying) {
        for varying in &mut self.varying {
            varying.rows.extend(&further.rows);
            varying.sites.extend(&further.sites);
        }
        self.clear();
    }

    pub fn clear(&mut self) {
        *self = Self { varying: std::mem::take(&mut self.varying), ..Self::default() };
    }
}
