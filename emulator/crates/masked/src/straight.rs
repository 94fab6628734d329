//! Compiles straight arithmetic on rows, for the sweep's sparse lanes.
//!
//! Their rows are laid out in another way than this crate's. Each is a run of consecutive vectors,
//! one for each chunk, and is named by the index of its first vector.

use faultlab_uop::Op;

use crate::bounds::Bounds;
use crate::graph::Graph;
use crate::host;
use crate::lane_set::CHUNKS;
use crate::node::Node;
pub use crate::node::Value;
use crate::rows::FIRST_RAM_ROW;
pub use crate::rows::Vector;
use crate::tracing::{assemble, without_dead};

/// Returns how many vectors must come before the first row. The code uses them as it likes.
pub const fn reserved_vectors(chunks: usize) -> usize {
    FIRST_RAM_ROW as usize + chunks
}

/// Builds the values to compute. Each also has a *sample*, which it has if the inputs have theirs.
#[derive(Default)]
pub struct Builder(Graph);

impl Builder {
    /// Returns the value that a row has before any is stored.
    pub fn input(&mut self, row: u32, sample: u32) -> Value {
        self.0.share(Node::Input(row), Bounds::ANY, sample)
    }

    /// Returns `op(a, b)` for an arithmetic operation on integers.
    pub fn compute(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.0.compute(op, a, b)
    }

    /// Puts bytes together, the first one lowest. Each is a value, with the number of a byte in it.
    pub fn assemble(&mut self, bytes: &[(Value, u8)]) -> Value {
        assemble(&mut self.0, bytes)
    }

    /// Returns the four bytes at an offset in the tables that the code is run with. In a lane whose
    /// offset is too large, the code may replace that offset with the largest valid one.
    pub fn look_up(&mut self, offset: Value, sample: u32) -> Value {
        self.0.share(Node::Flash(offset), Bounds::ANY, sample)
    }

    pub fn sample(&self, value: Value) -> u32 {
        self.0.sample(value)
    }

    /// Returns the listing that stores each of `outputs` in its row. No row may be given twice.
    pub fn finish(mut self, outputs: &[(u32, Value)]) -> Listing {
        outputs.iter().for_each(|&(row, value)| self.0.push_effect(Node::Store(row, value)));
        let nodes = without_dead(&self.0.entries);
        // The inputs come first. Each store follows its value, which then needs no spill slot.
        let rank = |index: usize| match nodes[index] {
            Node::Input(_) => 0,
            Node::Store(_, Value::Node(value))
                if !matches!(nodes[value as usize], Node::Input(_)) =>
            {
                2 * value as usize + 2
            }
            _ => 2 * index + 1,
        };
        let mut order: Vec<usize> = (0..nodes.len()).collect();
        order.sort_by_key(|&index| rank(index));
        let mut renamed = vec![Value::Constant(0); nodes.len()];
        (0..).zip(&order).for_each(|(new, &old)| renamed[old] = Value::Node(new));
        let rename = |value: Value| value.index().map_or(value, |old| renamed[old]);
        Listing(order.into_iter().map(|old| nodes[old].map(rename)).collect())
    }
}

#[derive(PartialEq, Eq, Hash)]
pub struct Listing(Box<[Node]>);

impl Listing {
    /// Returns the number of operations.
    pub fn size(&self) -> usize {
        self.0.len()
    }

    /// Returns `None` if the host cannot run compiled lanes.
    pub fn compile(&self) -> Option<Code> {
        host::Code::new(&self.0).map(Code)
    }
}

pub struct Code(host::Code);

impl Code {
    /// Computes the first `chunks` vectors of the stored rows. `vectors` must be aligned to the size
    /// of a vector, and `tables` must have at least four bytes.
    pub fn run(&self, vectors: &mut [Vector], tables: &[u8], chunks: usize) {
        for first in (0..chunks).step_by(CHUNKS) {
            self.0.run_interleaved(&mut vectors[first..], tables, CHUNKS.min(chunks - first));
        }
    }
}
