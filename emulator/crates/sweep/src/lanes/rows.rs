//! The values of a batch of lanes, and the operations on them.
//!
//! A *row* holds the value of one location in every lane. A location has a row only while some lane
//! may differ there. Any other location has the recorded value in every lane, and an operation on
//! such locations costs nothing.

use faultlab_machine::memory::{line_masks, value_of};
use faultlab_uop::{Kind, LINE, Op, Slot, SlotSet, defect};
use faultlab_vector::{constant_row, row_constant, row_row};

use super::float::FloatRows;
use super::program::{LaneOp, LaneProgram, Recorded, Table, Transfer};
use super::vectors::{Bytes, LANES, Words, look_up};
use crate::sweep::Sweep;

/// The cost of one table look-up, in operations on rows.
const LOOK_UP_WORK: usize = 4;

/// How many operations on rows cost as much as one floating-point function.
const FLOAT_WORK: usize = 64;

#[repr(align(64))]
struct Aligned(Words);

type Row = Box<Aligned>;

pub struct Rows<'a> {
    sweep: &'a Sweep<'a>,
    tables: &'a [Table],
    /// The number of lanes in use. The other lanes keep the recorded values.
    lanes: usize,
    slots: [Option<Row>; 256],
    /// The slots that may have a row.
    filled: SlotSet,
    unused: Vec<Row>,
    /// Allocated at the first floating-point operation.
    float: Option<Box<FloatRows>>,
    /// For each line of the RAM, a mask of the bytes that have a row. `bytes` holds those rows.
    differing: Vec<u64>,
    bytes: Vec<Vec<Bytes>>,
    /// A mask that is all ones in each lane that is still on the golden path.
    on_path: Row,
    /// The lanes that have left the path. The caller removes them from this list.
    pub left: Vec<usize>,
    /// The number of operations on rows so far.
    pub work: usize,
}

impl<'a> Rows<'a> {
    pub fn new(sweep: &'a Sweep<'a>, tables: &'a [Table], lanes: usize) -> Self {
        let lines = sweep.start.ram.len().div_ceil(LINE);
        Self {
            sweep,
            tables,
            lanes,
            slots: [const { None }; 256],
            filled: SlotSet::EMPTY,
            unused: Vec::new(),
            float: None,
            differing: vec![0; lines],
            bytes: vec![Vec::new(); lines],
            on_path: Box::new(Aligned([u32::MAX; LANES])),
            left: Vec::new(),
            work: 0,
        }
    }

    #[inline(always)]
    pub fn slot(&self, slot: usize) -> Option<&Words> {
        self.slots[slot].as_ref().map(|row| &row.0)
    }

    #[inline(always)]
    pub fn byte(&self, offset: usize) -> Option<&Bytes> {
        let (line, byte) = (offset / LINE, offset % LINE);
        (self.differing[line] >> byte & 1 != 0).then(|| &self.bytes[line][byte])
    }

    /// Returns a mask of the bytes of a line that have rows.
    pub fn differing(&self, line: usize) -> u64 {
        self.differing[line]
    }

    /// Returns the row of a slot, which is first filled with `golden` if the slot has none.
    #[inline(always)]
    pub fn slot_mut(&mut self, slot: Slot, golden: u32) -> &mut Words {
        self.filled.insert(slot);
        &mut self.slots[usize::from(slot)]
            .get_or_insert_with(|| Box::new(Aligned([golden; LANES])))
            .0
    }

    #[inline(always)]
    pub fn byte_mut(&mut self, offset: usize, golden: u8) -> &mut Bytes {
        let (line, bit) = (&mut self.differing[offset / LINE], 1 << (offset % LINE));
        let row = Self::place(&mut self.bytes, offset);
        if *line & bit == 0 {
            *line |= bit;
            *row = Bytes::all(golden);
        }
        row
    }

    #[inline(always)]
    fn place(bytes: &mut [Vec<Bytes>], offset: usize) -> &mut Bytes {
        let line = &mut bytes[offset / LINE];
        if line.is_empty() {
            line.resize(LINE, Bytes::all(0));
        }
        &mut line[offset % LINE]
    }

    /// Runs one segment. `live` is the set of slots that are data at its start.
    #[inline(always)]
    pub fn run(&mut self, program: &LaneProgram, live: SlotSet) {
        for slot in self.filled.indices() {
            if !live.contains(slot as Slot) || self.slots[slot].is_none() {
                self.set(slot as Slot, None);
                self.filled.remove(slot as Slot);
            }
        }
        let differs = |&(line, bytes): &(u32, u64)| self.differing[line as usize] & bytes != 0;
        let ignored = usize::from(defect!("lanes pass over a segment that loads their bytes"));
        if self.filled.intersects(program.slots) || program.lines.iter().skip(ignored).any(differs)
        {
            self.filled |= program.slots;
            for op in &program.ops {
                self.perform(op);
            }
        }
    }

    #[inline(always)]
    fn perform(&mut self, op: &LaneOp) {
        let (dst, row) = match op {
            LaneOp::Compute(op) if op.uop.op.is_float() => (op.uop.dst, self.compute_float(op)),
            LaneOp::Compute(op) => (op.uop.dst, self.compute(op)),
            LaneOp::Load(transfer) => (transfer.slot, self.load(*transfer)),
            LaneOp::Gather(table, op) => (op.uop.dst, self.gather(op, usize::from(*table))),
            LaneOp::ResetSlot(slot) => (*slot, None),
            LaneOp::Store(transfer) => return self.store(*transfer),
            LaneOp::ResetBytes(transfer) => return self.reset(*transfer),
            LaneOp::Guard(_) if defect!("a lane takes any branch") => return,
            LaneOp::Guard(op) => return self.guard(op),
        };
        self.set(dst, row);
    }

    #[inline(always)]
    fn set(&mut self, slot: Slot, row: Option<Row>) {
        if let Some(old) = std::mem::replace(&mut self.slots[usize::from(slot)], row) {
            self.unused.push(old);
        }
    }

    #[inline(always)]
    fn fresh(&mut self) -> Row {
        self.work += 1;
        self.unused.pop().unwrap_or_else(|| Box::new(Aligned([0; LANES])))
    }

    /// Returns the row of results, or `None` if the result is the recorded one in every lane.
    #[inline(always)]
    fn compute(&mut self, op: &Recorded) -> Option<Row> {
        let (a, b) = (usize::from(op.uop.a), usize::from(op.uop.b));
        if self.slots[a].is_none() && self.slots[b].is_none() {
            return None;
        }
        let mut row = self.fresh();
        let results = &mut row.0;
        match (self.slot(a), self.slot(b)) {
            (Some(a), Some(b)) => row_row(op.uop.op, results, a, b, op.uop.imm),
            (Some(a), None) => row_constant(op.uop.op, results, a, op.y),
            (None, Some(b)) => constant_row(op.uop.op, results, op.x, b, op.uop.imm),
            (None, None) => unreachable!("at least one operand has a row"),
        }
        Some(row)
    }

    /// Works like `compute` for a floating-point micro-operation.
    #[inline(never)]
    fn compute_float(&mut self, op: &Recorded) -> Option<Row> {
        let float = self.float.get_or_insert_with(FloatRows::new);
        let [a, b] =
            [op.uop.a, op.uop.b].map(|at| self.slots[usize::from(at)].as_ref().map(|row| &row.0));
        let words = match op.uop.op {
            Op::FloatOperands => {
                float.set_operands(op, [a, b]);
                return None;
            }
            Op::Float => float.compute(op, b, self.lanes).inspect(|_| self.work += FLOAT_WORK)?,
            // If the function's slot has no row, the lanes may not have computed the function.
            _ => a.and(float.part(op))?,
        };
        let mut row = self.unused.pop().unwrap_or_else(|| Box::new(Aligned([0; LANES])));
        row.0 = *words;
        Some(row)
    }

    #[inline(always)]
    fn load(&mut self, transfer: Transfer) -> Option<Row> {
        let first = transfer.bytes().find(|&offset| self.byte(offset).is_some())?;
        let mut row = self.fresh();
        for offset in first..transfer.bytes().end {
            let Some(bytes) = self.byte(offset) else { continue };
            let shift = 8 * (offset - transfer.bytes().start);
            let merge = |old: u32, new: u32| old & !(0xff << shift) | new << shift;
            let words = &mut row.0;
            if transfer.width == 1 {
                bytes.widen(words, |_, new| new);
            } else if offset == first {
                bytes.widen(words, |_, new| merge(transfer.value, new));
            } else {
                bytes.widen(words, merge);
            }
        }
        Some(row)
    }

    #[inline(always)]
    fn store(&mut self, transfer: Transfer) {
        if !defect!("a store of the golden value keeps the old difference") {
            self.reset(transfer);
        }
        let Some(source) = &self.slots[usize::from(transfer.slot)] else { return };
        for (shift, offset) in (0..).step_by(8).zip(transfer.bytes()) {
            let (row, words) = (Self::place(&mut self.bytes, offset), &source.0);
            let differs = row.narrow(words, shift, (transfer.value >> shift) as u8);
            self.differing[offset / LINE] |= u64::from(differs) << (offset % LINE);
            self.work += 1;
        }
    }

    #[inline(always)]
    fn reset(&mut self, transfer: Transfer) {
        for offset in transfer.bytes() {
            self.differing[offset / LINE] &= !(1 << (offset % LINE));
        }
    }

    #[inline(always)]
    fn guard(&mut self, op: &Recorded) {
        let Some(row) = self.compute(op) else { return };
        let (results, recorded) = (&row.0, op.uop.op.apply(op.x, op.y));
        let lanes = results.iter().zip(&self.on_path.0);
        if lanes.fold(0, |any, (result, on_path)| any | (result ^ recorded) & on_path) != 0 {
            for (lane, _) in results.iter().enumerate().filter(|(_, result)| **result != recorded) {
                self.eject(lane);
            }
        }
        self.unused.push(row);
    }

    #[inline(always)]
    fn gather(&mut self, op: &Recorded, table: usize) -> Option<Row> {
        let table @ Table { region, in_ram } = self.tables[table];
        let Kind::Load(width) = op.uop.op.kind() else { unreachable!("a gather is a load") };
        let (sweep, recorded) = (self.sweep, op.x.wrapping_add(op.y));
        let contents = if in_ram { &sweep.start.ram } else { &sweep.program.map.flash };
        let at = region.find(recorded, width).expect("the recorded address is in the table");
        let value = value_of(&contents[at..at + width]);
        let Some(mut row) = self.compute(op) else {
            let (slot, width, offset) = (op.uop.dst, width as u8, at as u32);
            return if in_ram { self.load(Transfer { slot, width, offset, value }) } else { None };
        };
        self.work += LOOK_UP_WORK;
        let (addresses, unused) = row.0.split_at_mut(self.lanes);
        unused.fill(value);
        for (address, on_path) in addresses.iter_mut().zip(&self.on_path.0) {
            *address = *address & on_path | recorded & !on_path;
        }
        let changed = |(line, bytes): (usize, u64)| self.differing[line] & bytes != 0;
        let shared = !(in_ram && line_masks(table.bytes()).any(changed))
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
                let own = in_ram.then(|| self.byte(at)).flatten();
                let own = own.filter(|_| !defect!("a gather ignores the lane's own table"));
                value << 8 | u32::from(own.map_or(contents[at], |row| row.get(lane)))
            });
        }
        Some(row)
    }

    fn eject(&mut self, lane: usize) {
        if std::mem::take(&mut self.on_path.0[lane]) != 0 {
            self.left.push(lane);
        }
    }
}
