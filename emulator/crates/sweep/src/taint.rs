//! Finds the branches and addresses that depend on the inputs.
//!
//! If they counted as control, so would all the data that reaches them, and no fault in that data
//! could rejoin. Instead the lanes assume that they are as recorded, and check that with a guard.

use faultlab_machine::machine::Event;
use faultlab_machine::peripheral::Role;
use faultlab_machine::program::Program;
use faultlab_uop::{Kind, RNG_POSITION, Region, SLOTS, Uop};

use crate::recording::{Origin, Start};
use crate::select::Selects;

/// A set of steps.
pub struct StepSet(Vec<u64>);

impl StepSet {
    #[inline(always)]
    pub fn contains(&self, step: usize) -> bool {
        self.0[step / 64] >> (step % 64) & 1 != 0
    }
}

pub struct Taint<'a> {
    program: &'a Program,
    main_ram: Region,
    slots: [bool; SLOTS],
    /// For each byte of RAM, 1 if it depends on the inputs. A further word allows loads of words.
    bytes: Vec<u8>,
    selects: Selects,
    /// For each byte of RAM, whether the run has stored to it.
    pub stored: Vec<bool>,
    /// The steps whose branch or address depends on the inputs.
    pub speculative: StepSet,
}

impl<'a> Taint<'a> {
    pub fn new(program: &'a Program, start: &Start, steps: u64) -> Self {
        let mut bytes = vec![0; start.ram.len() + 4];
        for input in &start.inputs {
            bytes[input.clone()].fill(1);
        }
        Self {
            program,
            main_ram: program.map.ram[0],
            slots: std::array::from_fn(|slot| slot == usize::from(RNG_POSITION)),
            bytes,
            selects: Selects::default(),
            stored: vec![false; start.ram.len()],
            speculative: StepSet(vec![0; steps.div_ceil(64) as usize]),
        }
    }

    #[inline(always)]
    pub fn follow(&mut self, origin: Origin, event: Event) {
        let (uop, address) = (event.uop, event.x.wrapping_add(event.y));
        let operands = self.of_operands(uop);
        match uop.op.kind() {
            Kind::Arithmetic => {
                if !self.selects.has_replaced(origin) {
                    self.slots[usize::from(uop.dst)] = operands;
                }
                return;
            }
            Kind::Load(width) => {
                let loaded = match self.main_ram.find(address, width) {
                    Some(offset) => self.of_bytes(offset, width),
                    None => self.load_elsewhere(address, width),
                };
                self.slots[usize::from(uop.dst)] = operands | loaded;
            }
            Kind::Store(width) => {
                let tainted = operands | self.slots[usize::from(uop.dst)];
                match self.main_ram.find(address, width) {
                    Some(offset) => self.store(offset, width, tainted),
                    None => self.store_elsewhere(address, width, tainted),
                }
            }
            Kind::Decision if operands => self.follow_select(origin, event),
            Kind::Decision => {}
        }
        if operands {
            self.speculative.0[origin.step / 64] |= 1 << (origin.step % 64);
        }
    }

    #[inline(always)]
    fn of_operands(&self, uop: Uop) -> bool {
        self.slots[usize::from(uop.a)] | self.slots[usize::from(uop.b)]
    }

    #[inline(always)]
    fn of_bytes(&self, offset: usize, width: usize) -> bool {
        let word = self.bytes[offset..].first_chunk().expect("a word follows the RAM");
        u32::from_le_bytes(*word) << (32 - 8 * width) != 0
    }

    #[inline(always)]
    fn store(&mut self, offset: usize, width: usize, tainted: bool) {
        // These are all bytes for each of the widths 1, 2 and 4, with no loop over the width.
        for byte in [0, 1, 2, 3].map(|byte| offset + (byte & (width - 1))) {
            (self.bytes[byte], self.stored[byte]) = (tainted.into(), true);
        }
    }

    #[inline(never)]
    fn load_elsewhere(&self, address: u32, width: usize) -> bool {
        let map = &self.program.map;
        map.flash_bytes(address, width).is_none()
            && (matches!(map.role_at(address), Some(Role::Random | Role::Data))
                || map.ram_offset(address, width).is_some_and(|at| self.of_bytes(at, width)))
    }

    #[inline(never)]
    fn store_elsewhere(&mut self, address: u32, width: usize, tainted: bool) {
        let map = &self.program.map;
        if let Some(offset) = map.ram_offset(address, width) {
            return self.store(offset, width, tainted);
        }
        let target = map.bit_band_target(address, width);
        if let Some(offset) = target.and_then(|(target, _)| map.ram_offset(target, 1)) {
            self.stored[offset] = true;
        }
    }

    /// If the event begins a select, passes its condition's taint on to the results.
    #[inline(never)]
    fn follow_select(&mut self, origin: Origin, event: Event) {
        for uop in self.selects.begin(self.program, origin, event).unwrap_or_default() {
            self.slots[usize::from(uop.dst)] =
                self.slots[usize::from(uop.a)] | self.slots[usize::from(uop.b)];
        }
    }
}
