//! The decoder for ARMv6-M, ARMv7-M and ARMv8-M. A core profile selects features and cycle counts.
//!
//! Section numbers refer to the ARMv7-M Architecture Reference Manual (Arm DDI 0403E).

mod armv8m;
mod data;
pub mod exceptions;
mod float_arithmetic;
mod floating;
mod memory;
mod multiply;
mod parallel;
mod profile;
mod semantics;
mod stack_limit;
mod system;
mod thumb16;
mod thumb32;

use faultlab_uop::builder::Builder;
use faultlab_uop::{FIRST_FLAG, Fetch, Field, Instruction, Isa, Op, Position, Profile, Slot};
use profile::{Cycles, Features};

/// The `family` of the core profiles that this crate decodes.
pub const FAMILY: &str = "arm";

const SP: Slot = 13;
const LR: Slot = 14;
const PC: Slot = 15;
/// The first floating-point register. The slots of s1 to s31 follow.
const S0: Slot = 16;
const PRIMASK: Slot = 48;
/// The stack pointer that is not in use.
const OTHER_SP: Slot = 49;
const BASEPRI: Slot = 50;
const FAULTMASK: Slot = 51;
/// Bit 2 of CONTROL: whether the FPU has been used.
const FPCA: Slot = 52;
/// The FPSCR has three slots, each with its bits in place. That keeps the cumulative exception flags,
/// which depend on all earlier operands, out of the data flow of results and comparisons.
const FPSCR_MODE: Slot = 53;
const FPSCR_NZCV: Slot = 155;
const FPSCR_FLAGS: Slot = 156;
/// The exclusive monitor: whether a load awaits its store, and the address and value that it read.
const MONITOR_OPEN: Slot = 54;
const MONITOR_ADDRESS: Slot = 55;
const MONITOR_VALUE: Slot = 56;

/// The temporary that holds the target of an interworking branch. After the step it tells an
/// exception return from any other jump to the same address.
const EXCHANGED: Slot = 211;
/// The temporary in which an `Op::System` leaves its result.
const RESULT: Slot = 210;

const N: Slot = FIRST_FLAG;
const Z: Slot = FIRST_FLAG + 1;
const C: Slot = FIRST_FLAG + 2;
const V: Slot = FIRST_FLAG + 3;
const Q: Slot = FIRST_FLAG + 4;
/// One slot holds all four GE flags.
const GE: Slot = FIRST_FLAG + 5;

const APSR: [Field; 6] = [
    Field::new(N, 31, 1),
    Field::new(Z, 30, 1),
    Field::new(C, 29, 1),
    Field::new(V, 28, 1),
    Field::new(Q, 27, 1),
    Field::new(GE, 16, 4),
];
const NZCV: &[Field] = APSR.split_at(4).0;

const FPSCR: [Field; 4] = [
    Field { slot: FPSCR_NZCV, from: 28, shift: 28, width: 4 },
    Field { slot: FPSCR_MODE, from: 22, shift: 22, width: 5 },
    Field { slot: FPSCR_FLAGS, from: 7, shift: 7, width: 1 },
    Field { slot: FPSCR_FLAGS, from: 0, shift: 0, width: 5 },
];

/// The condition that always holds.
const ALWAYS: u32 = 14;

impl Features {
    /// Returns the flags that the core has. Q comes with SSAT and USAT, and GE with DSP.
    fn apsr(self) -> &'static [Field] {
        &APSR[..4 + usize::from(self.thumb2) + usize::from(self.dsp)]
    }
}

pub struct Arm {
    has: Features,
    cycles: Cycles,
    registers: Vec<Vec<Field>>,
}

impl Arm {
    pub fn new(profile: &Profile) -> Self {
        let has = Features::of(profile);
        let whole = |slot| vec![Field::new(slot, 0, 32)];
        let mut registers: Vec<_> = (0..PC).map(whole).collect();
        registers.extend([Vec::new(), has.apsr().to_vec()]);
        if has.fpu {
            registers.extend((S0..S0 + 32).map(whole));
        }
        Self { has, cycles: Cycles::of(profile), registers }
    }
}

/// The state for decoding one instruction. Each method that decodes returns the cycle count.
struct Decoder {
    out: Builder,
    has: Features,
    cycles: Cycles,
    pc: u32,
    in_it_block: bool,
    /// The number of micro-operations that check the condition of an IT block.
    guard: usize,
    /// The IT state of the next instruction.
    next_mode: u8,
}

impl Decoder {
    fn taken_branch_cycles(&self) -> u8 {
        1 + self.cycles.refill
    }
}

impl Isa for Arm {
    fn decode(&self, Position { pc, mode }: Position, fetch: Fetch) -> Option<Instruction> {
        let first = u32::from(fetch(pc)?);
        let size = if first < 0xe800 { 2 } else { 4 };
        let mut decoder = Decoder {
            out: Builder::default(),
            has: self.has,
            cycles: self.cycles,
            pc,
            in_it_block: mode != 0,
            guard: 0,
            next_mode: self.mode_after_skip(mode),
        };
        let condition = u32::from(mode >> 4);
        if decoder.in_it_block && condition != ALWAYS {
            decoder.branch_on(condition ^ 1, pc.wrapping_add(size), 1);
            decoder.guard = decoder.out.count();
        }
        let opcode =
            if size == 2 { first } else { first << 16 | u32::from(fetch(pc.wrapping_add(2))?) };
        let cycles = if size == 2 { decoder.thumb16(opcode) } else { decoder.thumb32(opcode) };
        if self.has.armv8m {
            decoder.check_stack_limit(opcode);
        }
        Some(Instruction { mode: decoder.next_mode, ..decoder.out.finish(size, cycles) })
    }

    fn mode_after_skip(&self, mode: u8) -> u8 {
        if mode & 7 == 0 { 0 } else { mode & 0xe0 | mode << 1 & 0x1f }
    }

    fn registers(&self) -> &[Vec<Field>] {
        &self.registers
    }

    fn stack_pointer(&self) -> Slot {
        SP
    }

    fn needs_alignment(&self) -> bool {
        !self.has.unaligned_access
    }

    fn has_cache(&self) -> bool {
        self.has.cache
    }

    fn is_variable_time(&self, op: Op) -> bool {
        match op {
            Op::MulHigh | Op::MulHighSigned => self.has.variable_time_multiply,
            _ => matches!(op, Op::Div | Op::DivSigned | Op::VariableTime),
        }
    }
}
