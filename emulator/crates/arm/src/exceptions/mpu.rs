//! The protected memory system architecture of ARMv6-M and ARMv7-M (B3.5), and that of ARMv8-M.

use bytemuck::{Pod, Zeroable};
use faultlab_machine::exception::Usage;

use super::attribution::matching;
use super::registers::STIR;
use super::state::{Masks, State, ccr};

/// The bits of MPU_CTRL.
const ENABLE: u32 = 1;
const HFNMIENA: u32 = 2;
const PRIVDEFENA: u32 = 4;

pub const PRIVATE_BUS_BOUNDS: [u64; 2] = [0xe000_0000, 0xe010_0000];

/// Returns whether an address is on the Private Peripheral Bus, which the MPU does not govern.
pub fn is_private_bus(address: u32) -> bool {
    address >> 20 == 0xe00
}

/// The registers MPU_RBAR and MPU_RASR of one region. On ARMv8-M the second is MPU_RLAR.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Pod, Zeroable)]
pub struct Region {
    pub base: u32,
    pub attributes: u32,
}

impl Region {
    /// Returns the addresses at which the region or one of its subregions begins or ends.
    pub fn bounds(self, is_armv8m: bool) -> Vec<u64> {
        let size = 2u64 << (self.attributes >> 1 & 0x1f);
        match self.attributes & 1 {
            0 => Vec::new(),
            _ if is_armv8m => vec![u64::from(self.base & !31), u64::from(self.attributes | 31) + 1],
            _ => (0..=8).map(|part| u64::from(self.base) / size * size + part * size / 8).collect(),
        }
    }

    fn covers(self, address: u32) -> bool {
        let bits = (self.attributes >> 1 & 0x1f) + 1;
        let matches = u64::from(address ^ self.base) >> bits == 0;
        let is_disabled = || self.attributes >> (8 + (address >> (bits - 3) & 7)) & 1 != 0;
        self.attributes & 1 != 0 && bits >= 5 && matches && !(bits >= 8 && is_disabled())
    }

    fn permits_armv8m(self, privileged: bool, usage: Usage) -> bool {
        let [never_executes, is_for_all, is_read_only] = [1, 2, 4].map(|bit| self.base & bit != 0);
        let is_forbidden =
            usage == Usage::Store && is_read_only || usage == Usage::Fetch && never_executes;
        (privileged || is_for_all) && !is_forbidden
    }

    fn permits(self, privileged: bool, usage: Usage) -> bool {
        let (reads, writes) = match self.attributes >> 24 & 7 {
            1 => (privileged, privileged),
            2 => (true, privileged),
            3 => (true, true),
            5 => (privileged, false),
            6 | 7 => (true, false),
            _ => (false, false),
        };
        match usage {
            Usage::Store => writes,
            Usage::Fetch => reads && self.attributes >> 28 & 1 == 0,
            _ => reads,
        }
    }
}

impl State {
    fn mpu_is_on(&self, masks: Masks) -> bool {
        let control = self.kept.mpu_control;
        control & ENABLE != 0 && (control & HFNMIENA != 0 || self.execution_priority(masks) >= 0)
    }

    /// Returns the number of the only ARMv8-M region that governs an address.
    pub fn mpu_region(&self, masks: Masks, address: u32) -> Option<usize> {
        let mut found = matching(&self.kept.regions, address);
        let only = found.next().filter(|_| found.next().is_none())?;
        (self.mpu_is_on(masks) && !is_private_bus(address)).then_some(only.0)
    }

    /// Returns whether code with this privilege may use `width` bytes at `address`.
    pub fn permits(
        &self,
        masks: Masks,
        privileged: bool,
        usage: Usage,
        address: u32,
        width: usize,
    ) -> bool {
        if is_private_bus(address) {
            let may_pend = address == STIR && self.kept.ccr & ccr::USERSETMPEND != 0;
            return privileged || may_pend || usage == Usage::Fetch;
        }
        if !self.mpu_is_on(masks) {
            return true;
        }
        let regions = &self.kept.regions;
        let permits = |byte: u32| {
            let by_region = if self.is_armv8m {
                // Regions that overlap forbid everything.
                let each = matching(regions, byte)
                    .map(|(_, region)| region.permits_armv8m(privileged, usage));
                each.reduce(|_, _| false)
            } else {
                regions
                    .iter()
                    .rfind(|region| region.covers(byte))
                    .map(|region| region.permits(privileged, usage))
            };
            by_region.unwrap_or(privileged && self.kept.mpu_control & PRIVDEFENA != 0)
        };
        let last = address.wrapping_add(width.saturating_sub(1) as u32);
        permits(address) && (last >> 5 == address >> 5 || permits(last))
    }
}
