//! The fault-free run of one stimulus.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::checkpoint::Checkpoints;
use crate::ending::{End, Run};
use crate::machine::{Machine, Registers};
use crate::program::Program;
use crate::shortcuts::taint::Taint;
use crate::uop::{STATE_SLOTS, Slot};

const MOST_CHECKPOINTS: u64 = 8192;
/// Steps between checkpoints. Short runs get fewer, and very long ones more.
const SPACING: u64 = 128;
/// How far the recording follows a panic loop.
const TAIL: u64 = 64;

/// A call that is about to begin. Ranges are offsets into the RAM.
pub struct Start {
    pub registers: Registers,
    pub ram: Vec<u8>,
    pub outputs: Vec<Range<usize>>,
    /// The slot and the shift of each byte of the return value, which follows the other outputs.
    pub result: Vec<(Slot, u32)>,
    /// What the stimulus supplies, and the variables that may be look-up tables. Both are hints:
    /// they decide how fast a sweep is, and never its result.
    pub inputs: Vec<Range<usize>>,
    pub variables: Vec<Range<usize>>,
}

impl Start {
    pub fn machine<'a>(&self, program: &'a Program) -> Machine<'a> {
        Machine::new(program, &self.registers, &self.ram)
    }

    /// Of each byte of the outputs. A run that has not returned has a return value of 0.
    pub fn sources(&self, run: &Run) -> impl Iterator<Item = Source> {
        let returned = run.end == End::Return as u16;
        let part = move |&(slot, shift): &(Slot, u32)| {
            if returned { Source::Slot(slot.into(), shift) } else { Source::Zero }
        };
        let variables = self.outputs.iter().flat_map(Range::clone).map(Source::Byte);
        variables.chain(self.result.iter().map(part))
    }

    pub fn read_outputs(&self, run: &Run, ram: &[u8], slots: &[u32]) -> Vec<u8> {
        let size = self.outputs.iter().map(Range::len).sum::<usize>() + self.result.len();
        let mut outputs = Vec::with_capacity(size);
        self.sources(run).for_each(|source| {
            outputs.push(match source {
                Source::Byte(offset) => ram[offset],
                Source::Slot(slot, shift) => (slots[slot] >> shift) as u8,
                Source::Zero => 0,
            });
        });
        outputs
    }
}

pub enum Source {
    Byte(usize),
    /// With the shift of the byte in it.
    Slot(usize, u32),
    Zero,
}

/// How the fault-free run ends.
pub struct Golden {
    pub run: Run,
    pub slots: [u32; STATE_SLOTS],
    pub ram: Vec<u8>,
    /// Whether trimmed blocks are safe along its path.
    pub trim: bool,
}

impl Golden {
    pub fn outputs(&self, start: &Start) -> Vec<u8> {
        start.read_outputs(&self.run, &self.ram, &self.slots)
    }

    pub fn new(program: &Program, start: &Start, budget: u64) -> Self {
        let attempt = |trim| {
            let mut machine = start.machine(program);
            let end = machine.run_to_end(budget, trim);
            let ram = machine.ram.bytes()[..start.ram.len()].to_vec();
            let trim = trim && !machine.loaded_flags;
            Self { run: machine.finished(end), slots: *machine.state_slots(), ram, trim }
        };
        Some(attempt(true)).filter(|golden| golden.trim).unwrap_or_else(|| attempt(false))
    }
}

/// The path of the fault-free run, step by step.
pub struct Recording {
    /// Where the run ends in a panic loop, they go on for some more steps.
    pub addresses: Vec<u32>,
    /// Whether a step's branch or address depends on the inputs.
    pub speculative: Vec<bool>,
    /// Whether the run ever stores to a byte.
    pub stored: Vec<bool>,
    pub checkpoints: Checkpoints,
    pub spacing: u64,
    visits: FxHashMap<u32, Vec<u32>>,
}

impl Recording {
    pub fn new(program: &Program, start: &Start, steps: u64) -> Self {
        let spacing = (steps / 64).clamp(4, SPACING).max(steps / MOST_CHECKPOINTS);
        let mut machine = start.machine(program);
        machine.pending = true;
        let mut checkpoints = Checkpoints::starting_with(&mut machine);
        let mut taint = Taint::new(program, start);
        let (mut addresses, mut speculative) = (Vec::new(), Vec::new());
        let mut saved_at = 0;
        while machine.steps < steps {
            let pc = machine.at.pc;
            addresses.push(pc);
            let mut depends = false;
            let step = machine.step(steps, |event| depends |= taint.follow(event));
            step.expect("the fault-free run repeats itself");
            speculative.push(depends);
            // A loop head where there is one; else any place that a block begins at.
            let due = if machine.at.pc <= pc { spacing } else { 2 * spacing };
            let jumped = !matches!(machine.at.pc.wrapping_sub(pc), 2 | 4);
            if jumped && machine.steps - saved_at >= due && machine.steps < steps {
                checkpoints.save(&mut machine);
                saved_at = machine.steps;
            }
        }
        let mut pc = machine.at.pc;
        while machine.step(steps + TAIL, |_| {}).is_ok() {
            addresses.push(std::mem::replace(&mut pc, machine.at.pc));
        }
        let mut visits = FxHashMap::<u32, Vec<u32>>::default();
        (0..).zip(&addresses).for_each(|(step, &pc)| visits.entry(pc).or_default().push(step));
        Self { addresses, speculative, stored: taint.stored, checkpoints, spacing, visits }
    }

    pub fn visits_before(&self, address: u32, step: u64) -> u32 {
        let before = |steps: &Vec<u32>| steps.partition_point(|&at| u64::from(at) < step) as u32;
        self.visits.get(&address).map_or(0, before)
    }

    /// The step of a site. Visits count from 1.
    pub fn step_of(&self, address: u32, visit: u32) -> Option<u64> {
        let steps = self.visits.get(&address)?;
        steps.get((visit as usize).checked_sub(1)?).map(|&step| step.into())
    }
}
