//! Carries many differences along the fault-free path at once, over its data operations alone.
//!
//! A location has a row of values only while some lane may differ there. Any other location has
//! the recorded value in every lane, and an operation on such locations costs nothing.

use multiversion::multiversion;

use super::liveness::Liveness;
use super::rejoin::{Change, Difference};
use crate::machine::Event;
use crate::memory::{Region, value_of};
use crate::sweep::Sweep;
use crate::uop::{Kernel, Kind, SLOTS};

pub const LANES: usize = 256;
/// Rows grow by so many lanes at a time, as those join.
const GROUP: usize = 32;

#[derive(Clone, Copy)]
pub enum Action {
    Compute,
    /// From and to the bytes of RAM at `place`.
    Load,
    Store,
    /// A load from the table `place`, at an address that may differ between lanes.
    Gather,
    /// A lane in which the result is not the recorded one has left the path.
    Guard,
    /// The destination gets the recorded value in every lane.
    ResetSlot,
    ResetBytes,
}

#[derive(Clone, Copy)]
pub struct LaneOp {
    pub action: Action,
    pub event: Event,
    pub place: u32,
}

/// Memory that the fault-free run never writes.
#[derive(Clone, Copy)]
pub struct Table {
    pub region: Region,
    pub in_ram: bool,
}

/// A lane's outputs, or the checkpoint after which it left the path.
pub type LaneResult = Result<Vec<u8>, usize>;

/// Needs at most [`LANES`] differences, in the order of their checkpoints.
#[multiversion(targets("x86_64+avx2", "aarch64+neon"))]
pub fn run(sweep: &Sweep, liveness: &Liveness, differences: &[&Difference]) -> Vec<LaneResult> {
    let mut lanes = Lanes::new(sweep, &liveness.tables, differences.len());
    let mut waiting = differences.iter().enumerate().peekable();
    let segments = liveness.segments.iter().enumerate();
    for (checkpoint, segment) in segments.skip(differences[0].checkpoint) {
        lanes.checkpoint = checkpoint;
        while let Some((lane, difference)) = waiting.next_if(|(_, d)| d.checkpoint == checkpoint) {
            lanes.join(lane, difference);
        }
        for op in &segment.ops {
            lanes.perform(op);
        }
        if lanes.remaining == 0 {
            break;
        }
    }
    (0..differences.len()).map(|lane| lanes.result(lane)).collect()
}

struct Lanes<'a> {
    sweep: &'a Sweep<'a>,
    tables: &'a [Table],
    width: usize,
    /// Rows are made on first use, and hold values only while their location is marked.
    slots: Vec<Vec<u32>>,
    slot_differs: [bool; 256],
    bytes: Vec<Vec<u8>>,
    byte_differs: Vec<bool>,
    /// Where a result is built before it is swapped into its slot.
    spare: Vec<u32>,
    checkpoint: usize,
    left_after: Vec<Option<usize>>,
    remaining: usize,
}

impl<'a> Lanes<'a> {
    fn new(sweep: &'a Sweep<'a>, tables: &'a [Table], count: usize) -> Self {
        let (width, size) = (GROUP, sweep.start.ram.len());
        Self {
            sweep,
            tables,
            width,
            slots: vec![Vec::new(); SLOTS],
            slot_differs: [false; 256],
            bytes: vec![Vec::new(); size],
            byte_differs: vec![false; size],
            spare: vec![0; width],
            checkpoint: 0,
            left_after: vec![None; LANES],
            remaining: count,
        }
    }

    /// Until it joins, a lane has computed the fault-free values.
    fn join(&mut self, lane: usize, difference: &Difference) {
        if lane + 1 == self.width && self.width < LANES {
            self.widen();
        }
        let golden = &self.sweep.recording.checkpoints.list[difference.checkpoint].registers;
        for &change in &difference.changes {
            match change {
                Change::Slot { slot, value } => {
                    let slot = usize::from(slot);
                    if !std::mem::replace(&mut self.slot_differs[slot], true) {
                        self.slots[slot] = vec![golden.slots[slot]; self.width];
                    }
                    self.slots[slot][lane] = value;
                }
                Change::Byte { offset, value, golden } => {
                    let offset = offset as usize;
                    if !std::mem::replace(&mut self.byte_differs[offset], true) {
                        self.bytes[offset] = vec![golden; self.width];
                    }
                    self.bytes[offset][lane] = value;
                }
            }
        }
    }

    /// The last lane has not joined, so the new ones get its fault-free values.
    fn widen(&mut self) {
        fn extend<T: Copy>(rows: &mut [Vec<T>], marks: &[bool], width: usize) {
            for (row, _) in rows.iter_mut().zip(marks).filter(|(_, marked)| **marked) {
                row.resize(width + GROUP, row[width - 1]);
            }
        }
        extend(&mut self.slots, &self.slot_differs, self.width);
        extend(&mut self.bytes, &self.byte_differs, self.width);
        self.width += GROUP;
        self.spare.resize(self.width, 0);
    }

    fn result(&self, lane: usize) -> LaneResult {
        let Sweep { start, golden, .. } = self.sweep;
        let byte =
            |at: usize| if self.byte_differs[at] { self.bytes[at][lane] } else { golden.ram[at] };
        let slot =
            |at: usize| if self.slot_differs[at] { self.slots[at][lane] } else { golden.slots[at] };
        self.left_after[lane].map_or_else(|| Ok(start.read_outputs(&golden.run, byte, slot)), Err)
    }

    #[inline(always)]
    fn perform(&mut self, &LaneOp { action, ref event, place }: &LaneOp) {
        let (dst, place) = (usize::from(event.uop.dst), place as usize);
        let differs = match action {
            Action::Compute => self.compute(event),
            Action::Load => self.load(event, place),
            Action::Gather => self.gather(event, place),
            Action::ResetSlot => false,
            Action::Store if self.slot_differs[dst] => return self.store(event, place),
            Action::Store | Action::ResetBytes => {
                return (0..width_of(event))
                    .for_each(|byte| self.byte_differs[place + byte] = false);
            }
            Action::Guard => return self.guard(event),
        };
        self.slot_differs[dst] = differs;
        if differs {
            std::mem::swap(&mut self.slots[dst], &mut self.spare);
            self.spare.resize(self.width, 0);
        }
    }

    /// Puts the operation's results into `spare`, unless they are the recorded one in every lane.
    #[inline(always)]
    fn compute(&mut self, event: &Event) -> bool {
        let row =
            |slot: u8| self.slot_differs[slot as usize].then(|| &self.slots[slot as usize][..]);
        let (a, b) = (row(event.uop.a), row(event.uop.b));
        let differs = a.is_some() || b.is_some();
        if differs {
            event.uop.op.specialise(Rows { results: &mut self.spare, a, b, event });
        }
        differs
    }

    #[inline(always)]
    fn load(&mut self, event: &Event, offset: usize) -> bool {
        let mut differs = false;
        for byte in 0..width_of(event) {
            if self.byte_differs[offset + byte] {
                let (shift, row) = (8 * byte, &self.bytes[offset + byte]);
                let merge = |old: u32, new: u8| old & !(0xff << shift) | u32::from(new) << shift;
                let lanes = self.spare.iter_mut().zip(row);
                if std::mem::replace(&mut differs, true) {
                    lanes.for_each(|(value, &new)| *value = merge(*value, new));
                } else {
                    lanes.for_each(|(value, &new)| *value = merge(event.value, new));
                }
            }
        }
        differs
    }

    #[inline(always)]
    fn store(&mut self, event: &Event, offset: usize) {
        let source = &self.slots[usize::from(event.uop.dst)];
        for byte in 0..width_of(event) {
            let (shift, row) = (8 * byte, &mut self.bytes[offset + byte]);
            let golden = (event.value >> shift) as u8;
            row.resize(self.width, 0);
            row.iter_mut().zip(source).for_each(|(new, value)| *new = (value >> shift) as u8);
            self.byte_differs[offset + byte] =
                row.iter().fold(0, |any, new| any | new ^ golden) != 0;
        }
    }

    #[inline(always)]
    fn guard(&mut self, event: &Event) {
        if self.compute(event)
            && self.spare.iter().fold(0, |any, value| any | value ^ event.value) != 0
        {
            for lane in 0..self.width {
                if self.spare[lane] != event.value {
                    self.eject(lane);
                }
            }
        }
    }

    #[inline(always)]
    fn gather(&mut self, event: &Event, table: usize) -> bool {
        let Table { region, in_ram } = self.tables[table];
        let (address, width) = (event.x.wrapping_add(event.y), width_of(event));
        if !self.compute(event) {
            let offset = region.find(address, width).expect("the recorded address is in its table");
            return in_ram && self.load(event, offset);
        }
        let contents = if in_ram { &self.sweep.start.ram } else { &self.sweep.program.map.flash };
        let table = region.offset as usize..(region.offset + region.size) as usize;
        if !(in_ram && self.byte_differs[table.clone()].iter().fold(false, |any, &own| any | own)) {
            let found = match width {
                1 => look_up::<1>(&mut self.spare, &contents[table], region.start, address),
                2 => look_up::<2>(&mut self.spare, &contents[table], region.start, address),
                _ => look_up::<4>(&mut self.spare, &contents[table], region.start, address),
            };
            if found {
                return true;
            }
        }
        for lane in 0..self.width {
            let aligned = (self.spare[lane] ^ address) & (width as u32 - 1) == 0;
            let Some(offset) = region.find(self.spare[lane], width).filter(|_| aligned) else {
                self.eject(lane);
                continue;
            };
            self.spare[lane] = (offset..offset + width).rev().fold(0, |value, at| {
                let own = in_ram && self.byte_differs[at];
                value << 8 | u32::from(if own { self.bytes[at][lane] } else { contents[at] })
            });
        }
        true
    }

    fn eject(&mut self, lane: usize) {
        if self.left_after[lane].is_none() {
            self.left_after[lane] = Some(self.checkpoint);
            self.remaining -= 1;
        }
    }
}

/// Replaces each address with what a table that all lanes share has there, unless one lies outside
/// it or is aligned otherwise than the `recorded` one.
#[inline(always)]
fn look_up<const WIDTH: usize>(row: &mut [u32], table: &[u8], start: u32, recorded: u32) -> bool {
    let furthest = row.iter().fold(0, |most, at| at.wrapping_sub(start).max(most)) as usize;
    let skew = row.iter().fold(0, |any, at| any | at ^ recorded) as usize % WIDTH;
    let inside = furthest + WIDTH <= table.len() && skew == 0;
    if inside {
        for value in row {
            *value = value_of(&table[value.wrapping_sub(start) as usize..][..WIDTH]);
        }
    }
    inside
}

#[inline(always)]
fn width_of(event: &Event) -> usize {
    match event.uop.op.kind() {
        Kind::Load(width) | Kind::Store(width) => width,
        Kind::Arithmetic | Kind::Decision => unreachable!("only an access has a width"),
    }
}

/// One operation over all lanes. An operand without a row has its recorded value.
struct Rows<'a> {
    results: &'a mut [u32],
    a: Option<&'a [u32]>,
    b: Option<&'a [u32]>,
    event: &'a Event,
}

impl Kernel for Rows<'_> {
    #[inline(always)]
    fn run(self, function: impl Fn(u32, u32) -> u32) {
        let Event { x, y, uop, .. } = *self.event;
        let results = self.results.iter_mut();
        match (self.a, self.b) {
            (Some(a), Some(b)) => {
                for ((result, &x), &b) in results.zip(a).zip(b) {
                    *result = function(x, b.wrapping_add(uop.imm));
                }
            }
            (Some(a), None) => {
                for (result, &x) in results.zip(a) {
                    *result = function(x, y);
                }
            }
            (None, b) => {
                for (result, &b) in results.zip(b.unwrap_or_default()) {
                    *result = function(x, b.wrapping_add(uop.imm));
                }
            }
        }
    }
}
