//! One core with its RAM, and the interpreter.

use crate::block::Block;
use crate::ending::{End, Run, Shortcut};
use crate::isa::{read_fields, write_fields};
use crate::memory::{Ram, Region, value_of};
use crate::program::Program;
use crate::uop::{CAUSES, FIRST_FLAG, Op, STATE_SLOTS, Uop};

/// A micro-operation that ran, with its operands and what it computed, loaded, stored or chose.
#[derive(Clone, Copy)]
pub struct Event {
    pub uop: Uop,
    pub x: u32,
    pub y: u32,
    pub value: u32,
}

/// Everything but the RAM.
#[derive(Clone)]
pub struct Registers {
    pub slots: [u32; STATE_SLOTS],
    pub pc: u32,
    pub steps: u64,
    pub cycles: u64,
}

#[derive(Clone)]
pub struct Machine<'a> {
    pub program: &'a Program,
    /// As many as a `Slot` can name, which spares the bounds checks.
    pub slots: [u32; 256],
    pub pc: u32,
    pub steps: u64,
    pub cycles: u64,
    pub ram: Ram,
    /// Whether a load has read the flags through a pointer. Trimmed blocks do not foresee that,
    /// so a run that used them must be repeated step by step.
    pub loaded_flags: bool,
    main_ram: Region,
    alignment: u32,
}

impl<'a> Machine<'a> {
    pub fn new(program: &'a Program, registers: &Registers, ram: &[u8]) -> Self {
        let mut machine = Self {
            program,
            slots: [0; 256],
            pc: 0,
            steps: 0,
            cycles: 0,
            ram: Ram::new(ram),
            loaded_flags: false,
            main_ram: program.map.ram[0],
            alignment: if program.isa.needs_alignment() { 3 } else { 0 },
        };
        machine.set_registers(registers);
        machine
    }

    pub fn state_slots(&self) -> &[u32; STATE_SLOTS] {
        self.slots.first_chunk().expect("the state is a part of the slots")
    }

    pub fn registers(&self) -> Registers {
        let Self { pc, steps, cycles, .. } = *self;
        Registers { slots: *self.state_slots(), pc, steps, cycles }
    }

    pub fn set_registers(&mut self, registers: &Registers) {
        self.slots[..STATE_SLOTS].copy_from_slice(&registers.slots);
        (self.pc, self.steps, self.cycles) = (registers.pc, registers.steps, registers.cycles);
        self.loaded_flags = false;
    }

    /// Becomes equal to `other`, of which it must be a clone or an earlier follower.
    pub fn follow(&mut self, other: &mut Self) {
        self.set_registers(&other.registers());
        self.ram.follow(&mut other.ram);
    }

    pub fn finished(&self, end: End) -> Run {
        let Self { steps, cycles, pc, .. } = *self;
        Run { steps, cycles, address: pc & !1, end: end as u16, shortcut: Shortcut::None as u16 }
    }

    /// Why no further step may begin, if that is so.
    #[inline]
    pub fn check(&self, budget: u64) -> Result<(), End> {
        match self.program.stop_at(self.pc) {
            Some(end) => Err(end),
            None if self.steps >= budget => Err(End::Hang),
            None => Ok(()),
        }
    }

    /// Runs one instruction with all of its effects.
    #[inline]
    pub fn step(&mut self, budget: u64, observe: impl FnMut(Event)) -> Result<(), End> {
        self.check(budget)?;
        let in_ram;
        let block = match self.program.single(self.pc) {
            Some(block) => block,
            None => {
                let instruction = self.program.decode(self.pc, self.ram.bytes());
                in_ram = Block::single(self.program, self.pc, instruction.ok_or(End::Fetch)?);
                &in_ram
            }
        };
        self.execute(block, observe)
    }

    /// Runs a trimmed block if `trim` allows it and one fits the budget, or else one step.
    #[inline(always)]
    pub fn advance(&mut self, budget: u64, trim: bool) -> Result<(), End> {
        match self.program.block(self.pc) {
            Some(block) if trim && self.steps + u64::from(block.steps) <= budget => {
                self.execute(block, |_| {})
            }
            _ => self.step(budget, |_| {}),
        }
    }

    /// Runs until at least `steps` have been taken in all.
    #[inline(never)]
    pub fn advance_to(&mut self, steps: u64, budget: u64, trim: bool) -> Result<(), End> {
        while self.steps < steps {
            self.advance(budget, trim)?;
        }
        Ok(())
    }

    pub fn run_to_end(&mut self, budget: u64, trim: bool) -> End {
        self.advance_to(u64::MAX, budget, trim).expect_err("the budget ends every run")
    }

    #[inline(always)]
    fn execute(&mut self, block: &Block, mut observe: impl FnMut(Event)) -> Result<(), End> {
        let mut next = block.next;
        for (index, &uop) in block.uops.iter().enumerate() {
            let Uop { op, dst, a, b, imm } = uop;
            let (x, second) = (self.slots[a as usize], self.slots[b as usize]);
            let y = second.wrapping_add(imm);
            let address = x.wrapping_add(y);
            let value = match op {
                Op::Load8 => self.load::<1>(address, dst),
                Op::Load16 => self.load::<2>(address, dst),
                Op::Load32 => self.load::<4>(address, dst),
                Op::Store8 => self.store::<1>(address, dst),
                Op::Store16 => self.store::<2>(address, dst),
                Op::Store32 => self.store::<4>(address, dst),
                Op::BranchIfEqual | Op::BranchIfDiffer => {
                    let taken = (x == second) == (op == Op::BranchIfEqual);
                    observe(Event {
                        uop: Uop { imm: 0, ..uop },
                        x,
                        y: second,
                        value: taken.into(),
                    });
                    if taken {
                        let mark = block.marks[index];
                        self.leave(imm, mark.steps + 1, mark.cycles + u16::from(dst));
                        return Ok(());
                    }
                    continue;
                }
                Op::Jump => {
                    next = address;
                    Ok(address)
                }
                Op::Wait => {
                    self.cycles += u64::from(x >= y);
                    Ok((x >= y).into())
                }
                Op::CrashIf if x & y != 0 => Err(CAUSES[dst as usize]),
                Op::CrashIf => Ok(0),
                _ => {
                    self.slots[dst as usize] = op.apply(x, y);
                    Ok(self.slots[dst as usize])
                }
            };
            match value {
                Ok(value) => observe(Event { uop, x, y, value }),
                Err(cause) => {
                    let mark = block.marks[index];
                    self.leave(mark.pc, mark.steps, mark.cycles);
                    return Err(cause);
                }
            }
        }
        self.leave(next, block.steps, block.cycles);
        Ok(())
    }

    #[inline(always)]
    fn leave(&mut self, pc: u32, steps: u16, cycles: u16) {
        self.pc = pc;
        self.steps += u64::from(steps);
        self.cycles += u64::from(cycles);
    }

    #[inline(always)]
    fn check_alignment(&self, address: u32, width: usize) -> Result<(), End> {
        if address & (width as u32 - 1) & self.alignment == 0 {
            Ok(())
        } else {
            Err(End::Unaligned)
        }
    }

    #[inline(always)]
    fn load<const WIDTH: usize>(&mut self, address: u32, dst: u8) -> Result<u32, End> {
        self.check_alignment(address, WIDTH)?;
        let value = match self.main_ram.find(address, WIDTH) {
            Some(offset) => value_of(&self.ram.bytes()[offset..offset + WIDTH]),
            None => self.load_elsewhere::<WIDTH>(address)?,
        };
        self.slots[dst as usize] = value;
        Ok(value)
    }

    #[inline(never)]
    fn load_elsewhere<const WIDTH: usize>(&mut self, address: u32) -> Result<u32, End> {
        if let Some(bytes) = self.program.map.flash_bytes(address, WIDTH) {
            return Ok(value_of(bytes));
        }
        if let Some(fields) = self.program.isa.alias(address) {
            self.loaded_flags |= fields[0].slot >= FIRST_FLAG;
            return Ok(read_fields(fields, &self.slots));
        }
        let offset = self.program.map.ram_offset(address, WIDTH).ok_or(End::Read)?;
        Ok(value_of(&self.ram.bytes()[offset..offset + WIDTH]))
    }

    #[inline(always)]
    fn store<const WIDTH: usize>(&mut self, address: u32, source: u8) -> Result<u32, End> {
        self.check_alignment(address, WIDTH)?;
        let value = self.slots[source as usize];
        match self.main_ram.find(address, WIDTH) {
            Some(offset) => self.ram.write(offset, &value.to_le_bytes()[..WIDTH]),
            None => self.store_elsewhere::<WIDTH>(address, value)?,
        }
        Ok(value)
    }

    #[inline(never)]
    fn store_elsewhere<const WIDTH: usize>(&mut self, address: u32, value: u32) -> Result<(), End> {
        if let Some(fields) = self.program.isa.alias(address) {
            write_fields(fields, &mut self.slots, value);
        } else {
            let offset = self.program.map.ram_offset(address, WIDTH).ok_or(End::Write)?;
            self.ram.write(offset, &value.to_le_bytes()[..WIDTH]);
        }
        Ok(())
    }
}
