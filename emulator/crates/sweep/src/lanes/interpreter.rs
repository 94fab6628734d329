//! Executes the lanes' program on the rows of a batch, and on the golden values beside them.

use faultlab_uop::{Kind, Op, SLOTS, STATE_SLOTS, Slot, SlotSet, Uop, defect};
use faultlab_vector::{CHUNK, constant_row, row_constant, row_row};

use super::float::{FloatRows, Operation};
use super::memory::Memory;
use super::program::{LaneOp, LaneProgram, Part, Table};
use super::rows::{LANES, Pool, Row};
use super::vectors::look_up;
use crate::difference::{Cell, Difference, WORDS, word_of};
use crate::sweep::Sweep;

/// The cost of one table look-up, in passes over a row.
const LOOK_UP_WORK: usize = 4;
/// The cost of one floating-point function, in passes over a row.
const FLOAT_WORK: usize = 64;

/// The state of a batch. One thread uses it for many batches in turn.
pub struct Interpreter<'a> {
    sweep: &'a Sweep<'a>,
    program: &'a LaneProgram,
    pub pool: Pool,
    pub memory: Memory,
    pub slots: [Option<Row>; SLOTS],
    /// The state slots that have a row, between two parts of the program.
    filled: SlotSet,
    /// The golden value of each slot that is data.
    golden: [u32; SLOTS],
    /// The checkpoint that `golden` has reached.
    golden_at: Option<usize>,
    /// Allocated at the first floating-point operation.
    float: Option<Box<FloatRows>>,
    /// A mask that is all ones in each lane that is still on the golden path.
    on_path: [u32; LANES],
    /// The lanes that have left the path. The caller removes them from this list.
    pub left: Vec<usize>,
}

impl<'a> Interpreter<'a> {
    pub fn new(sweep: &'a Sweep<'a>, program: &'a LaneProgram) -> Self {
        Self {
            sweep,
            program,
            pool: Pool::default(),
            memory: Memory::new(sweep.start.ram.len()),
            slots: [const { None }; SLOTS],
            filled: SlotSet::EMPTY,
            golden: [0; SLOTS],
            golden_at: None,
            float: None,
            on_path: [u32::MAX; LANES],
            left: Vec::new(),
        }
    }

    /// Begins a batch of at least `lanes` lanes, which all have the golden values.
    pub fn begin(&mut self, lanes: usize) {
        self.slots.iter_mut().for_each(|slot| self.pool.release(slot.take()));
        self.memory.clear(&mut self.pool);
        (self.pool.width, self.pool.work) = (lanes.next_multiple_of(CHUNK), 0);
        (self.filled, self.golden_at, self.on_path) = (SlotSet::EMPTY, None, [u32::MAX; LANES]);
    }

    /// Applies a difference to its lane, which has held the golden values until now.
    #[inline(always)]
    pub fn join(&mut self, lane: usize, difference: &Difference) {
        let (checkpoints, at) = (&self.sweep.recording.checkpoints, difference.checkpoint);
        for (cell, bits) in difference.changes() {
            match cell {
                Cell::Slot(slot) => {
                    let golden = checkpoints.list[at].registers.slots[usize::from(slot)];
                    let row = self.slots[usize::from(slot)]
                        .get_or_insert_with(|| self.pool.make(|lanes| lanes.fill(golden)));
                    self.pool.edit(row)[lane] ^= bits;
                    self.filled.insert(slot);
                }
                Cell::Word(word) => {
                    let golden = || word_of(checkpoints.line(at, word / WORDS), word);
                    self.memory.invert(&mut self.pool, (word, lane), bits, golden);
                }
            }
        }
    }

    /// Goes from a checkpoint to the next.
    #[inline(always)]
    pub fn run(&mut self, checkpoint: usize) {
        let part = &self.program.parts[checkpoint];
        if !self.filled.is_empty() {
            (self.filled - part.live).indices().for_each(|dead| self.set(dead as Slot, None));
            self.filled = self.filled & part.live;
        }
        let differing = self.memory.differing();
        let differs = |&(line, bytes): &(u32, u64)| differing[line as usize] & bytes != 0;
        let ignored = usize::from(defect!("lanes pass over a segment that loads their bytes"));
        let mut lines = self.program.lines[part.lines.clone()].iter().skip(ignored);
        if self.filled.intersects(part.slots) || lines.any(differs) {
            self.execute(checkpoint, part);
        }
    }

    #[inline(always)]
    fn execute(&mut self, checkpoint: usize, part: &Part) {
        let golden = &self.sweep.recording.checkpoints.list[checkpoint].registers.slots;
        if self.golden_at.replace(checkpoint + 1) != Some(checkpoint) {
            self.golden[..STATE_SLOTS].copy_from_slice(golden);
        }
        debug_assert!(part.live.indices().all(|slot| self.golden[slot] == golden[slot]));
        let mut reader = self.program.read(part);
        while let Some(op) = reader.next() {
            let (dst, golden, row) = match *op {
                LaneOp::Compute(uop) => {
                    let (x, y) = self.operands(uop);
                    (uop.dst, uop.op.apply(x, y), self.compute(uop, x, y))
                }
                LaneOp::Copy { dst, source } => {
                    (dst, self.golden[usize::from(source)], self.slots[usize::from(source)].clone())
                }
                LaneOp::Float(uop) => (uop.dst, reader.argument(), self.compute_float(uop)),
                LaneOp::Load { slot, width } => {
                    let (offset, golden) = (reader.argument() as usize, reader.argument());
                    (slot, golden, self.memory.load(&mut self.pool, offset, width, golden))
                }
                LaneOp::Gather(table, uop) => {
                    let (golden, row) = self.gather(uop, self.program.tables[usize::from(table)]);
                    (uop.dst, golden, row)
                }
                LaneOp::Set(slot) => (slot, reader.argument(), None),
                LaneOp::Store { slot, width } => {
                    let (place, slot) = ((reader.argument() as usize, width), usize::from(slot));
                    let source = self.slots[slot].as_ref();
                    self.memory.store(&mut self.pool, place, source, self.golden[slot]);
                    continue;
                }
                LaneOp::Guard(uop) => {
                    if !defect!("a lane takes any branch") {
                        self.guard(uop);
                    }
                    continue;
                }
            };
            self.golden[usize::from(dst)] = golden;
            self.set(dst, row);
        }
        self.filled -= part.slots;
        let filled = part.slots.indices().filter(|&slot| self.slots[slot].is_some());
        self.filled.extend(filled.map(|slot| slot as Slot));
    }

    #[inline(always)]
    fn set(&mut self, slot: Slot, row: Option<Row>) {
        self.pool.replace(&mut self.slots[usize::from(slot)], row);
    }

    #[inline(always)]
    fn operands(&self, uop: Uop) -> (u32, u32) {
        (self.golden[usize::from(uop.a)], self.golden[usize::from(uop.b)].wrapping_add(uop.imm))
    }

    /// Returns the row of results, or `None` if the result is the golden one in every lane. `x` and
    /// `y` are the golden operands.
    #[inline(always)]
    fn compute(&mut self, uop: Uop, x: u32, y: u32) -> Option<Row> {
        let Uop { op, imm, .. } = uop;
        let pool = &mut self.pool;
        Some(match (&self.slots[usize::from(uop.a)], &self.slots[usize::from(uop.b)]) {
            (None, None) => return None,
            (Some(a), Some(b)) => pool.make(|lanes| row_row(op, lanes, &a[..], &b[..], imm)),
            (Some(_), None) if absorbs(op, y) => return None,
            (Some(a), None) if is_neutral(op, y) => a.clone(),
            (Some(a), None) => pool.make(|lanes| row_constant(op, lanes, &a[..], y)),
            (None, Some(_)) if commutes(op) && absorbs(op, x) => return None,
            (None, Some(b)) if commutes(op) && is_neutral(op, x) && imm == 0 => b.clone(),
            (None, Some(b)) => pool.make(|lanes| constant_row(op, lanes, x, &b[..], imm)),
        })
    }

    /// Works like `compute` for a floating-point micro-operation.
    #[inline(never)]
    fn compute_float(&mut self, uop: Uop) -> Option<Row> {
        let (x, y) = self.operands(uop);
        let (float, op) = (self.float.get_or_insert_with(FloatRows::new), &Operation { uop, x, y });
        let [a, b] =
            [uop.a, uop.b].map(|at| self.slots[usize::from(at)].as_ref().map(|row| &row.0));
        let words = match uop.op {
            Op::FloatOperands => {
                float.set_operands(op, [a, b]);
                return None;
            }
            Op::Float => {
                float.compute(op, b, self.pool.width).inspect(|_| self.pool.work += FLOAT_WORK)?
            }
            // If the function's slot has no row, the lanes may not have computed the function.
            _ => a.and(float.part(op))?,
        };
        Some(self.pool.make(|lanes| lanes.copy_from_slice(&words[..lanes.len()])))
    }

    #[inline(always)]
    fn guard(&mut self, uop: Uop) {
        let (x, y) = self.operands(uop);
        let Some(row) = self.compute(uop, x, y) else { return };
        let (results, golden) = (&row[..self.pool.width], uop.op.apply(x, y));
        let lanes = results.iter().zip(&self.on_path);
        if lanes.fold(0, |any, (result, on_path)| any | (result ^ golden) & on_path) != 0 {
            for (lane, _) in results.iter().enumerate().filter(|(_, result)| **result != golden) {
                self.eject(lane);
            }
        }
        self.pool.release(Some(row));
    }

    /// Returns the golden value of a load from a table, and its row.
    #[inline(always)]
    fn gather(&mut self, uop: Uop, table: Table) -> (u32, Option<Row>) {
        let Table { region, in_ram } = table;
        let Kind::Load(width) = uop.op.kind() else { unreachable!("a gather is a load") };
        let (sweep, (x, y)) = (self.sweep, self.operands(uop));
        let recorded = x.wrapping_add(y);
        let contents = if in_ram { &sweep.start.ram } else { &sweep.program.map.flash };
        let at = region.find(recorded, width).expect("the golden address is in the table");
        let golden =
            (at..at + width).rev().fold(0, |value, at| value << 8 | u32::from(contents[at]));
        let Some(mut row) = self.compute(uop, x, y) else {
            let own = in_ram.then(|| self.memory.load(&mut self.pool, at, width as u8, golden));
            return (golden, own.flatten());
        };
        self.pool.work += LOOK_UP_WORK;
        let addresses = self.pool.edit(&mut row);
        for (address, on_path) in addresses.iter_mut().zip(&self.on_path) {
            *address = *address & on_path | recorded & !on_path;
        }
        let shared = !(in_ram && self.memory.may_differ(table.bytes()))
            || defect!("lanes share a table that one of them has changed");
        let found = shared
            && match (width, &contents[table.bytes()]) {
                (1, bytes) => look_up::<1>(addresses, bytes, region.start, recorded),
                (2, bytes) => look_up::<2>(addresses, bytes, region.start, recorded),
                (_, bytes) => look_up::<4>(addresses, bytes, region.start, recorded),
            };
        for (lane, value) in addresses.iter_mut().enumerate().take_while(|_| !found) {
            let aligned = (*value ^ recorded) & (width as u32 - 1) == 0;
            let Some(offset) = region.find(*value, width).filter(|_| aligned) else {
                if !defect!("a lane stays on the path when it leaves its table") {
                    self.eject(lane);
                }
                continue;
            };
            *value = (offset..offset + width).rev().fold(0, |value, at| {
                let own = in_ram.then(|| self.memory.byte(at)).flatten();
                let own = own.filter(|_| !defect!("a gather ignores the lane's own table"));
                let byte = own.map_or(contents[at], |(row, shift)| (row[lane] >> shift) as u8);
                value << 8 | u32::from(byte)
            });
        }
        (golden, Some(row))
    }

    fn eject(&mut self, lane: usize) {
        if std::mem::take(&mut self.on_path[lane]) != 0 {
            self.left.push(lane);
        }
    }
}

/// Returns whether `op(x, y)` is the same for every `x`.
#[inline(always)]
fn absorbs(op: Op, y: u32) -> bool {
    matches!((y, op), (0, Op::And | Op::Mul) | (u32::MAX, Op::AndNot | Op::Or))
}

/// Returns whether `op(x, y)` is `x` for every `x`.
#[inline(always)]
fn is_neutral(op: Op, y: u32) -> bool {
    matches!(
        (y, op),
        (0, Op::Add | Op::Sub | Op::Or | Op::Xor | Op::AndNot | Op::Shl | Op::Shr | Op::Sar)
            | (1, Op::Mul)
            | (u32::MAX, Op::And)
    )
}

#[inline(always)]
fn commutes(op: Op) -> bool {
    matches!(op, Op::Add | Op::Mul | Op::And | Op::Or | Op::Xor)
        || op == Op::Sub && defect!("the lanes take 0 - x for x")
}
