//! Turns what has been traced into a trace: it drops what is dead, and simplifies the rest again
//! now that all guards are known.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use faultlab_uop::{Op, STATE_SLOTS, Slot, SlotSet, defect};

use super::memory::assemble;
use super::{Count, Effect, Traced, Tracer, input_bounds};
use crate::costs;
use crate::graph::Entry;
use crate::node::Value::Constant;
use crate::node::{FLOAT_READS, Node, Value};
use crate::rows::{CYCLES_LEFT, Row, STEPS_LEFT, line_of};
use crate::trace::{Body, Exit, Trace};

impl Tracer<'_> {
    pub(super) fn finish(mut self, exit: Exit) -> Traced {
        if self.is_at_start() {
            return Traced { matching: self.matching, ..Traced::default() };
        }
        let steps = self.most(self.progress.steps);
        let cycles = self.most(self.progress.cycles).max(1);
        self.store_state(exit);
        self.admit(steps, cycles);
        let (live_nodes, live_effects) = self.find_live();
        self.copy_live(&live_nodes, &live_effects);
        let nodes = without_dead(&self.output.entries);
        let (lines, cost) = (lines_of(&nodes), costs::of_chunk(&nodes));
        let (guards, suits, body) = (self.guards, self.suits, Body::Interpreted(nodes));
        let trace = Trace {
            guards,
            body,
            exit,
            suits,
            steps,
            cycles,
            cost,
            lines,
            prepared_for: 0,
            runs: 0,
        };
        let start = self.request.at.pc;
        let passed = self.visits.into_iter().filter(|&(pc, steps)| pc != start || steps > 0);
        Traced {
            trace: Some(trace),
            matching: self.matching,
            mixed: self.mixed,
            passed: passed.map(|(pc, _)| pc).collect(),
        }
    }

    /// Adds the stores of the slots that have changed, and of the counters.
    fn store_state(&mut self, exit: Exit) {
        let mut live_at = |at| self.knowledge.live_flags(self.request.program, at);
        let flags = match exit {
            Exit::At(at) => live_at(at),
            Exit::Fork { other, .. }
                if defect!("a trace drops a flag that a branch target reads") =>
            {
                live_at(other)
            }
            Exit::Fork { taken, other } => live_at(taken) | live_at(other),
            Exit::Computed(_) => SlotSet::FLAGS,
        };
        let mut stores = Vec::new();
        for slot in
            (0..STATE_SLOTS).filter(|&slot| (SlotSet::REGISTERS | flags).contains(slot as Slot))
        {
            let Some(value) = self.slots[slot] else { continue };
            let old = self.input(slot as Row);
            if self.graph.refresh(value, 1) != self.graph.resolve(old) {
                stores.push(Node::Store(slot as Row, value));
            }
        }
        for (row, Count { fixed, varying }) in
            [(STEPS_LEFT, self.progress.steps), (CYCLES_LEFT, self.progress.cycles)]
        {
            let left = self.input(row);
            let left = self.graph.compute(Op::Sub, left, Constant(fixed));
            stores.push(Node::Store(row, self.graph.compute(Op::Sub, left, varying)));
        }
        stores.into_iter().for_each(|store| self.add_effect(Effect::Other(store)));
    }

    /// Ends the checks with that of the steps and cycles that a lane has left.
    fn admit(&mut self, steps: u32, cycles: u32) {
        let steps = if defect!("a trace runs past the budget") { 0 } else { steps };
        let cycles = if defect!("a trace runs past an interrupt") { 0 } else { cycles };
        let [steps_after, cycles_after] =
            [(STEPS_LEFT, steps), (CYCLES_LEFT, cycles)].map(|(row, count)| {
                let left = self.output_input(row);
                self.output.compute(Op::Sub, left, Constant(count))
            });
        let either = self.output.compute(Op::Or, steps_after, cycles_after);
        let is_negative = self.output.field(either, 31, 1);
        self.add_violation(is_negative);
        self.output.push_effect(Node::Admit(self.violation));
    }

    /// Returns which nodes and which effects are needed.
    fn find_live(&self) -> (Vec<bool>, Vec<bool>) {
        let entries = &self.graph.entries;
        let (mut nodes, mut effects) = (vec![false; entries.len()], vec![true; self.effects.len()]);
        // The rows that are stored again before anything reads them.
        let mut overwritten = BTreeSet::<Row>::new();
        let mut earlier_effects = self.effects.iter().enumerate().rev().peekable();
        for position in (0..=entries.len()).rev() {
            while let Some((number, (_, effect))) =
                earlier_effects.next_if(|(_, (at, _))| *at == position)
            {
                match effect {
                    Effect::Store(row, bytes) => {
                        effects[number] = overwritten.insert(*row);
                        let values = bytes.iter().filter_map(|(value, _)| value.index());
                        values.for_each(|index| nodes[index] |= effects[number]);
                    }
                    Effect::Other(node) => {
                        node.for_each_operand(|index| nodes[index] = true);
                        observe(&mut overwritten, rows_read(*node));
                    }
                }
            }
            let Some(index) = position.checked_sub(1) else { break };
            nodes[index] &= entries[index].bounds.constant().is_none();
            if nodes[index] {
                entries[index].node.for_each_operand(|operand| nodes[operand] = true);
                if !defect!("a store is dropped although a gather reads it") {
                    observe(&mut overwritten, rows_read(entries[index].node));
                }
            }
        }
        (nodes, effects)
    }

    fn copy_live(&mut self, live_nodes: &[bool], live_effects: &[bool]) {
        let Self { graph, output, knowledge, effects, .. } = self;
        let mut copies = Vec::<Value>::with_capacity(live_nodes.len());
        let effects = effects.iter().zip(live_effects).filter(|(_, is_live)| **is_live);
        let mut effects = effects.map(|(effect, _)| effect).peekable();
        for (position, is_live) in live_nodes.iter().chain([&false]).enumerate() {
            let copy_of = |value: Value| value.index().map_or(value, |index| copies[index]);
            while let Some((_, effect)) = effects.next_if(|(at, _)| *at == position) {
                let node = match effect {
                    Effect::Store(row, bytes) => {
                        let bytes = bytes.map(|(value, byte)| (copy_of(value), byte));
                        Node::Store(*row, assemble(output, &bytes))
                    }
                    Effect::Other(node) => node.map(copy_of),
                };
                output.push_effect(node);
            }
            let Some(&entry) = graph.entries.get(position) else { break };
            let copy = match is_live {
                true => {
                    let node = entry.node.map(copy_of);
                    output.copy(Entry { node, ..entry }, |row| input_bounds(knowledge, row))
                }
                // It is a constant, or nothing uses it.
                false => Constant(entry.sample),
            };
            copies.push(copy);
        }
    }
}

/// Returns the rows whose latest contents a node needs. A scatter keeps most of its window.
fn rows_read(node: Node) -> Range<Row> {
    match node {
        Node::Load(row) => row..row + 1,
        Node::Gather(window, _) | Node::Scatter(window, ..) => window.rows(),
        Node::Float => FLOAT_READS,
        _ => 0..0,
    }
}

fn observe(overwritten: &mut BTreeSet<Row>, rows: Range<Row>) {
    while let Some(&row) = overwritten.range(rows.clone()).next().filter(|_| !rows.is_empty()) {
        overwritten.remove(&row);
    }
}

/// Returns the nodes that some effect needs, numbered anew.
pub fn without_dead(entries: &[Entry]) -> Vec<Node> {
    let mut is_live = vec![false; entries.len()];
    for (index, entry) in entries.iter().enumerate().rev() {
        is_live[index] |= entry.node.has_effect();
        if is_live[index] {
            entry.node.for_each_operand(|operand| is_live[operand] = true);
        }
    }
    let (mut numbers, mut nodes) = (Vec::with_capacity(entries.len()), Vec::new());
    for (entry, is_live) in entries.iter().zip(is_live) {
        numbers.push(Value::Node(nodes.len() as u32));
        if is_live {
            nodes.push(entry.node.map(|value| value.index().map_or(value, |index| numbers[index])));
        }
    }
    nodes.shrink_to_fit();
    nodes
}

/// Returns the lines of the RAM that the nodes access, each with whether they may write there.
fn lines_of(nodes: &[Node]) -> Vec<(u32, bool)> {
    let mut lines = BTreeMap::new();
    for &node in nodes {
        let (rows, writes) = match node {
            Node::Input(row) | Node::Load(row) => (row..row + 1, false),
            Node::Store(row, _) => (row..row + 1, true),
            Node::Gather(window, _) => (window.rows(), false),
            Node::Scatter(window, ..) => (window.rows(), true),
            _ => continue,
        };
        if let (Some(first), Some(last)) = (line_of(rows.start), line_of(rows.end - 1)) {
            (first..=last).for_each(|line| *lines.entry(line as u32).or_default() |= writes);
        }
    }
    lines.into_iter().collect()
}
