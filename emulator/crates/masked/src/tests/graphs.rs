//! Random expressions, which the simplifier must not change and the compiler must find registers for.

use faultlab_uop::Op;

use super::bodies::{FLASH_SIZE, Lane, check, evaluate, lane_of, lanes_in};
use super::{COMMON, EDGES, Random, arithmetic, seeds};
use crate::bounds::Bounds;
use crate::graph::Graph;
use crate::node::Value::Constant;
use crate::node::{Node, Value, Window};
use crate::rows::{FIRST_RAM_ROW, Row};

const LANES: usize = 16;
const INPUTS: Row = 12;
const TABLE: Window = Window { first: FIRST_RAM_ROW, count: 8 };

/// A value of the graph, with what it must be in each lane.
#[derive(Clone, Copy)]
struct Term {
    value: Value,
    expected: [u32; LANES],
}

fn constant(value: u32) -> Term {
    Term { value: Constant(value), expected: [value; LANES] }
}

fn contains(bounds: Bounds, value: u32) -> bool {
    (bounds.low..=bounds.high).contains(&value) && value & !bounds.ones == 0
}

/// Returns a value within random bounds for each lane, with both extremes, and those bounds.
fn bounded(random: &mut Random) -> ([u32; LANES], Bounds) {
    let (start, span) = (random.value(), random.pick(&EDGES));
    let (start, mask) = (random.pick(&[0, start]), random.pick(&[u32::MAX, u32::MAX, !3, 0xff0f]));
    let values: [u32; LANES] = std::array::from_fn(|lane| {
        let offset = [span, 0].get(lane).copied().unwrap_or_else(|| random.value() & span);
        start.wrapping_add(offset) & mask
    });
    let exact = values.map(Bounds::exactly).into_iter().reduce(Bounds::union).unwrap();
    (values, exact)
}

struct Expressions {
    random: Random,
    operations: Vec<Op>,
    graph: Graph,
    terms: Vec<Term>,
}

impl Expressions {
    /// Returns a graph with only its inputs, and the lanes that hold them.
    fn new(seed: u64, results: usize) -> (Self, Vec<Lane>) {
        let (mut random, mut graph, mut terms) = (Random::new(seed), Graph::default(), Vec::new());
        let mut lanes: Vec<Lane> =
            (0..LANES).map(|_| lane_of(TABLE.count as usize + results, |row| row)).collect();
        for row in 0..INPUTS {
            let (expected, exact) = bounded(&mut random);
            lanes.iter_mut().zip(expected).for_each(|(lane, value)| lane[row as usize] = value);
            let bounds = random.pick(&[exact, exact, Bounds::ANY]);
            terms
                .push(Term { value: graph.share(Node::Input(row), bounds, expected[0]), expected });
        }
        (Self { random, operations: arithmetic(), graph, terms }, lanes)
    }

    /// Prefers the latest terms, so that the rules for nested operations apply.
    fn term(&mut self) -> Term {
        let reach = self.random.pick(&[1, 1, 2, 4, usize::MAX]).min(self.terms.len());
        self.random.pick(&self.terms[self.terms.len() - reach..])
    }

    fn operand(&mut self) -> Term {
        let constants = [self.random.pick(&[0, 1, 8, 16, 24]), self.random.value()];
        let choices = [constant(constants[0]), constant(constants[1]), self.term(), self.term()];
        self.random.pick(&choices)
    }

    fn compute(&mut self, op: Op, a: Term, b: Term) -> Term {
        let expected = std::array::from_fn(|lane| op.apply(a.expected[lane], b.expected[lane]));
        Term { value: self.graph.compute(op, a.value, b.value), expected }
    }

    fn field(&mut self, a: Term, shift: u8, width: u8) -> Term {
        let expected = a.expected.map(|value| value >> shift & u32::MAX >> (32 - width));
        Term { value: self.graph.field(a.value, shift, width), expected }
    }

    fn select(&mut self) -> Term {
        let is_flag = |term: &&Term| self.graph.bounds(term.value).is_flag();
        let flags: Vec<Term> = self.terms.iter().rev().filter(is_flag).take(2).copied().collect();
        if flags.is_empty() {
            return self.term();
        }
        let (test, a, b) = (self.random.pick(&flags), self.operand(), self.operand());
        let expected =
            std::array::from_fn(|lane| [b, a][test.expected[lane] as usize].expected[lane]);
        Term { value: self.graph.select(test.value, a.value, b.value), expected }
    }

    /// Adds a random term, and requires its bounds and its sample to be true.
    fn grow(&mut self, seed: u64) -> Term {
        let (a, b, random) = (self.term(), self.operand(), &mut self.random);
        let (any, common) = (random.pick(&self.operations), random.pick(&COMMON));
        let (shift, width) = (random.below(32) as u8, 1 + random.below(32) as u8);
        let term = match random.below(16) {
            0 | 1 => self.compute(any, a, b),
            2 => self.compute(common, b, a),
            3 => self.field(a, shift, width),
            4 | 5 => self.field(a, shift & !7, width.next_multiple_of(8)),
            6 | 7 => self.select(),
            8 => {
                let (low, high) = (self.field(a, shift & 8, 8), self.field(a, shift & 24, 8));
                self.compute(Op::Pair, low, high)
            }
            _ => self.compute(common, a, b),
        };
        let (bounds, expected) = (self.graph.bounds(term.value), term.expected);
        assert!(
            expected.iter().all(|&value| contains(bounds, value)),
            "seed {seed}: {:?} has {bounds:x?}, but is {expected:x?}",
            self.graph.node(term.value)
        );
        assert_eq!(self.graph.sample(term.value), expected[0], "seed {seed}");
        // A check at the start of a trace can narrow any value.
        if self.random.one_in(8) {
            let exact = expected.map(Bounds::exactly).into_iter().reduce(Bounds::union).unwrap();
            self.graph.narrow(term.value, exact);
            let other = self.term();
            self.graph.refresh(other.value, 3);
        }
        if bounds.constant().is_none() {
            self.terms.push(term);
        }
        term
    }

    fn nodes(&self) -> Vec<Node> {
        self.graph.entries.iter().map(|entry| entry.node).collect()
    }
}

#[test]
fn the_range_of_every_operation_holds_its_results() {
    for seed in seeds(200) {
        let mut random = Random::new(seed);
        let ((xs, x), (ys, y)) = (bounded(&mut random), bounded(&mut random));
        for op in arithmetic() {
            let (wide, narrow) = (Bounds::of(op, x, y), Bounds::of(op, x, Bounds::exactly(ys[2])));
            for a in xs {
                let holds = ys[..4].iter().all(|&b| contains(wide, op.apply(a, b)));
                assert!(holds && contains(narrow, op.apply(a, ys[2])), "seed {seed}: {op:?}");
            }
        }
    }
}

#[test]
fn simplified_expressions_keep_their_values() {
    const TERMS: usize = 300;
    for seed in seeds(60) {
        let (mut all, lanes) = Expressions::new(seed, TERMS);
        let terms: Vec<Term> = (0..TERMS).map(|_| all.grow(seed)).collect();
        // Every term is stored at the end, so all of them are live at once.
        let rows = TABLE.rows().end..;
        for (row, term) in rows.clone().zip(&terms) {
            all.graph.push_effect(Node::Store(row, term.value));
        }
        let nodes = all.nodes();
        for (lane, mut found) in lanes.iter().cloned().enumerate() {
            evaluate(&nodes, &mut found);
            for (row, term) in rows.clone().zip(&terms) {
                let node = all.graph.node(term.value);
                assert_eq!(found[row as usize], term.expected[lane], "seed {seed}: {node:?}");
            }
        }
        check(&nodes, &lanes, lanes_in(0xfdff, LANES), &format!("seed {seed}"));
    }
}

/// The rows serve as homes of values while stores, scatters and calls overwrite them.
#[test]
fn values_outlast_the_rows_that_they_came_from() {
    for seed in seeds(60) {
        let mut random = Random::new(seed);
        let (operations, reach) = (arithmetic(), random.pick(&[4, 16, 60]));
        let mut nodes: Vec<Node> = (0..INPUTS).map(Node::Input).collect();
        let mut values: Vec<Value> = (0..INPUTS).map(Value::Node).collect();
        for _ in 0..300 {
            let [a, b, c] =
                [(); 3].map(|()| random.pick(&values[values.len().saturating_sub(reach)..]));
            let rows = [random.below(INPUTS), TABLE.first + random.below(TABLE.count)];
            let (row, next) = (random.pick(&rows), Value::Node(nodes.len() as u32));
            let index = Node::Field(a, 0, TABLE.count.ilog2() as u8);
            nodes.extend(match random.below(12) {
                0..3 => vec![Node::Store(row, a)],
                3 | 4 => vec![Node::Load(row)],
                5 => vec![index, Node::Gather(TABLE, next)],
                6 => vec![index, Node::Scatter(TABLE, next, b)],
                7 => vec![Node::Field(a, 0, FLASH_SIZE.ilog2() as u8), Node::Flash(next)],
                8 => vec![Node::Compute(Op::Below, a, b), Node::Select(next, b, c)],
                9 => vec![Node::Compute(random.pick(&operations), a, b)],
                _ => vec![Node::Compute(random.pick(&[Op::Add, Op::Sub, Op::Xor]), a, b)],
            });
            if !nodes[nodes.len() - 1].has_effect() {
                values.push(Value::Node(nodes.len() as u32 - 1));
            }
        }
        let results = TABLE.rows().end..;
        nodes.extend(results.zip(values.iter().step_by(8)).map(|(row, &at)| Node::Store(row, at)));
        let lanes: Vec<Lane> = (0..LANES).map(|_| lane_of(48, |_| random.word())).collect();
        check(&nodes, &lanes, lanes_in(0x7fb5, LANES), &format!("seed {seed}"));
    }
}
