//! Turns micro-operations into a *path*: straight code with side exits.
//!
//! A register's last value on the path is written to its slot at once. Every other write is put off
//! until an exit, which writes only the slots that are still needed there.

use std::ops::Range;

use faultlab_uop::{
    Block, FIRST_FLOAT_TEMPORARY, Kind, Op, Position, SLOTS, Slot, SlotSet, Uop, ZERO, defect,
    float,
};

use super::graph::{Condition, Graph, Node, Value};
use super::windows::{Pane, Window};
use crate::context::Target;

/// The most steps of an unrolled loop, and the most iterations.
const UNROLLED_STEPS: u32 = 128;
const UNROLLED_ITERATIONS: u32 = 16;

/// An access of `width` bytes at `base + offset`. `exit` is taken if the interpreter must make it.
#[derive(Clone, Copy)]
pub struct Access {
    pub width: usize,
    pub base: Value,
    pub offset: u32,
    pub exit: usize,
}

#[derive(Clone, Copy)]
pub enum Step {
    /// Computes a `Node::Binary`. Only `schedule` adds these.
    Compute(Value),
    Write(Slot, Value),
    /// Reads a slot that a floating-point function has written.
    Read(Slot, Value),
    Load(Access, Value),
    Store(Access, Value),
    /// Opens a window. Only `schedule` adds these, before any step that changes the machine.
    Open(Window),
    LoadFromWindow(Pane, Value),
    StoreToWindow(Pane, Value),
    /// Takes the exit with this index if the condition holds.
    ExitIf(Condition, usize),
    /// Takes one more cycle unless the first value is below the second.
    Wait(Value, Value),
    /// Runs the floating-point function that the value describes.
    Float(Value),
}

#[derive(Clone, Copy)]
pub enum Next {
    Block(Position),
    /// A computed jump, with the mode that follows it.
    Computed(Value, u8),
    /// The interpreter takes over at the micro-operation with this index.
    Interpreter(usize),
    /// An unrolled loop may be ending. The rest of the block, from its branch on, decides that.
    RestOfBlock,
}

pub struct Exit {
    /// The writes that have been put off.
    pub writes: Vec<Step>,
    /// The steps and the cycles since the start of the path. An exit into the middle of the block
    /// does not count the part of the block before it.
    pub counts: (u32, u32),
    pub next: Next,
}

pub struct Path {
    pub graph: Graph,
    /// Each step, with the number of nodes that existed before it.
    pub steps: Vec<(usize, Step)>,
    /// The path ends with the last exit.
    pub exits: Vec<Exit>,
    pub windows: Vec<Window>,
    /// The `Node::Input` of each slot that has one.
    pub inputs: [Option<Value>; SLOTS],
}

/// A block's branch to its own start.
#[derive(Clone, Copy)]
pub struct Loop {
    /// The index of the micro-operation that branches.
    pub branch: usize,
    /// The steps and the cycles of one iteration.
    pub counts: (u32, u32),
    pub iterations: u32,
}

/// A block, with what its paths need to know.
pub struct Planner<'a> {
    target: &'a Target<'a>,
    at: Position,
    block: &'a Block,
    /// The slots that are needed before each micro-operation.
    live: Vec<SlotSet>,
}

impl<'a> Planner<'a> {
    pub fn new(target: &'a Target<'a>, at: Position, block: &'a Block) -> Self {
        let mut live = vec![SlotSet::EMPTY; block.uops.len()];
        let mut needed = block.unread_flags.other_state();
        for (index, (uop, mark)) in block.uops.iter().zip(&block.marks).enumerate().rev() {
            needed = (needed - uop.writes()) | uop.reads() | mark.unread_flags.other_state();
            live[index] = needed;
        }
        Self { target, at, block, live }
    }

    /// Returns the path through the block, starting at the micro-operation with index `first`.
    pub fn straight(&self, first: usize) -> Path {
        let (block, mut walk) = (self.block, Walk::new(self));
        let end = walk.run(first..block.uops.len(), true).unwrap_or_else(|| Exit {
            writes: walk.writes(block.unread_flags.other_state()),
            counts: (block.steps.into(), block.cycles.into()),
            next: Next::Block(block.next),
        });
        walk.finish(end)
    }

    /// Returns the block's loop, if it has one that is worth unrolling.
    pub fn short_loop(&self) -> Option<Loop> {
        let Block { uops, marks, .. } = self.block;
        let repeats = |&index: &usize| {
            let leaves = uops[index].op.is_branch() || index + 1 == uops.len();
            leaves
                && uops[index].target() == Some(self.at.pc)
                && marks[index].mode_after == self.at.mode
        };
        let branch = (0..uops.len()).find(repeats)?;
        let counts = self.counts_if_taken(branch);
        let iterations = (UNROLLED_STEPS / counts.0).min(UNROLLED_ITERATIONS);
        (iterations > 1).then_some(Loop { branch, counts, iterations })
    }

    /// Returns the path through several iterations of the block's loop. It computes the flags only
    /// for the last, and keeps the registers in host registers until then.
    pub fn unrolled(&self, Loop { branch, counts, iterations }: Loop) -> Path {
        let (mut walk, uop) = (Walk::new(self), self.block.uops[branch]);
        for iteration in 1..=iterations {
            if let Some(end) = walk.run(0..branch, iteration == iterations) {
                return walk.finish(end);
            }
            if uop.op.is_branch() {
                let ends = walk.branch_condition(uop).holding(false);
                let may_end = walk.path.graph.weakened(ends);
                let exit = walk.exit_before(branch, Next::RestOfBlock);
                if let Some(end) = walk.exit_if(may_end, exit) {
                    return walk.finish(end);
                }
            }
            walk.counts = (iteration * counts.0, iteration * counts.1);
        }
        let writes = walk.writes(self.block.marks[branch].unread_flags.other_state());
        let end = Exit { writes, counts: walk.counts, next: Next::Block(self.at) };
        walk.finish(end)
    }

    /// Returns the steps and the cycles of the block if it is left by a branch or a jump.
    fn counts_if_taken(&self, index: usize) -> (u32, u32) {
        let (uop, mark) = (self.block.uops[index], self.block.marks[index]);
        if uop.op.is_branch() {
            (u32::from(mark.steps) + 1, u32::from(mark.cycles) + u32::from(uop.dst))
        } else {
            (self.block.steps.into(), self.block.cycles.into())
        }
    }
}

/// A path that is being built.
struct Walk<'a> {
    planner: &'a Planner<'a>,
    path: Path,
    values: [Option<Value>; SLOTS],
    /// The slots whose writes have been put off.
    pending: SlotSet,
    /// The steps and the cycles of the completed iterations.
    counts: (u32, u32),
}

impl<'a> Walk<'a> {
    fn new(planner: &'a Planner<'a>) -> Self {
        let (graph, inputs) = (Graph::default(), [None; SLOTS]);
        let path =
            Path { graph, steps: Vec::new(), exits: Vec::new(), windows: Vec::new(), inputs };
        Self { planner, path, values: inputs, pending: SlotSet::EMPTY, counts: (0, 0) }
    }

    fn finish(mut self, end: Exit) -> Path {
        self.path.exits.push(end);
        self.path
    }

    /// Adds some micro-operations, and returns the final exit if they end the path. `are_last` says
    /// that none follow them.
    fn run(&mut self, indices: Range<usize>, are_last: bool) -> Option<Exit> {
        let uops = &self.planner.block.uops;
        let mut last_writes = [usize::MAX; SLOTS];
        for index in indices.clone().filter(|_| are_last) {
            if let Some(slot) = uops[index].written() {
                last_writes[usize::from(slot)] = index;
            }
        }
        for index in indices {
            if let Some(end) = self.add(index) {
                return Some(end);
            }
            let slot = uops[index].dst;
            if last_writes[usize::from(slot)] == index && SlotSet::REGISTERS.contains(slot) {
                self.write_now(slot);
            }
        }
        None
    }

    fn add(&mut self, index: usize) -> Option<Exit> {
        let uop = self.planner.block.uops[index];
        if uop.op.is_branch() {
            let taken = self.branch_condition(uop);
            let exit =
                self.exit_after(index, SlotSet::EMPTY, Next::Block(self.target(index, uop.imm)));
            return self.exit_if(taken, exit);
        }
        let (x, second) = (self.get(uop.a), self.get(uop.b));
        let y = self.path.graph.with_constant(Op::Add, second, uop.imm);
        match (uop.op, uop.op.kind()) {
            (_, Kind::Load(width)) => {
                let address = self.path.graph.binary(Op::Add, x, y);
                let value = self.load(index, address, width);
                self.set(uop.dst, value);
            }
            (_, Kind::Store(width)) => {
                let (address, value) = (self.path.graph.binary(Op::Add, x, y), self.get(uop.dst));
                let access = self.access(index, address, width);
                self.push(Step::Store(access, value));
            }
            (Op::Jump, _) if index + 1 == self.planner.block.uops.len() => {
                let target = self.path.graph.binary(Op::Add, x, y);
                let next = match self.path.graph.as_constant(target) {
                    Some(pc) => Next::Block(self.target(index, pc)),
                    None => Next::Computed(target, self.planner.block.next.mode),
                };
                // The privileged logic may look at the temporary that has held a jump's target.
                return Some(self.exit_after(index, uop.reads(), next));
            }
            (Op::Wait, _) => self.push(Step::Wait(x, y)),
            (Op::CrashIf | Op::CrashIfGolden, _) => {
                let bits = self.path.graph.binary(Op::And, x, y);
                let crashes = self.path.graph.is_nonzero(bits);
                let exit = self.exit_before(index, Next::Interpreter(index));
                return self.exit_if(crashes, exit);
            }
            (Op::FloatOperands, _) => {
                for (slot, value) in [(uop.dst, x), (uop.dst + 1, y)] {
                    self.values[usize::from(slot)] = Some(value);
                    self.push(Step::Write(slot, value));
                }
            }
            (Op::Float, _) => {
                self.push(Step::Float(y));
                self.read_float_result(uop.dst, 0);
            }
            (Op::FloatPart, _) => self.read_float_result(uop.dst, uop.imm),
            (Op::Draw, _) | (_, Kind::Decision) => {
                return Some(self.exit_before(index, Next::Interpreter(index)));
            }
            (op, Kind::Arithmetic) => {
                if matches!(op, Op::Div | Op::DivSigned) && self.planner.target.is_checked {
                    let may_trap = self.path.graph.is_nonzero(y).holding(false);
                    let exit = self.exit_before(index, Next::Interpreter(index));
                    if let Some(end) = self.exit_if(may_trap, exit) {
                        return Some(end);
                    }
                }
                let value = self.path.graph.binary(op, x, y);
                self.set(uop.dst, value);
            }
        }
        None
    }

    fn target(&self, index: usize, pc: u32) -> Position {
        Position { pc, mode: self.planner.block.marks[index].mode_after }
    }

    fn branch_condition(&mut self, uop: Uop) -> Condition {
        let (x, y) = (self.get(uop.a), self.get(uop.b));
        self.path.graph.differ(x, y).holding(uop.op == Op::BranchIfDiffer)
    }

    fn load(&mut self, index: usize, address: Value, width: usize) -> Value {
        if let Some(constant) = self.constant_in_flash(address, width) {
            return self.path.graph.constant(constant);
        }
        let access = self.access(index, address, width);
        self.push_with_result(u32::MAX >> (32 - 8 * width), |value| Step::Load(access, value))
    }

    fn constant_in_flash(&self, address: Value, width: usize) -> Option<u32> {
        let (target, address) = (self.planner.target, self.path.graph.as_constant(address)?);
        if target.is_checked || target.needs_alignment && address as usize % width != 0 {
            return None;
        }
        let offset = target.flash_views.iter().find_map(|view| view.find(address, width))?;
        let bytes = target.flash[offset..offset + width].iter().rev();
        Some(bytes.fold(0, |value, &byte| value << 8 | u32::from(byte)))
    }

    fn access(&mut self, index: usize, address: Value, width: usize) -> Access {
        let (base, offset) = self.path.graph.split(Op::Add, address).unwrap_or((address, 0));
        let exit = self.exit_before(index, Next::Interpreter(index));
        self.path.exits.push(exit);
        Access { width, base, offset, exit: self.path.exits.len() - 1 }
    }

    fn read_float_result(&mut self, dst: Slot, word: u32) {
        let slot = float::RESULTS as Slot + word as Slot;
        let value = self.push_with_result(u32::MAX, |value| Step::Read(slot, value));
        self.set(dst, value);
    }

    fn push(&mut self, step: Step) {
        self.path.steps.push((self.path.graph.nodes.len(), step));
    }

    fn push_with_result(&mut self, bits: u32, step: impl FnOnce(Value) -> Step) -> Value {
        let value = self.path.graph.add(Node::Result, bits);
        self.push(step(value));
        value
    }

    fn get(&mut self, slot: Slot) -> Value {
        let Path { graph, inputs, .. } = &mut self.path;
        *self.values[usize::from(slot)].get_or_insert_with(|| match slot {
            ZERO => graph.constant(0),
            _ => *inputs[usize::from(slot)].insert(graph.add(Node::Input(slot), u32::MAX)),
        })
    }

    fn set(&mut self, slot: Slot, value: Value) {
        self.values[usize::from(slot)] = Some(value);
        // A floating-point function writes its own slots.
        if self.path.inputs[usize::from(slot)] == Some(value) || slot >= FIRST_FLOAT_TEMPORARY {
            self.pending.remove(slot);
        } else {
            self.pending.insert(slot);
        }
    }

    fn write_now(&mut self, slot: Slot) {
        if self.pending.contains(slot) {
            self.pending.remove(slot);
            let value = self.get(slot);
            self.push(Step::Write(slot, value));
        }
    }

    /// Returns the writes that have been put off, of the slots in `needed`.
    fn writes(&self, needed: SlotSet) -> Vec<Step> {
        let write = |slot: usize| Some(Step::Write(slot as Slot, self.values[slot]?));
        (self.pending & needed).indices().filter_map(write).collect()
    }

    /// Returns an exit after which the block goes on at the micro-operation with this index.
    fn exit_before(&self, index: usize, next: Next) -> Exit {
        let mut needed = self.planner.live[index];
        if defect!("JIT code hands a block over without its flags") {
            needed -= SlotSet::FLAGS;
        }
        Exit { writes: self.writes(needed), counts: self.counts, next }
    }

    /// Returns the exit of a taken branch or a jump, which also writes the slots in `further`.
    fn exit_after(&self, index: usize, further: SlotSet, next: Next) -> Exit {
        let needed = self.planner.block.marks[index].unread_flags.other_state() | further;
        let (steps, cycles) = self.planner.counts_if_taken(index);
        let counts = (self.counts.0 + steps, self.counts.1 + cycles);
        Exit { writes: self.writes(needed), counts, next }
    }

    /// Adds a side exit. Returns it instead if it is always taken.
    fn exit_if(&mut self, condition: Condition, exit: Exit) -> Option<Exit> {
        match self.path.graph.outcome(condition) {
            Some(true) => return Some(exit),
            Some(false) => {}
            None => {
                self.push(Step::ExitIf(condition, self.path.exits.len()));
                self.path.exits.push(exit);
            }
        }
        None
    }
}
