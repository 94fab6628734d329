//! Translates blocks that run often into the host's own code, on x86-64.
//!
//! That code has the common operations, the main RAM and the flash. For anything else, such as a
//! crash or a peripheral, it hands the rest of its block back to the interpreter.

#[cfg_attr(all(target_arch = "x86_64", unix), path = "x86_64/mod.rs")]
#[cfg_attr(not(all(target_arch = "x86_64", unix)), path = "other.rs")]
mod host;

use std::sync::OnceLock;
use std::sync::atomic::{AtomicU32, Ordering};

use crate::block::Block;
use crate::isa::Position;
use crate::machine::Machine;
use crate::program::Program;

/// How often a block is interpreted before it is translated.
const HOT: u32 = 64;
/// The blocks that follow it are translated with it, up to so many micro-operations.
const MOST_UOPS: usize = 1024;

/// A block's translation, once it has earned one.
#[derive(Default)]
pub struct Native {
    runs: AtomicU32,
    code: OnceLock<Option<host::Code>>,
}

impl Native {
    /// Runs the machine's block, then any others that it has while the step count is below `limit`.
    /// Returns the micro-operation from which the interpreter must finish the block that the
    /// machine is then at, if it must.
    #[inline(always)]
    pub fn run(&self, machine: &mut Machine, limit: u64) -> Option<usize> {
        match self.code.get() {
            Some(Some(code)) => return code.run(machine, limit),
            Some(None) => {}
            None => self.count(machine.program, machine.at),
        }
        Some(0)
    }

    #[cold]
    fn count(&self, program: &Program, at: Position) {
        if self.runs.fetch_add(1, Ordering::Relaxed) >= HOT {
            self.code.get_or_init(|| host::Code::new(program, &reachable(program, at)));
        }
    }
}

/// The block at `start`, and the nearest after it that have run.
fn reachable(program: &Program, start: Position) -> Vec<(Position, &Block)> {
    let mut blocks = vec![(start, program.block(start).expect("it has run"))];
    let (mut visited, mut size) = (0, 0);
    while let Some(&(_, block)) = blocks.get(visited) {
        for at in block.successors() {
            let new = size < MOST_UOPS && blocks.iter().all(|known| known.0 != at);
            let has_run = |next: &&Block| next.native.runs.load(Ordering::Relaxed) > 0;
            if let Some(next) = new.then(|| program.block(at)).flatten().filter(has_run) {
                size += next.uops.len() + 1;
                blocks.push((at, next));
            }
        }
        visited += 1;
    }
    blocks
}
