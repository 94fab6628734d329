//! The fault-free run of one stimulus.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::checkpoint::Checkpoints;
use crate::ending::Run;
use crate::machine::{Machine, Registers};
use crate::program::Program;
use crate::shortcuts::taint::Taint;

const MOST_CHECKPOINTS: u64 = 8192;
/// Steps between checkpoints. Short runs get fewer, and very long ones more.
const SPACING: u64 = 128;

/// A call that is about to begin. Ranges are offsets into the RAM.
pub struct Start {
    pub registers: Registers,
    pub ram: Vec<u8>,
    pub outputs: Vec<Range<usize>>,
    /// What the stimulus supplies, and the variables that may be look-up tables. Both are hints:
    /// they decide how fast a sweep is, and never its result.
    pub inputs: Vec<Range<usize>>,
    pub variables: Vec<Range<usize>>,
}

impl Start {
    pub fn machine<'a>(&self, program: &'a Program) -> Machine<'a> {
        Machine::new(program, &self.registers, &self.ram)
    }

    pub fn output_offsets(&self) -> impl Iterator<Item = usize> {
        self.outputs.iter().flat_map(Range::clone)
    }

    pub fn read_outputs(&self, ram: &[u8]) -> Vec<u8> {
        self.output_offsets().map(|offset| ram[offset]).collect()
    }
}

/// How the fault-free run ends.
pub struct Golden {
    pub run: Run,
    pub ram: Vec<u8>,
    /// Whether trimmed blocks are safe along its path.
    pub trim: bool,
}

impl Golden {
    pub fn new(program: &Program, start: &Start, budget: u64) -> Self {
        let attempt = |trim| {
            let mut machine = start.machine(program);
            let end = machine.run_to_end(budget, trim);
            let ram = machine.ram.bytes()[..start.ram.len()].to_vec();
            Self { run: machine.finished(end), ram, trim: trim && !machine.loaded_flags }
        };
        Some(attempt(true)).filter(|golden| golden.trim).unwrap_or_else(|| attempt(false))
    }
}

/// The path of the fault-free run, step by step.
pub struct Recording {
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
        let mut checkpoints = Checkpoints::starting_with(&mut machine);
        let mut taint = Taint::new(program, start);
        let (mut addresses, mut speculative) = (Vec::new(), Vec::new());
        let mut visits = FxHashMap::<u32, Vec<u32>>::default();
        let mut saved_at = 0;
        while machine.steps < steps {
            let pc = machine.pc;
            visits.entry(pc).or_default().push(machine.steps as u32);
            addresses.push(pc);
            let mut depends = false;
            let step = machine.step(steps, |event| depends |= taint.follow(event));
            step.expect("the fault-free run repeats itself");
            speculative.push(depends);
            // A loop head where there is one; else any place that a block begins at.
            let due = if machine.pc <= pc { spacing } else { 2 * spacing };
            let jumped = !matches!(machine.pc.wrapping_sub(pc), 2 | 4);
            if jumped && machine.steps - saved_at >= due && machine.steps < steps {
                checkpoints.save(&mut machine);
                saved_at = machine.steps;
            }
        }
        Self { addresses, speculative, stored: taint.stored, checkpoints, spacing, visits }
    }

    /// The step of a site. Visits count from 1.
    pub fn step_of(&self, address: u32, visit: u32) -> Option<u64> {
        let steps = self.visits.get(&address)?;
        steps.get((visit as usize).checked_sub(1)?).map(|&step| step.into())
    }
}
