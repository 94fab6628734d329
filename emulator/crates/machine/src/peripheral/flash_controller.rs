//! The flash controllers of the STM32 and the nRF52. `docs/chips.md` says how they behave.
//!
//! A controller only decides. The machine changes the flash, whose contents it holds.

use std::ops::Range;

use faultlab_uop::End;

use super::{Access, Peripheral};
use crate::noise::RngStream;

const KEYS: [u32; 2] = [0x4567_0123, 0xcdef_89ab];
/// The key stage after a wrong key, from which only a reset unlocks.
const BARRED: u32 = 2;

/// Bits of the STM32's control register. The second and the third select a page or a mass erase.
const PG: u32 = 1;
const PER: u32 = 2;
const MER: u32 = 4;
const F0_OBL_LAUNCH: u32 = 1 << 13;
const L5_BKER: u32 = 1 << 11;
const L5_MER2: u32 = 1 << 15;
const EOPIE: u32 = 1 << 24;

/// Bits of the STM32's status register. The F4 calls `SIZERR` PGPERR.
const EOP: u32 = 1;
const F0_PGERR: u32 = 1 << 2;
const F0_EOP: u32 = 1 << 5;
const L5_PROGERR: u32 = 1 << 3;
const PGAERR: u32 = 1 << 5;
const SIZERR: u32 = 1 << 6;
const PGSERR: u32 = 1 << 7;

/// Values of the nRF52's CONFIG register.
const WRITE_ENABLED: u32 = 1;
const ERASE_ENABLED: u32 = 2;

#[derive(Clone, Copy, PartialEq)]
pub enum Model {
    Stm32F0,
    Stm32F4,
    Stm32L5,
    Nrf52,
}

/// A register. The number selects the STM32L5's non-secure or secure copy.
enum Register {
    Key(usize),
    Status(usize),
    Control(usize),
    Address,
    Ready,
    ErasePage,
    EraseAll,
    /// A register that begins an operation on the option bytes, or a partial erase.
    NotEmulated,
    Reserved,
}

#[derive(Clone, Copy, Default, PartialEq)]
struct Port {
    key_stage: u32,
    status: u32,
    control: u32,
}

/// New contents for `length` bytes at an offset in the flash.
pub struct Programmed {
    pub offset: u32,
    pub length: usize,
    pub value: u64,
}

#[derive(Clone, PartialEq)]
pub struct FlashController {
    model: Model,
    /// The start and the size of the registers, at each address at which they appear.
    registers: Vec<(u32, u32)>,
    flash_start: u32,
    flash_size: u32,
    page_size: u32,
    ports: [Port; 2],
    /// The F0's address register. On the L5, 1 plus the offset of a half-written double word, or 0.
    address: u32,
    first_word: u32,
    /// What the latest write asks of the machine: to erase a range of offsets, or to end the run.
    pub request: Option<Result<Range<u32>, End>>,
}

impl FlashController {
    pub fn new(
        model: Model,
        registers: Vec<(u32, u32)>,
        flash: (u32, u32),
        page_size: u32,
    ) -> Self {
        let controls = match model {
            Model::Stm32F0 => [1 << 7, 0],
            Model::Stm32F4 => [1 << 31, 0],
            Model::Stm32L5 => [3 << 30, 1 << 31],
            Model::Nrf52 => [0; 2],
        };
        Self {
            model,
            registers,
            flash_start: flash.0,
            flash_size: flash.1,
            page_size,
            ports: controls.map(|control| Port { control, ..Port::default() }),
            address: 0,
            first_word: 0,
            request: None,
        }
    }

    fn register_at(&self, address: u32) -> Register {
        // Each model's registers lie within one aligned kilobyte.
        match (self.model, address & 0x3fc) {
            (Model::Nrf52, 0x000 | 0x008) => Register::Ready,
            (Model::Nrf52, 0x104) => Register::Control(0),
            (Model::Nrf52, 0x108 | 0x110) => Register::ErasePage,
            (Model::Nrf52, 0x10c) => Register::EraseAll,
            (Model::Nrf52, 0x114 | 0x118) => Register::NotEmulated,
            (Model::Stm32L5, at @ (0x08 | 0x0c)) => Register::Key(at as usize / 4 % 2),
            (Model::Stm32L5, 0x10) => Register::NotEmulated,
            (Model::Stm32L5, at @ (0x20 | 0x24)) => Register::Status(at as usize / 4 % 2),
            (Model::Stm32L5, at @ (0x28 | 0x2c)) => Register::Control(at as usize / 4 % 2),
            (Model::Nrf52 | Model::Stm32L5, _) => Register::Reserved,
            (_, 0x04) => Register::Key(0),
            (_, 0x08) => Register::NotEmulated,
            (_, 0x0c) => Register::Status(0),
            (_, 0x10) => Register::Control(0),
            _ => Register::Address,
        }
    }

    /// Returns the LOCK and the STRT bit of an STM32's control register.
    fn lock_and_start(&self) -> (u32, u32) {
        if self.model == Model::Stm32F0 { (1 << 7, 1 << 6) } else { (1 << 31, 1 << 16) }
    }

    fn write_key(&mut self, port: usize, key: u32) {
        let (lock, _) = self.lock_and_start();
        let port = &mut self.ports[port];
        if KEYS.get(port.key_stage as usize) != Some(&key) {
            (port.key_stage, port.control) = (BARRED, port.control | lock);
            self.request = Some(Err(End::Write));
        } else if port.key_stage == 0 {
            port.key_stage = 1;
        } else {
            (port.key_stage, port.control) = (0, port.control & !lock);
        }
    }

    fn write_control(&mut self, port: usize, value: u32) {
        let (lock, start) = self.lock_and_start();
        if self.model == Model::Stm32F0 && value & F0_OBL_LAUNCH != 0 {
            self.request = Some(Err(End::Unsupported));
        } else if self.ports[port].control & lock == 0 {
            self.ports[port].control = value & !start;
            if let Some(range) = self.erased_by(value).filter(|_| value & start != 0) {
                self.request = Some(Ok(range));
                self.finish(port);
            }
        }
    }

    /// Returns the offsets that a value of an STM32's control register selects for erasing.
    fn erased_by(&self, control: u32) -> Option<Range<u32>> {
        let half = self.flash_size / 2;
        if self.model == Model::Stm32L5 && control & (MER | L5_MER2) != 0 {
            let first = if control & MER != 0 { 0 } else { half };
            return Some(first..if control & L5_MER2 != 0 { self.flash_size } else { half });
        }
        if control & MER != 0 {
            return Some(0..self.flash_size);
        }
        (control & PER != 0).then(|| match self.model {
            Model::Stm32F4 => f4_sector(control >> 3 & 31),
            Model::Stm32L5 => {
                let bank = if control & L5_BKER != 0 { half } else { 0 };
                self.page_at(bank + (control >> 3 & 127) * self.page_size)
            }
            _ => self.page_at(self.address.wrapping_sub(self.flash_start)),
        })
    }

    fn page_at(&self, offset: u32) -> Range<u32> {
        let first = offset - offset % self.page_size;
        first..first.saturating_add(self.page_size)
    }

    /// Flags the successful end of an operation.
    fn finish(&mut self, port: usize) {
        let port = &mut self.ports[port];
        port.status |= match self.model {
            Model::Stm32F0 => F0_EOP,
            _ if port.control & EOPIE != 0 => EOP,
            _ => 0,
        };
    }

    /// Handles an aligned store to the flash. `old` is the aligned double word around the offset.
    /// Returns what is programmed, or `End::Write` for a bus error.
    pub fn program(
        &mut self,
        offset: u32,
        width: usize,
        value: u32,
        old: u64,
    ) -> Result<Option<Programmed>, End> {
        let port = usize::from(self.ports[1].control & PG != 0);
        let control = self.ports[port].control;
        let (here, value) = (old >> (offset % 8 * 8), u64::from(value));
        let mut programmed = Programmed { offset, length: width, value: here & value };
        let error = match self.model {
            Model::Nrf52 if control == WRITE_ENABLED && width == 4 => 0,
            Model::Stm32F0 if control & PG != 0 && width == 2 => {
                F0_PGERR * u32::from(here as u16 != u16::MAX && value != 0)
            }
            Model::Nrf52 | Model::Stm32F0 => return Err(End::Write),
            _ if control & PG == 0 => PGSERR,
            Model::Stm32F4 => SIZERR * u32::from(width != 1 << (control >> 8 & 3).min(2)),
            Model::Stm32L5 => match std::mem::take(&mut self.address) {
                _ if width != 4 => SIZERR,
                0 if offset % 8 == 0 => {
                    (self.address, self.first_word) = (offset + 1, value as u32);
                    return Ok(None);
                }
                first if first == 0 || first + 3 != offset => PGAERR,
                _ => {
                    let value = value << 32 | u64::from(self.first_word);
                    programmed = Programmed { offset: offset - 4, length: 8, value };
                    L5_PROGERR * u32::from(old != u64::MAX && value != 0)
                }
            },
        };
        self.ports[port].status |= error;
        if error == 0 {
            self.finish(port);
        }
        Ok((error == 0).then_some(programmed))
    }
}

/// Returns the offsets of an STM32F4's sector. A bank of 1 MiB has four sectors of 16 KiB, one of
/// 64 KiB and seven of 128 KiB. The numbers of a second bank begin at 16.
fn f4_sector(number: u32) -> Range<u32> {
    let (first, size) = match number % 16 {
        sector @ 0..4 => (16 * sector, 16),
        4 => (64, 64),
        sector => (128 * (sector - 4), 128),
    };
    let first = (number / 16 * 1024 + first) << 10;
    first..first + (size << 10)
}

impl Peripheral for FlashController {
    fn spans(&self) -> Vec<(u32, u32)> {
        self.registers.clone()
    }

    fn keeps_time(&self) -> bool {
        false
    }

    fn read(&mut self, access: Access, _: RngStream) -> u32 {
        let word = match self.register_at(access.address) {
            Register::Status(port) => self.ports[port].status,
            Register::Control(port) => self.ports[port].control,
            Register::Address => self.address,
            Register::Ready => 1,
            _ => 0,
        };
        (word & access.lanes()) >> access.shift()
    }

    fn write(&mut self, access: Access, value: u32) {
        let value = value << access.shift();
        let merged = |old: u32| old & !access.lanes() | value;
        let may_erase = self.ports[0].control == ERASE_ENABLED;
        match self.register_at(access.address) {
            Register::Key(port) => self.write_key(port, value),
            Register::Status(port) => self.ports[port].status &= !value,
            Register::Control(_) if self.model == Model::Nrf52 => {
                self.ports[0].control = merged(self.ports[0].control) & 3;
            }
            Register::Control(port) => self.write_control(port, merged(self.ports[port].control)),
            Register::Address => self.address = merged(self.address),
            Register::ErasePage if may_erase => {
                self.request = Some(Ok(self.page_at(value.wrapping_sub(self.flash_start))));
            }
            Register::EraseAll if may_erase && value & 1 != 0 => {
                self.request = Some(Ok(0..self.flash_size));
            }
            Register::NotEmulated => self.request = Some(Err(End::Unsupported)),
            _ => {}
        }
    }

    fn saved(&self) -> Vec<u32> {
        let ports = self.ports.iter().flat_map(|port| [port.key_stage, port.status, port.control]);
        ports.chain([self.address, self.first_word]).collect()
    }

    fn restore(&mut self, words: &[u32]) {
        let port = |at: usize| Port {
            key_stage: words[at],
            status: words[at + 1],
            control: words[at + 2],
        };
        (self.ports, self.address, self.first_word) = ([port(0), port(3)], words[6], words[7]);
    }
}
