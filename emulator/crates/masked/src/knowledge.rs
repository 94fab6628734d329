//! What the engine has learnt about a program. It guides how traces are built.

use faultlab_machine::program::Program;
use faultlab_uop::{Position, SLOTS, SlotSet, flags_read_from};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::flow::Flow;
use crate::rows::Row;

pub struct Knowledge {
    pub flow: Flow,
    /// The addresses of the goals, at which every trace ends.
    pub goals: FxHashSet<u32>,
    /// The instructions whose branch or address has turned out to depend on data.
    pub data_sites: FxHashSet<u32>,
    /// The branches whose two sides could not be merged into one trace.
    pub long_branches: FxHashSet<u32>,
    /// For each slot, the bits that its register has.
    pub slot_bits: [u32; SLOTS],
    /// Whether traces may leave out the writes of flags that nothing reads, as trimmed blocks do.
    pub trim: bool,
    live_flags: FxHashMap<Position, SlotSet>,
}

/// The locations and the instructions that the traces from one position do not guard.
#[derive(Clone, Default)]
pub struct Varying {
    pub rows: Vec<Row>,
    pub sites: Vec<u32>,
}

impl Knowledge {
    pub fn new(program: &Program, trim: bool) -> Self {
        let mut slot_bits = [u32::MAX; SLOTS];
        for field in program.isa.registers().iter().flatten() {
            slot_bits[usize::from(field.slot)] = field.mask() << field.from;
        }
        Self {
            flow: Flow::default(),
            goals: FxHashSet::default(),
            data_sites: FxHashSet::default(),
            long_branches: FxHashSet::default(),
            slot_bits,
            trim,
            live_flags: FxHashMap::default(),
        }
    }

    /// Returns the flags that must be correct at a position.
    pub fn live_flags(&mut self, program: &Program, at: Position) -> SlotSet {
        if !self.trim {
            return SlotSet::FLAGS;
        }
        *self.live_flags.entry(at).or_insert_with(|| flags_read_from(program, at))
    }
}
