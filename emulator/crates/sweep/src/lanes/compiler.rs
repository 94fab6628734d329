//! Compiles a part of the lanes' program for one *pattern*: the set of its inputs that have rows.
//!
//! All other inputs are constants, so what depends only on them costs nothing. Values stay in the
//! host's registers, and only those that are live at the next checkpoint reach their rows.

use std::collections::BTreeMap;

use faultlab_machine::memory::value_of;
use faultlab_masked::straight::Value::Constant;
use faultlab_masked::straight::{Builder, Listing, Value};
use faultlab_uop::{Kind, LINE, Op, SLOTS, Slot, SlotSet, Uop, defect};

use super::interpreter::LOOK_UP_WORK;
use super::program::{LaneOp, LaneProgram, Table};
use super::rows::{SCRATCH, home_of, in_code};
use crate::difference::{WORDS, word_masks, word_of};
use crate::liveness::Liveness;
use crate::sweep::Sweep;

/// About how many compiled operations take the time of one interpreted pass over a row.
const OPERATIONS_PER_PASS: usize = 4;

#[derive(Clone, Default, PartialEq)]
pub struct Pattern {
    /// A hash of the bytes, which lets most comparisons fail without reading them.
    hash: u64,
    pub slots: SlotSet,
    /// A mask of bytes for each of the lines that the part touches.
    bytes: Vec<u64>,
}

impl Pattern {
    #[inline(always)]
    pub fn set(&mut self, slots: SlotSet, bytes: impl Iterator<Item = u64>) {
        self.slots = slots;
        self.bytes.clear();
        self.bytes.extend(bytes);
        self.hash = self.bytes.iter().fold(0, |hash: u64, bytes| hash.rotate_left(1) ^ bytes);
    }
}

/// What a part does to a batch, besides computing rows.
pub struct Effects {
    /// Those of the part's slots that have a row afterwards, which is at their home.
    pub slots: SlotSet,
    /// Each line that is stored to, with a mask of the stored bytes and one of those that may differ.
    pub lines: Box<[(usize, u64, u64)]>,
    /// Whether the row [`SCRATCH`] is written. It is not 0 in the lanes that have failed a guard.
    pub has_guards: bool,
    /// Whether the code needs [`LaneProgram::all_tables`].
    pub looks_up: bool,
    /// The time that the code takes, in interpreted passes over a row.
    pub work: usize,
}

/// A byte of a value, or `None` for a byte that is golden in every lane.
type Byte = Option<(Value, u8)>;

#[derive(Default)]
struct Word {
    bytes: [Byte; 4],
    /// A bit for each byte that the part has stored.
    stored: u32,
}

struct Compiler<'a> {
    sweep: &'a Sweep<'a>,
    program: &'a LaneProgram,
    checkpoint: usize,
    out: Builder,
    /// The sample of each value is the golden one, and so is each constant.
    slots: [Value; SLOTS],
    words: BTreeMap<usize, Word>,
    failed_guards: Value,
    look_ups: usize,
}

/// Returns `None` if the part needs the interpreter for floating point, or for a table that some
/// lane has changed.
pub fn compile(
    sweep: &Sweep,
    liveness: &Liveness,
    checkpoint: usize,
    pattern: &Pattern,
) -> Option<(Listing, Effects)> {
    let (program, slots) = (&liveness.program, [Constant(0); SLOTS]);
    in_code(program.rows)?;
    let (out, words, failed_guards) = (Builder::default(), BTreeMap::new(), Constant(0));
    let mut compiler =
        Compiler { sweep, program, checkpoint, out, slots, words, failed_guards, look_ups: 0 };
    compiler.read_inputs(pattern);
    compiler.run()?;
    Some(compiler.finish(liveness))
}

fn name_of(row: usize) -> u32 {
    in_code(row).expect("the last row is within reach")
}

impl Compiler<'_> {
    fn read_inputs(&mut self, pattern: &Pattern) {
        let golden = &self.sweep.recording.checkpoints.list[self.checkpoint].registers.slots;
        self.slots.iter_mut().zip(golden).for_each(|(slot, &value)| *slot = Constant(value));
        for slot in pattern.slots.indices() {
            self.slots[slot] = self.out.input(name_of(home_of(slot as Slot)), golden[slot]);
        }
        for (touched, &bytes) in self.program.lines_of(self.checkpoint).iter().zip(&pattern.bytes) {
            for (word, mask) in word_masks(bytes) {
                let word = touched.line * WORDS + word;
                let input = self.old_word(word);
                let byte =
                    |byte: usize| (mask >> (8 * byte) & 1 != 0).then_some((input, byte as u8));
                self.words.insert(word, Word { bytes: std::array::from_fn(byte), stored: 0 });
            }
        }
    }

    /// Returns the contents of a word's row at the start of the part.
    fn old_word(&mut self, word: usize) -> Value {
        let golden = self.sweep.recording.checkpoints.line(self.checkpoint, word / WORDS);
        self.out.input(name_of(self.program.row_of(word)), word_of(golden, word))
    }

    fn run(&mut self) -> Option<()> {
        let mut reader = self.program.read(self.checkpoint);
        while let Some(&op) = reader.next() {
            let (dst, value) = match op {
                LaneOp::Compute(uop) => (uop.dst, self.compute(uop.op, uop)),
                LaneOp::Copy { dst, source } => (dst, self.slots[usize::from(source)]),
                LaneOp::Float(uop)
                    if self.operands(uop).iter().all(|it| it.constant().is_some()) =>
                {
                    (uop.dst, Constant(reader.argument()))
                }
                LaneOp::Float(_) => return None,
                LaneOp::Load { slot, width } => {
                    let (offset, golden) = (reader.argument() as usize, reader.argument());
                    (slot, self.load(offset, width.into(), golden))
                }
                LaneOp::Gather(table, uop) => {
                    (uop.dst, self.gather(uop, self.program.tables[usize::from(table)])?)
                }
                LaneOp::Set(slot) => (slot, Constant(reader.argument())),
                LaneOp::Store { slot, width } => {
                    self.store(reader.argument() as usize, width, self.slots[usize::from(slot)]);
                    continue;
                }
                LaneOp::Guard(uop) => {
                    self.guard(uop);
                    continue;
                }
            };
            self.slots[usize::from(dst)] = value;
        }
        Some(())
    }

    fn operands(&mut self, uop: Uop) -> [Value; 2] {
        let [a, b] = [uop.a, uop.b].map(|slot| self.slots[usize::from(slot)]);
        [a, if uop.imm == 0 { b } else { self.out.compute(Op::Add, b, Constant(uop.imm)) }]
    }

    fn compute(&mut self, op: Op, uop: Uop) -> Value {
        let [x, y] = self.operands(uop);
        self.out.compute(op, x, y)
    }

    fn guard(&mut self, uop: Uop) {
        if defect!("a lane takes any branch") {
            return;
        }
        let op = match uop.op {
            Op::BranchIfEqual | Op::BranchIfDiffer => Op::Equal,
            Op::Jump => Op::Add,
            Op::Wait => Op::Below,
            // The golden run has not crashed, so its result is 0 for both operations.
            Op::CrashIf | Op::CrashIfGolden => Op::And,
            other => other,
        };
        let result = self.compute(op, uop);
        self.require_golden(result);
    }

    /// Makes a lane fail unless `value` is the golden one there.
    fn require_golden(&mut self, value: Value) {
        let failed = self.out.compute(Op::Xor, value, Constant(self.out.sample(value)));
        self.failed_guards = self.out.compute(Op::Or, self.failed_guards, failed);
    }

    fn gather(&mut self, uop: Uop, table: Table) -> Option<Value> {
        let Kind::Load(width) = uop.op.kind() else { unreachable!("a gather is a load") };
        let (address, region) = (self.compute(Op::Add, uop), table.region);
        let at = region.find(self.out.sample(address), width);
        let at = at.expect("the golden address is in the table");
        let golden = value_of(&table.contents(self.sweep)[at..at + width]);
        if address.constant().is_some() {
            return Some(if table.in_ram {
                self.load(at, width, golden)
            } else {
                Constant(golden)
            });
        }
        let words = table.bytes().start / 4..table.bytes().end.div_ceil(4);
        let is_changed = |(number, word): (&usize, &Word)| {
            (4 * number..)
                .zip(word.bytes)
                .any(|(at, byte)| byte.is_some() && table.bytes().contains(&at))
        };
        if table.in_ram && self.words.range(words).any(is_changed) {
            return None;
        }
        let inside = self.out.compute(Op::Sub, address, Constant(region.start));
        let fits = self.out.compute(Op::Below, inside, Constant(region.size - width as u32 + 1));
        let skew = self.out.compute(Op::And, address, Constant(width as u32 - 1));
        if !defect!("a lane stays on the path when it leaves its table") {
            self.require_golden(fits);
            self.require_golden(skew);
        }
        let first = if table.in_ram { self.sweep.program.map.flash.len() } else { 0 };
        let offset = self.out.compute(Op::Add, inside, Constant(first as u32 + region.offset));
        let sample = value_of(&self.program.all_tables(self.sweep)[first + at..][..4]);
        let word = self.out.look_up(offset, sample);
        self.look_ups += 1;
        Some(self.out.assemble(&[0, 1, 2, 3].map(|byte| (word, byte))[..width]))
    }

    fn load(&mut self, offset: usize, width: usize, golden: u32) -> Value {
        let mut bytes = [0, 1, 2, 3].map(|byte| (Constant(golden), byte));
        let mut word = self.words.get(&(offset / 4));
        for (byte, at) in bytes.iter_mut().zip(offset..offset + width) {
            if at % 4 == 0 && at != offset {
                word = self.words.get(&(at / 4));
            }
            *byte = word.and_then(|word| word.bytes[at % 4]).unwrap_or(*byte);
        }
        self.out.assemble(&bytes[..width])
    }

    fn store(&mut self, offset: usize, width: u8, value: Value) {
        for (at, byte) in (offset..).zip(0..width) {
            let word = self.words.entry(at / 4).or_default();
            word.bytes[at % 4] = value.constant().is_none().then_some((value, byte));
            word.stored |= 1 << (at % 4);
        }
    }

    fn finish(mut self, liveness: &Liveness) -> (Listing, Effects) {
        let (part, next) =
            (&self.program.parts[self.checkpoint], liveness.segments.get(self.checkpoint + 1));
        let (mut outputs, mut slots) = (Vec::new(), SlotSet::EMPTY);
        for slot in (part.slots & next.map_or(SlotSet::STATE, |next| next.slots.data)).indices() {
            let (value, row) = (self.slots[slot], name_of(home_of(slot as Slot)));
            if value.constant().is_none() {
                slots.insert(slot as Slot);
                outputs.extend((value != self.out.input(row, 0)).then_some((row, value)));
            }
        }
        let mut lines: Vec<(usize, u64, u64)> = Vec::new();
        for (number, word) in std::mem::take(&mut self.words).iter().filter(|it| it.1.stored != 0) {
            let (line, first) = (4 * number / LINE, 4 * number % LINE);
            let live = next.map_or(15, |next| (next.line(line).data >> first) as u32 & 15);
            let has_row = (0..4).map(|byte| u32::from(word.bytes[byte].is_some()) << byte);
            let differing = has_row.sum::<u32>() & word.stored & live;
            if differing != 0 {
                let value = self.new_word(*number, word, differing, live & !word.stored);
                outputs.push((name_of(self.program.row_of(*number)), value));
            }
            if lines.last().is_none_or(|last| last.0 != line) {
                lines.push((line, 0, 0));
            }
            let last = lines.last_mut().expect("the line has an entry");
            last.1 |= u64::from(word.stored) << first;
            last.2 |= u64::from(differing) << first;
        }
        let has_guards = self.failed_guards != Constant(0);
        outputs.extend(has_guards.then(|| (name_of(SCRATCH), self.failed_guards)));
        let listing = self.out.finish(&outputs);
        let work = 1 + listing.size() / OPERATIONS_PER_PASS + self.look_ups * LOOK_UP_WORK;
        (
            listing,
            Effects { slots, lines: lines.into(), has_guards, looks_up: self.look_ups > 0, work },
        )
    }

    /// Returns the value for a word's row. `new` and `kept` have a bit for each byte that must have
    /// its stored value, and its old one. The other bytes may have any value.
    fn new_word(&mut self, number: usize, word: &Word, new: u32, kept: u32) -> Value {
        let kept = if defect!("a compiled store loses the rest of its word") { 0 } else { kept };
        let mut bytes = [0, 1, 2, 3].map(|byte| (Constant(0), byte));
        for (at, byte) in bytes.iter_mut().enumerate() {
            if new >> at & 1 != 0 {
                *byte = word.bytes[at].expect("it has a row");
            } else if kept >> at & 1 != 0 {
                *byte = (self.old_word(number), at as u8);
            }
        }
        self.out.assemble(&bytes)
    }
}
