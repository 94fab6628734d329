//! Physical memory protection (3.7), with 16 entries and a granularity of four bytes.

use std::ops::Range;

use faultlab_machine::exception::Usage;
use faultlab_machine::machine::Machine;
use faultlab_uop::Slot;

use super::{IN_USER_MODE, MSTATUS, PMPADDR0, PMPCFG0, get, status};

const ENTRIES: Slot = 16;

// The fields of an entry's configuration byte.
const READ: u32 = 1;
const WRITE: u32 = 2;
const EXECUTE: u32 = 4;
const MATCHING: u32 = 3 << 3;
const LOCKED: u32 = 1 << 7;

// The values of `MATCHING`.
const TOP_OF_RANGE: u32 = 1 << 3;
const FOUR_BYTES: u32 = 2 << 3;
const POWER_OF_TWO: u32 = 3 << 3;

fn configuration(machine: &Machine, entry: Slot) -> u32 {
    get(machine, PMPCFG0 + entry / 4) >> (8 * (entry % 4)) & 0xff
}

fn range(machine: &Machine, entry: Slot) -> Range<u64> {
    let address_of = |entry| u64::from(get(machine, PMPADDR0 + entry)) << 2;
    let address = address_of(entry);
    match configuration(machine, entry) & MATCHING {
        TOP_OF_RANGE => entry.checked_sub(1).map_or(0, address_of)..address,
        FOUR_BYTES => address..address + 4,
        POWER_OF_TWO => {
            let size = 8u64 << (address >> 2).trailing_ones();
            let start = address & !(size - 1);
            start..start + size
        }
        _ => 0..0,
    }
}

/// Returns the addresses at which an entry begins or ends.
pub fn bounds(machine: &Machine) -> Vec<u64> {
    let ranges = (0..ENTRIES).map(|entry| range(machine, entry));
    ranges.flat_map(|range| [range.start, range.end]).collect()
}

/// Returns whether a usage has the privilege of user mode. MPRV lends it to loads and stores.
fn acts_as_user(machine: &Machine, usage: Usage) -> bool {
    let is_lent = get(machine, MSTATUS) & (status::MPRV | status::MPP) == status::MPRV;
    get(machine, IN_USER_MODE) != 0 || is_lent && usage != Usage::Fetch
}

/// Returns whether the protection can refuse anything.
pub fn is_active(machine: &Machine) -> bool {
    let has_lock = |slot| get(machine, slot) & (LOCKED * 0x0101_0101) != 0;
    acts_as_user(machine, Usage::Load) || (PMPCFG0..PMPADDR0).any(has_lock)
}

/// Checks an access. The first entry that holds any of its bytes decides, and must hold them all.
pub fn allows(machine: &Machine, usage: Usage, address: u32, width: usize) -> bool {
    let (first, end) = (u64::from(address), u64::from(address) + width as u64);
    let as_user = acts_as_user(machine, usage);
    let needed = match usage {
        Usage::Fetch => EXECUTE,
        Usage::Store => WRITE,
        _ => READ,
    };
    for entry in 0..ENTRIES {
        let (range, bits) = (range(machine, entry), configuration(machine, entry));
        if range.start.max(first) < range.end.min(end) {
            let is_exempt = !as_user && bits & LOCKED == 0;
            return range.start <= first && end <= range.end && (is_exempt || bits & needed != 0);
        }
    }
    !as_user
}

/// Returns the value that a pmpcfg register takes when `new` is written over `old`.
pub fn written_configuration(old: u32, new: u32) -> u32 {
    let byte = |shift| {
        let (old, new): (u32, u32) = (old >> shift & 0xff, new >> shift);
        // Write permission without read permission is reserved.
        let legal = LOCKED | MATCHING | EXECUTE | READ | if new & READ != 0 { WRITE } else { 0 };
        (if old & LOCKED != 0 { old } else { new & legal }) << shift
    };
    [0u32, 8, 16, 24].map(byte).iter().sum()
}

/// Returns whether an entry's pmpaddr ignores writes. A locked range also locks its lower bound.
pub fn is_address_locked(machine: &Machine, entry: Slot) -> bool {
    let next = if entry + 1 < ENTRIES { configuration(machine, entry + 1) } else { 0 };
    configuration(machine, entry) & LOCKED != 0
        || next & (LOCKED | MATCHING) == LOCKED | TOP_OF_RANGE
}
