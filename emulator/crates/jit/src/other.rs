//! The placeholder for hosts without a JIT, where the interpreter runs every block.

use std::sync::Arc;

use crate::Unit;
use crate::context::{Context, Limits, Target};

pub enum Runtime {}

pub enum Code {}

impl Runtime {
    pub fn new(_: &Target) -> Option<Arc<Self>> {
        None
    }

    pub(crate) fn compile(self: &Arc<Self>, _: &Target, _: &[Unit]) -> Option<Vec<Code>> {
        match **self {}
    }
}

impl Code {
    pub fn run(&self, _: Context, _: Limits) -> Option<usize> {
        match *self {}
    }
}
