//! Random programs, run by JIT code and by single steps.

mod support;

use faultlab_machine::machine::Machine;
use faultlab_machine::noise::noise_at;
use faultlab_machine::program::Program;
use faultlab_uop::builder::{Operand, imm};
use faultlab_uop::{FIRST_FLAG, Kind, Op, Slot, ZERO};
use support::{Assembler, HIGH, PERIPHERAL_SPACE, RAM, machine};

const BUDGET: u64 = 30_000;
const CONSTANTS: [u32; 14] = [0, 0, 1, 1, 7, 8, 16, 24, 31, 32, 0xff, 0xffff, 1 << 31, u32::MAX];
const COMMON: [Op; 14] = {
    use Op::*;
    [Add, Add, Sub, And, Or, Xor, Add8, Add16, AddHigh, Pair, Shl, Shr, Equal, Below]
};
/// More registers than the host has. The slots above them are the loop counter and a pointer.
const REGISTERS: u32 = 14;
const COUNTER: Slot = HIGH;
const POINTER: Slot = HIGH - 1;
const FLAGS: [Slot; 4] = [FIRST_FLAG, FIRST_FLAG + 1, FIRST_FLAG + 2, FIRST_FLAG + 3];

struct Generator {
    seed: u64,
    draws: u32,
    code: Assembler,
    latest: Slot,
}

impl Generator {
    fn below(&mut self, bound: u32) -> u32 {
        self.draws += 1;
        noise_at(self.seed, 8 * self.draws) as u32 % bound
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len() as u32) as usize]
    }

    fn destination(&mut self) -> Slot {
        let choices = [self.below(REGISTERS) as Slot, self.below(4) as Slot, self.pick(&FLAGS)];
        self.latest = self.pick(&choices);
        self.latest
    }

    fn source(&mut self) -> Slot {
        let (register, flag) = (self.below(REGISTERS) as Slot, self.pick(&FLAGS));
        self.pick(&[register, register, flag, self.latest, self.latest, COUNTER, ZERO])
    }

    fn operand(&mut self) -> Operand {
        let (slot, constant) = (self.source(), self.pick(&CONSTANTS));
        self.pick(&[slot.into(), imm(constant), imm(constant), Operand { slot, imm: constant }])
    }

    fn arithmetic(&mut self) {
        let choices = [self.pick(Op::ALL), self.pick(&COMMON)];
        let (op, a, b) = (self.pick(&choices), self.source(), self.operand());
        if op.kind() == Kind::Arithmetic && !op.is_float() && op != Op::Draw {
            let dst = self.destination();
            self.code.op(dst, op, a, b);
        }
    }

    fn access(&mut self) {
        use Op::*;
        let op = self.pick(&[Load8, Load16, Load32, Store8, Store16, Store32]);
        let elsewhere = if matches!(op.kind(), Kind::Load(_)) { 0 } else { RAM };
        let start = self.pick(&[RAM, RAM + 0x100, elsewhere, PERIPHERAL_SPACE]);
        let (index, slot) = (self.source(), self.destination());
        if self.below(2) == 0 {
            self.code.op(POINTER, And, index, imm(0xfc));
        } else {
            // The counter is at most 40, so the iterations that never run lie outside the memory.
            self.code.op(POINTER, Shl, COUNTER, imm(2));
        }
        self.code.op(slot, op, POINTER, imm(start));
    }

    /// Steps a pointer that is held in two bytes, as an 8-bit core does.
    fn split_pointer(&mut self) {
        let (change, word) = (imm(self.pick(&[0, 1, 0xffff])), self.destination());
        self.code.op(POINTER, Op::Pair, 0, 1).op(0, Op::Add8, POINTER, change);
        self.code.op(1, Op::AddHigh, POINTER, change).op(word, Op::Pair, 0, 1);
    }

    /// Compares as Arm does, and returns two slots that differ under a random condition.
    fn comparison(&mut self) -> (Slot, Slot) {
        let ([n, z, c, v], a, b) = (FLAGS, self.below(REGISTERS) as Slot, self.operand());
        self.code.op(POINTER, Op::Sub, a, b).op(z, Op::Equal, a, b).op(c, Op::NotBelow, a, b);
        self.code.op(v, Op::SubOverflow, a, b).op(n, Op::Shr, POINTER, imm(31));
        match self.below(4) {
            0 => self.code.op(POINTER, Op::AndNot, c, z),
            1 => self.code.op(POINTER, Op::Xor, n, v).op(POINTER, Op::Or, POINTER, z),
            2 => self.code.op(POINTER, Op::Below, a, z),
            _ => return self.pick(&[(n, v), (z, ZERO), (c, ZERO), (n, ZERO)]),
        };
        (POINTER, ZERO)
    }

    fn statement(&mut self) {
        match self.below(16) {
            0..3 => self.access(),
            3 => self.split_pointer(),
            4 => {
                let (a, b) = self.comparison();
                let op = self.pick(&[Op::BranchIfEqual, Op::BranchIfDiffer]);
                let after = self.code.here() + 4;
                self.code.branch(op, a, b, after).add(2, 0x9e37_79b9);
            }
            5 => {
                let (a, b) = (self.source(), self.operand());
                self.code.op(0, Op::Wait, a, b);
            }
            _ => self.arithmetic(),
        }
    }

    /// Returns an endless loop around some counted ones, with computed jumps between them.
    fn program(seed: u64) -> Program {
        let mut this = Self { seed, draws: 0, code: Assembler::default(), latest: 0 };
        for register in 0..REGISTERS as Slot {
            let addend = this.below(u32::MAX);
            this.code.add(register, addend);
        }
        for length in [2, 6, 24] {
            let count = 1 + this.below(40);
            let head = this.code.set(COUNTER, count).here();
            (0..=this.below(length)).for_each(|_| this.statement());
            if this.below(2) == 0 {
                this.code.repeat(COUNTER, head);
            } else {
                // This is how an 8-bit core compares two bytes with 0.
                let zero = FLAGS[1];
                this.code.add(COUNTER, u32::MAX).op(POINTER, Op::And, COUNTER, imm(3));
                this.code.op(zero, Op::Equal, POINTER, ZERO).op(POINTER, Op::Shr, COUNTER, imm(2));
                this.code.op(zero, Op::Below, POINTER, zero);
                this.code.branch(Op::BranchIfEqual, zero, ZERO, head);
            }
            let after = this.code.here() + 2;
            this.code.op(0, Op::Jump, COUNTER, imm(after));
        }
        this.code.jump(0).program()
    }
}

fn faulted_machine(program: &Program, seed: u64) -> Machine<'_> {
    let mut machine = machine(program);
    (machine.bus.injected, machine.bus.noise_seed) = (true, seed % 3);
    machine
}

#[test]
fn compiled_random_programs_reach_the_states_of_single_steps() {
    for (seed, trim) in (1..=120).zip([false, true].into_iter().cycle()) {
        let program = Generator::program(seed);
        let (mut compiled, mut stepped) =
            (faulted_machine(&program, seed), faulted_machine(&program, seed));
        for steps in (0..BUDGET - 100).step_by(797) {
            compiled.advance_to(steps, BUDGET, trim).unwrap();
            while stepped.steps < compiled.steps {
                stepped.step(BUDGET, |_| {}).unwrap();
            }
            let compared = ..usize::from(if trim { FIRST_FLAG } else { ZERO });
            let state = |machine: &Machine| {
                let counts = (machine.at.pc, machine.cycles, machine.bus.noise_position);
                (counts, machine.slots[compared].to_vec(), machine.ram.bytes().to_vec())
            };
            assert_eq!(state(&compiled), state(&stepped), "seed {seed}, step {steps}");
            let marked = compiled.ram.take_written();
            assert!(stepped.ram.take_written().iter().all(|line| marked.contains(line)));
        }
    }
}
