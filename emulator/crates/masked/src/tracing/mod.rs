//! Builds a trace by partial evaluation, along the path of one lane, the *leader*.
//!
//! What reaches an address, a jump or a loop test becomes a constant under a guard, so that loops
//! unroll, calls are inlined and pointers vanish. All guards are checked before the trace writes
//! anything, so a lane either runs the whole of it or stays as it was.

mod branches;
mod finish;
mod guards;
mod instruction;
mod memory;

use std::ops::Range;

use faultlab_jit::Permissions;
use faultlab_machine::program::Program;
use faultlab_uop::{Position, SLOTS, Slot, ZERO};
use rustc_hash::FxHashMap;

use crate::bounds::Bounds;
use crate::graph::Graph;
use crate::knowledge::{Knowledge, Varying};
use crate::lane_set::LaneSet;
use crate::node::Value::Constant;
use crate::node::{Node, Value, Window};
use crate::rows::Row;
use crate::storage::Storage;
use crate::trace::{Exit, Guard, Trace};
pub use finish::without_dead;
pub use guards::WIDE;
pub use memory::assemble;
use memory::{Bytes, Word};

/// The most steps in a trace.
pub const LONGEST: u32 = 4000;
/// After this many steps, a trace ends at the next loop head or call.
const LONG: u32 = 2000;
/// A loop whose turn takes this many steps is not unrolled.
const LONG_TURN: u32 = 250;

pub struct Request<'a> {
    pub program: &'a Program,
    /// What the lanes may fetch and access, if their protection is on.
    pub permissions: Option<&'a Permissions>,
    pub storage: &'a Storage<'a>,
    pub at: Position,
    pub leader: usize,
    /// The lanes that need a trace.
    pub group: LaneSet,
    /// Whether they are enough to learn from.
    pub is_wide: bool,
    /// The highest rank at which another group waits in this function, or 0. The trace ends where
    /// that group should have its turn.
    pub waiting: u32,
    pub varying: &'a Varying,
    /// Whether so many traces begin here that they should not each have a copy of a callee.
    pub is_crowded: bool,
}

#[derive(Default)]
pub struct Traced {
    /// This is `None` if the scalar engine must run the first instruction.
    pub trace: Option<Trace>,
    /// The lanes of the group that meet the guards.
    pub matching: LaneSet,
    /// The addresses that the trace passes after its first step.
    pub passed: Vec<u32>,
    /// Guards that would have been worthwhile if the lanes had agreed on them.
    pub mixed: Vec<Guard>,
}

/// The reason why tracing cannot go on: the instruction may fail, needs a peripheral or the
/// privileged logic, or needs a value that cannot be guarded.
struct Obstacle;

/// A number of steps or cycles, with a part that differs between lanes.
#[derive(Clone, Copy)]
struct Count {
    fixed: u32,
    varying: Value,
}

impl Count {
    const ZERO: Self = Self { fixed: 0, varying: Constant(0) };
}

#[derive(Clone, Copy)]
struct Progress {
    at: Position,
    steps: Count,
    cycles: Count,
    /// The number of calls that have not returned, and the addresses that they return to.
    depth: usize,
    returns: [u32; 8],
    /// Whether the last step was a call, and whether it was a jump backwards within a function.
    has_called: bool,
    has_looped: bool,
}

enum Effect {
    Store(Row, Bytes),
    Other(Node),
}

enum Undo {
    Slot(Slot, Option<Value>),
    Word(Row, Option<Word>),
}

/// A state to which the tracer can go back. Guards and unused nodes stay, as they do no harm.
#[derive(Clone, Copy)]
struct Mark {
    progress: Progress,
    journal: usize,
    effects: usize,
}

struct Tracer<'a> {
    request: &'a Request<'a>,
    knowledge: &'a mut Knowledge,
    graph: Graph,
    progress: Progress,
    /// The values that the trace has written to the slots.
    slots: [Option<Value>; SLOTS],
    words: FxHashMap<Row, Word>,
    /// The windows that a scatter may have written.
    scattered: Vec<Window>,
    /// Each effect, with the number of nodes that come before it.
    effects: Vec<(usize, Effect)>,
    journal: Vec<Undo>,
    /// The outcomes of the branches whose sides are being merged, the outermost first.
    assumed: Vec<(Value, bool)>,
    /// The number of instructions that those sides may still take.
    side_steps: u32,
    /// The graph of the finished trace, which begins with the checks of the guards.
    output: Graph,
    /// A value of `output` that is 0 in the lanes that meet all guards.
    violation: Value,
    guards: Vec<Guard>,
    mixed: Vec<Guard>,
    matching: LaneSet,
    /// How often each instruction has needed new guards on what may be data.
    guarded_sites: FxHashMap<u32, u32>,
    /// Whether to guard whatever the instruction needs, because it is the first.
    insists: bool,
    /// See [`Trace::suits`].
    suits: Range<u32>,
    /// For each address, the step count at the latest visit.
    visits: FxHashMap<u32, u32>,
}

pub fn trace(request: &Request, knowledge: &mut Knowledge) -> Traced {
    loop {
        let known_sites = knowledge.data_sites.len();
        let mut tracer = Tracer::new(request, knowledge);
        let exit = tracer.run(known_sites);
        if tracer.knowledge.data_sites.len() == known_sites {
            return tracer.finish(exit);
        }
    }
}

impl<'a> Tracer<'a> {
    fn new(request: &'a Request<'a>, knowledge: &'a mut Knowledge) -> Self {
        let progress = Progress {
            at: request.at,
            steps: Count::ZERO,
            cycles: Count::ZERO,
            depth: 0,
            returns: [0; 8],
            has_called: false,
            has_looped: false,
        };
        let mut slots = [None; SLOTS];
        slots[usize::from(ZERO)] = Some(Constant(0));
        Self {
            request,
            knowledge,
            graph: Graph::default(),
            progress,
            slots,
            words: FxHashMap::default(),
            scattered: Vec::new(),
            effects: Vec::new(),
            journal: Vec::new(),
            assumed: Vec::new(),
            side_steps: 0,
            output: Graph::default(),
            violation: Constant(0),
            guards: Vec::new(),
            mixed: Vec::new(),
            matching: request.group,
            guarded_sites: FxHashMap::default(),
            insists: false,
            suits: 0..u32::MAX,
            visits: FxHashMap::default(),
        }
    }

    /// Traces until the trace should end, or until a further site has turned out to depend on data.
    fn run(&mut self, known_sites: usize) -> Exit {
        loop {
            let is_first = self.is_at_start();
            if !is_first && (self.should_end() || self.knowledge.data_sites.len() > known_sites) {
                return Exit::At(self.progress.at);
            }
            self.journal.clear();
            let mark = self.mark();
            match self.step() {
                Ok(Some(exit)) => return exit,
                Ok(None) => self.insists = false,
                Err(Obstacle) => {
                    self.roll_back(mark);
                    if !is_first || std::mem::replace(&mut self.insists, true) {
                        return Exit::At(self.progress.at);
                    }
                }
            }
        }
    }

    fn is_at_start(&self) -> bool {
        self.progress.steps.fixed == 0 && self.progress.steps.varying == Constant(0)
    }

    fn should_end(&mut self) -> bool {
        let Progress { at, depth, has_called, has_looped, .. } = self.progress;
        let steps = self.most(self.progress.steps);
        let turn = || self.visits.get(&at.pc).map_or(0, |&last| steps.saturating_sub(last));
        let is_due = self.knowledge.goals.contains(&at.pc)
            || steps >= LONGEST - branches::LONGEST_SIDES - 1
            || steps >= LONG && (has_looped || has_called)
            || has_looped && turn() >= LONG_TURN
            || has_called && self.request.is_crowded && self.has_guarded_a_counter();
        if is_due || depth > 0 {
            return is_due;
        }
        let rank = self.knowledge.flow.place(self.request.program, at).rank;
        if rank <= self.request.waiting {
            self.suits.start = rank;
            return true;
        }
        self.suits.end = self.suits.end.min(rank);
        false
    }

    /// Returns the highest value that a count has in any lane.
    fn most(&self, count: Count) -> u32 {
        count.fixed.saturating_add(self.graph.bounds(count.varying).high).min(i32::MAX as u32)
    }

    fn mark(&self) -> Mark {
        Mark { progress: self.progress, journal: self.journal.len(), effects: self.effects.len() }
    }

    fn roll_back(&mut self, mark: Mark) {
        self.progress = mark.progress;
        self.effects.truncate(mark.effects);
        for undo in self.journal.drain(mark.journal..).rev() {
            match undo {
                Undo::Slot(slot, old) => self.slots[usize::from(slot)] = old,
                Undo::Word(row, Some(old)) => _ = self.words.insert(row, old),
                Undo::Word(row, None) => _ = self.words.remove(&row),
            }
        }
    }

    /// Returns the value that a row has at the start of the trace.
    fn input(&mut self, row: Row) -> Value {
        let sample = self.request.storage.get(row, self.request.leader);
        self.graph.share(Node::Input(row), input_bounds(self.knowledge, row), sample)
    }

    #[inline]
    fn slot(&mut self, slot: Slot) -> Value {
        let value = self.slots[usize::from(slot)].unwrap_or_else(|| self.input(slot.into()));
        self.under_assumptions(value)
    }

    #[inline]
    fn set_slot(&mut self, slot: Slot, value: Value) {
        self.journal.push(Undo::Slot(slot, self.slots[usize::from(slot)].replace(value)));
    }

    /// Simplifies a value for the side of the branches that is being traced.
    #[inline]
    fn under_assumptions(&self, value: Value) -> Value {
        let assume =
            |value, &(test, holds): &(Value, bool)| self.graph.assuming(test, holds, value);
        self.assumed.iter().fold(value, assume)
    }

    /// Returns `new` in the lanes that take the side that is being traced, and `old` in the others.
    fn predicated(&mut self, new: Value, old: Value) -> Value {
        self.assumed.iter().rev().fold(new, |value, &(test, holds)| {
            let (a, b) = if holds { (value, old) } else { (old, value) };
            self.graph.select(test, a, b)
        })
    }

    fn add_effect(&mut self, effect: Effect) {
        self.effects.push((self.graph.entries.len(), effect));
    }
}

fn input_bounds(knowledge: &Knowledge, row: Row) -> Bounds {
    knowledge.slot_bits.get(row as usize).map_or(Bounds::ANY, |&bits| Bounds::with_bits(bits))
}
