//! Strikes, and what they do to a machine. The layout is that of `contracts/faults.py`.

use bytemuck::{Pod, Zeroable};

use crate::ending::End;
use crate::isa::{read_fields, write_fields};
use crate::machine::Machine;

const NOTHING: u16 = 0;
const SKIP: u16 = 1;
const ZERO: u16 = 2;

const REGISTER: u16 = 1;

/// As the address of a later strike: every step is a visit.
const ANYWHERE: u32 = u32::MAX;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct Strike {
    pub address: u32,
    pub visit: u32,
    effect: u16,
    space: u16,
    location: u32,
    length: u32,
    mask: u32,
    noise: u64,
}

/// Applies the first strike now, and runs on until the last has struck.
pub fn inject(machine: &mut Machine, strikes: &[Strike], budget: u64) -> Result<(), End> {
    for (index, strike) in strikes.iter().take_while(|s| s.effect != NOTHING).enumerate() {
        if index > 0 {
            strike.await_site(machine, budget)?;
        }
        strike.apply(machine, budget)?;
    }
    Ok(())
}

impl Strike {
    /// A later strike counts its visits from the step after the strike before it.
    fn await_site(&self, machine: &mut Machine, budget: u64) -> Result<(), End> {
        let mut visits = 0;
        loop {
            machine.check(budget)?;
            visits += u32::from(self.address == machine.pc || self.address == ANYWHERE);
            if visits == self.visit {
                return Ok(());
            }
            machine.step(budget, |_| {})?;
        }
    }

    /// Strikes, and takes the struck step.
    fn apply(&self, machine: &mut Machine, budget: u64) -> Result<(), End> {
        let program = machine.program;
        let next = match program.single(machine.pc) {
            Some(block) => block.next,
            None => {
                let instruction = program.decode(machine.pc, machine.ram.bytes());
                program.after(machine.pc, instruction.ok_or(End::Fetch)?.size)
            }
        };
        if self.effect == SKIP {
            (machine.pc, machine.steps, machine.cycles) =
                (next, machine.steps + 1, machine.cycles + 1);
            return Ok(());
        }
        if self.space == REGISTER {
            self.overwrite_register(machine);
        } else {
            self.overwrite_memory(machine);
        }
        machine.step(budget, |_| {})
    }

    fn changed(&self, old: u32, noise: u64) -> u32 {
        let new = if self.effect == ZERO { 0 } else { noise as u32 };
        old & !self.mask | new & self.mask
    }

    fn overwrite_register(&self, machine: &mut Machine) {
        let fields = &machine.program.isa.registers()[self.location as usize];
        if fields.is_empty() {
            machine.pc = self.changed(machine.pc, self.noise);
        } else {
            let value = self.changed(read_fields(fields, &machine.slots), self.noise);
            write_fields(fields, &mut machine.slots, value);
        }
    }

    fn overwrite_memory(&self, machine: &mut Machine) {
        let start = machine.program.map.ram_offset(self.location, self.length as usize);
        let start = start.expect("a struck variable lies in RAM");
        for index in 0..self.length as usize {
            let word =
                if index < 8 { self.noise } else { mix(self.noise.wrapping_add(index as u64 / 8)) };
            let old = machine.ram.bytes()[start + index];
            let new = self.changed(old.into(), word >> (8 * (index % 8)));
            machine.ram.write(start + index, &[new as u8]);
        }
    }
}

/// The output function of SplitMix64.
fn mix(value: u64) -> u64 {
    let value = (value ^ value >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ value >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ value >> 31
}
