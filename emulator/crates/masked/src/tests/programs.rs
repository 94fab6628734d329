//! Random programs, with other data in each lane, against a machine that takes single steps.

use faultlab_machine::machine::{Machine, Registers};
use faultlab_uop::{End, LINE, Op, SlotSet, Uop, ZERO};

use super::generator::{BYTE, OTHER_RAM_SIZE, POINTERS, RAM, RAM_SIZE, RETURN, SP, chip, program};
use super::{Random, seeds};
use crate::{Departure, Engine, Mode, Snapshot, Stage, Workspace};

/// Returns a copy of a machine with other data. Like faulted runs, the copies share some of it.
fn varied<'a>(machine: &Machine<'a>, random: &mut Random, rarity: u32) -> Machine<'a> {
    let mut own = machine.clone();
    for slot in 0..usize::from(BYTE) {
        if random.one_in(rarity) {
            own.slots[slot] = random.value();
        }
    }
    own.slots[usize::from(BYTE)] = random.below(200);
    for pointer in POINTERS.into_iter().chain([SP]) {
        if random.one_in(12) {
            own.slots[usize::from(pointer)] ^= random.pick(&[1, 4, 8, 0x20, 0x400, 0x1000_0000]);
        }
    }
    for _ in 0..24 / rarity {
        own.ram.write(random.below(0x60) as usize, &[random.word() as u8]);
    }
    own.steps += u64::from(random.below(20));
    own
}

fn step_to_end(machine: &mut Machine, budget: u64) -> End {
    std::iter::repeat_with(|| machine.step(budget, |_| {})).find_map(Result::err).unwrap()
}

fn assert_same(found: &Machine, expected: &Machine, slots: SlotSet, case: &str) {
    let counts = |machine: &Machine| (machine.at.pc, machine.steps, machine.cycles);
    assert_eq!(counts(found), counts(expected), "{case}: the PC, the steps and the cycles");
    for slot in slots.indices() {
        assert_eq!(found.slots[slot], expected.slots[slot], "{case}: slot {slot}");
    }
    assert!(found.ram.bytes() == expected.ram.bytes(), "{case}: the RAM differs");
    assert!(found.has_same_peripheral(0, &expected.registers()), "{case}: the watchdog differs");
}

/// Runs a program in the lanes, in two stages. Returns how each run ends, if it ends there.
fn compare(seed: u64, mode: Mode) -> Vec<Option<End>> {
    let mut random = Random::new(seed);
    let timeouts = [u64::from(200 + random.below(600)), 1 << 40, 1 << 40];
    let (timeout, budget) = (random.pick(&timeouts), random.pick(&[150, 1000, 6000, 6000]));
    let (program, trim) = (program(&mut random, timeout), random.one_in(2));
    let ram: Vec<u8> = (0..RAM_SIZE + OTHER_RAM_SIZE).map(|_| random.word() as u8).collect();
    let mut first = Machine::new(&program, &Registers::new(&program), &ram);
    first.slots[..usize::from(BYTE)].fill_with(|| random.value());
    for (slot, offset) in POINTERS.into_iter().zip([0, 0x10]).chain([(SP, RAM_SIZE - 64)]) {
        first.slots[usize::from(slot)] = RAM + offset;
    }
    first.begin_call(&[], true);
    first.step(budget, |_| {}).unwrap();

    let (count, rarity) = (random.pick(&[3, 20, 45]), random.pick(&[1, 3, 12]));
    let base = first.ram.lines().to_vec();
    let mut machines: Vec<_> = (0..count).map(|_| varied(&first, &mut random, rarity)).collect();
    let mut runs: Vec<_> =
        machines.iter().map(|own| Snapshot::of(own, &base)).enumerate().collect();
    let ends: Vec<End> = machines.iter_mut().map(|own| step_to_end(own, budget)).collect();

    let mut engine = Engine::new(&program, base.len(), trim, mode);
    let (mut workspace, mut found) = (Workspace::new(first, &base), Vec::new());
    let result_lines = &Vec::from_iter(0..ram.len() / LINE);
    for last_step in [random.below(200).into(), u64::MAX] {
        let is_cancelled = &|| false;
        let stage = Stage {
            budget,
            goal: None,
            entry: 0,
            last_step,
            patience: 1 << 22,
            result_lines,
            is_cancelled,
        };
        let (indices, snapshots): (Vec<usize>, _) = std::mem::take(&mut runs).into_iter().unzip();
        engine.run(&stage, &mut workspace, snapshots, &mut |lane, workspace, departure| {
            let (index, machine) = (indices[lane], &mut workspace.machine);
            let end = match departure {
                Departure::Parked => return runs.push((index, workspace.save())),
                Departure::Ejected => step_to_end(machine, budget),
                Departure::Ended(end) => end,
            };
            let case = format!("seed {seed}, run {index}, {mode:?}");
            assert_eq!(end, ends[index], "{case}");
            let slots =
                if trim && end != End::Return { SlotSet::REGISTERS } else { SlotSet::STATE };
            assert_same(machine, &machines[index], slots, &case);
            found.push((departure != Departure::Ejected).then_some(end));
        });
    }
    assert_eq!(found.len(), count, "seed {seed}: each run must end once");
    found
}

fn compare_many(first_seed: u64, mode: Mode) {
    let ends: Vec<_> = seeds(60).flat_map(|seed| compare(first_seed + seed, mode)).collect();
    let count = |end| ends.iter().filter(|&&each| each == Some(end)).count();
    let share = if mode == Mode::Automatic { 20 } else { 4 };
    assert!(share * count(End::Return) > ends.len(), "too few runs return in the lanes");
    for end in [End::Watchdog, End::Trap, End::Unaligned, End::Read, End::Write] {
        assert!(count(end) > 0 || mode == Mode::Automatic, "no run ends with {end:?}");
    }
}

#[test]
fn compiled_lanes_end_in_the_state_of_single_steps() {
    compare_many(0, Mode::AlwaysCompiled);
}

#[test]
fn interpreted_lanes_end_in_the_state_of_single_steps() {
    compare_many(1 << 32, Mode::AlwaysInterpreted);
}

#[test]
fn lanes_that_choose_their_method_end_in_the_state_of_single_steps() {
    compare_many(2 << 32, Mode::Automatic);
}

#[test]
fn a_run_that_begins_at_the_reset_vector_keeps_all_of_its_ram() {
    let instruction = |op, imm| vec![Uop { op, dst: 0, a: ZERO, b: ZERO, imm }];
    let code = vec![instruction(Op::Load8, RAM), instruction(Op::Jump, RETURN)];
    let program = chip(code, true, 1000);
    let ram = [0; (RAM_SIZE + OTHER_RAM_SIZE) as usize];
    let first = Machine::new(&program, &Registers::new(&program), &ram);
    let (base, mut faulted) = (first.ram.lines().to_vec(), first.clone());
    faulted.ram.write(0, &[7]);
    let stage = Stage {
        budget: 100,
        goal: None,
        entry: 0,
        last_step: u64::MAX,
        patience: 0,
        result_lines: &[],
        is_cancelled: &|| false,
    };
    let (mut workspace, mut loaded) = (Workspace::new(first, &base), Vec::new());
    let mut engine = Engine::new(&program, base.len(), false, Mode::AlwaysInterpreted);
    let snapshots = vec![Snapshot::of(&faulted, &base)];
    engine.run(&stage, &mut workspace, snapshots, &mut |_, workspace, _| {
        loaded.push(workspace.machine.slots[0]);
    });
    assert_eq!(loaded, [7]);
}
