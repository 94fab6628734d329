//! The accesses outside the memories that JIT code makes without returning to the interpreter.
//!
//! A faulted loop can walk through undescribed peripheral space until its budget is used up, or
//! store to code the bytes that are already there. Neither can fail or cause an event.

use faultlab_jit::Bus;
use faultlab_uop::{Region, defect};

use crate::program::Program;
use crate::undescribed::BusState;

/// The bus of a faulted run on a core that has fault exceptions.
pub struct DirectBus<'a> {
    program: &'a Program,
    state: &'a mut BusState,
    /// The undescribed range that was accessed last.
    known: Region,
}

impl<'a> DirectBus<'a> {
    #[inline(always)]
    pub fn new(program: &'a Program, state: &'a mut BusState) -> Self {
        Self { program, state, known: Region { start: 0, size: 0, offset: 0 } }
    }

    /// If an access is aligned and undescribed, records it and returns true.
    #[inline(always)]
    fn begin_undescribed(&mut self, address: u32, width: usize) -> bool {
        if self.known.find(address, width).is_none() {
            let around = self.program.map.undescribed_around(address);
            match around.filter(|range| range.find(address, width).is_some()) {
                Some(range) => self.known = range,
                None => return false,
            }
        }
        let is_aligned = address & (width as u32 - 1) == 0;
        if is_aligned {
            self.state.record(address & !(self.program.register_bytes - 1));
        }
        is_aligned
    }
}

impl Bus for DirectBus<'_> {
    fn load(&mut self, address: u32, width: usize) -> Option<u32> {
        self.begin_undescribed(address, width)
            .then(|| self.state.noise(address, width, self.program.register_bytes) as u32)
    }

    fn zeros(&self) -> Region {
        // Once the list of undescribed registers is full, a load records nothing.
        let is_idle = self.state.noise_seed == 0 && self.state.undescribed.last() != Some(&0)
            || defect!("JIT code does not list all undescribed registers that it reads");
        Region { size: if is_idle { self.known.size } else { 0 }, ..self.known }
    }

    fn store(&mut self, address: u32, width: usize, value: u32) -> bool {
        let Program { map, isa, register_bytes, .. } = self.program;
        let bytes = value.to_le_bytes();
        if !self.begin_undescribed(address, width) {
            return map.flash_programmer.is_none()
                && map
                    .flash_bytes(address, width)
                    .is_some_and(|old| old.iter().eq(&bytes[..width]))
                && isa.can_overwrite_code();
        }
        self.state.flash_unlocked |= map.flash_controller.is_empty();
        for (offset, &byte) in bytes[..width].iter().enumerate() {
            self.state.remember(address + offset as u32, byte, 0xff, *register_bytes);
        }
        true
    }
}
