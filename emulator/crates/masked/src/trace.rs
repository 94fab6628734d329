//! A trace: the effect of a long stretch of the program, for lanes that meet its guards.

use std::ops::Range;

use faultlab_uop::Position;

use crate::host::Code;
use crate::interpreter::interpret;
use crate::lane_set::LaneSet;
use crate::node::Node;
use crate::rows::{Row, Rows};

/// The assumption that some bits of a row have a certain value at the start of a trace.
#[derive(Clone, Copy)]
pub struct Guard {
    pub row: Row,
    pub mask: u32,
    pub value: u32,
    /// The address of the instruction that needs the value to be a constant.
    pub site: u32,
    /// Whether that instruction needs it for a branch, and not for an address.
    pub decides_branch: bool,
    /// Whether the value is an address in or near a memory.
    pub is_pointer: bool,
}

/// Where the lanes are after a trace.
#[derive(Clone, Copy)]
pub enum Exit {
    At(Position),
    /// The lanes that `Node::Branch` reports are at `taken`.
    Fork {
        taken: Position,
        other: Position,
    },
    /// Each lane's PC is in the row `NEXT_PC`. This is the mode.
    Computed(u8),
}

/// The lanes that have run a trace, and those among them that have taken its final branch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Outcome {
    pub admitted: LaneSet,
    pub taken: LaneSet,
}

pub enum Body {
    Interpreted(Vec<Node>),
    Compiled(Code),
}

impl Body {
    pub fn run(&self, rows: &mut Rows, flash: &[u8], lanes: LaneSet) -> Outcome {
        match self {
            Self::Interpreted(nodes) => interpret(nodes, rows, flash, lanes),
            Self::Compiled(code) => code.run(rows, flash, lanes),
        }
    }

    /// Compiles the body, if the host allows that.
    pub fn compile(&mut self) {
        if let Self::Interpreted(nodes) = self {
            if let Some(code) = Code::new(nodes) {
                *self = Self::Compiled(code);
            }
        }
    }
}

pub struct Trace {
    /// The guards by which a trace is looked up. The body checks them, and its other assumptions.
    pub guards: Vec<Guard>,
    pub body: Body,
    pub exit: Exit,
    /// The ranks of a waiting group for which the trace ends neither too early nor too late.
    pub suits: Range<u32>,
    /// The most steps and cycles that a lane takes in the trace.
    pub steps: u32,
    pub cycles: u32,
    /// What it costs to run the body on one chunk.
    pub cost: u32,
    /// The lines of the RAM that the trace may access, each with whether it may write there.
    pub lines: Vec<(u32, bool)>,
    /// The number of the latest batch that has filled those lines.
    pub prepared_for: u64,
    pub runs: u32,
}
