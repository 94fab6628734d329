//! All traces of a program.

use std::array::from_fn;

use faultlab_jit::Permissions;
use faultlab_machine::machine::Machine;
use faultlab_machine::program::Program;
use faultlab_uop::{Position, STATE_SLOTS, defect};
use rustc_hash::FxHashMap;

use crate::costs::STEPS_PER_TRACE;
use crate::family::Family;
use crate::head::Head;
use crate::knowledge::Knowledge;
use crate::rows::Row;
use crate::storage::Storage;

/// The most steps in all traces, counted as for their cost.
const MOST_STEPS: u64 = 4_000_000;
const MOST_PROTECTIONS: usize = 64;

pub struct Cache {
    pub knowledge: Knowledge,
    pub heads: Vec<Head>,
    /// Each setting of the MPU or the PMP has its own heads. The first setting is "off".
    pub protections: Vec<Option<Permissions>>,
    indices: FxHashMap<(Position, usize), usize>,
    /// The steps that have been traced since they were last counted, and those counted then.
    pub steps: u64,
}

impl Cache {
    pub fn new(knowledge: Knowledge) -> Self {
        Self {
            knowledge,
            heads: Vec::new(),
            protections: vec![None],
            indices: FxHashMap::default(),
            steps: 0,
        }
    }

    /// Returns the index of a machine's protection, unless there are too many settings.
    pub fn protection_of(&mut self, machine: &Machine) -> Option<usize> {
        let own = machine.protection().filter(|_| !defect!("a lane ignores the memory protection"));
        let index = self.protections.iter().position(|known| *known == own);
        if index.is_none() && self.protections.len() < MOST_PROTECTIONS {
            self.protections.push(own);
            return Some(self.protections.len() - 1);
        }
        index
    }

    pub fn has_traces_at(&self, at: Position) -> bool {
        let mut heads = (0..self.protections.len()).filter_map(|own| self.indices.get(&(at, own)));
        heads
            .any(|&index| self.heads[index].families.iter().any(|family| !family.traces.is_empty()))
    }

    /// Returns the index of the head for a position and a protection, where `lane` has arrived.
    #[inline]
    pub fn head(
        &mut self,
        program: &Program,
        (at, protection): (Position, usize),
        storage: &Storage,
        lane: usize,
    ) -> usize {
        *self.indices.entry((at, protection)).or_insert_with(|| {
            let slot = |slot| if slot < STATE_SLOTS { storage.get(slot as Row, lane) } else { 0 };
            let flow = &mut self.knowledge.flow;
            let frame_size = flow.frame_size(program, at, from_fn(slot));
            self.heads.push(Head::new(at, protection, frame_size, flow.place(program, at).rank));
            self.heads.len() - 1
        })
    }

    /// Makes all traces end at an address.
    pub fn add_goal(&mut self, pc: u32) {
        if self.knowledge.goals.insert(pc) {
            self.families().filter(|family| family.passed.contains(&pc)).for_each(Family::clear);
        }
    }

    /// Drops all traces if they take too much memory.
    pub fn limit_size(&mut self) {
        if self.steps > MOST_STEPS {
            let traces = self.families().flat_map(|family| &family.traces);
            self.steps = traces.map(|trace| u64::from(trace.steps + STEPS_PER_TRACE)).sum();
            if self.steps > MOST_STEPS * 3 / 4 {
                self.families().for_each(Family::clear);
                self.steps = 0;
            }
        }
    }

    fn families(&mut self) -> impl Iterator<Item = &mut Family> {
        self.heads.iter_mut().flat_map(|head| &mut head.families)
    }
}
