//! An AVR's I/O registers that the campaign does not describe.
//!
//! The golden run uses them as plain memory. A faulted run must not, or it would wait for ever on a
//! status bit that the hardware sets. `docs/avr.md` has the rule.

use faultlab_uop::{Isa, Region, defect};

use crate::machine::Machine;
use crate::memory::{Map, holds};

/// How many more reads than twice the golden run's a faulted run may make before it counts as
/// polling.
const SPARE_READS: u64 = 256;

/// The golden run's reads of undescribed I/O.
#[derive(Clone, Default)]
pub struct GoldenIoReads {
    /// The distinct addresses, in ascending order.
    addresses: Vec<u32>,
    count: u64,
    /// Whether the golden run has ended, so that no more reads are recorded.
    is_complete: bool,
}

impl GoldenIoReads {
    pub fn completed(self) -> Self {
        Self { is_complete: true, ..self }
    }

    fn record(&mut self, address: u32) {
        self.count += 1;
        if let Err(index) = self.addresses.binary_search(&address) {
            self.addresses.insert(index, address);
        }
    }

    /// Returns how often a faulted run can read these addresses as memory.
    fn allowance(&self) -> u64 {
        2 * self.count + SPARE_READS
    }
}

/// Returns the undescribed I/O that no register of the core, peripheral or flash controller shares.
pub fn plain_io(isa: &dyn Isa, map: &Map) -> Vec<Region> {
    let is_plain = |&address: &u32| {
        isa.alias(address).is_none()
            && map.peripheral_at(address).is_none()
            && !map.in_flash_controller(address)
    };
    let addresses = map.undescribed_io.iter().flat_map(|&(start, size)| start..start + size);
    let mut regions = Vec::<Region>::new();
    for start in addresses.filter(is_plain) {
        let Some(offset) = map.ram_offset(start, 1).map(|offset| offset as u32) else { continue };
        match regions.last_mut() {
            Some(last) if (last.start + last.size, last.offset + last.size) == (start, offset) => {
                last.size += 1;
            }
            _ => regions.push(Region { start, size: 1, offset }),
        }
    }
    regions
}

impl Machine<'_> {
    /// Returns whether no load from undescribed I/O will be counted or listed any more.
    #[inline(always)]
    pub(crate) fn io_reads_are_unrecorded(&self) -> bool {
        let (bus, golden) = (&self.bus, &self.golden_io_reads);
        bus.injected
            && (bus.undescribed.last() != Some(&0)
                || defect!("JIT code does not list the I/O registers that it reads"))
            && (golden.addresses.is_empty()
                || bus.io_reads >= golden.allowance()
                || defect!("JIT code reads noise from the golden run's I/O registers"))
    }

    /// Returns the result of a load from writable memory outside the main RAM that holds `stored`.
    #[inline]
    pub fn load_stored_or_noise(&mut self, address: u32, stored: u32) -> u32 {
        if !self.program.map.undescribed_io.iter().any(|&span| holds(span, address, 1)) {
            return stored;
        }
        let golden = &mut self.golden_io_reads;
        if !self.bus.injected {
            if !golden.is_complete {
                golden.record(address);
            }
            return stored;
        }
        if self.bus.io_reads < golden.allowance()
            && golden.addresses.binary_search(&address).is_ok()
        {
            self.bus.io_reads += 1;
            return stored;
        }
        self.bus.record(address);
        if self.bus.noise_seed == 0 { stored } else { self.bus.noise_byte() }
    }

    /// Returns whether the run could repeat all of the golden run's I/O reads, and still read memory.
    pub fn can_repeat_golden_io_reads(&self) -> bool {
        self.bus.io_reads + self.golden_io_reads.count <= self.golden_io_reads.allowance()
    }
}
