//! Decides which values become constants, and adds the checks that make this exact.
//!
//! A heuristic chooses what is guarded. Whatever it chooses is checked in every lane.

use faultlab_uop::{Op, defect};

use super::{Obstacle, Request, Tracer, input_bounds};
use crate::bounds::Bounds;
use crate::graph::Entry;
use crate::node::Value::Constant;
use crate::node::{Node, Value, low_bits};
use crate::rows::{Row, line_of};
use crate::trace::Guard;

/// The least number of lanes from which the engine learns. Fewer are often wild runs.
pub const WIDE: usize = 12;
/// A value that takes more nodes or more inputs than this is taken to be data.
const LARGEST_CONE: usize = 40;
const MOST_INPUTS: usize = 6;
/// A counter or a length has at most this magnitude.
const LARGEST_COUNT: u32 = 8192;
/// An instruction that needs new guards this often in one trace works on data.
const MOST_REPEATS: u32 = 3;

/// What a constant is needed for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    /// Nothing that is worth a new guard.
    None,
    Branch,
    Address,
    /// A term of an address that differs between lanes.
    Base,
}

impl Tracer<'_> {
    pub(super) fn is_wide(&self) -> bool {
        self.request.is_wide && self.matching.len() >= WIDE
    }

    pub(super) fn has_guarded_a_counter(&self) -> bool {
        self.guards.iter().any(|guard| guard.decides_branch && !guard.is_pointer)
    }

    pub(super) fn is_pointer(&self, value: u32) -> bool {
        let map = &self.request.program.map;
        // A pointer may lie just outside its array.
        let is_near =
            |start: u32, size: u32| value.wrapping_sub(start).wrapping_add(64) < size + 128;
        let mut regions = map.ram.iter().chain(&map.ram_aliases).chain(&map.views);
        value > 0xff && regions.any(|region| is_near(region.start, region.size))
    }

    /// Returns the row and the bits that a node reads, if it is an input or a part of an input word.
    fn as_input(&self, node: Node) -> Option<(Row, u8, u32)> {
        match node {
            Node::Input(row) => Some((row, 0, u32::MAX)),
            Node::Field(word, shift, width) => match self.graph.node(word)? {
                Node::Input(row) if line_of(row).is_some() => {
                    Some((row, shift, low_bits(width) << shift))
                }
                _ => None,
            },
            _ => None,
        }
    }

    /// Returns the nodes that compute a value from the trace's inputs, in ascending order. Returns
    /// `None` if there are too many, or if the value depends on anything else.
    fn cone(&self, value: Value) -> Option<Vec<usize>> {
        let mut cone = vec![value.index()?];
        let mut next = 0;
        while let Some(&index) = cone.get(next) {
            let node = self.graph.entries[index].node;
            let is_pure = matches!(node, Node::Compute(..) | Node::Field(..) | Node::Select(..));
            if self.as_input(node).is_none() {
                if !is_pure || cone.len() > LARGEST_CONE && !self.insists {
                    return None;
                }
                node.for_each_operand(|operand| {
                    let varies = self.graph.entries[operand].bounds.constant().is_none();
                    if varies && !cone.contains(&operand) {
                        cone.push(operand);
                    }
                });
            }
            next += 1;
        }
        cone.sort_unstable();
        Some(cone)
    }

    /// Returns a value as a constant, if it is one or if its inputs are worth guarding.
    pub(super) fn try_constant(&mut self, value: Value, purpose: Purpose) -> Option<u32> {
        if let Constant(known) = self.graph.resolve(value) {
            return Some(known);
        }
        let (cone, site) = (self.cone(value)?, self.progress.at.pc);
        let guard = |&index: &usize| {
            let Entry { node, sample, .. } = self.graph.entries[index];
            let (row, shift, mask) = self.as_input(node)?;
            let (decides_branch, is_pointer) =
                (purpose == Purpose::Branch, self.is_pointer(sample));
            Some(Guard { row, mask, value: sample << shift, site, decides_branch, is_pointer })
        };
        let guards: Vec<Guard> = cone.iter().filter_map(guard).collect();
        if !guards.is_empty() && !self.insists && !self.are_worthwhile(&guards, purpose) {
            return None;
        }
        guards.into_iter().for_each(|guard| self.add_guard(guard));
        for index in cone {
            let entry = &mut self.graph.entries[index];
            entry.bounds = Bounds::exactly(entry.sample);
        }
        Some(self.graph.sample(value))
    }

    fn are_worthwhile(&mut self, guards: &[Guard], purpose: Purpose) -> bool {
        let (site, varying) = (self.progress.at.pc, self.request.varying);
        let is_data = varying.sites.contains(&site) || self.knowledge.data_sites.contains(&site);
        let are_pointers = guards.iter().all(|guard| guard.is_pointer);
        // A pointer takes two registers on an 8-bit core.
        let are_bases = purpose == Purpose::Base
            && guards.iter().all(|guard| guard.is_pointer || line_of(guard.row).is_none());
        let is_plausible = |guard: &Guard| {
            let value = guard.value >> guard.mask.trailing_zeros();
            (value as i32).unsigned_abs() <= LARGEST_COUNT || guard.is_pointer
        };
        let is_worthwhile = purpose != Purpose::None
            && (!is_data || are_bases)
            && guards.len() <= MOST_INPUTS
            && guards.iter().all(|guard| is_plausible(guard) && !varying.rows.contains(&guard.row));
        if !is_worthwhile {
            return false;
        }
        let Request { storage, group, .. } = *self.request;
        if let Some(&mixed) = guards.iter().find(|guard| !storage.agree(group, guard)) {
            self.mixed.extend(self.mixed.iter().all(|other| other.site != site).then_some(mixed));
            return false;
        }
        if !are_pointers && !are_bases {
            let repeats = self.guarded_sites.entry(site).or_default();
            *repeats += 1;
            if *repeats > MOST_REPEATS {
                self.knowledge.data_sites.extend(self.is_wide().then_some(site));
                return false;
            }
        }
        true
    }

    fn add_guard(&mut self, guard: Guard) {
        let Guard { row, mask, value, .. } = guard;
        self.matching = self.request.storage.matching(self.matching, row, mask, value);
        self.guards.push(guard);
        if line_of(row).is_some() && defect!("a guard on the RAM is not checked") {
            return;
        }
        let whole = self.output_input(row);
        let part = self.output.compute(Op::And, whole, Constant(mask));
        let difference = self.output.compute(Op::Xor, part, Constant(value));
        self.add_violation(difference);
    }

    pub(super) fn output_input(&mut self, row: Row) -> Value {
        let sample = self.request.storage.get(row, self.request.leader);
        self.output.share(Node::Input(row), input_bounds(self.knowledge, row), sample)
    }

    pub(super) fn add_violation(&mut self, value: Value) {
        self.violation = self.output.compute(Op::Or, self.violation, value);
    }

    /// Makes sure that a value is within `wanted`, by a check at the start of the trace if needed.
    pub(super) fn require(&mut self, value: Value, wanted: Bounds) -> Result<(), Obstacle> {
        let (known, sample) = (self.graph.bounds(value), self.graph.sample(value));
        let is_inside = wanted.low <= known.low && known.high <= wanted.high;
        let stray_bits = known.ones & !wanted.ones & low_bits(2);
        if !(wanted.low..=wanted.high).contains(&sample) || sample & !wanted.ones != 0 {
            return Err(Obstacle);
        }
        // Of the bits, only the alignment is checked. The higher ones follow from the range.
        if is_inside && stray_bits == 0 {
            return Ok(());
        }
        let checked = self.copy_to_output(value).ok_or(Obstacle)?;
        let distance = self.output.compute(Op::Sub, checked, Constant(wanted.low));
        let span = Constant(wanted.high - wanted.low);
        let is_outside = match span {
            Constant(0) => distance,
            _ => self.output.compute(Op::Below, span, distance),
        };
        let stray = self.output.compute(Op::And, checked, Constant(stray_bits));
        if !is_inside && !defect!("the range of an index is not checked") {
            self.add_violation(is_outside);
        }
        if !defect!("the alignment of an index is not checked") {
            self.add_violation(stray);
        }
        self.graph.narrow(value, Bounds::new(wanted.low, wanted.high, !stray_bits));
        Ok(())
    }

    /// Computes a value among the checks. It may rely on the earlier checks, but not on later ones.
    fn copy_to_output(&mut self, value: Value) -> Option<Value> {
        let (cone, mut copies) = (self.cone(value)?, Vec::new());
        for &index in &cone {
            let entry = self.graph.entries[index];
            let copy = match self.as_input(entry.node) {
                Some((row, shift, mask)) => {
                    let whole = self.output_input(row);
                    self.output.field(whole, shift, mask.count_ones() as u8)
                }
                None => {
                    let node = entry.node.map(|operand| match self.graph.resolve(operand) {
                        Value::Node(index) => {
                            copies[cone.binary_search(&(index as usize)).expect("it is listed")]
                        }
                        constant => constant,
                    });
                    self.output.copy(Entry { node, ..entry }, |_| Bounds::ANY)
                }
            };
            copies.push(copy);
        }
        copies.pop()
    }
}
