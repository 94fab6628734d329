//! Routines that compiled blocks call. Each keeps all registers but RAX and RCX.

use std::mem::offset_of;

use dynasmrt::{DynamicLabel, DynasmApi, DynasmLabelApi};
use faultlab_uop::{Op, Region, SLOTS, float};

use super::memory::{LINE_BITS, compare_offset, load_from_rax, written_mark};
use super::registers::EAX;
use super::{Assembler, State, frame};
use crate::context::Target;

/// What an access returns in RAX if the interpreter must make it.
const REFUSED: i64 = -1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Routine {
    /// Loads this many bytes from the address in EAX, and returns them or `REFUSED`.
    Load(usize),
    /// Stores this many bytes of ECX to the address in EAX, and returns `REFUSED` if it cannot.
    Store(usize),
    /// Returns `op(EAX, ECX)`.
    Apply(Op),
    /// Runs the floating-point function that EAX describes.
    Float,
    /// Sets the carry flag unless all addresses from EAX to ECX are permitted.
    Permit(Usage),
}

/// An index into `State::permitted`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Usage {
    Fetch,
    Load,
    Store,
}

/// The routines that have been called so far.
#[derive(Default)]
pub struct Routines(Vec<(Routine, DynamicLabel)>);

impl Routines {
    pub fn call(&mut self, out: &mut Assembler, routine: Routine) {
        let known = self.0.iter().find(|known| known.0 == routine).map(|known| known.1);
        let label = known.unwrap_or_else(|| out.new_dynamic_label());
        self.0.extend(known.is_none().then_some((routine, label)));
        asm!(out; call =>label);
    }

    pub fn emit(self, out: &mut Assembler, target: &Target) {
        for (routine, label) in self.0 {
            asm!(out; =>label);
            match routine {
                Routine::Load(width) => emit_load(out, target, width),
                Routine::Store(width) => emit_store(out, target, width),
                Routine::Apply(op) => {
                    let index = Op::ALL.iter().position(|&each| each == op).expect("it is listed");
                    forward(out, apply as *const (), index, First::State);
                }
                Routine::Float => forward(out, compute_float as *const (), 0, First::Slots),
                Routine::Permit(usage) => emit_permit(out, usage),
            }
        }
    }
}

extern "sysv64" fn apply(_: &mut State, x: u32, y: u32, index: u32) -> u32 {
    Op::ALL[index as usize].apply(x, y)
}

extern "sysv64" fn compute_float(slots: &mut [u32; SLOTS], control: u32) {
    float::compute(slots, control);
}

extern "sysv64" fn load_from_bus(state: &mut State, address: u32, _: u32, width: u32) -> i64 {
    let Some(bus) = &mut state.bus else { return REFUSED };
    let value = bus.load(address, width as usize);
    state.zeros = bus.zeros();
    value.map_or(REFUSED, i64::from)
}

extern "sysv64" fn store_to_bus(state: &mut State, address: u32, value: u32, width: u32) -> i64 {
    let is_done = state.bus.as_mut().is_some_and(|bus| bus.store(address, width as usize, value));
    if is_done { 0 } else { REFUSED }
}

/// The first argument of a Rust function.
enum First {
    State,
    Slots,
}

/// Ends a routine with a call to `function`, whose further arguments are EAX, ECX and `constant`.
fn forward(out: &mut Assembler, function: *const (), constant: usize, first: First) {
    // With the return address, the seven pushes keep the stack aligned to 16 bytes.
    asm!(out; push rdx; push rsi; push rdi; push r8; push r9; push r10; push r11);
    match first {
        First::State => asm!(out; mov rdi, [rsp + 64 + frame::STATE]),
        First::Slots => asm!(out; mov rdi, slots),
    }
    asm!(out; mov esi, eax; mov edx, ecx; mov ecx, constant as i32
        ; mov rax, QWORD function as i64; call rax
        ; pop r11; pop r10; pop r9; pop r8; pop rdi; pop rsi; pop rdx; ret);
}

fn emit_permit(out: &mut Assembler, usage: Usage) {
    let ranges = (offset_of!(State, permitted) + 8 * usage as usize) as i32;
    asm!(out; push rdx; mov rdx, [rsp + 16 + frame::STATE]; mov rdx, [rdx + ranges]
        ; next:; add rdx, 16; cmp rcx, [rdx - 8]; ja <next
        ; cmp rax, [rdx - 16]; pop rdx; ret);
}

fn refuse_if_unaligned(out: &mut Assembler, target: &Target, width: usize) {
    if width > 1 && target.needs_alignment {
        asm!(out; test al, width as i8 - 1; jz >aligned; mov rax, REFUSED as i32; ret; aligned:);
    }
}

/// Emits `access` for an address in EAX that lies in `region`, and finds its offset in RAX there.
fn if_inside(out: &mut Assembler, region: Region, width: usize, access: impl Fn(&mut Assembler)) {
    let outside = out.new_dynamic_label();
    asm!(out; sub eax, region.start as i32);
    compare_offset(out, region, width);
    asm!(out; jae =>outside; add eax, region.offset as i32);
    access(out);
    asm!(out; ret; =>outside; add eax, region.start as i32);
}

fn emit_load(out: &mut Assembler, target: &Target, width: usize) {
    refuse_if_unaligned(out, target, width);
    if let Some(unmapped) = target.unmapped.filter(|_| width == 1) {
        let [noise, mapped] = [(); 2].map(|()| out.new_dynamic_label());
        asm!(out; lea ecx, [rax + unmapped.start.wrapping_neg() as i32]
            ; cmp ecx, [rsp + 8 + frame::UNMAPPED_BYTES]; jae =>mapped; =>noise);
        emit_noise(out);
        asm!(out; =>mapped);
        emit_io_load(out, target, noise);
    }
    for &region in &target.other_ram {
        if_inside(out, region, width, |out| {
            asm!(out; add rax, ram);
            load_from_rax(out, EAX, width);
        });
    }
    for &view in target.flash_views {
        if_inside(out, view, width, |out| {
            asm!(out; add rax, [rsp + 8 + frame::FLASH]);
            load_from_rax(out, EAX, width);
        });
    }
    const START: i32 = (offset_of!(State, zeros) + offset_of!(Region, start)) as i32;
    const SIZE: i32 = (offset_of!(State, zeros) + offset_of!(Region, size)) as i32;
    asm!(out; test al, width as i8 - 1; jnz >other
        ; push rdx; mov rdx, [rsp + 16 + frame::STATE]; mov ecx, eax; sub ecx, [rdx + START]
        ; add rcx, width as i32; mov edx, [rdx + SIZE]; cmp rcx, rdx; pop rdx; ja >other
        ; xor eax, eax; ret; other:);
    forward(out, load_from_bus as *const (), width, First::State);
}

/// Returns the byte at the address in EAX if that is plain I/O, which may read as `noise` instead.
fn emit_io_load(out: &mut Assembler, target: &Target, noise: DynamicLabel) {
    let elsewhere = out.new_dynamic_label();
    asm!(out; mov rcx, [rsp + 8 + frame::STATE]
        ; cmp BYTE [rcx + offset_of!(State, may_read_io) as i32], 0; je =>elsewhere);
    for &region in target.plain_io {
        if_inside(out, region, 1, |out| {
            asm!(out; cmp QWORD [rcx + offset_of!(State, noise_seed) as i32], 0; jne =>noise
                ; movzx eax, BYTE [ram + rax]);
        });
    }
    asm!(out; =>elsewhere);
}

/// Returns the next byte of noise, as `BusState::noise_byte` computes it.
fn emit_noise(out: &mut Assembler) {
    const SEED: i32 = offset_of!(State, noise_seed) as i32;
    const POSITION: i32 = offset_of!(State, noise_position) as i32;
    let (mixed, done) = (out.new_dynamic_label(), out.new_dynamic_label());
    asm!(out; push rdx; mov rdx, [rsp + 16 + frame::STATE]
        ; mov rax, [rdx + SEED]; test rax, rax; jz =>done
        ; mov ecx, [rdx + POSITION]; add DWORD [rdx + POSITION], 1
        ; mov edx, ecx; shr edx, 3; jz =>mixed; add rax, rdx);
    for (shift, factor) in [(30, 0xbf58_476d_1ce4_e5b9_u64), (27, 0x94d0_49bb_1331_11eb)] {
        asm!(out; mov rdx, rax; shr rdx, shift; xor rax, rdx
            ; mov rdx, QWORD factor as i64; imul rax, rdx);
    }
    // The last shift count is taken modulo 64, which selects byte `position % 8`.
    asm!(out; mov rdx, rax; shr rdx, 31; xor rax, rdx
        ; =>mixed; shl ecx, 3; shr rax, cl; movzx eax, al; =>done; pop rdx; ret);
}

fn emit_store(out: &mut Assembler, target: &Target, width: usize) {
    refuse_if_unaligned(out, target, width);
    let io = target.plain_io.iter().filter(|_| width == 1);
    for &region in [&target.ram].into_iter().chain(&target.other_ram).chain(io) {
        if_inside(out, region, width, |out| {
            match width {
                1 => asm!(out; mov [ram + rax], cl),
                2 => asm!(out; mov [ram + rax], cx),
                _ => asm!(out; mov [ram + rax], ecx),
            }
            for byte in [0, width as i32 - 1] {
                asm!(out; lea ecx, [rax + byte]; shr ecx, LINE_BITS
                    ; add rcx, [rsp + 8 + frame::WRITTEN]; mov BYTE [rcx], written_mark());
            }
        });
    }
    forward(out, store_to_bus as *const (), width, First::State);
}
