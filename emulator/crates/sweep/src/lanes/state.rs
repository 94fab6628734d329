//! The state of a batch of lanes, which goes from one checkpoint to the next in the quickest way.

use faultlab_masked::Mode;
use faultlab_uop::{SLOTS, Slot, SlotSet, defect};
use faultlab_vector::CHUNK;

use super::cache::Compiled;
use super::compiler::{Pattern, compile};
use super::float::FloatRows;
use super::memory::Memory;
use super::program::{LaneProgram, Touched};
use super::rows::{LANES, Row, Rows, SCRATCH, home_of};
use crate::difference::{Cell, Difference, WORDS, word_of};
use crate::liveness::Liveness;
use crate::sweep::Sweep;

/// Times are in units of one interpreted operation that has no row. This is that of a pass over a row.
const PASS_TIME: usize = 2;
/// A part is compiled once it has been interpreted for this long: a time for each of its operations,
/// one for each of its passes, and one for the part. That is about half of what compiling takes.
const PATIENCE: [usize; 3] = [4, 16, 1000];
/// The entry of `State::slots` for a slot that has no row.
const NO_ROW: u16 = 0;

/// One thread uses the same state for many batches in turn.
pub struct State<'a> {
    pub sweep: &'a Sweep<'a>,
    pub liveness: &'a Liveness,
    pub program: &'a LaneProgram,
    pub rows: Rows,
    pub memory: Memory<'a>,
    slots: [u16; SLOTS],
    /// The state slots that have a row, between two parts of the program.
    pub filled: SlotSet,
    /// For the interpreter, the golden value of each slot that is data.
    pub golden: [u32; SLOTS],
    /// The checkpoint that `golden` has reached.
    pub golden_at: Option<usize>,
    /// Allocated at the first floating-point operation.
    pub float: Option<Box<FloatRows>>,
    /// A mask that is all ones in each lane that is still on the golden path.
    pub on_path: [u32; LANES],
    /// The lanes that have left the path. The caller removes them from this list.
    pub left: Vec<usize>,
    pattern: Pattern,
}

impl<'a> State<'a> {
    pub fn new(sweep: &'a Sweep<'a>, liveness: &'a Liveness) -> Self {
        let program = &liveness.program;
        Self {
            sweep,
            liveness,
            program,
            rows: Rows::new(program.rows),
            memory: Memory::new(program),
            slots: [NO_ROW; SLOTS],
            filled: SlotSet::EMPTY,
            golden: [0; SLOTS],
            golden_at: None,
            float: None,
            on_path: [u32::MAX; LANES],
            left: Vec::new(),
            pattern: Pattern::default(),
        }
    }

    /// Begins a batch of at least `lanes` lanes, which all have the golden values.
    pub fn begin(&mut self, lanes: usize) {
        self.memory.differing.fill(0);
        (self.slots, self.filled, self.golden_at) = ([NO_ROW; SLOTS], SlotSet::EMPTY, None);
        (self.rows.width, self.rows.work) = (lanes.next_multiple_of(CHUNK), 0);
        self.on_path = [u32::MAX; LANES];
    }

    #[inline(always)]
    pub fn slot(&self, slot: Slot) -> Option<Row> {
        Some(self.slots[usize::from(slot)]).filter(|&row| row != NO_ROW).map(Row::from)
    }

    #[inline(always)]
    pub fn set_slot(&mut self, slot: Slot, row: Option<Row>) {
        self.slots[usize::from(slot)] = row.map_or(NO_ROW, |row| row as u16);
    }

    /// Applies a difference to its lane, which has held the golden values until now.
    #[inline(always)]
    pub fn join(&mut self, lane: usize, difference: &Difference) {
        let (checkpoints, at) = (&self.sweep.recording.checkpoints, difference.checkpoint);
        for (cell, bits) in difference.changes() {
            match cell {
                Cell::Slot(slot) => {
                    let row = self.slot(slot).unwrap_or_else(|| {
                        let golden = checkpoints.list[at].registers.slots[usize::from(slot)];
                        self.rows.get_mut(home_of(slot)).fill(golden);
                        home_of(slot)
                    });
                    self.rows.get_mut(row)[lane] ^= bits;
                    self.set_slot(slot, Some(row));
                    self.filled.insert(slot);
                }
                Cell::Word(word) => {
                    let golden = || word_of(checkpoints.line(at, word / WORDS), word);
                    self.memory.invert(&mut self.rows, (word, lane), bits, golden);
                }
            }
        }
    }

    /// Goes from a checkpoint to the next.
    #[inline(always)]
    pub fn run(&mut self, checkpoint: usize) {
        let (program, mode) = (self.program, self.sweep.engines.mode);
        let (part, lines) = (&program.parts[checkpoint], program.lines_of(checkpoint));
        if !self.filled.is_empty() {
            (self.filled - part.live).indices().for_each(|dead| self.set_slot(dead as Slot, None));
            self.filled = self.filled & part.live;
        }
        let differing = &self.memory.differing;
        let differs = |touched: &Touched| differing[touched.line] & touched.bytes != 0;
        let ignored = usize::from(defect!("lanes pass over a segment that loads their bytes"));
        if !self.filled.intersects(part.slots) && !lines.iter().skip(ignored).any(differs) {
            return;
        }
        let bytes = lines.iter().map(|touched| differing[touched.line] & touched.inputs);
        self.pattern.set(self.filled & part.slots, bytes);
        // In a debug build, even a short test meets compiled parts between interpreted ones.
        let is_eager =
            mode == Mode::AlwaysCompiled || cfg!(debug_assertions) && checkpoint % 3 == 1;
        if is_eager && program.cache.spend(checkpoint, &self.pattern, 0, 0) {
            self.compile(checkpoint);
        }
        if let Some(compiled) = program.cache.find(checkpoint, &self.pattern) {
            return self.run_compiled(&compiled, part.slots);
        }
        let before = self.rows.work;
        self.interpret(checkpoint);
        let (ops, passes) = (part.codes.len(), self.rows.work - before);
        let limit = PATIENCE[0] * ops + PATIENCE[1] * passes + PATIENCE[2];
        if mode == Mode::Automatic
            && program.cache.spend(checkpoint, &self.pattern, ops + PASS_TIME * passes, limit)
        {
            self.compile(checkpoint);
        }
    }

    #[inline(never)]
    fn compile(&self, checkpoint: usize) {
        let build = || compile(self.sweep, self.liveness, checkpoint, &self.pattern);
        self.program.cache.add(checkpoint, &self.pattern, build);
    }

    /// Runs a compiled part, which touches the slots `touched`.
    #[inline(always)]
    fn run_compiled(&mut self, compiled: &Compiled, touched: SlotSet) {
        let Compiled { code, effects } = compiled;
        for slot in self.pattern.slots.indices().map(|slot| slot as Slot) {
            if self.slot(slot) != Some(home_of(slot)) {
                self.rows.copy(home_of(slot), home_of(slot) + 1);
            }
            self.set_slot(slot, None);
        }
        self.rows.run(
            code,
            if effects.looks_up { self.program.all_tables(self.sweep) } else { &[0; 4] },
        );
        self.rows.work += effects.work;
        for slot in effects.slots.indices().map(|slot| slot as Slot) {
            self.set_slot(slot, Some(home_of(slot)));
        }
        self.filled = (self.filled - touched) | effects.slots;
        for &(line, stored, differing) in &effects.lines {
            self.memory.differing[line] = self.memory.differing[line] & !stored | differing;
        }
        if effects.has_guards {
            self.require_in_scratch(0);
        }
    }

    /// Ejects the lanes in which the row [`SCRATCH`] does not have the value `expected`.
    #[inline(always)]
    pub fn require_in_scratch(&mut self, expected: u32) {
        let results = self.rows.get(SCRATCH);
        let failed = |lane: usize| (results[lane] ^ expected) & self.on_path[lane];
        if (0..results.len().min(LANES)).fold(0, |any, lane| any | failed(lane)) != 0 {
            for lane in 0..self.rows.width {
                if self.rows.get(SCRATCH)[lane] != expected {
                    self.eject(lane);
                }
            }
        }
    }

    pub fn eject(&mut self, lane: usize) {
        if std::mem::take(&mut self.on_path[lane]) != 0 {
            self.left.push(lane);
        }
    }
}
