//! Compiled blocks, and the call into them, which is the only unsafe code of the scalar engine.
//!
//! A block passes through `path`, which builds its `graph` of values, then through `schedule` and
//! `translate`. Between blocks, all state is in the slots and in one counter.

#![allow(clippy::useless_conversion, reason = "dynasm converts each register number to `u8`")]

/// Assembles x86-64 instructions, with names for the three registers that never change their use.
macro_rules! asm {
    ($out:expr; $($code:tt)*) => {
        dynasmrt::dynasm!($out
            ; .arch x64
            ; .alias slots, rbx
            ; .alias ram, rbp
            ; .alias counter, r15
            ; $($code)*
        )
    };
}

mod arithmetic;
mod frame;
mod graph;
mod links;
mod memory;
mod path;
mod registers;
mod routines;
mod schedule;
mod translate;
mod windows;

use std::sync::{Arc, Mutex};

use dynasmrt::mmap::MutableBuffer;
use dynasmrt::x64::X64Relocation;
use dynasmrt::{AssemblyOffset, DynasmApi, ExecutableBuffer, VecAssembler};
use faultlab_uop::{FIRST_FLAG, LINE, Position, Region, SlotSet};

use crate::Unit;
use crate::context::{Bus, Context, Limits, Target};
use crate::permissions::Permissions;
use links::{Links, Table};

type Assembler = VecAssembler<X64Relocation>;

/// The counter holds the cycles of the call in this many low bits. The bits above them count the
/// steps up from minus the number that are allowed, so one addition counts both and tests the limit.
const CYCLE_BITS: u32 = 23;
/// The cycles count up from a value that makes them reach this bit at the deadline, or sooner.
const DEADLINE: u64 = 1 << (CYCLE_BITS - 1);
/// The most steps that one call is allowed.
const MAX_STEPS: u64 = 1 << 20;

/// Returns what some steps and cycles add to the counter.
fn counter_change((steps, cycles): (u32, u32)) -> i32 {
    i32::try_from((u64::from(steps) << CYCLE_BITS) + u64::from(cycles)).expect("a path is short")
}

/// Packs the position at which the code stops, and the index of the micro-operation there at which
/// the interpreter must take over.
fn pack_exit(at: Position, index: Option<usize>) -> u64 {
    u64::from(at.pc) | u64::from(at.mode) << 32 | index.map_or(0, |index| index as u64 + 1) << 40
}

/// What the code needs besides the slots and the RAM.
struct State<'a> {
    flash: *const u8,
    watched: u32,
    /// The size of the target's `unmapped` region in a faulted run, or else 0.
    unmapped_bytes: u32,
    /// The same if the region reads as 0, or else 0.
    zero_bytes: u32,
    noise_seed: u64,
    noise_position: u32,
    may_read_io: bool,
    bus: Option<&'a mut dyn Bus>,
    /// The latest result of `Bus::zeros`.
    zeros: Region,
    /// The permitted ranges for fetches, loads and stores, and the held slots, in checked code.
    permitted: [*const [u64; 2]; 3],
    held_slots: u32,
}

/// Returns a bit for each slot. Slots may share a bit, but no two general registers do.
fn slot_bits(slots: SlotSet) -> u32 {
    // This keeps the flags apart from the 16 registers of Arm.
    let place = |slot: usize| if slot < FIRST_FLAG.into() { slot } else { slot + 16 };
    (slots & SlotSet::STATE).indices().fold(0, |bits, slot| bits | 1 << (place(slot) % 32))
}

#[repr(C)]
struct Outcome {
    exit: u64,
    counter: i64,
}

/// Takes the slots, the RAM, its dirty marks, the state, the counter and the entry of a block.
type Function = extern "sysv64" fn(*mut u32, *mut u8, *mut u8, *mut State, i64, usize) -> Outcome;

/// The code and the links of all compiled blocks of one program.
pub struct Runtime {
    /// A `Function`, followed by the code of unconnected links.
    shared: ExecutableBuffer,
    table: Arc<Table>,
    /// The sizes of the RAM and of the flash, against which the code checks addresses.
    sizes: (usize, usize),
    unmapped_bytes: u32,
    is_checked: bool,
    owned: Mutex<(Links, Vec<ExecutableBuffer>)>,
}

/// One compiled block.
pub struct Code {
    runtime: Arc<Runtime>,
    /// The addresses of the block's unchecked entry and of its link.
    entry: usize,
    link: usize,
}

/// Copies code to new memory, after `skipped` bytes. That memory is writable first, and then
/// executable instead.
fn install(code: &[u8], skipped: usize) -> Option<ExecutableBuffer> {
    let mut buffer = MutableBuffer::new(skipped + code.len()).ok()?;
    buffer.set_len(skipped + code.len());
    buffer[skipped..].copy_from_slice(code);
    buffer.make_exec().ok()
}

fn sizes_of(target: &Target) -> (usize, usize) {
    let end = |region: &Region| region.offset as usize + region.size as usize;
    let others = target.other_ram.iter().chain(target.plain_io);
    let ram = others.map(end).fold(target.ram.size as usize, usize::max);
    (ram, target.flash_views.iter().map(end).max().unwrap_or(0))
}

impl Runtime {
    /// Returns `None` if the system refuses executable memory, or the main RAM is not aligned.
    pub fn new(target: &Target) -> Option<Arc<Self>> {
        let mut out = Assembler::new(0);
        frame::enter(&mut out);
        let unlinked = out.offset();
        links::emit_unlinked(&mut out);
        let shared = install(&out.finalize().ok()?, 0).filter(|_| target.ram.start % 4 == 0)?;
        let links = Links::new(shared.ptr(unlinked) as usize);
        Some(Arc::new(Self {
            shared,
            table: links.table(),
            sizes: sizes_of(target),
            unmapped_bytes: target.unmapped.map_or(0, |region| region.size),
            is_checked: target.is_checked,
            owned: Mutex::new((links, Vec::new())),
        }))
    }

    /// Compiles blocks, and connects their links. Returns `None` if they cannot be compiled.
    pub(crate) fn compile(self: &Arc<Self>, target: &Target, units: &[Unit]) -> Option<Vec<Code>> {
        let is_own = (sizes_of(target), target.is_checked) == (self.sizes, self.is_checked);
        assert!(is_own, "a runtime serves one target");
        let (links, buffers) = &mut *self.owned.lock().ok()?;
        let (code, entries) = translate::translate(target, links, units)?;
        // If all code began at the start of a page, it would compete for a few sets of the caches.
        let skipped = buffers.len() * 37 % 64 * 64;
        buffers.push(install(&code, skipped)?);
        let buffer = buffers.last()?;
        let address = |offset: AssemblyOffset| buffer[skipped + offset.0..].as_ptr() as usize;
        let connect = |(unit, entries): (&Unit, translate::Entries)| {
            links.connect(unit.at, address(entries.checked));
            let link = links.address_of(unit.at);
            Code { runtime: Arc::clone(self), entry: address(entries.unchecked), link }
        };
        Some(units.iter().zip(entries).map(connect).collect())
    }
}

impl Code {
    #[inline(always)]
    pub fn run(&self, context: Context, limits: Limits) -> Option<usize> {
        let Context { slots, ram, written, flash, at, steps, cycles, deadline, .. } = context;
        let Context { noise, may_read_io, bus, permissions, .. } = context;
        let runtime = &*self.runtime;
        let (noise_seed, noise_position) =
            noise.as_ref().map_or((0, 0), |(seed, at)| (*seed, **at));
        let unmapped_bytes = if noise.is_some() { runtime.unmapped_bytes } else { 0 };
        let mut state = State {
            flash: flash.as_ptr(),
            watched: limits.watched.unwrap_or(u32::MAX),
            unmapped_bytes,
            zero_bytes: if noise_seed == 0 { unmapped_bytes } else { 0 },
            noise_seed,
            noise_position,
            may_read_io,
            bus,
            zeros: Region { start: 0, size: 0, offset: 0 },
            permitted: permissions.map_or([std::ptr::null(); 3], Permissions::ranges),
            held_slots: permissions.map_or(0, |permissions| slot_bits(permissions.held_slots)),
        };
        assert!(permissions.is_some() || !runtime.is_checked);
        assert!(ram.len() >= runtime.sizes.0 && flash.len() >= runtime.sizes.1);
        assert!(written.len() * LINE >= runtime.sizes.0);
        runtime.table.offer(*at, self.link);
        // SAFETY: the buffer begins with a function of this type. The runtime owns all code and all
        // links that it can reach. That code names slots by a byte, and there are 256. It checks
        // each address against the sizes that were just asserted, and each line has a mark.
        // Checked code has its lists of ranges, each of which ends with an entry that stops a search.
        #[expect(unsafe_code)]
        let function =
            unsafe { std::mem::transmute::<*const u8, Function>(runtime.shared.as_ptr()) };
        let allowed = limits.steps.saturating_sub(*steps).min(MAX_STEPS) as i64;
        let first_cycle = DEADLINE.saturating_sub(deadline.saturating_sub(*cycles));
        let start = (-allowed << CYCLE_BITS) + first_cycle as i64;
        let (slots, ram, written) = (slots.as_mut_ptr(), ram.as_mut_ptr(), written.as_mut_ptr());
        let Outcome { exit, counter } =
            function(slots, ram, written, &raw mut state, start, self.entry);
        if let Some((_, position)) = noise {
            *position = state.noise_position;
        }
        let counted = (counter - start) as u64;
        *at = Position { pc: exit as u32, mode: (exit >> 32) as u8 };
        *steps += counted >> CYCLE_BITS;
        *cycles += counted & ((1 << CYCLE_BITS) - 1);
        ((exit >> 40) as usize).checked_sub(1)
    }
}
