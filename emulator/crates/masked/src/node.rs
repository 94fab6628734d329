//! The operations of a trace, in static single assignment form.

use std::ops::Range;

use faultlab_uop::Op;
use faultlab_uop::float::{OPERANDS, RESULT_WORDS, RESULTS};

use crate::rows::{FLOAT_CONTROL, Row};

/// A value that is the same in every lane, or the result of the node with an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Value {
    Constant(u32),
    Node(u32),
}

impl Value {
    pub fn constant(self) -> Option<u32> {
        if let Self::Constant(value) = self { Some(value) } else { None }
    }

    pub fn index(self) -> Option<usize> {
        if let Self::Node(index) = self { Some(index as usize) } else { None }
    }
}

/// Consecutive rows, among which each lane chooses one by an index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    pub first: Row,
    pub count: u32,
}

impl Window {
    pub fn rows(self) -> Range<Row> {
        self.first..self.first + self.count
    }
}

/// The rows that [`Node::Float`] reads, and those that it writes.
pub const FLOAT_READS: Range<Row> = OPERANDS as Row..FLOAT_CONTROL + 1;
pub const FLOAT_WRITES: Range<Row> = RESULTS as Row..(RESULTS + RESULT_WORDS) as Row;

/// Nodes take effect in their order. Those that write rows write them only in the active lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Node {
    /// Reads a row that the trace has not written yet.
    Input(Row),
    /// Reads a row that a `Scatter` or a `Float` may have written.
    Load(Row),
    Compute(Op, Value, Value),
    /// Extracts a bit field, which is given by its lowest bit and its width.
    Field(Value, u8, u8),
    /// Gives the second value where the first is 1, and the third where it is 0.
    Select(Value, Value, Value),
    /// Reads the four bytes at an offset in the flash.
    Flash(Value),
    Gather(Window, Value),
    Store(Row, Value),
    /// Stores the second value in the row that the first value chooses.
    Scatter(Window, Value, Value),
    /// Computes a floating-point function on the rows of its slots.
    Float,
    /// Deactivates the lanes in which the value is not 0. It comes once, before any row is written.
    Admit(Value),
    /// Reports the active lanes in which the value is not 0.
    Branch(Value),
}

impl Node {
    /// Returns the node with `change` applied to each of its operands.
    #[inline(always)]
    pub fn map(self, mut change: impl FnMut(Value) -> Value) -> Self {
        match self {
            Self::Input(_) | Self::Load(_) | Self::Float => self,
            Self::Compute(op, a, b) => Self::Compute(op, change(a), change(b)),
            Self::Field(a, shift, width) => Self::Field(change(a), shift, width),
            Self::Select(test, a, b) => Self::Select(change(test), change(a), change(b)),
            Self::Flash(offset) => Self::Flash(change(offset)),
            Self::Gather(window, index) => Self::Gather(window, change(index)),
            Self::Store(row, value) => Self::Store(row, change(value)),
            Self::Scatter(window, index, a) => Self::Scatter(window, change(index), change(a)),
            Self::Admit(value) => Self::Admit(change(value)),
            Self::Branch(value) => Self::Branch(change(value)),
        }
    }

    /// Calls `visit` with the index of each operand that is a node.
    #[inline(always)]
    pub fn for_each_operand(self, mut visit: impl FnMut(usize)) {
        self.map(|value| {
            value.index().into_iter().for_each(&mut visit);
            value
        });
    }

    /// Returns whether the node is needed even if nothing uses its result.
    pub fn has_effect(self) -> bool {
        use Node::{Admit, Branch, Float, Scatter, Store};
        matches!(self, Store(..) | Scatter(..) | Float | Admit(_) | Branch(_))
    }
}

/// Returns a mask of the low `width` bits.
pub fn low_bits(width: u8) -> u32 {
    ((1u64 << width) - 1) as u32
}
