//! Estimates of what the lanes cost, by which the engine chooses between them and the scalar engine.
//!
//! The unit is one step of the scalar engine's JIT code, which takes about a quarter of a nanosecond.

use faultlab_uop::Op;

use crate::node::Node;

/// Tracing and compiling one step. A trace counts for `STEPS_PER_TRACE` steps more than it has.
pub const TRACED_STEP: u64 = 2000;
pub const STEPS_PER_TRACE: u32 = 100;
/// Finding a trace and scheduling its lanes.
pub const DISPATCH: u64 = 500;
/// A detour by itself, each line of RAM that it copies, and each step that it takes.
pub const DETOUR: u64 = 2500;
pub const DETOUR_LINE: u64 = 60;
pub const DETOUR_STEP: u64 = 10;

/// Returns the cost of running a trace's nodes on one chunk.
pub fn of_chunk(nodes: &[Node]) -> u32 {
    const START: u32 = 16;
    let halves = |node: &Node| match node {
        Node::Store(..) => 3,
        Node::Gather(..) | Node::Flash(_) => 40,
        Node::Scatter(..) => 48,
        Node::Compute(Op::Div | Op::DivSigned, ..) => 120,
        Node::Float => 600,
        _ => 1,
    };
    START + nodes.iter().map(halves).sum::<u32>() / 2
}

/// The most savings that the lanes may later spend on runs that do not suit them.
const MOST_SAVED: i64 = 1 << 32;
/// The share of an allowance that may be lost by running traces, instead of invested in them.
const LOSS_SHARE: i64 = 16;

/// What the lanes have saved against the scalar engine. Once they have lost more than their
/// allowance, the scalar engine gets all runs.
#[derive(Default)]
pub struct Account {
    total: i64,
    /// The same, without the cost of building traces.
    running: i64,
}

impl Account {
    /// Makes sure that the next runs may cost `allowance` more than on the scalar engine.
    pub fn allow(&mut self, allowance: u64) {
        let allowance = i64::try_from(allowance).unwrap_or(i64::MAX).min(MOST_SAVED);
        self.total = self.total.min(MOST_SAVED).max(allowance);
        self.running = self.running.min(MOST_SAVED / LOSS_SHARE).max(allowance / LOSS_SHARE);
    }

    pub fn invest(&mut self, cost: u64) {
        self.total -= cost as i64;
    }

    /// Records that the lanes have taken so many steps in all, at this cost.
    #[inline]
    pub fn run(&mut self, steps: u64, cost: u64) {
        self.total += steps as i64 - cost as i64;
        self.running += steps as i64 - cost as i64;
    }

    pub fn is_overdrawn(&self) -> bool {
        self.total.min(self.running) < 0
    }
}
