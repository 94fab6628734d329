//! The decoder for AVR cores. A core profile selects features and cycle counts.
//!
//! It follows Microchip's AVR Instruction Set Manual, which has a section for each mnemonic.

mod arithmetic;
mod data;
mod decode;
mod flow;
mod interrupts;
mod profile;
mod wild;

use faultlab_uop::builder::Builder;
use faultlab_uop::{
    FIRST_FLAG, Fetch, Field, Instruction, Isa, Position, Profile, Slot, WildRules,
};
pub use interrupts::Interrupts;
use profile::{Cycles, Features};

/// The `family` of the core profiles that this crate decodes.
pub const FAMILY: &str = "avr";

const X: Slot = 26;
const Y: Slot = 28;
const Z_POINTER: Slot = 30;
const SP: Slot = 32;

const C: Slot = FIRST_FLAG;
const Z: Slot = FIRST_FLAG + 1;
const N: Slot = FIRST_FLAG + 2;
const V: Slot = FIRST_FLAG + 3;
const S: Slot = FIRST_FLAG + 4;
const H: Slot = FIRST_FLAG + 5;
const T: Slot = FIRST_FLAG + 6;
const I: Slot = FIRST_FLAG + 7;

/// I/O addresses, as IN and OUT number them.
const RAMPZ: u32 = 0x3b;
const EIND: u32 = 0x3c;
const SPL: u32 = 0x3d;
const SPH: u32 = 0x3e;
const SREG: u32 = 0x3f;

/// The offset at which loads see the flash. It lies beyond every data address.
const CODE_SPACE: u32 = 0x100_0000;

const SP_BYTES: [Field; 2] =
    [Field::new(SP, 0, 8), Field { slot: SP, from: 8, shift: 0, width: 8 }];

pub struct Avr {
    has: Features,
    cycles: Cycles,
    /// The bytes of a return address.
    pc_bytes: u8,
    flash_size: u32,
    has_vector_table: bool,
    /// The start and the size of the SRAM.
    sram: (u32, u32),
    registers: Vec<Vec<Field>>,
}

impl Avr {
    pub fn new(profile: &Profile, flash_size: usize, sram: (u32, u32)) -> Self {
        let general = (0..SP).map(|slot| vec![Field::new(slot, 0, 8)]);
        let sreg = (0..8).map(|flag| Field::new(C + flag, flag.into(), 1)).collect();
        let registers = general.chain([vec![Field::new(SP, 0, 16)], Vec::new(), sreg]).collect();
        let pc_bytes = if flash_size > 0x2_0000 { 3 } else { 2 };
        Self {
            has: Features::of(profile),
            cycles: Cycles::of(profile),
            pc_bytes,
            flash_size: flash_size as u32,
            has_vector_table: false,
            sram,
            registers,
        }
    }

    /// Returns the address that a call from outside returns to, which is the last word of the flash.
    fn return_address(&self) -> u32 {
        self.flash_size - 2
    }

    /// Returns the data address of an I/O register.
    fn io(&self, register: u32) -> u32 {
        if self.has.mapped_registers { register + 0x20 } else { register }
    }

    fn sreg(&self) -> &[Field] {
        self.registers.last().expect("SREG is the last register")
    }
}

/// The state for decoding one instruction. Each method that decodes returns the cycle count.
struct Decoder<'a> {
    core: &'a Avr,
    out: Builder,
    pc: u32,
    /// The word after the opcode: an operand, or the next instruction.
    next: u32,
}

/// Returns the size of an instruction in bytes. LDS, STS, JMP and CALL take two words.
fn size_of(opcode: u32) -> u32 {
    if opcode & 0xfc0f == 0x9000 || opcode & 0xfe0c == 0x940c { 4 } else { 2 }
}

impl Isa for Avr {
    fn decode(&self, Position { pc, .. }: Position, fetch: Fetch) -> Option<Instruction> {
        let opcode = u32::from(fetch(pc)?);
        let next = u32::from(fetch((pc + 2) & self.pc_mask()).unwrap_or(wild::ERASED));
        let mut decoder = Decoder { core: self, out: Builder::default(), pc, next };
        let cycles = decoder.instruction(opcode);
        Some(decoder.out.finish(size_of(opcode), cycles))
    }

    fn registers(&self) -> &[Vec<Field>] {
        &self.registers
    }

    fn stack_pointer(&self) -> Slot {
        SP
    }

    fn alias(&self, address: u32) -> Option<&[Field]> {
        match address.checked_sub(self.io(0)) {
            None => Some(&self.registers[address as usize]),
            Some(SPL) => Some(&SP_BYTES[..1]),
            Some(SPH) => Some(&SP_BYTES[1..]),
            Some(SREG) => Some(self.sreg()),
            Some(_) => None,
        }
    }

    fn code_space(&self) -> u32 {
        CODE_SPACE
    }

    fn pc_mask(&self) -> u32 {
        self.flash_size.next_power_of_two() - 1
    }

    fn examine_flash(&mut self, flash: &[u8]) -> Option<WildRules> {
        self.has_vector_table = wild::begins_with_vector_table(flash);
        Some(WildRules {
            erased_word: wild::ERASED,
            reset_vector: self.has_vector_table.then_some(0),
            pc_after_return: self.return_address() | 1 << wild::RETURNED_BIT,
        })
    }
}
