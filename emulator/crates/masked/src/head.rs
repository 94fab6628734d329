//! A position at which traces begin.
//!
//! A location such as a loop counter can be the same in all lanes of one group, and differ in the
//! next. The first group gets a long, specialised trace, and the second a general one. A head
//! therefore keeps a family of traces for each set of locations on which a group has disagreed.

use faultlab_uop::Position;

use crate::family::Family;
use crate::knowledge::Varying;
use crate::lane_set::LaneSet;
use crate::rows::line_of;
use crate::storage::Storage;
use crate::trace::Guard;

const MOST_WATCHED: usize = 5;

pub struct Head {
    pub at: Position,
    /// An index into `Cache::protections`.
    pub protection: usize,
    /// How far the stack pointer rises until the function has returned.
    pub frame_size: u32,
    /// Within a function, the group at the head with the highest rank runs first.
    pub rank: u32,
    /// The index of a family has a bit for each watched guard on which its groups disagree.
    pub families: Vec<Family>,
    watched: Vec<Guard>,
}

impl Head {
    pub fn new(at: Position, protection: usize, frame_size: u32, rank: u32) -> Self {
        Self {
            at,
            protection,
            frame_size,
            rank,
            families: vec![Family::default()],
            watched: Vec::new(),
        }
    }

    /// Returns the index of the family for a set of lanes.
    #[inline]
    pub fn family_for(&mut self, storage: &Storage, lanes: LaneSet) -> usize {
        let bit = |index, guard: &Guard| index << 1 | usize::from(!storage.agree(lanes, guard));
        let index = self.watched.iter().rev().fold(0, bit);
        if index >= self.families.len() {
            self.families.resize_with(index + 1, Family::default);
        }
        index
    }

    /// Begins to tell groups apart by whether they agree on a guard. Returns false if too many guards
    /// are watched already.
    pub fn watch(&mut self, guard: Guard) -> bool {
        let is_same = |other: &Guard| (other.row, other.mask) == (guard.row, guard.mask);
        if self.watched.len() < MOST_WATCHED && !self.watched.iter().any(is_same) {
            self.watched.push(guard);
        }
        self.watched.iter().any(is_same)
    }

    /// Records that the guard of a trace has split a wide group. It may drop that trace's family.
    pub fn note_split(&mut self, family: usize, guard: Guard) {
        if !self.watch(guard) {
            let is_data = line_of(guard.row).is_some() && !guard.is_pointer;
            let sites = Vec::from_iter(is_data.then_some(guard.site));
            self.families[family].vary(Varying { rows: vec![guard.row], sites });
        }
    }
}
