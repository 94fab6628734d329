//! Runs JIT code while the MPU or the PMP is on, and while a fault holds a value.
//!
//! Such *checked* code does only what is permitted for a whole range of addresses. The interpreter
//! runs each other instruction as a single step would.

use std::ops::Range;
use std::sync::Arc;

use faultlab_jit::{Addresses, Limits, Permissions, Source};
use faultlab_uop::{Block, End, SlotSet, defect};

use crate::exception::Usage;
use crate::machine::Machine;
use crate::program::BlockKind;

/// The permissions are worked out only after this many steps in which they cannot have changed.
const STABLE_STEPS: u64 = 32;

/// The locations that a stuck value is in. The caller sets it again after each write to them.
#[derive(Default)]
pub(crate) struct Held {
    pub slots: SlotSet,
    /// Offsets in the RAM.
    pub bytes: Vec<Range<usize>>,
}

/// The permissions of checked code since the machine last attended to exceptions.
#[derive(Clone)]
pub(crate) enum KnownPermissions {
    UnknownSince(u64),
    Known(Arc<Permissions>),
}

impl Machine<'_> {
    /// Must be called whenever the protection or the held locations may have changed.
    #[inline(always)]
    pub(crate) fn forget_permissions(&mut self) {
        self.permissions = KnownPermissions::UnknownSince(self.steps);
    }

    fn permissions(&mut self, held: &Held) -> Option<Arc<Permissions>> {
        match &self.permissions {
            KnownPermissions::Known(permissions) => Some(Arc::clone(permissions)),
            KnownPermissions::UnknownSince(step) if self.steps.abs_diff(*step) < STABLE_STEPS => {
                None
            }
            KnownPermissions::UnknownSince(_) => {
                let permissions = Arc::new(self.find_permissions(held));
                self.permissions = KnownPermissions::Known(Arc::clone(&permissions));
                Some(permissions)
            }
        }
    }

    /// Returns what the protection permits until the machine next attends, if it is on.
    pub fn protection(&self) -> Option<Permissions> {
        self.exceptions.protects.then(|| self.find_permissions(&Held::default()))
    }

    fn find_permissions(&self, held: &Held) -> Permissions {
        let (map, system) = (&self.program.map, &self.program.system);
        let protects = self.exceptions.protects;
        let mut bounds = if protects { system.permission_bounds(self) } else { Vec::new() };
        let mut unwritable = Vec::new();
        for region in map.ram.iter().chain(&map.ram_aliases) {
            let (offset, size) = (region.offset as usize, region.size as usize);
            let address =
                |at: usize| u64::from(region.start) + at.saturating_sub(offset).min(size) as u64;
            unwritable
                .extend(held.bytes.iter().map(|bytes| address(bytes.start)..address(bytes.end)));
        }
        bounds.extend(unwritable.iter().flat_map(|range| [range.start, range.end]));
        let mut bounds: Vec<u32> = bounds.into_iter().filter_map(|at| at.try_into().ok()).collect();
        bounds.sort_unstable();
        let permitted = |usage| {
            Addresses::new(&bounds, |address| {
                let is_held = unwritable.iter().any(|range| range.contains(&address.into()))
                    && !defect!("JIT code overwrites a stuck byte");
                let is_refused = protects
                    && !system.permits_range_at(self, usage, address)
                    && !defect!("JIT code ignores the protection");
                !(is_refused || is_held && usage == Usage::Store)
            })
        };
        let [fetch, load, store] = [Usage::Fetch, Usage::Load, Usage::Store].map(permitted);
        let is_ignored = defect!("JIT code overwrites a stuck register");
        Permissions {
            fetch,
            load,
            store,
            held_slots: if is_ignored { SlotSet::EMPTY } else { held.slots },
        }
    }

    /// Works like `advance_towards` with whole blocks. It calls `restore` after each step that may
    /// have written to a held location.
    pub(crate) fn advance_checked(
        &mut self,
        limits: Limits,
        budget: u64,
        held: &Held,
        restore: impl Fn(&mut Self),
    ) -> Result<(), End> {
        let blocks = self.program.blocks(BlockKind::Checked);
        let step = |machine: &mut Self| machine.step(budget, |_| {}).map(|()| restore(machine));
        match self.permissions(held).and_then(|known| Some((known, blocks.find(self.at)?.0))) {
            Some((permissions, block)) if permissions.allow(block) => {
                self.run_or_step(&blocks, limits, budget, Some(&permissions), step, &restore)
            }
            Some((_, block)) => self.step_through(block, step),
            None => self.step_and_slide(budget.min(limits.steps), step),
        }
    }

    /// Runs JIT code from the block that `source` has at the PC. The interpreter runs no more than
    /// one instruction at a time: by `step`, or else followed by `restore`.
    pub(crate) fn run_or_step(
        &mut self,
        source: &impl Source,
        limits: Limits,
        budget: u64,
        permissions: Option<&Permissions>,
        step: impl Fn(&mut Self) -> Result<(), End>,
        restore: impl Fn(&mut Self),
    ) -> Result<(), End> {
        let (block, jit) = source.decoded(self.at).expect("the caller has found it");
        if !self.fits(block, budget) || !self.bus.changed_code.is_empty() {
            return self.step_through(block, step);
        }
        if let Some(first) = self.run_jit(source, jit, limits, budget, permissions) {
            let (block, _) = source.decoded(self.at).expect("it has begun");
            if first == 0 {
                restore(self);
                return self.step_through(block, step);
            }
            self.finish_instruction(block, first)?;
        }
        self.attend(0, &mut |_, _, _| {}).map(|()| restore(self))
    }

    /// Takes single steps until the run leaves a block. That avoids decoding another block at each
    /// of its instructions.
    pub(crate) fn step_through(
        &mut self,
        block: &Block,
        step: impl Fn(&mut Self) -> Result<(), End>,
    ) -> Result<(), End> {
        for &address in &block.addresses {
            if self.at.pc != address {
                break;
            }
            step(self)?;
        }
        Ok(())
    }
}
