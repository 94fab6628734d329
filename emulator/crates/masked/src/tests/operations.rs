//! The compiled and the interpreted lanes agree with `Op::apply` on every operation.

use faultlab_uop::Op;
use faultlab_uop::float::{OPERANDS, RESULTS};

use super::bodies::{FLASH_SIZE, Lane, check, lane_of, lanes_in};
use super::{EDGES, Random, arithmetic};
use crate::lane_set::{LANES, LaneSet};
use crate::node::Value::Constant;
use crate::node::{Node, Value, Window};
use crate::rows::{FIRST_RAM_ROW, FLOAT_CONTROL, Row};

/// More values than the compiler has registers for.
const LIVE_VALUES: usize = 15;
const TABLE: Window = Window { first: FIRST_RAM_ROW, count: 11 };

/// Nodes that no simplifier has seen. Each result goes to a row of its own after the table.
#[derive(Default)]
struct Nodes {
    list: Vec<Node>,
    results: Row,
}

impl Nodes {
    fn push(&mut self, node: Node) -> Value {
        self.list.push(node);
        Value::Node(self.list.len() as u32 - 1)
    }

    fn compute(&mut self, op: Op, a: Value, b: Value) -> Value {
        self.push(Node::Compute(op, a, b))
    }

    fn store(&mut self, value: Value) {
        self.push(Node::Store(TABLE.rows().end + self.results, value));
        self.results += 1;
    }

    fn keep(&mut self, node: Node) {
        let value = self.push(node);
        self.store(value);
    }

    /// Returns `count` lanes. `slot` gives a lane's value in each of the first 16 rows.
    fn lanes(&self, count: usize, mut slot: impl FnMut(usize, Row) -> u32) -> Vec<Lane> {
        let size = (TABLE.count + self.results) as usize;
        let other = |lane: usize, row: Row| (row << 8 | lane as u32).wrapping_mul(0x9e37_79b1);
        let lane =
            |lane| lane_of(size, |row| if row < 16 { slot(lane, row) } else { other(lane, row) });
        (0..count).map(lane).collect()
    }

    /// Checks the nodes on random values, in some lanes of three chunks.
    fn check(&self, case: &str) {
        let mut random = Random::new(self.list.len() as u64);
        check(&self.list, &self.lanes(24, |_, _| random.value()), lanes_in(0xff_5aef, 24), case);
    }

    /// Returns the values that the compiler keeps in a special form: flags and their inverses, masks,
    /// and values that are negated or lack a constant.
    fn forms(&mut self, row: Row) -> [Value; 8] {
        let [x, y] = [row, row + 1].map(|row| self.push(Node::Input(row)));
        let low = self.compute(Op::And, x, Constant(1));
        let (equal, below) =
            (self.compute(Op::Equal, low, Constant(0)), self.compute(Op::Below, x, y));
        [
            equal,
            below,
            low,
            self.compute(Op::Sub, Constant(0), equal),
            self.compute(Op::Add, below, Constant(u32::MAX)),
            self.compute(Op::Add, x, Constant(5)),
            self.compute(Op::Sub, Constant(9), x),
            x,
        ]
    }
}

#[test]
fn every_operation_is_right_on_all_pairs_of_edge_values() {
    // A lane has one first operand, and each second operand in a row.
    for op in arithmetic() {
        let mut nodes = Nodes::default();
        let x = nodes.push(Node::Input(0));
        for row in 1..=EDGES.len() as Row {
            let y = nodes.push(Node::Input(row));
            nodes.keep(Node::Compute(op, x, y));
        }
        for constant in EDGES.map(Constant) {
            nodes.keep(Node::Compute(op, x, constant));
            nodes.keep(Node::Compute(op, constant, x));
        }
        nodes.keep(Node::Compute(op, x, x));
        let mut lanes = nodes.lanes(EDGES.len(), |lane, _| EDGES[lane]);
        lanes.iter_mut().for_each(|lane| lane[1..=EDGES.len()].copy_from_slice(&EDGES));
        check(&nodes.list, &lanes, lanes_in(u64::MAX, lanes.len()), &format!("{op:?}"));
    }
}

#[test]
fn every_operation_is_right_on_flags_masks_and_sums() {
    for op in arithmetic() {
        let mut nodes = Nodes::default();
        let (firsts, seconds) = (nodes.forms(0), nodes.forms(2));
        for a in firsts {
            for b in seconds.into_iter().chain([a]).chain([0, 1, u32::MAX].map(Constant)) {
                nodes.keep(Node::Compute(op, a, b));
            }
        }
        nodes.check(&format!("{op:?}"));
    }
}

#[test]
fn leading_zeros_are_right_around_every_power_of_two() {
    let mut nodes = Nodes::default();
    let x = nodes.push(Node::Input(0));
    nodes.keep(Node::Compute(Op::LeadingZeros, x, Constant(0)));
    let lanes = nodes.lanes(LANES, |lane, _| (1u32 << (lane / 8)).wrapping_sub(lane as u32 % 8));
    check(&nodes.list, &lanes, lanes_in(u64::MAX, LANES), "leading zeros");
}

#[test]
fn every_field_is_right() {
    let mut nodes = Nodes::default();
    let x = nodes.push(Node::Input(0));
    for shift in 0..32 {
        (1..=32 - shift).for_each(|width| nodes.keep(Node::Field(x, shift, width)));
    }
    nodes.check("fields");
}

#[test]
fn selects_and_branches_are_right_on_every_form_of_operand() {
    for form in 0..3 {
        let mut nodes = Nodes::default();
        let test = nodes.forms(0)[form];
        let choices = [&nodes.forms(2)[..], &[0, 1, 77].map(Constant), &[test]].concat();
        for &a in &choices {
            choices.iter().for_each(|&b| nodes.keep(Node::Select(test, a, b)));
        }
        nodes.push(Node::Branch(test));
        nodes.check(&format!("the test has form {form}"));
    }
}

#[test]
fn only_the_active_and_admitted_lanes_change_or_branch() {
    let mut nodes = Nodes::default();
    let [violation, index, x] = [0, 1, 2].map(|row| nodes.push(Node::Input(row)));
    nodes.push(Node::Admit(violation));
    nodes.store(x);
    nodes.store(Constant(7));
    nodes.keep(Node::Gather(TABLE, index));
    nodes.keep(Node::Flash(index));
    nodes.push(Node::Scatter(TABLE, index, x));
    nodes.keep(Node::Compute(Op::Div, x, index));
    nodes.push(Node::Store(FLOAT_CONTROL, Constant(0)));
    nodes.push(Node::Float);
    nodes.push(Node::Branch(index));
    let mut random = Random::new(0);
    let patterns = [1, 1 << 63, 0xff00, 0x8100_00ff_7e00_0180, u64::MAX];
    for (active, admitted) in patterns.iter().flat_map(|a| patterns.map(|b| (*a, b))) {
        // A lane that does not run may have any index.
        let runs = |lane: usize| (active & admitted) >> (lane % 64) & 1 != 0;
        let lanes = nodes.lanes(LANES, |lane, row| match row {
            0 => u32::from(admitted >> (lane % 64) & 1 == 0) << (lane % 32),
            1 if runs(lane) => random.below(TABLE.count),
            _ => random.value(),
        });
        let case = format!("{active:#x} are active and {admitted:#x} admitted");
        check(&nodes.list, &lanes, lanes_in(active, LANES), &case);
    }
}

#[test]
fn look_ups_reach_both_ends_of_their_memory() {
    let mut nodes = Nodes::default();
    let [offset, index, x] = [0, 1, 2].map(|row| nodes.push(Node::Input(row)));
    for (offset, index) in [(offset, index), (Constant(FLASH_SIZE - 4), Constant(TABLE.count - 1))]
    {
        nodes.keep(Node::Flash(offset));
        nodes.keep(Node::Gather(TABLE, index));
        nodes.push(Node::Scatter(TABLE, index, x));
        TABLE.rows().for_each(|row| nodes.keep(Node::Load(row)));
    }
    let lanes = nodes.lanes(16, |lane, row| match row {
        0 => [lane as u32, FLASH_SIZE - 3 - lane as u32][lane % 2],
        _ => (lane as u32 + row) % TABLE.count,
    });
    check(&nodes.list, &lanes, lanes_in(u64::MAX, 16), "look-ups");
}

#[test]
fn the_results_of_one_float_function_outlast_the_next() {
    let mut nodes = Nodes::default();
    let mut results = Vec::new();
    for first in [0, 3] {
        for word in 0..3 {
            let operand = nodes.push(Node::Input(first + word));
            nodes.push(Node::Store(OPERANDS as Row + word, operand));
        }
        nodes.push(Node::Store(FLOAT_CONTROL, Constant(0)));
        nodes.push(Node::Float);
        results.extend((0..3).map(|word| nodes.push(Node::Load(RESULTS as Row + word))));
    }
    results.into_iter().for_each(|result| nodes.store(result));
    nodes.check("two functions");
}

/// Checks a node with each host register as each operand and as the result. The node's operands
/// are below `limit`.
fn check_in_all_registers(limit: u32, case: &str, node: impl Fn(&mut Nodes, [Value; 3]) -> Node) {
    let mut nodes = Nodes::default();
    // With one live value more in each round, the result goes to the next register.
    for count in 1..=LIVE_VALUES {
        let live = |row| {
            let input = nodes.push(Node::Load(row));
            nodes.compute(Op::Xor, input, Constant(count as u32 % 4))
        };
        let values: Vec<Value> = (0..count as Row).map(live).collect();
        let firsts = if count < LIVE_VALUES - 2 { count - 1..count } else { 0..count };
        for first in firsts {
            let node = node(&mut nodes, [0, 1, 2].map(|next| values[(first + next) % count]));
            if node.has_effect() { _ = nodes.push(node) } else { nodes.keep(node) }
        }
        for (row, &value) in values.iter().enumerate() {
            nodes.push(Node::Store(16 + row as Row, value));
        }
        // Equal computations are shared, so the next round needs new inputs.
        (0..count as Row).for_each(|row| _ = nodes.push(Node::Store(row, values[row as usize])));
    }
    let mut random = Random::new(0);
    let lanes = nodes.lanes(8, |_, _| random.value() & (limit.wrapping_sub(1)));
    check(&nodes.list, &lanes, LaneSet::from_iter(1..8), case);
}

#[test]
fn every_host_register_serves_in_every_position() {
    for op in arithmetic() {
        let case = format!("{op:?}");
        check_in_all_registers(0, &case, |_, [a, b, _]| Node::Compute(op, a, b));
        check_in_all_registers(0, &case, |_, [a, ..]| Node::Compute(op, a, Constant(11)));
    }
    check_in_all_registers(0, "field", |_, [a, ..]| Node::Field(a, 8, 16));
    check_in_all_registers(0, "select", |nodes, [a, b, c]| {
        Node::Select(nodes.compute(Op::Below, a, c), b, c)
    });
    check_in_all_registers(256, "flash", |_, [a, ..]| Node::Flash(a));
    check_in_all_registers(8, "gather", |_, [a, ..]| Node::Gather(TABLE, a));
    check_in_all_registers(8, "scatter", |_, [a, b, _]| Node::Scatter(TABLE, a, b));
}
