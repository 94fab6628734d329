//! Encodes AVX2 instructions with the VEX prefix (Intel SDM, volume 2, section 2.3).
//!
//! dynasm 5.1 encodes some of these instructions wrongly, and cannot take an opcode as data.

/// An instruction's opcode map (1 for 0F, 2 for 0F38, 3 for 0F3A), its prefix (1 for 66), and its
/// opcode.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Opcode(u8, u8, u8);

macro_rules! opcodes {
    ($($name:ident = $map:literal, $prefix:literal, $opcode:literal;)*) => {
        $(pub const $name: Opcode = Opcode($map, $prefix, $opcode);)*
    };
}

opcodes! {
    VCVTDQ2PS = 1, 0, 0x5b; VMOVMSKPS = 1, 0, 0x50; VMOVDQA_LOAD = 1, 1, 0x6f;
    VMOVDQA_STORE = 1, 1, 0x7f; VPSHUFD = 1, 1, 0x70; SHIFT_BY_IMMEDIATE = 1, 1, 0x72;
    VPADDB = 1, 1, 0xfc; VPADDW = 1, 1, 0xfd; VPADDD = 1, 1, 0xfe;
    VPSUBB = 1, 1, 0xf8; VPSUBW = 1, 1, 0xf9; VPSUBD = 1, 1, 0xfa;
    VPADDSB = 1, 1, 0xec; VPADDSW = 1, 1, 0xed; VPADDUSB = 1, 1, 0xdc; VPADDUSW = 1, 1, 0xdd;
    VPSUBSB = 1, 1, 0xe8; VPSUBSW = 1, 1, 0xe9; VPSUBUSB = 1, 1, 0xd8; VPSUBUSW = 1, 1, 0xd9;
    VPAND = 1, 1, 0xdb; VPANDN = 1, 1, 0xdf; VPOR = 1, 1, 0xeb; VPXOR = 1, 1, 0xef;
    VPCMPEQD = 1, 1, 0x76;
    VPMULUDQ = 1, 1, 0xf4; VPMULDQ = 2, 1, 0x28; VPMULLD = 2, 1, 0x40;
    VPMINSD = 2, 1, 0x39; VPMINUD = 2, 1, 0x3b; VPMAXSD = 2, 1, 0x3d; VPMAXUD = 2, 1, 0x3f;
    VPSRLVD = 2, 1, 0x45; VPSRAVD = 2, 1, 0x46; VPSLLVD = 2, 1, 0x47;
    VPSHUFB = 2, 1, 0x00; VPBROADCASTB = 2, 1, 0x78; VPGATHERDD = 2, 1, 0x90;
    VPBLENDD = 3, 1, 0x02; VPBLENDVB = 3, 1, 0x4c;
}

impl Opcode {
    pub fn commutes(self) -> bool {
        matches!(self, VPADDD | VPAND | VPOR | VPXOR | VPCMPEQD | VPMULUDQ | VPMULDQ | VPMULLD)
            || matches!(self, VPMINUD | VPMAXUD)
    }
}

/// The shifts of `SHIFT_BY_IMMEDIATE`, with the numbers that go into the `reg` field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Shift {
    Right = 2,
    RightSigned = 4,
    Left = 6,
}

/// The operand that may be in memory. A base must not be RSP or R12, which need another encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Register(u8),
    Memory {
        base: u8,
        offset: i32,
    },
    /// The addresses of a gather. Each index, from a vector register, is shifted left by `scale`.
    Indexed {
        base: u8,
        offset: i32,
        index: u8,
        scale: u8,
    },
}

/// Appends a 256-bit instruction, without its immediate. `second` is the register of the `vvvv`
/// field, and is 0 if the instruction has none.
pub fn encode(out: &mut Vec<u8>, opcode: Opcode, register: u8, second: u8, operand: Operand) {
    let Opcode(map, prefix, code) = opcode;
    let (base, index) = match operand {
        Operand::Register(base) | Operand::Memory { base, .. } => (base, 0),
        Operand::Indexed { base, index, .. } => (base, index),
    };
    let inverted_high_bit = |register: u8| !register >> 3 & 1;
    let last = (!second & 15) << 3 | 1 << 2 | prefix;
    if map == 1 && base < 8 && index < 8 {
        out.extend([0xc5, inverted_high_bit(register) << 7 | last, code]);
    } else {
        let [r, x, b] = [register, index, base].map(inverted_high_bit);
        out.extend([0xc4, r << 7 | x << 6 | b << 5 | map, last, code]);
    }
    let register = (register & 7) << 3;
    let (offset, scaled) = match operand {
        Operand::Register(_) => return out.push(0xc0 | register | base & 7),
        Operand::Memory { offset, .. } => (offset, None),
        Operand::Indexed { offset, scale, .. } => {
            (offset, Some(scale << 6 | (index & 7) << 3 | base & 7))
        }
    };
    let is_short = i8::try_from(offset).is_ok();
    let mode = if is_short { 0x40 } else { 0x80 };
    out.push(mode | register | if scaled.is_some() { 4 } else { base & 7 });
    out.extend(scaled);
    out.extend(&offset.to_le_bytes()[..if is_short { 1 } else { 4 }]);
}
