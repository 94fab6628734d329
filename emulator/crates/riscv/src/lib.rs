//! The decoder and the privileged logic of RV32IMC. A core profile gives the cycle counts.
//!
//! Section numbers refer to the RISC-V Instruction Set Manual, Volume I: Unprivileged ISA, version
//! 20191213, unless they name the privileged manual (Volume II, version 20211203).

mod arithmetic;
mod compressed;
mod decode;
mod encoding;
mod privileged;
mod profile;

use faultlab_uop::builder::Builder;
use faultlab_uop::{Fetch, Field, Instruction, Isa, Position, Profile, Slot, ZERO};
pub use privileged::{Privileged, Setup};
use profile::{Cycles, Features};

/// The `family` of the core profiles that this crate decodes.
pub const FAMILY: &str = "riscv";

pub struct RiscV {
    has: Features,
    cycles: Cycles,
    registers: Vec<Vec<Field>>,
}

impl RiscV {
    pub fn new(profile: &Profile) -> Self {
        // Each register's slot is its number. No instruction uses the slot of x0.
        let general = (0..32).map(|slot| vec![Field::new(slot, 0, 32)]);
        let registers = general.chain([Vec::new()]).collect();
        Self { has: Features::of(profile), cycles: Cycles::of(profile), registers }
    }
}

/// The state for decoding one instruction. Each method that decodes returns the cycle count.
struct Decoder {
    out: Builder,
    has: Features,
    cycles: Cycles,
    pc: u32,
    /// The instruction as it was fetched, before a compressed one is expanded.
    fetched: u32,
    size: u32,
}

/// Returns the slot from which a register is read.
fn source(register: u32) -> Slot {
    if register == 0 { ZERO } else { register as Slot }
}

impl Decoder {
    /// Returns the slot to which a register is written. A write to x0 is discarded.
    fn destination(&mut self, register: u32) -> Slot {
        if register == 0 { self.out.temporary() } else { register as Slot }
    }
}

impl Isa for RiscV {
    fn decode(&self, Position { pc, .. }: Position, fetch: Fetch) -> Option<Instruction> {
        let low = u32::from(fetch(pc)?);
        // The encodings of more than 32 bits (1.5) are all illegal, and count as 32 bits.
        let (fetched, size) = match low & 3 {
            3 => (low | u32::from(fetch(pc.wrapping_add(2))?) << 16, 4),
            _ => (low, 2),
        };
        let (has, cycles) = (self.has, self.cycles);
        let mut decoder = Decoder { out: Builder::default(), has, cycles, pc, fetched, size };
        let word = if size == 4 { Some(fetched) } else { compressed::expand(fetched) };
        let cycles = match word {
            Some(word) => decoder.instruction(encoding::Word(word)),
            None => decoder.illegal(),
        };
        Some(decoder.out.finish(size, cycles))
    }

    fn registers(&self) -> &[Vec<Field>] {
        &self.registers
    }

    fn stack_pointer(&self) -> Slot {
        2
    }

    fn can_overwrite_code(&self) -> bool {
        self.has.flash_is_ram
    }

    fn needs_alignment(&self) -> bool {
        self.has.traps_unaligned_access
    }
}
