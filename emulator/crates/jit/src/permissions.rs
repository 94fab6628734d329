//! What *checked* code may do. It leaves everything else to the interpreter.

use faultlab_uop::{Block, SlotSet};

/// A set of addresses.
#[derive(PartialEq)]
pub struct Addresses(
    /// The first and the last address of each range, in ascending order. `END` follows the ranges.
    Vec<[u64; 2]>,
);

/// An entry at which every search stops, and which holds no address.
const END: [u64; 2] = [u64::MAX; 2];

impl Addresses {
    /// Returns the addresses for which `is_member` holds. Its answer may change only at `bounds`,
    /// which must be in ascending order.
    pub fn new(bounds: &[u32], is_member: impl Fn(u32) -> bool) -> Self {
        let starts = [0].iter().chain(bounds).copied();
        let ends = bounds.iter().map(|&bound| u64::from(bound)).chain([1 << u32::BITS]);
        let mut ranges = Vec::<[u64; 2]>::new();
        for (start, end) in starts.zip(ends) {
            if u64::from(start) < end && is_member(start) {
                match ranges.last_mut() {
                    Some([_, last]) if *last + 1 == u64::from(start) => *last = end - 1,
                    _ => ranges.push([start.into(), end - 1]),
                }
            }
        }
        ranges.push(END);
        Self(ranges)
    }

    /// Returns the first and the last address of the range that holds `address`.
    pub fn range_of(&self, address: u32) -> Option<(u32, u32)> {
        let &[first, last] = self.0.iter().find(|range| range[1] >= address.into())?;
        (first <= address.into()).then_some((first as u32, last as u32))
    }

    fn includes(&self, (first, last): (u32, u32)) -> bool {
        let range = self.0.iter().find(|range| range[1] >= last.into());
        range.is_some_and(|range| range[0] <= first.into())
    }
}

/// Checked code also hands over each access that is not aligned, and each division by zero.
#[derive(PartialEq)]
pub struct Permissions {
    pub fetch: Addresses,
    pub load: Addresses,
    pub store: Addresses,
    /// No block runs that writes one of these slots.
    pub held_slots: SlotSet,
}

impl Permissions {
    /// Returns whether checked code may begin with this block.
    pub fn allow(&self, block: &Block) -> bool {
        self.fetch.includes(fetched_by(block))
            && (self.held_slots.is_empty() || !block.written.intersects(self.held_slots))
    }

    /// Returns the ranges for fetches, loads and stores. Each list ends with `END`.
    #[cfg(all(target_arch = "x86_64", unix))]
    pub(crate) fn ranges(&self) -> [*const [u64; 2]; 3] {
        [&self.fetch, &self.load, &self.store].map(|addresses| addresses.0.as_ptr())
    }
}

/// Returns the first and the last address of a range that includes all of a block's instructions.
pub(crate) fn fetched_by(block: &Block) -> (u32, u32) {
    let (first, last) = (block.addresses[0], block.next.pc.wrapping_sub(1));
    if first <= last { (first, last) } else { (0, u32::MAX) }
}
