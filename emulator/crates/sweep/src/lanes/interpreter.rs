//! Interprets a part of the lanes' program on the rows of a batch, and on the golden values beside
//! them. It serves the parts that are not compiled, and every part on hosts without AVX2.

use faultlab_machine::memory::value_of;
use faultlab_uop::{Kind, Op, STATE_SLOTS, Slot, Uop, defect};
use faultlab_vector::{constant_row, row_constant, row_row};

use super::float::{FloatRows, Operation};
use super::program::{LaneOp, Table};
use super::rows::{LANES, Row, SCRATCH, home_of};
use super::state::State;
use super::vectors::look_up;

/// The cost of one table look-up, in passes over a row.
pub const LOOK_UP_WORK: usize = 4;
/// The cost of one floating-point function, in passes over a row.
const FLOAT_WORK: usize = 64;

impl State<'_> {
    #[inline(always)]
    pub fn interpret(&mut self, checkpoint: usize) {
        let (program, checkpoints) = (self.program, &self.sweep.recording.checkpoints);
        let (part, golden) =
            (&program.parts[checkpoint], &checkpoints.list[checkpoint].registers.slots);
        if self.golden_at.replace(checkpoint + 1) != Some(checkpoint) {
            self.golden[..STATE_SLOTS].copy_from_slice(golden);
        }
        debug_assert!(part.live.indices().all(|slot| self.golden[slot] == golden[slot]));
        let mut reader = program.read(checkpoint);
        while let Some(op) = reader.next() {
            let (dst, golden, row) = match *op {
                LaneOp::Compute(uop) => {
                    let (x, y) = self.operands(uop);
                    (uop.dst, uop.op.apply(x, y), self.compute(self.target(uop.dst), uop, x, y))
                }
                LaneOp::Copy { dst, source } => {
                    let row = self.slot(source).map(|row| self.copy(self.target(dst), row));
                    (dst, self.golden[usize::from(source)], row)
                }
                LaneOp::Float(uop) => (uop.dst, reader.argument(), self.compute_float(uop)),
                LaneOp::Load { slot, width } => {
                    let (place, golden) = ((reader.argument() as usize, width), reader.argument());
                    (slot, golden, self.memory.load(&mut self.rows, home_of(slot), place, golden))
                }
                LaneOp::Gather(table, uop) => {
                    let (golden, row) = self.gather(uop, program.tables[usize::from(table)]);
                    (uop.dst, golden, row)
                }
                LaneOp::Set(slot) => (slot, reader.argument(), None),
                LaneOp::Store { slot, width } => {
                    let (place, source) = ((reader.argument() as usize, width), self.slot(slot));
                    self.memory.store(
                        &mut self.rows,
                        source,
                        place,
                        self.golden[usize::from(slot)],
                    );
                    continue;
                }
                LaneOp::Guard(uop) => {
                    let (x, y) = self.operands(uop);
                    if self.compute(SCRATCH, uop, x, y).is_some()
                        && !defect!("a lane takes any branch")
                    {
                        self.require_in_scratch(uop.op.apply(x, y));
                    }
                    continue;
                }
            };
            self.golden[usize::from(dst)] = golden;
            self.set_slot(dst, row);
        }
        self.filled -= part.slots;
        for slot in part.slots.indices().map(|slot| slot as Slot) {
            self.filled.extend(self.slot(slot).map(|_| slot));
        }
    }

    /// Returns the row for a slot's next value, which is not the one that has its current value.
    #[inline(always)]
    fn target(&self, slot: Slot) -> Row {
        home_of(slot) + usize::from(self.slot(slot) == Some(home_of(slot)))
    }

    #[inline(always)]
    fn copy(&mut self, target: Row, source: Row) -> Row {
        self.rows.copy(target, source);
        target
    }

    #[inline(always)]
    fn operands(&self, uop: Uop) -> (u32, u32) {
        (self.golden[usize::from(uop.a)], self.golden[usize::from(uop.b)].wrapping_add(uop.imm))
    }

    /// Computes the row `target`, and returns it. Returns `None` if the result is the golden one in
    /// every lane. `x` and `y` are the golden operands.
    #[inline(always)]
    fn compute(&mut self, target: Row, uop: Uop, x: u32, y: u32) -> Option<Row> {
        let Uop { op, imm, .. } = uop;
        match (self.slot(uop.a), self.slot(uop.b)) {
            (None, None) => return None,
            (Some(_), None) if absorbs(op, y) => return None,
            (None, Some(_)) if commutes(op) && absorbs(op, x) => return None,
            (Some(a), Some(b)) => {
                let (results, a, b) = self.rows.pass(target, a, b);
                row_row(op, results, a, b, imm);
            }
            (Some(a), None) => {
                let (results, a, _) = self.rows.pass(target, a, a);
                row_constant(op, results, a, y);
            }
            (None, Some(b)) => {
                let (results, b, _) = self.rows.pass(target, b, b);
                constant_row(op, results, x, b, imm);
            }
        }
        Some(target)
    }

    /// Works like `compute` for a floating-point micro-operation.
    #[inline(never)]
    fn compute_float(&mut self, uop: Uop) -> Option<Row> {
        let ((x, y), target) = (self.operands(uop), self.target(uop.dst));
        let [a, b] = [uop.a, uop.b].map(|slot| self.slot(slot));
        let [a, b] = [a, b].map(|row| Some(self.rows.get(row?)));
        let (float, op) = (self.float.get_or_insert_with(FloatRows::new), &Operation { uop, x, y });
        let words = match uop.op {
            Op::FloatOperands => {
                float.set_operands(op, [a, b]);
                return None;
            }
            Op::Float => {
                float.compute(op, b, self.rows.width).inspect(|_| self.rows.work += FLOAT_WORK)?
            }
            // If the function's slot has no row, the lanes may not have computed the function.
            _ => a.and(float.part(op))?,
        };
        let results = self.rows.get_mut(target);
        results.copy_from_slice(&words[..results.len()]);
        Some(target)
    }

    /// Returns the golden value of a load from a table, and its row.
    #[inline(always)]
    fn gather(&mut self, uop: Uop, table: Table) -> (u32, Option<Row>) {
        let (Table { region, in_ram }, contents) = (table, table.contents(self.sweep));
        let Kind::Load(width) = uop.op.kind() else { unreachable!("a gather is a load") };
        let ((x, y), target) = (self.operands(uop), self.target(uop.dst));
        let recorded = x.wrapping_add(y);
        let at = region.find(recorded, width).expect("the golden address is in the table");
        let golden = value_of(&contents[at..at + width]);
        if self.compute(target, uop, x, y).is_none() {
            let load = || self.memory.load(&mut self.rows, target, (at, width as u8), golden);
            return (golden, in_ram.then(load).flatten());
        }
        self.rows.work += LOOK_UP_WORK;
        let addresses = self.rows.get_mut(target);
        for lane in 0..addresses.len().min(LANES) {
            addresses[lane] = addresses[lane] & self.on_path[lane] | recorded & !self.on_path[lane];
        }
        let shared = !(in_ram && self.memory.may_differ(table.bytes()))
            || defect!("lanes share a table that one of them has changed");
        let found = shared
            && match (width, &contents[table.bytes()]) {
                (1, bytes) => look_up::<1>(addresses, bytes, region.start, recorded),
                (2, bytes) => look_up::<2>(addresses, bytes, region.start, recorded),
                (_, bytes) => look_up::<4>(addresses, bytes, region.start, recorded),
            };
        if !found {
            self.gather_each_lane(target, table, width, recorded);
        }
        (golden, Some(target))
    }

    /// Replaces each address in the row `target` with the entry of the lane's own table, and ejects
    /// the lanes that are outside the table.
    #[inline(never)]
    fn gather_each_lane(&mut self, target: Row, table: Table, width: usize, recorded: u32) {
        let contents = table.contents(self.sweep);
        for lane in 0..self.rows.width {
            let address = self.rows.get(target)[lane];
            let aligned = (address ^ recorded) & (width as u32 - 1) == 0;
            let Some(offset) = table.region.find(address, width).filter(|_| aligned) else {
                if !defect!("a lane stays on the path when it leaves its table") {
                    self.eject(lane);
                }
                continue;
            };
            self.rows.get_mut(target)[lane] =
                (offset..offset + width).rev().fold(0, |value, at| {
                    let own = table.in_ram.then(|| self.memory.byte(at)).flatten();
                    let own = own.filter(|_| !defect!("a gather ignores the lane's own table"));
                    let byte = own.map(|(row, shift)| (self.rows.get(row)[lane] >> shift) as u8);
                    value << 8 | u32::from(byte.unwrap_or(contents[at]))
                });
        }
    }
}

/// Returns whether `op(x, y)` is the same for every `x`.
#[inline(always)]
fn absorbs(op: Op, y: u32) -> bool {
    matches!((y, op), (0, Op::And | Op::Mul) | (u32::MAX, Op::AndNot | Op::Or))
}

#[inline(always)]
fn commutes(op: Op) -> bool {
    matches!(op, Op::And | Op::Mul | Op::Or)
}
