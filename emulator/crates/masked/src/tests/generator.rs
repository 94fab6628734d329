//! Random programs for a toy core, whose instructions are any lists of micro-operations.

use faultlab_machine::exception::watchdog::Watchdog;
use faultlab_machine::memory::Map;
use faultlab_machine::peripheral::Peripheral;
use faultlab_machine::program::{Program, Stop};
use faultlab_uop::builder::{Builder, Operand, imm};
use faultlab_uop::{
    End, FIRST_FLAG, Fetch, Field, Instruction, Isa, Kind, Op, Position, RNG_POSITION, Slot, Uop,
    ZERO,
};

use super::{COMMON, Random, arithmetic};

const FLASH_SIZE: u32 = 0x2000;
pub const RAM: u32 = 0x2000_0000;
pub const RAM_SIZE: u32 = 0x400;
/// A second RAM of this size, and an alias of the first.
const OTHER_RAM: u32 = 0x1000_0000;
pub const OTHER_RAM_SIZE: u32 = 0x100;
const ALIAS: u32 = 0x3000_0000;
const WATCHDOG: u32 = 0x4000_0000;
pub const RETURN: u32 = 0xfff0;

/// The slots below `BYTE` hold any data.
pub const BYTE: Slot = 8;
/// A pointer that the program moves through the RAM, and one that it keeps.
pub const POINTERS: [Slot; 2] = [9, 10];
const COUNTERS: [Slot; 3] = [11, 12, 13];
const LINK: Slot = 14;
pub const SP: Slot = 15;
const FLAGS: [Slot; 2] = [FIRST_FLAG, FIRST_FLAG + 1];

struct Toy {
    code: Vec<Vec<Uop>>,
    registers: Vec<Vec<Field>>,
    needs_alignment: bool,
}

impl Isa for Toy {
    fn decode(&self, at: Position, fetch: Fetch) -> Option<Instruction> {
        fetch(at.pc)?;
        let (mut out, index) = (Builder::default(), at.pc as usize / 2);
        match self.code.get(index) {
            Some(uops) => out.extend(uops.iter().copied()),
            None => _ = out.crash(End::Undefined),
        }
        Some(out.finish(2, 1 + index as u8 % 3))
    }

    fn registers(&self) -> &[Vec<Field>] {
        &self.registers
    }

    fn stack_pointer(&self) -> Slot {
        SP
    }

    fn needs_alignment(&self) -> bool {
        self.needs_alignment
    }
}

struct Generator<'a> {
    random: &'a mut Random,
    operations: Vec<Op>,
    needs_alignment: bool,
    code: Vec<Vec<Uop>>,
    /// The instruction that is being written.
    out: Builder,
    latest: Slot,
    functions: Vec<u32>,
    /// The counters that the current function and the loops around the current statement leave free.
    counters: Vec<Slot>,
}

impl Generator<'_> {
    fn here(&self) -> u32 {
        2 * self.code.len() as u32
    }

    /// Ends an instruction, and returns its index.
    fn end(&mut self) -> usize {
        self.code.push(std::mem::take(&mut self.out).split_off(0));
        self.code.len() - 1
    }

    fn single(&mut self, dst: Slot, op: Op, a: Slot, b: impl Into<Operand>) -> usize {
        self.out.emit(dst, op, a, b);
        self.end()
    }

    /// Makes the branch or the jump that ends an instruction lead here.
    fn land(&mut self, index: usize) {
        self.code[index].last_mut().unwrap().imm = self.here();
    }

    fn destination(&mut self) -> Slot {
        self.latest = self.random.below(BYTE.into()) as Slot;
        self.latest
    }

    fn source(&mut self) -> Slot {
        let (data, flag) = (self.random.below(BYTE.into()) as Slot, self.random.pick(&FLAGS));
        let counter = self.random.pick(&COUNTERS);
        self.random.pick(&[data, data, data, self.latest, self.latest, flag, BYTE, counter])
    }

    fn operand(&mut self) -> Operand {
        let (slot, constant) = (self.source(), self.random.value());
        self.random.pick(&[
            slot.into(),
            slot.into(),
            imm(constant),
            Operand { slot, imm: constant },
        ])
    }

    fn arithmetic(&mut self) {
        let (a, b) = (self.source(), self.operand());
        let (any, common) = (self.random.pick(&self.operations), self.random.pick(&COMMON));
        let dst = self.destination();
        match self.random.below(12) {
            0 | 1 => {
                let tests = [Op::Below, Op::Equal, Op::AddCarry, Op::Bit, Op::SubOverflow];
                self.out.emit(self.random.pick(&FLAGS), self.random.pick(&tests), a, b);
            }
            2 => self.out.emit(BYTE, Op::Add8, a, b),
            3 => self.out.emit(dst, any, a, b),
            4..7 => self.out.emit(dst, common, a, b),
            // This keeps the data from decaying to zeros.
            _ => {
                let value = self.out.value(common, a, b);
                self.out.emit(dst, self.random.pick(&[Op::Add, Op::Xor]), dst, value);
            }
        }
    }

    fn access(&mut self) {
        use Op::{Load8, Load16, Load32, Store8, Store16, Store32};
        let op = self.random.pick(&[Load8, Load16, Load32, Store8, Store16, Store32]);
        let (Kind::Load(width) | Kind::Store(width)) = op.kind() else { unreachable!() };
        let loads = matches!(op.kind(), Kind::Load(_));
        let is_aligned = !self.random.one_in(if self.needs_alignment { 100 } else { 3 });
        let alignment = if is_aligned { !(width as u32 - 1) } else { u32::MAX };
        let flash = if loads { 0x100 } else { RAM };
        let mut start = self.random.pick(&[RAM, RAM, RAM, RAM + 0x38, ALIAS, OTHER_RAM, flash]);
        if self.random.one_in(60) {
            start = self.random.pick(&[RAM + RAM_SIZE - 28, RAM - 4, FLASH_SIZE - 28]);
        }
        let (offset, source) = (self.random.below(16) & alignment, self.source());
        let (pointer, mask) = (self.random.pick(&POINTERS), self.random.pick(&[3, 15, 31, 0x3c]));
        let (a, b) = match self.random.below(8) {
            0 | 1 => (ZERO, imm(start + offset)),
            2 | 3 => (pointer, imm(offset)),
            4 => (self.out.value(Op::And, source, imm(mask & alignment)), pointer.into()),
            5 => (self.out.value(Op::Shl, BYTE, imm(width.ilog2().min(2))), imm(RAM)),
            _ => (self.out.value(Op::And, source, imm(mask & alignment)), imm(start + offset)),
        };
        let slot = if loads { self.destination() } else { self.source() };
        self.out.emit(slot, op, a, b);
    }

    /// Adds a branch on data to the current instruction.
    fn branch(&mut self, target: u32) {
        let (source, flag) = (self.source(), self.random.pick(&FLAGS));
        let tested = match self.random.below(3) {
            0 => flag,
            _ => self.out.value(Op::And, source, imm(self.random.pick(&[1, 1, 6, 0x80]))),
        };
        self.out.branch(
            self.random.one_in(2),
            tested,
            ZERO,
            target,
            1 + self.random.below(4) as u8,
        );
    }

    fn choice(&mut self, depth: u32) {
        self.branch(0);
        let (branch, longest) = (self.end(), self.random.pick(&[2, 2, 4, 14]));
        self.statements(longest, depth);
        if self.random.one_in(2) {
            return self.land(branch);
        }
        let jump = self.single(0, Op::Jump, ZERO, imm(0));
        self.land(branch);
        self.statements(longest, depth);
        self.land(jump);
    }

    /// Adds a loop whose count is a constant or data, and is kept in a register or on the stack.
    fn repetition(&mut self, depth: u32) {
        let Some(counter) = self.counters.pop() else { return };
        let (source, is_spilled) = (self.source(), self.random.one_in(3));
        let count = self.out.value(Op::And, source, imm(self.random.pick(&[0, 0, 3])));
        let least = 1 + self.random.below(8);
        self.single(counter, Op::Add, count, imm(least));
        let (top, home) = (self.here(), imm(4 * u32::from(counter)));
        if is_spilled {
            self.single(counter, Op::Store32, SP, home);
        }
        self.statements(6, depth);
        if is_spilled {
            self.single(counter, Op::Load32, SP, home);
        }
        self.single(counter, Op::Sub, counter, imm(1));
        self.out.branch(false, counter, ZERO, top, 3);
        self.end();
        self.counters.push(counter);
    }

    /// Jumps into a row of four instructions.
    fn switch(&mut self) {
        let source = self.source();
        let case = self.out.value(Op::And, source, imm(6));
        self.single(0, Op::Jump, case, imm(self.here() + 2));
        for _ in 0..4 {
            self.arithmetic();
            self.end();
        }
    }

    /// Adds what no trace can contain, or what only some lanes survive.
    fn obstacle(&mut self) {
        let (source, dst) = (self.source(), self.destination());
        match self.random.below(6) {
            0 => self.out.emit(dst, Op::Draw, RNG_POSITION, imm(4)),
            1 | 2 => self.out.emit(source, Op::Store32, ZERO, imm(WATCHDOG)),
            3 => self.out.emit(BYTE, Op::Add, BYTE, imm(1)),
            _ => {
                let low = self.out.value(Op::And, source, imm(7));
                let crashes = self.out.value(Op::Equal, low, imm(5));
                self.out.crash_if(crashes, 1, End::Trap);
            }
        }
    }

    fn statement(&mut self, depth: u32) {
        match self.random.below(if depth == 0 { 30 } else { 40 }) {
            0..11 => self.arithmetic(),
            11..21 => self.access(),
            // A conditional instruction, as in an IT block.
            21..24 => {
                self.branch(self.here() + 2);
                if self.random.one_in(2) { self.arithmetic() } else { self.access() }
            }
            24 => {
                let (a, b) = (self.source(), self.operand());
                self.out.emit(0, Op::Wait, a, b);
            }
            25 => {
                let moved = self.out.value(Op::Add, POINTERS[0], imm(4));
                self.out.emit(POINTERS[0], Op::And, moved, imm(RAM | 0x7f));
            }
            26 => self.obstacle(),
            27 if self.random.one_in(2) => return self.switch(),
            28 | 29 if !self.functions.is_empty() => {
                self.out.copy(LINK, imm(self.here() + 2));
                self.out.jump(imm(self.random.pick(&self.functions)));
            }
            30..37 => return self.choice(depth - 1),
            37.. => return self.repetition(depth - 1),
            _ => self.arithmetic(),
        }
        self.end();
    }

    fn statements(&mut self, most: u32, depth: u32) {
        (0..=self.random.below(most)).for_each(|_| self.statement(depth));
    }

    /// Adds a function that saves its return address on the stack, and may return early.
    fn function(&mut self) {
        let (start, frame) = (self.here(), 64);
        self.out.emit(SP, Op::Sub, SP, imm(frame));
        self.single(LINK, Op::Store32, SP, imm(0));
        self.statements(6, 1);
        for is_last in [false, true] {
            if !is_last {
                self.branch(self.here() + 2);
            }
            let target = self.out.value(Op::Load32, SP, imm(0));
            self.out.emit(SP, Op::Add, SP, imm(frame));
            self.single(0, Op::Jump, target, ZERO);
            self.arithmetic();
            self.end();
        }
        self.functions.push(start);
    }
}

/// Returns a program that begins at address 0. Its chip has a watchdog with this timeout.
pub fn program(random: &mut Random, timeout: u64) -> Program {
    let needs_alignment = random.one_in(2);
    let mut all = Generator {
        random,
        operations: arithmetic(),
        needs_alignment,
        code: Vec::new(),
        out: Builder::default(),
        latest: 0,
        functions: Vec::new(),
        counters: Vec::new(),
    };
    let entry = all.single(0, Op::Jump, ZERO, imm(0));
    all.function();
    all.counters = vec![COUNTERS[0]];
    all.function();
    all.land(entry);
    all.counters = COUNTERS[1..].to_vec();
    all.repetition(2);
    (0..12).for_each(|_| all.statement(3));
    all.repetition(2);
    all.single(0, Op::Jump, ZERO, imm(RETURN));
    chip(all.code, needs_alignment, timeout)
}

/// Returns a program with these instructions. Address 0 is its reset vector, which ends any run that
/// comes back to it.
pub fn chip(code: Vec<Vec<Uop>>, needs_alignment: bool, timeout: u64) -> Program {
    let width = |slot| if slot == BYTE { 8 } else { 32 };
    let mut registers: Vec<_> =
        (0..=SP).map(|slot| vec![Field::new(slot, 0, width(slot))]).collect();
    registers.push(vec![Field::new(FLAGS[0], 0, 1), Field::new(FLAGS[1], 1, 1)]);
    let flash = (0..FLASH_SIZE).map(|address| (address * 37 % 251) as u8).collect();
    let watchdog: Box<dyn Peripheral> = Box::new(Watchdog::new(timeout, (WATCHDOG, 4), None));
    let ram = [(RAM, RAM_SIZE), (OTHER_RAM, OTHER_RAM_SIZE)];
    let mut map = Map::new(flash, &[0], &ram, &[], vec![watchdog]);
    map.add_ram_alias(ALIAS, RAM_SIZE, RAM);
    let stop = |(address, end)| Stop { address, reported: address, end, loops: false };
    let stops = [(RETURN, End::Return), (0, End::Reset)].map(stop);
    let isa = Toy { code, registers, needs_alignment };
    Program::new(Box::new(isa), map, stops.into(), Vec::new())
}
