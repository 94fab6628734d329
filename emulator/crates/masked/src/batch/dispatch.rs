//! Finds or builds a trace for each lane of a group, and runs it.

use faultlab_uop::Position;

use super::transfer::Detour;
use super::{Batch, Group, Running};
use crate::costs::{self, STEPS_PER_TRACE};
use crate::family::Search;
use crate::flow::instruction_at;
use crate::lane_set::LaneSet;
use crate::rows::{CYCLES_LEFT, NEXT_PC, STEPS_LEFT};
use crate::trace::{Exit, Guard};
use crate::tracing::{self, Request, Traced, WIDE};
use crate::{Departure, Mode};

/// A trace is compiled when it has been interpreted this often.
const HOT: u32 = 2;

/// The place of a trace in the cache.
#[derive(Clone, Copy)]
struct TraceId {
    head: usize,
    family: usize,
    index: usize,
}

impl Running<'_, '_> {
    pub(super) fn dispatch(&mut self, group: Group) {
        let (size, mut rest) = (group.lanes.len(), group.lanes);
        let mut is_wide = size >= WIDE;
        let neighbours = self.groups.iter().filter(|other| other.priority.0 == group.priority.0);
        self.waiting_rank = neighbours.map(|other| other.priority.1.0).max().unwrap_or(0);
        while let Some(leader) = rest.first() {
            let (served, trace) = self.serve(group.head, leader, rest, is_wide);
            let is_first = rest == group.lanes;
            rest = rest - served;
            if rest.is_empty() {
                break;
            }
            if let Some(trace) = trace.filter(|_| is_first && is_wide && 4 * rest.len() > size) {
                self.learn_from_split(trace, rest, size);
            }
            // A small remainder of a large group consists of wild runs.
            is_wide = rest.len() >= WIDE.max(size / 4);
        }
        if std::mem::take(&mut self.has_traced) {
            let families = &mut self.batch.cache.heads[group.head].families;
            for (mixed, family) in families.iter_mut().enumerate() {
                family.limit_growth(self.stack_pointer, mixed != 0);
            }
            self.batch.cache.limit_size();
        }
    }

    /// Advances some of `lanes`, and returns them with the trace that they have run.
    fn serve(
        &mut self,
        head: usize,
        leader: usize,
        lanes: LaneSet,
        is_wide: bool,
    ) -> (LaneSet, Option<TraceId>) {
        let family = self.batch.cache.heads[head].family_for(&self.batch.storage, lanes);
        let mut search = Search::default();
        loop {
            let traces = &self.batch.cache.heads[head].families[family];
            let found = traces.next_candidate(&self.batch.storage, leader, is_wide, &mut search);
            if found.is_some_and(|index| !traces.traces[index].suits.contains(&self.waiting_rank)) {
                continue;
            }
            let known = found.map(|index| TraceId { head, family, index });
            let id =
                match known.map_or_else(|| self.build(head, family, leader, lanes, is_wide), Ok) {
                    Ok(id) => id,
                    Err(removed) => return (removed, None),
                };
            let served = self.run_trace(id, lanes);
            if !served.is_empty() {
                self.batch.cache.heads[head].families[family].prefer(&search);
                return (served, Some(id));
            }
            let (head, rows) = (&self.batch.cache.heads[head], &self.batch.storage.rows);
            let trace = &head.families[id.family].traces[id.index];
            let is_short = rows.get(STEPS_LEFT, leader) < trace.steps
                || rows.get(CYCLES_LEFT, leader) < trace.cycles;
            if is_short || found.is_none() {
                debug_assert!(is_short, "a new trace admits its leader");
                self.detour(leader, head.at, Detour::Event);
                return (LaneSet::of(leader), None);
            }
        }
    }

    /// Builds a trace for the leader. If it cannot, or if that is not worthwhile, passes some of
    /// `group` to the scalar engine, and returns those as the error.
    #[inline(never)]
    fn build(
        &mut self,
        head: usize,
        family: usize,
        leader: usize,
        group: LaneSet,
        is_wide: bool,
    ) -> Result<TraceId, LaneSet> {
        let Batch { program, cache, storage, account, .. } = &mut self.batch;
        let permissions = cache.protections[cache.heads[head].protection].as_ref();
        let (at, traces) = (cache.heads[head].at, &cache.heads[head].families[family]);
        let (varying, is_crowded) = (traces.varying(is_wide), traces.is_crowded());
        let request = Request {
            program,
            permissions,
            storage,
            at,
            leader,
            group,
            is_wide,
            waiting: self.waiting_rank,
            varying,
            is_crowded,
        };
        let Traced { trace, matching, passed, mixed } = match instruction_at(program, at) {
            Some(_) => tracing::trace(&request, &mut cache.knowledge),
            None => Traced { matching: group, ..Traced::default() },
        };
        self.has_traced = true;
        let Some(trace) = trace else {
            matching.iter().for_each(|lane| self.detour(lane, at, Detour::Instruction));
            return Err(matching);
        };
        let (size, serves_many) =
            (u64::from(trace.steps + STEPS_PER_TRACE), matching.len() >= WIDE);
        cache.steps += size;
        account.invest(size * costs::TRACED_STEP);
        let own = &mut cache.heads[head];
        mixed.into_iter().for_each(|guard| _ = own.watch(guard));
        let family = own.family_for(storage, group);
        own.families[family].passed.extend(passed);
        let index = own.families[family].add(trace, is_wide, serves_many);
        let payers = if serves_many { LaneSet::default() } else { matching };
        match self.charge(at, payers, size * costs::TRACED_STEP) {
            ejected if ejected.is_empty() => Ok(TraceId { head, family, index }),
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
    fn run_trace(&mut self, id: TraceId, lanes: LaneSet) -> LaneSet {
        let Batch { program, cache, storage, number, mode, account, .. } = &mut self.batch;
        let trace = &mut cache.heads[id.head].families[id.family].traces[id.index];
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
        let cost = costs::DISPATCH + u64::from(trace.cost * served.chunks().count_ones());
        account.run(u64::from(steps) * served.len() as u64, cost);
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

    /// Looks for the guard by which a trace has left `rest` of a group of `size` lanes behind.
    #[inline(never)]
    fn learn_from_split(&mut self, id: TraceId, rest: LaneSet, size: usize) {
        let (storage, head) = (&self.batch.storage, &mut self.batch.cache.heads[id.head]);
        let splits = |guard: &&Guard| {
            guard.row != self.stack_pointer && !storage.agree_with(rest, guard, size - rest.len())
        };
        if let Some(&guard) = head.families[id.family].traces[id.index].guards.iter().find(splits) {
            head.note_split(id.family, guard);
        }
    }
}
