//! Builds the nodes of a trace. Equal computations are shared, and each is first simplified.

use faultlab_uop::Op;
use rustc_hash::FxHashMap;

use crate::bounds::Bounds;
use crate::node::Value::Constant;
use crate::node::{Node, Value, low_bits};

#[derive(Clone, Copy)]
pub struct Entry {
    pub node: Node,
    pub bounds: Bounds,
    /// The value in the *leader*, which is the lane whose path the trace follows.
    pub sample: u32,
}

#[derive(Default)]
pub struct Graph {
    pub entries: Vec<Entry>,
    shared: FxHashMap<Node, u32>,
}

impl Graph {
    /// Returns the value as a constant if its bounds have come to allow only one.
    #[inline]
    pub fn resolve(&self, value: Value) -> Value {
        self.bounds(value).constant().map_or(value, Constant)
    }

    #[inline]
    pub fn bounds(&self, value: Value) -> Bounds {
        match value {
            Constant(value) => Bounds::exactly(value),
            Value::Node(index) => self.entries[index as usize].bounds,
        }
    }

    #[inline]
    pub fn sample(&self, value: Value) -> u32 {
        match value {
            Constant(value) => value,
            Value::Node(index) => self.entries[index as usize].sample,
        }
    }

    #[inline]
    pub fn node(&self, value: Value) -> Option<Node> {
        Some(self.entries[value.index()?].node)
    }

    /// Appends a node that is not shared, because it depends on its place in the order.
    pub fn push(&mut self, node: Node, bounds: Bounds, sample: u32) -> Value {
        self.entries.push(Entry { node, bounds, sample });
        Value::Node(self.entries.len() as u32 - 1)
    }

    pub fn push_effect(&mut self, node: Node) {
        self.push(node, Bounds::ANY, 0);
    }

    /// Returns the value of a node, which is appended unless an equal one exists.
    pub fn share(&mut self, node: Node, bounds: Bounds, sample: u32) -> Value {
        if let Some(value) = bounds.constant() {
            return Constant(value);
        }
        let next = self.entries.len() as u32;
        let index = *self.shared.entry(node).or_insert(next);
        if index == next {
            return self.push(node, bounds, sample);
        }
        self.narrow(Value::Node(index), bounds);
        self.resolve(Value::Node(index))
    }

    /// Appends a node of another graph, whose operands are already values of this one.
    pub fn copy(&mut self, entry: Entry, input_bounds: impl FnOnce(u32) -> Bounds) -> Value {
        match entry.node {
            Node::Compute(op, a, b) => self.compute(op, a, b),
            Node::Field(value, shift, width) => self.field(value, shift, width),
            Node::Select(test, a, b) => self.select(test, a, b),
            Node::Input(row) => self.share(entry.node, input_bounds(row), entry.sample),
            Node::Flash(_) => self.share(entry.node, Bounds::ANY, entry.sample),
            _ => self.push(entry.node, Bounds::ANY, entry.sample),
        }
    }

    /// Records that a value has these bounds too.
    pub fn narrow(&mut self, value: Value, bounds: Bounds) {
        if let Some(index) = value.index() {
            self.entries[index].bounds = self.entries[index].bounds.intersection(bounds);
        }
    }

    /// Recomputes the bounds of a value from those of its operands, down to `depth` levels.
    pub fn refresh(&mut self, value: Value, depth: u32) -> Value {
        if let (Some(node), None) = (self.node(value), self.bounds(value).constant()) {
            if depth > 0 {
                node.map(|operand| self.refresh(operand, depth - 1));
            }
            self.narrow(value, self.bounds_of(node));
        }
        self.resolve(value)
    }

    fn bounds_of(&self, node: Node) -> Bounds {
        match node.map(|operand| self.resolve(operand)) {
            Node::Compute(op, Constant(x), Constant(y)) => Bounds::exactly(op.apply(x, y)),
            Node::Compute(op, a, b) => Bounds::of(op, self.bounds(a), self.bounds(b)),
            Node::Field(value, shift, width) => self.bounds(value).field(shift, width),
            Node::Select(Constant(test), a, b) => self.bounds(if test != 0 { a } else { b }),
            Node::Select(_, a, b) => self.bounds(a).union(self.bounds(b)),
            _ => Bounds::ANY,
        }
    }

    /// Returns `op(a, b)` for an arithmetic operation.
    #[inline]
    pub fn compute(&mut self, op: Op, a: Value, b: Value) -> Value {
        match (self.resolve(a), self.resolve(b)) {
            (Constant(x), Constant(y)) => Constant(op.apply(x, y)),
            (a, b) => self.compute_varying(op, a, b),
        }
    }

    fn compute_varying(&mut self, op: Op, a: Value, b: Value) -> Value {
        use Op::{Add, AddCarry, AddOverflow, And, Equal, Mul, MulHigh, MulHighSigned, Or, Xor};
        let commutes = matches!(
            op,
            Add | AddCarry | AddOverflow | And | Equal | Mul | MulHigh | MulHighSigned | Or | Xor
        );
        // A constant, or else the newer node, comes second.
        let rank = |value: Value| value.index().unwrap_or(usize::MAX);
        let (a, b) = if commutes && rank(a) > rank(b) { (b, a) } else { (a, b) };
        self.simplify(op, a, b).unwrap_or_else(|| {
            let bounds = Bounds::of(op, self.bounds(a), self.bounds(b));
            self.share(Node::Compute(op, a, b), bounds, op.apply(self.sample(a), self.sample(b)))
        })
    }

    /// Returns `width` bits of a value, from bit `shift` upwards.
    pub fn field(&mut self, value: Value, shift: u8, width: u8) -> Value {
        let width = width.min(32 - shift);
        let bounds = self.bounds(value).field(shift, width);
        if let Some(known) = bounds.constant() {
            return Constant(known);
        }
        self.simplify_field(value, shift, width).unwrap_or_else(|| {
            let sample = self.sample(value) >> shift & low_bits(width);
            self.share(Node::Field(value, shift, width), bounds, sample)
        })
    }

    /// Returns `a` where `test` is 1, and `b` where it is 0.
    pub fn select(&mut self, test: Value, a: Value, b: Value) -> Value {
        if let Some(opposite) = self.negated(test) {
            return self.select(opposite, b, a);
        }
        let (a, b) = (self.assuming(test, true, a), self.assuming(test, false, b));
        match (self.resolve(test), self.resolve(a), self.resolve(b)) {
            (Constant(0), _, b) => b,
            (Constant(_), a, _) => a,
            (_, a, b) if a == b => a,
            (test, Constant(1), Constant(0)) => test,
            (test, Constant(0), Constant(1)) => self.not(test),
            (test, a, b) => {
                let sample = self.sample(if self.sample(test) != 0 { a } else { b });
                self.share(Node::Select(test, a, b), self.bounds(a).union(self.bounds(b)), sample)
            }
        }
    }

    /// Returns a value that equals `value` in the lanes in which the flag `test` is `holds`.
    pub fn assuming(&self, test: Value, holds: bool, value: Value) -> Value {
        let (test, holds) = self.negated(test).map_or((test, holds), |other| (other, !holds));
        match self.node(value) {
            _ if value == test => Constant(holds.into()),
            _ if self.negated(value) == Some(test) => Constant((!holds).into()),
            Some(Node::Select(other, a, _)) if other == test && holds => a,
            Some(Node::Select(other, _, b)) if other == test => b,
            _ => value,
        }
    }

    /// Inverts a value that is 0 or 1.
    pub fn not(&mut self, flag: Value) -> Value {
        self.compute(Op::Xor, flag, Constant(1))
    }

    /// Returns the flag of which this value is the inverse.
    fn negated(&self, value: Value) -> Option<Value> {
        let Node::Compute(Op::Xor, flag, Constant(1)) = self.node(value)? else { return None };
        self.bounds(flag).is_flag().then_some(flag)
    }
}
