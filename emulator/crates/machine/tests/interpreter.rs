//! Runs, crashes, injections and loop proofs, with results that are worked out by hand.

mod support;

use faultlab_machine::endless::finish_faulted;
use faultlab_machine::injection::{self, FLIP, INVERT, Injection, MEMORY, ONES, inject};
use faultlab_machine::machine::Machine;
use faultlab_machine::program::Program;
use faultlab_uop::builder::imm;
use faultlab_uop::{End, Op, Position};
use support::{Assembler, HIGH, PERIPHERAL_SPACE, RAM, RAM_SIZE, in_register, machine, skip};

/// Adds `count + ... + 2 + 1` into the highest register. The loop is at addresses 2 to 6.
fn summing(count: u32) -> Program {
    Assembler::default().set(0, count).op(HIGH, Op::Add, HIGH, 0).repeat(0, 2).program()
}

fn sum(machine: &Machine) -> u32 {
    machine.slots[usize::from(HIGH)]
}

/// Runs `steps` steps, applies the fault, and runs to the end.
fn faulted<'a>(program: &'a Program, steps: u64, fault: &[Injection]) -> (Machine<'a>, End) {
    let mut machine = machine(program);
    (0..steps).for_each(|_| machine.step(1000, |_| {}).unwrap());
    let injected = inject(&mut machine, fault, 1000, &mut Vec::new());
    let end = injected.err().unwrap_or_else(|| machine.run_to_end(1000, true));
    (machine, end)
}

#[test]
fn steps_and_compiled_blocks_count_alike() {
    let program = summing(1000);
    for trim in [false, true] {
        let mut machine = machine(&program);
        assert_eq!(machine.run_to_end(10_000, trim), End::Return);
        assert_eq!((sum(&machine), machine.steps, machine.cycles), (500_500, 3002, 3002 + 2 * 999));
    }
}

#[test]
fn the_budget_ends_a_run_at_exactly_that_step() {
    let program = summing(1000);
    for budget in 2000..2004 {
        let mut machine = machine(&program);
        assert_eq!((machine.run_to_end(budget, true), machine.steps), (End::Hang, budget));
    }
}

#[test]
fn advancing_until_a_position_stops_at_its_first_late_enough_visit() {
    let program = summing(1000);
    let (head, elsewhere) = (Position { pc: 2, mode: 0 }, Position { pc: 0x100, mode: 0 });
    for trim in [false, true] {
        let mut machine = machine(&program);
        // The loop head is visited after steps 1, 4, 7 and so on.
        assert_eq!(machine.advance_until(head, 1499, 2000, 10_000, trim), Ok(true));
        assert_eq!((machine.at.pc, machine.steps), (2, 1501));
        assert_eq!(machine.advance_until(elsewhere, 0, 2000, 10_000, trim), Ok(false));
        assert_eq!(machine.steps, 2002);
        assert_eq!(machine.advance_until(elsewhere, 0, 9000, 10_000, trim), Err(End::Return));
    }
}

#[test]
fn a_crash_reports_its_instruction_and_does_not_count_it() {
    let cases = [
        (Op::Load32, RAM + RAM_SIZE as u32, End::Read),
        (Op::Store8, 0x10, End::Write),
        (Op::Load16, RAM + 1, End::Unaligned),
        (Op::Load32, PERIPHERAL_SPACE, End::Read),
    ];
    for (op, address, cause) in cases {
        let program = Assembler::default().set(0, 1).access(op, 0, address).program();
        let mut machine = machine(&program);
        let end = machine.run_to_end(100, true);
        assert_eq!((end, machine.finished(end).address, machine.steps), (cause, 2, 1));
    }
}

#[test]
fn a_faulted_run_goes_on_through_undescribed_registers_and_lists_them() {
    let (first, second) = (PERIPHERAL_SPACE + 0x20, PERIPHERAL_SPACE + 0x10);
    let mut code = Assembler::default();
    code.set(1, 1).set(0, 9).access(Op::Store32, 0, first).access(Op::Load8, 0, second + 3);
    let program = code.access(Op::Load32, 0, first).program();
    let (machine, end) = faulted(&program, 0, &[skip(0, 1)]);
    assert_eq!((end, machine.slots[0]), (End::Return, 0));
    assert_eq!(machine.finished(end).undescribed[..3], [first, second, 0]);
}

#[test]
fn a_skip_loses_one_addition_and_a_permanent_skip_loses_all_later_ones() {
    let program = summing(4);
    assert_eq!(sum(&faulted(&program, 4, &[skip(2, 2)]).0), 4 + 2 + 1);
    assert_eq!(sum(&faulted(&program, 4, &[Injection { permanent: 1, ..skip(2, 2) }]).0), 4);
}

#[test]
fn a_permanent_skip_applies_in_code_that_is_already_compiled() {
    let mut code = Assembler::default();
    code.set(0, 150).jump(4).add(1, 1).jump(8).add(HIGH, 1).repeat(0, 4);
    let program = code.program();
    assert_eq!(machine(&program).run_to_end(1000, false), End::Return);
    let (machine, end) = faulted(&program, 9, &[Injection { permanent: 1, ..skip(8, 2) }]);
    assert_eq!((end, machine.slots[1], sum(&machine)), (End::Return, 150, 1));
}

#[test]
fn an_inverted_branch_leaves_the_loop() {
    let program = summing(4);
    let (machine, end) = faulted(&program, 6, &[Injection { effect: INVERT, ..skip(6, 2) }]);
    assert_eq!((end, sum(&machine)), (End::Return, 4 + 3));
}

#[test]
fn a_register_fault_changes_only_the_masked_bits() {
    let program = summing(4);
    for (effect, expected) in [(injection::ZERO, 0b0001), (ONES, 0b1101), (FLIP, 0b1001)] {
        // After two iterations the sum is 0b0111, and 2 + 1 are still to be added.
        let (machine, _) = faulted(&program, 7, &[in_register(effect, 8, 0b1100)]);
        assert_eq!(sum(&machine), (expected | 0b0010) + 2 + 1);
    }
}

#[test]
fn a_memory_fault_stops_at_the_end_of_the_ram() {
    let program = summing(1);
    let last = RAM + RAM_SIZE as u32 - 1;
    let fault = Injection { space: MEMORY, length: 4, ..in_register(ONES, last - 1, 0x0f) };
    let (machine, end) = faulted(&program, 0, &[fault]);
    assert_eq!((end, &machine.ram.bytes()[RAM_SIZE - 3..]), (End::Return, &[0, 0x0f, 0x0f][..]));
}

#[test]
fn a_later_injection_reports_where_it_took_place() {
    let (program, mut landings) = (summing(4), Vec::new());
    let mut machine = machine(&program);
    machine.step(100, |_| {}).unwrap();
    inject(&mut machine, &[skip(2, 1), skip(0, 6)], 100, &mut landings).unwrap();
    machine.run_to_end(100, true);
    assert_eq!((landings, sum(&machine)), (vec![[2, 3]], 3 + 1));
}

#[test]
fn only_a_loop_whose_state_repeats_is_proved_endless() {
    for (op, endless) in [(Op::Xor, 1), (Op::Add, 0)] {
        let program = Assembler::default().set(1, 0).op(0, op, 0, imm(1)).jump(2).program();
        let (machine, end) = faulted(&program, 0, &[skip(0, 1)]);
        assert_eq!((end, finish_faulted(&machine, end, &skip(0, 1)).endless), (End::Hang, endless));
    }
}

#[test]
fn synchronising_undoes_a_machines_own_stores_and_copies_the_others() {
    let program = summing(1);
    let (mut copy, mut original) = (machine(&program), machine(&program));
    copy.ram.write(62, &[1, 2, 3, 4]);
    original.ram.write(300, &[5]);
    original.slots[usize::from(HIGH)] = 6;
    copy.sync_with(&mut original);
    assert_eq!((copy.ram.bytes(), sum(&copy)), (original.ram.bytes(), 6));
}
