//! Recognises a faulted run whose PC and control values are those of a checkpoint.

use std::cmp::Reverse;

use faultlab_machine::machine::Machine;
use faultlab_uop::{LINE, Position, Slot, SlotSet, ZERO, ones};
use rustc_hash::FxHashMap;

use crate::checkpoint::Checkpoints;
use crate::difference::nonzero_bytes;
use crate::liveness::{Liveness, Segment};

/// The number of RAM bytes that help to distinguish the checkpoints at one address.
const KEY_BYTES: usize = 12;
/// The number of slots that the first test of a machine reads.
const FILTER_SLOTS: usize = 6;
/// The number of checkpoints with a matching key that are compared in full.
const ATTEMPTS: usize = 4;
/// 2^64 divided by the golden ratio. The hash multiplies each value by it independently, so that
/// the multiplications can overlap.
const MIX: u64 = 0x9e37_79b9_7f4a_7c15;

/// The checkpoints at one address, indexed by a hash of locations that are control at all of them.
struct LoopHead {
    /// The slots that change most often between the checkpoints, and the other slots.
    changing: [Slot; FILTER_SLOTS],
    slots: Vec<Slot>,
    bytes: Vec<usize>,
    /// A bit for each value of the top bits of the changing slots' hash that some checkpoint has.
    /// Most machines fail this test, which is quicker than the look-up.
    filter: Vec<u64>,
    by_key: FxHashMap<u64, Vec<usize>>,
}

impl LoopHead {
    #[inline(always)]
    fn hash_slots(&self, value: impl Fn(usize) -> u32) -> u64 {
        self.changing.iter().fold(0, |hash, &slot| mix(hash, value(slot.into()))).wrapping_mul(MIX)
    }

    #[inline(always)]
    fn key(
        &self,
        slots_hash: u64,
        value: impl Fn(usize) -> u32,
        byte: impl Fn(usize) -> u8,
    ) -> u64 {
        let hash = self.slots.iter().fold(slots_hash, |hash, &slot| mix(hash, value(slot.into())));
        self.bytes.iter().fold(hash, |hash, &offset| mix(hash, byte(offset).into()))
    }

    /// Returns the word of the filter for a hash of the slots, and a mask of its bit.
    #[inline(always)]
    fn filter_bit(&self, slots_hash: u64) -> (usize, u64) {
        ((slots_hash >> 40) as usize & (self.filter.len() - 1), 1 << (slots_hash >> 58))
    }

    fn new(members: &[usize], checkpoints: &Checkpoints, segments: &[Segment]) -> Self {
        let control =
            members.iter().fold(SlotSet::STATE, |all, &at| all & segments[at].slots.control);
        let value = |index: usize, slot: usize| checkpoints.list[index].registers.slots[slot];
        let changes =
            |slot| members.windows(2).filter(|it| value(it[0], slot) != value(it[1], slot)).count();
        let mut slots: Vec<Slot> = control.indices().map(|slot| slot as Slot).collect();
        slots.sort_by_cached_key(|&slot| changes(slot.into()));
        let mut head = Self {
            changing: [(); FILTER_SLOTS].map(|()| slots.pop().unwrap_or(ZERO)),
            slots,
            bytes: distinguishing_bytes(members, checkpoints, segments),
            filter: vec![0; members.len().next_power_of_two()],
            by_key: FxHashMap::default(),
        };
        for &index in members {
            let own = |slot| if slot == ZERO.into() { 0 } else { value(index, slot) };
            let hash = head.hash_slots(own);
            let (word, bit) = head.filter_bit(hash);
            head.filter[word] |= bit;
            let key = head.key(hash, own, |at| checkpoints.line(index, at / LINE)[at % LINE]);
            head.by_key.entry(key).or_default().push(index);
        }
        head
    }
}

#[inline(always)]
fn mix(hash: u64, value: u32) -> u64 {
    hash.rotate_left(7) ^ u64::from(value).wrapping_mul(MIX)
}

/// Returns the bytes that are control at all of `members`, and change most often between them.
fn distinguishing_bytes(
    members: &[usize],
    checkpoints: &Checkpoints,
    segments: &[Segment],
) -> Vec<usize> {
    let mut bytes = Vec::new();
    for (line, uses) in segments[members[0]].lines() {
        let narrow = |control: u64, &index: &usize| {
            Some(control & segments[index].line(line).control).filter(|&left| left != 0)
        };
        let Some(control) = members.iter().try_fold(uses.control, narrow) else { continue };
        let mut changes = [0usize; LINE];
        for pair in members.windows(2) {
            let [old, new] = [0, 1].map(|side| checkpoints.line(pair[side], line));
            if !std::ptr::eq(old, new) {
                let changed = nonzero_bytes(&std::array::from_fn(|byte| old[byte] ^ new[byte]));
                ones(changed & control).for_each(|byte| changes[byte] += 1);
            }
        }
        let changing = ones(control).filter(|&byte| changes[byte] > 0);
        bytes.extend(changing.map(|byte| (Reverse(changes[byte]), line * LINE + byte)));
    }
    bytes.sort_unstable();
    bytes.into_iter().take(KEY_BYTES).map(|(_, offset)| offset).collect()
}

pub struct LoopHeads(FxHashMap<Position, LoopHead>);

impl LoopHeads {
    pub fn new(checkpoints: &Checkpoints, liveness: &Liveness) -> Self {
        let mut members = FxHashMap::<Position, Vec<usize>>::default();
        for (index, checkpoint) in checkpoints.list.iter().enumerate() {
            members.entry(checkpoint.registers.at).or_default().push(index);
        }
        let head = |(at, all): (Position, Vec<_>)| {
            (at, LoopHead::new(&all, checkpoints, &liveness.segments))
        };
        Self(members.into_iter().map(head).collect())
    }

    /// Returns the checkpoints that the machine may have rejoined: those with its key that are
    /// nearest in time.
    #[inline]
    pub fn candidates(&self, machine: &Machine, checkpoints: &Checkpoints) -> &[usize] {
        let Some(head) = self.0.get(&machine.at) else { return &[] };
        let hash = head.hash_slots(|slot| machine.slots[slot]);
        let (word, bit) = head.filter_bit(hash);
        if head.filter[word] & bit == 0 {
            return &[];
        }
        let key = head.key(hash, |slot| machine.slots[slot], |offset| machine.ram.bytes()[offset]);
        let Some(all) = head.by_key.get(&key) else { return &[] };
        let later = all.partition_point(|&index| checkpoints.step_of(index) < machine.steps);
        let first = later.saturating_sub(ATTEMPTS / 2);
        &all[first..all.len().min(first + ATTEMPTS)]
    }
}
