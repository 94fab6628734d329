//! The stack frame in which all compiled blocks run. The constants are offsets from RSP.

use std::mem::offset_of;

use dynasmrt::DynasmApi;

use super::{Assembler, State};

/// The address of the [`State`].
pub const STATE: i32 = 0;
/// The address of the RAM's dirty marks.
pub const WRITTEN: i32 = 8;
/// The other values are copies of the state's fields.
pub const FLASH: i32 = 16;
pub const WATCHED: i32 = 24;
pub const UNMAPPED_BYTES: i32 = 28;
pub const ZERO_BYTES: i32 = 32;
const FIRST_WINDOW: i32 = 40;
/// The number of windows of a path, and the most bytes of one.
pub const WINDOWS: u8 = 10;
pub const WINDOW_SIZE: usize = 512;
/// The host memory of a window whose stores are lost.
pub const LOST_STORES: i32 = window(WINDOWS);
const FIRST_CELL: i32 = LOST_STORES + WINDOW_SIZE as i32;

/// The number of spill cells. The frame is smaller than a page, so it needs no stack probe.
pub const CELLS: i32 = 832;
/// With the return address and six saved registers, this keeps the stack aligned to 16 bytes.
const SIZE: i32 = FIRST_CELL + 4 * CELLS;
const _: () = assert!(SIZE % 16 == 8);

/// Returns the place of a window's host address.
pub const fn window(number: u8) -> i32 {
    FIRST_WINDOW + 8 * number as i32
}

pub fn cell(number: u16) -> i32 {
    FIRST_CELL + 4 * i32::from(number)
}

/// Emits the start of a [`Function`](super::Function), which jumps to its last argument.
pub fn enter(out: &mut Assembler) {
    asm!(out; push rbx; push rbp; push r12; push r13; push r14; push r15; sub rsp, SIZE
        ; mov slots, rdi; mov ram, rsi; mov counter, r8
        ; mov [rsp + WRITTEN], rdx; mov [rsp + STATE], rcx
        ; mov rax, [rcx + offset_of!(State, flash) as i32]; mov [rsp + FLASH], rax);
    let fields = [
        (offset_of!(State, watched), WATCHED),
        (offset_of!(State, unmapped_bytes), UNMAPPED_BYTES),
        (offset_of!(State, zero_bytes), ZERO_BYTES),
    ];
    for (field, place) in fields {
        asm!(out; mov eax, [rcx + field as i32]; mov [rsp + place], eax);
    }
    asm!(out; jmp r9);
}

/// Emits the return from a function, with the exit in RAX.
pub fn leave(out: &mut Assembler) {
    asm!(out; mov rdx, counter; add rsp, SIZE
        ; pop r15; pop r14; pop r13; pop r12; pop rbp; pop rbx; ret);
}
