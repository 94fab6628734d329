//! The JIT: compiles blocks that run often to host code, on x86-64.
//!
//! The compiled code handles all arithmetic, the RAM and the flash, and offers other accesses to a
//! [`Bus`]. For anything else, such as a crash or a peripheral, it returns the rest of its block to
//! the interpreter. One compiled block jumps straight to the next, even after a computed jump.

mod context;
#[cfg_attr(all(target_arch = "x86_64", unix), path = "x86_64/mod.rs")]
#[cfg_attr(not(all(target_arch = "x86_64", unix)), path = "other.rs")]
mod host;
mod permissions;

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex, OnceLock};

use faultlab_uop::{Block, Position};

pub use context::{Bus, Context, Limits, Target};
pub use permissions::{Addresses, Permissions};

/// How often a block is interpreted before it is compiled.
const HOT: u32 = 64;
/// A hot block is compiled together with those successors that have run this often, because each
/// compilation costs two system calls and a page of memory.
const WARM: u32 = HOT / 8;
/// No more successors are added once the blocks have this many micro-operations.
const MAX_UOPS: usize = 2048;

/// The program whose blocks are compiled.
pub trait Source {
    /// Returns the block that begins at a position and its JIT state, if it has been decoded.
    fn decoded(&self, at: Position) -> Option<(&Block, &Jit)>;

    /// Returns the offset in the flash of an instruction of a block.
    fn flash_offset(&self, pc: u32) -> u32;

    fn target(&self) -> Target<'_>;

    fn code_cache(&self) -> &CodeCache;
}

/// The compiled code of one [`Source`].
#[derive(Default)]
pub struct CodeCache {
    /// This is `None` on a host that has no JIT, or that refuses executable memory.
    runtime: OnceLock<Option<Arc<host::Runtime>>>,
    compiling: Mutex<()>,
}

/// The JIT state of one block: how often it has run, and its host code once it is hot.
#[derive(Default)]
pub struct Jit {
    runs: AtomicU32,
    code: OnceLock<Option<host::Code>>,
}

/// A block that is to be compiled.
#[cfg_attr(not(all(target_arch = "x86_64", unix)), expect(dead_code))]
struct Unit<'a> {
    at: Position,
    block: &'a Block,
    /// A range that includes the flash offset of each instruction.
    offsets: RangeInclusive<u32>,
}

impl Jit {
    /// Runs the block, and then its compiled successors within the limits.
    ///
    /// Returns `Some(index)` if the interpreter must finish the block that is now at `context.at`,
    /// starting with the micro-operation at that index.
    #[inline(always)]
    pub fn run(&self, source: &dyn Source, context: Context, limits: Limits) -> Option<usize> {
        match self.code.get() {
            Some(Some(code)) => return code.run(context, limits),
            Some(None) => {}
            None => self.count_run(source, *context.at),
        }
        Some(0)
    }

    #[cold]
    fn count_run(&self, source: &dyn Source, at: Position) {
        if self.runs.fetch_add(1, Ordering::Relaxed) < HOT {
            return;
        }
        // A thread that finds another one compiling goes on with the interpreter.
        let cache = source.code_cache();
        let Ok(_guard) = cache.compiling.try_lock() else { return };
        if self.code.get().is_some() {
            return;
        }
        let (target, (units, jits)) = (source.target(), warm_blocks(source, at));
        let runtime = cache.runtime.get_or_init(|| host::Runtime::new(&target));
        let compiled = runtime.as_ref().and_then(|runtime| runtime.compile(&target, &units));
        let mut compiled = compiled.into_iter().flatten();
        for jit in jits {
            _ = jit.code.set(compiled.next());
        }
    }
}

/// Returns the block at `start`, and its nearest successors that are warm and not yet compiled.
fn warm_blocks(source: &dyn Source, start: Position) -> (Vec<Unit<'_>>, Vec<&Jit>) {
    let (mut units, mut jits) = (Vec::<Unit>::new(), Vec::new());
    let (mut positions, mut visited, mut size) = (vec![start], 0, 0);
    while let Some(&at) = positions.get(visited).filter(|_| size < MAX_UOPS) {
        visited += 1;
        let Some((block, jit)) = source.decoded(at) else { continue };
        let is_warm = jit.runs.load(Ordering::Relaxed) >= WARM && jit.code.get().is_none();
        if !is_warm || units.iter().any(|unit| unit.at == at) {
            continue;
        }
        let offsets = || block.addresses.iter().map(|&pc| source.flash_offset(pc));
        let offsets = offsets().min().unwrap_or(0)..=offsets().max().unwrap_or(0);
        units.push(Unit { at, block, offsets });
        jits.push(jit);
        size += block.uops.len() + 1;
        // After a call, `next` is the return site.
        positions.extend(block.successors().chain([block.next]));
    }
    (units, jits)
}
