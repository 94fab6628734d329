//! Finds or builds a trace for each lane of a group, and runs it.

use faultlab_uop::Position;

use super::transfer::Detour;
use super::{Batch, Group, Running};
use crate::cache::STEPS_PER_TRACE;
use crate::flow::instruction_at;
use crate::lane_set::LaneSet;
use crate::rows::{CYCLES_LEFT, NEXT_PC, STEPS_LEFT};
use crate::trace::{Exit, Guard};
use crate::tracing::{self, Request, Traced, WIDE};
use crate::{Departure, Mode};

/// What it costs to trace and compile one step, and to start one trace, in scalar steps.
const TRACING_COST: u64 = 1000;
const DISPATCH_COST: u64 = 200;
/// A trace is compiled when it has been interpreted this often.
const HOT: u32 = 2;

impl Running<'_, '_> {
    pub(super) fn dispatch(&mut self, group: Group) {
        let mut rest = group.lanes;
        while let Some(leader) = rest.first() {
            rest = rest - self.serve(group, leader, rest);
        }
        if self.has_traced {
            self.has_traced = false;
            self.batch.cache.heads[group.head].limit_growth(self.stack_pointer);
            self.batch.cache.tidy();
        }
    }

    /// Advances some of `lanes`, and returns them.
    fn serve(&mut self, group: Group, leader: usize, lanes: LaneSet) -> LaneSet {
        // A small remainder of a large group consists of wild runs.
        let (is_wide, mut cursor) = (lanes.len() >= WIDE.max(group.lanes.len() / 4), (0, 0));
        let head = &self.batch.cache.heads[group.head];
        let (at, situation) = (head.at, head.situation(&self.batch.storage, lanes, is_wide));
        loop {
            let head = &self.batch.cache.heads[group.head];
            let found = head.next_candidate(&self.batch.storage, leader, situation, &mut cursor);
            let index = match found.map_or_else(|| self.build(group, leader, lanes, is_wide), Ok) {
                Ok(index) => index,
                Err(removed) => return removed,
            };
            let served = self.run_trace(group.head, index, lanes);
            if !served.is_empty() {
                if is_wide && lanes == group.lanes && 4 * served.len() < 3 * lanes.len() {
                    self.learn_from_split(group, index, served);
                }
                return served;
            }
            let (trace, rows) =
                (&self.batch.cache.heads[group.head].traces[index], &self.batch.storage.rows);
            let is_short = rows.get(STEPS_LEFT, leader) < trace.steps
                || rows.get(CYCLES_LEFT, leader) < trace.cycles;
            if is_short || found.is_none() {
                debug_assert!(is_short, "a new trace admits its leader");
                self.detour(leader, at, Detour::Event);
                return LaneSet::of(leader);
            }
        }
    }

    /// Builds a trace for the leader. If it cannot, or if that is not worthwhile, passes some of
    /// `lanes` to the scalar engine, and returns those as the error.
    #[inline(never)]
    fn build(
        &mut self,
        group: Group,
        leader: usize,
        lanes: LaneSet,
        for_wide_group: bool,
    ) -> Result<usize, LaneSet> {
        let Batch { program, cache, storage, .. } = &mut self.batch;
        let head = &cache.heads[group.head];
        let (at, varying, is_crowded) = (head.at, head.varying(for_wide_group), head.is_crowded());
        let Traced { trace, matching, passed, mixed } = if instruction_at(program, at).is_some() {
            let (group, is_wide) = (lanes, for_wide_group);
            let request =
                Request { program, storage, at, leader, group, is_wide, varying, is_crowded };
            tracing::trace(&request, &mut cache.knowledge)
        } else {
            Traced { matching: lanes, ..Traced::default() }
        };
        self.has_traced = true;
        let Some(trace) = trace else {
            matching.iter().for_each(|lane| self.detour(lane, at, Detour::Instruction));
            return Err(matching);
        };
        let (size, is_wide) = (u64::from(trace.steps + STEPS_PER_TRACE), matching.len() >= WIDE);
        cache.steps += size;
        let head = &mut cache.heads[group.head];
        head.passed.extend(passed);
        mixed.into_iter().for_each(|guard| _ = head.watch(guard));
        let index = head.add(trace, head.situation(storage, lanes, for_wide_group), is_wide);
        match self.charge(
            at,
            if is_wide { LaneSet::default() } else { matching },
            size * TRACING_COST,
        ) {
            ejected if ejected.is_empty() => Ok(index),
            ejected => Err(ejected),
        }
    }

    /// Shares a cost among lanes at a position. Ejects and returns those that the scalar engine would
    /// have run more quickly.
    fn charge(&mut self, at: Position, lanes: LaneSet, cost: u64) -> LaneSet {
        let share = cost / lanes.len().max(1) as u64;
        let ejected: LaneSet = lanes.iter().filter(|&lane| !self.can_afford(lane, share)).collect();
        ejected.iter().for_each(|lane| self.release(lane, at, Departure::Ejected));
        ejected
    }

    /// Runs a trace on those of `lanes` that it admits, and returns them.
    fn run_trace(&mut self, head: usize, index: usize, lanes: LaneSet) -> LaneSet {
        let Batch { program, cache, storage, number, mode, .. } = &mut self.batch;
        let trace = &mut cache.heads[head].traces[index];
        if trace.prepared_for != *number {
            trace.prepared_for = *number;
            trace.lines.iter().for_each(|&(line, writes)| storage.prepare(line as usize, writes));
        }
        if matches!((*mode, trace.runs), (Mode::Automatic, HOT) | (Mode::AlwaysCompiled, 0)) {
            trace.body.compile();
        }
        trace.runs = trace.runs.saturating_add(1);
        let outcome = trace.body.run(storage.rows, &program.map.flash, lanes);
        let (served, exit, steps) = (outcome.admitted, trace.exit, trace.steps);
        let cost = DISPATCH_COST + u64::from(steps * served.chunks().count_ones());
        match exit {
            Exit::At(at) => self.arrive(at, served, cost),
            Exit::Fork { taken, other } => {
                self.arrive(taken, outcome.taken, cost);
                self.arrive(other, served - outcome.taken, cost);
            }
            Exit::Computed(mode) => {
                let mut rest = served;
                while let Some(lane) = rest.first() {
                    let pc = self.batch.storage.rows.get(NEXT_PC, lane);
                    let there = self.batch.storage.rows.matching(rest, NEXT_PC, u32::MAX, pc);
                    self.arrive(Position { pc, mode }, there, cost);
                    rest = rest - there;
                }
            }
        }
        served
    }

    /// Adds lanes to the group at a position. A very few must first pay for their last trace.
    #[inline]
    fn arrive(&mut self, at: Position, lanes: LaneSet, cost: u64) {
        let ejected =
            if lanes.len() <= 3 { self.charge(at, lanes, cost) } else { LaneSet::default() };
        self.join(at, lanes - ejected);
    }

    /// Looks for a guard of a trace on which the lanes of a wide group disagree.
    #[inline(never)]
    fn learn_from_split(&mut self, group: Group, trace: usize, served: LaneSet) {
        let (storage, head) = (&self.batch.storage, &mut self.batch.cache.heads[group.head]);
        let (size, rest) = (group.lanes.len(), group.lanes - served);
        let splits = |guard: &&Guard| {
            let Guard { row, mask, value, .. } = **guard;
            served.len() + storage.matching(rest, row, mask, value).len() < guard.quorum(size)
                && !storage.has_quorum(rest, guard, guard.quorum(size))
                && row != self.stack_pointer
        };
        if let Some(&guard) = head.traces[trace].guards.iter().find(splits) {
            head.note_split(guard);
        }
    }
}
