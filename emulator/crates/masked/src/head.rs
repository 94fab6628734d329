//! The traces that begin at one position, and what is learnt from their guards.
//!
//! A guard on data breeds a trace for each value. A head notices that, marks the location as
//! varying, and drops its traces. Other locations, such as a loop counter, are the same in all lanes
//! of one group and differ in the next. A head keeps separate traces for both cases.

use std::hash::Hasher;

use faultlab_uop::Position;
use rustc_hash::{FxHashMap, FxHashSet, FxHasher};

use crate::knowledge::Varying;
use crate::lane_set::LaneSet;
use crate::rows::{Row, line_of};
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
const MOST_WATCHED: usize = 6;

/// What the traces for a set of lanes depend on, besides the leader's values.
#[derive(Clone, Copy)]
pub struct Situation {
    /// Whether the lanes are many. Fewer are often wild runs, which must not slow the others down.
    pub is_wide: bool,
    /// A bit for each watched location in which the lanes disagree.
    mixed: u8,
}

/// The traces that guard the same bits of the same rows, by a hash of the guarded values.
struct Shape {
    guarded: Vec<(Row, u32)>,
    /// Whether the traces are so general that they are too slow for wide groups.
    only_narrow: bool,
    mixed: u8,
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
    /// Within a function, the group at the head with the highest rank runs first.
    pub rank: u32,
    pub traces: Vec<Trace>,
    /// The addresses that those traces pass.
    pub passed: FxHashSet<u32>,
    shapes: Vec<Shape>,
    /// These two are for narrow groups, and then for wide ones.
    varying: [Varying; 2],
    history: [History; 2],
    /// The guards on which some group's lanes have disagreed.
    watched: Vec<Guard>,
}

fn hash(values: impl Iterator<Item = u32>) -> u64 {
    let mut hasher = FxHasher::default();
    values.for_each(|value| hasher.write_u32(value));
    hasher.finish()
}

impl Head {
    pub fn new(at: Position, frame_size: u32, rank: u32) -> Self {
        Self { at, frame_size, rank, ..Self::default() }
    }

    pub fn varying(&self, is_wide: bool) -> &Varying {
        &self.varying[usize::from(is_wide)]
    }

    pub fn is_crowded(&self) -> bool {
        self.traces.len() >= CROWD
    }

    #[inline]
    pub fn situation(&self, storage: &Storage, lanes: LaneSet, is_wide: bool) -> Situation {
        let bit = |mixed, guard: &Guard| mixed << 1 | u8::from(!storage.agree(lanes, guard));
        Situation { is_wide, mixed: self.watched.iter().rev().fold(0, bit) }
    }

    /// Returns a trace whose guards a lane seems to meet. `cursor` begins as (0, 0), and moves on to
    /// the next such trace.
    #[inline]
    pub fn next_candidate(
        &self,
        storage: &Storage,
        lane: usize,
        situation: Situation,
        cursor: &mut (usize, usize),
    ) -> Option<usize> {
        while let Some(shape) = self.shapes.get(cursor.0) {
            if shape.mixed == situation.mixed && !(shape.only_narrow && situation.is_wide) {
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

    /// Adds a trace that was built in a situation, and returns its index. `is_wide` says whether many
    /// lanes meet its guards.
    pub fn add(&mut self, trace: Trace, situation: Situation, is_wide: bool) -> usize {
        let history = &mut self.history[usize::from(is_wide)];
        (history.traces, history.steps) =
            (history.traces + 1, history.steps + u64::from(trace.steps));
        for guard in &trace.guards {
            history.values.entry(guard.row).or_default().insert(guard.value);
            history.rows.entry(guard.site).or_default().insert(guard.row);
        }
        let only_narrow = !situation.is_wide && self.varying[0].rows != self.varying[1].rows;
        let guarded: Vec<_> = trace.guards.iter().map(|guard| (guard.row, guard.mask)).collect();
        let mixed = situation.mixed;
        let is_same = |shape: &Shape| {
            (&shape.guarded, shape.only_narrow, shape.mixed) == (&guarded, only_narrow, mixed)
        };
        let mut index = self.shapes.iter().position(is_same).unwrap_or(self.shapes.len());
        if index == self.shapes.len() {
            self.shapes.push(Shape { guarded, only_narrow, mixed, traces: FxHashMap::default() });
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

    /// Begins to tell groups apart by whether they agree on a guard. Returns false if too many guards
    /// are watched already.
    pub fn watch(&mut self, guard: Guard) -> bool {
        let is_same = |other: &Guard| (other.row, other.mask) == (guard.row, guard.mask);
        let has_room = self.watched.len() < MOST_WATCHED;
        if has_room && !self.watched.iter().any(is_same) {
            self.watched.push(guard);
        }
        has_room || self.watched.iter().any(is_same)
    }

    /// Records that a guard has split a wide group. It may drop all traces.
    pub fn note_split(&mut self, guard: Guard) {
        if !self.watch(guard) {
            let is_data = line_of(guard.row).is_some() && !guard.is_pointer;
            let sites = Vec::from_iter(is_data.then_some(guard.site));
            self.vary(Varying { rows: vec![guard.row], sites });
        }
    }

    fn vary(&mut self, further: Varying) {
        for varying in &mut self.varying {
            varying.rows.extend(&further.rows);
            varying.sites.extend(&further.sites);
        }
        self.watched.clear();
        self.clear();
    }

    pub fn clear(&mut self) {
        let (varying, watched) =
            (std::mem::take(&mut self.varying), std::mem::take(&mut self.watched));
        *self = Self { varying, watched, ..Self::new(self.at, self.frame_size, self.rank) };
    }
}
