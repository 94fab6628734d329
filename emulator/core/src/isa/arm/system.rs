//! BL, barriers and special registers: the 32-bit encodings that ARMv6-M has.

use super::{APSR, Decoder, LR, PC, PRIMASK, PSP, SP};
use crate::ending::End;
use crate::isa::builder::{bits, imm, signed};
use crate::uop::{Op, Slot, ZERO};

impl Decoder {
    pub fn call_or_system(&mut self, opcode: u32) -> u8 {
        if opcode & 0xf800_d000 == 0xf000_d000 {
            self.out.copy(LR, imm(self.pc_value() | 1));
            self.out.jump(imm(self.long_branch_target(opcode)));
            4
        } else if opcode & 0xfff0_ff00 == 0xf380_8800 {
            self.write_special(opcode & 0xff, bits(opcode, 16, 4) as Slot)
        } else if opcode & 0xffff_f000 == 0xf3ef_8000 {
            self.read_special(opcode & 0xff, bits(opcode, 8, 4) as Slot)
        } else if matches!(opcode & 0xffff_fff0, 0xf3bf_8f40 | 0xf3bf_8f50 | 0xf3bf_8f60) {
            4
        } else {
            self.out.crash(End::Undefined)
        }
    }

    fn long_branch_target(&self, opcode: u32) -> u32 {
        let sign = bits(opcode, 26, 1);
        let upper = |position| 1 ^ bits(opcode, position, 1) ^ sign;
        let halves = sign << 23 | upper(13) << 22 | upper(11) << 21;
        let halves = halves | bits(opcode, 16, 10) << 11 | bits(opcode, 0, 11);
        self.pc_value().wrapping_add(signed(halves << 1, 25))
    }

    fn read_special(&mut self, special: u32, dst: Slot) -> u8 {
        let value = match special {
            _ if dst == SP || dst == PC => return self.out.crash(End::Undefined),
            0..=3 => self.out.gather(&APSR),
            5..=7 | 20 => ZERO,
            8 => SP,
            9 => PSP,
            16 => PRIMASK,
            _ => return self.out.crash(End::Undefined),
        };
        self.out.copy(dst, value);
        4
    }

    fn write_special(&mut self, special: u32, source: Slot) -> u8 {
        match special {
            _ if source == SP || source == PC => return self.out.crash(End::Undefined),
            0..=3 => self.out.scatter(&APSR, source),
            5..=7 => {}
            8 => self.out.emit(SP, Op::AndNot, source, imm(3)),
            9 => self.out.emit(PSP, Op::AndNot, source, imm(3)),
            16 => self.out.emit(PRIMASK, Op::And, source, imm(1)),
            // CONTROL: only privileged code on the main stack is modelled.
            20 => self.out.crash_if(source, 3, End::Unsupported),
            _ => return self.out.crash(End::Undefined),
        }
        4
    }
}
