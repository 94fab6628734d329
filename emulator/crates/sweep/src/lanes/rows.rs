//! A *row* holds the value of one location in every lane of a batch.
//!
//! A location has a row only while some lane may differ there. Any other location has the golden
//! value in every lane. Locations share a row until one of them changes, so that a copy, and a load
//! or a store of a word, moves only a pointer.

use std::ops::Deref;
use std::rc::Rc;

/// The most lanes in a batch.
pub const LANES: usize = 256;

#[repr(align(64))]
pub struct Words(pub [u32; LANES]);

impl Deref for Words {
    type Target = [u32; LANES];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

pub type Row = Rc<Words>;

/// Makes rows, and reuses the one that was released last, which is likely to be in the cache.
#[derive(Default)]
pub struct Pool {
    unused: Vec<Row>,
    /// The number of lanes that are computed, which is a multiple of the vector size.
    pub width: usize,
    /// The number of passes over a row so far.
    pub work: usize,
}

impl Pool {
    /// Returns a new row, whose lanes `fill` sets.
    #[inline(always)]
    pub fn make(&mut self, fill: impl FnOnce(&mut [u32])) -> Row {
        let mut row = self.unused.pop().unwrap_or_else(allocate);
        self.work += 1;
        fill(&mut Rc::get_mut(&mut row).expect("an unused row is not shared").0[..self.width]);
        row
    }

    /// Returns the lanes of a row for a change in place. A shared row is first replaced with a copy.
    #[inline(always)]
    pub fn edit<'a>(&mut self, row: &'a mut Row) -> &'a mut [u32] {
        if Rc::strong_count(row) > 1 {
            *row = self.make(|lanes| lanes.copy_from_slice(&row[..lanes.len()]));
        }
        &mut Rc::get_mut(row).expect("the row is not shared").0[..self.width]
    }

    #[inline(always)]
    pub fn release(&mut self, row: Option<Row>) {
        if let Some(row) = row.filter(|row| Rc::strong_count(row) == 1) {
            self.unused.push(row);
        }
    }

    #[inline(always)]
    pub fn replace(&mut self, place: &mut Option<Row>, row: Option<Row>) {
        self.release(std::mem::replace(place, row));
    }
}

#[cold]
fn allocate() -> Row {
    Rc::new(Words([0; LANES]))
}
