//! The registers of the System Control Space (B3.2 to B3.5).

use faultlab_machine::noise::RngStream;
use faultlab_machine::peripheral::region::ReadOnlyRegion;
use faultlab_machine::peripheral::{Access, Peripheral, Time};
use faultlab_uop::{defect, ones};

use super::Setup;
use super::armv8m_registers::{ADDED, NON_SECURE_ALIAS, SYSRESETREQS};
use super::banks::NON_SECURE;
use super::state::{Exceptions, State, ccr, number};
use super::systick::{self, CLKSOURCE, COUNTFLAG};
use crate::profile::Features;

const BASE: u32 = 0xe000_e000;
const VTOR: u32 = BASE + 0xd08;
pub const STIR: u32 = BASE + 0xf00;

/// The offsets of the first and the last word of each group of registers that is modelled.
const MODELLED: [(u32, u32); 13] = [
    (0x004, 0x004),
    (0x010, 0x01c),
    (0x100, 0x11c),
    (0x180, 0x19c),
    (0x200, 0x21c),
    (0x280, 0x29c),
    (0x300, 0x31c),
    (0x400, 0x4ec),
    (0xd00, 0xd3c),
    (0xd88, 0xd88),
    (0xd90, 0xdb8),
    (0xf00, 0xf00),
    (0xf34, 0xf3c),
];

/// The bits of the SHCSR that show an exception as active, as pending and as enabled.
const SHCSR_ACTIVE: [(u32, usize); 7] =
    [(0, 4), (1, 5), (3, 6), (7, 11), (8, 12), (10, 14), (11, 15)];
const SHCSR_PENDING: [(u32, usize); 4] = [(12, 6), (13, 4), (14, 5), (15, 11)];
const SHCSR_ENABLED: [(u32, usize); 3] = [(16, 4), (17, 5), (18, 6)];

/// How VTOR reads. Its writes always move the table, even if the campaign describes the register.
#[derive(Clone, PartialEq)]
enum Vtor {
    Register(u32),
    Memory,
    Region(ReadOnlyRegion),
}

/// What is constant about the registers.
#[derive(Clone)]
pub struct Design {
    pub has: Features,
    /// The number of the SAU's regions, if TrustZone is on.
    pub sau_regions: Option<u32>,
    cpuid: u32,
    priority_mask: u8,
    vtor: Vtor,
    /// One bit for each word that is modelled and that the campaign does not hide.
    words: [u64; 16],
}

impl Design {
    pub fn new(has: Features, setup: &Setup) -> Self {
        let overlaps = |word: u32, (start, size): (u32, u32)| {
            word.wrapping_sub(start) < size || start.wrapping_sub(word) < 4
        };
        let region =
            |word| setup.regions.iter().find(|each| overlaps(word, (each.start, each.size)));
        let is_memory = |word| setup.io.iter().any(|&span| overlaps(word, span));
        let groups = MODELLED.iter().chain(ADDED.iter().filter(|_| has.armv8m));
        let words = groups.flat_map(|&(first, last)| (BASE + first..=BASE + last).step_by(4));
        let mut visible = [0; 16];
        for word in words.filter(|&word| word == VTOR || region(word).is_none() && !is_memory(word))
        {
            visible[(word - BASE) as usize / 256] |= 1 << (word / 4 % 64);
        }
        let vtor = match region(VTOR) {
            Some(region) => Vtor::Region(region.clone()),
            None if is_memory(VTOR) => Vtor::Memory,
            None => Vtor::Register(setup.vector_table.unwrap_or(0)),
        };
        let sau_regions = setup.trustzone.as_ref().map(|chip| chip.sau_regions);
        Self {
            has,
            sau_regions,
            cpuid: setup.cpuid,
            priority_mask: setup.priority_mask(),
            vtor,
            words: visible,
        }
    }

    /// Returns the number after the last exception.
    fn exceptions(&self) -> usize {
        number::FIRST_INTERRUPT + if self.has.thumb2 || self.has.armv8m { 240 } else { 32 }
    }

    /// Returns whether a register is missing from this core, so that it reads as 0.
    pub fn lacks(&self, offset: u32) -> bool {
        match offset {
            0x004 | 0x300..=0x31c if self.has.armv8m => false,
            0x004 | 0x300..=0x31c | 0xd18 | 0xd28..=0xd3c | 0xf00 => !self.has.configurable_faults,
            0xd88 | 0xf34..=0xf3c => !self.has.fpu,
            0xd90..=0xda0 => !self.has.mpu,
            0xda4..=0xdb8 => !self.has.mpu || !self.has.configurable_faults,
            _ => false,
        }
    }

    fn has_priority(&self, exception: usize) -> bool {
        match exception {
            number::MEM_MANAGE..=number::USAGE_FAULT | number::DEBUG_MONITOR => {
                self.has.configurable_faults
            }
            number::SECURE_FAULT => self.has.configurable_faults && self.sau_regions.is_some(),
            number::SVCALL | number::PENDSV.. => exception < self.exceptions(),
            _ => false,
        }
    }
}

impl Setup {
    pub(super) fn priority_mask(&self) -> u8 {
        (0xff00 >> self.priority_bits) as u8
    }
}

#[derive(Clone)]
pub struct SystemControl {
    pub state: State,
    pub design: Design,
}

impl PartialEq for SystemControl {
    fn eq(&self, other: &Self) -> bool {
        self.state == other.state
    }
}

/// Returns the first exception whose priority a word of the NVIC_IPR or the SHPR holds.
fn first_priority(offset: u32) -> usize {
    (if offset < 0xd00 { offset - 0x400 + 16 } else { offset - 0xd14 }) as usize
}

impl SystemControl {
    pub fn new(design: Design) -> Self {
        Self { state: State::new(design.has.armv8m), design }
    }

    /// Returns each bit of an NVIC register with its exception.
    pub(super) fn interrupts(&self, offset: u32) -> impl Iterator<Item = (u32, usize)> + use<> {
        (0..32)
            .zip(number::FIRST_INTERRUPT + 8 * (offset as usize & 0x1c)..self.design.exceptions())
    }

    /// Returns the bits whose exceptions are in a set, as the current security state sees them.
    pub(super) fn gather(
        &self,
        set: &Exceptions,
        bits: impl IntoIterator<Item = (u32, usize)>,
    ) -> u32 {
        bits.into_iter()
            .map(|(bit, each)| u32::from(set.has(self.state.visible(each))) << bit)
            .sum()
    }

    fn read_word(&self, offset: u32) -> u32 {
        let earlier = self.read_armv7m(offset);
        if self.design.has.armv8m { self.read_armv8m(offset, earlier) } else { earlier }
    }

    fn read_armv7m(&self, offset: u32) -> u32 {
        let (state, kept, has) = (&self.state, &self.state.kept, self.design.has);
        let region = kept.regions[kept.mpu_number as usize];
        match offset {
            _ if self.design.lacks(offset) => 0,
            0x004 => 7,
            0x010 => kept.tick_control | CLKSOURCE,
            0x014 => kept.tick_reload,
            0x018 => kept.tick_value,
            // SYST_CALIB: there is no reference clock, and no calibration value.
            0x01c => 3 << 30,
            0x100..0x200 => self.gather(&kept.enabled, self.interrupts(offset)),
            0x200..0x300 => self.gather(&kept.pending, self.interrupts(offset)),
            0x300..0x400 => self.gather(&state.active, self.interrupts(offset)),
            0x400..0x500 | 0xd18..=0xd20 => u32::from_le_bytes([0, 1, 2, 3].map(|byte| {
                kept.priorities
                    .get(state.visible(first_priority(offset) + byte))
                    .copied()
                    .unwrap_or(0)
            })),
            0xd00 => self.design.cpuid,
            0xd04 => self.interrupt_state(),
            0xd08 => match self.design.vtor {
                Vtor::Register(reset) if state.is_secure() => {
                    state.vector_table_in(true).unwrap_or(reset)
                }
                Vtor::Register(_) => state.vector_table_in(false).unwrap_or(0),
                _ => kept.vtor,
            },
            0xd0c => 0xfa05_0000 | kept.prigroup << 8,
            0xd10 => kept.scr,
            0xd14 => kept.ccr | if has.unaligned_access { 0 } else { ccr::UNALIGN_TRP },
            0xd24 if !has.configurable_faults => self.gather(&kept.pending, [(15, number::SVCALL)]),
            0xd24 => {
                self.gather(&state.active, SHCSR_ACTIVE)
                    | self.gather(&kept.pending, SHCSR_PENDING)
                    | self.gather(&kept.enabled, SHCSR_ENABLED)
            }
            0xd28 => kept.cfsr,
            0xd2c => kept.hfsr,
            0xd34 => kept.mmfar,
            0xd38 => kept.bfar,
            0xd88 => kept.cpacr,
            0xd90 => (kept.regions.len() as u32) << 8,
            0xd94 => kept.mpu_control,
            0xd98 => kept.mpu_number,
            0xd9c..=0xdb8 if offset & 4 != 0 => region.base | kept.mpu_number,
            0xd9c..=0xdb8 => region.attributes,
            0xf34 => kept.fpccr,
            0xf38 => kept.fpcar,
            _ => 0,
        }
    }

    /// Runs `access` with the offset of the word at `address`, in the security state that the address
    /// selects. Non-secure code finds nothing at the non-secure alias.
    fn access_word(
        &mut self,
        address: u32,
        now: u64,
        access: impl FnOnce(&mut Self, u32) -> u32,
    ) -> u32 {
        let (offset, is_alias) = (address & 0xffc, address - BASE >= NON_SECURE_ALIAS);
        self.state.count_to(now);
        if is_alias && !self.state.is_secure() {
            return 0;
        }
        if is_alias {
            self.state.swap_banks();
        }
        if (0x010..=0x018).contains(&offset) {
            self.select_tick();
        }
        let value = access(self, offset);
        if is_alias {
            self.state.swap_banks();
        }
        value
    }

    /// Returns the ICSR.
    fn interrupt_state(&self) -> u32 {
        let (state, pending) = (&self.state, &self.state.kept.pending);
        let returns_to_base =
            self.design.has.configurable_faults && state.active.iter().count() <= 1;
        let has_interrupt = pending
            .iter()
            .any(|exception| (number::FIRST_INTERRUPT..NON_SECURE).contains(&exception));
        self.gather(pending, [(31, number::NMI), (28, number::PENDSV), (26, number::SYSTICK)])
            | u32::from(has_interrupt) << 22
            | ((state.highest_pending().unwrap_or(0) % NON_SECURE) as u32) << 12
            | u32::from(returns_to_base) << 11
            | state.exception as u32
    }

    /// Writes the bits of `mask`. `value` has no others.
    fn write_word(&mut self, offset: u32, value: u32, mask: u32, now: u64) {
        let merged = self.read_word(offset) & !mask | value;
        let bit = |position: u32| value >> position & 1 != 0;
        if self.design.has.armv8m && !self.write_armv8m(offset, value, merged) {
            return;
        }
        let seen = self.state.clone();
        let chosen = self
            .interrupts(offset)
            .filter(|&(position, _)| bit(position))
            .map(|(_, each)| seen.visible(each));
        let (state, design) = (&mut self.state, &self.design);
        let (kept, is_main) = (&mut state.kept, design.has.configurable_faults);
        match offset {
            _ if design.lacks(offset) => {}
            0x010 => state.write_tick_control(merged, now),
            0x014 => kept.tick_reload = merged & 0xff_ffff,
            0x018 => (kept.tick_value, kept.tick_control) = (0, kept.tick_control & !COUNTFLAG),
            0x100..0x200 => chosen.for_each(|each| kept.enabled.set(each, offset < 0x180)),
            0x200..0x280 => chosen.for_each(|each| state.pend(each)),
            0x280..0x300 => chosen.for_each(|each| kept.pending.set(each, false)),
            0x400..0x500 | 0xd18..=0xd20 => {
                for (exception, byte) in (first_priority(offset)..).zip(merged.to_le_bytes()) {
                    let bits =
                        if design.has_priority(exception) { design.priority_mask } else { 0 };
                    if let Some(priority) = kept.priorities.get_mut(seen.visible(exception)) {
                        *priority = byte & bits;
                    }
                }
            }
            0xd04 => {
                for (position, exception) in
                    [(31, number::NMI), (28, number::PENDSV), (26, number::SYSTICK)]
                {
                    if bit(position) {
                        state.pend(seen.visible(exception));
                    } else if exception != number::NMI && bit(position - 1) {
                        state.kept.pending.set(seen.visible(exception), false);
                    }
                }
            }
            0xd08 => (kept.has_vtor, kept.vtor) = (1, merged),
            0xd0c if value >> 16 == 0x05fa => {
                kept.prigroup = if is_main { merged >> 8 & 7 } else { 0 };
                // SYSRESETREQ, and the VECTRESET of ARMv7-M.
                let may_reset = seen.is_secure() || kept.armv8m.aircr & SYSRESETREQS == 0;
                state.requests_reset |=
                    bit(2) && may_reset || bit(0) && is_main && !design.has.armv8m;
            }
            0xd10 => kept.scr = merged & 0x16,
            0xd14 if is_main && design.has.armv8m => {
                kept.ccr = merged & (0x11b | ccr::STKOFHFNMIGN) | ccr::STKALIGN
            }
            0xd14 if is_main => kept.ccr = merged & 0x11b | ccr::STKALIGN,
            0xd24 if is_main => {
                let assign = |set: &mut Exceptions, bits: &[(u32, usize)]| {
                    bits.iter().for_each(|&(position, each)| {
                        set.set(seen.visible(each), merged >> position & 1 != 0)
                    });
                };
                assign(&mut state.active, &SHCSR_ACTIVE);
                assign(&mut kept.pending, &SHCSR_PENDING);
                assign(&mut kept.enabled, &SHCSR_ENABLED);
            }
            0xd28 => kept.cfsr &= !value,
            0xd2c => kept.hfsr &= !value,
            0xd34 => kept.mmfar = merged,
            0xd38 => kept.bfar = merged,
            0xd88 => kept.cpacr = merged & 0xf << 20,
            0xd94 => kept.mpu_control = merged & 7,
            0xd98 if merged & 0xff < 8 => kept.mpu_number = merged & 7,
            0xd9c..=0xdb8 if offset & 4 == 0 => {
                kept.regions[kept.mpu_number as usize].attributes = merged & 0x173f_ff3f
            }
            // With its VALID bit, MPU_RBAR also selects a region. One that does not exist is ignored.
            0xd9c..=0xdb8 if value & 0x18 != 0x18 => {
                kept.mpu_number = if bit(4) { value & 7 } else { kept.mpu_number };
                kept.regions[kept.mpu_number as usize].base = merged & !0x1f;
            }
            0xf00 if value & 0x1ff < 240 => {
                state.pend(seen.visible(number::FIRST_INTERRUPT + (value & 0x1ff) as usize))
            }
            0xf34 => kept.fpccr = kept.fpccr & !(3 << 30) | merged & 3 << 30,
            0xf38 => kept.fpcar = merged & !7,
            // FPDSCR: a new floating-point context always begins with the FPSCR at 0.
            0xf3c => state.is_unsupported |= value & 0x07c0_0000 != 0,
            _ => {}
        }
    }
}

impl Peripheral for SystemControl {
    fn spans(&self) -> Vec<(u32, u32)> {
        let mut spans: Vec<(u32, u32)> = Vec::new();
        for (first, &bits) in (BASE..).step_by(256).zip(&self.design.words) {
            for word in ones(bits).map(|index| first + 4 * index as u32) {
                match spans.last_mut() {
                    Some((start, size)) if *start + *size == word => *size += 4,
                    _ => spans.push((word, 4)),
                }
            }
        }
        if self.design.sau_regions.is_some() {
            spans.extend(
                spans.clone().into_iter().map(|(start, size)| (start + NON_SECURE_ALIAS, size)),
            );
        }
        spans
    }

    fn read(&mut self, access: Access, rng: RngStream) -> u32 {
        let Access { address, width, now } = access;
        if let (Vtor::Region(region), VTOR) = (&self.design.vtor, address & !3) {
            return if address >= region.start { region.clone().read(access, rng) } else { 0 };
        }
        let word = self.access_word(address, now.cycles, |registers, offset| {
            let word = registers.read_word(offset);
            if offset == 0x010 {
                registers.state.kept.tick_control &= !COUNTFLAG;
            }
            word
        });
        word >> (address % 4 * 8) & u32::MAX >> (32 - 8 * width)
    }

    fn write(&mut self, Access { address, width, now }: Access, value: u32) {
        let (shift, mask) = (address % 4 * 8, u32::MAX >> (32 - 8 * width));
        self.access_word(address, now.cycles, |registers, offset| {
            registers.write_word(offset, value << shift, mask << shift, now.cycles);
            0
        });
    }

    fn next_event(&self) -> Option<u64> {
        self.state.next_tick()
    }

    fn run_events(&mut self, now: u64) {
        self.state.count_to(now);
    }

    fn rebase(&mut self, from: Time, to: Time) {
        if !defect!("a run rejoins whatever the phase of its running timer") {
            self.state.count_to(from.cycles);
        } else if to.cycles == 0 {
            self.state.kept.tick_value = 0;
        }
        self.state.set_tick_time(to.cycles);
    }

    fn keeps_time(&self) -> bool {
        self.state.kept.tick_control & systick::ENABLE != 0
    }

    fn can_interrupt(&self) -> bool {
        true
    }
}
