//! On any other host, the interpreter runs every block.

use crate::block::Block;
use crate::isa::Position;
use crate::machine::Machine;
use crate::program::Program;

pub enum Code {}

impl Code {
    pub fn new(_: &Program, _: &[(Position, &Block)]) -> Option<Self> {
        None
    }

    pub fn run(&self, _: &mut Machine, _limit: u64) -> Option<usize> {
        match *self {}
    }
}
