//! Writes the machine code of a trace: a loop over the chunks that have an active lane.

use std::mem::offset_of;

use dynasmrt::x64::X64Relocation;
use dynasmrt::{DynasmApi, DynasmLabelApi, VecAssembler};
use faultlab_uop::{Op, defect};
use faultlab_vector::CHUNK;

use super::allocate::{Allocator, CHUNK_BASE, Home, INACTIVE, NEVER, TEMPORARY};
use super::encode::*;
use super::instruction::{Instruction, Listing, Register};
use super::{State, call_float, call_operation};
use crate::node::{FLOAT_WRITES, Window};
use crate::rows::{Row, SCRATCH, Vector};

/// Assembles general instructions. `allocate.rs` has the numbers of the first three registers.
macro_rules! asm {
    ($out:expr; $($code:tt)*) => {
        dynasmrt::dynasm!($out
            ; .arch x64
            ; .alias chunk_base, rbx
            ; .alias constants, rbp
            ; .alias spill, rsi
            ; .alias chunks_left, r12d
            ; .alias chunk, r13
            ; .alias state, r15
            ; $($code)*
        )
    };
}

const RAX: u8 = 0;
const STATE_BASE: u8 = 15;
const VECTOR: i32 = size_of::<Vector>() as i32;
/// The row that takes what a scatter writes in the inactive lanes.
const DISCARDED: Row = SCRATCH + 3;

macro_rules! field {
    ($name:ident) => {
        offset_of!(State, $name) as i32
    };
}

type Assembler = VecAssembler<X64Relocation>;

struct Emitter {
    out: Assembler,
    registers: Allocator,
    constants: Vec<Vector>,
}

/// Returns the code, its constants, and the number of its spill slots.
pub fn emit(listing: Listing) -> (Vec<u8>, Vec<Vector>, usize) {
    let Listing { instructions, constants, .. } = listing;
    let mut next_use = vec![NEVER; instructions.len()];
    // For each instruction that is needed, the use of each operand that follows this one.
    let mut needed = Vec::with_capacity(instructions.len());
    for (index, &instruction) in instructions.iter().enumerate().rev() {
        if instruction.has_effect() || next_use[index] != NEVER {
            let operands = instruction.operands();
            needed
                .push((index, operands.map(|each| each.map_or(NEVER, |at| next_use[at as usize]))));
            operands.iter().flatten().for_each(|&at| next_use[at as usize] = index as u32);
        }
    }
    let registers = Allocator::new(&next_use);
    let mut emitter = Emitter { out: Assembler::new(0), registers, constants };
    emitter.begin();
    for &(index, later) in needed.iter().rev() {
        emitter.instruction(index as Register, instructions[index], later);
        emitter.registers.end_instruction();
    }
    emitter.finish()
}

impl Emitter {
    fn vector(&mut self, opcode: Opcode, register: u8, second: u8, operand: Operand) {
        encode(&mut self.registers.code, opcode, register, second, operand);
    }

    /// Returns the assembler for general instructions, after the vector code so far.
    fn general(&mut self) -> &mut Assembler {
        self.out.extend(self.registers.code.drain(..));
        &mut self.out
    }

    fn constant(&mut self, vector: Vector) -> Operand {
        self.constants.push(vector);
        Home::Constant(self.constants.len() as u32 - 1).operand()
    }

    fn begin(&mut self) {
        // Five pushes leave the stack aligned for calls.
        asm!(self.out; push rbx; push rbp; push r12; push r13; push r15; mov state, rdi
            ; mov constants, [state + field!(constants)]; mov spill, [state + field!(spill)]
            ; mov chunks_left, [state + field!(chunks)]
            ; ->next_chunk:
            ; bsf r13d, chunks_left; lea eax, [r12 - 1]; and chunks_left, eax
            ; mov chunk_base, chunk; imul chunk_base, [state + field!(stride)]
            ; add chunk_base, [state + field!(rows)]);
        self.load_inactive();
    }

    /// Expands the chunk's byte of active lanes to a mask of the inactive ones.
    fn load_inactive(&mut self) {
        asm!(self.general(); lea rax, [state + chunk + field!(active)]);
        let (bits, zero) =
            (self.constant(std::array::from_fn(|lane| 1 << lane)), self.constant([0; CHUNK]));
        self.vector(VPBROADCASTB, INACTIVE, 0, Operand::Memory { base: RAX, offset: 0 });
        self.vector(VPAND, INACTIVE, INACTIVE, bits);
        self.vector(VPCMPEQD, INACTIVE, INACTIVE, zero);
    }

    fn finish(mut self) -> (Vec<u8>, Vec<Vector>, usize) {
        asm!(self.general(); ->chunk_done:; test chunks_left, chunks_left; jnz ->next_chunk
            ; vzeroupper; pop r15; pop r13; pop r12; pop rbp; pop rbx; ret);
        let code = self.out.finalize().expect("all labels are defined");
        (code, self.constants, self.registers.spill_slots as usize)
    }

    fn mark_used(&mut self, instruction: Instruction, later: [u32; 3]) {
        for (operand, next_use) in instruction.operands().into_iter().flatten().zip(later) {
            self.registers.used(operand, next_use);
        }
    }

    /// Ends the reading of an instruction's operands, and returns the register for its result.
    fn result(&mut self, index: Register, instruction: Instruction, later: [u32; 3]) -> u8 {
        self.mark_used(instruction, later);
        self.registers.unpin();
        self.registers.assign(index)
    }

    fn instruction(&mut self, index: Register, instruction: Instruction, later: [u32; 3]) {
        let gap = |operand: usize| later[operand] - index;
        match instruction {
            Instruction::Constant(number) => {
                self.registers.offer_home(index, Home::Constant(number));
            }
            Instruction::Load(row) => self.registers.offer_home(index, Home::Row(row)),
            Instruction::Binary(opcode, a, b, immediate) => {
                let swaps = opcode.commutes()
                    && !self.registers.is_loaded(a)
                    && (self.registers.is_loaded(b) || gap(1) < gap(0));
                let (a, b, gap) = if swaps { (b, a, gap(0)) } else { (a, b, gap(1)) };
                self.pin_if_loaded(b);
                let (x, y) = (self.registers.load(a), self.registers.operand(b, gap));
                let result = self.result(index, instruction, later);
                self.vector(opcode, result, x, y);
                self.registers.code.extend(immediate);
            }
            Instruction::Unary(opcode, a, immediate) => {
                let x = self.registers.operand(a, gap(0));
                let result = self.result(index, instruction, later);
                self.vector(opcode, result, 0, x);
                self.registers.code.extend(immediate);
            }
            Instruction::Shift(shift, a, by) => {
                let x = self.registers.load(a);
                let result = self.result(index, instruction, later);
                self.vector(SHIFT_BY_IMMEDIATE, shift as u8, result, Operand::Register(x));
                self.registers.code.push(by);
            }
            Instruction::Blend(mask, inside, outside) => {
                let (mask, outside) = (self.registers.load(mask), self.registers.load(outside));
                let inside = self.registers.operand(inside, gap(1));
                let result = self.result(index, instruction, later);
                self.blend(result, mask, inside, outside);
            }
            Instruction::Flash(offsets) => {
                let (offsets, result) =
                    (self.registers.load(offsets), self.registers.assign(index));
                self.read_flash(result, offsets);
                self.mark_used(instruction, later);
            }
            Instruction::Gather(window, indices) => {
                let (indices, result) =
                    (self.registers.load(indices), self.registers.assign(index));
                let offset = window.first as i32 * VECTOR;
                self.gather(result, CHUNK_BASE, offset, indices, 2);
                self.mark_used(instruction, later);
            }
            _ => self.effect(instruction, later),
        }
    }

    fn pin_if_loaded(&mut self, value: Register) {
        if self.registers.is_loaded(value) {
            self.registers.load(value);
        }
    }

    fn effect(&mut self, instruction: Instruction, later: [u32; 3]) {
        let operands = instruction.operands().into_iter().flatten();
        let mut hosts = [0; 3];
        hosts.iter_mut().zip(operands).for_each(|(host, each)| *host = self.registers.load(each));
        self.mark_used(instruction, later);
        match instruction {
            Instruction::Store(row, value) => {
                if !defect!("a row is stored before the last use of its old value") {
                    self.registers.vacate(row..row + 1);
                }
                let old = Home::Row(row).operand();
                self.blend(TEMPORARY, INACTIVE, old, hosts[0]);
                let stored = if defect!("a store is not masked") { hosts[0] } else { TEMPORARY };
                self.vector(VMOVDQA_STORE, stored, 0, old);
                self.registers.offer_home(value, Home::Row(row));
            }
            Instruction::Scatter(window, ..) => self.scatter(window, hosts[0], hosts[1]),
            Instruction::Call(op) => {
                let number = Op::ALL.iter().position(|&each| each == op).expect("all are listed");
                self.call(call_operation as *const (), SCRATCH + 2..SCRATCH + 3, number as i32);
            }
            Instruction::Float => self.call(call_float as *const (), FLOAT_WRITES, 0),
            Instruction::Admit(_) => {
                let ones = self.constant([u32::MAX; CHUNK]);
                self.vector(VPANDN, TEMPORARY, INACTIVE, Operand::Register(hosts[0]));
                self.vector(VPXOR, INACTIVE, TEMPORARY, ones);
                self.vector(VMOVMSKPS, RAX, 0, Operand::Register(TEMPORARY));
                asm!(self.general(); mov [state + chunk + field!(active)], al
                    ; test eax, eax; jz ->chunk_done);
            }
            Instruction::Branch(_, inverted) => {
                self.vector(VMOVMSKPS, RAX, 0, Operand::Register(hosts[0]));
                if inverted {
                    asm!(self.general(); not eax);
                }
                asm!(self.general(); mov [state + chunk + field!(taken)], al);
            }
            _ => unreachable!("it has an effect"),
        }
    }

    fn blend(&mut self, result: u8, mask: u8, inside: Operand, outside: u8) {
        self.vector(VPBLENDVB, result, outside, inside);
        self.registers.code.push(mask << 4);
    }

    fn gather(&mut self, result: u8, base: u8, offset: i32, index: u8, scale: u8) {
        self.vector(VPCMPEQD, TEMPORARY, INACTIVE, Operand::Register(INACTIVE));
        // Clearing the result ends the gather's dependence on its old value.
        self.vector(VPXOR, result, result, Operand::Register(result));
        self.vector(VPGATHERDD, result, TEMPORARY, Operand::Indexed { base, offset, index, scale });
    }

    /// The offsets are limited in place, which changes only those of inactive lanes.
    fn read_flash(&mut self, result: u8, offsets: u8) {
        let limit = Operand::Memory { base: STATE_BASE, offset: field!(last_flash_word) };
        self.vector(VPMINUD, offsets, offsets, limit);
        asm!(self.general(); mov rax, [state + field!(flash)]);
        self.gather(result, RAX, 0, offsets, 0);
    }

    /// AVX2 has no scatter, so each lane is stored by itself.
    fn scatter(&mut self, window: Window, indices: u8, values: u8) {
        self.registers.vacate(window.rows());
        let discarded = DISCARDED.wrapping_sub(window.first).wrapping_mul(CHUNK as u32);
        let discarded = self.constant([discarded; CHUNK]);
        self.blend(TEMPORARY, INACTIVE, discarded, indices);
        let buffer = |offset| Operand::Memory { base: STATE_BASE, offset };
        self.vector(VMOVDQA_STORE, TEMPORARY, 0, buffer(field!(indices)));
        self.vector(VMOVDQA_STORE, values, 0, buffer(field!(values)));
        for at in (0..VECTOR).step_by(4) {
            asm!(self.general(); movsxd rax, DWORD [state + field!(indices) + at]
                ; mov ecx, [state + field!(values) + at]
                ; mov [chunk_base + rax * 4 + window.first as i32 * VECTOR], ecx);
        }
    }

    /// Calls a function with the chunk, its active lanes and `argument`. It writes the rows `writes`.
    fn call(&mut self, function: *const (), writes: std::ops::Range<Row>, argument: i32) {
        self.registers.vacate(writes);
        if !defect!("compiled lanes keep registers across a call") {
            self.registers.evict_all();
        }
        asm!(self.general(); vzeroupper; mov rdi, chunk_base
            ; movzx esi, BYTE [state + chunk + field!(active)]; mov edx, argument
            ; mov rax, QWORD function as i64; call rax
            ; mov spill, [state + field!(spill)]);
        self.load_inactive();
    }
}
