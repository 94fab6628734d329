//! Runs many machines at once, each in one lane of the host's vectors.
//!
//! The lanes run the program itself, so they need no recording and may each take their own path.
//! `docs/shortcuts.md` describes the method.
//!
//! | Module | Job |
//! |---|---|
//! | `tracing` | Turns a stretch of the program into a trace, with `graph`, `simplify` and `bounds` |
//! | `interpreter`, `x86_64` | Run a trace on the lanes of a mask |
//! | `head`, `family`, `cache`, `knowledge`, `flow`, `loops` | Keep the traces, and learn how to build better ones |
//! | `batch` | Schedules the lanes, and passes them to the scalar engine where needed or where `costs` favours it |

// A host without the compiler leaves its helpers unused.
#![cfg_attr(not(all(target_arch = "x86_64", unix)), allow(dead_code))]

mod batch;
mod bounds;
mod cache;
mod costs;
mod family;
mod flow;
mod graph;
mod head;
#[cfg_attr(all(target_arch = "x86_64", unix), path = "x86_64/mod.rs")]
#[cfg_attr(not(all(target_arch = "x86_64", unix)), path = "other_host.rs")]
mod host;
mod interpreter;
mod knowledge;
mod lane_set;
mod loops;
mod node;
mod pool;
mod rows;
mod simplify;
mod snapshot;
mod storage;
pub mod straight;
#[cfg(test)]
mod tests;
mod trace;
mod tracing;

use faultlab_machine::program::Program;
use faultlab_uop::{End, Position};
use faultlab_vector::CHUNK;

use batch::Batch;
use cache::Cache;
use costs::Account;
use knowledge::Knowledge;
pub use pool::Pool;
use rows::Rows;
pub use snapshot::{Snapshot, Workspace};
use storage::Storage;

/// A point of a run: a position and a stack pointer, from a step count on.
#[derive(Clone, Copy)]
pub struct Goal {
    pub at: Position,
    pub sp: u32,
    pub first_step: u64,
}

impl Goal {
    pub fn is_reached(&self, at: Position, sp: u32, steps: u64) -> bool {
        (at, sp) == (self.at, self.sp) && steps >= self.first_step
    }
}

/// When the lanes are used, and when their traces are compiled. The results never depend on it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// Whichever is quicker.
    #[default]
    Automatic,
    /// Tests use these two. They keep every run in the lanes for as long as that is possible.
    AlwaysCompiled,
    AlwaysInterpreted,
}

/// How far the lanes are to run.
pub struct Stage<'a> {
    pub budget: u64,
    /// Lanes are parked at the goal, or wherever they are soon after `last_step`.
    pub goal: Option<Goal>,
    /// The address of the function that the runs began in. It only helps to find the loops.
    pub entry: u32,
    pub last_step: u64,
    /// By how many scalar steps a lane may be slower than the scalar engine before it is ejected. It
    /// holds for each lane, and for their mean with the cost of building traces included.
    pub patience: u64,
    /// The lines of the RAM that are read after a run has reached a stop address, in ascending order.
    pub result_lines: &'a [usize],
    pub is_cancelled: &'a (dyn Fn() -> bool + Sync),
}

/// Why a run leaves the lanes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Departure {
    Ended(End),
    Parked,
    /// The scalar engine is quicker for this run, or is the only one that can go on with it.
    Ejected,
}

/// Receives the index of a run, and a workspace whose machine has the run's state. It may run that
/// machine on. With trimmed flags, the state is not valid if the machine has `loaded_flags`.
pub type Receiver<'a, 'm> = dyn FnMut(usize, &mut Workspace<'m>, Departure) + 'a;

/// The lanes of one thread, with the traces that they have built for one program.
pub struct Engine {
    rows: Rows,
    cache: Cache,
    batches: u64,
    account: Account,
    mode: Mode,
}

impl Engine {
    /// With `trim`, flags that no instruction reads may be stale, as they are after trimmed blocks.
    pub fn new(program: &Program, ram_lines: usize, trim: bool, mode: Mode) -> Self {
        let cache = Cache::new(Knowledge::new(program, trim));
        Self { rows: Rows::new(ram_lines), cache, batches: 0, account: Account::default(), mode }
    }

    pub fn trims(&self) -> bool {
        self.cache.knowledge.trim
    }

    /// Runs each snapshot through a stage, and passes it to the receiver. Neighbours share a batch.
    /// The snapshots must be relative to the workspace's base, and have no injection pending.
    pub fn run<'m>(
        &mut self,
        stage: &Stage,
        workspace: &mut Workspace<'m>,
        snapshots: Vec<Snapshot>,
        receiver: &mut Receiver<'_, 'm>,
    ) {
        self.cache.knowledge.flow.add_entry(stage.entry);
        if let Some(goal) = stage.goal {
            self.cache.add_goal(goal.at.pc);
        }
        self.account.allow(stage.patience.saturating_mul(snapshots.len() as u64));
        let batches = snapshots.len().div_ceil(self.rows.capacity()).max(1);
        let size = snapshots.len().div_ceil(batches).next_multiple_of(CHUNK);
        let (program, base) = (workspace.machine.program, workspace.base);
        let mut snapshots = snapshots.into_iter();
        for first in (0..batches).map(|batch| batch * size) {
            let own: Vec<Snapshot> = snapshots.by_ref().take(size).collect();
            self.batches += 1;
            let batch = Batch {
                program,
                stage,
                cache: &mut self.cache,
                storage: Storage::new(&mut self.rows, base, own.len()),
                workspace,
                receiver: &mut |lane, workspace, why| receiver(first + lane, workspace, why),
                number: self.batches,
                mode: self.mode,
                account: &mut self.account,
            };
            batch.run(own);
        }
    }
}
