//! Runs a trace with portable vector code, one node at a time over all chunks.
//!
//! It serves hosts without AVX2 and traces that are not hot, and tests compare the compiler with it.

use std::cell::RefCell;

use faultlab_machine::memory::value_of;
use faultlab_uop::{Op, ones};
use faultlab_vector::{CHUNK, constant_row, row_constant, row_row};

use crate::lane_set::{CHUNKS, LaneSet};
use crate::node::Value::Constant;
use crate::node::{Node, Value, Window, low_bits};
use crate::rows::{Row, Rows, Vector, compute_float};
use crate::trace::Outcome;

/// One vector for each chunk that takes part.
type Buffer = Vec<Vector>;

thread_local! {
    static UNUSED: RefCell<Vec<Buffer>> = const { RefCell::new(Vec::new()) };
}

struct Interpreter<'a> {
    rows: &'a mut Rows,
    chunks: Vec<usize>,
    /// For each of `chunks`, a vector that is all ones in the active lanes.
    active: Vec<Vector>,
    values: Vec<Buffer>,
    unused: &'a mut Vec<Buffer>,
}

pub fn interpret(nodes: &[Node], rows: &mut Rows, flash: &[u8], lanes: LaneSet) -> Outcome {
    let mut last_use = vec![0; nodes.len()];
    for (index, node) in nodes.iter().enumerate() {
        node.for_each_operand(|operand| last_use[operand] = index);
    }
    UNUSED.with_borrow_mut(|unused| {
        let chunks = ones(lanes.chunks().into()).collect();
        let values = Vec::with_capacity(nodes.len());
        let mut state = Interpreter { rows, chunks, active: Vec::new(), values, unused };
        let mut outcome = Outcome { admitted: lanes, taken: LaneSet::default() };
        state.activate(lanes);
        for (index, &node) in nodes.iter().enumerate() {
            let mut result = Buffer::new();
            if node.has_effect() {
                state.perform(node, &mut outcome);
                if outcome.admitted.is_empty() {
                    break;
                }
            } else {
                result = state.fresh();
                state.evaluate(node, flash, &mut result);
            }
            state.values.push(result);
            node.for_each_operand(|operand| {
                if last_use[operand] == index && !state.values[operand].is_empty() {
                    state.unused.push(std::mem::take(&mut state.values[operand]));
                }
            });
        }
        outcome
    })
}

impl Interpreter<'_> {
    fn fresh(&mut self) -> Buffer {
        let mut buffer = self.unused.pop().unwrap_or_default();
        buffer.resize(self.chunks.len(), [0; CHUNK]);
        buffer
    }

    fn activate(&mut self, lanes: LaneSet) {
        let bytes = lanes.bytes();
        let mask = |bits: u8| std::array::from_fn(|lane| u32::from(bits >> lane & 1) * u32::MAX);
        self.active = self.chunks.iter().map(|&chunk| mask(bytes[chunk])).collect();
    }

    /// Returns a value in the chunk at `place` in `chunks`.
    #[inline(always)]
    fn vector(&self, value: Value, place: usize) -> Vector {
        match value {
            Constant(value) => [value; CHUNK],
            Value::Node(index) => self.values[index as usize][place],
        }
    }

    fn evaluate(&mut self, node: Node, flash: &[u8], result: &mut Buffer) {
        let flat = |index: u32| self.values[index as usize].as_flattened();
        match node {
            Node::Input(row) | Node::Load(row) => {
                for (vector, &chunk) in result.iter_mut().zip(&self.chunks) {
                    *vector = self.rows.chunk(chunk)[row as usize];
                }
            }
            Node::Compute(op, a, b) => self.compute(op, a, b, result.as_flattened_mut()),
            Node::Field(Value::Node(index), shift, width) => {
                for (field, value) in result.as_flattened_mut().iter_mut().zip(flat(index)) {
                    *field = value >> shift & low_bits(width);
                }
            }
            Node::Select(test, a, b) => {
                for (place, vector) in result.iter_mut().enumerate() {
                    let [test, a, b] = [test, a, b].map(|value| self.vector(value, place));
                    *vector = blend(test.map(u32::wrapping_neg), a, b);
                }
            }
            Node::Flash(offset) => {
                let read = |at: u32| value_of(&flash[(at as usize).min(flash.len() - 4)..][..4]);
                for (place, vector) in result.iter_mut().enumerate() {
                    *vector = self.vector(offset, place).map(read);
                }
            }
            Node::Gather(window, index) => {
                for (place, vector) in result.iter_mut().enumerate() {
                    let (chunk, indices) =
                        (self.rows.chunk(self.chunks[place]), self.vector(index, place));
                    *vector =
                        std::array::from_fn(|lane| chunk[row_in(window, indices[lane])][lane]);
                }
            }
            _ => unreachable!("the graph makes no such value: {node:?}"),
        }
    }

    fn compute(&self, op: Op, a: Value, b: Value, results: &mut [u32]) {
        let flat = |index: u32| self.values[index as usize].as_flattened();
        match (a, b) {
            (Value::Node(a), Value::Node(b)) => row_row(op, results, flat(a), flat(b), 0),
            (Value::Node(a), Constant(y)) => row_constant(op, results, flat(a), y),
            (Constant(x), Value::Node(b)) => constant_row(op, results, x, flat(b), 0),
            (Constant(x), Constant(y)) => results.fill(op.apply(x, y)),
        }
    }

    fn perform(&mut self, node: Node, outcome: &mut Outcome) {
        match node {
            Node::Store(row, value) => self.store(row, value),
            Node::Scatter(window, index, value) => {
                for place in 0..self.chunks.len() {
                    let [indices, values] = [index, value].map(|each| self.vector(each, place));
                    let chunk = self.rows.chunk_mut(self.chunks[place]);
                    for lane in (0..CHUNK).filter(|&lane| self.active[place][lane] != 0) {
                        chunk[row_in(window, indices[lane])][lane] = values[lane];
                    }
                }
            }
            Node::Float => {
                for &chunk in &self.chunks {
                    compute_float(self.rows.chunk_mut(chunk), outcome.admitted.bytes()[chunk]);
                }
            }
            Node::Admit(violation) => {
                outcome.admitted = outcome.admitted - self.nonzero(violation);
                self.activate(outcome.admitted);
            }
            Node::Branch(test) => outcome.taken = outcome.admitted & self.nonzero(test),
            _ => unreachable!("it has an effect"),
        }
    }

    fn store(&mut self, row: Row, value: Value) {
        for place in 0..self.chunks.len() {
            let new = self.vector(value, place);
            let old = &mut self.rows.chunk_mut(self.chunks[place])[row as usize];
            *old = blend(self.active[place], new, *old);
        }
    }

    fn nonzero(&self, value: Value) -> LaneSet {
        let mut bytes = [0; CHUNKS];
        for (place, &chunk) in self.chunks.iter().enumerate() {
            let lanes = self.vector(value, place).into_iter().enumerate();
            bytes[chunk] = lanes.fold(0, |bits, (lane, value)| bits | u8::from(value != 0) << lane);
        }
        LaneSet::from_bytes(bytes)
    }
}

/// Takes the bits of `mask` from `inside`, and the others from `outside`.
#[inline(always)]
fn blend(mask: Vector, inside: Vector, outside: Vector) -> Vector {
    std::array::from_fn(|lane| inside[lane] & mask[lane] | outside[lane] & !mask[lane])
}

/// Returns the row that an index chooses. The index of an inactive lane may have any value.
#[inline(always)]
fn row_in(window: Window, index: u32) -> usize {
    (window.first + index.min(window.count - 1)) as usize
}
