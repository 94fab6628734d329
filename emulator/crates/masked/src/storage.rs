//! The rows of a batch, with a RAM that is filled line by line when it is first needed.

use faultlab_machine::memory::value_of;
use faultlab_uop::Line;
use faultlab_vector::CHUNK;

use crate::lane_set::LaneSet;
use crate::rows::{FIRST_RAM_ROW, Row, Rows, line_of};
use crate::trace::Guard;

/// The number of distinct values among which the most common one is sought.
const VALUES_TRIED: usize = 4;
/// A sample of at least this many lanes stands for a whole group.
const SMALLEST_SAMPLE: usize = 24;
/// Pointers that are nearer than this are taken to walk through one array.
const SMALLEST_OBJECT: u32 = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Presence {
    /// Every lane has the base's contents, and the rows hold nothing.
    Absent,
    /// The rows hold the base's contents.
    Filled,
    Written,
}

pub struct Storage<'a> {
    pub rows: &'a mut Rows,
    base: &'a [Line],
    chunks: usize,
    presence: Vec<Presence>,
    /// The lines in which some lane may differ from the base.
    pub written: Vec<usize>,
}

impl<'a> Storage<'a> {
    /// Gives each of the first `lanes` lanes the RAM `base`.
    pub fn new(rows: &'a mut Rows, base: &'a [Line], lanes: usize) -> Self {
        let (chunks, presence) = (lanes.div_ceil(CHUNK), vec![Presence::Absent; base.len()]);
        Self { rows, base, chunks, presence, written: Vec::new() }
    }

    /// Makes the rows of a line valid, so that they can be read, or also written.
    #[inline]
    pub fn prepare(&mut self, line: usize, for_writing: bool) {
        if self.presence[line] == Presence::Absent {
            self.rows.fill_line(line, self.chunks, &self.base[line]);
            self.presence[line] = Presence::Filled;
        }
        if for_writing && self.presence[line] != Presence::Written {
            self.presence[line] = Presence::Written;
            self.written.push(line);
        }
    }

    /// Returns the value of a row, if it is RAM that no lane has written.
    #[inline]
    fn shared(&self, row: Row) -> Option<u32> {
        let offset = 4 * row.wrapping_sub(FIRST_RAM_ROW) as usize;
        let is_shared = self.presence[line_of(row)?] != Presence::Written;
        is_shared.then(|| value_of(&self.base.as_flattened()[offset..offset + 4]))
    }

    #[inline]
    pub fn get(&self, row: Row, lane: usize) -> u32 {
        self.shared(row).unwrap_or_else(|| self.rows.get(row, lane))
    }

    /// Returns those of `lanes` in which the bits `mask` of a row are `value`.
    pub fn matching(&self, lanes: LaneSet, row: Row, mask: u32, value: u32) -> LaneSet {
        match self.shared(row) {
            Some(shared) if shared & mask == value => lanes,
            Some(_) => LaneSet::default(),
            None => self.rows.matching(lanes, row, mask, value),
        }
    }

    /// Returns whether the lanes agree well enough for a guard: most share one value, which need not
    /// be the guard's own, or nearly all point to one of a few separate objects.
    pub fn agree(&self, lanes: LaneSet, guard: &Guard) -> bool {
        let sample = lanes & LaneSet::EVERY_FOURTH_CHUNK;
        self.agree_with(if sample.len() >= SMALLEST_SAMPLE { sample } else { lanes }, guard, 0)
    }

    /// Works like `agree` for `lanes` together with `further` lanes that have the guard's value.
    pub fn agree_with(&self, mut lanes: LaneSet, guard: &Guard, further: usize) -> bool {
        let Guard { row, mask, is_pointer, .. } = *guard;
        let (size, mut values) = (lanes.len() + further, [0; VALUES_TRIED]);
        let mut are_objects = is_pointer;
        for attempt in 0..VALUES_TRIED {
            // Outliers are often neighbours, so the values come from both ends in turn.
            let lane = if attempt % 2 == 0 { lanes.first() } else { lanes.last() };
            let (value, others) = match lane {
                _ if attempt == 0 && further > 0 => (guard.value, further),
                Some(lane) => (self.get(row, lane) & mask, 0),
                None => return true,
            };
            let equal = self.matching(lanes, row, mask, value);
            if 4 * (equal.len() + others) >= 3 * size {
                return true;
            }
            are_objects &=
                values[..attempt].iter().all(|&other| value.abs_diff(other) >= SMALLEST_OBJECT);
            (values[attempt], lanes) = (value, lanes - equal);
            match (are_objects, lanes.len()) {
                (true, rest) if 8 * rest <= size => return true,
                (false, rest) if 4 * rest < 3 * size => return false,
                _ => {}
            }
        }
        false
    }
}
