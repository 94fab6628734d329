//! The traces that begin at one position, and what is learnt from their guards.
//!
//! A guard on data breeds a trace for each value, or splits every group of lanes. A head notices
//! both, marks the location as varying, and drops its traces.

use std::hash::Hasher;

use faultlab_uop::Position;
use rustc_hash::{FxHashMap, FxHashSet, FxHasher};

use crate::knowledge::Varying;
use crate::rows::Row;
use crate::storage::Storage;
use crate::trace::{Guard, Trace};

/// The most traces, and the most steps in all of them, that wide groups may cause.
const MOST_TRACES: usize = 400;
const MOST_STEPS: u64 = 400_000;
const MOST_SHAPES: usize = 12;
/// The most values of one row for which narrow groups get traces.
const MOST_NARROW_VALUES: usize = 24;
/// With this many traces, a head is crowded.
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
pub struct Head {
    pub at: Position,
    /// How far the stack pointer rises until the function has returned.
    pub frame_size: u32,
    /// The depth in the function's post-dominator tree.
    pub depth: u32,
    pub traces: Vec<Trace>,
    /// The addresses that those traces pass.
    pub passed: FxHashSet<u32>,
    /// How often a wide group has begun here.
    pub visits: u32,
    shapes: Vec<Shape>,
    /// These two are for narrow groups, and then for wide ones.
    varying: [Varying; 2],
    history: [History; 2],
    /// How often the guard of each row has split a wide group.
    splits: FxHashMap<Row, u32>,
}

fn hash(values: impl Iterator<Item = u32>) -> u64 {
    let mut hasher = FxHasher::default();
    values.for_each(|value| hasher.write_u32(value));
    hasher.finish()
}

impl Head {
    pub fn new(at: Position, frame_size: u32, depth: u32) -> Self {
        Self { at, frame_size, depth, ..Self::default() }
    }

    pub fn varying(&self, is_wide: bool) -> &Varying {
        &self.varying[usize::from(is_wide)]
    }

    pub fn is_crowded(&self) -> bool {
        self.traces.len() >= CROWD
    }

    /// Returns a trace whose guards a lane seems to meet. `cursor` begins as (0, 0), and moves on to
    /// the next such trace.
    #[inline]
    pub fn next_candidate(
        &self,
        storage: &Storage,
        lane: usize,
        is_wide: bool,
        cursor: &mut (usize, usize),
    ) -> Option<usize> {
        while let Some(shape) = self.shapes.get(cursor.0) {
            if !(shape.only_narrow && is_wide) {
                let key =
                    hash(shape.guarded.iter().map(|&(row, mask)| storage.get(row, lane) & mask));
                if let Some(&trace) = shape.traces.get(&key).and_then(|all| all.get(cursor.1)) {
                    cursor.1 += 1;
                    return Some(trace);
                }
            }
            *cursor = (cursor.0 + 1, 0);
        }
        None
    }

    /// Adds a trace, and returns its index. It was built with `varying(for_wide_group)`, and serves
    /// a wide group if `is_wide`.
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
        self.shapes[index].traces.entry(key).or_default().push(self.traces.len());
        self.traces.push(trace);
        self.traces.len() - 1
    }

    /// Stops guarding what has bred too many traces. It may drop all traces. `kept` is a row that
    /// must stay guarded.
    pub fn limit_growth(&mut self, kept: Row) {
        let [narrow, wide] = &mut self.history;
        narrow.values.retain(|&row, values| {
            let is_varying = values.len() > MOST_NARROW_VALUES && row != kept;
            self.varying[0].rows.extend(is_varying.then_some(row));
            !is_varying
        });
        wide.values.remove(&kept);
        if wide.traces > MOST_TRACES || wide.steps > MOST_STEPS {
            let most = wide.values.values().map(FxHashSet::len).max().unwrap_or(0);
            let many = wide.values.iter().filter(|(_, values)| 2 * values.len() > most.max(2));
            let rows = many.map(|(&row, _)| row).collect();
            self.vary(Varying { rows, sites: Vec::new() });
        } else if self.shapes.len() > MOST_SHAPES {
            let many = wide.rows.iter().filter(|(_, rows)| rows.len() > MOST_SHAPES / 2);
            let sites: Vec<u32> = many.map(|(&site, _)| site).collect();
            if !sites.is_empty() || self.shapes.len() > 4 * MOST_SHAPES {
                self.vary(Varying { rows: Vec::new(), sites });
            }
        }
        if self.traces.len() > 4 * MOST_TRACES {
            self.clear();
        }
    }

    /// Records that a guard has split a wide group. It may drop all traces.
    pub fn note_split(&mut self, guard: Guard, is_in_ram: bool) {
        let splits = self.splits.entry(guard.row).or_default();
        *splits += 1;
        if *splits >= 2 && 8 * *splits >= self.visits {
            let sites = Vec::from_iter((is_in_ram && guard.decides_branch).then_some(guard.site));
            self.vary(Varying { rows: vec![guard.row], sites });
        }
    }

    fn vary(&mut self, further: Varying) {
        for varying in &mut self.varying {
            varying.rows.extend(&further.rows);
            varying.sites.extend(&further.sites);
        }
        self.clear();
    }

    pub fn clear(&mut self) {
        let varying = std::mem::take(&mut self.varying);
        *self = Self { varying, ..Self::new(self.at, self.frame_size, self.depth) };
    }
}
