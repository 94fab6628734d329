//! Keeps the values of a path in host registers, and spills them when there are too few.

use dynasmrt::DynasmApi;
use faultlab_uop::{FIRST_FLOAT_TEMPORARY, Slot};

use super::graph::{Graph, Node, Value};
use super::path::Step;
use super::{Assembler, frame};

/// The number of a host register.
pub type Register = u8;

pub const EAX: Register = 0;
pub const ECX: Register = 1;
/// RDX, RSI, RDI and R8 to R14. RAX and RCX are scratch registers.
const ALLOCATABLE: [Register; 10] = [2, 6, 7, 8, 9, 10, 11, 12, 13, 14];
/// The number of steps that are searched for the next use of a register.
const LOOK_AHEAD: usize = 48;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Operand {
    /// A register whose upper half is 0.
    Register(Register),
    Constant(i32),
}

/// The place in memory that holds a value.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Home {
    None,
    Slot(Slot),
    /// A spill cell in the frame.
    Cell(u16),
}

/// Where the values are at one point of a path.
#[derive(Clone)]
pub struct Places {
    held: [Option<Value>; 16],
    homes: Vec<Home>,
    cells: u16,
}

impl Places {
    pub fn at_start(graph: &Graph) -> Self {
        let home =
            |node: &Node| if let Node::Input(at) = *node { Home::Slot(at) } else { Home::None };
        Self { held: [None; 16], homes: graph.nodes.iter().map(home).collect(), cells: 0 }
    }
}

/// Allocates the registers for a sequence of steps.
pub struct Allocator<'a> {
    graph: &'a Graph,
    steps: &'a [Step],
    /// For each value, one more than the index of the last step that needs it.
    needed_until: Vec<u32>,
    /// The index of the current step.
    index: usize,
    /// A bit for each register that the current step uses.
    locked: u16,
    pub places: Places,
}

pub fn copy(out: &mut Assembler, dst: Register, source: Operand) {
    match source {
        Operand::Register(source) if source == dst => {}
        Operand::Register(source) => asm!(out; mov Rd(dst), Rd(source)),
        Operand::Constant(constant) => asm!(out; mov Rd(dst), constant),
    }
}

pub fn read_slot(out: &mut Assembler, dst: Register, slot: Slot) {
    let place = 4 * i32::from(slot);
    match i8::try_from(place) {
        Ok(near) => asm!(out; mov Rd(dst), [BYTE slots + near]),
        Err(_) => asm!(out; mov Rd(dst), [slots + place]),
    }
}

fn write_slot(out: &mut Assembler, slot: Slot, source: Operand) {
    let place = 4 * i32::from(slot);
    match (source, i8::try_from(place)) {
        (Operand::Register(source), Ok(near)) => asm!(out; mov [BYTE slots + near], Rd(source)),
        (Operand::Register(source), Err(_)) => asm!(out; mov [slots + place], Rd(source)),
        (Operand::Constant(constant), _) => asm!(out; mov DWORD [slots + place], constant),
    }
}

impl<'a> Allocator<'a> {
    /// `further` yields the values that are needed besides the steps' operands, each with the index
    /// of the step that needs it.
    pub fn new(
        graph: &'a Graph,
        steps: &'a [Step],
        further: impl Iterator<Item = (usize, Value)>,
        places: Places,
    ) -> Self {
        let mut needed_until = vec![0; graph.nodes.len()];
        let operands = steps.iter().enumerate();
        let operands = operands.flat_map(|(at, step)| step.operands(graph).map(move |x| (at, x)));
        for (index, value) in operands.chain(further) {
            needed_until[value] = needed_until[value].max(index as u32 + 1);
        }
        let mut allocator = Self { graph, steps, needed_until, index: 0, locked: 0, places };
        allocator.begin(0);
        allocator
    }

    /// Moves on to a step, and frees the registers of the values that are no longer needed.
    pub fn begin(&mut self, index: usize) {
        (self.index, self.locked) = (index, 0);
        for held in &mut self.places.held {
            *held = held.filter(|&value| self.needed_until[value] as usize > index);
        }
    }

    /// Returns whether the frame has a cell for each spill so far.
    pub fn fits_frame(&self) -> bool {
        i32::from(self.places.cells) <= frame::CELLS
    }

    pub fn is_needed_later(&self, value: Value) -> bool {
        self.needed_until[value] as usize > self.index + 1
    }

    /// Returns a value as a constant, or in a register that keeps it during the current step.
    pub fn operand(&mut self, out: &mut Assembler, value: Value) -> Operand {
        if let Some(constant) = self.graph.as_constant(value) {
            return Operand::Constant(constant as i32);
        }
        if let Some(register) = self.places.held.iter().position(|&held| held == Some(value)) {
            self.locked |= 1 << register;
            return Operand::Register(register as Register);
        }
        let register = self.free_register(out);
        match self.places.homes[value] {
            Home::Slot(slot) => read_slot(out, register, slot),
            Home::Cell(cell) => asm!(out; mov Rd(register), [rsp + frame::cell(cell)]),
            Home::None => unreachable!("a value is computed before its use"),
        }
        self.bind(register, value);
        Operand::Register(register)
    }

    /// Returns a register that holds nothing, and reserves it for the current step.
    pub fn free_register(&mut self, out: &mut Assembler) -> Register {
        let is_unlocked = |register: &Register| self.locked >> register & 1 == 0;
        let mut unlocked = ALLOCATABLE.into_iter().filter(is_unlocked);
        let free = unlocked.find(|&register| self.places.held[usize::from(register)].is_none());
        let register = free.unwrap_or_else(|| self.evict(out));
        self.locked |= 1 << register;
        register
    }

    pub fn bind(&mut self, register: Register, value: Value) {
        self.places.held[usize::from(register)] = Some(value);
    }

    /// Empties the register whose value is used last. Among equals, it prefers to avoid a spill.
    fn evict(&mut self, out: &mut Assembler) -> Register {
        let Places { held, homes, cells } = &mut self.places;
        let mut candidates =
            ALLOCATABLE.iter().fold(0u16, |all, each| all | 1 << each) & !self.locked;
        let later = self.steps[self.index..].iter().take(LOOK_AHEAD);
        for value in later.flat_map(|step| step.operands(self.graph)) {
            if candidates.is_power_of_two() {
                break;
            }
            if let Some(register) = held.iter().position(|&held| held == Some(value)) {
                candidates &= !(1 << register);
            }
        }
        let values = (0..).zip(*held).filter(|(register, _)| candidates >> register & 1 != 0);
        let values = values.filter_map(|(register, value)| Some((register, value?)));
        let (register, value): (Register, Value) = values
            .min_by_key(|&(_, value)| (homes[value] == Home::None, value))
            .expect("a step uses only a few registers");
        if homes[value] == Home::None {
            asm!(out; mov [rsp + frame::cell(*cells)], Rd(register));
            homes[value] = Home::Cell(*cells);
            *cells += 1;
        }
        held[usize::from(register)] = None;
        register
    }

    /// Writes a value to a slot. `input` is the value that the slot had at the start of the path.
    pub fn write(&mut self, out: &mut Assembler, slot: Slot, value: Value, input: Option<Value>) {
        let source = self.operand(out, value);
        let is_endangered =
            |&old: &Value| self.is_needed_later(old) && self.places.homes[old] == Home::Slot(slot);
        if let Some(old) = input.filter(is_endangered) {
            self.operand(out, old);
            self.places.homes[old] = Home::None;
        }
        write_slot(out, slot, source);
        // No other slot is written twice on the way from the start of a path to its end.
        if slot < FIRST_FLOAT_TEMPORARY && self.places.homes[value] == Home::None {
            self.places.homes[value] = Home::Slot(slot);
        }
    }
}
