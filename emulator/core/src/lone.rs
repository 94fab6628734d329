//! Runs one strike on a stimulus that has no recording, which would cost several times more.

use crate::ending::Run;
use crate::program::Program;
use crate::recording::{Golden, Start};
use crate::strike::{Strike, inject};

/// With its outputs. None if the fault-free run ends before the site.
pub fn run(
    program: &Program,
    start: &Start,
    golden: &Golden,
    strike: Strike,
    budget: u64,
) -> Option<(Run, Vec<u8>)> {
    // Step by step, as the strike may bring a flag into play that a trimmed block leaves out.
    let mut cursor = start.machine(program);
    cursor.pending = true;
    let mut visits = 0;
    loop {
        if cursor.steps >= golden.run.steps {
            return None;
        }
        if cursor.at.pc == strike.address {
            visits += 1;
            if visits == strike.visit {
                break;
            }
        }
        cursor.step(u64::MAX, |_| {}).expect("the fault-free run repeats itself");
    }
    cursor.loaded_flags = false;
    let attempt = |trim| {
        let mut machine = cursor.clone();
        let end = inject(&mut machine, &[strike], budget, &mut Vec::new())
            .map_or_else(|end| end, |()| machine.run_to_end(budget, trim));
        let run = machine.finished(end);
        let outputs = start.read_outputs(&run, machine.ram.bytes(), &machine.slots);
        (!(trim && machine.loaded_flags)).then_some((run, outputs))
    };
    attempt(golden.trim).or_else(|| attempt(false))
}
