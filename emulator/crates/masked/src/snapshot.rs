//! The state of one run outside the lanes, and a scalar machine that takes such states in turn.

use faultlab_machine::io::GoldenIoReads;
use faultlab_machine::machine::{Machine, Registers};
use faultlab_uop::{End, LINE, Line, STATE_SLOTS};

/// The whole state of a machine. Its RAM is given relative to the base of a [`Workspace`].
#[derive(Clone)]
pub struct Snapshot {
    pub registers: Registers,
    pub alarmed: bool,
    pub golden_io_reads: GoldenIoReads,
    pub golden_faults: Vec<(End, u32)>,
    /// The lines that differ from the base, in ascending order.
    pub lines: Vec<(u32, Line)>,
}

impl Snapshot {
    /// Saves a machine, whose RAM may differ from `base` only in lines that are marked as written.
    pub fn of(machine: &Machine, base: &[Line]) -> Self {
        let changed = machine.ram.written_lines().filter(|(line, own)| differ(own, &base[*line]));
        let lines = changed.map(|(line, own)| (line as u32, own)).collect();
        Self { lines, ..Self::without_ram(machine) }
    }

    pub(crate) fn without_ram(machine: &Machine) -> Self {
        Self {
            registers: machine.registers(),
            alarmed: machine.alarmed,
            golden_io_reads: machine.golden_io_reads.clone(),
            golden_faults: machine.golden_faults.clone(),
            lines: Vec::new(),
        }
    }
}

/// Compares two lines with a few vector instructions, where `!=` would call the C library.
#[inline(always)]
pub(crate) fn differ(one: &Line, other: &Line) -> bool {
    one.iter().zip(other).fold(0, |any, (a, b)| any | a ^ b) != 0
}

/// A machine whose RAM equals `base` in every line that is not marked as written.
pub struct Workspace<'a> {
    pub machine: Machine<'a>,
    pub base: &'a [Line],
}

impl<'a> Workspace<'a> {
    /// `base` must hold the RAM of `machine`.
    pub fn new(mut machine: Machine<'a>, base: &'a [Line]) -> Self {
        machine.ram.take_written();
        Self { machine, base }
    }

    pub fn save(&self) -> Snapshot {
        Snapshot::of(&self.machine, self.base)
    }

    /// Copies a machine, whose RAM may differ from the base only in lines that are marked as written.
    pub fn copy(&mut self, other: &Machine) {
        self.load(&Snapshot::of(other, self.base));
    }

    pub fn load(&mut self, snapshot: &Snapshot) {
        let (machine, registers) = (&mut self.machine, &snapshot.registers);
        let written = machine.ram.take_written();
        let lines: &mut [Line] = bytemuck::cast_slice_mut(machine.ram.bytes_and_marks().0);
        written.into_iter().for_each(|line| lines[line] = self.base[line]);
        for (line, contents) in &snapshot.lines {
            machine.ram.write(*line as usize * LINE, contents);
        }
        machine.slots[..STATE_SLOTS].copy_from_slice(&registers.slots);
        (machine.at, machine.steps, machine.cycles) =
            (registers.at, registers.steps, registers.cycles);
        machine.peripherals.clone_from(&registers.peripherals);
        (machine.bus, machine.exceptions) = (registers.bus, registers.exceptions);
        machine.set_protection(registers.exceptions.protects);
        machine.golden_io_reads.clone_from(&snapshot.golden_io_reads);
        machine.golden_faults.clone_from(&snapshot.golden_faults);
        (machine.alarmed, machine.loaded_flags) = (snapshot.alarmed, false);
        machine.injection_pending = false;
    }
}
