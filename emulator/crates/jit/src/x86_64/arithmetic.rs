//! Compiles arithmetic and conditions.

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};
use faultlab_uop::Op;

use super::Assembler;
use super::graph::Test;
use super::registers::{EAX, ECX, Operand, Register, copy};

/// Emits an instruction whose second operand is a register or a constant.
macro_rules! binary {
    ($out:expr; $instruction:ident $dst:expr, $source:expr) => {
        match $source {
            Operand::Register(source) => asm!($out; $instruction Rd($dst), Rd(source)),
            Operand::Constant(constant) => asm!($out; $instruction Rd($dst), constant),
        }
    };
}

/// Returns a register that holds the operand, which is EAX for a constant.
pub fn in_register(out: &mut Assembler, operand: Operand) -> Register {
    let Operand::Register(register) = operand else {
        copy(out, EAX, operand);
        return EAX;
    };
    register
}

pub fn compare(out: &mut Assembler, x: Operand, y: Operand) {
    let x = in_register(out, x);
    binary!(out; cmp x, y);
}

/// Jumps to `label` if the test gives `expected`.
pub fn jump_if(
    out: &mut Assembler,
    (test, expected): (Test, bool),
    (x, y): (Operand, Operand),
    label: DynamicLabel,
) {
    if let Test::ShareBits = test {
        match (in_register(out, x), y) {
            (x, Operand::Register(y)) => asm!(out; test Rd(x), Rd(y)),
            (x, Operand::Constant(y)) => asm!(out; test Rd(x), y),
        }
    } else {
        compare(out, x, y);
    }
    match (test, expected) {
        (Test::Equal, true) | (Test::ShareBits, false) => asm!(out; je =>label),
        (Test::Equal, false) | (Test::ShareBits, true) => asm!(out; jne =>label),
        (Test::Below, true) => asm!(out; jb =>label),
        (Test::Below, false) => asm!(out; jae =>label),
        (Test::Above, true) => asm!(out; ja =>label),
        (Test::Above, false) => asm!(out; jbe =>label),
        (Test::SignedLess, true) => asm!(out; jl =>label),
        (Test::SignedLess, false) => asm!(out; jge =>label),
        (Test::SignedGreater, true) => asm!(out; jg =>label),
        (Test::SignedGreater, false) => asm!(out; jle =>label),
    }
}

/// Emits `dst = op(x, y)`, or returns false if the operation needs a call.
///
/// `dst` may be the register of `y` only if it is also that of `x`. `is_short` says that `y` is
/// known to be below 32.
pub fn emit(
    out: &mut Assembler,
    op: Op,
    dst: Register,
    (x, y): (Operand, Operand),
    is_short: bool,
) -> bool {
    if emit_in_one_go(out, op, dst, x, y) || emit_in_place(out, op, dst, x, y) {
        return true;
    }
    copy(out, EAX, x);
    copy(out, ECX, y);
    let is_supported = emit_in_scratch(out, op, is_short) || emit_packed(out, op);
    if is_supported {
        copy(out, dst, Operand::Register(EAX));
    }
    is_supported
}

/// Emits the operations that need no copy of `x`.
fn emit_in_one_go(out: &mut Assembler, op: Op, dst: Register, x: Operand, y: Operand) -> bool {
    use Operand::{Constant, Register};
    match (op, x, y) {
        (Op::Add, Register(x), Constant(y)) if x != dst => asm!(out; lea Rd(dst), [Rq(x) + y]),
        (Op::Add, Register(x), Register(y)) if x != dst => asm!(out; lea Rd(dst), [Rq(x) + Rq(y)]),
        (Op::Mul, Register(x), Constant(y)) => asm!(out; imul Rd(dst), Rd(x), y),
        (Op::And, Register(x), Constant(0xff)) => asm!(out; movzx Rd(dst), Rb(x)),
        (Op::And, Register(x), Constant(0xffff)) => asm!(out; movzx Rd(dst), Rw(x)),
        (Op::SignExtend, Register(x), Constant(24)) => asm!(out; movsx Rd(dst), Rb(x)),
        (Op::SignExtend, Register(x), Constant(16)) => asm!(out; movsx Rd(dst), Rw(x)),
        (Op::AddHigh, Register(x), Constant(0)) => {
            asm!(out; movzx Rd(dst), Rw(x); shr Rd(dst), 8);
        }
        (Op::Equal | Op::Differ | Op::Below | Op::NotBelow, Register(x), _) => {
            asm!(out; xor eax, eax);
            binary!(out; cmp x, y);
            match op {
                Op::Equal => asm!(out; sete al),
                Op::Differ => asm!(out; setne al),
                Op::Below => asm!(out; setb al),
                _ => asm!(out; setae al),
            }
            asm!(out; mov Rd(dst), eax);
        }
        _ => return false,
    }
    true
}

/// Emits the operations that are one instruction on a copy of `x`.
fn emit_in_place(out: &mut Assembler, op: Op, dst: Register, x: Operand, y: Operand) -> bool {
    use Op::*;
    let is_supported = match y {
        _ if matches!(op, Add | Sub | And | Or | Xor) => true,
        Operand::Register(_) => op == Mul,
        Operand::Constant(count) => matches!(op, Shl | Shr | Sar | Ror) && (0..32).contains(&count),
    };
    if !is_supported {
        return false;
    }
    copy(out, dst, x);
    match (op, y) {
        (Add, _) => binary!(out; add dst, y),
        (Sub, _) => binary!(out; sub dst, y),
        (And, _) => binary!(out; and dst, y),
        (Or, _) => binary!(out; or dst, y),
        (Xor, _) => binary!(out; xor dst, y),
        (_, Operand::Register(y)) => asm!(out; imul Rd(dst), Rd(y)),
        (Shl, Operand::Constant(count)) => asm!(out; shl Rd(dst), count as i8),
        (Shr, Operand::Constant(count)) => asm!(out; shr Rd(dst), count as i8),
        (Sar, Operand::Constant(count)) => asm!(out; sar Rd(dst), count as i8),
        (_, Operand::Constant(count)) => asm!(out; ror Rd(dst), count as i8),
    }
    true
}

/// Emits `EAX = op(EAX, ECX)`.
fn emit_in_scratch(out: &mut Assembler, op: Op, is_short: bool) -> bool {
    match op {
        Op::AddOverflow => asm!(out; add eax, ecx; seto al; movzx eax, al),
        Op::SubOverflow => asm!(out; sub eax, ecx; seto al; movzx eax, al),
        Op::Below => asm!(out; cmp eax, ecx; setb al; movzx eax, al),
        Op::NotBelow => asm!(out; cmp eax, ecx; setae al; movzx eax, al),
        Op::MulHigh => asm!(out; imul rax, rcx; shr rax, 32),
        Op::MulHighSigned => asm!(out; cdqe; movsxd rcx, ecx; imul rax, rcx; shr rax, 32),
        Op::Div => asm!(out; test ecx, ecx; cmovz eax, ecx; jz >done
            ; push rdx; xor edx, edx; div ecx; pop rdx; done:),
        // The division uses 64 bits, so that `i32::MIN / -1` does not trap.
        Op::DivSigned => asm!(out; test ecx, ecx; cmovz eax, ecx; jz >done
            ; push rdx; cdqe; movsxd rcx, ecx; cqo; idiv rcx; pop rdx; done:),
        // After an overflow, the sign of the result is the opposite of the true one.
        Op::SaturatingAdd => asm!(out; add eax, ecx; jno >done; sar eax, 31; btc eax, 31; done:),
        Op::SaturatingSub => asm!(out; sub eax, ecx; jno >done; sar eax, 31; btc eax, 31; done:),
        Op::ClampSigned | Op::ClampUnsigned => {
            asm!(out; push rdx; mov edx, -1; shl edx, cl; mov ecx, edx; not ecx);
            if op == Op::ClampUnsigned {
                asm!(out; xor edx, edx);
            }
            asm!(out; cmp eax, edx; cmovl eax, edx; cmp eax, ecx; cmovg eax, ecx; pop rdx);
        }
        Op::AndNot => asm!(out; not ecx; and eax, ecx),
        Op::OrNot => asm!(out; not ecx; or eax, ecx),
        Op::Shl => asm!(out; shl eax, cl),
        Op::Shr => asm!(out; shr eax, cl),
        Op::Sar if is_short => asm!(out; sar eax, cl),
        Op::Sar => asm!(out; cmp ecx, 32; jb >short; mov ecx, 31; short:; sar eax, cl),
        Op::Ror => asm!(out; ror eax, cl),
        Op::SignExtend => asm!(out; shl eax, cl; sar eax, cl),
        Op::SwapBytes => asm!(out; bswap eax),
        Op::LeadingZeros => asm!(out; mov ecx, 63; bsr eax, eax; cmovz eax, ecx; xor eax, 31),
        _ => return false,
    }
    if matches!(op, Op::Shl | Op::Shr) && !is_short {
        // The host shifts by `y` mod 32.
        asm!(out; cmp ecx, 32; sbb ecx, ecx; and eax, ecx);
    }
    true
}

/// Emits `EAX = op(EAX, ECX)` for the SIMD operations that SSE2 has.
fn emit_packed(out: &mut Assembler, op: Op) -> bool {
    macro_rules! sse {
        ($instruction:ident) => {
            asm!(out; movd xmm0, eax; movd xmm1, ecx; $instruction xmm0, xmm1; movd eax, xmm0)
        };
    }
    match op {
        Op::ByteDistance => sse!(psadbw),
        Op::AddBytes => sse!(paddb),
        Op::SubBytes => sse!(psubb),
        Op::AddHalves => sse!(paddw),
        Op::SubHalves => sse!(psubw),
        Op::SatAddS8 => sse!(paddsb),
        Op::SatAddS16 => sse!(paddsw),
        Op::SatAddU8 => sse!(paddusb),
        Op::SatAddU16 => sse!(paddusw),
        Op::SatSubS8 => sse!(psubsb),
        Op::SatSubS16 => sse!(psubsw),
        Op::SatSubU8 => sse!(psubusb),
        Op::SatSubU16 => sse!(psubusw),
        _ => return false,
    }
    true
}
