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
