//! The stand-in for the compiler on other hosts, which interpret every trace.

use crate::lane_set::LaneSet;
use crate::node::Node;
use crate::rows::{Rows, Vector};
use crate::trace::Outcome;

pub enum Code {}

impl Code {
    pub fn new(_nodes: &[Node]) -> Option<Self> {
        None
    }

    pub fn run(&self, _rows: &mut Rows, _flash: &[u8], _lanes: LaneSet) -> Outcome {
        match *self {}
    }

    pub fn run_interleaved(&self, _vectors: &mut [Vector], _flash: &[u8], _chunks: usize) {
        match *self {}
    }
}
