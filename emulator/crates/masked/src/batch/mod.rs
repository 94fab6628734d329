//! Runs one batch of lanes, and schedules its groups so that they come together again.
//!
//! A *group* is the lanes that are at one position with one stack pointer. The group that is deepest
//! in calls runs first, and among those the one that is earliest in the order of `loops.rs`. The
//! others therefore wait where the paths join.

mod dispatch;
mod transfer;

use std::cmp::Reverse;

use faultlab_machine::program::Program;
use faultlab_uop::Position;

use crate::cache::Cache;
use crate::costs::Account;
use crate::lane_set::LaneSet;
use crate::rows::{Row, STEPS_LEFT};
use crate::snapshot::{Snapshot, Workspace};
use crate::storage::Storage;
use crate::{Departure, Mode, Receiver, Stage};

#[derive(Clone, Copy)]
struct Group {
    head: usize,
    sp: u32,
    lanes: LaneSet,
    /// The lowest runs first.
    priority: (u32, Reverse<u32>),
}

struct Lane {
    /// The state with which the lane was last admitted, without its RAM.
    state: Snapshot,
    /// An index into `Cache::protections`.
    protection: usize,
    /// The step and the cycle at which the lane's counters reach 0.
    last_step: u64,
    last_cycle: u64,
    /// The step at which the lane joined the batch.
    first_step: u64,
    /// What the lane has cost the batch, in scalar steps.
    debt: u64,
    /// The steps that its next detour through the scalar engine takes at least.
    detour_steps: u64,
}

pub struct Batch<'a, 'm> {
    pub program: &'a Program,
    pub stage: &'a Stage<'a>,
    pub cache: &'a mut Cache,
    pub storage: Storage<'a>,
    pub workspace: &'a mut Workspace<'m>,
    pub receiver: &'a mut Receiver<'a, 'm>,
    /// A number that no earlier batch on these traces has had.
    pub number: u64,
    pub mode: Mode,
    pub account: &'a mut Account,
}

struct Running<'a, 'm> {
    batch: Batch<'a, 'm>,
    stack_pointer: Row,
    lanes: Vec<Lane>,
    groups: Vec<Group>,
    /// The highest rank of the groups that wait in the function of the running group, or 0.
    waiting_rank: u32,
    /// Whether a trace has been built since the cache was last limited.
    has_traced: bool,
}

impl Batch<'_, '_> {
    /// Runs the lanes until each has been passed to the receiver, or until the run is cancelled.
    pub fn run(self, snapshots: Vec<Snapshot>) {
        let stack_pointer = self.program.isa.stack_pointer().into();
        let mut running = Running {
            batch: self,
            stack_pointer,
            lanes: Vec::new(),
            groups: Vec::new(),
            waiting_rank: 0,
            has_traced: false,
        };
        let mut waiting: Vec<(u64, usize)> = Vec::new();
        for (lane, snapshot) in snapshots.into_iter().enumerate() {
            let steps = snapshot.registers.steps;
            waiting.extend(running.receive(lane, snapshot).then_some((steps, lane)));
        }
        waiting.sort_unstable_by_key(|&(steps, _)| Reverse(steps));
        running.schedule(waiting);
    }
}

/// Lanes that start within this many steps of the running ones start at once.
const LEAD: u64 = 300;

impl Running<'_, '_> {
    /// `waiting` has the lanes that have not started, with their step counts, the highest first.
    /// Each starts when the others have caught up with it, so that they are likely to meet.
    fn schedule(&mut self, mut waiting: Vec<(u64, usize)>) {
        let stage = self.batch.stage;
        while !(stage.is_cancelled)() {
            let next = (0..self.groups.len()).min_by_key(|&index| self.groups[index].priority);
            let leader = next.and_then(|index| self.groups[index].lanes.first());
            let now = leader.map(|lane| self.steps_of(lane));
            let Some(now) = now.or(waiting.last().map(|&(steps, _)| steps)) else { return };
            let due = waiting.partition_point(|&(steps, _)| steps > now + LEAD);
            let Some(next) = next.filter(|_| due == waiting.len()) else {
                for (_, lane) in waiting.drain(due..) {
                    self.join(self.lanes[lane].state.registers.at, LaneSet::of(lane));
                }
                continue;
            };
            let group = self.groups.swap_remove(next);
            let at = self.batch.cache.heads[group.head].at;
            let has_arrived = stage.goal.is_some_and(|goal| goal.is_reached(at, group.sp, now));
            if has_arrived || now >= stage.last_step {
                group.lanes.iter().for_each(|lane| self.release(lane, at, Departure::Parked));
            } else if self.batch.account.is_overdrawn() && self.batch.mode == Mode::Automatic {
                group.lanes.iter().for_each(|lane| self.release(lane, at, Departure::Ejected));
            } else {
                self.dispatch(group);
            }
        }
    }

    fn steps_of(&self, lane: usize) -> u64 {
        self.lanes[lane].last_step - u64::from(self.batch.storage.rows.get(STEPS_LEFT, lane))
    }

    /// Adds lanes that have arrived at a position to the group there.
    #[inline]
    fn join(&mut self, at: Position, lanes: LaneSet) {
        let Some(lane) = lanes.first() else { return };
        let Batch { program, cache, storage, .. } = &mut self.batch;
        let (head, sp) = (
            cache.head(program, (at, self.lanes[lane].protection), storage, lane),
            storage.rows.get(self.stack_pointer, lane),
        );
        match self.groups.iter_mut().find(|group| (group.head, group.sp) == (head, sp)) {
            Some(group) => group.lanes = group.lanes | lanes,
            None => {
                let place = &cache.heads[head];
                let priority = (sp.wrapping_add(place.frame_size), Reverse(place.rank));
                self.groups.push(Group { head, sp, lanes, priority });
            }
        }
    }
}
